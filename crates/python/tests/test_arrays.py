"""Arrays of any layout are borrowed, and wrong ones are refused."""

import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import meltwatch
import numpy as np
import pandas as pd
import pytest
from meltwatch import Record


def make_read_only(array: Any) -> Any:
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def make_unaligned(array: Any) -> Any:
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS: dict[str, Callable[[Any], Any]] = {
    "read_only": make_read_only,
    "unaligned": make_unaligned,
    "fortran": np.asfortranarray,
    "padded_rows": lambda array: np.pad(array, [(0, 0), (0, 0), (0, 7)])[..., :-7],
    "interleaved": lambda array: np.stack([array, 0 * array], axis=-1)[..., 0],
    "negative_strides": lambda array: array[:, ::-1, ::-1].copy()[:, ::-1, ::-1],
}


def push_all(frames: Any) -> list[Record]:
    detector = meltwatch.Detector(frames.shape[1:], fps=300)
    return [event for index, frame in enumerate(frames) for event in detector.push(index, frame).alarms]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_does_not_change_events(video: Record, layout: str) -> None:
    frames = video.array.astype(np.uint16)
    assert push_all(LAYOUTS[layout](frames)) == push_all(frames) != []
    assert meltwatch.detect_hotspots(LAYOUTS[layout](frames), fps=300) == meltwatch.detect_hotspots(frames, fps=300)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_does_not_change_layer_results(build: Record, segmenter: meltwatch.Segmenter, layout: str) -> None:
    def compute_outputs(image: Any) -> list[Any]:
        return [
            meltwatch.Monitor().push_layer(1, image).mask,
            segmenter.segment(image).mask,
            meltwatch.Bank().compute_features(image),
            meltwatch.label_regions(image, 2000).labels,
        ]

    np.testing.assert_equal(compute_outputs(LAYOUTS[layout](build.images)[0]), compute_outputs(build.images[0]))


def test_strided_read_only_input_is_not_copied() -> None:
    # NumPy reports its allocations to tracemalloc. A copy would take 8 MB.
    frame = np.broadcast_to(np.arange(2000, dtype=np.uint16), (2000, 2000))
    detector = meltwatch.Detector(frame.shape, fps=300)
    tracemalloc.start()
    detector.push(0, frame)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 100_000


def test_video_larger_than_memory_is_not_copied() -> None:
    frames = np.broadcast_to(np.zeros((64, 64), np.uint8), (50_000_000, 64, 64))
    with pytest.raises(ZeroDivisionError):
        meltwatch.detect_hotspots(frames, fps=300, progress=lambda *_: 1 / 0)


def test_memory_map_is_accepted(video: Record, tmp_path: Path) -> None:
    np.save(tmp_path / "video.npy", video.array)
    assert push_all(np.load(tmp_path / "video.npy", mmap_mode="r")) == push_all(video.array)


@pytest.mark.parametrize(
    ("frame", "error", "message"),
    [
        (np.zeros((8, 9)), TypeError, "frame must have dtype uint8, uint16 or float32, got float64"),
        (np.zeros((8, 9), ">u2"), TypeError, "got >u2"),
        (np.zeros((8, 9), np.int16), TypeError, "got int16"),
        ([[0] * 9] * 8, TypeError, "frame must be a NumPy array, got list"),
        (np.ma.zeros((8, 9), np.uint8), TypeError, "no mask"),
        (np.zeros((8, 9, 3), np.uint8), meltwatch.ShapeMismatchError, r"2 dimensions, got shape \[8, 9, 3\]"),
        (np.zeros((9, 8), np.uint8), meltwatch.ShapeMismatchError, "9"),
    ],
)
def test_wrong_frame_is_refused(frame: Any, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        meltwatch.Detector((8, 9), fps=300).push(0, frame)


def test_labels_are_not_truncated() -> None:
    with pytest.raises(meltwatch.InvalidParameterError, match="truth must be in the range of uint8, got -1 to 256"):
        meltwatch.score_labels([-1, 256], [0, 0])
    with pytest.raises(TypeError, match="truth must have dtype bool or integer, got float64"):
        meltwatch.score_labels([0.5, 1.0], [0, 0])


def test_table_loads_into_pandas(video: Record) -> None:
    events = pd.DataFrame(meltwatch.detect_hotspots(video.frames).events)
    assert events["id"].tolist() == [1, 2, 3]
    assert (events["x"].dtype, events["first_frame"].dtype) == (np.float64, np.int64)
