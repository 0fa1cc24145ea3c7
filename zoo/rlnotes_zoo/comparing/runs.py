"""One run of a comparison: build an agent, train it, record its learning curve, and score it."""

import math
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_agents.common.compiled.randomness import global_generators_seeded
from rlnotes_agents.common.history import History
from rlnotes_zoo import scoring
from rlnotes_zoo.comparing.run_hash import noting_reads
from rlnotes_zoo.configuration import RunConfig
from rlnotes_zoo.names import family_of

MOST_POINTS = {"episode": 1000, "timestep": 100}
LARGEST_SEED = 2**32 - 1


class RunLength(NamedTuple):
    amount: int
    unit: str
    """Either "timestep" or "episode"."""

    @property
    def points(self) -> NDArray[np.int64]:
        """The last episode or timestep of each stretch of a curve."""
        count = min(self.amount, MOST_POINTS[self.unit])
        return -(-np.arange(1, count + 1) * self.amount // count)


class RunResult(NamedTuple):
    seed: int
    timesteps: int
    episodes: int
    returns: NDArray[np.float64]
    """The learning curve. NaN if no episode ended."""
    lengths: NDArray[np.float64]
    greedy_return: float
    regret: float
    """NaN where the task has no model."""
    gamma: float
    is_untrained: bool
    """A network that the budget ended before its first update."""
    files: dict[str, str]
    """The hash of each file of the user's that it read."""

    @property
    def mean_return(self) -> float:
        return float(self.returns.mean())

    @property
    def final_return(self) -> float:
        """Over the last tenth of the run."""
        return float(self.returns[-math.ceil(len(self.returns) / 10) :].mean())


class CurveRecorder(History):
    """Stands in for an agent's history, which would forget all but the latest million episodes."""

    def __init__(self, budget: RunLength) -> None:
        super().__init__()
        self._counts_episodes, self._points = budget.unit == "episode", budget.points
        self._sums = np.zeros((3, len(self._points)))
        self.n_episodes = 0

    def append(self, episode_return: float, length: int, timestep: int) -> None:
        self.extend([episode_return], [length], [timestep])

    def extend(self, returns: ArrayLike, lengths: ArrayLike, timesteps: ArrayLike) -> None:
        count, size = np.size(returns), len(self._points)
        when = self.n_episodes + np.arange(1, count + 1) if self._counts_episodes else timesteps
        stretches = self._points.searchsorted(np.asarray(when))
        for sums, weights in zip(self._sums, (None, np.asarray(returns), np.asarray(lengths)), strict=True):
            sums += np.bincount(stretches, weights, size)[:size]
        self.n_episodes += count

    def curves(self) -> NDArray[np.float64]:
        """The mean returns and lengths. A stretch in which no episode ended repeats the one before it."""
        counts, size = self._sums[0], len(self._points)
        if not counts.any():
            return np.full((2, size), np.nan)
        latest = np.maximum.accumulate(np.where(counts > 0, np.arange(size), np.flatnonzero(counts)[0]))
        return np.asarray(self._sums[1:, latest] / counts[latest])


class RecordingCallback(BaseCallback):
    """For an agent with no history. It also stops one that would finish a rollout beyond its budget."""

    def __init__(self, recorder: CurveRecorder, last_timestep: int) -> None:
        super().__init__()
        self._recorder, self._last_timestep = recorder, last_timestep

    def _on_step(self) -> bool:
        infos: list[dict[str, Any]] = self.locals["infos"]
        for figures in filter(None, (info.get("episode") for info in infos)):
            self._recorder.append(figures["r"], figures["l"], self.num_timesteps)
        return self.num_timesteps < self._last_timestep + len(infos)


def run(config: RunConfig, budget: RunLength, eval_episodes: int, seed: int) -> RunResult:
    with noting_reads() as files, global_generators_seeded(seed):
        model, recorder = replace(config, seed=seed).make_agent(), CurveRecorder(budget)
        # SB3 gives environment i the seed + i, so that neighbouring runs would share most of theirs.
        model.env.seed(seed * model.n_envs)
        with closing(model.env):
            _train(model, budget, recorder)
        # On episodes that no training run has had.
        score = scoring.exact_score(model, model.env.unwrapped.envs[0]) or scoring.sampled_score(
            model, config.make_env(), eval_episodes, LARGEST_SEED + 1 + seed
        )
    is_untrained = hasattr(model.policy, "optimizer") and not model._n_updates  # noqa: SLF001
    returns, lengths = recorder.curves()
    greedy_return, regret = float(score["mean_return"]), float(score.get("regret", math.nan))
    return RunResult(
        seed,
        model.num_timesteps,
        recorder.n_episodes,
        returns,
        lengths,
        greedy_return,
        regret,
        float(model.gamma),
        is_untrained,
        files,
    )


def _train(model: Any, budget: RunLength, recorder: CurveRecorder) -> None:
    if family_of(type(model)) == "planning":
        model.learn()
    elif isinstance(model, BaseAgent):
        model.history = recorder
        amount: Any = {f"total_{budget.unit}s": budget.amount}
        model.learn(**amount, reset_num_timesteps=False)
    else:
        if not (model.verbose or model.tensorboard_log):
            model.set_logger(Logger(None, []))  # SB3's own leaves a temporary folder behind.
        model.learn(budget.amount, RecordingCallback(recorder, budget.amount))
