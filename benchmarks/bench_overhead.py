"""What `bench` adds to a runtime's own time and memory, and how soon it answers.

Latency: the bare loops (floor_*.c), the Python API and `bench` take turns in fresh processes, on
one thread pinned to one core, in f32, with inputs of zeros. A figure is the median ratio of
neighbouring processes' medians.
Throughput: `bench` and benchmark_app take turns with the throughput hint and f32 inputs.
"""

import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import models

from common import BENCHMARK_APP, PROGRAM, Figure, Lab, Ratio, Word

RUNTIMES = ["onnxruntime", "openvino"]
PYTHON_LOOP = """
import statistics, sys, time, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
feed = {i.name: numpy.zeros(i.shape, "f") for i in session.get_inputs()}
times = []
for _ in range(int(sys.argv[2]) + 20):
    start = time.perf_counter_ns()
    session.run(None, feed)
    times.append(time.perf_counter_ns() - start)
print(statistics.median(times[20:]) / 1e6)
"""


def build_floor(lab: Lab, runtime: str) -> Path:
    program = lab.folder / f"floor_{runtime}"
    lab.run("cc", "-O2", Path(__file__).parent / f"floor_{runtime}.c", "-o", program, "-ldl")
    return program


def against_bare_loop(name: str, ours_ms: list[float], bare_ms: list[float]) -> Figure:
    ratio, typical_ms = Ratio.of(ours_ms, bare_ms), statistics.median(bare_ms)
    tiny = typical_ms < 0.1
    return Figure(
        f"{name}: latency over the bare loop's {typical_ms * 1e3:.1f} us",
        str(ratio),
        "within 3% or 50 ns" if tiny else "within 1%",
        abs(ratio.median - 1) <= (max(0.03, 50e-6 / typical_ms) if tiny else 0.01),
    )


def latency(lab: Lab, runtime: str, model: Path, input_name: str, count: int) -> list[Figure]:
    core = str(max(os.sched_getaffinity(0)))
    pinned: list[Word] = ["taskset", "-c", core]
    floor, library = build_floor(lab, runtime), lab.library(runtime)
    bare, ours, python = [], [], []
    for turn in range(2 if lab.quick else 80):
        bare.append(lab.run(*pinned, floor, library, model, 1, count))
        ours.append(
            lab.json(
                *("bench", model, "--runtime", runtime, "--threads", 1, "--precision", "f32"),
                *("--cpus", core, "--iterations", count, "--warmup", 20),
                *("--fill", f"{input_name}=0"),
            )
        )
        if runtime == "onnxruntime" and turn % 8 == 0:
            loop = lab.run(*pinned, sys.executable, "-c", PYTHON_LOOP, model, count)
            python.append(float(loop.stdout))
    ours_ms = [result["latency_ms"]["median"] for result in ours]
    extra_mb = (
        statistics.median(result["peak_rss_bytes"] for result in ours)
        - statistics.median(run.peak_rss_bytes for run in bare)
    ) / 1e6
    name = f"{runtime}, {model.stem}"
    figures = [
        against_bare_loop(name, ours_ms, [float(run.stdout) for run in bare]),
        Figure(
            f"{name}: worker's memory beyond the loop's",
            f"{extra_mb:+.1f} MB",
            "5 MB",
            extra_mb <= 5,
        ),
    ]
    if python:
        figures.append(
            Figure(f"{name}: latency over the Python API's", str(Ratio.of(ours_ms[::8], python)))
        )
    return figures


def default_run(runtime: str, lab: Lab) -> list[Figure]:
    """Each long run stands between two default ones. Long runs also show any drift."""
    command: list[Word] = ["bench", "builtin:mobileone-s0", "--runtime", runtime]
    medians, seconds, long_medians = [], [], []
    for turn in range(3 if lab.quick else 4):
        if turn > 0:
            long_run = lab.json(*command, "--time", 0.1 if lab.quick else 10)
            long_medians.append(long_run["latency_ms"]["median"])
        start = time.perf_counter()
        medians.append(lab.json(*command)["latency_ms"]["median"])
        seconds.append(time.perf_counter() - start)
    errors = [
        abs(median / long_median - 1)
        for i, long_median in enumerate(long_medians)
        for median in medians[i : i + 2]
    ]
    own = [abs(a / b - 1) for a, b in itertools.pairwise(long_medians)]
    name = f"{runtime}, MobileOne-S0"
    return [
        Figure(f"{name}: slowest default run", f"{max(seconds):.1f} s", "5 s", max(seconds) <= 5),
        Figure(
            f"{name}: its median against a 10 s run's",
            f"{statistics.median(errors):.1%} typical, {max(errors):.1%} worst",
            "3% on a quiet machine",
            max(errors) <= 0.03,
        ),
        Figure(f"{name}: one 10 s run against the next", f"{max(own):.1%} worst"),
    ]


def throughput(lab: Lab, model: Path) -> Figure:
    shared: list[Word] = ["-m", model, "-hint", "throughput", "-infer_precision", "f32"]
    shared += ["-ip", "f32", "-t", 1]
    ours, theirs = [], []
    for _ in range(1 if lab.quick else 9):
        ours.append(lab.json("bench", "--runtime", "openvino", *shared)["throughput_fps"])
        log = lab.run(BENCHMARK_APP, *shared).stdout
        theirs.append(float(re.findall(r"Throughput: +([\d.]+)", log)[0]))
    ratio = Ratio.of(ours, theirs)
    return Figure(
        f"{model.stem}: async throughput over benchmark_app's", str(ratio), "1", ratio.median >= 1
    )


def agreement(lab: Lab, model: Path) -> Figure:
    pinned: list[Word] = ["taskset", "-c", max(os.sched_getaffinity(0))]
    shared: list[Word] = ["-m", model, "-hint", "none", "-api", "sync", "-nthreads", 1]
    shared += ["-infer_precision", "f32", "-ip", "f32", "-niter", 200]
    ours, theirs = [], []
    for _ in range(1 if lab.quick else 15):
        lab.run(*pinned, PROGRAM, "bench", "--runtime", "openvino", *shared, "-o", "a.json")
        ours.append(json.loads((lab.folder / "a.json").read_text())["latency_ms"]["median"])
        done = lab.run(*pinned, BENCHMARK_APP, *shared)
        ((median, unit),) = re.findall(r"Median: +([\d.]+) (\S+)", done.stdout)
        theirs.append(float(median) / (1 if unit == "ms" else 1000))
    ratio = Ratio.of(ours, theirs)
    return Figure(f"{model.stem}: synchronous latency over benchmark_app's", str(ratio))


def host_memory(lab: Lab, model: str | Path) -> Figure:
    """Read while the host runs, as the usual tools would count its children too."""
    command = [str(PROGRAM), "bench", str(model), "-o", "result.json"]
    peak_kb = 0
    with subprocess.Popen(command, cwd=lab.folder, env=lab.env, stdout=subprocess.DEVNULL) as host:
        while host.poll() is None:
            status = Path(f"/proc/{host.pid}/status").read_text()
            peak_kb = max([peak_kb, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])
            time.sleep(0.001)
    megabytes = peak_kb * 1024 / 1e6
    return Figure(
        f"{Path(model).stem}: the host's memory", f"{megabytes:.1f} MB", "30 MB", megabytes < 30
    )


def latencies(runtime: str, lab: Lab) -> list[Figure]:
    one_operator = models.relu(lab.folder / "one-operator.onnx")
    chain = models.chain(lab.folder / "10-convolutions.onnx", 10)
    return latency(lab, runtime, one_operator, "x", 10000) + latency(lab, runtime, chain, "x0", 200)


def against_benchmark_app(lab: Lab) -> list[Figure]:
    short, long = (models.chain(lab.folder / f"{n}-convolutions.onnx", n) for n in (10, 100))
    return [throughput(lab, short), throughput(lab, long), agreement(lab, long)]


def memory(lab: Lab) -> list[Figure]:
    one_operator = models.relu(lab.folder / "one-operator.onnx")
    return [host_memory(lab, one_operator), host_memory(lab, "builtin:alexnet")]


PARTS: dict[str, Callable[[Lab], list[Figure]]] = {
    **{f"latency-{runtime}": partial(latencies, runtime) for runtime in RUNTIMES},
    **{f"default-{runtime}": partial(default_run, runtime) for runtime in RUNTIMES},
    "benchmark_app": against_benchmark_app,
    "memory": memory,
}
