"""The forest: fitting beside oneDAL and LightGBM, and probabilities beside the fastest of three forests.

The rows are the paper's 42 features of simulated 217 x 217 layers. Quality is Dice on layers from another seed.
"""

import hashlib
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import tl2cgen
from harness import THREADS, Row, best_time, run
from sklearn import ensemble
from sklearnex.ensemble import RandomForestClassifier
from treelite.model_builder import Metadata, ModelBuilder, PostProcessorFunc, TreeAnnotation

TREES = 100
CROP = 217 * 217
DICE_TOLERANCE = 0.01


def load(directory: Path) -> tuple[np.ndarray, np.ndarray]:
    return np.load(directory / "rows.npy"), np.load(directory / "labels.npy")


def simulate(directory: Path, layers: int, seed: int, keep: int | None = None) -> Path:
    """Writes the rows of some layers, or a uniform sample of them."""
    directory.mkdir(exist_ok=True)
    run("peer_forest", "rows", directory, layers, seed)
    if keep:
        features, labels = load(directory)
        kept = np.sort(np.random.default_rng(0).choice(len(labels), keep, replace=False))
        np.save(directory / "rows.npy", features[kept])
        np.save(directory / "labels.npy", labels[kept])
    return directory


def dice(probabilities: np.ndarray, labels: np.ndarray) -> float:
    found = probabilities > 0.5
    return float(2 * (found & (labels > 0)).sum() / (found.sum() + (labels > 0).sum()))


def compare_dice(train: Path, peer: np.ndarray, labels: np.ndarray) -> tuple[str, bool]:
    ours, theirs = dice(np.load(train / "probabilities.npy"), labels), dice(peer, labels)
    return f"Dice {ours:.3f} against {theirs:.3f}", ours >= theirs - DICE_TOLERANCE


def add_tree(builder: ModelBuilder, tree: dict[str, Any], edges: list[list[float]]) -> None:
    """Adds one of our trees, whose nodes are in pre-order, with leaves that sum to the anomaly's probability."""
    shares = iter(tree["shares"])
    places = [0]  # of the nodes still to come
    builder.start_tree()
    for index, node in enumerate(tree["nodes"]):
        builder.start_node(places.pop())
        if "Split" in node:
            lower, upper = 2 * index + 1, 2 * index + 2
            places += [upper, lower]
            builder.numerical_test(
                feature_id=node["Split"]["input"],
                threshold=edges[node["Split"]["input"]][node["Split"]["bin"]],
                opname="<=",
                default_left=True,
                left_child_key=lower,
                right_child_key=upper,
            )
        else:
            builder.leaf((next(shares) / 2**15 if node == "Mixed" else node["Pure"]) / TREES)
        builder.end_node()
    builder.end_tree()


def compile_forest(train: Path) -> tl2cgen.Predictor:
    """Our own trees as C, with branch hints from the training rows. Compiling is slow, so the library is kept."""
    saved = (train / "forest.json").read_bytes()
    library = train / f"{hashlib.sha256(saved).hexdigest()[:16]}.so"
    if not library.exists():
        features, _ = load(train)
        builder = ModelBuilder(
            threshold_type="float32",
            leaf_output_type="float32",
            metadata=Metadata(features.shape[1], "kRegressor", False, 1, [1], (1, 1)),
            tree_annotation=TreeAnnotation(TREES, [0] * TREES, [0] * TREES),
            postprocessor=PostProcessorFunc("identity"),
            base_scores=[0.0],
        )
        forest = json.loads(saved)
        for tree in forest["trees"]:
            add_tree(builder, tree, forest["edges"])
        model, hints = builder.commit(), train / "branches.json"
        tl2cgen.annotate_branch(model, tl2cgen.DMatrix(features), hints)
        settings = {"parallel_comp": 8, "annotate_in": str(hints)}
        with redirect_stdout(sys.stderr):  # Its log would land in the table.
            tl2cgen.export_lib(model, "gcc", library, settings, nthread=THREADS)
    return tl2cgen.Predictor(library, nthread=THREADS)


def mean_time(predict: Callable[[Any], object], crops: Iterable[Any]) -> float:
    return float(np.mean([best_time(partial(predict, crop)) for crop in crops]))


def rows(work: Path) -> Iterator[Row]:
    train, test = simulate(work / "sample", 90, 1, keep=200_000), simulate(work / "test", 20, 2)
    (features, labels), (test_features, test_labels) = load(train), load(test)
    ours = run("peer_forest", "fit", train, test, TREES, 3).json()

    forest = RandomForestClassifier(TREES, n_jobs=THREADS, random_state=0)
    seconds = best_time(lambda: forest.fit(features, labels))
    quality = compare_dice(train, forest.predict_proba(test_features)[:, 1], test_labels)
    yield Row("Fit 100 full-depth trees, 200k rows x 42", "oneDAL", seconds, ours["fit"], 3, *quality)

    # Which is fastest depends on the processor's caches, since compiled trees are large.
    predictor, crops = compile_forest(train), test_features.reshape(-1, CROP, features.shape[1])
    plain = ensemble.RandomForestClassifier(TREES, n_jobs=THREADS, random_state=0).fit(features, labels)
    matrices = [tl2cgen.DMatrix(crop) for crop in crops]
    times = {
        "TL2cgen": mean_time(predictor.predict, matrices),
        "oneDAL": mean_time(forest.predict_proba, crops),
        "scikit-learn": mean_time(plain.predict_proba, crops),
    }
    fastest, *others = sorted(times, key=times.__getitem__)
    peer = f"{fastest} ({', '.join(f'{name} {1000 * times[name]:.0f} ms' for name in others)})"
    theirs = np.concatenate([predictor.predict(matrix).ravel() for matrix in matrices])
    gap = float(np.abs(theirs - np.load(train / "probabilities.npy")).max())
    our_time = float(np.mean(ours["probabilities"]))
    agreement = f"within {gap:.0e} of TL2cgen on the same trees"
    yield Row("Probabilities, 100 trees, 217 x 217", peer, times[fastest], our_time, 5, agreement, gap < 1e-5)


def slow_rows(work: Path, trees: int = TREES) -> Iterator[Row]:
    train, test = simulate(work / "all", 90, 1), simulate(work / "test", 20, 2)
    ours = run("peer_forest", "fit", train, test, trees, 1).json()
    (features, labels), (test_features, test_labels) = load(train), load(test)
    settings = {
        "boosting": "rf",
        "objective": "regression",  # squared error on labels of 0 and 1 is Gini impurity
        "bagging_freq": 1,
        "bagging_fraction": 0.632,
        "feature_fraction_bynode": 6 / 42,
        "num_leaves": 4096,
        "min_data_in_leaf": 1,
        "force_col_wise": True,
        "num_threads": THREADS,
        "verbose": -1,
    }
    start = time.perf_counter()
    forest = lightgbm.train(settings, lightgbm.Dataset(features, labels), trees)
    seconds = time.perf_counter() - start
    quality = compare_dice(train, np.asarray(forest.predict(test_features)), test_labels)
    yield Row(
        f"Fit {trees} full-depth trees, 4.2M rows x 42", "LightGBM in forest mode", seconds, ours["fit"], 4, *quality
    )
