"""An algorithm is a function. Its signature gives the API, dialog, checks and manual."""

import functools
import inspect
import os
import types
import typing
import uuid
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, ParamSpec

from ..analysis import provenance
from ..analysis.errors import PhytoscopeError, listed
from .parameters import FolderOfTables, Input, Kind, Output
from .staging import Staging, require_outside

Arguments = ParamSpec("Arguments")
Results = dict[str, Any]
PathLike = str | os.PathLike[str]

ALGORITHMS: dict[str, "Algorithm"] = {}
staging_token: ContextVar[str] = ContextVar("staging_token", default="")


@dataclass(frozen=True)
class Parameter:
    argument: str
    kind: Kind
    type: Any  # without None
    default: Any
    required: bool

    @property
    def name(self) -> str:
        return self.argument.upper()

    @property
    def choices(self) -> tuple[str, ...]:
        return typing.get_args(self.type) if typing.get_origin(self.type) is Literal else ()

    def checked(self, value: Any) -> Any:
        if value is None or (isinstance(value, str | list | tuple) and not value):
            if self.required:
                raise PhytoscopeError(f"{self.name} is required ({self.kind.label}).")
            return self.default
        if self.choices and value not in self.choices:
            raise PhytoscopeError(
                f"{self.name} must be one of {listed(self.choices, 30)}, not {value}."
            )
        try:
            if self.type is int and float(value) != int(value):
                raise ValueError("it is not a whole number")
            return self.kind.checked(
                self.name, self.type(value) if self.type in (int, float) else value
            )
        except (TypeError, ValueError) as error:
            raise PhytoscopeError(f"{self.name} cannot be {value!r} ({error}).") from error


@dataclass(frozen=True)
class Algorithm:
    function: Callable[..., Results]
    group: str
    title: str
    figures: Mapping[str, str]  # name: description

    @property
    def id(self) -> str:
        return self.function.__name__.replace("_", "")

    @property
    def help(self) -> list[str]:
        """The docstring's paragraphs."""
        return [" ".join(part.split()) for part in (self.function.__doc__ or "").split("\n\n")]

    @functools.cached_property
    def parameters(self) -> list[Parameter]:
        return [_parameter(p) for p in inspect.signature(self.function).parameters.values()]

    def run(self, given: Mapping[str, Any]) -> Results:
        """Check the arguments, run, and publish the outputs only if all went well."""
        inspect.signature(self.function).bind_partial(**given)
        values = {p.argument: p.checked(given.get(p.argument)) for p in self.parameters}
        outputs: dict[str, Path] = {}
        inputs: list[Path] = []
        for parameter in self.parameters:
            if not (value := values[parameter.argument]):
                continue
            if isinstance(parameter.kind, Output):
                outputs[parameter.argument] = value
            elif isinstance(parameter.kind, Input):
                inputs += [value] if isinstance(value, Path) else value
        for folder in (
            values[p.argument] for p in self.parameters if isinstance(p.kind, FolderOfTables)
        ):
            if folder:
                require_outside(folder, outputs.values())
        try:
            with Staging(outputs, inputs, staging_token.get() or uuid.uuid4().hex[:12]) as staging:
                given = {k: v for k, v in values.items() if k not in (*outputs, "scheduler")}
                with provenance.recording(self.id, given):
                    figures = self.function(**(values | staging.paths))
                staging.commit()
        except OSError as error:
            raise PhytoscopeError(
                f"A file could not be read or written ({error}). Check the free space on the disk, "
                "your permissions, and that no other program has the output open."
            ) from error
        return figures | {name.upper(): str(path) for name, path in outputs.items()}


def algorithm(
    group: str, title: str, **figures: str
) -> Callable[[Callable[Arguments, Results]], Callable[Arguments, Results]]:
    """Register a function as an algorithm. `figures` describes what it returns."""

    def register(function: Callable[Arguments, Results]) -> Callable[Arguments, Results]:
        declared = Algorithm(function, group, title, figures)
        ALGORITHMS[declared.id] = declared
        return _callable(declared)

    return register


def workflow(function: Callable[Arguments, Results]) -> Callable[Arguments, Results]:
    """The same checks and staging for a function that QGIS has as a model instead."""
    return _callable(Algorithm(function, "Workflows", function.__name__, {}))


def _callable(declared: Algorithm) -> Callable[..., Results]:
    @functools.wraps(declared.function)
    def checked(**arguments: Any) -> Results:
        return declared.run(arguments)

    return checked


def _parameter(declared: inspect.Parameter) -> Parameter:
    annotated, kind = typing.get_args(declared.annotation)
    if typing.get_origin(annotated) in (typing.Union, types.UnionType):
        annotated = typing.get_args(annotated)[0]
    required = declared.default is inspect.Parameter.empty
    return Parameter(
        declared.name, kind, annotated, None if required else declared.default, required
    )
