"""A corridor with more and more actions that do nothing, after Wang et al. (2016)."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from torch import Tensor

from rlnotes_agents import DQN, optimal_action_values
from rlnotes_agents.deep.replay import Batch
from rlnotes_zoo.comparing.statistics import interquartile_mean
from rlnotes_zoo.lessons.kit import Outcome, draw_means, over_seeds, panels

CORRIDOR, RIGHT, N_MOVES, N_ACTIONS, GAMMA = "SSSSSSSSSG", 1, 4, (5, 20, 80), 0.9
STEPS, N_LOOKS = 16_000, 16
HEADS = {"plain": False, "dueling": True}
# It acts at random, so that both networks learn from the same steps.
SETTINGS: dict[str, Any] = {"epsilon": 1, "learning_rate": 0.001, "batch_size": 32, "learning_starts": 500}


class ValuesOfGoingRight(DQN):
    """As in the paper, it evaluates a given policy. That is the best one, so the truth is Q* too."""

    def targets(self, batch: Batch) -> Tensor:
        future: Tensor = self.q_net_target(batch.next_observations)[:, RIGHT, None]
        return future * batch.discounts + batch.rewards  # type: ignore[no-any-return]


LEARNERS = {"Evaluating a policy": ValuesOfGoingRight, "DQN": DQN}


def errors(agent_class: type[DQN], dueling: bool, n_actions: int, steps: int, seed: int) -> list[float]:
    """The mean squared error of Q, as the run goes on."""
    env = gym.make("rlnotes/GridWorld-v0", layout=CORRIDOR, idle_actions=n_actions - N_MOVES)
    model, states = (
        agent_class(env=env, dueling=dueling, gamma=GAMMA, seed=seed, **SETTINGS),
        np.arange(len(CORRIDOR) - 1),
    )
    truth = optimal_action_values(env, GAMMA)[states]
    return [
        np.square(model.learn(steps // N_LOOKS, reset_num_timesteps=False).q_values(states) - truth).mean()
        for _ in range(N_LOOKS)
    ]


def experiment(runs: int = 12) -> Outcome:
    cases = [(learner, n) for learner in LEARNERS for n in N_ACTIONS]
    jobs = {
        (learner, n, head): partial(errors, LEARNERS[learner], dueling, n, STEPS)
        for learner, n in cases
        for head, dueling in HEADS.items()
    }
    found, timesteps = over_seeds(jobs, runs), np.arange(1, N_LOOKS + 1) * (STEPS // N_LOOKS)
    figure, axes = panels(
        *(f"{learner}, {n} actions, {runs} runs" for learner, n in cases), columns=3, height=3.3
    )
    findings = ["The squared error, averaged over the run; interquartile means:"]
    for ax, (learner, n) in zip(axes, cases, strict=True):
        curves = {head: found[learner, n, head] for head in HEADS}
        draw_means(ax, timesteps, curves, xlabel="timesteps", ylabel="mean squared error of Q", yscale="log")
        scores = (f"{head} {interquartile_mean(rows.mean(axis=1)):.4f}" for head, rows in curves.items())
        findings.append(f"  {learner}, {n} actions: {'; '.join(scores)}")
    return Outcome(figure, findings)
