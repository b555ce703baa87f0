"""The readers, and each command as a function."""

import json
from pathlib import Path
from typing import Any

import meltwatch
import numpy as np
import pytest
from meltwatch import Record


def save_layers(directory: Path, images: Any, first_number: int = 1) -> Path:
    directory.mkdir(exist_ok=True)
    for number, image in enumerate(images, first_number):
        np.save(directory / f"layer_{number:03}.npy", image)
    return directory


def assert_is_summary(summary: Record, directory: Path) -> None:
    expected = json.loads((directory / "summary.json").read_text())
    # The file also records what wrote it.
    del expected["meltwatch"], expected["job"]
    assert summary == expected


def test_raw_file_is_read_with_options(tmp_path: Path) -> None:
    expected = np.arange(24, dtype=np.uint16).reshape(2, 3, 4)
    (tmp_path / "scan.raw").write_bytes(b"head" + expected.astype(">u2").tobytes())
    frames = meltwatch.Frames(tmp_path / "scan.raw", raw_shape="4x3", raw_type="u16", raw_offset=4, big_endian=True)
    assert (len(frames), frames.shape, frames[-1].dtype) == (2, (2, 3, 4), expected.dtype)
    np.testing.assert_array_equal(frames.to_array(), expected)
    np.testing.assert_array_equal(list(frames), expected)
    with pytest.raises(IndexError):
        frames[2]


def test_layers_pair_with_masks(build: Record, tmp_path: Path) -> None:
    layers = meltwatch.Layers(save_layers(tmp_path / "layers", build.images, 11))
    masks = meltwatch.Masks(save_layers(tmp_path / "masks", build.truth[1:], 12))
    assert [file.number for file in layers.files] == list(range(11, 19))
    assert masks.pair_images(layers) == [None, *range(7)]
    np.testing.assert_array_equal(list(masks), build.truth[1:])
    np.testing.assert_array_equal(meltwatch.read_image(layers.files[3].path), layers[3])
    assert dict(meltwatch.run_info(tmp_path / "layers"))


def test_hotspot_commands(video: Record, tmp_path: Path) -> None:
    path, model = tmp_path / "video.npy", tmp_path / "video.model"
    np.save(path, video.array)
    summary = meltwatch.run_hotspots_detect(path, tmp_path / "out", fps=300)
    assert_is_summary(summary, tmp_path / "out")
    events = meltwatch.detect_hotspots(path, fps=300).events
    assert [row.alarm_frame for row in summary.hot_spots] == [event.alarm_frame for event in events] != []
    meltwatch.run_hotspots_train(path, model, "kmeans", fps=300)
    assert (
        meltwatch.HotspotModel.load(model).to_bytes()
        == meltwatch.HotspotModel.fit([path], methods="kmeans", fps=300).to_bytes()
    )


def test_layer_commands(build: Record, tmp_path: Path) -> None:
    layers, masks = save_layers(tmp_path / "layers", build.images), save_layers(tmp_path / "masks", build.truth)
    model = tmp_path / "layers.model"
    training = meltwatch.run_layers_train(layers, masks, model, trees=10, pixels=5000, classes=["hot", "cold"])
    assert training.segmenter.to_bytes() == model.read_bytes()
    assert_is_summary(
        meltwatch.run_layers_evaluate(layers, masks, tmp_path / "scores", folds=2, trees=5, pixels=3000),
        tmp_path / "scores",
    )

    summary = meltwatch.run_layers_segment(layers, tmp_path / "out", model=model)
    assert_is_summary(summary, tmp_path / "out")
    assert (summary.verdict, summary.layers, summary.classes["2"]) == ("anomalous", 8, "cold")


def test_watch_passes_updates_and_exceptions(build: Record, tmp_path: Path) -> None:
    layers = save_layers(tmp_path / "layers", build.images[:2])

    def add_layer_then_stop(summary: Record) -> None:
        if summary.layers == 3:
            raise InterruptedError
        save_layers(layers, build.images[2:3], 3)

    with pytest.raises(InterruptedError):
        meltwatch.run_layers_segment(layers, tmp_path / "out", watch=True, idle=60, on_update=add_layer_then_stop)


def test_unreadable_layer_raises_after_writing(build: Record, tmp_path: Path) -> None:
    layers = save_layers(tmp_path / "layers", build.images[:3])
    (layers / "layer_002.npy").write_bytes(b"\x93NUMPY")
    with pytest.raises(meltwatch.MeltwatchError, match="layer_002"):
        meltwatch.run_layers_segment(layers, tmp_path / "out")
    assert (tmp_path / "out/summary.json").exists()


def test_ct_commands_and_assess(specimen: Record, tmp_path: Path) -> None:
    scan, layers = tmp_path / "scan.npy", save_layers(tmp_path / "layers", specimen.layers)
    np.save(scan, specimen.volume)
    pores = meltwatch.run_ct_pores(scan, tmp_path / "pores", voxel_size=0.1)
    assert_is_summary(pores, tmp_path / "pores")
    assert pores.pores + pores.pores_open == len(meltwatch.find_pores(specimen.scan).pores)

    scale = {"pixel_size": specimen.pixel_size, "layer_height": specimen.layer_height}
    meltwatch.run_layers_segment(layers, tmp_path / "segmented", **scale)
    correlation = meltwatch.run_ct_correlate(
        scan, layers, tmp_path / "segmented/masks", tmp_path / "ct", voxel_size=0.1, **scale
    )
    assert_is_summary(correlation, tmp_path / "ct")
    assessment = meltwatch.run_assess(tmp_path / "assessed", layers=tmp_path / "segmented", ct=tmp_path / "ct")
    assert_is_summary(assessment, tmp_path / "assessed")
    assert assessment.findings_by_sensors["layers+ct"] > 0
    with pytest.raises(meltwatch.InvalidParameterError, match="correlated_pores"):
        meltwatch.assess(ct=correlation)


def test_demo(tmp_path: Path) -> None:
    assert_is_summary(meltwatch.run_demo(tmp_path), tmp_path)
    assert (tmp_path / "report.html").exists()
