"""The Cubes group."""

from pathlib import Path
from typing import Annotated, Literal

from ..analysis.errors import PhytoscopeError, listed, present
from ..analysis.progress import log
from ..analysis.provenance import warn
from . import common
from .common import (
    Bands,
    Files,
    Images,
    ModelSource,
    Mosaics,
    OptionalReport,
    PathLike,
    Place,
    Scale,
    Seed,
    Table,
)
from .machinery.declaration import algorithm
from .machinery.parameters import (
    Field,
    Kind,
    Layer,
    LayerOutput,
    ModelInput,
    Number,
    Raster,
    RasterOutput,
    Rasters,
    SheetOutput,
    Text,
)
from .machinery.results import Result, Styled

Cube = Annotated[Files, Rasters("Cube", "ENVI or GeoTIFF; a multispectral mosaic will do too.")]


@algorithm("Cubes", "Calibrate cube")
def calibrate_cube(
    *,
    input: Cube,
    white: Annotated[Files, Rasters("White reference", "A cube that shows only the panel.")],
    dark: Annotated[Files, Rasters("Dark reference", "Taken with the lens capped.")] = (),
    panel: Annotated[float, Number("The panel's reflectance", "Such as 0.95.", 0.01, 1.2)] = 1,
    by_column: Annotated[
        bool,
        Kind(
            "Calibrate each column by itself",
            "For line scanners; it applies if the references are as wide as the cube.",
            advanced=True,
        ),
    ] = True,
    bands: Bands = "",
    output: Annotated[PathLike, RasterOutput("Reflectance")] = "",
) -> Result:
    """Turns raw counts into reflectance: (cube - dark) / (white - dark), times the panel's own.

    Example: INPUT=raw.bil WHITE=panel.bil DARK=capped.bil PANEL=0.95.
    """
    from ..analysis.cubes.calibration import write_reflectance

    cube = common.open_one(input, bands, None)
    white_cube = common.open_one(white, bands, None)
    dark_cube = common.open_one(dark, bands, None) if dark else None
    write_reflectance(cube, white_cube, dark_cube, panel, by_column, Path(output))
    return Result()


@algorithm(
    "Cubes",
    "Align bands",
    TEMPLATE="The template band's number",
    LARGEST_SHIFT="The largest shift, in pixels",
    UNCONVERGED="Bands that did not converge",
)
def align_bands(
    *,
    input: Cube,
    template: Annotated[
        str,
        Text(
            "Template band",
            "Its number, its role, or a wavelength such as 750nm. Empty: the clearest band.",
        ),
    ] = "",
    bands: Bands = "",
    scale: Scale = None,
    output: Annotated[PathLike, RasterOutput("Aligned cube")] = "",
    output_shifts: Annotated[Place, SheetOutput("Each band's shift", optional=True)] = None,
    report: OptionalReport = None,
) -> Result:
    """Removes the drift between bands, by fitting each to a template with an affine model.

    The border that not every band saw becomes nodata. A cube's band that does not converge is
    named, and moved like its neighbours; a camera's is named and left where it is.

    Example: TEMPLATE=750nm moves every band onto the one nearest to 750 nm.
    """
    from ..analysis import progress
    from ..analysis.cubes import alignment

    cube = common.open_one(input, bands, scale)
    scratch = Path(output).with_suffix(".scratch.tif")
    number = alignment.band_number(cube, template) if template else alignment.clearest_band(cube)
    chosen = cube.bands[number].index if len(cube.files) == 1 else number + 1
    with progress.part(0, 0.05):
        cube = alignment.quick_to_read_by_band(cube, scratch)
    with progress.part(0.05, 0.75):
        found = alignment.align(cube, number)
    with progress.part(0.75, 1):
        alignment.write_aligned(cube, found, Path(output))
    scratch.unlink(missing_ok=True)
    table = found.table
    if len(failed := table["band"][table["converged"] == 0]):
        warn(f"These bands did not converge: {listed(failed, 40)}.")
    if report:
        from ..analysis.cubes.reports import write_alignment_report

        write_alignment_report(Path(report), table, number)
    largest = float((table["shift_x"] ** 2 + table["shift_y"] ** 2).max() ** 0.5)
    return Result(
        TEMPLATE=chosen, LARGEST_SHIFT=largest, UNCONVERGED=len(failed), output_shifts=table
    )


@algorithm("Cubes", "Denoise cube", COMPONENTS="Components kept")
def denoise_cube(
    *,
    input: Cube,
    components: Annotated[
        int | None,
        Number(
            "Components to keep", "The study kept 80. Empty: those with an eigenvalue above 1.5.", 1
        ),
    ] = None,
    bands: Bands = "",
    scale: Scale = None,
    output: Annotated[PathLike, RasterOutput("Denoised cube")] = "",
    output_components: Annotated[Place, RasterOutput("Components", optional=True)] = None,
    report: OptionalReport = None,
) -> Result:
    """Removes noise by the minimum noise fraction transform and its inverse.

    Align the bands first: drift looks like signal. Nodata plays no part, and stays nodata.

    Example: COMPONENTS=80 repeats the oil palm study.
    """
    from dataclasses import replace

    from ..analysis import progress
    from ..analysis.cubes import noise
    from ..analysis.cubes.calibration import as_floats

    cube = common.open_one(input, bands, scale)
    with progress.part(0, 0.5):
        transform = noise.fit_transform(cube)
    count = components or transform.signal_components
    if count > len(transform.eigenvalues):
        raise PhytoscopeError(
            f"COMPONENTS is {count}, but {cube.name} has only {len(transform.eigenvalues)}. Lower "
            "it."
        )
    with progress.part(0.5, 1):
        noise.write_projected(cube, transform, count, as_floats(cube), True, Path(output))
    if output_components:
        named = tuple(
            replace(band, name=f"mnf{n}", wavelength=None)
            for n, band in enumerate(cube.bands[:count], 1)
        )
        like = as_floats(replace(cube, bands=named, units="counts"))
        noise.write_projected(cube, transform, count, like, False, Path(output_components))
    if report:
        from ..analysis.cubes.reports import write_noise_report

        write_noise_report(Path(report), transform.eigenvalues, count)
    return Result(COMPONENTS=count)


@algorithm("Cubes", "Extract spectra", COUNT="Rows of spectra")
def extract_spectra(
    *,
    input: Mosaics = (),
    images: Images = None,
    plants: Annotated[
        Table | None,
        Layer(
            "Labelled polygons or points", "Their columns are kept. Empty: each image is one leaf."
        ),
    ] = None,
    group_field: Annotated[
        str,
        Field(
            "Tree column",
            "So that a tree's polygons stay together in validation. Empty: the column called tree "
            "or plot, or else each feature.",
            of="plants",
        ),
    ] = "",
    mode: Annotated[
        Literal["pixels", "mean", "moments"],
        Kind(
            "Rows",
            "Sampled pixels; or for each feature the mean spectrum, or five moments of each band.",
        ),
    ] = "pixels",
    snv: Annotated[bool, Kind("Standardise each pixel's spectrum first (SNV)")] = False,
    pixels: Annotated[
        int, Number("Most pixels from each feature", "", 1, 100_000, advanced=True)
    ] = 100,
    window: Annotated[
        int, Number("Square around each point (pixels)", "", 1, 2000, advanced=True)
    ] = 3,
    remove_background: Annotated[
        Literal["auto", "yes", "no"],
        Kind("Remove what is not leaf", "auto does so for whole images only.", advanced=True),
    ] = "auto",
    bands: Bands = "",
    scale: Scale = None,
    seed: Seed = 0,
    output: Annotated[Place, SheetOutput("Spectra")] = None,
) -> Result:
    """Makes a table of spectra for Train classifier, with a column for each wavelength.

    Its column group names each row's tree or leaf, so that the pixels of one never fall on both
    sides of a validation split.

    Example: IMAGES=leaves MODE=mean SNV=true gives one standardised spectrum for each leaf.
    """
    import pandas as pd

    from ..analysis.cubes.extraction import Extracting, extract, regions_of
    from ..analysis.tables.columns import find_column, require_column, with_columns

    opened = common.open_all(input, images, bands, scale)
    if plants is None:
        facts = pd.DataFrame({"image": [image.name for image in opened]})
    else:
        facts = pd.DataFrame(plants.drop(columns="geometry"))
    column = (
        require_column(facts, group_field, "GROUP_FIELD")
        if group_field
        else find_column(facts, "group", "tree", "plot")
    )
    if column != "group":
        facts = with_columns(
            facts, (facts[column] if column else pd.Series(facts.index + 1)).to_frame("group")
        )
    leaf_only = remove_background == "yes" or (remove_background == "auto" and plants is None)
    table = extract(
        regions_of(opened, plants, window), facts, Extracting(mode, pixels, snv, leaf_only, seed)
    )
    return Result(COUNT=len(table), output=table)


@algorithm("Cubes", "Classify pixels", COUNT="Pixels classified")
def classify_pixels(
    *,
    input: Cube,
    model: Annotated[
        ModelSource, ModelInput("Classifier", "Trained on pixels from Extract spectra.")
    ],
    bands: Bands = "",
    scheduler: common.Scheduler = "",
    scale: Scale = None,
    output: Annotated[PathLike, RasterOutput("Classes")] = "",
    output_probabilities: Annotated[Place, RasterOutput("Probabilities", optional=True)] = None,
) -> Result:
    """Gives every pixel of a cube or a multispectral mosaic a class.

    The classes are numbered from 1, named and coloured; 0 is nodata. Stage plants and Plot
    severity take the result.

    Example: INPUT=denoised.tif MODEL=pixels.zip.
    """
    from ..analysis.long_runs import on_cluster
    from ..models.classifier.model import Model
    from ..models.classifier.pixels import write_classes

    classifier = Model.load(model)
    cube = common.open_one(input, bands, scale)
    with on_cluster(scheduler):
        counts = write_classes(
            cube, classifier, Path(output), common.optional(output_probabilities)
        )
    tally = (f"{n:,} {name}" for n, name in zip(counts, classifier.classes, strict=True))
    log.info(f"Pixels: {listed(tally)}.")
    return Result(COUNT=int(counts.sum()))


@algorithm("Cubes", "Stage plants", COUNT="Trees staged", HEALTH_FIELD="The column of stages")
def stage_plants(
    *,
    input: Annotated[PathLike | None, Raster("Raster of classes", "From Classify pixels.")] = None,
    plants: Annotated[Table | None, Layer("Trees", "Points at their centres, or crowns.")] = None,
    window: Annotated[
        int, Number("Square around each point (pixels)", "About one crown wide.", 1, 10_000)
    ] = 300,
    shares: Annotated[
        Table | None,
        Layer("Or a table of shares", "With the columns H, B, G and perhaps A.", accepts="rows"),
    ] = None,
    model: Annotated[
        ModelSource | None,
        ModelInput(
            "Stage classifier, in place of the rules",
            "Train it on this algorithm's output.",
        ),
    ] = None,
    cube: Annotated[Files, Rasters("Cube, for the report's histograms")] = (),
    healthy_above: Annotated[
        float | None,
        Number(
            "Healthy if H is above (%)",
            "Empty: 70 with class A, 60 without.",
            1,
            100,
            advanced=True,
        ),
    ] = None,
    dead_above: Annotated[
        float | None,
        Number(
            "Else stage C if G is above (%)",
            "Empty: 50 with class A, 40 without.",
            1,
            100,
            advanced=True,
        ),
    ] = None,
    early_ratio: Annotated[
        float | None,
        Number(
            "Else stage A from this ratio",
            "Of A to B (1), or without class A of H to B (0.5).",
            0.001,
            advanced=True,
        ),
    ] = None,
    bands: Bands = "",
    scale: Scale = None,
    output: Annotated[Place, LayerOutput("Staged trees")] = None,
    report: OptionalReport = None,
) -> Result:
    """Gives each tree a stage from the shares of pixel classes around it: healthy, A, B or C.

    The stage is in the column health, ready for Plot summary, and the shares in share_h and so on.
    The rules are the oil palm study's, for the classes H, A, B and G or H, B and G. They assume a
    square window, in which a dead palm shows as ground.

    Example: for crowns 300 pixels wide, give their centres as PLANTS with WINDOW=300.
    """
    from ..analysis.cubes import stages
    from ..analysis.cubes.extraction import regions_of
    from ..analysis.health.verdicts import health_style, with_predictions
    from ..analysis.tables.columns import with_columns
    from ..models.classifier.applying import with_verdicts
    from ..models.classifier.model import Model

    if (shares is not None) == (input is not None and plants is not None):
        raise PhytoscopeError("Give either INPUT with PLANTS, or SHARES.")
    if shares is None:
        trees = present(plants)
        percent = stages.measured_shares(Path(present(input)), trees, window)
    else:
        trees = shares
        percent = stages.given_shares(trees)
    table = with_columns(trees, percent, [name for name in trees if name in percent])
    if model:
        table, column = with_verdicts(Model.load(model), table)
    else:
        rules = stages.Rules(healthy_above, dead_above, early_ratio)
        table, column = with_predictions(table, rules.stages(percent).to_frame("health"))
    if report:
        from ..analysis.cubes.reports import write_stage_report

        has_pixels = cube and plants is not None
        regions = (
            regions_of([common.open_one(cube, bands, scale)], trees, window) if has_pixels else []
        )
        write_stage_report(Path(report), table[column], percent, regions)
    staged = Styled(table, health_style(table, column))
    return Result(COUNT=int(table[column].count()), HEALTH_FIELD=column, output=staged)
