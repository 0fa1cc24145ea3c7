import math
from functools import cache

from rlnotes_envs.charts import Chart
from rlnotes_envs.mdp import FiniteMDP
from rlnotes_envs.tabular_env import Painter, TabularEnv
from rlnotes_envs.transition_table import Outcome, from_table

N_SERVERS, PAYMENTS, FREEING = 10, (1, 2, 4, 8), 0.06
N_RANKS = len(PAYMENTS)
REJECT, ACCEPT = 0, 1


def outcomes(free: int, rank: int, action: int) -> list[Outcome]:
    is_served = action == ACCEPT and free > 0
    busy = N_SERVERS - free + is_served
    return [
        (
            math.comb(busy, freed) * FREEING**freed * (1 - FREEING) ** (busy - freed) / N_RANKS,
            N_RANKS * (N_SERVERS - busy + freed) + next_rank,
            PAYMENTS[rank] * is_served,
            False,
        )
        for freed in range(busy + 1)
        for next_rank in range(N_RANKS)
    ]


@cache
def access_control_model() -> FiniteMDP:
    states = [divmod(state, N_RANKS) for state in range(N_RANKS * (N_SERVERS + 1))]
    table = [[outcomes(free, rank, action) for action in (REJECT, ACCEPT)] for free, rank in states]
    return from_table(table, start=[(free == N_SERVERS) / N_RANKS for free, _ in states])


class AccessControl(TabularEnv):
    """Sutton and Barto's example 10.2, which never ends. Action 0 rejects a customer, and 1 accepts.

    The observation is 4 × the free servers + the customer's rank. With no server free, both actions reject.
    """

    action_names = ("reject", "accept")
    chart = Chart(
        "the customer pays",
        PAYMENTS,
        "free servers",
        range(1, N_SERVERS + 1),
        {"": [range(N_RANKS + rank, N_RANKS * (N_SERVERS + 1), N_RANKS) for rank in range(N_RANKS)]},
    )

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(access_control_model(), render_mode)

    def _new_painter(self) -> Painter:
        from rlnotes_envs.rendering.servers import ServersPainter

        return ServersPainter(N_SERVERS, PAYMENTS, FREEING)

    def _as_text(self) -> str:
        free, rank = divmod(self.state, N_RANKS)
        return f"{free} of {N_SERVERS} servers free; the customer pays {PAYMENTS[rank]}\n"
