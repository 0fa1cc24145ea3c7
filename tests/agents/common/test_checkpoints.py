import base64
import io
import json
import os
import pickle
import random
import zipfile
from collections import Counter, OrderedDict, defaultdict, deque
from functools import partial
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

import rlnotes_agents
from rlnotes_agents import CheckpointError, QLearning, Sarsa, SarsaLambda, TabularPolicy
from rlnotes_agents.common.checkpoint.archive import HEADER
from rlnotes_agents.common.checkpoint.encoding import decode, encode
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
    except CheckpointError, MemoryError:
        return
    assert np.array_equal(loaded.q_table, saved.q_table)
    assert np.array_equal(loaded.visits, saved.visits)


def test_a_saved_setting_out_of_range_is_named_and_can_be_replaced(saved):
    saved.epsilon = -0.1
    saved.save("model")
    with pytest.raises(CheckpointError, match=r"epsilon must be.*give it to load"):
        QLearning.load("model")
    assert np.array_equal(QLearning.load("model", epsilon=0.1).q_table, saved.q_table)


class Keeping(QLearning):
    """A user's class, which declares nothing."""

    made_late = None

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.kept, self._private = None, 0


class Declaring(Keeping):
    saved_attributes = ("wanted",)
    learned_attributes = ("bonus",)

    def _setup_model(self):
        super()._setup_model()
        self.wanted, self.passing, self.bonus = 1, 2, np.zeros(3)


def test_a_class_saves_what_it_declares_or_else_all_that_it_sets():
    model = Declaring(env=MAZE)
    model.kept, model._private, model.made_late, model.wanted, model.stray = 5, 6, 7, 8, 9
    model.save("model")
    loaded = Declaring.load("model")
    assert (loaded.kept, loaded._private, loaded.made_late, loaded.wanted, loaded.stray) == (5, 6, 7, 8, 9)
    assert "passing" not in json.loads(zipfile.Path("model.zip", "data").read_text())
    model.save("model", exclude=["kept", "wanted"], include=["passing", "wanted"])
    loaded = Declaring.load("model")
    assert (loaded.kept, loaded.passing, loaded.wanted) == (None, 2, 8)
    with pytest.raises(TypeError, match="cannot include 'env'"):
        model.save("model", include=["env"])


def test_set_parameters_copies_what_was_learned_outside_the_policy():
    model = Declaring(env=MAZE)
    model.bonus += 4
    model.save("model")
    for source in ("model", model.get_parameters()):
        (other := Declaring(env=MAZE)).set_parameters(source)
        assert other.bonus.tolist() == [4] * 3
        assert not np.shares_memory(other.bonus, model.bonus)
        QLearning(env=MAZE).set_parameters(source)
    other.bonus = np.zeros(2)
    with pytest.raises(ValueError, match="bonus is shaped"):
        other.set_parameters("model")


KEYS = st.integers() | st.text(max_size=3) | st.tuples(st.integers(), st.booleans())
DATA = st.recursive(
    KEYS
    | st.none()
    | st.floats(allow_nan=False)
    | st.binary(max_size=3)
    | st.builds(range, st.integers(0, 5))
    | st.sets(KEYS, max_size=2)
    | st.frozensets(KEYS, max_size=2)
    | st.builds(Counter, st.text(max_size=3))
    | st.sampled_from([1 + 2j, torch.float16, torch.device("cpu"), float]),
    lambda inner: (
        st.builds(
            lambda kind, items: kind(items),
            st.sampled_from([list, tuple, deque]),
            st.lists(inner, max_size=2),
        )
        | st.builds(
            lambda kind, items: kind(items),
            st.sampled_from([dict, OrderedDict, partial(defaultdict, list)]),
            st.dictionaries(KEYS, inner, max_size=2),
        )
    ),
    max_leaves=5,
)


@given(DATA)
def test_plain_data_comes_back_as_what_it_was(value):
    restored = decode(json.loads(json.dumps(encode(value, arrays := {}))), arrays, {})
    assert (type(restored), restored) == (type(value), value)
    assert getattr(restored, "default_factory", None) is getattr(value, "default_factory", None)


def test_generators_of_every_kind_go_on_where_they_were():
    def draws(generators):
        *others, torchs = generators
        return [each.random() for each in others], torch.rand(1, generator=torchs)

    model = Keeping(env=MAZE)
    model.kept = [
        np.random.Generator(np.random.Philox(1)),
        np.random.RandomState(2),
        random.Random(3),
        torch.Generator(),
    ]
    draws(model.kept)
    model.save("model")
    assert draws(Keeping.load("model").kept) == draws(model.kept)


def test_verbose_may_be_true():
    QLearning(env=MAZE, verbose=True).save("model")
    assert QLearning.load("model").verbose


def test_save_says_what_it_cannot_keep():
    model = Keeping(env=MAZE)
    model.kept = Trap()
    with pytest.warns(UserWarning, match="only the name of your Trap"):
        model.save("model")
    assert Keeping.load("model", custom_objects={"Trap": 1}).kept == 1


def small_dqn(agent_class=rlnotes_agents.DQN, **settings):
    settings["policy_kwargs"] = {"net_arch": [4]} | settings.get("policy_kwargs", {})
    return agent_class(env=MAZE, learning_starts=10, buffer_size=50, compiled=False, seed=0, **settings)


def assert_comes_back_whole(model, optimizer=lambda model: model.policy.optimizer):
    model.learn(30).save("model")
    loaded = type(model).load("model", MAZE)
    assert type(optimizer(loaded)) is type(optimizer(model))
    theirs, ours = optimizer(loaded).state_dict(), optimizer(model).state_dict()
    assert ours["state"]
    assert theirs["param_groups"] == ours["param_groups"]
    torch.testing.assert_close(theirs["state"], ours["state"], rtol=0, atol=0)
    torch.testing.assert_close(loaded.policy.state_dict(), model.policy.state_dict(), rtol=0, atol=0)
    return loaded.learn(20, reset_num_timesteps=False)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_numpy_numbers_among_the_settings(kind):
    optimizer_kwargs = {"eps": kind(1e-5), "weight_decay": kind(0.25)}
    model = small_dqn(
        learning_rate=kind(0.125), gamma=kind(0.5), policy_kwargs={"optimizer_kwargs": optimizer_kwargs}
    )
    assert assert_comes_back_whole(model).gamma == 0.5


@pytest.mark.parametrize("name", ["Adafactor", "RAdam"])
def test_torchs_own_optimisers_load_by_themselves(name):
    if not hasattr(torch.optim, name):
        pytest.skip(f"This torch has no {name}")
    assert_comes_back_whole(small_dqn(policy_kwargs={"optimizer_class": getattr(torch.optim, name)}))


def test_an_optimiser_that_was_replaced_and_regrouped_keeps_its_state():
    model = small_dqn()
    first, *rest = model.q_net.parameters()
    groups = [{"params": rest}, {"params": [first], "momentum": 0.5}]
    model.policy.optimizer = torch.optim.SGD(groups, lr=0.1, momentum=0.9)
    loaded = assert_comes_back_whole(model)
    assert loaded.policy.optimizer.param_groups[1]["params"][0] is next(loaded.q_net.parameters())
    model.policy.optimizer.add_param_group({"params": [torch.nn.Parameter(torch.zeros(1))]})
    with pytest.raises(TypeError, match="weights that the agent does not hold"):
        model.save("model")


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_subclasss_networks_variables_and_optimisers(is_listed):
    class Curious(rlnotes_agents.DQN):
        def _setup_model(self):
            super()._setup_model()
            self.novelty, self.log_weight = torch.nn.Linear(2, 1), torch.zeros(1, requires_grad=True)
            self.own_optimizer = torch.optim.Adam([*self.novelty.parameters(), self.log_weight])

        def _get_torch_save_params(self):
            states, variables = super()._get_torch_save_params()
            return [*states, *["novelty", "own_optimizer"] * is_listed], [
                *variables,
                *["log_weight"] * is_listed,
            ]

    model = small_dqn(Curious)
    (model.novelty(torch.ones(2)) + model.log_weight).sum().backward()
    model.own_optimizer.step()
    loaded = assert_comes_back_whole(model, lambda model: model.own_optimizer)
    assert loaded.log_weight.item() == model.log_weight.item() != 0
    assert loaded.own_optimizer.param_groups[0]["params"][-1] is loaded.log_weight
    assert loaded.novelty.weight.equal(model.novelty.weight)


def test_a_network_that_the_agent_does_not_build_is_asked_for():
    model = Keeping(env=MAZE)
    model.kept = torch.nn.Linear(2, 1)
    model.save("model")
    with pytest.raises(CheckpointError, match=r'custom_objects=\{"kept"'):
        Keeping.load("model")
    assert Keeping.load("model", custom_objects={"kept": torch.nn.Linear(2, 1)}).kept.bias == model.kept.bias


@pytest.mark.parametrize("env", [MAZE, None])
def test_a_replay_buffer_can_be_included(env):
    model = small_dqn(prioritized=True).learn(30)
    model.save("model", include=["replay_buffer"])
    buffer = rlnotes_agents.DQN.load("model", env).replay_buffer
    assert buffer.size() == 30
    assert np.array_equal(buffer.observations, model.replay_buffer.observations)
