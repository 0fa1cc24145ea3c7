"""What the planners run on, and the Bellman functions for checking homework."""
