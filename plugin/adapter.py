"""The one Processing algorithm class: any declaration, run in a worker."""

from __future__ import annotations

import difflib
import html
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
)

from ..analysis.errors import listed
from .declared import Algorithm
from .definitions import definition
from .launcher import Launcher, run_in_worker
from .sources import model_sources
from .values import Values


class _OwnStyle(QgsProcessingLayerPostProcessorInterface):  # type: ignore[misc]
    """Processing ignores the style stored with a result unless told to load it."""

    # QGIS takes ownership, yet Python would collect the override without a reference.
    alive: list[_OwnStyle] = []  # noqa: RUF012

    def postProcessLayer(
        self, layer: QgsMapLayer, _context: QgsProcessingContext, _feedback: QgsProcessingFeedback
    ) -> None:
        layer.loadDefaultStyle()
        layer.triggerRepaint()


class Adapter(QgsProcessingAlgorithm):  # type: ignore[misc]
    """The Processing algorithm for a declaration, which it runs in a worker process."""

    def __init__(self, declared: Algorithm) -> None:
        super().__init__()
        self.declared = declared

    def createInstance(self) -> Adapter:
        return Adapter(self.declared)

    def name(self) -> str:
        return self.declared.id

    def displayName(self) -> str:
        return self.declared.title

    def group(self) -> str:
        return self.declared.group

    def groupId(self) -> str:
        return self.declared.group.lower()

    def shortDescription(self) -> str:
        return self.declared.help[0]

    def shortHelpString(self) -> str:
        """With the parameters' help, which QGIS would show only as tool tips."""
        paragraphs = [html.escape(text, quote=False) for text in self.declared.help]
        paragraphs += [
            f"<b>{html.escape(p.label)}</b> ({p.name}). {html.escape(p.help)}"
            for p in self.declared.parameters
            if p.help and not p.advanced
        ]
        return "\n".join(paragraphs)

    def initAlgorithm(self, _configuration: dict[str, Any] | None = None) -> None:
        for parameter in self.declared.parameters:
            self.addParameter(definition(parameter))
        for name, description in self.declared.figures.items():
            is_text = name.endswith(("FIELD", "METHOD", "BANDS", "PYTHON"))
            kind = QgsProcessingOutputString if is_text else QgsProcessingOutputNumber
            self.addOutput(kind(name, description))

    def prepareAlgorithm(
        self, given: dict[str, Any], context: QgsProcessingContext, _feedback: QgsProcessingFeedback
    ) -> bool:
        """Read the inputs here, on the thread that owns their layers."""
        self._require_known(given)
        values = Values(self, given, context)
        inputs = (p for p in self.declared.parameters if not p.is_a("Output"))
        self.arguments = {parameter.name.lower(): values[parameter] for parameter in inputs}
        self.sources = [*values.sources, *model_sources(context)]
        self.launcher = Launcher()
        return True

    def _require_known(self, given: dict[str, Any]) -> None:
        """QGIS ignores a misspelt parameter, and so would run with the default in its place."""
        names = [parameter.name for parameter in self.declared.parameters]
        for name in sorted(set(given) - set(names)):
            meant = difflib.get_close_matches(name.upper(), names, n=1)
            remedy = f"Did you mean {meant[0]}?" if meant else f"It has {listed(names, 40)}."
            raise QgsProcessingException(f"{self.declared.title} has no parameter {name}. {remedy}")

    def processAlgorithm(
        self, given: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        # Naming an output asks for it to be loaded, and only this context's requests are kept.
        values = Values(self, given, context)
        outputs = {}
        for parameter in self.declared.parameters:
            if parameter.is_a("Output") and (path := values[parameter]):
                self.arguments[parameter.name.lower()] = path
                outputs[path] = parameter
        results = run_in_worker(
            self.declared.id, self.arguments, self.launcher, feedback, outputs, self.sources
        )
        for path, parameter in outputs.items():
            is_layer = parameter.is_a("LayerOutput", "RasterOutput")
            if is_layer and context.willLoadLayerOnCompletion(path):
                style = _OwnStyle()
                _OwnStyle.alive.append(style)
                context.layerToLoadOnCompletionDetails(path).setPostProcessor(style)
        return results
