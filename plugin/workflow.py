"""A shipped .model3 file as an algorithm of the provider."""

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingModelAlgorithm


class Workflow(QgsProcessingModelAlgorithm):  # type: ignore[misc]
    """QGIS gives a model's results lower-case names; these are upper case like all our others."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.file = file
        self.fromFile(str(file))
        self.setSourceFilePath(str(file))
        for made in self.destinationParameterDefinitions():
            label = made.metadata()["_modelChildOutputName"]
            for named in (self.outputDefinition(made.name()), made):
                named.setName(named.name().upper())
                named.setDescription(label)

    def createInstance(self) -> "Workflow":
        return Workflow(self.file)

    def postProcessAlgorithm(self, context: Any, _feedback: Any) -> dict[str, Any]:
        """QGIS 3.34 would try to load every result as a layer, even a report, and complain."""
        asked = {
            path: details
            for path, details in context.layersToLoadOnCompletion().items()
            if details.project is not None
        }
        context.setLayersToLoadOnCompletion(asked)
        return {}

    def name(self) -> str:
        return self.file.stem

    def groupId(self) -> str:
        return "workflows"
