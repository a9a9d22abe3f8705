"""A workflow is a list of steps. Python and the toolbox run it; its .model3 is drawn from it."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...analysis import progress
from ...analysis.errors import PhytoscopeError
from ...analysis.progress import log
from ...analysis.tables.sources import passing_folder
from .declaration import (
    ALGORITHMS,
    Algorithm,
    Arguments,
    Parameter,
    registered,
    staging_token,
)
from .parameters import Kind, Output, RasterOutput, ValueOutput
from .publishing import discard
from .results import Result


class Step:
    """An algorithm with its arguments. An earlier step among them stands for that one's OUTPUT.

    `share` is the step's part of the progress bar, relative to the others'.
    """

    def __init__(self, function: Callable[..., Result], share: float = 1, /, **arguments: Any):
        self.algorithm = ALGORITHMS[function.__name__.replace("_", "")]
        self.share = share
        self.arguments = arguments


@dataclass(frozen=True)
class Wire:
    """Stands for one of a workflow's parameters, to find out which steps it goes to."""

    argument: str


@dataclass(frozen=True)
class Workflow(Algorithm):
    """`function` gives the steps. The figures are those of the algorithm `figures_of`."""

    figures_of: str
    shown: tuple[str, ...]  # the inputs that are not advanced, in the dialog's order
    labels: Mapping[str, Kind]  # where a step's own label does not suit the workflow

    @functools.cached_property
    def wiring(self) -> list[Step]:
        """The steps, with a `Wire` in place of each of the workflow's arguments."""
        names = inspect.signature(self.function).parameters
        return list(self.function(**{name: Wire(name) for name in names}))

    @functools.cached_property
    def parameters(self) -> list[Parameter]:
        """Each has the label, help and checks of the first step's parameter that it goes to."""
        kinds = dict(self.labels)
        for step in self.wiring:
            theirs = {one.argument: one.kind for one in step.algorithm.parameters}
            for argument, value in step.arguments.items():
                if isinstance(value, Wire):
                    kinds.setdefault(value.argument, theirs[argument])
        found = []
        for name, declared in inspect.signature(self.function).parameters.items():
            advanced = name not in self.shown and not isinstance(kinds[name], Output)
            found.append(Parameter.of(declared, replace(kinds[name], advanced=advanced)))
        return found

    def work(self, values: Mapping[str, Any]) -> Result:
        """The outputs in `values` are staged ones, so nothing shows until the last step is done."""
        steps: list[Step] = list(self.function(**values))
        results: dict[Step, Result] = {}
        done = 0.0
        whole = sum(step.share for step in steps)
        with _passing() as folder:
            for step in steps:
                log.info(f"Step {len(results) + 1} of {len(steps)}: {step.algorithm.title}.")
                with progress.part(done / whole, (done + step.share) / whole):
                    results[step] = _run(step.algorithm, _arguments(step, results, folder), folder)
                done += step.share
                progress.report(done / whole)
        return self._gathered({step.algorithm.id: result for step, result in results.items()})

    def _gathered(self, results: Mapping[str, Result]) -> Result:
        """The workflow's figures and outputs, out of each step's."""
        gathered = Result(**{name: results[self.figures_of][name] for name in self.figures})
        gathered.notes = list(dict.fromkeys(n for one in results.values() for n in one.notes))
        for step in self.wiring:
            for one in step.algorithm.parameters:
                if isinstance(one.kind, ValueOutput) and (wire := step.arguments.get(one.argument)):
                    setattr(
                        gathered, wire.argument, getattr(results[step.algorithm.id], one.argument)
                    )
        return gathered


def workflow(
    title: str, figures_of: Callable[..., Result], shown: str, **labels: Kind
) -> Callable[[Callable[Arguments, list[Step]]], Callable[Arguments, Result]]:
    """Register a function that lists steps. Calling the result runs them."""
    source = Step(figures_of).algorithm

    def register(function: Callable[Arguments, list[Step]]) -> Callable[Arguments, Result]:
        return registered(
            Workflow(
                function,
                "Workflows",
                title,
                source.figures,
                figures_of=source.id,
                shown=tuple(shown.split()),
                labels=labels,
            )
        )

    return register


@contextmanager
def _passing() -> Iterator[Path]:
    (folder := passing_folder(staging_token.get())).mkdir(0o700)
    try:
        yield folder
    finally:
        discard([folder])


def _arguments(step: Step, earlier: Mapping[Step, Result], folder: Path) -> dict[str, Any]:
    """Tables and models pass from step to step as they are; rasters pass through `folder`."""
    arguments = {
        name: earlier[value].output if isinstance(value, Step) else value
        for name, value in step.arguments.items()
    }
    for one in step.algorithm.parameters:
        if isinstance(one.kind, RasterOutput) and one.required:
            arguments.setdefault(one.argument, folder / f"{step.algorithm.id}.tif")
    return arguments


def _run(algorithm: Algorithm, arguments: dict[str, Any], folder: Path) -> Result:
    try:
        if _would_clash(algorithm):
            return _trained_apart(arguments, folder)
        return algorithm.run(arguments)
    except PhytoscopeError as error:
        raise PhytoscopeError(f"{algorithm.title}: {error}") from error


def _trained_apart(arguments: dict[str, Any], folder: Path) -> Result:
    from ...analysis.tables.writing import write_rows
    from ...models.classifier.model import Model
    from .worker import run_apart

    files = {"output": arguments["output"] or folder / "classifier.zip"}
    for name, value in arguments.items():
        if hasattr(value, "columns"):
            files[name] = folder / f"{name}.gpkg"
            write_rows(value, files[name])
    figures = run_apart("trainclassifier", arguments | files, staging_token.get())
    return Result(**figures, output=Model.load(files["output"]))


def _would_clash(algorithm: Algorithm) -> bool:
    """On macOS, torch and the boosters each bring OpenMP, and two copies crash a process."""
    return sys.platform == "darwin" and "torch" in sys.modules and algorithm.id == "trainclassifier"
