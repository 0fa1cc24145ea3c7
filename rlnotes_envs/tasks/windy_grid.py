from rlnotes_envs.checks import flag
from rlnotes_envs.grid_env import GridEnv
from rlnotes_envs.grid_model import COMPASS, DIAGONALS, Rewards
from rlnotes_envs.tabular_env import Painter

ROWS = (*[".........."] * 3, "S......G..", *[".........."] * 3)
WIND = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)


class WindyGrid(GridEnv):
    """Sutton and Barto's example 6.5. A step costs 1, and the wind of the column being left pushes up.

    :param king_moves: Adds the diagonals as actions 4 to 7, clockwise from up and right.
    """

    def __init__(self, king_moves: bool = False, render_mode: str | None = None) -> None:
        moves = COMPASS + DIAGONALS if flag("king_moves", king_moves) else COMPASS
        super().__init__(ROWS, render_mode, moves=moves, rewards=Rewards(step=-1, goal=-1), wind=WIND)
        self.notes = {column: f"wind {lift}" for column, lift in enumerate(WIND) if lift}

    def _new_painter(self) -> Painter:
        from rlnotes_envs.rendering.grid_notes import windy_painter

        return windy_painter(self.rows, WIND)
