"""An agent's episodes as frames. It plays a copy of the environment, so training goes on as it would have."""

import copy
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium as gym
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv, VecTransposeImage

from rlnotes_agents.common.envs.models import Env, first_env, layers
from rlnotes_agents.common.envs.vec_env import VecEnvStepper, old_api_explained
from rlnotes_agents.common.policies.predicting import check_spaces, environment_for, mask_argument
from rlnotes_agents.common.tables.spaces import as_vec_env
from rlnotes_agents.search.agent import SearchAgent
from rlnotes_agents.views.preprocessing import steps_for_an_episode, wrappers_of
from rlnotes_envs.checks import whole_number
from rlnotes_envs.rendering import Frame

DEFAULT_FRAME_RATE = 30
_NOT_COPIED = (Monitor, gym.wrappers.RecordVideo, gym.wrappers.HumanRendering, gym.wrappers.RenderCollection)


class EpisodeFrame(NamedTuple):
    frame: Frame
    steps: int
    episode_return: float
    is_last: bool


class Playback:
    """Iterate over it for the frames of `n_episodes` episodes. `returns` gets each episode's return."""

    def __init__(
        self,
        model: Any,
        env: Env | VecEnv | str | None = None,
        n_episodes: int = 1,
        deterministic: bool = True,
        seed: int | None = None,
        max_steps: int = 1000,
        has_frames: bool = True,
    ) -> None:
        env = environment_for(model, env)
        self._wrappers = wrappers_of(env)
        if all(isinstance(each, VecTransposeImage) for each in self._wrappers):
            self._wrappers = wrappers_of(getattr(model, "env", None))
        check_spaces(model, self._wrappers[-1] if self._wrappers else first_env(env))
        if self._wrappers:
            check_spaces(self._wrappers[0].venv, first_env(env))
        self._model, self._deterministic, self._seed = model, deterministic, seed
        self._n_episodes = whole_number("n_episodes", n_episodes, 1)
        self._max_steps = whole_number("max_steps", max_steps, 1)
        self._env = _copy_for_frames(first_env(env)) if has_frames else first_env(env)
        if isinstance(model, SearchAgent):  # It plans from the state of the environment that it holds.
            self._model = copy.copy(model)
            self._model.n_envs = 1
            self._model.set_env(self._env)
        self._render: Any = self._env.render if has_frames else lambda: None
        self.frame_rate: float = self._env.metadata.get("render_fps") or DEFAULT_FRAME_RATE
        self.returns: list[float] = []

    def __iter__(self) -> Iterator[EpisodeFrame]:
        try:
            for episode in range(self._n_episodes):
                yield from self._episode(None if episode else self._seed)
        finally:
            # Gymnasium's environments answer close() with pygame.quit(), under everybody's windows.
            if not type(self._env.unwrapped).__module__.startswith("gymnasium.envs."):
                self._env.close()

    def all_returns(self) -> list[float]:
        deque(self, maxlen=0)
        return self.returns

    def _episode(self, seed: int | None) -> Iterator[EpisodeFrame]:
        env, stepper = self._env, VecEnvStepper(as_vec_env(self._env))
        observation, info = env.reset(seed=seed)
        steps, total, stopped, state = 0, 0.0, False, None
        preparations = steps_for_an_episode(self._wrappers)
        while not stopped:
            yield EpisodeFrame(self._render(), steps, total, False)
            masks = mask_argument(self._model, stepper.mask(0, info))
            for prepare in preparations:
                observation = prepare(observation)
            action, state = self._model.predict(
                observation, state, deterministic=self._deterministic, **masks
            )
            with old_api_explained():
                observation, reward, terminated, truncated, info = env.step(action[()])
            steps, total = steps + 1, total + float(reward)
            stopped = terminated or truncated or steps >= self._max_steps
        self.returns.append(total)
        yield EpisodeFrame(self._render(), steps, total, True)


def _copy_for_frames(env: Env) -> Env:
    """Without the wrappers that write files or open windows, and without what pygame has drawn."""
    if "rgb_array" not in env.unwrapped.metadata.get("render_modes", ()):
        raise ValueError(
            f'{type(env.unwrapped).__name__} draws no pictures: it has no render mode "rgb_array".'
        )
    replacements: dict[int, Any] = {
        id(value): None for value in vars(env.unwrapped).values() if _belongs_to_pygame(value)
    }
    for layer in reversed(list(layers(env))):
        twin = (
            replacements[id(layer.env)]
            if isinstance(layer, _NOT_COPIED)
            else copy.deepcopy(layer, replacements)
        )
        replacements[id(layer)] = twin
    twin.unwrapped.render_mode = "rgb_array"
    return twin


def _belongs_to_pygame(value: object) -> bool:
    if isinstance(value, list):
        return any(map(_belongs_to_pygame, value))
    return type(value).__module__.startswith("pygame")
