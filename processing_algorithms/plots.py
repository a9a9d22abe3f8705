"""The Plots group: laying out plots, and giving each its figures."""

from pathlib import Path
from typing import Annotated, Literal

from ..analysis.errors import PhytoscopeError
from ..analysis.progress import log
from . import common
from .common import Corner, HealthField, Healthy, MostShift, PlotField, PlotLayer, Words
from .machinery.declaration import PathLike, Results, algorithm
from .machinery.parameters import Field, Input, Kind, Layer, LayerOutput, Number, Raster, Text


@algorithm("Plots", "Plot grid", COUNT="Plots")
def plot_grid(
    *,
    boundary: Annotated[
        PathLike,
        Layer(
            "Trial boundary",
            "A polygon through the four outer corners of the plots.",
            accepts="polygons",
        ),
    ],
    rows: Annotated[
        int | None, Number("Rows of plots", "Counted along the side nearer to north-south.", 1)
    ] = None,
    columns: Annotated[
        int | None, Number("Columns of plots", "Counted along the side nearer to east-west.", 1)
    ] = None,
    alley: Annotated[float, Number("Alley between plots (m)", "", 0)] = 0,
    buffer: Annotated[
        float, Number("Inner buffer (m)", "Taken off every side of each plot.", 0)
    ] = 0,
    start: Corner = "south-west",
    serpentine: Annotated[bool, Kind("Serpentine numbering")] = False,
    field_book: Annotated[
        PathLike | None,
        Input(
            "Field book",
            "A row for each plot, joined by its plot column, or by row and column.",
            common.SHEETS,
        ),
    ] = None,
    field_map: Annotated[
        PathLike | None,
        Input(
            "Field map",
            "The plots' names as they lie, with north at the top and no headings.",
            common.SHEETS,
        ),
    ] = None,
    plot_length: Annotated[
        float | None,
        Number(
            "Plot length, north-south (m)", "In place of ROWS, or with it.", 1e-3, advanced=True
        ),
    ] = None,
    plot_width: Annotated[
        float | None,
        Number(
            "Plot width, east-west (m)", "In place of COLUMNS, or with it.", 1e-3, advanced=True
        ),
    ] = None,
    column_alley: Annotated[
        float | None,
        Number("Alley between columns (m)", "Empty: the same as ALLEY.", 0, advanced=True),
    ] = None,
    order: Annotated[Literal["rows", "columns"], Kind("Number along", advanced=True)] = "rows",
    first_number: Annotated[int, Number("First plot's number", "", 0, advanced=True)] = 1,
    book_field: Annotated[str, Text("The field book's plot column", advanced=True)] = "",
    output: Annotated[PathLike, LayerOutput("Plots")],
) -> Results:
    """Lays a grid of numbered plots in a field at any angle, and joins the field book to it.

    Example: ROWS=6 COLUMNS=4 ALLEY=1 lays 24 plots with 1 m between them.
    """
    from ..analysis.plots import grid
    from ..analysis.tables import styles, text
    from ..analysis.tables.writing import write_rows

    names = text.read_grid(Path(field_map)) if field_map else None
    if names is not None:
        rows, columns = rows or names.shape[0], columns or names.shape[1]
    down = grid.Axis("rows", rows, plot_length, alley)
    across = grid.Axis(
        "columns", columns, plot_width, alley if column_alley is None else column_alley
    )
    plots = grid.lay_grid(
        common.layer_at(boundary, "BOUNDARY", True),
        down,
        across,
        buffer,
        start,
        serpentine,
        order == "columns",
    )
    plots["plot"] += first_number - 1
    if names is not None:
        plots = grid.named_by_map(plots, names, start)
    if field_book:
        plots = grid.with_field_book(plots, Path(field_book), book_field)
    write_rows(plots, Path(output), styles.outlined())
    return {"COUNT": len(plots)}


@algorithm(
    "Plots",
    "Plot summary",
    PLANTS="Plants in plots",
    DISEASED="Diseased plants in plots",
    INCIDENCE="Incidence over all plots",
    OUTSIDE="Plants in no plot",
)
def plot_summary(
    *,
    input: Annotated[PathLike, Layer("Classified plants", accepts="rows")],
    plots: PlotLayer = None,
    plot_field: PlotField = "",
    group_field: Annotated[
        str, Field("Or group plants by this column", "Such as image, to make each photo a plot.")
    ] = "",
    model: Annotated[
        PathLike | None,
        Input("Classifier", "To correct incidence for its errors.", common.MODEL_FILES),
    ] = None,
    earlier: Annotated[
        PathLike | None,
        Layer("Plants of an earlier flight", "Those that have since vanished count as diseased."),
    ] = None,
    healthy: Healthy = "",
    health_field: HealthField = "",
    most_shift: MostShift = 2,
    output: Annotated[PathLike, LayerOutput("Disease by plot")],
    output_plants: Annotated[
        PathLike | None, LayerOutput("Classified plants, with their plot")
    ] = None,
) -> Results:
    """Counts plants and disease in each plot: incidence from 0 to 1, with a 95% interval.

    A plant is counted once, in the plot that holds its centre. A plot with no plants has no
    incidence. Stand count, gaps and canopy cover are added too.

    A plant that has died is no longer found, which makes its plot look healthier. Give the plants
    of an earlier flight to keep such plants in the count.

    Example: a plot with 30 diseased plants of 120 gets incidence 0.25, from 0.18 to 0.33.
    """
    from ..analysis.health.verdicts import Verdicts
    from ..analysis.imagery.placing import require_one_flight
    from ..analysis.plots import summary
    from ..analysis.plots.membership import Plots
    from ..analysis.tables import styles
    from ..analysis.tables.reading import read_rows
    from ..analysis.tables.writing import write_rows
    from ..models.classifier.model import Model

    if bool(plots) == bool(group_field) or (earlier and not plots):
        raise PhytoscopeError("Give either PLOTS or GROUP_FIELD. EARLIER needs PLOTS.")
    plants = common.layer_at(input, "INPUT") if plots else read_rows(Path(input))
    classifier = Model.load(Path(model)) if model else None
    known = (classifier.healthy, classifier.classes) if classifier else (None, [])
    verdicts = Verdicts.of(
        plants, health_field, healthy or known[0] or "", known[1], required=False
    )
    if plots:
        outlines = common.plots_at(plots, plot_field)
        require_one_flight(plants)
        stand = summary.Stand(plants, outlines.containing(plants))
        if earlier:
            stand = summary.since(common.layer_at(earlier, "EARLIER"), stand, outlines, most_shift)
    else:
        outlines, plot_of = Plots.grouping(plants, group_field)
        stand = summary.Stand(plants, plot_of)
    errors = classifier.usable_errors(verdicts) if classifier else None
    table = summary.summarise_plots(outlines, stand, verdicts.diseased, errors)
    if outside := int((stand.plot_of < 0).sum()):
        log.info(f"{outside} plants lie in no plot, and are not counted.")
    write_rows(table, Path(output), styles.by_percent("incidence", 1))
    if output_plants:
        write_rows(
            outlines.named(plants, stand.plot_of), Path(output_plants), verdicts.style(plants)
        )
    total, diseased, unrated = (
        int(table[name].sum()) for name in ("plants", "diseased", "unrated")
    )
    return {
        "PLANTS": total,
        "DISEASED": diseased,
        "INCIDENCE": diseased / (total - unrated) if total > unrated else None,
        "OUTSIDE": outside,
    }


@algorithm(
    "Plots",
    "Plot severity",
    SEVERITY="Mean severity of the plots (%)",
    SEVERITY_FIELD="The column of severities",
)
def plot_severity(
    *,
    plots: Annotated[
        PathLike, Layer("Plots", "With their statistics, if MODEL is used.", accepts="polygons")
    ],
    input: Annotated[PathLike | None, Raster("Raster of classes")] = None,
    healthy: Annotated[
        Words, Text("Healthy canopy", "Pixel values or class names, such as 1.")
    ] = "healthy",
    diseased: Annotated[
        Words, Text("Diseased canopy", "Such as 2,3. All other values are ground.")
    ] = "diseased",
    model: Annotated[
        PathLike | None, Input("Or a severity model", filter=common.MODEL_FILES)
    ] = None,
    output: Annotated[PathLike, LayerOutput("Severity by plot")],
) -> Results:
    """Gives each plot a severity from 0 to 100%, for when single plants can no longer be seen.

    From a raster of classes, severity is the diseased share of the canopy. From a severity model,
    it is the predicted visual rating. A surveyed severity column is kept, and the new one is then
    called severity_pred.

    Example: for a raster of the classes H, A, B and G, set HEALTHY=H DISEASED=A,B.
    """
    from ..analysis.health.verdicts import with_predictions
    from ..analysis.tables import styles
    from ..analysis.tables.writing import write_rows

    if bool(input) == bool(model):
        raise PhytoscopeError(
            "Give either INPUT (a raster of classes) or MODEL (a severity model)."
        )
    layer = common.layer_at(plots, "PLOTS", polygons=True)
    if input:
        from ..analysis.imagery.classes import class_values, open_classes
        from ..analysis.plots.severity import area_severity

        classes, names = open_classes(Path(input))
        well, ill = (
            class_values(str(healthy), names, "HEALTHY"),
            class_values(str(diseased), names, "DISEASED"),
        )
        layer, column = with_predictions(layer, area_severity(classes, layer, well, ill))
    else:
        from ..models.classifier.applying import with_verdicts
        from ..models.classifier.model import Model

        layer, column = with_verdicts(Model.load(Path(str(model)), "severity model"), layer)
    if layer[column].isna().all():
        raise PhytoscopeError(
            "No plot has canopy or measurements. Check HEALTHY and DISEASED, or the plots' "
            "statistics."
        )
    write_rows(layer, Path(output), styles.by_percent(column, 100))
    return {"SEVERITY": float(layer[column].mean()), "SEVERITY_FIELD": column}
