"""`watch` and `record`: an agent's episodes in a window, or in a file."""

import os
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from stable_baselines3.common.type_aliases import GymEnv

from rlnotes_agents.views import movies
from rlnotes_agents.views.movies import Shot
from rlnotes_agents.views.playback import Moment, Playback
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
    film = _Film(model, env, n_episodes, deterministic, seed, fps, max_steps)
    from rlnotes_envs.rendering.window import NoDisplayError, has_display

    if not has_display():
        raise NoDisplayError(
            'There is no display to open a window on. Use record(model, env, "episode.gif"), '
            'or take the frames from render_mode="rgb_array".'
        )
    movies.show(film.shots(), "rlnotes")
    return [total for playback in film.playbacks.values() for total in playback.returns]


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
    film = _Film(model, env, n_episodes, deterministic, seed, fps, max_steps)
    return movies.write(film.shots(), path, film.frame_rate)


class _Film:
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

    def shots(self) -> Iterator[Shot]:
        """Each episode starts for all agents at once. One that finishes early waits for the rest."""
        players = [iter(playback) for playback in self.playbacks.values()]
        while all(firsts := [next(player, None) for player in players]):
            moments = [moment for moment in firsts if moment]
            while not all(moment.is_last for moment in moments):
                yield self._shot(moments, 1 / self.frame_rate)
                moments = [
                    now if now.is_last else next(player) for now, player in zip(moments, players, strict=True)
                ]
            yield self._shot(moments, SECONDS_ON_LAST_FRAME)

    def _shot(self, moments: list[Moment], seconds: float) -> Shot:
        if not self._has_captions:
            return Shot(moments[0].frame, seconds)
        from rlnotes_envs.rendering.panels import side_by_side

        captions = [
            f"{name}:  step {moment.steps},  return {moment.episode_return:g}"
            for name, moment in zip(self.playbacks, moments, strict=True)
        ]
        return Shot(side_by_side([moment.frame for moment in moments], captions), seconds)
