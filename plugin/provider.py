"""The Processing provider, and the plugin that registers it."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from . import installer, settings
from .adapter import Adapter
from .declared import RESOURCES, algorithms
from .workflow import Workflow


class Provider(QgsProcessingProvider):  # type: ignore[misc]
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

    def _formats(self, kind: str) -> list[str]:
        like = next(p for one in algorithms() for p in one.parameters if p.is_a(kind))
        return [suffix[1:] for suffix in like.suffixes]

    def loadAlgorithms(self) -> None:
        self.addAlgorithm(installer.Installer(installer.DECLARED))
        for declared in algorithms():
            self.addAlgorithm(Adapter(declared))
        if QgsApplication.processingRegistry().providerById(self.id()):
            self.load_workflows()

    def load_workflows(self) -> None:
        """A model finds its steps through the registry, so this waits until we are in it."""
        for file in sorted((RESOURCES / "workflows").glob("*.model3")):
            self.addAlgorithm(Workflow(file))


class Plugin:
    """`iface` is None in qgis_process."""

    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: Provider | None = None
        self.menu: Any = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)
            self.provider.load_workflows()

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
        self.provider = self.menu = None
