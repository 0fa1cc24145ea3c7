"""The deep agents' speed, through `learn`, beside SB3, SBX and rejax."""

import os
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback, EveryNTimesteps
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import FakeImageEnv
from stable_baselines3.common.evaluation import evaluate_policy

from benchmarks.measuring import Result, at_most, case, in_new_process, rates, versus
from rlnotes_agents import DQN, REINFORCE, AdvantageActorCritic, PrioritizedReplayBuffer
from rlnotes_agents.common.threads import torch_threads

CARTPOLE = "CartPole-v1"
SMALL = {
    "target_update_interval": 128,
    "learning_starts": 100,
    "train_freq": 4,
    "batch_size": 32,
    "policy_kwargs": {"net_arch": [64, 64]},
}
# RL Zoo's tuned settings for CartPole.
ZOO = {
    "learning_rate": 0.0023,
    "batch_size": 64,
    "buffer_size": 100_000,
    "learning_starts": 1000,
    "target_update_interval": 10,
    "train_freq": 256,
    "gradient_steps": 128,
    "exploration_fraction": 0.16,
    "exploration_final_eps": 0.04,
    "policy_kwargs": {"net_arch": [256, 256]},
}
EXPLORING_LITTLE = {"exploration_initial_eps": 0.05, "exploration_final_eps": 0.05}
ALL_ON = {"double": True, "dueling": True, "prioritized": True}


class SoftDQN(DQN):
    """A user's own loss."""

    def targets(self, batch):
        soft_values = 0.1 * (self.q_net_target(batch.next_observations) / 0.1).logsumexp(1, keepdim=True)
        return batch.rewards + batch.discounts * soft_values


def going_on(agent_class, steps, env=CARTPOLE, policy="MlpPolicy", threads=None, **settings):
    """One agent, which each round trains for `steps` more. The round of warm-up gets it past its start."""
    model = agent_class(policy, env, seed=0, **settings)

    def work():
        with torch_threads(threads or torch.get_num_threads()):
            model.learn(steps, reset_num_timesteps=False)

    return lambda seed: (work, steps)


def on_each_thread_count(agent_class, steps, make_env=lambda: CARTPOLE, **settings):
    return [going_on(agent_class, steps, make_env(), threads=threads, **settings) for threads in (1, 2)]


@case
def dqn():
    import sbx

    settings = SMALL | EXPLORING_LITTLE
    own, all_on, soft, plain, jax, *stock = rates(
        going_on(DQN, 20_000, **settings),
        going_on(DQN, 20_000, **settings | ALL_ON),
        going_on(SoftDQN, 20_000, **settings),
        going_on(DQN, 2000, compiled=False, **settings),
        going_on(sbx.DQN, 2000, **settings),
        *on_each_thread_count(sb3.DQN, 2000, **settings),
    )
    yield versus("DQN, 64×64", own, "SB3", max(stock), 12)
    yield versus("DQN, 64×64", own, "SBX", jax, 12)
    yield versus("A user's own loss", soft, "plain", own, 0.8)
    yield versus("compiled=False", plain, "SB3", max(stock))
    yield versus("All three switches on", all_on, "plain", own, 0.6)

    settings = ZOO | EXPLORING_LITTLE
    own, all_on, jax, *stock = rates(
        going_on(DQN, 2048, **settings),
        going_on(DQN, 2048, **settings | ALL_ON),
        going_on(sbx.DQN, 2048, **settings),
        *on_each_thread_count(sb3.DQN, 1280, **settings),
    )
    yield versus("DQN, RL Zoo's settings", own, "SB3", max(stock), 3)
    yield versus("DQN, RL Zoo's settings", own, "SBX", jax, 1.5)
    yield versus("All three switches on", all_on, "plain", own, 0.6)


@case
def dqn_beside_rejax():
    """rejax steps its own CartPole, in JAX. Ours steps Gymnasium's."""
    python = os.environ.get("REJAX_PYTHON", ".venv/rejax/bin/python")
    command, pipe = [python, Path(__file__).with_name("rejax_peer.py")], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as peer:

        def run_peer(seed):
            print(seed, file=peer.stdin, flush=True)
            assert int(peer.stdout.readline()) == 40_000

        settings = SMALL | EXPLORING_LITTLE | {"train_freq": 1, "buffer_size": 5000}
        own, rejax = rates(
            going_on(DQN, 40_000, make_vec_env(CARTPOLE, 4), **settings),
            lambda seed: (partial(run_peer, seed), 40_000),
        )
    yield versus("DQN, four environments, an update for each step", own, "rejax", rejax, 0.7)


FIRST_UPDATES = """
import time
from rlnotes_agents import DQN

started = time.perf_counter()
DQN(env="CartPole-v1").learn({steps})
print(time.perf_counter() - started)
"""


@case
def deep_waiting():
    in_new_process(FIRST_UPDATES.format(steps=2000))
    first, captured = (
        statistics.median(in_new_process(FIRST_UPDATES.format(steps=n)) for _ in range(3))
        for n in (1004, 1500)
    )
    yield at_most("A new process, from building a DQN to its first update", first, 2, " s")
    yield Result("The same, until updates run captured", "", "", f"{captured:.2f} s", "", None)


@case
def policy_gradients():
    own, reinforce, *stock = rates(
        going_on(AdvantageActorCritic, 20_000, n_steps=5),
        going_on(REINFORCE, 20_000),
        *on_each_thread_count(sb3.A2C, 1500),
    )
    yield versus("AdvantageActorCritic, 5 steps an update", own, "SB3's A2C", max(stock), 12)
    yield versus("REINFORCE", reinforce, "our actor-critic", own, 1)


@case
def deep_cnn_and_vec_env():
    replay = SMALL | EXPLORING_LITTLE | {"buffer_size": 1000, "policy_kwargs": {}}
    for work, policy, make_env, steps in (
        ("a CNN on 84×84", "CnnPolicy", FakeImageEnv, 120),
        ("eight environments", "MlpPolicy", partial(make_vec_env, CARTPOLE, 8), 8000),
    ):
        for own_class, stock_class, settings in (
            (DQN, sb3.DQN, replay),
            (AdvantageActorCritic, sb3.A2C, {"n_steps": 5}),
        ):
            own, *stock = rates(
                going_on(own_class, steps, make_env(), policy, **settings),
                *on_each_thread_count(stock_class, steps, make_env, policy=policy, **settings),
                rounds=3,
            )
            yield versus(f"{own_class.__name__}, {work}", own, "SB3", max(stock), 1)


@case
def prioritized_sampling():
    def drawing(size):
        buffer, rng = (
            PrioritizedReplayBuffer(size, spaces.Box(0, 1, (4,)), spaces.Discrete(2)),
            np.random.default_rng(0),
        )
        buffer.full = True
        buffer.update_priorities(np.arange(size), rng.exponential(size=size))
        return lambda seed: (lambda: [buffer.draw(32, rng) for _ in range(5000)], 5000)

    small, large = rates(drawing(10_000), drawing(1_000_000))
    yield at_most("Drawing 32 from a million priorities, against ten thousand", small / large, 2, "×")


class StopWhenSolved(BaseCallback):
    def __init__(self):
        super().__init__()
        self.venv, self.seconds_evaluating, self.is_solved = (
            make_vec_env(CARTPOLE, 10, seed=10_000),
            0.0,
            False,
        )

    def _on_step(self):
        started = time.perf_counter()
        self.is_solved = evaluate_policy(self.model, self.venv, 10)[0] >= 475
        self.seconds_evaluating += time.perf_counter() - started
        return not self.is_solved


def seconds_to_solve(agent_class, seed, **settings):
    """A run of 50,000 steps, until an evaluation reaches 475. One that never does counts as endless."""
    stop, started = StopWhenSolved(), time.perf_counter()
    agent_class("MlpPolicy", CARTPOLE, seed=seed, **settings).learn(50_000, EveryNTimesteps(2500, stop))
    return time.perf_counter() - started - stop.seconds_evaluating if stop.is_solved else np.inf


@case
def cartpole_solved():
    with torch_threads(1):
        DQN(env=CARTPOLE).learn(2000)
        times = [(seconds_to_solve(DQN, seed), seconds_to_solve(sb3.DQN, seed, **ZOO)) for seed in range(5)]
    own, stock = map(statistics.median, zip(*times, strict=True))
    peer = f"SB3 with RL Zoo's settings: {stock:.1f} s"
    yield Result(
        "CartPole solved", f"{own:.1f} s", peer, f"{stock / own:.1f}×", "≥ 15×", bool(stock / own >= 15)
    )
