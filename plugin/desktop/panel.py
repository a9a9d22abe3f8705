"""The panel that leads through the main job, and shows what is done and what is next."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from qgis.core import QgsProject, QgsVectorLayer
from qgis.gui import QgisInterface, QgsDockWidget, QgsMapCanvas
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import (
    QFormLayout,
    QFrame,
    QGroupBox,
    QHBoxLayout,
    QPushButton,
    QScrollArea,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from . import flights, jobs
from .choices import Choices, needed
from .dialogs import open_dialog
from .labelling import Labelling
from .plant_layer import PlantLayer
from .runner import Job, Refusal, Runner, plain_label


class Panel(QgsDockWidget):  # type: ignore[misc]
    """The dock with the four steps from imagery to plots, and the labelling page behind them."""

    def __init__(self, iface: QgisInterface) -> None:
        super().__init__("Phytoscope")
        self.setObjectName("PhytoscopePanel")
        self.iface = iface
        self.choices = Choices()
        self.runner = Runner()
        self.buttons: dict[str, QPushButton] = {}
        self.steps: dict[str, QGroupBox] = {}
        self.labelling = Labelling(iface, self.choices)
        self.pages = QStackedWidget()
        self.advice = plain_label()
        self.advice.setStyleSheet("font-weight: bold")
        scrolled = QScrollArea(
            widgetResizable=True, frameShape=QFrame.Shape.NoFrame, minimumWidth=420
        )
        scrolled.setWidget(self._guide(iface.mapCanvas()))
        self.pages.addWidget(scrolled)
        self.pages.addWidget(self.labelling)
        self.setWidget(QWidget())
        layout = QVBoxLayout(self.widget())
        for widget in (self.advice, self.runner, self.pages):
            layout.addWidget(widget)
        self.labelling.done_asked.connect(lambda: self._try(self._stop_labelling))
        self.labelling.retrain_asked.connect(lambda: self.runner.start(self._retrain()))
        self.runner.busy_changed.connect(self._refresh)
        self.choices.changed.connect(self._refresh)
        self.choices.withdrawn.connect(self.runner.cancel)
        self._refresh()

    def _guide(self, canvas: QgsMapCanvas) -> QWidget:
        page = QWidget()
        chosen = self.choices
        layout = QVBoxLayout(page)
        layout.setContentsMargins(0, 0, 0, 0)
        start = {
            "Set up": lambda: open_dialog("installenvironment"),
            "Load example field": lambda: jobs.load_example(chosen, canvas),
            "Open report": self._open_report,
        }
        layout.addLayout(self._row(start))
        # A row is either buttons by their text, or a label and its widgets.
        steps: dict[str, list[Any]] = {
            "1. Imagery": [
                ("Orthomosaic", chosen.imagery),
                ("Bands", chosen.bands),
                ("100% reflectance", chosen.scale),
                ("Results folder", chosen.folder),
                {"Check imagery": lambda: jobs.check(chosen)},
            ],
            "2. Plants": [
                ("Marked plants", chosen.boxes),
                ("Training time", chosen.minutes),
                {
                    "Mark plants": lambda: self._label(jobs.layer_to_mark(chosen), judging=False),
                    "Train detector": lambda: jobs.train_detector(chosen),
                },
                ("Detector", chosen.detector),
                {
                    "Try on this view": lambda: jobs.find_plants(chosen, canvas),
                    "Find all plants": lambda: jobs.find_plants(chosen),
                },
            ],
            "3. Health": [
                ("Plants", chosen.plants),
                ("Survey, if any", chosen.survey, chosen.survey_field),
                ("Healthy class", chosen.healthy),
                ("Classifier", chosen.classifier),
                {
                    "Label plants": lambda: self._label(
                        jobs.plants_of_this_flight(chosen).layer, judging=True
                    ),
                    "Train and classify": lambda: jobs.train_classifier(chosen),
                    "Classify only": lambda: jobs.classify(chosen),
                },
            ],
            "4. Plots": [
                ("Plots", chosen.plots),
                ("Earlier plants, if any", chosen.earlier),
                {
                    "Plot grid": lambda: open_dialog("plotgrid"),
                    "Map disease": lambda: jobs.map_disease(chosen, canvas),
                },
            ],
        }
        for title, rows in steps.items():
            box = QGroupBox()
            self.steps[title] = box
            form = QFormLayout(box)
            form.setVerticalSpacing(3)
            for row in rows:
                if isinstance(row, dict):
                    form.addRow(self._row(row))
                else:
                    label, *widgets = row
                    form.addRow(label, _beside(widgets))
            layout.addWidget(box)
        layout.addStretch()
        return page

    def _row(self, actions: dict[str, Callable[[], Job | None]]) -> QHBoxLayout:
        for text, action in actions.items():
            self.buttons[text] = QPushButton(text)
            self.buttons[text].clicked.connect(lambda _=False, action=action: self._try(action))
        return _beside([self.buttons[text] for text in actions])

    def _try(self, action: Callable[[], Job | None]) -> None:
        try:
            if job := action():
                self.runner.start(job)
        except (Refusal, OSError) as refusal:
            self.runner.say(str(refusal), failed=True)

    def _next(self) -> tuple[int, str]:
        """How many steps are done, and the button to press next."""
        chosen = self.choices
        mosaic = chosen.imagery.currentLayer()
        layer = chosen.plants.currentLayer()
        if layer is not None and flights.is_of_another_flight(layer, mosaic):
            layer = None
        if not chosen.numbered_bands.text():
            return 0, "Load example field" if mosaic is None else "Check imagery"
        if layer is None and chosen.detector.filePath():
            return 1, "Find all plants"
        if layer is None:
            marked = chosen.boxes.currentLayer()
            has_marks = marked is not None and marked.featureCount() > 0
            return 1, "Train detector" if has_marks else "Mark plants"
        plants = PlantLayer(layer)
        if not plants.has_verdicts():
            if chosen.classifier.filePath():
                return 2, "Classify only"
            labelled = chosen.survey.currentLayer() is not None or len(plants.counts()) > 1
            return 2, "Train and classify" if labelled else "Label plants"
        if QgsProject.instance().mapLayer(chosen.summary.text()) is None:
            return 3, "Plot grid" if chosen.plots.currentLayer() is None else "Map disease"
        return 4, "Open report"

    def _refresh(self, *_: object) -> None:
        done, button = self._next()
        for number, (title, box) in enumerate(self.steps.items()):
            box.setTitle(title + ("  \N{CHECK MARK} done" if number < done else ""))
        for text, widget in self.buttons.items():
            widget.setStyleSheet("font-weight: bold" if text == button else "")
        first = "Choose an orthomosaic, or: " if button == "Load example field" else "Next: "
        self.advice.setText(first + button)
        self.advice.setVisible(self.runner.job is None and not self.pages.currentIndex())
        self.pages.setEnabled(self.runner.job is None)

    def _label(self, layer: QgsVectorLayer | None, *, judging: bool) -> None:
        self.labelling.begin(needed(layer, "Find the plants first."), judging=judging)
        summary = QgsProject.instance().mapLayer(self.choices.summary.text())
        # Plots would hide the plants.
        for other in (summary, self.choices.plots.currentLayer(), layer):
            jobs.set_shown(other, shown=other is layer)
        self.pages.setCurrentIndex(1)
        self.runner.say("")
        self._refresh()

    def _stop_labelling(self) -> None:
        self.labelling.end()
        self.pages.setCurrentIndex(0)
        self._refresh()

    def _retrain(self) -> Job:
        self._stop_labelling()
        message = yield from jobs.train_classifier(self.choices)
        self._label(self.choices.plants.currentLayer(), judging=True)
        return message

    def _open_report(self) -> None:
        report = needed(self.choices.report.text(), "Training and mapping each write a report.")
        if not Path(report).is_file():
            raise Refusal(f"{report} is no longer there. Train or map again for a new report.")
        QDesktopServices.openUrl(QUrl.fromLocalFile(report))

    def close_down(self) -> None:
        """Stop any job and delete the panel. Unsaved labels stay in the layer's own edits."""
        self.runner.abandon()
        self.labelling.end(save=False)
        self.choices.deleteLater()
        self.iface.removeDockWidget(self)
        self.deleteLater()


def _beside(widgets: Iterable[QWidget]) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row
