"""The Examples group."""

from pathlib import Path
from typing import Annotated

from .common import PathLike
from .machinery.declaration import algorithm
from .machinery.parameters import FolderOutput, Number
from .machinery.results import Result


@algorithm(
    "Examples", "Simulate field", PLANTS="Plants that emerged", ANGLE="Direction of the rows"
)
def simulate_field(
    *,
    seed: Annotated[int, Number("Random seed", "Each seed is another field.", 0, 2**31 - 1)] = 0,
    hectares: Annotated[
        float, Number("Area (ha)", "Rounded to whole plots of 89 square metres.", 0.005, 50)
    ] = 0.32,
    day: Annotated[
        float,
        Number(
            "Days after planting",
            "Disease spreads from about day 45; plants die from about day 85.",
            0,
            150,
        ),
    ] = 60,
    pixel_size: Annotated[float, Number("Pixel size (m)", "", 0.005, 0.2, advanced=True)] = 0.0168,
    output: Annotated[PathLike, FolderOutput("Simulated field")] = "",
) -> Result:
    """Makes a simulated five-band potato trial with known truth, to try the tools on.

    The folder holds what a pathologist would bring: orthomosaic.tif, plots.gpkg, boundary.gpkg,
    annotations.gpkg (boxes in four plots) and survey.gpkg (150 health labels). The truth is in
    true_plants.gpkg, true_outlines.gpkg and true_plots.gpkg.

    Example: SEED=1 to train on, then SEED=2 as a field that the models never saw.
    """
    from ..analysis.simulation.field import write_field

    trial = write_field(Path(output), seed, hectares, pixel_size, day)
    return Result(PLANTS=len(trial.plants), ANGLE=trial.angle)


@algorithm("Examples", "Simulate palms", WINDOW="A fitting WINDOW for Stage plants")
def simulate_palms(
    *,
    seed: Annotated[
        int, Number("Random seed", "Each seed is another plantation.", 0, 2**31 - 1)
    ] = 0,
    size: Annotated[
        int, Number("Side (pixels)", "A side of 1024 makes a file of 1.6 GB.", 128, 2048)
    ] = 512,
    across: Annotated[int, Number("Palms along a side", "", 2, 20)] = 4,
    drift: Annotated[
        float,
        Number(
            "Largest drift (pixels)",
            "Bands also turn, by up to 1 degree at 15.",
            0,
            25,
            advanced=True,
        ),
    ] = 15,
    noise: Annotated[float, Number("Noise (reflectance)", "", 0, 0.5, advanced=True)] = 0.02,
    output: Annotated[PathLike, FolderOutput("Simulated palms")] = "",
) -> Result:
    """Makes a simulated 392-band cube of oil palms, with known stages, drift and noise.

    The folder holds cube.tif, training.gpkg (squares of the pixel classes H, A, B and G),
    palms.gpkg (each tree's true stage) and true_drift.csv.

    Example: SEED=1 makes 16 palms in a file of 400 MB.
    """
    from ..analysis.simulation.palms import write_palms

    write_palms(Path(output), seed, size, across, drift, noise)
    return Result(WINDOW=round(0.9 * size / (across + 0.3)))
