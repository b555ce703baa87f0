"""The U-Net: training beside PyTorch, and inference beside ONNX Runtime."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import layer_sets as sets
import numpy as np
import onnxruntime
import torch
from harness import THREADS, Row, best_time, run
from layer_sets import Array, Labelled
from onnx import NodeProto, TensorProto, helper, numpy_helper
from torch.nn.functional import conv2d, cross_entropy, interpolate, leaky_relu, max_pool2d

STEPS, BATCH_SIZE, PATCH_SIZE, MARGIN = 300, 8, 64, 56
SHAPES = [(3, 8), (8, 8), (8, 16), (16, 16), (16, 32), (32, 32), (32, 64)]
SHAPES += [(64, 32), (32, 32), (32, 16), (16, 16), (16, 8), (8, 8), (8, 2)]
# The resampling that precedes a convolution, by the convolution's index.
POOLED, UPSAMPLED = (2, 4, 6), (8, 10, 12)


def to_inputs(image: Array) -> Array:
    """Two planes like the segmenter's: the image over the parts' level, and its contrast inside the parts."""
    pixel = (image / np.median(image[image > 1500])).astype(np.float32)
    return np.stack([pixel, (pixel - 1) * (pixel > 0.4)])


def standardise(inputs: Array, network: Any) -> Array:
    """The planes that our network computes on, with its orientation channel."""
    pairs = zip(inputs, network["scalers"], strict=True)
    planes = [((plane - scaler["mean"]) * scaler["inverse_deviation"]).clip(-30, 30) for plane, scaler in pairs]
    return np.stack([*planes, np.ones_like(planes[0])]).astype(np.float32)


def forward(layers: list[torch.nn.Conv2d], values: torch.Tensor) -> torch.Tensor:
    skips = []
    for index, layer in enumerate(layers):
        if index in POOLED:
            skips.append(values)
            values = max_pool2d(values, 2)
        if index in UPSAMPLED:
            values = skips.pop() + interpolate(values, scale_factor=2)
        values = conv2d(values, layer.weight, layer.bias, padding=1)
        if layer is not layers[-1]:
            values = leaky_relu(values, 0.1, inplace=True)
    return values


def train_pytorch(inputs: Array, labels: Array) -> tuple[float, list[torch.nn.Conv2d]]:
    """The seconds and the layers. The patches are cut before the clock starts, and are not augmented."""
    torch.manual_seed(0)
    torch.set_num_threads(THREADS)
    random, anomalies = np.random.default_rng(0), np.argwhere(labels)
    centres = random.integers(0, labels.shape, (STEPS * BATCH_SIZE, 3))
    centres[::2] = random.choice(anomalies, len(centres[::2]))
    corners = (centres[:, 1:] - random.integers(12, 52, (len(centres), 2))).clip(0, sets.CROP - PATCH_SIZE)
    windows = [
        np.s_[image, ..., y : y + PATCH_SIZE, x : x + PATCH_SIZE]
        for image, (y, x) in zip(centres[:, 0], corners, strict=True)
    ]
    patches = torch.from_numpy(np.stack([inputs[window] for window in windows])).to(memory_format=torch.channels_last)
    targets = torch.from_numpy(np.stack([labels[window] for window in windows])).long()

    layers = [torch.nn.Conv2d(*shape, 3) for shape in SHAPES]
    for layer in layers:
        torch.nn.init.kaiming_uniform_(layer.weight, 0.1)
    network = torch.nn.ModuleList(layers).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.003, total_steps=STEPS)
    start = time.perf_counter()
    for batch, target in zip(patches.split(BATCH_SIZE), targets.split(BATCH_SIZE), strict=True):
        logits = forward(layers, batch)
        anomaly = torch.sigmoid(logits[:, 1] - logits[:, 0])
        dice = 2 * (anomaly * target).sum() / (anomaly.sum() + target.sum() + 1)
        optimiser.zero_grad()
        (cross_entropy(logits, target) + 1 - dice).backward()
        optimiser.step()
        schedule.step()
    return time.perf_counter() - start, layers


def predict_ours(work: Path, network: Any, inputs: Array) -> Array:
    (work / "predict.json").write_text(json.dumps(network))
    np.save(work / "image.npy", inputs)
    run("peer_unet", "predict", work / "predict.json", work / "image.npy", work / "probabilities.npy")
    return np.load(work / "probabilities.npy")


def pad_crop(planes: Array) -> Array:
    """Mirrors a crop as our network does, to a multiple of 8."""
    padding = (MARGIN, MARGIN + -sets.CROP % 8)
    return np.pad(planes, ((0, 0), padding, padding), "reflect")[None]


INTERIOR = np.s_[0, :, MARGIN : MARGIN + sets.CROP, MARGIN : MARGIN + sets.CROP]


def compare_training(work: Path, train: Labelled, test: Labelled) -> Row:
    inputs = np.stack([to_inputs(image) for image, _ in train])
    labels = np.stack([mask for _, mask in train]).astype(np.uint8)
    np.save(work / "inputs.npy", inputs)
    np.save(work / "labels.npy", labels)
    our_time = run("peer_unet", "train", work / "inputs.npy", work / "labels.npy", STEPS, work / "network.json").json()
    network = json.loads((work / "network.json").read_text())
    peer_time, layers = train_pytorch(np.stack([standardise(image, network) for image in inputs]), labels)

    our_dice = sets.dice([predict_ours(work, network, to_inputs(image))[1] > 0.5 for image, _ in test], test)
    with torch.no_grad():
        crops = (torch.from_numpy(pad_crop(standardise(to_inputs(image), network))) for image, _ in test)
        peer_dice = sets.dice([forward(layers, crop).numpy()[INTERIOR].argmax(0) for crop in crops], test)
    work_name = f"U-Net training, {STEPS} steps of {BATCH_SIZE} patches of {PATCH_SIZE} x {PATCH_SIZE}"
    quality = f"Dice {our_dice:.3f} against {peer_dice:.3f}"
    return Row(work_name, "PyTorch", peer_time, our_time, 2, quality, our_dice >= peer_dice - 0.01)


def to_onnx_session(network: Any) -> onnxruntime.InferenceSession:
    nodes: list[NodeProto] = []
    skips: list[str] = []
    constants = [numpy_helper.from_array(np.array([1, 1, 2, 2], np.float32), "scales")]

    def append_node(operation: str, inputs: list[str], **attributes: Any) -> str:
        nodes.append(helper.make_node(operation, inputs, [f"node{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    value = "inputs"
    for index, layer in enumerate(network["layers"]):
        if index in POOLED:
            skips.append(value)
            value = append_node("MaxPool", [value], kernel_shape=[2, 2], strides=[2, 2])
        if index in UPSAMPLED:
            nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            value = append_node("Add", [skips.pop(), append_node("Resize", [value, "", "scales"], **nearest)])
        biases = np.array(layer["biases"], np.float32)
        weights = np.array(layer["weights"], np.float32).reshape(len(biases), -1, 3, 3)
        constants += [numpy_helper.from_array(weights, f"w{index}"), numpy_helper.from_array(biases, f"b{index}")]
        value = append_node("Conv", [value, f"w{index}", f"b{index}"], pads=[1] * 4)
        if index < len(SHAPES) - 1:
            value = append_node("LeakyRelu", [value], alpha=0.1)
    inputs = helper.make_tensor_value_info("inputs", TensorProto.FLOAT, [1, 3, "rows", "columns"])
    logits = helper.make_tensor_value_info(value, TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "unet", [inputs], [logits], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def compare_inference(work: Path, train: Labelled) -> Row:
    """The peer's time is that of the network alone; ours includes finding and normalising the parts."""
    model, _ = sets.train(sets.write_directory(work / "train", train), "--method", "unet", "--steps", STEPS)
    network = run("peer_unet", "export", model).json()["predictor"]["UNet"]
    session, ((plate, _),) = to_onnx_session(network), sets.simulate(work / "plates", "plates", 1, 2)
    feed = {"inputs": standardise(to_inputs(plate), network)[None]}
    peer_time = best_time(lambda: session.run(None, feed))
    ours = run("peer_layers", "segment", model, work / "plates/images")

    inputs = to_inputs(train[0][0])
    logits = session.run(None, {"inputs": pad_crop(standardise(inputs, network))})[0][INTERIOR]
    difference = cv2.absdiff(
        predict_ours(work, network, inputs)[1], 0.5 + 0.5 * np.tanh((logits[1] - logits[0]) / 2)
    ).max()
    return Row(
        "U-Net, layer to mask, 2560 x 2160, a quarter of it parts",
        "ONNX Runtime on the full layer",
        peer_time,
        ours.json(),
        3,
        f"probabilities within {difference:.0e} on the same weights; {ours.peak_mb:.0f} MB",
        difference < 1e-4 and ours.peak_mb <= 300,
    )


def rows(work: Path) -> Iterator[Row]:
    crops = sets.simulate(work / "crops", "crops", 40, 1)
    yield compare_training(work, crops[:30], crops[30:])
    yield compare_inference(work, crops[:30])
