"""Everything that is fitted, from a table's numbers to a prediction."""

from dataclasses import dataclass, field

import numpy as np

from .predictors import Matrix, Predictor
from .preprocessing import Preprocessing
from .scaling import Scaling


def softmax(scores: Matrix) -> Matrix:
    raised = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Pipeline:
    """Everything that is fitted, from a table's numbers to a verdict."""

    scaling: Scaling
    predictor: Predictor
    calibration: Matrix  # a factor for the scores, then a shift for each class

    preprocessing: Preprocessing = field(default_factory=Preprocessing)

    def scaled(self, rows: Matrix) -> Matrix:
        return self.scaling(self.preprocessing(rows))

    def scores(self, rows: Matrix) -> Matrix:
        return self.predictor.scores(self.scaled(rows))

    def predict(self, rows: Matrix) -> tuple[Matrix, Matrix]:
        """Class numbers (or ratings) and calibrated probabilities."""
        scores = self.scores(rows)
        return verdicts(scores), self.probabilities(scores)

    def probabilities(self, scores: Matrix) -> Matrix:
        return softmax(self.calibration[0] * scores + self.calibration[1:])


def verdicts(scores: Matrix) -> Matrix:
    """The class with the best score, which treats rare and common classes alike; or the rating."""
    return np.asarray(scores.argmax(axis=1) if scores.shape[1] > 1 else scores[:, 0].clip(0, 100))
