"""Parameters that many algorithms share. Like its neighbours, it imports lazily."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from .machinery import parameters as kinds
from .machinery.declaration import PathLike

if TYPE_CHECKING:
    from ..analysis.imagery.reader import Imagery
    from ..analysis.plots.membership import Plots

MODEL_FILES = "Phytoscope models (*.zip)"
SHEETS = "Tables (*.csv *.xlsx *.txt *.tsv)"
Files = Sequence[PathLike] | PathLike
Words = str | Sequence[str]

Mosaic = Annotated[
    Files, kinds.Rasters("Orthomosaic", "One raster, or one single-band file for each band.")
]
Mosaics = Annotated[
    Files, kinds.Rasters("Imagery", "One or more rasters, or one single-band file for each band.")
]
Images = Annotated[
    PathLike | None, kinds.Folder("Or a folder of images", "Photos or tiles, in place of INPUT.")
]
Bands = Annotated[
    Words,
    kinds.Text(
        "Bands, if the file does not name them",
        "In file order, as blue,green,red,rededge,nir or as wavelengths (510 to 900, if evenly "
        "spaced), with - for a band to "
        "skip. "
        "Or a preset: pix4dfields, metashape, metashape-rededge-p, opendronemap, micasense, "
        "phantom4m, mavic3m, sequoia, rgb.",
    ),
]
Scale = Annotated[
    float | None,
    kinds.Number(
        "Value that means 100% reflectance",
        "Such as 32768 or 10000. Not needed for floats from 0 to 1.",
        1e-6,
        advanced=True,
    ),
]
Indices = Annotated[
    Words, kinds.Text("Indices", "Such as ndvi,ndre. Empty: all that the camera can give.")
]
Seed = Annotated[
    int,
    kinds.Number(
        "Random seed", "The same seed gives the same result.", 0, 2**31 - 1, advanced=True
    ),
]
PlantSize = Annotated[
    float | None,
    kinds.Number(
        "Plant size (m), for points",
        "A typical plant's width; in pixels if not georeferenced.",
        1e-4,
    ),
]
CanopyThreshold = Annotated[
    float | None,
    kinds.Number(
        "Canopy threshold",
        "The NDVI above which a pixel is canopy (0.4); without NIR, the ExG (0.08).",
        -1,
        2,
        advanced=True,
    ),
]
Device = Annotated[
    Literal["auto", "cpu", "cuda", "mps"],
    kinds.Kind("Device", "auto uses a GPU if there is one.", advanced=True),
]
TrialExtent = Annotated[
    Words,
    kinds.Extent("Only this extent, for a trial run", "Such as the map's. Empty: everywhere."),
]
Scheduler = Annotated[
    str,
    kinds.Text(
        "Dask scheduler",
        "Such as tcp://10.0.0.5:8786; its workers must see the imagery at the same path. Empty: "
        "this computer.",
        advanced=True,
    ),
]
Plants = Annotated[PathLike, kinds.Layer("Plants")]
PlotLayer = Annotated[PathLike | None, kinds.Layer("Plots", accepts="polygons")]
PlotField = Annotated[
    str,
    kinds.Field(
        "Plot name column", "Empty: the column called plot, or else new numbers.", of="plots"
    ),
]
HealthField = Annotated[
    str,
    kinds.Field("Health column", "Empty: the latest prediction, or else health.", advanced=True),
]
Healthy = Annotated[
    str,
    kinds.Text(
        "Healthy class", "Not needed if it is called healthy. All others count as diseased."
    ),
]
MostShift = Annotated[
    float, kinds.Number("Largest shift between mosaics (m)", "", 0, 50, advanced=True)
]
Corner = Annotated[
    Literal["south-west", "south-east", "north-west", "north-east"],
    kinds.Kind("Corner where numbering starts"),
]
OptionalReport = Annotated[PathLike | None, kinds.ReportOutput("Report")]


def paths(files: Files) -> list[Path]:
    """Files as the declaration's checks have left them."""
    return list(cast(Sequence[Path], files))


def optional(path: PathLike | None) -> Path | None:
    return Path(path) if path else None


def open_one(rasters: Files, bands: Words, scale: float | None) -> "Imagery":
    from ..analysis.imagery.opening import open_image

    return open_image(paths(rasters), str(bands), scale)


def open_all(
    rasters: Files, folder: PathLike | None, bands: Words, scale: float | None
) -> "list[Imagery]":
    from ..analysis.imagery.opening import alike, open_images

    return alike(open_images(paths(rasters), optional(folder), str(bands), scale))


def layer_at(source: PathLike | None, parameter: str, polygons: bool = False) -> Any:
    """The layer, or None if none was given."""
    from ..analysis.tables.reading import read_layer

    return read_layer(Path(source), parameter, polygons) if source else None


def plots_at(source: PathLike, field: str) -> "Plots":
    from ..analysis.plots.membership import Plots

    return Plots.of(layer_at(source, "PLOTS", polygons=True), field)
