"""Sutton and Barto's figure 5.2 and example 6.2."""

from functools import partial

import numpy as np

from rlnotes_agents import MonteCarlo, Sarsa, evaluate_exact, optimal_policy, plot_policy
from rlnotes_envs.tasks.blackjack import Blackjack
from rlnotes_zoo.lessons import random_walk
from rlnotes_zoo.lessons.kit import Numbers, Outcome, draw_means, mean_of, over_seeds, panels

BLACKJACK, HANDS = "rlnotes/Blackjack-v0", 20_000_000
EPISODES = (0, 2, 4, 6, 8, *range(10, 101, 5))


def blackjack(hands: int) -> MonteCarlo:
    model = MonteCarlo(env=BLACKJACK, learning_rate="1/n", gamma=1, epsilon=0, exploring_starts=True, seed=0)
    return model.learn(total_episodes=hands)


def walk_errors(runs: int) -> dict[str, Numbers]:
    learners: list[tuple[str, type, dict[str, float]]] = [
        (f"TD, α = {rate}", Sarsa, {"learning_rate": rate}) for rate in (0.05, 0.1, 0.15)
    ]
    learners += [
        (f"Monte Carlo, α = {rate}", MonteCarlo, {"learning_rate": rate, "every_visit": True})
        for rate in (0.01, 0.02, 0.04)
    ]
    jobs = {
        name: partial(random_walk.errors, kind, settings, 5, EPISODES) for name, kind, settings in learners
    }
    return over_seeds(jobs, runs, are_quick=True)


def experiment(runs: int = 100) -> Outcome:
    model, errors = blackjack(HANDS), walk_errors(runs)
    figure, (policy, walk) = panels("Blackjack, by Monte Carlo", f"RandomWalk, {runs} runs", height=4.4)
    plot_policy(model, ax=policy)
    shown = np.ravel(list(Blackjack.chart.parts.values()))
    n_wrong = np.count_nonzero((model.greedy_policy() != optimal_policy(BLACKJACK, 1))[shown])
    draw_means(walk, EPISODES, errors, xlabel="episodes", ylabel="root mean square error", ylim=(0, 0.3))
    score = evaluate_exact(model)
    values = Sarsa(env="rlnotes/RandomWalk-v0", gamma=1, seed=0).learn(total_episodes=1e6).state_values()
    return Outcome(
        figure,
        [
            f"Blackjack, after {HANDS:,} hands: the policy returns {score.value:.4f}, "
            f"and the best {score.optimal:.4f}.",
            f"It differs from the best in {n_wrong} of the 200 squares.",
            f"RandomWalk's values, times 6, after a million episodes of TD: "
            f"{(6 * values[1:-1]).round(1).tolist()}",
            "The error after 100 episodes:",
            *(f"  {name}: {mean_of(rows[:, -1]):.3f}" for name, rows in errors.items()),
        ],
    )
