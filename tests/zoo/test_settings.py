from importlib.resources import files

import pytest
import yaml

from rlnotes_zoo.settings import tuned_agent

ENTRIES = [
    (file.name.removesuffix(".yml"), env_id)
    for file in sorted((files("rlnotes_zoo") / "hyperparams").iterdir())
    for env_id in yaml.safe_load(file.read_text())
]


@pytest.mark.parametrize(("agent", "env_id"), ENTRIES)
def test_every_entry_builds_an_agent_that_trains(agent, env_id):
    model, n_timesteps = tuned_agent(agent, env_id, seed=0)
    assert type(model).__name__ == agent
    assert model.learn(1200)._n_updates > 0
    assert n_timesteps >= 1200


def test_a_missing_entry_lists_the_others():
    with pytest.raises(ValueError, match="DQN on CartPole-v1, MountainCar-v0"):
        tuned_agent("DQN", "Taxi-v4")
