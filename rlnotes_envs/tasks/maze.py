from rlnotes_envs.grid_env import GridEnv

ROWS = (
    "S...",
    "..X.",
    ".XG.",
    "....",
)


class Maze(GridEnv):
    """A goal that pays +1, behind two pits that pay −1. Each ends the episode."""

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(ROWS, render_mode)
