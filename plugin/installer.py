"""The algorithm that builds the worker's own environment. It needs nothing but QGIS."""

from __future__ import annotations

import re
import shutil
import sys
import uuid
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingMultiStepFeedback,
)
from qgis.PyQt.QtCore import QLockFile

from . import settings, uv
from .adapter import Adapter
from .declared import RESOURCES, ROOT, Algorithm, Parameter
from .launcher import run_in_worker

DECLARED = Algorithm(
    "installenvironment",
    "Install environment",
    "Set-up",
    [
        "Downloads the packages that the algorithms need into a Python of their own, in this QGIS "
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
            "Mac "
            "uses its GPU either way.",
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
    def createInstance(self) -> Installer:
        return Installer(self.declared)

    def prepareAlgorithm(
        self, given: dict[str, Any], context: QgsProcessingContext, feedback: Any
    ) -> bool:
        self.proxy = uv.proxy_variables()
        return super().prepareAlgorithm(given, context, feedback)

    def processAlgorithm(
        self, _given: dict[str, Any], _context: Any, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        if python := self.arguments["python"]:
            results = run_in_worker("checkenvironment", {}, [], python, feedback)
            settings.name_python(python)
            return results
        home, folder = settings.home(), self.arguments["folder"]
        environment, lock = home / f"env-{uuid.uuid4().hex[:6]}", QLockFile(str(home / "lock"))
        lock.setStaleLockTime(0)
        try:
            home.mkdir(parents=True, exist_ok=True)
            if not lock.tryLock():
                raise QgsProcessingException("Another installation is running. Wait for it to end.")
            results = self._built(environment, Path(folder) if folder else None, feedback)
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
        for old in {*home.glob("env-*"), home / "downloads"} - {environment}:
            shutil.rmtree(old, ignore_errors=True)
        lock.unlock()
        return results

    def _built(self, environment: Path, folder: Path | None, feedback: Any) -> dict[str, Any]:
        deep, steps = (
            self.arguments["deep_learning"] or "cpu",
            QgsProcessingMultiStepFeedback(10, feedback),
        )
        feedback.setProgressText("Getting uv and Python")
        program, python = uv.fetch(folder, feedback), settings.python_in(environment)
        common = ["--no-config", *["--offline"] * bool(folder)]
        create = [program, "venv", *common, "--no-project", *_base_python(folder), environment]
        for line in uv.run(create, self.proxy, feedback):
            feedback.pushConsoleInfo(line)
        install = [program, "pip", "install", *common, "--python", python, "--only-binary", ":all:"]
        install += ["-r", ROOT / "pyproject.toml", "-c", "constraints.txt", "--extra", "cluster"]
        install += ["--directory", RESOURCES / "pins", *["--extra", "detector"] * (deep != "none")]
        install += (
            ["--no-index", "--find-links", folder.absolute().as_uri()] if folder else _backend(deep)
        )
        feedback.setProgressText("Installing the packages")
        asked = arrived = 0.0
        sizes = {}
        for line in uv.run(install, self.proxy, feedback):
            feedback.pushConsoleInfo(line)
            if size := re.search(r"Downloading (\S+) \(([\d.]+)([MG])iB", line):
                sizes[size[1]] = float(size[2]) * (1024 if size[3] == "G" else 1)
                asked += sizes[size[1]]
            elif done := re.search(r"Downloaded (\S+)", line):
                arrived += sizes.get(done[1], 0)
            feedback.setProgress(max(feedback.progress(), 10 + 80 * arrived / max(asked, 300)))
        feedback.setProgressText("Checking them")
        steps.setCurrentStep(9)
        results = run_in_worker("checkenvironment", {}, [], str(python), steps)
        if deep != "none" and not results["DEEP_LEARNING"]:
            raise QgsProcessingException(
                "PyTorch was installed, but does not load; the warning above says why. Any earlier "
                "installation stays in use."
            )
        return results


def _base_python(folder: Path | None) -> list[Any]:
    """QGIS's Python on Windows and macOS works only inside QGIS, so there uv brings its own."""
    if folder:
        tags = (re.search(r"-cp3(\d+)-cp3", wheel.name) for wheel in folder.glob("numpy-*.whl"))
        if not (tag := next(filter(None, tags), None)):
            raise QgsProcessingException(
                f"{folder} has no wheel of numpy. Fill it as the manual says."
            )
        same = sys.platform == "linux" and sys.version_info.minor == int(tag[1])
        return ["--python", settings.own_python() if same else f"3.{tag[1]}"]
    if sys.platform == "linux" and sys.version_info.minor in (11, 12, 13):
        return ["--python", settings.own_python()]
    return ["--managed-python", "--python", "3.11"]


def _backend(deep: str) -> list[str]:
    """PyPI's PyTorch is the CUDA build on Linux, and the CPU build everywhere else."""
    if sys.platform == "linux":
        return ["--torch-backend", "cpu"] * (deep == "cpu")
    return ["--torch-backend", "auto"] * (deep == "gpu" and sys.platform == "win32")
