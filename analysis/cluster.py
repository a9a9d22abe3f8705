"""A Dask cluster as the block runner's workers."""

import operator
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from distributed import Client, KilledWorker

from . import provenance
from .blocks import Workers
from .errors import PhytoscopeError
from .progress import log

_WAIT_SECONDS = 20


@contextmanager
def dask_workers(function: Callable[[Any], Any], address: str) -> Iterator[Workers]:
    try:
        client = Client(address, timeout=_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PhytoscopeError(
            f"No Dask scheduler answers at {address} ({error}). Check SCHEDULER, or leave it empty."
        ) from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        count = _threads(client)
        log.info(f"Running on {count} threads of the cluster.")
        # As a task's result, the function and its model reach each worker once. Unlike scattered
        # data, they can also be made again if every worker that has them dies.
        shared = client.submit(operator.getitem, [function], 0, pure=False)
        try:
            yield Workers(
                lambda task: client.submit(operator.call, shared, task, pure=False), 2 * count
            )
        except KilledWorker as error:
            raise PhytoscopeError(
                "One block killed several of the cluster's workers. Give each thread 1 GB of "
                "memory."
            ) from error


def _threads(client: Any) -> int:
    try:
        client.wait_for_workers(1, _WAIT_SECONDS)
    except TimeoutError as error:
        raise PhytoscopeError(
            "The cluster has no workers. Start some with `dask worker`."
        ) from error
    module = provenance.__name__  # a lambda travels whole, so it can report what is missing
    versions = client.run(lambda: import_module(module).VERSION, on_error="return")
    if others := [worker for worker, version in versions.items() if version != provenance.VERSION]:
        raise PhytoscopeError(
            f"The worker at {others[0]} does not have this version of Phytoscope. Install it there."
        )
    return int(sum(client.nthreads().values()))
