"""Everything that is fitted, from a table's numbers to a prediction."""

from dataclasses import dataclass, field

import numpy as np

from ....analysis.arrays import Floats
from .predictors import Matrix, Predictor
from .preprocessing import Preprocessing
from .scaling import Scaling


def softmax(scores: Floats) -> Floats:
    """Each row of logarithmic scores as probabilities that add up to 1."""
    raised = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Pipeline:
    """Everything that is fitted, from a table's numbers to a verdict."""

    scaling: Scaling
    predictor: Predictor
    calibration: Floats  # a factor for the scores, then a shift for each class

    preprocessing: Preprocessing = field(default_factory=Preprocessing)

    def scaled(self, rows: Floats) -> Floats:
        """Rows of features, preprocessed and standardised as the predictor takes them."""
        return self.scaling(self.preprocessing(rows))

    def scores(self, rows: Floats) -> Floats:
        """The predictor's uncalibrated scores for rows of features as they were measured."""
        return self.predictor.scores(self.scaled(rows))

    def predict(self, rows: Floats) -> tuple[Matrix, Floats]:
        """Class numbers (or ratings) and calibrated probabilities."""
        scores = self.scores(rows)
        return verdicts(scores), self.probabilities(scores)

    def probabilities(self, scores: Floats) -> Floats:
        """Calibrated probabilities from `scores`, with a column for each class."""
        return softmax(self.calibration[0] * scores + self.calibration[1:])


def verdicts(scores: Floats) -> Matrix:
    """The class with the best score, which treats rare and common classes alike; or the rating."""
    if scores.shape[1] > 1:
        return np.asarray(scores.argmax(axis=1))
    return np.asarray(scores[:, 0].clip(0, 100))
