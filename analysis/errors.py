"""The one error that users see, and help with wording it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

Value = TypeVar("Value")
SET_UP = "Choose Plugins > Phytoscope > Set up, or run phytoscope:installenvironment."


class PhytoscopeError(Exception):
    """Bad input or a failed run. The message names the cause and the remedy."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, counting those that do not fit."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return (", ".join(names[:most]) or "none") + rest


def present(value: Value | None) -> Value:
    """The value, which only a fault of ours could leave as None; LookupError if it is."""
    if value is None:
        raise LookupError("a value is missing")
    return value
