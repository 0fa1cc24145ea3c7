"""What the cases share: their list, their results, and a fair way to time."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Result(NamedTuple):
    work: str
    ours: str
    peer: str
    figure: str
    target: str
    is_met: bool | None


class Case(NamedTuple):
    run: Callable[[], Iterable[Result]]
    is_long: bool


CASES: dict[str, Case] = {}


def case(run=None, *, long=False):
    """Register a case. A long one runs only when it is asked for by name."""
    if run is None:
        return lambda run: case(run, long=long)
    CASES[run.__name__] = Case(run, long)
    return run


def rates(*contenders, rounds=5):
    """Each contender's median rate. They take turns, in a rotating order, after a round of warm-up.

    A contender takes a seed and sets up. It returns the work to time, and how many units that is.
    """
    measured = [[] for _ in contenders]
    for seed in range(rounds + 1):
        turns = list(zip(measured, contenders, strict=True))
        for own, contender in turns[seed % len(turns) :] + turns[: seed % len(turns)]:
            work, units = contender(seed)
            started = time.perf_counter()
            work()
            own.append(units / (time.perf_counter() - started))
    return [statistics.median(own[1:]) for own in measured]


def versus(work, ours, peer_name, peer, target=None):
    """A ratio of rates, which should be at least `target`."""
    ratio = ours / peer
    return Result(
        work,
        f"{ours:,.0f}/s",
        f"{peer_name}: {peer:,.0f}/s",
        f"{ratio:,.2f}×" if ratio < 20 else f"{ratio:,.0f}×",
        f"≥ {target:g}×" if target else "",
        ratio >= target if target else None,
    )


def at_most(work, figure, limit, unit=""):
    return Result(work, "", "", f"{figure:.3g}{unit}", f"≤ {limit:g}{unit}", figure <= limit)


def at_least(work, figure, limit, unit=""):
    return Result(work, "", "", f"{figure:.4g}{unit}", f"≥ {limit:g}{unit}", figure >= limit)


def in_new_process(code, environment=None):
    """The number that this code prints."""
    done = subprocess.run([sys.executable, "-c", code], env=environment, stdout=subprocess.PIPE, check=True)
    return float(done.stdout.split()[-1])
