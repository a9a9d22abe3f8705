"""The demo's QGIS project, and a picture of its map."""

from pathlib import Path

from qgis.core import (
    QgsApplication,
    QgsLayout,
    QgsLayoutExporter,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemScaleBar,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsReferencedRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QRectF

from phytoscope.plugin.desktop import colours

application = QgsApplication([], False)


def true_colour(mosaic: Path) -> QgsRasterLayer:
    layer = QgsRasterLayer(str(mosaic), "Simulated orthomosaic")
    colours.show(layer, "blue=1,green=2,red=3", "True colour")
    return layer


def write_project(mosaic: Path, results: Path, project_file: Path, picture: Path) -> None:
    application.initQgis()
    project = QgsProject.instance()
    imagery = true_colour(mosaic)
    plots = QgsVectorLayer(f"{results}|layername=plots", "Incidence (simulated)")
    plants = QgsVectorLayer(f"{results}|layername=plants", "Plants")
    project.setCrs(imagery.crs())
    for layer in (imagery, plots, plants):
        project.addMapLayer(layer)
    project.viewSettings().setDefaultViewExtent(
        QgsReferencedRectangle(imagery.extent(), imagery.crs())
    )
    project.write(str(project_file))

    layout = QgsLayout(project)
    layout.initializeDefaults()
    layout.pageCollection().page(0).setPageSize(QgsLayoutSize(300, 125))
    close_up = QgsRectangle.fromCenterAndSize(imagery.extent().center(), 18, 18)
    for left, layers, extent in (
        (3, [plots, imagery], imagery.extent()),
        (125, [plants, imagery], close_up),
    ):
        view = QgsLayoutItemMap(layout)
        bar = QgsLayoutItemScaleBar(layout)
        view.attemptSetSceneRect(QRectF(left, 3, 119, 119))
        view.setLayers(layers)
        view.zoomToExtent(extent)
        bar.setLinkedMap(view)
        bar.applyDefaultSize()
        bar.setBackgroundEnabled(True)
        bar.setPos(left + 1, 108)
        layout.addLayoutItem(view)
        layout.addLayoutItem(bar)
    legend = QgsLayoutItemLegend(layout)
    legend.setAutoUpdateModel(False)
    legend.model().rootGroup().removeLayer(imagery)
    layout.addLayoutItem(legend)
    legend.attemptMove(QgsLayoutPoint(246, 3))
    settings = QgsLayoutExporter.ImageExportSettings()
    settings.dpi = 130
    QgsLayoutExporter(layout).exportToImage(str(picture), settings)
