"""Dynamic programming: agents that work out their table from a task's model."""
