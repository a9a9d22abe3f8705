"""The Processing provider, and the plugin that registers it."""

from pathlib import Path

from qgis.core import QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..processing_algorithms.declaration import ALGORITHMS
from ..processing_algorithms.parameters import LayerOutput, RasterOutput
from . import settings
from .adapter import Adapter
from .workflow import Workflow

RESOURCES = Path(__file__).parents[1] / "resources"


class Provider(QgsProcessingProvider):  # type: ignore[misc]
    def id(self) -> str:
        return "phytoscope"

    def name(self) -> str:
        return "Phytoscope"

    def icon(self) -> QIcon:
        return QIcon(str(RESOURCES / "icon.svg"))

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return [suffix[1:] for suffix in LayerOutput.suffixes]

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return [suffix[1:] for suffix in RasterOutput.suffixes]

    def loadAlgorithms(self) -> None:
        for declared in ALGORITHMS.values():
            self.addAlgorithm(Adapter(declared))
        if QgsApplication.processingRegistry().providerById(self.id()):
            self.load_workflows()

    def load_workflows(self) -> None:
        """A model finds its steps through the registry, so this waits until we are in it."""
        for file in sorted((RESOURCES / "workflows").glob("*.model3")):
            self.addAlgorithm(Workflow(file))


class Plugin:
    def __init__(self) -> None:
        self.provider: Provider | None = None
        self.in_desktop = False

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)
            self.provider.load_workflows()

    def initGui(self) -> None:
        self.initProcessing()
        self.in_desktop = True
        settings.show_in_options("Phytoscope")

    def unload(self) -> None:
        if self.in_desktop:
            settings.remove_from_options()
        QgsApplication.processingRegistry().removeProvider("phytoscope")
        self.provider = None
