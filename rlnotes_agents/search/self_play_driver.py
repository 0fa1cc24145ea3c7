"""Count self-play's moves as timesteps. They come many at a time, and callbacks are told of them in turn."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_agents.common.budget import Budget
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.search.games_in_play import PLAYED
from rlnotes_envs.games import Game
from rlnotes_envs.games.positions import board_of


class SelfPlayDriver:
    """:param play_round: Plays and learns, up to about this many moves, and returns them."""

    def __init__(
        self,
        model: BaseAgent,
        game: type[Game],
        budget: Budget,
        scheduler: CallbackScheduler,
        play_round: Callable[[int], NDArray[Any]],
    ) -> None:
        self._model, self._game, self._budget, self._scheduler = model, game, budget, scheduler
        self._play_round, self._untold = play_round, np.zeros(0, PLAYED)

    def advance(self, end_timestep: int, end_episode: int) -> bool:
        model, scheduler, n_envs = self._model, self._scheduler, self._model.n_envs
        timesteps, episodes = model.num_timesteps, model._episode_num
        while len(self._untold) < n_envs:
            scheduler.end_rollout()
            scheduler.begin_rollout()
            wanted = max(self._budget.end_timestep - timesteps, n_envs) - len(self._untold)
            self._untold = np.concatenate([self._untold, self._play_round(wanted)])

        # As in SB3, callbacks are called once for as many timesteps as there are environments.
        n_moves, ends = end_timestep - timesteps, np.flatnonzero(self._untold["ended"])
        if (n_episodes := max(min(end_episode - episodes, scheduler.episodes_until_due()), 1)) <= len(ends):
            n_moves = min(n_moves, int(ends[n_episodes - 1]) + 1)
        due = 1 if scheduler.unknown else scheduler.steps_until_due(timesteps)
        n_steps = max(min(-(-n_moves // n_envs), len(self._untold) // n_envs, due), 1)
        told, self._untold = self._untold[: n_steps * n_envs], self._untold[n_steps * n_envs :]
        ends = ends[ends < len(told)]
        model.count(self._budget, timesteps + len(told), episodes + len(ends))
        if len(ends):
            model.note_episodes(told["result"][ends], told["length"][ends], timesteps + ends + 1)
        if scheduler.is_idle:
            return True
        last = told[-n_envs:]
        scheduler.skip(n_steps - 1, len(ends) - int(last["ended"].sum()))
        scheduler.callback.update_locals(self._as_step(last))
        return bool(scheduler.callback.on_step())

    def _as_step(self, moves: NDArray[Any]) -> dict[str, Any]:
        infos = [
            {"episode": {"r": result, "l": length}} if ended else {}
            for *_, ended, result, length in moves.tolist()
        ]
        return {
            "actions": moves["action"],
            "new_obs": np.array([board_of(self._game, position) for position in moves["position"].tolist()]),
            "rewards": moves["reward"].astype(np.float32),
            "dones": moves["ended"],
            "infos": infos,
        }
