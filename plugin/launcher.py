"""Running one job in a worker process, and relaying its events."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ..analysis.errors import SET_UP, present
from ..analysis.tables.sources import hidden_folder, passing_folder
from ..processing_algorithms.machinery.publishing import discard
from .declared import ROOT
from .processes import foreign_environment, lines_of, running
from .proxy import proxy_variables
from .settings import own_python, worker_python

WORKER = ROOT / "processing_algorithms/machinery/worker.py"
_GRACE = 2  # seconds in which a cancelled worker can finish moving its outputs


@dataclass(frozen=True)
class Launcher:
    """How workers are started. It is made on the main thread, which owns QGIS's settings."""

    python: str = field(default_factory=worker_python)  # "" means QGIS's own
    proxy: dict[str, str] = field(default_factory=proxy_variables)

    @property
    def environment(self) -> dict[str, str]:
        """The worker's variables: QGIS's, filtered for another Python, and the proxy's."""
        inherited = foreign_environment() if self.python else dict(os.environ)
        own = {
            "PYTHONSAFEPATH": "1",  # or the worker's own folder would come first on its path
            "HF_HUB_DISABLE_XET": "1",  # that second client has certificates of its own
        }
        return inherited | own | self.proxy


def run_in_worker(
    algorithm: str,
    arguments: dict[str, Any],
    launcher: Launcher,
    feedback: QgsProcessingFeedback,
    outputs: Iterable[str] = (),
    sources: Iterable[str] = (),
) -> dict[str, Any]:
    """Run the algorithm with this id in a new process, and return its results.

    None of the `outputs` may replace one of the `sources`. A failure or a cancel raises
    QgsProcessingException.
    """
    token = uuid.uuid4().hex[:12]
    scratch = [passing_folder(token), *(hidden_folder(Path(path), token) for path in outputs)]
    job = {
        "algorithm": algorithm,
        "arguments": arguments,
        "sources": list(sources),
        "token": token,
        "scratch": list(map(str, scratch)),
    }
    command: list[str | Path] = [launcher.python or own_python(), WORKER]
    with contextlib.ExitStack() as stack:
        stack.callback(discard, scratch)
        stderr = stack.enter_context(tempfile.TemporaryFile())
        try:
            worker = stack.enter_context(running(command, launcher.environment, stderr, _GRACE))
        except OSError as error:
            raise QgsProcessingException(
                f"Python could not be started ({error}). {SET_UP}"
            ) from None
        with contextlib.suppress(OSError):  # a worker that has died is reported below
            present(worker.stdin).write(json.dumps(job).encode() + b"\n")
            present(worker.stdin).flush()
        result = _relay(lines_of(worker, feedback), feedback)
        if result is not None:
            return result
        stderr.seek(0)
        raise QgsProcessingException(
            f"The worker process ended unexpectedly (code {worker.wait()}), perhaps for lack of "
            "memory. Close other programs and try again, or run Check environment. "
            f"{stderr.read()[-600:].decode(errors='replace')}"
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
        self.feedback = feedback
        self.last_estimate = ""
        self.quiet_until = 0.0
        self.start: tuple[float, int] | None = None

    def show(self, percent: int) -> None:
        """Move the bar to `percent`, and now and then say how long is left."""
        self.feedback.setProgress(percent)
        now = time.monotonic()
        self.start = self.start or (now, percent)
        start_time, start_percent = self.start
        if now < max(start_time + 3, self.quiet_until) or percent <= start_percent:
            return
        left = (now - start_time) / (percent - start_percent) * (100 - percent)
        estimate = f"{round(left / 60)} minutes" if left > 90 else f"{5 * round(left / 5)} seconds"
        if left > 4 and estimate != self.last_estimate:  # each is also logged, so not too often
            self.last_estimate = estimate
            self.quiet_until = now + max(5, left / 10)
            self.feedback.setProgressText(f"About {estimate} left")
