"""Progress and messages, for whoever is listening."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("phytoscope")

_listener: ContextVar[Callable[[float], None]] = ContextVar("listener", default=lambda _: None)


def report(fraction: float) -> None:
    """Say how much of the current part is done, from 0 to 1."""
    _listener.get()(min(max(fraction, 0.0), 1.0))


@contextmanager
def listening(listener: Callable[[float], None]) -> Iterator[None]:
    """Send progress to `listener`, as a fraction from 0 to 1."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def part(start: float, end: float) -> Iterator[None]:
    """Make the enclosed work fill only this stretch of the progress bar."""
    outer = _listener.get()
    with listening(lambda fraction: outer(start + fraction * (end - start))):
        yield
