"""The model behind an environment, where it is certain that the model describes it."""

import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor

from rlnotes_agents.common.envs.stand_ins import TIME_LIMIT, acts_as
from rlnotes_envs import FiniteMDP, TabularEnv, from_table

Env = gym.Env[Any, Any]

# These change no observation, action or reward. A subclass might.
_ONLOOKERS = (
    TIME_LIMIT,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.HumanRendering,
    Monitor,
)
_DYNAMICS = ("step", "reset", "action_masks", "action_mask", "place")
_TOY_TEXT = ("FrozenLakeEnv", "CliffWalkingEnv", "TaxiEnv")
_toy_text_models: weakref.WeakKeyDictionary[Env, tuple[Any, FiniteMDP]] = weakref.WeakKeyDictionary()


class UnknownTaskError(ValueError):
    """The environment has no model that is sure to describe it."""


class NoModelError(UnknownTaskError):
    """The environment is of no kind that we know."""


class Task(NamedTuple):
    mdp: FiniteMDP
    time_limit: int | None


def layers(env: Env) -> Iterator[Env]:
    """The wrappers from the outside in, and then the environment itself."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def inner_envs(env: Env | VecEnv) -> list[Env]:
    """The Gymnasium environments that `env` steps, if it changes nothing that they return."""
    while type(env) is VecMonitor:
        env = env.venv
    if not isinstance(env, VecEnv):
        return [env]
    if not is_plain_vec_env(env):
        raise UnknownTaskError(f"{type(env).__name__} hides or changes what its environments do")
    return env.envs  # type: ignore[attr-defined, no-any-return]


def first_env(env: Env | VecEnv) -> Env:
    """The environment to draw, whatever wraps it."""
    if not isinstance(env, VecEnv):
        return env
    if not isinstance(env.unwrapped, DummyVecEnv):
        raise ValueError(
            f"{type(env.unwrapped).__name__}'s environments are out of reach. Pass env=gym.make(...)."
        )
    return env.unwrapped.envs[0]


def is_plain_vec_env(env: VecEnv) -> bool:
    return type(env) is DummyVecEnv and vars(env).keys().isdisjoint(("step", "step_async", "step_wait"))


def task_of(env: Env | VecEnv) -> Task:
    """The model and time limit of an environment, or those that all of a VecEnv's share."""
    first, *others = map(_task_of_one, inner_envs(env))
    if not all(other.time_limit == first.time_limit and other.mdp.same_as(first.mdp) for other in others):
        raise UnknownTaskError("the environments differ from one another")
    return first


def unchanged_core(env: Env) -> Env:
    *around, core = layers(env)
    for layer in around:
        if acts_as(type(layer)) not in _ONLOOKERS or hasattr(layer, "action_masks"):
            raise UnknownTaskError(f"the wrapper {type(layer).__name__} may change the task")
    for layer in (*around, core):
        if replaced := [name for name in _DYNAMICS if name in vars(layer)]:
            raise UnknownTaskError(f"{type(layer).__name__}.{replaced[0]} has been replaced")
    return core


def check_methods(kind: type, known: type) -> None:
    for name in _DYNAMICS:
        if getattr(kind, name, None) is not getattr(known, name, None):
            raise UnknownTaskError(f"{kind.__name__} has its own {name}()")


def _task_of_one(env: Env) -> Task:
    mdp = _model_of(unchanged_core(env))
    for space, size in ((env.observation_space, mdp.n_observations), (env.action_space, mdp.n_actions)):
        if not (isinstance(space, gym.spaces.Discrete) and space.n == size and space.start == 0):
            raise UnknownTaskError(f"the space {space} is not the model's")
    limits = [_time_limit(layer) for layer in layers(env) if isinstance(layer, TIME_LIMIT)]
    return Task(mdp, min(limits, default=None))


def _model_of(env: Env) -> FiniteMDP:
    kind = type(env)
    known = TabularEnv if isinstance(env, TabularEnv) else next(filter(_is_toy_text, kind.__mro__), None)
    if known is None:
        raise NoModelError(f"{kind.__name__} has no known model")
    check_methods(kind, known)
    return env.mdp if isinstance(env, TabularEnv) else _toy_text_model(env)


def _is_toy_text(kind: type) -> bool:
    return kind.__name__ in _TOY_TEXT and kind.__module__.startswith("gymnasium.envs.toy_text.")


def _toy_text_model(env: Any) -> FiniteMDP:
    if getattr(env, "fickle_passenger", False):
        raise UnknownTaskError("Taxi's fickle passenger does not follow its table P")
    # People edit P to change a task, so a model is kept only while P stays the same.
    table, mdp = _toy_text_models.get(env, (None, None))
    if mdp is None or table != env.P or not np.array_equal(mdp.start, env.initial_state_distrib):
        legal = (
            [env.action_mask(state) for state in range(len(env.P))] if hasattr(env, "action_mask") else True
        )
        try:
            mdp = from_table(env.P, env.initial_state_distrib, legal=legal)
        except ValueError as error:
            raise UnknownTaskError(f"its table P is no model ({error})") from None
        table = {
            state: {action: list(entry) for action, entry in row.items()} for state, row in env.P.items()
        }
        _toy_text_models[env] = table, mdp
    return mdp


class _BlankSpec(EnvSpec):
    def __deepcopy__(self, memo: dict[int, Any]) -> EnvSpec:
        return EnvSpec(self.id)  # In a twentieth of the time.


class _Blank(gym.Env[Any, Any]):
    spec = _BlankSpec("Blank")


def _time_limit(wrapper: Env) -> int:
    """TimeLimit shows its limit only in its spec, which may be stale or missing. A copy's is neither."""
    probe: Any = object.__new__(type(wrapper))
    vars(probe).update(vars(wrapper))
    gym.Wrapper.__init__(probe, _Blank())
    return int(probe.spec.max_episode_steps)
