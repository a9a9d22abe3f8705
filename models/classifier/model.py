"""A trained classifier or rating model, and its file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...analysis.health.verdicts import Verdicts
from ...analysis.plots.incidence import ErrorCounts
from ...analysis.progress import log
from ...analysis.spectra.columns import wavelengths_of
from ...analysis.tables.columns import as_key
from ...analysis.zonal.recipe import Recipe
from ..model_file import Arrays, Kind, digest_of, reading_model, write_model
from .estimators.pipeline import Pipeline
from .estimators.predictors import Predictor
from .estimators.preprocessing import Preprocessing
from .estimators.scaling import Familiarity, Scaling


@dataclass(frozen=True)
class Model:
    pipeline: Pipeline
    familiarity: Familiarity
    features: list[str]
    classes: list[str]  # empty for a rating model
    healthy: str | None
    recipe: Recipe | None
    errors: ErrorCounts | None
    training: dict[str, Any]  # the method, its settings and the validation figures
    digest: str = ""  # of the file that it was loaded from

    def usable_errors(self, verdicts: Verdicts) -> ErrorCounts | None:
        """The error counts, if they can correct the incidence of these verdicts."""
        if not verdicts.by_classifier:
            why = "the health column is not a classifier's"
        elif self.errors is None or as_key(self.healthy) != verdicts.healthy:
            why = "the classifier was trained without this HEALTHY class"
        elif not self.errors.beats_chance:
            why = "randomly chosen plants do not show that the classifier beats chance"
        else:
            return self.errors
        log.warning(f"Incidence is not corrected, because {why}.")
        return None

    def save(self, path: Path) -> None:
        manifest = {
            "features": self.features,
            "classes": self.classes,
            "healthy": self.healthy,
            "recipe": str(self.recipe) if self.recipe else None,
            "errors": asdict(self.errors) if self.errors else None,
            "predictor": self.pipeline.predictor.kind,
            "preprocessing": asdict(self.pipeline.preprocessing),
            "training": self.training,
        }
        parts = {
            "scaling": asdict(self.pipeline.scaling),
            "predictor": self.pipeline.predictor.arrays,
            "familiarity": asdict(self.familiarity),
        }
        arrays = {f"{part}.{name}": a for part, some in parts.items() for name, a in some.items()}
        kind: Kind = "classifier" if self.classes else "severity model"
        write_model(path, kind, manifest, arrays | {"calibration": self.pipeline.calibration})

    @classmethod
    def load(cls, path: Path, *kinds: Kind) -> "Model":
        with reading_model(path, *(kinds or ("classifier",))) as (manifest, arrays):
            predictor = Predictor(manifest["predictor"], _part(arrays, "predictor"))
            steps = Preprocessing(**manifest.get("preprocessing", {}))  # format 1 has none
            model = cls(
                Pipeline(
                    Scaling(**_part(arrays, "scaling")), predictor, arrays["calibration"], steps
                ),
                Familiarity(**_part(arrays, "familiarity")),
                [str(name) for name in manifest["features"]],
                [str(name) for name in manifest["classes"]],
                manifest["healthy"],
                Recipe.parse(manifest["recipe"]) if manifest["recipe"] else None,
                ErrorCounts(**manifest["errors"]) if manifest["errors"] else None,
                manifest["training"],
                digest_of(path),
            )
            model._try_out()
            return model

    def _try_out(self) -> None:
        """Fail now on arrays that do not fit together."""
        counts = asdict(self.errors).values() if self.errors else []
        if self.healthy not in (None, *self.classes) or not all(0 <= n < 2**40 for n in counts):
            raise ValueError("its healthy class or its error counts make no sense")
        steps = self.pipeline.preprocessing
        if steps.wavelengths and tuple(steps.wavelengths) != wavelengths_of(self.features):
            raise ValueError("its wavelengths are not its features")
        steps.check()
        self.pipeline.predictor.check(len(self.pipeline.scaling.mean))
        blank = np.zeros((1, len(self.features)))
        self.familiarity.distances(self.pipeline.scaled(blank))
        if self.pipeline.predict(blank)[1].shape != (1, max(len(self.classes), 1)):
            raise ValueError("its classes do not match its weights")


def _part(arrays: Arrays, part: str) -> Arrays:
    return {name.partition(".")[2]: a for name, a in arrays.items() if name.startswith(f"{part}.")}
