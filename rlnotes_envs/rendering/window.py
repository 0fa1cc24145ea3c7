"""Windows that show frames."""

import os
import sys
import time
import weakref

import pygame

from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering.frames import scaled

INVISIBLE_DRIVERS = ("offscreen", "dummy", "evdev")
DESKTOP_SHARE = 0.9
POLL_SECONDS = 0.01

# pygame does not say when other code has stopped its video system, which frees every window, and has
# perhaps started it again. But stopping unblocks all events, so a blocked one acts as a seal.
_SEAL = pygame.NUMEVENTS - 2

_owners: dict[pygame.Window, weakref.ref["Window"]] = {}
# Collecting one of these would free its window a second time, or another that has taken its address.
_freed_by_others: list[pygame.Window] = []


class NoDisplayError(RuntimeError):
    """There is no screen to open a window on."""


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

    def __init__(self, title: str) -> None:
        if not has_display():
            raise NoDisplayError(
                'There is no display to open a window on. Use render_mode="rgb_array" to get the frames '
                "as arrays, or record them to a file."
            )
        self._title = title
        self._closed = False
        self._frame: Frame | None = None
        self._native: pygame.Window | None = None

    @property
    def closed(self) -> bool:
        _handle_events()
        return self._closed

    def show(self, frame: Frame) -> None:
        if self.closed:
            return
        if self._native is None:
            _start_video()
            self._native = pygame.Window(self._title, _size_on_desktop(frame), resizable=True)
            _owners[self._native] = weakref.ref(self)
        elif self._frame is not None and self._frame.shape != frame.shape:
            self._native.size = _size_on_desktop(frame)
        self._frame = frame
        self._redraw()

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
        self._native = self._frame = None

    def _redraw(self) -> None:
        if self._native is None or self._frame is None:
            return
        surface = self._native.get_surface()
        picture = scaled(self._frame, _factor_to_fit(self._frame, *surface.size))
        surface.fill(palette.PAPER)
        surface.blit(picture, picture.get_rect(center=surface.get_rect().center))
        self._native.flip()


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
            owner._native = None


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
        if not (owner := reference and reference()):
            continue
        if event.type == pygame.WINDOWCLOSE or (
            event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE
        ):
            owner.close()
        elif event.type in (pygame.WINDOWEXPOSED, pygame.WINDOWSIZECHANGED):
            owner._redraw()


def _factor_to_fit(frame: Frame, width: float, height: float) -> float:
    return float(min(width / frame.shape[1], height / frame.shape[0]))


def _size_on_desktop(frame: Frame) -> tuple[int, int]:
    width, height = pygame.display.get_desktop_sizes()[0]
    return scaled(frame, min(1, _factor_to_fit(frame, DESKTOP_SHARE * width, DESKTOP_SHARE * height))).size
