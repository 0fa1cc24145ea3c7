from rlnotes_envs.checks import whole_number
from rlnotes_envs.grid_env import GridEnv
from rlnotes_envs.grid_map import MAX_CELLS
from rlnotes_envs.grid_model import LEFT, RIGHT


class TreasureLine(GridEnv):
    """A corridor whose last cell pays +1 and ends the episode. Action 0 goes left and 1 right."""

    def __init__(self, length: int = 6, render_mode: str | None = None) -> None:
        floor = "." * (whole_number("length", length, 2, MAX_CELLS) - 2)
        super().__init__([f"S{floor}G"], render_mode, moves=(LEFT, RIGHT))
