"""Ask any SB3 agent what it does, with the action masks if it takes them."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.preprocessing import is_image_space

from rlnotes_agents.common.envs.models import as_env
from rlnotes_envs.checks import signature_of


def mask_argument(model: Any, masks: ArrayLike | None) -> dict[str, Any]:
    takes_masks = masks is not None and "action_masks" in signature_of(model.predict).parameters
    return {"action_masks": np.array(masks, dtype=np.bool_)} if takes_masks else {}


def probabilities_of(
    model: Any, observations: NDArray[Any], masks: NDArray[np.bool_], deterministic: bool
) -> NDArray[np.float64]:
    """The chance of each discrete action, for a batch of observations."""
    given = mask_argument(model, masks)
    if not deterministic and hasattr(model, "action_probabilities"):
        return np.asarray(model.action_probabilities(observations, **given), np.float64)
    if not deterministic and hasattr(getattr(model, "policy", None), "get_distribution"):
        model.policy.set_training_mode(False)
        with torch.no_grad():
            distribution = model.policy.get_distribution(model.policy.obs_to_tensor(observations)[0], **given)
        return np.asarray(distribution.distribution.probs.cpu(), np.float64)
    if not deterministic and not hasattr(model, "exploration_rate"):
        raise TypeError(f"{type(model).__name__} does not tell its probabilities. Pass deterministic=True.")
    actions, _ = model.predict(observations, deterministic=True, **given)
    epsilon, n_actions = 0.0 if deterministic else model.exploration_rate, masks.shape[1]
    chosen = np.reshape(actions, (len(masks), 1)) == np.arange(n_actions)
    if not chosen.any(axis=1).all():
        raise ValueError(f"The agent chose an action that is not from 0 to {n_actions - 1}.")
    return np.asarray((1 - epsilon) * chosen + epsilon / n_actions)


def check_spaces(model: Any, env: Any) -> None:
    for name in ("observation_space", "action_space"):
        own, other = getattr(model, name, None), getattr(env, name)
        if own is not None and own != other and not _is_transposed(own, other):
            raise ValueError(
                f"The agent's {name} is {own}, and the environment's is {other}. They must match."
            )


def _is_transposed(own: Any, other: Any) -> bool:
    """SB3 puts an image's channels first, and `predict` takes either order."""
    if isinstance(own, gym.spaces.Dict) and isinstance(other, gym.spaces.Dict) and own.keys() == other.keys():
        return all(own[key] == other[key] or _is_transposed(own[key], other[key]) for key in own)
    return is_image_space(other) and own.shape == (other.shape[2], *other.shape[:2])


def environment_for(model: Any, env: Any) -> Any:
    """`env`, or else the agent's own."""
    if not hasattr(model, "predict"):
        raise TypeError(f"The first argument must be an agent, not {model!r}. The environment comes second.")
    if env is None and (env := getattr(model, "env", None)) is None:
        raise ValueError("This agent has no environment. Pass one as env.")
    return as_env(env)
