"""What a user's hands and eyes do inside the QGIS desktop. desktop.py gives the ORDERS."""

import json
import os
import sys
import time
import traceback
from pathlib import Path

import pyplugin_installer
import qgis.utils
from qgis.core import (
    QgsApplication,
    QgsProject,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop, QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction, QApplication, QDockWidget, QMessageBox, QTextEdit

ORDERS = json.loads(os.environ["ORDERS"])
seen = {"said": {}}
FOLDER = Path(ORDERS["folder"])
iface = qgis.utils.iface
project = QgsProject.instance()
window = iface.mainWindow()
canvas = iface.mapCanvas()
registry = QgsApplication.processingRegistry()
LEFT = Qt.MouseButton.LeftButton
RIGHT = Qt.MouseButton.RightButton


def pause(seconds):
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def wait(done):
    """Returns the longest that the window went unanswered."""
    longest = 0
    deadline = time.monotonic() + ORDERS.get("patience", 180)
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
    truth = QgsVectorLayer(str(field / "true_plants.gpkg"))
    page = panel.labelling
    for _ in range(count):
        centre = page.plants.layer.getFeature(page.queue[page.place][0]).geometry().centroid()
        nearest = min(truth.getFeatures(), key=lambda f: f.geometry().centroid().distance(centre))
        key("1" if nearest["health"] == "healthy" else "2")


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
    (FOLDER / "seen.json").write_text(json.dumps(seen, default=str))
    os._exit(0)


def watch():
    if isinstance(box := QApplication.activeModalWidget(), QMessageBox):
        fail(RuntimeError, RuntimeError(box.text()), None)


def show_panel():
    next(a for a in window.findChildren(QAction) if a.text() == "Show panel").trigger()
    return window.findChildren(QDockWidget, "PhytoscopePanel")[-1]


def act_as(user):
    """Install the ZIP, run `user`, and leave what was seen in a file."""

    def session():
        window.resize(1500, 940)
        for name in ("Browser", "ProcessingToolbox"):
            window.findChild(QDockWidget, name).hide()
        layers = window.findChild(QDockWidget, "Layers")
        window.resizeDocks([layers], [230], Qt.Orientation.Horizontal)
        install()
        user()
        end()

    QTimer(window, timeout=watch).start(500)
    sys.excepthook = qgis.utils.showException = fail  # QGIS's own would wait for a click
    QTimer.singleShot(500, lambda: attempt(session))
