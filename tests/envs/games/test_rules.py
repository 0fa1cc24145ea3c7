import numpy as np
import pyspiel
import pytest

from rlnotes_envs.games import DRAW, LOSS, ONGOING, ConnectFour, Game, TicTacToe, as_rules
from rlnotes_envs.games.players import perfect_value
from rlnotes_envs.games.positions import START, actions_of, after
from rlnotes_zoo.lessons.search import unfinished_positions
from tests.helpers import layers_of


def test_the_counts_of_tic_tac_toe():
    layers = list(layers_of(TicTacToe, 9))
    assert 1 + sum(map(len, layers)) == 5478
    assert len(unfinished_positions()) == 4520
    ends = [
        count
        for layer in layers
        for position, count in layer.items()
        if TicTacToe.result(*position) != ONGOING
    ]
    assert sum(ends) == 255_168
    assert perfect_value(as_rules(TicTacToe), as_rules(TicTacToe).start()) == DRAW


def test_the_counts_of_connect_four():
    layers = list(layers_of(ConnectFour, 8))
    assert [layer.total() for layer in layers] == [7, 49, 343, 2401, 16_807, 117_649, 823_536, 5_673_234]
    assert list(map(len, layers)) == [7, 49, 238, 1120, 4263, 16_422, 54_859, 184_275]


@pytest.mark.parametrize(("game", "name"), [(TicTacToe, "tic_tac_toe"), (ConnectFour, "connect_four")])
def test_random_games_agree_with_open_spiel(game, name):
    rng, peer = np.random.default_rng(0), pyspiel.load_game(name)
    for _ in range(3000):
        state, position, n_moves = peer.new_initial_state(), START, 0
        while not state.is_terminal():
            assert game.result(*position) == ONGOING
            actions = actions_of(game, position)
            assert actions == state.legal_actions()
            action = actions[rng.integers(len(actions))]
            state.apply_action(action)
            position, n_moves = after(game, position, action), n_moves + 1
        assert game.result(*position) == state.returns()[n_moves % 2]
        assert game.why_impossible(*position) is None
        board = as_rules(game).observe(np.array([*position, 0]), 0)
        assert "".join((".xo", ".ox")[n_moves % 2][cell] for cell in board) == str(state).replace("\n", "")
        [found], is_batch = as_rules(game).states_of(board)
        assert (tuple(found[:2]), is_batch) == (position, False)


def test_a_win_with_the_last_cell_is_no_draw():
    moves = [int(column) - 1 for column in "211131416572345677654327654322345677654321"]
    assert as_rules(ConnectFour).result(as_rules(ConnectFour).replay(moves)[-1]) == LOSS


def test_an_incomplete_or_oversized_game_is_refused():
    with pytest.raises(TypeError, match="needs play and result and n_actions"):
        type("Half", (Game,), {"shape": (2, 2), "legal_moves": staticmethod(lambda *_: 1)})
    with pytest.raises(ValueError, match="cells must be from 1 to 63"):
        type("Huge", (TicTacToe,), {"shape": (8, 8)})
