"""Unfinished work, kept in the user's cache so that the same job can resume."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

_KEPT_DAYS = 14


def cache_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(cache or Path.home() / ".cache") / "phytoscope"


def unfinished(ingredients: Iterable[bytes]) -> Path:
    """The folder, which may not exist yet, of the job that these decide. Old ones are cleared."""
    folder, digest = cache_folder() / "unfinished", hashlib.sha256()
    for old in folder.glob("*"):
        if time.time() - old.stat().st_mtime > _KEPT_DAYS * 86400:
            shutil.rmtree(old, ignore_errors=True)
    for ingredient in ingredients:
        digest.update(ingredient)
    return folder / digest.hexdigest()[:24]
