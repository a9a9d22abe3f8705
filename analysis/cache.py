"""Unfinished work, kept in the user's cache so that the same job can resume."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .provenance import VERSION

_KEPT_DAYS = 14


def cache_folder() -> Path:
    """Phytoscope's folder under XDG_CACHE_HOME, LOCALAPPDATA or ~/.cache; it may not exist."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(cache or Path.home() / ".cache") / "phytoscope"


def unfinished(ingredients: Iterable[bytes | str]) -> Path:
    """The folder, which may not exist yet, of the job that these decide. Old ones are cleared."""
    folder = cache_folder() / "unfinished"
    digest = hashlib.sha256()
    for old in folder.glob("*"):
        with suppress(OSError):  # another run may be removing it
            if time.time() - old.stat().st_mtime > _KEPT_DAYS * 86400:
                shutil.rmtree(old)
    for ingredient in (VERSION, *ingredients):
        digest.update(ingredient.encode() if isinstance(ingredient, str) else ingredient)
    return folder / digest.hexdigest()[:24]
