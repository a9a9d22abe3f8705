"""A trained classifier or rating model, and its file."""

import os
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...analysis.errors import PhytoscopeError
from ...analysis.health.verdicts import Verdicts
from ...analysis.plots.incidence import ErrorCounts
from ...analysis.provenance import state, warn
from ...analysis.spectra.columns import wavelengths_of
from ...analysis.tables.columns import as_key
from ...analysis.zonal.recipe import Recipe
from ..model_file import Arrays, Kind, digest_of, reading_model, write_model
from .estimators.pipeline import Pipeline
from .estimators.predictors import Predictor
from .estimators.preprocessing import Preprocessing
from .estimators.scaling import Familiarity, Scaling


@dataclass(frozen=True, repr=False)
class Model:
    """What Train classifier, Train severity model and Select bands make."""

    pipeline: Pipeline
    familiarity: Familiarity
    features: list[str]
    classes: list[str]  # empty for a rating model
    healthy: str | None
    recipe: Recipe | None
    errors: ErrorCounts | None
    training: dict[str, Any]  # the method, its settings and the validation figures
    flight: str = ""  # the identity of the imagery on which its errors were counted

    def __repr__(self) -> str:
        method = self.training.get("method")
        return f"<{self.kind.capitalize()} by {method}, on {len(self.features)} features>"

    @property
    def kind(self) -> Kind:
        """What its file calls it."""
        return "classifier" if self.classes else "severity model"

    @cached_property
    def digest(self) -> str:
        """A SHA-256 of its contents, in hexadecimal, which tells it from any other model."""
        return digest_of(*self._contents())

    def usable_errors(self, verdicts: Verdicts, imagery: str) -> ErrorCounts | None:
        """The error counts, if they can correct the incidence of verdicts on this imagery."""
        if not verdicts.by_classifier:
            why = "the health column is not a classifier's"
        elif self.errors is None or as_key(self.healthy) != verdicts.healthy:
            why = "the classifier was trained without this HEALTHY class"
        elif not self.errors.beats_chance:
            why = "randomly chosen plants do not show that the classifier beats chance"
        else:
            if self.flight and self.flight == imagery:
                state("Incidence is corrected by the classifier's error rates on this flight.")
            else:
                whose = "another flight" if self.flight and imagery else "its training flight"
                warn(f"Incidence is corrected by error rates of {whose}, which may not hold here.")
            return self.errors
        warn(f"Incidence is not corrected, because {why}.")
        return None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as a model file, which ends in .zip."""
        write_model(Path(path), self.kind, *self._contents())

    def _contents(self) -> tuple[dict[str, Any], Arrays]:
        manifest = {
            "features": self.features,
            "classes": self.classes,
            "healthy": self.healthy,
            "recipe": str(self.recipe) if self.recipe else None,
            "errors": asdict(self.errors) if self.errors else None,
            "predictor": self.pipeline.predictor.kind,
            "preprocessing": asdict(self.pipeline.preprocessing),
            "training": self.training,
            "flight": self.flight,
        }
        parts = {
            "scaling": asdict(self.pipeline.scaling),
            "predictor": self.pipeline.predictor.arrays,
            "familiarity": asdict(self.familiarity),
        }
        arrays: Arrays = {}
        for part, named in parts.items():
            arrays |= {f"{part}.{name}": array for name, array in named.items()}
        return manifest, arrays | {"calibration": self.pipeline.calibration}

    @classmethod
    def load(cls, source: "str | os.PathLike[str] | Model", *kinds: Kind) -> "Model":
        """The model in a file, or one that is loaded already. It must be of one of the `kinds`."""
        kinds = kinds or ("classifier",)
        if isinstance(source, Model) and source.kind in kinds:
            return source
        if not isinstance(source, str | os.PathLike):
            raise PhytoscopeError(f"A {kinds[0]} is needed here, not {source}.")
        with reading_model(Path(source), *kinds) as (manifest, arrays):
            pipeline = Pipeline(
                scaling=Scaling(**_part(arrays, "scaling")),
                predictor=Predictor(manifest["predictor"], _part(arrays, "predictor")),
                calibration=arrays["calibration"],
                preprocessing=Preprocessing(**manifest.get("preprocessing", {})),  # not in format 1
            )
            model = cls(
                pipeline=pipeline,
                familiarity=Familiarity(**_part(arrays, "familiarity")),
                features=[str(name) for name in manifest["features"]],
                classes=[str(name) for name in manifest["classes"]],
                healthy=manifest["healthy"],
                recipe=Recipe.parse(manifest["recipe"]) if manifest["recipe"] else None,
                errors=ErrorCounts(**manifest["errors"]) if manifest["errors"] else None,
                training=dict(manifest["training"]),
                flight=str(manifest.get("flight", "")),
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
        _, probabilities = self.pipeline.predict(blank)
        if probabilities.shape != (1, max(len(self.classes), 1)):
            raise ValueError("its classes do not match its weights")


def _part(arrays: Arrays, part: str) -> Arrays:
    return {name.partition(".")[2]: a for name, a in arrays.items() if name.startswith(f"{part}.")}
