"""The Examples group."""

from pathlib import Path
from typing import Annotated

from .declaration import PathLike, Results, algorithm
from .parameters import FolderOutput, Number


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
    output: Annotated[PathLike, FolderOutput("Simulated field")],
) -> Results:
    """Makes a simulated five-band potato trial with known truth, to try the tools on.

    The folder holds what a pathologist would bring: orthomosaic.tif, plots.gpkg, boundary.gpkg,
    annotations.gpkg (boxes in four plots) and survey.gpkg (150 health labels). The truth is in
    true_plants.gpkg, true_outlines.gpkg and true_plots.gpkg.
    """
    from ..analysis.simulation.field import write_field

    trial = write_field(Path(output), seed, hectares, pixel_size, day)
    return {"PLANTS": len(trial.plants), "ANGLE": trial.angle}
