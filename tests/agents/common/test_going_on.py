"""A run that is saved, loaded and continued."""

import io

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecMonitor, VecNormalize

from rlnotes_agents import DQN, MCTS, REINFORCE, AdvantageActorCritic, QLearning
from tests.helpers import LINE, MAZE, Recorder, task

COIN = [[[(0.5, 0, 1, True), (0.5, 0, 0, True)]]]
CAR = "MountainCar-v0"
SMALL = {"policy_kwargs": {"net_arch": [8]}, "compiled": False}


def reloaded(model, env=None, **settings):
    model.save(file := io.BytesIO())
    return type(model).load(file, env, **settings)


def test_two_hundred_loads_average_a_fair_coin():
    model = QLearning(env=task(COIN), learning_rate="1/n", seed=0)
    for _ in range(200):
        model = reloaded(model, task(COIN)).learn(10, reset_num_timesteps=False)
    # The standard error of 2,000 tosses is 0.011.
    assert model.q_table[0, 0] == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(
    ("agent_class", "settings"), [(QLearning, {}), (DQN, SMALL), (REINFORCE, SMALL), (MCTS, {})]
)
@pytest.mark.parametrize(("afresh", "at_load"), [(False, {}), (True, {}), (False, {"seed": 3})])
def test_each_load_brings_new_luck_and_the_same_for_the_same_seed(agent_class, settings, afresh, at_load):
    def tosses():
        model, rounds = agent_class(env=task(COIN), seed=0, **settings), []
        for _ in range(3):
            model = reloaded(model, task(COIN), **at_load).learn(40, reset_num_timesteps=afresh)
            rounds.append(tuple(model.history.returns[-40:]))
        return rounds

    assert len(set(first := tosses())) == 3
    assert tosses() == first


def test_an_environment_that_comes_after_load_is_seeded_alike():
    model = QLearning(env=task(COIN), seed=0).learn(40)
    (late := reloaded(model)).set_env(task(COIN))
    assert np.array_equal(*(each.learn(40).history.returns for each in (late, reloaded(model, task(COIN)))))


def test_a_loaded_network_with_dropout_goes_on_alike_whatever_was_drawn_before():
    dropout = {"net_arch": [8], "activation_fn": torch.nn.Dropout}
    DQN(env=MAZE, learning_starts=10, seed=0, policy_kwargs=dropout).learn(20).save("model")
    first, second = (DQN.load("model", MAZE).learn(40, reset_num_timesteps=False) for _ in range(2))
    torch.testing.assert_close(first.policy.state_dict(), second.policy.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("agent_class", "settings"), [(QLearning, {}), (DQN, SMALL | {"learning_starts": 10})]
)
def test_saving_changes_nothing_in_a_run(agent_class, settings):
    plain, saving = (
        agent_class(env=task(COIN), seed=0, **settings).learn(60, callback)
        for callback in (None, CheckpointCallback(20, "."))
    )
    assert np.array_equal(plain.history.returns, saving.history.returns)
    torch.testing.assert_close(plain.policy.state_dict(), saving.policy.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("unit", ["total_timesteps", "total_episodes"])
def test_a_raised_total_stretches_the_learning_rate_and_never_raises_epsilon(unit):
    falling = {"learning_rate": LinearSchedule(1, 0, 1), "epsilon": LinearSchedule(1, 0.1, 1)}
    model = reloaded(QLearning(env=task(COIN), seed=0, **falling).learn(**{unit: 30}), task(COIN))
    seen = Recorder(lambda each: (each.model.learning_rate_progress_remaining, each.model.exploration_rate))
    model.learn(**{unit: 10}, callback=seen, reset_num_timesteps=False)
    assert np.array(seen.seen) == pytest.approx(np.array([(1 - done / 40, 0.1) for done in range(31, 41)]))


@pytest.mark.parametrize(
    ("agent_class", "settings", "callback"),
    [
        (QLearning, {"initial_q": 5.0}, None),
        (QLearning, {"initial_q": 5.0}, Recorder()),
        (DQN, SMALL | {"learning_starts": 10, "train_freq": 4}, None),
        (AdvantageActorCritic, SMALL | {"n_steps": 4}, None),
    ],
)
def test_a_schedule_that_has_ended_at_zero_learns_in_every_further_call(agent_class, settings, callback):
    model = agent_class(env=LINE, learning_rate=LinearSchedule(0.1, 0, 1), seed=0, **settings).learn(40)
    for _ in range(3):
        before = [each.clone() for each in model.policy.state_dict().values() if each.is_floating_point()]
        model = reloaded(model, LINE).learn(40, callback, reset_num_timesteps=False)
        after = [each for each in model.policy.state_dict().values() if each.is_floating_point()]
        assert not all(map(torch.equal, before[:2], after[:2]))


def test_an_interrupted_run_goes_on_along_its_schedule():
    model = QLearning(env=task(COIN)).learn(100, lambda variables, _: variables["self"].num_timesteps < 25)
    seen = Recorder(lambda each: (each.model.learning_rate_progress_remaining, each.model.progress_remaining))
    reloaded(model, task(COIN)).learn(75, seen, reset_num_timesteps=False)
    assert np.array(seen.seen) == pytest.approx(np.array([[1 - done / 100] * 2 for done in range(26, 101)]))


@pytest.fixture(params=[DQN, AdvantageActorCritic])
def normalized_run(request):
    """The agent, raw observations, and the probabilities that it gave them."""
    venv = VecNormalize(make_vec_env(CAR, seed=0), clip_obs=3, gamma=0.9)
    model = request.param(env=venv, seed=0, **SMALL).learn(60)
    model.save("model")
    venv.save("statistics.pkl")
    raw = (
        np.random.default_rng(0).normal(venv.obs_rms.mean, venv.obs_rms.var**0.5, (50, 2)).astype(np.float32)
    )
    by_hand = np.clip((raw - venv.obs_rms.mean) / np.sqrt(venv.obs_rms.var + 1e-8), -3, 3).astype(np.float32)
    return model, raw, by_hand


def outputs(model, observations):
    return getattr(model, "q_values", model.action_probabilities)(observations)


def test_a_normalised_run_acts_as_it_did_and_normalises_once(normalized_run):
    model, raw, by_hand = normalized_run
    load, expected = type(model).load, pytest.approx(outputs(model, by_hand), abs=1e-6)
    for loaded in (load("model"), load("model", CAR), reloaded(load("model"))):
        assert outputs(loaded, raw) == expected
        assert np.array_equal(
            *(each.predict(seen, deterministic=True)[0] for each, seen in ((loaded, raw), (model, by_hand)))
        )
    theirs = VecNormalize.load("statistics.pkl", make_vec_env(CAR))
    assert outputs(load("model", theirs), by_hand) == expected
    (given_later := load("model")).set_env(theirs)
    assert outputs(given_later, by_hand) == expected
    assert outputs(load("model"), theirs.normalize_obs(raw)) == expected
    assert outputs(load("model"), theirs.normalize_obs(raw)[3]) == pytest.approx(outputs(model, by_hand[3]))


def test_sb3_evaluates_a_normalised_checkpoint_alike_on_any_environment(normalized_run):
    def actions(agent, is_normalized):
        venv, taken = make_vec_env(lambda: gym.make(CAR, max_episode_steps=40), seed=1), []
        if is_normalized:
            venv = VecNormalize.load("statistics.pkl", venv)
            venv.training = False
        evaluate_policy(agent, venv, 1, callback=lambda variables, _: taken.append(variables["actions"][0]))
        return taken

    model, loaded = normalized_run[0], type(normalized_run[0]).load("model")
    assert actions(model, True) == actions(loaded, False) == actions(loaded, True)


def test_a_normalised_run_goes_on_with_its_statistics(normalized_run):
    model = normalized_run[0]
    count, load = model.env.obs_rms.count, type(model).load
    for env in (make_vec_env(CAR), VecNormalize(make_vec_env(CAR))):
        loaded = load("model", env)
        assert loaded.get_env() is env
        assert np.array_equal(loaded.get_vec_normalize_env().obs_rms.mean, model.env.obs_rms.mean)
        assert loaded.get_vec_normalize_env().ret_rms.var == model.env.ret_rms.var
    loaded = load("model", CAR).learn(1)
    assert loaded.normalized(loaded.last_observations) is loaded.last_observations
    evaluation = EvalCallback(Monitor(gym.make(CAR, max_episode_steps=2)), eval_freq=10, verbose=0)
    normalizer = load("model", CAR).learn(10, evaluation, reset_num_timesteps=False).get_vec_normalize_env()
    # The reset counts too.
    assert (normalizer.obs_rms.count, normalizer.clip_obs, normalizer.gamma) == pytest.approx(
        (count + 11, 3, 0.9)
    )


def test_a_normaliser_beneath_a_frame_stack_is_filled_or_asked_for():
    def stacked():
        return VecFrameStack(VecNormalize(make_vec_env(CAR)), 2)

    model = DQN(env=stacked(), **SMALL).learn(10)
    assert np.array_equal(reloaded(model, stacked()).env.obs_rms.mean, model.env.obs_rms.mean)
    with pytest.warns(UserWarning, match="behind a VecNormalize"):
        reloaded(model)


class OneLifeEachStep(gym.Wrapper):
    """As SB3's EpisodicLifeEnv does."""

    is_over = True

    def step(self, action):
        self.observation, reward, terminated, truncated, info = self.env.step(action)
        self.is_over = terminated or truncated
        return self.observation, reward, True, truncated, info

    def reset(self, **options):
        return self.env.reset(**options) if self.is_over else (self.observation, {})


@pytest.mark.parametrize(("agent_class", "settings"), [(QLearning, {}), (DQN, SMALL)])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: VecNormalize(DummyVecEnv([lambda: env]), norm_obs=False),
        lambda env: VecMonitor(VecNormalize(DummyVecEnv([lambda: env]), norm_obs=False)),
        lambda env: OneLifeEachStep(Monitor(env)),
        lambda env: gym.wrappers.TimeLimit(Monitor(env.unwrapped), 3),
    ],
)
def test_the_history_holds_the_tasks_own_returns(agent_class, settings, wrap):
    pays_seven = task([[[(1, 0, 7, False)]]], time_limit=3)
    assert agent_class(env=wrap(pays_seven), **settings).learn(9).history.returns.tolist() == [21] * 3


def test_gymnasiums_own_monitor_knows_the_whole_episode_too():
    env = OneLifeEachStep(gym.wrappers.RecordEpisodeStatistics(task([[[(1, 0, 7, False)]]], time_limit=3)))
    assert QLearning(env=env).learn(9).history.returns.tolist() == [21] * 3
