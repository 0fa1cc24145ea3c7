from rlnotes_envs.checks import whole_number
from rlnotes_envs.tabular_env import Painter, TabularEnv, marked_row
from rlnotes_envs.transition_table import from_table

MOST_STATES = 100  # The time limit.


class BlindCliffwalk(TabularEnv):
    """From Schaul et al. (2016). In state s, action s mod 2 goes on, and the other ends the episode with 0.

    The last right action pays +1 and leads to state `n_states`. A wrong one leads to `n_states` + 1.
    """

    def __init__(self, n_states: int = 10, render_mode: str | None = None) -> None:
        goal = whole_number("n_states", n_states, 1, MOST_STATES)
        table = [
            [
                [(1, state + 1, state + 1 == goal, False) if action == state % 2 else (1, goal + 1, 0, False)]
                for action in range(2)
            ]
            for state in range(goal)
        ]
        super().__init__(from_table([*table, [], []]), render_mode)

    def _new_painter(self) -> Painter:
        from rlnotes_envs.rendering.rows import BlindCliffwalkPainter

        return BlindCliffwalkPainter(self.mdp.n_states - 2)

    def _as_text(self) -> str:
        return marked_row("S" + "." * (self.mdp.n_states - 3) + "GX", self.state)
