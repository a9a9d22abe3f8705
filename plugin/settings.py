"""Which Python runs the algorithms: one that the user names, the installed one, or QGIS's own."""

import hashlib
import os
import sys
from pathlib import Path

from qgis.core import QgsApplication, QgsSettings

_NAME = "PHYTOSCOPE_PYTHON"
_KEY = f"Processing/Configuration/{_NAME}"


def own_python() -> Path:
    """QGIS's interpreter. `sys.executable` is often QGIS itself."""
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    prefix = Path(sys.prefix)
    beside = Path(sys.executable).parent
    places = [
        prefix / f"bin/python{version}",
        prefix / "python.exe",
        beside / "python",
        beside / "bin/python3",
    ]
    return next((place for place in places if place.is_file()), Path("python3"))


def in_profile() -> Path:
    return Path(QgsApplication.qgisSettingsDirPath(), "phytoscope")


def home() -> Path:
    """Holds uv, the environments, and a file that names the one in use. Plugin updates spare it."""
    roaming = os.environ.get("APPDATA")
    local = os.environ.get("LOCALAPPDATA")
    if not (roaming and local and in_profile().is_relative_to(roaming)):
        return in_profile()
    # Managed Windows computers copy the roaming folder to a server at each sign-in. The name is
    # short because paths there end at 260 characters.
    profile = hashlib.sha256(in_profile().as_posix().encode()).hexdigest()[:8]
    return Path(local, "phytoscope", profile)


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def installed_python() -> str:
    """That of the last good installation, if any. Release 0.2.0 always put it in the profile."""
    pointers = (folder / "current" for folder in (home(), in_profile()))
    pythons = (python_in(file.with_name(file.read_text())) for file in pointers if file.is_file())
    return str(next(pythons, ""))


def worker_python() -> str:
    """An interpreter's path, or "" for QGIS's own."""
    return os.environ.get(_NAME) or str(QgsSettings().value(_KEY) or installed_python())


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
