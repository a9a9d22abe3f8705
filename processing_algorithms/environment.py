"""The Set-up group's one algorithm that runs in the worker. The installer is the plugin's own."""

import importlib.metadata
import re
import subprocess  # this interpreter, with fixed arguments  # nosec B404
import sys

from ..analysis import progress
from ..analysis.errors import PhytoscopeError
from ..analysis.progress import log
from .declaration import Results, algorithm

# Each part is tried in a process of its own: on macOS, torch beside LightGBM crashes.
_PARTS = {
    "the algorithms": "numpy pandas scipy.spatial shapely geopandas pyogrio rasterio cv2 bs4 "
    "skimage.filters sklearn.svm safetensors threadpoolctl matplotlib.figure jinja2 defusedxml "
    "openpyxl dateutil statsmodels esda cubist",
    "boosted trees": "lightgbm xgboost",
    "deep learning": "torch torchvision huggingface_hub timm",
}
_LEAST = {"numpy": (2, 0), "pandas": (3, 0), "shapely": (2, 1), "rasterio": (1, 4)}
_TRY = """import importlib, sys
for name in sys.argv[1:]:
    try:
        importlib.import_module(name)
    except Exception as error:
        why = str(error).split()[:60]
        print("!", name.partition(".")[0], type(error).__name__, *why, flush=True)
"""
_SET_UP = "Choose Plugins > Phytoscope > Set up, or run phytoscope:installenvironment."
_ADVICE = {
    "libomp": "Install OpenMP, with `brew install libomp` in a terminal.",
    "DLL|WinError 126": "Install Microsoft's Visual C++ Redistributable, and restart QGIS.",
    "": _SET_UP,
}


@algorithm("Set-up", "Check environment", PYTHON="The interpreter", DEEP_LEARNING="1 if it works")
def check_environment() -> Results:
    """Tries every package that the algorithms use, and says what to do about any that fails.

    Only training and running detectors, and the methods mlp and cnn, need deep learning.

    Example: run it when an algorithm says that a package is missing.
    """
    faults = {}
    for done, (part, names) in enumerate(_PARTS.items(), 1):
        faults[part] = " ".join(_faults(names.split()))
        progress.report(done / len(_PARTS))
    if old := [name for name, least in _LEAST.items() if () < _version(name) < least]:
        faults["the algorithms"] += f" These are too old: {', '.join(old)}. {_SET_UP}"
    found = [f"For {part}: {fault.strip()}" for part, fault in faults.items() if fault]
    if faults["the algorithms"]:
        raise PhytoscopeError(f"{sys.executable} cannot run Phytoscope. {' '.join(found)}")
    for fault in found:
        log.warning(fault)
    log.info(f"{sys.executable} is ready for {', '.join(p for p in faults if not faults[p])}.")
    return {"PYTHON": sys.executable, "DEEP_LEARNING": int(not faults["deep learning"])}


def _faults(names: list[str]) -> list[str]:
    tried = subprocess.run(  # nosec B603
        [sys.executable, "-c", _TRY, *names],
        capture_output=True,
        errors="replace",
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    failures = re.findall(r"^! (\S+) (.*)", tried.stdout, re.MULTILINE)
    missing = [name for name, why in failures if why.startswith("ModuleNotFoundError")]
    faults = [f"Missing: {', '.join(missing)}. {_SET_UP}"] * bool(missing)
    for name, why in failures:
        if name not in missing:
            advice = next(words for sign, words in _ADVICE.items() if re.search(sign, why))
            faults.append(f"{name} does not load ({why}). {advice}")
    return faults + [f"Loading {', '.join(names)} crashes Python. {_SET_UP}"] * bool(
        tried.returncode
    )


def _version(name: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, re.findall(r"\d+", importlib.metadata.version(name))[:2]))
    except importlib.metadata.PackageNotFoundError:
        return ()
