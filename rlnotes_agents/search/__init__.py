"""Agents that plan with a game's rules or a task's model."""
