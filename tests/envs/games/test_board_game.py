import copy
import itertools
import pickle
from collections import Counter

import gymnasium as gym
import numpy as np
import pyspiel
import pytest
from gymnasium.utils.env_checker import check_env

from rlnotes_agents import QLearning, arena
from rlnotes_agents.common.envs.games import rules_named
from rlnotes_envs import register_game
from rlnotes_envs.games import LOSS, ONGOING, BoardGame, ConnectFour, Go, Kalah, Othello, TicTacToe, as_rules
from rlnotes_envs.games.game_env import GameEnv
from rlnotes_envs.games.players import perfect_value
from rlnotes_envs.games.trial import try_network_inputs, try_rules, try_symmetries


class Nim(BoardGame):
    """Action a takes a + 1 from the heap. Whoever takes the last one wins."""

    shape, n_actions, pieces = (1, 1), 3, "numbers"

    def __init__(self, heap=10):
        self.heap, self.n_values = heap, [heap + 1, 2]

    def start(self):
        return np.array([self.heap, 0])

    @staticmethod
    def legal_moves(state, mask):
        mask[: state[0]] = True

    @staticmethod
    def play(state, action):
        state[0] -= action + 1
        state[1] ^= 1

    @staticmethod
    def result(state):
        return ONGOING if state[0] else LOSS


class Ring(Nim):
    """A token goes round three places for ever, but for the rule against repeating."""

    n_actions = 1

    @staticmethod
    def legal_moves(state, mask):
        mask[0] = True

    @staticmethod
    def play(state, action):
        state[:] = state[0] % 3 + 1, 1 - state[1]


CALLS = itertools.count()


def lowest(board, mask):
    return mask.argmax()


@pytest.mark.parametrize(
    ("rules", "counts"),
    [(Othello(), [4, 12, 56, 244, 1396, 8200]), (Kalah(), [6, 35, 185, 942, 4690, 23_233])],
)
def test_the_counts_of_move_sequences(rules, counts):
    layer, found = [rules.start()], []
    for depth in range(6):
        moves = [
            (state, action)
            for state in layer
            if rules.result(state) == ONGOING
            for action in rules.legal_actions(state)
        ]
        found.append(len(moves))
        layer = [rules.after(*move) for move in moves if depth < 5]
    assert found == counts


@pytest.mark.parametrize(
    ("rules", "name", "n_games"), [(Othello(), "othello", 30), (Kalah(), "mancala", 200)]
)
def test_random_games_agree_with_open_spiel(rules, name, n_games):
    rng, peer, n_special = np.random.default_rng(0), pyspiel.load_game(name), 0
    for _ in range(n_games):
        theirs, state = peer.new_initial_state(), rules.start()
        while not theirs.is_terminal():
            mover = theirs.current_player()
            offset = 1 + 7 * mover if name == "mancala" else 0
            assert (rules.result(state), rules.mover(state)) == (ONGOING, mover)
            assert [action + offset for action in rules.legal_actions(state)] == theirs.legal_actions()
            rules.play(state, action := int(rules.random_move(state, rng.random())))
            theirs.apply_action(action + offset)
            tensor = np.array(theirs.observation_tensor(0))
            board = np.roll(tensor[:14], -1) if name == "mancala" else tensor.reshape(3, 64).argmax(axis=0)
            assert rules.observe(state, 0).tolist() == board.tolist()
            n_special += action == rules.pass_action or rules.mover(state) == mover
        assert rules.result_for(state, 0) == theirs.returns()[0]
    assert n_special > 0


@pytest.mark.parametrize("rules", [Othello(), Kalah(), as_rules(ConnectFour), as_rules(TicTacToe)], ids=str)
def test_a_rollouts_move_is_uniform(rules):
    state, rng = rules.start(), np.random.default_rng(0)
    while rules.result(state) == ONGOING:
        legal = rules.legal_actions(state)
        n_draws = len(legal) * (rules.n_actions if rules.n_actions <= 8 else 1)
        drawn = Counter(int(rules.random_move(state, (each + 0.5) / n_draws)) for each in range(n_draws))
        assert drawn == dict.fromkeys(legal, n_draws // len(legal))
        rules.play(state, rng.choice(legal))


@pytest.mark.parametrize(
    ("game", "settings"), [(Othello, {}), (Kalah, {}), (Go, {"size": 4}), (TicTacToe, {}), (ConnectFour, {})]
)
def test_our_games_pass_the_trials_of_a_users(game, settings, monkeypatch):
    monkeypatch.setattr("rlnotes_envs.games.trial.ENOUGH_MOVES", 50)
    rules = as_rules(type("Copied", (game,), {}), **settings)
    for trial in (try_rules, try_symmetries, try_network_inputs):
        trial(rules)
    assert rules.key.startswith("Copied")


def test_an_extra_turn_gets_no_reply_and_the_opponent_takes_its_own():
    replies = iter([2, 0])
    env = gym.make("rlnotes/Kalah-v0", opponent=lambda board: next(replies))
    env.reset()
    assert env.step(2)[0].tolist() == [4, 4, 0, 5, 5, 5, 1, 4, 4, 4, 4, 4, 4, 0]
    assert env.step(0)[0].tolist() == [0, 5, 1, 6, 6, 5, 1, 0, 5, 1, 6, 6, 5, 1]


def test_playing_second_waits_for_the_opponents_whole_turn():
    replies = iter([2, 0])
    board, _ = gym.make("rlnotes/Kalah-v0", opponent=lambda board: next(replies), plays="second").reset()
    assert board.tolist() == [4, 4, 4, 4, 4, 4, 0, 0, 5, 1, 6, 6, 5, 1]


def test_settings_reach_the_game_and_come_back_from_its_name(invisible_display):
    register_game("mine/Nim-v0", Nim)
    env = gym.make("mine/Nim-v0", heap=np.int64(7), render_mode="ansi")
    check_env(env.unwrapped)
    rules = env.unwrapped.rules
    assert (env.reset()[0].tolist(), env.render()) == ([7, 0], "7\n")
    assert rules_named(rules.key) == rules == Nim(7) == pickle.loads(pickle.dumps(rules)) != Nim()
    assert Nim(10).key == Nim().key == "Nim"


def test_perfect_play_of_nim_loses_from_multiples_of_four():
    assert [perfect_value(Nim(heap), Nim(heap).start()) for heap in range(1, 10)] == [1, 1, 1, -1] * 2 + [1]
    assert arena(Nim(9), "perfect", "perfect", 2, opening_moves=0)[:3] == (1, 0, 1)


def test_a_table_learns_a_users_small_game_within_its_rules():
    model = QLearning(env=GameEnv(Nim(7), opponent="perfect"), seed=0).learn(2000)
    assert [int(model.predict([heap, 0], deterministic=True)[0]) for heap in (7, 3, 2, 1)] == [2, 2, 1, 0]


def test_a_game_without_end_is_truncated_and_one_that_may_not_repeat_is_drawn():
    endless = GameEnv(type("Endless", (Ring,), {"longest_game": 4})(3))
    endless.reset()
    assert [endless.step(0)[1:4] for _ in range(2)] == [(0, False, False), (0, False, True)]
    strict = type("Strict", (Ring,), {"repetition_key": lambda self, state: state.item(0)})
    env = GameEnv(strict(3))
    env.reset()
    _, reward, ended, truncated, info = env.step(0)
    assert (reward, ended, truncated, info["action_mask"].tolist()) == (0, True, False, [0])


def test_a_copied_environment_goes_on_by_itself():
    env = gym.make("rlnotes/Othello-v0", opponent=lowest)
    board, info = env.reset(seed=0)
    twin = copy.deepcopy(env)
    following = twin.step(info["action_mask"].argmax())[0]
    assert env.unwrapped.observe().tolist() == board.tolist() != following.tolist()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"start": lambda self: [5, 0]}, "start must return a flat array"),
        ({"start": lambda self: np.array([5, 2])}, "player to move, 0 or 1"),
        (
            {"result": staticmethod(lambda state: state[0] == 0)},
            "result must return WIN, DRAW, LOSS or ONGOING",
        ),
        ({"result": staticmethod(lambda state: ONGOING)}, "legal_moves sets no action"),
        ({"result": lambda self, state: ONGOING}, "result must be a @staticmethod"),
        ({"legal_moves": staticmethod(lambda state, mask: [0])}, "legal_moves must write in place"),
        ({"legal_moves": staticmethod(lambda state, mask: state.fill(1))}, "legal_moves changed the state"),
        ({"legal_moves": staticmethod(lambda state, mask: mask[9])}, "comes from Slip.legal_moves"),
        ({"play": staticmethod(lambda state, action: state - 1)}, "play must write in place"),
        ({"play": staticmethod(lambda state, action: state.put(0, state[0] - 1))}, "never gives the turn"),
        ({"play": staticmethod(lambda state, action: state.put(1, -1))}, "play must leave the mover"),
        ({"play": staticmethod(lambda state, action: state.put(0, 11))}, "Raise n_values"),
        ({"random_move": staticmethod(lambda state, uniform: 2)}, "random_move must return a legal action"),
        ({"sensible_moves": staticmethod(lambda state, mask: mask.fill(True))}, "allows an illegal move"),
        ({"state_of": lambda self, observation: self.start()}, "state_of must undo observe"),
        ({"result": staticmethod(lambda state: 0)}, "result must be ONGOING, which is 2, at the start"),
        ({"play": staticmethod(lambda state, action: state.put(0, next(CALLS)))}, "play gave both"),
        ({"repetition_key": lambda self, state: state}, "repetition_key must return what a set can hold"),
        ({"shape": (0, 1)}, "Each length in Slip.shape"),
        ({"__init__": lambda self: None, "heap": 5, "n_values": [6, 2, 2]}, "one for each of 2 entries"),
        ({"pieces": "marks"}, "other cells than 0, 1 and 2"),
        ({"n_planes": 1}, "planes failed.*n_planes=1"),
        ({"auxiliary_target": staticmethod(lambda state, out: out.fill(2))}, "from −1 to 1"),
    ],
)
def test_a_slip_in_a_rule_is_named(members, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        try_network_inputs(GameEnv(type("Slip", (Nim,), members)).rules)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"planes": staticmethod(lambda state, out: out.put(1, 1))}, r"planes\(\) must move with the cells"),
        (
            {"n_features": 1, "features": staticmethod(lambda state, out: out.put(0, state[0] >> 28 & 1))},
            r"features\(\) must stay the same",
        ),
    ],
)
def test_inputs_that_a_symmetry_would_garble_are_refused(members, message):
    with pytest.raises(ValueError, match=message):
        try_symmetries(type("Lopsided", (Othello,), members))


def test_what_is_missing_or_impossible_is_named():
    with pytest.raises(TypeError, match="needs n_actions and legal_moves and play and result and start"):
        GameEnv(type("Half", (BoardGame,), {"shape": (2, 2)}))
    with pytest.raises(ValueError, match="is 14 whole numbers"):
        Kalah().states_of([0.5] * 14)
    with pytest.raises(ValueError, match="14 seeds, not 48"):
        Kalah().check_playable(Kalah().state_of(np.ones(14)))
