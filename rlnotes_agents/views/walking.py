"""A person walks a grid with the arrow keys."""

import pygame

from rlnotes_agents.common.envs.models import Env
from rlnotes_agents.views.reading import frame_of
from rlnotes_envs.grid_model import Grid
from rlnotes_envs.rendering.canvas import (
    FAINT,
    FOOTER,
    MARGIN,
    NORMAL,
    SIZE,
    blank,
    draw_keys,
    place_frame,
    say,
)
from rlnotes_envs.rendering.numbers import as_number
from rlnotes_envs.rendering.window import Input, Window

DIRECTIONS = {
    **{"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1), "space": (0, 0)},
    **{"q": (-1, -1), "w": (-1, 1), "a": (1, -1), "s": (1, 1)},
}
PICTURE = pygame.Rect(MARGIN, 90, SIZE[0] - 2 * MARGIN, SIZE[1] - FOOTER - 100)


class Walk:
    steps: int
    total: float
    ending: str

    def __init__(self, env: Env, grid: Grid, seed: int | None) -> None:
        self.env, self.window = env, Window(f"rlnotes: {type(env.unwrapped).__name__}", takes_input=True)
        moves = [move[:2] for move in grid.moves]
        self._actions = {key: moves.index(way) for key, way in DIRECTIONS.items() if way in moves}
        self._begin(seed)

    def run(self) -> None:
        try:
            self.window.show(self.draw())
            while not self.window.closed:
                self.window.wait(0.01)
                for given in self.window.take_input():
                    self.answer(given)
                    self.window.show(self.draw())
        finally:
            self.window.close()

    def answer(self, given: Input) -> None:
        if given.name == "r":
            self._begin(None)
        elif given.name in self._actions and not self.ending:
            _, reward, terminated, truncated, _ = self.env.step(self._actions[given.name])
            self.steps, self.reward, self.total = self.steps + 1, float(reward), self.total + float(reward)
            self.ending = "The episode has ended" if terminated else "Time is up" if truncated else ""

    def draw(self) -> pygame.Surface:
        surface, frame = blank(), frame_of(self.env)
        assert frame is not None
        say(surface, f"Step {self.steps:,}, return {as_number(self.total, 4)}", 44, topleft=(MARGIN, MARGIN))
        remark = f"The last step paid {as_number(self.reward, 4)}. " * bool(
            self.steps
        ) + f"{self.ending}: R starts again." * bool(self.ending)
        say(surface, remark, NORMAL, FAINT, topleft=(MARGIN, 56))
        place_frame(surface, frame, PICTURE, most=2.5)
        keys = [
            ("Arrows", "walk"),
            *[("Q W A S", "diagonals")] * ("q" in self._actions),
            *[("Space", "wait")] * ("space" in self._actions),
        ]
        draw_keys(surface, [*keys, ("R", "start again"), ("Esc", "close")])
        return surface

    def _begin(self, seed: int | None) -> None:
        self.env.reset(seed=seed)
        self.steps, self.reward, self.total, self.ending = 0, 0.0, 0.0, ""
