"""Windows that show frames."""

import os
import sys
import time
import weakref
from typing import NamedTuple

import pygame

from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering.frames import as_surface

INVISIBLE_DRIVERS = ("offscreen", "dummy", "evdev")
DESKTOP_SHARE = 0.9
POLL_SECONDS = 0.01
_MOUSE: dict[tuple[int, int | None], str] = {
    (pygame.MOUSEBUTTONDOWN, pygame.BUTTON_LEFT): "click",
    (pygame.MOUSEBUTTONDOWN, pygame.BUTTON_RIGHT): "right click",
    (pygame.MOUSEBUTTONUP, pygame.BUTTON_LEFT): "release",
    (pygame.MOUSEBUTTONUP, pygame.BUTTON_RIGHT): "release",
}

# pygame does not say when other code has stopped its video system, which frees every window, and has
# perhaps started it again. But stopping unblocks all events, so a blocked one acts as a seal.
_SEAL = pygame.NUMEVENTS - 2

_owners: dict[pygame.Window, weakref.ref[Window]] = {}
# Collecting one of these would free its window a second time, or another that has taken its address.
_freed_by_others: list[pygame.Window] = []


class NoDisplayError(RuntimeError):
    """There is no screen to open a window on."""


class Input(NamedTuple):
    name: str
    """A key's name, such as "space" or "a"; or "click", "right click", "drag" or "release"."""
    point: tuple[float, float] = (-1, -1)
    """In the picture, however the window has scaled it."""


def has_display() -> bool:
    """Whether a window would be seen, or the user has chosen a driver with SDL_VIDEODRIVER."""
    # SDL would find none either, but only after printing errors.
    if sys.platform == "linux" and not any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"))
    ):
        return False
    was_running = pygame.display.get_init()
    try:
        _start_video()
    except pygame.error:
        return False
    if os.environ.get("SDL_VIDEODRIVER") or pygame.display.get_driver() not in INVISIBLE_DRIVERS:
        return True
    if not was_running:
        pygame.display.quit()
    return False


class Window:
    """A resizable window, which opens at the first frame. The close button and Escape close it for good."""

    def __init__(self, title: str, takes_input: bool = False) -> None:
        if not has_display():
            raise NoDisplayError(
                'There is no display to open a window on. Use render_mode="rgb_array" to get the frames '
                "as arrays, or write them to a file with record() or record_learning()."
            )
        self._title = title
        self._closed = False
        self._picture: pygame.Surface | None = None
        self._inputs: list[Input] | None = [] if takes_input else None
        self._native: pygame.Window | None = None

    @property
    def closed(self) -> bool:
        _handle_events()
        return self._closed

    def show(self, frame: Frame | pygame.Surface) -> None:
        if self.closed:
            return
        picture = frame if isinstance(frame, pygame.Surface) else as_surface(frame)
        if self._native is None:
            _start_video()
            self._native = pygame.Window(self._title, _size_on_desktop(picture), resizable=True)
            _owners[self._native] = weakref.ref(self)
        elif self._picture is not None and self._picture.size != picture.size:
            self._native.size = _size_on_desktop(picture)
        self._picture = picture
        self._redraw()

    def take_input(self) -> list[Input]:
        """What the user has done since the last call."""
        _handle_events()
        inputs = self._inputs or []
        self._inputs = None if self._inputs is None else []
        return inputs

    def wait(self, seconds: float) -> None:
        """Let time pass while the window stays responsive, but no longer than until it is closed."""
        deadline = time.monotonic() + seconds
        while not self.closed and (remaining := deadline - time.monotonic()) > 0:
            time.sleep(min(remaining, POLL_SECONDS))

    def close(self) -> None:
        _forget_freed_windows()
        self._closed = True
        if self._native is not None:
            _destroy(self._native)
        self._native = self._picture = None

    def handle(self, event: pygame.Event) -> None:
        """An event of this window's, from the queue that all share."""
        if event.type == pygame.WINDOWCLOSE or (
            event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE
        ):
            self.close()
        elif event.type in (pygame.WINDOWEXPOSED, pygame.WINDOWSIZECHANGED):
            self._redraw()
        else:
            self._note(event)

    def forget_native(self) -> None:
        """Somebody else has freed pygame's window."""
        self._native = None

    def _redraw(self) -> None:
        if self._native is None or self._picture is None:
            return
        surface = self._native.get_surface()
        place = self._picture.get_rect().fit(surface.get_rect())
        if place.size != surface.size:
            surface.fill(palette.PAPER)
        is_as_drawn = place.size == self._picture.size
        surface.blit(
            self._picture if is_as_drawn else pygame.transform.smoothscale(self._picture, place.size), place
        )
        self._native.flip()

    def _note(self, event: pygame.Event) -> None:
        if self._inputs is None or self._native is None or self._picture is None:
            return
        if event.type == pygame.KEYDOWN:
            self._inputs.append(Input(pygame.key.name(event.key).strip("[]")))
            return
        if event.type == pygame.MOUSEMOTION:
            name = "drag" if any(event.buttons) else None
        else:
            name = _MOUSE.get((event.type, getattr(event, "button", None)))
        if name:
            place = self._picture.get_rect().fit((0, 0), self._native.size)
            x, y = (pygame.Vector2(event.pos) - place.topleft) * self._picture.width / place.width
            self._inputs.append(Input(name, (x, y)))


def _start_video() -> None:
    _forget_freed_windows()
    # Otherwise SDL turns SIGTERM into an event, and the process lives on.
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    pygame.display.init()
    pygame.event.set_blocked(_SEAL)


def _forget_freed_windows() -> None:
    """After somebody's pygame.quit(), each window opens again at its next frame."""
    if pygame.display.get_init() and pygame.event.get_blocked(_SEAL):
        return
    while _owners:
        native, reference = _owners.popitem()
        _freed_by_others.append(native)
        if owner := reference():
            owner.forget_native()


def _destroy(native: pygame.Window) -> None:
    del _owners[native]
    native.destroy()


def _handle_events() -> None:
    """All windows share one queue, so whichever reads it serves them all."""
    _forget_freed_windows()
    for abandoned in [native for native, reference in _owners.items() if reference() is None]:
        _destroy(abandoned)
    for event in pygame.event.get() if _owners else ():
        native = getattr(event, "window", None)
        reference = _owners.get(native) if native else None
        if owner := reference and reference():
            owner.handle(event)


def _size_on_desktop(picture: pygame.Surface) -> tuple[int, int]:
    room = pygame.Rect((0, 0), pygame.display.get_desktop_sizes()[0]).scale_by(DESKTOP_SHARE)
    fitted = picture.get_rect().fit(room)
    return picture.size if fitted.width >= picture.width else (max(fitted.width, 1), max(fitted.height, 1))
