"""The stages, against values that are worked out by hand."""

import pickle
from typing import Any

import meltwatch
import numpy as np
import pandas as pd
import pytest

SQUARE = [(1, 1), (5, 1), (5, 3), (1, 3)]


def test_regions_follow_connectivity() -> None:
    image = np.array([[9, 9, 0, 0], [0, 0, 6, 0], [0, 0, 0, 0]], np.uint8)
    result = meltwatch.label_regions(image, 5, connectivity=4)
    np.testing.assert_array_equal(result.labels, [[1, 1, 0, 0], [0, 0, 2, 0], [0, 0, 0, 0]])
    assert [(region.area, region.x, region.y, region.mean) for region in result.regions] == [
        (2, 0.5, 0, 9),
        (1, 2, 1, 6),
    ]
    (joined,) = meltwatch.label_regions(image > 5).regions
    assert (joined.left, joined.top, joined.right, joined.bottom) == (0, 0, 3, 2)


def test_otsu_separates_two_levels() -> None:
    threshold = meltwatch.find_otsu_threshold(np.array([[10, 12, 200, 202]], np.uint8))
    assert threshold is not None and 12 <= threshold < 200


def test_paper_bank_starts_with_the_standardised_pixel() -> None:
    image = np.random.default_rng(0).integers(0, 255, (20, 30), np.uint8)
    bank = pickle.loads(pickle.dumps(meltwatch.Bank(paper=True)))
    assert bank.compute_features(image).shape == (len(bank.names), 20, 30) == (42, 20, 30)
    np.testing.assert_allclose(
        bank.select_features([0]).compute_features(image)[0], (image - image.mean()) / image.std(), atol=1e-2
    )


@pytest.mark.parametrize("convert", [np.float32, np.float64, np.asfortranarray, pd.DataFrame])
def test_forest_learns_a_quadrant(convert: Any) -> None:
    rows = np.random.default_rng(0).uniform(-1, 1, (40_000, 3))
    labels = 2 * ((rows[:, 0] > 0) & (rows[:, 1] > 0))
    forest = pickle.loads(pickle.dumps(meltwatch.Forest.fit(convert(rows[:2000]), labels[:2000], trees=20)))
    predicted, probabilities = forest.predict(convert(rows)), forest.predict_proba(convert(rows))
    assert np.mean(predicted == labels) > 0.99
    np.testing.assert_array_equal(probabilities.argmax(axis=1), predicted)
    assert forest.importances.argmin() == 2


def test_forest_does_not_classify_nan() -> None:
    forest = meltwatch.Forest.fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    assert np.isnan(forest.predict_proba([[np.nan]])).all()
    with pytest.raises(meltwatch.InvalidInputError):
        forest.predict([[np.nan]])
    with pytest.raises(meltwatch.ShapeMismatchError):
        forest.predict([[1, 2]])


def test_kmeans_centroids_are_medians_under_l1() -> None:
    curves = [[0, 0], [1, 1], [5, 5], [100, 100], [101, 101], [110, 110]]
    model = pickle.loads(pickle.dumps(meltwatch.KMeans.fit(curves, norm=1)))
    np.testing.assert_array_equal(model.centroids, [[1, 1], [101, 101]])
    assert model.predict([[90, 90], [3, 3], [np.nan, 0]]).tolist() == [1, 0, -1]


def test_scores_skip_unlabelled_elements() -> None:
    scores = meltwatch.score_labels([0, 0, 1, 1, 1, meltwatch.UNLABELLED], [0, 1, 1, 0, 0, 1])
    np.testing.assert_array_equal(scores.confusion, [[1, 1], [2, 1]])
    assert (scores.precision, scores.recall, scores.dice) == pytest.approx((1 / 2, 1 / 3, 2 / 5))
    assert meltwatch.score_labels([0], [0]).dice is None


def test_pod_recovers_a_planted_curve() -> None:
    generator = np.random.default_rng(0)
    sizes = generator.uniform(0.05, 1, 4000)
    pod = meltwatch.fit_pod(sizes, generator.random(4000) < 1 / (1 + (0.2 / sizes) ** 4))
    assert (pod.a50, pod.a90) == pytest.approx((0.2, 0.2 * 9**0.25), rel=0.08)


def test_folds_keep_groups_together() -> None:
    assert sorted(fold.test for fold in meltwatch.split_folds([7, 8, 7, 8], 2)) == [[0, 2], [1, 3]]


def test_calibration_maps_both_ways() -> None:
    pixels = np.array([(0, 0), (100, 0), (100, 50), (0, 50), (30, 20)])
    positions = pixels * (0.5, -0.5) + (10, 40)
    calibration = meltwatch.fit_calibration(pixels, positions).calibration
    np.testing.assert_allclose(calibration.pixel_to_plate((20, 10)), (20, 35))
    np.testing.assert_allclose(calibration.plate_to_pixel(positions), pixels, atol=1e-6)
    assert pickle.loads(pickle.dumps(calibration)) == calibration


def test_prism_is_rasterised_and_located() -> None:
    geometry = meltwatch.Geometry.from_prisms({"bar": ([SQUARE], (0, 2))})
    calibration = meltwatch.Calibration.from_homography(np.array([[0.5, 0, 0.25], [0, 0.5, 0.25], [0, 0, 1]]))
    raster = geometry.rasterise_layer(1, calibration, (8, 12))
    expected = np.zeros((8, 12))
    expected[2:6, 2:10] = 1
    np.testing.assert_array_equal(raster.labels, expected)
    assert [raster.zone_names[raster.zones[pixel] - 1] for pixel in [(2, 5), (3, 5)]] == ["contour", "bulk"]
    assert (geometry.find_part((2, 2, 1)), geometry.find_part((6, 2, 1))) == ("bar", None)


def test_oversized_raster_is_refused() -> None:
    geometry = meltwatch.Geometry.from_prisms({"bar": ([SQUARE], (0, 2))})
    with pytest.raises(meltwatch.LimitExceededError):
        geometry.rasterise_layer(1, meltwatch.Calibration.from_pixel_size(1), (10**6, 10**6))


def test_mesh_is_sliced() -> None:
    tetrahedron = [(0, 0, 0), (4, 0, 0), (0, 4, 0), (0, 0, 4)], [(0, 2, 1), (0, 1, 3), (1, 2, 3), (0, 3, 2)]
    (outline,) = meltwatch.Geometry.from_meshes({"tetrahedron": tetrahedron}).compute_section(1)
    assert (outline.name, outline.area_mm2, outline.contours[0].shape) == ("tetrahedron", pytest.approx(4.5), (3, 2))


def test_layers_align_with_geometry() -> None:
    contour = [(2, 2), (14, 2), (14, 5), (6, 5), (6, 11), (2, 11)]
    geometry = meltwatch.Geometry.from_prisms({"angle": ([contour], (0, 2))})
    image = np.zeros((200, 240), np.uint16)
    image[40:70, 50:170] = image[40:130, 50:90] = 1000
    calibration = meltwatch.align_layers(geometry, [1], [image], 0.1).calibration
    np.testing.assert_allclose(calibration.pixel_to_plate((49.5, 39.5)), (2, 2), atol=0.1)


def test_landmarks_give_a_translation() -> None:
    points = np.array([(0, 0, 0), (5, 0, 0), (0, 5, 0), (0, 0, 5)])
    np.testing.assert_allclose(
        meltwatch.fit_landmarks(points, points + (1, 2, 3), model="rigid").transform[:3, 3], (1, 2, 3)
    )


def test_registration_undoes_resampling() -> None:
    volume = np.zeros((24, 32, 32), np.float32)
    volume[6:18, 8:14, 6:24] = 1
    volume[6:12, 8:24, 6:12] = 2
    translation = np.eye(4)
    translation[:3, 3] = 1, 0.5, 0
    moved = meltwatch.resample_volume(volume, translation, volume.shape, 0.5, spacing=0.5, interpolation="nearest")
    np.testing.assert_array_equal(moved[:, 1:, 2:], volume[:, :-1, :-2])
    assert np.isnan(moved[:, :, 0]).all()
    fit = meltwatch.register_volumes(
        volume,
        np.nan_to_num(moved),
        moving_spacing=0.5,
        fixed_spacing=0.5,
        model="rigid",
        similarity="cross_correlation",
    )
    np.testing.assert_allclose(fit.transform, translation, atol=0.2)
