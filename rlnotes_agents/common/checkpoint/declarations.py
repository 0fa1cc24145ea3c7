"""Which attributes of an agent go into its checkpoint. Each of its classes answers for its own."""

import dis
import inspect
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm


def declared(agent_class: type, declaration: str) -> list[str]:
    """The names that the class and its ancestors list under `declaration`."""
    lists = (vars(ancestor).get(declaration, ()) for ancestor in reversed(agent_class.__mro__))
    return list(dict.fromkeys(name for names in lists for name in names))


@cache
def saved_names(agent_class: type) -> tuple[str, ...]:
    """The constructors' arguments, what is declared, and all that a class with no declaration sets."""
    arguments: list[str] = []
    decided, undeclared = (
        {*set_by(BaseAlgorithm), *declared(agent_class, "transient_attributes")},
        list[str](),
    )
    for ancestor in agent_class.__mro__:
        if ancestor in BaseAlgorithm.__mro__:
            continue
        if constructor := vars(ancestor).get("__init__"):
            arguments += inspect.signature(constructor).parameters
        if "saved_attributes" in vars(ancestor):
            decided.update(set_by(ancestor))
        else:
            undeclared += [*set_by(ancestor), *_named_in_body(ancestor)]
    names = [*arguments, *declared(agent_class, "saved_attributes")]
    names += declared(agent_class, "learned_attributes")
    return tuple(dict.fromkeys([*names, *(name for name in undeclared if name not in decided)]))


def attached_names(agent: object) -> list[str]:
    """The public attributes that none of its classes knows of, since a user has set them from outside."""
    agent_class: type = type(agent)
    known = _known_names(agent_class)
    return [name for name in vars(agent) if name not in known and not name.startswith("_")]


@cache
def _known_names(agent_class: type) -> set[str]:
    return {name for each in agent_class.__mro__ for name in (*set_by(each), *_named_in_body(each))}


def holds(agent: object, name: str) -> bool:
    """Whether the agent has a value of its own under this name, which `load` could set again."""
    member = getattr(type(agent), name, None)
    if isinstance(member, property):
        return member.fset is not None and hasattr(agent, name)
    return name in vars(agent) and not inspect.isroutine(member)


def is_ours(agent_class: type) -> bool:
    return agent_class.__module__.startswith("rlnotes_agents.")


def _named_in_body(owner: type) -> list[str]:
    plain = [name for name, member in vars(owner).items() if not hasattr(member, "__get__")]
    return [*plain, *inspect.get_annotations(owner)]


def set_by(owner: type) -> Iterator[str]:
    """Each NAME of a `self.NAME = ...` in the class's methods, like Python 3.13's `__static_attributes__`."""
    for member in vars(owner).values():
        function: Any = member.fset if isinstance(member, property) else member
        if inspect.isfunction(method := inspect.unwrap(function)):
            steps = (each for each in dis.get_instructions(method) if each.opname != "EXTENDED_ARG")
            for load, store in pairwise(steps):
                # One instruction may load two locals.
                target = load.argval[-1] if isinstance(load.argval, tuple) and load.argval else load.argval
                if store.opname == "STORE_ATTR" and target == "self":
                    yield store.argval
