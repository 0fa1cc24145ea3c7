"""`Game`: the compact form for small boards, where a position is two sets of bits."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from rlnotes_envs.checks import whole_number
from rlnotes_envs.games.rules import GAMES, MOST_MOVES, Symmetry, name_in_checkpoints

# A set of cells or of actions must fit a signed 64-bit integer.
MOST_BITS = 63


class Game:
    """Two players move in turn on a board of stones, and the board alone fixes the position.

    A position is two sets of cells, each the bits of an int: `mine`, of the player to move, and `theirs`.
    The three rules are plain functions of ints. The environment calls them, and search agents compile them.
    """

    shape: ClassVar[tuple[int, int]]
    """Rows and columns."""
    n_actions: ClassVar[int]
    cell_bits: ClassVar[Sequence[int]]
    """Which bit stands for each cell, row by row from the top. By default, bit i for cell i."""
    longest_game: ClassVar[int] = 200
    """A search looks no more moves ahead, and an episode has no more steps."""
    key: ClassVar[str]
    """The name in checkpoints."""
    pieces: ClassVar[Literal["marks", "discs"]] = "marks"
    n_features: ClassVar[int] = 0
    """How many numbers `features` gives a network, besides the board."""
    symmetries: ClassVar[Sequence[Symmetry]] = ()

    @staticmethod
    def legal_moves(mine: int, theirs: int) -> int:
        """The legal actions, as bits. There must be one while the game goes on."""
        raise NotImplementedError

    @staticmethod
    def play(mine: int, theirs: int, action: int) -> tuple[int, int]:
        """(mine, theirs) after my move. The caller then swaps them."""
        raise NotImplementedError

    @staticmethod
    def result(mine: int, theirs: int) -> int:
        """WIN, DRAW or LOSS for the player whose turn it would be, or ONGOING."""
        raise NotImplementedError

    @staticmethod
    def why_impossible(mine: int, theirs: int) -> str | None:
        """Optional: why no game can come to this position."""
        return None

    @staticmethod
    def features(mine: int, theirs: int, out: Any) -> None:
        """Optional: fill `out`, an array of `n_features` zeros, with what a network should know."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # A class that cloudpickle brings to another process is made empty, and filled afterwards.
        if not all(name.startswith("__") for name in vars(cls)):
            cls.check_members()
        cls.key = name_in_checkpoints(cls)
        GAMES[cls.key] = cls

    @classmethod
    def check_members(cls) -> None:
        rules = [
            name for name in ("legal_moves", "play", "result") if getattr(cls, name) is getattr(Game, name)
        ]
        if missing := rules + [name for name in ("shape", "n_actions") if not hasattr(cls, name)]:
            raise TypeError(f"The game {cls.__name__} needs {' and '.join(missing)}.")
        rows, columns = cls.shape
        n_cells = whole_number(f"The number of {cls.__name__}'s cells", rows * columns, 1, MOST_BITS)
        whole_number("n_actions", cls.n_actions, 1, MOST_BITS)
        whole_number("longest_game", cls.longest_game, 1, MOST_MOVES)
        inherited = range(n_cells) if "shape" in vars(cls) else cls.cell_bits
        cls.cell_bits = tuple(vars(cls).get("cell_bits", inherited))
        if len(cls.cell_bits) != n_cells or len(set(cls.cell_bits) & set(range(MOST_BITS))) != n_cells:
            raise ValueError(
                f"cell_bits must give each of the {n_cells} cells its own bit below {MOST_BITS}."
            )


def why_not_by_turns(mine: int, theirs: int) -> str | None:
    """For games where each move adds one stone."""
    if theirs.bit_count() - mine.bit_count() in (0, 1):
        return None
    return (
        f"the player to move has {mine.bit_count()} stones and the other {theirs.bit_count()}. "
        "On a board, 1 marks the player to move, whoever began"
    )
