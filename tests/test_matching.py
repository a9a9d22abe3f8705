"""Scoring detections, and merging them at seams."""

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from shapely import affinity
from support import layer, refused
from torchvision.ops import nms

import phytoscope
from phytoscope.analysis.finding import tiling
from phytoscope.analysis.geometry import matching
from phytoscope.analysis.geometry.boxes import plant_boxes


@given(st.integers(0, 10_000))
def test_as_many_points_are_paired_as_the_hungarian_method_pairs(seed):
    found, reference = np.random.default_rng(seed).uniform(0, 10, (2, 25, 2))
    pairs = matching.one_to_one(
        matching.nearby(shapely.points(found), shapely.points(reference), 1.5)
    )
    too_far = cdist(found, reference) > 1.5
    assert len(set(pairs.found)) == len(set(pairs.reference)) == len(pairs.found)
    assert len(pairs.found) == (~too_far[linear_sum_assignment(too_far)]).sum()


@given(st.integers(0, 10_000))
def test_merging_at_seams_equals_torchvision(seed):
    random = np.random.default_rng(seed)
    corners, scores = random.uniform(0, 60, (40, 2)), random.random(40)
    boxes = np.hstack([corners, corners + random.uniform(5, 25, (40, 2))])
    kept = tiling.without_doubles(boxes, scores, np.ones(40, bool), 0.3)
    assert np.flatnonzero(kept).tolist() == sorted(
        nms(torch.tensor(boxes), torch.tensor(scores), 0.3).tolist()
    )


@given(st.floats(0, 360))
def test_a_round_plants_box_is_as_tight_at_any_angle(angle):
    drawn = affinity.rotate(shapely.box(0, 0, 10, 10), angle)
    np.testing.assert_allclose(plant_boxes(np.array([drawn])), [[0, 0, 10, 10]], atol=1e-9)


def test_scores_pooled_and_by_image(tmp_path):
    unit, off = shapely.box(0, 0, 10, 10), shapely.box(2, 0, 12, 10)
    found = layer(
        tmp_path / "f.gpkg", [unit, off, off], None, image=["a", "a", "b"], health=["ill"] * 3
    )
    truth = layer(
        tmp_path / "r.gpkg",
        [unit] * 3 + [shapely.box(50, 0, 60, 10)],
        None,
        image=["a", "b", "c", "b"],
        health=["Ill"] * 4,
    )
    scores = phytoscope.evaluate_detections(input=found, reference=truth, label_field="health")
    expected = {
        "PRECISION": 2 / 3,
        "RECALL": 1 / 2,
        "F1": 4 / 7,
        "MEAN_IOU": 5 / 6,
        "IMAGE_F1": 4 / 9,
        "IMAGE_RECALL": 1 / 2,
        "DICE": 360 / 620,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_distance_is_metres_in_degrees_too(tmp_path):
    found = layer(tmp_path / "f.gpkg", [shapely.Point(3, 60)], "EPSG:4326")
    truth = layer(
        tmp_path / "r.gpkg", [shapely.Point(3.0001, 60), shapely.Point(2.99, 60)], "EPSG:4326"
    )
    assert [
        phytoscope.evaluate_detections(input=found, reference=truth, distance=d)["HITS"]
        for d in (5.5, 5.7)
    ] == [0, 1]
    with refused("Set DISTANCE"):
        phytoscope.evaluate_detections(input=found, reference=truth)
