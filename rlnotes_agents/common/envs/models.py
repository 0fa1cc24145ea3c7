"""The one look-up of a task's model, and the walk through an environment's wrappers that it needs."""

import inspect
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor

from rlnotes_agents.common.arguments import check_environment
from rlnotes_agents.common.envs.stand_ins import TIME_LIMIT, acts_as
from rlnotes_agents.common.envs.table_trial import TrialError, try_out
from rlnotes_envs import FiniteMDP, TabularEnv, from_table

Env = gym.Env[Any, Any]
TaskLike = Env | VecEnv | FiniteMDP | str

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
# By the id of the environment, which need not be hashable.
_tables_read: dict[int, tuple[Any, FiniteMDP]] = {}
_estimated: weakref.WeakSet[FiniteMDP] = weakref.WeakSet()


class UnknownTaskError(ValueError):
    """The environment has no model that is sure to describe it."""


class Task(NamedTuple):
    mdp: FiniteMDP
    time_limit: int | None


def has_estimated_start(mdp: FiniteMDP) -> bool:
    """Whether `reset` is random and the environment does not say how, so that a trial counted its starts."""
    return mdp in _estimated


def as_env(env: TaskLike) -> Env | VecEnv:
    """An environment, also for an id or a bare model. A model has no time limit."""
    if isinstance(env, FiniteMDP):
        return TabularEnv(env, render_mode="rgb_array")
    env = gym.make(env) if isinstance(env, str) else env
    check_environment(env)
    return env


def find_task(env: TaskLike) -> Task:
    """The model and time limit of a task, for all that plans, searches, scores or draws.

    It is that of `certain_task`, or else the outermost table `P`, once that has passed a trial.
    """
    return _shared_task(as_env(env), _certain_or_tried_task)


def model_of(env: TaskLike) -> FiniteMDP:
    """`find_task`'s model, or an error that tells a user who wants to plan what to do."""
    try:
        return env if isinstance(env, FiniteMDP) else find_task(env).mdp
    except UnknownTaskError as reason:
        raise UnknownTaskError(
            f"Planning needs a model of this environment, and {reason}. Use one of our tasks, a FiniteMDP, "
            "or an environment or wrapper with a table P as in toy_text. QLearning needs no model."
        ) from None


def certain_task(env: Env | VecEnv) -> Task:
    """`find_task` for a task whose very draws we know, so that its model can take the place of its steps."""
    return _shared_task(env, _certain_task)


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


def unchanged_core(env: Env) -> Env:
    *around, core = layers(env)
    _check_onlookers(around)
    _check_not_replaced(core)
    return core


def check_methods(kind: type, known: type) -> None:
    for name in _DYNAMICS:
        if getattr(kind, name, None) is not getattr(known, name, None):
            raise UnknownTaskError(f"{kind.__name__} has its own {name}()")


def _check_onlookers(around: Sequence[Env]) -> None:
    for layer in around:
        if acts_as(type(layer)) not in _ONLOOKERS or hasattr(layer, "action_masks"):
            raise UnknownTaskError(f"the wrapper {type(layer).__name__} may change the task")
        _check_not_replaced(layer)


def _check_not_replaced(layer: Env) -> None:
    if replaced := [name for name in _DYNAMICS if name in vars(layer)]:
        raise UnknownTaskError(f"{type(layer).__name__}.{replaced[0]} has been replaced")


def _shared_task(env: Env | VecEnv, look_up: Callable[[Env], Task]) -> Task:
    first, *others = map(look_up, inner_envs(env))
    if not all(other.time_limit == first.time_limit and other.mdp.same_as(first.mdp) for other in others):
        raise UnknownTaskError("the environments differ from one another")
    return first


def _certain_task(env: Env) -> Task:
    core = unchanged_core(env)
    if (known := _known_kind(core)) is None:
        raise UnknownTaskError(f"{type(core).__name__} has no known model")
    check_methods(type(core), known)
    if getattr(core, "fickle_passenger", False):
        raise UnknownTaskError("Taxi's fickle passenger does not follow its table P")
    return _task(env, core.mdp if isinstance(core, TabularEnv) else _remembered(core, _toy_text_model))


def _certain_or_tried_task(env: Env) -> Task:
    stack = list(layers(env))
    try:
        return _certain_task(env)
    except UnknownTaskError:
        # Neither a P that a wrapper only hands on nor one that a subclass inherits speaks for the change.
        own = [
            inspect.getattr_static(each, "P", None) is not None and not _known_kind(each) for each in stack
        ]
        if not any(own):
            raise
    depth = own.index(True)
    _check_onlookers(stack[:depth])
    return _task(env, _remembered(stack[depth], _tried_model))


def _task(env: Env, mdp: FiniteMDP) -> Task:
    _check_spaces(env, mdp)
    limits = [_time_limit(layer) for layer in layers(env) if isinstance(layer, TIME_LIMIT)]
    return Task(mdp, min(limits, default=None))


def _known_kind(env: Env) -> type | None:
    return TabularEnv if isinstance(env, TabularEnv) else next(filter(_is_toy_text, type(env).__mro__), None)


def _is_toy_text(kind: type) -> bool:
    return kind.__name__ in _TOY_TEXT and kind.__module__.startswith("gymnasium.envs.toy_text.")


def _check_spaces(env: Env, mdp: FiniteMDP) -> None:
    for space, size in ((env.observation_space, mdp.n_observations), (env.action_space, mdp.n_actions)):
        if not (isinstance(space, gym.spaces.Discrete) and space.n == size and space.start == 0):
            raise UnknownTaskError(f"the space {space} is not that of the model, a {mdp}")


def _toy_text_model(env: Any) -> FiniteMDP:
    legal = [env.action_mask(state) for state in range(len(env.P))] if hasattr(env, "action_mask") else True
    return _read_table(env, env.initial_state_distrib, legal)


def _tried_model(env: Env) -> FiniteMDP:
    start = _stated_start(env)
    mdp = _read_table(env, 0 if start is None else start)
    _check_spaces(env, mdp)
    try:
        shares = try_out(env, mdp, knows_start=start is not None)
    except TrialError as error:
        raise UnknownTaskError(f"{type(env).__name__} {error}") from None
    if start is None:
        mdp = _read_table(env, shares)
        if len(mdp.start_states) > 1:
            _estimated.add(mdp)
    return mdp


def _read_table(env: Any, start: Any, legal: Any = True) -> FiniteMDP:
    try:
        return from_table(env.P, start, legal=legal)
    except (TypeError, ValueError) as error:
        raise UnknownTaskError(f"{type(env).__name__}'s table P is no model ({error})") from None


def _stated_start(env: Env) -> Any:
    """A wrapper starts as what it wraps does, unless it has states or a `reset` of its own."""
    for layer in layers(env):
        if (start := getattr(layer, "initial_state_distrib", None)) is not None:
            return start
        if not isinstance(layer, gym.Wrapper) or layer.observation_space != layer.env.observation_space:
            break
        changes_start = type(layer).reset is not gym.Wrapper.reset and acts_as(type(layer)) not in _ONLOOKERS
        if changes_start:
            break
    return None


def _remembered(env: Any, read: Callable[[Env], FiniteMDP]) -> FiniteMDP:
    """People edit P to change a task, so its model is kept only while it stays the same."""
    source = [env.P, np.asarray(_stated_start(env)).tolist()]
    if id(env) in _tables_read and _tables_read[id(env)][0] == source:
        return _tables_read[id(env)][1]
    mdp = read(env)
    if id(env) not in _tables_read:
        weakref.finalize(env, _tables_read.pop, id(env))
    _tables_read[id(env)] = _snapshot(source), mdp
    return mdp


def _snapshot(table: Any) -> Any:
    """A deep copy that shares its tuples, which makes it quick to take and to compare."""
    if isinstance(table, Mapping):
        return {key: _snapshot(entry) for key, entry in table.items()}
    return [_snapshot(entry) for entry in table] if isinstance(table, list) else table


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
