"""Copies of an environment that leave the real one alone, and know nothing of its future random draws."""

import copy
import gc
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import BuiltinMethodType, CellType, FunctionType
from typing import Any

import numpy as np
import torch
from gymnasium import spaces, wrappers
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.monitor import Monitor

from rlnotes_agents.common.envs.models import Env, layers
from rlnotes_agents.search.engine.latest_step import LatestStep

Memo = dict[int, Any]
"""As in `copy.deepcopy`: the copy of each object, under the object's id."""
# These change nothing that a search sees, and some would write files or draw windows for a copy.
_LEFT_OUT = (
    Monitor,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.HumanRendering,
)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random, torch.Generator)


class EnvironmentCopies:
    """Of an environment as it now stands. Step them within `own_random_numbers`."""

    def __init__(self, env: Env) -> None:
        memo: Memo = {}
        self._root, held = _bare_copy(env, memo), _held_by(memo)
        functions = [each for each in held if isinstance(each, FunctionType)]
        if closures := [each for each in functions if not memo.keys().isdisjoint(map(id, _seen_by(each)))]:
            with _copying_functions(closures, memo := {}):
                self._root = _bare_copy(env, memo)
        self._closures = [memo[id(each)] for each in closures]
        parts = [part for key, part in memo.items() if key != id(memo)]
        self._generators = [part for part in parts if isinstance(part, _GENERATORS)]
        self._generators += _generators_outside(env, held, functions)
        # Sharing the generators gives each copy new numbers. The rest saves time.
        self._shared = {
            id(part): part for part in parts if isinstance(part, (*_GENERATORS, spaces.Space, EnvSpec))
        }

    def new(self) -> Env:
        with _copying_functions(self._closures, memo := dict(self._shared)):
            return copy.deepcopy(self._root, memo)

    @contextmanager
    def own_random_numbers(self, seed: int) -> Iterator[None]:
        """Seed each generator that a copy may draw from, and afterwards put it back as it was."""
        seeds = np.random.SeedSequence(seed).spawn(len(self._generators))
        with ExitStack() as stack:
            for generator, own_seed in zip(self._generators, seeds, strict=True):
                stack.callback(_reseed(generator, own_seed))
            yield


def _bare_copy(env: Env, memo: Memo) -> Env:
    """A copy that draws and records nothing."""
    for layer in layers(env):
        for name, value in vars(layer).items():
            is_note = name in ("step", "reset") and type(getattr(value, "__self__", None)) is LatestStep
            if is_note or (name != "env" and type(value).__module__.startswith("pygame")):
                memo[id(value)] = None
    inner = None
    for layer in reversed(list(layers(env))):
        if inner is not None and type(layer) in _LEFT_OUT:
            memo[id(layer)] = inner
            continue
        inner = copy.deepcopy(layer, memo)
        for name in ("step", "reset"):
            if vars(inner).get(name, True) is None:
                delattr(inner, name)
    assert inner is not None
    if "render_mode" in vars(inner.unwrapped):
        inner.unwrapped.render_mode = None
    return inner


def _held_by(memo: Memo) -> list[Any]:
    """What the originals refer to. `deepcopy` lists those in the memo, but for tuples that it can share."""
    held = gc.get_referents(*memo[id(memo)])
    return held + gc.get_referents(*(each for each in held if isinstance(each, tuple)))


def _seen_by(function: FunctionType) -> list[Any]:
    """The values of its variables from outside."""
    enclosed = gc.get_referents(*function.__closure__ or ())
    return [*enclosed, *(function.__defaults__ or ()), *function.__globals__.values()]


@contextmanager
def _copying_functions(functions: Sequence[FunctionType], memo: Memo) -> Iterator[None]:
    """`deepcopy` shares functions, so a copy's `lambda: self.move(1)` would move the real environment.

    Within this it takes twins for them, whose variables then name the copies that it has made.
    """
    cells: dict[int, CellType] = {}
    for function in functions:
        closure = tuple(
            cells.setdefault(id(cell), CellType(*gc.get_referents(cell)))
            for cell in function.__closure__ or ()
        )
        twin = FunctionType(function.__code__, {**function.__globals__}, None, function.__defaults__, closure)
        twin.__kwdefaults__, memo[id(function)] = function.__kwdefaults__, twin
    with ExitStack() as stack:
        if functions:  # Or `deepcopy` would return a function before it has looked in the memo.
            vars(copy)["_deepcopy_dispatch"].setdefault(FunctionType, lambda function, _: function)
            atomic_types = vars(copy)["_atomic_types"]
            atomic_types.discard(FunctionType)
            stack.callback(atomic_types.add, FunctionType)
        yield
    for cell in cells.values():
        with suppress(ValueError):  # It is empty.
            cell.cell_contents = memo.get(id(cell.cell_contents), cell.cell_contents)
    for twin in (memo[id(function)] for function in functions):
        twin.__defaults__ = tuple(memo.get(id(value), value) for value in twin.__defaults__ or ())
        twin.__globals__.update(
            {name: memo[id(value)] for name, value in twin.__globals__.items() if id(value) in memo}
        )


def _generators_outside(env: Env, held: list[Any], functions: list[FunctionType]) -> list[Any]:
    """Those that copies share with the real one: the libraries' own, and any in its classes or modules."""
    classes = dict.fromkeys(kind for layer in layers(env) for kind in type(layer).__mro__)
    members = [member for kind in classes for member in vars(kind).values()]
    methods = {id(each.__globals__): each for each in members if isinstance(each, FunctionType)}
    values = [
        *members,
        *(each.__self__ for each in held if isinstance(each, BuiltinMethodType)),
        *(value for function in (*methods.values(), *functions) for value in _seen_by(function)),
    ]
    found = {id(each): each for each in values if type(each) in _GENERATORS}
    return [random, np.random, torch.default_generator, *found.values()]


def _reseed(generator: Any, seed: np.random.SeedSequence) -> Callable[[], Any]:
    """Returns a function that undoes it."""
    if isinstance(generator, np.random.Generator):
        bits = generator.bit_generator
        undo, bits.state = partial(setattr, bits, "state", bits.state), type(bits)(seed).state
        return undo
    if hasattr(generator, "getstate"):
        undo = partial(generator.setstate, generator.getstate())
    else:
        undo = partial(generator.set_state, generator.get_state())
    set_seed = generator.manual_seed if isinstance(generator, torch.Generator) else generator.seed
    set_seed(int(seed.generate_state(1)[0]))
    return undo
