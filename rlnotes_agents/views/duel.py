"""A game between a person and an agent, whatever shows it. People count the moves from 1."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.search import SearchResult
from rlnotes_agents.search.agent import SearchAgent
from rlnotes_agents.search.mcts import MCTS
from rlnotes_agents.views import reading
from rlnotes_envs.games import DRAW, ONGOING, WIN, Game
from rlnotes_envs.games.game_env import GameEnv
from rlnotes_envs.games.players import Player
from rlnotes_envs.games.playthrough import Playthrough
from rlnotes_envs.games.positions import Position, actions_of, board_of, is_legal, mask_of, replay


class Opinion(NamedTuple):
    """What an agent makes of a position."""

    heading: str
    action: int
    columns: dict[str, NDArray[Any]]
    """A number for each action, under each name."""
    tree: SearchResult | None = None


class Duel:
    def __init__(self, game: type[Game], opponent: Any, person_begins: bool, seed: int | None) -> None:
        self.game, self.person_begins, self._env = game, person_begins, GameEnv(game)
        self._opponent, self._player, self.name = (
            opponent,
            Player(self._env.rules, opponent),
            _name_of(opponent),
        )
        self._generator = np.random.default_rng(seed)
        self.adviser = opponent if isinstance(opponent, SearchAgent) else MCTS(env=self._env, seed=seed)
        self.moves: list[int] = []
        self.opinion: Opinion | None = None
        self._illegal_move: int | None = None

    @property
    def position(self) -> Position:
        return replay(self.game, self.moves)[-1]

    @property
    def is_over(self) -> bool:
        is_cut_short = self._illegal_move is not None or len(self.moves) >= self.game.longest_game
        return is_cut_short or self.game.result(*self.position) != ONGOING

    @property
    def is_persons_turn(self) -> bool:
        return (len(self.moves) % 2 == 0) == self.person_begins

    @property
    def status(self) -> str:
        if self._illegal_move is not None:
            return f"You win: {self.name} tried the illegal move {self._illegal_move + 1}"
        if not self.is_over:
            return "Your move" if self.is_persons_turn else f"{self.name} is thinking"
        if (result := self.game.result(*self.position)) in (DRAW, ONGOING):
            return "A draw"
        return "You win" if (result == WIN) == self.is_persons_turn else f"{self.name} wins"

    def board(self, further: tuple[int, ...] = ()) -> NDArray[np.int64]:
        """In rows, with 1 for the player who began."""
        position = replay(self.game, moves := [*self.moves, *further])[-1]
        return board_of(self.game, position[::-1] if len(moves) % 2 else position).reshape(self.game.shape)

    def latest_cells(self) -> NDArray[np.bool_]:
        *earlier, (_, theirs) = replay(self.game, self.moves)
        return (
            board_of(self.game, (theirs & ~earlier[-1][0] if earlier else 0, 0)).reshape(self.game.shape) > 0
        )

    def play(self, action: int) -> bool:
        """The person's move. False if it is not theirs to make."""
        if self.is_over or not self.is_persons_turn or action not in actions_of(self.game, self.position):
            return False
        self.moves.append(action)
        return True

    def reply(self) -> None:
        """The opponent's move, if it is its turn."""
        if self.is_over or self.is_persons_turn:
            return
        if self._opponent is self.adviser:
            self.opinion = self._searched(f"How {self.name} chose its last move")
            action = self.opinion.action
        else:
            action, self.opinion = (
                self._player.move(Playthrough(self._env.rules, self._generator, self.moves), self._generator),
                None,
            )
            if hasattr(self._opponent, "policy"):
                values = reading.values_at(
                    self._opponent, board_of(self.game, self.position)[None], self._env
                )[0]
                name = reading.kind_of(self._opponent).removeprefix("action ")
                self.opinion = Opinion(f"How {self.name} chose its last move", action, {name: values})
        if not is_legal(self.game, self.position, action):
            self._illegal_move = action
        else:
            self.moves.append(action)

    def undo(self) -> None:
        """Take back the person's last move, and any reply to it."""
        last = len(self.moves) - 1 - self.is_persons_turn
        if last >= 0:
            self.moves, self.opinion, self._illegal_move = self.moves[:last], None, None

    def hint(self) -> int | None:
        if self.is_over:
            return None
        self.opinion = self._searched(f"A hint from {type(self.adviser).__name__}")
        return self.opinion.action

    def restart(self, person_begins: bool) -> None:
        self.moves, self.opinion, self.person_begins = [], None, person_begins
        self._illegal_move = None

    def _searched(self, heading: str) -> Opinion:
        return opinion_of(
            self.game, self.position, self.adviser.search(board_of(self.game, self.position)), heading
        )


def _name_of(opponent: Any) -> str:
    if hasattr(opponent, "predict"):
        return type(opponent).__name__
    return f"The {opponent} player" if isinstance(opponent, str) else "The opponent"


def opinion_of(game: type[Game], position: Position, found: SearchResult, heading: str) -> Opinion:
    legal = mask_of(game, position)
    columns = {"visits": found.visits, "value": found.values, "prior": found.priors}
    return Opinion(
        heading, found.action, {name: np.where(legal, each, np.nan) for name, each in columns.items()}, found
    )


def rows_of(opinion: Opinion, most: int) -> list[tuple[int, list[str]]]:
    """For the legal moves, or the best of them, each column's number as text."""
    first = next(iter(opinion.columns.values()))
    actions = sorted(
        np.flatnonzero(~np.isnan(first)).tolist(),
        key=lambda action: (action != opinion.action, -first[action]),
    )
    formats = {"visits": "{:,.0f}", "value": "{:+.2f}", "prior": "{:.0%}", "probability": "{:.0%}"}
    return [
        (
            action,
            [
                "" if np.isnan(each[action]) else formats[name].format(round(each[action], 2) + 0.0)
                for name, each in opinion.columns.items()
            ],
        )
        for action in sorted(actions[:most])
    ]
