"""Rotating, tiling and importing."""

import json

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from pycocotools.coco import COCO
from support import NORTH_UP, ROLES, layer, needs_data, raster, read, reflectance, refused, saved
from toolbox import DATA

import phytoscope
from phytoscope.analysis.geometry.shapes import transformed


def test_rotation_finds_the_rows_and_stays_georeferenced(field, measured, tmp_path):
    rotated, truth = tmp_path / "rotated.tif", read(field / "boundary.gpkg")
    result = phytoscope.clip_and_rotate(
        input=field / "orthomosaic.tif", boundary=field / "boundary.gpkg", output=rotated
    )
    assert result["ANGLE"] == pytest.approx(truth["row_angle"][0], abs=1)
    with rasterio.open(rotated) as dataset:
        assert dataset.nodata is not None
        assert dataset.width * dataset.height * 0.0168**2 == pytest.approx(truth.area[0], rel=0.03)
    phytoscope.plant_statistics(
        input=rotated, plants=field / "true_plants.gpkg", output=tmp_path / "s.gpkg"
    )
    assert (read(tmp_path / "s.gpkg")["dvi_mean"] - read(measured)["dvi_mean"]).abs().mean() < 0.005


def test_rotation_keeps_every_pixel_where_it_was(tmp_path):
    y, x = np.indices((60, 80), "f4") + 0.5
    file = raster(tmp_path / "a.tif", np.stack([x, y]) / 100, ["red", "nir"])
    phytoscope.clip_and_rotate(input=file, angle=31, output=tmp_path / "b.tif")
    with rasterio.open(tmp_path / "b.tif") as dataset:
        values, (rows, columns) = dataset.read(), np.indices(dataset.shape) + 0.5
    expected = np.stack(~NORTH_UP * dataset.transform * (columns, rows))
    within = (expected > 1).all(axis=0) & (expected[0] < 79) & (expected[1] < 59)
    np.testing.assert_allclose(100 * values[:, within], expected[:, within], atol=0.04)
    assert np.isnan(values[0, 0, 0])


@pytest.mark.parametrize("angle", [-88, -45, 0, 3.5, 61])
def test_row_angle_on_non_square_pixels(angle, tmp_path):
    transform = NORTH_UP * rasterio.Affine.scale(1, 1.4)
    x, y = transform * np.meshgrid(np.arange(300), np.arange(200))
    values = reflectance(200, 300)
    values[4] *= 1 + 0.3 * np.sin(
        2 * np.pi / 1.1 * (y * np.cos(np.radians(angle)) - x * np.sin(np.radians(angle)))
    )
    result = phytoscope.clip_and_rotate(
        input=raster(tmp_path / "a.tif", values, ROLES, transform), output=tmp_path / "b.tif"
    )
    assert result["ANGLE"] == pytest.approx(angle, abs=1)


def test_no_angle_is_made_up_for_noise(tmp_path):
    with refused("set ANGLE"):
        phytoscope.clip_and_rotate(
            input=raster(tmp_path / "a.tif", reflectance(300, 300), ROLES),
            output=tmp_path / "b.tif",
        )


@needs_data
def test_row_angle_of_a_real_trial(tmp_path):
    corners = np.array(read(DATA / "potato-trial/Data_Total.shp").geometry[0].exterior.coords)
    expected = np.degrees(np.arctan2(*(corners[1] - corners[0])[::-1]))
    result = phytoscope.clip_and_rotate(
        input=DATA / "potato-trial/2_40_RGB.tif", bands="rgb", output=tmp_path / "b.tif"
    )
    assert result["ANGLE"] == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("with_zones", [True, False])
def test_tiles_are_valid_coco_with_no_pixel_in_two_splits(with_zones, field, tmp_path):
    zones = read(field / "plots.gpkg")
    zones = (
        saved(zones.set_geometry(zones.buffer(1.5)), tmp_path / "zones.gpkg")
        if with_zones
        else None
    )
    plants, folder = field / "true_plants.gpkg", tmp_path / "coco"
    counts = phytoscope.tile_orthomosaic(
        input=field / "orthomosaic.tif",
        annotations=plants,
        zones=zones,
        label_field="health",
        output=folder,
    )
    with rasterio.open(field / "orthomosaic.tif") as mosaic:
        used = {
            split: np.zeros((mosaic.height + 512, mosaic.width + 512), int)
            for split in ("train", "val", "test")
        }
    seen = []
    for split, times in used.items():
        coco = COCO(folder / f"annotations/instances_{split}.json")
        assert len(coco.imgs) == counts[split.upper()] > 0
        for image in coco.imgs.values():
            with rasterio.open(folder / split / image["file_name"]) as patch:
                assert (patch.count, *patch.shape) == (5, 512, 512)
                left, top = np.round(
                    ~mosaic.transform * (patch.transform.c, patch.transform.f)
                ).astype(int)
                times[top : top + 512, left : left + 512] += patch.read_masks(1) > 0
            for plant in coco.imgToAnns[image["id"]]:
                x, y, width, height = plant["bbox"]
                assert 0 <= x < x + width <= 512.01 and 0 <= y < y + height <= 512.01
                seen.append(
                    (
                        transformed(shapely.box(x, y, x + width, y + height), patch.transform),
                        coco.cats[plant["category_id"]]["name"],
                    )
                )
    assert sum((times > 0).astype(int) for times in used.values()).max() == 1
    assert used["test"].max() == 1
    truth = read(plants)
    nearest = truth.sindex.query([box.buffer(-0.001) for box, _ in seen], "within")
    matches = pd.Series(
        truth["health"].to_numpy()[nearest[1]] == np.array([n for _, n in seen])[nearest[0]]
    )
    assert matches.groupby(nearest[0]).any().sum() == len(seen)
    assert len(set(nearest[1])) > 0.98 * len(truth)


def test_all_annotation_formats_land_on_the_same_ground(tmp_path):
    (images := tmp_path / "images").mkdir()
    raster(images / "a.tif", reflectance(), ROLES)
    coco = {
        "images": [{"id": 7, "file_name": "elsewhere/A.jpg"}],
        "categories": [{"id": 2, "name": "ill"}],
        "annotations": [
            {"image_id": 7, "category_id": 2, "bbox": [2, 3, 10, 20], "segmentation": []}
        ],
    }
    box = "<bndbox><xmin>2</xmin><ymin>3</ymin><xmax>12</xmax><ymax>23</ymax></bndbox>"
    plant = f"<object><name>ill</name>{box}</object>"
    rows = "a.tif;2,0;3;12;23;ill\na.tif;5;5;5;9;flat\n"
    for name, text in {
        "a.json": json.dumps(coco),
        "a.xml": f"<annotation><filename>a.tif</filename>{plant}</annotation>",
        "a.csv": f"My boxes\n\nFilename;XMin;YMin;XMax;YMax;label\n{rows}",
    }.items():
        (tmp_path / name).write_text(text)
        phytoscope.import_annotations(
            input=tmp_path / name, images=images, output=tmp_path / "out.gpkg"
        )
        result = read(tmp_path / "out.gpkg")
        assert result[["image", "label"]].to_numpy().tolist() == [["a.tif", "ill"]]
        assert result.total_bounds == pytest.approx(
            [500_000.2, 5_699_997.7, 500_001.2, 5_699_999.7], abs=1e-6
        )


@pytest.mark.parametrize(
    "text", ["{", "[]", '{"images": 3}', '{"images": [], "annotations": [{}]}']
)
def test_broken_annotations_get_a_clear_error(text, tmp_path):
    raster(tmp_path / "a.tif", reflectance(), ROLES)
    (tmp_path / "a.json").write_text(text)
    with refused("not COCO"):
        phytoscope.import_annotations(
            input=tmp_path / "a.json", images=tmp_path, output=tmp_path / "out.gpkg"
        )


@needs_data
def test_photos_without_georeferencing_keep_to_their_own_image(tmp_path):
    images, labels = DATA / "potato-stress/Test_Images", DATA / "potato-stress/Test_Labels_CSV.csv"
    boxes = phytoscope.import_annotations(
        input=labels, images=images, output=tmp_path / "boxes.gpkg"
    )["OUTPUT"]
    assert read(boxes).geometry[0].bounds == (484, -748, 750, -502)
    phytoscope.plant_statistics(
        images=images, plants=boxes, indices="gcc", output=tmp_path / "s.gpkg"
    )
    last = pd.read_csv(labels).iloc[-1]
    with rasterio.open(images / last["filename"]) as photo:
        pixels = photo.read()[:, last["ymin"] : last["ymax"], last["xmin"] : last["xmax"]].astype(
            float
        )
    assert read(tmp_path / "s.gpkg")["gcc_mean"].iloc[-1] == pytest.approx(
        np.nanmean(pixels[1] / pixels.sum(axis=0)), abs=1e-5
    )
    assert phytoscope.evaluate_detections(input=boxes, reference=boxes)["F1"] == 1
    with refused("needs a column 'image'"):
        phytoscope.plant_statistics(
            images=images,
            plants=layer(tmp_path / "p.gpkg", [shapely.box(0, -9, 9, 0)], None),
            output=tmp_path / "t.gpkg",
        )
