"""A picture of a task on a page of its own, with a line below it that gives the rules."""

import pygame

from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering.frames import as_surface, blank_frame
from rlnotes_envs.rendering.pen import Paint, Pen, Point, sprite, stamp
from rlnotes_envs.rendering.robot import Mood, robot
from rlnotes_envs.rendering.text import lettering

WIDTH = 900
CAPTION_SIZE, LINE_HEIGHT = 26, 28
Label = tuple[str, Point, int]
"""Words, their centre and their size."""


class Sheet(Pen):
    """In pixels. Words go on last, and all on one baseline, which a pen's would not."""

    def __init__(self, height: int, width: int = WIDTH) -> None:
        super().__init__((width, height), unit=1, oversampling=2)
        self._labels: list[Label] = []

    def label(self, words: str, centre: Point, size: int = CAPTION_SIZE) -> None:
        self._labels.append((words, centre, size))

    def arrow(self, colour: Paint, start: Point, end: Point, width: float = 3) -> None:
        tail, tip = pygame.Vector2(*start), pygame.Vector2(*end)
        along = (tip - tail).normalize() * width * 3.6
        neck, side = tip - along, along.rotate(90) / 2
        self.stroke(colour, [tuple(tail), tuple(neck)], width)
        self.polygon(colour, map(tuple, [tip, neck + side, neck - side]))

    def onto(self, frame: Frame) -> Frame:
        surface = as_surface(frame)
        surface.blit(self.finish(), (0, 0), special_flags=pygame.BLEND_PREMULTIPLIED)
        for label in self._labels:
            write(frame, *label)
        return frame

    def page(self, *caption: str) -> Frame:
        return captioned(self.onto(blank_frame(*self._size)), *caption)


def captioned(frame: Frame, *lines: str) -> Frame:
    height, width, _ = frame.shape
    page = blank_frame(width, height + LINE_HEIGHT * len(lines) + 10)
    page[:height] = frame
    for index, line in enumerate(lines):
        write(page, line, (width / 2, height + LINE_HEIGHT * (index + 0.5)), CAPTION_SIZE)
    return page


def write(frame: Frame, words: str, centre: Point, size: int, colour: palette.Colour = palette.INK) -> None:
    letters = lettering(words, size, colour)
    as_surface(frame).blit(letters, letters.get_rect(center=centre))


def put_robot(frame: Frame, centre: Point, size: int, mood: Mood = "walking") -> Frame:
    stamp(as_surface(frame), sprite(size, lambda pen: robot(pen, mood)), centre)
    return frame
