"""How Q-learning's values creep back from the goal, whatever the agent does."""

from functools import partial

import numpy as np

from rlnotes_agents import QLearning, plot_values
from rlnotes_zoo.lessons.kit import Numbers, Outcome, draw_means, mean_of, over_seeds, panels

LINE, MAZE = "rlnotes/TreasureLine-v0", "rlnotes/Maze-v0"
RIGHT, GAMMA = 1, 0.9
LINE_EPISODES, MAZE_EPISODES, EPISODES_PER_POINT = 30, 1000, 25


def line_values(seed: int) -> Numbers:
    """Q(·, right), before and after each episode."""
    model = QLearning(env=LINE, learning_rate=0.5, gamma=GAMMA, epsilon=0.1, seed=seed)
    steps = (0, *[1] * LINE_EPISODES)
    return np.array(
        [model.learn(total_episodes=n, reset_num_timesteps=False).q_table[:-1, RIGHT].copy() for n in steps]
    )


def maze_agent(epsilon: float, seed: int) -> QLearning:
    return QLearning(env=MAZE, learning_rate=0.5, gamma=GAMMA, epsilon=epsilon, seed=seed)


def start_values(epsilon: float, seed: int) -> list[float]:
    model, n_points = maze_agent(epsilon, seed), MAZE_EPISODES // EPISODES_PER_POINT
    steps = (0, *[EPISODES_PER_POINT] * n_points)
    return [model.learn(total_episodes=n, reset_num_timesteps=False).q_table[0].max() for n in steps]


def experiment(runs: int = 100) -> Outcome:
    [line] = over_seeds({LINE: line_values}, runs, are_quick=True).values()
    maze = over_seeds(
        {f"ε = {each}": partial(start_values, each) for each in (0.1, 0.5, 1)}, runs, are_quick=True
    )
    figure, (cells, start, table) = panels(
        f"TreasureLine, {runs} runs",
        f"Maze, {runs} runs",
        "Maze, learned by acting at random",
        columns=3,
        height=4.2,
    )
    by_cell = {f"cell {cell}": line[:, :, cell] for cell in reversed(range(line.shape[2]))}
    draw_means(cells, range(LINE_EPISODES + 1), by_cell, xlabel="episodes", ylabel="Q(cell, right)")
    episodes = range(0, MAZE_EPISODES + 1, EPISODES_PER_POINT)
    draw_means(start, episodes, maze, GAMMA**5, xlabel="episodes", ylabel="max Q(start, ·)")
    plot_values(maze_agent(1, seed=0).learn(total_episodes=10 * MAZE_EPISODES), ax=table)
    return Outcome(
        figure,
        [
            f"TreasureLine's start, after {LINE_EPISODES} episodes: {mean_of(line[:, -1, 0]):.4f}. "
            f"V* is {GAMMA**4:.4f}.",
            f"Maze's start, after {MAZE_EPISODES:,} episodes, where V* is {GAMMA**5:.5f}:",
            *(f"  {name}: {mean_of(rows[:, -1]):.5f}" for name, rows in maze.items()),
        ],
    )
