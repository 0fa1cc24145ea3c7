"""What runs a rule: a compiled loop over a task's model, or a step at a time on any environment."""
