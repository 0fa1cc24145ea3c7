import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import FakeImageEnv, SimpleMultiObsEnv
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv

from rlnotes_agents import REINFORCE, AdvantageActorCritic, QActorCritic, evaluate_exact
from rlnotes_agents.deep.engine.distributions import SoftmaxActions
from tests.helpers import LINE, MAZE, POLICY_AGENTS, Recorder, Target, task

every_agent = pytest.mark.parametrize("agent_class", POLICY_AGENTS)
both_critics = pytest.mark.parametrize("agent_class", [QActorCritic, AdvantageActorCritic])
LINEAR = {"policy_kwargs": {"net_arch": []}}
# The first action chooses between two states, and the second earns a reward there.
REWARDS = torch.tensor([[0.5, 0.0], [2.0, -1.0], [0.0, 1.0]])
TWO_CHOICES = [
    [[(1, 1 + action if state == 0 else 0, REWARDS[state, action].item(), state > 0)] for action in range(2)]
    for state in range(3)
]


def mean_gradient(model, parameter, steps):
    """Of the objective, over a run that changes no weight."""
    gradients = []
    model.policy.optimizer.register_step_pre_hook(lambda *_: gradients.append(-parameter.grad))
    model.learn(steps)
    return torch.stack(gradients).mean(dim=0)


@pytest.mark.parametrize(
    ("agent_class", "settings"),
    [
        (REINFORCE, {"baseline": None}),
        (REINFORCE, {"baseline": None, "whole_episode": True}),
        (REINFORCE, {"baseline": "value"}),
        (QActorCritic, {}),
        (AdvantageActorCritic, {"gae_lambda": 0}),
        (AdvantageActorCritic, {"gae_lambda": 1}),
    ],
)
def test_the_mean_gradient_is_the_exact_one(agent_class, settings):
    batch = {"n_episodes": 50} if agent_class is REINFORCE else {"n_steps": 50}
    venv = make_vec_env(lambda: task(TWO_CHOICES), 2)
    model = agent_class(
        env=venv, learning_rate=0, gamma=1, max_grad_norm=np.inf, seed=0, **LINEAR | batch | settings
    )
    logits = torch.tensor([[0.3, -0.2], [0.0, 0.8], [0.5, 0.0]], requires_grad=True)
    chances = logits.softmax(dim=1)
    last_values = (chances[1:] * REWARDS[1:]).sum(dim=1)
    q = torch.cat([(REWARDS[0] + last_values)[None], REWARDS[1:]])
    values = (chances * q).sum(dim=1)
    [exact] = torch.autograd.grad(values[0], logits)

    with torch.no_grad():
        model.policy.action_net.weight.copy_(logits.T)
        critic = [q.mean(dim=1)[None], 0, q.T, 0] if agent_class is QActorCritic else [values[None], 0]
        for parameter, value in zip(model.policy.value_net.parameters(), critic, strict=True):
            parameter.copy_(value)
    # An actor-critic averages over steps, of which an episode has two.
    steps_per_unit = 1 if agent_class is REINFORCE else 2
    estimate = steps_per_unit * mean_gradient(model, model.policy.action_net.weight, 16_000).T
    torch.testing.assert_close(estimate, exact, rtol=0, atol=0.02)


@pytest.mark.parametrize("agent_class", [REINFORCE, AdvantageActorCritic])
def test_the_mean_gradient_of_a_gaussians_spread_is_the_exact_one(agent_class):
    batch = {"n_episodes": 100} if agent_class is REINFORCE else {"n_steps": 100}
    model = agent_class(env=Target(bound=50), learning_rate=0, max_grad_norm=np.inf, seed=0, **LINEAR | batch)
    # The return is −σ² less a constant, so its derivative by log σ is −2σ².
    assert mean_gradient(model, model.policy.log_std, 10_000).item() == pytest.approx(-2, abs=0.25)


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Pendulum-v1"])
def test_updates_are_those_of_sb3s_a2c(env_id, monkeypatch):
    def make_env():
        return make_vec_env(lambda: gym.make(env_id, max_episode_steps=13), 2)

    settings = {"learning_rate": 7e-4, "n_steps": 5, "gae_lambda": 0.9, "ent_coef": 0.01, "seed": 0}
    stock = A2C("MlpPolicy", make_env(), **settings)
    own = AdvantageActorCritic(env=make_env(), policy_kwargs=stock.policy_kwargs, **settings)
    own.set_parameters(stock.get_parameters())
    stock.learn(80, recorder := Recorder(lambda callback: callback.locals["actions"].copy()))
    actions = iter(recorder.seen)
    monkeypatch.setattr(own, "act", lambda *_: next(actions))
    torch.testing.assert_close(
        own.learn(80).policy.state_dict(), stock.policy.state_dict(), rtol=1e-3, atol=1e-4
    )


@pytest.mark.parametrize(
    ("settings", "returns"),
    [
        ({"gamma": 0.9}, [2.71, 1.9, 1]),
        ({"gamma": 0.9, "whole_episode": True}, [2.71] * 3),
        ({"gamma": 0}, [1] * 3),
    ],
)
def test_returns(settings, returns):
    assert REINFORCE(env=MAZE, **settings).returns_of(np.ones(3)) == pytest.approx(returns)


def test_normalised_returns_of_one_step_episodes_still_teach():
    bandit = task([[[(1, 0, 10, True)], [(1, 0, 11, True)]]])
    assert REINFORCE(env=bandit, baseline="normalize", seed=0).learn(300).action_probabilities(0)[1] > 0.9


def test_reinforce_never_bootstraps():
    model = REINFORCE(
        env=task([[[(1, 0, 1, False)]] * 2], 3), gamma=1, learning_rate=0.02, seed=0, **LINEAR
    ).learn(900)
    assert model.policy.predict_values(torch.zeros(1)).item() == pytest.approx((3 + 2 + 1) / 3, abs=0.1)


@both_critics
def test_a_time_limit_is_not_an_end(agent_class):
    env = task([[[(1, 0, 1, False)]] * 2], 3)
    model = agent_class(env=env, gamma=0.8, n_steps=4, learning_rate=0.02, seed=0, **LINEAR).learn(4000)
    action = torch.tensor([model.predict(0, deterministic=True)[0].item()])
    assert model.critic(torch.zeros(1), *[action] * (agent_class is QActorCritic)).item() == pytest.approx(
        5, abs=0.2
    )


def test_the_q_critics_next_action_is_the_one_taken(monkeypatch):
    model = QActorCritic(env=task([[[(1, 0, 0, False)]] * 4]), n_steps=3, seed=0)
    chosen, targets = [], model.targets
    monkeypatch.setattr(
        model, "targets", lambda steps, actions: chosen.append(actions) or targets(steps, actions)
    )
    recorder = Recorder(lambda callback: callback.locals["actions"].item())
    for _ in range(5):
        model.learn(6, recorder, reset_num_timesteps=False)
    assert np.concatenate(chosen)[:-1].tolist() == recorder.seen[1:]


def test_a_gaussian_action_is_clipped_for_the_environment_alone():
    model = REINFORCE(env=Target(bound=0.1), seed=0)
    model.learn(20, recorder := Recorder(lambda callback: callback.locals["actions"].item()))
    assert max(map(abs, recorder.seen)) > 1
    drawn, means = torch.tensor([[3.0]]), torch.zeros(1, 1)
    expected = torch.distributions.Normal(means, model.policy.log_std.exp()).log_prob(drawn)
    assert model.action_distribution.of(means, None).log_prob(drawn).item() == pytest.approx(expected.item())


@every_agent
def test_a_continuous_task_with_a_known_optimum(agent_class):
    batch = {"n_episodes": 32} if agent_class is REINFORCE else {}
    if agent_class is QActorCritic:
        model = QActorCritic(env=DummyVecEnv([Target] * 16), n_steps=2, seed=0).learn(100_000)
    else:
        model = agent_class(env=Target(), seed=0, **batch).learn(20_000)
    targets = np.linspace(-0.9, 0.9, 7, dtype=np.float32)[:, None]
    assert model.predict(targets, deterministic=True)[0] == pytest.approx(targets, abs=0.2)


@both_critics
def test_the_average_reward_form(agent_class):
    # Staying pays 1 a step. The round trip pays 0 and then 4, which a discount of 0.1 would not see.
    table = [[[(1, 0, 1, False)], [(1, 1, 0, False)]], [[(1, 0, 4, False)]] * 2]
    model = agent_class(env=task(table, 100), gamma=0.1, average_reward=True, n_steps=4, seed=0).learn(20_000)
    assert evaluate_exact(model)[:3] == pytest.approx((2, 2, 0))
    assert model.mean_reward == pytest.approx(evaluate_exact(model, deterministic=False).value, abs=0.15)


@every_agent
def test_a_loop_of_short_calls_learns_in_each_and_solves_the_task(agent_class):
    model = agent_class(env=LINE, gamma=0.9, seed=0)
    assert isinstance(model, OnPolicyAlgorithm)
    for _ in range(20):
        before = model.policy.parameters_to_vector()
        after = model.learn(400, reset_num_timesteps=False).policy.parameters_to_vector()
        assert not np.array_equal(after, before)
    assert evaluate_exact(model).regret == 0


@every_agent
@pytest.mark.parametrize(
    ("policy", "make_env"),
    [
        ("CnnPolicy", lambda: FakeImageEnv(screen_height=40, screen_width=40)),
        ("MultiInputPolicy", SimpleMultiObsEnv),
    ],
)
def test_images_and_dicts(agent_class, policy, make_env):
    model = agent_class(
        policy, make_vec_env(make_env, 2), policy_kwargs={"share_features_extractor": False}, seed=0
    )
    assert model.learn(210)._n_updates > 0
    model.save("model")
    observation, _ = make_env().reset()
    assert agent_class.load("model").action_probabilities(observation) == pytest.approx(
        model.action_probabilities(observation)
    )


@both_critics
def test_a_run_shorter_than_a_rollout_still_learns(agent_class):
    assert agent_class(env=MAZE).learn(10).learn(10)._n_updates == 2


def test_the_weights_of_sb3s_a2c_can_be_taken_over():
    (stock := A2C("MlpPolicy", MAZE, device="cpu")).learn(10).save("stock")
    model = AdvantageActorCritic(env=MAZE)
    model.set_parameters("stock")
    torch.testing.assert_close(model.policy.state_dict(), stock.policy.state_dict())
    assert model.learn(10)._n_updates == 1


def test_reinforce_finds_the_short_corridors_random_policy():
    model = REINFORCE(env="rlnotes/ShortCorridor-v0", seed=0).learn(30_000)
    assert model.action_probabilities(0)[1] == pytest.approx(0.59, abs=0.05)


@pytest.mark.parametrize("n_rows", [1, 4])
def test_actions_are_drawn_from_the_softmax(n_rows):
    logits, generator = np.log(np.tile([0.2, 0.7, 0.1], (n_rows, 1))) + 500, np.random.default_rng(0)
    drawn = np.concatenate([SoftmaxActions().sample(logits, None, generator) for _ in range(8000 // n_rows)])
    assert np.bincount(drawn) / 8000 == pytest.approx([0.2, 0.7, 0.1], abs=0.02)
