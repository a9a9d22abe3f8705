"""Saved training state, so that the same job resumes after a cancel or a crash."""

import json
import shutil
from collections.abc import Iterable
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ...analysis.cache import unfinished


class Checkpoint:
    """One file in the user's cache, named after everything that decides the training's course."""

    def __init__(self, ingredients: Iterable[bytes]) -> None:
        self.path = unfinished(ingredients) / "training.safetensors"
        self._unfinished = self.path.with_suffix(".part")

    def save(self, tensors: dict[str, Tensor], state: dict[str, Any]) -> None:
        """Replace the file in one move, so that a crash leaves it whole. `state` must be JSON."""
        plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        safetensors.torch.save_file(plain, self._unfinished, {"state": json.dumps(state)})
        self._unfinished.replace(self.path)

    def load(self) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
        """What `save` was given, on the processor; None if the file is missing or damaged."""
        try:
            with safe_open(self.path, "pt") as file:
                state = json.loads(file.metadata()["state"])
            return safetensors.torch.load(self.path.read_bytes()), state
        except (FileNotFoundError, SafetensorError):
            return None

    def remove(self) -> None:
        """Delete the file and its folder, if they are there."""
        shutil.rmtree(self.path.parent, ignore_errors=True)
