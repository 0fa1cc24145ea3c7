"""Exact answers from a task's model."""
