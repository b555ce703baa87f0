"""The PCA baselines beside NumPy: one window of 50 frames, from pixels to the number of clusters, on one thread."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from harness import Row, best_time, run
from threadpoolctl import threadpool_limits

RADIUS, MOST_CLUSTERS = 5, 6


def hotelling(video: np.ndarray, kernel: np.ndarray | None) -> np.ndarray:
    frames = video.astype(np.float32)
    data = frames.reshape(len(frames), -1)
    data -= data.mean(axis=1, keepdims=True)
    weighted = data  # NumPy halves the work of a product with the same array
    if kernel is not None:
        weighted = np.empty_like(data)
        for frame, out in zip(frames, weighted.reshape(frames.shape), strict=True):
            cv2.filter2D(frame, -1, kernel, dst=out, borderType=cv2.BORDER_CONSTANT)
    variances, loadings = np.linalg.eigh(data @ weighted.T / (data.shape[1] - 1))
    variances, loadings = variances[::-1].clip(0), loadings[:, ::-1]
    kept = np.searchsorted(variances.cumsum() / variances.sum(), 0.8) + 1
    scores = (loadings[:, :kept] / np.sqrt(variances[:kept])).T @ data
    return np.einsum("kp,kp->p", scores, scores)


def clusters(values: np.ndarray) -> int:
    """The elbow of exact k-means on a histogram, which is far quicker than scikit-learn's KMeans for each k."""
    counts, edges = np.histogram(values, 256)
    levels, counts = edges[:-1][counts > 0], counts[counts > 0].astype(np.float32)
    n, total, squares = (np.append(np.float32(0), (counts * levels**power).cumsum()) for power in range(3))
    sizes = n - n[:, None]
    cost = squares - squares[:, None] - (total - total[:, None]) ** 2 / sizes.clip(1)
    cost[sizes <= 0] = np.inf
    best = [cost[0]]
    for _ in range(MOST_CLUSTERS - 1):
        best.append((best[-1][:, None] + cost).min(axis=0))
    inertia = np.array(best)[:, -1]
    return int(np.argmax(np.linspace(inertia[0], inertia[-1], MOST_CLUSTERS) - inertia)) + 1


def assess(video: np.ndarray, kernel: np.ndarray | None) -> int:
    return clusters(hotelling(video, kernel))


def rows(work: Path) -> Iterator[Row]:
    ours = run("peer_pca", work).json()
    video = np.load(work / "window.npy")
    y, x = np.mgrid[-RADIUS + 1 : RADIUS, -RADIUS + 1 : RADIUS]
    bisquare = ((1 - (x**2 + y**2) / RADIUS**2).clip(0) ** 2).astype(np.float32)
    for name, peer, kernel in [("T-mode PCA", "NumPy", None), ("ST-PCA", "NumPy and OpenCV", bisquare)]:
        threads = cv2.getNumThreads()
        cv2.setNumThreads(1)
        with threadpool_limits(1):
            seconds = best_time(partial(assess, video, kernel), repeats=100)
        cv2.setNumThreads(threads)
        expected = hotelling(video, kernel)
        gap = float(np.abs(np.load(work / f"{name}.npy").ravel() - expected).max() / expected.max())
        found = (ours[name]["clusters"], clusters(expected))
        yield Row(
            work=f"{name}, 50 frames of 121 x 71, one thread",
            peer=peer,
            peer_time=seconds,
            our_time=ours[name]["seconds"],
            target=2,
            quality=f"maps differ by {gap:.0e} of their peak; {found[0]} clusters against {found[1]}",
            as_good=gap < 1e-3 and found[0] == found[1],
        )
