"""LiteRT's latency in `bench`, against a bare C loop and the Python interpreter.

The three take turns in fresh processes, with XNNPACK on one thread pinned to one core and inputs of
zeros. A figure is the median ratio of neighbouring processes' medians. The Python loop times
`invoke()` alone: inputs and outputs are not copied in any of the three.
"""

import os
import sys
from pathlib import Path

import lite_models
from bench_overhead import against_bare_loop, build_floor

from common import Figure, Lab, Ratio, Word

PYTHON_LOOP = """
import statistics, sys, time
from ai_edge_litert.interpreter import Interpreter
interpreter = Interpreter(sys.argv[1], num_threads=1)
interpreter.allocate_tensors()
interpreter.tensor(interpreter.get_input_details()[0]["index"])().fill(0)
times = []
for _ in range(int(sys.argv[2]) + 20):
    start = time.perf_counter_ns()
    interpreter.invoke()
    times.append(time.perf_counter_ns() - start)
print(statistics.median(times[20:]) / 1e6)
"""


def latency(lab: Lab, model: Path, input_name: str, count: int) -> list[Figure]:
    core = str(max(os.sched_getaffinity(0)))
    pinned: list[Word] = ["taskset", "-c", core]
    floor, library = build_floor(lab, "litert"), lab.library("litert")
    bare, ours, python = [], [], []
    for _ in range(2 if lab.quick else 60):
        bare.append(float(lab.run(*pinned, floor, library, model, 1, count).stdout))
        result = lab.json(
            *("bench", model, "--runtime", "litert", "--threads", 1, "--cpus", core),
            *("--iterations", count, "--warmup", 20, "--fill", f"{input_name}=0"),
        )
        ours.append(result["latency_ms"]["median"])
        loop = lab.run(*pinned, sys.executable, "-c", PYTHON_LOOP, model, count)
        python.append(float(loop.stdout))
    name, ratio = f"litert, {model.stem}", Ratio.of(ours, python)
    return [
        against_bare_loop(name, ours, bare),
        Figure(
            f"{name}: latency over the Python interpreter's",
            str(ratio),
            "at most 1",
            ratio.median <= 1,
        ),
    ]


def run(lab: Lab) -> list[Figure]:
    one_operator = lite_models.relu(lab.folder / "one-operator.tflite")
    chain = lite_models.chain(lab.folder / "20-convolutions.tflite", 20)
    return latency(lab, one_operator, "x", 10000) + latency(lab, chain, "x0", 150)
