"""Scores the layer methods on held-out images, and prints the figures for docs/performance.md.

The peer is the paper's recipe: its bank in OpenCV, and 100 scikit-learn trees on 200,000 pixels drawn uniformly.
The rows with real data need MELTWATCH_DATA.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import layer_sets as sets
import numpy as np
from harness import DATA, TARGET, THREADS
from layer_sets import Labelled
from sklearn.ensemble import RandomForestClassifier

WORK = TARGET / "peers" / "accuracy"


def splits(seed: int) -> Iterator[tuple[str, Labelled, Labelled]]:
    """Each set's name, training images and test images."""
    crops = sets.simulate(WORK / "crops", "crops", 120, seed)
    yield "Simulated crops", crops[:60], crops[60:]
    cylinders = list(sets.cylinders(80, seed))
    yield "Simulated cylinders, from a second simulator", cylinders[:40], cylinders[40:]
    if DATA is None:
        return
    real = sets.RealLayer(DATA)
    parts = list(np.random.default_rng(seed).permutation(real.parts))
    yield (
        "Patches in the real OT layer, split by part",
        real.crops(parts[:9], 5, seed),
        real.crops(parts[9:], 5, seed + 1),
    )
    *earlier, last = sets.powder_bed(DATA)
    yield "Powder bed, last build held out", [pair for build in earlier for pair in build], last
    tiles = sets.blowholes(DATA)
    held = np.random.default_rng(seed).permutation(len(tiles)) % 3 == 0
    yield (
        "Blowholes, a third of the tiles held out",
        [pair for index in np.flatnonzero(~held) for pair in tiles[index]],
        [pair for index in np.flatnonzero(held) for pair in tiles[index]],
    )


def peer_dice(train: Labelled, test: Labelled) -> float:
    forest = RandomForestClassifier(100, n_jobs=THREADS, random_state=0).fit(*sets.uniform_sample(train, 200_000))
    return sets.dice([forest.predict(sets.paper_rows(image)).reshape(image.shape) for image, _ in test], test)


def our_dice(directory: Path, train: Labelled, test: Labelled, *options: object) -> float:
    model, _ = sets.train(sets.write_directory(directory / "train", train), *options)
    return sets.dice(sets.our_masks(sets.write_directory(directory / "test", test) / "images", "--model", model), test)


def trained(seed: int) -> None:
    print(
        "| Images | Peer | `--paper` | `--bank paper` | Default | Error against the peer's |\n|---|--:|--:|--:|--:|--:|"
    )
    for index, (name, train, test) in enumerate(splits(seed)):
        recipes = [["--paper", "--trees", "100", "--pixels", "200000"], ["--bank", "paper"], []]
        dice = [peer_dice(train, test)] + [our_dice(WORK / f"{seed}-{index}", train, test, *it) for it in recipes]
        print(
            f"| {name} | {' | '.join(f'{it:.3f}' for it in dice)} | {(1 - dice[-1]) / (1 - dice[0]) - 1:+.0%} |",
            flush=True,
        )


def crops_to_plate(seed: int) -> None:
    """One model scores the same pixels twice: in the whole plate, and in crops round its parts."""
    sets.simulate(WORK / "own", "crops", 60, seed + 1)
    model, _ = sets.train(WORK / "own")
    plates = sets.simulate(WORK / "plates", "plates", 2, seed + 2)
    crops = []
    for image, truth in plates:
        _, _, stats, centres = cv2.connectedComponentsWithStats(
            (image > np.median(image[image > 1500]) / 2).astype(np.uint8)
        )
        for x, y in np.maximum(centres[1:][stats[1:, cv2.CC_STAT_AREA] > 1000].astype(int) - sets.CROP // 2, 0):
            crops.append((image[y : y + sets.CROP, x : x + sets.CROP], truth[y : y + sets.CROP, x : x + sets.CROP]))
    whole = sets.dice(sets.our_masks(WORK / "plates/images", "--model", model), plates)
    cut = sets.dice(
        sets.our_masks(sets.write_directory(WORK / f"{seed}-cut", crops) / "images", "--model", model), crops
    )
    print(f"Trained on crops: Dice {whole:.3f} on whole plates, and {cut:.3f} on crops of their parts")


def untrained(seed: int) -> None:
    """Patches of 5 pixels and 20% or more, two in each of the real layer's lower 18 parts, ten times over."""
    if DATA is None:
        return
    real, random = sets.RealLayer(DATA), np.random.default_rng(seed)
    lower = np.isin(real.labels, real.parts)
    layers = [(real.image, np.zeros_like(lower))]
    for _ in range(10):
        image, truth = real.image.copy(), np.zeros_like(lower)
        for part, at in real.windows.items():
            inner = cv2.erode((real.labels[at] == part).astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
            image[at], laid = sets.with_patches(image[at], inner, random, 2, (5, 0.2))
            truth[at] |= laid
        layers.append((image, truth))
    masks = sets.our_masks(sets.write_directory(WORK / "untrained", layers) / "images")

    def met(mask: sets.Array, other: sets.Array) -> tuple[int, int]:
        """How many of a mask's regions overlap `other`, and how many it has."""
        count, labels = cv2.connectedComponents(mask.astype(np.uint8))
        return int(np.count_nonzero(np.unique(labels[other]))), count - 1

    found, laid = np.sum([met(truth, mask > 0) for mask, (_, truth) in zip(masks, layers, strict=True)], axis=0)
    print(
        f"With no model: {found} of {laid} patches ({found / laid:.1%}); {met(masks[0] > 0, lower)[0]} false in 18 clean parts"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=7001)
    seed = parser.parse_args().seed
    for table in (trained, crops_to_plate, untrained):
        table(seed)


if __name__ == "__main__":
    main()
