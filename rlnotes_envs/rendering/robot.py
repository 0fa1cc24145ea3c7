"""The agent, drawn in the unit square."""

from typing import Literal

from rlnotes_envs.rendering.palette import AGENT, AGENT_LIGHT, DANGER, INK, WHITE, mix
from rlnotes_envs.rendering.pen import Pen

Mood = Literal["walking", "cheering", "fallen"]

OUTLINE = mix(AGENT, INK, 0.65)


def robot(pen: Pen, mood: Mood = "walking") -> None:
    """A fallen robot shows only from the chest up."""
    if mood != "fallen":
        pen.ellipse((0, 0, 0, 40), (0.24, 0.84, 0.76, 0.94))
    for side in (-1, 1):
        hand = (0.5 + side * 0.27, 0.76) if mood == "walking" else (0.5 + side * 0.39, 0.52)
        pen.stroke(OUTLINE, [(0.5 + side * 0.15, 0.66), hand], 0.06)
        pen.disc(OUTLINE, hand, 0.055)
        pen.disc(AGENT_LIGHT, hand, 0.036)
        if mood != "fallen":
            foot = 0.5 + side * 0.1
            pen.box(OUTLINE, (foot - 0.07, 0.8, foot + 0.07, 0.9), 0.04)
    pen.box(OUTLINE, (0.32, 0.55, 0.68, 0.84), 0.09)
    pen.box(AGENT, (0.34, 0.57, 0.66, 0.82), 0.07)
    pen.disc(AGENT_LIGHT, (0.5, 0.72), 0.048)
    _head(pen, mood)


def _head(pen: Pen, mood: Mood) -> None:
    pen.stroke(OUTLINE, [(0.5, 0.2), (0.5, 0.11)], 0.03)
    pen.disc(DANGER, (0.5, 0.105), 0.045)
    pen.box(OUTLINE, (0.18, 0.33, 0.82, 0.48), 0.04)
    pen.box(OUTLINE, (0.22, 0.18, 0.78, 0.62), 0.16)
    pen.box(AGENT, (0.24, 0.2, 0.76, 0.6), 0.14)
    pen.box(WHITE, (0.29, 0.26, 0.71, 0.55), 0.1)
    for x in (0.41, 0.59):
        if mood == "walking":
            pen.ellipse(INK, (x - 0.036, 0.325, x + 0.036, 0.42))
            pen.disc(WHITE, (x + 0.01, 0.352), 0.013)
        elif mood == "cheering":
            pen.stroke(INK, [(x - 0.04, 0.385), (x, 0.335), (x + 0.04, 0.385)], 0.028)
        else:
            for slant in (-0.035, 0.035):
                pen.stroke(INK, [(x - slant, 0.335), (x + slant, 0.405)], 0.028)
    corners, middle = (0.5, 0.465) if mood == "fallen" else (0.46, 0.495)
    pen.stroke(INK, [(0.5 + 0.02 * i, middle + (corners - middle) * i * i / 9) for i in range(-3, 4)], 0.024)
