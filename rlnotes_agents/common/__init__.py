"""What the families of agents share."""
