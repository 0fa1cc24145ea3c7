"""Exploring starts: an episode begins in any state that the task can come to, with any action."""

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.compiled.kernels import inlined, read_only
from rlnotes_agents.common.compiled.randomness import RandomState, as_index, random_bits
from rlnotes_agents.common.envs.models import Env, UnknownTaskError, certain_task
from rlnotes_agents.common.exact.chains import states_reached
from rlnotes_envs import TabularEnv

NO_STARTS: NDArray[np.intp] = read_only(np.zeros(0, np.intp))


def exploring_starts_of(venv: VecEnv) -> NDArray[np.intp]:
    try:
        mdp = certain_task(venv).mdp
    except UnknownTaskError as reason:
        raise UnknownTaskError(f"exploring_starts needs a task with a model, and here {reason}.") from None
    return read_only(states_reached(mdp))


@inlined
def draw_start(starts: NDArray[np.intp], random_state: RandomState) -> int:
    return starts[as_index(random_bits(random_state), len(starts))]  # type: ignore[no-any-return]


def place(core: Env, state: int) -> None:
    """Put one of our environments, or one of toy_text's, in a state."""
    if isinstance(core, TabularEnv):
        core.place(state)
    else:
        vars(core)["s"] = state
