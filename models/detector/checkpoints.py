"""Saved training state, so that the same job resumes after a cancel or a crash."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

_KEPT_DAYS = 14


class Checkpoint:
    """One file in the user's cache, named after everything that decides the training's course."""

    def __init__(self, ingredients: Iterable[bytes]) -> None:
        cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
        folder = Path(cache or Path.home() / ".cache") / "phytoscope" / "checkpoints"
        folder.mkdir(parents=True, exist_ok=True)
        for file in folder.iterdir():
            if time.time() - file.stat().st_mtime > _KEPT_DAYS * 86400:
                file.unlink(missing_ok=True)
        digest = hashlib.sha256()
        for ingredient in ingredients:
            digest.update(ingredient)
        self.path = folder / f"{digest.hexdigest()[:24]}.safetensors"
        self._unfinished = self.path.with_suffix(".part")

    def save(self, tensors: dict[str, Tensor], state: dict[str, Any]) -> None:
        plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        safetensors.torch.save_file(plain, self._unfinished, {"state": json.dumps(state)})
        self._unfinished.replace(self.path)

    def load(self) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
        try:
            with safe_open(self.path, "pt") as file:
                state = json.loads(file.metadata()["state"])
            return safetensors.torch.load(self.path.read_bytes()), state
        except (FileNotFoundError, SafetensorError):
            return None

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self._unfinished.unlink(missing_ok=True)
