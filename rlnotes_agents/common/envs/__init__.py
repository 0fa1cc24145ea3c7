"""Stepping environments, and finding their masks and models."""
