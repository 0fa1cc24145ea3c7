import itertools

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import BitFlippingEnv, FakeImageEnv, SimpleMultiObsEnv
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from rlnotes_agents import DQN, CheckpointError, PrioritizedDQN, evaluate_exact
from rlnotes_agents.common.compiled.graphs import capture
from rlnotes_agents.deep.dueling import combine
from rlnotes_agents.deep.replay import Batch
from tests.helpers import LINE, MAZE, Recorder, task

ALL_ON = {"double": True, "dueling": True, "prioritized": True}
LINEAR = {"policy_kwargs": {"net_arch": []}}
LOOP = [[[(1, 0, 1, False)]] * 2]


@pytest.mark.parametrize(
    ("double", "legal", "target"),
    [(False, None, 9), (True, None, 1.8), (False, [0, 1], 1.8), (True, [1, 0], 9)],
)
def test_the_target(double, legal, target):
    model = DQN(env=task(LOOP), double=double, **LINEAR)
    for network, values in ((model.q_net, [1.0, 5.0]), (model.q_net_target, [10.0, 2.0])):
        network.q_net[0].load_state_dict({"weight": torch.zeros(2, 1), "bias": torch.tensor(values)})
    masks = legal and torch.tensor([legal]).bool()
    batch = Batch(None, None, torch.zeros(1, 1), torch.zeros(1, 1), torch.full((1, 1), 0.9), masks)
    assert model.targets(batch).item() == pytest.approx(target)


def test_dueling_subtracts_each_rows_own_mean():
    values, advantages = torch.tensor([[1.0], [0.0]]), torch.tensor([[1.0, 2, 3], [50, 50, 50]])
    assert combine(values[:1], advantages[:1]).tolist() == [[0, 1, 2]]
    assert combine(values, advantages).tolist() == [[0, 1, 2], [0, 0, 0]]


@pytest.mark.parametrize("n_steps", [1, 3])
def test_updates_are_sb3s(n_steps, monkeypatch):
    """Two in the ordinary way, and six captured. The clipping is tight enough to act."""
    monkeypatch.setattr(capture, "CALLS_BEFORE_CAPTURE", 2)
    settings = {
        "learning_rate": 0.01,
        "max_grad_norm": 0.5,
        "n_steps": n_steps,
        "learning_starts": 500,
        "gamma": 0.99,
        "seed": 0,
    }
    own, stock = (
        DQN(env="CartPole-v1", loss="huber", **settings),
        sb3.DQN("MlpPolicy", "CartPole-v1", **settings),
    )
    stock.learn(200).save("stock")
    own.set_parameters("stock")
    for name in ("observations", "next_observations", "actions", "rewards", "dones", "timeouts"):
        getattr(own.replay_buffer, name)[:200] = getattr(stock.replay_buffer, name)[:200]
    own.replay_buffer.pos = 200
    slots = np.random.default_rng(0).integers(200, size=(8, 32))
    own_slots, stock_slots = iter(slots), iter(slots)
    monkeypatch.setattr(own.replay_buffer, "draw", lambda *_: next(own_slots))
    monkeypatch.setattr(
        stock.replay_buffer, "sample", lambda *_, **__: stock.replay_buffer._get_samples(next(stock_slots))
    )
    for model in (own, stock):
        model.train(gradient_steps=8, batch_size=32)
    assert own._captured.captured
    torch.testing.assert_close(own.policy.state_dict(), stock.policy.state_dict(), rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("switches", list(itertools.product([False, True], repeat=3)))
def test_every_combination_learns_the_exact_values(switches):
    model = DQN(env=LINE, gamma=0.9, learning_starts=200, seed=0, **dict(zip(ALL_ON, switches, strict=True)))
    assert model.learn(3000).q_values(np.arange(5))[:, 1] == pytest.approx(
        0.9 ** np.arange(4, -1, -1), abs=0.03
    )


@pytest.mark.parametrize("n_steps", [1, 3])
def test_a_time_limit_is_not_an_end(n_steps):
    model = DQN(
        env=task(LOOP, 5),
        gamma=0.8,
        target_update_interval=128,
        n_steps=n_steps,
        learning_starts=50,
        learning_rate=0.005,
        seed=0,
    )
    assert model.learn(4000).q_values(0) == pytest.approx(5, abs=0.1)


def test_a_forbidden_action_is_left_out_of_the_target_while_learning():
    env = task([[[(1, 1, 0, False)]] * 2, [[(1, 1, -2, True)]] * 2], legal=[[True, True], [True, False]])
    model = DQN(env=env, gamma=0.5, learning_starts=50, learning_rate=0.02, seed=0, **LINEAR).learn(3000)
    assert model.q_values(0) == pytest.approx(-1, abs=0.05)


def test_a_loop_of_short_calls_learns_in_each_and_solves_the_task():
    model = DQN(env=MAZE, seed=0)
    for _ in range(20):
        before = model.q_values(0)
        assert (model.learn(1100, reset_num_timesteps=False).q_values(0) != before).all()
    assert evaluate_exact(model).episode_return == 1


def test_a_loaded_run_keeps_its_optimiser_and_its_epsilon():
    model = DQN(env=MAZE, learning_starts=100, seed=0).learn(500)
    model.save("model")
    loaded = DQN.load("model", gym.make(MAZE))
    torch.testing.assert_close(
        loaded.policy.optimizer.state_dict()["state"], model.policy.optimizer.state_dict()["state"]
    )
    recorder = Recorder(lambda callback: callback.model.exploration_rate)
    loaded.learn(200, recorder, reset_num_timesteps=False)
    assert set(recorder.seen) == {model.exploration_final_eps}
    assert next(iter(loaded.policy.optimizer.state.values()))["step"] == loaded._n_updates > model._n_updates


def test_updates_and_target_copies_come_when_sb3s_do():
    def schedule(agent_class):
        settings = {
            "train_freq": 5,
            "gradient_steps": -1,
            "learning_starts": 30,
            "target_update_interval": 14,
        }
        model = agent_class(
            "MlpPolicy", make_vec_env(MAZE, 2), exploration_fraction=0.5, buffer_size=500, **settings
        )
        recorder = Recorder(
            lambda _: (
                model._n_updates,
                torch.equal(model.q_net.q_net[0].bias, model.q_net_target.q_net[0].bias),
            )
        )
        model.learn(120, recorder)
        return recorder.seen

    assert schedule(DQN) == schedule(sb3.DQN)


@pytest.mark.parametrize(
    ("policy", "make_env", "settings"),
    [
        ("CnnPolicy", lambda: FakeImageEnv(screen_height=40, screen_width=40), ALL_ON),
        ("MultiInputPolicy", lambda: SimpleMultiObsEnv(), ALL_ON | {"n_steps": 2}),
        ("MultiInputPolicy", lambda: VecNormalize(make_vec_env(BitFlippingEnv), norm_obs=False), {}),
        ("MultiInputPolicy", lambda: BitFlippingEnv(4), {"replay_buffer_class": sb3.HerReplayBuffer}),
        (
            sb3.dqn.MlpPolicy,
            lambda: "CartPole-v1",
            {"train_freq": (1, "episode"), "tau": 0.1, "dueling": True},
        ),
        (
            "MlpPolicy",
            lambda: MAZE,
            {"policy_kwargs": {"optimizer_class": torch.optim.RMSprop, "net_arch": [8]}},
        ),
        (
            "MlpPolicy",
            lambda: "CartPole-v1",
            {"optimize_memory_usage": True, "replay_buffer_kwargs": {"handle_timeout_termination": False}},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:The last trajectory")
def test_scripts_for_sb3s_dqn_train_save_and_go_on(policy, make_env, settings):
    model = DQN(policy, make_env(), 0.001, 100, learning_starts=20, batch_size=8, seed=0, **settings).learn(
        130
    )
    assert model._n_updates > 0
    model.save("model")
    model.save_replay_buffer("buffer.pkl")
    loaded = DQN.load("model", make_env())
    loaded.load_replay_buffer("buffer.pkl")
    np.testing.assert_equal(loaded.replay_buffer.observations, model.replay_buffer.observations)
    assert loaded.learn(60, reset_num_timesteps=False)._n_updates > model._n_updates


def test_under_vec_normalize_the_buffer_holds_the_raw_transitions():
    def buffer(wrap):
        return DQN(env=wrap(make_vec_env("CartPole-v1", 2)), buffer_size=200, seed=0).learn(200).replay_buffer

    normalized, raw = buffer(VecNormalize), buffer(lambda venv: venv)
    assert raw.dones.any()
    for name in ("observations", "next_observations", "rewards", "dones"):
        assert getattr(normalized, name) == pytest.approx(getattr(raw, name), abs=1e-5)


def test_a_subclass_written_for_sb3_has_its_own_train_called():
    class Own(DQN):
        train = sb3.DQN.train

    model = Own(env=LINE, gamma=0.9, n_steps=2, learning_starts=200, seed=0).learn(2000)
    assert evaluate_exact(model).regret == 0


def test_a_saved_buffer_keeps_its_priorities_and_refuses_other_spaces():
    model = PrioritizedDQN(env="Taxi-v4", learning_starts=20, seed=0).learn(100)
    model.save_replay_buffer("buffer")
    other = PrioritizedDQN(env="Taxi-v4")
    other.load_replay_buffer("buffer")
    assert np.array_equal(other.replay_buffer.tree.priorities, model.replay_buffer.tree.priorities)
    assert np.array_equal(other.replay_buffer.next_legal, model.replay_buffer.next_legal)
    with pytest.raises(CheckpointError, match="observation_space"):
        DQN(env=MAZE).load_replay_buffer("buffer")


class OwnBuffer(ReplayBuffer):
    pass


def own(prioritized=False, **methods):
    return type("Own", (DQN,), methods)(env=MAZE, prioritized=prioritized, learning_starts=10).learn(20)


def with_observations(space):
    env = gym.Wrapper(gym.make(MAZE))
    env.observation_space = space
    return env


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: DQN(env="Pendulum-v1"), "DiscretizeAction"),
        (lambda: DQN(env="Blackjack-v1"), "FlattenObservation"),
        (lambda: DQN(env=with_observations(spaces.Discrete(3, start=1))), "start at 0"),
        (lambda: DQN(env="CartPole-v1", buffer_size=10**12), "GB are free. Lower buffer_size"),
        (lambda: DQN(env=MAZE, duelling=True), "Did you mean 'dueling'"),
        (lambda: DQN(env=MAZE, double="no"), "True or False"),
        (lambda: DQN(env=MAZE, loss="mse"), "'squared' or 'huber'"),
        (lambda: DQN(env=MAZE, batch_size=0), "batch_size"),
        (lambda: DQN(env=MAZE, prioritized=True, replay_buffer_class=OwnBuffer), "OwnBuffer is none"),
        (lambda: DQN(env="Taxi-v4", replay_buffer_class=OwnBuffer).learn(5), "masks actions"),
        (lambda: own(collect_rollouts=lambda: 0), r"never be called. Override act\(\) and observe"),
        (lambda: own(_store_transition=lambda: 0), "never be called. Override observe"),
        (lambda: own(_sample_action=lambda: 0), "never be called. Override act"),
        (lambda: own(targets=lambda _, batch: batch.rewards[:, 0]), r"shaped \(128, 1\).* not \(128,\)"),
        (lambda: own(compute_loss=lambda self, batch: self.q_net(batch.observations)), "one number"),
        (lambda: own(compute_loss=lambda _, batch: batch.rewards.sum()), "depends on no weight"),
        (
            lambda: own(True, compute_loss=lambda self, batch: self.q_net(batch.observations).sum()),
            "each transition's TD error",
        ),
    ],
)
def test_bad_input_is_refused(attempt, message):
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        attempt()


def test_assigned_schedules_are_saved_and_fixed_switches_stay_fixed():
    model = DQN(env=MAZE)
    model.lr_schedule, model.exploration_schedule = (lambda _: 1e-5), (lambda _: 0.01)
    model.save("same")
    model.save_replay_buffer("same")
    loaded = DQN.load("same")
    assert (loaded.lr_schedule(0.5), loaded.exploration_rate) == (1e-5, 0.01)
    model.dueling = True
    with pytest.raises(ValueError, match="fixed when an agent is built"):
        model.save("same")


def test_a_train_that_ignores_the_priorities_is_refused():
    with pytest.raises(TypeError, match="replay would be uniform"):
        type("Own", (DQN,), {"train": sb3.DQN.train})(env=MAZE, prioritized=True, learning_starts=10).learn(
            20
        )


def test_the_default_rate_outlasts_a_short_first_call():
    model = DQN(env=MAZE, batch_size=4).learn(1000)
    rates = Recorder(lambda _: model.policy.optimizer.param_groups[0]["lr"])
    model.learn(4000, rates, reset_num_timesteps=False)
    # Halfway through this call, and 3,000 steps into a run of 50,000.
    assert rates.seen[2000] == pytest.approx(0.00001 + 0.00799 * 0.94 * 0.5)
    assert model.policy.optimizer.param_groups[0]["lr"] == pytest.approx(0.00001)


def test_an_interval_that_is_given_means_whole_copies():
    assert DQN(env=MAZE, target_update_interval=1000).tau == 1 > DQN(env=MAZE).tau


def test_annotations_may_name_what_only_a_type_checker_imports():
    class Own(DQN):
        bonus: Unknown  # noqa: F821

        def __init__(self, *args: Unknown, **kwargs):  # noqa: F821
            super().__init__(*args, **kwargs)

    Own(env=MAZE).learn(10).save("model")
    assert Own.load("model").num_timesteps == 10


def test_history_holds_raw_returns_under_vec_normalize():
    history = DQN(env=VecNormalize(DummyVecEnv([lambda: gym.make("CartPole-v1")]))).learn(200).history
    assert history.returns.tolist() == history.lengths.tolist() != []
