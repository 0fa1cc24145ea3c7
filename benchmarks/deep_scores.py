"""What the deep agents' final policies score. Settings were tuned on seeds from 1,000 up."""

import statistics
from functools import partial

from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize, sync_envs_normalization

import rlnotes_agents
from benchmarks.measuring import Result, case
from rlnotes_zoo.lessons.kit import over_seeds
from rlnotes_zoo.settings import tuned_agent


def final_score(name, env_id, steps, seed, n_calls=1):
    """With default settings, or with the zoo's if `steps` is None."""
    if steps is None:
        model, steps = tuned_agent(name, env_id, seed=seed)
    else:
        model = getattr(rlnotes_agents, name)(env=env_id, seed=seed)
    for _ in range(n_calls):
        model.learn(steps // n_calls, reset_num_timesteps=False)
    venv = make_vec_env(env_id, 20, seed=10_000)
    if model.get_vec_normalize_env() is not None:
        venv = VecNormalize(venv, training=False, norm_reward=False)
        sync_envs_normalization(model.get_env(), venv)
    return evaluate_policy(model, venv, 20 if env_id == "CartPole-v1" else 100)[0]


def medians(runs, n_seeds, n_calls=1):
    found = over_seeds({run: partial(final_score, *run[:3], n_calls=n_calls) for run in runs}, n_seeds)
    for (name, env_id, _, least), scores in found.items():
        median, each = statistics.median(scores), " ".join(f"{score:.0f}" for score in scores)
        yield Result(f"{name}, {env_id}", each, "", f"{median:.1f}", f"≥ {least}", bool(median >= least))


@case(long=True)
def dqn_defaults():
    names = ("DQN", "DoubleDQN", "DuelingDQN", "PrioritizedDQN")
    found = over_seeds({name: partial(final_score, name, "CartPole-v1", 50_000) for name in names}, 20)
    for name, scores in found.items():
        solved, least = int(sum(scores >= 475)), f"least {min(scores):.0f}"
        yield Result(f"{name}, seeds at 475 or more", least, "", f"{solved} of 20", "≥ 19", solved >= 19)


@case(long=True)
def policy_gradient_defaults():
    runs = [
        (name, "CartPole-v1", 300_000, 475) for name in ("REINFORCE", "QActorCritic", "AdvantageActorCritic")
    ]
    yield from medians(runs, 5)


@case(long=True)
def deep_tuned():
    runs = [("DQN", "MountainCar-v0", None, -110), ("DQN", "Acrobot-v1", None, -85)]
    yield from medians([*runs, ("AdvantageActorCritic", "Pendulum-v1", None, -200)], 3)


@case(long=True)
def deep_in_twenty_calls():
    runs = [("DQN", "CartPole-v1", 50_000, 475)]
    runs += [(name, "CartPole-v1", 300_000, 475) for name in ("QActorCritic", "AdvantageActorCritic")]
    yield from medians(runs, 3, n_calls=20)
