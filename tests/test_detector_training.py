"""The ways of training a detector."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import safetensors.torch
import shapely
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from rasterio.features import geometry_mask
from support import ROLES, raster, read, refused, saved
from torchvision.ops import roi_align, sigmoid_focal_loss

import phytoscope
from phytoscope.analysis import progress
from phytoscope.analysis.annotations.examples import gather_examples
from phytoscope.analysis.geometry.shapes import transformed
from phytoscope.analysis.imagery.opening import open_image
from phytoscope.models.detector import training
from phytoscope.models.detector.backbones import BACKBONES
from phytoscope.models.detector.detector import Detector
from phytoscope.models.detector.health_loss import HealthLoss, supervised_contrastive_loss
from phytoscope.models.detector.learner import SCHEDULES, Learner
from phytoscope.models.detector.rcnn.network import PlantRCNN
from phytoscope.models.detector.rcnn.regions import aligned_regions
from phytoscope.models.detector.scenes import read_scenes
from phytoscope.models.detector.settings import Settings


@pytest.fixture(scope="module")
def corner(tmp_path_factory):
    """A one-plot field."""
    folder = tmp_path_factory.mktemp("corner") / "field"
    phytoscope.simulate_field(seed=3, hectares=0.009, day=66, output=folder)
    return folder


@pytest.fixture
def train(corner, tmp_path):
    def trained(name="model", annotations=corner / "true_plants.gpkg", **options):
        return phytoscope.train_detector(
            input=corner / "orthomosaic.tif",
            annotations=annotations,
            output=tmp_path / f"{name}.zip",
            **options,
        )

    return trained


def found_by(model, field, tmp_path, **options):
    return phytoscope.detect_plants(
        input=field / "orthomosaic.tif", model=model, output=tmp_path / "found.gpkg", **options
    )["OUTPUT"]


@pytest.mark.parametrize("backbone", BACKBONES)
def test_every_backbone_trains_saves_loads_and_detects(backbone, train, corner, tmp_path):
    weights = None
    if BACKBONES[backbone].revision is None:
        with refused(f"huggingface.co/{BACKBONES[backbone].repository}.*WEIGHTS"):
            train(backbone=backbone, steps=1)
        # These cannot be downloaded, so random weights with the same names stand in.
        weights, name = (
            tmp_path / "random.safetensors",
            BACKBONES[backbone].repository.removeprefix("timm/"),
        )
        safetensors.torch.save_model(timm.create_model(name), weights)
    model = train(backbone=backbone, weights=weights, steps=1, plant_pixels=8)["OUTPUT"]
    assert len(read(found_by(model, corner, tmp_path, threshold=0.05))) > 0
    for file in tmp_path.iterdir():
        file.unlink()


def test_weights_of_another_network_are_refused(train, tmp_path):
    safetensors.torch.save_model(timm.create_model("resnet10t"), tmp_path / "other.safetensors")
    with refused("does not hold the weights"):
        train(weights=tmp_path / "other.safetensors", steps=1)


def test_a_cancelled_run_resumes_to_the_same_model(train, monkeypatch, caplog):
    unbroken = train("unbroken", steps=6)["OUTPUT"]

    def cancel(fraction):
        if fraction > 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt), progress.listening(cancel):
        train("resumed", steps=6)
    with caplog.at_level("INFO", "phytoscope"):
        resumed = train("resumed", steps=6)["OUTPUT"]
    assert "Resuming an interrupted run from step 3" in caplog.text
    first, second = (Detector.load(Path(file)).network.state_dict() for file in (unbroken, resumed))
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_recorded_steps_repeat_a_timed_run(train):
    timed = train("timed", minutes=0.05)
    repeated = train("repeated", steps=timed["STEPS"])
    first, second = (
        Detector.load(Path(run["OUTPUT"])).network.state_dict() for run in (timed, repeated)
    )
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_training_stops_when_validation_stalls(train, monkeypatch):
    result = None

    def unchanging(*arguments):
        nonlocal result
        result = result or validate(*arguments)
        return result

    validate = training.validate
    monkeypatch.setattr(training, "validate", unchanging)
    monkeypatch.setattr(training.Trainer, "_validation_interval", lambda _: 1)
    assert train(minutes=10)["STEPS"] == 7


def test_outlines_and_health_are_learned_on_top_of_other_bands(detector, corner, tmp_path):
    # Mild disease takes far longer to learn than a test may, so here it is made plain to see.
    outlines = read(corner / "true_outlines.gpkg")
    with rasterio.open(corner / "orthomosaic.tif") as source:
        values, ill = source.read([2, 3, 4, 5]), outlines.query("health == 'diseased'").geometry
    values[1, geometry_mask(ill, source.shape, source.transform, invert=True)] += 9000
    plain = raster(tmp_path / "plain.tif", values, ROLES[1:], source.transform, nodata=65535)
    outlines.loc[::3, "health"] = None
    model = phytoscope.train_detector(
        input=plain,
        scale=32768,
        annotations=saved(outlines, tmp_path / "a.gpkg"),
        area=corner / "boundary.gpkg",
        health_field="health",
        start_from=detector,
        steps=60,
        focal_loss=True,
        pseudo_labels=True,
        contrastive_loss=True,
        output=tmp_path / "m.zip",
    )
    found = phytoscope.detect_plants(
        input=plain,
        scale=32768,
        model=model["OUTPUT"],
        output=tmp_path / "found.gpkg",
        output_areas=tmp_path / "areas.gpkg",
    )
    scores, areas = (
        phytoscope.evaluate_detections(
            input=found[name], reference=corner / truth, label_field="health"
        )
        for name, truth in (("OUTPUT", "true_outlines.gpkg"), ("OUTPUT_AREAS", "true_plants.gpkg"))
    )
    assert shapely.get_num_coordinates(read(found["OUTPUT"]).geometry).mean() > 8
    assert scores["F1"] > 0.9 and min(scores["DICE"], areas["DICE"]) > 0.7
    summary = phytoscope.plot_summary(
        input=found["OUTPUT"], plots=corner / "plots.gpkg", output=tmp_path / "plots.gpkg"
    )
    assert summary["INCIDENCE"] == pytest.approx(
        read(corner / "true_plots.gpkg")["incidence"][0], abs=0.15
    )


def test_points_need_a_size(train, detector, corner, tmp_path):
    plants = read(corner / "true_plants.gpkg")
    points = saved(
        plants.set_geometry(plants.centroid).to_crs("EPSG:4326"), tmp_path / "points.gpkg"
    )
    with refused("Set PLANT_SIZE"):
        train(annotations=points)
    assert train(annotations=points, plant_size=0.55, start_from=detector, steps=10)["F1"] > 0.9


def test_a_coco_folder_trains_without_its_test_split(field, unseen, detector, tmp_path):
    folder = tmp_path / "coco"
    phytoscope.tile_orthomosaic(
        input=field / "orthomosaic.tif",
        annotations=field / "annotations.gpkg",
        zones=field / "plots.gpkg",
        repeats=1,
        output=folder,
    )
    (folder / "annotations/instances_test.json").write_text("never opened")
    model = phytoscope.train_detector(
        dataset=folder, start_from=detector, steps=10, output=tmp_path / "model.zip"
    )
    found = found_by(model["OUTPUT"], unseen, tmp_path)
    assert (
        phytoscope.evaluate_detections(input=found, reference=unseen / "true_plants.gpkg")["F1"]
        > 0.9
    )


def test_an_unmarked_plant_is_never_background(corner, detector):
    plants, image = read(corner / "true_plants.gpkg"), open_image([corner / "orthomosaic.tif"])
    marked = (plants["row"] % 2 == 0) & (plants["plant"] % 5 != 0)
    examples = gather_examples([image], plants[marked], np.full(marked.sum(), -1), None, None)
    settings = Detector.load(Path(detector)).settings
    (scene,) = read_scenes(examples, settings, 10**9, validation=False)
    centres = shapely.get_coordinates(transformed(plants.centroid.to_numpy(), ~image.transform))
    fit = np.linalg.lstsq(
        np.c_[centres[marked], np.ones(marked.sum())], (scene.boxes[:, :2] + scene.boxes[:, 2:]) / 2
    )[0]
    x, y = (np.c_[centres, np.ones(len(centres))] @ fit).astype(int).T
    on_scene = (
        (x >= 0) & (y >= 0) & (x < scene.background.shape[1]) & (y < scene.background.shape[0])
    )
    assert scene.background[y[on_scene], x[on_scene]].tolist() == marked[on_scene].tolist()
    assert scene.background.mean() > 0.5  # the soil does teach


@pytest.mark.parametrize(
    ("name", "epoch", "blocks", "share"),
    [("last-3-after-5-epochs", 5, 3, 0.2), ("last-2-after-3-epochs", 3, 2, 0.1)],
)
def test_unfreezing_follows_the_study(name, epoch, blocks, share):
    network = PlantRCNN(Settings("fast", ["red"], "reflectance", [0], [1], True, 0.02, 20, 20))
    learner = Learner(network, SCHEDULES[name], 10, new_bands=False)
    for step, thawed in ((10 * epoch - 1, 0), (10 * epoch, blocks)):
        learner.prepare(step, 1)
        learning = [next(block.parameters()).requires_grad for block in network.backbone.blocks]
        assert learning == [False] * (6 - thawed) + [True] * thawed
    heads, body = (group["lr"] for group in learner.optimiser.param_groups)
    assert body / heads == pytest.approx(share)


def test_focal_loss_equals_torchvisions_and_leaves_out_unknown_plants():
    torch.manual_seed(0)
    margin, labels = 3 * torch.randn(30), torch.randint(-1, 2, (30,))
    logits, weights, known = (
        torch.stack([0 * margin, margin], 1),
        torch.tensor([1.5, 3.0]),
        labels >= 0,
    )
    expected = (
        sigmoid_focal_loss(margin[known], labels[known].float(), alpha=-1) * weights[labels[known]]
    )
    assert HealthLoss(weights, False, False)(logits, logits, labels).item() == pytest.approx(
        expected.mean().item()
    )


def test_pseudo_labels_need_more_than_85_percent():
    loss, unknown = HealthLoss(None, True, False), torch.tensor([-1])
    doubtful, sure = (torch.tensor([[1 - p, p]]).log() for p in (0.84, 0.86))
    assert loss(doubtful, doubtful, unknown) == 0 < loss(sure, sure, unknown)


def test_contrastive_loss_of_a_worked_example():
    features, labels = torch.tensor([[1.0, 0], [2, 0], [0, 1]]), torch.tensor([0, 0, 1])
    assert supervised_contrastive_loss(features, labels, 1).item() == pytest.approx(
        np.log(1 + 1 / np.e)
    )


@given(st.integers(0, 1000), st.sampled_from([5, 10]))
def test_regions_and_their_gradients_equal_torchvisions(seed, size):
    rng = torch.Generator().manual_seed(seed)
    features = torch.randn(3, 4, 6, 9, generator=rng, requires_grad=True)
    starts = [torch.rand(count, 2, generator=rng) * 100 - 25 for count in (7, 0, 3)]
    boxes = [
        torch.hstack([start, start + 40 * torch.rand(start.shape, generator=rng)])
        for start in starts
    ]
    both = (
        aligned_regions(features, boxes, size, 1 / 8),
        roi_align(features, boxes, size, 1 / 8, 1, True),
    )
    torch.testing.assert_close(*both, atol=1e-4, rtol=0)
    torch.testing.assert_close(
        *(torch.autograd.grad(r.square().sum(), features) for r in both), atol=1e-3, rtol=0
    )
