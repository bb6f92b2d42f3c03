"""The wheel of scripts/package: its size, what a call through Python adds, and its latency.

Each figure is from neighbouring runs of the two sides, whose order changes each time.
"""

import json
import os
import platform
import statistics
import sys
from pathlib import Path

import models

from common import PROGRAM, ROOT, Figure, Lab, Ratio, Word

# Timed inside a fresh process, so each call is a first one, and pays for the import too.
CALL = """
import json, subprocess, sys, time
start = time.perf_counter()
if sys.argv[1] == "python":
    import infermeter
    infermeter.bench("tiny.onnx", iterations=10, warmup=1, threads=1)
else:
    flags = ["--iterations=10", "--warmup=1", "--threads=1"]
    subprocess.run([sys.argv[1], "bench", "tiny.onnx", *flags], check=True, capture_output=True)
print(time.perf_counter() - start)"""
MB = 1_000_000


def size(wheel: Path) -> Figure:
    megabytes = wheel.stat().st_size / MB
    return Figure(f"Size of {wheel.name}", f"{megabytes:.1f} MB", "under 15 MB", megabytes < 15)


def call_overhead(lab: Lab, site: Path, program: Path) -> Figure:
    def seconds(way: Word) -> float:
        return float(lab.run(sys.executable, "-c", CALL, way, env={"PYTHONPATH": str(site)}).stdout)

    models.relu(lab.folder / "tiny.onnx")
    ways: list[Word] = ["python", program]
    pairs = [
        {way: seconds(way) for way in ways[:: (-1) ** turn]}
        for turn in range(2 if lab.quick else 30)
    ]
    added_ms = 1000 * statistics.median(pair["python"] - pair[program] for pair in pairs)
    plain_ms = 1000 * statistics.median(pair[program] for pair in pairs)
    return Figure(
        "`import infermeter` and a first `bench()`, over the program alone",
        f"{added_ms:.0f} ms more than {plain_ms:.0f} ms",
        "under 50 ms",
        added_ms < 50,
    )


def latency(lab: Lab, program: Path) -> Figure:
    def median_ms(which: Path) -> float:
        core = max(os.sched_getaffinity(0))
        flags: list[Word] = ["--threads", 1, "--cpus", core, "--iterations", 500, "--warmup", 100]
        done = lab.run(which, "bench", "chain.onnx", *flags, "--format", "json")
        return float(json.loads(done.stdout)["latency_ms"]["median"])

    models.chain(lab.folder / "chain.onnx", 10)
    pairs = [
        {which: median_ms(which) for which in [program, PROGRAM][:: (-1) ** turn]}
        for turn in range(2 if lab.quick else 100)
    ]
    plain_ms = [pair[PROGRAM] for pair in pairs]
    lab.keep([[pair[program], pair[PROGRAM]] for pair in pairs])
    ratio = Ratio.of([pair[program] for pair in pairs], plain_ms)
    return Figure(
        f"The wheel's latency over the plain build's {statistics.median(plain_ms) * 1e3:.0f} us",
        str(ratio),
        "within 1%",
        abs(ratio.median - 1) <= 0.01,
    )


def run(lab: Lab) -> list[Figure]:
    wheels = sorted((ROOT / "build-package" / "dist").glob("*.whl"))
    native = [wheel for wheel in wheels if wheel.stem.endswith(platform.machine())]
    if not native:
        return [Figure("The wheel", "not measured: run scripts/package first")]
    site = lab.folder / "site"
    lab.run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, native[0])
    program = site / "infermeter" / "bin" / "infermeter"
    return [*map(size, wheels), call_overhead(lab, site, program), latency(lab, program)]
