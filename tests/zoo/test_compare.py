import json
import os
import shutil
import signal
import subprocess
import sys
import time
from importlib import import_module, reload
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3 import A2C
from stable_baselines3.common.monitor import Monitor
from typer.testing import CliRunner

import rlnotes_envs
from rlnotes_agents import QLearning, Sarsa, TabularAgent, evaluate_exact
from rlnotes_agents.common import history
from rlnotes_envs.games import Game, TicTacToe
from rlnotes_envs.games.game_env import GameEnv
from rlnotes_zoo import ExperimentError, compare, parallel
from rlnotes_zoo.cli import app
from rlnotes_zoo.comparing.run_hash import run_hash
from rlnotes_zoo.comparing.statistics import interquartile_mean, mean_curve, mean_of
from tests.helpers import CLIFF, GRID, LINE, MAZE
from tests.zoo.test_own_code import WALK, own_files  # noqa: F401 - a fixture

FILES = ("curves.csv", "runs.csv", "summary.csv")


def contents(folder):
    return [Path(folder, name).read_bytes() for name in FILES]


def test_a_run_is_the_one_that_a_script_would_make():
    settings = {"epsilon": 0.1, "learning_rate": 0.5, "gamma": 0.9}
    found = compare("cliffwalk", ["sarsa"], [3, 8], episodes=40, settings=settings, out="out")
    curves, runs = pd.read_csv("out/curves.csv"), pd.read_csv("out/runs.csv").set_index("seed")
    for seed in (3, 8):
        model = Sarsa(env=CLIFF, seed=seed, **settings).learn(total_episodes=40)
        own = curves[curves.seed == seed]
        assert own.episode.tolist() == list(range(1, 41))
        assert own["return"].tolist() == model.history.returns.tolist()
        assert own.length.tolist() == model.history.lengths.tolist()
        assert runs.regret[seed] == pytest.approx(evaluate_exact(model).regret)
        assert runs.final_return[seed] == pytest.approx(model.history.returns[-4:].mean())
    assert Path("out/curves.png").read_bytes().startswith(b"\x89PNG")
    assert "regret" in str(found)


def test_sb3s_own_agent_has_its_monitors_returns_and_an_exact_regret():
    [run] = compare(LINE, ["a2c"], [5], steps=100, keep=False).runs["A2C"]
    model = A2C("MlpPolicy", monitor := Monitor(gym.make(LINE)), seed=5).learn(100)
    ends = np.cumsum(monitor.get_episode_lengths())
    assert run.lengths[ends - 1].tolist() == monitor.get_episode_lengths()
    assert run.regret == evaluate_exact(model).regret
    assert not Path("runs").exists()


def test_sb3s_agent_stops_at_the_budget_and_not_at_the_end_of_its_rollout():
    found = compare(LINE, ["ppo"], 1, steps=50, keep=False)
    assert found.runs["PPO"][0].timesteps <= 51
    assert "PPO made no update" in str(found)


def test_a_curve_covers_more_episodes_than_a_history_keeps(monkeypatch):
    returns = QLearning(env=CLIFF, seed=0).learn(total_episodes=3000).history.returns
    monkeypatch.setattr(history, "CAPACITY", 100)
    [curve] = compare(CLIFF, [QLearning], 1, episodes=3000, keep=False).curves("QLearning")
    assert curve == pytest.approx(returns.reshape(1000, 3).mean(axis=1))


def test_runs_with_several_environments_share_none_of_their_seeds():
    seeds = []

    class Noting(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            seeds.append(seed)
            return super().reset(seed=seed)

    compare(
        lambda: Noting(gym.make(MAZE)), ["sarsa"], 3, steps=4, settings={"n_envs": 4}, keep=False, workers=1
    )
    assert sorted(seed for seed in seeds if seed is not None and seed < 2**32) == list(range(12))


def test_the_grid_and_the_settings_go_to_the_agents_that_have_them():
    agents = [
        "qlearning",
        "valueiteration",
        {"agent": "sarsalambda", "name": "=λ;=1+1", "grid": {"trace_decay": [0, 0.9]}},
    ]
    found = compare(
        MAZE, agents, 3, steps=300, grid={"epsilon": [0.1, 1]}, settings={"gamma": 0.9}, out="out"
    )
    assert list(found.runs)[:4] == [
        *(
            "QLearning epsilon=0.1",
            "QLearning epsilon=1",
            "ValueIteration",
            "=λ;=1+1 epsilon=0.1 trace_decay=0",
        )
    ]
    assert len(found.runs) == 7
    assert found.summary["ValueIteration"].regret == pytest.approx((0, 0, 0))
    runs = pd.read_csv("out/runs.csv")
    assert runs.trace_decay.dropna().tolist() == [0, 0, 0, 0.9, 0.9, 0.9] * 2
    assert runs.label.iloc[-1].startswith("'=λ;'=1+1")


def test_a_task_with_no_model_gets_a_sampled_score_and_no_regret():
    found = compare(
        "cartpole", ["qlearning"], 2, steps=200, settings={"bins": 3}, eval_episodes=2, keep=False
    )
    assert 8 <= found.summary["QLearning"].greedy_return.value <= 500
    assert "regret" not in str(found)


@given(st.lists(st.floats(-1e6, 1e6), min_size=3, max_size=30))
def test_the_interquartile_mean_is_scipys_trimmed_mean(scores):
    value, low, high = interquartile_mean(scores)
    assert value == pytest.approx(scipy.stats.trim_mean(scores, 0.25), abs=1e-6)
    assert low <= value <= high


@pytest.mark.parametrize("n_seeds", [3, 4, 5, 8, 10])
def test_the_intervals_cover_the_mean(n_seeds):
    scores = np.random.default_rng(0).normal(size=(40_000, n_seeds))
    _, low, high = mean_curve(scores.T)
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(0.95, abs=0.005)
    assert (
        0.93 <= np.mean([low < 0 < high for _, low, high in map(interquartile_mean, scores[:20_000])]) < 0.96
    )


def test_the_intervals_are_scipys():
    scores = np.random.default_rng(0).normal(size=10)
    assert mean_of(scores)[1:] == pytest.approx(scipy.stats.ttest_1samp(scores, 0).confidence_interval())
    yuens = scipy.stats.ttest_ind(scores, np.zeros(10), equal_var=False, trim=0.25)
    assert interquartile_mean(scores)[1:] == pytest.approx(yuens.confidence_interval())


def test_a_few_infinite_regrets_leave_the_middle_half_alone():
    assert np.isfinite(interquartile_mean([1, 2, 4, np.inf])).all()
    assert interquartile_mean([1, 2, 4, np.inf]).value == 3
    assert f"{interquartile_mean([1, np.inf, np.inf, np.inf])}" == "inf"


def test_two_seeds_show_the_runs_and_no_interval():
    found = compare(CLIFF, ["sarsa"], 2, episodes=20, keep=False)
    low, high = sorted(run.mean_return for run in found.runs["Sarsa"])
    assert f"({low:.4g} and {high:.4g})" in str(found)
    assert np.isnan(found.summary["Sarsa"].mean_return[1:]).all()
    [ax] = found.plot().axes
    assert np.array_equal([line.get_ydata() for line in ax.lines[1:]], found.curves("Sarsa"))
    assert "95%" not in str(found) + ax.get_title()


class ThreeLives(gym.Wrapper):
    """Ends a life at each step, as Atari's wrapper does at each death, and hides the rewards."""

    is_over = True

    def reset(self, **arguments):
        return self.env.reset(**arguments) if self.is_over else (0, {})

    def step(self, action):
        observation, _, terminated, truncated, info = self.env.step(action)
        self.is_over = terminated or truncated
        return observation, 0.0, True, False, info


def test_returns_are_the_tasks_own():
    rlnotes_envs.register_task("mine/Three-v0", [[[(1.0, n + 1, 5.0, n == 2)]] for n in range(3)] + [[]])
    agents = ["sarsa", "a2c", "dqn"]
    found = compare(lambda: ThreeLives(Monitor(gym.make("mine/Three-v0"))), agents, 1, steps=30, workers=1)
    assert [(run.episodes, run.mean_return, run.greedy_return) for [run] in found.runs.values()] == [
        (10, 15, 15)
    ] * 3


def test_sb3s_agents_get_rl_zoos_tuned_settings():
    found = compare("pendulum", ["a2c", "td3", "sarsa"], 1, steps=8, tuned=True, eval_episodes=1, workers=1)
    a2c, td3, _ = (variant.config.make_agent() for variant in found.variants)
    assert (a2c.n_envs, a2c.use_sde, a2c.env.norm_obs) == (8, True, True)
    assert td3.action_noise is not None
    assert not found.failures
    assert "Sarsa has no tuned settings" in str(found)


def test_a_kept_run_never_answers_for_an_edited_map_or_data_file():
    class Paying(gym.RewardWrapper):
        def reward(self, reward):
            return reward * float(Path("pay").with_suffix(".txt").read_text())

    def n_kept(layout, pay):
        Path("map.txt").write_text(layout)
        Path("pay.txt").write_text(pay)
        return [
            compare(env, ["sarsa"], 1, steps=50, eval_episodes=1, env_settings=settings, out="out").n_kept
            for env, settings in (
                ("map.txt", {}),
                (GRID, {"layout": "map.txt", "goal_reward": 2}),
                (lambda: Paying(gym.make(GRID, layout="map.txt")), {}),
            )
        ]

    assert [n_kept("SG", "1"), n_kept("SG", "1")] == [[0, 0, 0], [1, 1, 1]]
    assert [n_kept("GS", "1"), n_kept("GS", "2")] == [[0, 0, 0], [1, 1, 0]]


def test_a_comparison_of_release_0_1_keeps_its_lines_and_takes_more():
    shutil.copytree(Path(__file__).parent / "released_runs/comparison", "old")
    lines = Path("old/finished.jsonl").read_text()
    assert len(compare(MAZE, ["sarsa"], 3, episodes=5, out="old").runs["Sarsa"]) == 3
    assert Path("old/finished.jsonl").read_text().startswith(lines)


def test_finished_runs_are_kept_and_a_cut_line_costs_only_itself():
    whole = compare(MAZE, ["qlearning", "sarsa"], 4, steps=200, out="whole")
    first = compare(MAZE, ["qlearning", "sarsa"], 2, steps=200)
    journal = first.folder / "finished.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20])
    again = compare(MAZE, ["qlearning", "sarsa"], 4, steps=200)
    assert (whole.n_kept, again.n_kept, again.folder) == (0, 3, first.folder)
    assert contents(again.folder) == contents("whole")
    assert compare(MAZE, ["qlearning", "sarsa"], 4, steps=200).n_kept == 8
    assert compare(MAZE, ["sarsa"], 4, steps=200, settings={"gamma": 0.5}, out=first.folder).n_kept == 0


def rule_that_sets(value, sign="+"):
    names = {"TabularAgent": TabularAgent, "VALUE": value, "__name__": "__main__"}
    exec(
        "def helper(): return VALUE\n"
        "class Mine(TabularAgent):\n"
        "    @staticmethod\n"
        f"    def update(agent, step): agent.q[step.state, step.action] = 1 {sign} helper()",
        names,
    )
    return names["Mine"]


def test_a_kept_run_never_answers_for_an_edited_rule_or_task():
    def n_kept(rule, reward=1.0):
        gym.registry.pop("mine/One-v0", None)
        rlnotes_envs.register_task("mine/One-v0", {0: {0: [(1.0, 1, reward, True)]}, 1: {}})
        return compare("mine/One-v0", [rule], 1, steps=5, settings={"compiled": False}, out="out").n_kept

    assert [n_kept(rule_that_sets(1)), n_kept(rule_that_sets(1))] == [0, 1]
    assert [n_kept(rule_that_sets(2)), n_kept(rule_that_sets(1, "-")), n_kept(rule_that_sets(1), 2.0)] == [
        0,
        0,
        0,
    ]


SCRIPTS = [
    "import functools\n@functools.cache\ndef own(): return {}",
    "import numba\n@numba.njit\ndef own(): return {}",
    "import dataclasses\n@dataclasses.dataclass\nclass own:\n    pay: int = {}",
    "import functools\nclass own:\n    pay = functools.cached_property(lambda self: {})",
    "import torch\nPAY = torch.tensor({})\nown = lambda: [PAY for _ in range(2)]",
    "import numpy\nown = numpy.random.default_rng({})",
    "import functools\nown = functools.lru_cache({})  # A library's closure.",
    "def a(): return 1\ndef b(): return 2\nown = [a, b, [None, a, b][{}]]",
    "import typing\nclass Pay(typing.NamedTuple):\n    def get(self): return {}\nown = Pay()",
    "import os\nos.environ['PAY'] = str({})\nown = lambda: os.environ['PAY']",
    "import pathlib\npathlib.Path('pay.py').write_text('{}')\ndef own(): import pay",
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_key_changes_with_the_users_code_and_only_with_it(script, monkeypatch):
    def key(number):
        exec(script.format(number), names := {"__name__": "__main__"})
        return run_hash(names["own"])

    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("PAY", "")
    assert key(1) == key(1) != key(2)
    sys.modules.pop("pay", None)


def test_a_folder_with_other_files_is_left_alone():
    Path("mine").mkdir()
    Path("mine/runs.csv").write_text("mine")
    with pytest.raises(FileExistsError, match="holds no comparison"):
        compare(MAZE, ["sarsa"], 1, steps=10, out="mine")
    assert [file.read_text() for file in Path("mine").iterdir()] == ["mine"]


def unlucky(what_happens):
    """A local class, which reaches a worker whole, as a script's own would."""

    class Unlucky(QLearning):
        def learn(self, *args, **kwargs):
            what_happens(self.seed)
            return super().learn(*args, **kwargs)

    return Unlucky


def test_a_failed_run_is_reported_and_tried_again_next_time():
    agent = unlucky(lambda seed: 1 / (seed != 1 or Path("mended").exists()))
    found = compare(MAZE, [agent], 3, steps=50, out="out")
    assert [run.seed for run in found.runs["Unlucky"]] == [0, 2]
    assert "Failed: Unlucky, seed 1. ZeroDivisionError" in str(found)
    assert "Traceback" in Path("out/failures.txt").read_text()
    Path("mended").touch()
    assert compare(MAZE, [agent], 3, steps=50, out="out").n_kept == 2
    assert not Path("out/failures.txt").exists()


def mixed_comparison(out, **options):
    gym.registry.pop("mine/Coin-v0", None)
    rlnotes_envs.register_task(
        "mine/Coin-v0", [[[(0.5, 0, 1.0, False), (0.5, 1, 0.0, True)], [(1.0, 1, 0.5, True)]], []]
    )
    return compare("mine/Coin-v0", ["qlearning", "reinforce", "a2c"], 3, steps=150, out=out, **options)


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_workers_run_the_code_as_it_is_now_and_nothing_older_is_kept(own_files):  # noqa: F811
    def pay(env):
        found = compare(
            env,
            ["qlearning"],
            2,
            episodes=1,
            settings={"compiled": False},
            eval_episodes=1,
            workers=2,
            out="out",
        )
        assert (found.failures, found.n_kept) == ({}, 0)
        return set((found.curves("QLearning") + found.curves("QLearning", "lengths")).ravel())

    def imported_late():
        import walk

        return gym.wrappers.TimeLimit(walk.Walk(), 50)

    assert pay("walk:Walk") == pay(imported_late) == {1}
    Path("walk.py").write_text(WALK.replace("PAY = 1", "PAY = 20"))
    module = reload(import_module("walk"))
    assert pay("mine/Walk-v0") == pay("walk.py:Walk") == pay(imported_late) == {20}
    module.PAY = 300
    assert pay(module.registered) == {300}


def test_workers_change_no_result_and_one_that_crashes_loses_only_its_own_run():
    mixed_comparison("one", workers=1)
    assert not mixed_comparison("two", workers=2).failures
    assert contents("two") == contents("one")
    own_game = type("Bite", (Game,), {name: each for name, each in vars(TicTacToe).items() if name[0] != "_"})
    assert not compare(
        lambda: GameEnv(own_game), ["reinforce"], 2, steps=9, eval_episodes=1, workers=2
    ).failures
    found = compare(MAZE, [unlucky(lambda seed: seed == 2 and os._exit(1))], 3, steps=50, workers=2)
    assert [run.seed for run in found.runs["Unlucky"]] == [0, 1]
    assert "process died" in found.failures["Unlucky", 2].message


def test_quick_jobs_begin_here_and_slow_ones_go_to_the_workers(monkeypatch):
    monkeypatch.setattr(parallel, "cpu_count", lambda: 2)
    monkeypatch.setattr(parallel, "_on_cores", lambda _, waiting: ((index, "worker") for index in waiting))
    assert set(dict(parallel.run_in_parallel([os.getpid] * 5, may_be_quick=True)).values()) == {os.getpid()}
    monkeypatch.setattr(parallel, "SECONDS_WORTH_WORKERS", 0)
    assert dict(parallel.run_in_parallel([os.getpid] * 3, may_be_quick=True)) == {
        0: os.getpid(),
        1: "worker",
        2: "worker",
    }


def wait_until(is_so):
    deadline = time.monotonic() + 90
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def scheduler():
    """A real one with two workers, on loopback. It gives a task up at its second death."""
    dask, common = (
        [sys.executable, "-m", "dask"],
        ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", "dask.json"],
    )
    common += ["--dashboard-address", "127.0.0.1:0"]
    options = {
        "env": os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"},
        "stderr": subprocess.DEVNULL,
    }
    processes = [
        subprocess.Popen([*dask, *words, *common], start_new_session=True, **options)
        for words in (
            ["scheduler", "--port", "0"],
            *[["worker", "--nthreads", "2", "--local-directory", "."]] * 2,
        )
    ]
    try:
        wait_until(lambda: Path("dask.json").exists() and Path("dask.json").read_text().endswith("}"))
        yield json.loads(Path("dask.json").read_text())["address"], processes[0].pid
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def test_a_dask_cluster_gives_the_same_results_and_a_killed_worker_loses_none(scheduler, monkeypatch, caplog):
    scheduler, its_process = scheduler
    mixed_comparison("here", workers=1)
    assert not mixed_comparison("there", scheduler=scheduler).failures
    assert contents("there") == contents("here")

    marker, own_process = Path("killed").absolute(), os.getpid()

    def die_once(seed):
        assert os.getpid() != own_process
        if seed == 2 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    found = compare(MAZE, [unlucky(die_once)], 6, steps=500, scheduler=scheduler)
    assert marker.exists()
    assert np.array_equal(
        found.curves("Unlucky"), compare(MAZE, [QLearning], 6, steps=500).curves("QLearning")
    )

    monkeypatch.setattr(parallel, "SECONDS_TO_CONNECT", 2)
    with pytest.raises(ConnectionError, match="has gone"):
        compare(MAZE, [unlucky(lambda _: os.kill(its_process, signal.SIGKILL))], 3, scheduler=scheduler)
    with pytest.raises(ConnectionError, match="No Dask scheduler answers"):
        compare(MAZE, [QLearning], 1, scheduler=scheduler)
    assert not caplog.records


def test_a_killed_command_goes_on_where_it_stopped():
    words = "compare cliffwalk sarsa --seeds 400 --steps 1e5 --workers 1 --out out --json"
    with subprocess.Popen(
        [sys.executable, "-c", "from rlnotes_zoo.cli import app; app()", *words.split()]
    ) as process:
        journal = Path("out/finished.jsonl")
        wait_until(lambda: journal.exists() and journal.read_bytes().count(b"\n") > 3)
        process.kill()
    results = json.loads(CliRunner().invoke(app, words).stdout)
    assert 3 <= results["kept"] < 400
    assert results["summary"]["Sarsa"]["runs"] == 400


def test_the_command_reads_a_grid_and_prints_the_table():
    words = "compare maze qlearning sb3-dqn --seeds 1 --first-seed 7 --steps 99 --workers 1 --out o"
    result = CliRunner().invoke(app, f"{words} --grid learning_rate=1e-3,lin_0.5")
    assert result.exit_code == 0, result.output
    assert "SB3-DQN learning_rate=0.001" in result.output
    assert pd.read_csv("o/runs.csv").seed.tolist() == [7] * 4


def test_an_agent_of_your_own_by_its_file_or_under_a_caption():
    Path("rule.py").write_text("from rlnotes_agents import Sarsa\nclass Mine(Sarsa): pass")
    result = CliRunner().invoke(app, "compare maze rule.py:Mine --seeds 1 --steps 9 --json")
    assert list(json.loads(result.stdout)["summary"]) == ["Mine"]
    assert list(compare(MAZE, {"a": Sarsa, "b": "sarsa"}, 1, steps=9).runs) == ["a", "b"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agents": ["sarsa", "sarsa"]}, "Sarsa is there twice"),
        ({"agents": [Sarsa(env=MAZE)]}, "a name or a class"),
        ({"agents": ["ppo"], "episodes": 5}, "Give steps"),
        ({"agents": ["ppo"], "settings": {"gamma": 2}}, "gamma must be from 0 to 1"),
        ({"agents": ["ppo"], "settings": {"target_kl": "abc"}}, "target_kl must be a number"),
        ({"agents": ["alphazero"]}, "plays games for two"),
        ({"steps": 5, "episodes": 5}, "not both"),
        ({"seeds": [1, 1]}, "there twice"),
        ({"seeds": 10**9}, "seeds must be from 1 to 100,000"),
        ({"settings": {"seed": 1}}, "no argument 'seed'"),
        ({"grid": {"epsilon": 0.1}}, "must be a list"),
        ({"grid": {"epsilon": [0.1] * 40, "gamma": [0.9] * 40}}, "1,600 points"),
    ],
)
def test_a_wrong_experiment_is_refused_before_any_run(arguments, message):
    with pytest.raises(ExperimentError, match=message):
        compare(**{"env": MAZE, "agents": ["sarsa"]} | arguments)
    assert not Path("runs").exists()
