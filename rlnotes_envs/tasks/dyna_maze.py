from rlnotes_envs.grid_env import GridEnv

ROWS = (
    ".......#G",
    "..#....#.",
    "S.#....#.",
    "..#......",
    ".....#...",
    ".........",
)


class DynaMaze(GridEnv):
    """Sutton and Barto's example 8.1. Only the goal pays, so the news of it has far to travel."""

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(ROWS, render_mode)
