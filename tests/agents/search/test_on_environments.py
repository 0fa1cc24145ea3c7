"""MCTS on environments that have no model, by stepping copies of them."""

import copy
import random
import threading

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils import EzPickle
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from rlnotes_agents import MCTS

MODULES_GENERATOR = np.random.default_rng(0)


class Coin(gym.Env):
    """Guess a coin. Action 3 declines for 0.25; a right guess pays 1, and a wrong one −1."""

    action_space, observation_space = gym.spaces.Discrete(3, start=1), gym.spaces.Discrete(2)

    def __init__(self, source="own"):
        self.source, self.n_steps = source, 0
        self.torchs, self.bound = torch.Generator(), random.Random(0).random

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.n_steps += 1
        draw = {
            "own": self.np_random.random,
            "python": random.random,
            "numpy": np.random.random,
            "module": MODULES_GENERATOR.random,
            "bound": self.bound,
            "torch": lambda: torch.rand(()),
            "own torch": lambda: torch.rand((), generator=self.torchs),
        }[self.source]
        return 1, 0.25 if action == 3 else 1.0 if (draw() < 0.5) == (action == 1) else -1.0, True, False, {}


class SeenCoin(Coin):
    """The first step shows the coin, which the second must name. Action 3 is masked."""

    def step(self, action):
        self.n_steps += 1
        if self.n_steps % 2:
            self.coin = int(self.np_random.integers(2))
            return self.coin, 0.0, False, False, {"action_mask": np.array([1, 1, 0], np.int8)}
        return 0, {self.coin + 1: 1.0, 3: 100.0}.get(action, 0.0), True, False, {}


@pytest.mark.parametrize("source", ["own", "python", "numpy", "module", "bound", "torch", "own torch"])
def test_it_neither_touches_the_environment_nor_sees_its_next_draw(source):
    def generators():
        return (
            [each.bit_generator.state for each in (env.np_random, MODULES_GENERATOR)],
            [each.getstate() for each in (random, env.bound.__self__)],
            [each.get_state().tolist() for each in (torch.default_generator, env.torchs)],
            np.random.get_state()[1].tolist(),  # noqa: NPY002
        )

    env = Coin(source)
    model, found = MCTS(env=env, n_simulations=300, seed=0), []
    for seed in (1, 2):
        random.seed(seed)
        env.torchs.manual_seed(seed)
        observation, _ = env.reset(seed=seed)
        before = generators()
        found.append(model.q_values(observation))
        assert (generators(), env.n_steps) == (before, 0)
    assert np.array_equal(*found)
    result = model.search(observation)
    assert (abs(result.values[:2]) < 3 / np.sqrt(result.visits[:2])).all()  # Three standard errors from 0
    assert env.step(model.predict(observation, deterministic=True)[0])[1] == 0.25


class Counter(Coin):
    """Action a adds a to the count, by a closure. The count is the reward, and the second step the last."""

    def __init__(self):
        self.count = self.n_steps = 0
        self.moves = (lambda: self.add(1), lambda own=self: own.add(2), lambda: self.add(3))

    def add(self, amount):
        self.count += amount

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        self.moves[action - 1]()
        self.n_steps += 1
        return 0, self.count, self.n_steps == 2, False, {}


def test_a_function_that_names_the_environment_works_on_the_copy():
    counter, script = Counter(), {}
    exec("shaped = lambda reward: reward + 10 * env.unwrapped.count", script)
    env = script["env"] = gym.wrappers.TransformReward(counter, script["shaped"])
    model = MCTS(env=env, n_simulations=10, gamma=0, compiled=False)
    assert model.q_values(env.reset()[0]).tolist() == [11, 22, 33]
    assert model.q_values(env.step(2)[0]).tolist() == [33, 44, 55]
    assert counter.count == 2
    MCTS(env=counter)
    assert counter.reset(0) == (0, {})


def test_a_mask_that_is_unknown_or_empty_is_an_error():
    class Stuck(Coin):
        def step(self, action):
            return 0, 0.0, False, False, {"action_mask": np.zeros(3, np.int8)}

    observation, _ = (env := Stuck()).reset()
    model = MCTS(env=env, compiled=False)
    with pytest.raises(ValueError, match="Make the agent first"):
        model.predict(observation)
    with pytest.raises(ValueError, match="allowed no action"):
        model.predict(env.reset()[0])


def test_each_outcome_has_its_own_node_and_masks_hold_in_the_tree():
    env = SeenCoin()
    found = MCTS(env=env, n_simulations=600, exploration=1.4, gamma=1, seed=0).search(env.reset(seed=0)[0])
    assert 0.8 < found.values.max() <= 1


@pytest.mark.parametrize("compiled", [True, False])
def test_it_balances_the_pole_with_no_training(compiled):
    env = gym.make("CartPole-v1", max_episode_steps=60 if compiled else 3)
    model = MCTS(env=env, n_simulations=20, seed=0, compiled=compiled)
    assert evaluate_policy(model, Monitor(env), 1)[0] == env.spec.max_episode_steps


def test_only_the_latest_observation_is_searched():
    env = gym.make("CartPole-v1")
    model = MCTS(env=env, n_simulations=5, seed=0)
    with pytest.raises(ValueError, match="not the latest"):
        model.predict(np.zeros(4))
    first, _ = env.reset(seed=0)
    second, *_ = env.step(model.predict(first)[0])
    with pytest.raises(ValueError, match="not the latest"):
        model.predict(first)
    twin = copy.deepcopy(env)
    twin.step(0)
    assert model.predict(second)[0] in (0, 1)


def test_a_wrapper_counts_and_a_monitor_hears_nothing_of_the_search():
    env = Monitor(gym.wrappers.TransformReward(Coin(), lambda reward: 4 * reward), "episodes")
    assert MCTS(env=env, seed=0).q_values(env.reset(seed=0)[0])[2] == 1
    env.close()
    assert env.get_total_steps() == 0


def test_it_plays_in_learn_and_needs_its_environment_after_a_load():
    model = MCTS(env=gym.make("CartPole-v1", max_episode_steps=4), n_simulations=3, seed=0).learn(8)
    assert model.history.returns.tolist() == [4, 4]
    model.save("model")
    with pytest.raises(ValueError, match="Pass one to load"):
        MCTS.load("model").predict(np.zeros(4))
    loaded = MCTS.load("model", env := gym.make("CartPole-v1"))
    assert loaded.predict(env.reset()[0])[0] in (0, 1)


def test_what_cannot_be_copied_says_why():
    class Rebuilt(Coin, EzPickle):
        pass

    locked = Coin()
    locked.lock = threading.Lock()
    for env, reason in (
        ("Pendulum-v1", "not Discrete"),
        (Rebuilt(), "loses its state"),
        (locked, "cannot be copied"),
    ):
        with pytest.raises(ValueError, match=f"cannot plan.*{reason}"):
            MCTS(env=env)
