"""`evaluate` against a plain Python loop, and on ten times the samples.

The models are light, so that reading, decoding and the link count most. Both sides run ONNX Runtime
on one thread, as whole processes in turn, and must get the same samples right.
"""

import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import models
import numpy as np
import public_data
from models import node, port
from PIL import Image

from common import PROGRAM, ROOT, Figure, Lab, Ratio

CLASSES = 10
LOOP = """
import pathlib, sys, time
import numpy as np, onnxruntime
from PIL import Image
model, data, kind = sys.argv[1:]
if kind == "photos":
    from evaluation import imagenet_tensor as decode
else:
    decode = lambda path: np.asarray(Image.open(path), np.float32)[None]
start = time.perf_counter()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(model, options)
if kind == "array":
    samples = zip(np.load(data), np.load(data + ".labels.npy"))
else:
    samples = ((decode(p), int(p.parent.name)) for p in sorted(pathlib.Path(data).glob("*/*")))
right = sum(session.run(None, {"x": x[None]})[0].argmax() == label for x, label in samples)
print(right, time.perf_counter() - start)
"""


@dataclass
class Outcome:
    right: int = 0
    wall_s: float = 0
    host_bytes: int = 0
    all_bytes: int = 0  # of the host, the supervisor and the worker


def classifier(path: Path, channels: int, size: int, stride: int) -> None:
    rng = np.random.default_rng(0)
    shapes = {"a": (8, channels, 5, 5), "b": (16, 8, 5, 5), "c": (16, CLASSES)}
    nodes = [
        node("Conv", ["x", "a"], ["p"], strides=[stride] * 2),
        node("Relu", ["p"], ["q"]),
        node("Conv", ["q", "b"], ["r"], strides=[2, 2]),
        node("ReduceMean", ["r"], ["s"], axes=[2, 3], keepdims=0),
        node("MatMul", ["s", "c"], ["logits"]),
    ]
    stored = {name: rng.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}
    ports = [port("x", [1, channels, size, size])], [port("logits", [1, CLASSES])]
    models.save(path, nodes, *ports, stored)


def link_into_classes(folder: Path, originals: list[Path], count: int) -> None:
    for label in range(CLASSES):
        (folder / str(label)).mkdir(parents=True)
    for i in range(count):
        original = originals[i % len(originals)]
        os.link(original, folder / str(i % CLASSES) / f"{i:08}{original.suffix}")


def array(lab: Lab, counts: list[int]) -> list[str]:
    classifier(lab.folder / "m.onnx", 1, 28, 1)
    x, y = public_data.digits()
    for count in counts:
        np.save(lab.folder / f"{count}.npy", np.resize(x, (count, *x.shape[1:])))
        np.save(lab.folder / f"{count}.npy.labels.npy", np.resize(y, count))
    return [f"{count}.npy" for count in counts]


def digits(lab: Lab, counts: list[int]) -> list[str]:
    classifier(lab.folder / "m.onnx", 1, 28, 1)
    originals = [lab.folder / f"digit{i}.png" for i in range(100)]
    for path, pixels in zip(originals, public_data.digits()[0][::50], strict=True):
        Image.fromarray(pixels[0].astype(np.uint8)).save(path)
    for count in counts:
        link_into_classes(lab.folder / str(count), originals, count)
    return [str(count) for count in counts]


def photos(lab: Lab, counts: list[int]) -> list[str]:
    """JPEG files of ImageNet's usual size."""
    classifier(lab.folder / "m.onnx", 3, 224, 4)
    originals = []
    for path in public_data.photos(lab.folder / "originals"):
        originals.append(lab.folder / f"{path.stem}.jpg")
        Image.open(path).convert("RGB").resize((500, 375)).save(originals[-1], quality=90)
    for count in counts:
        link_into_classes(lab.folder / str(count), originals, count)
    return [str(count) for count in counts]


def read_peaks(pid: int, peaks: dict[int, int]) -> None:
    """Of a process and all below it."""
    with contextlib.suppress(OSError):
        status = Path(f"/proc/{pid}/status").read_text()
        for kilobytes in re.findall(r"VmHWM:\s+(\d+)", status):
            peaks[pid] = int(kilobytes) * 1024
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            read_peaks(int(child), peaks)


def evaluate(lab: Lab, kind: str, data: str, watched: bool = False) -> Outcome:
    flags = {"array": ["--labels", f"{data}.labels.npy"], "photos": ["--preprocess", "imagenet"]}
    words = ["evaluate", "m.onnx", "--input", data, *flags.get(kind, []), "--threads", "1"]
    command = [str(PROGRAM), *words, "--runtime", "onnxruntime", "-o", "r.json"]
    outcome, start = Outcome(), time.perf_counter()
    with subprocess.Popen(command, cwd=lab.folder, env=lab.env, stdout=subprocess.DEVNULL) as host:
        while watched and host.poll() is None:
            peaks: dict[int, int] = {}
            read_peaks(host.pid, peaks)
            outcome.host_bytes = max(outcome.host_bytes, peaks.get(host.pid, 0))
            outcome.all_bytes = max(outcome.all_bytes, sum(peaks.values()))
            time.sleep(0.01)
    outcome.wall_s = time.perf_counter() - start
    if host.returncode:
        raise RuntimeError(f"{command} gave {host.returncode}")
    (model,) = json.loads((lab.folder / "r.json").read_text())["models"]
    outcome.right = model["accuracy"]["correct"]
    return outcome


def against_python(lab: Lab, kind: str, data: str, pairs: int) -> list[Figure]:
    helpers = {"PYTHONPATH": str(ROOT / "tests" / "e2e")}
    ours, whole_s, loop_s = [], [], []
    for _ in range(pairs):
        ours.append(evaluate(lab, kind, data))
        done = lab.run(sys.executable, "-c", LOOP, "m.onnx", data, kind, env=helpers)
        right, seconds = done.stdout.split()
        if int(right) != ours[-1].right:
            raise RuntimeError(f"Python gets {right} right, and evaluate {ours[-1].right}")
        whole_s.append(done.wall_s)
        loop_s.append(float(seconds))
    ours_s = [outcome.wall_s for outcome in ours]
    ratio = Ratio.of(ours_s, whole_s)
    return [
        Figure(f"{kind}: time", f"{statistics.median(ours_s):.2f} s"),
        Figure(f"{kind}: over a Python script's", str(ratio), "at most 1", ratio.median <= 1),
        Figure(f"{kind}: over its time after the imports", str(Ratio.of(ours_s, loop_s))),
    ]


def growth(lab: Lab, kind: str, few: str, many: str, pairs: int) -> list[Figure]:
    runs = [[evaluate(lab, kind, data, watched=True) for data in (few, many)] for _ in range(pairs)]
    longer = statistics.median(large.wall_s / small.wall_s for small, large in runs)
    before, after = (max(run[i].all_bytes for run in runs) / 1e6 for i in (0, 1))
    host = " to ".join(f"{max(run[i].host_bytes for run in runs) / 1e6:.1f}" for i in (0, 1))
    return [
        Figure(f"{kind}: time for ten times as many", f"{longer:.1f} times", "11", longer <= 11),
        Figure(
            f"{kind}: memory of all processes for those",
            f"{after / before:.2f} times ({before:.1f} to {after:.1f} MB; the host's {host})",
            "1.2",
            after <= 1.2 * before,
        ),
    ]


def small_samples(write: Callable[[Lab, list[int]], list[str]]) -> Callable[[Lab], list[Figure]]:
    def run(lab: Lab) -> list[Figure]:
        few, many = write(lab, [20, 200] if lab.quick else [5000, 50_000])
        return [
            *against_python(lab, write.__name__, few, 1 if lab.quick else 7),
            *growth(lab, write.__name__, few, many, 1 if lab.quick else 3),
        ]

    return run


def large_samples(lab: Lab) -> list[Figure]:
    few, many = photos(lab, [20, 200] if lab.quick else [500, 5000])
    return [
        *against_python(lab, "photos", many, 1 if lab.quick else 3),
        *growth(lab, "photos", few, many, 1),
    ]


PARTS = {"array": small_samples(array), "digits": small_samples(digits), "photos": large_samples}
