"""joblib's Dask back end, for the jobs of `spreading`."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from typing import Any

from distributed import Client, KilledWorker
from joblib import parallel_config
from joblib._dask import DaskDistributedBackend

from rlnotes_zoo.spreading import WorkerDiedError

SECONDS_TO_CONNECT, SECONDS_FOR_WORKERS = 10, 600


@contextmanager
def connected(scheduler: str) -> Iterator[None]:
    try:
        client = Client(scheduler, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {scheduler!r} ({error}).") from None
    with client:
        if not client.ncores():
            print(f"Waiting for a worker to join {scheduler}.", flush=True)
            client.wait_for_workers(1, SECONDS_FOR_WORKERS)
        try:
            with parallel_config(_Backend(client=client)):
                yield
        except CancelledError:
            raise ConnectionError(f"The scheduler at {scheduler} has gone. Finished runs are kept.") from None


class _Backend(DaskDistributedBackend):  # type: ignore[misc]
    def effective_n_jobs(self, n_jobs: int) -> int:
        """With one, joblib would do the jobs in this process."""
        return max(sum(self.client.ncores().values()), 2)

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future[Any]:
        """joblib's own never reports a task that Dask has given up, and so waits for ever."""

        def report(done: Future[Any]) -> None:
            if error := done.exception():
                callback(WorkerDiedError() if isinstance(error, KilledWorker) else error)

        future: Future[Any] = super().submit(func, callback)
        future.add_done_callback(report)
        return future
