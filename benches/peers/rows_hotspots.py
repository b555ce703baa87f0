"""The whole hot-spot detector beside OpenCV's thresholding and labelling alone, on simulated video."""

import csv
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import tifffile
from harness import DATA, THREADS, Row, best_time, run

PEER = "OpenCV labelling alone"
Marks = list[list[float]]


def time_labelling(video: np.ndarray, threads: int) -> tuple[float, float]:
    """The seconds for a frame, and the mean number of regions."""
    cv2.setNumThreads(threads)
    mask, labels, counts = np.empty(video.shape[1:], np.uint8), np.empty(video.shape[1:], np.int32), []

    def work() -> None:
        for frame in video:
            cv2.threshold(frame, 200, 255, cv2.THRESH_BINARY, dst=mask)
            counts.append(cv2.connectedComponentsWithStats(mask, labels, connectivity=8)[0] - 1)

    seconds = best_time(work) / len(video)
    cv2.setNumThreads(THREADS)
    return seconds, float(np.mean(counts))


def score(planted: Marks, alarms: Marks) -> tuple[str, bool]:
    def meets(spot: list[float], alarm: list[float]) -> bool:
        return spot[0] <= alarm[0] < spot[1] + 10 and np.hypot(spot[2] - alarm[1], spot[3] - alarm[2]) <= 5

    found = sum(any(meets(spot, alarm) for alarm in alarms) for spot in planted)
    false = sum(not any(meets(spot, alarm) for spot in planted) for alarm in alarms)
    return f"{found} of {len(planted)} hot-spots, {false} false alarms", found >= 0.9 * len(planted) and not false


def rows(work: Path) -> Iterator[Row]:
    path = work / "video.tif"
    for height, width, fps, frames, lasers, target in [
        (71, 121, 300, 2000, 1, 20),
        (208, 320, 500, 2000, 4, 30),
        (1024, 1024, 300, 500, 1, 50),
    ]:
        planted = run("peer_hotspots", "simulate", path, height, width, 8, fps, frames, lasers).json()
        video, ours = tifffile.imread(path), run("peer_hotspots", "push", path).json()
        (seconds, regions), (quality, good) = time_labelling(video, 1), score(planted, ours["alarms"])
        if height == 1024:
            quality += f"; {ours['seconds'] * frames / best_time(video.max):.1f}x the time to read the frame once"
        name = f"Whole detector, {width} x {height}, {lasers} laser(s), {regions:.1f} regions a frame, one thread"
        yield Row(name, PEER, seconds, ours["seconds"], target, quality, good)

    if DATA:
        corner = DATA / "hotspot-video/corner.tif"
        (seconds, regions), ours = (
            time_labelling(tifffile.imread(corner), 1),
            run("peer_hotspots", "push", corner).json(),
        )
        quality, good = score([[94, 107, 28, 14], [161, 240, 28, 14]], ours["alarms"])
        name = f"Whole detector on the real video, 121 x 71, {regions:.1f} regions a frame"
        yield Row(name, PEER, seconds, ours["seconds"], 20, quality, good)

    for height, width, frames, target in [(71, 121, 60_000, 15), (512, 512, 4000, 5)]:
        planted = run("peer_hotspots", "simulate", path, height, width, 8, 300, frames, 1).json()
        process = run("meltwatch", "hotspots", "detect", path, "--out", work / "out", repeats=3)
        with (work / "out/events.csv").open() as file:
            alarms = [[float(row[name]) for name in ("alarm_frame", "x", "y")] for row in csv.DictReader(file)]
        video = tifffile.imread(path, key=range(2000))
        seconds = min(time_labelling(video, threads)[0] for threads in (1, THREADS))
        name = f"`hotspots detect`, whole process, a frame of {frames:,} of {width} x {height}"
        yield Row(name, PEER, seconds, process.seconds / frames, target, *score(planted, alarms))
    path.unlink()
