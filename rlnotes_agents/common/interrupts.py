"""Stop cleanly: never in a short stretch of work that must not be left half done."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def ctrl_c_deferred() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    arrivals = []
    signal.signal(signal.SIGINT, lambda *arrival: arrivals.append(arrival))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if arrivals:
            handler(*arrivals[0])


@contextmanager
def terminating_as_ctrl_c() -> Iterator[None]:
    """Job schedulers end a run with SIGTERM."""
    handler = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
