"""Sutton and Barto's figure 6.5, and DQN's estimates against real returns (van Hasselt et al., 2016)."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.callbacks import ConvertCallback, EveryNTimesteps

from rlnotes_agents import DQN, DoubleDQN, DoubleQLearning, QLearning
from rlnotes_zoo.lessons.kit import Numbers, Outcome, draw_means, mean_of, over_seeds, panels

EPISODES, LEFT_LENGTH, BEST_SHARE = 300, 2, 5
STEPS, N_LOOKS, MOST_NETWORK_RUNS, GAMMA = 40_000, 16, 12, 0.99
# A state's real return has no time limit, so a trial goes on until the discount has made the rest negligible.
STATES_JUDGED, TRIAL_STEPS, N_TRIALS = 500, 1200, 3


def goes_left(agent_class: type, seed: int) -> Numbers:
    """In per cent, for each episode."""
    model = agent_class(env="rlnotes/MaximizationBias-v0", learning_rate=0.1, epsilon=0.1, gamma=1, seed=seed)
    return np.asarray(100.0 * (model.learn(total_episodes=EPISODES).history.lengths == LEFT_LENGTH))


def left_shares(runs: int) -> dict[str, Numbers]:
    jobs = {
        "Q-learning": partial(goes_left, QLearning),
        "Double Q-learning": partial(goes_left, DoubleQLearning),
    }
    return over_seeds(jobs, runs, are_quick=True)


def estimate_and_truth(model: DQN, seed: int) -> Any:
    """Means over the states of the greedy policy: of max Q, and of the discounted return that follows."""
    env, pairs = gym.make("CartPole-v1", max_episode_steps=TRIAL_STEPS), []
    for trial in range(N_TRIALS):
        (observation, _), estimates, stopped = env.reset(seed=1000 * (seed + 1) + trial), [], False
        while not stopped:
            estimates.append((values := model.q_values(observation)).max())
            observation, _, terminated, truncated, _ = env.step(values.argmax())
            stopped = terminated or truncated
        steps_left = np.arange(len(estimates), 0, -1)  # Each pays 1.
        pairs.append(np.column_stack([estimates, (1 - GAMMA**steps_left) / (1 - GAMMA)])[:STATES_JUDGED])
    return np.concatenate(pairs).mean(axis=0)


def estimates_over_a_run(agent_class: type[DQN], steps: int, seed: int) -> list[Any]:
    model, looks = agent_class(env="CartPole-v1", gamma=GAMMA, seed=seed), []

    def look(*_: Any) -> bool:
        looks.append(estimate_and_truth(model, seed))
        return True

    model.learn(steps, EveryNTimesteps(steps // N_LOOKS, ConvertCallback(look)))
    return looks


def experiment(runs: int = 10_000) -> Outcome:
    shares, network_runs = left_shares(runs), min(runs, MOST_NETWORK_RUNS)
    jobs = {kind.__name__: partial(estimates_over_a_run, kind, STEPS) for kind in (DQN, DoubleDQN)}
    looks = over_seeds(jobs, network_runs)
    figure, (left, *networks) = panels(
        f"MaximizationBias, {runs:,} runs",
        *(f"{name} on CartPole, {network_runs} runs" for name in looks),
        columns=3,
    )
    draw_means(
        left,
        range(1, EPISODES + 1),
        shares,
        BEST_SHARE,
        xlabel="episodes",
        ylabel="% going left",
        ylim=(0, 100),
    )
    timesteps = np.arange(1, N_LOOKS + 1) * (STEPS // N_LOOKS)
    for ax, rows in zip(networks, looks.values(), strict=True):
        draw_means(
            ax, timesteps, {"its estimate": rows[..., 0], "the real return": rows[..., 1]}, xlabel="timesteps"
        )
    networks[1].sharey(networks[0])
    networks[0].autoscale()
    return Outcome(
        figure,
        [
            *(
                f"{name} goes left in {rows.mean(axis=0).max():.1f}% at most, "
                f"and {rows[:, -1].mean():.1f}% at episode {EPISODES}."
                for name, rows in shares.items()
            ),
            "The estimate less the real return, over the second half of the run:",
            *(
                f"  {name}: {mean_of((rows[:, N_LOOKS // 2 :] @ [1, -1]).mean(axis=1)):.1f}"
                for name, rows in looks.items()
            ),
        ],
    )
