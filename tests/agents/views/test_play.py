import io

import gymnasium as gym
import pygame
import pyspiel
import pytest
from pettingzoo.classic.tictactoe import tictactoe

from rlnotes_agents import MCTS, AlphaZero, QLearning, play
from rlnotes_agents.views.game_window import GameWindow
from rlnotes_agents.views.go_window import GoWindow
from rlnotes_agents.views.human_game import HumanGame
from rlnotes_agents.views.human_go import HumanGo
from rlnotes_envs.games import Go, Kalah, Othello, TicTacToe
from rlnotes_envs.games.game_env import GameEnv
from rlnotes_envs.rendering.window import Input
from tests.helpers import TIC_TAC_TOE


def lowest(board, mask):
    return mask.argmax()


@pytest.fixture
def typing(monkeypatch, capsys):
    def run(env, lines, opponent=lowest, **keywords):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines.split()) + "\n"))
        play(env, opponent, terminal=True, seed=0, **keywords)
        return capsys.readouterr().out

    return run


def test_undo_gives_the_person_the_move():
    game = HumanGame(TicTacToe, QLearning(env=TIC_TAC_TOE), person_begins=False, seed=0)
    game.reply()
    game.undo()
    assert game.moves == [0]
    assert (game.play(0), game.play(4), game.play(5)) == (False, True, False)
    game.reply()
    game.undo()
    assert game.moves == [0]


def test_an_opponents_illegal_move_loses():
    game = HumanGame(TicTacToe, lambda board: 4, person_begins=True, seed=0)
    game.play(4)
    game.reply()
    assert game.status == "You win: The opponent tried the illegal move 4"
    game.undo()
    assert (game.moves, game.status) == ([], "Your move")


def test_either_side_takes_extra_turns_and_undo_goes_back_one_of_the_persons_moves():
    game = HumanGame(Kalah, lambda board: 2 if board[2] else 0, person_begins=True, seed=0)
    game.play(2)
    assert (game.reply(), game.status) == (None, "Your move again")
    game.play(0)
    assert [game.reply() for _ in range(3)] == [2, 0, None]
    game.undo()
    assert game.moves == [2]


def test_a_person_passes_when_they_must_and_not_before(typing, invisible_display):
    game, peer = HumanGame(Othello, lowest, person_begins=True, seed=0), pyspiel.load_game("othello")
    state, typed = peer.new_initial_state(), ["p"]
    while (action := state.legal_actions()[0]) != 64 or state.current_player() == 1:
        typed += [str(action)] * (state.current_player() == 0)
        state.apply_action(action)
        assert game.play(action) or game.reply() == action
    printed = typing("rlnotes/Othello-v0", " ".join([*typed, "pass"]))
    assert "You must pass" in printed
    assert "'p' is no legal move" in printed
    assert "'pass' is no legal move" not in printed
    window = GameWindow(game)
    window.answer(Input("p"))
    assert game.moves[-1] == 64


def test_the_terminal_shows_each_move_under_the_number_of_its_action(typing):
    printed = typing(TIC_TAC_TOE, "4 9 2 6")
    assert "O . .  |  . 1 2\n. X .  |  3 . 5\n. . .  |  6 7 8" in printed
    assert all(words in printed for words in ("The opponent plays 0.", "'9' is no legal move", "You win"))
    assert ". . . . . . .\n0 1 2 3 4 5 6" in typing("rlnotes/ConnectFour-v0", "q")


def test_go_is_played_by_its_coordinates(typing):
    printed = typing(gym.make("rlnotes/Go-v0", size=3, komi=0), "b2 p", lambda board: 9)
    assert " 2 . X .\n 1 . . .\n   A B C\nKomi 0.\nThe opponent passed" in printed
    assert "You win" in printed


def test_outside_games_are_played_in_the_terminal_against_a_search(typing):
    env = GameEnv(tictactoe.env)
    printed = typing(env, "1 h u 4", MCTS(env=env, n_simulations=30, seed=0))
    assert all(words in printed for words in ("Legal moves: 0, 1, 2,", "MCTS plays", "Try "))
    env = GameEnv(pyspiel.load_game("pig(winscore=6)"))
    printed = typing(env, "1 " * 30, MCTS(env=env, n_simulations=30, seed=0))
    assert all(words in printed for words in ("0 (roll), 1 (stop)", "Chance: Roll ", "MCTS wins"))


@pytest.mark.parametrize(
    ("rules", "person_begins", "place", "action"),
    [
        (Othello(), True, (3.5 / 8, 2.5 / 8), 19),
        (Kalah(), True, (1.5 / 8, 0.75), 0),
        (Kalah(), False, (1.5 / 8, 0.25), 5),
        (Go(5), True, (3.5 / 7, 1.5 / 7), 2),
    ],
    ids=str,
)
def test_a_click_makes_the_move_under_it(rules, person_begins, place, action, invisible_display):
    window = GameWindow(game := HumanGame(rules, lowest, person_begins, seed=0))
    game.reply()
    window.draw()
    board = window.board_area
    window.answer(Input("click", (board.left + place[0] * board.width, board.top + place[1] * board.height)))
    assert game.moves[not person_begins :] == [action]


def test_a_move_of_two_digits_is_typed_and_then_entered(invisible_display):
    window = GameWindow(game := HumanGame(Othello, lowest, True, seed=0))
    for key in ("5", "1", "9", "return"):
        window.answer(Input(key))
    assert game.moves == [19]


def test_go_ends_with_dead_stones_taken_off_and_a_person_can_overrule_that(typing):
    """Black has 15 points and White 10, and White's stone at A3 is dead."""
    go = Go(5, komi=0.5)
    replies = map(go.action_named, ["d5", "d4", "d3", "d2", "d1", "e4", "e2", "a3", "pass"])
    printed = typing(GameEnv(go), "c5 c4 c3 c2 c1 b4 b2 p p w a3", lambda board: next(replies))
    judged, overruled = printed.split("Saved as go-1.sgf")
    count = "Black: stones 7 + territory 8 = 15\nWhite: stones 7 + territory 3 + komi 0.5 = 10.5"
    assert all(words in judged for words in (count, "Dead, and taken off: A3", "You win by 4.5"))
    assert "The opponent wins by 4.5" in overruled
    [record] = Go.read_sgf("go-1.sgf")
    assert (len(record.moves), record.result, record.names[0]) == (18, "B+4.5", "A person")


def test_handicap_stones_stay_and_a_resignation_can_be_taken_back(invisible_display):
    window = GoWindow(game := HumanGo(Go(), lowest, person_begins=True, seed=0))
    for key in ("up", "up"):
        window.answer(Input(key))
    game.reply()
    game.play(40)
    for key in ("up", "r", "w"):
        window.answer(Input(key))
    [record] = Go.read_sgf("go-1.sgf")
    assert (record.handicap, record.moves, record.result) == (3, [(1, 0), (0, 40)], "W+R")
    for n_black in (4, 3, 3):
        window.answer(Input("u"))
        assert ((game.board == 1).sum(), game.is_over) == (n_black, False)
    with pytest.raises(ValueError, match="Only Go has a handicap"):
        play(TIC_TAC_TOE, handicap=2)


def test_the_chance_and_the_owners_are_shown_from_blacks_side_at_any_komi(invisible_display):
    agent = AlphaZero(env=GameEnv(Go(3)), n_simulations=4, compiled=False, seed=0)
    game = HumanGo(Go(3, komi=0.5), agent, person_begins=True, seed=0)
    game.play(4)
    for_white = agent.auxiliary_prediction(game.rules.observe(game.playthrough.state, 1))
    assert game.owners().tolist() == (-for_white).tolist()
    move = game.reply()
    assert game.chance == pytest.approx((1 - game.opinion.tree.values[move]) / 2)
    window = GoWindow(game)
    with_visits = pygame.image.tobytes(window.draw(), "RGB")
    window.answer(Input("v"))
    assert pygame.image.tobytes(window.draw(), "RGB") != with_visits
