"""From a cube's pixels to each tree's stage."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import torch
from scipy import stats
from support import NORTH_UP, layer, needs_data, raster, read, refused
from toolbox import DATA, run

import phytoscope
from phytoscope.analysis.geometry.shapes import transformed
from phytoscope.models.classifier.estimators import networks
from phytoscope.models.classifier.estimators.problem import Problem
from phytoscope.models.classifier.model import Model


@pytest.fixture(scope="module")
def pixel_model(palms):
    phytoscope.denoise_cube(input=palms / "aligned.tif", output=palms / "denoised.tif")
    phytoscope.extract_spectra(
        input=palms / "denoised.tif",
        plants=palms / "simulated/training.gpkg",
        pixels=12,
        output=palms / "pixels.csv",
    )
    phytoscope.train_classifier(
        input=palms / "pixels.csv",
        label_field="class",
        method="mlp",
        validation="split",
        output=palms / "mlp.zip",
    )
    return palms / "mlp.zip"


def test_a_trees_pixels_stay_together(palms, pixel_model):
    table, record = pd.read_csv(palms / "pixels.csv"), Model.load(pixel_model).training
    assert table.shape == (80 * 12, 392 + 4) and table["group"].equals(table["tree"])
    assert record["grouped_by"] == "group" and record["scores"]["accuracy"] > 0.8


def test_the_workflow_stages_unseen_palms(pixel_model, tmp_path):
    window = phytoscope.simulate_palms(seed=2, size=384, across=3, output=tmp_path / "other")[
        "WINDOW"
    ]
    result = run(
        "stagetrees",
        input=tmp_path / "other/cube.tif",
        classifier=pixel_model,
        plants=tmp_path / "other/palms.gpkg",
        window=window,
        output_classes=tmp_path / "classes.tif",
        output=tmp_path / "trees.gpkg",
        report=tmp_path / "report.html",
    )
    trees = read(result["OUTPUT"])
    assert (trees["health"] == trees["field_stage"]).sum() >= 8
    assert "data:image/png" in (tmp_path / "report.html").read_text()
    plot = layer(tmp_path / "plot.gpkg", [shapely.box(*trees.total_bounds).buffer(1)])
    assert (
        phytoscope.plot_summary(input=result["OUTPUT"], plots=plot, output=tmp_path / "s.gpkg")[
            "DISEASED"
        ]
        == (trees["health"] != "healthy").sum()
    )


def test_each_pixel_gets_the_probabilities_of_its_own_spectrum(palms, pixel_model, tmp_path):
    result = phytoscope.classify_pixels(
        input=palms / "denoised.tif", model=pixel_model, output_probabilities=tmp_path / "p.tif"
    )
    with rasterio.open(result.output) as classes, rasterio.open(tmp_path / "p.tif") as chances:
        labels, probabilities = classes.read(1), chances.read()
        assert classes.tags(1)["CLASS_4"] == chances.descriptions[3] == "H"
    assert ((labels == 0) == np.isnan(probabilities[0])).all()
    with rasterio.open(palms / "denoised.tif") as cube:
        spectra = cube.read(window=((190, 191), (100, 300)))[:, 0].T
    expected, its_probabilities = Model.load(pixel_model).pipeline.predict(spectra)
    assert (labels[190, 100:300] == expected + 1).all()
    np.testing.assert_allclose(probabilities[:, 190, 100:300].T, its_probabilities, atol=1e-3)


@pytest.mark.parametrize(
    ("fit", "settings"), [(networks.fit_mlp, {"width": 9, "depth": 3}), (networks.fit_cnn, {})]
)
def test_stored_networks_equal_torch(fit, settings, monkeypatch):
    rows, forwards = np.random.default_rng(0).normal(size=(50, 37)), []
    monkeypatch.setattr(networks, "_dropped", lambda values, _: values)
    train = networks._train
    monkeypatch.setattr(
        networks, "_train", lambda forward, *rest: forwards.append(forward) or train(forward, *rest)
    )
    stored = fit(Problem(rows, np.arange(50) % 3, np.arange(50), 3), epochs=3, batch=4, **settings)
    np.testing.assert_allclose(
        stored.scores(rows), forwards[0](torch.tensor(rows).float()).detach(), atol=1e-5
    )


def test_pixels_of_a_multispectral_mosaic_give_plot_severity(field, tmp_path):
    plants = read(field / "true_plants.gpkg").query("severity == 0 or severity > 0.4")
    plots = read(field / "plots.gpkg")
    alleys = plots.buffer(0.45).boundary.segmentize(2).get_coordinates()
    marks = layer(
        tmp_path / "marks.gpkg",
        [*plants.centroid, *shapely.points(alleys)],
        kind=[*plants["health"], *["soil"] * len(alleys)],
    )
    phytoscope.extract_spectra(
        input=field / "orthomosaic.tif", plants=marks, output=tmp_path / "s.csv"
    )
    phytoscope.train_classifier(
        input=tmp_path / "s.csv", label_field="kind", method="logistic", output=tmp_path / "m.zip"
    )
    phytoscope.classify_pixels(
        input=field / "orthomosaic.tif", model=tmp_path / "m.zip", output=tmp_path / "c.tif"
    )
    phytoscope.plot_severity(
        plots=field / "plots.gpkg", input=tmp_path / "c.tif", output=tmp_path / "out.gpkg"
    )
    assert (
        read(tmp_path / "out.gpkg")["severity"].corr(read(field / "true_plots.gpkg")["severity"])
        > 0.85
    )
    with refused("not trained on the output of Plant statistics"):
        phytoscope.plant_statistics(
            input=field / "orthomosaic.tif",
            plants=field / "plots.gpkg",
            model=tmp_path / "m.zip",
            output=tmp_path / "x.gpkg",
        )


def test_leaf_moments_after_snv_equal_scipy(tmp_path):
    random, wavelengths = np.random.default_rng(0), np.linspace(500, 900, 41)
    leaf = np.where(wavelengths > 710, 0.5, 0.06)[:, None, None] * random.gamma(
        30, 1 / 30, (41, 8, 9)
    )
    values = random.uniform(0.29, 0.31, (41, 20, 20))
    values[:, 4:12, 5:14] = leaf
    (leaves := tmp_path / "leaves").mkdir()
    raster(leaves / "one.tif", values.astype("f4"), [f"{w:g}nm" for w in wavelengths], None, None)
    pixels = stats.zscore(leaf.reshape(41, -1), axis=0, ddof=1)[10]
    for mode, expected in (
        ("mean", [pixels.mean()]),
        (
            "moments",
            [
                pixels.mean(),
                pixels.std(),
                stats.skew(pixels),
                stats.kurtosis(pixels, fisher=False),
                stats.moment(pixels, 5) / pixels.std() ** 5,
            ],
        ),
    ):
        phytoscope.extract_spectra(images=leaves, mode=mode, snv=True, output=tmp_path / "s.csv")
        assert pd.read_csv(tmp_path / "s.csv").filter(like="600").iloc[0].tolist() == pytest.approx(
            expected, rel=1e-3
        )


@needs_data
@pytest.mark.parametrize("name", ["three_classes", "four_classes"])
def test_the_rules_give_every_published_stage(name, tmp_path):
    run("stageplants", shares=DATA / f"oil-palm-stages/{name}.csv", output=tmp_path / "s.csv")
    table = pd.read_csv(tmp_path / "s.csv")
    assert table["health"].replace("healthy", "H").tolist() == table["published_stage"].tolist()


def test_shares_in_windows_and_crowns_with_adjusted_rules(tmp_path):
    classes = np.ones((1, 20, 20), "u1")
    classes[0, :, 13:], classes[0, :, 15:] = 2, 3
    with rasterio.open(raster(tmp_path / "c.tif", classes), "r+") as dataset:
        dataset.update_tags(1, CLASS_1="Healthy", CLASS_2="mild", CLASS_3="ground")
    for shape in (shapely.Point(11, 10), shapely.box(6, 0, 16, 20)):
        arguments = {
            "input": tmp_path / "c.tif",
            "plants": layer(tmp_path / "p.gpkg", transformed([shape], NORTH_UP)),
            "window": 10,
            "output": tmp_path / "s.gpkg",
        }
        for threshold, stage in ((None, "healthy"), (75, "A")):
            tree = read(
                phytoscope.stage_plants(**arguments, healthy_above=threshold)["OUTPUT"]
            ).iloc[0]
            assert tree[["share_h", "share_b", "share_g", "health"]].tolist() == [70, 20, 10, stage]


def test_stages_can_be_learned_from_shares(tmp_path):
    shares = pd.DataFrame(np.random.default_rng(0).dirichlet([2, 2, 2], 200), columns=list("HBG"))
    shares.assign(seen=np.where(shares["B"] > 0.3, "sick", "healthy")).to_csv(
        tmp_path / "shares.csv", index=False
    )
    phytoscope.stage_plants(shares=tmp_path / "shares.csv", output=tmp_path / "ruled.csv")
    phytoscope.train_classifier(
        input=tmp_path / "ruled.csv", label_field="seen", method="tree", output=tmp_path / "m.zip"
    )
    phytoscope.stage_plants(
        shares=tmp_path / "shares.csv", model=tmp_path / "m.zip", output=tmp_path / "learned.csv"
    )
    assert pd.read_csv(tmp_path / "learned.csv").eval("health == seen").all()
