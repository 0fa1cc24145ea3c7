"""Many games at once, which leave a record of their moves to learn from."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlnotes_agents.common.compiled.kernels import kernel, record_type
from rlnotes_agents.common.compiled.randomness import RandomState, random_state
from rlnotes_agents.search.inputs import Encoder, Positions, encoder_of
from rlnotes_agents.search.rollouts import move_chooser_for, rollouts_with
from rlnotes_envs.games import Game
from rlnotes_envs.games.positions import as_mask

# What a move led to. `reward` is for the player who made it, and `result` for the one who began the game.
PLAYED = record_type(
    ("position", ("i8", 2)),
    ("action", "i8"),
    ("reward", "f8"),
    ("ended", "?"),
    ("result", "f8"),
    ("length", "i8"),
)
_GAME = record_type(
    ("position", ("i8", 2)), ("moves", "i8"), ("n_opening", "i8"), ("length", "i8"), ("is_on", "?")
)


@cache
def example_type(n_actions: int) -> np.dtype[Any]:
    """A position, the move made there, and targets for the policy and the value."""
    return record_type(
        ("position", ("i8", 2)), ("action", "i4"), ("value", "f4"), ("policy", ("f4", n_actions))
    )


class Round(NamedTuple):
    played: NDArray[Any]
    examples: NDArray[Any]
    """All moves of the games that have ended."""


def joined(rounds: list[Round]) -> Round:
    return Round._make(np.concatenate(parts) for parts in zip(*rounds, strict=True))


class GamesInPlay:
    def __init__(self, game: type[Game], n_games: int, generator: np.random.Generator) -> None:
        self._game, self.generator = game, generator
        self._games = np.zeros(n_games, _GAME)
        self._records = np.zeros((n_games, self._game.longest_game), example_type(self._game.n_actions))

    def __len__(self) -> int:
        return len(self._games)

    @property
    def are_on(self) -> NDArray[np.bool_]:
        return self._games["is_on"]

    @property
    def positions(self) -> Positions:
        """Of the games that are on, as is `legal`."""
        return self._games["position"][self.are_on]

    @property
    def legal(self) -> NDArray[np.bool_]:
        return as_mask(self._game, self._games["moves"][self.are_on])

    def begin(self, opening_moves: int) -> None:
        """Replace each game that has ended by a new one, after up to this many random moves."""
        lengths = self.generator.integers(
            min(opening_moves, self._game.longest_game - 1) + 1, size=len(self._games)
        )
        state = random_state(np.random.SeedSequence(int(self.generator.integers(2**63))))
        begin, _ = _kernels_for(encoder_of(self._game))
        begin(self._games, lengths, rollouts_with(np.zeros(0), self._game.n_actions), state)

    def play(
        self,
        actions: NDArray[np.int64],
        policies: ArrayLike = 0,
        values: ArrayLike = 0,
        trace_decay: float = 1,
    ) -> Round:
        """A move in each game that is on, or in as many of the first as there are actions."""
        lanes = np.flatnonzero(self.are_on)[: len(actions)]
        moves: Any = np.zeros(len(lanes), self._records.dtype)
        played = np.zeros(len(lanes), PLAYED)
        moves["position"], moves["action"] = self._games["position"][lanes], actions
        moves["policy"], moves["value"] = policies, values
        self._records[lanes, self._games["length"][lanes]] = moves
        _, play = _kernels_for(encoder_of(self._game))
        play(self._games, lanes, moves, played)
        ended, lengths = lanes[played["ended"]], played["length"][played["ended"]]
        examples = self._records[ended][np.arange(self._game.longest_game) < lengths[:, None]]
        fill_in_returns(examples, lengths, played["reward"][played["ended"]], float(trace_decay))
        return Round(played, examples)


@kernel
def fill_in_returns(examples: Any, lengths: Any, last_rewards: Any, trace_decay: float) -> None:
    """Turn each move's estimated value into its λ-return. At λ = 1 that is the game's result.

    :param examples: Whole games, end to end.
    """
    end = 0
    for game in range(len(lengths)):
        later, end = last_rewards[game], end + lengths[game]
        for index in range(end - 1, end - 1 - lengths[game], -1):
            examples[index].value = (1 - trace_decay) * examples[index].value + trace_decay * later
            later = -examples[index].value


@cache
def _kernels_for(encoder: Encoder) -> tuple[Callable[..., None], Callable[..., None]]:
    step, options, choose = encoder.space.step, encoder.space.options, move_chooser_for(encoder.space)
    longest_game = encoder.game.longest_game

    def begin(games: Any, opening_lengths: Any, uniform: Any, state: RandomState) -> None:
        for index in range(len(games)):
            game, mine, theirs = games[index], 0, 0
            if not game.is_on:
                game.n_opening, game.length, game.is_on = 0, 0, True
                for _ in range(opening_lengths[index]):
                    action = choose((), uniform, state, mine, theirs)
                    first, second, _, ended, _ = step((), state, mine, theirs, action)
                    if not ended:
                        mine, theirs, game.n_opening = first, second, game.n_opening + 1
                game.position[0], game.position[1], game.moves = mine, theirs, options((), mine, theirs)

    def play(games: Any, lanes: Any, moves: Any, played: Any) -> None:
        for index in range(len(lanes)):
            game, move, action = games[lanes[index]], played[index], moves[index].action
            mine, theirs, reward, ended, _ = step((), None, game.position[0], game.position[1], action)
            game.position[0], game.position[1], game.moves = mine, theirs, options((), mine, theirs)
            game.length += 1
            n_moves = game.n_opening + game.length
            game.is_on = not ended and n_moves < longest_game
            move.position[0], move.position[1], move.action, move.reward = mine, theirs, action, reward
            move.ended, move.length = not game.is_on, game.length
            move.result = reward if n_moves % 2 else 0 - reward

    return encoder.compile(begin), encoder.compile(play)
