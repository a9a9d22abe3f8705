"""The Health group."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ..analysis.errors import PhytoscopeError
from ..analysis.progress import log
from . import common
from .common import Files, Healthy, OptionalReport, PlotField, Seed, Words
from .machinery.declaration import PathLike, Results, algorithm
from .machinery.parameters import (
    Field,
    Folder,
    GpxOutput,
    Input,
    Kind,
    Layer,
    LayerOutput,
    ModelOutput,
    Number,
    Rasters,
    Text,
)

if TYPE_CHECKING:
    from ..models.classifier.task import Options

Method = Literal[
    "auto",
    "logistic",
    "lda",
    "svm",
    "knn",
    "tree",
    "forest",
    "lightgbm",
    "xgboost",
    "mlp",
    "cnn",
    "plsplr",
    "npls",
    "linear-svm",
    "polynomial-svm",
    "mlp-22",
    "mlp-64-8",
    "cubist",
]
RatingMethod = Literal["auto", "logistic", "svm", "knn", "tree", "forest", "lightgbm", "xgboost"]
Features = Annotated[
    Words,
    Text(
        "Features",
        "Columns, such as ndvi_*,ndre_p10. Empty: the measurements, but no ids, places or other "
        "labels.",
        advanced=True,
    ),
]
GroupField = Annotated[
    str,
    Field(
        "Group column",
        "Rows of a group stay together in validation. Empty: the plot, the image, or blocks of "
        "ground.",
        advanced=True,
    ),
]
Validation = Annotated[
    Literal["5-fold", "leave-one-out", "split"],
    Kind("Validation", "Groups stay whole in each. split holds out 30% once.", advanced=True),
]
Preprocessing = Annotated[
    Literal[
        "auto",
        "none",
        "smooth",
        "snv",
        "smooth+snv",
        "derivative1",
        "derivative2",
        "snv+derivative1",
    ],
    Kind(
        "Preprocessing of spectra",
        "It becomes part of the model. auto compares four ways if METHOD is auto, and is else "
        "none.",
        advanced=True,
    ),
]
Wavelengths = Annotated[
    Words, Text("Wavelengths to use (nm)", "Such as 400-850,950-1650. Empty: all.", advanced=True)
]
Window = Annotated[
    int, Number("Savitzky-Golay window (bands)", "An odd number.", 3, 201, advanced=True)
]
Order = Annotated[int, Number("Savitzky-Golay order", "", 1, 6, advanced=True)]
Test = Annotated[
    PathLike | None,
    Layer(
        "Or validate on this table",
        "With the same features and label column.",
        accepts="rows",
        advanced=True,
    ),
]


@algorithm(
    "Health",
    "Train classifier",
    ACCURACY="Share of held-out plants classified rightly",
    BALANCED_ACCURACY="Recall averaged over the classes",
    MACRO_F1="F1 averaged over the classes",
    METHOD="The method that was kept",
    LABELLED="Plants trained on",
    LEFT_OUT="Survey records that were unmatched, ambiguous or conflicting",
    LEAKS="Test rows that repeat a training row or share its group",
)
def train_classifier(
    *,
    input: Annotated[PathLike, Layer("Plants with statistics, or any table", accepts="rows")],
    labels: Annotated[
        PathLike | None,
        Layer(
            "Health survey",
            "Points in plants, or a table with plot, row and plant. Empty: the labels are a column "
            "of INPUT.",
            accepts="rows",
        ),
    ] = None,
    label_field: Annotated[
        str,
        Text(
            "Label column",
            "In the survey if there is one, else in INPUT. Empty values are unlabelled.",
        ),
    ] = "health",
    healthy: Healthy = "",
    plots: Annotated[
        PathLike | None, Layer("Plots", "To validate on whole plots.", accepts="polygons")
    ] = None,
    method: Annotated[
        Method,
        Kind(
            "Method",
            "auto compares those that suit the table, and keeps the best. mlp and cnn need "
            "PyTorch.",
        ),
    ] = "auto",
    settings: Annotated[
        Words,
        Text(
            "The method's settings",
            "Such as width=128,depth=3,epochs=500,batch=4 for mlp, or c=1 for svm. Empty: tune "
            "them.",
            advanced=True,
        ),
    ] = "",
    imagery: Annotated[
        Files,
        Rasters(
            "Imagery that INPUT was measured on",
            "Makes the model bear the small errors of calibration between flights.",
            advanced=True,
        ),
    ] = (),
    images: Annotated[PathLike | None, Folder("Or its folder", advanced=True)] = None,
    bands: Annotated[Words, Text("Its bands", "As for Plant statistics.", advanced=True)] = "",
    scale: common.Scale = None,
    review_field: Annotated[
        str,
        Field(
            "Further labels in INPUT, beside the survey",
            "Such as those set in the panel. They overrule the survey.",
            advanced=True,
        ),
    ] = "",
    plot_field: PlotField = "",
    features: Features = "",
    group_field: GroupField = "",
    grades: Annotated[
        Words,
        Text(
            "Order of severity grades",
            "Such as healthy,mild,severe. Not needed for numbers.",
            advanced=True,
        ),
    ] = "",
    preprocessing: Preprocessing = "auto",
    wavelengths: Wavelengths = "",
    window: Window = 13,
    order: Order = 2,
    validation: Validation = "5-fold",
    test: Test = None,
    seed: Seed = 0,
    output: Annotated[PathLike, ModelOutput("Classifier")],
    report: OptionalReport = None,
) -> Results:
    """Learns health classes from surveyed plants, and measures honestly how well it does.

    The scores come from plots that the model never saw, and include the cost of choosing and
    tuning the method. A survey point labels only the plant that contains it; points in no plant,
    in two plants, or at odds with one another are reported and left out.

    Example: INPUT from Plant statistics, LABELS=survey.gpkg with a column health of healthy or
    diseased.
    """
    from ..analysis.tables.reading import read_located_rows
    from ..models.classifier.task import Options

    table = read_located_rows(Path(input))
    if plots:
        outlines = common.plots_at(plots, plot_field)
        table = outlines.named(table, outlines.containing(common.layer_at(input, "INPUT")))
    options = Options(
        label_field,
        False,
        method,
        str(features),
        group_field,
        validation,
        healthy,
        str(grades),
        seed,
        str(settings),
        preprocessing,
        str(wavelengths),
        window,
        order,
    )
    opened = common.open_all(imagery, images, bands, scale) if imagery or images else []
    return _train(
        table,
        labels,
        test,
        options,
        opened,
        output,
        report,
        ("accuracy", "balanced_accuracy", "macro_f1"),
        review_field,
    )


@algorithm(
    "Health",
    "Train severity model",
    CONCORDANCE="Lin's concordance on held-out plots",
    RMSE="Root mean square error, in points",
    METHOD="The method that was kept",
    LABELLED="Plots trained on",
    LEFT_OUT="Ratings that were unmatched, ambiguous or conflicting",
    LEAKS="Test rows that repeat a training row or share its group",
)
def train_severity_model(
    *,
    input: Annotated[
        PathLike,
        Layer("Plots with statistics", "From Plant statistics, given the plots.", accepts="rows"),
    ],
    labels: Annotated[
        PathLike | None,
        Layer(
            "Ratings",
            "A table with a plot column, or points. Empty: they are a column of INPUT.",
            accepts="rows",
        ),
    ] = None,
    label_field: Annotated[str, Text("Rating column (0 to 100%)")] = "severity",
    method: Annotated[
        RatingMethod,
        Kind("Method", "auto compares them all. Here logistic means ridge regression."),
    ] = "auto",
    features: Features = "",
    group_field: GroupField = "",
    validation: Validation = "5-fold",
    test: Test = None,
    seed: Seed = 0,
    output: Annotated[PathLike, ModelOutput("Severity model")],
    report: OptionalReport = None,
) -> Results:
    """Learns visual severity ratings from plot statistics, for when the canopy has closed.

    It is validated just as a classifier is. Plot severity applies it to other plots.

    Example: LABELS=ratings.csv with the columns plot and severity, such as 12 and 35.
    """
    from ..analysis.tables.reading import read_located_rows
    from ..models.classifier.task import Options

    options = Options(label_field, True, method, str(features), group_field, validation, seed=seed)
    return _train(
        read_located_rows(Path(input)),
        labels,
        test,
        options,
        [],
        output,
        report,
        ("concordance", "rmse"),
    )


def _train(
    table: Any,
    labels: PathLike | None,
    test: PathLike | None,
    options: "Options",
    images: list[Any],
    output: PathLike,
    report: PathLike | None,
    scores: tuple[str, ...],
    review_field: str = "",
) -> Results:
    from ..analysis import progress
    from ..analysis.health.survey import join_survey, own_labels
    from ..analysis.tables.reading import read_rows
    from ..models.classifier.training import train

    field = options.label_field
    given = (
        join_survey(table, Path(labels), field, options.ratings)
        if labels
        else own_labels(table, field)
    )
    if review_field:
        given = given.overruled_by(own_labels(table, review_field, "REVIEW_FIELD"))
    with progress.part(0, 0.8 if report else 1):
        trained = train(
            given, options, own_labels(read_rows(Path(test)), field) if test else None, images
        )
    trained.model.save(Path(output))
    if report:
        from ..models.classifier.reports.page import write_report

        with progress.part(0.8, 1):
            write_report(Path(report), trained, given.left_out)
    record = trained.model.training
    return {name.upper(): record["scores"][name] for name in scores} | {
        "METHOD": record["method"],
        "LABELLED": record["rows"],
        "LEFT_OUT": sum(map(len, given.left_out.values())),
        "LEAKS": max((int(flags.sum()) for flags in trained.task.leaks.values()), default=0),
    }


@algorithm(
    "Health",
    "Classify plants",
    COUNT="Plants classified",
    UNFAMILIAR="Plants unlike any in training",
    HEALTH_FIELD="The column of predictions",
)
def classify_plants(
    *,
    input: Annotated[PathLike, Layer("Plants with statistics, or any table", accepts="rows")],
    model: Annotated[PathLike, Input("Classifier", filter=common.MODEL_FILES)],
    output: Annotated[PathLike, LayerOutput("Classified plants")],
) -> Results:
    """Adds health, confidence, unfamiliar and each class's probability to every plant.

    Confidence is the calibrated probability of the class given. Unfamiliar is 1 for plants unlike
    anything in training. If INPUT already has a health column, it is kept, and the new columns
    end in _pred.

    Example: a plant gets health=diseased and confidence=0.93.
    """
    from ..analysis.health.verdicts import companion
    from ..analysis.spectra.columns import band_columns, wavelengths_of
    from ..analysis.tables import styles
    from ..analysis.tables.reading import read_located_rows, read_rows
    from ..analysis.tables.writing import MOST_COLUMNS, write_rows
    from ..models.classifier.applying import with_verdicts
    from ..models.classifier.model import Model

    classifier = Model.load(Path(model))
    of_spectra = bool(wavelengths_of(classifier.features))
    rows = (read_located_rows if of_spectra else read_rows)(Path(input))
    plants, column = with_verdicts(classifier, rows)
    if len(plants.columns) > MOST_COLUMNS and Path(output).suffix.lower() not in (".csv", ".xlsx"):
        log.info("A layer cannot hold so many columns, so the spectra stay in INPUT.")
        plants = plants.drop(columns=band_columns(plants.columns))
    colours = styles.class_colours(classifier.classes, classifier.healthy)
    write_rows(plants, Path(output), styles.by_class(column, colours, styles.are_points(plants)))
    unfamiliar = int(plants[companion(plants, column, "unfamiliar")].sum())
    return {"COUNT": int(plants[column].count()), "UNFAMILIAR": unfamiliar, "HEALTH_FIELD": column}


@algorithm("Health", "Plan scouting", COUNT="Plants to visit")
def plan_scouting(
    *,
    input: Annotated[PathLike, Layer("Plants with statistics")],
    model: Annotated[
        PathLike | None,
        Input(
            "Classifier", "Empty: pick the plants most unlike their neighbours.", common.MODEL_FILES
        ),
    ] = None,
    count: Annotated[
        int,
        Number("Plants to visit", "Several short rounds teach more than one long one.", 1, 5000),
    ] = 15,
    labels: Annotated[
        PathLike | None,
        Layer("Survey so far", "These plants are not picked again.", accepts="rows"),
    ] = None,
    label_field: Annotated[
        str, Text("Label column", "In the survey, or else in INPUT if it has one.", advanced=True)
    ] = "health",
    random_share: Annotated[
        float,
        Number(
            "Share drawn at random",
            "Only these tell the classifier's true error rates.",
            0,
            1,
            advanced=True,
        ),
    ] = 0.2,
    seed: Seed = 0,
    output: Annotated[PathLike, LayerOutput("Plants to visit")],
    output_gpx: Annotated[PathLike | None, GpxOutput("Waypoints")] = None,
) -> Results:
    """Picks the plants whose labels would teach the classifier most, spread over the field.

    The result is points in walking order. Fill in their health column and give them to Train
    classifier as the survey. Keep the column pick: error rates are taken only from the plants
    that it marks as random.

    Example: COUNT=15 with the last round's MODEL, and OUTPUT_GPX for the handheld GPS.
    """
    from ..analysis.health.survey import visited_plants
    from ..analysis.tables import styles
    from ..analysis.tables.writing import write_rows
    from ..models.classifier import scouting
    from ..models.classifier.model import Model

    plants = common.layer_at(input, "INPUT")
    if output_gpx and plants.crs is None:
        raise PhytoscopeError("A GPX file needs georeferenced plants. Leave OUTPUT_GPX empty.")
    visited = visited_plants(plants, common.optional(labels), label_field)
    stops = scouting.plan(
        plants, visited, Model.load(Path(model)) if model else None, count, random_share, seed
    )
    write_rows(
        stops,
        Path(output),
        styles.by_class("pick", styles.class_colours(sorted(set(stops["pick"])), "random"), True),
    )
    if output_gpx:
        scouting.write_gpx(stops, Path(output_gpx))
    return {"COUNT": len(stops)}
