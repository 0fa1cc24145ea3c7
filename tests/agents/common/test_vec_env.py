"""What every agent sees of an environment, whichever VecEnv holds it."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnvWrapper,
    VecMonitor,
    VecNormalize,
)

from rlnotes_agents import DQN, QLearning
from rlnotes_agents.common.envs.vec_env import VecEnvStepper

MASKS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1]], np.int8)


class InPlace(gym.Env):
    """Counts its steps, up to a time limit of two, in one array, one info and one mask."""

    action_space = spaces.Discrete(3)

    def __init__(self, mask_in="info"):
        self.count, self.mask, self.info, self.n_episodes = np.zeros(1, np.int64), MASKS[0].copy(), {}, 0
        self.observation_space = spaces.Dict(count=spaces.Box(0, 2, (1,), np.int64))
        self.observation = {"count": self.count}
        if mask_in == "method":
            self.action_masks = lambda: self.mask
        elif mask_in == "info":
            self.info["action_mask"] = self.mask
        else:
            self.observation_space["action_mask"] = spaces.Box(0, 1, (3,), np.int8)
            self.observation["action_mask"] = self.mask

    def reset(self, *, seed=None, options=None):
        self.n_episodes += 1
        self._go_to(0)
        return self.observation, self.info

    def step(self, action):
        self._go_to(self.count[0] + 1)
        return self.observation, 1.0, False, self.count[0] == 2, self.info

    def _go_to(self, count):
        self.count[:], self.mask[:] = count, MASKS[count]
        self.info.update(count=count, episodes=self.n_episodes)


def watch(venv, n_steps=4):
    """The count by the observation, the count by the info and the legal action, after each step or reset."""
    stepper, seen = VecEnvStepper(venv), []

    def note(observation, info, done=False):
        (legal,) = np.flatnonzero(stepper.mask(0, info, done))
        seen.append((observation["count"].item(), info["count"], legal))

    note(*stepper.reset()[0])
    for _ in range(n_steps):
        stepper.send([0])
        observation, _, terminated, truncated, info = stepper.envs[0].step(0)
        note(observation, info, truncated)
        assert not terminated
        if truncated:
            note(*stepper.envs[0].reset())
    return seen


VEC_ENVS = {
    "direct": DummyVecEnv,
    "monitored": lambda makers: VecMonitor(DummyVecEnv(makers)),
    "subclass": type("Subclass", (DummyVecEnv,), {}),
    "workers": partial(SubprocVecEnv, start_method="fork"),
}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("mask_in", ["info", "observation", "method"])
@pytest.mark.parametrize("kind", VEC_ENVS)
def test_what_an_environment_changes_in_place_arrives_whole(kind, mask_in):
    venv = VEC_ENVS[kind]([partial(InPlace, mask_in)])
    assert watch(venv) == [(count,) * 3 for count in (0, 1, 2, 0, 1, 2, 0)]
    assert venv.unwrapped.reset_infos[0]["episodes"] == 3
    venv.close()


def test_a_mask_in_the_observation_is_read_before_it_is_normalised():
    base = DummyVecEnv([partial(InPlace, "observation")])
    venv = VecNormalize(base)
    assert [legal for _, _, legal in watch(venv)] == [0, 1, 2, 0, 1, 2, 0]
    assert venv.venv is base


def test_a_vec_env_may_leave_out_the_last_observation():
    class Forgetful(VecEnvWrapper):
        def reset(self):
            return self.venv.reset()

        def step_wait(self):
            *rest, (info,) = self.venv.step_wait()
            info.pop("terminal_observation", None)
            return *rest, [info]

    with pytest.warns(UserWarning, match="terminal_observation"):
        assert [count for count, _, _ in watch(Forgetful(DummyVecEnv([InPlace])), 2)] == [0, 1, 1, 0]


class Lottery(gym.Env):
    """All states look alike, and allow one action each, at random. Three legal moves return 3."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(3)

    def __init__(self, has_method):
        if has_method:
            self.action_masks = lambda: self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.n_steps = 0
        return 0, self._draw()

    def step(self, action):
        self.n_steps += 1
        return 0, float(self.mask[action]), self.n_steps == 3, False, self._draw()

    def _draw(self):
        self.mask = MASKS[self.np_random.integers(3)]
        return {} if hasattr(self, "action_masks") else {"action_mask": self.mask}


@pytest.mark.parametrize("has_method", [False, True])
@pytest.mark.parametrize("where", ["apart", "shared", "normalised"])
@pytest.mark.parametrize("agent_class", [QLearning, DQN])
def test_masks_hold_in_an_evaluation(agent_class, where, has_method):
    def make():
        venv = DummyVecEnv([partial(Lottery, has_method)] * 2)
        return VecNormalize(venv, norm_obs=False, norm_reward=False) if where == "normalised" else venv

    model = agent_class(next(iter(agent_class.policy_aliases)), make(), seed=0)
    venv = model.get_env() if where == "shared" else make()
    evaluation = EvalCallback(venv, eval_freq=4, n_eval_episodes=10, verbose=0, warn=False)
    model.learn(8, [evaluation])
    assert evaluation.last_mean_reward == 3
    assert (evaluation.model, evaluation.eval_env, "step" in vars(venv)) == (model, venv, False)


class OldStep(InPlace):
    def step(self, action):
        return self.observation, 0.0, False, {}


class OldReset(OldStep):
    def reset(self):
        return self.observation


@pytest.mark.parametrize("make", [OldStep, OldReset, lambda: gym.wrappers.TimeLimit(OldStep(), 5)])
@pytest.mark.parametrize("kind", ["direct", "monitored"])
def test_the_old_gym_api_is_named(kind, make):
    with pytest.raises(TypeError, match=r"old Gym API.*five values"):
        watch(VEC_ENVS[kind]([make]))
