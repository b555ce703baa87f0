"""The pipelines find what the simulators plant."""

import math
import pickle
from pathlib import Path
from typing import Any

import meltwatch
import numpy as np
import pandas as pd
import pytest
from meltwatch import Record


def assert_events_match(events: list[Record], hot_spots: list[Record]) -> None:
    assert len(events) == len(hot_spots)
    for event, spot in zip(events, hot_spots, strict=True):
        assert math.dist((event.x, event.y), (spot.x, spot.y)) < 5
        assert spot.first_frame <= event.alarm_frame <= spot.last_frame + 10


def transform_points(matrix: Any, points: Any) -> Any:
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


def assert_registered(transform: Any, specimen: Record) -> None:
    mapped = transform_points(transform, [pore.ct_mm for pore in specimen.pores])
    np.testing.assert_allclose(mapped, [pore.ot_mm for pore in specimen.pores], atol=0.1)


def test_detector_finds_planted_hot_spots(video: Record) -> None:
    findings = meltwatch.detect_hotspots(video.frames)
    assert findings.verdict == "anomalous"
    assert_events_match(findings.events, video.hot_spots)


@pytest.mark.parametrize("to_table", [list, pd.DataFrame, lambda rows: pd.DataFrame(rows).to_dict("list")])
def test_scan_log_gives_layers(video: Record, to_table: Any) -> None:
    findings = meltwatch.detect_hotspots(video.frames, scan_log=to_table(video.scan_log))
    assert_events_match(findings.events, video.hot_spots)
    assert findings.events[0].layer == 1


def test_roi_is_x_y_width_height(video: Record) -> None:
    findings = meltwatch.detect_hotspots(video.frames, roi=(0, 0, 121, 71))
    assert findings.events == meltwatch.detect_hotspots(video.frames).events


def test_skipped_ids_are_reported(video: Record) -> None:
    detector = meltwatch.Detector((71, 121), fps=300)
    assert detector.push(0, video.array[0]).not_assessed == "warm_up"
    for index in range(1, 20):
        detector.push(index, video.array[index])
    result = detector.push(25, video.array[25])
    assert (result.dropped, result.not_assessed) == (5, "dropped")


def test_hotspot_model_survives_pickle_and_file(video: Record, tmp_path: Path) -> None:
    zones = pd.DataFrame(video.hot_spots).assign(radius=4)
    model = meltwatch.HotspotModel.fit([video.frames], [zones], methods="svm")
    model.save(tmp_path / "video.model")
    for copy in pickle.loads(pickle.dumps(model)), meltwatch.HotspotModel.load(tmp_path / "video.model"):
        assert copy.to_bytes() == model.to_bytes()
        assert_events_match(meltwatch.detect_hotspots(video.frames, model=copy).events, video.hot_spots)


def test_monitor_finds_planted_patches(build: Record) -> None:
    monitor = meltwatch.Monitor(pixel_size=0.125, layer_height=0.06)
    masks = [monitor.push_layer(number, image).mask for number, image in enumerate(build.images, 1)]
    assert meltwatch.score_labels(build.truth > 0, np.stack(masks) > 0).dice > 0.6
    assert monitor.classes[1] == "hot"
    assert monitor.get_results().verdict == "anomalous"


def test_missing_layer_data_is_not_normal() -> None:
    image = meltwatch.simulate_layers(anomalous=0).images[0].astype(np.float32)
    image[100:110, 100:120] = np.nan
    monitor = meltwatch.Monitor()
    report = monitor.push_layer(1, image)
    assert report.unassessed[100:110, 100:120].all()
    assert report.verdict == monitor.push_unreadable(2, "the camera timed out").verdict == "not_assessed"


def test_monitor_resumes_from_its_state(build: Record) -> None:
    monitor, resumed = meltwatch.Monitor(), meltwatch.Monitor()
    for number, image in enumerate(build.images[:-1], 1):
        monitor.push_layer(number, image)
    resumed.restore_state(monitor.get_state())
    np.testing.assert_equal(resumed.push_layer(8, build.images[-1]), monitor.push_layer(8, build.images[-1]))


def test_segmenter_predicts_its_labels(build: Record, segmenter: meltwatch.Segmenter) -> None:
    copy = pickle.loads(pickle.dumps(segmenter))
    masks = np.stack([copy.segment(image).mask for image in build.images])
    assert meltwatch.score_labels(build.truth, masks, class_count=3).dice > 0.8
    np.testing.assert_allclose(copy.predict_proba(build.images[0]).sum(axis=0), 1, atol=1e-4)
    report = meltwatch.Monitor(segmenter=copy, probabilities=True).push_layer(1, build.images[0])
    assert report.probabilities.shape == (3, 120, 136)


def test_unet_takes_only_its_own_options(build: Record) -> None:
    model = meltwatch.Segmenter.fit(build.images, build.truth, method="unet", steps=3, widths=[8], batch_size=2)
    assert model.importances is None
    assert model.segment(build.images[0]).mask.shape == (120, 136)
    with pytest.raises(TypeError, match="'trees'"):
        meltwatch.Segmenter.fit(build.images, build.truth, method="unet", trees=3)


def test_evaluation_keeps_groups_together(build: Record) -> None:
    evaluation = meltwatch.evaluate_segmenter(
        build.images, build.truth, grouping=list("abababab"), folds=2, trees=10, pixels=5000
    )
    assert sorted(fold.images for fold in evaluation.folds) == [[0, 2, 4, 6], [1, 3, 5, 7]]
    assert evaluation.confusion.sum() == build.truth.size
    assert evaluation.dice > 0.6


def test_pores_of_an_anisotropic_block() -> None:
    volume = np.full((20, 30, 40), 200, np.uint8)
    volume[4:6, 10:13, 20:24] = 0
    (pore,) = meltwatch.find_pores(volume, spacing=(0.1, 0.2, 0.3), threshold=100).pores
    assert pore.voxels == 24
    assert (pore.x_mm, pore.y_mm, pore.z_mm, pore.volume_mm3) == pytest.approx((2.15, 2.2, 1.35, 0.144))
    (masked,) = meltwatch.find_pores(volume, spacing=(0.1, 0.2, 0.3), pore_mask=volume == 0).pores
    assert masked.voxels == 24


def test_correlation_recovers_pose_and_matches(specimen: Record) -> None:
    correlation = meltwatch.correlate(
        specimen.volume,
        specimen.layers,
        specimen.masks,
        spacing=0.1,
        pixel_size=specimen.pixel_size,
        layer_height=specimen.layer_height,
        training_labels=True,
    )
    assert_registered(correlation.ct_to_ot, specimen)
    assert correlation.pores_matched == pytest.approx(sum(pore.has_anomaly for pore in specimen.pores), abs=1)
    assert set(np.unique(correlation.training_labels)) == {0, 1, meltwatch.UNLABELLED}


def test_solids_register(specimen: Record) -> None:
    moving = meltwatch.Solid.from_scan(specimen.scan, meltwatch.find_pores(specimen.scan).statistics.threshold)
    spacing = specimen.pixel_size, specimen.pixel_size, specimen.layer_height
    fit = meltwatch.register_solids(moving, meltwatch.Solid.from_layers(specimen.layers, 10_000, spacing=spacing))
    assert fit.issues == []
    assert_registered(fit.transform, specimen)


def test_three_sensors_agree_on_the_plate(tmp_path: Path) -> None:
    plate = meltwatch.simulate_plate()
    (tmp_path / "plate.cli").write_text(plate.build_file)
    geometry = meltwatch.Geometry.read(tmp_path / "plate.cli")
    layers = plate.layers.to_array()

    hotspots = meltwatch.detect_hotspots(
        plate.video, calibration=plate.video_calibration, geometry=geometry, first_layer=plate.first_video_layer
    )
    monitor = meltwatch.Monitor(geometry=geometry, pixel_size=plate.pixel_size)
    monitor.align_layers([10, 60, 110], layers[9::50])
    for number, image in zip(plate.layers.ids, layers, strict=True):
        monitor.push_layer(number, image)
    results = monitor.get_results()
    correlation = meltwatch.correlate(plate.scan, layers, results, part=plate.scanned_part)
    assessment = meltwatch.assess(hotspots=hotspots, layers=results, ct=[pickle.loads(pickle.dumps(correlation))])

    anomalous_parts = {part.part_name for part in assessment.parts if part.verdict == "anomalous"}
    assert anomalous_parts == {flaw.part_name for flaw in plate.flaws}
    assert (assessment.findings[0].sensors, assessment.findings[0].part_name) == ("video+layers+ct", plate.scanned_part)

    limits = {"all": {"max_indication_size_mm": 100, "max_indication_depth_mm": 100}}
    tolerant = meltwatch.assess(layers=results, limits=limits, tolerances={"layers": (0.3, 0.1)})
    assert not any(finding.exceeds_limits for finding in tolerant.findings)
    assert tolerant.tolerances == [{"lateral_mm": 0.3, "vertical_mm": 0.1}]
