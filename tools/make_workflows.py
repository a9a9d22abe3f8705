"""Write resources/workflows/*.model3, taking each input's label and help from its algorithm."""

import re
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildDependency,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProcessingModelParameter,
    QgsProcessingParameterString,
)
from qgis.PyQt.QtCore import QPointF

from phytoscope import classFactory

IMAGERY = "INPUT IMAGES BANDS SCALE"
# Each step wires its parameters: NAME is the workflow's input of that name, NAME=OTHER renames
# it, NAME<step takes that step's OUTPUT, and NAME>RESULT makes a result of the workflow.
WORKFLOWS = {
    "trainmodels": (
        "Train models",
        "Trains a plant detector on the annotations, finds the plants with it, and trains a health "
        "classifier on those that were surveyed. The classifier thus learns from the same kind of "
        "outline as Map disease will give it. Example: a mosaic, 100 boxes and 150 survey points.",
        "INPUT IMAGES BANDS ANNOTATIONS PLANT_SIZE LABELS LABEL_FIELD HEALTHY PLOTS MINUTES",
        {
            "checkinputs": f"{IMAGERY} PLOTS PLOT_FIELD LABELS LABEL_FIELD HEALTHY",
            "traindetector": f"{IMAGERY} ANNOTATIONS AREA PLANT_SIZE MINUTES STEPS START_FROM SEED "
            "OUTPUT>OUTPUT_DETECTOR REPORT>DETECTOR_REPORT",
            "detectplants": f"{IMAGERY} MODEL<traindetector",
            "plantstatistics": f"{IMAGERY} PLANTS<detectplants TEXTURE TRIM_CORNERS",
            "trainclassifier": "INPUT<plantstatistics LABELS LABEL_FIELD HEALTHY PLOTS PLOT_FIELD "
            "IMAGERY=INPUT IMAGES BANDS SCALE METHOD SEED OUTPUT>OUTPUT_CLASSIFIER REPORT>REPORT",
        },
    ),
    "mapdisease": (
        "Map disease",
        "Finds, measures and classifies every plant with the two models from Train models, sums up "
        "disease by plot, and writes a field report. Example: try it with the extent set to the "
        "map's, then without.",
        "INPUT IMAGES BANDS DETECTOR CLASSIFIER PLOTS EXTENT EARLIER",
        {
            "checkinputs": f"{IMAGERY} PLOTS PLOT_FIELD CLASSIFIER",
            "detectplants": f"{IMAGERY} MODEL=DETECTOR EXTENT SCHEDULER",
            "plantstatistics": f"{IMAGERY} PLANTS<detectplants MODEL=CLASSIFIER SCHEDULER",
            "classifyplants": "INPUT<plantstatistics MODEL=CLASSIFIER",
            "plotsummary": "INPUT<classifyplants PLOTS PLOT_FIELD GROUP_FIELD MODEL=CLASSIFIER "
            "EARLIER HEALTHY OUTPUT_PLANTS>OUTPUT_PLANTS OUTPUT>OUTPUT_PLOTS",
            "fieldreport": "INPUT<plotsummary PLANTS<classifyplants IMAGERY=INPUT IMAGES BANDS "
            "SCALE PLOT_FIELD OUTPUT>REPORT",
        },
    ),
    "modelspectra": (
        "Model leaf spectra",
        "Imports spectrometer readings with their labels, trains and validates a classifier on the "
        "whole spectra, and finds the few bands that do nearly as well. Example: NAMES={plant}_* "
        "for V12_005.asd, and a sheet with the columns plant and health.",
        "FOLDER INPUT NAMES SHEET LABEL_FIELD HEALTHY PANEL MOST_BANDS",
        {
            "importspectra": "FOLDER INPUT NAMES SHEET AVERAGE PANEL VALUES WHITE DARK CALIBRATION "
            "SHEET_CRS OUTPUT>OUTPUT_SPECTRA",
            "trainclassifier": "INPUT<importspectra LABEL_FIELD HEALTHY METHOD WAVELENGTHS SEED "
            "OUTPUT>OUTPUT_CLASSIFIER REPORT>REPORT",
            "selectbands": "INPUT<importspectra LABEL_FIELD HEALTHY MOST_BANDS WAVELENGTHS SEED "
            "OUTPUT>OUTPUT_BANDS_CLASSIFIER REPORT>BANDS_REPORT",
            "classifyplants": "INPUT<importspectra MODEL<trainclassifier OUTPUT>OUTPUT_PLANTS",
        },
    ),
    "stagetrees": (
        "Stage trees",
        "Aligns and denoises a cube, classifies its pixels and stages each tree. Train the "
        "classifier on spectra from a cube that was aligned and denoised in the same way. Example: "
        "WINDOW=300 for crowns 300 pixels wide.",
        "INPUT BANDS CLASSIFIER PLANTS WINDOW",
        {
            "checkinputs": "INPUT BANDS SCALE CLASSIFIER",
            "alignbands": "INPUT BANDS SCALE TEMPLATE",
            "denoisecube": "INPUT<alignbands COMPONENTS",
            "classifypixels": "INPUT<denoisecube MODEL=CLASSIFIER OUTPUT>OUTPUT_CLASSES",
            "stageplants": "INPUT<classifypixels PLANTS WINDOW CUBE<denoisecube MODEL=STAGE_MODEL "
            "OUTPUT>OUTPUT REPORT>REPORT",
        },
    ),
}
REQUIRED = {"ANNOTATIONS", "LABELS", "DETECTOR", "CLASSIFIER", "PLANTS"}
DEFAULTS = {"LABEL_FIELD": "health", "TEXTURE": True, "TRIM_CORNERS": True}
Source = QgsProcessingModelChildParameterSource
Flag = Qgis.ProcessingParameterFlag


def add_input(
    model: QgsProcessingModelAlgorithm, name: str, like: object, shown: list[str]
) -> None:
    made = like.clone()
    if name == "GROUP_FIELD":  # its layer does not exist until the workflow runs
        made = QgsProcessingParameterString(name, like.description(), optional=True)
    made.setName(name)
    made.setDefaultValue(DEFAULTS.get(name, made.defaultValue()))
    flags = made.flags() & ~Flag.Optional if name in REQUIRED else made.flags()
    made.setFlags(flags & ~Flag.Advanced if name in shown else flags | Flag.Advanced)
    component, count = QgsProcessingModelParameter(name), len(model.parameterComponents())
    component.setPosition(QPointF(130, 40 + 60 * count))
    model.addModelParameter(made, component)


def add_step(model: QgsProcessingModelAlgorithm, step: str, wiring: str, shown: list[str]) -> None:
    child, earlier = QgsProcessingModelChildAlgorithm(f"phytoscope:{step}"), model.childAlgorithms()
    child.setChildId(step)
    child.setDescription(child.algorithm().displayName())
    child.setPosition(QPointF(520 + 70 * len(earlier), 80 + 150 * len(earlier)))
    results = {}
    for wire in wiring.split():
        name, sign, other = re.fullmatch(r"(\w+)([=<>]?)(\w*)", wire).groups()
        definition = child.algorithm().parameterDefinition(name)
        if sign == "<":
            child.addParameterSources(name, [Source.fromChildOutput(other, "OUTPUT")])
        elif sign == ">":
            # QGIS names a model's result after its description, in lower case.
            label = definition.description()
            result = results[label] = QgsProcessingModelOutput(label, other)
            result.setChildId(step)
            result.setChildOutputName(name)
            result.setMandatory("REPORT" not in other)
            result.setPosition(child.position() + QPointF(300, 45 * len(results) - 20))
        else:
            if not model.parameterDefinition(other or name):
                add_input(model, other or name, definition, shown)
            source = Source.fromModelParameter(other or name)
            if DEFAULTS.get(name) is True:
                # An input that is left out reaches its step as null, not as the workflow's default.
                source = Source.fromExpression(f"coalesce(@{name}, true)")
            child.addParameterSources(name, [source])
    child.setModelOutputs(results)
    if len(earlier) == 1:  # nothing else makes the second step wait for the checks
        child.setDependencies([QgsProcessingModelChildDependency(next(iter(earlier)))])
    model.addChildAlgorithm(child)


def write_workflows(folder: Path) -> None:
    for name, (title, about, shown, steps) in WORKFLOWS.items():
        model = QgsProcessingModelAlgorithm(title, "Workflows")
        for step, wiring in steps.items():
            add_step(model, step, wiring, shown.split())
        rest = sorted(set(model.parameterComponents()) - set(shown.split()))
        model.setParameterOrder(shown.split() + rest)
        model.setHelpContent({"ALG_DESC": about, "SHORT_DESCRIPTION": about.partition(". ")[0]})
        model.updateDestinationParameters()
        model.toFile(str(folder / f"{name}.model3"))


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    plugin = classFactory(None)
    plugin.initProcessing()
    write_workflows(Path(__file__).parents[1] / "resources/workflows")
