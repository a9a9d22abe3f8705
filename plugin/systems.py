"""The systems that Set up can install on. `make pins` holds the pins to the same table."""

from __future__ import annotations

import json
import platform
import sys
from dataclasses import dataclass

from ..analysis.errors import PhytoscopeError, listed
from .declared import RESOURCES

LINUX_PYTHONS = (11, 12, 13)  # QGIS's own that can be built on


@dataclass(frozen=True)
class System:
    """An operating system and processor that the pinned packages have wheels for."""

    key: str
    name: str
    target: str  # as uv names it
    python: str  # the one that uv fetches
    macos: int = 0  # the oldest that has wheels
    glibc: int = 0  # likewise, as in 2.28
    deep_learning: bool = True

    def __str__(self) -> str:
        if self.glibc:
            return f"{self.name} (glibc 2.{self.glibc} or later)"
        if self.macos:
            return f"{self.name} (version {self.macos} or later)"
        return self.name


def supported() -> dict[str, System]:
    """Every supported system, by a key such as "linux x86_64"."""
    table = json.loads((RESOURCES / "pins/systems.json").read_bytes())
    return {key: System(key, **facts) for key, facts in table.items()}


def this_system() -> System:
    """This computer's system. Raises PhytoscopeError if it is unsupported or too old."""
    key = f"{sys.platform} {_processor()}"
    system = supported().get(key)
    instead = "give Set up a Python of your own that has the packages, as PYTHON."
    if system is None:
        raise PhytoscopeError(
            f"This system ({key}) is not supported, because the packages are built only for "
            f"{listed(supported().values())}. Use one of those, or {instead}"
        )
    if system.macos and (version := _macos()) < system.macos:
        raise PhytoscopeError(
            f"macOS {version} is not supported, because the packages are built only for {system}. "
            f"Update macOS, or {instead}"
        )
    if system.glibc and _glibc() < system.glibc:
        raise PhytoscopeError(
            f"This Linux is not supported, because the packages are built only for {system}. "
            f"Update it, or {instead}"
        )
    return system


def _processor() -> str:
    machine = platform.machine().lower()
    if sys.platform == "darwin" and "ARM64" in platform.version():
        return "arm64"  # QGIS 3 for macOS is an Intel program even on Apple's processors
    if sys.platform == "win32" and machine == "arm64":
        return "x86_64"  # which Windows emulates, and few packages are built for ARM
    return {"amd64": "x86_64", "aarch64": "arm64"}.get(machine, machine)


def _macos() -> int:
    """From the kernel's version, since macOS tells older programs that it is 10.16."""
    darwin = int(platform.release().partition(".")[0])
    return darwin + 1 if darwin >= 25 else max(darwin - 9, 10)


def _glibc() -> int:
    library, version = platform.libc_ver()
    return int(version.split(".")[1]) if library == "glibc" else 0
