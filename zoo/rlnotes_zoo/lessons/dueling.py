"""A corridor with more and more actions that do nothing, after Wang et al. (2016)."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from rlnotes_agents import DQN, optimal_action_values
from rlnotes_zoo.lessons.kit import Outcome, draw_means, mean_of, over_seeds, panels

CORRIDOR, N_MOVES, N_ACTIONS, GAMMA = "SSSSSSSSSG", 4, (5, 20, 80), 0.9
STEPS, N_LOOKS = 16_000, 16
# It acts at random, so that both networks learn from the same steps.
SETTINGS: dict[str, Any] = {
    "epsilon": 1,
    "learning_rate": 0.001,
    "batch_size": 32,
    "learning_starts": 500,
    "gamma": GAMMA,
}


def errors(dueling: bool, n_actions: int, steps: int, seed: int) -> list[float]:
    """The mean squared error of Q, as the run goes on."""
    env = gym.make("rlnotes/GridWorld-v0", layout=CORRIDOR, idle_actions=n_actions - N_MOVES)
    model, states = DQN(env=env, dueling=dueling, seed=seed, **SETTINGS), np.arange(len(CORRIDOR) - 1)
    truth = optimal_action_values(env, GAMMA)[states]
    return [
        np.square(model.learn(steps // N_LOOKS, reset_num_timesteps=False).q_values(states) - truth).mean()
        for _ in range(N_LOOKS)
    ]


def experiment(runs: int = 10) -> Outcome:
    heads = {"plain": False, "dueling": True}
    jobs = {
        (name, n): partial(errors, dueling, n, STEPS) for n in N_ACTIONS for name, dueling in heads.items()
    }
    found, timesteps = over_seeds(jobs, runs), np.arange(1, N_LOOKS + 1) * (STEPS // N_LOOKS)
    figure, axes = panels(*(f"{n} actions, {runs} runs" for n in N_ACTIONS), columns=3)
    for ax, n in zip(axes, N_ACTIONS, strict=True):
        curves = {name: found[name, n] for name in heads}
        draw_means(ax, timesteps, curves, xlabel="timesteps", ylabel="mean squared error of Q", yscale="log")
    return Outcome(
        figure,
        [
            "The mean squared error, averaged over the run:",
            *(
                f"  {n} actions: "
                + "; ".join(f"{name} {mean_of(found[name, n].mean(axis=1)):.4f}" for name in heads)
                for n in N_ACTIONS
            ),
        ],
    )
