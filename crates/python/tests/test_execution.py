"""The GIL, cancellation, progress, processes and errors."""

import _thread
import multiprocessing
import pickle
import signal
import threading
from pathlib import Path
from typing import Any

import meltwatch
import numpy as np
import pytest
from meltwatch import Record

# Hours of work, in no memory.
ENDLESS_VIDEO = np.broadcast_to(np.zeros((256, 256), np.uint8), (10**9, 256, 256))


def test_interrupt_from_another_thread_cancels() -> None:
    # A process that was started in the background ignores SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread can only run, and so the call only end, if the GIL is released.
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        meltwatch.detect_hotspots(ENDLESS_VIDEO, fps=300)


def test_call_runs_beside_a_long_call(video: Record) -> None:
    has_started, is_done = threading.Event(), threading.Event()

    def cancel_when_done(*_: object) -> None:
        has_started.set()
        if is_done.is_set():
            raise InterruptedError

    def run_long_call() -> None:
        with pytest.raises(InterruptedError):
            meltwatch.detect_hotspots(ENDLESS_VIDEO, fps=300, progress=cancel_when_done)

    thread = threading.Thread(target=run_long_call, daemon=True)
    thread.start()
    assert has_started.wait(60)
    assert len(meltwatch.detect_hotspots(video.frames).events) == 3
    is_done.set()
    thread.join()


def test_progress_is_reported_on_the_calling_thread() -> None:
    updates = []
    rows = np.random.default_rng(0).normal(size=(200, 3))
    meltwatch.Forest.fit(
        rows, rows[:, 0] > 0, trees=7, progress=lambda *update: updates.append((threading.get_ident(), *update))
    )
    assert {update[0] for update in updates} == {threading.get_ident()}
    assert updates[-1][2:] == (7, 7)


def test_cancelled_command_keeps_earlier_results(video: Record, tmp_path: Path) -> None:
    def cancel(*_: object) -> None:
        raise InterruptedError

    np.save(tmp_path / "video.npy", video.array)
    meltwatch.run_hotspots_detect(tmp_path / "video.npy", tmp_path / "out", fps=300)
    events = (tmp_path / "out/events.csv").read_text()
    with (tmp_path / "long.raw").open("wb") as sparse_file:
        sparse_file.truncate(64 * 64 * 2_000_000)
    with pytest.raises(InterruptedError):
        meltwatch.run_hotspots_detect(
            tmp_path / "long.raw", tmp_path / "out", fps=300, raw_shape="64x64", raw_type="u8", progress=cancel
        )
    assert (tmp_path / "out/events.csv").read_text() == events


def count_anomalous_pixels(segmenter: meltwatch.Segmenter, image: Any) -> int:
    return int(np.count_nonzero(segmenter.segment(image).mask))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_process_can_use_threads(build: Record, segmenter: meltwatch.Segmenter) -> None:
    expected = count_anomalous_pixels(segmenter, build.images[0])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_anomalous_pixels, (segmenter, build.images[0])).get(60) == expected > 0


def test_each_error_kind_has_its_class(
    segmenter: meltwatch.Segmenter, build: Record, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    np.save(tmp_path / "video.npy", np.zeros((4, 8, 8), np.uint8))
    (tmp_path / "truncated.npy").write_bytes((tmp_path / "video.npy").read_bytes()[:-9])
    (tmp_path / "notes.docx").write_text("not an image")
    (tmp_path / "video.mp4").write_bytes(b"\0\0\0\x18ftypmp42" + bytes(64))
    (tmp_path / "scan.raw").write_bytes(bytes(64))
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(meltwatch.InvalidParameterError):
        meltwatch.Detector((8, 8), fps=0)
    with pytest.raises(meltwatch.InvalidInputError):
        meltwatch.Forest.fit([[0.0], [1.0]], [0, 0])
    with pytest.raises(meltwatch.ShapeMismatchError):
        meltwatch.score_labels([0, 1], [0])
    with pytest.raises(meltwatch.UnsupportedFormatError):
        meltwatch.Frames(tmp_path / "notes.docx")
    with pytest.raises(meltwatch.CorruptDataError):
        meltwatch.Frames(tmp_path / "truncated.npy")
    with pytest.raises(meltwatch.LimitExceededError):
        meltwatch.Frames(tmp_path / "scan.raw", raw_shape="100000x100000", raw_type="u8")
    with pytest.raises(meltwatch.ModelMismatchError):
        segmenter.segment([build.images[0], build.images[0]])
    with pytest.raises(meltwatch.MissingDependencyError):
        meltwatch.Frames(tmp_path / "video.mp4")
    with pytest.raises(meltwatch.AmbiguousInputError):
        meltwatch.detect_hotspots(tmp_path / "video.npy")
    with pytest.raises(meltwatch.IoError):
        meltwatch.Frames(tmp_path / "absent.tif")


def test_error_names_its_parameter_and_path(tmp_path: Path) -> None:
    with pytest.raises(ValueError, match="fps must be") as invalid:
        meltwatch.Detector((8, 8), fps=-1)
    with pytest.raises(OSError, match="absent") as absent:
        meltwatch.read_image(tmp_path / "absent.tif")
    assert pickle.loads(pickle.dumps(invalid.value)).parameter == "fps"
    assert pickle.loads(pickle.dumps(absent.value)).path == tmp_path / "absent.tif"


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"fsp": 300}, TypeError, "unexpected keyword argument 'fsp'; expected one of: .*fps"),
        ({"fps": "fast"}, TypeError, "fps must be a number, got str"),
        ({"hits": -1}, meltwatch.InvalidParameterError, "hits must be in the range of u32, got -1"),
        ({"roi": (1, 2)}, meltwatch.InvalidParameterError, "roi must be a sequence of 4 values, got 2"),
        ({"geometry": "plate.cli"}, TypeError, "geometry must be a Geometry, got str"),
        ({"scan_log": {"time": [0]}}, meltwatch.InvalidParameterError, "column `x`"),
        ({"scan_log": {"time": [0], "x": [1, 2]}}, meltwatch.ShapeMismatchError, "time and x"),
    ],
)
def test_wrong_option_is_named(options: dict[str, Any], error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        meltwatch.Detector((8, 8), **options)
