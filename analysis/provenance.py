"""How an output was made: each algorithm that led to it, with its parameters."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date
from pathlib import Path
from typing import Any

VERSION = "0.3.0"
_MOST_LINES = 30
_lines: ContextVar[list[str]] = ContextVar("lines")


@contextmanager
def recording(algorithm: str, arguments: Mapping[str, Any]) -> Iterator[None]:
    said = (
        f"{name.upper()}={_short(v)}" for name, v in arguments.items() if v not in (None, "", ())
    )
    token = _lines.set([f"Phytoscope {VERSION}, {date.today()}: {algorithm} {' '.join(said)}"])
    try:
        yield
    finally:
        _lines.reset(token)


def _short(value: Any) -> str:
    """Files go by name alone, since layers are passed on and folders can be private."""
    if isinstance(value, list):
        return ",".join(map(_short, value[:10])) + ",..." * (len(value) > 10)
    return " ".join((value.name if isinstance(value, Path) else str(value)).split())[:200]


def inherit(history: str) -> None:
    """Put an input's own record before this algorithm's."""
    lines = _lines.get([])
    lines[-1:-1] = [n for n in re.findall(r"^Phytoscope \d.*", history, re.M) if n not in lines]


def history() -> str:
    return "\n".join(_lines.get([])[-_MOST_LINES:])
