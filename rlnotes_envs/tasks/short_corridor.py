from rlnotes_envs.tabular_env import Painter, TabularEnv, marked_row
from rlnotes_envs.transition_table import from_table

# For each cell, where actions 0, left, and 1, right, lead.
LANDINGS = ((0, 1), (2, 0), (1, 3), ())


class ShortCorridor(TabularEnv):
    """Sutton and Barto's example 13.1. A step costs 1, and the second cell swaps left and right.

    All three cells are observed as 0, and the goal as 1, so the best policy is a random one.
    """

    def __init__(self, render_mode: str | None = None) -> None:
        table = [[[(1, landing, -1, False)] for landing in landings] for landings in LANDINGS]
        super().__init__(from_table(table, observations=[0, 0, 0, 1]), render_mode)

    def _new_painter(self) -> Painter:
        from rlnotes_envs.rendering.rows import CorridorPainter

        return CorridorPainter()

    def _as_text(self) -> str:
        return marked_row("S..G", self.state)
