"""Acts as a user inside the QGIS desktop: installs the ZIP, follows the tutorial, tries dialogs.

desktop.py starts it, with ORDERS. Given a `detector`, it trains only briefly and then uses that.
"""

import json
import os
import sys
import time
import traceback
from pathlib import Path

import processing
import pyplugin_installer
import qgis.utils
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingContext,
    QgsProject,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop, QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction, QApplication, QDockWidget, QMessageBox, QTextEdit

ORDERS, seen = json.loads(os.environ["ORDERS"]), {"said": {}}
FOLDER, iface, project = Path(ORDERS["folder"]), qgis.utils.iface, QgsProject.instance()
window, canvas, registry = (
    iface.mainWindow(),
    iface.mapCanvas(),
    QgsApplication.processingRegistry(),
)
LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


def pause(seconds):
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def wait(done):
    """Returns the longest that the window went unanswered."""
    longest, deadline = 0, time.monotonic() + ORDERS.get("patience", 180)
    while not done():
        before = time.monotonic()
        assert before < deadline, "waited too long"
        pause(0.05)
        longest = max(longest, time.monotonic() - before)
    return longest


def picture(name, widget=window):
    if name and (folder := ORDERS.get("pictures")):
        iface.messageBar().clearWidgets()
        pause(0.6)
        wait(lambda: not canvas.isDrawing())
        pause(0.3)
        Path(folder).mkdir(exist_ok=True)
        widget.grab().save(f"{folder}/{name}.jpg", quality=80)


def install():
    before = set(sys.modules)
    pyplugin_installer.instance().installFromZipFile(ORDERS["zip"])
    imported = {name.partition(".")[0] for name in set(sys.modules) - before}
    seen["third party"] = sorted(imported - {*sys.stdlib_module_names, "phytoscope", "qgis"})
    qgis.utils.unloadPlugin("phytoscope")
    started = time.perf_counter()
    assert qgis.utils.loadPlugin("phytoscope") and qgis.utils.startPlugin("phytoscope")
    seen["start"] = time.perf_counter() - started
    seen["algorithms"] = [one.name() for one in registry.providerById("phytoscope").algorithms()]


def run_dialog(dialog, name, flawless=True):
    dialog.show()
    picture(name, dialog)
    ended = []
    dialog.algorithmFinished.connect(lambda *outcome: ended.append(outcome))
    QTest.mouseClick(dialog.runButton(), LEFT)
    pause(0.3)
    wait(lambda: ended or dialog.cancelButton().isEnabled() is False)
    pause(1)
    log = dialog.findChild(QTextEdit, "txtLog").toPlainText()
    assert (ended and ended[0][0]) if flawless else "Execution completed" in log, log
    dialog.close()
    return ended and ended[0][1]


def click(panel, text, expect_next=None):
    assert panel.buttons[text].isVisible() and panel.buttons[text].isEnabled(), text
    panel.buttons[text].click()
    finish(panel, text)
    assert not expect_next or panel.advice.text() == f"Next: {expect_next}", panel.advice.text()


def finish(panel, text):
    seen["unanswered"] = max(seen.get("unanswered", 0), wait(lambda: panel.runner.job is None))
    seen["said"][text] = panel.runner.message.text()
    assert not panel.runner.failed, seen["said"][text]


def key(name):
    window.activateWindow()
    pause(0.05)
    QTest.keyClick(canvas, name)
    pause(0.2)  # a shortcut presses its button visibly, for a tenth of a second


def mouse(button, point, drag=0):
    at = canvas.getCoordinateTransform().transform(point).toQPointF().toPoint()
    QTest.mousePress(canvas.viewport(), button, pos=at - QPoint(drag, drag))
    QTest.mouseRelease(canvas.viewport(), button, pos=at + QPoint(drag, drag))


def look_at(layer, metres):
    canvas.setExtent(QgsRectangle.fromCenterAndSize(layer.extent().center(), metres, metres))
    canvas.refresh()


def label(panel, field, count):
    """By key, as the truth of the simulation has it."""
    truth, page = QgsVectorLayer(str(field / "true_plants.gpkg")), panel.labelling
    for _ in range(count):
        centre = page.plants.layer.getFeature(page.queue[page.place][0]).geometry().centroid()
        nearest = min(truth.getFeatures(), key=lambda f: f.geometry().centroid().distance(centre))
        key("1" if nearest["health"] == "healthy" else "2")


def tutorial():
    next(a for a in window.findChildren(QAction) if a.text() == "Show panel").trigger()
    panel = window.findChild(QDockWidget, "PhytoscopePanel")
    chosen, page = panel.choices, panel.labelling
    click(panel, "Load example field", "Train detector")
    field = Path(chosen.imagery.currentLayer().source()).parent
    picture("example")

    panel.buttons["Train detector"].click()
    wait(lambda: panel.runner.bar.value() > 0)
    started = time.monotonic()
    panel.runner.stop.click()
    wait(lambda: panel.runner.job is None)
    seen["cancel"] = time.monotonic() - started

    if ORDERS.get("detector"):
        chosen.minutes.setValue(0.1)
    texts = set()
    panel.buttons["Train detector"].click()
    wait(lambda: texts.add(panel.runner.message.text()) or panel.runner.job is None)
    finish(panel, "Train detector")
    seen["time left"] = sorted(text for text in texts if text.endswith(" left"))
    chosen.detector.setFilePath(ORDERS.get("detector") or chosen.detector.filePath())
    look_at(chosen.imagery.currentLayer(), 8)
    click(panel, "Try on this view", "Find all plants")
    picture("trial")
    click(panel, "Find all plants", "Train and classify")
    click(panel, "Train and classify", "Map disease")

    click(panel, "Label plants")
    plants = chosen.plants.currentLayer()
    confidences = page.plants.column("confidence")
    seen["least certain first"] = confidences[page.queue[0][0]] == min(confidences.values())
    picture("labelling")
    page.view.activated.emit(page.view.setCurrentIndex(1) or 1)
    seen["false colour"] = chosen.imagery.currentLayer().renderer().usesBands()
    page.view.activated.emit(page.view.setCurrentIndex(0) or 0)
    first, seen["plants"] = page.queue[0][0], [plants.featureCount()]
    key("2")
    seen["labels"] = [plants.getFeature(first)["label"], page.place]
    key("u")
    seen["labels"] += [len(page.plants.counts()), page.place]
    label(panel, field, 10)
    centre = plants.getFeature(page.queue[page.place][0]).geometry().centroid().asPoint()
    for act in (lambda: mouse(RIGHT, centre), lambda: key("u"), lambda: mouse(RIGHT, centre)):
        act()
        seen["plants"].append(plants.featureCount())
    canvas.setCenter(centre)
    mouse(LEFT, centre)
    seen["plants"].append(plants.featureCount())
    label(panel, field, 1)
    key("r")
    finish(panel, "Retrain")
    saved = list(QgsVectorLayer(plants.source()).getFeatures())
    seen["saved"] = [sum(bool(f[name]) for f in saved) for name in ("label", "health")]
    seen["picks"] = sorted(f["pick"] for f in saved if f["pick"])
    page.done.click()
    click(panel, "Map disease", "Open report")
    picture("map")
    summary = project.mapLayer(chosen.summary.text())
    truth = QgsVectorLayer(str(field / "true_plots.gpkg"))
    errors = [
        abs(a["incidence"] - b["incidence"])
        for a, b in zip(summary.getFeatures(), truth.getFeatures(), strict=True)
    ]
    seen["incidence error"], seen["history"] = (
        sum(errors) / len(errors),
        summary.metadata().abstract(),
    )

    chosen.boxes.setLayer(None)
    click(panel, "Mark plants")
    mouse(LEFT, canvas.center(), drag=9)
    mouse(LEFT, chosen.plots.currentLayer().getFeature(1).geometry().centroid().asPoint())
    page.done.click()
    seen["marked"] = QgsVectorLayer(chosen.boxes.currentLayer().source()).featureCount()
    project.write(str(FOLDER / "project.qgz"))
    project.clear()
    project.read(str(FOLDER / "project.qgz"))
    seen["reopened"] = panel.advice.text()
    return chosen


def dialogs(chosen):
    given = {"INPUT": chosen.plants.currentLayer(), "PLOTS": chosen.plots.currentLayer()}
    before = set(project.mapLayers())
    seen["dialog"] = run_dialog(
        processing.createAlgorithmDialog("phytoscope:plotsummary", given), "dialog"
    )["PLANTS"]
    seen["loaded"] = [
        project.mapLayer(k).renderer().type() for k in set(project.mapLayers()) - before
    ]


def batch(chosen):
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    dialog = BatchAlgorithmDialog(
        registry.createAlgorithmById("phytoscope:vegetationindices"), window
    )
    dialog.show()
    table, mosaic = dialog.mainWidget(), chosen.imagery.currentLayer().source()
    table.addRow(1)
    for row, index in zip(table.wrappers, ("ndvi", "ndre"), strict=True):
        for name, value in (("INPUT", [mosaic]), ("INDICES", index)):
            row[table.parameter_to_column[name]].setParameterValue(value, QgsProcessingContext())
    for row, index in enumerate(("ndvi", "ndre"), 1):
        cell = table.tblParameters.cellWidget(row, table.parameter_to_column["OUTPUT"])
        cell.setValue(str(FOLDER / f"{index}.tif"))
    QTest.mouseClick(dialog.runButton(), LEFT)
    wait(
        lambda: (
            dialog.runButton().isEnabled() and not QgsApplication.taskManager().countActiveTasks()
        )
    )
    seen["batch"] = sorted(file.name for file in FOLDER.glob("nd*.tif"))
    dialog.close()


def modeler(chosen):
    from processing.modeler.ModelerDialog import ModelerDialog

    designer = ModelerDialog.create()
    designer.loadModel(registry.algorithmById("phytoscope:mapdisease").sourceFilePath())
    given = {
        "INPUT": [chosen.imagery.currentLayer().source()],
        "DETECTOR": chosen.detector.filePath(),
        "CLASSIFIER": chosen.classifier.filePath(),
        "PLOTS": chosen.plots.currentLayer().source(),
    }
    if "set up" in ORDERS:
        before = len(project.mapLayers())
        run_dialog(processing.createAlgorithmDialog("phytoscope:mapdisease", given), None)
        assert len(project.mapLayers()) == before + 2
    designer.model().setDesignerParameterValues(given)
    designer.resize(1300, 900)
    designer.show()
    designer.findChild(QAction, "mActionZoomToItems").trigger()
    picture("modeler", designer)
    before = set(project.mapLayers())

    def press_run():  # the designer's dialog is modal
        (dialog,) = [
            w for w in QApplication.topLevelWidgets() if w.isVisible() and hasattr(w, "runButton")
        ]
        # QGIS 3.34's designer complains of any model's report, which is not a layer.
        attempt(lambda: run_dialog(dialog, None, flawless=Qgis.versionInt() >= 33600))

    QTimer.singleShot(500, press_run)
    designer.findChild(QAction, "mActionRun").trigger()
    wait(lambda: set(project.mapLayers()) - before)
    seen["modeler"] = sorted(
        project.mapLayer(k).featureCount() for k in set(project.mapLayers()) - before
    )


def main():
    window.resize(1500, 940)
    for name in ("Browser", "ProcessingToolbox"):
        window.findChild(QDockWidget, name).hide()
    window.resizeDocks([window.findChild(QDockWidget, "Layers")], [230], Qt.Orientation.Horizontal)
    install()
    if given := ORDERS.get("set up"):
        dialog = processing.createAlgorithmDialog("phytoscope:installenvironment", given)
        seen["installed"] = run_dialog(dialog, None)
    chosen = tutorial()
    for part in (dialogs, batch, modeler):
        part(chosen)
    end()


def attempt(act):
    try:
        act()
    except BaseException:
        fail(*sys.exc_info())


def fail(*exception, **_):
    seen["error"] = "".join(traceback.format_exception(*exception[:3]))
    window.grab().save(str(FOLDER / "error.png"))
    end()


def end():
    (FOLDER / "seen.json").write_text(json.dumps(seen))
    os._exit(0)


def watch():
    if isinstance(box := QApplication.activeModalWidget(), QMessageBox):
        fail(RuntimeError, RuntimeError(box.text()), None)


(watchdog := QTimer(timeout=watch)).start(500)
sys.excepthook = qgis.utils.showException = fail  # QGIS's own would wait for a click
QTimer.singleShot(500, lambda: attempt(main))
