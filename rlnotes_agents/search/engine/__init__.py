"""What the search algorithms run on: simulators, the tree, batched search, networks and self-play."""
