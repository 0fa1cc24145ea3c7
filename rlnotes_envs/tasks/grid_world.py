from typing import Literal

import gymnasium as gym

from rlnotes_envs.checks import number, one_of, whole_number
from rlnotes_envs.grid_env import GridEnv
from rlnotes_envs.grid_map import Layout, letters_and_numbers, read_map
from rlnotes_envs.grid_model import COMPASS, STAY, Rewards

SAMPLE = """
    S..#...G
    .#.#.#..
    .#...#..
    ........
    X......X
"""
MAX_IDLE_ACTIONS = 1000
STEPS_PER_CELL = 20
SHORTEST_TIME_LIMIT = 100


class GridWorld(GridEnv):
    """A map of the user's own.

    :param layout: The map as a string, a list of rows or a path. `S` is a start, `G` a goal, `#` a wall,
        `.` or `F` floor, `X` or `H` a pit, and `C` a cliff. A cell that is a number pays it, and ends.
    :param slip: The chance of going sideways, split evenly between the two sides.
    :param idle_actions: How many extra actions do nothing.
    :param reward_on: When a number, a goal or a pit pays: on "entry", or on "exit", by one more step.
    """

    def __init__(
        self,
        layout: Layout = SAMPLE,
        step_reward: float = 0.0,
        goal_reward: float = 1.0,
        pit_reward: float = -1.0,
        cliff_reward: float = -100.0,
        slip: float = 0.0,
        idle_actions: int = 0,
        render_mode: str | None = None,
        *,
        reward_on: Literal["entry", "exit"] = "entry",
    ) -> None:
        rows, numbers = letters_and_numbers(read_map(layout))
        super().__init__(
            rows,
            render_mode,
            moves=COMPASS + (STAY,) * whole_number("idle_actions", idle_actions, 0, MAX_IDLE_ACTIONS),
            rewards=Rewards(
                number("step_reward", step_reward),
                number("goal_reward", goal_reward),
                number("pit_reward", pit_reward),
                number("cliff_reward", cliff_reward),
                tuple(numbers.items()),
                one_of("reward_on", reward_on, ("entry", "exit")) == "exit",
            ),
            slip=number("slip", slip, 0, 1),
        )


class _ByMapSize(int):
    """The registered time limit, which is the sample's. Its type tells it from one that the user gave."""


DEFAULT_TIME_LIMIT = _ByMapSize(STEPS_PER_CELL * len("".join(SAMPLE.split())))


def limit_by_map_size(env: gym.Env[int, int]) -> gym.Env[int, int]:
    """`gym.make` applies this last. A `max_episode_steps` given to it wins, -1 for no limit too."""
    if not (isinstance(env, gym.Wrapper) and env.spec and isinstance(env.spec.max_episode_steps, _ByMapSize)):
        return env
    n_cells = env.get_wrapper_attr("mdp").n_states
    return gym.wrappers.TimeLimit(env.env, max(SHORTEST_TIME_LIMIT, STEPS_PER_CELL * n_cells))
