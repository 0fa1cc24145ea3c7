from rlnotes_envs.grid_env import GridEnv
from rlnotes_envs.grid_model import Rewards

ROWS = (
    "............",
    "............",
    "............",
    "SCCCCCCCCCCG",
)


class CliffWalk(GridEnv):
    """Sutton and Barto's example 6.6. A step costs 1; a fall costs 100 and leads back to the start."""

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(ROWS, render_mode, rewards=Rewards(step=-1, goal=-1, cliff=-100))
