"""The environment of a comparison, in a form that any worker can make."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlnotes_agents.common.envs.models import Env
from rlnotes_zoo.comparing.places import Place, at, blame
from rlnotes_zoo.names import environment_named


class Environment(NamedTuple):
    """It holds the spec and not the id, since a worker knows no task that the user has registered."""

    name: str
    source: Any
    settings: dict[str, Any]

    @classmethod
    def of(cls, env: Any, settings: dict[str, Any]) -> "Environment":
        with at("env"):
            if isinstance(env, str):
                env_id, from_name = environment_named(env)
                spec = gym.make(env_id, **settings).spec if ":" in env_id else gym.spec(env_id)
                assert spec is not None
                found = cls(env if from_name else spec.id, _portable(gym.spec(spec.id)), from_name | settings)
            elif isinstance(env, gym.Env) and not settings:
                found = cls(env.spec.id if env.spec else type(env.unwrapped).__name__, env, {})
            elif callable(env):
                found = cls(getattr(env, "__name__", "the environment"), env, settings)
            else:
                raise TypeError(
                    "env must be a name, a function that makes an environment, or an environment with no "
                    f"env_settings, not {env!r:.80}."
                )
        blame(
            lambda settings: found._replace(settings=settings).make().close(),
            found.settings,
            partial(_env_place, settings),
        )
        return found

    def make(self) -> Env:
        if isinstance(self.source, gym.Env):
            return copy.deepcopy(self.source)
        env: Env = (
            self.source(**self.settings) if callable(self.source) else gym.make(self.source, **self.settings)
        )
        return env


def _portable(spec: EnvSpec) -> EnvSpec:
    """A worker has another `__main__`. Our own tasks need no checking in each of a thousand runs."""
    if spec.namespace == "rlnotes" and str(spec.entry_point).startswith("rlnotes_envs."):
        return replace(spec, disable_env_checker=True)
    if isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
        return replace(spec, entry_point=load_env_creator(spec.entry_point))  # type: ignore[arg-type]
    return spec


def _env_place(given: dict[str, Any], name: str | None) -> Place:
    return ("env_settings", name) if name in given else ("env",)
