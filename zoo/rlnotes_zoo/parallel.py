"""Do many independent jobs: here, on this machine's cores, or on a Dask cluster."""

import importlib
import logging
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, suppress
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import psutil
from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky.process_executor import TerminatedWorkerError

from rlnotes_agents.common.threads import torch_threads
from rlnotes_zoo.user_code import users_modules

Job = Callable[[], Any]
Outcomes = Generator[tuple[int, Any]]

# Workers take about four seconds to import torch, and then share what is left.
SECONDS_WORTH_WORKERS = 8.0
SECONDS_TO_CONNECT, SECONDS_FOR_WORKERS, MOST_JOBS_SUBMITTED = 10, 600, 64
# Deep agents draw from global generators, and a Dask worker may have several threads.
_one_at_a_time = threading.Lock()


class Failure(NamedTuple):
    message: str
    traceback: str = ""


class Caller(NamedTuple):
    process: int
    time: float
    folder: Path | None = None
    """For workers on the same machine, as is `search_path`."""
    search_path: tuple[str, ...] = ()


DIED = Failure("Its process died, as by a crash or for want of memory.")


def run_in_parallel(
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
    if not waiting:
        return
    run = partial(_on_cores, min(n_workers or cpu_count(), len(jobs) + 1))
    run = run if scheduler is None else partial(_on_cluster, scheduler)
    suspects = []
    with closing(run(waiting)) as outcomes:
        for index, result in outcomes:
            if result is DIED:
                suspects.append(index)
            else:
                yield index, result
    # A worker's death ends all the jobs that it had. Tried alone, only one that is to blame dies again.
    for index in suspects:
        yield from run({index: jobs[index]})


def _attempt(index: int, job: Job) -> tuple[int, Any]:
    """On one thread, since their number changes how torch rounds."""
    with _one_at_a_time, torch_threads(1):
        try:
            return index, job()
        except (Exception, SystemExit) as error:
            return index, Failure(f"{type(error).__name__}: {error}", traceback.format_exc())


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


def _packed(jobs: dict[int, Job], caller: Caller) -> Iterator[tuple[int, Job]]:
    """The user's code travels as it is in this process. A worker's own copy may be older, or missing."""
    by_value = cloudpickle.list_registry_pickle_by_value()
    modules = {module for module in users_modules() if module.__name__ not in by_value}
    for index, job in jobs.items():
        try:
            with ExitStack() as stack:
                for module in modules:
                    cloudpickle.register_pickle_by_value(module)
                    stack.callback(cloudpickle.unregister_pickle_by_value, module)
                pickled = cloudpickle.dumps(job)
        except TypeError:  # The module holds a lock, say, and so the worker must import it.
            pickled = cloudpickle.dumps(job)
        yield index, partial(_attempt, index, partial(_unpacked, pickled, caller))


def _unpacked(job: bytes, caller: Caller) -> Any:
    """Within the attempt, so that what a worker cannot import is one job's failure."""
    _serve(caller)
    return cloudpickle.loads(job)()


@lru_cache(1)
def _serve(caller: Caller) -> None:
    """A worker outlasts a call. What it has imported of the user's may have been edited since."""
    if caller.process == os.getpid():  # Dask's workers may be threads.
        return
    if caller.folder:
        os.chdir(caller.folder)
        sys.path[:] = caller.search_path
    for module in users_modules():
        if not module.__name__.endswith("main__"):
            del sys.modules[module.__name__]
    importlib.invalidate_caches()


def _on_cores(n_workers: int, jobs: dict[int, Job]) -> Outcomes:
    def calls() -> Iterator[Any]:
        for index, job in _packed(dict(waiting), caller):
            handed_out.append(index)
            yield delayed(job)()

    waiting, handed_out = dict(jobs), list[int]()
    caller = Caller(os.getpid(), time.time(), Path.cwd(), tuple(sys.path))
    while waiting:
        with parallel_config("loky", initializer=_end_with, initargs=(os.getpid(),)):
            pool = Parallel(n_workers, return_as="generator_unordered", max_nbytes=None)
        try:
            with closing(pool(calls())) as outcomes:
                for index, result in outcomes:
                    del waiting[index]
                    yield index, result
        except TerminatedWorkerError:
            yield from [(index, DIED) for index in handed_out if waiting.pop(index, None)]


def _end_with(parent: int) -> None:
    """A worker would otherwise outlive a parent that was killed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_cluster(scheduler: str, jobs: dict[int, Job]) -> Outcomes:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ModuleNotFoundError:
        raise ModuleNotFoundError('A scheduler needs Dask: pip install "rlnotes[cluster]".') from None
    with ExitStack() as stack:
        # Dask would log a traceback for each thing that it cannot do without its scheduler.
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        try:
            client = stack.enter_context(Client(scheduler, timeout=SECONDS_TO_CONNECT, set_as_default=False))
        except (OSError, ValueError) as error:
            raise ConnectionError(f"No Dask scheduler answers at {scheduler!r} ({error}).") from None
        try:
            if not (n_threads := sum(client.nthreads().values())):
                print(f"Waiting for a worker to join {scheduler}.", flush=True)
                client.wait_for_workers(1, SECONDS_FOR_WORKERS)
            unsent = _packed(jobs, Caller(os.getpid(), time.time()))
            sent, finishing = dict[Any, int](), as_completed(loop=client.loop)
            while True:
                for index, job in islice(unsent, MOST_JOBS_SUBMITTED + 2 * n_threads - len(sent)):
                    sent[future := client.submit(job, pure=False)] = index
                    finishing.add(future)
                if not sent:
                    return
                index = sent.pop(future := next(finishing))
                yield (index, DIED) if isinstance(future.exception(), KilledWorker) else future.result()
        except TimeoutError:
            raise ConnectionError(f"No worker has joined the scheduler at {scheduler}.") from None
        except Exception as error:
            if client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise ConnectionError(f"The scheduler at {scheduler} has gone. Finished runs are kept.") from None
