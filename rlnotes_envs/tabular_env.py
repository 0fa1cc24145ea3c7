"""The one Gymnasium environment that steps a FiniteMDP."""

from collections import deque
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from rlnotes_envs.charts import Chart
from rlnotes_envs.checks import as_action
from rlnotes_envs.drawn_env import DrawnEnv
from rlnotes_envs.mdp import FiniteMDP
from rlnotes_envs.sampling import pick, standard_normal
from rlnotes_envs.transition_table import Outcome, to_table

if TYPE_CHECKING:
    from rlnotes_envs.rendering import Frame

TRAIL_LENGTH = 64


class Painter(Protocol):
    def paint(self, state: int, trail: Sequence[int] = ()) -> Frame: ...


class TabularEnv(DrawnEnv[int]):
    """Steps a model, and draws it as a graph of its states.

    It draws from `np_random` only where there is a choice: one number to pick among several outcomes or
    starts, then two for a noisy reward. The agents' compiled driver draws just the same.
    """

    action_names: Sequence[str] = ()
    chart: Chart | None = None
    """For figures, as is `action_names`."""

    def __init__(self, mdp: FiniteMDP, render_mode: str | None = None) -> None:
        if not isinstance(mdp, FiniteMDP):
            raise TypeError(
                f"Expected a FiniteMDP, not a {type(mdp).__name__}. See from_table() and from_arrays()."
            )
        super().__init__(type(self).__name__, render_mode)
        self.mdp = mdp
        self.observation_space = gym.spaces.Discrete(mdp.n_observations)  # type: ignore[assignment]
        self.action_space = gym.spaces.Discrete(mdp.n_actions)  # type: ignore[assignment]
        self.state = int(mdp.start_states[0])
        self._trail: deque[int] = deque(maxlen=TRAIL_LENGTH)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        starts = self.mdp.start_states
        self.place(starts.item(self._draw(self.mdp.start_cumulative, 0, len(starts))))
        return self.mdp.observations.item(self.state), self._info()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        mdp = self.mdp
        pair = self.state * mdp.n_actions + as_action(action, mdp.n_actions)
        outcome = self._draw(mdp.cumulative, mdp.offsets.item(pair), mdp.offsets.item(pair + 1))
        reward = mdp.rewards.item(outcome)
        if noise := mdp.reward_noise.item(outcome):
            reward += noise * standard_normal(self.np_random.random(), self.np_random.random())
        self._trail.append(self.state)
        self.state = mdp.next_states.item(outcome)
        self._show()
        return mdp.observations.item(self.state), reward, mdp.terminated.item(outcome), False, self._info()

    def place(self, state: int) -> None:
        """Put the agent in a state, without a step."""
        self.state = state
        self._trail.clear()
        self._show()

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions are legal now."""
        return self.mdp.legal[self.state].copy()  # type: ignore[no-any-return]

    @cached_property
    def P(self) -> dict[int, dict[int, list[Outcome]]]:
        """A copy of the model: `P[state][action]` lists (probability, next state, reward, terminated)."""
        return to_table(self.mdp)

    @property
    def initial_state_distrib(self) -> NDArray[np.float64]:
        """The start distribution, under toy_text's name."""
        return self.mdp.start

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_painter", "P")}

    def _draw(self, cumulative: NDArray[np.float64], first: int, end: int) -> int:
        return first if end - first == 1 else pick(cumulative, first, end, self.np_random.random())

    def _paint(self) -> Frame:
        return self._painter.paint(self.state, list(self._trail))

    @cached_property
    def _painter(self) -> Painter:
        return self._new_painter()

    def _new_painter(self) -> Painter:
        from rlnotes_envs.rendering.graph import GraphPainter

        mdp = self.mdp
        pairs = np.repeat(np.arange(mdp.legal.size), np.diff(mdp.offsets))
        sources = pairs // mdp.n_actions
        possible = (mdp.probabilities > 0) & mdp.legal.ravel()[pairs]
        ends = np.setdiff1d(
            mdp.next_states[possible & mdp.terminated],
            np.append(mdp.next_states[possible & ~mdp.terminated], mdp.start_states),
        )
        drawn = possible & ~np.isin(sources, ends)
        edges = np.unique(sources[drawn] * mdp.n_states + mdp.next_states[drawn])
        return GraphPainter(
            mdp.n_states,
            np.column_stack(np.divmod(edges, mdp.n_states)),
            mdp.start_states.tolist(),
            ends.tolist(),
        )

    def _as_text(self) -> str:
        return f"state {self.state} of 0–{self.mdp.n_states - 1}\n"


def marked_row(letters: str, state: int) -> str:
    """A letter for each state, with the agent in place of its own."""
    return " ".join(f"{letters[:state]}@{letters[state + 1 :]}") + "\n"
