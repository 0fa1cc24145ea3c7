"""Count self-play's moves as timesteps. They come many at a time, and callbacks are told of them in turn."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_agents.common.budget import Budget, units_spent
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_envs.games import Rules

Rounds = Iterator[NDArray[Any]]
"""Each round plays and learns, and then gives the moves played."""
# Each of the games side by side should be followed by several more, which a better network plays.
FEWEST_MOVES_EACH, FEWEST_GAMES_EACH = 100, 8


class SelfPlayRun:
    """What an algorithm needs to know of one call of `learn`."""

    def __init__(self, model: BaseAgent, rules: Rules, budget: Budget, workers: Executor) -> None:
        self._model, self._budget, self.workers = model, budget, workers
        self._amount = budget.end - budget.first
        self._units_per_game = 1 if budget.counts_episodes else rules.longest_game
        self.moves_wanted = 0
        """The next round should play no more."""
        self.most_games = max(
            self._amount // (FEWEST_GAMES_EACH if budget.counts_episodes else FEWEST_MOVES_EACH), 1
        )
        """How many are worth playing side by side."""

    def stage(self, start: float, end: float, most_games: int) -> Iterator[tuple[int, float]]:
        """For each round between two shares of the run: how many whole games fit, and what share is left."""
        first, last = round(start * self._amount), round(end * self._amount)
        while (left := last - self._spent()) > 0 or end == 1:
            yield min(max(left // self._units_per_game, 1), most_games), max(left, 0) / max(last - first, 1)

    def _spent(self) -> int:
        return units_spent(self._budget, self._model.num_timesteps, self._model.num_episodes)


class SelfPlayDriver:
    def __init__(
        self,
        model: BaseAgent,
        rules: Rules,
        budget: Budget,
        scheduler: CallbackScheduler,
        workers: Executor,
        training_rounds: Callable[[SelfPlayRun], Rounds],
    ) -> None:
        self._model, self._rules, self._budget, self._scheduler = model, rules, budget, scheduler
        self._run = SelfPlayRun(model, rules, budget, workers)
        self._rounds = training_rounds(self._run)
        self._untold: NDArray[Any] = np.zeros(0)

    def advance(self, end_timestep: int, end_episode: int) -> bool:
        model, scheduler, n_envs = self._model, self._scheduler, self._model.n_envs
        timesteps, episodes = model.num_timesteps, model.num_episodes
        while len(self._untold) < n_envs:
            scheduler.end_rollout()
            scheduler.begin_rollout()
            self._run.moves_wanted = max(self._budget.end_timestep - timesteps, n_envs) - len(self._untold)
            played = next(self._rounds)
            self._untold = np.concatenate([self._untold, played]) if len(self._untold) else played

        # As in SB3, callbacks are called once for as many timesteps as there are environments.
        n_moves, ends = end_timestep - timesteps, np.flatnonzero(self._untold["ended"])
        if (n_episodes := max(min(end_episode - episodes, scheduler.episodes_until_due()), 1)) <= len(ends):
            n_moves = min(n_moves, int(ends[n_episodes - 1]) + 1)
        due = 1 if scheduler.unknown else scheduler.steps_until_due(timesteps)
        n_steps = max(min(-(-n_moves // n_envs), len(self._untold) // n_envs, due), 1)
        told, self._untold = self._untold[: n_steps * n_envs], self._untold[n_steps * n_envs :]
        ends = ends[ends < len(told)]
        model.set_counters(self._budget, timesteps + len(told), episodes + len(ends))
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
            "new_obs": np.array(
                [self._rules.observe(state, self._rules.mover(state)) for state in moves["state"]]
            ),
            "rewards": moves["reward"].astype(np.float32),
            "dones": moves["ended"],
            "infos": infos,
        }
