"""Latency in `bench` on the software GPU, against the runtime's own Python API.

The two take turns in fresh processes, with inputs of zeros. In both, an inference uploads the input
and downloads the output. A figure is the median ratio of neighbouring processes' medians.
"""

import json
import sys
import time
from pathlib import Path

import gpu
import lite_models
import models

from common import PROGRAM, Figure, Lab, Ratio, Word

WARMUP, COUNT, MOST_PAIRS, BUDGET_S = 10, 40, 40, 50
SET_UP = {
    "litert": """
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
model = CompiledModel.from_file(sys.argv[1], hardware_accel=HardwareAccelerator.GPU)
inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
def infer():
    inputs[0].write(x)
    model.run_by_index(0, inputs, outputs)
    outputs[0].read(x.size, np.float32)
""",
    "onnxruntime": """
import onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1], providers=["WebGpuExecutionProvider"])
assert session.get_providers()[0] == "WebGpuExecutionProvider"
def infer():
    session.run(None, {"x0": x})
""",
}
PYTHON_LOOP = """
import statistics, sys, time
import numpy as np
x = np.zeros((1, 16, 16, 16), np.float32)
{set_up}
times = []
for _ in range({warmup} + {count}):
    start = time.perf_counter_ns()
    infer()
    times.append(time.perf_counter_ns() - start)
print(statistics.median(times[{warmup}:]) / 1e6)
"""


def in_bench(lab: Lab, runtime: str, model: Path) -> float:
    words: list[Word] = ["--iterations", COUNT, "--warmup", WARMUP, "--fill", "x0=0"]
    words += gpu.flags(runtime)
    done = lab.run(PROGRAM, "bench", model, *words, "--format", "json", env=gpu.ENV)
    return float(json.loads(done.stdout)["latency_ms"]["median"])


def in_python(lab: Lab, runtime: str, model: Path) -> float:
    loop = PYTHON_LOOP.format(set_up=SET_UP[runtime], warmup=WARMUP, count=COUNT)
    env = gpu.ENV | {"PYTHONPATH": str(gpu.PYTHON_PATH), "ORT_DISABLE_TELEMETRY": "1"}
    return float(lab.run(sys.executable, "-c", loop, model, env=env).stdout)


def latency(lab: Lab, runtime: str, model: Path) -> Figure:
    in_bench(lab, runtime, model)  # fills the shader cache
    ours: list[float] = []
    python: list[float] = []
    deadline = time.monotonic() + (0 if lab.quick else BUDGET_S)
    while len(ours) < 2 or (len(ours) < MOST_PAIRS and time.monotonic() < deadline):
        turns = [(ours, in_bench), (python, in_python)]
        for times, measure in turns if len(ours) % 2 else reversed(turns):
            times.append(measure(lab, runtime, model))
    ratio = Ratio.of(ours, python)
    return Figure(
        f"{runtime} on the software GPU, {model.stem}: latency over the Python API's",
        f"{ratio}, {len(ours)} pairs",
        "0.95 to 1.05",
        abs(ratio.median - 1) <= 0.05,
    )


def run(lab: Lab) -> list[Figure]:
    if not (gpu.FOLDER / "ready").exists():
        return [Figure("the software GPU", "not measured: run tests/gpu/prepare")]
    return [
        latency(lab, "litert", lite_models.chain(lab.folder / "10-convolutions.tflite", 10)),
        latency(lab, "onnxruntime", models.chain(lab.folder / "10-convolutions.onnx", 10)),
    ]
