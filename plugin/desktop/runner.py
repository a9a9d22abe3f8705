"""The panel's progress bar, which runs algorithms one after another in the background."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
)
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QGridLayout, QLabel, QProgressBar, QPushButton, QWidget

from ...analysis.errors import present
from ..processes import CANCELLED

# Yields an algorithm and its parameters, is sent its results, and returns a word for the user.
Job = Generator[tuple[str, dict[str, Any]], dict[str, Any], str]


class Refusal(Exception):
    """Something that the user must do first."""


def plain_label(text: str = "") -> QLabel:
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)  # messages quote users' names and classes
    label.setWordWrap(True)
    return label


class _Feedback(QgsProcessingFeedback):  # type: ignore[misc]
    said = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.errors: list[str] = []
        self.warnings: list[str] = []

    def setProgressText(self, text: str) -> None:
        self.said.emit(text)

    def pushWarning(self, text: str) -> None:
        self.warnings.append(text)

    def reportError(self, text: str, fatalError: bool = False) -> None:
        self.errors.append(text)


class Runner(QWidget):  # type: ignore[misc]
    busy_changed = pyqtSignal(bool)

    def __init__(self) -> None:
        super().__init__()
        self.job: Job | None = None
        self.message = plain_label()
        self.bar = QProgressBar()
        self.stop = QPushButton("Cancel")
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.stop.clicked.connect(lambda: self.cancel())
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.message, 0, 0, 1, 2)
        layout.addWidget(self.bar, 1, 0)
        layout.addWidget(self.stop, 1, 1)
        self._become(None)

    def start(self, job: Job) -> None:
        if self.job is None:
            self.warnings: list[str] = []
            self._become(job)
            self._advance(None)

    def cancel(self, why: str = "") -> None:
        if self.job:
            self.why_cancelled = why
            self.feedback.cancel()

    def abandon(self) -> None:
        """Cancel, and wait until the task no longer needs the plugin."""
        if self.job:
            self.task.executed.disconnect(self._finished)
            self.cancel()
            self.task.waitForFinished(10_000)

    def say(self, message: str, failed: bool = False) -> None:
        self.failed = failed
        self.message.setText(message)
        self.message.setStyleSheet("color: #c0392b" if failed else "")

    def _become(self, job: Job | None, message: str = "", failed: bool = False) -> None:
        self.job = job
        self.say(message, failed)
        for widget in (self.bar, self.stop):
            widget.setVisible(job is not None)
        self.busy_changed.emit(job is not None)

    def _advance(self, results: Any) -> None:
        try:
            name, parameters = present(self.job).send(results)
        except StopIteration as end:
            return self._become(None, "\n".join([end.value, *dict.fromkeys(self.warnings)]))
        except (Refusal, OSError) as refusal:
            return self._become(None, str(refusal), True)
        except BaseException:
            self._become(None)
            raise
        self._run(name, parameters)

    def _run(self, name: str, parameters: dict[str, Any]) -> None:
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"phytoscope:{name}")
        self.title = algorithm.displayName()
        self.why_cancelled = ""
        self.feedback = _Feedback()
        self.feedback.progressChanged.connect(self._show_progress)
        self.feedback.said.connect(self._show_text)
        self.message.setText(self.title)
        self.bar.setValue(0)
        context = QgsProcessingContext()
        context.setProject(QgsProject.instance())
        self.task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, self.feedback)
        if self.task.isCanceled():  # its inputs were refused
            return self._finished(False, {})
        # The task has bare pointers to these, and to any layer among the parameters. Were Python
        # to free one before the task is gone, QGIS would crash.
        in_use = context, self.feedback, parameters
        self.task.executed.connect(lambda *_: in_use)
        self.task.executed.connect(self._finished)
        QgsApplication.taskManager().addTask(self.task)

    def _show_progress(self, percent: float) -> None:
        self.bar.setValue(int(percent))

    def _show_text(self, text: str) -> None:
        self.message.setText(f"{self.title}. {text}")

    def _finished(self, succeeded: bool, results: dict[str, Any]) -> None:
        self.warnings += self.feedback.warnings
        errors = [error for error in self.feedback.errors if error != CANCELLED]
        if succeeded and not self.feedback.isCanceled():
            self._advance(results)
        elif errors and not self.why_cancelled:
            self._become(None, f"{self.title}: {errors[0]}", True)
        else:
            self._become(None, f"{CANCELLED} {self.why_cancelled}".strip())
