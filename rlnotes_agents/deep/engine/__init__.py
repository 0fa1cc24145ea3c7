"""What the deep algorithms run on: SB3's interface, rollouts, and the speed layer."""
