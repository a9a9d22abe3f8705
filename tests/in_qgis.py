"""Run by test_plugin.py inside PyQGIS. It prints what it saw as JSON."""

import json
import os
import shutil
import sys
from pathlib import Path

import qgis.core
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsField,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsRenderContext,
    QgsVectorLayer,
    QgsVectorLayerJoinInfo,
)
from qgis.PyQt.QtCore import QEventLoop

field, scratch = map(Path, sys.argv[1:])
application = QgsApplication([], False)
application.initQgis()
already = set(sys.modules)
plugin = __import__("phytoscope").classFactory(None)
plugin.initProcessing()
imported = {name.partition(".")[0] for name in set(sys.modules) - already}
seen = {"third party": sorted(imported - {*sys.stdlib_module_names, "phytoscope", "qgis"})}
project = QgsProject.instance()


def summarise(source):
    """Results, and the output as Processing would load it."""
    context, feedback = QgsProcessingContext(), QgsProcessingFeedback()
    context.setProject(project)
    output = QgsProcessingOutputLayerDefinition("TEMPORARY_OUTPUT", project)
    given = {
        "INPUT": source,
        "PLOTS": str(field / "plots.gpkg"),
        "OUTPUT": output,
        "OUTPUT_PLANTS": output,
    }
    algorithm = application.processingRegistry().createAlgorithmById("phytoscope:plotsummary")
    # On a thread of its own, as the desktop runs it.
    task, loop, results = (
        QgsProcessingAlgRunnerTask(algorithm, given, context, feedback),
        QEventLoop(),
        {},
    )
    task.executed.connect(lambda _, returned: (results.update(returned), loop.quit()))
    application.taskManager().addTask(task)
    loop.exec()
    assert set(context.layersToLoadOnCompletion()) == {results["OUTPUT"], results["OUTPUT_PLANTS"]}
    colours = {}
    for name in ("OUTPUT", "OUTPUT_PLANTS"):
        layer = QgsProcessingUtils.mapLayerFromString(results[name], context)
        context.layerToLoadOnCompletionDetails(results[name]).postProcessor().postProcessLayer(
            layer, context, feedback
        )
        renderer, drawing = layer.renderer().clone(), QgsRenderContext()
        renderer.startRender(drawing, layer.fields())
        for feature in layer.getFeatures():
            drawing.expressionContext().setFeature(feature)
            (symbol,) = renderer.symbolsForFeature(feature, drawing)
            colours[feature["incidence" if name == "OUTPUT" else "health"]] = symbol.color().name()
        renderer.stopRender(drawing)
    return results, colours


plants = QgsVectorLayer(str(field / "true_plants.gpkg"), "plants")
project.addMapLayer(plants)
seen["whole"], seen["colours"] = summarise(plants)
plants.selectByExpression("plot = 1 AND row = 2")
seen["selected"] = summarise(QgsProcessingFeatureSourceDefinition(plants.id(), True))[0]["PLANTS"]
plants.setSubsetString("plot = 2")
seen["filtered"] = summarise(plants.id())[0]["PLANTS"]
plants.startEditing()
for feature in plants.getFeatures():
    plants.changeAttributeValue(feature.id(), plants.fields().indexOf("health"), "diseased")
seen["edited"] = summarise(plants.id())[0]["INCIDENCE"]
plants.rollBack()


def refusal(name, given):
    feedback = QgsProcessingFeedback()
    (context := QgsProcessingContext()).setProject(project)
    algorithm = application.processingRegistry().createAlgorithmById(f"phytoscope:{name}")
    _, succeeded = algorithm.run(given, context, feedback)
    return "" if succeeded else feedback.textLog()


def overwriting():
    """What comes of saving over the file of a layer that reaches the worker only as a copy."""
    file = str(shutil.copy(field / "true_plants.gpkg", scratch.parent))
    sheet = scratch.parent / "a.csv"
    sheet.write_text("plot,x,y,health\n1,2,3,healthy\n")
    before = sheet.read_bytes(), QgsVectorLayer(file).featureCount()
    layers = {name: QgsVectorLayer(file, name) for name in ("filter", "selection", "field", "crs")}
    layers["text"] = QgsVectorLayer(f"{sheet.as_uri()}?xField=x&yField=y", "text", "delimitedtext")
    layers["join"] = QgsVectorLayer(str(field / "true_outlines.gpkg"), "join")
    project.addMapLayers(list(layers.values()))
    layers["filter"].setSubsetString("plot = 2")
    layers["selection"].selectByExpression("plot = 1")
    layers["field"].addExpressionField("1", QgsField("one"))
    layers["crs"].setCrs(QgsCoordinateReferenceSystem("EPSG:32632"))
    join = QgsVectorLayerJoinInfo()
    join.setJoinLayer(layers["crs"])
    join.setJoinFieldName("fid")
    join.setTargetFieldName("fid")
    layers["join"].addJoin(join)
    sources = layers | {
        "selection": QgsProcessingFeatureSourceDefinition(layers["selection"].id(), True),
        "limit": QgsProcessingFeatureSourceDefinition(file, False, 5),
        "subset": f"{file}|subset=plot = 2",
    }
    said = {
        how: refusal(
            "plotsummary",
            {
                "INPUT": source,
                "GROUP_FIELD": "plot",
                "OUTPUT": str(sheet) if how == "text" else file,
            },
        )
        for how, source in sources.items()
    }
    assert before == (sheet.read_bytes(), QgsVectorLayer(file).featureCount())
    return said


seen["overwriting"] = overwriting()
seen["raster formats"] = plugin.provider.supportedOutputRasterLayerFormatAndExtensions()
qgis.core.QgsProcessingFormatExtensionPair = lambda *both: {"pair": both}  # as later QGIS 4 has
seen["raster formats"] += plugin.provider.supportedOutputRasterLayerFormatAndExtensions()[:1]

from make_workflows import write_workflows  # noqa: E402

write_workflows(scratch)
seen["algorithms"] = [algorithm.name() for algorithm in plugin.provider.algorithms()]
print(json.dumps(seen), flush=True)
os._exit(0)  # PyQGIS can crash while it is torn down
