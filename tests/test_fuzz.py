"""Any map, checkpoint or experiment gives a result or a clear error. `make stress` tries far more."""

import io
import json
import os
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from rlnotes_agents import DQN, CheckpointError, QLearning, ValueIteration, evaluate_exact
from rlnotes_agents.common.envs.models import UnknownTaskError
from rlnotes_zoo import ExperimentError
from rlnotes_zoo.comparing.experiment import KEYS
from tests.fixtures.make import AGENTS
from tests.helpers import GRID, LINE
from tests.zoo.test_experiment_files import CLEAN, read

FIXTURES = Path(__file__).parent / "fixtures/format_1"
many = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", "20")))


def damaged(content, snippets):
    edit = st.tuples(
        st.integers(0, len(content)), st.integers(0, 3), st.binary(max_size=2) | st.sampled_from(snippets)
    )

    def apply(edits):
        result = content
        for place, length, new in edits:
            result = result[:place] + new + result[place + length :]
        return result

    return st.lists(edit, min_size=1, max_size=3).map(apply)


MAPS = (
    st.integers(1, 5)
    .flatmap(
        lambda width: st.lists(st.text("SG#.XCfh", min_size=width, max_size=width), min_size=1, max_size=4)
    )
    .map(lambda rows: "\n".join(rows).encode())
)


@many
@given(
    MAPS | MAPS.flatmap(lambda text: damaged(text, [b"\r", b"\t", b" ", b"\xef\xbb\xbf", b"\0"])),
    st.sampled_from([0, 0.3, 1]),
)
def test_a_map(content, slip):
    Path("map.txt").write_bytes(content)
    try:
        env = gym.make(GRID, layout="map.txt", slip=slip)
    except ValueError as error:
        assert "map.txt" in str(error)  # noqa: PT017 - either outcome is right
        return
    assert np.isfinite(QLearning(env=env, seed=0).learn(300).q_table).all()
    assert evaluate_exact(ValueIteration(env=env, gamma=0.9).learn()).regret == pytest.approx(0, abs=1e-6)


NUMBERS = st.sampled_from(
    [-(10**30), -1, 0, 1, 2, 7, 10**5, 2**31, 2**64, 10**400, -1e300, 0.5, 1e300, np.nan, np.inf]
)
ODDITIES = NUMBERS | st.sampled_from(
    [None, True, "", "rlnotes/ConnectFour", [], [0], {}, {":kind:": "array", "value": "0"}]
)
# These only make it slow, as they would in a call of the constructor.
EFFORTS = (
    "n_simulations",
    "expert_simulations",
    "training_simulations",
    "gradient_steps",
    "batch_size",
    "seconds",
)
EFFORTS += ("planning_steps", "reuse")


def places_in(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data[:3]):
        if key not in EFFORTS:
            yield data, key
            if isinstance(value, dict | list):
                yield from places_in(value)


def tampered(data, name):
    """With right checksums, so that the change gets past the zip reader."""
    with zipfile.ZipFile(FIXTURES / name) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    arrays = [name for name in members if name.endswith(".npy")]
    if arrays and data.draw(st.integers(0, 3)) == 0:
        name = data.draw(st.sampled_from(arrays))
        array = np.load(io.BytesIO(members[name]))
        if data.draw(st.booleans()):
            array = np.resize(array, data.draw(st.sampled_from([(), 0, 1, 3, (2, 2), (*array.shape, 1)])))
        elif array.size:
            raw = array.reshape(-1).view(np.uint8)
            raw[data.draw(st.integers(0, raw.size - 1))] = data.draw(st.sampled_from([1, 127, 255]))
        np.save(stream := io.BytesIO(), array)
        members[name] = stream.getvalue()
    else:
        attributes = json.loads(members["data"])
        holder, key = (places := list(places_in(attributes)))[data.draw(st.integers(0, len(places) - 1))]
        holder[key] = data.draw(ODDITIES)
        members["data"] = json.dumps(attributes)
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream


def is_ours(error):
    """Raised on purpose, by a line of ours."""
    last = error.traceback[-1]
    return "rlnotes_" in str(last.path) and "raise " in str(last.statement)


def works_or_says_why(work):
    try:
        work()
    except ValueError, TypeError, MemoryError, FloatingPointError:
        if not is_ours(pytest.ExceptionInfo.from_current()):
            raise


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("agent_class", "env_id"), [each[:2] for each in AGENTS])
@many
@given(st.data())
def test_a_checkpoint(agent_class, env_id, data):
    file, env = tampered(data, f"{agent_class.__name__}.zip"), gym.make(env_id)
    observation, _ = env.reset()
    try:
        alone, model = agent_class.load(file), agent_class.load(file, env)
    except CheckpointError, UnknownTaskError, MemoryError:
        return
    works_or_says_why(lambda: (alone.predict(observation), model.learn(10, reset_num_timesteps=False)))


@pytest.mark.filterwarnings("ignore")
@many
@given(st.data())
def test_a_replay_buffer(data):
    model = DQN.load(FIXTURES / "DQN.zip", LINE)
    file = tampered(data, "DQN_buffer.pkl")
    works_or_says_why(lambda: (model.load_replay_buffer(file), model.learn(10, reset_num_timesteps=False)))


NAMES = st.sampled_from(
    [*KEYS, "agent", "name", "epsilon", "n_envs", "gamma", "layout", "slip", "initial_q", "policy"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.sampled_from(["sarsa", "gridworld", "SG", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES | st.integers(0, 1), inner, max_size=3),
    max_leaves=6,
)
EXPERIMENTS = st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=2).map(
    lambda values: yaml.safe_dump({"env": "gridworld", "agents": ["sarsa"]} | values, sort_keys=False)
)


@pytest.mark.parametrize(
    "contents",
    [EXPERIMENTS, damaged(CLEAN.encode(), [b"&a ", b"*a", b"? ", b"<<: ", b"!!set ", b"!!int ", b"---\n"])],
)
@many
@given(st.data())
def test_an_experiment(contents, data):
    try:
        assert read(data.draw(contents)).variants
    except ExperimentError as error:
        assert str(error).startswith("e.yml")  # noqa: PT017 - either outcome is right
