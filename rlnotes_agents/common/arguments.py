"""Errors for the usual slips in an agent's arguments."""

from functools import cache

import gymnasium as gym
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_envs import FiniteMDP
from rlnotes_envs.checks import signature_of


@cache
def argument_names(agent_class: type) -> tuple[str, ...]:
    """The arguments of a constructor, with those that it hands on through `**kwargs`, but not `**unknown`."""
    names: dict[str, None] = {}
    for ancestor in agent_class.__mro__:
        if ancestor is BaseAlgorithm:
            break
        if constructor := vars(ancestor).get("__init__"):
            _, *parameters = signature_of(constructor).parameters.values()
            names |= dict.fromkeys(
                each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
            )
            if not any(each.kind == each.VAR_KEYWORD and each.name != "unknown" for each in parameters):
                break
    return tuple(names)


def check_callback(callback: object) -> None:
    is_list = isinstance(callback, list) and all(isinstance(member, BaseCallback) for member in callback)
    is_function = callable(callback) and not isinstance(callback, type)
    if not (callback is None or is_list or is_function or isinstance(callback, BaseCallback)):
        raise TypeError(
            f"callback must be an instance of BaseCallback, a list of them or a function, not {callback!r}."
        )


def check_policy(agent_class: type[BaseAlgorithm], policy: object, has_env: bool) -> None:
    name, aliases = agent_class.__name__, list(agent_class.policy_aliases)
    if policy in aliases or (isinstance(policy, type) and issubclass(policy, BasePolicy)):
        return
    is_id = isinstance(policy, str) and (
        policy in gym.registry or not (has_env or "policy" in policy.lower())
    )
    if is_id or isinstance(policy, gym.Env | VecEnv | FiniteMDP):
        raise TypeError(
            f"The first argument is the policy, and you gave an environment. "
            f'Write {name}("{aliases[0]}", env) or {name}(env=env).'
        )
    if len(aliases) == 1:
        raise ValueError(
            f"{name} has no policy {policy!r}. Use {aliases[0]!r}, whatever the observations are, "
            f"or write {name}(env=env)."
        )
    raise ValueError(f"{name} has no policy {policy!r}. Use {' or '.join(map(repr, aliases))}.")


def check_environment(env: object) -> None:
    if isinstance(env, gym.vector.VectorEnv):
        raise TypeError("Gymnasium's vector environments don't work with SB3. Use SB3's make_vec_env().")
    if not isinstance(env, gym.Env | VecEnv):
        raise TypeError(f"env must be a Gymnasium environment or a VecEnv, not {env!r}. Try gym.make(id).")


def check_not_reset_pair(observation: object) -> None:
    if isinstance(observation, tuple) and len(observation) == 2 and isinstance(observation[1], dict):
        raise ValueError("This is the pair that reset() returns. Unpack it: obs, info = env.reset().")
