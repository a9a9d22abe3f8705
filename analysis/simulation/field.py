"""The simulated field as files: what a pathologist would bring, and the truth."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..blocks import map_blocks
from ..imagery.writer import created, output_windows
from ..tables.writing import write_rows
from .rendering import SPECTRA, Renderer
from .trial import CRS, DEAD, Trial, lay_out, outlines

_SCALE = 32768
_NODATA = 65535
_SURVEYED = 150
_ANNOTATED_PLOTS = 4


def write_field(folder: Path, seed: int, hectares: float, pixel_size: float, day: float) -> Trial:
    """Make `folder` with a simulated trial's orthomosaic and layers, and return its truth.

    `pixel_size` is in metres; `day` sets how far the epidemic has come.
    """
    trial = lay_out(seed, hectares, day)
    folder.mkdir()
    _write_mosaic(folder / "orthomosaic.tif", Renderer(trial, seed, pixel_size))
    for name, layer in _layers(trial, np.random.default_rng([seed, 2])).items():
        write_rows(layer, folder / f"{name}.gpkg")
    return trial


def _write_mosaic(path: Path, renderer: Renderer) -> None:
    names = ["blue", "green", "red", "rededge", "nir"]
    windows = output_windows(renderer.whole)
    with created(
        path, names, renderer.whole, renderer.transform, CRS, dtype="uint16", nodata=_NODATA
    ) as dataset:
        dataset.scales = [1 / _SCALE] * len(names)
        dataset.update_tags(TIFFTAG_IMAGEDESCRIPTION="Simulated by Phytoscope; not a real field")
        for index, wavelength in enumerate(SPECTRA["wavelengths"], 1):
            dataset.update_tags(index, wavelength=wavelength)
        for values, window in zip(map_blocks(renderer, windows), windows, strict=True):
            stored = np.nan_to_num(values * _SCALE + 0.5, nan=_NODATA).astype(np.uint16)
            dataset.write(stored, window=window)


def _layers(trial: Trial, rng: np.random.Generator) -> dict[str, gpd.GeoDataFrame]:
    alive = np.flatnonzero(trial.plants["severity"] < DEAD)
    plants = trial.plants.iloc[alive].reset_index(drop=True)
    traced = outlines(trial, alive)
    boxes = shapely.envelope(traced)
    facts = plants[["plot", "row", "plant", "health", "severity"]]
    marked = plants["plot"].isin(rng.permutation(trial.plots["plot"])[:_ANNOTATED_PLOTS])
    visited = plants.iloc[np.sort(rng.permutation(len(plants))[:_SURVEYED])]
    fixes = visited[["x", "y"]] + rng.normal(0, 0.04, (len(visited), 2))  # an RTK receiver
    by_plot = trial.plants.groupby("plot")
    gaps = trial.gaps.groupby("plot").size().reindex(trial.plots["plot"], fill_value=0)
    true_plots = trial.plots.assign(
        plants=by_plot.size().to_numpy(),
        gaps=gaps.to_numpy(),
        incidence=by_plot["severity"].agg(lambda severity: (severity > 0).mean()).to_numpy(),
        severity=100 * by_plot["severity"].mean().to_numpy(),
    )

    def layer(table: pd.DataFrame, shapes: object = None) -> gpd.GeoDataFrame:
        return gpd.GeoDataFrame(table.copy(), geometry=shapes, crs=CRS)

    return {
        "boundary": layer(pd.DataFrame({"row_angle": [trial.angle]}), [trial.boundary]),
        "plots": layer(trial.plots),
        "annotations": layer(plants.loc[marked, ["plot"]], boxes[marked]),
        "survey": layer(visited[["health"]], shapely.points(fixes)),
        "true_plants": layer(facts, boxes),
        "true_outlines": layer(facts, traced),
        "true_plots": layer(true_plots),
    }
