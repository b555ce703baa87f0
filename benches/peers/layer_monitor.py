"""Times `layers segment` with no model: on a tiled real build, on lattices and spots, and under `--watch`."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

SIDE = 2000
UNCOMPRESSED = [cv2.IMWRITE_TIFF_COMPRESSION, 1]


def write_layers(directory: Path, layers: Iterable[np.ndarray], first: int = 0) -> Path:
    directory.mkdir(exist_ok=True)
    for number, layer in enumerate(layers, first):
        cv2.imwrite(str(directory / f"layer_{number:04}.tif"), layer, UNCOMPRESSED)
    return directory


def render(heat: np.ndarray, seed: int) -> np.ndarray:
    texture = np.random.default_rng(seed).normal(1, 0.1, heat.shape).astype(np.float32)
    return (400 + 24000 * cv2.GaussianBlur(heat * texture, (0, 0), 0.7)).astype(np.uint16)


def tile_discs(pitch: int, radius: int, side: int = SIDE) -> np.ndarray:
    cell = cv2.circle(np.zeros((pitch, pitch), np.float32), (pitch // 2, pitch // 2), radius, (1.0,), -1)
    return np.tile(cell, (side // pitch + 1,) * 2)[:side, :side]


def measure(command: Path, layers: Path) -> str:
    """The processor time for each layer, and the peak memory, of one thread."""
    with tempfile.TemporaryDirectory() as output:
        arguments: list[str | Path] = [command, "layers", "segment", layers, "--out", output, "--threads", "1"]
        _, status, usage = os.wait4(subprocess.Popen(arguments, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0, arguments
    milliseconds = 1000 * (usage.ru_utime + usage.ru_stime) / len(list(layers.iterdir()))
    return f"{milliseconds:.0f} ms a layer, {usage.ru_maxrss // 1024} MB"


def measure_watch(command: Path, directory: Path, layer_count: int, added: int = 8) -> str:
    """The processor time and the bytes written for one more layer, read from Linux's /proc."""
    heat = tile_discs(24, 8, 168)
    layers = write_layers(directory / f"watch-{layer_count}", (render(heat, seed) for seed in range(layer_count)))
    arguments: list[str | Path] = [
        command,
        "layers",
        "segment",
        layers,
        "--watch",
        "--threads",
        "1",
        "--out",
        f"{layers}-out",
    ]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as watch:
        assert watch.stdout is not None

        def read_counters() -> np.ndarray:
            process = Path(f"/proc/{watch.pid}")
            nanoseconds = sum(int(path.read_text().split()[0]) for path in process.glob("task/*/schedstat"))
            return np.array([nanoseconds, int((process / "io").read_text().split()[3])]) / 1e6

        watch.stdout.readline(), watch.stdout.readline()
        time.sleep(4)  # the checkpoint is written
        start = read_counters()
        for number in range(layer_count, layer_count + added):
            write_layers(layers, [render(heat, number)], number)
            watch.stdout.readline()
        milliseconds, megabytes = (read_counters() - start) / added
        watch.terminate()
    return f"{milliseconds:.0f} ms, {megabytes:.1f} MB written"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "commands", nargs="+", type=lambda path: Path(path).resolve(), help="meltwatch executables to compare"
    )
    parser.add_argument("--watch", type=int, nargs="*", default=[100, 4000], help="build lengths for --watch")
    arguments = parser.parse_args()
    real = sorted(Path(os.environ["MELTWATCH_DATA"], "ot-build").iterdir())[40:64]
    images = (np.asarray(cv2.imread(str(path), cv2.IMREAD_ANYDEPTH)) for path in real)
    plates = {
        "coupons": tile_discs(125, 45),
        "lattice": tile_discs(12, 3),
        "spotted part": np.pad(1 + 0.35 * tile_discs(20, 3, SIDE - 200), 100),
    }
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        inputs = [write_layers(work / "real build", (np.tile(image, (6, 3))[:SIDE, :SIDE] for image in images))]
        inputs += [write_layers(work / key, (render(heat, seed) for seed in range(4))) for key, heat in plates.items()]
        for layers in inputs:
            print(f"| {layers.name} | {' | '.join(measure(command, layers) for command in arguments.commands)} |")
        for layer_count in arguments.watch:
            print(f"| watch, after {layer_count} | {measure_watch(arguments.commands[0], work, layer_count)} |")


if __name__ == "__main__":
    main()
