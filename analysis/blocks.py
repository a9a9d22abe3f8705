"""The block runner: one function over many windows, in parallel and in order."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol, TypeVar

from threadpoolctl import threadpool_limits

from . import progress

Task = TypeVar("Task")
Result = TypeVar("Result")


class Pending(Protocol):
    """A task that has been submitted."""

    def result(self) -> Any:
        """Wait for the task, and give what it returned or raise what it raised."""

    def cancel(self) -> object:
        """Drop the task if it has not started."""


@dataclass(frozen=True)
class Workers:
    """Somewhere to run one function: `submit` takes a task, and `count` run at once."""

    submit: Callable[[Any], Pending]
    count: int


def thread_count() -> int:
    """The cores that this process may use, or PHYTOSCOPE_THREADS."""
    if asked := os.environ.get("PHYTOSCOPE_THREADS"):
        return max(1, int(asked))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def threads(function: Callable[[Any], Any], most_at_once: int) -> Iterator[Workers]:
    """Up to `most_at_once` threads that run `function`, as the one level of parallelism.

    OpenCV and OpenBLAS are held to one thread for the process, MKL in each thread.
    """
    count = max(1, min(thread_count(), most_at_once))
    with ExitStack() as stack:
        if cv2 := sys.modules.get("cv2"):
            stack.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
        stack.enter_context(threadpool_limits(1))
        pool = ThreadPoolExecutor(count, initializer=threadpool_limits, initargs=(1,))
        stack.enter_context(pool)
        yield Workers(lambda task: pool.submit(function, task), count)


def in_order(workers: Workers, tasks: Sequence[Any]) -> Generator[Any, None, None]:
    """Each task's result, with only a few more in flight than there are workers."""
    waiting = iter(tasks)
    in_flight: deque[Pending] = deque()
    with ExitStack() as stack:
        stack.callback(lambda: [future.cancel() for future in in_flight])
        for _ in tasks:
            # The spare tasks keep the workers busy while the caller handles a result.
            room = workers.count + 2 - len(in_flight)
            in_flight.extend(map(workers.submit, islice(waiting, room)))
            yield in_flight.popleft().result()


def map_blocks(
    function: Callable[[Task], Result], tasks: Sequence[Task], *, most_at_once: int = 6
) -> Iterator[Result]:
    """Yield `function(task)` for each task, in the tasks' order, reporting progress.

    `most_at_once` is how many tasks fit in memory together, so memory depends on neither the
    raster's size nor the number of cores.
    """
    with threads(function, most_at_once) as workers, closing(in_order(workers, tasks)) as results:
        for done, result in enumerate(results, 1):
            yield result
            progress.report(done / len(tasks))
