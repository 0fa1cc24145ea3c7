"""How far an agent's values on RandomWalk are from the truth, episode by episode."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlnotes_zoo.lessons.kit import Numbers


def errors(agent_class: type, settings: dict[str, Any], n_states: int, episodes: Any, seed: int) -> Numbers:
    """The root mean square error after each of these numbers of episodes. All values start at a half."""
    env = gym.make("rlnotes/RandomWalk-v0", n_states=n_states)
    model = agent_class(env=env, gamma=1, initial_q=0.5, seed=seed, **settings)
    truth, found = np.arange(1, n_states + 1) / (n_states + 1), []
    for count in np.diff(episodes, prepend=0).tolist():
        model.learn(total_episodes=count, reset_num_timesteps=False)
        found.append(model.q_table[1:-1, 0] - truth)
    return np.asarray(np.sqrt(np.square(found).mean(axis=1)))
