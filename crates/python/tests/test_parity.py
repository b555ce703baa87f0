"""Python gives exactly what Rust gives."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import meltwatch
import numpy as np
import pytest
from meltwatch import Record


def save_stack(path: Path, stack: Any) -> Path:
    np.save(path, stack)
    return path


def round_trip_json(value: Any) -> Any:
    return json.loads(json.dumps(value))


@pytest.mark.parametrize(("dtype", "gain"), [(np.uint8, 1), (np.uint16, 16), (np.float32, 0.25)])
def test_events_equal_rust(
    video: Record, run_reference: Callable[..., Any], tmp_path: Path, dtype: type, gain: float
) -> None:
    frames = video.array.astype(dtype) * dtype(gain)
    detector = meltwatch.Detector(frames.shape[1:], fps=300)
    events = [event for index, frame in enumerate(frames) for event in detector.push(index, frame).ended]
    events += detector.flush().ended

    assert events
    assert round_trip_json(events) == run_reference("detect", save_stack(tmp_path / "video.npy", frames), 300)


def test_masks_and_indications_equal_rust(build: Record, run_reference: Callable[..., Any], tmp_path: Path) -> None:
    monitor = meltwatch.Monitor()
    masks = np.stack([monitor.push_layer(number, image).mask for number, image in enumerate(build.images, 1)])
    expected = run_reference("monitor", save_stack(tmp_path / "layers.npy", build.images))

    assert masks.any()
    np.testing.assert_array_equal(masks, np.reshape(expected["masks"], masks.shape))
    assert round_trip_json(monitor.get_results().indications) == expected["indications"]


def test_model_file_equals_rust(
    build: Record, segmenter: meltwatch.Segmenter, run_reference: Callable[..., Any], tmp_path: Path
) -> None:
    stacks = save_stack(tmp_path / "images.npy", build.images), save_stack(tmp_path / "labels.npy", build.truth)
    expected_mask = run_reference("train", *stacks, tmp_path / "rust.model")
    segmenter.save(tmp_path / "python.model")

    assert (tmp_path / "python.model").read_bytes() == (tmp_path / "rust.model").read_bytes() == segmenter.to_bytes()
    assert (
        meltwatch.Segmenter.load(tmp_path / "rust.model").segment(build.images[0]).mask.ravel().tolist()
        == expected_mask
    )
