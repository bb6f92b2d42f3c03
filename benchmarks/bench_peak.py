"""The hardware's limits: `peak` against likwid-bench, and rows whose bound is known beforehand.

likwid-bench is taken at its best: each of its kernels that this processor has is tried, and the
fastest then takes turns with `peak`. The corpus part lists every row above 110% of its limit.
"""

import os
import re
import shutil
import statistics
from collections import Counter
from pathlib import Path
from typing import Any

import models
from harness import CORPUS
from models import node, port
from test_bench_corpus import CASES, FLAGS

from common import CACHE, PROGRAM, Figure, Lab, Ratio, Word

CORES = len(os.sched_getaffinity(0))
CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
# likwid-bench's kernels, by the flag that they need.
FLOPS = {
    "peakflops_sp_sse": "sse2",
    "peakflops_sp_avx_fma": "fma",
    "peakflops_sp_avx512_fma": "avx512f",
}
LOADS = {"load_sse": "sse2", "load_mem": "sse4_1", "load_avx": "avx", "load_avx512": "avx512f"}
LEAST_RATIO = 0.97
PEAK_LIMIT_S, FIRST_PROFILE_LIMIT_S = 3, 8
RUNTIMES = ["onnxruntime", "openvino"]


def likwid(lab: Lab, kernel: str, threads: int, memory_bytes: int) -> float:
    """GMAC/s or GB/s, over about half a second."""
    loads = kernel in LOADS
    size = f"{memory_bytes // 10**6}MB" if loads else f"{16 * threads}kB"
    words: list[Word] = ["-t", kernel, "-W", f"N:{size}:{threads}", "-i", 10 if loads else 200_000]
    shown = lab.run("likwid-bench", *words).stdout
    (rate,) = re.findall(rf"^{'MByte' if loads else 'MFlops'}/s:\s+(\S+)", shown, re.MULTILINE)
    return float(rate) / (1e3 if loads else 2e3)


def rate_of(peak: Any, loads: bool, threads: int) -> float:
    if loads:
        rates = [r for r in peak["bandwidth"] if r["level"] == "memory" and r["threads"] == threads]
        return float(rates[0]["gb_per_s"])
    rates = [r for r in peak["compute"] if r["type"] == "f32" and r["threads"] == threads]
    return float(rates[0]["gmacs_per_s"])


def against_likwid(lab: Lab) -> list[Figure]:
    memory_bytes = lab.json("peak")["bandwidth"][-1]["buffer_bytes"]
    best = []
    for table in FLOPS, LOADS:
        usable = [kernel for kernel, flag in table.items() if flag in CPU_FLAGS]
        best.append(max(usable, key=lambda kernel: likwid(lab, kernel, 1, memory_bytes)))
    jobs = [(kernel, threads) for kernel in best for threads in sorted({1, CORES})]
    turns = [
        (lab.json("peak"), [likwid(lab, *job, memory_bytes) for job in jobs])
        for _ in range(1 if lab.quick else 5)
    ]
    lab.keep(turns)
    figures = []
    for i, (kernel, threads) in enumerate(jobs):
        ours = [rate_of(peak, kernel in LOADS, threads) for peak, _ in turns]
        theirs = [rates[i] for _, rates in turns]
        ratio = Ratio.of(ours, theirs)
        what, unit = ("Memory", "GB/s") if kernel in LOADS else ("f32", "GMAC/s")
        figures.append(
            Figure(
                f"{what} on {threads} of {CORES} cores, over `{kernel}`",
                f"{ratio}; {statistics.median(ours):.1f} {unit} against its best {max(theirs):.1f}",
                str(LEAST_RATIO),
                min(ratio.median, statistics.median(ours) / max(theirs)) >= LEAST_RATIO,
            )
        )
    return figures


def answer_times(lab: Lab) -> list[Figure]:
    runs = range(1 if lab.quick else 2)
    peak_s = max(lab.run(PROGRAM, "peak").wall_s for _ in runs)
    figures = [
        Figure("`peak` answers in", f"{peak_s:.1f} s", f"{PEAK_LIMIT_S} s", peak_s <= PEAK_LIMIT_S)
    ]
    lab.json("graph", "builtin:mobileone-s0")
    # With fewer threads than cores, the limits of both are measured.
    for runtime, flags in (RUNTIMES[0], []), (RUNTIMES[1], ["--threads", "1"]):
        shutil.rmtree(CACHE / "home" / "peaks", ignore_errors=True)
        words = ["builtin:mobileone-s0", "--runtime", runtime, *flags]
        first_s = lab.run(PROGRAM, "profile", *words).wall_s
        figures.append(
            Figure(
                f"A first `profile {' '.join(words)}`",
                f"{first_s:.1f} s",
                f"{FIRST_PROFILE_LIMIT_S} s",
                first_s <= FIRST_PROFILE_LIMIT_S,
            )
        )
    return figures


def one_operator(lab: Lab, op: str, shape: list[int]) -> Path:
    inputs, outputs = [port("a", shape), port("b", shape)], [port("y", shape)]
    nodes = [node(op, ["a", "b"], ["y"], "layer")]
    return Path(models.save(lab.folder / f"{op}.onnx", nodes, inputs, outputs))


def known_bounds(lab: Lab) -> list[Figure]:
    product = one_operator(lab, "MatMul", [1024, 1024])
    total = one_operator(lab, "Add", [1000 if lab.quick else 64_000_000])
    steps = models.tiny_steps(lab.folder / "steps.onnx")
    subjects: list[tuple[str, Path, str, list[Word]]] = [
        ("A 1024 x 1024 x 1024 product", product, "compute", ["--time", 0.5]),
        ("The same on one thread", product, "compute", ["--time", 0.5, "--threads", 1]),
        ("A sum of two 256 MB tensors", total, "memory", ["--iterations", 3, "--warmup", 1]),
        ("A chain of 16-element operators", steps, "overhead", ["--iterations", 50]),
    ]
    lab.json("peak")
    figures = []
    for runtime in RUNTIMES:
        for what, model, bound, flags in subjects:
            rows = lab.json("profile", model, "--runtime", runtime, "--precision", "f32", *flags)
            row = max(rows["layers"], key=lambda row: row["time_ms"])
            met = {row["bound"] for row in rows["layers"] if not row["inserted"]} == {bound}
            figures.append(
                Figure(
                    f"{what}, {runtime}",
                    f"{row['bound']}, at {row['efficiency'] or 0:.0%}",
                    bound + ", 60 to 105%" * (bound == "compute"),
                    met and (bound != "compute" or 0.6 <= row["efficiency"] <= 1.05),
                )
            )
    return figures


def corpus(lab: Lab) -> list[Figure]:
    cases = sorted({*CASES, *((name, "litert") for name, _ in CASES if name.endswith(".tflite"))})
    if not cases:
        return [Figure("Rows above 110%", "no corpus: set IM_TEST_CORPUS")]
    lab.json("peak")
    rows = []
    for name, runtime in cases[:2] if lab.quick else cases:
        flags = ["--runtime", runtime, "--iterations", 6, "--warmup", 2, *FLAGS.get(name, [])]
        result = lab.json("profile", CORPUS / name, "--threads", 1, *flags)
        rows += [row | {"case": f"{name} on {runtime}"} for row in result["layers"]]
    lab.keep(rows)
    limited = [row for row in rows if row["efficiency"] is not None]
    timed = [row for row in rows if row["time_ms"] > 0]
    over = [row for row in limited if row["efficiency"] > 1.1]
    causes = Counter(row.get("over_limit") for row in over)
    return [
        Figure(
            f"Timed rows with a limit, in {len(cases)} profiles", f"{len(limited)} of {len(timed)}"
        ),
        Figure(
            "Those above 110%",
            str(len(over)),
            "under 1%, each explained",
            len(over) < len(limited) / 100 and None not in causes,
        ),
        *(
            Figure(f"{row['case']}: {row['name']}", f"{row['efficiency']:.0%}: {row['over_limit']}")
            for row in over
        ),
    ]


PARTS = {"likwid": against_likwid, "times": answer_times, "bounds": known_bounds, "corpus": corpus}
