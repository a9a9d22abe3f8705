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
    """A label that wraps its text and never reads it as HTML."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)  # messages quote users' names and classes
    label.setWordWrap(True)
    return label


class _Feedback(QgsProcessingFeedback):  # type: ignore[misc]
    text_changed = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.errors: list[str] = []
        self.warnings: list[str] = []

    def setProgressText(self, text: str) -> None:
        self.text_changed.emit(text)

    def pushWarning(self, text: str) -> None:
        self.warnings.append(text)

    def reportError(self, text: str, fatalError: bool = False) -> None:
        self.errors.append(text)


class Runner(QWidget):  # type: ignore[misc]
    """Runs one job at a time, with its progress, a Cancel button and its last message."""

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
        self._set_job(None)

    def start(self, job: Job) -> None:
        """Begin `job`. It is ignored while another is running."""
        if self.job is None:
            self.warnings: list[str] = []
            self._set_job(job)
            self._advance(None)

    def cancel(self, why: str = "") -> None:
        """Cancel the running job, if any. `why` is shown once it has stopped."""
        if self.job:
            self.why_cancelled = why
            self.feedback.cancel()

    def abandon(self) -> None:
        """Cancel, and wait up to 10 seconds until the task no longer needs the plugin."""
        if self.job:
            self.task.executed.disconnect(self._finished)
            self.cancel()
            self.task.waitForFinished(10_000)

    def say(self, message: str, failed: bool = False) -> None:
        """Show `message` in place of the last one, in red if `failed`."""
        self.failed = failed
        self.message.setText(message)
        self.message.setStyleSheet("color: #c0392b" if failed else "")

    def _set_job(self, job: Job | None, message: str = "", failed: bool = False) -> None:
        self.job = job
        self.say(message, failed=failed)
        for widget in (self.bar, self.stop):
            widget.setVisible(job is not None)
        self.busy_changed.emit(job is not None)

    def _advance(self, results: Any) -> None:
        try:
            name, parameters = present(self.job).send(results)
        except StopIteration as end:
            distinct_warnings = dict.fromkeys(self.warnings)
            return self._set_job(None, "\n".join([end.value, *distinct_warnings]))
        except (Refusal, OSError) as refusal:
            return self._set_job(None, str(refusal), failed=True)
        except BaseException:
            self._set_job(None)
            raise
        self._run(name, parameters)

    def _run(self, name: str, parameters: dict[str, Any]) -> None:
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"phytoscope:{name}")
        self.title = algorithm.displayName()
        self.why_cancelled = ""
        self.feedback = _Feedback()
        self.feedback.progressChanged.connect(self._show_progress)
        self.feedback.text_changed.connect(self._show_text)
        self.message.setText(self.title)
        self.bar.setValue(0)
        context = QgsProcessingContext()
        context.setProject(QgsProject.instance())
        self.task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, self.feedback)
        if self.task.isCanceled():  # its inputs were refused
            return self._finished(succeeded=False, results={})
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
            self._set_job(None, f"{self.title}: {errors[0]}", failed=True)
        else:
            self._set_job(None, f"{CANCELLED} {self.why_cancelled}".strip())
