"""A tabular task on a map, with its picture and its text."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any
from weakref import WeakValueDictionary

from rlnotes_envs.checks import one_of, whole_number
from rlnotes_envs.grid_model import COMPASS, NO_NUMBERS, Move, Rewards, grid_model
from rlnotes_envs.mdp import FiniteMDP
from rlnotes_envs.tabular_env import Painter, TabularEnv

LARGEST_KEPT = 100_000
_models: WeakValueDictionary[tuple[Any, ...], FiniteMDP] = WeakValueDictionary()
_kept: deque[FiniteMDP] = deque(maxlen=4)


class GridEnv(TabularEnv):
    """The observation is row × width + column.

    :param mdp: The model, where the map does not tell all of it.
    """

    notes: Mapping[int, str] = MappingProxyType({})
    """A word or two on what is special about a cell."""

    def __init__(
        self,
        rows: Sequence[str],
        render_mode: str | None = None,
        *,
        moves: Sequence[Move] = COMPASS,
        rewards: Rewards = Rewards(),  # noqa: B008 - immutable
        slip: float = 0.0,
        wind: Sequence[int] = (),
        mdp: FiniteMDP | None = None,
    ) -> None:
        self.rows, self.moves, self.is_editable = tuple(rows), tuple(moves), mdp is None
        self._rewards, self._slip, self._wind = rewards, slip, tuple(wind)
        super().__init__(mdp or _shared_model(self.rows, self.moves, rewards, slip, self._wind), render_mode)

    @property
    def numbers(self) -> dict[int, float]:
        """The reward of each state that the map gives as a number. In `rows` it is a goal or a pit."""
        return dict(self._rewards.numbered)

    def letter_at(self, state: int) -> str:
        row, column = divmod(state, len(self.rows[0]))
        return self.rows[row][column]

    def set_cell(self, state: int, letter: str) -> None:
        """Make a cell floor, wall, pit, cliff or goal. An agent in a new wall ends its episode there."""
        row, column = divmod(whole_number("state", state, 0, self.mdp.n_states - 1), len(self.rows[0]))
        if not self.is_editable or self.letter_at(state) == "S":
            raise ValueError("A start cannot be changed, nor a task with rules beyond its map.")
        line = (
            self.rows[row][:column] + one_of("letter", letter, tuple(".#XCG")) + self.rows[row][column + 1 :]
        )
        self.rows = (*self.rows[:row], line, *self.rows[row + 1 :])
        numbered = tuple(each for each in self._rewards.numbered if each[0] != state)
        self._rewards = self._rewards._replace(numbered=numbered)
        self.mdp = grid_model(self.rows, self.moves, self._rewards, self._slip, self._wind)
        for drawn in ("_painter", "P"):
            vars(self).pop(drawn, None)

    def _new_painter(self) -> Painter:
        from rlnotes_envs.rendering.grid import GridPainter

        return GridPainter(self.rows, self.numbers)

    def _as_text(self) -> str:
        cells = list("".join(self.rows))
        cells[self.state] = "@"
        return grid_text(cells, len(self.rows[0]), self.numbers) + "\n"


def _shared_model(*description: Any) -> FiniteMDP:
    """Copies of a map share its model, and the latest small ones wait for the next `gym.make`."""
    if (mdp := _models.get(description)) is None:
        mdp = _models[description] = grid_model(*description)
        if len(mdp.rewards) <= LARGEST_KEPT:
            _kept.append(mdp)
    return mdp


def grid_text(cells: Iterable[str], width: int, numbers: Mapping[int, float] = NO_NUMBERS) -> str:
    """A character per cell, laid out in rows. A goal or a pit with a number shows that."""
    texts = list(cells)
    if numbers:
        sizes = [1] * width
        for state, number in numbers.items():
            text = f"{number:.10g}"
            sizes[state % width] = max(sizes[state % width], len(text))
            texts[state] = text if texts[state] in ("G", "X") else texts[state]
        texts = [text.rjust(sizes[state % width]) for state, text in enumerate(texts)]
    return "\n".join(" ".join(texts[first : first + width]) for first in range(0, len(texts), width))
