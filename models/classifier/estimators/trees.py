"""Trees and ensembles from three libraries, fitted and laid out as one kind of predictor."""

import json
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ....analysis.arrays import Floats, Integers
from .predictors import Matrix, Predictor
from .problem import Problem


class Tree(NamedTuple):
    """A decision tree as arrays with an entry for each node."""

    left: Integers  # negative at leaves
    right: Integers
    feature: Integers
    threshold: Floats
    value: Floats


def fit_tree(problem: Problem, depth: int) -> Predictor:
    """One decision tree, of at most `depth` levels of splits."""
    kind = DecisionTreeClassifier if problem.classes else DecisionTreeRegressor
    tree = kind(max_depth=depth, min_samples_leaf=2, random_state=problem.seed)
    return _averaged([tree.fit(problem.rows, problem.target, problem.weights)], problem)


def grow_forest(
    problem: Problem, trees: int = 100
) -> RandomForestClassifier | RandomForestRegressor:
    """scikit-learn's own fitted forest, in which all classes weigh the same."""
    kind = RandomForestClassifier if problem.classes else RandomForestRegressor
    balance = {"class_weight": "balanced_subsample"} if problem.classes else {}
    forest = kind(
        trees, min_samples_leaf=2, max_features="sqrt", random_state=problem.seed, **balance
    )
    return forest.fit(problem.rows, problem.target)


def fit_forest(problem: Problem, trees: int) -> Predictor:
    """A random forest of this many trees."""
    return _averaged(grow_forest(problem, trees).estimators_, problem)


def _averaged(
    estimators: list[DecisionTreeClassifier | DecisionTreeRegressor], problem: Problem
) -> Predictor:
    trees = [
        Tree(
            left=tree.children_left,
            right=tree.children_right,
            feature=tree.feature,
            threshold=tree.threshold,
            value=tree.value[:, 0] / len(estimators),
        )
        for tree in (estimator.tree_ for estimator in estimators)
    ]
    return Predictor("trees", _laid_out(trees, 0) | problem.votes)


def _objective(problem: Problem, rating: str, two: str, many: str) -> tuple[dict[str, Any], float]:
    """A booster's objective, and the score that it starts from."""
    if problem.classes > 2:
        return {"objective": many, "num_class": problem.classes}, 0.0
    if problem.classes:
        return {"objective": two}, 0.0
    return {"objective": rating}, float(problem.target.mean())


def fit_lightgbm(problem: Problem, leaves: int) -> Predictor:
    """100 rounds of LightGBM, with at most `leaves` leaves to a tree."""
    import lightgbm

    objective, start = _objective(problem, "regression", "binary", "multiclass")
    settings = objective | {
        "num_leaves": leaves,
        "min_data_in_leaf": int(np.clip(len(problem.rows) // 20, 2, 20)),
        "min_data_in_bin": 1,
        "feature_fraction": 0.3,
        "max_bin": 63,
        "boost_from_average": False,
        "use_missing": False,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "seed": problem.seed,
        "verbosity": -1,
    }
    data = lightgbm.Dataset(
        problem.rows.astype(np.float32), problem.target - start, weight=problem.weights
    )
    dumped = lightgbm.train(settings, data, 100).dump_model()["tree_info"]
    return _boosted([_flattened(tree["tree_structure"]) for tree in dumped], problem, start)


def _flattened(root: dict[str, Any]) -> Tree:
    nodes = [root]
    rows = []
    for node in nodes:  # the list grows as children are met
        if "leaf_value" in node:
            rows.append((-1, -1, 0, 0.0, node["leaf_value"]))
        else:
            rows.append((len(nodes), len(nodes) + 1, node["split_feature"], node["threshold"], 0.0))
            nodes += [node["left_child"], node["right_child"]]
    return Tree(*map(np.array, zip(*rows, strict=True)))


def grow_xgboost(problem: Problem, depth: int) -> tuple[Any, float]:
    """XGBoost's own booster after 100 rounds, and the score to add to what it predicts."""
    import xgboost

    objective, start = _objective(problem, "reg:squarederror", "binary:logistic", "multi:softprob")
    settings = objective | {
        "max_depth": depth,
        "eta": 0.12,
        "subsample": 0.8,
        "colsample_bytree": 0.3,
        "max_bin": 64,
        "base_score": 0.5 if problem.classes == 2 else 0.0,
        "nthread": 1,
        "seed": problem.seed,
    }
    data = xgboost.DMatrix(problem.rows, problem.target - start, weight=problem.weights, nthread=1)
    return xgboost.train(settings, data, 100), start


def fit_xgboost(problem: Problem, depth: int) -> Predictor:
    """100 rounds of XGBoost, with trees of at most `depth` levels of splits."""
    booster, start = grow_xgboost(problem, depth)
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    trees = []
    for tree in model["trees"]:
        # One array holds both thresholds and leaf values, and a tie goes right.
        numbers = np.array(tree["split_conditions"], np.float32)
        trees.append(
            Tree(
                left=np.array(tree["left_children"]),
                right=np.array(tree["right_children"]),
                feature=np.array(tree["split_indices"]),
                threshold=np.nextafter(numbers, np.float32(-np.inf)),
                value=numbers,
            )
        )
    return _boosted(trees, problem, start)


def _boosted(trees: list[Tree], problem: Problem, start: float) -> Predictor:
    """Boosters grow a tree for each class in turn; of two classes, for the second alone."""
    columns = np.eye(max(problem.classes, 1))
    if problem.classes == 2:
        columns = columns[1:]
    spread = [
        tree._replace(value=np.outer(tree.value, columns[n % len(columns)]))
        for n, tree in enumerate(trees)
    ]
    return Predictor("trees", _laid_out(spread, start))


def _laid_out(trees: list[Tree], bias: float) -> dict[str, Matrix]:
    sizes = np.array([len(tree.left) for tree in trees])
    roots = np.cumsum(sizes) - sizes
    left, right, feature, threshold, value = map(np.concatenate, zip(*trees, strict=True))
    children = np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]
    leaves = np.flatnonzero(left < 0)
    children[leaves] = leaves[:, None]
    feature[leaves] = 0
    return {
        "roots": roots,
        "children": children,
        "feature": feature,
        "threshold": threshold.astype(float),
        "value": value,
        "bias": np.array(bias, float),
    }
