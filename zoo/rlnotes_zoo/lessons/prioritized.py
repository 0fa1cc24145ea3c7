"""The Blind Cliffwalk of Schaul et al. (2016), with DQN's own buffers and a table in place of its network."""

import itertools
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from rlnotes_agents import PrioritizedReplayBuffer
from rlnotes_agents.deep.replay import ReplayBuffer
from rlnotes_zoo.lessons.kit import Outcome, draw_means, mean_of, over_seeds, panels

SIZES, STEP_SIZE, SMALL_ERROR, UPDATES_PER_CHECK = (4, 6, 8, 10, 12), 0.25, 0.001, 20
REPLAYS: dict[str, Any] = {
    "uniform": ReplayBuffer,
    "α = 0.6, β = 0.4": partial(PrioritizedReplayBuffer, alpha=0.6, beta=0.4, epsilon=0.0001),
    "α = 1, β = 0": partial(PrioritizedReplayBuffer, alpha=1, beta=0, epsilon=0.0001),
}


def memory_of_everything(replay: str, n: int) -> ReplayBuffer:
    """Each of the 2ⁿ sequences of actions, played until it ends. One of them finds the reward."""
    env = gym.make("rlnotes/BlindCliffwalk-v0", n_states=n)
    buffer: ReplayBuffer = REPLAYS[replay](
        2 ** (n + 1) - 2, env.observation_space, env.action_space, gamma=1 - 1 / n
    )
    for actions in itertools.product((0, 1), repeat=n):
        state, _ = env.reset()
        for action in actions:
            next_state, reward, ended, *_ = env.step(action)
            s, next_s, a, r, done = np.array([[state], [next_state], [action], [reward], [ended]])
            buffer.add(s, next_s, a, r, done, [{}])
            if ended:
                break
            state = next_state
    return buffer


def updates_needed(replay: str, n: int, seed: int) -> int:
    """Until the mean squared error of Q is small."""
    buffer, generator, states = (
        memory_of_everything(replay, n),
        np.random.default_rng(seed),
        np.arange(n)[:, None],
    )
    truth, q = buffer.gamma ** (n - 1 - states) * (states % 2 == [0, 1]), generator.normal(0, 0.1, (n + 2, 2))
    count = 0
    while count % UPDATES_PER_CHECK or np.square(q[:n] - truth).mean() >= SMALL_ERROR:
        count, indices = count + 1, buffer.draw(1, generator)
        s, a, reward, next_state, discount, _, weight = (
            1 if part is None else part.item() for part in buffer.gather(indices)
        )
        delta = reward + discount * max(q[next_state]) - q[s, a]
        q[s, a] += STEP_SIZE * weight * delta
        if isinstance(buffer, PrioritizedReplayBuffer):
            buffer.update_priorities(indices, [delta])
    return count


def experiment(runs: int = 40) -> Outcome:
    found = over_seeds(
        {(replay, n): partial(updates_needed, replay, n) for n in SIZES for replay in REPLAYS}, runs
    )
    updates = {replay: np.column_stack([found[replay, n] for n in SIZES]) for replay in REPLAYS}
    figure, [ax] = panels(f"BlindCliffwalk, {runs} runs", columns=1, height=4.2)
    draw_means(
        ax,
        SIZES,
        updates,
        xlabel="states",
        ylabel=f"updates to an error of {SMALL_ERROR}",
        yscale="log",
        xticks=SIZES,
    )
    findings = []
    for n in SIZES[-2:]:
        findings.append(f"The updates needed with {n} states, and their share of uniform replay's:")
        for replay in REPLAYS:
            share = found[replay, n].mean() / found["uniform", n].mean()
            findings.append(f"  {replay}: {mean_of(found[replay, n]):,.0f}; {share:.2f}")
    return Outcome(figure, findings)
