"""From values or logits to actions."""
