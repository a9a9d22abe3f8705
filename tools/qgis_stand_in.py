"""Just enough of QGIS for the installer and the launcher, on systems whose QGIS is not here."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import MagicMock, patch


class Failure(Exception):
    """QgsProcessingException."""


class Feedback:
    """It keeps what it is told, and cancels once the progress reaches `cancel_at`."""

    def __init__(self, cancel_at: float = 101) -> None:
        self.cancel_at = cancel_at
        self.percent = 0.0
        self.lines: list[str] = []
        self.warnings: list[str] = []
        self.pushInfo = self.pushConsoleInfo = self.setProgressText = self.lines.append
        self.pushWarning = self.warnings.append

    def setProgress(self, percent: float) -> None:
        self.percent = percent

    def progress(self) -> float:
        return self.percent

    def setCurrentStep(self, _step: int) -> None:
        pass

    def isCanceled(self) -> bool:
        return self.percent >= self.cancel_at


@contextmanager
def standing_in(profile: Path) -> Iterator[None]:
    """Modules of the plugin that are imported in the block see the stand-in, and end with it."""
    qgis = MagicMock()
    core = qgis.core
    core.QgsProcessingAlgorithm = core.QgsProcessingLayerPostProcessorInterface = object
    core.QgsProcessingException = Failure
    core.QgsProcessingMultiStepFeedback = lambda _steps, feedback: feedback
    core.QgsApplication.qgisSettingsDirPath.return_value = str(profile)
    core.QgsSettings().value.return_value = ""
    modules = {
        "qgis": qgis,
        "qgis.core": core,
        "qgis.PyQt.QtCore": qgis.PyQt.QtCore,
        "qgis.PyQt.QtNetwork": qgis.PyQt.QtNetwork,
    }
    sys.modules.update(modules)
    try:
        with patch("phytoscope.plugin.proxy.proxy_variables", dict):
            yield
    finally:
        for name in [*modules, *(n for n in sys.modules if n.startswith("phytoscope.plugin."))]:
            del sys.modules[name]
        if plugin := sys.modules.pop("phytoscope.plugin", None):
            del sys.modules[plugin.__package__.rpartition(".")[0]].plugin


def set_up(feedback: Feedback, deep_learning: str = "cpu", folder: Path | None = None) -> dict:
    """Run the installer as its dialog would."""
    from phytoscope.plugin import installer, launcher

    algorithm = installer.Installer(installer.DECLARED)
    algorithm.arguments = {"python": None, "deep_learning": deep_learning, "folder": folder}
    algorithm.launcher = launcher.Launcher()
    return algorithm.processAlgorithm({}, None, feedback)
