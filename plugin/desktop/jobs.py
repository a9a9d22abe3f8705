"""What the panel's buttons do. Each job runs the toolbox's own algorithms."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsFields,
    QgsProject,
    QgsReferencedRectangle,
    QgsSingleSymbolRenderer,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QStandardPaths

from . import colours, flights
from .carrying import carry_over
from .choices import Choices, added_layer, needed
from .plant_layer import LABEL, PlantLayer, outline
from .runner import Job, Refusal

_TEMPORARY, _MARKED = "TEMPORARY_OUTPUT", "#56b4e9"
_TRIAL = "phytoscope/trial"


def set_shown(layer: Any, shown: bool) -> None:
    if (
        layer is not None
        and (node := QgsProject.instance().layerTreeRoot().findLayer(layer)) is not None
    ):
        node.setItemVisibilityChecked(shown)


def load_example(choices: Choices, canvas: Any) -> Job:
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    choices.folder.setFilePath(str(Path(documents, "Phytoscope example")))
    field = Path(choices.new_file("simulated_field"))
    yield "simulatefield", {"SEED": 1, "HECTARES": 0.11, "OUTPUT": str(field)}
    mosaic = added_layer(field / "orthomosaic.tif", "Simulated orthomosaic")
    canvas.setDestinationCrs(mosaic.crs())
    choices.imagery.setLayer(mosaic)
    choices.plots.setLayer(added_layer(field / "plots.gpkg", "Plots"))
    choices.boxes.setLayer(added_layer(field / "annotations.gpkg", "Marked plants"))
    choices.survey.setLayer(added_layer(field / "survey.gpkg", "Health survey"))
    for box, colour in ((choices.plots, "white"), (choices.boxes, _MARKED)):
        box.currentLayer().setRenderer(QgsSingleSymbolRenderer(outline(colour)))
    choices.plants.setLayer(None)
    choices.earlier.setLayer(None)
    for line in (choices.bands, choices.scale, choices.healthy, choices.summary, choices.report):
        line.clear()
    for model in (choices.detector, choices.classifier):
        model.setFilePath("")
    choices.minutes.setValue(2)
    yield from check(choices)
    canvas.setExtent(mosaic.extent())
    canvas.refresh()
    return "This potato trial is simulated. It is kept in the results folder."


def check(choices: Choices) -> Job:
    found = yield "checkinputs", choices.reading()
    choices.numbered_bands.setText(found["NUMBERED_BANDS"])
    colours.show(choices.imagery.currentLayer(), found["NUMBERED_BANDS"], "True colour")
    size = f", in pixels of {100 * found['PIXEL_SIZE']:.3g} cm" if found["PIXEL_SIZE"] else ""
    return f"The bands are {found['BANDS'].replace(',', ', ')}{size}."


def layer_to_mark(choices: Choices) -> Any:
    """The chosen layer of marked plants, or else a new one."""
    if choices.boxes.currentLayer() is None:
        crs = choices.reading()["INPUT"][0].crs()
        path = choices.new_file("marked_plants.gpkg")
        context = QgsProject.instance().transformContext()
        options = QgsVectorFileWriter.SaveVectorOptions()
        QgsVectorFileWriter.create(
            path, QgsFields(), QgsWkbTypes.Type.Polygon, crs, context, options
        )
        choices.boxes.setLayer(added_layer(path, "Marked plants"))
        choices.boxes.currentLayer().setRenderer(QgsSingleSymbolRenderer(outline(_MARKED)))
    return choices.boxes.currentLayer()


def train_detector(choices: Choices) -> Job:
    trained = yield (
        "traindetector",
        choices.reading()
        | {
            "ANNOTATIONS": needed(choices.boxes.currentLayer(), "Mark about 100 plants first."),
            "MINUTES": choices.minutes.value(),
            "OUTPUT": choices.new_file("detector.zip"),
            "REPORT": choices.new_file("detector.html"),
        },
    )
    choices.detector.setFilePath(trained["OUTPUT"])
    choices.report.setText(trained["REPORT"])
    return (
        f"On marked ground that it did not learn from, the detector finds {trained['RECALL']:.0%} "
        "of "
        f"the plants, and {trained['PRECISION']:.0%} of what it finds are plants."
    )


def find_plants(choices: Choices, canvas: Any = None) -> Job:
    """With `canvas`, only in its view, and as a scratch layer."""
    model = needed(choices.detector.filePath(), "Train a detector first, or choose one.")
    where = {"OUTPUT": _TEMPORARY if canvas else choices.new_file("plants.gpkg")}
    if canvas:
        where["EXTENT"] = QgsReferencedRectangle(
            canvas.extent(), canvas.mapSettings().destinationCrs()
        )
    elif (earlier := choices.plants.currentLayer()) is not None:
        PlantLayer(earlier).save()
    found = yield "detectplants", choices.reading() | {"MODEL": model} | where
    _remove_trial_runs(choices)
    layer = added_layer(found["OUTPUT"], "Trial run" if canvas else "Plants")
    flights.bind(layer, choices.imagery.currentLayer())
    set_shown(choices.boxes.currentLayer(), False)
    if canvas:
        layer.setCustomProperty(_TRIAL, True)
        return f"{found['COUNT']:,.0f} plants were found in this view."
    return f"{found['COUNT']:,.0f} plants were found.{_take_over(choices, layer)}"


def _remove_trial_runs(choices: Choices) -> None:
    """Except any that the user has begun to work on."""
    project = QgsProject.instance()
    for layer in list(project.mapLayers().values()):
        if layer.customProperty(_TRIAL) and not (
            choices.includes(layer) or layer.isModified() or PlantLayer(layer).counts()
        ):
            project.removeMapLayer(layer)


def _take_over(choices: Choices, found: Any) -> str:
    """Make `found` the panel's plants. The result says what became of the earlier work."""
    earlier = choices.plants.currentLayer()
    survey = choices.survey.currentLayer()
    remark = ""
    if earlier is not None and earlier.isValid():
        if flights.is_of_another_flight(earlier, choices.imagery.currentLayer()):
            labels = "labels" if survey is None else "labels and the survey"
            remark = f" This is another flight, so the earlier {labels} do not apply to it."
            choices.survey.setLayer(None)
        else:
            remark = str(carry_over(PlantLayer(earlier), PlantLayer(found)))
    for old in (earlier, QgsProject.instance().mapLayer(choices.summary.text())):
        set_shown(old, False)
    choices.plants.setLayer(found)
    choices.summary.clear()
    return remark


def plants_of_this_flight(choices: Choices) -> PlantLayer:
    layer = needed(choices.plants.currentLayer(), "Find the plants first.")
    mosaic = choices.reading()["INPUT"][0]
    if flights.is_of_another_flight(layer, mosaic):
        raise Refusal(
            f"The layer {layer.name()} belongs to another flight than {mosaic.name()}. Click Find "
            "all plants, or choose that flight's orthomosaic again."
        )
    flights.bind(layer, mosaic)
    plants = PlantLayer(layer)
    plants.save()
    return plants


def train_classifier(choices: Choices) -> Job:
    plants = plants_of_this_flight(choices)
    reading = choices.reading()
    survey = choices.survey.currentLayer()
    if survey is None and not plants.counts():
        raise Refusal("Label some plants first, or choose a survey.")
    measuring = {"PLANTS": plants.outlines(), "TEXTURE": True, "TRIM_CORNERS": True}
    measured = yield "plantstatistics", reading | measuring | {"OUTPUT": _TEMPORARY}
    trained = yield (
        "trainclassifier",
        reading
        | {
            "INPUT": measured["OUTPUT"],
            "IMAGERY": reading["INPUT"],
            "LABELS": survey,
            "LABEL_FIELD": LABEL if survey is None else choices.survey_field.currentField(),
            "REVIEW_FIELD": LABEL,
            "HEALTHY": choices.healthy.text(),
            "PLOTS": choices.plots.currentLayer(),
            "OUTPUT": choices.new_file("classifier.zip"),
            "REPORT": choices.new_file("classifier.html"),
        },
    )
    choices.classifier.setFilePath(trained["OUTPUT"])
    choices.report.setText(trained["REPORT"])
    yield from classify(choices, measured["OUTPUT"])
    return (
        f"From {trained['LABELLED']:.0f} labels, the classifier is right about "
        f"{trained['ACCURACY']:.0%} of the plants that it did not learn from."
    )


def classify(choices: Choices, measured: str = "") -> Job:
    plants = plants_of_this_flight(choices)
    model = {
        "MODEL": needed(choices.classifier.filePath(), "Train a classifier first, or choose one.")
    }
    model["OUTPUT"] = _TEMPORARY
    if not measured:
        results = yield "plantstatistics", choices.reading() | model | {"PLANTS": plants.outlines()}
        measured = results["OUTPUT"]
    results = yield "classifyplants", model | {"INPUT": measured}
    plants.take_verdicts(QgsVectorLayer(results["OUTPUT"]))
    set_shown(choices.survey.currentLayer(), False)
    choices.summary.clear()
    return f"{results['COUNT']:,.0f} plants were classified."


def map_disease(choices: Choices, canvas: Any) -> Job:
    plants = plants_of_this_flight(choices)
    if not plants.has_verdicts():
        raise Refusal("Classify the plants first.")
    reading = choices.reading()
    summed = yield (
        "plotsummary",
        reading
        | {
            "INPUT": plants.layer,
            "IMAGERY": reading["INPUT"],
            "PLOTS": needed(
                choices.plots.currentLayer(), "Choose the plots, or make them with Plot grid."
            ),
            "EARLIER": choices.earlier.currentLayer(),
            "MODEL": choices.classifier.filePath(),
            "HEALTHY": choices.healthy.text(),
            "OUTPUT": choices.new_file("disease_by_plot.gpkg"),
        },
    )
    report = yield (
        "fieldreport",
        reading
        | {
            "INPUT": summed["OUTPUT"],
            "IMAGERY": reading["INPUT"],
            "PLANTS": plants.layer,
            "OUTPUT": choices.new_file("field_report.html"),
        },
    )
    layer = added_layer(summed["OUTPUT"], "Disease by plot")
    choices.summary.setText(layer.id())
    choices.report.setText(report["OUTPUT"])
    canvas.setExtent(
        canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent().scaled(1.1))
    )
    canvas.refresh()
    if not isinstance(summed["INCIDENCE"], float):
        return (
            "Many plants are missing, and may have died. Choose the earlier plants, and map again."
        )
    return f"{summed['DISEASED']:,.0f} of {summed['PLANTS']:,.0f} plants in the plots are diseased."
