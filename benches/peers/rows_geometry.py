"""Slicing and rasterising beside trimesh and OpenCV: from arrays of 1M triangles to 1,000 images, on one thread."""

import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import trimesh
from harness import Row, run
from threadpoolctl import threadpool_limits

PIXEL_MM, SIDE, LAYER_COUNT = 0.125, 2000, 1000
PEER_STEP = 20  # the peer slices every 20th layer, and its time for that is multiplied by 20
FRACTION_BITS = 8


def make_plate() -> trimesh.Trimesh:
    """25 tilted tori of 40,000 triangles each."""
    meshes = []
    for index in range(25):
        torus = trimesh.creation.torus(15, 5, 250, 80)
        torus.apply_transform(trimesh.transformations.euler_matrix(0.9 + 0.025 * index, 0, index))
        torus.apply_translation((25 + 50 * (index % 5), 25 + 50 * (index // 5), -torus.bounds[0, 2]))
        meshes.append(torus)
    return trimesh.util.concatenate(meshes)


def rasterise_contours(contours: list[np.ndarray]) -> np.ndarray:
    polygons = [np.round(contour / PIXEL_MM * 2**FRACTION_BITS).astype(np.int32) for contour in contours]
    return cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), polygons, (255,), shift=FRACTION_BITS)


def rows(work: Path) -> Iterator[Row]:
    plate = make_plate()
    vertices, triangles = plate.vertices.astype(np.float32), plate.faces.astype(np.uint32)
    heights = (np.arange(LAYER_COUNT) + 0.5) * plate.bounds[1, 2] / LAYER_COUNT
    for name, array in [("vertices", vertices), ("triangles", triangles), ("heights", heights)]:
        np.save(work / f"{name}.npy", array)
    ours = run("peer_geometry", work).json()

    mesh = trimesh.Trimesh(vertices, triangles, process=False)
    with threadpool_limits(1):
        start = time.perf_counter()
        paths = mesh.section_multiplane((0, 0, 0), (0, 0, 1), heights[::PEER_STEP])
        images = [rasterise_contours(path.discrete) for path in paths]
        seconds = (time.perf_counter() - start) * PEER_STEP

    exact = np.array([path.area for path in paths])
    peer_areas = np.array([np.count_nonzero(image) for image in images]) * PIXEL_MM**2
    our_error, peer_error = (
        np.abs(areas - exact).sum() / exact.sum() for areas in (ours["areas"][::PEER_STEP], peer_areas)
    )
    our_mask, peer_mask = np.load(work / "middle.npy") >= 128, images[len(images) // 2] > 0
    iou = np.count_nonzero(our_mask & peer_mask) / np.count_nonzero(our_mask | peer_mask)
    yield Row(
        work="Slice and rasterise 1M triangles to 1,000 layers of 2000 x 2000, one thread",
        peer="trimesh and OpenCV",
        peer_time=seconds,
        our_time=ours["seconds"],
        target=20,
        quality=f"areas differ from trimesh's polygons by {our_error:.3%}, OpenCV's by {peer_error:.1%}; IoU {iou:.2f}",
        as_good=bool(our_error <= peer_error and iou > 0.95),
    )
