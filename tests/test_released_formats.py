"""What a release has saved loads whole in every later one."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from rlnotes_agents import (
    DQN,
    REINFORCE,
    AlphaZero,
    DoubleQLearning,
    DynaQ,
    QActorCritic,
    Sarsa,
    ValueIteration,
    evaluate_exact,
)
from rlnotes_agents.common.checkpoint.archive import read_parameters
from tests.fixtures.make import AGENTS, GAME, LINE, MORE_AGENTS, Counting, observations_of, outputs_of
from tests.helpers import board


@pytest.fixture(params=sorted(Path(__file__).parent.glob("fixtures/format_*")), ids=lambda path: path.name)
def folder(request):
    return request.param


@pytest.mark.parametrize(("agent_class", "env_id", "settings", "steps"), AGENTS + MORE_AGENTS)
def test_it_has_its_settings_and_weights_and_goes_on(folder, agent_class, env_id, settings, steps):
    model = agent_class.load(path := folder / agent_class.__name__, env_id)
    for name, value in settings.items():
        own = model.train_freq.frequency if name == "train_freq" else getattr(model, name)
        assert own(0.5) == pytest.approx(value(0.5)) if callable(value) else own == value
    for name, weights in read_parameters(path)["policy"].items():
        assert model.policy.state_dict()[name].equal(weights)
    with np.load(folder / "outputs.npz") as released:
        if agent_class.__name__ in released:
            expected = pytest.approx(released[agent_class.__name__], abs=1e-5)
            assert outputs_of(model, observations_of(env_id)) == expected
            model.save("again")
            assert outputs_of(agent_class.load("again"), observations_of(env_id)) == expected
    is_trained = agent_class in [each for each, *_ in AGENTS]
    if is_trained and env_id == GAME:
        assert model.predict(board("XX..O...."), deterministic=True)[0] == 2
    elif is_trained and agent_class not in (ValueIteration, Sarsa):
        assert evaluate_exact(model).regret == 0
    n_episodes = len(model.history)
    assert n_episodes == model.num_episodes
    assert model.learn(1, reset_num_timesteps=False).num_timesteps == steps + 1


def test_each_kind_has_what_only_it_keeps(folder):
    assert ValueIteration.load(folder / "ValueIteration").state_values()[:5] == pytest.approx(
        [0, 0.729, 0.81, 0.9, 1]
    )
    first, second = DoubleQLearning.load(folder / "DoubleQLearning").tables
    assert not np.array_equal(first, second)
    assert DynaQ.load(folder / "DynaQ").learned_model.outcomes["count"].sum() == 1000
    assert Sarsa.load(folder / "Sarsa").mean_reward != 0


def test_the_optimisers_go_on(folder):
    for agent_class in (DQN, REINFORCE, QActorCritic, AlphaZero):
        saved, own = (
            read_parameters(path := folder / agent_class.__name__),
            agent_class.load(path).get_parameters(),
        )
        for name in (name for name in saved if name.endswith("optimizer")):
            assert saved[name]["state"]
            torch.testing.assert_close(own[name]["state"], saved[name]["state"], rtol=0, atol=0)


def test_a_users_class_has_its_own_attributes(folder):
    Counting.load(folder / "Counting").save("again")
    assert Counting.load("again").arrivals.tolist() == [0, 1, 2, 3, 4, 5]


def test_a_normalised_runs_model_finds_the_statistics_beside_it(folder):
    with np.load(folder / "outputs.npz") as released:
        raw, expected = released["raw"], pytest.approx(released["normalized_run"], abs=1e-5)
    model = DQN.load(folder / "normalized_run/model.zip", "MountainCar-v0")
    assert model.q_values(raw) == expected
    model.save("again")
    assert DQN.load("again").q_values(raw) == expected
    assert model.learn(10, reset_num_timesteps=False).get_vec_normalize_env().obs_rms.count > 1100
    shutil.copy(folder / "normalized_run/model.zip", ".")
    with pytest.warns(UserWarning, match="behind a VecNormalize"):
        DQN.load("model")


def test_a_replay_buffer_has_its_steps_and_priorities(folder):
    model = DQN.load(folder / "DQN", LINE)
    model.load_replay_buffer(folder / "DQN_buffer.pkl")
    buffer = model.replay_buffer
    assert buffer.size() == 500
    assert np.array_equal(
        buffer.next_observations, np.maximum(buffer.observations + 2 * buffer.actions - 1, 0)
    )
    assert len(set(buffer.tree.priorities)) > 1


def test_a_long_run_goes_on(folder):
    *_, settings, steps = AGENTS[-1]
    shutil.copy(folder / "AlphaZero_run.zip", "run.zip")
    model = AlphaZero(env=GAME, seed=0, **settings).learn(steps + 20, checkpoint="run.zip")
    assert model.num_timesteps == steps + 20
    assert len(model.replay_buffer) > steps / 2
