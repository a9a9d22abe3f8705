"""Write resources/workflows/*.model3: each workflow's steps, for the graphical modeler."""

from pathlib import Path

from qgis.core import (
    QgsApplication,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildDependency,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProcessingModelParameter,
)
from qgis.PyQt.QtCore import QPointF

from phytoscope import classFactory
from phytoscope.processing_algorithms import api  # noqa: F401 (it registers the algorithms)
from phytoscope.processing_algorithms.machinery.declaration import ALGORITHMS
from phytoscope.processing_algorithms.machinery.steps import Step, Workflow

Source = QgsProcessingModelChildParameterSource


def add_step(model: QgsProcessingModelAlgorithm, step: Step, in_toolbox: object) -> None:
    child = QgsProcessingModelChildAlgorithm(f"phytoscope:{step.algorithm.id}")
    earlier = model.childAlgorithms()
    child.setChildId(step.algorithm.id)
    child.setDescription(step.algorithm.title)
    child.setPosition(QPointF(520 + 70 * len(earlier), 80 + 150 * len(earlier)))
    results = {}
    for argument, value in step.arguments.items():
        name = argument.upper()
        if isinstance(value, Step):
            child.addParameterSources(name, [Source.fromChildOutput(value.algorithm.id, "OUTPUT")])
            continue
        own = in_toolbox.parameterDefinition(value.argument.upper())
        if own.isDestination():
            # QGIS names a model's result after its description, in lower case.
            label = own.description()
            result = results[label] = QgsProcessingModelOutput(label, own.name())
            result.setChildId(step.algorithm.id)
            result.setChildOutputName(name)
            result.setMandatory("REPORT" not in own.name())
            result.setPosition(child.position() + QPointF(300, 45 * len(results) - 20))
        elif own.defaultValue() is True:
            # An input that is left out reaches its step as null, not as the workflow's default.
            coalesced = Source.fromExpression(f"coalesce(@{own.name()}, true)")
            child.addParameterSources(name, [coalesced])
        else:
            child.addParameterSources(name, [Source.fromModelParameter(own.name())])
    child.setModelOutputs(results)
    if len(earlier) == 1:  # nothing else makes the second step wait for the checks
        child.setDependencies([QgsProcessingModelChildDependency(next(iter(earlier)))])
    model.addChildAlgorithm(child)


def as_model(workflow: Workflow) -> QgsProcessingModelAlgorithm:
    model = QgsProcessingModelAlgorithm(workflow.title, workflow.group)
    in_toolbox = QgsApplication.processingRegistry().algorithmById(f"phytoscope:{workflow.id}")
    inputs = [one for one in in_toolbox.parameterDefinitions() if not one.isDestination()]
    for number, one in enumerate(inputs):
        component = QgsProcessingModelParameter(one.name())
        component.setPosition(QPointF(130, 40 + 60 * number))
        model.addModelParameter(one.clone(), component)
    for step in workflow.wiring:
        add_step(model, step, in_toolbox)
    model.setParameterOrder([one.name() for one in inputs])
    about = {"ALG_DESC": " ".join(workflow.help), "SHORT_DESCRIPTION": workflow.help[0]}
    model.setHelpContent(about)
    model.updateDestinationParameters()
    return model


def write_workflows(folder: Path) -> None:
    for declared in ALGORITHMS.values():
        if isinstance(declared, Workflow):
            as_model(declared).toFile(str(folder / f"{declared.id}.model3"))


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    plugin = classFactory(None)
    plugin.initProcessing()
    write_workflows(Path(__file__).parents[1] / "resources/workflows")
