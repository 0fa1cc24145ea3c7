import inspect
import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import rlnotes_agents
from rlnotes_agents import Sarsa, evaluate_exact
from rlnotes_zoo.cli import app
from rlnotes_zoo.names import OUR_AGENTS, environment_named
from rlnotes_zoo.run_folder import RunFolder
from rlnotes_zoo.training import Training
from tests.helpers import CLIFF, MAZE


def test_the_demo_shows_the_bold_path_and_the_safe_one(no_display):
    Path("demo.gif").write_text("somebody's own")
    result = CliRunner().invoke(app, ["demo"])
    assert result.exit_code == 0
    assert "→ → → → → → → → → → → ↓\n↑ C C C C C C C C C C G" in result.output
    assert "Sarsa allows for its own random steps" in result.output
    assert Path("demo-2.gif").read_bytes().startswith(b"GIF")
    assert Path("demo.gif").read_text() == "somebody's own"


def test_help_loads_nothing_heavy():
    code = "import sys, rlnotes_zoo.cli; print({'torch', 'numba', 'gymnasium', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_list_loads_no_learning_library_and_names_every_agent():
    code = "import sys, rlnotes_zoo.names; print({'torch', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    exported = {name: getattr(rlnotes_agents, name) for name in rlnotes_agents.__all__}
    agents = {
        name for name, each in exported.items() if hasattr(each, "learn") and not inspect.isabstract(each)
    }
    assert {name for names in as_json("list")["agents"].values() for name in names} == agents
    assert "cliffwalk" in run("list").output


def run(words, **options):
    return CliRunner().invoke(app, shlex.split(words), **options)


def as_json(words, status=0):
    result = run(f"{words} --json")
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("name", "env_id"),
    [
        ("CLIFFWALK", CLIFF),
        ("cliff-walk", CLIFF),
        ("rlnotes/maze", MAZE),
        ("cartpole", "CartPole-v1"),
        ("cartpole-v0", "CartPole-v0"),
        ("blackjack", "rlnotes/Blackjack-v0"),
        ("Blackjack-v1", "Blackjack-v1"),
    ],
)
def test_short_names(name, env_id):
    assert environment_named(name) == (env_id, {})


def test_a_run_is_the_one_from_python_and_never_overwrites_another():
    first = as_json("train Sarsa cliffwalk --steps 5e4 --seed 3 --set epsilon=1e-1 --set learning_rate=1/n")
    twin = Sarsa(env=CLIFF, epsilon=0.1, learning_rate="1/n", seed=3).learn(50_000)
    folder = Path(first["run"])
    assert np.array_equal(Sarsa.load(folder / "model").q_table, twin.q_table)
    assert pd.read_csv(folder / "curve.csv").ep_rew_mean.iloc[-1] == pytest.approx(
        twin.history.returns[-100:].mean()
    )
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((folder / "settings.json").read_text())["versions"]["numpy"] == np.__version__
    assert as_json("train sarsa cliffwalk --steps 10")["run"] == str(Path("runs/sarsa-cliffwalk-2"))
    assert as_json("evaluate sarsa cliffwalk")["source"].endswith("-2")
    assert as_json(f"evaluate {folder}")["regret"] == evaluate_exact(twin).regret


def test_a_run_keeps_its_map(no_display):
    Path("my map.txt").write_bytes(b"\xef\xbb\xbfs..\r\n.xg\r\n")
    folder = as_json("train qlearning 'my map.txt' --steps 1e4 --env-set goal_reward=7")["run"]
    Path("my map.txt").unlink()
    assert (
        as_json(f"evaluate {folder}")["mean_return"]
        == as_json(f"evaluate {folder} --episodes 2")["mean_return"]
        == 7
    )
    assert Path(as_json(f"enjoy {folder} --record walk.gif")["movie"]).exists()


@pytest.mark.parametrize("agent", OUR_AGENTS)
def test_every_agent_trains_goes_on_and_is_scored(agent):
    env = (
        "tictactoe --set n_simulations=5"
        if agent.startswith("Alpha")
        else "frozenlake"
        if "Iteration" in agent
        else "maze"
    )
    folder = as_json(f"train {agent} {env} --steps 2")["run"]
    assert 2 < as_json(f"train {folder} --resume --steps 30")["timesteps"] <= 30
    assert -1 <= as_json(f"evaluate {folder} --episodes 1")["mean_return"] <= 1


@pytest.mark.parametrize(
    "words", ["sarsa cartpole", "dqn pendulum", "advantageactorcritic pendulum --set n_envs=1"]
)
def test_real_numbers_are_binned_or_normalised_again_after_a_load(words):
    folder = RunFolder(Path(as_json(f"train {words} --steps 40")["run"]))
    model = folder.load(folder.recipe())
    assert model.num_timesteps == 40
    assert not model.get_vec_normalize_env() or model.get_vec_normalize_env().obs_rms.count == pytest.approx(
        41, abs=0.1
    )
    assert as_json(f"evaluate {folder.path} --episodes 1")["episodes"] == 1


@pytest.mark.parametrize(
    ("words", "number"), [("dqn cartpole", signal.SIGINT), ("alphazero tictactoe", signal.SIGTERM)]
)
def test_an_interrupted_run_is_saved_and_goes_on(words, number, monkeypatch):
    write = Training.write

    def write_and_interrupt(training, values, excluded, step=0):
        write(training, values, excluded, step)
        if len(training.rows) == 3:
            signal.raise_signal(number)

    monkeypatch.setattr(Training, "write", write_and_interrupt)
    stopped = as_json(f"train {words} --steps 400", status=130)
    assert stopped["interrupted"]
    resumed = Training.resumed(RunFolder(Path(stopped["run"])), None).model
    assert 0 < resumed.num_timesteps == stopped["timesteps"] < 400
    assert "dqn" not in words or resumed.replay_buffer.size() == stopped["timesteps"]
    assert as_json(f"train {words} --resume")["timesteps"] == 400
    assert pd.read_csv(Path(stopped["run"], "curve.csv")).timesteps.is_monotonic_increasing


def test_a_game_in_the_terminal(no_display):
    result = run("play tictactoe perfect", input="five\n2\nu\nh\n2\n" + "1\n2\n3\n4\n5\n6\n7\n8\n9\n" + "q\n")
    assert result.exit_code == 0
    assert "'five' is no legal move" in result.output
    assert re.search(r"Try \d", result.output)
    assert re.search("The perfect player wins|A draw", result.output)


def test_agents_that_need_no_training_and_a_recording_of_learning(no_display):
    assert as_json("evaluate valueiteration cliffwalk")["mean_return"] == -13
    assert "ships" in as_json("evaluate alphago tictactoe --episodes 1")["source"]
    assert (
        run("watch sarsalambda qlearning maze --steps 3 --set trace_decay=0.5 --record a.gif").exit_code == 0
    )
    assert Path("a.gif").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train sarza maze", "Did you mean Sarsa?"),
        ("train sarsa clifwalk", "Did you mean rlnotes/CliffWalk-v0?"),
        ("train sarsa missing.txt", "no map file missing.txt"),
        ("train sarsa maze --set epsilon", "takes key=value"),
        ("train sarsa maze --set epsilom=1", "Did you mean 'epsilon'?"),
        ("train sarsa maze --set gamma=2", "gamma must be from 0 to 1"),
        ("train sarsa maze --steps many", "--steps"),
        ("train sarsa maze --steps 0", "at least 1"),
        ("train sarsa maze --out .", "already there"),
        ("train sarsa maze --resume", "no run of sarsa"),
        ("train alphazero maze", "plays games for two"),
        ("evaluate dqn maze", "rlnotes train dqn maze"),
        ("evaluate notes.zip maze", "damaged"),
        ("enjoy mcts maze", "--record"),
        ("watch maze", "one or more agents"),
        ("play connectfour perfect", "too large"),
        ("trian", "No such command"),
    ],
)
def test_an_error_is_one_line_and_leaves_nothing_behind(words, message, no_display):
    Path("notes.zip").write_text("no zip")
    result = run(words)
    [line] = result.output.splitlines()
    assert result.exit_code != 0
    assert line.startswith("Error: ")
    assert message in line
    assert [path.name for path in Path().iterdir()] == ["notes.zip"]


def test_a_name_means_a_run_on_that_very_task():
    Path("map.txt").write_text("S.G")
    plain = as_json("train sarsa gridworld --steps 10")["run"]
    slippery = as_json("train sarsa gridworld --steps 10 --env-set slip=0.5")["run"]
    as_json("train sarsa map.txt --steps 10")
    assert (
        as_json("evaluate sarsa gridworld")["source"]
        == as_json("train sarsa gridworld --resume --steps 20")["run"]
        == plain
    )
    assert as_json("evaluate sarsa gridworld --env-set slip=0.5")["source"] == slippery
    as_json("train valueiteration frozenlake --env-set is_slippery=false")
    assert as_json("evaluate valueiteration frozenlake --env-set is_slippery=true")["regret"] == 0


def test_a_normalised_agent_is_not_scored_without_its_means():
    Path(as_json("train dqn cartpole --steps 5 --set normalize=true")["run"], "model.zip").rename("alone.zip")
    assert "normalised" in run("evaluate alone.zip cartpole").output
