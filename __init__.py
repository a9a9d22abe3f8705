"""Phytoscope: from drone imagery to disease by plot. These names are the Python API."""

from typing import Any

from .analysis.errors import PhytoscopeError
from .processing_algorithms.cubes import (
    align_bands,
    calibrate_cube,
    classify_pixels,
    denoise_cube,
    extract_spectra,
    stage_plants,
)
from .processing_algorithms.detection import detect_plants, segment_plants, train_detector
from .processing_algorithms.examples import simulate_field, simulate_palms
from .processing_algorithms.health import (
    classify_plants,
    plan_scouting,
    train_classifier,
    train_severity_model,
)
from .processing_algorithms.imagery import (
    check_inputs,
    clip_and_rotate,
    stack_bands,
    tile_orthomosaic,
    vegetation_indices,
)
from .processing_algorithms.plants import (
    evaluate_detections,
    import_annotations,
    number_plants,
    plant_statistics,
)
from .processing_algorithms.plots import plot_grid, plot_severity, plot_summary
from .processing_algorithms.spectra import compare_models, import_spectra, select_bands
from .processing_algorithms.trials import (
    disease_hotspots,
    disease_progress,
    field_report,
    trial_analysis,
)
from .processing_algorithms.workflows import map_disease

__all__ = [
    "PhytoscopeError",
    "align_bands",
    "calibrate_cube",
    "check_inputs",
    "classify_pixels",
    "classify_plants",
    "clip_and_rotate",
    "compare_models",
    "denoise_cube",
    "detect_plants",
    "disease_hotspots",
    "disease_progress",
    "evaluate_detections",
    "extract_spectra",
    "field_report",
    "import_annotations",
    "import_spectra",
    "map_disease",
    "number_plants",
    "plan_scouting",
    "plant_statistics",
    "plot_grid",
    "plot_severity",
    "plot_summary",
    "segment_plants",
    "select_bands",
    "simulate_field",
    "simulate_palms",
    "stack_bands",
    "stage_plants",
    "tile_orthomosaic",
    "train_classifier",
    "train_detector",
    "train_severity_model",
    "trial_analysis",
    "vegetation_indices",
]


def classFactory(_iface: Any) -> Any:
    """QGIS's entry point."""
    from .plugin.provider import Plugin

    return Plugin()
