import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from rlnotes_agents import MCTS, arena
from rlnotes_agents.views.reading import best_return
from rlnotes_zoo import load_trained, scoring
from rlnotes_zoo.configuration import RunConfig
from rlnotes_zoo.lessons.search import mistakes
from rlnotes_zoo.names import FAMILIES, OUR_AGENTS
from rlnotes_zoo.shipped import FOLDER, all_shipped
from tests.helpers import CONNECT_FOUR, TIC_TAC_TOE

PAGE = (Path(__file__).parents[2] / "docs/trained.md").read_text("utf-8")
STATED = {
    (agent, env_id): score
    for agent, env_id, score in re.findall(r"^\| (\w+) \| (\S+-v\d) \| (.*?) ?\|", PAGE, re.M)
}
both = pytest.mark.parametrize("agent", ["AlphaGo", "AlphaZero"])


def test_they_are_small_and_listed_and_there_is_one_of_each_agent_that_needs_training():
    sizes = {file.name: file.stat().st_size for file in FOLDER.iterdir()}
    assert sizes.pop("AlphaZero_rlnotes_Go-v0.zip") < 3e6
    assert sum(sizes.values()) < 6e6
    assert set(STATED) == set(all_shipped())
    assert {agent for agent, _ in all_shipped()} == set(OUR_AGENTS) - {"MCTS", "Expectimax"}


@pytest.mark.parametrize(("agent", "env_id"), all_shipped())
def test_was_made_with_the_zoos_settings(agent, env_id):
    model, settings = load_trained(agent, env_id), RunConfig.tuned(agent, env_id, {}, {}, None).settings
    steps = settings.pop("n_timesteps")
    assert model.has_converged if agent in FAMILIES["planning"] else model.num_timesteps == steps
    for name, value in settings.items():
        assert isinstance(value, str) or getattr(model, name, value) == value


@pytest.mark.parametrize(("agent", "env_id"), [each for each in all_shipped() if "Alpha" not in each[0]])
def test_solves_its_task_with_the_score_that_the_docs_state(agent, env_id):
    model, env = load_trained(agent, env_id), gym.make(env_id)
    stated = float(STATED[agent, env_id].replace("−", "-"))
    if exact := scoring.exact_score(model, env):
        # On the cliff, the book's safe path is four steps longer.
        best = -17 if agent in ("Sarsa", "ExpectedSarsa") else best_return(env)
        assert exact["mean_return"] == pytest.approx(best, rel=0.03, abs=0.002)
        assert exact["mean_return"] == pytest.approx(stated, abs=1e-4)
    else:
        sampled = scoring.sampled_score(model, env, 8, seed=0)["mean_return"]
        assert min(sampled, stated) >= env.spec.reward_threshold
        assert np.isclose(sampled, stated, rtol=0.15)


@both
def test_plays_tic_tac_toe_without_a_mistake(agent):
    assert mistakes(load_trained(agent, TIC_TAC_TOE)) == 0


@both
def test_beats_plain_mcts_at_connect_four(agent):
    model = load_trained(agent, CONNECT_FOUR, n_simulations=50, seed=0)
    assert arena(CONNECT_FOUR, model, MCTS(env=CONNECT_FOUR, n_simulations=50, seed=0), 20).low > 0.5


def test_a_wrong_name_gets_the_list():
    with pytest.raises(ValueError, match="AlphaZero on rlnotes/ConnectFour-v0"):
        load_trained("AlphaOne", CONNECT_FOUR)
