"""How soon `profile` answers, what a long run costs, how much of the time it traces, and whether
its rows hold beside other work.

The traced share is that of the time outside inserted conversions, on the built-in networks and on
the convolutional ones under IM_TEST_CORPUS, if that is there.
"""

import json
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import lite_models
import loads
import models
import numpy as np
from harness import CORPUS

from common import PROGRAM, Figure, Lab, Word

ANSWER_LIMIT_S = 6
MEMORY_LIMIT_BYTES = 400e6
DISK_LIMIT_BYTES = 64 << 20
RUNS = 40
SHARE_TOLERANCE = 0.2


def answer_times(lab: Lab) -> list[Figure]:
    lite = lite_models.chain(lab.folder / "chain.tflite", 40, channels=64)
    subjects: dict[str, Word] = {
        "onnxruntime": "builtin:mobileone-s0",
        "openvino": "builtin:mobileone-s0",
        "litert": lite,
    }
    lab.json("graph", "builtin:mobileone-s0")
    lab.json("peak")
    figures = []
    for runtime, model in subjects.items():
        length: list[Word] = ["--iterations", 3] if lab.quick else []
        done = lab.run(PROGRAM, "profile", model, "--runtime", runtime, *length, "--format", "json")
        latency_ms = json.loads(done.stdout)["latency_ms"]["median"]
        figures.append(
            Figure(
                f"{runtime}: a default `profile` of a {latency_ms:.1f} ms model answers in",
                f"{done.wall_s:.1f} s",
                f"{ANSWER_LIMIT_S} s",
                done.wall_s <= ANSWER_LIMIT_S,
            )
        )
    return figures


def long_runs(lab: Lab) -> list[Figure]:
    steps = models.tiny_steps(lab.folder / "steps.onnx")
    net = lite_models.Builder()
    first = last = net.tensor("t0", [16])
    for i in range(200):
        last = net.op(["ABS", "SIN"][i % 2], [last], net.tensor(f"t{i + 1}", [16]))
    lite = net.save(lab.folder / "steps.tflite", [first], [last])
    iterations = 100 if lab.quick else 100000
    figures = []
    for runtime, model in [("onnxruntime", steps), ("openvino", steps), ("litert", lite)]:
        # A larger file would end the run with SIGXFSZ.
        bounded: list[Word] = ["prlimit", f"--fsize={DISK_LIMIT_BYTES}", PROGRAM, "profile", model]
        done = lab.run(*bounded, "--runtime", runtime, "--iterations", iterations)
        figures.append(
            Figure(
                f"{runtime}: peak memory for 200 layers and {iterations:,} iterations, "
                f"with files limited to {DISK_LIMIT_BYTES >> 20} MiB",
                f"{done.peak_rss_bytes / 1e6:.0f} MB",
                "bounded",
                done.peak_rss_bytes <= MEMORY_LIMIT_BYTES,
            )
        )
    return figures


def networks(quick: bool) -> list[tuple[Word, str, list[Word]]]:
    found: list[tuple[Word, str, list[Word]]] = [
        ("builtin:mobileone-s0", runtime, []) for runtime in ["onnxruntime", "openvino"]
    ]
    truth = CORPUS / "truth.json"
    listed: dict[str, Any] = json.loads(truth.read_text())["models"] if truth.exists() else {}
    for name, facts in listed.items():
        if quick or not any(
            "conv" in op.lower() and op != "Convert" for op in facts.get("op_counts", [])
        ):
            continue
        outcomes = facts.get("runtimes", {})
        runtimes = [release.split("_")[0] for release in outcomes if outcomes[release]["runs"]]
        flags: list[Word] = []
        for port, given in facts.get("run_inputs", {}).items():
            flags += ["--shape", f"{port}{given['shape']}"]
        found += [(CORPUS / name, runtime, flags) for runtime in runtimes]
        if name.endswith(".tflite"):
            found.append((CORPUS / name, "litert", flags))
    return found


def traced_shares(lab: Lab) -> list[Figure]:
    shares: dict[str, list[tuple[float, str]]] = {}
    for model, runtime, flags in networks(lab.quick):
        result = lab.json("profile", model, "--runtime", runtime, "--iterations", 10, *flags)
        shares.setdefault(runtime, []).append((result["traced_share"], Path(str(model)).name))
    return [
        Figure(
            f"{runtime}: lowest share traced to source layers, of {len(found)} networks",
            f"{min(found)[0]:.1%}" + (f" ({min(found)[1]})" if min(found)[0] < 1 else ""),
            "95%",
            min(found)[0] >= 0.95,
        )
        for runtime, found in shares.items()
    ]


def sized_model(lab: Lab, milliseconds: int) -> Word:
    """About that long on one core."""
    if milliseconds > 1:
        return "builtin:mobileone-s0"
    sizes = [3, 5, 3, 1, 3, 3, 1]
    rng = np.random.default_rng(0)
    weights = {
        f"w{i}": rng.normal(0, 0.2 / size, (32, 32, size, size)).astype(np.float32)
        for i, size in enumerate(sizes)
    }
    nodes = [
        models.node("Conv", [f"x{i}", f"w{i}"], [f"x{i + 1}"], f"conv{i}", pads=[size // 2] * 4)
        for i, size in enumerate(sizes)
    ]
    inputs, outputs = ([models.port(f"x{i}", [1, 32, 24, 24])] for i in (0, len(sizes)))
    return Path(models.save(lab.folder / "convolutions.onnx", nodes, inputs, outputs, weights))


def shares_under_bursts(runtime: str, milliseconds: int, lab: Lab) -> list[Figure]:
    flags: list[Word] = ["--runtime", runtime, "--threads", 1, "--precision", "f32", "--time", 0.4]
    model = sized_model(lab, milliseconds)

    def shares() -> dict[str, float]:
        return {row["name"]: row["share"] for row in lab.json("profile", model, *flags)["layers"]}

    quiet, loaded = [], []
    for _ in range(2 if lab.quick else RUNS):
        quiet.append(shares())
        with loads.bursts():
            loaded.append(shares())
    usual = {name: statistics.median(run[name] for run in quiet) for name in quiet[0]}
    heaviest = sorted(usual, key=usual.__getitem__)[-5:]

    def errors(runs: list[dict[str, float]]) -> list[float]:
        return [max(abs(run[name] / usual[name] - 1) for name in heaviest) for run in runs]

    held = sum(error <= SHARE_TOLERANCE for error in errors(loaded))
    return [
        Figure(
            f"{runtime}, {milliseconds} ms model, beside bursts: runs whose five heaviest layers "
            "keep their shares within a fifth",
            f"{held} of {len(loaded)}; worst {max(errors(loaded)):.0%}, "
            f"and {max(errors(quiet)):.0%} when quiet",
            "all",
            held == len(loaded),
        )
    ]


# Each takes about two minutes at most.
PARTS: dict[str, Callable[[Lab], list[Figure]]] = {
    "answers": lambda lab: answer_times(lab) + long_runs(lab),
    "traced": traced_shares,
} | {
    f"bursts-{runtime}-{milliseconds}ms": partial(shares_under_bursts, runtime, milliseconds)
    for runtime, milliseconds in [("onnxruntime", 1), ("onnxruntime", 6), ("openvino", 6)]
}
