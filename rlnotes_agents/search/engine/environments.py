"""Search on any Gymnasium environment, by stepping copies of it."""

import copy
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.compiled.randomness import RandomState
from rlnotes_agents.common.envs.models import Env, UnknownTaskError, inner_envs, layers
from rlnotes_agents.common.envs.vec_env import old_api_explained
from rlnotes_agents.search.engine.copies import EnvironmentCopies
from rlnotes_agents.search.engine.latest_step import LatestStep, flat, mask_in
from rlnotes_agents.search.engine.simulator import callable_from_compiled
from rlnotes_agents.search.engine.tasks import horizon_of


class PresentState(NamedTuple):
    latest: LatestStep
    observation: NDArray[Any]
    copies: EnvironmentCopies


class EnvironmentSimulator:
    """Each simulation steps a copy of its own."""

    is_compiled = False

    def __init__(self, state: PresentState, gamma: float) -> None:
        self._latest, self._copies, env = state.latest, state.copies, state.latest.env
        self._gamma, self._first_action = gamma, int(env.action_space.start)  # type: ignore[attr-defined]
        self._all_actions = np.arange(env.action_space.n)  # type: ignore[attr-defined]
        self._has_masks_method = env.has_wrapper_attr("action_masks")
        self._is_countable = _is_countable(env.observation_space)
        self.load(0)

    def load(self, slot: int) -> None:
        self._env, self._mask = self._copies.new(), self._latest.mask

    def legal_actions(self) -> NDArray[np.int64]:
        mask = self._env.get_wrapper_attr("action_masks")() if self._has_masks_method else self._mask
        return self._all_actions if mask is None else np.flatnonzero(mask)

    def random_action(self, uniform: float) -> int:
        actions = self.legal_actions()
        return int(actions[int(uniform * len(actions))])

    def step(self, action: int) -> tuple[float, float, int]:
        """Real-valued observations never come twice, so there all outcomes share a node."""
        with old_api_explained():
            observation, reward, terminated, truncated, info = self._env.step(
                self._first_action + int(action)
            )
        if not np.isfinite(reward := float(reward)):
            raise ValueError(f"In a simulation, the environment gave a reward of {reward}.")
        self._mask = mask_in(observation, info)
        is_masked_in_info = self._mask is not None and not self._has_masks_method
        if is_masked_in_info and self._latest.has_missed_info and self._latest.mask is None:
            raise ValueError(
                "This environment gives its action mask in `info`, and the present one came before the agent "
                "was made. Make the agent first, and then call reset()."
            )
        outcome = zlib.crc32(flat(self._env.observation_space, observation).data) if self._is_countable else 0
        if self._has_masks_method or self._mask is not None:
            if not len(actions := self.legal_actions()) and not (terminated or truncated):
                raise ValueError("In a simulation, the environment's mask allowed no action before the end.")
            outcome = zlib.crc32(actions.data, outcome)
        return reward, 0.0 if terminated or truncated else self._gamma, outcome

    def rollout_features(self, action: int) -> tuple[int, bool, bool]:
        return action, False, False


class EnvironmentProblem:
    """A state is the present one of an environment that the agent was given."""

    usual_simulations, usual_exploration = 100, 7.0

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
        return [self._present_state(each, index) for index, each in enumerate(observations)], is_batch

    def _present_state(self, observation: Any, index: int) -> PresentState:
        for latest in (*self._latest[index:], *self._latest[:index]):
            has_reset = all(getattr(layer, "has_reset", True) for layer in layers(latest.env))
            # It was reset before the agent was made, and has not moved since.
            if latest.observation is None and has_reset:
                latest.note(observation, None, False)
            if np.array_equal(latest.observation, flat(latest.env.observation_space, observation)):
                if latest.is_over:
                    raise ValueError("The environment's episode is finished. Call reset().")
                return PresentState(latest, latest.observation, EnvironmentCopies(latest.env))
        raise ValueError(
            "This observation is not the latest of the environment that the agent was given. The search "
            "starts from that one's present state, so act in that one, or hand over another with set_env()."
        )

    def masks_of(self, states: Sequence[PresentState]) -> NDArray[np.bool_]:
        masks = np.ones((len(states), self.n_actions), np.bool_)
        for mask, (latest, *_) in zip(masks, states, strict=True):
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
        simulator: Any = EnvironmentSimulator(slots[0], self._gamma)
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
            EnvironmentCopies(each)
        except (TypeError, copy.Error, RuntimeError, ValueError) as error:
            raise UnknownTaskError(f"it cannot be copied ({error})") from None


def _is_batch(space: spaces.Space[Any], observation: Any) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        key: Any = next(iter(space.keys())) if isinstance(space, spaces.Dict) else 0
        return _is_batch(space[key], observation[key])
    return np.ndim(observation) > len(space.shape or ())


def _is_countable(space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return all(map(_is_countable, space.values() if isinstance(space, spaces.Dict) else space))
    return space.dtype is not None and space.dtype.kind in "biu"
