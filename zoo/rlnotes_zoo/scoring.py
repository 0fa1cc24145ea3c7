"""How good an agent's greedy policy is: exactly where the task has a model, and else over some episodes."""

import math
import sys
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.env_util import unwrap_wrapper
from stable_baselines3.common.monitor import Monitor

from rlnotes_agents import evaluate_exact
from rlnotes_agents.common.compiled.randomness import global_generators_seeded
from rlnotes_agents.common.envs.models import UnknownTaskError, has_estimated_start, model_of
from rlnotes_agents.views.playback import Playback

# Some of Gymnasium's tasks have no time limit, and a poor policy never ends them.
LONGEST_EPISODE = 100_000


def exact_score(model: Any, env: gym.Env[Any, Any]) -> dict[str, Any] | None:
    if model.get_vec_normalize_env():
        return None
    try:
        score = evaluate_exact(model, env)
    except UnknownTaskError:
        return None
    return {
        "exact": not has_estimated_start(model_of(env)),
        "mean_return": score.episode_return,
        "value": score.value,
        "optimal": score.optimal,
        "regret": score.regret,
    }


def sampled_score(model: Any, env: gym.Env[Any, Any], n_episodes: int, seed: int) -> dict[str, Any]:
    monitor: Any = unwrap_wrapper(env, Monitor)
    returns = []
    # A Monitor below knows the task's own rewards, and its whole episodes where a wrapper ends each life.
    with global_generators_seeded(seed):
        for moment in Playback(model, env, sys.maxsize, True, seed, LONGEST_EPISODE, has_frames=False):
            if moment.is_last and monitor is None:
                returns.append(moment.episode_return)
            elif moment.is_last and (monitor.needs_reset or len(monitor.rewards) >= LONGEST_EPISODE):
                returns.append(sum(monitor.rewards))
            if len(returns) == n_episodes:
                break
    return {
        "exact": False,
        "mean_return": float(np.mean(returns)),
        "std_return": float(np.std(returns)),
        "episodes": len(returns),
    }


def in_words(score: dict[str, Any]) -> str:
    if "regret" in score:
        rest = ", exactly" if score["exact"] else ", with the starts estimated"
        rest += ". Its value is {value:.6g} and the best is {optimal:.6g}: regret {regret:.3g}."
    else:
        rest = ", with a standard deviation of {std_return:.2g}, and n = {episodes:,}."
    return ("Mean return {mean_return:.4g}" + rest).format(**score)


def for_json(results: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(results, dict):
        return {key: for_json(value) for key, value in results.items()}
    return None if isinstance(results, float) and not math.isfinite(results) else results
