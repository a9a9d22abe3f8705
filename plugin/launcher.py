"""Running one job in a worker process, and relaying its events."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ..analysis.errors import present
from ..analysis.tables.sources import hidden_folder
from .declared import ROOT
from .processes import foreign_environment, lines_of, running
from .settings import own_python

WORKER = ROOT / "processing_algorithms" / "worker.py"


def run_in_worker(
    algorithm: str,
    arguments: dict[str, Any],
    outputs: list[Path],
    python: str,
    feedback: QgsProcessingFeedback,
) -> dict[str, Any]:
    """The algorithm's results. An empty `python` means QGIS's own."""
    token = uuid.uuid4().hex[:12]
    scratch = [str(hidden_folder(output, token)) for output in outputs]
    job = {"algorithm": algorithm, "arguments": arguments, "token": token, "scratch": scratch}
    # Without this, the worker's own folder comes first on its path.
    environment = (foreign_environment() if python else dict(os.environ)) | {"PYTHONSAFEPATH": "1"}
    with contextlib.ExitStack() as stack:
        for folder in scratch:
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        chatter = stack.enter_context(tempfile.TemporaryFile())
        try:
            worker = stack.enter_context(
                running([python or own_python(), WORKER], environment, chatter)
            )
        except OSError as error:
            raise QgsProcessingException(
                f"Python could not be started ({error}). Choose Plugins > Phytoscope > Set up, or "
                "run phytoscope:installenvironment."
            ) from None
        with contextlib.suppress(OSError):  # a worker that has died is reported below
            present(worker.stdin).write(json.dumps(job).encode() + b"\n")
            present(worker.stdin).flush()
        if (result := _relay(lines_of(worker, feedback), feedback)) is not None:
            return result
        chatter.seek(0)
        raise QgsProcessingException(
            f"The worker process ended unexpectedly (code {worker.wait()}), perhaps for lack of "
            "memory. Close other programs and try again, or run Check environment. "
            f"{chatter.read()[-600:].decode(errors='replace')}"
        )


def _relay(lines: Iterator[str], feedback: QgsProcessingFeedback) -> dict[str, Any] | None:
    clock = _Clock(feedback)
    show = {"progress": clock.show, "info": feedback.pushInfo, "warning": feedback.pushWarning}
    for line in lines:
        if not line.startswith('{"'):  # a greeting from the interpreter's own start-up
            continue
        ((kind, content),) = json.loads(line).items()
        if kind == "result":
            return dict(content)
        if kind == "error":
            raise QgsProcessingException(content)
        show[kind](content)
    return None


class _Clock:
    """Shows progress, and the time left by the pace since progress first moved."""

    def __init__(self, feedback: QgsProcessingFeedback) -> None:
        self.feedback, self.said, self.next_word = feedback, "", 0.0
        self.start: tuple[float, int] | None = None

    def show(self, percent: int) -> None:
        self.feedback.setProgress(percent)
        now = time.monotonic()
        self.start = began, first = self.start or (now, percent)
        if now < max(began + 3, self.next_word) or percent <= first:
            return
        left = (now - began) / (percent - first) * (100 - percent)
        words = f"{round(left / 60)} minutes" if left > 90 else f"{5 * round(left / 5)} seconds"
        if left > 4 and words != self.said:  # each also goes into the log, so not too often
            self.said, self.next_word = words, now + max(5, left / 10)
            self.feedback.setProgressText(f"About {words} left")
