"""Users' own networks, devices, and what SB3 lets a subclass replace."""

import copy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import FakeImageEnv
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper, VecFrameStack, VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy
from torch import nn

from rlnotes_agents import DQN, AdvantageActorCritic, CheckpointError, PrioritizedReplayBuffer
from rlnotes_agents.deep.replay import ReplayBuffer
from tests.helpers import DQN_AGENTS, MAZE, POLICY_AGENTS, Recorder, task

CART_POLE = "CartPole-v1"


def make(agent_class, env=CART_POLE, **settings):
    early = {"learning_starts": 20, "target_update_interval": 30} if issubclass(agent_class, sb3.DQN) else {}
    early |= {"n_steps": 16} if issubclass(agent_class, AdvantageActorCritic) else {}
    return agent_class(**{"policy": "MlpPolicy", "env": env, "seed": 0} | early | settings)


def actions_taken(model, steps=60):
    model.learn(steps, recorder := Recorder(lambda callback: callback.locals["actions"].item()))
    return recorder.seen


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


@pytest.mark.parametrize("agent_class", [DQN, *POLICY_AGENTS])
def test_a_loss_of_nan_stops_training_and_overwrites_no_checkpoint(agent_class):
    env = gym.wrappers.TransformObservation(
        gym.make("CartPole-v1"), lambda obs: obs * (np.nan if model.num_timesteps > 99 else 1), None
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
    def settings():
        validates = torch.distributions.Distribution._validate_args
        return torch.get_num_threads(), torch.is_grad_enabled(), np.float32(1e-38) / 10, validates

    before = settings()
    make(DQN).learn(500)
    assert settings() == before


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


def test_a_policys_own_features_are_acted_on():
    class Blind(ActorCriticPolicy):
        def extract_features(self, obs, features_extractor=None):
            return super().extract_features(obs) * 0 + 1

    model = make(AdvantageActorCritic, policy=Blind, policy_kwargs={"net_arch": []}, learning_rate=0)
    model.policy.action_net.weight.data = torch.tensor([[-9.0] * 4, [9.0] * 4])
    assert set(actions_taken(model)) == {1}
    assert model.action_probabilities(-np.ones(4))[1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("agent_class", "base"), [(DQN, DQNPolicy), (AdvantageActorCritic, ActorCriticPolicy)]
)
def test_a_policys_own_predict_decides_as_in_sb3(agent_class, base):
    class Last(base):
        def _predict(self, obs, deterministic=False):
            return torch.full((len(obs),), 3)

    model = make(agent_class, MAZE, policy=Last, **{"epsilon": 0} if agent_class is DQN else {})
    assert model.predict(np.arange(16), deterministic=True)[0].tolist() == [3] * 16
    if agent_class is DQN:
        assert set(actions_taken(model)[20:]) == {3}


@pytest.mark.parametrize("base", [ReplayBuffer, PrioritizedReplayBuffer])
def test_a_buffers_own_get_samples_is_learned_from(base):
    class Generous(base):
        def _get_samples(self, batch_inds, env=None):
            samples = super()._get_samples(batch_inds, env)
            return samples._replace(rewards=samples.rewards + 2)

    settings = {
        "learning_rate": 0.1,
        "policy_kwargs": {"net_arch": [], "optimizer_class": torch.optim.SGD},
        "train_freq": 1,
        "batch_size": 8,
    }
    model = make(
        DQN, make_vec_env(lambda: task([[[(1, 0, 1, True)]]]), 2), replay_buffer_class=Generous, **settings
    )
    assert model.learn(200).q_values(0).item() == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize("agent_class", [DQN, *POLICY_AGENTS])
def test_a_subclasss_own_learning_rate_is_used(agent_class):
    class Frozen(agent_class):
        def _update_learning_rate(self, optimizer):
            for group in optimizer.param_groups:
                group["lr"] = 0.0

    model = make(Frozen)
    before = model.policy.parameters_to_vector()
    assert np.array_equal(model.learn(70).policy.parameters_to_vector(), before)
    assert model.n_updates > 0


def test_an_assigned_train_freq_and_exploration_rate_take_effect():
    def assign(callback):
        if callback.n_calls == 40:
            model.train_freq, model.exploration_rate = 1, 0.0
        is_greedy = (
            callback.locals["actions"] == model.predict(model.last_observations, deterministic=True)[0]
        )
        return model.n_updates, is_greedy.item()

    model = make(DQN, MAZE, epsilon=1.0)
    model.learn(80, recorder := Recorder(assign))
    updates, is_greedy = zip(*recorder.seen, strict=True)
    assert set(np.diff(updates[40:])) == {1}
    assert all(is_greedy[40:])
    assert not all(is_greedy[20:40])
    model.save("model")
    assert DQN.load("model").exploration_rate == 0
    model.epsilon = 0.5
    assert model.exploration_rate == 0.5


def test_a_subclass_with_sb3s_on_step_follows_the_schedule():
    model = make(
        type("Own", (DQN,), {"_on_step": sb3.DQN._on_step}), exploration_fraction=1, exploration_final_eps=0
    )
    model.learn(50, recorder := Recorder(lambda _: model.exploration_rate))
    assert recorder.seen[1:] == pytest.approx(1 - np.arange(1, 50) / 50)


@pytest.mark.parametrize(("own", "stock"), [(DQN, sb3.DQN), (AdvantageActorCritic, sb3.A2C)])
def test_callbacks_see_what_they_would_under_sb3(own, stock):
    class Counting(gym.Env):
        """It ignores the action, and keeps one info, which it changes in place."""

        observation_space, action_space = spaces.Box(0, 99, (1,)), spaces.Discrete(2)

        def __init__(self):
            self.info = {"clock": [0]}

        def reset(self, *, seed=None, options=None):
            self.info["clock"][0] += 1
            return np.float32(self.info["clock"]), copy.deepcopy(self.info)

        def step(self, action):
            self.info["clock"][0] += 1
            now = self.info["clock"][0]
            return (
                np.float32([now]),
                1.0,
                now % 7 == 0,
                False,
                self.info if now % 7 else copy.deepcopy(self.info),
            )

    class Witness(BaseCallback):
        def _on_training_start(self):
            self.seen = []

        def _on_rollout_end(self):
            self.seen.append(("rollout", self.model._n_updates))

        def _on_step(self):
            observations = self.model._last_obs.item(), self.locals["new_obs"].item()
            clocks = self.locals["infos"][0]["clock"], self.training_env.reset_infos[0]["clock"]
            return not self.seen.append((observations, clocks))

    def seen_under(agent_class):
        settings = {"n_steps": 4} if agent_class in (sb3.A2C, AdvantageActorCritic) else {}
        make(agent_class, Counting(), device="cpu", **settings).learn(40, witness := Witness())
        return witness.seen

    assert seen_under(own) == seen_under(stock)


def test_a_callback_that_stops_the_run_keeps_the_weights_that_it_saw_and_loses_no_step():
    whole, parts = (make(DQN, epsilon=0.5, learning_rate=0.01) for _ in range(2))
    assert parts.learn(60, lambda *_: parts.num_timesteps < 40).n_updates == 4
    parts.learn(20, reset_num_timesteps=False)
    assert np.array_equal(parts.policy.parameters_to_vector(), whole.learn(60).policy.parameters_to_vector())


class NoTerminalObservation(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        *rest, infos = self.venv.step_wait()
        return *rest, [{} for _ in infos]


def bytes_env():
    space = spaces.MultiDiscrete([20, 20], dtype=np.uint8)
    return gym.wrappers.TransformObservation(
        gym.make(MAZE), lambda state: np.uint8([state, 19 - state]), space
    )


@pytest.mark.parametrize("agent_class", [DQN, AdvantageActorCritic])
@pytest.mark.parametrize(
    "make_env",
    [
        bytes_env,
        lambda: NoTerminalObservation(make_vec_env(CART_POLE)),
        lambda: VecFrameStack(VecNormalize(make_vec_env(CART_POLE)), 2),
    ],
)
def test_unusual_environments_are_learned_from(agent_class, make_env):
    assert make(agent_class, make_env()).learn(80).n_updates >= 5


@pytest.mark.parametrize("agent_class", [DQN, AdvantageActorCritic])
def test_a_policy_under_torch_compile_learns_and_is_saved(agent_class):
    plain, model = make(agent_class).learn(60), make(agent_class)
    model.policy = torch.compile(model.policy, backend="eager")
    model.learn(60).save("model")
    torch.testing.assert_close(agent_class.load("model").policy.state_dict(), plain.policy.state_dict())


def test_channels_last_weights_learn_as_contiguous_ones_do():
    def weights(memory_format):
        env = FakeImageEnv(screen_height=36, screen_width=36, n_channels=3)
        env.observation_space.seed(0)
        settings = {"buffer_size": 40, "batch_size": 4, "learning_rate": 1e-4, "epsilon": 1, "device": "cpu"}
        model = make(
            DQN, env, policy="CnnPolicy", policy_kwargs={"optimizer_kwargs": {"eps": 1e-3}}, **settings
        )
        model.policy.to(memory_format=memory_format)
        return model.learn(32).policy.state_dict()

    torch.testing.assert_close(
        weights(torch.channels_last), weights(torch.contiguous_format), atol=1e-5, rtol=0
    )


def test_sb3s_dqn_cannot_leave_our_priorities_unused():
    with pytest.raises(TypeError, match="replay would be uniform"):
        make(sb3.DQN, replay_buffer_class=PrioritizedReplayBuffer, buffer_size=100).learn(40)


@pytest.mark.parametrize("agent_class", POLICY_AGENTS)
def test_targets_as_a_column_are_refused_and_never_broadcast(agent_class):
    name = "returns_of" if hasattr(agent_class, "returns_of") else "targets"
    own = type("Own", (agent_class,), {name: lambda *args: getattr(agent_class, name)(*args)[:, None]})
    with pytest.raises(ValueError, match=f"{name}.. must give one number for each transition"):
        own(env="CartPole-v1").learn(300)


def test_a_subclasss_act_wins_over_its_policys_predict():
    policy = type(
        "Own", (DQN.policy_aliases["MlpPolicy"],), {"_predict": lambda *_, **__: torch.zeros(1).long()}
    )
    model = type("Own", (DQN,), {"act": lambda *_: 1})(policy, "CartPole-v1", train_freq=np.int64(2)).learn(
        20
    )
    assert model.replay_buffer.actions[:20].all()


def test_save_keeps_what_was_assigned_and_refuses_what_load_could_not_build():
    model = DQN(env="CartPole-v1", buffer_size=10)
    model.scale, model.q_net_target = (
        3.0,
        torch.compile(DQN(env="CartPole-v1", buffer_size=10).q_net, backend="eager"),
    )
    model.save("model")
    loaded = DQN.load("model")
    assert loaded.scale == 3
    assert loaded.q_net_target(torch.ones(1, 4)).equal(model.q_net_target(torch.ones(1, 4)))
    model.q_net.q_net[1] = torch.nn.Tanh()
    with pytest.raises(ValueError, match=r"q_net\.1 was changed"):
        model.save("model")


def test_a_mask_in_the_observation_holds_behind_a_normaliser():
    space = gym.spaces.Dict(cell=gym.spaces.Box(0, 16, (1,)), action_mask=gym.spaces.Box(0, 1, (4,)))

    def masked(cell):
        return {"cell": np.float32([cell]), "action_mask": np.float32([cell % 2, 1, 0, 1 - cell % 2])}

    venv = VecNormalize(
        DummyVecEnv([lambda: gym.wrappers.TransformObservation(gym.make(MAZE), masked, space)])
    )
    model = DQN("MultiInputPolicy", venv, buffer_size=100, seed=0).learn(100)
    for cell in (0, 1):
        probabilities = model.action_probabilities(venv.normalize_obs(masked(cell)))
        assert (probabilities > 0).tolist() == masked(cell)["action_mask"].tolist()
