"""What holds for the checkpoints of all our agents, also those that never step an environment."""

import inspect
import io

import pytest
from stable_baselines3.common.base_class import BaseAlgorithm

import rlnotes_agents
from rlnotes_agents import AlphaGo, AlphaZero
from rlnotes_agents.common.checkpoint.declarations import is_ours, set_by
from tests.helpers import LINE, TIC_TAC_TOE

pytestmark = pytest.mark.parametrize(
    "agent_class",
    [
        value
        for value in map(vars(rlnotes_agents).get, rlnotes_agents.__all__)
        if isinstance(value, type) and issubclass(value, BaseAlgorithm) and not inspect.isabstract(value)
    ],
)


def test_each_class_that_keeps_more_than_its_settings_declares_what_it_saves(agent_class):
    constructors = (inspect.signature(each.__init__) for each in agent_class.__mro__)
    arguments = {name for constructor in constructors for name in constructor.parameters}
    for ancestor in filter(is_ours, agent_class.__mro__):
        if not {"saved_attributes", "transient_attributes"} & vars(ancestor).keys():
            assert set(set_by(ancestor)) <= arguments | set(vars(ancestor).get("learned_attributes", ()))


def test_compiled_is_taken_checked_and_saved(agent_class):
    env = TIC_TAC_TOE if agent_class in (AlphaGo, AlphaZero) else LINE
    agent_class(env=env, compiled=False).save(file := io.BytesIO())
    assert (agent_class.load(file).compiled, agent_class.load(file, compiled=True).compiled) == (False, True)
    with pytest.raises(TypeError, match="compiled must be True or False"):
        agent_class(env=env, compiled="no")
