"""The tabular agents' speed, through `learn`."""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor

from benchmarks import tabular_peers as peers
from benchmarks.measuring import at_most, case, in_new_process, rates, versus
from rlnotes_agents import (
    DoubleQLearning,
    DynaQ,
    ExpectedSarsa,
    MonteCarlo,
    NStepSarsa,
    QLearning,
    Sarsa,
    SarsaLambda,
)

CLIFF = "rlnotes/CliffWalk-v0"
ALPHA, EPSILON, GAMMA, TRACE_DECAY = 0.5, 0.1, 0.99, 0.9
CONSTANT = {"learning_rate": ALPHA, "epsilon": EPSILON, "gamma": GAMMA}
STEPS, TEXTBOOK_STEPS = 10_000_000, 50_000


def ours(agent_class, make_env=partial(gym.make, CLIFF), steps=STEPS, learn=dict, **settings):  # noqa: B008
    """Building the agent is timed too."""

    def contender(seed):
        env = make_env()
        return lambda: agent_class(env=env, seed=seed, **settings).learn(steps, **learn()), steps

    return contender


def textbook(loop, env_id=CLIFF, make_kwargs=None, **settings):
    def contender(seed):
        env = gym.make(env_id, **make_kwargs or {})
        return partial(loop, env, TEXTBOOK_STEPS, ALPHA, EPSILON, GAMMA, seed, **settings), TEXTBOOK_STEPS

    return contender


@case
def cliff():
    scan = peers.jax_q_learning(gym.make(CLIFF), STEPS, ALPHA, EPSILON, GAMMA)
    constant, defaults, jax, loop = rates(
        ours(QLearning, **CONSTANT),
        ours(QLearning),
        lambda seed: (partial(scan, seed), STEPS),
        textbook(peers.textbook_q_learning),
    )
    for work, rate in (("QLearning", constant), ("QLearning, default settings", defaults)):
        yield versus(work, rate, "JAX scan", jax, 2.5)
        yield versus(work, rate, "textbook", loop, 500)
    for agent_class, settings in ((Sarsa, {}), (SarsaLambda, {"trace_decay": TRACE_DECAY})):
        constant, defaults, loop = rates(
            ours(agent_class, **CONSTANT, **settings),
            ours(agent_class),
            textbook(peers.textbook_sarsa, **settings),
        )
        yield versus(agent_class.__name__, constant, "textbook", loop, 100)
        yield versus(f"{agent_class.__name__}, default settings", defaults, "textbook", loop, 100)


@case
def other_rules():
    for agent_class, loop, settings in (
        (ExpectedSarsa, peers.textbook_expected_sarsa, {}),
        (DoubleQLearning, peers.textbook_double_q_learning, {}),
        (NStepSarsa, peers.textbook_n_step_sarsa, {"n_steps": 3}),
        (DynaQ, peers.textbook_dyna_q, {"planning_steps": 10}),
        (MonteCarlo, peers.textbook_monte_carlo, {}),
    ):
        own, peer = rates(ours(agent_class, **CONSTANT, **settings), textbook(loop, **settings))
        yield versus(agent_class.__name__, own, "textbook", peer, 100)


@case
def own_rule():
    page, names = (
        (Path(__file__).parents[1] / "docs/agents/own_rule.md").read_text("utf-8"),
        {"__name__": "__main__"},
    )
    with contextlib.redirect_stdout(io.StringIO()):
        exec(page.split("```python\n")[1].split("```")[0], names)
    own, shipped = rates(
        ours(names["HystereticQLearning"], **CONSTANT), ours(QLearning, **CONSTANT), rounds=9
    )
    yield versus("The rule from the docs", own, "QLearning", shipped, 0.8)


@case
def other_tasks():
    cells = np.random.default_rng(0).choice(list(".#"), p=[0.85, 0.15], size=(300, 300))
    cells[0, 0], cells[-1, -1] = "S", "G"
    for work, env_id, kwargs in (
        ("FrozenLake", "FrozenLake-v1", {}),
        ("Taxi", "Taxi-v4", {}),
        ("A slippery 300×300 map", "rlnotes/GridWorld-v0", {"layout": cells, "slip": 0.2, "step_reward": -1}),
    ):
        own, loop = rates(
            ours(QLearning, partial(gym.make, env_id, **kwargs), **CONSTANT),
            textbook(peers.textbook_q_learning, env_id, kwargs),
            rounds=3,
        )
        yield versus(f"QLearning, {work}", own, "textbook", loop)


@case
def extras():
    steps = 3 * STEPS
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):

        def checkpoints():
            return {"callback": CheckpointCallback(1_000_000, tempfile.mkdtemp(dir=folder))}

        bare, bar, saving, monitored = rates(
            ours(QLearning, steps=steps, **CONSTANT),
            ours(QLearning, steps=steps, learn=lambda: {"progress_bar": True}, **CONSTANT),
            ours(QLearning, steps=steps, learn=checkpoints, **CONSTANT),
            ours(QLearning, partial(make_vec_env, CLIFF, 8), steps, **CONSTANT),
        )
    yield at_most("Cost of a progress bar", 100 * (bare / bar - 1), 20, "%")
    yield at_most("Cost of a checkpoint every million steps", 100 * (bare / saving - 1), 20, "%")
    yield versus("make_vec_env, with 8 Monitors", monitored, "one bare environment", bare)


class Onlooker(BaseCallback):
    def _on_step(self):
        return True


@case
def stepwise():
    def unknown():
        return gym.Wrapper(gym.make("FrozenLake-v1"))

    for work, venv, learn in (
        ("Blackjack", DummyVecEnv([partial(gym.make, "Blackjack-v1")]), dict),
        ("A wrapped FrozenLake", DummyVecEnv([unknown]), dict),
        ("Eight of them", DummyVecEnv([unknown] * 8), dict),
        ("One under VecMonitor", VecMonitor(DummyVecEnv([unknown])), dict),
        ("Two under SubprocVecEnv", SubprocVecEnv([unknown] * 2), dict),
        (
            "The cliff, with a user's callback",
            DummyVecEnv([partial(gym.make, CLIFF)]),
            lambda: {"callback": Onlooker()},
        ),
    ):
        steps = 20_000
        loop = partial(peers.textbook_q_learning_on_vec_env, venv, steps, ALPHA, EPSILON, GAMMA)
        own, peer = rates(
            ours(QLearning, lambda venv=venv: venv, steps, learn, **CONSTANT),
            lambda seed, loop=loop, steps=steps: (partial(loop, seed), steps),
        )
        venv.close()
        yield versus(work, own, "textbook", peer, 1)


FIRST_LEARN = f"""
import time
from rlnotes_agents import QLearning
started = time.perf_counter()
QLearning(env="{CLIFF}").learn(1000)
print(time.perf_counter() - started)
"""
IMPORT = """
import time, gymnasium
started = time.perf_counter()
import rlnotes_envs
print(time.perf_counter() - started)
"""
BILLION_STEPS = f"""
import psutil, threading, time
from rlnotes_agents import QLearning
model = QLearning(env="{CLIFF}").learn(1000)
process = psutil.Process()
before = peak = process.memory_info().rss
run = threading.Thread(target=model.learn, args=(1e9,))
run.start()
while run.is_alive():
    peak = max(peak, process.memory_info().rss)
    time.sleep(0.001)
print((peak - before) / 1e6)
"""


@case
def waiting():
    with tempfile.TemporaryDirectory() as folder:
        own_cache = os.environ | {"NUMBA_CACHE_DIR": folder}
        yield at_most("The first learn(1000), cold cache", in_new_process(FIRST_LEARN, own_cache), 5, " s")
        yield at_most("The first learn(1000), warm cache", in_new_process(FIRST_LEARN, own_cache), 0.3, " s")
    yield at_most("import rlnotes_envs", 1000 * in_new_process(IMPORT), 50, " ms")
    started = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("rlnotes"), "--help"], capture_output=True, check=True)
    yield at_most("rlnotes --help", time.perf_counter() - started, 0.5, " s")
    yield at_most("Memory added by a billion steps", in_new_process(BILLION_STEPS), 100, " MB")
