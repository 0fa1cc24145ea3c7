"""`watch` and `record`: an agent's episodes in a window, or in a file."""

import os
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from stable_baselines3.common.type_aliases import GymEnv

from rlnotes_agents.views import movies
from rlnotes_agents.views.movies import TimedFrame
from rlnotes_agents.views.playback import EpisodeFrame, Playback
from rlnotes_envs.checks import number

SECONDS_ON_LAST_FRAME = 1.5


def watch(
    model: Any,
    env: GymEnv | str | None = None,
    n_episodes: int = 1,
    *,
    deterministic: bool = True,
    seed: int | None = None,
    fps: float | None = None,
    max_steps: int = 1000,
) -> list[float]:
    """Show an agent playing, in a window. Returns the finished episodes' returns.

    :param model: Any agent with SB3's `predict`, or a dict from captions to agents, to play side by side.
    :param env: In any render mode; by default the agent's own. A copy of it is played.
    :param fps: By default the environment's frame rate.
    :param max_steps: Cuts short an episode that goes on for longer.
    """
    episodes = _SideBySide(model, env, n_episodes, deterministic, seed, fps, max_steps)
    from rlnotes_envs.rendering.window import NoDisplayError, has_display

    if not has_display():
        raise NoDisplayError(
            'There is no display to open a window on. Use record(model, env, "episode.gif"), '
            'or take the frames from render_mode="rgb_array".'
        )
    movies.show(episodes.timed_frames(), "rlnotes")
    return [total for playback in episodes.playbacks.values() for total in playback.returns]


def record(
    model: Any,
    env: GymEnv | str | None = None,
    path: str | os.PathLike[str] | None = None,
    n_episodes: int = 1,
    *,
    deterministic: bool = True,
    seed: int | None = None,
    fps: float | None = None,
    max_steps: int = 1000,
) -> Path:
    """Write what `watch` would show to a .gif or .mp4 file, and return its path. It needs no display."""
    if path is None:
        raise TypeError('record() needs a path: record(model, env, "a.gif"), or record(model, path="a.gif").')
    episodes = _SideBySide(model, env, n_episodes, deterministic, seed, fps, max_steps)
    return movies.write(episodes.timed_frames(), path, episodes.frame_rate)


class _SideBySide:
    """The episodes of one agent, or of several with captions."""

    def __init__(
        self,
        model: Any,
        env: GymEnv | str | None,
        n_episodes: int,
        deterministic: bool,
        seed: int | None,
        fps: float | None,
        max_steps: int,
    ) -> None:
        self._has_captions = isinstance(model, Mapping)
        models = model if self._has_captions else {"": model}
        if not models:
            raise ValueError("The dict of agents is empty.")
        # The copies would otherwise all replay the original's next episode, call after call.
        seed = secrets.randbits(31) if seed is None else seed
        self.playbacks = {
            str(caption): Playback(agent, env, n_episodes, deterministic, seed, max_steps)
            for caption, agent in models.items()
        }
        own_rate = next(iter(self.playbacks.values())).frame_rate
        self.frame_rate = own_rate if fps is None else number("fps", fps, 0.01)

    def timed_frames(self) -> Iterator[TimedFrame]:
        """Each episode starts for all agents at once. One that finishes early waits for the rest."""
        players = [iter(playback) for playback in self.playbacks.values()]
        while all(firsts := [next(player, None) for player in players]):
            frames = [each for each in firsts if each]
            while not all(each.is_last for each in frames):
                yield self._timed_frame(frames, 1 / self.frame_rate)
                frames = [
                    now if now.is_last else next(player) for now, player in zip(frames, players, strict=True)
                ]
            yield self._timed_frame(frames, SECONDS_ON_LAST_FRAME)

    def _timed_frame(self, frames: list[EpisodeFrame], seconds: float) -> TimedFrame:
        if not self._has_captions:
            return TimedFrame(frames[0].frame, seconds)
        from rlnotes_envs.rendering.panels import side_by_side

        captions = [
            f"{name}:  step {each.steps},  return {each.episode_return:g}"
            for name, each in zip(self.playbacks, frames, strict=True)
        ]
        return TimedFrame(side_by_side([each.frame for each in frames], captions), seconds)
