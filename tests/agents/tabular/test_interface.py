import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from rlnotes_agents import QLearning, Sarsa, SarsaLambda
from rlnotes_agents.common.history import CAPACITY, History
from rlnotes_agents.common.tables.rows import Rows
from tests.helpers import CLIFF, GRID, LINE, MAZE


def with_spaces(observations=None, actions=None):
    env = gym.Wrapper(gym.make(MAZE))
    env.observation_space, env.action_space = (
        observations or env.observation_space,
        actions or env.action_space,
    )
    return env


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: QLearning(env=MAZE, epsilom=0.1), "no argument 'epsilom'. Did you mean 'epsilon'"),
        (lambda: SarsaLambda(env=MAZE, lam=0.1), "Did you mean 'trace_decay'"),
        (lambda: Sarsa(env=MAZE, trace_decay=0.1), "Sarsa has no argument 'trace_decay'"),
        (lambda: QLearning(env=MAZE, learning_rate=2), "learning_rate must be from 0 to 1"),
        (lambda: QLearning(env=MAZE, learning_rate="1/N"), "'auto' or '1/n'"),
        (
            lambda: QLearning(env=MAZE, epsilon=lambda left: left - 0.5),
            "epsilon at progress_remaining=0 must",
        ),
        (lambda: QLearning(env=MAZE, gamma=1.01), "gamma must be from 0 to 1"),
        (lambda: QLearning(env=MAZE, initial_q=np.zeros(3)), r"shaped \(16, 4\)"),
        (lambda: QLearning(env=MAZE, seed=-1), "seed"),
        (lambda: SarsaLambda(env=MAZE, traces="dutch"), "'replacing' or 'accumulating'"),
        (lambda: QLearning(gym.make(MAZE)), r"QLearning\(env=env\)"),
        (lambda: QLearning(MAZE), r"QLearning\(env=env\)"),
        (lambda: QLearning("MlpPolicy", MAZE), "Use 'TabularPolicy'"),
        (lambda: QLearning(), "needs an environment"),
        (lambda: QLearning(env=gym.make_vec(MAZE, 2)), "make_vec_env"),
        (lambda: QLearning(env="CartPole-v1"), "BinObservations"),
        (lambda: QLearning(env=with_spaces(actions=spaces.Box(0, 1))), "DiscretizeAction"),
        (lambda: QLearning(env=with_spaces(spaces.Discrete(2**31), spaces.Discrete(10**6))), "GB.*sparse"),
        (lambda: QLearning(env=with_spaces(spaces.Discrete(2))).learn(500), "not in the observation space"),
        (lambda: QLearning(env=MAZE).learn(), "either total_timesteps or total_episodes"),
        (lambda: QLearning(env=MAZE).learn(5, total_episodes=5), "not both"),
        (lambda: QLearning(env=MAZE).learn(episodes=5), "Did you mean 'total_episodes'"),
        (lambda: QLearning(env=MAZE).learn(5, "oops"), "callback must be"),
        (lambda: QLearning(env=MAZE, epsilon=lambda episode: 1 / episode), "progress remaining"),
        (lambda: gym.make(GRID, slippery=0.1), "Did you mean 'slip'"),
        (lambda: QLearning(env=MAZE).learn(-5), "total_timesteps"),
        (lambda: QLearning(env=MAZE).predict(16), "not in the observation space"),
        (lambda: QLearning(env=MAZE).predict(gym.make(MAZE).reset()), "Unpack"),
        (lambda: QLearning(env=MAZE).predict(0, action_masks=[0] * 4), "forbids every action"),
        (lambda: QLearning(env=MAZE).predict(0, action_masks=[1] * 3), "must be shaped"),
        (lambda: QLearning(env=MAZE).set_env(gym.make(CLIFF)), "spaces do not match"),
        (lambda: QLearning(env="Taxi-v4").arrows(), "need a grid"),
    ],
)
def test_bad_input_names_the_cause_and_the_remedy(attempt, message):
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        attempt()


def test_one_observation_or_a_batch():
    model = QLearning(env=LINE, initial_q=np.arange(12).reshape(6, 2) % 3, epsilon=0.2)
    assert model.predict(1, deterministic=True)[0].shape == ()
    assert model.predict([0, 1, 2], deterministic=True)[0].tolist() == [1, 0, 1]
    assert model.predict([0, 1], deterministic=True, action_masks=[[1, 0], [0, 1]])[0].tolist() == [0, 1]
    assert model.q_values(1).tolist() == [2, 0]
    assert model.action_probabilities([0, 1]) == pytest.approx(np.array([[0.1, 0.9], [0.9, 0.1]]))
    assert model.predict(np.zeros(20_000, int))[0].mean() == pytest.approx(0.9, abs=0.01)


def test_arrows():
    model = QLearning(env=gym.make(GRID, layout=["S#G", "..."]), seed=0).learn(5000)
    assert model.arrows() == "↓ # G\n→ → ↑"
    lake = QLearning(env=gym.make("FrozenLake-v1", desc=["SH", "FG"], is_slippery=False), seed=0).learn(5000)
    assert lake.arrows() == "↓ H\n→ G"


def test_predicting_and_global_generators_have_no_part_in_a_run():
    def global_states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    before = global_states()
    asked, quiet = (Sarsa(env=CLIFF, seed=0).learn(500) for _ in range(2))
    asked.predict(np.arange(48))
    asked.save("model")
    Sarsa.load("model", CLIFF)
    tables = [model.learn(500, reset_num_timesteps=False).q_table for model in (asked, quiet)]
    assert np.array_equal(*tables)
    assert global_states() == before


def test_seeds_matter_and_no_seed_is_no_fixed_seed():
    tables = [QLearning(env=CLIFF, seed=seed).learn(500).q_table.tobytes() for seed in (0, 1, None, None)]
    assert len(set(tables)) == 4


def test_parameters_and_environments_can_be_swapped():
    teacher, pupil = QLearning(env=CLIFF, seed=0).learn(50_000), Sarsa(env=CLIFF)
    pupil.set_parameters(teacher.get_parameters())
    assert np.array_equal(pupil.q_table, teacher.q_table)
    assert not np.shares_memory(pupil.q_table, teacher.q_table)
    with pytest.raises(ValueError, match="finite"):
        pupil.q_table = np.full((48, 4), np.nan)
    pupil.set_env(gym.make(CLIFF, max_episode_steps=3))
    assert set(pupil.learn(30, reset_num_timesteps=False).history.lengths) == {3}


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(-3, 3)), min_size=1, max_size=4))
def test_rows_count_the_observations_in_order(parts):
    sizes, starts = np.array(parts).T
    observations = np.array(list(np.ndindex(*sizes))) + starts
    flat = Rows(spaces.MultiDiscrete(sizes, start=starts))
    tupled = Rows(spaces.Tuple([spaces.Discrete(size, start=start) for size, start in parts]))
    expected = list(range(len(observations)))
    assert flat.of(observations).tolist() == [flat.of_one(each) for each in observations] == expected
    assert (
        tupled.of(tuple(observations.T)).tolist()
        == [tupled.of_one(tuple(each)) for each in observations]
        == expected
    )


def test_history_keeps_the_latest_million_and_never_changes_what_it_gave_out():
    history = History()
    history.extend([0.0], [0], [0])
    early = history.returns
    for first in range(1, 3_500_001, 700_000):
        numbers = np.arange(first, first + 700_000)
        history.extend(numbers, numbers, numbers)
    history.append(3_500_001, 3_500_001, 3_500_001)
    assert np.array_equal(history.timesteps, np.arange(3_500_002 - CAPACITY, 3_500_002))
    assert early.tolist() == [0]
