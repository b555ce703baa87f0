"""Shared by all comparisons: paths, timing, and the table's rows.

A module `rows_NAME.py` has `rows(work: Path) -> Iterator[Row]`, and may have `slow_rows` for what takes minutes.
`work` is a directory for its inputs. Both sides run back to back, on the same input and the same number of threads.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
THREADS = len(os.sched_getaffinity(0))
# The real data, if it is available.
DATA = Path(os.environ["MELTWATCH_DATA"]) if "MELTWATCH_DATA" in os.environ else None


@dataclass(frozen=True)
class Row:
    """One comparison. Times are in seconds."""

    work: str
    peer: str
    peer_time: float
    our_time: float
    target: float  # the ratio to reach
    quality: str  # how the outputs compare, with figures, and any memory measured
    as_good: bool  # whether ours is at least as good, and within any memory limit


@dataclass(frozen=True)
class Process:
    """A finished run of one of our programs."""

    seconds: float
    peak_mb: float
    stdout: str

    def json(self) -> Any:
        return json.loads(self.stdout)


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs, which is the one least disturbed by the machine."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run(program: str, *arguments: object, repeats: int = 1) -> Process:
    """The quickest run of `meltwatch`, or of a program in benches/src/bin, as a whole process."""

    def run_once() -> Process:
        # GNU time starts small, so its child's peak is not that of this Python process.
        with tempfile.NamedTemporaryFile("r") as peak:
            command = ["time", "-f", "%M", "-o", peak.name, TARGET / "release" / program, *arguments]
            start = time.perf_counter()
            done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True)
            return Process(time.perf_counter() - start, int(peak.read()) * 1024 / 1e6, done.stdout)

    return min((run_once() for _ in range(repeats)), key=lambda process: process.seconds)
