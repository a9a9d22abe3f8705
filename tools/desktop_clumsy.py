"""Acts as a user who presses every button at the wrong time, and then maps a second flight."""

import gc
import shutil
from pathlib import Path

import qgis.utils
from desktop_hands import (
    FOLDER,
    LEFT,
    ORDERS,
    RIGHT,
    act_as,
    canvas,
    click,
    key,
    look_at,
    mouse,
    pause,
    picture,
    project,
    seen,
    show_panel,
    wait,
    window,
)
from qgis.core import QgsField, QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, QTimer, QUrl, QVariant, pyqtSlot
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QApplication

FIELD = Path(ORDERS["field"])
LATER = Path(ORDERS["later"])
seen.update(pressed={}, dialogs=[], opened=[], stopped=[])


class Browser(QObject):
    @pyqtSlot(QUrl)
    def show(self, url):
        seen["opened"].append(url.toLocalFile())


def close_dialogs():
    for widget in QApplication.topLevelWidgets():
        if widget.isVisible() and hasattr(widget, "runButton"):
            seen["dialogs"].append(widget.windowTitle())
            widget.reject()


def added(file):
    kind = QgsRasterLayer if file.suffix == ".tif" else QgsVectorLayer
    return project.addMapLayer(kind(str(file), file.stem))


def press(panel, text):
    """The panel's answer, whether or not the button could do its job."""
    panel.buttons[text].click()
    gc.collect()  # whatever the task needs must be held by more than luck
    wait(lambda: panel.runner.job is None)
    answer = panel.runner.message.text()
    page = panel.labelling
    if page.isVisible():
        for button in (*page.keys[:2], page.undo_button, page.done):
            button.click()
    return answer


def press_all(panel, state):
    backwards = [text for text in reversed(panel.buttons) if text != "Load example field"]
    seen["pressed"][state] = {text: press(panel, text) for text in backwards}


def choose_field(panel):
    chosen = panel.choices
    chosen.imagery.setLayer(mosaic := added(FIELD / "orthomosaic.tif"))
    chosen.plots.setLayer(added(FIELD / "plots.gpkg"))
    chosen.survey.setLayer(added(FIELD / "survey.gpkg"))
    chosen.detector.setFilePath(ORDERS["detector"])
    chosen.classifier.setFilePath(ORDERS["classifier"])
    canvas.setDestinationCrs(mosaic.crs())
    look_at(mosaic, 6)


def with_too_little(panel):
    press_all(panel, "empty")
    panel.choices.imagery.setLayer(added(FIELD / "orthomosaic.tif"))
    press_all(panel, "mosaic alone")
    panel.choices.scale.setText("a lot")
    seen["bad scale"] = press(panel, "Check imagery")
    project.clear()


def work_in(layer):
    plants = list(layer.getFeatures())

    def place(plant):
        return plant.geometry().centroid().asWkt(2)

    return {
        "count": len(plants),
        "labels": sorted([place(plant), plant["label"]] for plant in plants if plant["label"]),
        "added": [place(plant) for plant in plants if not plant["score"]],
        "notes": [plant["note"] for plant in plants if plant["note"]],
    }


def finding_again(panel):
    chosen = panel.choices
    page = panel.labelling
    for text in ("Check imagery", "Find all plants", "Label plants"):
        click(panel, text)
    plants = chosen.plants.currentLayer()
    for name in "122":
        key(name)
    unlabelled = (plants.getFeature(plant) for plant, _ in page.queue[page.place :])
    for undone in (False, True):
        canvas.setCenter(next(unlabelled).geometry().centroid().asPoint())
        mouse(RIGHT, canvas.center())
        if undone:
            key("u")
    bare = canvas.center()
    bare.setX(plants.extent().xMinimum() - 0.6)
    canvas.setCenter(bare)
    mouse(LEFT, bare, drag=30)
    key("2")
    page.done.click()
    plants.startEditing()  # and left unsaved
    plants.addAttribute(QgsField("note", QVariant.String))
    plants.changeAttributeValue(
        next(unlabelled).id(), plants.fields().indexOf("note"), "by the gate"
    )
    before = work_in(plants)
    click(panel, "Find all plants")
    picture("found again")
    seen["work"] = [before, work_in(QgsVectorLayer(chosen.plants.currentLayer().source()))]


def mapped(panel):
    for text in ("Classify only", "Map disease", "Open report"):
        press(panel, text)
        assert not panel.runner.failed, panel.runner.message.text()
    plots = list(project.mapLayer(panel.choices.summary.text()).getFeatures())
    return sum(plot["diseased"] for plot in plots) / sum(plot["plants"] for plot in plots)


def second_flight(panel):
    chosen = panel.choices
    seen["incidence"] = [mapped(panel)]
    first = chosen.plants.currentLayer()
    verdicts = [[plant["health"] for plant in first.getFeatures()]]
    chosen.imagery.setLayer(added(LATER / "orthomosaic.tif"))
    click(panel, "Check imagery")
    seen["next"] = panel.advice.text()
    buttons = "Classify only", "Train and classify", "Label plants", "Map disease"
    seen["too early"] = {text: press(panel, text) for text in buttons}
    picture("too early")
    click(panel, "Find all plants", "Classify only")
    seen["second flight's labels"] = chosen.plants.currentLayer().fields().names().count("label")
    seen["incidence"].append(mapped(panel))
    picture("second flight")
    seen["first flight's verdicts"] = [*verdicts, [p["health"] for p in first.getFeatures()]]


def own_columns(panel):
    layer = added(Path(shutil.copy(LATER / "true_plants.gpkg", FOLDER / "plants.gpkg")))
    layer.startEditing()
    layer.addAttribute(QgsField("confidence", QVariant.Double))
    for plant in layer.getFeatures():
        for name, value in (("health", "mine"), ("confidence", 0.25)):
            layer.changeAttributeValue(plant.id(), layer.fields().indexOf(name), value)
    panel.choices.plants.setLayer(layer)
    click(panel, "Classify only")
    own = [list(layer.uniqueValues(layer.fields().indexOf(n))) for n in ("health", "confidence")]
    seen["own columns"] = [*own, all(plant["health_pred"] for plant in layer.getFeatures())]


def taking_away(panel):
    chosen = panel.choices
    panel.buttons["Classify only"].click()
    project.removeMapLayer(chosen.plants.currentLayer())
    wait(lambda: panel.runner.job is None)
    seen["stopped"].append(panel.runner.message.text())
    chosen.plants.setLayer(project.mapLayersByName("Plants")[-1])
    press(panel, "Mark plants")
    panel.buttons["Mark plants"].click()
    project.removeAllMapLayers()
    boxes = chosen.imagery, chosen.boxes, chosen.plants, chosen.plots, chosen.survey
    seen["chosen after removal"] = [box.currentText() for box in boxes if box.currentText()]
    press_all(panel, "layers removed")

    choose_field(panel)
    panel.buttons["Find all plants"].click()
    project.clear()
    wait(lambda: panel.runner.job is None)
    seen["stopped"].append(panel.runner.message.text())

    choose_field(panel)
    panel.buttons["Find all plants"].click()
    pause(0.5)
    assert panel.runner.job and qgis.utils.unloadPlugin("phytoscope")
    gc.collect()
    pause(1)
    project.clear()
    assert qgis.utils.loadPlugin("phytoscope") and qgis.utils.startPlugin("phytoscope")
    assert show_panel() is not panel
    seen["stopped"].append(show_panel().advice.text())


def files_missing(panel):
    choose_field(panel)
    panel.choices.plants.setLayer(added(FIELD / "true_plants.gpkg"))
    panel.choices.report.setText(str(FIELD / "report.html"))
    for layer in project.mapLayers().values():
        layer.setDataSource(
            str(FIELD / "gone" / Path(layer.source()).name), layer.name(), layer.providerType()
        )
    press_all(panel, "files missing")


def main():
    browser = Browser(window)
    QDesktopServices.setUrlHandler("file", browser, "show")
    QTimer(window, timeout=close_dialogs).start(200)
    panel = show_panel()
    seen["buttons"] = list(panel.buttons)
    with_too_little(panel)
    choose_field(panel)
    for part in (finding_again, second_flight, own_columns, taking_away):
        part(panel)
    files_missing(show_panel())


act_as(main)
