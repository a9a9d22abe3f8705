"""The Map disease workflow for Python. QGIS runs the same steps from mapdisease.model3."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

from . import common
from .common import Bands, Images, Mosaics, OptionalReport, PlotField, PlotLayer, Scale
from .declaration import PathLike, Results, workflow
from .detection import detect_plants
from .health import classify_plants
from .imagery import check_inputs
from .parameters import Input, Layer, LayerOutput, Text
from .plants import plant_statistics
from .plots import plot_summary
from .trials import field_report


@workflow
def map_disease(
    *,
    input: Mosaics = (),
    images: Images = None,
    bands: Bands = "",
    scale: Scale = None,
    detector: Annotated[PathLike, Input("Detector", filter=common.MODEL_FILES)],
    classifier: Annotated[PathLike, Input("Classifier", filter=common.MODEL_FILES)],
    plots: PlotLayer = None,
    plot_field: PlotField = "",
    group_field: Annotated[str, Text("Or group plants by this column")] = "",
    earlier: Annotated[PathLike | None, Layer("Plants of an earlier flight")] = None,
    healthy: common.Healthy = "",
    extent: common.TrialExtent = "",
    scheduler: common.Scheduler = "",
    output_plants: Annotated[PathLike, LayerOutput("Classified plants")],
    output_plots: Annotated[PathLike, LayerOutput("Disease by plot")],
    report: OptionalReport = None,
) -> Results:
    """Finds, measures and classifies every plant, and sums up disease by plot."""
    reading: dict[str, Any] = {"images": images, "bands": bands, "scale": scale}
    check_inputs(input=input, plots=plots, plot_field=plot_field, classifier=classifier, **reading)
    with tempfile.TemporaryDirectory() as folder:
        found, measured, classified = (Path(folder, f"{step}.gpkg") for step in range(3))
        running: dict[str, Any] = reading | {"input": input, "scheduler": scheduler}
        detect_plants(model=detector, extent=extent, output=found, **running)
        plant_statistics(plants=found, model=classifier, output=measured, **running)
        classify_plants(input=measured, model=classifier, output=classified)
        figures = plot_summary(
            input=classified,
            plots=plots,
            plot_field=plot_field,
            group_field=group_field,
            model=classifier,
            earlier=earlier,
            healthy=healthy,
            output=output_plots,
            output_plants=output_plants,
        )
        if report:
            field_report(
                input=output_plots,
                plants=classified,
                imagery=input,
                plot_field=plot_field,
                output=report,
                **reading,
            )
    del figures["OUTPUT"]
    return figures
