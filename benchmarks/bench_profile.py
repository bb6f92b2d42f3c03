"""How soon `profile` answers, what a long run costs, and how much of the time it traces.

The traced share is that of the time outside inserted conversions, on the built-in networks and on
the convolutional ones under IM_TEST_CORPUS, if that is there.
"""

import json
from pathlib import Path
from typing import Any

import lite_models
import models
from harness import CORPUS

from common import PROGRAM, Figure, Lab, Word

ANSWER_LIMIT_S = 6
MEMORY_LIMIT_BYTES = 400e6
DISK_LIMIT_BYTES = 64 << 20


def answer_times(lab: Lab) -> list[Figure]:
    lite = lite_models.chain(lab.folder / "chain.tflite", 40, channels=64)
    subjects: dict[str, Word] = {
        "onnxruntime": "builtin:mobileone-s0",
        "openvino": "builtin:mobileone-s0",
        "litert": lite,
    }
    lab.json("graph", "builtin:mobileone-s0")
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


def run(lab: Lab) -> list[Figure]:
    return answer_times(lab) + long_runs(lab) + traced_shares(lab)
