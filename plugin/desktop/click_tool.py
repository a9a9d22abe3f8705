"""The map tool of labelling: it reports clicks and dragged boxes in a layer's coordinates."""

from __future__ import annotations

from typing import Any

from qgis.core import Qgis, QgsGeometry
from qgis.gui import QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import QPoint, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor

_LEAST_DRAG = 6  # pixels


def outline_band(canvas: Any, colour: str) -> QgsRubberBand:
    band = QgsRubberBand(canvas, Qgis.GeometryType.Polygon)
    band.setStrokeColor(QColor(colour))
    band.setFillColor(QColor(0, 0, 0, 0))
    band.setWidth(3)
    return band


class ClickTool(QgsMapTool):  # type: ignore[misc]
    clicked = pyqtSignal(object)
    right_clicked = pyqtSignal(object)
    dragged = pyqtSignal(object)

    def __init__(self, canvas: Any) -> None:
        super().__init__(canvas)
        self.layer: Any = None
        self.start: QPoint | None = None
        self.band = outline_band(canvas, "white")
        self.setCursor(Qt.CursorShape.CrossCursor)

    def canvasPressEvent(self, event: Any) -> None:
        self.start = event.pixelPoint() if event.button() == Qt.MouseButton.LeftButton else None

    def canvasMoveEvent(self, event: Any) -> None:
        if self.start is not None:
            self.band.setToGeometry(self._box(self.start, event.pixelPoint()), self.layer)

    def canvasReleaseEvent(self, event: Any) -> None:
        start = self.start
        end = event.pixelPoint()
        self.start = None
        self.band.reset(Qgis.GeometryType.Polygon)
        if event.button() == Qt.MouseButton.RightButton:
            self.right_clicked.emit(self.toLayerCoordinates(self.layer, end))
        elif (
            start is not None
            and min(abs(end.x() - start.x()), abs(end.y() - start.y())) < _LEAST_DRAG
        ):
            self.clicked.emit(self.toLayerCoordinates(self.layer, end))
        elif start is not None:
            self.dragged.emit(self._box(start, end))

    def _box(self, start: QPoint, end: QPoint) -> QgsGeometry:
        """Upright on the screen, so that it follows the rows when the map is rotated."""
        corners = start, QPoint(end.x(), start.y()), end, QPoint(start.x(), end.y()), start
        return QgsGeometry.fromPolygonXY(
            [[self.toLayerCoordinates(self.layer, c) for c in corners]]
        )
