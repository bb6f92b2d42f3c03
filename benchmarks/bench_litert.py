"""LiteRT's latency in `bench`, against a bare C loop and the Python interpreter.

The three take turns in fresh processes, with XNNPACK on one thread pinned to one core and inputs of
zeros. Each figure is the lower quartile of the processes' medians. The Python loop times
`invoke()` alone: inputs and outputs are not copied in any of the three.
"""

import os
import sys
from pathlib import Path

import lite_models
from bench_overhead import build_floor, lower_quartile

from common import Figure, Lab, Word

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
    for _ in range(2 if lab.quick else 24):
        bare.append(float(lab.run(*pinned, floor, library, model, 1, count).stdout))
        result = lab.json(
            *("bench", model, "--runtime", "litert", "--threads", 1, "--cpus", core),
            *("--iterations", count, "--warmup", 20, "--fill", f"{input_name}=0"),
        )
        ours.append(result["latency_ms"]["median"])
        loop = lab.run(*pinned, sys.executable, "-c", PYTHON_LOOP, model, count)
        python.append(float(loop.stdout))
    bare_ms, ours_ms, python_ms = map(lower_quartile, (bare, ours, python))
    tiny = bare_ms < 0.1
    return [
        Figure(
            f"litert, {model.stem}: latency over the bare loop's",
            f"{ours_ms / bare_ms:.3f} ({ours_ms * 1e3:.2f} / {bare_ms * 1e3:.2f} us)",
            "within 3% or 50 ns" if tiny else "within 1%",
            abs(ours_ms - bare_ms) <= (max(0.03 * bare_ms, 50e-6) if tiny else 0.01 * bare_ms),
        ),
        Figure(
            f"litert, {model.stem}: latency over the Python interpreter's",
            f"{ours_ms / python_ms:.3f} ({ours_ms * 1e3:.2f} / {python_ms * 1e3:.2f} us)",
            "at most 1",
            ours_ms <= python_ms,
        ),
    ]


def run(lab: Lab) -> list[Figure]:
    one_operator = lite_models.relu(lab.folder / "one-operator.tflite")
    chain = lite_models.chain(lab.folder / "20-convolutions.tflite", 20)
    return latency(lab, one_operator, "x", 20000) + latency(lab, chain, "x0", 600)
