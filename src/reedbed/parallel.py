"""Running jobs on a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from reedbed._core.errors import InputError

__all__ = ["cluster"]

CONNECT_TIMEOUT_S = 10


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """Connect to the Dask scheduler at `address`, for as long as the `with` block lasts.

    Args:
        address: The scheduler's, such as "tcp://HOST:8786".

    Returns:
        An executor, to give to any job as `jobs`.

    Raises:
        InputError: Dask is not installed, or no scheduler answers.

    Example:
        >>> from distributed import LocalCluster
        >>> from reedbed import parallel, sensors
        >>> with LocalCluster(processes=False, dashboard_address=None) as local:
        ...     with parallel.cluster(local.scheduler_address) as executor:
        ...         sensors.check("readings.csv", jobs=executor).method
        'auto'
    """
    try:
        from distributed import Client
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
    with client:
        yield client.get_executor(pure=False)
