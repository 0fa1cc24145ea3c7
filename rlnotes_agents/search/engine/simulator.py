"""The one interface through which a search sees a game, a task or an environment."""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numba
import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined
from rlnotes_agents.common.compiled.randomness import RandomState
from rlnotes_agents.search.engine.compiling import part_of, with_methods

# The slot that holds the state which a single search starts from.
ROOT_STATE = 0


class Simulator(Protocol):
    """It stands at a state, which `step` moves on. Other states are kept in numbered slots."""

    def load(self, slot: int) -> None:
        """Go back to the state in a slot."""

    def save(self, slot: int) -> None: ...

    def legal_actions(self) -> NDArray[np.int64]:
        """In rising order. The array is good until the next call."""

    def random_action(self, uniform: float) -> int:
        """The legal action that a number from [0, 1) picks."""

    def step(self, action: int) -> tuple[float, float, int]:
        """The mover's reward, the discount, and a number that tells apart what chance has done.

        The discount turns the next state's value into the mover's. It is 0 at an end, and otherwise γ on a
        task. In a game it is −1 if the other player is to move, and 1 for an extra turn.
        """

    def rollout_features(self, action: int) -> tuple[int, bool, bool]:
        """The index of the action's own weight, whether it wins at once, and whether it blocks a win."""

    def encode(self, inputs: NDArray[np.float32]) -> None:
        """Write what a network sees of the state."""


class Problem(Protocol):
    """What an agent plans on. It reads observations, and makes simulators."""

    n_actions: int
    n_rollout_weights: int
    usual_simulations: int
    horizon: int
    """No simulation takes more steps, in the tree or in its rollout."""

    def states_of(self, observation: Any) -> tuple[list[Any], bool]:
        """The state behind an observation, or those behind a batch; and whether it was a batch."""

    def masks_of(self, states: Sequence[Any]) -> NDArray[np.bool_]: ...

    def seed_of(self, state: Any) -> int:
        """A number that depends on the state alone."""

    def new_slots(self, states: Sequence[Any], n_slots: int = 0) -> Any:
        """At least `n_slots`, of which the first hold these states."""

    def simulator(self, slots: Any, compiled: bool, random_state: RandomState) -> Any:
        """:param random_state: For the outcomes of chance."""


@inlined
def copy_into(target: NDArray[Any], source: NDArray[Any]) -> None:
    """In compiled code, assigning to a slice would need a temporary array."""
    for index in range(len(target)):
        target[index] = source[index]


_LOAD, _SAVE, _LEGAL_ACTIONS, _RANDOM_ACTION, _STEP, _ROLLOUT_FEATURES, _ENCODE = range(7)
_in_python: weakref.WeakValueDictionary[int, _Callee] = weakref.WeakValueDictionary()


class _Callee:
    def __init__(self, simulator: Simulator, n_actions: int, n_inputs: int) -> None:
        self.simulator = simulator
        self.actions, self.inputs = np.empty(n_actions, np.int64), np.empty(n_inputs, np.float32)


def _answer(key: int, method: int, argument: float) -> tuple[float, float, int]:
    callee = _in_python[key]
    simulator = callee.simulator
    if method == _STEP:
        return simulator.step(int(argument))
    if method == _RANDOM_ACTION:
        return 0.0, 0.0, simulator.random_action(argument)
    if method == _LEGAL_ACTIONS:
        actions = simulator.legal_actions()
        callee.actions[: len(actions)] = actions
        return 0.0, 0.0, len(actions)
    if method == _ROLLOUT_FEATURES:
        index, wins, blocks = simulator.rollout_features(int(argument))
        return float(wins), float(blocks), index
    if method == _ENCODE:
        simulator.encode(callee.inputs)
    else:
        (simulator.load if method == _LOAD else simulator.save)(int(argument))
    return 0.0, 0.0, 0


@inlined
def _ask(key: int, method: int, argument: float) -> tuple[float, float, int]:
    with numba.objmode(first="f8", second="f8", third="i8"):
        first, second, third = _answer(key, method, argument)
    return first, second, third


class _SharedWithPython(NamedTuple):
    key: int
    actions: NDArray[np.int64]
    inputs: NDArray[np.float32]


@with_methods
class CallsIntoPython(_SharedWithPython):
    """A simulator that runs in Python, for a search that is compiled all the same."""

    is_compiled = is_shipped = True
    callee: _Callee

    def load(self, slot: int) -> None:
        _ask(self.key, _LOAD, float(slot))

    def save(self, slot: int) -> None:
        _ask(self.key, _SAVE, float(slot))

    def legal_actions(self) -> NDArray[np.int64]:
        return part_of(self.actions, 0, _ask(self.key, _LEGAL_ACTIONS, 0.0)[2])

    def random_action(self, uniform: float) -> int:
        return _ask(self.key, _RANDOM_ACTION, uniform)[2]

    def step(self, action: int) -> tuple[float, float, int]:
        return _ask(self.key, _STEP, float(action))

    def rollout_features(self, action: int) -> tuple[int, bool, bool]:
        wins, blocks, index = _ask(self.key, _ROLLOUT_FEATURES, float(action))
        return index, wins != 0, blocks != 0

    def encode(self, inputs: NDArray[np.float32]) -> None:
        _ask(self.key, _ENCODE, 0.0)
        copy_into(inputs, self.inputs)


def callable_from_compiled(simulator: Simulator, n_actions: int, n_inputs: int = 0) -> CallsIntoPython:
    callee = _Callee(simulator, n_actions, n_inputs)
    calls = CallsIntoPython(id(callee), callee.actions, callee.inputs)
    calls.callee = _in_python[id(callee)] = callee
    return calls
