"""Sutton and Barto's example 6.6."""

from typing import Any

from rlnotes_agents import QLearning, Sarsa, plot_policy
from rlnotes_zoo.comparing import Comparison
from rlnotes_zoo.lessons.kit import Outcome, compared, draw_means, mean_of, panels

CLIFF, EPISODES, LATE = "rlnotes/CliffWalk-v0", 500, slice(-100, None)
SETTINGS: dict[str, Any] = {"epsilon": 0.1, "learning_rate": 0.5, "gamma": 1}


def comparison(runs: int) -> Comparison:
    return compared(CLIFF, [QLearning, Sarsa], runs, episodes=EPISODES, settings=SETTINGS)


def experiment(runs: int = 500) -> Outcome:
    found = comparison(runs)
    figure, (curves, *maps) = panels(
        f"CliffWalk, {runs} runs", "Q-learning's greedy policy", "Sarsa's", height=2.3
    )
    grid = figure.add_gridspec(2, 2)
    for ax, place in zip((curves, *maps), (grid[:, 0], grid[0, 1], grid[1, 1]), strict=True):
        ax.set_subplotspec(place)
    returns = {label: found.curves(label) for label in found.runs}
    draw_means(
        curves, found.points, returns, -13, xlabel="episodes", ylabel="return of an episode", ylim=(-100, 0)
    )
    for ax, kind in zip(maps, (QLearning, Sarsa), strict=True):
        plot_policy(kind(env=CLIFF, seed=0, **SETTINGS).learn(total_episodes=EPISODES), ax=ax)
    return Outcome(
        figure,
        [
            f"{label}: the last 100 episodes return {mean_of(rows[:, LATE].mean(axis=1)):.1f} on average. "
            f"Its greedy policy's interquartile mean is {found.summary[label].greedy_return:.1f}."
            for label, rows in returns.items()
        ],
    )
