"""An ordinary layer of plants, as the panel labels it and writes verdicts into it."""

from __future__ import annotations

import random
import re
from collections import Counter
from itertools import chain, count
from statistics import median
from typing import Any, NamedTuple

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFillSymbol,
    QgsGeometry,
    QgsPointXY,
    QgsRectangle,
    QgsRendererCategory,
    QgsVariantUtils,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)

from .runner import Refusal

LABEL = "label"
PICK = "pick"
KEY = "panel_key"
_VERDICTS = ("health", "confidence", "unfamiliar")
_RANDOM_EVERY = 5
_DELETED = "phytoscope/deleted"


class Queued(NamedTuple):
    """A plant's id, and why it is shown for labelling: random, doubtful or unusual."""

    plant: int
    reason: str


def fields(**kinds: str) -> list[QgsField]:
    """A field for each keyword, of the named type, as in `fields(label="string")`."""
    # By type name, because QgsField takes a QVariant type in QGIS 3.34 and a QMetaType in 4.
    described = "&".join(f"field={name}:{kind}" for name, kind in kinds.items())
    return list(QgsVectorLayer(f"None?{described}", "", "memory").fields())


def _known(value: Any) -> Any:
    return None if QgsVariantUtils.isNull(value) or value == "" else value


class PlantLayer:
    """Reads and edits the plants of a polygon layer, each by its feature id."""

    def __init__(self, layer: QgsVectorLayer) -> None:
        self.layer = layer

    @property
    def suffix(self) -> str:
        """The suffix of the columns that hold the latest verdicts, or else of those that will.

        A surveyor's own health and confidence are never taken for them.
        """
        names = {name.lower() for name in self.layer.fields().names()}
        written = self._verdict_suffixes()
        if written:
            return written[-1]
        candidates = chain(["", "_pred"], (f"_pred{number}" for number in count(2)))
        return next(s for s in candidates if names.isdisjoint(name + s for name in _VERDICTS))

    def _verdict_suffixes(self) -> list[str]:
        names = self.layer.fields().names()
        matches = (re.fullmatch(r"confidence(|_pred\d*)", name) for name in names)
        found = [match[1] for match in matches if match]
        # A classifier writes unfamiliar beside them, and a detector writes score.
        return [s for s in found if "unfamiliar" + s in names or (not s and "score" in names)]

    def verdict_columns(self) -> set[str]:
        """The names that models' verdicts and probabilities go by; empty without verdicts."""
        names = self.layer.fields().names()
        suffixes = self._verdict_suffixes()
        probabilities = {name for name in names if suffixes and name.startswith("p_")}
        return probabilities | {name + suffix for name in _VERDICTS for suffix in suffixes}

    def value(self, feature: QgsFeature, name: str) -> Any:
        """The feature's value in the column `name`; None if that is missing, null or ""."""
        index = self.layer.fields().lookupField(name)
        return _known(feature[index]) if index >= 0 else None

    def column(self, name: str) -> dict[int, Any]:
        """Each plant's value, by its id; None where it is empty, or if the column is missing."""
        index = self.layer.fields().lookupField(name)
        request = QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry)
        request.setSubsetOfAttributes([index] if index >= 0 else [])
        plants = self.layer.getFeatures(request)
        return {plant.id(): _known(plant[index]) if index >= 0 else None for plant in plants}

    def has_verdicts(self) -> bool:
        """Whether the layer has the columns of a classifier's or a detector's verdicts."""
        return bool(self._verdict_suffixes())

    def counts(self) -> Counter[str]:
        """How many plants have each label. Unlabelled plants are left out."""
        return Counter(str(label) for label in self.column(LABEL).values() if label is not None)

    def edit(self, *needed: QgsField) -> None:
        """Start editing, with these columns in place. Adding one saves any pending edits."""
        if not (self.layer.isEditable() or self.layer.startEditing()):
            raise Refusal(f"{self.layer.name()} cannot be edited. Save it as a GeoPackage.")
        missing = [field for field in needed if self.layer.fields().lookupField(field.name()) < 0]
        if missing:
            if not all(map(self.layer.addAttribute, missing)):
                raise Refusal(f"{self.layer.name()} takes no new columns. Save it as a GeoPackage.")
            self.save()  # so that undoing a label never takes the columns away
            self.layer.startEditing()

    def save(self) -> None:
        """Commit any edits and stop editing. Raises Refusal if they cannot be saved."""
        if self.layer.isEditable() and not self.layer.commitChanges():
            raise Refusal(
                f"{self.layer.name()} could not be saved. {' '.join(self.layer.commitErrors())}"
            )

    def queue(self) -> list[Queued]:
        """Unlabelled plants with why each is shown: the least certain first, and some at random.

        Only the random ones tell how often the classifier is wrong.
        """
        drawn = [plant for plant, label in self.column(LABEL).items() if label is None]
        random.SystemRandom().shuffle(drawn)
        confidence = self.column("confidence" + self.suffix)
        classified = [plant for plant in drawn if confidence[plant] is not None]
        doubtful = sorted(classified, key=confidence.__getitem__)
        sources = {"random": iter(drawn), "doubtful": iter(doubtful)}
        order: dict[int, str] = {}
        while len(order) < len(drawn):
            wanted = "doubtful" if (len(order) + 1) % _RANDOM_EVERY else "random"
            for reason in (wanted, "random"):
                plant = next((p for p in sources[reason] if p not in order), None)
                if plant is not None:
                    order[plant] = reason
                    break
        return [Queued(plant, reason) for plant, reason in order.items()]

    def set_label(self, plant: int, label: str, reason: str) -> None:
        """Give `plant` its label and the reason it was shown, as one step to undo."""
        self.layer.beginEditCommand(f"Label {label}")
        self.set_values(plant, {LABEL: label, PICK: reason})
        self.layer.endEditCommand()
        self.layer.triggerRepaint()

    def set_values(self, plant: int, values: dict[str, Any]) -> None:
        """Change the plant's values, by column name. The layer must be in edit mode."""
        for name, value in values.items():
            self.layer.changeAttributeValue(plant, self.layer.fields().lookupField(name), value)

    def at(self, point: QgsPointXY) -> int | None:
        """The id of the smallest plant under `point`, or None if there is none."""
        spot = QgsGeometry.fromPointXY(point)
        near = self.layer.getFeatures(QgsFeatureRequest(spot.boundingBox()))
        hits = [(f.geometry().area(), f.id()) for f in near if f.geometry().intersects(spot)]
        if not hits:
            return None
        _, smallest = min(hits)
        return int(smallest)

    def typical_box(self, centre: QgsPointXY) -> QgsGeometry | None:
        """A box at `centre` of the first 500 plants' median size; None in an empty layer."""
        sample = self.layer.getFeatures(QgsFeatureRequest().setLimit(500))
        boxes = [plant.geometry().boundingBox() for plant in sample]
        if not boxes:
            return None
        width = median(box.width() for box in boxes)
        height = median(box.height() for box in boxes)
        return QgsGeometry.fromRect(QgsRectangle.fromCenterAndSize(centre, width, height))

    def add(self, shape: QgsGeometry) -> int:
        """Add a plant, with the next plant_id if those are integers. Returns its feature id."""
        feature = QgsVectorLayerUtils.createFeature(self.layer, shape)
        if (index := self.layer.fields().lookupField("plant_id")) >= 0:
            last = _known(self.layer.maximumValue(index))
            feature[index] = last + 1 if isinstance(last, int) else None
        (feature,) = QgsVectorLayerUtils.makeFeatureCompatible(feature, self.layer)
        self.layer.beginEditCommand("Add plant")
        self.layer.addFeature(feature)
        self.layer.endEditCommand()
        self.layer.triggerRepaint()
        return int(feature.id())

    def delete(self, plant: int) -> None:
        """Delete `plant` as one step to undo, and note where it stood."""
        self.note_deleted(self.layer.getFeature(plant).geometry().boundingBox().center())
        self.layer.beginEditCommand("Delete plant")
        self.layer.deleteFeature(plant)
        self.layer.endEditCommand()
        self.layer.triggerRepaint()

    def note_deleted(self, place: QgsPointXY) -> None:
        """Record `place` in the project, so that finding the plants again leaves it empty."""
        earlier = self.layer.customProperty(_DELETED) or ""
        self.layer.setCustomProperty(_DELETED, f"{earlier} {place.x()},{place.y()}")

    def deleted(self) -> list[QgsPointXY]:
        """Where plants were deleted, in the layer's CRS, even if that was undone since."""
        places = (self.layer.customProperty(_DELETED) or "").split()
        return [QgsPointXY(*map(float, place.split(","))) for place in places]

    def outlines(self) -> QgsVectorLayer:
        """A copy for the algorithms, with only what they need and each plant's id."""
        copy = QgsVectorLayer("MultiPolygon", "plants", "memory")
        copy.setCrs(self.layer.crs())
        names = self.layer.fields().names()
        kept = [LABEL, PICK]
        kept += [name for name in ("plant_id", "plot", "row", "plant") if name in names]
        kinds = {KEY: "long"} | dict.fromkeys(kept, "string")
        copy.dataProvider().addAttributes(fields(**kinds))
        features = []
        for plant in self.layer.getFeatures():
            values = (self.value(plant, name) for name in kept)
            texts = [None if value is None else str(value) for value in values]
            feature = QgsFeature()
            feature.setAttributes([plant.id(), *texts])
            feature.setGeometry(plant.geometry())
            features.append(feature)
        copy.dataProvider().addFeatures(features)
        copy.updateFields()
        return copy

    def take_verdicts(self, classified: QgsVectorLayer) -> None:
        """Copy the verdicts that were given to `outlines`, and their colours."""
        suffix = self.suffix
        names = classified.fields().names()
        # Probabilities are rewritten only where the layer has them, so that none goes stale.
        own = self.layer.fields().names()
        copied = [*_VERDICTS, *(n for n in names if n.startswith("p_") and n + suffix in own)]
        kinds = zip(_VERDICTS, ("string", "double", "integer"))
        self.edit(*fields(**{name + suffix: kind for name, kind in kinds}))
        self.save()
        provider = self.layer.dataProvider()
        indices = {name: provider.fields().lookupField(name + suffix) for name in copied}
        changes = {}
        for plant in classified.getFeatures():
            changes[plant[KEY]] = {indices[name]: plant[name] for name in copied}
        if -1 in indices.values() or not provider.changeAttributeValues(changes):
            raise Refusal(f"{self.layer.name()} cannot take the verdicts. Save it as a GeoPackage.")
        self.layer.reload()
        # Outlines only, so that the plants can still be judged by eye.
        categories = [
            QgsRendererCategory(one.value(), outline(one.symbol().color().name()), one.label())
            for one in classified.renderer().categories()
        ]
        self.layer.setRenderer(QgsCategorizedSymbolRenderer("health" + suffix, categories))
        self.layer.triggerRepaint()


def outline(colour: str) -> QgsFillSymbol:
    """A polygon symbol that draws only the outline, in `colour`."""
    return QgsFillSymbol.createSimple(
        {"style": "no", "outline_color": colour, "outline_width": "0.5"}
    )
