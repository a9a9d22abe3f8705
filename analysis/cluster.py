"""A Dask cluster as the block runner's workers."""

import operator
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from distributed import Client, KilledWorker

from . import provenance
from .blocks import Workers
from .errors import PhytoscopeError
from .progress import log

_WAIT_SECONDS = 20
_RESUME = "Start the cluster again and repeat the run; it goes on from the blocks that it kept."


@contextmanager
def dask_workers(function: Callable[[Any], Any], address: str) -> Iterator[Workers]:
    """Workers that run `function` on the cluster at `address`. Raises if none answers."""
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

        def submit(task: Any) -> _Watched:
            return _Watched(client.submit(operator.call, shared, task, pure=False), client)

        yield Workers(submit, 2 * count)


@dataclass(frozen=True)
class _Watched:
    """A block on the cluster. Dask itself would wait for ever for a worker to come."""

    future: Any
    client: Any

    def result(self) -> Any:
        try:
            return self._awaited()
        except TimeoutError as error:
            raise PhytoscopeError(f"The cluster has lost all of its workers. {_RESUME}") from error
        except KilledWorker as error:
            raise PhytoscopeError(
                "One block killed several of the cluster's workers. Give each thread 1 GB of "
                "memory."
            ) from error
        except (CancelledError, OSError) as error:
            if self.future.status == "error":  # the block's own, as from a file that it cannot read
                raise
            raise PhytoscopeError(f"The Dask scheduler no longer answers. {_RESUME}") from error

    def _awaited(self) -> Any:
        """A finished block can still be lost with its worker, so fetching it has a limit too."""
        patience = _WAIT_SECONDS / 10
        while True:
            try:
                return self.future.result(patience)
            except TimeoutError:
                if self.future.status == "error":
                    raise
            self.client.wait_for_workers(1, _WAIT_SECONDS)
            if self.future.done():  # the fetching itself was cut short
                patience *= 2

    def cancel(self) -> None:
        with suppress(OSError):
            self.future.cancel()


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
