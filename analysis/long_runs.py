"""The block runner for long jobs, which resume after a kill and can use a cluster."""

import contextlib
import shutil
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import progress
from .blocks import in_order, threads
from .cache import unfinished
from .progress import log

Task = TypeVar("Task")
Arrays = Sequence[NDArray[Any]]
# Shorter runs are simply repeated, and so are blocks that come nearly as fast as a disk takes them.
KEEP_AFTER_SECONDS = 3.0
MOST_BYTES_A_SECOND = 20 * 2**20
_scheduler: ContextVar[str] = ContextVar("scheduler", default="")


@contextlib.contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Send the enclosed long runs to this Dask scheduler; with "", to this computer's threads."""
    token = _scheduler.set(address)
    try:
        yield
    finally:
        _scheduler.reset(token)


def map_long_run(
    function: Callable[[Task], Arrays],
    tasks: Sequence[Task],
    job: Iterable[bytes | str],
    most_at_once: int,
) -> Iterator[Arrays]:
    """As `map_blocks`. `job` is all that decides the results; the rest must be picklable."""
    folder = unfinished([*job, str(len(tasks))])
    kept = {int(file.stem) for file in folder.glob("*.npz")}
    if kept:
        log.info(f"Resuming an interrupted run: {len(kept)} of {len(tasks)} blocks are done.")
    if address := _scheduler.get():
        from .cluster import dask_workers

        place = dask_workers(function, address)
    else:
        place = threads(function, most_at_once)
    started = time.monotonic()
    size = 0
    with place as workers:
        rest = [task for number, task in enumerate(tasks) if number not in kept]
        with contextlib.closing(in_order(workers, rest)) as fresh:
            for number, task in enumerate(tasks):
                file = folder / f"{number}.npz"
                if number in kept:
                    result = _loaded(file) or workers.submit(task).result()
                else:
                    result = next(fresh)
                    seconds = time.monotonic() - started
                    size += sum(array.nbytes for array in result)
                    if seconds > KEEP_AFTER_SECONDS and size < seconds * MOST_BYTES_A_SECOND:
                        _keep(file, result)
                yield result
                progress.report((number + 1) / len(tasks))
    shutil.rmtree(folder, ignore_errors=True)


def _keep(file: Path, result: Arrays) -> None:
    with contextlib.suppress(OSError):  # a full cache must not end the run that it only insures
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.with_suffix(".part").open("wb") as stream:
            np.savez(stream, *result)
        file.with_suffix(".part").replace(file)


def _loaded(file: Path) -> Arrays | None:
    """None for a block that a power cut has damaged."""
    try:
        with np.load(file, allow_pickle=False) as arrays:
            return list(arrays.values())
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None
