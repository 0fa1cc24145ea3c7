"""Kills, full disks, cold caches, read-only installs and caps on memory, in real processes."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from rlnotes_agents import DQN, CheckpointError, QLearning
from rlnotes_agents.common import memory
from rlnotes_agents.common.checkpoint import archive
from tests.agents.common.test_checkpoints import rewrite, set_json
from tests.helpers import CLIFF, MAZE

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and Linux's limits")
stress = pytest.mark.stress
SOLVE_CLIFF = f"""
from rlnotes_agents import QLearning, evaluate_exact
print(evaluate_exact(QLearning(env="{CLIFF}", seed=0).learn(100_000)).episode_return)
"""


def start(code, **variables):
    return subprocess.Popen(
        [sys.executable, "-c", code], env=os.environ | variables, stdout=subprocess.PIPE, text=True
    )


def printed(process):
    text, _ = process.communicate(timeout=280)
    assert process.returncode == 0
    return text.strip()


KILLS = """
import os, random, signal, time
import gymnasium as gym, torch
from stable_baselines3.common.callbacks import ConvertCallback, EveryNTimesteps
import rlnotes_agents

torch.set_num_threads(1)
random.seed(0)
kind, env = rlnotes_agents.{agent}, gym.make("rlnotes/{task}-v0")
# A long run, cut short, compiles what the children need.
stop = EveryNTimesteps({period}, ConvertCallback(lambda *_: False))
kind(env=env, **{settings}).learn(1e12, stop).save("model")

steps = [{period}]
for _ in range({n_kills}):
    if (child := os.fork()) == 0:
        saving = EveryNTimesteps({period}, ConvertCallback(lambda *_: model.save("model") or True))
        (model := kind.load("model", env)).learn(1e12, saving, reset_num_timesteps=False)
    time.sleep(random.uniform(0, {seconds}))
    os.kill(child, signal.SIGKILL)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    steps.append(kind.load("model").num_timesteps)
print(steps == sorted(steps) and steps[-1] > steps[0])
"""


@stress
@pytest.mark.parametrize(
    ("agent", "task", "settings", "period", "n_kills", "seconds"),
    [
        ("QLearning", "CliffWalk", {}, 100, 15, 0.15),
        ("DynaQ", "Blackjack", {}, 100, 200, 0.1),
        ("PrioritizedDQN", "Maze", {"learning_starts": 10}, 20, 100, 0.3),
        ("AlphaZero", "TicTacToe", {"n_games": 8}, 20, 50, 0.5),
    ],
)
def test_killed_at_any_moment_the_last_checkpoint_loads(agent, task, settings, period, n_kills, seconds):
    assert printed(start(KILLS.format(**locals()))) == "True"


# Past this limit a write fails just as on a full disk.
LIMIT_FILES = """
import resource
def limit(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
"""
# Python ignores the signal that comes with such a write. A child that does not is killed at that very byte.
FAILING_SAVES = f"""{LIMIT_FILES}
import io, os, signal
from pathlib import Path
from rlnotes_agents import DQN

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
model, earlier = DQN(env="{MAZE}", seed=1), Path("model.zip").read_bytes()
model.save(whole := io.BytesIO())
sizes = [*range(0, whole.tell(), whole.tell() // 50), whole.tell() - 1]

def dies(prepare):
    if (child := os.fork()) == 0:
        try:
            prepare()
            model.save("model")
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) < 0

def at_byte(size):
    return lambda: (signal.signal(signal.SIGXFSZ, signal.SIG_DFL), limit(size))

def at_call(owner, name):
    return lambda: setattr(owner, name, lambda *_: os.kill(os.getpid(), signal.SIGKILL))

for prepare in [*map(at_byte, sizes[::5] + sizes[-1:]), at_call(os, "fsync"), at_call(Path, "replace")]:
    assert dies(prepare)
    assert Path("model.zip").read_bytes() == earlier
for size in sizes:
    limit(size)
    try:
        model.save("model")
    except OSError as error:
        print(Path(error.filename).name)
"""


def test_wherever_a_save_dies_or_the_disk_fills_the_earlier_checkpoint_is_whole():
    DQN(env=MAZE, seed=0).save("model")
    before = Path("model.zip").read_bytes()
    named = printed(start(FAILING_SAVES)).split()
    assert len(named) > 50
    assert set(named) == {"model.zip"}
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("model.zip", before)]


@stress
def test_a_full_disk_and_then_a_damaged_cache_cost_only_a_compilation():
    assert printed(start(f"{LIMIT_FILES}limit(5000){SOLVE_CLIFF}", NUMBA_CACHE_DIR="cache")) == "-13.0"
    assert printed(start(SOLVE_CLIFF, NUMBA_CACHE_DIR="cache")) == "-13.0"
    for index, file in enumerate(files := sorted(Path("cache").rglob("*.nb?"))):
        file.write_bytes(file.read_bytes()[: 100 * (index % 3)])
    assert files
    assert printed(start(SOLVE_CLIFF, NUMBA_CACHE_DIR="cache")) == "-13.0"


@stress
def test_several_processes_at_once_on_a_cold_cache():
    for _ in ("cold", "as they have left it"):
        processes = [start(SOLVE_CLIFF, NUMBA_CACHE_DIR="cache") for _ in range(6)]
        assert list(map(printed, processes)) == ["-13.0"] * 6


@stress
def test_an_install_and_a_home_that_cannot_be_written_to():
    """A file stands where each cache folder would be, which stops root too."""
    for package in ("rlnotes_agents", "rlnotes_envs"):
        shutil.copytree(ROOT / package, package, ignore=shutil.ignore_patterns("__pycache__"))
        for module in Path(package).rglob("__init__.py"):
            module.with_name("__pycache__").touch()
    Path("home").touch()
    before, home = set(Path().rglob("*")), str(Path("home").absolute())
    code = (
        f"import rlnotes_agents; assert rlnotes_agents.__file__.startswith({str(Path.cwd())!r}){SOLVE_CLIFF}"
    )
    assert printed(start(code, HOME=home, XDG_CACHE_HOME=home, NUMBA_CACHE_DIR="")) == "-13.0"
    assert set(Path().rglob("*")) == before


CAPPED = """
import resource
import gymnasium as gym, psutil
from rlnotes_agents import *
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + int({gigabytes} * 1e9),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
square = lambda side: ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
world = lambda side, **options: gym.make("rlnotes/GridWorld-v0", layout=square(side), **options)
try:
    print({work})
except (ValueError, MemoryError) as error:
    print(error)
"""
CONNECT_FOUR = "env='rlnotes/ConnectFour-v0'"


@stress
@pytest.mark.parametrize(
    ("work", "gigabytes", "answer"),
    [
        ("QLearning(env=world(2000)).learn(1e6).q_table.shape", 2, "(4000000, 4)"),
        ("QLearning(env=world(2000, slip=0.1)).learn(1e6).q_table.shape", 3, "(4000000, 4)"),
        ("world(2001)", 0.1, "at most 4,000,000 cells"),
        ("world(2000, idle_actions=9)", 0.2, "the limit is 50,000,000"),
        (f"MCTS({CONNECT_FOUR}, n_simulations=3e6).search([0] * 42).is_full", 0.6, "True"),
        (
            f"MCTS({CONNECT_FOUR}, n_simulations=1e9, max_megabytes=5000).search([0] * 42)",
            0.6,
            "Lower max_megabytes",
        ),
        (
            f"AlphaZero({CONNECT_FOUR}, n_simulations=1e9, max_megabytes=5000).search([0] * 42)",
            0.6,
            "Lower max_mega",
        ),
        ("DQN(env='CartPole-v1', buffer_size=1e8)", 0.6, "Lower buffer_size"),
        ("QLearning.load('bomb')", 0.1, "unpacks to 2.0 GB"),
    ],
)
def test_under_a_cap_each_limit_is_reached_or_refused(work, gigabytes, answer):
    if "bomb" in work:
        with (
            zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb,
            bomb.open("data", "w", force_zip64=True) as member,
        ):
            member.writelines(bytes(10**7) for _ in range(200))
    assert answer in printed(start(CAPPED.format(work=work, gigabytes=gigabytes)))


def test_a_checkpoint_that_was_compressed_loads_unless_it_grows_too_much(monkeypatch):
    QLearning(env=CLIFF).save("model")
    shutil.unpack_archive("model.zip", "parts")
    shutil.make_archive("packed", "zip", "parts")
    assert QLearning.load("packed").q_table.shape == (48, 4)
    monkeypatch.setattr(archive, "MOST_BYTES_GAINED", 1000)
    assert QLearning.load("model").q_table.shape == (48, 4)
    with pytest.raises(CheckpointError, match="unpacks to"):
        QLearning.load("packed")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"policy_kwargs": {"net_arch": [30_000, 30_000]}}, "larger network than the file holds"),
        ({"_current_progress_remaining": 1e9}, "progress remaining must be from 0 to 1"),
    ],
)
def test_a_few_bytes_can_neither_fill_the_memory_nor_index_past_a_schedule(fields, message):
    DQN(env=MAZE).save("model")
    rewrite("data", set_json(**fields))
    with pytest.raises(CheckpointError, match=message):
        DQN.load("model")


def test_a_containers_cap_counts(monkeypatch):
    monkeypatch.setattr(memory, "CAP_FILE", cap := Path("memory.max"))
    cap.write_text("max\n")
    DQN(env=MAZE)
    cap.write_text("1000000\n")
    with pytest.raises(MemoryError, match="Lower buffer_size"):
        DQN(env=MAZE)
