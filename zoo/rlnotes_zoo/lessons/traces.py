"""Sutton and Barto's figures 7.2 and 12.6, and example 6.5."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from rlnotes_agents import NStepSarsa, Sarsa, SarsaLambda
from rlnotes_zoo.comparing import Comparison
from rlnotes_zoo.comparing.comparison import draw_mean_curves
from rlnotes_zoo.lessons import random_walk
from rlnotes_zoo.lessons.kit import Outcome, compared, draw_means, mean_of, over_seeds, panels

N_STATES, EPISODES, WINDY_EPISODES = 19, range(1, 11), 170
RATES = (0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0)
# For each n and each λ, the largest rate to try. Beyond it, the error is off the chart.
N_STEPS = {1: 1.0, 2: 1.0, 4: 1.0, 16: 0.6, 64: 0.2}
DECAYS = {0.4: 1.0, 0.8: 0.8, 0.95: 0.4}


def walk_errors(
    agent_class: type, settings: dict[str, Any], rates: Sequence[float], seed: int
) -> list[float]:
    """Over the first ten episodes, for each rate. They are doubled, since the book's left end pays −1."""
    by_rate = (settings | {"learning_rate": rate} for rate in rates)
    return [2 * random_walk.errors(agent_class, each, N_STATES, EPISODES, seed).mean() for each in by_rate]


def windy_grid(runs: int) -> Comparison:
    agents = [
        Sarsa,
        {"agent": NStepSarsa, "name": "4-step Sarsa", "settings": {"n_steps": 4}},
        {"agent": SarsaLambda, "name": "Sarsa(0.9)", "settings": {"trace_decay": 0.9}},
    ]
    settings = {"epsilon": 0.1, "learning_rate": 0.5, "gamma": 1}
    return compared("rlnotes/WindyGrid-v0", agents, runs, episodes=WINDY_EPISODES, settings=settings)


def experiment(runs: int = 100) -> Outcome:
    learners: list[tuple[str, type, dict[str, Any], float]] = [
        *((f"n = {n}", NStepSarsa, {"n_steps": n}, top) for n, top in N_STEPS.items()),
        *(
            (f"λ = {decay}", SarsaLambda, {"trace_decay": decay, "traces": "accumulating"}, top)
            for decay, top in DECAYS.items()
        ),
    ]
    jobs = {
        name: partial(walk_errors, kind, settings, RATES[: RATES.index(top) + 1])
        for name, kind, settings, top in learners
    }
    errors, windy = over_seeds(jobs, runs), windy_grid(runs)
    figure, (*walks, wind) = panels(
        f"n-step TD on RandomWalk, {runs} runs",
        "TD(λ), with accumulating traces",
        "WindyGrid",
        columns=3,
        height=4.4,
    )
    for ax, letter in zip(walks, "nλ", strict=True):
        curves = {name: (RATES[: rows.shape[1]], rows) for name, rows in errors.items() if letter in name}
        draw_mean_curves(ax, curves, crops=False)
        ax.set(xlabel="α", ylabel="error over the first 10 episodes", ylim=(0.15, 0.55))
    lengths = {label: windy.curves(label, "lengths") for label in windy.runs}
    draw_means(wind, windy.points, lengths, 15, xlabel="episodes", ylabel="steps in an episode", yscale="log")
    best = {name: int(rows.mean(axis=0).argmin()) for name, rows in errors.items()}
    return Outcome(
        figure,
        [
            "RandomWalk, the least error:",
            *(
                f"  {name}: {mean_of(errors[name][:, at]):.3f}, at α = {RATES[at]}"
                for name, at in best.items()
            ),
            f"WindyGrid, the steps for {WINDY_EPISODES} episodes:",
            *(f"  {label}: {mean_of(rows.sum(axis=1)):,.0f}" for label, rows in lengths.items()),
        ],
    )
