"""What the user has chosen or made in the panel. It is kept in the QGIS project."""

from __future__ import annotations

from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from qgis.core import Qgis, QgsMapLayer, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.gui import QgsFieldComboBox, QgsFileWidget, QgsMapLayerComboBox
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtWidgets import QDoubleSpinBox, QLineEdit

from .runner import Refusal

_SCOPE = "phytoscope"
_Value = TypeVar("_Value")


def _layers(kinds: Qgis.LayerFilter) -> QgsMapLayerComboBox:
    box = QgsMapLayerComboBox()
    box.setFilters(kinds)
    box.setAllowEmptyLayer(True)
    box.setMinimumContentsLength(12)
    box.setLayer(None)
    return box


def _text(hint: str) -> QLineEdit:
    line = QLineEdit()
    line.setPlaceholderText(hint)
    return line


class Choices(QObject):  # type: ignore[misc]
    """The panel's input widgets. Each but `minutes` is stored under its attribute's name."""

    changed = pyqtSignal()
    withdrawn = pyqtSignal(str)  # why what was chosen is gone

    def __init__(self) -> None:
        super().__init__()
        # Before the boxes exist, so that this hears of a removal before they do.
        QgsProject.instance().layersWillBeRemoved["QStringList"].connect(self._layers_going)
        kinds = Qgis.LayerFilter
        self.imagery = _layers(kinds.RasterLayer)
        self.boxes = _layers(kinds.PolygonLayer)
        self.plants = _layers(kinds.PolygonLayer)
        self.plots = _layers(kinds.PolygonLayer)
        self.earlier = _layers(kinds.PolygonLayer)
        self.earlier.setToolTip("The plants of an earlier flight, to count those that have died.")
        self.survey = _layers(kinds.VectorLayer)
        self.survey_field = QgsFieldComboBox()
        self.survey.layerChanged.connect(self._survey_chosen)
        self.bands = _text("if the file does not name them")
        self.bands.setToolTip(
            "In file order, as blue,green,red,rededge,nir; or a preset, as metashape."
        )
        self.scale = _text("if known, such as 32768")
        self.healthy = _text("healthy")
        self.minutes = QDoubleSpinBox(
            minimum=0.1, maximum=1000, value=5, decimals=1, suffix=" minutes"
        )
        self.folder = QgsFileWidget()
        self.detector = QgsFileWidget()
        self.classifier = QgsFileWidget()
        self.folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        for model in (self.detector, self.classifier):
            model.setFilter("Phytoscope models (*.zip)")
        # Results: the checked imagery's bands, the layer of disease by plot, and reports' paths.
        self.numbered_bands = QLineEdit()
        self.summary = QLineEdit()
        self.report = QLineEdit()
        self._restoring = False
        self._kept = {name: w for name, w in vars(self).items() if hasattr(w, "setToolTip")}
        del self._kept["minutes"]
        self.restore()
        for name, widget in self._kept.items():
            signals = ("layerChanged", "fieldChanged", "fileChanged", "textChanged")
            signal = next(getattr(widget, s) for s in signals if hasattr(widget, s))
            signal.connect(lambda *_, name=name: self._store(name))
        QgsProject.instance().readProject.connect(self.restore)
        QgsProject.instance().cleared.connect(self._project_closed)

    def _project_closed(self) -> None:
        self.withdrawn.emit("The project was closed.")
        self.restore()

    def _layers_going(self, layer_ids: list[str]) -> None:
        """Left to itself, a box would move on to whichever layer comes next."""
        boxes = [box for layer_id in layer_ids for box in self._holding(layer_id)]
        for box in boxes:
            self.withdrawn.emit(f"The layer {box.currentLayer().name()} was removed.")
            box.setLayer(None)

    def _holding(self, layer_id: str) -> list[QgsMapLayerComboBox]:
        boxes = (w for w in self._kept.values() if isinstance(w, QgsMapLayerComboBox))
        filled = (box for box in boxes if box.currentLayer() is not None)
        return [box for box in filled if box.currentLayer().id() == layer_id]

    def includes(self, layer: QgsMapLayer) -> bool:
        """Whether `layer` is chosen in any of the boxes."""
        return bool(self._holding(layer.id()))

    def _survey_chosen(self, layer: QgsVectorLayer | None) -> None:
        self.survey_field.setLayer(layer)
        if layer is not None and (index := layer.fields().lookupField("health")) >= 0:
            self.survey_field.setField(layer.fields()[index].name())

    def _store(self, name: str) -> None:
        if self._restoring:
            return
        widget = self._kept[name]
        if isinstance(widget, QgsMapLayerComboBox):
            value = "" if widget.currentLayer() is None else widget.currentLayer().id()
        elif isinstance(widget, QgsFileWidget):
            value = QgsProject.instance().writePath(widget.filePath())
        else:
            value = widget.currentField() if widget is self.survey_field else widget.text()
        if value != QgsProject.instance().readEntry(_SCOPE, name)[0]:
            QgsProject.instance().writeEntry(_SCOPE, name, value)
            if name in ("imagery", "bands", "scale"):
                self.numbered_bands.clear()
        self.changed.emit()

    def restore(self, *_: object) -> None:
        """Fill the widgets from the current project, and emit `changed` once."""
        project = QgsProject.instance()
        self._restoring = True
        for name, widget in self._kept.items():
            value = project.readEntry(_SCOPE, name)[0]
            if isinstance(widget, QgsMapLayerComboBox):
                widget.setLayer(project.mapLayer(value))
            elif isinstance(widget, QgsFileWidget):
                widget.setFilePath(project.readPath(value))
            elif widget is self.survey_field:
                widget.setField(value)
            else:
                widget.setText(value)
        self._restoring = False
        self.changed.emit()

    def mosaic(self) -> QgsRasterLayer:
        """The chosen orthomosaic. Raises Refusal if there is none, or its file is missing."""
        return needed(self.imagery.currentLayer(), "Choose the orthomosaic first.")

    def imagery_parameters(self) -> dict[str, Any]:
        """INPUT, BANDS and SCALE, with which every algorithm reads the orthomosaic."""
        scale = self.scale.text() or None
        return {"INPUT": [self.mosaic()], "BANDS": self.bands.text(), "SCALE": scale}

    def new_file(self, name: str) -> str:
        """An unused path in the results folder: `name`, numbered if that is taken.

        Nothing is overwritten, since it may hold labels. If no folder is chosen, one is made beside
        the orthomosaic.
        """
        if not self.folder.filePath():
            mosaic = Path(self.mosaic().source())
            if not mosaic.is_file():
                raise Refusal("Choose the results folder first.")
            self.folder.setFilePath(str(mosaic.with_name(f"{mosaic.stem} results")))
        first = Path(self.folder.filePath(), name)
        first.parent.mkdir(parents=True, exist_ok=True)
        paths = (first.with_stem(f"{first.stem}_{n}") if n > 1 else first for n in count(1))
        return str(next(path for path in paths if not path.exists()))


def needed(value: _Value | None, otherwise: str) -> _Value:
    """`value` itself. Raises Refusal(otherwise) for None or "", and another for a broken layer."""
    if value is None or value == "":
        raise Refusal(otherwise)
    if isinstance(value, QgsMapLayer) and not value.isValid():
        raise Refusal(
            f"The file of {value.name()} is missing. Repair the layer, or choose another."
        )
    return value


def added_layer(path: str | Path, name: str) -> QgsMapLayer:
    """Open `path`, as a raster if it ends in .tif, and put it at the top of the layer tree."""
    kind = QgsRasterLayer if Path(path).suffix == ".tif" else QgsVectorLayer
    layer = kind(str(path), name)
    project = QgsProject.instance()
    if not layer.isValid():
        raise Refusal(f"{path} cannot be opened. Choose another results folder.")
    project.addMapLayer(layer, False)
    project.layerTreeRoot().insertLayer(0, layer)
    return layer
