"""Comparisons and lessons."""

import tempfile

from benchmarks.interfaces_speed import command_seconds
from benchmarks.measuring import at_least, at_most, case, in_new_process
from rlnotes_zoo.lessons import TITLES

N_TABULAR_LESSONS = 7
TIMED = """
import tempfile, time
from rlnotes_zoo import compare
with tempfile.TemporaryDirectory() as folder:
    started = time.perf_counter()
    str(compare({}, out=folder))
    print(time.perf_counter() - started)
"""


@case
def compare_cliff():
    code = TIMED.format(
        "'cliffwalk', ['qlearning', 'sarsa'], 500, episodes=500, "
        "settings={'epsilon': 0.1, 'learning_rate': 0.5, 'gamma': 1}"
    )
    _, *times = (in_new_process(code) for _ in range(4))
    yield at_most("2 agents × 500 seeds × 500 episodes, with the files", sorted(times)[1], 5, " s")


@case
def compare_workers():
    """The workers' start counts too."""
    code = TIMED.format("'cartpole', ['dqn', 'advantageactorcritic'], 8, steps=50_000, workers={}")
    one, two = (in_new_process(code.replace("{}", str(workers))) for workers in (1, 2))
    yield at_least(f"Two workers against one, which takes {one:.0f} s", one / two, 1.7, "×")


def lesson_times(names, limit):
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            yield at_most(name, command_seconds(f"lesson {name}", folder), limit, " s")


@case
def lessons_tabular():
    yield from lesson_times(list(TITLES)[:N_TABULAR_LESSONS], 30)


@case(long=True)
def lessons_others():
    yield from lesson_times(list(TITLES)[N_TABULAR_LESSONS:], 600)
