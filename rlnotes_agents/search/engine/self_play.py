"""Many games at once, which leave a record of their moves to learn from."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlnotes_agents.common.compiled.kernels import inlined
from rlnotes_agents.search.engine.compiling import kernel_for
from rlnotes_agents.search.engine.games import GameProblem
from rlnotes_agents.search.engine.replay_buffer import example_type, stored_states
from rlnotes_agents.search.engine.simulator import Simulator


class Round(NamedTuple):
    played: NDArray[Any]
    """What each move led to. `reward` is for the player who made it, and `result` for the one who began."""
    finished: list[NDArray[Any]]
    """For each game that has ended, the examples of its moves."""


def joined(rounds: list[Round]) -> Round:
    played = np.concatenate([each.played for each in rounds])
    return Round(played, [game for each in rounds for game in each.finished])


class SelfPlayGames:
    def __init__(
        self, problem: GameProblem, n_games: int, generator: np.random.Generator, compiled: bool
    ) -> None:
        self._problem, self.generator, self.compiled = problem, generator, compiled
        self.slots = problem.new_slots([problem.rules.start()] * (2 * n_games))
        """The games' states, and as many slots again for a search to use."""
        self.are_on = np.zeros(n_games, np.bool_)
        self._start, self._records = self.slots[:1].copy(), [bytearray() for _ in range(n_games)]
        self._n_moves, self._lengths = np.zeros((2, n_games), np.int64)
        self._sides = np.ones(n_games)
        """1 where the player who began is to move, and −1 elsewhere."""
        self._example_type = example_type(problem)
        self._played_type = np.dtype(
            [
                ("state", self.slots.dtype, self.slots.shape[1:]),
                *[("action", "i8"), ("reward", "f8"), ("ended", "?"), ("result", "f8"), ("length", "i8")],
            ]
        )

    def __len__(self) -> int:
        return len(self.are_on)

    @property
    def states(self) -> NDArray[Any]:
        """Of the games that are on."""
        return self.slots[: len(self)][self.are_on]

    def inputs_and_masks(self) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Of the games that are on. The masks have the moves that self-play should try."""
        states = self.states
        inputs, legal = self._problem.encode(states, self.compiled)
        return inputs, self._problem.sensible_masks(states, legal, self.compiled)

    def begin(self, opening_moves: int) -> None:
        """Replace each game that has ended by a new one, after up to this many random moves."""
        new = np.flatnonzero(~self.are_on)
        self.slots[new], self.are_on[new] = self._start, True
        self._n_moves[new], self._lengths[new], self._sides[new] = 0, 0, 1
        lengths = self.generator.integers(min(opening_moves, self._problem.horizon - 1) + 1, size=len(new))
        games = np.repeat(new, lengths)
        _, discounts = self._step(games, np.full(len(games), -1), self.generator.random(len(games)))
        np.add.at(self._n_moves, games, discounts != 0)
        np.multiply.at(self._sides, games, np.where(discounts == 0, 1, discounts))

    def play(self, actions: NDArray[np.int64], policies: ArrayLike = 0, values: ArrayLike = 0) -> Round:
        """A move in each game that is on, or in as many of the first as there are actions."""
        games = np.flatnonzero(self.are_on)[: len(actions)]
        moves: Any = np.zeros(len(games), self._example_type)
        moves["state"] = stored_states(self._problem, self.slots[games], self.compiled)
        rewards, discounts = self._step(games, actions, np.zeros(len(games)))
        self._n_moves[games] += 1
        self._lengths[games] += 1
        discounts[self._n_moves[games] >= self._problem.horizon] = 0
        moves["action"], moves["reward"], moves["discount"] = actions, rewards, discounts
        moves["policy"], moves["value"] = policies, values
        data, size = memoryview(moves.tobytes()), moves.itemsize
        for row, game in enumerate(games.tolist()):
            self._records[game] += data[row * size : (row + 1) * size]

        played: Any = np.zeros(len(games), self._played_type)
        played["state"], played["action"], played["reward"] = self.slots[games], actions, rewards
        played["ended"], played["length"] = discounts == 0, self._lengths[games]
        played["result"] = self._sides[games] * rewards + 0.0
        self._sides[games] *= discounts
        self.are_on[games] = discounts != 0
        return Round(played, [self._examples_of(game) for game in games[discounts == 0].tolist()])

    def _step(
        self, games: NDArray[Any], actions: NDArray[Any], uniforms: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """The rewards, and the discounts."""
        simulator, found = self._problem.simulator(self.slots, self.compiled), np.empty((2, len(games)))
        kernel_for(simulator, _step_each)(simulator, games, np.array(actions, np.int64), uniforms, found)
        return found

    def _examples_of(self, game: int) -> NDArray[Any]:
        examples, self._records[game] = np.frombuffer(self._records[game], self._example_type), bytearray()
        rules, final = self._problem.rules, self.slots[game]
        if rules.auxiliary_target is not None:
            rules.auxiliary_target(final, target := np.zeros(rules.shape, np.float32))
            signs = np.where(examples["state"][:, -1] == final[-1], 1, -1)
            examples["auxiliary"] = signs[:, None] * target.ravel()
        return examples


@inlined
def _step_each(
    simulator: Simulator, slots: Any, actions: Any, uniforms: Any, found: NDArray[np.float64]
) -> None:
    """An action of −1 stands for a random one, which is taken back if it ends the game."""
    for index in range(len(slots)):
        simulator.load(slots[index])
        is_random = actions[index] < 0
        action = simulator.random_action(uniforms[index]) if is_random else actions[index]
        found[0, index], found[1, index], _ = simulator.step(action)
        if found[1, index] != 0 or not is_random:
            simulator.save(slots[index])
