"""Run independent tasks on local threads, or on any executor such as a Dask cluster's."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor

from reedbed._core.errors import InputError

type Workers = int | Executor | None
"""A number of threads, an executor, or None for every core."""


TASKS_AHEAD_ON_AN_EXECUTOR = 256


def local_threads(jobs: Workers) -> int:
    """How many threads work that stays in this process may use."""
    if not isinstance(jobs, int):
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
    if jobs < 1:
        raise InputError(f"jobs is {jobs}", "Give 1 or more, or leave it out to use every core")
    return jobs


def run_tasks[Item, Returned](
    function: Callable[[Item], Returned], items: Iterable[Item], jobs: Workers = None
) -> Iterator[Returned]:
    """Yield `function(item)` for each item, in order, working only a little ahead of the caller.

    A cluster runs a task again when its worker dies, so tasks must be safe to repeat.
    """
    if isinstance(jobs, Executor):
        yield from _in_order(jobs, function, items, TASKS_AHEAD_ON_AN_EXECUTOR)
    elif (threads := local_threads(jobs)) == 1:
        yield from map(function, items)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield from _in_order(pool, function, items, 2 * threads)


def _in_order[Item, Returned](
    executor: Executor, function: Callable[[Item], Returned], items: Iterable[Item], ahead: int
) -> Iterator[Returned]:
    pending: deque[Future[Returned]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
