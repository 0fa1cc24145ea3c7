import base64
import io
import json
import os
import pickle
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3 import DQN
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import CheckpointCallback

from rlnotes_agents import CheckpointError, QLearning, Sarsa, SarsaLambda, TabularPolicy
from rlnotes_agents.common.checkpoint.archive import HEADER
from tests.helpers import CLIFF, LINE, MAZE


@pytest.fixture
def saved():
    model = QLearning(env=MAZE, seed=0).learn(2000)
    model.save("model")
    return model


def rewrite(member, change, path="model.zip"):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def set_json(**fields):
    return lambda content: json.dumps(json.loads(content) | fields)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_everything_comes_back_and_the_run_goes_on():
    settings = {"learning_rate": lambda left: 0.1 + left / 2, "traces": "accumulating", "trace_cap": 1.2}
    model = SarsaLambda(env="Taxi-v4", gamma=0.9, seed=0, **settings).learn(30_000)
    model.save("taxi")
    loaded = SarsaLambda.load("taxi")
    assert np.array_equal(loaded.q_table, model.q_table)
    assert np.array_equal(loaded.visits, model.visits)
    assert np.array_equal(loaded.history.returns, model.history.returns)
    assert np.array_equal(loaded.predict(np.arange(500))[0], model.predict(np.arange(500))[0])
    assert (loaded.gamma, loaded.trace_cap, loaded.learning_rate(0.3)) == pytest.approx((0.9, 1.2, 0.25))
    with pytest.raises(ValueError, match="needs an environment"):
        loaded.learn(1)
    going_on = SarsaLambda.load("taxi", gym.make("Taxi-v4")).learn(100, reset_num_timesteps=False)
    assert (going_on.num_timesteps, going_on.exploration_rate) == (30_100, pytest.approx(0.1))


@pytest.mark.parametrize("name", ["run.v1.5", "my model", "modèle.zip", Path("new/folder/model")])
def test_paths_of_all_kinds(saved, name):
    saved.save(name)
    assert np.array_equal(QLearning.load(name).q_table, saved.q_table)


def test_a_file_object(saved):
    saved.save(stream := io.BytesIO())
    assert np.array_equal(QLearning.load(stream).q_table, saved.q_table)
    assert not stream.closed


def test_settings_can_be_changed_at_load(saved):
    assert QLearning.load("model", epsilon=0.03).exploration_rate == 0.03
    assert QLearning.load("model", custom_objects={"learning_rate": 0.0}).learning_rate == 0
    with pytest.raises(ValueError, match="gamma must be"):
        QLearning.load("model", gamma=3)
    with pytest.raises(TypeError, match="Did you mean 'gamma'"):
        QLearning.load("model", gama=0.3)


def test_a_save_holds_the_whole_history_and_a_callbacks_the_latest():
    model = QLearning(env=LINE, seed=0).learn(200_000, CheckpointCallback(200_000, "."))
    model.save("whole")
    assert len(QLearning.load("whole").history) == len(model.history) > 10_000
    assert np.array_equal(
        QLearning.load("rl_model_200000_steps").history.timesteps, model.history.timesteps[-10_000:]
    )


def test_each_wrong_file_gets_its_own_error(saved):
    with pytest.raises(FileNotFoundError, match=r"nothing\.zip"):
        QLearning.load("nothing")
    with pytest.raises(CheckpointError, match="holds a QLearning, not a Sarsa"):
        Sarsa.load("model")
    with pytest.raises(CheckpointError, match="other spaces"):
        QLearning.load("model", gym.make(CLIFF))
    Path("cut.zip").write_bytes(Path("model.zip").read_bytes()[:-100])
    with pytest.raises(CheckpointError, match="cut off"):
        QLearning.load("cut")
    DQN("MlpPolicy", MAZE, buffer_size=10).save("stock")
    with pytest.raises(CheckpointError, match=r"saved by SB3.*set_parameters"):
        QLearning.load("stock")
    rewrite(HEADER, set_json(format=99))
    with pytest.raises(CheckpointError, match=r"newer.*Upgrade"):
        QLearning.load("model")


@pytest.mark.parametrize("member", ["data", "policy.pth", "arrays/0.npy"])
def test_a_pickle_is_refused_and_never_run(saved, member):
    payload = io.BytesIO()
    if member == "data":
        field = {":type:": "x", ":serialized:": base64.b64encode(pickle.dumps(Trap())).decode()}
        rewrite(member, set_json(gamma=field))
    else:
        torch.save(Trap(), payload) if member.endswith("pth") else np.save(payload, np.array([Trap()]))
        rewrite(member, lambda _: payload.getvalue())
    with pytest.raises(CheckpointError, match="pickle"):
        QLearning.load("model")
    assert not Path("sprung").exists()


@pytest.mark.parametrize("name", [["os", "system"], ["stable_baselines3.common.monitor", "ResultsWriter"]])
def test_only_trusted_classes_load_by_name(saved, name):
    rewrite("data", set_json(policy_class={":kind:": "class", "value": name}))
    with pytest.raises(CheckpointError, match="custom_objects"):
        QLearning.load("model")


def test_a_users_class_with_one_of_our_names_is_not_mistaken_for_ours():
    own = type("QLearning", (Sarsa,), {"__module__": "mine"})
    own(env=MAZE).save("model")
    assert type(own.load("model")) is own
    with pytest.raises(CheckpointError, match="a class of your own"):
        QLearning.load("model")


def test_a_users_class_comes_back_through_custom_objects():
    class OwnPolicy(TabularPolicy):
        pass

    QLearning(OwnPolicy, MAZE).save("model")
    with pytest.raises(CheckpointError, match="your own OwnPolicy"):
        QLearning.load("model")
    for name in ("OwnPolicy", "policy_class"):
        assert type(QLearning.load("model", custom_objects={name: OwnPolicy}).policy) is OwnPolicy


def test_set_parameters_reads_our_zips_and_sb3s(saved):
    BaseAlgorithm.save(saved, "stock")
    for name in ("model", "stock"):
        other = Sarsa(env=MAZE)
        other.set_parameters(name)
        assert np.array_equal(other.q_table, saved.q_table)


@given(st.floats(0, 0.999), st.integers(1, 255))
def test_a_changed_byte_gives_the_same_model_or_a_clear_error(saved, place, flip):
    content = bytearray(Path("model.zip").read_bytes())
    content[int(place * len(content))] ^= flip
    try:
        loaded = QLearning.load(io.BytesIO(content))
    except (CheckpointError, MemoryError):
        return
    assert np.array_equal(loaded.q_table, saved.q_table)
    assert np.array_equal(loaded.visits, saved.visits)


def test_a_saved_setting_out_of_range_is_named_and_can_be_replaced(saved):
    saved.epsilon = -0.1
    saved.save("model")
    with pytest.raises(CheckpointError, match=r"epsilon must be.*give it to load"):
        QLearning.load("model")
    assert np.array_equal(QLearning.load("model", epsilon=0.1).q_table, saved.q_table)
