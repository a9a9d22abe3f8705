"""Where torch works, and its settings for the length of one job."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ...analysis.errors import PhytoscopeError


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit arithmetic that is quick on this device, if any is."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    # Older releases of torch do not say, and so work in 32 bits.
    features: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    native = device.type == "cpu" and features.get("avx512_bf16")
    return torch.bfloat16 if native else None


def choose_device(name: str) -> torch.device:
    """The named device, which must be present; for "auto", the first of cuda, mps and cpu."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        name = next((kind for kind, there in present.items() if there), "cpu")
    if not present.get(name, True):
        raise PhytoscopeError(f"PyTorch finds no {name} device here. Set DEVICE to auto or cpu.")
    return torch.device(name)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Give torch this many threads, and then as many as it had."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def own_random_numbers(device: torch.device | None = None) -> Iterator[None]:
    """Leave the caller's generators as they were, on the processor and on `device`."""
    if device is None or device.type == "cpu":
        forked = torch.random.fork_rng([], device_type="cuda")
    else:
        forked = torch.random.fork_rng([0], device_type=device.type)
    with forked:
        yield
