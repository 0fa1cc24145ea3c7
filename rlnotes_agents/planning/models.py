"""The model to plan on: that of a task which we know, or any table `P` that passes a trial."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.type_aliases import GymEnv

from rlnotes_agents.common.arguments import check_environment
from rlnotes_agents.common.envs.models import (
    NoModelError,
    UnknownTaskError,
    inner_envs,
    task_of,
    unchanged_core,
)
from rlnotes_envs import FiniteMDP, from_table

TRIAL_STEPS, LONGEST_TRIAL_EPISODE = 3000, 200


def model_of(env: GymEnv | FiniteMDP | str) -> FiniteMDP:
    if isinstance(env, FiniteMDP):
        return env
    env = gym.make(env) if isinstance(env, str) else env
    check_environment(env)
    try:
        try:
            return task_of(env).mdp
        except NoModelError:
            first, *others = (_tried_table(unchanged_core(each)) for each in inner_envs(env))
        if not all(map(first.same_as, others)):
            raise UnknownTaskError("the environments differ from one another")
    except UnknownTaskError as reason:
        raise UnknownTaskError(
            f"Planning needs a model of this environment, and {reason}. Use one of our tasks, or an "
            "environment with a table P as in Gymnasium's toy_text. QLearning needs no model."
        ) from None
    return first


def _tried_table(env: Any) -> FiniteMDP:
    name = type(env).__name__
    if not hasattr(env, "P"):
        raise UnknownTaskError(f"{name} has none")
    try:
        mdp = from_table(env.P, getattr(env, "initial_state_distrib", 0))
    except (TypeError, ValueError) as error:
        raise UnknownTaskError(f"{name}'s table P is none ({error})") from None
    if (env.observation_space, env.action_space) != tuple(map(gym.spaces.Discrete, mdp.legal.shape)):
        raise UnknownTaskError(f"{name}'s spaces are not those of its table P, a {mdp}")
    try:
        twin = copy.deepcopy(env)
    except TypeError as error:
        raise UnknownTaskError(f"{name} cannot be copied, to try its table P ({error})") from None
    starts = _try_out(twin, mdp)
    if hasattr(env, "initial_state_distrib"):
        return mdp
    return from_table(env.P, np.bincount(starts, minlength=mdp.n_states) / len(starts))


def _try_out(env: Any, mdp: FiniteMDP) -> list[int]:
    """Walk at random, and refuse a step that the table does not allow. Returns each episode's first state."""
    env.render_mode, generator = None, np.random.default_rng(0)
    state, length = env.reset(seed=0)[0], 0
    starts = [state]
    for _ in range(TRIAL_STEPS):
        action = int(generator.choice(np.flatnonzero(mdp.legal[state])))
        next_state, reward, terminated, truncated, _ = env.step(action)
        own = slice(*mdp.offsets[state * mdp.n_actions + action :][:2])
        fits = (mdp.next_states[own] == next_state) & (mdp.terminated[own] == terminated)
        if not (fits & np.isclose(mdp.rewards[own], reward) & (mdp.probabilities[own] > 0)).any():
            raise UnknownTaskError(
                f"{type(env).__name__} does not follow its table P: in state {state}, action {action} gave "
                f"state {next_state}, reward {reward} and terminated={terminated}"
            )
        state, length = next_state, length + 1
        if terminated or truncated or length == LONGEST_TRIAL_EPISODE:
            state, length = env.reset()[0], 0
            starts.append(state)
    return starts
