"""The answers that the books give for each task."""

from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.optimize import minimize_scalar
from scipy.stats import chisquare

from rlnotes_agents import QLearning, best_average_reward, optimal_values, policy_values
from rlnotes_envs import BinObservations
from rlnotes_envs.tasks.blackjack import DRAWN, LOST, NATURAL, STATES, Blackjack
from tests.helpers import TASK_IDS


def make(name, **kwargs):
    return gym.make(f"rlnotes/{name}-v0", **kwargs)


def best_from_start(env, gamma):
    return env.unwrapped.mdp.start @ optimal_values(env, gamma)


def test_shortest_paths():
    assert best_from_start(make("WindyGrid"), 1) == pytest.approx(-15)
    assert best_from_start(make("WindyGrid", king_moves=True), 1) == pytest.approx(-7)
    assert best_from_start(make("DynaMaze"), 0.95) == pytest.approx(0.513342, abs=1e-6) == 0.95 ** (14 - 1)


def test_jump_grid():
    env = make("JumpGrid")
    assert policy_values(env, "uniform", 0.9)[:5] == pytest.approx(
        [3.309, 8.789, 4.428, 5.322, 1.492], abs=5e-4
    )
    assert optimal_values(env, 0.9)[:5] == pytest.approx([21.977, 24.419, 21.977, 19.419, 17.477], abs=5e-4)


@pytest.mark.parametrize("n_states", [1, 5, 19])
def test_random_walk(n_states):
    env = make("RandomWalk", n_states=n_states)
    assert policy_values(env, "uniform", 1)[1:-1] == pytest.approx(
        np.arange(1, n_states + 1) / (n_states + 1)
    )
    assert env.reset()[0] == (n_states + 1) / 2


def test_gambler():
    env = make("Gambler")
    assert optimal_values(env, 1)[[25, 50, 75]] == pytest.approx([0.16, 0.4, 0.64])
    assert optimal_values(make("Gambler", p=0.5), 1)[1:100] == pytest.approx(np.arange(1, 100) / 100)
    assert env.unwrapped.mdp.legal[[3, 50, 98]].sum(axis=1).tolist() == [3, 50, 2]
    assert env.unwrapped.P[3][40] == env.unwrapped.P[3][2]


def test_maximization_bias():
    env = make("MaximizationBias")
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 1] + [0] * 8
    assert env.step(7)[1:3] == (0, True)
    rewards = [(env.reset(), env.step(0), env.step(action % 10))[2][1] for action in range(10_000)]
    assert (np.mean(rewards), np.std(rewards)) == pytest.approx((-0.1, 1), abs=0.03)


def test_short_corridor():
    mdp = make("ShortCorridor").unwrapped.mdp
    best = minimize_scalar(lambda p: -policy_values(mdp, [[1 - p, p]] * 2, 1)[0], bounds=(0.05, 0.95))
    assert (best.x, -best.fun) == pytest.approx((0.5858, -11.657), abs=5e-4)


def test_access_control():
    env = make("AccessControl")
    assert best_average_reward(env) == pytest.approx(2.7476, abs=5e-5)
    assert env.reset(seed=0)[0] // 4 == 10
    assert env.unwrapped.P[3][1] == env.unwrapped.P[3][0]


def test_blind_cliffwalk():
    env = make("BlindCliffwalk")
    assert policy_values(env, "uniform", 1)[0] == pytest.approx(2**-10)
    env.reset()
    assert [env.step(step % 2)[1:3] for step in range(10)] == [(0, False)] * 9 + [(1, True)]


def test_blackjack():
    assert best_from_start(make("Blackjack"), 1) == pytest.approx(-0.0431, abs=5e-5)


@pytest.mark.parametrize(("cards", "showing"), [([1, 10], 1), ([1, 4, 6], 1), ([10, 7], 6), ([1, 6], 10)])
@pytest.mark.parametrize("action", [0, 1])
def test_blackjack_steps_as_gymnasiums_does(cards, showing, action):
    theirs, seen = gym.make("Blackjack-v1").unwrapped, Counter()
    theirs.reset(seed=0)
    for _ in range(3000):
        hidden = min(int(theirs.np_random.integers(1, 14)), 10)
        theirs.player, theirs.dealer = list(cards), [showing, hidden]
        before = theirs._get_obs()
        observation, reward, ended, _, _ = theirs.step(action)
        seen[DRAWN + int(reward) if ended else Blackjack.state_of(*observation)] += 1
    state = Blackjack.state_of(*before, natural=cards == [1, 10])
    expected = {to: 3000 * chance for chance, to, _, _ in make("Blackjack").unwrapped.P[state][action]}
    assert (STATES[state][0] == NATURAL) == (cards == [1, 10])
    assert set(seen) <= set(expected) <= set(range(LOST + 3))
    assert chisquare([seen[to] for to in expected], list(expected.values())).pvalue > 0.001


@pytest.mark.parametrize("env_id", TASK_IDS)
def test_every_state_of_an_episode_has_a_picture_and_a_text_of_its_own(env_id):
    env = gym.make(env_id).unwrapped
    _, info = env.reset(seed=0)
    env.action_space.seed(0)
    frames, texts, ended = {env.state: env._paint()}, {env.state: env._as_text()}, False
    for _ in range(10):
        if not ended:
            *_, ended, _, info = env.step(env.action_space.sample(info["action_mask"]))
            frames[env.state], texts[env.state] = env._paint(), env._as_text()
    assert len({frame.tobytes() for frame in frames.values()}) == len(set(texts.values())) == len(frames)
    assert len({frame.shape for frame in frames.values()}) == 1


def test_bins_are_equal_and_the_outer_ones_are_open():
    env = BinObservations(gym.make("MountainCar-v0"), bins=[3, 2], low=[-0.9, -1], high=[0, 1])
    assert [env.observation(each).tolist() for each in ([-5, -0.1], [-0.5, 0.1], [9, 9])] == [
        [0, 0],
        [1, 1],
        [2, 1],
    ]
    with pytest.warns(UserWarning, match="different from the unwrapped"):
        check_env(env, skip_render_check=True)


def test_binning_names_what_is_missing():
    endless = gym.wrappers.NormalizeObservation(gym.make("MountainCar-v0"))
    for env, settings, message in (
        (endless, {}, "Component 0 reaches from -inf to inf"),
        (gym.make("CartPole-v1"), {"bins": [2, 3]}, "one for each of 4"),
        (make("Maze"), {}, "needs Box observations"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            BinObservations(env, **settings)


def test_a_table_learns_to_balance_a_binned_pole():
    model = QLearning(env=BinObservations(gym.make("CartPole-v1"), 6), seed=0).learn(60_000)
    # A random policy lasts 22 steps.
    assert model.history.returns[-30:].mean() > 100


def test_of_several_parts_only_the_real_ones_are_binned():
    env, box = gym.Env(), gym.spaces.Box
    env.observation_space = gym.spaces.Dict(
        at=box(0, 11, (1,), int), action_mask=box(0, 1, (2,)), rest=gym.spaces.Tuple([box(0, 1), box(-9, 0)])
    )
    binned = BinObservations(env, bins=[2, 9])
    seen = binned.observation({"at": [11], "action_mask": [1, 0], "rest": ([0.7], [-1.5])})
    assert seen == {"at": [11], "action_mask": [1, 0], "rest": ([1], [7])}
    assert [part.nvec.tolist() for part in binned.observation_space["rest"]] == [[2], [9]]
