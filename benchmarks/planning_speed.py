"""Value iteration beside sweeps in SciPy, and how planning and exact scores grow with the map."""

import time
from functools import partial

import gymnasium as gym
import numpy as np

from benchmarks.measuring import at_most, case, in_new_process, rates, versus
from rlnotes_agents import PolicyIteration, QLearning, SarsaLambda, ValueIteration, evaluate_exact

GRID, GAMMA, TOLERANCE = "rlnotes/GridWorld-v0", 0.99, 1e-8


def walled_map(side, seed=0):
    cells = np.random.default_rng(seed).choice(list(".#"), p=[0.85, 0.15], size=(side, side))
    cells[:3, :3] = cells[-3:, -3:] = "."
    cells[0, 0], cells[-1, -1] = "S", "G"
    return ["".join(row) for row in cells]


def scipy_sweeps(mdp):
    """With a block of rows for each action, which makes the maximum several times quicker."""
    order = np.arange(mdp.legal.size).reshape(mdp.legal.shape).T.ravel()
    matrix, rewards = GAMMA * mdp.transition_matrix[order], mdp.expected_rewards.T.ravel()

    def solve():
        values = np.zeros(mdp.n_states)
        while True:
            before, values = values, (matrix @ values + rewards).reshape(mdp.n_actions, -1).max(axis=0)
            if abs(values - before).max() <= TOLERANCE:
                return values

    return solve


@case
def value_iteration():
    for side, settings in ((300, {}), (300, {"slip": 0.2}), (300, {"step_reward": -0.01, "slip": 0.2})):
        env = gym.make(GRID, layout=walled_map(side), **settings)
        solve = scipy_sweeps(env.unwrapped.mdp)

        def ours(env=env):
            return ValueIteration(env=env, gamma=GAMMA).learn()

        np.testing.assert_allclose(ours().state_values(), solve(), atol=TOLERANCE / (1 - GAMMA))
        own, peer = rates(lambda seed: (ours, 1e6), lambda seed, solve=solve: (solve, 1e6), rounds=3)
        work = f"{side}×{side}, {settings}, in {1e6 / own:.2f} s against {1e6 / peer:.2f} s"
        yield versus(work, own, "SciPy", peer, 2)._replace(ours="", peer="SciPy")


def serpentine(side):
    """One way that winds through every second row, for an odd side."""
    rows = [["."] * side if row % 2 == 0 else ["#"] * side for row in range(side)]
    for row in range(1, side, 2):
        rows[row][-1 if row % 4 == 1 else 0] = "."
    rows[0][0], rows[-1][-1 if side % 4 == 1 else 0] = "S", "G"
    return ["".join(row) for row in rows]


@case
def exact_scores():
    sides = (101, 317, 563)

    def scoring(side, slip, is_planned):
        env = gym.make(GRID, layout=serpentine(side), step_reward=-1, slip=slip)
        model = ValueIteration(env=env).learn() if is_planned else QLearning(env=env)
        # An answer is remembered, so each round asks at another discount.
        gamma = GAMMA - 1e-4 * is_planned
        return lambda seed: (partial(evaluate_exact, model, env, gamma - 1e-6 * seed, is_planned), side**2)

    for name, slip, is_planned in (
        ("a plan", 0, True),
        ("a plan, slip=0.2", 0.2, True),
        ("a random walk", 0, False),
    ):
        speeds = rates(*(scoring(side, slip, is_planned) for side in sides), rounds=3)
        times = ", ".join(
            f"{side}: {side**2 / speed:.2f} s" for side, speed in zip(sides, speeds, strict=True)
        )
        work = f"evaluate_exact of {name} on serpentines ({times}), a cell of 563 over one of 101"
        yield at_most(work, speeds[0] / speeds[-1], 2, "×")


@case
def policy_iteration():
    for settings in ({}, {"step_reward": -1, "slip": 0.2}):
        envs = [gym.make(GRID, layout=walled_map(side), **settings) for side in (100, 200)]
        smaller, larger = rates(
            *(lambda seed, env=env: (PolicyIteration(env=env).learn, 1) for env in envs), rounds=3
        )
        # A sparse solve on a grid of n cells takes about n^1.5.
        yield at_most(f"200×200 in {1 / larger:.2f} s, over 100×100, {settings}", smaller / larger, 8, "×")


SOLVE_LARGE_MAP = """
import gymnasium as gym
from benchmarks.planning_speed import GRID, ValueIteration, walled_map
model = ValueIteration(env=gym.make(GRID, layout=walled_map(1000), slip={slip})).learn()
assert model.state_values()[0] > 0
print(next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM")) / 1e3)
"""


@case
def large_map():
    for slip in (0, 0.2):
        started = time.perf_counter()
        peak = in_new_process(SOLVE_LARGE_MAP.format(slip=slip))
        yield at_most(
            f"1000×1000, slip={slip}, solved in {time.perf_counter() - started:.0f} s", peak, 1000, " MB"
        )
    maps = {side: walled_map(side) for side in (100, 300, 1000)}
    smaller, larger = rates(
        *(
            lambda seed, side=side: (partial(gym.make, GRID, layout=maps[side]), side**2)
            for side in (300, 1000)
        )
    )
    yield at_most("Time to build a cell, 1000×1000 over 300×300", smaller / larger, 2, "×")

    def traces(side):
        env = gym.make(GRID, layout=maps[side], step_reward=-1)
        return lambda seed: (partial(SarsaLambda(env=env, seed=seed).learn, 5e6), 5e6)

    smaller, larger = rates(traces(100), traces(1000))
    yield at_most("SarsaLambda's step, 1000×1000 over 100×100", smaller / larger, 2, "×")
