"""Acts as a user inside the QGIS desktop: follows the tutorial, and tries dialogs.

Given a `detector`, it trains only briefly and then uses that.
"""

import sys
import time
from pathlib import Path

import processing
from desktop_hands import (
    FOLDER,
    LEFT,
    ORDERS,
    RIGHT,
    act_as,
    attempt,
    canvas,
    click,
    finish,
    key,
    label,
    look_at,
    mouse,
    picture,
    project,
    registry,
    run_dialog,
    seen,
    show_panel,
    wait,
    window,
)
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingContext,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction, QApplication


def tutorial():
    panel = show_panel()
    chosen = panel.choices
    page = panel.labelling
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
    first = page.queue[0][0]
    seen["plants"] = [plants.featureCount()]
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
    table = dialog.mainWidget()
    mosaic = chosen.imagery.currentLayer().source()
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
    plugin = Path(sys.modules["phytoscope"].__file__).parent
    designer.loadModel(str(plugin / "resources/workflows/mapdisease.model3"))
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
    if given := ORDERS.get("set up"):
        dialog = processing.createAlgorithmDialog("phytoscope:installenvironment", given)
        seen["installed"] = run_dialog(dialog, None)
    chosen = tutorial()
    for part in (dialogs, batch, modeler):
        part(chosen)


act_as(main)
