"""Search on any Gymnasium environment, by stepping copies of it."""

import copy
import random
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.compiled.randomness import RandomState
from rlnotes_agents.common.envs.models import Env, UnknownTaskError, inner_envs, layers
from rlnotes_agents.search.engine.simulator import callable_from_compiled
from rlnotes_agents.search.engine.tasks import horizon_of

# These change nothing that a search sees, and some would write files or draw windows for a copy.
_LEFT_OUT = (
    Monitor,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.HumanRendering,
)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class LatestStep:
    """Notes what an environment's `reset` and `step` return, since it cannot be asked afterwards.

    The user holds the environment itself, so a wrapper around it would see none of their calls.
    """

    def __init__(self, env: Env) -> None:
        self.env, self.is_over = env, False
        self.observation: Any = None
        self.mask: Any = None

    @classmethod
    def of(cls, env: Env) -> "LatestStep":
        while isinstance(env, Monitor):
            env = env.env
        known = getattr(vars(env).get("step"), "__self__", None)
        if not isinstance(known, cls):
            if not vars(env).keys().isdisjoint(("step", "reset")):
                raise UnknownTaskError(f"{type(env).__name__}'s step() or reset() has been replaced")
            known = cls(env)
            vars(env).update(step=known.step, reset=known.reset)
        return known

    def reset(self, **arguments: Any) -> Any:
        returned = type(self.env).reset(self.env, **arguments)
        self.note(returned[0], returned[-1], False)
        return returned

    def step(self, action: Any) -> Any:
        returned = type(self.env).step(self.env, action)
        self.note(returned[0], returned[-1], any(returned[2:-1]))
        return returned

    def note(self, observation: Any, info: dict[str, Any], is_over: bool) -> None:
        self.observation, self.is_over = _flat(self.env.observation_space, observation), is_over
        self.mask = copy.copy(_mask_in(observation, info))


class PresentState(NamedTuple):
    latest: LatestStep
    observation: NDArray[Any]


class EnvironmentSimulator:
    """Each simulation steps a copy of its own, whose generators have nothing to do with the real ones."""

    is_compiled = False

    def __init__(self, latest: LatestStep, gamma: float, seed: int) -> None:
        env = latest.env
        self._gamma, self._first_action = gamma, int(env.action_space.start)  # type: ignore[attr-defined]
        self._all_actions = np.arange(env.action_space.n)  # type: ignore[attr-defined]
        self._has_masks_method = env.has_wrapper_attr("action_masks")
        self._is_countable = _is_countable(env.observation_space)
        self._root, parts = _bare_copy(env)
        self._root_mask = latest.mask
        generators = [part for part in parts if isinstance(part, _GENERATORS)]
        for generator, own_seed in zip(
            generators, np.random.SeedSequence(seed).spawn(len(generators)), strict=True
        ):
            _reseed(generator, own_seed)
        # Sharing the generators gives each simulation new numbers. The rest saves time.
        self._shared = {
            id(part): part for part in parts if isinstance(part, (*_GENERATORS, spaces.Space, EnvSpec))
        }
        self.load(0)

    def load(self, slot: int) -> None:
        self._env, self._mask = copy.deepcopy(self._root, dict(self._shared)), self._root_mask

    def legal_actions(self) -> NDArray[np.int64]:
        mask = self._env.get_wrapper_attr("action_masks")() if self._has_masks_method else self._mask
        return self._all_actions if mask is None else np.flatnonzero(mask)

    def random_action(self, uniform: float) -> int:
        actions = self.legal_actions()
        return int(actions[int(uniform * len(actions))])

    def step(self, action: int) -> tuple[float, float, int]:
        """Real-valued observations never come twice, so there all outcomes share a node."""
        observation, reward, terminated, truncated, info = self._env.step(self._first_action + int(action))
        if not np.isfinite(reward := float(reward)):
            raise ValueError(f"In a simulation, the environment gave a reward of {reward}.")
        self._mask = _mask_in(observation, info)
        outcome = (
            zlib.crc32(_flat(self._env.observation_space, observation).data) if self._is_countable else 0
        )
        if self._has_masks_method or self._mask is not None:
            outcome = zlib.crc32(self.legal_actions().data, outcome)
        return reward, 0.0 if terminated or truncated else self._gamma, outcome

    def rollout_features(self, action: int) -> tuple[int, bool, bool]:
        return action, False, False


class EnvironmentProblem:
    """A state is the present one of an environment that the agent was given."""

    usual_simulations = 100

    def __init__(self, venv: VecEnv | None, n_actions: int, gamma: float) -> None:
        self._latest = [] if venv is None else [LatestStep.of(env) for env in inner_envs(venv)]
        self.n_actions = self.n_rollout_weights = n_actions
        self._gamma, self.horizon = float(gamma), horizon_of(gamma, None)

    def states_of(self, observation: Any) -> tuple[list[PresentState], bool]:
        if not self._latest:
            raise ValueError(
                "This agent plans on copies of its environment. Pass one to load(), or set_env()."
            )
        space = self._latest[0].env.observation_space
        is_batch = _is_batch(space, observation)
        observations = (
            list(gym.vector.utils.iterate(gym.vector.utils.batch_space(space), observation))
            if is_batch
            else [observation]
        )
        return [
            self._present_state(_flat(space, each), index) for index, each in enumerate(observations)
        ], is_batch

    def _present_state(self, observation: NDArray[Any], index: int) -> PresentState:
        for latest in (*self._latest[index:], *self._latest[:index]):
            has_reset = all(getattr(layer, "has_reset", True) for layer in layers(latest.env))
            # It was reset before the agent was made, and has not moved since.
            if latest.observation is None and has_reset:
                latest.observation = observation
            if np.array_equal(latest.observation, observation):
                if latest.is_over:
                    raise ValueError("The environment's episode is finished. Call reset().")
                return PresentState(latest, observation)
        raise ValueError(
            "This observation is not the latest of the environment that the agent was given. The search "
            "starts from that one's present state, so act in that one, or hand over another with set_env()."
        )

    def masks_of(self, states: Sequence[PresentState]) -> NDArray[np.bool_]:
        masks = np.ones((len(states), self.n_actions), np.bool_)
        for mask, (latest, _) in zip(masks, states, strict=True):
            if latest.env.has_wrapper_attr("action_masks"):
                mask[:] = latest.env.get_wrapper_attr("action_masks")()
            elif latest.mask is not None:
                mask[:] = latest.mask
        return masks

    def seed_of(self, state: PresentState) -> int:
        return zlib.crc32(state.observation.data)

    def new_slots(self, states: Sequence[PresentState], n_slots: int = 0) -> list[PresentState]:
        return list(states)

    def simulator(self, slots: list[PresentState], compiled: bool, random_state: RandomState) -> Any:
        simulator: Any = EnvironmentSimulator(slots[0].latest, self._gamma, int(random_state[0]))
        return callable_from_compiled(simulator, self.n_actions) if compiled else simulator


def check_copyable(env: Env | VecEnv) -> None:
    for each in inner_envs(env):
        if not isinstance(each.action_space, spaces.Discrete):
            raise UnknownTaskError(f"its actions are {each.action_space}, and not Discrete")
        if not each.observation_space.is_np_flattenable:
            raise UnknownTaskError(f"its observations, {each.observation_space}, cannot be compared")
        for layer in layers(each):
            if type(layer).__getstate__ is EzPickle.__getstate__ and not hasattr(layer, "__deepcopy__"):
                raise UnknownTaskError(f"a copy of {type(layer).__name__} starts anew, and loses its state")
        try:
            _bare_copy(each)
        except (TypeError, copy.Error, RuntimeError, ValueError) as error:
            raise UnknownTaskError(f"it cannot be copied ({error})") from None


@contextmanager
def own_global_generators(seed: int) -> Iterator[None]:
    """For an environment that draws from `random` or `np.random`, which its copies would share."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


def _bare_copy(env: Env) -> tuple[Env, list[Any]]:
    """A copy that draws and records nothing, and all the objects that it consists of."""
    memo: dict[int, Any] = {}
    for layer in layers(env):
        for name, value in vars(layer).items():
            is_note = isinstance(getattr(value, "__self__", None), LatestStep)
            if is_note or (name != "env" and type(value).__module__.startswith("pygame")):
                memo[id(value)] = None
    inner = None
    for layer in reversed(list(layers(env))):
        if inner is not None and type(layer) in _LEFT_OUT:
            memo[id(layer)] = inner
            continue
        inner = copy.deepcopy(layer, memo)
        for name in ("step", "reset"):
            if vars(inner).get(name, True) is None:
                delattr(inner, name)
    assert inner is not None
    if "render_mode" in vars(inner.unwrapped):
        inner.unwrapped.render_mode = None
    return inner, [part for key, part in memo.items() if key != id(memo)]


def _reseed(generator: Any, seed: np.random.SeedSequence) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    else:
        generator.seed(int(seed.generate_state(1)[0]))


def _mask_in(observation: Any, info: dict[str, Any]) -> Any:
    return (
        observation.get("action_mask")
        if isinstance(observation, dict) and "action_mask" in observation
        else info.get("action_mask")
    )


def _flat(space: spaces.Space[Any], observation: Any) -> NDArray[Any]:
    """Gymnasium's own `flatten` would make a large Discrete space one-hot."""
    if isinstance(space, spaces.Dict):
        return np.concatenate([_flat(part, observation[key]) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return np.concatenate(list(map(_flat, space, observation)))
    return np.array(observation, space.dtype).ravel()


def _is_batch(space: spaces.Space[Any], observation: Any) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        key: Any = next(iter(space.keys())) if isinstance(space, spaces.Dict) else 0
        return _is_batch(space[key], observation[key])
    return np.ndim(observation) > len(space.shape or ())


def _is_countable(space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return all(map(_is_countable, space.values() if isinstance(space, spaces.Dict) else space))
    return space.dtype is not None and space.dtype.kind in "biu"
