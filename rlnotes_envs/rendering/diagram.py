"""The geometry of a state diagram: where the nodes lie, and the outlines of the arrows between them."""

import numpy as np
from numpy.typing import NDArray

# Points are complex numbers x + iy in pixels, so that multiplying by 1j turns them a right angle.
Curve = NDArray[np.complex128]

MOST_NODES_IN_A_ROW = 8
ROW_SPACING = 120
POINTS_PER_CURVE = 24


class Diagram:
    """A few states in a row, more on a ring."""

    def __init__(self, n_states: int, edges: NDArray[np.integer]) -> None:
        states = np.arange(n_states)
        longest_hop = int(np.abs(edges[:, 0] - edges[:, 1]).max(initial=0))
        self._in_a_row = n_states <= MOST_NODES_IN_A_ROW and (longest_hop <= 1 or n_states <= 3)
        if self._in_a_row:
            self.radius = 30.0
            self.size = (max(n_states + 1, 3) * ROW_SPACING - 80, 220)
            offsets = (states - (n_states - 1) / 2) * ROW_SPACING + 0j
            self._outward = np.full(n_states, -1j)
        else:
            ring_radius = min(110 + 16 * n_states, 400)
            self.radius = min(30.0, 1.75 * ring_radius / n_states)
            self.size = (2 * round(ring_radius + 3.4 * self.radius),) * 2
            self._outward = -np.exp(2j * np.pi * states / n_states)
            offsets = ring_radius * self._outward
        self.centres: Curve = complex(*self.size) / 2 + offsets

    def perch(self, state: int) -> complex:
        """A place beside a node that is clear of the other nodes."""
        turn = 1 if self._in_a_row else np.exp(0.45j)
        return complex(self.centres[state] + 2.05 * self.radius * self._outward[state] * turn)

    def arrow(self, source: int, target: int, width: float) -> Curve:
        """The outline of an arrow from the rim of one node to the rim of another, or of the same."""
        curve = self._loop(source) if source == target else self._arc(source, target)
        distances = np.abs(curve[:, None] - self.centres[[source, target]])
        curve = curve[distances.min(axis=1) > self.radius + 3]
        tip, head_length = curve[-1], 5 + 2.6 * width
        neck = np.flatnonzero(np.abs(curve - tip) >= head_length)[-1]
        shaft = curve[np.linspace(0, neck, POINTS_PER_CURVE).astype(int)]
        side = 1j * np.exp(1j * np.angle(np.gradient(shaft))) * width / 2
        barb = 0.42j * (tip - shaft[-1])
        head = [shaft[-1] + barb, tip, shaft[-1] - barb]
        return np.concatenate([shaft + side, head, (shaft - side)[::-1]])

    def _arc(self, source: int, target: int) -> Curve:
        """It bows to its left, so that the arrows of a two-way pair lie apart."""
        start, end = self.centres[source], self.centres[target]
        length = abs(end - start)
        left = -1j * (end - start) / length
        bulge = left * min(0.13 * length, 16)
        # It swerves around the nodes that it skips.
        hop = abs(source - target)
        if self._in_a_row and hop > 1:
            bulge = 0.3 * length * left
        elif 1 < hop < len(self.centres) - 1:
            bulge -= 1.2 * self.radius * (self._outward[source] + self._outward[target])
        progress = np.linspace(0, 1, round(length) + 1)
        curve: Curve = start + (end - start) * progress + 4 * progress * (1 - progress) * bulge
        return curve

    def _loop(self, state: int) -> Curve:
        direction = self._outward[state] * (-1 if self._in_a_row else np.exp(-0.6j))
        circle = -0.6 * np.exp(1j * np.linspace(0, 2 * np.pi, 200))
        curve: Curve = self.centres[state] + self.radius * direction * (1.35 + circle)
        return curve
