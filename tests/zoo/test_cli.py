import errno
import inspect
import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import rlnotes_agents
from rlnotes_agents import DQN, Sarsa, evaluate_exact
from rlnotes_zoo.cli import app
from rlnotes_zoo.configuration import RunConfig
from rlnotes_zoo.names import OUR_AGENTS, environment_named
from rlnotes_zoo.run_folder import RunFolder, locked
from rlnotes_zoo.scoring import sampled_score
from rlnotes_zoo.training import Training, start_run
from tests.helpers import CLIFF, MAZE


def test_the_demo_shows_the_bold_path_and_the_safe_one(no_display):
    Path("demo.gif").write_text("somebody's own")
    result = CliRunner(charset="cp1252").invoke(app, ["demo"])
    assert result.exit_code == 0
    assert "→ → → → → → → → → → → ↓\n↑ C C C C C C C C C C G" in result.stdout_bytes.decode()
    assert b"Sarsa allows for its own random steps" in result.stdout_bytes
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


@pytest.mark.parametrize("env", ["'my map.txt'", "gridworld --env-set 'layout=my map.txt'"])
def test_a_run_keeps_its_map(env, no_display):
    Path("my map.txt").write_bytes(b"\xef\xbb\xbfs..\r\n.xg\r\n")
    folder = as_json(f"train qlearning {env} --steps 1e4 --env-set goal_reward=7")["run"]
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
    model = folder.load(folder.config())
    assert model.num_timesteps == 40
    assert not model.get_vec_normalize_env() or model.get_vec_normalize_env().obs_rms.count == pytest.approx(
        41, abs=0.1
    )
    assert as_json(f"evaluate {folder.path} --episodes 1")["episodes"] == 1


@pytest.mark.parametrize(
    ("words", "number"),
    [("dqn cartpole", signal.SIGINT), ("sarsa maze", signal.SIGHUP), ("alphazero tictactoe", signal.SIGTERM)],
)
def test_an_interrupted_run_is_saved_and_goes_on(words, number, monkeypatch):
    write = Training.write

    def write_and_interrupt(training, values, excluded, step=0):
        write(training, values, excluded, step)
        if len(training.rows) == 3:
            signal.raise_signal(number)

    monkeypatch.setattr(Training, "write", write_and_interrupt)
    stopped = as_json(f"train {words} --steps {(total := 9000 if 'sarsa' in words else 400)}", status=130)
    assert stopped["interrupted"]
    folder = RunFolder(Path(stopped["run"]))
    resumed = folder.load(folder.config(), to_go_on=True)
    assert 0 < resumed.num_timesteps == stopped["timesteps"] < total
    assert "dqn" not in words or resumed.replay_buffer.size() == stopped["timesteps"]
    assert as_json(f"train {words} --resume")["timesteps"] == total
    assert pd.read_csv(Path(stopped["run"], "curve.csv")).timesteps.is_monotonic_increasing


def test_a_game_in_the_terminal(no_display):
    result = run("play tictactoe perfect", input="five\n2\nu\nh\n2\n" + "0\n1\n2\n3\n4\n5\n6\n7\n8\n" + "q\n")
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


def test_a_normalised_runs_checkpoint_acts_as_its_run():
    settings = {"n_timesteps": 300, "normalize": "yes", "learning_starts": 50}
    trained = start_run(RunConfig("DQN", "CartPole-v1", {}, settings, 0), Path("a")).model
    shutil.copy("a/model.zip", "alone.zip")
    observations = np.random.default_rng(0).normal(size=(200, 4)) / 10
    raw, expected = (
        trained.policy.predict(each, deterministic=True)[0]
        for each in (observations, trained.get_vec_normalize_env().normalize_obs(observations))
    )
    assert not np.array_equal(raw, expected)
    assert np.array_equal(DQN.load("alone.zip").predict(observations, deterministic=True)[0], expected)
    score = sampled_score(trained, gym.make("CartPole-v1"), 3, 0)["mean_return"]
    assert [
        as_json(f"evaluate {who} --episodes 3")["mean_return"] for who in ("a", "alone.zip cartpole")
    ] == [score] * 2


def test_more_steps_mean_more_learning_but_no_more_exploring():
    run("train dqn cartpole --steps 200 --set learning_starts=50 --set learning_rate=lin_0.01 --out a")
    before = DQN.load("a/model.zip")
    run("train a --resume --steps 400")
    after = DQN.load("a/model.zip")
    assert not np.array_equal(after.policy.parameters_to_vector(), before.policy.parameters_to_vector())
    assert after.exploration_rate <= before.exploration_rate


def test_a_resumed_run_draws_fresh_numbers_and_the_same_for_the_same_seed():
    def tosses(out):
        run(f"train sarsa randomwalk --steps 300 --seed 0 --out {out}")
        run(f"train {out} --resume --steps 600")
        history = Sarsa.load(f"{out}/model.zip").history
        return history.lengths[history.timesteps <= 300].tolist(), history.lengths[
            history.timesteps > 300
        ].tolist()

    first, second = tosses("a")
    assert first[:10] != second[:10]
    assert tosses("b") == (first, second)


def files_in(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def test_a_folder_has_one_writer():
    run("train sarsa maze --steps 10 --out a")
    Path("b").mkdir()
    before = files_in("a")
    with locked(Path("a")), locked(Path("b")):
        assert "Another process is writing to a" in run("train a --resume --steps 20").output
        assert "Another process is writing to b" in run("train sarsa maze --steps 10 --out b").output
        assert "Another process is writing to b" in run("compare maze sarsa --out b").output
        assert as_json("evaluate a")["source"] == "a"
    assert (files_in("a"), files_in("b")) == (before, {})


def test_a_run_killed_before_its_first_save_is_the_one_that_goes_on(monkeypatch):
    older = as_json("train sarsa maze --steps 10")["run"]
    before = files_in(older)
    with monkeypatch.context() as patch:
        patch.setattr(Sarsa, "learn", lambda *_, **__: sys.exit(137))
        run("train sarsa maze --steps 30")
    assert as_json("evaluate sarsa maze")["source"] == older
    resumed = as_json("train sarsa maze --resume")
    assert (resumed["run"], resumed["timesteps"]) == (str(Path("runs/sarsa-maze-2")), 30)
    assert files_in(older) == before


def test_a_full_disk_names_the_file_and_leaves_the_last_save_whole(monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    run("train dqn cartpole --steps 20 --out a")
    before = files_in("a")
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", fail)
    assert (
        f"No space left on device: {str(Path('a/curve.png'))!r}" in run("train a --resume --steps 40").output
    )
    assert files_in("a") | {"settings.json": 0} == before | {"settings.json": 0}


@pytest.mark.parametrize(("name", "score"), [("table", 1), ("normalized_dqn", 9.6), ("alphazero", None)])
def test_a_run_of_release_0_1_is_scored_as_it_was_and_goes_on(name, score):
    """The scores are that release's own. A search's depends on its random numbers."""
    shutil.copytree(Path(__file__).parent / "released_runs" / name, "old")
    folder, rows = RunFolder(Path("old")), pd.read_csv("old/curve.csv")
    statistics = dict(np.load("old/normalizer.npz")) if "normalized" in name else None
    assert as_json("evaluate old --episodes 5")["mean_return"] == pytest.approx(
        score or 0, abs=0 if score else 1
    )
    total = folder.config().n_timesteps + 8
    assert as_json(f"train old --resume --steps {total}")["timesteps"] == total
    assert pd.read_csv("old/curve.csv").timesteps.tolist()[: len(rows)] == rows.timesteps.tolist()
    if statistics:
        model = folder.load(folder.config(), to_go_on=True)
        assert model.get_vec_normalize_env().obs_rms.count == pytest.approx(
            statistics["observations .count"] + 9
        )
        assert model.replay_buffer.size() == total


@pytest.mark.parametrize("word", ["no", "Off", "false"])
def test_no_means_no(word):
    assert as_json(f"evaluate valueiteration frozenlake --env-set is_slippery={word}")["mean_return"] == 1


@pytest.mark.parametrize(
    ("words", "best"),
    [
        ("gridworld --env-set 'layout=9 # S 2'", 2),
        ("frozenlake --env-set desc=[SG,HH] --env-set is_slippery=no", 1),
    ],
)
def test_a_map_on_the_command_line_means_what_it_looks_like(words, best):
    assert as_json(f"evaluate valueiteration {words}")["mean_return"] == best


def test_a_hint_can_be_pasted():
    Path("a;b c.txt").write_text("SG")
    for words, hint in (
        ("train sarsa maze --steps 1 --out 'a;b c'", ["evaluate", "a;b c"]),
        (
            "evaluate sarsa 'a;b c.txt' --env-set slip=0.5",
            ["train", "sarsa", "a;b c.txt", "--env-set", "slip=0.5"],
        ),
    ):
        assert shlex.split(run(words).output.rpartition(": rlnotes ")[2]) == hint


def test_a_search_is_scored_in_an_environment_that_it_must_copy():
    words = "evaluate mcts cartpole --episodes 2 --env-set max_episode_steps=5 --set n_simulations=2"
    assert as_json(words)["mean_return"] == 5  # The pole cannot fall so soon.


@pytest.mark.parametrize("words", ["sarsa maze", "dqn cartpole", "alphazero tictactoe"])
def test_a_run_stops_when_its_minutes_are_up_and_can_go_on(words):
    first = as_json(f"train {words} --steps 1e12 --minutes 0 --out run")
    assert 0 < first["timesteps"] < as_json("train run --resume --minutes 0")["timesteps"] < 1e12
