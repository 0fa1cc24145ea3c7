"""The one interface through which the environment, the arena, `play` and the searches see a game."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlnotes_envs.checks import as_action

if TYPE_CHECKING:
    from rlnotes_envs.rendering import Frame

WIN, DRAW, LOSS, ONGOING = 1, 0, -1, 2
MOST_MOVES = 10_000
CHANCE = -1
"""The mover, where dice are to be thrown."""
ENDINGS = {WIN: "the player to move has won", LOSS: "the player to move has lost", DRAW: "it is a draw"}

State = Any
Mask = NDArray[np.bool_]
Games = str | PathLike[str] | Iterable[str | PathLike[str] | Iterable[Any]]
"""Lists of both players' actions, or the paths of records."""
Area = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of a board's width and height."""

GAMES: dict[str, Any] = {}
"""The games that this process knows, by their names in checkpoints."""


def name_in_checkpoints(game: type) -> str:
    """A user's own TicTacToe must not stand in for ours."""
    return ("rlnotes/" if game.__module__.startswith("rlnotes_envs.") else "") + game.__name__


class Symmetry(NamedTuple):
    """A turn or a flip that leaves a game the same: the cell that each cell goes to, and so for actions."""

    cells: Sequence[int]
    actions: Sequence[int]


def square_symmetries(size: int, has_pass: bool = False) -> tuple[Symmetry, ...]:
    """The seven turns and flips of a square board whose actions are its cells, and then perhaps a pass."""
    cells = np.arange(size * size).reshape(size, size)
    images = [np.rot90(side, turns).ravel().tolist() for side in (cells, cells.T) for turns in range(4)]
    return tuple(Symmetry(image, image + [size * size] * has_pass) for image in images[1:])


class Rules:
    """A zero-sum game of turns and perfect information, for the players 0 and 1. It holds no position."""

    name: str
    key: str
    """The name in checkpoints, with the settings."""
    shape: tuple[int, int]
    """Rows and columns."""
    n_actions: int
    observation_space: gym.Space[Any]
    longest_game: int = 200
    """After this many moves the game is a draw."""
    pass_action: int | None = None
    has_chance: bool = False
    observation_fixes_state: bool = False
    symmetries: Sequence[Symmetry] = ()
    n_planes: int
    n_features: int = 0

    legal_moves: Callable[[State, Mask], None]
    """(state, mask): set the legal actions' entries of a cleared mask. An unfinished game has one."""
    play: Callable[[State, int], None]
    """(state, action): make the move, in place. No other rule writes to a state."""
    result: Callable[[State], int]
    """(state): WIN, DRAW or LOSS for the player whose turn it would be, or ONGOING."""
    planes: Callable[[State, NDArray[np.float32]], None]
    """(state, out): fill `n_planes` boards of zeros with what the mover's network should see."""
    random_move: Callable[[State, float], int] | None = None
    """(state, uniform): a legal action for a rollout, found from a number in [0, 1) without a mask."""
    sensible_moves: Callable[[State, Mask], None] | None = None
    """(state, mask): as `legal_moves`, for only those that self-play should try."""
    auxiliary_target: Callable[[State, NDArray[np.float32]], None] | None = None
    """(state, out): at the end, fill a board of zeros with numbers from −1 to 1, from the mover's side."""

    @staticmethod
    def features(state: State, out: NDArray[np.float32]) -> None:
        """Fill `n_features` zeros with what a network should know besides the planes."""

    def start(self) -> State:
        """A new state."""
        raise NotImplementedError

    def copy(self, state: State) -> State:
        return state.copy()

    def mover(self, state: State) -> int:
        """0, 1 or CHANCE. In a finished game, the player whose result `result` gives."""
        raise NotImplementedError

    def chance_outcomes(self, state: State) -> list[tuple[int, float]]:
        """Where CHANCE moves: each action that `play` then takes, with its probability."""
        raise NotImplementedError

    def observe(self, state: State, player: int) -> NDArray[Any]:
        raise NotImplementedError

    def states_of(self, observations: ArrayLike) -> tuple[list[State], bool]:
        """The state behind the mover's observation, or those behind a batch; and whether it was a batch."""
        raise ValueError(f"An observation of {self.name} does not fix its position.")

    def why_impossible(self, state: State) -> str | None:
        """Why no game can come to this position."""
        return None

    def repetition_key(self, state: State) -> Hashable:
        """Unless None: what no move but a pass may bring back, such as the bytes of the board."""
        return None

    def action_name(self, action: int) -> str:
        """What a person sees and types."""
        return "pass" if action == self.pass_action else str(action)

    def player_name(self, player: int, in_text: bool = False) -> str:
        """What a person knows the side by, in the picture or in the text."""
        return f"side {player}"

    def describe(self, state: State, action: int) -> str:
        """The move in words, where its name and the board do not say what it does."""
        return ""

    def text(self, state: State) -> str:
        raise NotImplementedError

    def picture(self, state: State, previous: State | None = None) -> Frame:
        """:param previous: The state before the last move, which the picture marks."""
        from rlnotes_envs.rendering.board import paint_text

        return paint_text(self.text(state))

    def action_area(self, state: State, action: int) -> Area | None:
        """Where on the picture's board a click makes this move."""
        return None

    def mask(self, state: State) -> Mask:
        mask = np.zeros(self.n_actions, np.bool_)
        self.legal_moves(state, mask)
        return mask

    def masks_of(self, observations: ArrayLike) -> Mask:
        """A row for each observation. Where no move is left, every action is allowed."""
        masks = np.array([self.mask(state) for state in self.states_of(observations)[0]])
        return np.asarray(masks | ~masks.any(axis=1, keepdims=True))

    def legal_actions(self, state: State) -> list[int]:
        actions: list[int] = self.mask(state).nonzero()[0].tolist()
        if not actions:
            raise ValueError(f"{self.name} has no legal move at {state}, although its result is ONGOING.")
        return actions

    def after(self, state: State, action: int) -> State:
        following = self.copy(state)
        self.play(following, action)
        return following

    def result_for(self, state: State, player: int) -> int:
        result = int(self.result(state))
        return result if result == ONGOING or self.mover(state) == player else -result

    def check_playable(self, state: State) -> None:
        if reason := self.why_impossible(state):
            raise ValueError(f"This position is impossible: {reason}.")
        if (result := self.result(state)) != ONGOING:
            raise ValueError(f"This game is finished: {ENDINGS[result]}.")

    def replay(self, moves: Iterable[Any]) -> list[State]:
        """The start, and the state after each move. What the dice showed counts among the moves."""
        states = [self.start()]
        for number, move in enumerate(moves, 1):
            state = states[-1]
            if (result := self.result(state)) != ONGOING:
                raise ValueError(f"Move {number} comes after the end of the game: {ENDINGS[result]}.")
            if self.mover(state) == CHANCE:
                action, legal = move, [outcome for outcome, _ in self.chance_outcomes(state)]
            else:
                action, legal = as_action(move, self.n_actions), self.legal_actions(state)
            if action not in legal:
                raise ValueError(f"Move {number}, action {action}, is illegal. Legal are {legal}.")
            states.append(self.after(state, int(action)))
        return states

    def read_records(self, path: Path) -> list[list[tuple[State, int]]]:
        """As `read_games`, for those in a file or a folder, in a format of the game's own."""
        raise TypeError(
            f"{self.name} reads no records, such as {str(path)!r}. Give a list of games of actions."
        )

    def read_games(self, games: Games) -> list[list[tuple[State, int]]]:
        """For each game, the pairs of a state and the action taken there."""
        try:
            sources = [games] if isinstance(games, str | PathLike) else games
            lists = [Path(each) if isinstance(each, str | PathLike) else list(each) for each in sources]
        except TypeError:
            raise TypeError("Expected a list of games, each a list of actions: [[3, 3, 4], ...].") from None
        pairs = []
        for number, moves in enumerate(lists, 1):
            if isinstance(moves, Path):
                pairs += self.read_records(moves.expanduser())
                continue
            try:
                pairs.append(list(zip(self.replay(moves), map(int, moves), strict=False)))
            except ValueError as error:
                raise ValueError(f"Game {number}: {error}") from None
        return pairs

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules) and type(other) is type(self) and other.key == self.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return self.key
