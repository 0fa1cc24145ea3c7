"""Agents over many seeds and settings, with error bars."""

from rlnotes_zoo.comparing.comparison import Comparison, Summary
from rlnotes_zoo.comparing.runner import compare, compare_file
from rlnotes_zoo.comparing.source_location import ExperimentError

__all__ = ["Comparison", "ExperimentError", "Summary", "compare", "compare_file"]
