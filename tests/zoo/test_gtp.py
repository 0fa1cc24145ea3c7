import io
import shutil
import subprocess
import sys

import numpy as np
import pytest

from rlnotes_agents import MCTS, AlphaZero
from rlnotes_envs.games import Go, GTPEngine
from rlnotes_envs.games.game_env import GameEnv
from rlnotes_zoo.gtp.agents import GoAgents
from rlnotes_zoo.gtp.clock import Clock
from rlnotes_zoo.gtp.server import LONGEST_LINE, GTPServer, lines_of

GNU_GO = shutil.which("gnugo") or shutil.which("gnugo", path="/usr/games")
# White's stone at A3 is dead. Black has 15 points and White 10; with that stone alive, 7 and 11.
SETTLED = """
    . . X O .
    . X X O O
    O . X O .
    . X X O O
    . . X O ."""


def engine(who="mcts", resign_below=0, **settings):
    """A function from commands, with semicolons between them, to the last answer. The others must succeed."""
    server = GTPServer(GoAgents(who, {"n_simulations": 4, "compiled": False} | settings), resign_below)

    def ask(commands):
        *earlier, last = (server.answer(command).strip() for command in commands.split(";"))
        assert all(answer[0] == "=" for answer in earlier), earlier
        return last

    return ask


def drawn(drawing):
    go = Go(round(len(cells := drawing.split()) ** 0.5))
    stones = [(cell, go.action_name(action)) for action, cell in enumerate(cells) if cell != "."]
    return f"boardsize {go.size};" + "".join(f"play {'bw'[cell == 'O']} {name};" for cell, name in stones)


def test_a_process_answers_before_torch_loads_and_writes_nothing_but_the_protocol():
    program = """
import os, sys
from rlnotes_zoo.cli import app
output = os.dup(1)

def watch(event, arguments):
    if event == "import" and arguments[0] in ("torch", "numba"):
        os.write(output, b"<loading>")
        os.write(1, b"noise")
        print("noise")

sys.addaudithook(watch)
app()
"""
    commands = (
        b"1 boardsize 2\r\n# \xff\r\n\r\n2\tPLAY  Black a1 # mine\r\nplay b b2\ngenmove W\n9 quit\nname\n"
    )
    words = [sys.executable, "-c", program, "gtp", "--set", "n_simulations=2", "--set", "compiled=false"]
    printed = subprocess.run(words, input=commands, capture_output=True, check=True).stdout
    assert printed.startswith(b"=1 \n\n")
    assert b"<loading>" in printed
    assert printed.replace(b"<loading>", b"") == b"=1 \n\n=2 \n\n= \n\n= pass\n\n=9 \n\n"


@pytest.mark.parametrize(
    ("commands", "answer"),
    [
        ("protocol_version", "= 2"),
        ("known_command undo", "= true"),
        ("known_command _run", "= false"),
        ("7 dance", "?7 unknown command"),
        ("boardsize 25", "? unacceptable size"),
        ("komi nan", "? syntax error: nan is no number"),
        ("play b", "? syntax error: missing a required argument: 'vertex'"),
        ("play red a1", "? syntax error: red is no colour"),
        ("play b i1", "? syntax error: i1 is not on the board"),
        ("play b a1; play w A1", "? illegal move"),
        ("play b a2; play b b1; play w a1", "? illegal move"),
        ("boardsize 2; play b a1; play b b2; undo; showboard", "= \n 2 . .\n 1 X .\n   A B"),
        ("komi 6.25; boardsize 3; clear_board; play b b2; final_score", "= B+2.75"),
        ("boardsize 2; komi 0; final_score", "= 0"),
        ("boardsize 19; fixed_handicap 6", "= D4 Q16 D16 Q4 D10 Q10"),
        ("boardsize 7; fixed_handicap 5", "? invalid number of stones"),
        ("boardsize 5; place_free_handicap 1", "? invalid number of stones"),
        ("play b a1; fixed_handicap 2", "? board not empty"),
        ("set_free_handicap a1 A1", "? bad vertex list"),
        ("set_free_handicap a1 pass b2", "? bad vertex list"),
        ("set_free_handicap a1 b2; play w c3; undo; undo", "? cannot undo"),
        (drawn(SETTLED) + "komi 0.5; final_score", "= B+4.5"),
        (drawn(SETTLED) + "final_status_list DEAD", "= A3"),
        (drawn(SETTLED) + "final_status_list alive", "= C5 B4 C4 C3 B2 C2 C1\nD5 D4 E4 D3 D2 E2 D1"),
        ("loadsgf none.sgf", "? cannot load file: [Errno 2] No such file or directory: 'none.sgf'"),
    ],
)
def test_commands(commands, answer):
    assert engine()(commands) == answer


def test_a_free_handicap_has_as_many_stones_as_were_asked_for():
    ask = engine()
    for size, count in ((2, 3), (5, 2), (9, 20)):
        assert len(set(ask(f"boardsize {size}; place_free_handicap {count}").split()[1:])) == count
        assert ask("showboard").count("X") == count


@pytest.mark.skipif(not GNU_GO, reason="needs GNU Go")
def test_fixed_handicaps_agree_with_gnu_go():
    ask = engine()
    with GTPEngine([GNU_GO, "--mode", "gtp"]) as gnu_go:
        for size, most in ((7, 4), (8, 4), (9, 9), (11, 9), (13, 9), (14, 4), (19, 9)):
            for count in range(2, most + 1):
                gnu_go.ask(f"boardsize {size}")
                ours = ask(f"boardsize {size}; fixed_handicap {count}").split()[1:]
                assert sorted(ours) == sorted(gnu_go.ask(f"fixed_handicap {count}").split())


def test_a_line_past_the_limit_gets_one_error_and_the_engine_goes_on():
    long = b"x" * 3 * LONGEST_LINE
    answers = map(engine(), lines_of(io.BytesIO(b"3 name " + long + b"\n4 name #" + long + b"\n5 name")))
    assert list(answers) == ["?3 a command has at most 10,000 bytes", "=4 rlnotes", "=5 rlnotes"]


def test_a_game_is_saved_and_loaded_up_to_any_move():
    ask = engine()
    ask("boardsize 3; komi 2; set_free_handicap a1 c3; play w b2; play b pass; play b a2; printsgf game.sgf")
    assert ask("boardsize 9; loadsgf game.sgf 3") == "= black"
    assert ask("undo; undo; showboard") == "= \n 3 . . X\n 2 . . .\n 1 X . .\n   A B C"
    assert ask("loadsgf game.sgf") == "= white"
    assert all(words in ask("printsgf").replace("\n", "") for words in ("KM[2]", ";W[bb];B[];B[ab])"))


def test_no_move_brings_back_an_earlier_board():
    ask = engine()
    ask("boardsize 2; play b a1; play w b2; play b b1; play w a2; play b a1; play w b1")
    assert ask("play b a1") == "? illegal move"  # It would take three stones, and leave the first board.
    assert ask("genmove b") == "= pass"


@pytest.mark.parametrize(
    ("commands", "passes"),
    [
        ("komi -6.5; play w pass; genmove b", True),  # It has won by either count.
        ("komi -6.5; genmove b", False),  # White has not passed.
        ("komi 0.5; play w pass; genmove b", False),  # It would lose if the dead stone counted.
        ("komi 7; play w pass; genmove b", True),  # It has lost, and nothing can change that.
        ("clear_board; komi 0.5; play b b2; play w d4; play w pass; genmove b", False),  # All is open.
    ],
)
def test_a_pass_is_answered_by_the_count(commands, passes):
    assert (engine()(drawn(SETTLED) + commands) == "= pass") == passes


def test_it_captures_dead_stones_until_it_wins_with_every_stone_alive():
    ask = engine(n_simulations=12, seed=0)
    ask(drawn(SETTLED) + "komi 0.5")
    moves = [ask("play w pass; genmove b") for _ in range(7)]
    assert "= pass" in moves
    ask("printsgf end.sgf")
    [record] = Go.read_sgf("end.sgf")
    assert record.go.score(record.state_for(0)) > 0


def test_it_resigns_only_by_its_setting():
    lost = drawn(SETTLED) + "komi 30; genmove b"
    assert engine(resign_below=0.05)(lost) == "= resign" != engine()(lost)


def test_a_network_plays_its_own_size_at_any_komi_and_its_search_knows_that_komi():
    AlphaZero(env=GameEnv(Go(3, komi=8.5)), seed=0).save("three.zip")
    ask = engine("three.zip", resign_below=0.01, n_simulations=20)
    assert ask("boardsize 9") == "? unacceptable size"
    assert ask("final_score") == "= W+8.5"
    # Black has only eyes to fill, so it passes, and White can only pass too.
    alive = drawn(". X .  X X X  . X .")
    assert [ask(f"{alive} komi {komi}; genmove b") for komi in (0.5, 9.5)] == ["= pass", "= resign"]
    assert (
        ask("clear_board; komi 0; set_free_handicap a1 c3; genmove w; genmove w; showboard").count("O") == 2
    )


def test_an_agent_that_cannot_play_go_is_refused_at_the_start():
    MCTS(env="rlnotes/TicTacToe-v0").save("other.zip")
    for who, message in (("other.zip", "plays rlnotes/TicTacToe"), ("none.zip", "no run"), ("mtcs", "MCTS")):
        with pytest.raises((ValueError, FileNotFoundError), match=message):
            GoAgents(who, {})


@pytest.mark.parametrize("settings", [(60, 0, 0), (0, 10, 5), (20, 5, 1)])
def test_the_clock_never_runs_out(settings):
    clock, spent = Clock(*settings), []
    for n_empty in range(81, 1, -1):
        spent.append(seconds := clock.seconds_for_a_move(n_empty))
        clock.spend(seconds)
        assert clock.seconds > 0
    assert np.median(spent) > 0.3


def test_the_clock_limits_the_search():
    ask = engine(n_simulations=10**9)
    assert (
        ask("time_settings 0 0 0; boardsize 3; genmove b; time_settings 900 0 0; time_left w 0 0; genmove w")[
            0
        ]
        == "="
    )
    assert Clock(0, 1, 0).seconds_for_a_move(81) is None
