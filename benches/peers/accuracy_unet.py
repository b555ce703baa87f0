"""Scores the U-Net beside the forest and the paper's configuration, for docs/performance.md.

It uses the sets of accuracy.py and two more. Each U-Net trains for minutes. The real sets need MELTWATCH_DATA.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import accuracy
import cv2
import layer_sets as sets
import numpy as np
from harness import DATA, TARGET
from layer_sets import Labelled

WORK = TARGET / "peers" / "accuracy-unet"
METHODS = {
    "paper": ["--paper", "--trees", "100", "--pixels", "200000"],
    "forest": [],
    "unet": ["--method", "unet"],
}


@dataclass(frozen=True)
class Split:
    """The directories of one set, each with `images` and `masks`."""

    name: str
    train: Path
    test: Path
    clean_train: Path | None = None
    clean_test: Path | None = None


def write_split(directory: Path, name: str, train: Labelled, test: Labelled) -> Split:
    return Split(name, sets.write_directory(directory / "train", train), sets.write_directory(directory / "test", test))


def write_cracks(data: Path, directory: Path) -> Split:
    """The exposures of a tile have neighbouring numbers, so the last third by number are other tiles."""
    layers = sets.read_directory(data / "magnetic-tile/Crack")
    ordered = [layers[stem] for stem in sorted(layers, key=lambda stem: int(stem.split("_")[-1]))]
    count = 2 * len(ordered) // 3
    return write_split(directory, "Cracks, the last third held out", ordered[:count], ordered[count:])


def write_powder_defects(data: Path, directory: Path, seed: int) -> Split:
    """A random third of the photographs with defects, and of those without, is held out."""
    source, random = data / "powder-defects", np.random.default_rng(seed)
    for kind, prefix in (("images", ""), ("no-defects", "clean-")):
        paths = sorted((source / kind).iterdir())
        for path, rank in zip(paths, random.permutation(len(paths)), strict=True):
            partition = directory / (prefix + ("test" if rank % 3 == 1 else "train"))
            image = sets.read(path)
            mask = np.zeros_like(image) if prefix else sets.read(source / "masks" / f"{path.stem}.png")
            for name, pixels in (("images", image), ("masks", mask)):
                (partition / name).mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(partition / name / f"{path.stem}.png"), pixels)
    partitions = (directory / name for name in ("train", "test", "clean-train", "clean-test"))
    return Split("Powder defects, a third held out", *partitions)


def write_splits(seed: int) -> Iterator[Split]:
    for index, (name, train, test) in enumerate(accuracy.splits(seed)):
        yield write_split(WORK / f"{seed}-{index}", name, train, test)
    if DATA is not None:
        yield write_cracks(DATA, WORK / f"{seed}-cracks")
        yield write_powder_defects(DATA, WORK / f"{seed}-powder", seed)


def score_method(split: Split, *options: object) -> str:
    """The Dice on the test images, the training's time and memory, and the flagged fraction of clean images."""
    clean = ["--clean", split.clean_train / "images"] if split.clean_train else []
    model, process = sets.train(split.train, *clean, *options)
    truth = [(mask, mask) for mask in sets.read_masks(split.test)]
    dice = sets.dice(sets.our_masks(split.test / "images", "--model", model), truth)
    cell = f"{dice:.3f} ({process.seconds:.0f} s, {process.peak_mb:.0f} MB)"
    if split.clean_test:
        masks = sets.our_masks(split.clean_test / "images", "--model", model)
        cell += f", {np.mean([mask > 0 for mask in masks]):.2%} of clean"
    return cell


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=7001)
    seed = parser.parse_args().seed
    print(f"| Images | {' | '.join(METHODS)} |\n|---|--:|--:|--:|")
    for split in write_splits(seed):
        cells = [score_method(split, "--seed", seed, *options) for options in METHODS.values()]
        print(f"| {split.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
