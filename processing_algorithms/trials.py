"""The Plots group: what a trial's figures mean."""

from pathlib import Path
from typing import Annotated, Literal

from ..analysis.errors import PhytoscopeError
from . import common
from .common import (
    Bands,
    Files,
    HealthField,
    Healthy,
    Images,
    MostShift,
    OptionalReport,
    Scale,
    Seed,
    Words,
)
from .machinery.declaration import PathLike, Results, algorithm
from .machinery.parameters import (
    Field,
    Kind,
    Layer,
    LayerOutput,
    Layers,
    Number,
    Rasters,
    SheetOutput,
    Text,
    WorkbookOutput,
)


@algorithm("Plots", "Trial analysis", F="F statistic of the treatments", P="Its p value")
def trial_analysis(
    *,
    input: Annotated[PathLike, Layer("Plots", accepts="rows")],
    value_field: Annotated[str, Field("Column to analyse")] = "incidence",
    treatment_field: Annotated[str, Field("Treatment column")] = "treatment",
    block_field: Annotated[
        str, Field("Block column", "Empty: the column called block or rep, if there is one.")
    ] = "",
    check: Annotated[
        str, Text("Untreated check", "Not needed if it is called untreated, control or check.")
    ] = "",
    transform: Annotated[
        Literal["none", "arcsine", "logit", "log", "sqrt"],
        Kind("Transformation", "Means are reported on the original scale."),
    ] = "none",
    plot_field: Annotated[
        str,
        Field(
            "Plot name column",
            "Rows of one plot are averaged. Empty: the column called plot.",
            advanced=True,
        ),
    ] = "",
    alpha: Annotated[float, Number("Significance level", "", 0.001, 0.5, advanced=True)] = 0.05,
    output: Annotated[PathLike, LayerOutput("Treatment means")],
    report: OptionalReport = None,
) -> Results:
    """Compares treatments by blocked ANOVA, with Tukey letters and percent control.

    The plot is the replicate, never the plant. Means are adjusted for blocks, so a missing plot
    does not bias them.

    Example: VALUE_FIELD=incidence TREATMENT_FIELD=fungicide CHECK=water.
    """
    from ..analysis.tables.reading import read_rows
    from ..analysis.tables.writing import write_rows
    from ..analysis.trials.models import analyse, plot_values

    plots = plot_values(
        read_rows(Path(input)), value_field, treatment_field, block_field, plot_field
    )
    analysis = analyse(plots, transform, check, alpha)
    write_rows(analysis.means, Path(output))
    if report:
        from ..analysis.trials.reports import write_trial_report

        write_trial_report(Path(report), analysis, value_field, transform, alpha)
    return {"F": float(analysis.treatment_row["F"]), "P": float(analysis.treatment_row["p"])}


@algorithm(
    "Plots",
    "Disease hotspots",
    MORAN_I="Moran's I; above 0, disease is clustered",
    P="The chance of so much clustering in a random field",
    HOTSPOTS="Features in hotspots",
    DISTANCE="The neighbourhood's radius (m)",
    ZONE_AREA="Area of the treatment zones (square metres)",
)
def disease_hotspots(
    *,
    input: Annotated[PathLike, Layer("Classified plants, or plots")],
    value_field: Annotated[
        str,
        Field("Or a column of numbers", "Such as incidence, for plots. Empty: the plants' health."),
    ] = "",
    distance: Annotated[
        float | None,
        Number("Neighbourhood radius (m)", "Empty: enough for about 24 plants or 8 plots.", 1e-3),
    ] = None,
    buffer: Annotated[float, Number("Margin of the treatment zones (m)", "", 0)] = 2,
    false_discoveries: Annotated[
        float, Number("False discovery rate", "", 0.001, 0.5, advanced=True)
    ] = 0.05,
    healthy: Healthy = "",
    health_field: HealthField = "",
    seed: Seed = 0,
    output: Annotated[PathLike, LayerOutput("Hotspots")],
    output_zones: Annotated[
        PathLike | None, LayerOutput("Treatment zones", "Save as .shp for a sprayer.")
    ] = None,
) -> Results:
    """Tests whether disease is clustered, marks where, and draws treatment zones around it.

    Each feature gets gi_z (Getis-Ord Gi*), p_adjusted and hotspot. The zones cover hotspots only:
    scattered diseased plants lie outside them, and a field diseased all over has none.

    Example: DISTANCE=3 BUFFER=2 looks 3 m around each plant, and widens the zones by 2 m.
    """
    from ..analysis.health.verdicts import Verdicts
    from ..analysis.plots.hotspots import find_hotspots, treatment_zones
    from ..analysis.tables import styles
    from ..analysis.tables.columns import require_numbers, with_columns
    from ..analysis.tables.writing import write_rows

    layer = common.layer_at(input, "INPUT")
    values = (
        require_numbers(layer, value_field, "VALUE_FIELD")
        if value_field
        else Verdicts.of(layer, health_field, healthy).diseased
    )
    found = find_hotspots(layer, values.to_numpy(), distance, false_discoveries, seed)
    hot = found.columns["hotspot"].fillna(0).to_numpy(bool)
    style = styles.by_class(
        "hotspot", styles.class_colours(["0", "1"], "0"), styles.are_points(layer)
    )
    write_rows(with_columns(layer, found.columns), Path(output), style)
    zones = treatment_zones(layer, hot, buffer)
    if output_zones:
        write_rows(zones, Path(output_zones), styles.outlined(colour="#d55e00"))
    return {
        "MORAN_I": found.moran,
        "P": found.moran_p,
        "HOTSPOTS": int(hot.sum()),
        "DISTANCE": found.distance,
        "ZONE_AREA": float(zones["area_m2"].sum()),
    }


@algorithm(
    "Plots",
    "Disease progress",
    AUDPC="Mean area under the plots' curves",
    RAUDPC="Mean relative AUDPC",
)
def disease_progress(
    *,
    input: Annotated[
        Files, Layers("One layer for each flight", "Classified plants; or plots, with VALUE_FIELD.")
    ],
    dates: Annotated[
        Words,
        Text(
            "Their dates, in the same order",
            "As 2026-06-14,2026-06-28, or days after planting, as 40,54.",
        ),
    ],
    plots: Annotated[
        PathLike | None,
        Layer("Plots, for plants", "As they lie in the first flight.", accepts="polygons"),
    ] = None,
    plot_field: Annotated[str, Text("Plot name column", "Empty: the column called plot.")] = "",
    value_field: Annotated[
        str, Text("Or a column of each flight's plots", "Such as severity or incidence.")
    ] = "",
    healthy: Healthy = "",
    health_field: Annotated[
        str, Text("Health column", "Empty: the latest prediction, or else health.", advanced=True)
    ] = "",
    onset_level: Annotated[
        float,
        Number(
            "Share of full disease at which a plot's epidemic starts", "", 0.001, 1, advanced=True
        ),
    ] = 0.05,
    most_shift: MostShift = 2,
    output: Annotated[PathLike, LayerOutput("Progress by plot")],
    output_plants: Annotated[PathLike | None, LayerOutput("Onset by plant")] = None,
    report: OptionalReport = None,
) -> Results:
    """Follows disease over several flights: onset, progress curves and AUDPC for each plot.

    The plants of the first flight are recognised in the later ones, even if the mosaics are
    shifted. A plant that vanishes for good counts as diseased from then on.

    Example: three flights' plants as INPUT, with DATES=2026-06-14,2026-06-28,2026-07-12.
    """
    import numpy as np

    from ..analysis.health.verdicts import Verdicts
    from ..analysis.plots.membership import Plots
    from ..analysis.tables import styles
    from ..analysis.tables.columns import full_scale, with_columns
    from ..analysis.tables.reading import read_rows
    from ..analysis.tables.writing import write_rows
    from ..analysis.trials import epidemics as epidemic

    files = common.paths(input)
    flights = epidemic.Flights.parse(str(dates), len(files))
    if not (plots or value_field) or (value_field and output_plants):
        raise PhytoscopeError(
            "For plants, give PLOTS. For layers of plots, give VALUE_FIELD and no OUTPUT_PLANTS."
        )
    if value_field:
        tables = [read_rows(files[n]) for n in flights.order]
        outlines = (
            common.plots_at(plots, plot_field)
            if plots
            else Plots.of(tables[0], plot_field).design(tables[1:], value_field)
        )
        curves = epidemic.plot_series(tables, outlines, value_field, plot_field)
    else:
        layers = [
            layer[layer.geometry.notna()]
            for n in flights.order
            for layer in [common.layer_at(files[n], "INPUT")]
        ]
        outlines = common.plots_at(str(plots), plot_field)
        flags = [Verdicts.of(layer, health_field, healthy).diseased.to_numpy() for layer in layers]
        states, lost = epidemic.follow_plants(layers, flags, most_shift)
        plot_of = outlines.containing(layers[0])
        curves = epidemic.plot_means(states, plot_of, outlines)
        if output_plants:
            followed = with_columns(
                outlines.named(layers[0], plot_of), epidemic.plant_table(states, lost, flights)
            )
            onsets = [f"{day:g}" for day in flights.days]
            write_rows(
                followed,
                Path(output_plants),
                styles.by_class(
                    "onset_day",
                    styles.ramp_colours(onsets[::-1]),
                    styles.are_points(followed),
                    "never",
                ),
            )
    name = value_field or "incidence"
    table = with_columns(
        outlines.table,
        epidemic.curve_table(curves, flights, name, full_scale(name, curves), onset_level),
    )
    if table["audpc"].isna().all():
        raise PhytoscopeError(
            "No plot has a value in both the first and the last flight. Check PLOT_FIELD and the "
            "layers."
        )
    write_rows(table, Path(output), styles.by_percent("raudpc", 1))
    if report:
        from ..analysis.trials.reports import write_progress_report

        write_progress_report(Path(report), table, outlines.column, curves, flights.days, name)
    return {
        "AUDPC": float(np.nanmean(table["audpc"])),
        "RAUDPC": float(np.nanmean(table["raudpc"])),
    }


@algorithm("Plots", "Field report")
def field_report(
    *,
    input: Annotated[
        PathLike, Layer("Disease by plot", "From Plot summary or Plot severity.", accepts="rows")
    ],
    plants: Annotated[
        PathLike | None, Layer("Classified plants", "With the imagery, for pictures of plants.")
    ] = None,
    imagery: Annotated[Files, Rasters("Imagery")] = (),
    images: Images = None,
    bands: Bands = "",
    title: Annotated[str, Text("Title")] = "Field report",
    value_field: Annotated[
        str, Field("Column to map", "Empty: incidence, or else severity.", advanced=True)
    ] = "",
    treatment_field: Annotated[
        str, Field("Treatment column", "Empty: the column called treatment.", advanced=True)
    ] = "",
    plot_field: Annotated[str, Field("Plot name column", advanced=True)] = "",
    scale: Scale = None,
    output: OptionalReport = None,
    output_csv: Annotated[PathLike | None, SheetOutput("Table as CSV")] = None,
    output_excel: Annotated[PathLike | None, WorkbookOutput("Table as Excel")] = None,
) -> Results:
    """Writes a page that prints well: the map, treatments, pictures of plants and the plots.

    Example: INPUT from Plot summary; add PLANTS and IMAGERY for pictures of plants.
    """
    from ..analysis.health.verdicts import health_column
    from ..analysis.plots.field_report import write_field_report
    from ..analysis.plots.membership import Plots
    from ..analysis.tables.columns import find_column, require_column, require_numbers
    from ..analysis.tables.reading import read_rows
    from ..analysis.tables.writing import write_rows

    table = read_rows(Path(input))
    plots = Plots.of(table, plot_field)
    value = (
        value_field or find_column(table, "incidence", "severity_pred", "severity") or "incidence"
    )
    value = str(require_numbers(table, value, "VALUE_FIELD").name)
    treatment = (
        require_column(table, treatment_field, "TREATMENT_FIELD")
        if treatment_field
        else find_column(table, "treatment")
    )
    classified = common.layer_at(plants, "PLANTS")
    opened = common.open_all(imagery, images, bands, scale) if imagery or images else []
    if output:
        health = health_column(classified, "") if plants else ""
        write_field_report(Path(output), title, plots, value, treatment, classified, health, opened)
    for sheet in filter(None, (output_csv, output_excel)):
        write_rows(plots.table, Path(sheet))
    return {}
