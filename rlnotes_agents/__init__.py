from rlnotes_agents.tabular.q_learning import QLearning
from rlnotes_agents.tabular.sarsa import Sarsa
from rlnotes_agents.tabular.sarsa_lambda import SarsaLambda
