import random
from itertools import combinations

import numpy as np
import pygame
import pytest

from rlnotes_envs.rendering.grid import GridPainter

CLIFF = ["." * 12] * 3 + ["S" + "C" * 10 + "G"]


def map_of_every_kind(n_rows, n_columns):
    return ["S.G.#.X.C".ljust(n_columns, ".")] + ["." * n_columns] * (n_rows - 1)


def cell(painter, frame, state):
    rect = painter.lattice.cell(state)
    return frame[rect.top : rect.bottom, rect.left : rect.right].astype(int)


def share_changed(first, second):
    return (np.abs(first - second).max(axis=-1) > 20).mean()


@pytest.mark.parametrize("shape", [(1, 9), (4, 13), (31, 31), (100, 100), (999, 999), (1, 5001)])
def test_frames_suit_a_video(shape):
    painter = GridPainter(map_of_every_kind(*shape))
    first, last = painter.paint(0), painter.paint(shape[0] * shape[1] - 1, [0, 1])
    height, width, channels = first.shape
    assert (height % 2, width % 2, channels) == (0, 0, 3)
    assert max(height, width) <= max(1000, *shape) + 100
    assert last.shape == first.shape
    assert first.dtype == np.uint8
    assert first.flags.c_contiguous


def test_frames_are_fresh_and_leave_no_trace():
    painter = GridPainter(CLIFF)
    before = painter.paint(0).copy()
    painter.paint(25, [36, 24])[:] = 0
    assert np.array_equal(painter.paint(0), before)


def test_painting_is_repeatable_and_leaves_the_global_generators_alone():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]  # noqa: NPY002

    before = states()
    first = GridPainter(CLIFF).paint(3)
    pygame.quit()
    assert np.array_equal(GridPainter(CLIFF).paint(3), first)
    assert states() == before


@pytest.mark.parametrize("size", [9, 30, 100])
def test_kinds_of_cell_differ_without_colour(size):
    painter = GridPainter(map_of_every_kind(size, size))
    grey = painter.paint(size * size - 1).mean(axis=-1, keepdims=True)
    for first, second in combinations([0, 2, 4, 6, 8, 5 * size], 2):
        assert share_changed(cell(painter, grey, first), cell(painter, grey, second)) > 0.2


@pytest.mark.parametrize("size", [9, 30, 100, 1000])
def test_the_agent_is_large_enough_to_find_and_is_at_its_cell(size):
    painter = GridPainter(["." * size] * size)
    state = 6 * size + 3
    rows, columns = np.nonzero((painter.paint(state) != painter.paint(size * size - 1)).any(axis=-1))
    target = painter.lattice.cell(state)
    near = (abs(columns - target.centerx) < max(target.width, 50)) & (
        abs(rows - target.centery) < max(target.width, 50)
    )
    assert near.sum() > 400
    assert abs(columns[near].mean() - target.centerx) < 3


def test_the_goal_is_large_enough_to_find_on_a_huge_map():
    empty = ["." * 1000] * 1000
    with_goal = [*empty[:-1], "G".center(1000, ".")]
    assert (GridPainter(empty).paint(0) != GridPainter(with_goal).paint(0)).any(axis=-1).sum() > 400


@pytest.mark.parametrize("letter", "GX")
def test_agent_and_landmark_both_show_when_they_share_a_cell(letter):
    painter = GridPainter([f"S.{letter}"])
    assert 0.1 < share_changed(cell(painter, painter.paint(0), 2), cell(painter, painter.paint(2), 2)) < 0.4


def test_the_trail_marks_the_cells_walked_and_no_others():
    painter = GridPainter(CLIFF)
    plain, trailed = painter.paint(14), painter.paint(14, np.array([24, 12, 13]))
    marked = {s for s in range(48) if share_changed(cell(painter, plain, s), cell(painter, trailed, s))}
    assert marked == {24, 12, 13, 14}


@pytest.mark.parametrize(("before", "after"), [(29, 36), (11, 12), (0, 13), (5, 5)])
def test_the_trail_joins_only_neighbours(before, after):
    painter = GridPainter(CLIFF)
    assert np.array_equal(painter.paint(after, [before]), painter.paint(after))


@pytest.mark.parametrize(
    ("rows", "state", "transposed"),
    [(["....", ".CC.", "...."], 5, False), (["...", ".C.", ".C.", "..."], 4, True)],
)
def test_no_ground_lies_between_neighbouring_cliffs(rows, state, transposed):
    painter = GridPainter(rows)
    lightness = cell(painter, painter.paint(0), state).mean(axis=-1)
    lightness = lightness.T if transposed else lightness
    middle = lightness[len(lightness) // 4 : -len(lightness) // 4]
    assert middle[:, -1].max() < 150 < middle[:, 0].min()


@pytest.mark.parametrize("rows", [[], [""], ["S.", "G"], ["S?G"]])
def test_a_malformed_map_is_refused(rows):
    with pytest.raises(ValueError, match="equal length"):
        GridPainter(rows)
