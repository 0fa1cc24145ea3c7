"""Search on a game: simulators for its rules, and its positions as a network sees them."""

import sys
import warnings
import zlib
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from itertools import count
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.arguments import check_not_reset_pair
from rlnotes_agents.common.compiled.kernels import inlined, kernel
from rlnotes_agents.common.compiled.randomness import RandomState
from rlnotes_agents.common.compiled.user_code import Compilable, CompileError, compilable
from rlnotes_agents.search.engine.compiling import kernel_for, part_of, with_methods
from rlnotes_agents.search.engine.simulator import Simulator, callable_from_compiled, copy_into
from rlnotes_envs.games import ONGOING, WIN, BoardGame, Rules
from rlnotes_envs.games.bitsets import BitsetRules
from rlnotes_envs.games.rules import CHANCE

Function = Callable[..., Any]
_class_numbers = count()


class _BoardState(NamedTuple):
    slots: NDArray[Any]
    state: NDArray[Any]
    trial: NDArray[Any]
    mask: NDArray[np.bool_]
    actions: NDArray[np.int64]
    planes: NDArray[np.float32]


def _board_simulator(
    legal_moves: Function,
    play: Function,
    result: Function,
    random_move: Function | None,
    moves_as_bits: Function | None,
    planes: Function | None,
    features: Function | None,
) -> Any:
    """:param moves_as_bits: A `Game`'s own `legal_moves`. Only there can a search swap the two players."""

    class BoardSimulator(_BoardState):
        """For a game whose state is an array. The last entry is the player to move."""

        is_compiled = is_shipped = False
        short_state_length = 0 if moves_as_bits is None else 3

        def load(self, slot: int) -> None:
            copy_into(self.state, self.slots[slot])

        def save(self, slot: int) -> None:
            copy_into(self.slots[slot], self.state)

        def legal_actions(self) -> NDArray[np.int64]:
            return part_of(self.actions, 0, self.list_actions())

        def list_actions(self) -> int:
            self.mask[:] = False
            legal_moves(self.state, self.mask)
            n_legal = 0
            for action in range(len(self.mask)):
                self.actions[np.uint32(n_legal)] = action
                n_legal += self.mask[action]
            if n_legal == 0:
                raise ValueError("The game has no legal move at a position whose result is ONGOING.")
            return n_legal

        def step(self, action: int) -> tuple[float, float, int]:
            mover = self.state[-1]
            play(self.state, action)
            outcome, sign = result(self.state), 1.0 if self.state[-1] == mover else -1.0
            return (0.0, sign, 0) if outcome == ONGOING else (sign * outcome + 0.0, 0.0, 0)

        def wins(self, action: int) -> bool:
            """From the state in `trial`."""
            mover = self.trial[-1]
            play(self.trial, action)
            return result(self.trial) == (WIN if self.trial[-1] == mover else -WIN)  # type: ignore[no-any-return]

        def encode(self, inputs: NDArray[np.float32]) -> None:
            self.planes[:] = 0
            planes(self.state, self.planes)  # type: ignore[misc]
            for index, value in enumerate(self.planes.flat):
                inputs[index] = value
            inputs[self.planes.size :] = 0
            features(self.state, inputs[self.planes.size :])  # type: ignore[misc]

        def rollout_features(self, action: int) -> tuple[int, bool, bool]:
            copy_into(self.trial, self.state)
            return action, self.wins(action), self.blocks(action)

        if moves_as_bits is None:

            def blocks(self, action: int) -> bool:
                return False
        else:

            def blocks(self, action: int) -> bool:
                mine, theirs = int(self.state[0]), int(self.state[1])
                self.trial[0], self.trial[1], self.trial[2] = theirs, mine, 0
                return moves_as_bits(theirs, mine) >> int(action) & 1 != 0 and self.wins(action)

        if random_move is None:

            def random_action(self, uniform: float) -> int:
                actions = self.legal_actions()
                return actions[int(uniform * len(actions))]  # type: ignore[no-any-return]
        else:

            def random_action(self, uniform: float) -> int:
                return np.int64(random_move(self.state, uniform))  # type: ignore[return-value]

    return BoardSimulator


_plain_board_simulator = cache(_board_simulator)


@cache
def _compiled_board_simulator(*rules: Compilable | None) -> Any:
    functions: list[Any] = [rule and rule.function for rule in rules]
    made = with_methods(_board_simulator(*functions))
    made.is_compiled, made.is_shipped = True, all(rule.is_shipped for rule in rules if rule)
    names = [rule and rule.name for rule in rules]
    # numba tells classes apart by name, and its disk cache must find this one again in the next process.
    number = f"{zlib.crc32(repr(names).encode()):x}" if made.is_shipped else f"own{next(_class_numbers)}"
    made.__name__ = made.__qualname__ = f"BoardSimulator_{number}"
    setattr(sys.modules[__name__], made.__name__, made)
    return made


class OutsideGameSimulator:
    """For a game whose state is another library's object. A step includes any throws of the dice after it.

    :param throws_dice: If False, it stops before each throw, whose outcomes are then its actions.
    """

    is_compiled = False

    def __init__(self, rules: Rules, slots: Any, seed: int, throws_dice: bool = True) -> None:
        self._rules, self._slots, self._throws_dice = rules, slots, throws_dice
        self._generator = np.random.default_rng(seed) if rules.has_chance else None
        self._viewers: dict[int, int] = {}
        """At a throw of the dice, values stay from the view of the player who moved last."""

    def load(self, slot: int) -> None:
        self.state = self._rules.copy(self._slots[slot])
        mover = self._rules.mover(self.state)
        self._viewer = self._viewers[slot] if mover == CHANCE else mover

    def save(self, slot: int) -> None:
        self._slots[slot], self._viewers[slot] = self._rules.copy(self.state), self._viewer

    def is_at_chance(self) -> bool:
        return self._rules.mover(self.state) == CHANCE

    def chance_of(self, outcome: int) -> float:
        return dict(self._rules.chance_outcomes(self.state))[outcome]

    def legal_actions(self) -> NDArray[np.int64]:
        if not self._throws_dice and self.is_at_chance():
            return np.array([outcome for outcome, _ in self._rules.chance_outcomes(self.state)])
        return np.array(self._rules.legal_actions(self.state))

    def random_action(self, uniform: float) -> int:
        actions = self._rules.legal_actions(self.state)
        return actions[int(uniform * len(actions))]

    def step(self, action: int) -> tuple[float, float, int]:
        rules, state, outcome = self._rules, self.state, 0
        rules.play(state, int(action))
        while (mover := rules.mover(state)) == CHANCE:
            if not self._throws_dice:
                return 0.0, 1.0, 0
            rules.play(state, thrown := self._throw())
            outcome = hash((outcome, thrown))
        sign, self._viewer, result = 1.0 if mover == self._viewer else -1.0, mover, rules.result(state)
        return (0.0, sign, outcome) if result == ONGOING else (sign * result + 0.0, 0.0, outcome)

    def rollout_features(self, action: int) -> tuple[int, bool, bool]:
        return action, False, False

    def encode(self, inputs: NDArray[np.float32]) -> None:
        inputs[:] = 0
        self._rules.planes(self.state, inputs.reshape(-1, *self._rules.shape))

    def _throw(self) -> int:
        assert self._generator is not None
        left = self._generator.random()
        for outcome, probability in self._rules.chance_outcomes(self.state):  # noqa: B007
            if (left := left - probability) < 0:
                break
        return outcome


class GameProblem:
    """:param envs: Where an observation does not fix the position, those whose present state it may be.
    :param for_networks: Whether its simulators must be able to `encode`.
    """

    usual_exploration = 1.4

    def __init__(self, rules: Rules, envs: Sequence[Any] = (), for_networks: bool = False) -> None:
        self.rules, self._envs, self._for_networks = rules, envs, for_networks
        self.n_actions = self.n_rollout_weights = rules.n_actions
        self.horizon, self.has_arrays = rules.longest_game, isinstance(rules, BoardGame)
        self.usual_simulations, self._can_compile = 10_000 if self.has_arrays else 1000, True

    @cached_property
    def planes_shape(self) -> tuple[int, int, int]:
        return (self.rules.n_planes, *self.rules.shape) if self._for_networks else (0, 0, 0)

    @cached_property
    def n_inputs(self) -> int:
        return int(np.prod(self.planes_shape)) + self.rules.n_features

    @cached_property
    def _start(self) -> Any:
        return self.rules.start()

    def states_of(self, observation: Any) -> tuple[list[Any], bool]:
        check_not_reset_pair(observation)
        if self.rules.observation_fixes_state:
            states, is_batch = self.rules.states_of(observation)
        else:
            is_batch = np.ndim(observation) > len(self.rules.observation_space.shape or ())
            states = [
                self._present_state(*each) for each in enumerate(observation if is_batch else [observation])
            ]
        for state in states:
            self.rules.check_playable(state)
        return states, is_batch

    def _present_state(self, index: int, observation: Any) -> Any:
        for env in (*self._envs[index:], *self._envs[:index]):
            if env.state is not None and np.array_equal(env.observe(), observation):
                return env.state
        raise ValueError(
            f"An observation of {self.rules.name} does not fix its position, so it must be the latest of the "
            "environment that the agent was given. Act in that one, or hand over another with set_env()."
        )

    def masks_of(self, states: Sequence[Any]) -> NDArray[np.bool_]:
        if len(states) > 1 and isinstance(self.rules, BitsetRules):
            moves = np.array([self.rules.game.legal_moves(*state.tolist()[:2]) for state in states], np.int64)
            return np.asarray(moves[:, None] >> np.arange(self.n_actions) & 1 == 1)
        return np.array([self.rules.mask(state) for state in states])

    def seed_of(self, state: Any) -> int:
        """The rest of a state may hold what only its history decides."""
        if isinstance(self.rules, BitsetRules):
            return hash((state.item(0), state.item(1)))
        return zlib.crc32(self.rules.observe(state, self.rules.mover(state)).tobytes())

    def new_slots(self, states: Sequence[Any], n_slots: int = 0) -> NDArray[Any]:
        n_slots = max(n_slots, len(states))
        if self.has_arrays:
            slots = np.zeros((n_slots, len(self._start)), self._start.dtype)
            slots[: len(states)] = states
        else:
            slots = np.empty(n_slots, object)
            for slot, state in enumerate(states):
                slots[slot] = state
        return slots

    def simulator(self, slots: NDArray[Any], compiled: bool, random_state: RandomState | None = None) -> Any:
        simulator: Any
        if self.has_arrays:
            simulator = self._board_simulator_class(compiled)(
                slots,
                *np.zeros((2, slots.shape[1]), slots.dtype),
                np.empty(self.n_actions, np.bool_),
                np.empty(self.n_actions, np.int64),
                np.empty(self.planes_shape, np.float32),
            )
        else:
            simulator = OutsideGameSimulator(
                self.rules, slots, 0 if random_state is None else random_state[0]
            )
        if compiled and not simulator.is_compiled:
            return callable_from_compiled(simulator, self.n_actions, self.n_inputs)
        return simulator

    def _board_simulator_class(self, compiled: bool) -> Any:
        rules, (state, mask, planes, row) = self.rules, _array_types(self._start.dtype)
        wanted = (
            (rules.legal_moves, (state, mask)),
            (rules.play, (state, numba.int64)),
            (rules.result, (state,)),
            (rules.random_move, (state, numba.float64)),
            (rules.game.legal_moves if isinstance(rules, BitsetRules) else None, (numba.int64, numba.int64)),
            (rules.planes if self._for_networks else None, (state, planes)),
            (rules.features if self._for_networks else None, (state, row)),
        )
        if compiled and self._can_compile:
            try:
                return _compiled_board_simulator(
                    *(
                        rule and compilable(rule, partial(tuple, types), self._start.dtype)
                        for rule, types in wanted
                    )
                )
            except CompileError as error:
                self._can_compile = False
                warnings.warn(f"The rules of {rules.name} run as Python, slowly. {error}", stacklevel=2)
        return _plain_board_simulator(*(rule for rule, _ in wanted))

    def encode(self, slots: NDArray[Any], compiled: bool) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """For each state, a row of inputs for a network, and a row with its legal actions."""
        inputs = np.empty((len(slots), self.n_inputs), np.float32)
        legal = np.zeros((len(slots), self.n_actions), np.bool_)
        simulator = self.simulator(np.ascontiguousarray(slots), compiled)
        kernel_for(simulator, _encode_each)(simulator, inputs, legal)
        return inputs, legal

    def sensible_masks(
        self, slots: NDArray[Any], legal: NDArray[np.bool_], compiled: bool
    ) -> NDArray[np.bool_]:
        """The moves that self-play should try, where the game says so."""
        if (rule := self.rules.sensible_moves) is None:
            return legal
        sensible, fill = np.zeros_like(legal), _for_each_row(rule)
        if compiled and self._can_compile:
            try:
                fill = _compiled_for_each_row(
                    compilable(rule, lambda: _array_types(slots.dtype)[:2], slots.dtype)
                )
            except CompileError as error:
                self._can_compile = False
                warnings.warn(f"The rules of {self.rules.name} run as Python, slowly. {error}", stacklevel=2)
        fill(np.ascontiguousarray(slots), sensible)
        sensible &= legal
        return np.where(sensible.any(axis=1, keepdims=True), sensible, legal)


@cache
def _array_types(dtype: np.dtype[Any]) -> tuple[Any, ...]:
    """Of a state, a mask, planes and features."""
    return numba.from_dtype(dtype)[::1], numba.boolean[::1], numba.float32[:, :, ::1], numba.float32[::1]


@inlined
def _encode_each(simulator: Simulator, inputs: NDArray[np.float32], legal: NDArray[np.bool_]) -> None:
    for slot in range(len(inputs)):
        simulator.load(slot)
        simulator.encode(inputs[slot])
        for action in simulator.legal_actions():
            legal[slot, action] = True


def _for_each_row(rule: Function) -> Function:
    def for_each_row(states: NDArray[Any], masks: NDArray[np.bool_]) -> None:
        for row in range(len(states)):
            rule(states[row], masks[row])

    return for_each_row


@cache
def _compiled_for_each_row(rule: Compilable) -> Function:
    return kernel(_for_each_row(rule.function), variant=rule.name, cache=rule.is_shipped)
