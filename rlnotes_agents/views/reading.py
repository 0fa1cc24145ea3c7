"""What there is to show of any agent and its environment. Reading it changes neither."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import NDArray

from rlnotes_agents.common.envs.games import known_masks
from rlnotes_agents.common.envs.models import Env, UnknownTaskError, find_task, layers
from rlnotes_agents.common.exact.bellman import best_episode_return
from rlnotes_agents.common.exact.evaluation import NUMBERS_PER_BATCH
from rlnotes_agents.common.policies.predicting import probabilities_of
from rlnotes_agents.common.tables.arrows import map_of
from rlnotes_agents.planning import optimal_values
from rlnotes_agents.search import NetworkAgent
from rlnotes_envs import FiniteMDP
from rlnotes_envs.grid_env import GridEnv
from rlnotes_envs.grid_model import Grid
from rlnotes_envs.rendering import Frame

VALUES, PROBABILITIES = "action value", "probability"
# Beyond this many outcomes times sweeps, the exact optimum would keep the window waiting.
MOST_WORK = 200_000_000


def captioned_agents(models: Any) -> list[tuple[str, Any]]:
    """From an agent, a list of them, or a dict from captions to agents."""
    if isinstance(models, Mapping):
        return [(str(name), model) for name, model in models.items()]
    return [
        (type(each).__name__, each) for each in (models if isinstance(models, list | tuple) else [models])
    ]


def grid_of(env: Env) -> Grid | None:
    """The map, if the agent sees its cells and takes its moves."""
    found, core = map_of(env.unwrapped), env.unwrapped
    if found is None or is_rewired(env):
        return None
    return Grid(*found, getattr(core, "notes", {}), core.numbers if isinstance(core, GridEnv) else {})


def mdp_of(env: Env) -> FiniteMDP | None:
    try:
        return find_task(env).mdp
    except UnknownTaskError:
        return None


def is_rewired(env: Env) -> bool:
    """Whether a wrapper changes the observations or the actions."""
    core, changes = env.unwrapped, (gym.ObservationWrapper, gym.ActionWrapper)
    has_own_spaces = (env.observation_space, env.action_space) != (core.observation_space, core.action_space)
    return has_own_spaces or any(isinstance(layer, changes) for layer in layers(env))


def kind_of(model: Any) -> str:
    has_values = hasattr(model, "q_values") or hasattr(model, "q_net")
    return VALUES if has_values and not isinstance(model, NetworkAgent) else PROBABILITIES


def values_at(model: Any, observations: Any, env: Env) -> NDArray[np.float64]:
    """For a batch, each discrete action's value or else its probability; NaN where it is forbidden."""
    rules, masks = known_masks(env)
    n_rows = _batch_size(observations)
    legal = np.ones((n_rows, model.action_space.n), np.bool_)
    legal = rules.masks_of(observations) if rules else legal if masks is None else masks[observations]
    if isinstance(model, NetworkAgent):
        found = model.priors(observations)
    elif (
        masks is not None
        and not hasattr(model, "q_table")
        and n_rows * len(masks) > NUMBERS_PER_BATCH
        and n_rows > 1
    ):
        return np.concatenate([values_at(model, half, env) for half in np.array_split(observations, 2)])
    elif hasattr(model, "q_values"):
        found = model.q_values(observations)
    elif hasattr(model, "q_net"):
        with torch.no_grad():
            found = model.q_net(model.policy.obs_to_tensor(observations)[0]).cpu().numpy()
    else:
        found = probabilities_of(model, observations, legal, deterministic=False)
    return np.where(legal & np.isfinite(found), np.asarray(found, np.float64), np.nan)


def _batch_size(observations: Any) -> int:
    if isinstance(observations, dict):
        return _batch_size(tuple(observations.values()))
    return len(observations[0] if isinstance(observations, tuple) else observations)


def frame_of(env: Env) -> Frame | None:
    """The picture of an environment in any render mode, if it has one."""
    core, mode = env.unwrapped, env.unwrapped.render_mode
    if "rgb_array" not in core.metadata.get("render_modes", ()):
        return None
    core.render_mode = "rgb_array"
    try:
        return np.ascontiguousarray(core.render())
    finally:
        core.render_mode = mode


def best_return(env: Env) -> float | None:
    """The best mean return of an episode, undiscounted and within the time limit, if that can be known."""
    try:
        mdp, time_limit = find_task(env)
    except UnknownTaskError:
        return None
    n_sweeps = MOST_WORK // max(len(mdp.probabilities), 5000)
    if not mdp.is_fully_observed or n_sweeps**2 < 4 * mdp.n_states:
        return None
    return best_episode_return(mdp, time_limit, n_sweeps)


def best_value(env: Env, gamma: float) -> float | None:
    """V* from the start."""
    mdp = mdp_of(env)
    if mdp is None or mdp.n_states**2 > MOST_WORK:
        return None
    values = optimal_values(mdp, gamma)
    value = float(mdp.start[mdp.start_states] @ values[mdp.start_states])
    return value if np.isfinite(value) else None
