from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np

from rlnotes_envs.charts import Chart
from rlnotes_envs.mdp import FiniteMDP
from rlnotes_envs.tabular_env import Painter, TabularEnv
from rlnotes_envs.transition_table import Outcome, from_table

# The deck is endless. An ace is 1, and the jack, queen and king count 10.
CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}


class Hand(NamedTuple):
    total: int
    usable_ace: bool = False
    """Whether an ace counts 11."""
    natural: bool = False
    """Whether the first two cards made 21."""

    def plus(self, card: int) -> Hand:
        hard_total = self.total - 10 * self.usable_ace + card
        is_soft = (self.usable_ace or card == 1) and hard_total <= 11
        return Hand(hard_total + 10 * is_soft, is_soft)


NATURAL = Hand(21, usable_ace=True, natural=True)
HANDS = [*(Hand(total) for total in range(4, 22)), *(Hand(total, True) for total in range(12, 22)), NATURAL]
STATES = [(hand, showing) for hand in HANDS for showing in CARDS]
TOTALS = range(12, 22)
LOST, DRAWN, WON = range(len(STATES), len(STATES) + 3)


def dealt(first: int, second: int) -> Hand:
    hand = Hand(0).plus(first).plus(second)
    return NATURAL if hand.total == 21 else hand


def strength(hand: Hand) -> int:
    """Going over 21 is worst, and a natural beats any other 21."""
    return 0 if hand.total > 21 else hand.total + hand.natural


@cache
def dealer_strengths(hand: Hand) -> dict[int, float]:
    """The chance of each ending, for a dealer who draws up to 17."""
    if hand.total >= 17:
        return {strength(hand): 1.0}
    chances: dict[int, float] = defaultdict(float)
    for card, chance in CARDS.items():
        for ending, share in dealer_strengths(hand.plus(card)).items():
            chances[ending] += chance * share
    return chances


def stick(hand: Hand, showing: int) -> list[Outcome]:
    chances: dict[int, float] = defaultdict(float)
    for hidden, chance in CARDS.items():
        for ending, share in dealer_strengths(dealt(showing, hidden)).items():
            # Gymnasium lets a dealer's natural only tie with a drawn 21.
            rival = ending if hand.natural else min(ending, 21)
            chances[int(np.sign(strength(hand) - rival))] += chance * share
    return [(chance, DRAWN + reward, reward, True) for reward, chance in sorted(chances.items())]


def hit(hand: Hand, showing: int) -> list[Outcome]:
    chances: dict[int, float] = defaultdict(float)
    for card, chance in CARDS.items():
        larger = hand.plus(card)
        chances[LOST if larger.total > 21 else STATES.index((larger, showing))] += chance
    return [(chance, state, -(state == LOST), state == LOST) for state, chance in chances.items()]


@cache
def blackjack_model() -> FiniteMDP:
    start = np.zeros(WON + 1)
    for first, second, showing in np.ndindex(10, 10, 10):
        chance = CARDS[first + 1] * CARDS[second + 1] * CARDS[showing + 1]
        start[STATES.index((dealt(first + 1, second + 1), showing + 1))] += chance
    return from_table([*([stick(*state), hit(*state)] for state in STATES), [], [], []], start)


def _table(usable_ace: bool) -> list[list[int]]:
    return [[STATES.index((Hand(total, usable_ace), showing)) for showing in CARDS] for total in TOTALS]


class Blackjack(TabularEnv):
    """Sutton and Barto's example 5.1, as Gymnasium's Blackjack-v1 has it. Action 0 sticks, and 1 hits."""

    action_names = ("stick", "hit")
    chart = Chart(
        "your total",
        TOTALS,
        "the dealer shows",
        ["A", *range(2, 11)],
        {"a usable ace": _table(True), "no usable ace": _table(False)},
    )

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(blackjack_model(), render_mode)

    @staticmethod
    def state_of(total: int, showing: int, usable_ace: bool = False, natural: bool = False) -> int:
        """The observation for the player's total and the dealer's card, where an ace is 1."""
        state = (Hand(total, bool(usable_ace), bool(natural)), showing)
        if state not in STATES:
            raise ValueError(f"There is no state with {state[0]} against a dealer's {showing}.")
        return STATES.index(state)

    def _new_painter(self) -> Painter:
        from rlnotes_envs.rendering.cards import BlackjackPainter

        return BlackjackPainter([(*hand, showing) for hand, showing in STATES])

    def _as_text(self) -> str:
        if self.state >= LOST:
            return ("lost", "a draw", "won")[self.state - LOST] + "\n"
        hand, showing = STATES[self.state]
        kind = ", a natural" if hand.natural else ", with a usable ace" * hand.usable_ace
        return f"you have {hand.total}{kind}; the dealer shows {'an ace' if showing == 1 else showing}\n"
