from rlnotes_envs.grid_env import GridEnv
from rlnotes_envs.grid_model import COMPASS, Move
from rlnotes_envs.tabular_env import Painter
from rlnotes_envs.transition_table import Outcome, from_table

SIDE = 5
ROWS = ("." * SIDE,) * SIDE
# From a cell: where any action leads, and what it pays.
JUMPS = {1: (21, 10), 3: (13, 5)}


def outcome(cell: int, move: Move) -> Outcome:
    row, column = cell // SIDE + move.rows, cell % SIDE + move.columns
    if cell in JUMPS:
        return 1.0, *JUMPS[cell], False
    if 0 <= row < SIDE and 0 <= column < SIDE:
        return 1.0, row * SIDE + column, 0, False
    return 1.0, cell, -1, False


class JumpGrid(GridEnv):
    """Sutton and Barto's example 3.5. Two cells pay and throw the agent elsewhere, and the edge costs 1."""

    def __init__(self, render_mode: str | None = None) -> None:
        table = [[[outcome(cell, move)] for move in COMPASS] for cell in range(SIDE**2)]
        super().__init__(ROWS, render_mode, mdp=from_table(table, start=[1 / SIDE**2] * SIDE**2))
        self.notes = {cell: f"+{reward}, jumps" for cell, (_, reward) in JUMPS.items()}

    def _new_painter(self) -> Painter:
        from rlnotes_envs.rendering.grid_notes import jump_painter

        return jump_painter(ROWS, JUMPS)
