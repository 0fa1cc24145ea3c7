"""Agents that learn a table from experience: a rule in a file each, and the two drivers that run them."""
