import copy
import pickle

import gymnasium as gym
import numpy as np
import pyspiel
import pytest
from pettingzoo.classic.connect_four import connect_four
from pettingzoo.classic.rps import rps
from pettingzoo.classic.tictactoe import tictactoe

from rlnotes_agents import arena
from rlnotes_envs import register_game
from rlnotes_envs.games import ONGOING, ConnectFour, as_rules
from rlnotes_envs.games.game_env import GameEnv


class MaskInInfo(tictactoe.raw_env):
    def observe(self, agent):
        self.infos[agent] = {"action_mask": (seen := super().observe(agent))["action_mask"]}
        return {"observation": seen["observation"]}


class Shuffled(tictactoe.raw_env):
    def reset(self, seed=None, options=None):
        super().reset()
        self.step(seed % 9)


class Generous(tictactoe.raw_env):
    def step(self, action):
        super().step(action)
        self.rewards = dict.fromkeys(self.agents, 1)


def play_out(env, seed):
    rng, (observation, info), steps = np.random.default_rng(seed), env.reset(seed=seed), []
    while True:
        assert observation in env.observation_space
        observation, reward, ended, _, info = env.step(rng.choice(np.flatnonzero(info["action_mask"])))
        steps.append((observation.tolist(), reward))
        if ended:
            return steps


@pytest.mark.parametrize(
    "name", ["hex(board_size=3)", "dots_and_boxes", "pig(winscore=10)", "einstein_wurfelt_nicht", "antichess"]
)
@pytest.mark.parametrize("plays", ["first", "second"])
def test_an_open_spiel_game_pays_what_open_spiel_does_and_follows_the_seed(name, plays):
    register_game("spiel/Game-v0", game := pyspiel.load_game(name))
    env = gym.make("spiel/Game-v0", plays=plays)
    steps, state = play_out(env, 0), game.new_initial_state()
    for move in env.unwrapped.playthrough.moves:
        state.apply_action(move)
    side = env.unwrapped.side
    assert steps[-1] == ([*state.observation_tensor(side), side], state.returns()[side])
    assert play_out(pickle.loads(pickle.dumps(env)), 0) == steps != play_out(env, 1)


def test_dice_are_fair():
    env = GameEnv(pyspiel.load_game("pig"))
    env.reset(seed=0)
    faces = []
    for _ in range(1200):
        env.reset()
        env.step(0)
        faces.append(env.playthrough.moves[1])
    assert np.bincount(faces) / 1200 == pytest.approx([1 / 6] * 6, abs=0.04)


def test_a_petting_zoo_game_that_a_copy_would_reset_agrees_with_ours_in_any_order():
    theirs, ours, rng = as_rules(connect_four.env), as_rules(ConnectFour), np.random.default_rng(0)
    pairs = []
    for _ in range(4):
        pair = theirs.start(), ours.start()
        while ours.result(pair[1]) == ONGOING:
            action = int(rng.choice(ours.legal_actions(pair[1])))
            pairs.append(pair := (theirs.after(pair[0], action), ours.after(pair[1], action)))
    for index in rng.permutation(len(pairs)):
        their_state, our_state = pairs[index]
        assert theirs.result_for(their_state, 0) == ours.result_for(our_state, 0)
        assert theirs.text(their_state) == ours.text(our_state)
        assert ours.result(our_state) != ONGOING or theirs.legal_actions(their_state) == ours.legal_actions(
            our_state
        )


@pytest.mark.parametrize("make", [tictactoe.env, MaskInInfo])
def test_a_petting_zoo_game_is_an_environment_and_an_arena(make):
    register_game("zoo/Game-v0", make)
    env = gym.make("zoo/Game-v0", opponent=lambda board, mask: mask.argmax(), render_mode="ansi")
    env.reset()
    assert env.step(4)[4]["action_mask"].tolist() == [0, 1, 1, 1, 0, 1, 1, 1, 1]
    twin = copy.deepcopy(env)
    assert [twin.step(action)[1:3] for action in (2, 6)] == [(0, False), (1, True)]
    assert env.render() == "O . .\n. X .\n. . .\n"
    assert arena("zoo/Game-v0", "random", lambda board: 0, 4, opening_moves=0).wins == 4


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (pyspiel.load_game("kuhn_poker"), "hides information"),
        (pyspiel.load_game("oshi_zumo"), "simultaneous moves"),
        (pyspiel.load_game("catch"), "has 1 player\\."),
        (pyspiel.load_game("pig(players=3)"), "has 3 players"),
        (rps.env, "hides a player's moves"),
        (rps.parallel_env, "simultaneous moves"),
        (Shuffled, "cards or dice"),
        (Generous, "not zero-sum"),
        (tictactoe.env(), "a function that makes"),
        ("hex", "pyspiel.load_game"),
        (lambda: gym.make("CartPole-v1"), "must make a PettingZoo environment"),
    ],
)
def test_another_kind_of_game_is_refused_with_the_reason(game, message):
    with pytest.raises((TypeError, ValueError), match=message):
        register_game("other/Game-v0", game)
