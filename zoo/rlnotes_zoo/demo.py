"""Q-learning and Sarsa on the cliff: Sutton and Barto's example 6.6."""

import itertools
import time
from pathlib import Path

import gymnasium as gym
from rich.console import Console
from rich.table import Table

from rlnotes_agents import QLearning, Sarsa, TabularAgent, evaluate_exact, record, watch
from rlnotes_envs.rendering.window import has_display

TASK = "rlnotes/CliffWalk-v0"
EPSILON = 0.1
EPISODES_IN_WINDOW = 3


def train(agent_class: type[TabularAgent], steps: int, seed: int) -> tuple[TabularAgent, float]:
    """The trained agent, and its steps a second."""
    agent_class(env=TASK).learn(1)  # Compiles the loop, which is no part of its speed.
    model = agent_class(env=TASK, epsilon=EPSILON, seed=seed)
    started = time.perf_counter()
    model.learn(steps)
    return model, steps / (time.perf_counter() - started)


def run(steps: int, seed: int, gif: Path | None) -> None:
    console = Console(highlight=False, markup=False)
    console.print(f"Training on {TASK} for {steps:,} steps each, with ε = {EPSILON}.\n")
    table = Table("", "Greedy return", "Return while exploring", "Steps a second", box=None, pad_edge=False)
    for column in table.columns[1:]:
        column.justify = "right"
    models, greedy, exploring = {}, [], []
    for name, agent_class in (("Q-learning", QLearning), ("Sarsa", Sarsa)):
        models[name], speed = train(agent_class, steps, seed)
        greedy.append(evaluate_exact(models[name]).episode_return)
        exploring.append(evaluate_exact(models[name], deterministic=False).episode_return)
        table.add_row(name, f"{greedy[-1]:.0f}", f"{exploring[-1]:.1f}", f"{speed:,.0f}")
        console.print(f"{name}\n{models[name].arrows()}\n")
    console.print(table)
    console.print("\nThe returns are exact: they come from the task's model, not from samples.")
    if greedy[0] > greedy[1] and exploring[0] < exploring[1]:
        console.print("Q-learning takes the shorter path, along the edge, and falls while it explores.")
        console.print("Sarsa allows for its own random steps, keeps its distance, and so loses less.")

    if gif is None and has_display():
        console.print("\nClose the window or press Escape to stop.")
        watch(models, gym.make(TASK), EPISODES_IN_WINDOW, max_steps=60)
    else:
        path = record(models, gym.make(TASK), gif or _unused_name(), max_steps=60)
        console.print(f"\nBoth walks are in {path}.", soft_wrap=True)


def _unused_name() -> Path:
    names = itertools.chain(["demo.gif"], (f"demo-{number}.gif" for number in itertools.count(2)))
    return next(path for path in map(Path, names) if not path.exists())
