"""Sutton and Barto's example 13.1, and figures 13.1 and 13.2."""

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize_scalar

from rlnotes_agents import REINFORCE, policy_values
from rlnotes_agents.views.axes import draw_curves
from rlnotes_zoo.lessons.kit import Numbers, Outcome, draw_means, mean_of, over_seeds, panels

CORRIDOR, RIGHT, FIRST_CHANCE = "rlnotes/ShortCorridor-v0", 1, 0.05
EPISODES, EPISODES_PER_POINT = 1000, 10
# The book's step sizes. A logit here is a weight plus a bias, which doubles each step, so they are halved.
LEARNERS: dict[str, dict[str, Any]] = {
    "no baseline, α = 2⁻¹³": {"baseline": None, "learning_rate": 2**-13 / 2},
    "a learned baseline, α = 2⁻⁹": {"baseline": "value", "learning_rate": 2**-9 / 2, "vf_coef": 50},
}


def start_value(chance_of_right: float) -> float:
    return float(policy_values(CORRIDOR, [[1 - chance_of_right, chance_of_right]] * 2, 1)[0])


def best_policy() -> tuple[float, float]:
    """The chance of going right, and its value."""
    found = minimize_scalar(lambda chance: -start_value(chance), bounds=(0.01, 0.99), method="bounded")
    return float(found.x), -float(found.fun)


def learning(name: str, episodes: int, seed: int) -> Numbers:
    """The chance of going right at the end, and then each episode's return."""
    plain = {"net_arch": [], "optimizer_class": torch.optim.SGD}
    model = REINFORCE(
        env=CORRIDOR, gamma=1, max_grad_norm=math.inf, policy_kwargs=plain, seed=seed, **LEARNERS[name]
    )
    with torch.no_grad():
        model.policy.get_parameter("action_net.bias")[:] = torch.tensor(
            [1 - FIRST_CHANCE, FIRST_CHANCE]
        ).log()
    model.learn(total_episodes=episodes)
    return np.append(model.action_probabilities(0)[RIGHT], model.history.returns)


def experiment(runs: int = 100) -> Outcome:
    found = over_seeds({name: partial(learning, name, EPISODES) for name in LEARNERS}, runs)
    figure, (exact, learned) = panels(
        "ShortCorridor: the exact value of each policy", f"REINFORCE, {runs} runs"
    )
    chances, (best_chance, best) = np.linspace(0.04, 0.98, 95), best_policy()
    draw_curves(exact, [("V(start)", (chances, list(map(start_value, chances))))], best, crops=False)
    exact.set(xlabel="the chance of going right", ylabel="return of an episode")
    curves = {
        name: rows[:, 1:].reshape(runs, -1, EPISODES_PER_POINT).mean(axis=2) for name, rows in found.items()
    }
    episodes = range(EPISODES_PER_POINT, EPISODES + 1, EPISODES_PER_POINT)
    draw_means(learned, episodes, curves, best, xlabel="episodes", ylabel="return of an episode")
    return Outcome(
        figure,
        [
            f"The best policy goes right with p = {best_chance:.4f}, for {best:.3f}.",
            *(
                f"With {name}: p = {mean_of(rows[:, 0]):.2f} at the end, and the last 100 episodes return "
                f"{mean_of(rows[:, -100:].mean(axis=1)):.1f}."
                for name, rows in found.items()
            ),
        ],
    )
