"""Saving and loading agents as data."""
