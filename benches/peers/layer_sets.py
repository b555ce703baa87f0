"""Labelled layers for the accuracy and speed comparisons, and the paper's features in OpenCV."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
from harness import Process, run

Array: TypeAlias = np.ndarray
Labelled = list[tuple[Array, Array]]
CROP = 217

GABORS = [
    cv2.getGaborKernel((9, 9), sigma, np.radians(theta), wavelength, gamma, 0, cv2.CV_32F)
    for theta, sigma, wavelength, gamma in itertools.product((0, 45, 90, 135), (1, 3), (4, 8), (0.5, 1))
]


def paper_features(image: Array, out: Array | None = None) -> Array:
    """The paper's 42 features as (feature, row, column), written into `out` if it is given."""
    cube = np.empty((42, *image.shape), np.float32) if out is None else out
    mean, deviation = (float(value[0, 0]) for value in cv2.meanStdDev(image))
    pixel = cv2.addWeighted(image, 1 / deviation, image, 0, -mean / deviation, cube[0], cv2.CV_32F)
    for index, kernel in enumerate(GABORS):
        cv2.filter2D(pixel, -1, kernel, cube[1 + index])
    dx, dy = cv2.Sobel(pixel, -1, 1, 0), cv2.Sobel(pixel, -1, 0, 1)
    # OpenCV's Canny takes its gradients as 16-bit integers.
    whole = [cv2.multiply(gradient, np.array([256.0]), dtype=cv2.CV_16S) for gradient in (dx, dy)]
    cv2.multiply(cv2.Canny(whole[0], whole[1], 1.5 * 256, 3 * 256), np.array([1 / 255]), cube[33], dtype=cv2.CV_32F)
    cross = [np.array(kernel, np.float32) for kernel in ([[1, 0], [0, -1]], [[0, 1], [-1, 0]])]
    falling, rising = (cv2.filter2D(pixel, -1, kernel, anchor=(0, 0)) for kernel in cross)
    cv2.magnitude(falling, rising, cube[34])
    cv2.magnitude(dx, dy, cube[35])
    cv2.magnitude(cv2.Scharr(pixel, -1, 1, 0, dx), cv2.Scharr(pixel, -1, 0, 1, dy), cube[36])
    step, flat = np.array([-1, 0, 1], np.float32), np.ones(3, np.float32)
    cv2.magnitude(cv2.sepFilter2D(pixel, -1, step, flat, dx), cv2.sepFilter2D(pixel, -1, flat, step, dy), cube[37])
    cv2.GaussianBlur(pixel, (0, 0), 3, cube[38])
    cv2.GaussianBlur(pixel, (0, 0), 7, cube[39])
    cv2.medianBlur(pixel, 3, cube[40])
    average = cv2.blur(pixel, (3, 3), dx)
    cv2.subtract(cv2.sqrBoxFilter(pixel, cv2.CV_32F, (3, 3), dy), cv2.multiply(average, average, dx), cube[41])
    return cube


def paper_rows(image: Array) -> Array:
    """A row of the paper's features for each pixel."""
    return cv2.transpose(paper_features(image).reshape(42, -1))


def uniform_sample(layers: Labelled, pixels: int) -> tuple[Array, Array]:
    """Rows and labels of about `pixels` pixels, each drawn with the same chance."""
    random = np.random.default_rng(0)
    chance = pixels / sum(image.size for image, _ in layers)
    rows, labels = [], []
    for image, mask in layers:
        drawn = np.flatnonzero(random.random(image.size) < chance)
        rows.append(paper_features(image).reshape(42, -1)[:, drawn].T)
        labels.append(mask.ravel()[drawn])
    return np.concatenate(rows), np.concatenate(labels).astype(np.uint8)


def dice(found: list[Array], layers: Labelled) -> float:
    """Over all the pixels of all the layers."""
    pairs = [(mask > 0, truth > 0) for mask, (_, truth) in zip(found, layers, strict=True)]
    return float(2 * sum((a & b).sum() for a, b in pairs) / sum(a.sum() + b.sum() for a, b in pairs))


def read(path: Path) -> Array:
    image = cv2.imread(str(path), cv2.IMREAD_ANYDEPTH)
    if image is None:
        raise OSError(f"cannot read {path}")
    return image


def read_directory(directory: Path) -> dict[str, tuple[Array, Array]]:
    """The images and masks of a directory, by stem."""
    masks = {path.stem: path for path in (directory / "masks").iterdir()}
    return {path.stem: (read(path), read(masks[path.stem]) > 127) for path in sorted((directory / "images").iterdir())}


def write_directory(directory: Path, layers: Labelled) -> Path:
    for kind in ("images", "masks"):
        (directory / kind).mkdir(parents=True, exist_ok=True)
    for index, (image, mask) in enumerate(layers):
        cv2.imwrite(str(directory / f"images/{index:04}.tif"), image, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
        cv2.imwrite(str(directory / f"masks/{index:04}.png"), (mask > 0).astype(np.uint8) * 255)
    return directory


def simulate(directory: Path, kind: str, count: int, seed: int) -> Labelled:
    """Writes `crops` or `plates` from meltwatch's simulator to a directory, and gives them."""
    run("peer_layers", "simulate", directory, kind, count, seed)
    return list(read_directory(directory).values())


def our_masks(images: Path, *options: object) -> list[Array]:
    """The masks that `layers segment` makes of a directory."""
    out = images.parent / "out"
    run("meltwatch", "layers", "segment", images, "--out", out, *options)
    return read_masks(out)


def read_masks(out: Path) -> list[Array]:
    return [read(path) for path in sorted((out / "masks").iterdir())]


def train(directory: Path, *options: object) -> tuple[Path, Process]:
    """The model that `layers train` makes of a directory, and its run."""
    model, data = directory / "layers.model", ["--images", directory / "images", "--masks", directory / "masks"]
    return model, run("meltwatch", "layers", "train", *data, "--model", model, *options)


def powder_bed(data: Path) -> list[Labelled]:
    """The images of each build, oldest first."""
    layers = read_directory(data / "powder-bed")
    return [[layers[stem] for stem in stems] for _, stems in itertools.groupby(layers, lambda stem: stem.split("_")[0])]


def blowholes(data: Path) -> list[Labelled]:
    """The exposures of each tile, which have neighbouring numbers."""
    layers = {int(stem.split("_")[-1]): pair for stem, pair in read_directory(data / "magnetic-tile/Blowhole").items()}
    numbers = np.array(sorted(layers))
    return [
        [layers[number] for number in tile] for tile in np.split(numbers, np.flatnonzero(np.diff(numbers) > 150) + 1)
    ]


def with_patches(
    image: Array, solid: Array, random: np.random.Generator, count: int, least: tuple[float, float] = (4, 0.15)
) -> tuple[Array, Array]:
    """Lays soft ellipses into the solid, from the `least` (width, contrast) up to 14 pixels and 45% hotter or colder."""
    gain, truth = np.ones(image.shape, np.float32), np.zeros(image.shape, bool)
    for y, x in random.permutation(np.argwhere(solid))[:count]:
        near = np.s_[max(y - 24, 0) : y + 25, max(x - 24, 0) : x + 25]
        rows, columns = np.ogrid[near[0].start : near[0].start + 49, near[1].start : near[1].start + 49]
        turn, width = random.uniform(0, np.pi), random.uniform(least[0], 14) / 2
        along = ((columns - x) * np.cos(turn) + (rows - y) * np.sin(turn)) / (width * random.uniform(1, 2))
        across = ((rows - y) * np.cos(turn) - (columns - x) * np.sin(turn)) / width
        shape = (along**2 + across**2 <= 1)[: solid[near].shape[0], : solid[near].shape[1]]
        contrast = random.uniform(least[1], 0.45) * random.choice((-1, 1))
        if not (truth[near] & shape).any():
            gain[near] *= 1 + contrast * cv2.GaussianBlur(shape.astype(np.float32), (0, 0), 1)
            truth[near] |= shape & solid[near]
    return np.clip(image * gain, 0, 65535).astype(np.uint16), truth


class RealLayer:
    """The lower 18 parts of the real OT layer, which show no anomalies of their own."""

    def __init__(self, data: Path) -> None:
        self.image = read(next((data / "ot-layer").iterdir()))
        bright = (self.image > 0.5 * np.median(self.image[self.image > 1500])).astype(np.uint8)
        _, self.labels, stats, centres = cv2.connectedComponentsWithStats(
            cv2.morphologyEx(bright, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
        )
        large = [label for label in range(1, len(stats)) if stats[label, cv2.CC_STAT_AREA] > 1000]
        self.parts = sorted(large, key=lambda label: centres[label, 1])[-18:]
        corners = np.round(centres).astype(int) - CROP // 2
        self.windows = {
            part: np.s_[corners[part, 1] : corners[part, 1] + CROP, corners[part, 0] : corners[part, 0] + CROP]
            for part in self.parts
        }

    def crops(self, parts: list[int], draws: int, seed: int) -> Labelled:
        """Each of these parts, `draws` times over, with other patches each time."""
        random = np.random.default_rng(seed)
        windows = [(part, self.windows[part]) for part in parts for _ in range(draws)]
        return [with_patches(self.image[at], self.labels[at] == part, random, 3) for part, at in windows]


def cylinders(count: int, seed: int) -> Iterator[tuple[Array, Array]]:
    """A second simulator, which shares nothing with meltwatch's: one cylinder with coarse texture, strong
    hatching, a bright contour and a halo, and Gaussian spots whose truth is where they have half their height."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:CROP, :CROP].astype(np.float32) - CROP // 2

    def texture(sigma: float) -> Array:
        field = cv2.GaussianBlur(random.standard_normal(x.shape).astype(np.float32), (0, 0), sigma)
        return field / field.std()

    for layer in range(count):
        depth = random.uniform(60, 90) - np.hypot(x - random.uniform(-8, 8), y - random.uniform(-8, 8))
        turn = np.radians(67 * layer)
        across = x * np.cos(turn) + y * np.sin(turn)
        level = 1 + 0.04 * np.sin(across * 1.3) + 0.14 * np.exp(-(((across % 40) - 20) ** 2) / 4)
        level += 0.05 * texture(0.8) + 0.03 * texture(12) + 0.15 * np.exp(-(depth**2) / 8) + 0.0008 * x
        truth = np.zeros(x.shape, bool)
        for row, column in random.permutation(np.argwhere(depth > 4))[: random.integers(1, 7)]:
            sigmas = random.uniform(1.5, 6, 2)
            spot = np.exp(
                -((x - x[row, column]) ** 2) / (2 * sigmas[0] ** 2) - (y - y[row, column]) ** 2 / (2 * sigmas[1] ** 2)
            )
            level *= 1 + spot * random.uniform(0.2, 0.55) * random.choice((-1, 1))
            truth |= (spot > 0.5) & (depth > 0)
        solid = cv2.GaussianBlur((level * (depth > 0)).astype(np.float32), (0, 0), 0.6)
        image = (solid + 0.15 * cv2.GaussianBlur(solid, (0, 0), 6)) * random.uniform(9000, 16000)
        yield np.clip(image + 400 + 60 * random.standard_normal(x.shape), 0, 65535).astype(np.uint16), truth
