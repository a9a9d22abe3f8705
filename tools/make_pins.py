"""make pins: write the installer's versions, unless a supported system lacks a wheel for one.

Arguments go to `uv pip compile`, as --upgrade or --upgrade-package NAME does.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from make_zip import ROOT

from phytoscope.plugin.systems import LINUX_PYTHONS, System, supported

PROJECT = ROOT / "pyproject.toml"
PINS = ROOT / "resources/pins/constraints.txt"
COMPILE = ["uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", PROJECT]


def lacking(pins: Path, system: System, python: int) -> str:
    """What uv finds wrong with the pins for this system, when it may build nothing."""
    extras = ["--all-extras"] if system.deep_learning else ["--extra", "cluster"]
    target = ["--python-platform", system.target, "--python-version", f"3.{python}"]
    solved = subprocess.run(
        [*COMPILE, *extras, *target, "--no-config", "--only-binary", ":all:", "-c", pins.name],
        cwd=pins.parent,
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": f"{system.macos or 14}.0"},
        capture_output=True,
        text=True,
    )
    return f"{system}, Python 3.{python}: {solved.stderr}" if solved.returncode else ""


def faults_of(pins: Path) -> list[str]:
    faults = (
        lacking(pins, system, python)
        for system in supported().values()
        for python in (LINUX_PYTHONS if system.glibc else [11])
    )
    return [fault for fault in faults if fault]


def make_pins(options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        new = Path(shutil.copy(PINS, folder))  # uv keeps the versions that it finds there
        everywhere = ["--universal", "--python-version", "3.11", "--all-extras"]
        subprocess.run([*COMPILE, *everywhere, *options, "-o", new], cwd=PROJECT.parent, check=True)
        if faults := faults_of(new):
            remedy = "The pins are unchanged. Hold those packages back under [tool.uv]."
            sys.exit("\n".join([*faults, remedy]))
        shutil.copy(new, PINS)


if __name__ == "__main__":
    make_pins(sys.argv[1:])
