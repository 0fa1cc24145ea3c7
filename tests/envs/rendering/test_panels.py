import numpy as np
import pygame
import pytest

from rlnotes_envs.rendering.panels import side_by_side


def plain(height, width, colour=(200, 0, 0)):
    return np.full((height, width, 3), colour, dtype=np.uint8)


@pytest.mark.parametrize("shapes", [[(31, 51)], [(360, 1024)] * 2, [(3, 5001), (401, 333), (90, 7)]])
def test_the_size_suits_a_laptop_whatever_the_captions(shapes):
    frames = [plain(*shape) for shape in shapes]
    results = [side_by_side(frames, [text] * len(frames)) for text in ["", "return −7", "long " * 60]]
    ((height, width, channels),) = {result.shape for result in results}
    assert (height % 2, width % 2, channels) == (0, 0, 3)
    assert width <= 1400
    assert results[0].flags.c_contiguous


def test_small_frames_are_copied_in_order():
    picture = np.random.default_rng(0).integers(256, size=(40, 200, 3), dtype=np.uint8)
    assert np.array_equal(side_by_side([picture[:, :80], picture[:, 80:]], ["a", "b"])[-40:], picture)


def test_a_long_caption_stays_above_its_own_panel():
    frames = [plain(50, 200)] * 2
    changed = side_by_side(frames, ["long " * 60, "b"]) != side_by_side(frames, ["", "b"])
    assert changed[:-50, :200].any()
    assert not changed[-50:].any()
    assert not changed[:, 200:].any()


def test_shrunk_white_stays_white():
    assert side_by_side([plain(360, 1024, 255)] * 2, ["", ""]).min() == 255


def test_captions_survive_a_quit_of_pygame():
    frames = [plain(50, 200)]
    before = side_by_side(frames, ["before"])
    pygame.quit()
    assert not np.array_equal(side_by_side(frames, ["after"]), before)
    assert np.array_equal(side_by_side(frames, ["before"]), before)


@pytest.mark.parametrize(("n_frames", "n_captions"), [(0, 0), (2, 1)])
def test_each_frame_needs_a_caption(n_frames, n_captions):
    with pytest.raises(ValueError, match="one caption for each"):
        side_by_side([plain(4, 4)] * n_frames, ["a"] * n_captions)
