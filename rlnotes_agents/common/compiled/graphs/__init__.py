"""Captured torch graphs: `capture` gets one from torch, `lowering` makes it instructions, `runner` runs them.

On a small network, Python, autograd and allocation take ten times as long as the arithmetic.
"""
