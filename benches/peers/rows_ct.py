"""CT: registration beside SimpleITK, and pores beside connected-components-3d, on simulated scans."""

import csv
import json
import time
from collections.abc import Iterator
from pathlib import Path

import cc3d
import numpy as np
import SimpleITK as sitk
from harness import THREADS, Row, run

STARTS = 18


def descend(fixed: sitk.Image, moving: sitk.Image, transform: sitk.Transform, points: int, steps: int) -> float:
    """Improves `transform` in place, and gives its mean squared difference."""
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMeanSquares()
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(1.0, points / fixed.GetNumberOfPixels()), seed=1)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(min(moving.GetSpacing()) / 2, 1e-4, steps, 0.6, 1e-9)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(transform, inPlace=True)
    method.Execute(fixed, moving)
    return float(method.GetMetricValue())


def peer_register(scan: sitk.Image, layers: sitk.Image, levels: list[float]) -> sitk.Transform:
    """Smoothed solid masks: a rigid fit from each start on a coarse grid, then an affine fit on a fine one."""
    moving = sitk.BinShrink(sitk.Cast(scan > levels[0], sitk.sitkFloat32), [2, 2, 2])
    fixed = sitk.ConstantPad(sitk.Cast(layers > levels[1], sitk.sitkFloat32), [0, 0, 10], [0, 0, 10])
    fine = [sitk.SmoothingRecursiveGaussian(image, 0.15) for image in (fixed, moving)]
    coarse = [sitk.SmoothingRecursiveGaussian(sitk.BinShrink(image, [3, 3, 3]), 0.3) for image in fine]
    centred = sitk.CenteredTransformInitializer(coarse[0], coarse[1], sitk.Euler3DTransform())
    starts = [sitk.Euler3DTransform(centred) for _ in range(STARTS)]
    for index, start in enumerate(starts):
        start.SetRotation(0, 0, 2 * np.pi * index / STARTS)
    best = min(starts, key=lambda start: descend(coarse[0], coarse[1], start, 10_000, 40))
    affine = sitk.AffineTransform(best.GetMatrix(), best.GetTranslation(), best.GetCenter())
    descend(fine[0], fine[1], affine, 200_000, 100)
    return affine


def rows(work: Path) -> Iterator[Row]:
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(THREADS)
    ours = run("peer_ct", "register", work).json()
    in_scan, in_layers = np.array(ours["pores"]).transpose(1, 0, 2)

    def by_matrix(rows: list[list[float]]) -> float:
        matrix = np.array(rows)
        return 1000 * float(np.linalg.norm(in_scan @ matrix[:3, :3].T + matrix[:3, 3] - in_layers, axis=1).mean())

    def by_itk(transform: sitk.Transform) -> float:
        back = np.array([transform.TransformPoint(point) for point in in_layers.tolist()])
        return 1000 * float(np.linalg.norm(back - in_scan, axis=1).mean())

    scan, layers = sitk.ReadImage(work / "scan.nrrd"), sitk.ReadImage(work / "layers.nrrd")
    start = time.perf_counter()
    theirs = by_itk(peer_register(scan, layers, ours["levels"]))
    seconds, peer = time.perf_counter() - start, f"SimpleITK, {STARTS} starts"
    error = by_matrix(ours["ct_to_ot"])
    name = "Register 260³ voxels to 150 layers, rotation unknown"
    yield Row(name, peer, seconds, ours["seconds"], 10, f"{error:.1f} µm off against {theirs:.1f}", error <= 10)

    build = ["--layers", work / "layers", "--masks", work / "masks", "--pixel-size", 0.125, "--layer-height", 0.06]
    whole = run("meltwatch", "ct", "correlate", work / "scan.nrrd", *build, "--out", work / "out", repeats=3)
    error = by_itk(sitk.ReadTransform(work / "out/ct_to_ot.tfm"))
    agrees = abs(error - by_matrix(json.loads((work / "out/summary.json").read_text())["ct_to_ot"])) < 0.1
    quality = f"{error:.1f} µm off, by its `.tfm` file in SimpleITK"
    yield Row(
        "`ct correlate` on the same, whole process", peer, seconds, whole.seconds, 10, quality, agrees and error <= 10
    )


def slow_rows(work: Path, side: int = 1000) -> Iterator[Row]:
    path, out = work / "large.nrrd", work / "pores"
    run("peer_ct", "scan", path, side)
    whole = run("meltwatch", "ct", "pores", path, "--out", out, repeats=2)
    summary = json.loads((out / "summary.json").read_text())
    run("meltwatch", "ct", "pores", path, "--threshold", summary["threshold"], "--out", out)
    with (out / "pores.csv").open() as file:
        ours = sorted(int(row["voxels"]) for row in csv.DictReader(file) if row["wall"] != "open")

    scan = np.fromfile(path, np.uint16, offset=path.stat().st_size - 2 * side**3).reshape(side, side, side)
    start = time.perf_counter()
    sizes = cc3d.statistics(cc3d.connected_components(scan <= int(summary["threshold"]), binary_image=True), True)
    seconds = time.perf_counter() - start
    path.unlink()
    theirs = sorted(sizes["voxel_counts"][1:])[:-1]  # the largest is the air
    quality = f"at one threshold, {len(ours)} pores against {len(theirs)}; {whole.peak_mb:.0f} MB"
    name = f"`ct pores`, {side}³ voxels of 16 bits, whole process"
    yield Row(
        name,
        "connected-components-3d, from memory",
        seconds,
        whole.seconds,
        5,
        quality,
        ours == theirs and whole.peak_mb <= 300,
    )
