"""A declared parameter as a Processing parameter."""

import math
from typing import Any

from qgis import core
from qgis.core import Qgis

from ..processing_algorithms import parameters as kinds
from ..processing_algorithms.declaration import Parameter

_TYPES = Qgis.ProcessingSourceType
_ACCEPTED = {
    "polygons": [_TYPES.VectorPolygon],
    "shapes": [_TYPES.VectorPolygon, _TYPES.VectorPoint],
    "rows": [_TYPES.Vector],
}


def definition(parameter: Parameter) -> Any:
    kind = parameter.kind
    made = _output(parameter) if isinstance(kind, kinds.Output) else _input(parameter)
    made.setHelp(kind.help)
    flags = made.flags()
    if not parameter.required and parameter.default in (None, "", ()):
        flags |= Qgis.ProcessingParameterFlag.Optional
    if kind.advanced:
        flags |= Qgis.ProcessingParameterFlag.Advanced
    made.setFlags(flags)
    return made


def _input(parameter: Parameter) -> Any:
    kind, named = parameter.kind, (parameter.name, parameter.kind.label)
    match kind:
        case kinds.Rasters():
            return core.QgsProcessingParameterMultipleLayers(*named, _TYPES.Raster)
        case kinds.Layers():
            return core.QgsProcessingParameterMultipleLayers(*named, _TYPES.VectorAnyGeometry)
        case kinds.Raster():
            return core.QgsProcessingParameterRasterLayer(*named)
        case kinds.Layer():
            return core.QgsProcessingParameterFeatureSource(*named, _ACCEPTED[kind.accepts])
        case kinds.Folder():
            return core.QgsProcessingParameterFile(
                *named, Qgis.ProcessingFileParameterBehavior.Folder
            )
        case kinds.Input():
            return core.QgsProcessingParameterFile(*named, fileFilter=kind.filter)
        case kinds.Field():
            return core.QgsProcessingParameterField(
                *named, parameter.default or None, kind.of.upper()
            )
        case kinds.Number():
            types = Qgis.ProcessingNumberParameterType
            numbers = types.Integer if parameter.type is int else types.Double
            number = core.QgsProcessingParameterNumber(*named, numbers, parameter.default)
            if math.isfinite(kind.least):
                number.setMinimum(kind.least)
            if math.isfinite(kind.most):
                number.setMaximum(kind.most)
            number.setMetadata({"widget_wrapper": {"decimals": 4}})
            return number
    if parameter.choices:
        return core.QgsProcessingParameterEnum(
            *named, parameter.choices, defaultValue=parameter.default, usesStaticStrings=True
        )
    if parameter.type is bool:
        return core.QgsProcessingParameterBoolean(*named, parameter.default)
    return core.QgsProcessingParameterString(*named, parameter.default or None)


def _output(parameter: Parameter) -> Any:
    kind, named = parameter.kind, (parameter.name, parameter.kind.label)
    assert isinstance(kind, kinds.Output)
    match kind:
        case kinds.FolderOutput():
            made = core.QgsProcessingParameterFolderDestination(*named)
        case kinds.LayerOutput():
            made = core.QgsProcessingParameterVectorDestination(*named)
        case kinds.RasterOutput():
            made = core.QgsProcessingParameterRasterDestination(*named)
        case _:
            files = (f"{suffix[1:].upper()} files (*{suffix})" for suffix in kind.suffixes)
            made = core.QgsProcessingParameterFileDestination(*named, ";;".join(files))
    made.setCreateByDefault(parameter.required or isinstance(kind, kinds.ReportOutput))
    return made
