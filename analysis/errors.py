"""The one error that users see, and help with wording it."""

from collections.abc import Iterable


class PhytoscopeError(Exception):
    """Bad input or a failed run. The message names the cause and the remedy."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, counting those that do not fit."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return (", ".join(names[:most]) or "none") + rest
