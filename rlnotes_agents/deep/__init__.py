"""Agents that learn with a neural network: a loss in a file each, over one driver."""
