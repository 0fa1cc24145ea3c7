"""A table of action values, for the agents that learn one and those that plan one."""
