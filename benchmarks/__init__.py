"""Each case times rlnotes beside a peer, or scores what it learns. `python -m benchmarks` runs them."""
