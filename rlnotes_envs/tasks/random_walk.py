from rlnotes_envs.checks import whole_number
from rlnotes_envs.tabular_env import Painter, TabularEnv, marked_row
from rlnotes_envs.transition_table import from_table

MOST_STATES = 100_000


class RandomWalk(TabularEnv):
    """Sutton and Barto's example 6.2. The one action steps left or right at random. The right end pays +1.

    The states are 1 to `n_states`, between the ends 0 and `n_states` + 1.
    """

    def __init__(self, n_states: int = 5, render_mode: str | None = None) -> None:
        last = whole_number("n_states", n_states, 1, MOST_STATES)
        steps = [[[(0.5, at - 1, 0, False), (0.5, at + 1, at == last, False)]] for at in range(1, last + 1)]
        super().__init__(from_table([[], *steps, []], start=(last + 1) // 2), render_mode)

    def _new_painter(self) -> Painter:
        from rlnotes_envs.rendering.rows import RandomWalkPainter

        return RandomWalkPainter(self.mdp.n_states)

    def _as_text(self) -> str:
        return marked_row("X" + "." * (self.mdp.n_states - 2) + "G", self.state)
