"""Packages that are missing or do not load: which one it was, and what the user can do."""

import re
import sys
import traceback
from importlib import import_module

from .errors import SET_UP, PhytoscopeError

_DEEP_LEARNING = ("torch", "torchvision", "timm", "huggingface_hub")
_REMEDIES = {
    "libomp": "Install OpenMP, with `brew install libomp` in a terminal.",
    "libgomp": "Install your system's package of OpenMP, such as libgomp1.",
    r"DLL|\.dll|WinError 126": "Install Microsoft's Visual C++ Redistributable, and restart QGIS.",
}


def import_fault(error: BaseException) -> str:
    """If a package's import raised this, the cause and the remedy; otherwise "".

    Native libraries that do not load raise all kinds of error, so only the traceback tells.
    """
    importing = [
        frame.f_globals["__name__"].partition(".")[0]
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_name == "<module>"
    ]
    packages = [name for name in importing if name != __name__.partition(".")[0]]
    if isinstance(error, PhytoscopeError | MemoryError):
        return ""
    if isinstance(error, ModuleNotFoundError) and error.name:
        return _missing(error.name.partition(".")[0])
    if not (packages or isinstance(error, ImportError)):
        return ""
    name = packages[0] if packages else getattr(error, "name", None)
    why = " ".join(str(error).split())
    remedy = next((text for regex, text in _REMEDIES.items() if re.search(regex, why)), SET_UP)
    return f"The package {name} does not load ({why[:300]}). {remedy}"


def _missing(name: str) -> str:
    remedy = SET_UP
    if name in _DEEP_LEARNING:
        remedy = f"It belongs to the deep learning part, which Intel Macs cannot have. {SET_UP}"
    if name == "cubist":
        remedy = "It has no build for Intel Macs or for Linux on ARM. Choose another METHOD."
    return f"The package {name} is missing from {sys.executable}. {remedy}"


def why_unusable(package: str) -> str:
    """Import it. The result is "" if that worked, and else the cause and the remedy."""
    try:
        import_module(package)
    except Exception as error:
        if fault := import_fault(error):
            return fault
        raise
    return ""
