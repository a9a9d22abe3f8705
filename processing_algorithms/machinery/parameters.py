"""The kinds of parameter that an algorithm can declare, and how each is checked."""

import math
import os
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, ClassVar

from ...analysis.errors import PhytoscopeError, listed
from ...analysis.tables.sources import split_source


@dataclass(frozen=True)
class Kind:
    """Text, a switch or a choice, as the argument's type says. The other kinds derive from it."""

    label: str
    help: str = ""
    _: KW_ONLY
    advanced: bool = False

    def checked(self, name: str, value: Any) -> Any:
        """The value in the form that the algorithm expects."""
        return value


@dataclass(frozen=True)
class Text(Kind):
    """Words, or from Python a list of them."""

    def checked(self, name: str, value: Any) -> str:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value).strip()


@dataclass(frozen=True)
class Field(Text):
    """The name of a column in the layer that the argument `of` holds."""

    of: str = "input"


@dataclass(frozen=True)
class Extent(Text):
    """As QGIS writes one: xmin,xmax,ymin,ymax [CRS]."""


@dataclass(frozen=True)
class Number(Kind):
    least: float = -math.inf
    most: float = math.inf

    def checked(self, name: str, value: Any) -> Any:
        if not (math.isfinite(value) and self.least <= value <= self.most):
            raise PhytoscopeError(
                f"{name} must be from {self.least:g} to {self.most:g}, not {value:g}."
            )
        return value


@dataclass(frozen=True)
class Input(Kind):
    """A file that is read."""

    filter: str = ""

    def checked(self, name: str, value: Any) -> Any:
        if not split_source(Path(value))[0].exists():
            raise PhytoscopeError(f"{name}: there is no {value}. Check the path.")
        return Path(value)


@dataclass(frozen=True)
class Folder(Input):
    def checked(self, name: str, value: Any) -> Any:
        if not Path(value).is_dir():
            raise PhytoscopeError(f"{name}: there is no folder {value}. Check the path.")
        return Path(value)


class FolderOfTables(Folder):
    """Every table in it is read, so no table may be written into it."""


@dataclass(frozen=True)
class Layer(Input):
    """A vector layer; `accepts` is "polygons", "shapes" or "rows" (tables too)."""

    accepts: str = "shapes"


@dataclass(frozen=True)
class Raster(Input):
    pass


@dataclass(frozen=True)
class Several(Input):
    """One or more files."""

    def checked(self, name: str, value: Any) -> list[Path]:
        paths = [value] if isinstance(value, str | os.PathLike) else value
        return [Input.checked(self, name, path) for path in paths]


@dataclass(frozen=True)
class Rasters(Several):
    pass


@dataclass(frozen=True)
class Layers(Several):
    pass


@dataclass(frozen=True)
class Output(Kind):
    """Something that is written. The first of `suffixes` is the usual one."""

    suffixes: ClassVar[tuple[str, ...]] = ()

    def checked(self, name: str, value: Any) -> Path:
        file, _ = split_source(Path(value))
        if self.suffixes and (file.suffix.lower() not in self.suffixes or file.is_dir()):
            raise PhytoscopeError(
                f"{name} must be a file that ends in one of {listed(self.suffixes)}."
            )
        if not self.suffixes and file.is_file():
            raise PhytoscopeError(f"{name} must be a folder, but {file} is a file.")
        return Path(value)


class FolderOutput(Output):
    pass


class LayerOutput(Output):
    suffixes = (".gpkg", ".shp", ".geojson", ".fgb", ".csv", ".xlsx")


class RasterOutput(Output):
    suffixes = (".tif", ".tiff")


class ModelOutput(Output):
    suffixes = (".zip",)


class ReportOutput(Output):
    suffixes = (".html", ".htm")


class SheetOutput(Output):
    suffixes = (".csv",)


class WorkbookOutput(Output):
    suffixes = (".xlsx",)


class GpxOutput(Output):
    suffixes = (".gpx",)
