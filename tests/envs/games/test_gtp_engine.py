import copy
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import psutil
import pytest

from rlnotes_agents import arena
from rlnotes_envs.games import Go, GTPEngine, GTPError

GNU_GO = shutil.which("gnugo") or shutil.which("gnugo", path="/usr/games")
SCRIPT = """
import os, subprocess, sys, time
for line in sys.stdin:
    with open("heard", "a") as log:
        log.write(line)
    answer = ""
    if line.startswith("genmove"):
        {}
    print("=", answer, end="\\r\\n\\r\\n", flush=True)
"""


def engine(at_genmove, **keywords):
    Path("fake.py").write_text(SCRIPT.format(at_genmove))
    return GTPEngine([sys.executable, "-S", "fake.py"], **keywords)


@pytest.fixture(autouse=True)
def no_process_is_left():
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before


def test_an_opponent_is_told_each_move_once_and_each_new_game_whole():
    env = gym.make("rlnotes/Go-v0", size=3, komi=0.5, opponent=engine("answer = 'PASS'"))
    env.reset()
    assert [env.step(action)[1] for action in (0, 9)] == [0, 1]
    env.reset(options={"moves": [4, 5]})
    env.step(8)
    env.close()
    start = ["boardsize 3", "clear_board", "komi 0.5", "known_command kgs-genmove_cleanup"]
    assert Path("heard").read_text().splitlines() == [
        *(*start, "play b A3", "genmove w"),
        *(*start, "play b B2", "play w C2", "play b C1", "genmove w", "quit"),
    ]


def test_an_engine_that_resigns_loses():
    resigning = engine("answer = 'resign'")
    assert arena(Go(3), "random", resigning, n_games=2).wins == 2
    env = gym.make("rlnotes/Go-v0", size=3, opponent=copy.deepcopy(resigning))
    env.reset()
    _, reward, ended, _, info = env.step(4)
    assert (reward, ended, info["opponent_resigned"]) == (1, True, True)
    env.close()


@pytest.mark.parametrize(
    ("at_genmove", "message"),
    [
        ("sys.exit('out of memory')", "ended at 'genmove b', with status 1. out of memory"),
        ("print('Thinking')", "answered 'genmove b' with 'Thinking', which is not GTP"),
        ("print('? not today\\n')", "refused 'genmove b': not today"),
        ("answer = 'Z9'", "played 'Z9', which is no move"),
        ("answer = 'A' * 2_000_000", "answered 'genmove b' with more than 1,000,000 bytes"),
    ],
)
def test_an_engine_that_fails_is_named(at_genmove, message):
    with pytest.raises(GTPError, match=r"fake\.py'\) " + message):
        arena(Go(3), engine(at_genmove), "random", n_games=2)


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_an_engine_that_hangs_is_ended_with_what_it_has_started():
    hanging = engine("time.sleep(60)")
    Path("wrapper.sh").write_text(f"{sys.executable} -S fake.py; exit")
    hanging.command, before = ["sh", "wrapper.sh"], set(psutil.Process().children(recursive=True))
    hanging.ask("name")
    started, hanging.timeout = set(psutil.Process().children(recursive=True)) - before, 0.1
    with pytest.raises(GTPError, match=r"wrapper\.sh'\) did not answer 'genmove b' within 0\.1 s"):
        hanging.ask("genmove b")
    assert len(started) == 2
    assert not any(each.is_running() and each.status() == psutil.STATUS_SLEEPING for each in started)


def test_a_missing_program_and_another_game_are_refused():
    with pytest.raises(GTPError, match=r"no-such-engine --gtp'\) cannot be started"):
        GTPEngine("./no-such-engine --gtp").ask("name")
    with pytest.raises(ValueError, match="plays Go, not TicTacToe"):
        gym.make("rlnotes/TicTacToe-v0", opponent=GTPEngine("gnugo"))


@pytest.mark.skipif(not GNU_GO, reason="needs GNU Go")
def test_gnu_go_captures_dead_stones_and_so_beats_random_moves():
    gnu_go = GTPEngine([GNU_GO, "--mode", "gtp", "--level", 1, "--seed", 1])
    assert arena(Go(7), gnu_go, "random", n_games=2).wins == 2
