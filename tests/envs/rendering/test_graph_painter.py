from itertools import combinations

import numpy as np
import pytest

from rlnotes_envs.rendering.diagram import Diagram
from rlnotes_envs.rendering.graph import GraphPainter

NO_EDGES = np.empty((0, 2), dtype=int)


def chain(n_states):
    return np.column_stack([np.arange(n_states - 1), np.arange(1, n_states)])


def all_pairs(n_states):
    return np.argwhere(np.ones((n_states, n_states)))


@pytest.mark.parametrize("n_states", [1, 2, 8, 9, 40, 41, 2000, 10**6])
def test_frames_suit_a_video(n_states):
    painter = GraphPainter(n_states, chain(n_states), [0], [n_states - 1])
    first, last = painter.paint(0), painter.paint(n_states - 1)
    height, width, channels = first.shape
    assert (height % 2, width % 2, channels) == (0, 0, 3)
    assert max(height, width) <= 1200
    assert first.dtype == np.uint8
    assert first.flags.c_contiguous
    assert not np.shares_memory(first, last)
    assert np.array_equal(first, last) == (n_states == 1)


@pytest.mark.parametrize("n_states", [5, 100, 10_000])
def test_starts_and_ends_are_told_apart(n_states):
    markings = [([], []), ([1], []), ([], [1]), ([1], [1])]
    frames = [GraphPainter(n_states, NO_EDGES, *marking).paint(n_states - 1) for marking in markings]
    assert not any(np.array_equal(*pair) for pair in combinations(frames, 2))


def test_every_arrow_shows_with_its_direction():
    frames = [GraphPainter(3, edge[None], [0], [2]).paint(0) for edge in all_pairs(3)]
    assert not any(np.array_equal(*pair) for pair in combinations(frames, 2))


@pytest.mark.parametrize("n_states", [5, 100])
def test_the_trail_shows_and_leaves_no_trace(n_states):
    painter = GraphPainter(n_states, chain(n_states), [0], [])
    plain = painter.paint(3)
    assert not np.array_equal(painter.paint(3, [0, 1, 1, 2]), plain)
    assert np.array_equal(painter.paint(3), plain)


@pytest.mark.parametrize("n_states", [1, 2, 3, 4, 5, 9, 18, 30, 40])
def test_arrows_point_at_their_target_and_keep_off_the_nodes_and_the_border(n_states):
    edges = all_pairs(n_states)
    diagram = Diagram(n_states, edges)
    for source, target in edges[(edges == 0).any(axis=1)]:
        outline = diagram.arrow(source, target, width=2)
        tip = outline[len(outline) // 2]
        assert abs(tip - diagram.centres[target]) < diagram.radius + 6
        assert np.abs(outline[:, None] - diagram.centres).min() > diagram.radius
        assert 0 < outline.real.min() < outline.real.max() < diagram.size[0]
        assert 0 < outline.imag.min() < outline.imag.max() < diagram.size[1]
