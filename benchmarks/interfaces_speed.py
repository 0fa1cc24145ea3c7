"""Every agent through every interface, on a usual input and on one ten times as large."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from rich.table import Table
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env

from benchmarks.measuring import Result, case
from rlnotes_agents import QLearning, evaluate_exact, plot_values, record
from rlnotes_zoo.names import FAMILIES, class_named

SECONDS_EACH, BATCH = 0.3, 256
COLUMNS = (
    "build",
    "step",
    "+ checkpoints",
    "+ own callback",
    "8 envs",
    "predict",
    "in a batch",
    "save",
    "load",
)


def map_of(n_cells):
    side = round(n_cells**0.5)
    cells = np.where(np.random.default_rng(side).random((side, side)) < 0.1, "#", ".")
    cells[0, 0], cells[-1, -1] = "S", "G"
    return ["".join(row) for row in cells]


def inputs(agent, scale):
    """The environment, the settings and the steps. Scale 10 has ten times the cells, weights or search."""
    grid = partial(gym.make, "rlnotes/GridWorld-v0", layout=map_of(400 * scale), slip=0.1, step_reward=-0.01)
    game = partial(gym.make, "rlnotes/ConnectFour-v0")
    if agent in FAMILIES["tabular"]:
        return grid, {}, 1_000_000
    if agent in FAMILIES["planning"]:
        return grid, {}, 10
    if agent == "Expectimax":
        return game, {"depth": 6 if scale == 1 else 8}, 32
    if agent == "MCTS":
        return game, {"n_simulations": 3000 * scale}, 32
    if agent.startswith("Alpha"):
        return game, {"n_simulations": 200 * scale}, 3200
    warm_up = {"learning_starts": 64} if "DQN" in agent else {}
    return (
        partial(gym.make, "Acrobot-v1"),
        warm_up | {"policy_kwargs": {"net_arch": [64 if scale == 1 else 208] * 2}},
        4000,
    )


def seconds(work, units=1):
    """For each unit: the median of the calls that fit in a short while, after one of warm-up."""
    work()
    times = []
    while sum(times) < SECONDS_EACH:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return float(np.median(times)) / units


def as_text(seconds):
    unit, size = next(
        (pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= pair[1]), ("ns", 1e-9)
    )
    return f"{float(f'{seconds / size:.2g}'):g} {unit}"


def times_of(agent, scale, folder):
    (new_env, settings, steps), kind, path = (
        inputs(agent, scale),
        class_named(agent),
        Path(folder, "model.zip"),
    )
    policy, env = next(iter(kind.policy_aliases)), new_env()
    model, eight = (kind(policy, each, seed=0, **settings) for each in (new_env(), make_vec_env(new_env, 8)))
    few = min(steps, 20_000)
    observations = np.array(
        [env.reset(seed=seed)[0] for seed in range(8 if agent in FAMILIES["search"] else BATCH)]
    )

    def per_step(model, steps, callback=lambda: None):
        return seconds(lambda: model.learn(steps, callback())) / model.num_timesteps

    yield seconds(lambda: kind(policy, env, **settings))
    yield per_step(model, steps)
    yield per_step(model, steps, lambda: CheckpointCallback(steps, folder))
    yield per_step(model, few, lambda: lambda *_: True)
    yield per_step(eight, steps)
    yield seconds(lambda: model.predict(observations[0], deterministic=True))
    yield seconds(lambda: model.predict(observations, deterministic=True), len(observations))
    yield seconds(lambda: model.save(path))
    yield seconds(lambda: kind.load(path))


def table_of(agents):
    table = Table("agent", "size", *COLUMNS, box=None)
    for agent in agents:
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                table.add_row(agent, f"{scale}×", *map(as_text, times_of(agent, scale, folder)))
    return table


@case
def interfaces_of_tables():
    yield table_of(FAMILIES["tabular"] + FAMILIES["planning"])


@case
def interfaces_of_networks():
    yield table_of((*FAMILIES["deep"], "SB3-DQN", "A2C"))


@case
def interfaces_of_searches():
    yield table_of(FAMILIES["search"])


@case
def interfaces_for_pictures():
    table = Table("cells", "a frame", "as text", "a GIF's frame", "plot_values", "evaluate_exact", box=None)
    for n_cells in (400, 4000):
        env, text = (
            gym.make("rlnotes/GridWorld-v0", layout=map_of(n_cells), render_mode=mode)
            for mode in ("rgb_array", "ansi")
        )
        model, _, _ = QLearning(env=env.spec.make(), seed=0).learn(1e4), env.reset(), text.reset()
        with tempfile.TemporaryDirectory() as folder:
            times = [
                seconds(env.render),
                seconds(text.render),
                seconds(
                    partial(record, model, env, f"{folder}/a.gif", deterministic=False, max_steps=30), 31
                ),
                seconds(lambda model=model, folder=folder: plot_values(model).savefig(f"{folder}/a.png")),
                # Another discount each time, since answers are remembered.
                seconds(lambda model=model: evaluate_exact(model, gamma=0.99 - time.time() % 1 / 1e4)),
            ]
        table.add_row(f"{n_cells:,}", *map(as_text, times))
    yield table


def command_seconds(words, folder, typed=""):
    started = time.perf_counter()
    command = [Path(sys.executable).with_name("rlnotes"), *words.split()]
    subprocess.run(command, cwd=folder, input=typed, text=True, check=True, capture_output=True)
    return time.perf_counter() - started


@case
def interfaces_of_commands():
    commands = (
        "train qlearning map.txt --steps {}e6",
        "evaluate qlearning map.txt",
        "enjoy qlearning map.txt --episodes 1 --record a.gif",
        "watch qlearning map.txt --steps {}e5 --record a.gif",
        "compare map.txt qlearning sarsa --seeds {}0",
        "play connectfour --terminal --second --set n_simulations={}e3",
    )
    times = {words: [] for words in commands}
    for scale in (1, 1, 10):  # The first round fills the compile cache.
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "map.txt").write_text("\n".join(map_of(400 * scale)))
            for words in commands:
                times[words].append(command_seconds(words.format(scale), folder, "q\n"))
    for words, (_, usual, large) in times.items():
        yield Result(words.split()[0], f"{usual:.1f} s; {large:.1f} s at 10×", "", "", "", None)
