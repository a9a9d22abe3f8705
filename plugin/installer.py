"""The algorithm that builds the worker's own environment. It needs nothing but QGIS."""

from __future__ import annotations

import re
import shutil
import sys
import uuid
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingMultiStepFeedback,
)
from qgis.PyQt.QtCore import QLockFile

from ..analysis.errors import PhytoscopeError
from . import settings, uv
from .adapter import Adapter
from .declared import RESOURCES, ROOT, Algorithm, Parameter
from .launcher import run_in_worker
from .systems import LINUX_PYTHONS, System, this_system

if TYPE_CHECKING:
    from qgis.core import QgsProcessingContext

DECLARED = Algorithm(
    "installenvironment",
    "Install environment",
    "Set-up",
    [
        "Downloads the packages that the algorithms need into a Python of their own, for this QGIS "
        "profile. QGIS's own Python is not changed.",
        "It takes about 1 GB, and 1 GB more with deep learning (6 GB for a GPU). If it fails or is "
        "cancelled, the last good installation stays in use.",
        "Example: leave everything as it is, and click Run.",
    ],
    {"PYTHON": "The interpreter", "DEEP_LEARNING": "1 if it works"},
    [
        Parameter(
            "DEEP_LEARNING",
            "Deep learning",
            "Plant detectors need it; spectra and statistics do not. gpu is for NVIDIA cards; a "
            "Mac uses its GPU either way.",
            default="cpu",
            choices=["cpu", "gpu", "none"],
        ),
        Parameter(
            "FOLDER", "Install offline, from this folder of wheels", kinds=["Folder", "Input"]
        ),
        Parameter(
            "PYTHON",
            "Or use this Python, which has the packages already",
            "It is checked, and nothing is installed.",
            kinds=["Input"],
        ),
    ],
)


class Installer(Adapter):
    """Builds a new environment, or checks a named Python, and puts it in use if it works."""

    def createInstance(self) -> Installer:
        return Installer(self.declared)

    def processAlgorithm(
        self,
        _given: dict[str, Any],
        _context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> dict[str, Any]:
        if python := self.arguments["python"]:
            results = self._check(python, feedback)
            settings.name_python(python)
            return results
        try:
            system = this_system()
        except PhytoscopeError as error:
            raise QgsProcessingException(str(error)) from None
        home = settings.home()
        environment = home / f"env-{uuid.uuid4().hex[:6]}"
        lock = QLockFile(str(home / "lock"))
        lock.setStaleLockTime(0)
        try:
            home.mkdir(parents=True, exist_ok=True)
            if not lock.tryLock():
                raise QgsProcessingException("Another installation is running. Wait for it to end.")
            results = self._build(system, environment, feedback)
            # This one rename is what puts the new environment in use.
            (home / "next").write_text(environment.name)
            (home / "next").replace(home / "current")
            settings.name_python("")
        except BaseException as error:
            shutil.rmtree(environment, ignore_errors=True)  # the downloads stay, for the next try
            lock.unlock()
            if isinstance(error, OSError):
                raise QgsProcessingException(
                    f"The installation failed ({error}). Check the free space in {home}."
                ) from None
            raise
        for old in {*home.glob("env-*"), home / "downloads", settings.in_profile()}:
            if old not in (environment, home):
                shutil.rmtree(old, ignore_errors=True)
        lock.unlock()
        return results

    def _check(self, python: str, feedback: QgsProcessingFeedback) -> dict[str, Any]:
        launcher = replace(self.launcher, python=python)
        return run_in_worker("checkenvironment", {}, launcher, feedback)

    def _build(
        self, system: System, environment: Path, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        deep = self.arguments["deep_learning"] or "cpu"
        folder = Path(self.arguments["folder"]) if self.arguments["folder"] else None
        if deep != "none" and not system.deep_learning:
            deep = "none"
            feedback.pushWarning(
                f"PyTorch is not built for {system.name}, so detectors and the methods mlp and cnn "
                "cannot run here. Everything else is installed; Segment plants finds plants too."
            )
        feedback.setProgressText("Getting uv and Python")
        program = uv.fetch(system, folder, feedback)
        python = settings.python_in(environment)
        common = ["--no-config", "--offline"] if folder else ["--no-config"]
        base = _base_python(system, folder)
        create: list[str | Path] = [program, "venv", *common, "--no-project", *base]
        for line in uv.run([*create, environment], self.launcher.proxy, feedback):
            feedback.pushConsoleInfo(line)
        feedback.setProgressText("Installing the packages")
        install: list[str | Path] = [program, "pip", "install", *common, "--python", python]
        lines = uv.run([*install, *_packages(deep, folder)], self.launcher.proxy, feedback)
        _show_downloads(lines, feedback)
        feedback.setProgressText("Checking them")
        last_tenth = QgsProcessingMultiStepFeedback(10, feedback)
        last_tenth.setCurrentStep(9)
        results = self._check(str(python), last_tenth)
        if deep != "none" and not results["DEEP_LEARNING"] and settings.installed_python():
            raise QgsProcessingException(
                "PyTorch was installed, but does not load; the warning above says why. The earlier "
                "installation stays in use."
            )
        return results


def _packages(deep: str, folder: Path | None) -> list[str | Path]:
    arguments: list[str | Path] = ["-r", ROOT / "pyproject.toml", "--extra", "cluster"]
    if deep != "none":
        arguments += ["--extra", "detector"]
    # By its folder, since uv parts the argument of -c at spaces.
    arguments += ["--directory", RESOURCES / "pins", "-c", "constraints.txt"]
    arguments += ["--only-binary", ":all:"]
    if folder:
        return [*arguments, "--no-index", "--find-links", folder.absolute().as_uri()]
    return [*arguments, *_backend(deep)]


def _show_downloads(lines: Iterable[str], feedback: QgsProcessingFeedback) -> None:
    sizes: dict[str, float] = {}  # in MB
    arrived = 0.0
    for line in lines:
        feedback.pushConsoleInfo(line)
        if started := re.search(r"Downloading (\S+) \(([\d.]+)([MG])iB", line):
            package, size, unit = started.groups()
            sizes[package] = float(size) * (1024 if unit == "G" else 1)
        elif done := re.search(r"Downloaded (\S+)", line):
            arrived += sizes.get(done[1], 0)
        percent = 10 + 80 * arrived / max(sum(sizes.values()), 300)
        feedback.setProgress(max(feedback.progress(), percent))


def _base_python(system: System, folder: Path | None) -> list[str | Path]:
    """QGIS's Python on Windows and macOS works only inside QGIS, so there uv brings its own."""
    own = sys.version_info.minor if sys.platform == "linux" else None
    if folder:
        tags = (re.search(r"-cp3(\d+)-cp3", wheel.name) for wheel in folder.glob("numpy-*.whl"))
        minor = next((tag[1] for tag in tags if tag), None)
        if minor is None:
            raise QgsProcessingException(
                f"{folder} has no wheel of numpy. Fill it as the manual says."
            )
        other = system.python.replace("3.11", f"3.{minor}")
        return ["--python", settings.own_python() if own == int(minor) else other]
    if own in LINUX_PYTHONS:
        return ["--python", settings.own_python()]
    return ["--managed-python", "--python", system.python]


def _backend(deep: str) -> list[str]:
    """PyPI's PyTorch is the CUDA build on Linux, and the CPU build everywhere else."""
    backends = {("linux", "cpu"): "cpu", ("win32", "gpu"): "auto"}
    backend = backends.get((sys.platform, deep))
    return ["--torch-backend", backend] if backend else []
