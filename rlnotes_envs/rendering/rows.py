"""Pictures of the tasks whose states stand in a row."""

from collections.abc import Sequence

import numpy as np

from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering.robot import Mood
from rlnotes_envs.rendering.sheet import WIDTH, Sheet, put_robot

ROW, ROBOT_SIZE, LARGEST_RADIUS, SMALLEST_LABELLED_RADIUS = 150, 84, 36, 11
MOST_DRAWN = 200


class RowPainter:
    """The robot stands above its state."""

    def __init__(self, n_places: int, height: int) -> None:
        self.places = np.linspace(70, WIDTH - 70, n_places).tolist()
        self.radius = min((self.places[1] - self.places[0]) * 0.3, LARGEST_RADIUS)
        self.is_roomy = self.radius >= SMALLEST_LABELLED_RADIUS
        self.sheet = Sheet(height)
        self.moods: dict[int, Mood] = {}
        self.background: Frame

    def paint(self, state: int, trail: Sequence[int] = ()) -> Frame:
        centre = self.places[state], ROW - max(self.radius, 14) - ROBOT_SIZE * 0.42
        return put_robot(self.background.copy(), centre, ROBOT_SIZE, self.moods.get(state, "walking"))

    def node(self, place: int, name: str, fill: palette.Colour = palette.FLOOR) -> None:
        x, radius = self.places[place], max(self.radius, 1.5)
        self.sheet.disc(palette.MORTAR, (x, ROW), radius)
        self.sheet.disc(fill, (x, ROW), radius * 0.92)
        if self.is_roomy:
            self.sheet.label(name, (x, ROW + 1), round(radius * 1.05))

    def end(self, place: int, name: str, fill: palette.Colour) -> None:
        x, radius = self.places[place], max(self.radius, 14)
        self.sheet.box(palette.INK, (x - radius, ROW - radius, x + radius, ROW + radius), 5)
        self.sheet.box(fill, (x - radius + 2, ROW - radius + 2, x + radius - 2, ROW + radius - 2), 4)
        self.sheet.label(name, (x, ROW + 1), round(max(radius * 0.95, 22)))

    def link(self, source: int, target: int, shift: float = 0, name: str = "") -> None:
        """:param shift: Down from the row, in radii."""
        start, end, y = self.places[source], self.places[target], ROW + shift * self.radius
        gap = np.sign(end - start) * self.radius * 1.08
        if self.is_roomy:
            self.sheet.arrow(palette.ARROW, (start + gap, y), (end - gap, y), min(self.radius / 8, 3.5))
            self.sheet.label(name, ((start + end) / 2, y + (18 if shift > 0 else -16)), 24)


class RandomWalkPainter(RowPainter):
    def __init__(self, n_places: int) -> None:
        super().__init__(n_places, 210)
        last = n_places - 1
        for place in range(1, last, -(-last // MOST_DRAWN)):
            self.link(place, place + 1, -0.3)
            self.link(place, place - 1, 0.3)
            self.node(place, str(place), palette.START_TINT if place == last // 2 else palette.FLOOR)
        self.end(0, "0", palette.SPECK)
        self.end(last, "+1", palette.GOLD)
        self.moods = {last: "cheering"}
        self.background = self.sheet.page(
            "Each step goes left or right, equally often. The right end pays +1."
        )


class CorridorPainter(RowPainter):
    def __init__(self) -> None:
        super().__init__(4, 220)
        for place, (forwards, backwards) in enumerate([("right", ""), ("left", "right"), ("right", "left")]):
            self.link(place, place + 1, -0.3, forwards)
            if backwards:
                self.link(place, place - 1, 0.3, backwards)
            self.node(place, "?", palette.FLOOR if place else palette.START_TINT)
        self.end(3, "goal", palette.GOLD)
        self.moods = {3: "cheering"}
        self.background = self.sheet.page(
            "The three cells look alike to the robot, and the second swaps left and right.",
            "A step costs 1. Left in the first cell stays there.",
        )


class BiasPainter(RowPainter):
    """:param states: From left to right: an end, B, A, and the other end."""

    def __init__(self, states: Sequence[int], n_actions: int) -> None:
        super().__init__(len(states), 220)
        for shift in np.linspace(-0.9, 0.9, n_actions).tolist():
            tail, tip = self.places[1] - self.radius * 1.1, self.places[0] + self.radius * 1.1
            self.sheet.arrow(palette.ARROW, (tail, ROW + shift * 12), (tip, ROW + shift * self.radius), 1.6)
        self.sheet.label(f"{n_actions} noisy actions", (sum(self.places[:2]) / 2, ROW + 52), 24)
        self.link(2, 1, name="left: 0")
        self.link(2, 3, name="right: 0")
        self.node(1, "B")
        self.node(2, "A", palette.START_TINT)
        self.end(0, "end", palette.SPECK)
        self.end(3, "end", palette.SPECK)
        self.places = [self.places[states.index(state)] for state in range(len(states))]
        self.background = self.sheet.page(
            "Each of B's actions pays -0.1 on average, give or take 1.",
            "So right is better, although the luckiest of them makes left look good.",
        )


class BlindCliffwalkPainter(RowPainter):
    def __init__(self, n_states: int) -> None:
        super().__init__(n_states + 1, 330)
        self._fallen, top = n_states + 1, ROW + 90
        self.sheet.box(palette.CHASM, (30, top, WIDTH - 30, top + 76), 10)
        for place, x in enumerate(self.places[:-1]):
            self.link(place, place + 1, name=str(place % 2))
            self.sheet.arrow(
                palette.DANGER, (x, ROW + self.radius + 3), (x, top - 3), 2.5 if self.is_roomy else 1
            )
            if self.is_roomy:
                self.sheet.label(str(1 - place % 2), (x + 12, top - 32), 24)
            self.node(place, "", palette.FLOOR if place else palette.START_TINT)
        self.end(n_states, "+1", palette.GOLD)
        self.moods = {n_states: "cheering"}
        self.background = self.sheet.page(
            "Actions 0 and 1 lead on in turn. The wrong one ends the episode with 0."
        )

    def paint(self, state: int, trail: Sequence[int] = ()) -> Frame:
        if state != self._fallen:
            return super().paint(state)
        centre = self.places[trail[-1]] if trail else WIDTH / 2, ROW + 130
        return put_robot(self.background.copy(), centre, ROBOT_SIZE, "fallen")
