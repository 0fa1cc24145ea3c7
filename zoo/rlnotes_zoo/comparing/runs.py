"""One run of a comparison: build an agent, train it, and score it."""

import math
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.logger import Logger

from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_agents.planning.agent import Planner
from rlnotes_zoo import scoring
from rlnotes_zoo.blueprints import Blueprint
from rlnotes_zoo.comparing.experiment import LARGEST_SEED, Budget
from rlnotes_zoo.comparing.tally import Tally, Tallying


class Run(NamedTuple):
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

    @property
    def mean_return(self) -> float:
        return float(self.returns.mean())

    @property
    def final_return(self) -> float:
        """Over the last tenth of the run."""
        return float(self.returns[-math.ceil(len(self.returns) / 10) :].mean())


def run(blueprint: Blueprint, budget: Budget, eval_episodes: int, seed: int) -> Run:
    model, tally = blueprint.make_agent(seed), Tally(budget)
    # SB3 gives environment i the seed + i, so that neighbouring runs would share most of theirs.
    model.env.seed(seed * model.n_envs)
    with closing(model.env):
        _train(model, budget, tally)
    score = None if model.get_vec_normalize_env() else scoring.exact_score(model, model.env.envs[0])
    if score is None:
        # On episodes that no training run has had.
        score = scoring.sampled_score(model, blueprint.make_env(), eval_episodes, LARGEST_SEED + 1 + seed)
    is_untrained = hasattr(model.policy, "optimizer") and not model._n_updates
    returns, lengths = tally.curves()
    greedy_return, regret = float(score["mean_return"]), float(score.get("regret", math.nan))
    return Run(
        seed,
        model.num_timesteps,
        tally.n_episodes,
        returns,
        lengths,
        greedy_return,
        regret,
        float(model.gamma),
        is_untrained,
    )


def _train(model: Any, budget: Budget, tally: Tally) -> None:
    if isinstance(model, Planner):
        model.learn()
    elif isinstance(model, BaseAgent):
        model.history = tally
        amount: Any = {f"total_{budget.unit}s": budget.amount}
        model.learn(**amount, reset_num_timesteps=False)
    else:
        if not (model.verbose or model.tensorboard_log):
            model.set_logger(Logger(None, []))  # SB3's own leaves a temporary folder behind.
        model.learn(budget.amount, Tallying(tally, budget.amount))
