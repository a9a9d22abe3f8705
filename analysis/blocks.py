"""The block runner: one function over many windows, in parallel and in order."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from typing import TypeVar

from . import progress

Task = TypeVar("Task")
Result = TypeVar("Result")


def thread_count() -> int:
    """The cores that this process may use, or PHYTOSCOPE_THREADS."""
    if asked := os.environ.get("PHYTOSCOPE_THREADS"):
        return max(1, int(asked))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_blocks(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    *,
    most_at_once: int = 6,
    executor: Executor | None = None,
) -> Iterator[Result]:
    """Yield `function(task)` for each task, in the tasks' order, reporting progress.

    `most_at_once` is how many tasks fit in memory together, so memory depends on neither the
    raster's size nor the number of cores. With an `executor` of other processes, the function and
    the tasks must be picklable.
    """
    workers = max(1, min(thread_count(), most_at_once))
    waiting = iter(tasks)
    in_flight: deque[Future[Result]] = deque()
    with ExitStack() as stack:
        pool = executor or stack.enter_context(ThreadPoolExecutor(workers))
        stack.callback(lambda: [future.cancel() for future in in_flight])
        for done in range(1, len(tasks) + 1):
            # The spare tasks keep the workers busy while the caller handles a result.
            for task in islice(waiting, workers + 2 - len(in_flight)):
                in_flight.append(pool.submit(function, task))
            yield in_flight.popleft().result()
            progress.report(done / len(tasks))
