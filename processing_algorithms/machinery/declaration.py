"""An algorithm is a function. Its signature gives the API, dialog, checks and manual."""

import functools
import inspect
import textwrap
import types
import typing
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, ParamSpec

from ...analysis import progress, provenance
from ...analysis.errors import PhytoscopeError, listed
from ...analysis.packages import import_fault
from .edges import delivered, temporary_place, with_tables_read
from .parameters import FolderOfTables, Input, Kind, Output, ValueOutput
from .results import Result
from .staging import Staging
from .targets import require_outside

Arguments = ParamSpec("Arguments")

ALGORITHMS: dict[str, "Algorithm"] = {}
staging_token: ContextVar[str] = ContextVar("staging_token", default="")
_SWITCHES = {
    **dict.fromkeys(("true", "yes", "on", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "off", "0", "0.0"), False),
}


@dataclass(frozen=True)
class Parameter:
    """One of an algorithm's arguments. Only the toolbox requires an output; Python never does."""

    argument: str
    kind: Kind
    type: Any  # without None
    default: Any
    required: bool

    @classmethod
    def of(cls, declared: inspect.Parameter, kind: Kind | None = None) -> "Parameter":
        """Without `kind`, the annotation holds it."""
        annotated = declared.annotation
        if kind is None:
            annotated, kind = typing.get_args(annotated)
        if typing.get_origin(annotated) in (typing.Union, types.UnionType):
            annotated = typing.get_args(annotated)[0]
        has_default = declared.default is not inspect.Parameter.empty
        required = not kind.optional if isinstance(kind, Output) else not has_default
        return cls(
            declared.name, kind, annotated, declared.default if has_default else None, required
        )

    @property
    def name(self) -> str:
        """As the toolbox spells it."""
        return self.argument.upper()

    @property
    def choices(self) -> tuple[str, ...]:
        """The values that it can take, if they are a fixed few."""
        return typing.get_args(self.type) if typing.get_origin(self.type) is Literal else ()

    @property
    def about(self) -> str:
        """Its label, help and choices, as the manual and `help()` give them."""
        choices = f"One of {', '.join(f'`{one}`' for one in self.choices)}." if self.choices else ""
        return " ".join(filter(None, (f"{self.kind.label}.", self.kind.help, choices)))

    def checked(self, value: Any) -> Any:
        """The value in the form that the algorithm expects, or the default if it is empty."""
        if value is None or (isinstance(value, str | list | tuple) and not value):
            if self.required and not isinstance(self.kind, Output):
                raise PhytoscopeError(f"{self.name} is required ({self.kind.label}).")
            return self.default
        if self.choices and value not in self.choices:
            raise PhytoscopeError(
                f"{self.name} must be one of {listed(self.choices, 30)}, not {value}."
            )
        try:
            return self.kind.checked(self.name, self._converted(value))
        except (TypeError, ValueError) as error:
            shown = textwrap.shorten(repr(value), 80)
            raise PhytoscopeError(f"{self.name} cannot be {shown} ({error}).") from error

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
    """A declared function, and the one wrapper that checks, reads, stages and writes for it."""

    function: Callable[..., Any]
    group: str
    title: str
    figures: Mapping[str, str]  # name: description

    @property
    def id(self) -> str:
        """Its name in the toolbox."""
        return self.function.__name__.replace("_", "")

    @property
    def help(self) -> list[str]:
        """The docstring's paragraphs."""
        return [" ".join(part.split()) for part in (self.function.__doc__ or "").split("\n\n")]

    @functools.cached_property
    def parameters(self) -> list[Parameter]:
        """In the order of the function's signature."""
        return list(map(Parameter.of, inspect.signature(self.function).parameters.values()))

    def run(self, given: Mapping[str, Any], sources: Sequence[Path] = ()) -> Result:
        """Check the arguments and the targets, work, and publish the outputs if all went well.

        `sources` are the files that the inputs were copied from, which no output may replace.
        """
        inspect.signature(self.function).bind_partial(**given)
        with _as_one_run():
            values = {one.argument: one.checked(given.get(one.argument)) for one in self.parameters}
            outputs = self._places(values)
            recorded = {k: v for k, v in values.items() if k not in (*outputs, "scheduler")}
            with Staging(outputs, [*sources, *self._files(values)], staging_token.get()) as staging:
                with provenance.recording(self.id, recorded) as record:
                    result = self.work(values | staging.paths)
                staging.commit()
        result.notes = [*result.notes, *record.notes]
        for one in self.parameters:
            if isinstance(one.kind, Output) and not isinstance(one.kind, ValueOutput):
                setattr(result, one.argument, outputs.get(one.argument))
        result.update({name.upper(): str(path) for name, path in outputs.items()})
        return result

    def work(self, values: Mapping[str, Any]) -> Result:
        """Read the inputs, call the function, and write what it returns to the staged outputs."""
        read = with_tables_read({one.argument: one.kind for one in self.parameters}, values)
        result: Result = self.function(**read)
        for one in self.parameters:
            if isinstance(one.kind, ValueOutput):
                made = getattr(result, one.argument, None)
                setattr(result, one.argument, delivered(made, values[one.argument]))
        return result

    def _places(self, values: Mapping[str, Any]) -> dict[str, Path]:
        """Where each output goes. A raster or a folder is a file in any case."""
        places = {}
        for one in self.parameters:
            if not isinstance(one.kind, Output):
                continue
            if values[one.argument]:
                places[one.argument] = values[one.argument]
            elif one.required and not isinstance(one.kind, ValueOutput):
                places[one.argument] = temporary_place(one.argument, one.kind)
        for one in self.parameters:
            if isinstance(one.kind, FolderOfTables) and values[one.argument]:
                require_outside(values[one.argument], places.values())
        return places

    def _files(self, values: Mapping[str, Any]) -> Iterator[Path]:
        for one in self.parameters:
            given = values[one.argument]
            if isinstance(one.kind, Input):
                several = given if isinstance(given, list) else [given]
                yield from (file for file in several if isinstance(file, Path))

    def docstring(self) -> str:
        """For `help()`: the function's own text, then its parameters and what it returns."""
        taken = [f"{one.argument}: {one.about}".replace("`", '"') for one in self.parameters]
        returned = [f'["{name}"]: {about}' for name, about in self.figures.items()]
        for one in self.parameters:
            if isinstance(one.kind, Output):
                returned.append(f".{one.argument}: {one.kind.label}, as {one.kind.in_python}.")
        entry = textwrap.TextWrapper(88, initial_indent="  ", subsequent_indent="      ")
        parts = [textwrap.fill(paragraph, 88) for paragraph in self.help]
        for heading, lines in (("Parameters:", taken), ("Returns a Result with:", returned)):
            if lines:
                parts.append("\n".join([heading, *map(entry.fill, lines)]))
        return "\n\n".join(parts)


@contextmanager
def _as_one_run() -> Iterator[None]:
    """Give the run its token, word what fails in it for users, and leave no warning filter set."""
    token = staging_token.set(staging_token.get() or uuid.uuid4().hex[:12])
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "Dataset has no geotransform|The given matrix is equal"
            )
            yield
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


def algorithm(
    group: str, title: str, **figures: str
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Register a function as an algorithm. `figures` describes what it returns."""

    def register(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        return registered(Algorithm(function, group, title, figures))

    return register


def registered(declared: Algorithm) -> Callable[..., Result]:
    """The algorithm as a function of the Python API."""
    ALGORITHMS[declared.id] = declared

    @functools.wraps(declared.function)
    def run(**arguments: Any) -> Result:
        with progress.as_bar(declared.title):
            return declared.run(arguments)

    # The annotations hold the labels and the help, which read better in the docstring.
    plain = inspect.Parameter.empty
    parameters = inspect.signature(declared.function).parameters.values()
    signature = inspect.Signature([one.replace(annotation=plain) for one in parameters])
    vars(run)["__signature__"] = signature
    run.__doc__ = declared.docstring()
    return run
