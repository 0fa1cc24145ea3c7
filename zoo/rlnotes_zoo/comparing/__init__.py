"""Agents over many seeds and settings, with error bars."""

from rlnotes_zoo.comparing.comparison import Comparison, Summary
from rlnotes_zoo.comparing.conducting import compare, compare_file
from rlnotes_zoo.comparing.places import ExperimentError

__all__ = ["Comparison", "ExperimentError", "Summary", "compare", "compare_file"]
