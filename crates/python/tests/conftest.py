"""Simulated data that the tests share, and the Rust reference."""

import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import meltwatch
import pytest
from meltwatch import Record


@pytest.fixture(scope="session")
def repository() -> Path:
    return Path(__file__).parents[3]


@pytest.fixture(scope="session")
def run_reference(repository: Path) -> Callable[..., Any]:
    """Runs examples/python_reference.rs, and parses its output."""
    program = Path(os.environ.get("CARGO_TARGET_DIR", repository / "target")) / "debug/examples/python_reference"
    return lambda *arguments: json.loads(subprocess.check_output([program, *map(str, arguments)]))


@pytest.fixture(scope="session")
def video() -> Record:
    simulation = meltwatch.simulate_video(frames=600, hot_spots=3, seed=1)
    return Record(simulation, array=simulation.frames.to_array())


@pytest.fixture(scope="session")
def build() -> Record:
    simulation = meltwatch.simulate_layers(layers=8, shape=(120, 136), anomalous=0.04, patch_contrast=(0.3, 0.45))
    return Record(images=simulation.images.to_array(), truth=simulation.truth.to_array())


@pytest.fixture(scope="session")
def segmenter(build: Record) -> meltwatch.Segmenter:
    return meltwatch.Segmenter.fit(build.images, build.truth, trees=10, pixels=5000)


@pytest.fixture(scope="session")
def specimen() -> Record:
    simulation = meltwatch.simulate_specimen(voxel_size=0.1, pores=20, pore_diameters=(0.35, 0.5), false_anomalies=3)
    return Record(simulation, volume=simulation.scan.to_array())
