"""Which Python runs the algorithms: one that the user names, the installed one, or QGIS's own."""

import hashlib
import os
import sys
from pathlib import Path

from qgis.core import QgsApplication, QgsSettings

_NAME = "PHYTOSCOPE_PYTHON"
_KEY = f"Processing/Configuration/{_NAME}"


def own_python() -> Path:
    """QGIS's interpreter, or plain python3 if none is found. `sys.executable` is often QGIS."""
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
    """Phytoscope's folder in the QGIS profile, which need not exist yet."""
    return Path(QgsApplication.qgisSettingsDirPath(), "phytoscope")


def home() -> Path:
    """The folder of uv, the environments, and a file that names the one in use.

    It is `in_profile`, unless that roams on Windows. Plugin updates spare it.
    """
    roaming = os.environ.get("APPDATA")
    local = os.environ.get("LOCALAPPDATA")
    if not (roaming and local and in_profile().is_relative_to(roaming)):
        return in_profile()
    # Managed Windows computers copy the roaming folder to a server at each sign-in. The name is
    # short because paths there end at 260 characters.
    profile = hashlib.sha256(in_profile().as_posix().encode()).hexdigest()[:8]
    return Path(local, "phytoscope", profile)


def python_in(environment: Path) -> Path:
    """The interpreter's path in the virtual environment at `environment`."""
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def installed_python() -> str:
    """The interpreter of the last good installation, or "" if there is none."""
    for folder in (home(), in_profile()):  # release 0.2.0 always installed into the profile
        pointer = folder / "current"
        if pointer.is_file():
            return str(python_in(pointer.with_name(pointer.read_text())))
    return ""


def worker_python() -> str:
    """The interpreter in PHYTOSCOPE_PYTHON, else the option's, else the installed one.

    With none of these it is "", which stands for QGIS's own.
    """
    return os.environ.get(_NAME) or str(QgsSettings().value(_KEY) or installed_python())


def name_python(python: str) -> None:
    """Use this interpreter from now on; with "", the installed one."""
    settings = QgsSettings()
    settings.setValue(_KEY, python)
    settings.sync()


def show_in_options(group: str) -> None:
    """Add the choice of interpreter to Processing's options, under the heading `group`."""
    from processing.core.ProcessingConfig import ProcessingConfig, Setting

    label = "Python interpreter (empty: the installed environment, or else QGIS's own)"
    ProcessingConfig.addSetting(Setting(group, _NAME, label, "", valuetype=Setting.FILE))
    ProcessingConfig.settings[_NAME].read()


def remove_from_options() -> None:
    """Take the choice of interpreter out of Processing's options."""
    from processing.core.ProcessingConfig import ProcessingConfig

    ProcessingConfig.removeSetting(_NAME)
