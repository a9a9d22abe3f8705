"""Which Python runs the algorithms: one that the user names, the installed one, or QGIS's own."""

import os
import sys
from pathlib import Path

from qgis.core import QgsApplication, QgsSettings

_NAME = "PHYTOSCOPE_PYTHON"
_KEY = f"Processing/Configuration/{_NAME}"


def own_python() -> Path:
    """QGIS's interpreter. `sys.executable` is often QGIS itself."""
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    prefix, beside = Path(sys.prefix), Path(sys.executable).parent
    places = [
        prefix / f"bin/python{version}",
        prefix / "python.exe",
        beside / "python",
        beside / "bin/python3",
    ]
    return next((place for place in places if place.is_file()), Path("python3"))


def home() -> Path:
    """Holds uv, the environments, and a file that names the one in use. Plugin updates spare it."""
    return Path(QgsApplication.qgisSettingsDirPath(), "phytoscope")


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def worker_python() -> str:
    """An interpreter's path, or "" for QGIS's own."""
    pointer = home() / "current"
    installed = python_in(home() / pointer.read_text()) if pointer.is_file() else ""
    return os.environ.get(_NAME) or str(QgsSettings().value(_KEY) or installed)


def name_python(python: str) -> None:
    """Use this interpreter from now on; with "", the installed one."""
    settings = QgsSettings()
    settings.setValue(_KEY, python)
    settings.sync()


def show_in_options(group: str) -> None:
    from processing.core.ProcessingConfig import ProcessingConfig, Setting

    label = "Python interpreter (empty: the installed environment, or else QGIS's own)"
    ProcessingConfig.addSetting(Setting(group, _NAME, label, "", valuetype=Setting.FILE))
    ProcessingConfig.settings[_NAME].read()


def remove_from_options() -> None:
    from processing.core.ProcessingConfig import ProcessingConfig

    ProcessingConfig.removeSetting(_NAME)
