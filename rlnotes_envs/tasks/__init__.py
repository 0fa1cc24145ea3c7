"""A short file per task."""
