from functools import lru_cache

from rlnotes_envs.checks import number
from rlnotes_envs.mdp import FiniteMDP
from rlnotes_envs.tabular_env import Painter, TabularEnv
from rlnotes_envs.transition_table import Outcome, from_table

GOAL = 100
STAKES = range(1, GOAL // 2 + 1)


def largest_stake(capital: int) -> int:
    return min(capital, GOAL - capital)


def toss(capital: int, stake: int, p: float) -> list[Outcome]:
    return [(p, capital + stake, capital + stake == GOAL, False), (1 - p, capital - stake, 0, False)]


@lru_cache(maxsize=16)
def gambler_model(p: float) -> FiniteMDP:
    limits = [largest_stake(capital) for capital in range(GOAL + 1)]
    table = [
        [toss(capital, min(stake, limit), p) for stake in STAKES if limit]
        for capital, limit in enumerate(limits)
    ]
    legal = [[stake <= max(limit, 1) for stake in STAKES] for limit in limits]
    return from_table(table, start=[(limit > 0) / (GOAL - 1) for limit in limits], legal=legal)


class Gambler(TabularEnv):
    """Sutton and Barto's example 4.3. The observation is the capital, and action i stakes i + 1.

    Reaching 100 pays +1. A stake that the mask forbids is cut to the largest that it allows.

    :param p: The chance of heads, which wins the stake.
    """

    action_names = tuple(f"stake {stake}" for stake in STAKES)

    def __init__(self, p: float = 0.4, render_mode: str | None = None) -> None:
        self.p = number("p", p, 0, 1)
        super().__init__(gambler_model(self.p), render_mode)

    def _new_painter(self) -> Painter:
        from rlnotes_envs.rendering.coins import GamblerPainter

        return GamblerPainter(GOAL, self.p)

    def _as_text(self) -> str:
        return f"capital {self.state} of {GOAL}\n"
