"""Any countable observation with no wrapper, and advice that works for the rest."""

import copy
import itertools
import re

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.evaluation import evaluate_policy

import rlnotes_envs
from rlnotes_agents import DoubleQLearning, DynaQ, MonteCarlo, QLearning, SarsaLambda
from rlnotes_agents.common.envs.vec_env import batched
from rlnotes_agents.common.tables import policy
from rlnotes_agents.common.tables.rows import UNSEEN, Rows, SparseRows, is_countable
from tests.helpers import CLIFF, Recorder

BOARD = spaces.Box(0, 2, (12, 12), np.int8)
IMAGE = spaces.Box(0, 255, (7, 7, 3), np.uint8)
NESTED = spaces.Dict(
    at=spaces.Box(-1, 1, (2,), np.int32),
    has=spaces.Tuple([spaces.Discrete(2, start=3), spaces.Dict(key=spaces.MultiBinary(1))]),
)


class Quiz(gym.Env):
    """Shows one of four observations, and pays 1 for its number."""

    action_space = spaces.Discrete(4)

    def __init__(self, space):
        self.observation_space = space = copy.deepcopy(space)
        space.seed(0)
        self.cards = []
        while len(self.cards) < 4:
            card = space.sample()
            if not any(data_equivalence(card, other) for other in self.cards):
                self.cards.append(card)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.answer = self.np_random.integers(4)
        return self.cards[self.answer], {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.cards[self.answer], float(np.all(action == self.answer)), True, False, {}


@pytest.mark.parametrize(
    ("space", "n_rows"),
    [
        (spaces.Box(0, 11, (2,), np.int64), 144),
        (spaces.Box(-3, 3, (), np.int16), 7),
        (spaces.Box(0, 1, (2, 2), np.bool_), 16),
        (spaces.Dict(agent=spaces.Box(0, 4, (2,), int), door=spaces.Discrete(2)), 50),
        (NESTED, 36),
        (BOARD, None),
        (IMAGE, None),
        (spaces.Box(-np.inf, np.inf, (2,), np.int64), None),
        (spaces.Discrete(10**12), None),
    ],
)
def test_a_countable_space_is_learned_saved_and_evaluated(space, n_rows):
    env = Quiz(space)
    QLearning(env=env, epsilon=1, seed=0).learn(200, Recorder()).save("quiz")
    model = QLearning.load("quiz", env)
    assert model.policy.is_sparse if n_rows is None else len(model.q_table) == n_rows
    assert [model.predict(card, deterministic=True)[0] for card in env.cards] == [0, 1, 2, 3]
    assert evaluate_policy(model.learn(10), model.get_env(), 8, warn=False) == (1, 0)


def test_nested_rows_count_the_observations_in_order():
    observations = [
        {"at": np.array([x, y]), "has": (number, {"key": np.array([key])})}
        for x, y, number, key in itertools.product((-1, 0, 1), (-1, 0, 1), (3, 4), (0, 1))
    ]
    rows = Rows(NESTED)
    assert (
        list(map(rows.of_one, observations))
        == rows.of(batched(NESTED, observations)).tolist()
        == [*range(36)]
    )


@given(st.lists(st.tuples(st.integers(-300, 300), st.integers(-300, 300)), min_size=1))
def test_sparse_rows_go_by_first_sight(pairs):
    rows, order = SparseRows(spaces.Box(-300, 301, (2,), int)), list(dict.fromkeys(pairs))
    expected = [1 + order.index(pair) for pair in pairs]
    assert [rows.add(np.array(pair)) for pair in pairs] == rows.of(pairs).tolist() == expected
    assert rows.of_one([301, 301]) == UNSEEN
    with pytest.raises(ValueError, match="not in the observation space"):
        rows.add(np.array([302, 0]))


@pytest.mark.parametrize("agent_class", [QLearning, DoubleQLearning, DynaQ])
def test_a_sparse_table_that_grows_learns_what_a_dense_one_does(agent_class, monkeypatch):
    monkeypatch.setattr(policy, "FIRST_SPARSE_ROWS", 2)
    dense, sparse = (
        agent_class(env=CLIFF, policy_kwargs={"sparse": flag}, initial_q=-3, compiled=False, seed=0).learn(
            300
        )
        for flag in (False, True)
    )
    assert np.array_equal(sparse.q_values(np.arange(48)), dense.q_table)
    dense.set_parameters({"policy": sparse.get_parameters()["policy"]})
    assert np.array_equal(dense.q_values(np.arange(48)), sparse.q_values(np.arange(48)))


@pytest.mark.parametrize("agent_class", [MonteCarlo, SarsaLambda])
def test_a_rules_memory_grows_with_a_sparse_table(agent_class, monkeypatch):
    monkeypatch.setattr(policy, "FIRST_SPARSE_ROWS", 2)
    env = gym.make(CLIFF, max_episode_steps=100)
    model = agent_class(env=env, policy_kwargs={"sparse": True}, compiled=False, seed=0).learn(300)
    assert np.array_equal(model.q_table < 0, model.visits > 0)


def quiz_with_actions(space):
    env = Quiz(spaces.Discrete(4))
    env.action_space = space
    return env


@pytest.mark.parametrize(
    "env",
    [
        Quiz(
            spaces.Dict(image=IMAGE, direction=spaces.Discrete(4), mission=spaces.Text(9))
        ),  # As Minigrid's.
        Quiz(spaces.Dict(speed=spaces.Box(0, 1), gear=spaces.Discrete(9), name=spaces.Text(9))),
        Quiz(spaces.Tuple([spaces.Box(-np.inf, np.inf, (3,)), spaces.Box(2, 2, (1,), int)])),
        Quiz(spaces.Box(0, 1, (40,))),
        Quiz(spaces.Box(-np.inf, np.inf, (4,))),
        quiz_with_actions(spaces.Box(-1, 1)),
        quiz_with_actions(spaces.MultiDiscrete([2, 3], start=[5, -1])),
        quiz_with_actions(spaces.MultiBinary(2)),
    ],
)
def test_the_advice_in_an_error_works_as_it_stands(env):
    with pytest.raises(TypeError) as error:
        QLearning(env=env)
    (code,) = re.findall("`(.+)`", str(error.value))
    wrapped = eval(code, {"env": env, "gymnasium": gym, "numpy": np, "rlnotes_envs": rlnotes_envs})
    assert is_countable(wrapped.observation_space)
    model = QLearning(env=wrapped, epsilon=1, seed=0).learn(200)
    if isinstance(env.action_space, spaces.Discrete):
        assert evaluate_policy(model, model.get_env(), 8, warn=False) == (1, 0)


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_a_mask_in_the_observation_is_obeyed_also_where_it_was_never_seen(dtype):
    space = spaces.Dict(observation=spaces.Discrete(4), action_mask=spaces.Box(0, 1, (4,), dtype))
    env = gym.wrappers.TransformObservation(
        Quiz(spaces.Discrete(4)),
        lambda seen: {"observation": seen, "action_mask": np.array([0, 1, 1, 0], dtype)},
        space,
    )
    model = QLearning(env=env, seed=0).learn(100)
    assert np.flatnonzero(model.visits.sum(axis=0)).tolist() == [1, 2]
    assert model.predict({"observation": 0, "action_mask": np.array([0, 0, 0, 1], dtype)})[0] == 3


@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "Taxi-v4"])
@pytest.mark.parametrize("deterministic", [True, False])
def test_a_predicted_action_goes_straight_into_step(env_id, deterministic):
    env = gym.make(env_id)
    action, _ = QLearning(env=env_id).predict(env.reset(seed=0)[0], deterministic=deterministic)
    assert env.step(action)[0] in env.observation_space
