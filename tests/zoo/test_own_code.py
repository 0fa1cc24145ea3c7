"""`file.py:Name` and `module:Name`."""

import json
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from rlnotes_agents import QLearning
from rlnotes_zoo import compare
from tests.zoo.test_cli import as_json, run

WALK = """\
import gymnasium as gym
import numpy as np

PAY = 1

class Walk(gym.Env):
    '''Eleven steps to the right, on a board of 12 by 12.'''
    observation_space, action_space = gym.spaces.Box(0, 11, (2,), np.int64), gym.spaces.Discrete(2)

    def __init__(self, is_free=False):
        self.cost = 0 if is_free else 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 0
        return np.array([0, 0]), {}

    def step(self, action):
        # The two cells of any bin of ten need different actions.
        self.x += int(action == self.x % 2)
        return np.array([self.x, 0]), PAY * (self.x == 11) - self.cost, self.x == 11, False, {}

gym.register("mine/Walk-v0", "walk:Walk", max_episode_steps=50)

def registered():
    return gym.make("mine/Walk-v0")
"""
OTHERS = """\
import random, gymnasium as gym, numpy as np
from rlnotes_agents import Sarsa
from rlnotes_envs import from_table
from rlnotes_envs.games import TicTacToe

class Mine(Sarsa): pass
class Noughts(TicTacToe): pass
class Broken(gym.Env):
    def __init__(self):
        {}["size"]
class Named(gym.Env):
    observation_space = gym.spaces.Dict({"x": gym.spaces.Text(3)})
    action_space = gym.spaces.Discrete(2)
task = from_table({0: {0: [(1.0, 1, 3.0, True)]}, 1: {}})
class Parts(gym.Env):
    observation_space = gym.spaces.Tuple([gym.spaces.Discrete(2), gym.spaces.Box(0, 1)])
    action_space = gym.spaces.Discrete(2)
    def reset(self, seed=None, options=None):
        self.seen = random.randrange(2), np.random.random(1).astype("f")
        return self.seen, {}
    def step(self, action):
        is_right = action == self.seen[0] ^ (self.seen[1][0] > 0.5)
        return self.reset()[0], float(is_right), True, False, {}
def nested():
    space = gym.spaces.Dict(a=Parts.observation_space)
    return gym.wrappers.TransformObservation(Parts(), lambda seen: {"a": seen}, space)
class Coin(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(1)
    P = [[[(1, 0, 0, True)]], [[(1, 1, 1, True)]]]
    def reset(self, seed=None, options=None):
        self.side = random.randrange(2)
        return self.side, {}
    def step(self, action):
        return self.side, self.side, True, False, {}
"""
# Gymnasium warns where a module registers its id again.
pytestmark = [
    pytest.mark.filterwarnings("ignore:.*Overriding environment"),
    pytest.mark.usefixtures("own_files"),
]


@pytest.fixture
def own_files(monkeypatch):
    Path("walk.py").write_text(WALK)
    Path("others.py").write_text(OTHERS)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in ("walk", "users_walk", "users_others", "users_outside"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("env", ["walk.py:Walk", "walk:Walk", "walk:mine/Walk-v0", "./walk.py:registered"])
def test_an_environment_trains_goes_on_and_gets_no_bins(env):
    folder = as_json(f"train qlearning {env} --steps 100 --seed 0 --env-set max_episode_steps=50")["run"]
    assert as_json(f"train {folder} --resume --steps 2000")["timesteps"] == 2000
    assert (
        as_json(f"evaluate qlearning {env} --episodes 1 --env-set max_episode_steps=50")["mean_return"] == -10
    )


def test_a_table_takes_nested_parts_with_real_numbers():
    folder = as_json("train qlearning others.py:nested --steps 600 --seed 0 --set n_envs=2")["run"]
    assert QLearning.load(f"{folder}/model.zip").greedy_policy().tolist() == [0] * 5 + [1] * 10 + [0] * 5


def test_the_seed_holds_for_an_environment_that_draws_from_the_global_generators():
    def tosses(name):
        as_json(f"train qlearning others.py:Parts --steps 40 --seed 0 --out {name}")
        as_json(f"train {name} --resume --steps 80")
        compared = compare("others.py:Parts", ["qlearning"], [0], steps=40, keep=False)
        returns = QLearning.load(f"{name}/model.zip").history.returns.tolist()
        return returns, as_json(f"evaluate {name}")["mean_return"], compared.curves("QLearning").tolist()

    before = random.getstate()
    first = tosses("first")
    assert random.getstate() == before
    random.random(), np.random.random()  # noqa: NPY002
    assert tosses("second") == first


def test_a_score_is_not_called_exact_where_the_starts_are_estimated():
    with pytest.warns(UserWarning, match="no initial_state_distrib"):
        assert "with the starts estimated" in run("evaluate valueiteration others.py:Coin").output


def test_a_run_of_release_0_1_keeps_the_bins_that_it_had_for_whole_numbers():
    shutil.copytree(Path(__file__).parent / "released_runs/binned", "old")
    assert as_json("train old --resume --steps 200")["timesteps"] == 200
    assert as_json("evaluate old --episodes 1")["mean_return"] <= -10


def test_a_pettingzoo_game_and_an_openspiel_one():
    Path("outside.py").write_text(
        "import pyspiel\nfrom pettingzoo.classic.tictactoe import tictactoe\n"
        "nim = pyspiel.load_game('nim')\ndef noughts(): return tictactoe.env()"
    )
    for name in ("nim", "noughts"):
        folder = as_json(f"train reinforce outside.py:{name} --steps 2")["run"]
        assert -1 <= as_json(f"evaluate {folder} --episodes 1")["mean_return"] <= 1


def test_an_agent_a_task_and_a_game(no_display):
    folder = as_json("train others.py:Mine others.py:task --steps 5")["run"]
    assert as_json("train others.py:Mine others.py:task --resume --steps 9")["run"] == folder
    score = as_json(f"evaluate {folder}")
    assert (score["agent"], score["mean_return"]) == ("Mine", 3)
    assert run("play others.py:Noughts random", input="q\n").exit_code == 0


def test_a_checkpoint_imports_nothing_and_a_folder_brings_no_code():
    folder = Path(as_json("train others.py:Mine others.py:task --steps 5")["run"])
    shutil.copy(folder / "model.zip", "alone.zip")
    for file in (Path("others.py"), folder / "brought.py"):
        file.write_text("open('imported', 'w').close()")
    assert "a checkpoint imports no" in run(f"evaluate {folder}/model.zip").output
    assert "a checkpoint imports no" in run("evaluate alone.zip maze").output
    saved = json.loads((folder / "settings.json").read_text()) | {"agent": "Sarsa"}
    for changes, message in (
        ({"env_id": f"{folder}/brought.py:task"}, "never run"),
        ({"env_id": "os:mkdir", "env_settings": {"path": "imported"}}, "would call os:mkdir"),
    ):
        (folder / "settings.json").write_text(json.dumps(saved | changes))
        assert message in run(f"evaluate {folder}").output
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sarsa others.py:Broken", "others.py, line 10: KeyError: 'size'"),
        ("sarsa others.py:Brokn", "has no 'Brokn'. It defines Mine, Noughts, Broken, Named"),
        ("sarsa others.py", "as in my_file.py:Name"),
        ("sarsa other.py:Broken", "There is no file"),
        ("sarsa other:Broken", "There is no module 'other'"),
        ("others.py:Broken maze", "is no agent"),
        ("sarsa others.py:Named", "whole numbers, not Dict('x': Text"),
        ("sarsa walk.py:Walk --env-set is_free=nope", "is_free must be True or False, not 'nope'"),
    ],
)
def test_an_error_blames_the_real_cause(words, message):
    assert message in run(f"train {words}").output
    assert not Path("runs").exists()
