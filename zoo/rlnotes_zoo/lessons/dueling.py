"""A corridor with more and more actions that do nothing, after Wang et al. (2016)."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from rlnotes_agents import DQN, optimal_action_values
from rlnotes_zoo.comparing.statistics import interquartile_mean
from rlnotes_zoo.lessons.kit import Outcome, draw_means, over_seeds, panels

CORRIDOR, N_MOVES, N_ACTIONS, GAMMA = "SSSSSSSSSG", 4, (5, 20, 80), 0.9
STEPS, N_LOOKS = 16_000, 16
HEADS = {"plain": False, "dueling": True}
# It acts at random, so that both networks learn from the same steps.
SETTINGS: dict[str, Any] = {"epsilon": 1, "batch_size": 32, "learning_starts": 500, "gamma": GAMMA}
OPTIMIZERS: dict[str, Any] = {
    "SGD": {"learning_rate": 0.05, "policy_kwargs": {"optimizer_class": torch.optim.SGD}},
    "Adam": {"learning_rate": 0.001},
}


def errors(optimizer: str, dueling: bool, n_actions: int, steps: int, seed: int) -> list[float]:
    """The mean squared error of Q, as the run goes on."""
    env = gym.make("rlnotes/GridWorld-v0", layout=CORRIDOR, idle_actions=n_actions - N_MOVES)
    model = DQN(env=env, dueling=dueling, seed=seed, **SETTINGS, **OPTIMIZERS[optimizer])
    states = np.arange(len(CORRIDOR) - 1)
    truth = optimal_action_values(env, GAMMA)[states]
    return [
        np.square(model.learn(steps // N_LOOKS, reset_num_timesteps=False).q_values(states) - truth).mean()
        for _ in range(N_LOOKS)
    ]


def experiment(runs: int = 12) -> Outcome:
    cases = [(optimizer, n) for optimizer in OPTIMIZERS for n in N_ACTIONS]
    jobs = {
        (optimizer, n, head): partial(errors, optimizer, dueling, n, STEPS)
        for optimizer, n in cases
        for head, dueling in HEADS.items()
    }
    found, timesteps = over_seeds(jobs, runs), np.arange(1, N_LOOKS + 1) * (STEPS // N_LOOKS)
    figure, axes = panels(
        *(f"{optimizer}, {n} actions, {runs} runs" for optimizer, n in cases), columns=3, height=3.3
    )
    findings = ["The squared error, averaged over the run; interquartile means:"]
    for ax, (optimizer, n) in zip(axes, cases, strict=True):
        curves = {head: found[optimizer, n, head] for head in HEADS}
        draw_means(ax, timesteps, curves, xlabel="timesteps", ylabel="mean squared error of Q", yscale="log")
        scores = (f"{head} {interquartile_mean(rows.mean(axis=1)):.4f}" for head, rows in curves.items())
        findings.append(f"  {optimizer}, {n} actions: {'; '.join(scores)}")
    return Outcome(figure, findings)
