"""Times `Detector.push` from Python and from Rust, on the same simulated video.

Usage: python benchmark_push.py target/release/examples/python_reference
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import meltwatch
import numpy as np

FPS = 300
ROUND_COUNT = 30


def time_python(frames: list[Any]) -> float:
    detector = meltwatch.Detector(frames[0].shape, fps=FPS)
    start = time.perf_counter()
    for index, frame in enumerate(frames):
        detector.push(index, frame)
    return (time.perf_counter() - start) / len(frames)


def time_rust(reference: str, path: Path) -> float:
    return float(subprocess.check_output([reference, "time", path, str(FPS)]))


def main(reference: str) -> None:
    video = meltwatch.simulate_video(frames=5000, fps=FPS, hot_spots=5).frames.to_array()
    frames = [frame.copy() for frame in video]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "video.npy"
        np.save(path, video)
        rounds = [(time_python(frames), time_rust(reference, path)) for _ in range(ROUND_COUNT)]
    for name, (python, rust) in {"median": np.median(rounds, axis=0), "minimum": np.min(rounds, axis=0)}.items():
        print(
            f"{name}: Python {python * 1e6:.2f} us, Rust {rust * 1e6:.2f} us, overhead {(python - rust) * 1e6:.2f} us"
        )


if __name__ == "__main__":
    main(sys.argv[1])
