"""Agents that learn a table from experience: a rule in a file each, and the two drivers that run them."""

from rlnotes_agents.tabular.agent import TabularAgent
from rlnotes_agents.tabular.double_q_learning import DoubleQLearning
from rlnotes_agents.tabular.dyna_q import DynaQ
from rlnotes_agents.tabular.expected_sarsa import ExpectedSarsa
from rlnotes_agents.tabular.monte_carlo import MonteCarlo
from rlnotes_agents.tabular.n_step_sarsa import NStepSarsa
from rlnotes_agents.tabular.q_learning import QLearning
from rlnotes_agents.tabular.sarsa import Sarsa
from rlnotes_agents.tabular.sarsa_lambda import SarsaLambda

__all__ = [
    "DoubleQLearning",
    "DynaQ",
    "ExpectedSarsa",
    "MonteCarlo",
    "NStepSarsa",
    "QLearning",
    "Sarsa",
    "SarsaLambda",
    "TabularAgent",
]
