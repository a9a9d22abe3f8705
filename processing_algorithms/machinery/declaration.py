"""An algorithm is a function. Its signature gives the API, dialog, checks and manual."""

import functools
import inspect
import os
import types
import typing
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, ParamSpec

from ...analysis import provenance
from ...analysis.errors import PhytoscopeError, listed
from ...analysis.packages import import_fault
from .parameters import FolderOfTables, Input, Kind, Output
from .staging import Staging
from .targets import require_outside

Arguments = ParamSpec("Arguments")
Results = dict[str, Any]
PathLike = str | os.PathLike[str]

ALGORITHMS: dict[str, "Algorithm"] = {}
staging_token: ContextVar[str] = ContextVar("staging_token", default="")
_SWITCHES = {
    **dict.fromkeys(("true", "yes", "on", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "off", "0", "0.0"), False),
}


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
            return self.kind.checked(self.name, self._converted(value))
        except (TypeError, ValueError) as error:
            raise PhytoscopeError(f"{self.name} cannot be {value!r} ({error}).") from error

    def _converted(self, value: Any) -> Any:
        if self.type is bool:
            if (word := str(value).strip().lower()) not in _SWITCHES:
                raise ValueError("give true or false")
            return _SWITCHES[word]
        if self.type is int and not float(value).is_integer():
            raise ValueError("it is not a whole number")
        return self.type(float(value)) if self.type in (int, float) else value


@dataclass(frozen=True)
class Algorithm:
    function: Callable[..., Any]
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
        return [parameter_of(p) for p in inspect.signature(self.function).parameters.values()]

    def run(self, given: Mapping[str, Any], sources: Sequence[Path] = ()) -> Results:
        """Check the arguments and the targets, work, and publish the outputs if all went well.

        `sources` are the files that the inputs were copied from, which no output may replace.
        """
        inspect.signature(self.function).bind_partial(**given)
        token = staging_token.set(staging_token.get() or uuid.uuid4().hex[:12])
        try:
            values = {p.argument: p.checked(given.get(p.argument)) for p in self.parameters}
            outputs = self._given(values, Output)
            for folder in self._given(values, FolderOfTables).values():
                require_outside(folder, outputs.values())
            inputs = list(sources)
            for value in self._given(values, Input).values():
                inputs += [value] if isinstance(value, Path) else value
            with Staging(outputs, inputs, staging_token.get()) as staging:
                recorded = {k: v for k, v in values.items() if k not in (*outputs, "scheduler")}
                with provenance.recording(self.id, recorded):
                    figures = self.work(values | staging.paths)
                staging.commit()
        except Exception as error:
            if fault := import_fault(error):
                raise PhytoscopeError(fault) from error
            if not isinstance(error, OSError):
                raise
            raise PhytoscopeError(
                f"A file could not be read or written ({error}). Check the free space on the disk, "
                "your permissions, and that no other program has the output open."
            ) from error
        finally:
            staging_token.reset(token)
        return figures | {name.upper(): str(path) for name, path in outputs.items()}

    def work(self, values: Mapping[str, Any]) -> Results:
        return dict(self.function(**values))

    def _given(self, values: Mapping[str, Any], kind: type[Kind]) -> dict[str, Any]:
        names = (p.argument for p in self.parameters if isinstance(p.kind, kind))
        return {name: values[name] for name in names if values[name]}


def algorithm(
    group: str, title: str, **figures: str
) -> Callable[[Callable[Arguments, Results]], Callable[Arguments, Results]]:
    """Register a function as an algorithm. `figures` describes what it returns."""

    def register(function: Callable[Arguments, Results]) -> Callable[Arguments, Results]:
        return registered(Algorithm(function, group, title, figures))

    return register


def registered(declared: Algorithm) -> Callable[..., Results]:
    """The algorithm as a function of the Python API."""
    ALGORITHMS[declared.id] = declared

    @functools.wraps(declared.function)
    def checked(**arguments: Any) -> Results:
        return declared.run(arguments)

    return checked


def parameter_of(declared: inspect.Parameter, kind: Kind | None = None) -> Parameter:
    """Without `kind`, the annotation holds it."""
    annotated = declared.annotation
    if kind is None:
        annotated, kind = typing.get_args(annotated)
    if typing.get_origin(annotated) in (typing.Union, types.UnionType):
        annotated = typing.get_args(annotated)[0]
    required = declared.default is inspect.Parameter.empty
    return Parameter(
        declared.name, kind, annotated, None if required else declared.default, required
    )
