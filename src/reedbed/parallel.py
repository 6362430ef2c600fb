"""Running jobs on a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import Any

lazy import dask

from reedbed._core.errors import InputError

__all__ = ["cluster"]

CONNECT_TIMEOUT_S, WORKER_POLL_S = 10, 2
# A task carries its data on purpose: scattered data is lost with its worker, and the job with it.
NO_SIZE_WARNING = {"distributed.admin.large-graph-warning-threshold": "1 PB"}

log = logging.getLogger(__name__)


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """Connect to the Dask scheduler at `address`, for as long as the `with` block lasts.

    While the cluster has no workers, jobs wait for one, and a warning is logged.

    Args:
        address: The scheduler's, such as "tcp://HOST:8786".

    Returns:
        An executor, to give to any job as `jobs`.

    Raises:
        InputError: Dask is not installed, or no scheduler answers.
        ConnectionError: The scheduler was lost within the block.
        OSError: One task kept killing its workers.

    Example:
        >>> from distributed import LocalCluster
        >>> from reedbed import parallel, sensors
        >>> with LocalCluster(processes=False, dashboard_address=None) as local:
        ...     with parallel.cluster(local.scheduler_address) as executor:
        ...         sensors.check("readings.csv", jobs=executor).method
        'auto'
    """
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(
            "a cluster needs Dask, which is not installed",
            'Install the extra "cluster": pip install ".[cluster]" in the checkout',
        ) from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address}", "Check the address, such as tcp://HOST:8786"
        ) from error
    ended = Event()
    with client:
        Thread(target=_say_when_waiting, args=(client, address, ended), daemon=True).start()
        try:
            yield _Submitter(client.get_executor(pure=False))
        except KilledWorker:
            raise OSError("a task kept killing its workers. Give them more memory.") from None
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            message = f"lost the Dask scheduler at {address}. Restart it, and run this again."
            raise ConnectionError(message) from error
        finally:
            ended.set()


class _Submitter(Executor):
    def __init__(self, dask_executor: Executor) -> None:
        self._executor = dask_executor

    def submit[T](self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        with dask.config.set(NO_SIZE_WARNING):
            return self._executor.submit(fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._executor.shutdown(wait)


def _say_when_waiting(client: Any, address: str, ended: Event) -> None:
    had_workers = True
    with suppress(Exception):  # The job itself reports a lost scheduler.
        while not ended.wait(WORKER_POLL_S):
            has_workers = bool(client.nthreads())
            if had_workers and not has_workers:
                log.warning("Waiting for a worker: the cluster at %s has none.", address)
            had_workers = has_workers
