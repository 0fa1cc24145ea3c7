"""Which attributes of an agent go into its checkpoint. Each of its classes answers for its own."""

import inspect
from annotationlib import Format, get_annotations
from functools import cache

from stable_baselines3.common.base_class import BaseAlgorithm

from rlnotes_envs.checks import signature_of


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
            arguments += signature_of(constructor).parameters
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
    return [*plain, *get_annotations(owner, format=Format.FORWARDREF)]


def set_by(owner: type) -> tuple[str, ...]:
    """Each NAME of a `self.NAME = ...` in the class's methods."""
    return tuple(vars(owner).get("__static_attributes__", ()))
