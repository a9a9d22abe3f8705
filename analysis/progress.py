"""Progress and messages, for whoever is listening."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("phytoscope")
_BAR_DELAY = 1  # seconds, so that quick calls show none


def _ignore(_fraction: float) -> None:
    pass


_listener: ContextVar[Callable[[float], object]] = ContextVar("listener", default=_ignore)


@contextmanager
def as_bar(title: str) -> Iterator[None]:
    """Show the enclosed work as a bar in a notebook or a terminal, unless someone is listening."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not is_watched or _listener.get() is not _ignore:
        yield
        return
    from tqdm import tqdm

    look = "{desc} {percentage:3.0f}% |{bar}| {elapsed}, about {remaining} left"
    with (
        tqdm(desc=title, total=1000, delay=_BAR_DELAY, bar_format=look) as bar,
        listening(lambda done: bar.update(max(int(1000 * done) - bar.n, 0))),
    ):
        yield
        report(1)


def report(fraction: float) -> None:
    """Say how much of the current part is done, from 0 to 1."""
    _listener.get()(min(max(fraction, 0.0), 1.0))


@contextmanager
def listening(listener: Callable[[float], object]) -> Iterator[None]:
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
