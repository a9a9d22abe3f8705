"""The Processing provider, and the plugin that registers it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis import core
from qgis.core import QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from . import installer, settings
from .adapter import Adapter
from .declared import RESOURCES, algorithms

if TYPE_CHECKING:
    from qgis.gui import QgisInterface

    from .desktop.menu import Menu


class Provider(QgsProcessingProvider):  # type: ignore[misc]
    """Phytoscope's entry in the Processing toolbox: the installer and every declaration."""

    def id(self) -> str:
        return "phytoscope"

    def name(self) -> str:
        return "Phytoscope"

    def icon(self) -> QIcon:
        return QIcon(str(RESOURCES / "icon.svg"))

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return self._formats("LayerOutput")

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return self._formats("RasterOutput")

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[Any]:
        """QGIS 4 asks this instead. Its first releases take tuples, and later ones a class."""
        pair = getattr(core, "QgsProcessingFormatExtensionPair", lambda *both: both)
        return [pair("GTiff", extension) for extension in self._formats("RasterOutput")]

    def _formats(self, kind: str) -> list[str]:
        parameters = (p for algorithm in algorithms() for p in algorithm.parameters)
        example = next(p for p in parameters if p.is_a(kind))
        return [suffix[1:] for suffix in example.suffixes]

    def loadAlgorithms(self) -> None:
        self.addAlgorithm(installer.Installer(installer.DECLARED))
        for declared in algorithms():
            self.addAlgorithm(Adapter(declared))


class Plugin:
    """What QGIS loads. `iface` is None in qgis_process, which gets the provider and no menu."""

    def __init__(self, iface: QgisInterface | None) -> None:
        self.iface = iface
        self.provider: Provider | None = None
        self.menu: Menu | None = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        from .desktop.menu import Menu

        self.initProcessing()
        self.menu = Menu(self.iface)
        settings.show_in_options("Phytoscope")

    def unload(self) -> None:
        if self.menu:
            self.menu.remove()
            settings.remove_from_options()
        QgsApplication.processingRegistry().removeProvider("phytoscope")
        self.provider = None
        self.menu = None
