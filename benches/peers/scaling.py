"""Runs each streaming command at its usual size and at ten times that, and prints the table for docs/performance.md."""

import shutil
from collections.abc import Callable
from pathlib import Path

import layer_sets as sets
import numpy as np
import SimpleITK as sitk
from harness import TARGET, Process, run

WORK = TARGET / "peers" / "scaling"


def video(directory: Path, frames: int) -> Process:
    run("peer_hotspots", "simulate", directory / "video.tif", 71, 121, 8, 300, frames)
    return run("meltwatch", "hotspots", "detect", directory / "video.tif", "--out", directory / "out")


def build(directory: Path, layers: int) -> Process:
    run("peer_layers", "simulate", directory, "crops", layers, 1)
    return run("meltwatch", "layers", "segment", directory / "images", "--out", directory / "out")


def training(directory: Path, images: int) -> Process:
    run("peer_layers", "simulate", directory, "crops", images, 1)
    return sets.train(directory)[1]


def scan(directory: Path, slices: int) -> Process:
    """A band through a simulated part, repeated."""
    run("peer_ct", "scan", directory / "cube.nrrd", 500)
    band = sitk.GetArrayFromImage(sitk.ReadImage(directory / "cube.nrrd"))[200:300]
    np.save(directory / "scan.npy", np.tile(band, (slices // len(band), 1, 1)))
    return run("meltwatch", "ct", "pores", directory / "scan.npy", "--voxel-size", 0.026, "--out", directory / "out")


def main() -> None:
    jobs: list[tuple[str, Callable[[Path, int], Process], int]] = [
        ("`hotspots detect`, {:,} frames of 121 x 71", video, 10_000),
        ("`layers segment`, {:,} layers of 217 x 217", build, 200),
        ("`layers train`, {:,} images of 217 x 217", training, 90),
        ("`ct pores`, {:,} slices of 500 x 500", scan, 400),
    ]
    print("| Usual size | Time | Memory | Time at 10x | Memory at 10x | Report at 10x |\n|---|--:|--:|--:|--:|--:|")
    for name, job, size in jobs:
        cells = [name.format(size)]
        for scale in (1, 10):
            shutil.rmtree(WORK, ignore_errors=True)
            WORK.mkdir(parents=True)
            process = job(WORK, size * scale)
            cells += [f"{process.seconds:.2f} s", f"{process.peak_mb:.0f} MB"]
        report = WORK / "out/report.html"
        cells.append(f"{report.stat().st_size / 1e6:.1f} MB" if report.exists() else "–")
        print(f"| {' | '.join(cells)} |", flush=True)
    shutil.rmtree(WORK)


if __name__ == "__main__":
    main()
