"""Stop cleanly: never in a short stretch of work that must not be left half done."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

# From a job scheduler, and from a terminal that closes. Windows has no SIGHUP.
_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def ctrl_c_deferred() -> Iterator[None]:
    """With the other signals that ask a run to end, where Python handles them."""
    handlers: dict[int, Any] = {number: signal.getsignal(number) for number in (signal.SIGINT, *_ENDINGS)}
    handled = [number for number, handler in handlers.items() if callable(handler)]
    arrivals = []
    try:
        with _handling(handled, lambda *arrival: arrivals.append(arrival)):
            yield
    finally:
        for number, frame in arrivals[:1]:
            handlers[number](number, frame)


@contextmanager
def terminating_as_ctrl_c() -> Iterator[None]:
    """SIGTERM and SIGHUP raise KeyboardInterrupt, unless the process was told to ignore them, as by nohup."""
    has_arrived = False

    def interrupt(*_: object) -> None:
        nonlocal has_arrived
        # A closing terminal signals twice, and the second must not cut short what the first began.
        if not has_arrived:
            has_arrived = True
            raise KeyboardInterrupt

    with _handling([number for number in _ENDINGS if signal.getsignal(number) != signal.SIG_IGN], interrupt):
        yield


@contextmanager
def _handling(numbers: Iterable[int], handler: Callable[..., None]) -> Iterator[None]:
    earlier = {}
    try:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                earlier[number] = signal.signal(number, handler)
        yield
    finally:
        for number, each in earlier.items():
            signal.signal(number, each)
