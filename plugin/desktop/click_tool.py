"""The map tool of labelling: it reports clicks and dragged boxes in a layer's coordinates."""

from __future__ import annotations

from qgis.core import Qgis, QgsGeometry, QgsVectorLayer
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import QPoint, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor

_LEAST_DRAG = 6  # pixels


def outline_band(canvas: QgsMapCanvas, colour: str) -> QgsRubberBand:
    """An empty rubber band on `canvas`, which draws polygons in `colour` with no fill."""
    band = QgsRubberBand(canvas, Qgis.GeometryType.Polygon)
    band.setStrokeColor(QColor(colour))
    band.setFillColor(QColor(0, 0, 0, 0))
    band.setWidth(3)
    return band


class ClickTool(QgsMapTool):  # type: ignore[misc]
    """Emits a point for a click and a polygon for a drag, in the coordinates of `layer`."""

    clicked = pyqtSignal(object)
    right_clicked = pyqtSignal(object)
    dragged = pyqtSignal(object)

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.layer: QgsVectorLayer | None = None
        self.start: QPoint | None = None
        self.band = outline_band(canvas, "white")
        self.setCursor(Qt.CursorShape.CrossCursor)

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        self.start = event.pixelPoint() if event.button() == Qt.MouseButton.LeftButton else None

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self.start is not None:
            self.band.setToGeometry(self._box(self.start, event.pixelPoint()), self.layer)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        start = self.start
        end = event.pixelPoint()
        self.start = None
        self.band.reset(Qgis.GeometryType.Polygon)
        if event.button() == Qt.MouseButton.RightButton:
            self.right_clicked.emit(self.toLayerCoordinates(self.layer, end))
        elif start is not None:
            shorter_side = min(abs(end.x() - start.x()), abs(end.y() - start.y()))
            if shorter_side < _LEAST_DRAG:
                self.clicked.emit(self.toLayerCoordinates(self.layer, end))
            else:
                self.dragged.emit(self._box(start, end))

    def _box(self, start: QPoint, end: QPoint) -> QgsGeometry:
        """Upright on the screen, so that it follows the rows when the map is rotated."""
        corners = start, QPoint(end.x(), start.y()), end, QPoint(start.x(), end.y()), start
        ring = [self.toLayerCoordinates(self.layer, corner) for corner in corners]
        return QgsGeometry.fromPolygonXY([ring])
