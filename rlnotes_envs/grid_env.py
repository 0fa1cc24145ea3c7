"""A tabular task on a map, with its picture and its text."""

from collections.abc import Iterable, Sequence

from rlnotes_envs.grid_model import COMPASS, Move, Rewards, grid_model
from rlnotes_envs.mdp import FiniteMDP
from rlnotes_envs.tabular_env import Painter, TabularEnv


class GridEnv(TabularEnv):
    """The observation is row × width + column.

    :param mdp: The model, where the map does not tell all of it.
    """

    def __init__(
        self,
        rows: Sequence[str],
        render_mode: str | None = None,
        *,
        moves: Sequence[Move] = COMPASS,
        rewards: Rewards = Rewards(),  # noqa: B008 - immutable
        slip: float = 0.0,
        mdp: FiniteMDP | None = None,
    ) -> None:
        super().__init__(mdp or grid_model(rows, moves, rewards, slip), render_mode)
        self.rows = tuple(rows)
        self.moves = tuple(moves)

    def _new_painter(self) -> Painter:
        from rlnotes_envs.rendering.grid import GridPainter

        return GridPainter(self.rows)

    def _as_text(self) -> str:
        cells = list("".join(self.rows))
        cells[self.state] = "@"
        return grid_text(cells, len(self.rows[0])) + "\n"


def grid_text(cells: Iterable[str], width: int) -> str:
    """A character per cell, laid out in rows."""
    line = " ".join(cells)
    return "\n".join(line[start : start + 2 * width - 1] for start in range(0, len(line), 2 * width))
