"""An ordinary layer of plants, as the panel labels it and writes verdicts into it."""

from __future__ import annotations

import random
import re
from collections import Counter
from itertools import chain, count
from statistics import median
from typing import Any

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


def fields(**kinds: str) -> list[QgsField]:
    """By type name, because QgsField takes a QVariant type in QGIS 3.34 and a QMetaType in 4."""
    described = "&".join(f"field={name}:{kind}" for name, kind in kinds.items())
    return list(QgsVectorLayer(f"None?{described}", "", "memory").fields())


def _known(value: Any) -> Any:
    return None if QgsVariantUtils.isNull(value) or value == "" else value


class PlantLayer:
    def __init__(self, layer: QgsVectorLayer) -> None:
        self.layer = layer

    @property
    def suffix(self) -> str:
        """Of the columns that hold the latest verdicts, or else of those that will.

        A surveyor's own health and confidence are never taken for them.
        """
        names = [name.lower() for name in self.layer.fields().names()]
        written = self._verdict_suffixes()
        suffixes = chain(["", "_pred"], (f"_pred{number}" for number in count(2)))
        unused = (s for s in suffixes if not any(name + s in names for name in _VERDICTS))
        return written[-1] if written else next(unused)

    def _verdict_suffixes(self) -> list[str]:
        names = self.layer.fields().names()
        found = [m[1] for name in names if (m := re.fullmatch(r"confidence(|_pred\d*)", name))]
        # A classifier writes unfamiliar beside them, and a detector writes score.
        return [s for s in found if "unfamiliar" + s in names or (not s and "score" in names)]

    def verdict_columns(self) -> set[str]:
        names = self.layer.fields().names()
        suffixes = self._verdict_suffixes()
        chances = {name for name in names if suffixes and name.startswith("p_")}
        return chances | {name + suffix for name in _VERDICTS for suffix in suffixes}

    def value(self, feature: QgsFeature, name: str) -> Any:
        index = self.layer.fields().lookupField(name)
        return _known(feature[index]) if index >= 0 else None

    def column(self, name: str) -> dict[int, Any]:
        """Each plant's value, by its id."""
        index = self.layer.fields().lookupField(name)
        request = QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry)
        request.setSubsetOfAttributes([index] * (index >= 0))
        return {
            f.id(): _known(f[index]) if index >= 0 else None
            for f in self.layer.getFeatures(request)
        }

    def has_verdicts(self) -> bool:
        return bool(self._verdict_suffixes())

    def counts(self) -> Counter[str]:
        return Counter(str(label) for label in self.column(LABEL).values() if label is not None)

    def edit(self, *needed: QgsField) -> None:
        """Start editing, with these columns in place."""
        if not (self.layer.isEditable() or self.layer.startEditing()):
            raise Refusal(f"{self.layer.name()} cannot be edited. Save it as a GeoPackage.")
        missing = [field for field in needed if self.layer.fields().lookupField(field.name()) < 0]
        if missing:
            if not all(map(self.layer.addAttribute, missing)):
                raise Refusal(f"{self.layer.name()} takes no new columns. Save it as a GeoPackage.")
            self.save()  # so that undoing a label never takes the columns away
            self.layer.startEditing()

    def save(self) -> None:
        if self.layer.isEditable() and not self.layer.commitChanges():
            raise Refusal(
                f"{self.layer.name()} could not be saved. {' '.join(self.layer.commitErrors())}"
            )

    def queue(self) -> list[tuple[int, str]]:
        """Unlabelled plants with why each is shown: the least certain first, and some at random.

        Only the random ones tell how often the classifier is wrong.
        """
        drawn = [plant for plant, label in self.column(LABEL).items() if label is None]
        random.SystemRandom().shuffle(drawn)
        confidence = self.column("confidence" + self.suffix)
        doubtful = sorted(
            (p for p in drawn if confidence[p] is not None), key=confidence.__getitem__
        )
        sources = {"random": iter(drawn), "doubtful": iter(doubtful)}
        order = dict[int, str]()
        while len(order) < len(drawn):
            wanted = "doubtful" if (len(order) + 1) % _RANDOM_EVERY else "random"
            for why in (wanted, "random"):
                if (plant := next((p for p in sources[why] if p not in order), None)) is not None:
                    order[plant] = why
                    break
        return list(order.items())

    def set_label(self, plant: int, label: str, why: str) -> None:
        self.layer.beginEditCommand(f"Label {label}")
        self.set_values(plant, {LABEL: label, PICK: why})
        self.layer.endEditCommand()
        self.layer.triggerRepaint()

    def set_values(self, plant: int, values: dict[str, Any]) -> None:
        for name, value in values.items():
            self.layer.changeAttributeValue(plant, self.layer.fields().lookupField(name), value)

    def at(self, point: Any) -> int | None:
        spot = QgsGeometry.fromPointXY(point)
        near = self.layer.getFeatures(QgsFeatureRequest(spot.boundingBox()))
        hits = [(f.geometry().area(), f.id()) for f in near if f.geometry().intersects(spot)]
        return int(min(hits)[1]) if hits else None

    def typical_box(self, centre: Any) -> QgsGeometry | None:
        boxes = [
            f.geometry().boundingBox()
            for f in self.layer.getFeatures(QgsFeatureRequest().setLimit(500))
        ]
        if not boxes:
            return None
        width = median(box.width() for box in boxes)
        height = median(box.height() for box in boxes)
        return QgsGeometry.fromRect(QgsRectangle.fromCenterAndSize(centre, width, height))

    def add(self, shape: QgsGeometry) -> int:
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
        self.note_deleted(self.layer.getFeature(plant).geometry().boundingBox().center())
        self.layer.beginEditCommand("Delete plant")
        self.layer.deleteFeature(plant)
        self.layer.endEditCommand()
        self.layer.triggerRepaint()

    def note_deleted(self, place: QgsPointXY) -> None:
        """In the project, so that finding the plants again does not bring it back."""
        earlier = self.layer.customProperty(_DELETED) or ""
        self.layer.setCustomProperty(_DELETED, f"{earlier} {place.x()},{place.y()}")

    def deleted(self) -> list[QgsPointXY]:
        places = (self.layer.customProperty(_DELETED) or "").split()
        return [QgsPointXY(*map(float, place.split(","))) for place in places]

    def outlines(self) -> QgsVectorLayer:
        """A copy for the algorithms, with only what they need and each plant's id."""
        copy = QgsVectorLayer("MultiPolygon", "plants", "memory")
        copy.setCrs(self.layer.crs())
        kept = [LABEL, PICK, "plant_id", "plot", "row", "plant"]
        kept = [
            name for name in kept if name in (LABEL, PICK) or name in self.layer.fields().names()
        ]
        copy.dataProvider().addAttributes(fields(**{KEY: "long"}, **dict.fromkeys(kept, "string")))
        features = []
        for plant in self.layer.getFeatures():
            features.append(feature := QgsFeature())
            values = (self.value(plant, name) for name in kept)
            feature.setAttributes([plant.id(), *(v if v is None else str(v) for v in values)])
            feature.setGeometry(plant.geometry())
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
        places = {
            name: self.layer.dataProvider().fields().lookupField(name + suffix) for name in copied
        }
        changes = {f[KEY]: {places[n]: f[n] for n in copied} for f in classified.getFeatures()}
        if -1 in places.values() or not self.layer.dataProvider().changeAttributeValues(changes):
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
    return QgsFillSymbol.createSimple(
        {"style": "no", "outline_color": colour, "outline_width": "0.5"}
    )
