"""Our generating loop against each maker's own library, on SmolLM2-135M-Instruct.

IM_BENCH_DECODERS names a folder with the conversions of docs/backends.md: onnx-int4, openvino-int8
and litert-int8. The two take turns in fresh processes on one pinned core, with 128 tokens of a
story and 32 new ones. Ours opens the library's own copy of the runtime, except for LiteRT-LM, which
has it linked in. A figure is the median ratio of neighbouring processes' rates.
"""

import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from common import CACHE, Figure, Lab, Ratio, Word

HERE = Path(__file__).parent
LIBRARIES = CACHE / "genai"
PROMPT_TOKENS, NEW_TOKENS, REQUESTS = 128, 32, 2


@dataclass
class Reference:
    title: str
    runtime: str
    model: str
    least: float  # of our decode rate over theirs
    same_arithmetic: str  # the form of the library whose tokens must equal ours


def install() -> Path:
    """The libraries want releases of the runtimes of their own, and so have an environment."""
    python = LIBRARIES / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", LIBRARIES], check=True)
    wanted = ["install", "-q", "--no-compile", "-r", str(HERE / "genai_requirements.txt")]
    subprocess.run([sys.executable, "-m", "pip", "--python", str(python), *wanted], check=True)
    return python


def against(lab: Lab, reference: Reference) -> list[Figure]:
    if "IM_BENCH_DECODERS" not in os.environ:
        return [Figure(reference.title, "not run: set IM_BENCH_DECODERS")]
    model = Path(os.environ["IM_BENCH_DECODERS"]).resolve() / reference.model
    python, core = install(), str(max(os.sched_getaffinity(0)))

    def run_theirs(library: str, requests: int) -> Any:
        script: list[Word] = [python, HERE / "genai_reference.py", library, model, PROMPT_TOKENS]
        quiet = {"ORT_DISABLE_TELEMETRY": "1", "OPENVINO_TELEMETRY_OPTOUT": "1"}
        done = lab.run("taskset", "-c", core, *script, NEW_TOKENS, requests, env=quiet)
        return json.loads(done.stdout.splitlines()[-1])

    runtime = next(LIBRARIES.glob(f"lib/*/site-packages/{reference.runtime}"), reference.runtime)
    ours, theirs = [], []
    for _ in range(1 if lab.quick else 7):
        theirs.append(run_theirs(reference.runtime, REQUESTS))
        np.save(lab.folder / "prompt.npy", theirs[-1]["prompt"])
        result = lab.json(
            *("bench", model, "--runtime", runtime, "--threads", 1, "--cpus", core),
            *("--tokens", "prompt.npy", "--new-tokens", NEW_TOKENS),
            *("--warmup", 1, "--iterations", REQUESTS),
        )
        ours.append(result["generation"])
    lab.keep({"ours": ours, "theirs": theirs})
    figures = []
    for phase in ["prefill", "decode"]:
        our_rates = [run[f"{phase}_tokens_per_s"] for run in ours]
        their_rates = [run[phase] for run in theirs]
        ratio = Ratio.of(our_rates, their_rates)
        rates = f"{statistics.median(our_rates):.1f} and {statistics.median(their_rates):.1f}"
        figure = Figure(f"{phase} rate over {reference.title}'s", f"{ratio}; {rates} tokens/s")
        if phase == "decode":
            figure.target, figure.met = (
                f"at least {reference.least}",
                ratio.median >= reference.least,
            )
        figures.append(figure)
    form = reference.same_arithmetic
    tokens = (theirs[0] if form == reference.runtime else run_theirs(form, 1))["tokens"]
    equal = sum(a == b for a, b in zip(ours[0]["tokens"], tokens, strict=False))
    what = f"greedy tokens that equal {reference.title}'s"
    figures.append(Figure(what, f"{equal} of {NEW_TOKENS}", "all", equal == NEW_TOKENS))
    return figures


PARTS = {
    "onnxruntime": lambda lab: against(
        lab, Reference("onnxruntime-genai", "onnxruntime", "onnx-int4", 0.97, "onnxruntime")
    ),
    "openvino": lambda lab: against(
        lab, Reference("OpenVINO GenAI", "openvino", "openvino-int8", 0.9, "openvino-sdpa")
    ),
    "litert": lambda lab: against(
        lab, Reference("LiteRT-LM", "litert", "litert-int8", 0.9, "litert")
    ),
}
