"""What rules keep besides their table: traces, steps that wait for their update, and a learned model."""
