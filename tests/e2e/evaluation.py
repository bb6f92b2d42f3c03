"""Small models and data sets for the tests of `evaluate`."""

import models
import numpy as np
from models import node, port
from PIL import Image

CLASSES = 7
ONE = ("--threads", 1)


def weights(noise=0.0, features=12):
    exact, error = np.random.default_rng(0).normal(size=(2, features, CLASSES))
    return (exact + noise * error).astype(np.float32)


def classifier(path, noise=0.0, batch="n"):
    ports = [port("x", [batch, 12])], [port("y", [batch, CLASSES])]
    return models.save(path, [node("MatMul", ["x", "w"], ["y"])], *ports, {"w": weights(noise)})


def samples(folder, count=300):
    """x.npy and y.npy, of which the exact classifier gets most right."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(count, 12)).astype(np.float32)
    y = (x @ weights() + rng.normal(size=(count, CLASSES))).argmax(1)
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", y)
    return x, y


def scaled(path, factor, shape, name="y"):
    """Multiplies x by a number or an array."""
    nodes = [node("Mul", ["x", "factor"], [name])]
    stored = {"factor": np.asarray(factor, np.float32)}
    return models.save(path, nodes, [port("x", shape)], [port(name, shape)], stored)


def brightest_channel(path, batch=1):
    """The class of an 8x8 image is its brightest channel."""
    nodes = [node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0)]
    return models.save(path, nodes, [port("x", [batch, 3, 8, 8])], [port("y", [batch, 3])])


def plain_image(path, channel):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (8, 8), tuple(200 if c == channel else 20 for c in range(3))).save(path)


def cosines(a, b):
    a, b = (np.asarray(side, np.float64).reshape(len(side), -1) for side in (a, b))
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def imagenet_tensor(path, size=224):
    """torchvision's Resize, CenterCrop, ToTensor and Normalize, with Pillow."""
    image = Image.open(path).convert("RGB")
    short = int(size / 0.875)
    image = image.resize(
        [short * side // min(image.size) for side in image.size], Image.Resampling.BILINEAR
    )
    left, top = (round((side - size) / 2) for side in image.size)
    pixels = np.asarray(image.crop((left, top, left + size, top + size)), np.float32) / 255
    normalized = (pixels - np.float32([0.485, 0.456, 0.406])) / np.float32([0.229, 0.224, 0.225])
    return np.ascontiguousarray(normalized.transpose(2, 0, 1))
