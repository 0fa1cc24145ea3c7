"""The tapes change nothing, and whatever they could not follow trains without them."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from rlnotes_agents import DQN, AdvantageActorCritic, CheckpointError
from rlnotes_agents.common import tape
from rlnotes_agents.common.tape import Taped
from rlnotes_agents.deep.policies import DQNPolicy
from tests.helpers import DQN_AGENTS, MAZE, POLICY_AGENTS, Recorder, Target


def make(agent_class, env="CartPole-v1", **settings):
    early = {"learning_starts": 20, "target_update_interval": 30} if issubclass(agent_class, DQN) else {}
    early |= {"n_steps": 16} if agent_class is AdvantageActorCritic else {}
    return agent_class(env=env, seed=0, **early | settings)


def assert_tapes_change_nothing(train, monkeypatch):
    taped = train()
    assert taped._descent._differentiate._tapes
    monkeypatch.setattr(tape, "CALLS_BEFORE_TAPING", np.inf)
    torch.testing.assert_close(taped.policy.state_dict(), train().policy.state_dict(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("agent_class", "make_env"),
    [
        *((each, lambda: gym.make("Taxi-v4", max_episode_steps=10)) for each in DQN_AGENTS + POLICY_AGENTS),
        *((each, Target) for each in POLICY_AGENTS),
    ],
)
def test_a_run_is_the_same_without_tapes(agent_class, make_env, monkeypatch):
    settings = {"ent_coef": 0.01} if agent_class in POLICY_AGENTS else {}
    assert_tapes_change_nothing(lambda: make(agent_class, make_env(), **settings).learn(250), monkeypatch)


@pytest.mark.parametrize(
    "activation", [nn.GELU, nn.SiLU, nn.ELU, nn.LeakyReLU, nn.PReLU, nn.Softplus, nn.Dropout]
)
def test_also_with_torchs_other_layers(activation, monkeypatch):
    assert_tapes_change_nothing(
        lambda: make(DQN, double=True, policy_kwargs={"activation_fn": activation}).learn(120), monkeypatch
    )


def test_also_when_a_callback_changes_things(monkeypatch):
    def meddle(callback):
        model = callback.model
        if callback.n_calls == 80:
            model.double, model.gamma, model.learning_rate = True, 0.5, 0.01
        elif callback.n_calls == 120:
            model.policy.load_from_vector(model.policy.parameters_to_vector() / 2)
        elif callback.n_calls == 160:
            model.set_parameters(model.get_parameters())
            model.policy.optimizer.zero_grad()

    assert_tapes_change_nothing(lambda: make(DQN).learn(200, Recorder(meddle)), monkeypatch)


def test_a_function_that_looks_at_a_value_is_not_taped():
    taped = Taped(lambda numbers: [numbers * (2 if numbers.sum() > 0 else 3)], nn.Linear(1, 1))
    assert [taped(np.array([number]))[0].item() for number in (1.0, 1.0, 1.0, 1.0, -1.0)] == [2, 2, 2, 2, -3]


class Noisy(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 8)
        self.layers = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.5))
        self.training_calls = 0

    def forward(self, observations):
        self.training_calls += self.training
        return self.layers(observations)


@pytest.mark.parametrize("agent_class", [DQN, AdvantageActorCritic])
def test_dropout_and_batch_norm_act_once_in_each_update_and_never_in_acting(agent_class):
    settings = {"double": True} if agent_class is DQN else {}
    model = make(agent_class, policy_kwargs={"features_extractor_class": Noisy}, **settings).learn(211)
    extractor = (model.q_net if agent_class is DQN else model.policy).features_extractor
    assert extractor.training_calls == extractor.layers[1].num_batches_tracked == model._n_updates > 3
    if agent_class is DQN:
        assert torch.equal(
            model.q_net_target.features_extractor.layers[1].running_mean, extractor.layers[1].running_mean
        )
    model.save("model")
    with pytest.raises(CheckpointError, match="your own Noisy"):
        agent_class.load("model")
    observations = np.ones((50, 4), np.float32)
    loaded = agent_class.load("model", custom_objects={"Noisy": Noisy})
    assert np.array_equal(loaded.action_probabilities(observations), model.action_probabilities(observations))


def test_hooks_and_frozen_layers_are_honoured():
    model, calls = make(DQN), []
    frozen = model.q_net.q_net[0].requires_grad_(False).weight.clone()
    model.q_net.register_forward_hook(lambda network, *_: calls.append(network.training))
    model.learn(100)
    assert sum(calls) == model._n_updates
    assert torch.equal(model.q_net.q_net[0].weight, frozen)


def test_a_setting_that_a_callback_assigns_takes_effect():
    def freeze(callback):
        if callback.n_calls == 100:
            callback.model.learning_rate = 0.0
            return callback.model.q_net.parameters_to_vector()
        return None

    model = make(DQN).learn(200, recorder := Recorder(freeze))
    assert np.array_equal(model.q_net.parameters_to_vector(), recorder.seen[99])


def test_one_hot_is_sb3s():
    space = spaces.MultiDiscrete([2, 4, 3], seed=0)
    observations = torch.tensor(np.array([space.sample() for _ in range(9)]))
    network = DQNPolicy(space, spaces.Discrete(2), lambda _: 0.1).q_net
    assert torch.equal(
        network.extract_features(observations, nn.Identity()), preprocess_obs(observations, space)
    )


@pytest.mark.parametrize("agent_class", [DQN, *POLICY_AGENTS])
def test_a_loss_of_nan_stops_training_and_overwrites_no_checkpoint(agent_class):
    count = iter(range(10**6))
    env = gym.wrappers.TransformObservation(
        gym.make("CartPole-v1"), lambda obs: obs * (np.nan if next(count) > 99 else 1), None
    )
    model = make(agent_class, env)
    with pytest.raises(FloatingPointError, match=r"loss is nan.* at step 1\d\d,"):
        model.learn(1000, CheckpointCallback(50, "."))
    model.save("model")
    before = Path("model.zip").read_bytes()
    next(model.policy.parameters()).data.fill_(np.nan)
    with pytest.raises(FloatingPointError, match="not saved"):
        model.save("model")
    assert Path("model.zip").read_bytes() == before


def test_torchs_global_settings_are_left_as_they_were():
    before = torch.get_num_threads(), torch.is_grad_enabled(), np.float32(1e-38) / 10
    make(DQN, MAZE).learn(100)
    assert (torch.get_num_threads(), torch.is_grad_enabled(), np.float32(1e-38) / 10) == before


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("agent_class", DQN_AGENTS + POLICY_AGENTS)
def test_checkpoints_move_between_devices(agent_class):
    assert make(agent_class).device.type == "cpu"
    model = make(agent_class, device="cuda").learn(200)
    for device in ("cpu", "cuda"):
        model.save("model")
        expected = model.action_probabilities(np.zeros(4))
        model = agent_class.load("model", "CartPole-v1", device)
        assert model.action_probabilities(np.zeros(4)) == pytest.approx(expected, abs=1e-4)
        assert next(model.learn(200).policy.parameters()).device.type == device


@pytest.mark.parametrize("when", ["between calls", "in a callback"])
def test_a_layer_that_is_frozen_later_stops_moving(when):
    def freeze(callback=None):
        if callback is None or callback.n_calls == 1:
            return model.q_net.q_net[0].requires_grad_(False).weight.clone()
        return None

    model = make(DQN).learn(100)
    recorder = Recorder(freeze)
    frozen = freeze() if when == "between calls" else None
    model.learn(100, recorder if frozen is None else None)
    assert torch.equal(model.q_net.q_net[0].weight, recorder.seen[0] if frozen is None else frozen)


def test_a_layer_that_writes_and_returns_is_not_taped():
    layer = nn.RReLU()
    taped = Taped(lambda numbers: [layer(numbers)], nn.Linear(1, 1))
    assert [taped(np.array([number]))[0].item() for number in (1.0, 2.0, 3.0, 4.0)] == [1, 2, 3, 4]
