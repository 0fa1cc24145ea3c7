"""Do many independent jobs: here, on this machine's cores, or on a Dask cluster."""

import os
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from functools import partial
from typing import Any, NamedTuple

import cloudpickle
import psutil
from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky.process_executor import TerminatedWorkerError

from rlnotes_agents.common.threads import torch_threads

Job = Callable[[], Any]
Outcomes = Generator[tuple[int, Any], None, None]

# Workers take about four seconds to import torch, and then share what is left.
SECONDS_WORTH_WORKERS = 8.0
# Deep agents draw from global generators, and a Dask worker may have several threads.
_one_at_a_time = threading.Lock()


class Failure(NamedTuple):
    message: str
    traceback: str = ""


class WorkerDiedError(RuntimeError):
    """A job has ended its worker's process, time and again."""


def spread(
    jobs: Sequence[Job],
    n_workers: int | None = None,
    scheduler: str | None = None,
    may_be_quick: bool = False,
) -> Outcomes:
    """Each job's index with its result or its `Failure`, as they finish.

    :param n_workers: By default, one for each core.
    :param may_be_quick: Begin in this process, and start the default workers only once they would pay.
    """
    waiting = dict(enumerate(jobs))
    if scheduler is None:
        if (n_workers or cpu_count()) == 1 or len(jobs) == 1 == (n_workers or 1):
            yield from (_attempt(index, job) for index, job in waiting.items())
            return
        if n_workers is None and may_be_quick:
            yield from _while_quick(waiting)
    if waiting:
        with _backend(scheduler):
            yield from _on_workers(waiting, -1 if scheduler else min(n_workers or cpu_count(), len(jobs) + 1))


def _attempt(index: int, job: Job) -> tuple[int, Any]:
    """On one thread, since their number changes how torch rounds."""
    with _one_at_a_time, torch_threads(1):
        try:
            return index, job()
        except (Exception, SystemExit) as error:
            return index, Failure(f"{type(error).__name__}: {error}", traceback.format_exc())


def _unpacked(job: bytes) -> Any:
    """Within the attempt, so that what a worker cannot import is one job's failure."""
    return cloudpickle.loads(job)()


def _while_quick(waiting: dict[int, Job]) -> Outcomes:
    """Three slow jobs in a row are more than compiling or a hiccup."""
    n_slow, seconds_slow = 0, 0.0
    for index in list(waiting):
        started = time.perf_counter()
        outcome = _attempt(index, waiting.pop(index))
        seconds = time.perf_counter() - started
        yield outcome
        is_slow = seconds * len(waiting) > SECONDS_WORTH_WORKERS
        n_slow, seconds_slow = (n_slow + 1, seconds_slow + seconds) if is_slow else (0, 0.0)
        if (n_slow >= 3 and seconds_slow > 1) or seconds > SECONDS_WORTH_WORKERS:
            return


def _backend(scheduler: str | None) -> AbstractContextManager[None]:
    if scheduler is None:
        return parallel_config("loky", initializer=_end_with, initargs=(os.getpid(),))  # type: ignore[no-any-return]
    try:
        from rlnotes_zoo.cluster import connected
    except ModuleNotFoundError:
        raise ModuleNotFoundError('A scheduler needs Dask: pip install "rlnotes[cluster]".') from None
    return connected(scheduler)


def _end_with(parent: int) -> None:
    """A worker would otherwise outlive a parent that was killed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_workers(waiting: dict[int, Job], n_workers: int) -> Outcomes:
    """If a worker dies, the jobs that were handed out are tried one by one, to find any that is to blame."""
    while waiting:
        handed_out: list[int] = []
        try:
            with closing(_together(dict(waiting), n_workers, handed_out)) as outcomes:
                for index, result in outcomes:
                    del waiting[index]
                    yield index, result
        except (TerminatedWorkerError, WorkerDiedError):
            for index in [index for index in handed_out if index in waiting]:
                try:
                    [outcome] = _together({index: waiting.pop(index)}, n_workers, [])
                except (TerminatedWorkerError, WorkerDiedError):
                    outcome = index, Failure("Its process died, as by a crash or for want of memory.")
                yield outcome


def _together(jobs: dict[int, Job], n_workers: int, handed_out: list[int]) -> Outcomes:
    def calls() -> Iterator[Any]:
        for index, job in jobs.items():
            handed_out.append(index)
            # joblib would leave a large argument with one Dask worker, to be lost with it.
            yield delayed(partial(_attempt, index, partial(_unpacked, cloudpickle.dumps(job))))()

    outcomes: Outcomes = Parallel(n_workers, return_as="generator_unordered", max_nbytes=None)(calls())
    return outcomes
