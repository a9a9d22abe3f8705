"""The panel's second page: stepping through plants, and labelling, adding or deleting them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from qgis.core import Qgis, QgsProject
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
from .plant_layer import LABEL, PICK, PlantLayer, fields
from .runner import plain_label

_CLICKS = "Drag a box to add a plant, or click for one of the usual size. Right-click deletes one."
_PLANTS_IN_VIEW = 4


class Labelling(QWidget):  # type: ignore[misc]
    """Keys are its buttons' shortcuts, so they work only while this page shows."""

    retrain_asked = pyqtSignal()
    done_asked = pyqtSignal()

    def __init__(self, iface: Any, choices: Choices) -> None:
        super().__init__()
        self.iface = iface
        self.canvas = iface.mapCanvas()
        self.choices = choices
        self.plants: PlantLayer | None = None
        self.queue: list[tuple[int, str]] = []
        self.place = 0
        self.places_before = dict[int, int]()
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
        for widget in (
            plain_label("Classes:"),
            self.classes,
            self.about,
            *self.keys,
            skip,
            self.retrain,
        ):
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

    def _button(self, text: str, key: str, act: Callable[[], None]) -> QPushButton:
        button = QPushButton(text)
        button.setShortcut(QKeySequence(key))
        button.clicked.connect(lambda: act())
        return button

    @property
    def names(self) -> list[str]:
        return [name.strip() for name in self.classes.text().split(",") if name.strip()][:9]

    def _name_keys(self, *_: Any) -> None:
        for number, button in enumerate(self.keys, 1):
            name = "".join(self.names[number - 1 : number]).replace("&", "&&")
            button.setText(f"{name}  ({number})")
            button.setShortcut(QKeySequence(str(number)))  # setting the text clears it
            button.setVisible(bool(name))

    def begin(self, layer: Any, judging: bool) -> None:
        """Without `judging`, plants are only added and deleted, as to teach the detector."""
        plants = PlantLayer(layer)
        plants.edit(*fields(**dict.fromkeys([LABEL, PICK] * judging, "string")))
        self.plants = plants
        self.tool.layer = layer
        self.places_before = {}
        self.queue = plants.queue() if judging else []
        self.judging.setVisible(judging)
        self.hint.setText(
            _CLICKS
            if judging
            else f"Mark every plant in a few patches, about 100 in all. {_CLICKS}"
        )
        used = {
            *plants.counts(),
            *map(str, filter(None, plants.column("health" + plants.suffix).values())),
        }
        if used - set(self.names):
            self.classes.setText(
                ", ".join(sorted(used, key=lambda name: (name.lower() != "healthy", name)))
            )
        self.iface.setActiveLayer(layer)
        self.canvas.setMapTool(self.tool)
        self.canvas.setFocus()
        self._go(0)

    def end(self, save: bool = True) -> None:
        if self.plants and save:
            self.plants.save()
        self.plants = None
        self.ring.reset(Qgis.GeometryType.Polygon)
        self.canvas.unsetMapTool(self.tool)

    def _layer_going(self, layer_id: str) -> None:
        if self.plants and self.plants.layer.id() == layer_id:
            self.end(save=False)
            self.done_asked.emit()

    def _recolour(self, *_: Any) -> None:
        layer = self.choices.imagery.currentLayer()
        view = self.view.currentText()
        if not (
            layer is not None
            and layer.isValid()
            and colours.show(layer, self.choices.numbered_bands.text(), view)
        ):
            self.tally.setText(f"{view} needs a checked orthomosaic that has its bands.")
        self.canvas.setFocus()

    def _go(self, place: int, zoom: bool = True) -> None:
        plants = present(self.plants)
        layer = plants.layer
        while place < len(self.queue) and not layer.getFeature(self.queue[place][0]).hasGeometry():
            place += 1  # deleted meanwhile
        self.place = min(place, len(self.queue))
        counts = ", ".join(f"{count} {name}" for name, count in plants.counts().most_common())
        labelled = f" Labelled: {counts or 'none'}." * self.judging.isVisibleTo(self)
        self.tally.setText(f"{layer.featureCount():,} plants.{labelled}")
        self.ring.reset(Qgis.GeometryType.Polygon)
        if self.place == len(self.queue):
            self.about.setText("No plant is left to label.")
            return
        plant, why = self.queue[self.place]
        feature = layer.getFeature(plant)
        suffix = plants.suffix
        said, sure = (plants.value(feature, name + suffix) for name in ("health", "confidence"))
        reasons = {
            "random": "Drawn at random",
            "doubtful": "Least certain",
            "unusual": "Your choice",
        }
        # The verdict would sway the very labels that measure the classifier's errors.
        verdict = f": {said}, {sure:.0%} sure" if sure is not None and why != "random" else ""
        self.about.setText(f"{reasons[why]}{verdict}. What is this plant?")
        self.ring.setToGeometry(feature.geometry(), layer)
        if zoom:
            box = self.canvas.mapSettings().layerExtentToOutputExtent(
                layer, feature.geometry().boundingBox()
            )
            box.scale(_PLANTS_IN_VIEW)
            self.canvas.setExtent(box)
            self.canvas.refresh()

    def _editing(self) -> PlantLayer:
        """Notes where to return to on undo. QGIS's own toolbar may have ended the edit."""
        (plants := present(self.plants)).edit()
        self.places_before[plants.layer.undoStack().index()] = self.place
        return plants

    def _label(self, number: int) -> None:
        if self.plants and self.place < len(self.queue):
            plant, why = self.queue[self.place]
            self._editing().set_label(plant, self.names[number], why)
            self._go(self.place + 1)

    def undo(self) -> None:
        if self.plants and (stack := self.plants.layer.undoStack()).canUndo():
            stack.undo()
            self.plants.layer.triggerRepaint()
            self._go(self.places_before.get(stack.index(), self.place))

    def _clicked(self, point: Any) -> None:
        if (plant := present(self.plants).at(point)) is not None:
            self._turn_to(plant)
        elif box := present(self.plants).typical_box(point):
            self._add(box)
        else:
            self.tally.setText("Drag a box around the first plant, to show their size.")

    def _add(self, box: Any) -> None:
        self._turn_to(self._editing().add(box))

    def _turn_to(self, plant: int) -> None:
        if self.judging.isVisibleTo(self) and plant not in dict(self.queue[self.place :][:1]):
            later = [one for one in self.queue[self.place :] if one[0] != plant]
            self.queue[self.place :] = [(plant, "unusual"), *later]
        self._go(self.place, zoom=False)

    def _delete(self, point: Any) -> None:
        if (plant := present(self.plants).at(point)) is not None:
            self._editing().delete(plant)
            self._go(self.place, zoom=plant in dict(self.queue[self.place :][:1]))
