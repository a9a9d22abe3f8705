"""The figures of a classifier's report."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import auc, roc_curve

from ....analysis.arrays import Floats
from ..estimators.predictors import Matrix
from ..validation.scores import confusion

_DIAGONAL: dict[str, Any] = {"color": "#999999", "linewidth": 0.8, "linestyle": "--"}


def confusion_matrix(axes: Axes, y_true: Matrix, y_pred: Matrix, classes: list[str]) -> None:
    """Draw the counts, each shaded by its share of the surveyed class."""
    counts = confusion(y_true, y_pred, len(classes))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        ink = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=ink)
    axes.set_xticks(range(len(classes)), classes, rotation=45 if len(classes) > 3 else 0)
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Predicted class", ylabel="Surveyed class")


def roc(
    axes: Axes, y_true: Matrix, probabilities: Floats, colours: dict[str, str], shown: list[int]
) -> None:
    """Draw a ROC curve for each class number in `shown` that some rows have and some lack."""
    for number in shown:
        if 0 < (y_true == number).sum() < len(y_true):
            name = list(colours)[number]
            false, true, _ = roc_curve(y_true == number, probabilities[:, number])
            axes.plot(false, true, color=colours[name], label=f"{name}: AUC {auc(false, true):.2f}")
    axes.plot([0, 1], [0, 1], label="chance", **_DIAGONAL)
    axes.set(xlabel="False positive rate", ylabel="True positive rate", title="ROC", aspect=1)
    axes.legend(loc="lower right")


def calibration(
    axes: Axes, y_true: Matrix, probabilities: Floats, colours: dict[str, str], shown: list[int]
) -> None:
    """Draw each `shown` class's share of the rows against its probability, in 2 to 10 bins."""
    for number in shown:
        order = np.argsort(probabilities[:, number], kind="stable")
        bins = np.array_split(order, int(np.clip(len(order) // 20, 2, 10)))
        points = [
            (probabilities[b, number].mean(), (y_true[b] == number).mean()) for b in bins if len(b)
        ]
        axes.plot(*np.transpose(points), "o-", color=list(colours.values())[number])
    axes.plot([0, 1], [0, 1], **_DIAGONAL)
    axes.set(
        xlabel="Predicted probability",
        ylabel="Share that was the class",
        title="Calibration",
        aspect=1,
    )


def agreement(axes: Axes, y_true: Matrix, y_pred: Matrix) -> None:
    """Draw predicted against visual ratings, both in percent."""
    axes.plot([0, 100], [0, 100], **_DIAGONAL)
    axes.plot(y_true, y_pred, "o", alpha=0.6, markersize=4)
    axes.set(xlabel="Visual rating (%)", ylabel="Predicted severity (%)", aspect=1)


def importance(axes: Axes, values: pd.Series, label: str) -> None:
    """Draw the first ten `values` as bars, from the top down."""
    top = values.head(10)[::-1]
    axes.barh(top.index, top.to_numpy())
    axes.set(xlabel=label)


def distribution(
    axes: Axes, name: str, values: Floats, target: Matrix, colours: dict[str, str]
) -> None:
    """Draw a feature's histogram in each class; without `colours`, the ratings against it."""
    axes.set_title(name, fontsize=9)
    if not colours:
        axes.plot(values, target, ".", alpha=0.6)
        axes.set(ylabel="Rating (%)")
        return
    known = ~np.isnan(values)
    low, high = np.percentile(values[known], [1, 99])
    edges = np.histogram_bin_edges(values[known], 20, (low, high))
    for number, (label, colour) in enumerate(colours.items()):
        mine = values[known & (target == number)]
        counts = np.histogram(mine.clip(edges[0], edges[-1]), edges)[0]
        axes.stairs(
            counts / max(len(mine), 1), edges, fill=True, alpha=0.55, color=colour, label=label
        )
    axes.set(ylabel="Share of class")
