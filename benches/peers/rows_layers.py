"""Layers: the features beside OpenCV, and training and segmenting beside OpenCV with oneDAL's forest.

The layers are simulated. Each side trains on the same 90 crops, and Dice is on crops and plates from other seeds.
"""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import layer_sets as sets
import numpy as np
from harness import THREADS, Row, best_time, run
from sklearnex.ensemble import RandomForestClassifier

PEER = "OpenCV and oneDAL"
CANNY = 33
# The peer is slow, so it is timed, and both sides are scored, on this many of the crops and on one plate.
SCORED = 20


def peer_train(directory: Path, trees: int) -> RandomForestClassifier:
    rows, labels = sets.uniform_sample(list(sets.read_directory(directory).values()), 200_000)
    return RandomForestClassifier(trees, n_jobs=THREADS, random_state=0).fit(rows, labels)


def peer_segment(forest: RandomForestClassifier, layers: sets.Labelled) -> tuple[float, float]:
    """The seconds for a layer, from pixels to mask, and Dice."""
    forest.predict(sets.paper_rows(layers[0][0][:64, :64]))
    start = time.perf_counter()
    masks = [forest.predict(sets.paper_rows(image)).reshape(image.shape) for image, _ in layers]
    return (time.perf_counter() - start) / len(layers), sets.dice(masks, layers)


def features(directory: Path, image: sets.Array) -> Row:
    ours = run("peer_layers", "features", directory / "images/0000.tif", directory / "tile.npy").json()
    cube = np.empty((42, *image.shape), np.float32)
    seconds = best_time(partial(sets.paper_features, image, cube))
    gaps = np.abs(np.load(directory / "tile.npy") - cube[:, :400, :400])
    gap = float(np.delete(gaps.max(axis=(1, 2)) / np.abs(cube[:, :400, :400]).max(axis=(1, 2)), CANNY).max())
    quality = f"within {gap:.0e} of each feature's peak; {gaps[CANNY].mean():.2%} of Canny's pixels differ"
    good = gap < 1e-4 and gaps[CANNY].mean() < 1e-3
    return Row("The paper's 42 features, 2560 x 2160", "OpenCV in f32", seconds, ours, 3, quality, good)


def segmenting(
    name: str, model: Path, directory: Path, scored: int, peer: tuple[float, float], target: float
) -> Iterator[Row]:
    layers, images = list(sets.read_directory(directory).values()), directory / "images"
    whole = run("meltwatch", "layers", "segment", images, "--model", model, "--out", directory / "out", repeats=3)
    dice, library = (
        sets.dice(sets.read_masks(directory / "out")[:scored], layers[:scored]),
        run("peer_layers", "segment", model, images),
    )
    for work, process, seconds in [
        (f"Layer to mask, {name}", library, library.json()),
        (f"The same by `layers segment`, whole process, a layer of {len(layers)}", whole, whole.seconds / len(layers)),
    ]:
        quality = f"Dice {dice:.3f} against {peer[1]:.3f}; {process.peak_mb:.0f} MB"
        yield Row(work, PEER, peer[0], seconds, target, quality, dice >= peer[1] and process.peak_mb <= 300)


def rows(work: Path) -> Iterator[Row]:
    sets.simulate(work / "train", "crops", 90, 1)
    crops, plates = sets.simulate(work / "crops", "crops", 100, 2), sets.simulate(work / "plates", "plates", 4, 3)
    yield features(work / "plates", plates[0][0])

    model, training = sets.train(work / "train", "--trees", 1000)
    start = time.perf_counter()
    forest = peer_train(work / "train", 1000)
    seconds, peer = time.perf_counter() - start, peer_segment(forest, crops[:SCORED])
    dice = sets.dice(sets.our_masks(work / "crops/images", "--model", model)[:SCORED], crops[:SCORED])
    name = "`layers train`, 1,000 trees, 90 layers of 217 x 217, whole process"
    yield Row(
        name,
        f"{PEER}, on 200k pixels",
        seconds,
        training.seconds,
        2,
        f"Dice {dice:.3f} against {peer[1]:.3f}",
        dice > peer[1],
    )
    yield from segmenting("1,000 trees, 217 x 217", model, work / "crops", SCORED, peer, 30)

    # The paper's standardisation depends on the fill, so the peer learns from a plate. Ours learns from the crops.
    sets.simulate(work / "train-plate", "plates", 1, 4)
    peer = peer_segment(peer_train(work / "train-plate", 100), plates[:1])
    yield from segmenting(
        "100 trees, 2560 x 2160, a quarter of it parts", sets.train(work / "train")[0], work / "plates", 1, peer, 10
    )
