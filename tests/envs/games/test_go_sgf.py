from pathlib import Path

import numpy as np
import pytest
from sgfmill import sgf, sgf_moves

from rlnotes_agents import MCTS, AlphaGo
from rlnotes_envs.games import Go
from rlnotes_envs.games.game_env import GameEnv
from rlnotes_envs.games.go_sgf import MOST_BYTES, as_sgf


def read(text, encoding="utf-8"):
    Path("game.sgf").write_bytes(text.encode(encoding))
    return Go.read_sgf("game.sgf")


def named(record):
    return " ".join("BW"[player] + record.go.action_name(action) for player, action in record.moves)


def test_a_collection_gives_each_games_main_line_with_both_spellings_of_a_pass():
    first, second = read(
        "\ufeffMail:\r\n(;SZ[5]KM[0.5];B[ab]C[:-\\) [sic\\]]\r\n(;W[tt];B[](;W[ea])(;W[aa]))(;W[bb]))"
        "(;GaMe[1]KM[];B[ss];B[aa])"
    )
    assert (named(first), first.komi) == ("BA4 Wpass Bpass WE5", 0.5)
    assert (named(second), second.go.size, second.komi) == ("BT1 BA19", 19, 0)


def test_handicap_and_setup_stones_are_read_in_any_node_and_written_back():
    [record] = read("(;SZ[4]HA[2]KM[3.75]RE[W+R];AB[aa:ba];W[dd];AE[aa]AW[cc]PL[W];W[])")
    [copy] = read(as_sgf(record).decode())
    for each in (record, copy):
        assert each.board.tolist() == [[0, 1, 0, 0], [0] * 4, [0, 0, 2, 0], [0, 0, 0, 2]]
        assert (named(each), each.handicap, each.komi, each.result) == ("WD1 Wpass", 2, 3.75, "W+R")
        [(state, _), _] = each.states_and_actions()
        assert (each.go.mover(state), np.flatnonzero(each.go.board(state)).tolist()) == (1, [0, 1])


def test_what_is_written_is_what_sgfmill_reads():
    [record] = read("(;SZ[9]HA[2]AB[cg][gc];W[ab];B[tt])")
    board, moves = sgf_moves.get_setup_and_moves(sgf.Sgf_game.from_bytes(as_sgf(record)))
    assert sorted(board.list_occupied_points()) == [("b", (2, 2)), ("b", (6, 6))]
    assert moves == [("w", (7, 0)), ("b", None)]


@pytest.mark.parametrize(
    ("declared", "encoding", "name"),
    [
        ("CA[Shift_JIS]", "shift_jis", "江ソ"),  # Their second bytes are ] and \.
        ("CA[gb2312]", "gbk", "乚"),
        ("CA[UTF-8]", "utf-8", "이세돌"),
        ("", "latin-1", "Zoë"),
        ("CA[unheard-of]", "ascii", "Kim"),
    ],
)
def test_a_declared_character_set_is_used(declared, encoding, name):
    [record] = read(f"(;PB[{name}]{declared}SZ[3];B[bb])", encoding)
    assert (record.names[0], named(record)) == (name, "BB2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(;SZ[3];B[bb];W[bb])", ", move 2: B2 is taken"),
        ("(;SZ[3])(;SZ[3]AB[ab][ba];W[aa])", ", game 2, move 1: A3 is suicide"),
        ("(;SZ[4]AB[ba][ab][bc]AW[ca][bb][db][cc];B[cb];W[bb])", ", move 2: B3 retakes a ko"),
        ("(;SZ[3];B[aa];W[dd])", r", move 2: W\[dd\] is not valid on this 3×3 board"),
        ("(;SZ[2]AB[aa]AW[ab][ba])", ", move 1: the group at A2 has no liberty"),
        ("(;SZ[3];B[aa];W[b", " is not SGF: in game 1: unexpected end"),
        ("(;SZ[21])", ": size must be from 2 to 19"),
        ("(;GM[2]SZ[8])", r": GM\[2\] is another game"),
        ("1. e4 e5", " is not SGF"),
    ],
)
def test_a_bad_record_is_an_error_that_names_the_file_and_the_move(text, message):
    with pytest.raises(ValueError, match=r"game\.sgf" + message):
        read(text)


def test_a_file_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="more than 20,000,000 bytes"):
        read("(;C[" + " " * MOST_BYTES + "])")


def test_imitation_takes_files_and_folders_as_it_takes_lists():
    Path("games").mkdir()
    Path("games/a.sgf").write_text("(;SZ[3];B[bb];W[ab];B[tt])(;SZ[3];B[ba])")

    def weights(agent, games):
        model = agent(env=GameEnv(Go(3)), compiled=False, seed=0).imitate(games)
        return np.concatenate([each.ravel() for each in model.policy.state_dict().values()]).tolist()

    assert weights(MCTS, [Path("games/a.sgf")]) == weights(MCTS, [[4, 3, 9], [1]]) != weights(MCTS, [[0]])
    assert weights(AlphaGo, "games") == weights(AlphaGo, [[4, 3, 9], [1]])
    with pytest.raises(ValueError, match=r"a\.sgf, game 1: its board is 3×3, not 5×5"):
        MCTS(env=GameEnv(Go(5))).imitate("games")
    with pytest.raises(TypeError, match="TicTacToe reads no records"):
        MCTS(env="rlnotes/TicTacToe-v0").imitate("games/a.sgf")
