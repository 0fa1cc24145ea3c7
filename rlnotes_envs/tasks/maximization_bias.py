import numpy as np

from rlnotes_envs.mdp import FiniteMDP
from rlnotes_envs.tabular_env import Painter, TabularEnv

A, B, LEFT_END, RIGHT_END = range(4)
LEFT, RIGHT, N_ACTIONS = 0, 1, 10


class MaximizationBias(TabularEnv):
    """Sutton and Barto's example 6.7. From A, right ends with 0, and left leads to B.

    Each of B's ten actions ends with a reward from N(−0.1, 1), so the best of them looks better than it is.
    In A the mask allows only 0, left, and 1, right. The other actions go right.
    """

    def __init__(self, render_mode: str | None = None) -> None:
        next_states = np.repeat([RIGHT_END, LEFT_END, LEFT_END, RIGHT_END], N_ACTIONS)
        next_states[A * N_ACTIONS + LEFT] = B
        from_b = np.repeat(np.arange(4) == B, N_ACTIONS)
        legal = np.ones((4, N_ACTIONS), np.bool_)
        legal[A, RIGHT + 1 :] = False
        counts, rewards = np.ones_like(legal, int), np.where(from_b, -0.1, 0)
        mdp = FiniteMDP(counts, 1.0, next_states, rewards, next_states != B, legal=legal, reward_noise=from_b)
        super().__init__(mdp, render_mode)

    def _new_painter(self) -> Painter:
        from rlnotes_envs.rendering.rows import BiasPainter

        return BiasPainter([LEFT_END, B, A, RIGHT_END], N_ACTIONS)

    def _as_text(self) -> str:
        return (
            " ".join("@" if state == self.state else "AB##"[state] for state in (LEFT_END, B, A, RIGHT_END))
            + "\n"
        )
