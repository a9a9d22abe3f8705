"""The plugin's one setting: which Python runs the algorithms."""

import os

from qgis.core import QgsSettings

_NAME = "PHYTOSCOPE_PYTHON"


def worker_python() -> str:
    """The interpreter that the user has named, or "" for QGIS's own."""
    return os.environ.get(_NAME) or str(
        QgsSettings().value(f"Processing/Configuration/{_NAME}") or ""
    )


def show_in_options(group: str) -> None:
    from processing.core.ProcessingConfig import ProcessingConfig, Setting

    label = "Python interpreter with Phytoscope's packages (empty: QGIS's own)"
    ProcessingConfig.addSetting(Setting(group, _NAME, label, "", valuetype=Setting.FILE))
    ProcessingConfig.readSettings()


def remove_from_options() -> None:
    from processing.core.ProcessingConfig import ProcessingConfig

    ProcessingConfig.removeSetting(_NAME)
