import pytest
from scipy.stats import binomtest

from rlnotes_agents import arena
from tests.helpers import TIC_TAC_TOE


def first_free(board, mask):
    return mask.argmax()


def test_each_seeded_opening_is_played_with_both_colours():
    match = arena(TIC_TAC_TOE, first_free, first_free, 200)
    assert match.wins == match.losses > 0
    assert (
        match
        == arena(TIC_TAC_TOE, first_free, first_free, 200)
        != arena(TIC_TAC_TOE, first_free, first_free, 200, seed=1)
    )
    assert match[4:] == pytest.approx(tuple(binomtest(50, 100).proportion_ci(method="wilson")))


def test_an_illegal_move_loses():
    assert arena(TIC_TAC_TOE, "perfect", lambda board: 4, 10, opening_moves=0)[:4] == (10, 0, 0, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_games": 7}, "must be even"),
        ({"opening_moves": 9}, "Lower opening_moves"),
        ({"game": "Taxi-v4"}, "must be a game"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        arena(**{"game": TIC_TAC_TOE, "player": "random", "opponent": "random"} | arguments)
