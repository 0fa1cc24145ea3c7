"""One agent's part of the live view."""

import time
from collections.abc import Collection

import gymnasium as gym
import numpy as np
import pygame
from numpy.typing import NDArray

from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_agents.common.envs.vec_env import batched, first_of
from rlnotes_agents.planning import Planner
from rlnotes_agents.planning.value_iteration import ValueIteration
from rlnotes_agents.search import NetworkAgent
from rlnotes_agents.views import reading
from rlnotes_agents.views.equations import Equation
from rlnotes_agents.views.frame_callback import FrameCallback
from rlnotes_envs.games import ONGOING, Rules
from rlnotes_envs.games.game_env import GameEnv
from rlnotes_envs.grid_model import Grid
from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering.canvas import FAINT, NORMAL, SMALL, TITLE, place_frame, say
from rlnotes_envs.rendering.charts import draw_bars, draw_scale
from rlnotes_envs.rendering.numbers import as_number, colour_range
from rlnotes_envs.rendering.wedges import WedgeGrid

WEDGES, NUMBERS, ARROWS, TRACES = LAYERS = ("wedges", "numbers", "arrows", "traces")
HEADING, BELOW_GRID, EQUATION, BARS, LOW_BARS = 50, 92, 56, 150, 108
# Asking a network or a search about every cell gets no more than this share of the time.
READING_SHARE = 0.15


class Panel:
    """:param is_timed: False reads the values anew for each frame, however long that takes."""

    def __init__(
        self, callback: FrameCallback, room: pygame.Rect, colour: palette.Colour, is_timed: bool
    ) -> None:
        self.callback, self._room, self._colour, self._is_timed = callback, room, colour, is_timed
        self.wedges: WedgeGrid | None = None
        self._values: NDArray[np.float64] | None = None
        self._read_at, self._next_reading = -1, 0.0

    def draw(self, surface: pygame.Surface, layers: Collection[str]) -> None:
        callback, room = self.callback, self._room
        name = say(surface, str(callback.name), TITLE, self._colour, room.width * 0.5, topleft=room.topleft)
        say(
            surface,
            self._progress(),
            SMALL,
            FAINT,
            room.right - name.right - 12,
            bottomleft=(name.right + 12, name.bottom - 3),
        )
        inside = pygame.Rect(room.left, room.top + HEADING, room.width, room.height - HEADING)
        grid = reading.grid_of(callback.env)
        bottom = (
            self._draw_frame(surface, inside)
            if grid is None
            else self._draw_grid(surface, inside, grid, layers)
        )
        if equation := self._equation():
            say(surface, equation.rule, NORMAL, FAINT, room.width, topleft=(room.left, bottom + 4))
            say(surface, equation.numbers, NORMAL, room=room.width, topleft=(room.left, bottom + 30))

    def _draw_grid(
        self, surface: pygame.Surface, room: pygame.Rect, grid: Grid, layers: Collection[str]
    ) -> int:
        callback, kind = self.callback, reading.kind_of(self.callback.model)
        if self.wedges is None or self.wedges.grid != grid:
            self.wedges = WedgeGrid(grid, pygame.Rect(room.topleft, (room.width, room.height - BELOW_GRID)))
            self._values = None
        wedges = self.wedges
        if self._values is None or (self._read_at != callback.n_calls and self._may_read()):
            started = time.perf_counter()
            self._values, self._read_at = (
                reading.values_at(callback.model, wedges.states, callback.env),
                callback.n_calls,
            )
            self._next_reading = started + (time.perf_counter() - started) / READING_SHARE
        low, high = colour_range(self._values) if kind == reading.VALUES else (0.0, 1.0)
        wedges.draw(surface, self._values if WEDGES in layers else None, low, high)
        if TRACES in layers:
            wedges.draw_traces(surface, callback.traces)
        if ARROWS in layers:
            wedges.draw_arrows(surface, self._values)
        if NUMBERS in layers and wedges.has_room_for_numbers:
            wedges.draw_numbers(surface, self._values)
        wedges.draw_notes(surface)
        if pair := callback.equation and callback.equation.pair:
            pygame.draw.rect(surface, palette.TRACE, wedges.cell(pair[0]).inflate(4, 4), 3)
        if callback.observations is not None:
            wedges.draw_agent(surface, int(callback.observations[0]))
        scale = pygame.Rect(room.left, wedges.area.bottom + 10, room.width, 22)
        is_clipped = np.nanmin(self._values, initial=np.inf) < low
        draw_scale(surface, scale, kind, "≤" * bool(is_clipped) + as_number(low), as_number(high))
        right = scale.right
        if pair:
            right = say(surface, "s", NORMAL, FAINT, midright=scale.midright).left - 20
            pygame.draw.rect(surface, palette.TRACE, (right, scale.centery - 7, 14, 14), 2)
        if callback.traces and TRACES in layers:
            label = say(surface, "trace", SMALL, FAINT, midright=(right - 10, scale.centery))
            pygame.draw.aacircle(surface, palette.TRACE, (label.left - 9, label.centery), 5)
        return scale.bottom

    def _draw_frame(self, surface: pygame.Surface, room: pygame.Rect) -> int:
        callback, model = self.callback, self.callback.model
        height = BARS if room.height > 3 * BARS else LOW_BARS
        above = pygame.Rect(
            room.left,
            room.top - 16,
            room.width,
            room.height + 16 - height - EQUATION * hasattr(model, "q_table"),
        )
        bars = pygame.Rect(room.left, above.bottom + 6, room.width, height - 6)
        if isinstance(model, Planner):
            values = model.state_values()
            draw_bars(surface, above.union(bars), "The value of each state", values, None)
            return bars.bottom
        if (frame := self._frame()) is None:
            say(surface, "This environment draws no picture.", NORMAL, FAINT, room.width, center=above.center)
        else:
            place_frame(surface, frame, above)
        if isinstance(model.action_space, gym.spaces.Box) and callback.action is not None:
            draw_bars(
                surface,
                bars,
                "Each component of the last action",
                np.ravel(callback.action).astype(float),
                None,
            )
        elif isinstance(model.action_space, gym.spaces.Discrete) and self._has_choice():
            shown = batched(model.observation_space, [first_of(callback.observations)])
            if model.get_env() is not model.env and (normalizer := model.get_vec_normalize_env()):
                shown = normalizer.unnormalize_obs(shown)  # A loaded agent normalises by itself.
            values = reading.values_at(model, shown, callback.env)[0]
            title = f"Each action's {reading.kind_of(model).removeprefix('action ')} here"
            names = (
                ()
                if reading.is_rewired(callback.env)
                else getattr(callback.env.unwrapped, "action_names", ())
            )
            draw_bars(surface, bars, title, values, int(np.nan_to_num(values, nan=-np.inf).argmax()), names)
        return bars.bottom

    def _frame(self) -> Frame | None:
        if (rules := self._self_play_rules()) is None:
            return reading.frame_of(self.callback.env)
        observations = self.callback.observations
        return rules.picture(
            rules.start() if observations is None else rules.states_of(observations[0])[0][0]
        )

    def _has_choice(self) -> bool:
        observations, rules = self.callback.observations, self._self_play_rules()
        if observations is None or rules is None:
            return observations is not None
        return bool(rules.result(rules.states_of(observations[0])[0][0]) == ONGOING)

    def _self_play_rules(self) -> Rules | None:
        """Self-play does not step the environment, so its picture comes from the observation."""
        core = self.callback.env.unwrapped
        if isinstance(self.callback.model, NetworkAgent) and isinstance(core, GameEnv):
            return core.rules if core.rules.observation_fixes_state else None
        return None

    def _may_read(self) -> bool:
        is_due = time.perf_counter() >= self._next_reading
        return (
            is_due
            or not self._is_timed
            or self.callback.is_finished
            or hasattr(self.callback.model, "q_table")
        )

    def _progress(self) -> str:
        model = self.callback.model
        if isinstance(model, Planner):
            return f"{model.step_name} {model.num_timesteps:,}" + ", converged" * model.has_converged
        episodes = f", episode {model.num_episodes + 1:,}" if isinstance(model, BaseAgent) else ""
        return f"step {model.num_timesteps:,}{episodes}"

    def _equation(self) -> Equation | None:
        model = self.callback.model
        if isinstance(model, Planner) and self.callback.equation is None:
            values = (
                "V(s) = max Q(s,·)"
                if isinstance(model, ValueIteration)
                else "V is the last greedy policy's value"
            )
            return Equation(f"Q(s,a) = Σ p(s',r|s,a)·(r + γ·V(s')), where {values}", "")
        equation = self.callback.equation
        if equation is None or equation.pair is None or self.wedges is None:
            return equation
        state, action = equation.pair
        in_words = equation.numbers.replace(
            f"Q({state},{action})", f"Q(s, {self.wedges.grid.moves[action].name})"
        )
        return equation._replace(numbers=in_words)
