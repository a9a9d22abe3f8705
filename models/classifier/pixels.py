"""Classifying every pixel of a cube or a mosaic."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from ...analysis.arrays import Floats, Integers
from ...analysis.imagery.classes import created_classes
from ...analysis.imagery.reader import Imagery
from ...analysis.imagery.writer import created
from ...analysis.long_runs import map_long_run
from ...analysis.provenance import warn
from ...analysis.spectra.snv import standardised
from ...analysis.tables.styles import class_colours
from .applying import pixel_bands
from .estimators.predictors import Matrix
from .model import Model

_PIXELS_AT_ONCE = 2048  # so that a wide layer's values stay in the cache


@dataclass(frozen=True)
class _Classifying:
    image: Imagery
    model: Model
    chances: bool

    def prepared(self, pixels: Floats) -> Matrix:
        """Bands by pixels, after SNV if the training spectra had it."""
        snv = self.model.recipe and self.model.recipe.snv == "yes"
        return standardised(pixels, 0) if snv else pixels

    def __call__(self, window: Window) -> list[Matrix]:
        """Class numbers from 1, with 0 for nodata; and probabilities, if they are wanted."""
        values = self.image.read(window).reshape(len(self.image.bands), -1)
        valid = ~np.isnan(values[0])
        pipeline = self.model.pipeline
        scores = np.full((len(valid), len(self.model.classes)), np.nan)
        step = _PIXELS_AT_ONCE * (1 if self.image.is_cube else 32)
        for start in range(0, len(valid), step):
            part = slice(start, start + step)
            if valid[part].any():
                rows = self.prepared(values[:, part]).T[valid[part]]
                scores[part][valid[part]] = pipeline.scores(rows)
        shape = window.height, window.width
        classes = np.where(valid, scores.argmax(axis=1) + 1, 0).astype(np.uint8)
        if not self.chances:
            return [classes.reshape(shape)]
        chances = pipeline.probabilities(scores).T.astype(np.float32)
        return [classes.reshape(shape), chances.reshape(-1, *shape)]


def write_classes(image: Imagery, model: Model, path: Path, probabilities: Path | None) -> Integers:
    """Write the rasters, and return how many pixels each class has."""
    classifying = _Classifying(pixel_bands(model, image), model, chances=bool(probabilities))
    sample = classifying.prepared(classifying.image.sample(20))
    sample = sample[:, :: 1 + sample.shape[1] // 8000]
    odd = model.familiarity.is_unfamiliar(model.pipeline.scaled(sample.T[::8])).mean()
    if odd > 0.5:
        warn(
            f"{odd:.0%} of the pixels are unlike any in training. Was {image.name} aligned, "
            "denoised and scaled in the same way?"
        )
    windows = classifying.image.windows()
    counts = np.zeros(len(model.classes) + 1, int)
    with ExitStack() as stack:
        colours = class_colours(model.classes, model.healthy or "h")
        classes = stack.enter_context(created_classes(path, image, colours))
        chances = probabilities and stack.enter_context(
            created(probabilities, model.classes, image.whole, image.transform, image.crs)
        )
        job = [repr((classifying.image, classifying.chances)), model.digest]
        blocks = map_long_run(classifying, windows, job, most_at_once=4)
        for (numbers, *shares), window in zip(blocks, windows, strict=True):
            classes.write(numbers, 1, window=window)
            counts += np.bincount(numbers.ravel(), minlength=len(counts))
            if chances:
                chances.write(shares[0], window=window)
    return counts[1:]
