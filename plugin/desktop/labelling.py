"""The panel's second page: stepping through plants, and labelling, adding or deleting them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from qgis.core import Qgis, QgsGeometry, QgsPointXY, QgsProject, QgsVectorLayer
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtGui import QKeySequence
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ...analysis.errors import present
from . import colours
from .choices import Choices
from .click_tool import ClickTool, outline_band
from .plant_layer import LABEL, PICK, PlantLayer, Queued, fields
from .runner import plain_label

_CLICKS = "Drag a box to add a plant, or click for one of the usual size. Right-click deletes one."
_PLANTS_IN_VIEW = 4
_REASONS = {"random": "Drawn at random", "doubtful": "Least certain", "unusual": "Your choice"}


class Labelling(QWidget):  # type: ignore[misc]
    """The labelling page. Keys are its buttons' shortcuts, so they work only while it shows."""

    retrain_asked = pyqtSignal()
    done_asked = pyqtSignal()

    def __init__(self, iface: QgisInterface, choices: Choices) -> None:
        super().__init__()
        self.iface = iface
        self.canvas = iface.mapCanvas()
        self.choices = choices
        self.plants: PlantLayer | None = None
        self.queue: list[Queued] = []
        self.place = 0
        self.places_before: dict[int, int] = {}
        self.tool = ClickTool(self.canvas)
        self.ring = outline_band(self.canvas, "white")
        self.tool.clicked.connect(self._clicked)
        self.tool.dragged.connect(self._add)
        self.tool.right_clicked.connect(self._delete)
        QgsProject.instance().layerWillBeRemoved[str].connect(self._layer_going)

        self.about = plain_label()
        self.tally = plain_label()
        self.view = QComboBox()
        self.classes = QLineEdit("healthy, diseased")
        self.view.addItems(colours.VIEWS)
        self.view.activated.connect(self._recolour)
        self.classes.textChanged.connect(self._name_keys)
        self.keys = [self._button("", str(n + 1), partial(self._label, n)) for n in range(9)]
        self.judging = QWidget()
        judging = QVBoxLayout(self.judging)
        judging.setContentsMargins(0, 0, 0, 0)
        self.classes.setToolTip("The classes, with commas between them. Keys 1 to 9 set them.")
        skip = self._button("Skip  (N)", "N", lambda: self._go(self.place + 1))
        self.retrain = self._button(
            "Retrain, and show the least certain  (R)", "R", self.retrain_asked.emit
        )
        heading = plain_label("Classes:")
        for widget in (heading, self.classes, self.about, *self.keys, skip, self.retrain):
            judging.addWidget(widget)
        self.undo_button = self._button("Undo  (U)", "U", self.undo)
        self.done = self._button("Save and go back", "", self.done_asked.emit)
        self.hint = plain_label()
        row = QHBoxLayout()
        layout = QVBoxLayout(self)
        for widget in (self.view, self.undo_button):
            row.addWidget(widget)
        for widget in (self.judging, self.hint, self.tally):
            layout.addWidget(widget)
        layout.addLayout(row)
        layout.addWidget(self.done)
        layout.addStretch()
        self._name_keys()

    def _button(self, text: str, key: str, slot: Callable[[], None]) -> QPushButton:
        button = QPushButton(text)
        button.setShortcut(QKeySequence(key))
        button.clicked.connect(lambda: slot())
        return button

    @property
    def names(self) -> list[str]:
        """The first nine classes that are typed in, for the keys 1 to 9."""
        names = [name.strip() for name in self.classes.text().split(",")]
        return [name for name in names if name][:9]

    def _name_keys(self, *_: object) -> None:
        names = dict(enumerate(self.names, 1))
        for number, button in enumerate(self.keys, 1):
            name = names.get(number, "").replace("&", "&&")
            button.setText(f"{name}  ({number})")
            button.setShortcut(QKeySequence(str(number)))  # setting the text clears it
            button.setVisible(bool(name))

    def begin(self, layer: QgsVectorLayer, *, judging: bool) -> None:
        """Start editing the plants of `layer` on the map.

        Without `judging`, plants are only added and deleted, as to teach the detector.
        """
        plants = PlantLayer(layer)
        columns = {LABEL: "string", PICK: "string"} if judging else {}
        plants.edit(*fields(**columns))
        self.plants = plants
        self.tool.layer = layer
        self.places_before = {}
        self.queue = plants.queue() if judging else []
        self.judging.setVisible(judging)
        task = "" if judging else "Mark every plant in a few patches, about 100 in all. "
        self.hint.setText(task + _CLICKS)
        verdicts = plants.column("health" + plants.suffix).values()
        used = set(plants.counts()) | {str(verdict) for verdict in verdicts if verdict}
        if used - set(self.names):
            healthy_first = sorted(used, key=lambda name: (name.lower() != "healthy", name))
            self.classes.setText(", ".join(healthy_first))
        self.iface.setActiveLayer(layer)
        self.canvas.setMapTool(self.tool)
        self.canvas.setFocus()
        self._go(0)

    def end(self, save: bool = True) -> None:
        """Stop labelling and release the map. Without `save`, the edits stay uncommitted."""
        if self.plants and save:
            self.plants.save()
        self.plants = None
        self.ring.reset(Qgis.GeometryType.Polygon)
        self.canvas.unsetMapTool(self.tool)

    def _layer_going(self, layer_id: str) -> None:
        if self.plants and self.plants.layer.id() == layer_id:
            self.end(save=False)
            self.done_asked.emit()

    def _recolour(self, *_: object) -> None:
        layer = self.choices.imagery.currentLayer()
        view = self.view.currentText()
        is_usable = layer is not None and layer.isValid()
        if not (is_usable and colours.show(layer, self.choices.numbered_bands.text(), view)):
            self.tally.setText(f"{view} needs a checked orthomosaic that has its bands.")
        self.canvas.setFocus()

    def _go(self, place: int, zoom: bool = True) -> None:
        plants = present(self.plants)
        layer = plants.layer
        while place < len(self.queue):
            if layer.getFeature(self.queue[place].plant).hasGeometry():
                break
            place += 1  # deleted meanwhile
        self.place = min(place, len(self.queue))
        counts = ", ".join(f"{count} {name}" for name, count in plants.counts().most_common())
        labelled = f" Labelled: {counts or 'none'}." if self.judging.isVisibleTo(self) else ""
        self.tally.setText(f"{layer.featureCount():,} plants.{labelled}")
        self.ring.reset(Qgis.GeometryType.Polygon)
        if self.place == len(self.queue):
            self.about.setText("No plant is left to label.")
            return
        plant, reason = self.queue[self.place]
        feature = layer.getFeature(plant)
        health = plants.value(feature, "health" + plants.suffix)
        confidence = plants.value(feature, "confidence" + plants.suffix)
        # The verdict would sway the very labels that measure the classifier's errors.
        shows_verdict = confidence is not None and reason != "random"
        verdict = f": {health}, {confidence:.0%} sure" if shows_verdict else ""
        self.about.setText(f"{_REASONS[reason]}{verdict}. What is this plant?")
        self.ring.setToGeometry(feature.geometry(), layer)
        if zoom:
            bounds = feature.geometry().boundingBox()
            box = self.canvas.mapSettings().layerExtentToOutputExtent(layer, bounds)
            box.scale(_PLANTS_IN_VIEW)
            self.canvas.setExtent(box)
            self.canvas.refresh()

    def _editing(self) -> PlantLayer:
        """Notes where to return to on undo. QGIS's own toolbar may have ended the edit."""
        plants = present(self.plants)
        plants.edit()
        self.places_before[plants.layer.undoStack().index()] = self.place
        return plants

    def _label(self, number: int) -> None:
        if self.plants and self.place < len(self.queue):
            plant, reason = self.queue[self.place]
            self._editing().set_label(plant, self.names[number], reason)
            self._go(self.place + 1)

    def undo(self) -> None:
        """Undo the layer's last edit, if any, and return to the plant that was showing then."""
        if self.plants and (stack := self.plants.layer.undoStack()).canUndo():
            stack.undo()
            self.plants.layer.triggerRepaint()
            self._go(self.places_before.get(stack.index(), self.place))

    def _clicked(self, point: QgsPointXY) -> None:
        if (plant := present(self.plants).at(point)) is not None:
            self._turn_to(plant)
        elif box := present(self.plants).typical_box(point):
            self._add(box)
        else:
            self.tally.setText("Drag a box around the first plant, to show their size.")

    def _add(self, box: QgsGeometry) -> None:
        self._turn_to(self._editing().add(box))

    def _is_current(self, plant: int) -> bool:
        return self.place < len(self.queue) and self.queue[self.place].plant == plant

    def _turn_to(self, plant: int) -> None:
        if self.judging.isVisibleTo(self) and not self._is_current(plant):
            later = [queued for queued in self.queue[self.place :] if queued.plant != plant]
            self.queue[self.place :] = [Queued(plant, "unusual"), *later]
        self._go(self.place, zoom=False)

    def _delete(self, point: QgsPointXY) -> None:
        if (plant := present(self.plants).at(point)) is not None:
            self._editing().delete(plant)
            self._go(self.place, zoom=self._is_current(plant))
