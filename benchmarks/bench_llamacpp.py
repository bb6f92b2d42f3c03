"""Our rates on llama.cpp against llama-bench's, on SmolLM2-135M-Instruct as Q4_0.

IM_BENCH_LLAMACPP names a folder with llama-bench and its libraries, such as one of the makers'
archives, and IM_BENCH_DECODERS one that has gguf/smollm2-q4_0.gguf. The two programs take turns in
fresh processes on one pinned core, each going first in every other pair, with flash attention on.
Both feed a prompt of 128 tokens to an empty cache, and then decode 32 tokens from depth 128.
A figure is the median ratio of neighbouring processes' median rates. Ours includes choosing tokens.
"""

import json
import os
import statistics
from pathlib import Path

from common import PROGRAM, Figure, Lab, Ratio, Word

PROMPT_TOKENS, DECODED_TOKENS, REQUESTS = 128, 32, 2
NOT_RUN = [Figure("llama.cpp", "not run: set IM_BENCH_LLAMACPP and IM_BENCH_DECODERS")]


def given() -> tuple[Path, Path] | None:
    if not {"IM_BENCH_LLAMACPP", "IM_BENCH_DECODERS"} <= set(os.environ):
        return None
    model = Path(os.environ["IM_BENCH_DECODERS"]) / "gguf" / "smollm2-q4_0.gguf"
    return Path(os.environ["IM_BENCH_LLAMACPP"]).resolve(), model.resolve()


def rates(lab: Lab) -> list[Figure]:
    if not (paths := given()):
        return NOT_RUN
    build, model = paths
    core = str(max(os.sched_getaffinity(0)))

    def run_ours() -> list[float]:
        result = lab.json(
            *("bench", model, "--runtime", build, "--threads", 1, "--cpus", core, "-fa", "on"),
            *("--prompt-tokens", PROMPT_TOKENS, "--new-tokens", DECODED_TOKENS + 1),
            *("--warmup", 1, "--iterations", REQUESTS, "--keep-disturbed"),
        )
        if any(warning["code"] == "cpu_features_unused" for warning in result["warnings"]):
            raise RuntimeError(f"{build} lacks this machine's vector instructions")
        return [result["generation"][f"{phase}_tokens_per_s"] for phase in ("prefill", "decode")]

    def run_theirs() -> list[float]:
        program: list[Word] = ["taskset", "-c", core, build / "llama-bench", "-m", model]
        program += ["-t", 1, "-fa", 1, "-r", REQUESTS, "-o", "json"]
        tests = [
            lab.run(*program, "-p", PROMPT_TOKENS, "-n", 0),
            lab.run(*program, "-p", 0, "-n", DECODED_TOKENS, "-d", PROMPT_TOKENS),
        ]
        return [statistics.median(json.loads(test.stdout)[0]["samples_ts"]) for test in tests]

    ours: list[list[float]] = []
    theirs: list[list[float]] = []
    for pair in range(1 if lab.quick else 16):
        for kept, run in [(ours, run_ours), (theirs, run_theirs)][:: 1 if pair % 2 else -1]:
            kept.append(run())
    lab.keep({"ours": ours, "theirs": theirs})
    figures = []
    for index, phase in enumerate(["prefill", "decode"]):
        own, other = ([run[index] for run in runs] for runs in (ours, theirs))
        ratio = Ratio.of(own, other)
        figures.append(
            Figure(
                f"{phase}: our rate over llama-bench's {statistics.median(other):.1f} tokens/s",
                str(ratio),
                "0.98 to 1.02",
                abs(ratio.median - 1) <= 0.02,
            )
        )
    return figures


def answer(lab: Lab) -> list[Figure]:
    if not (paths := given()):
        return NOT_RUN
    build, model = paths
    wall_s = lab.run(PROGRAM, "bench", model, "--runtime", build).wall_s
    return [Figure("a default `bench` answers in", f"{wall_s:.1f} s", "15 s", wall_s <= 15)]


PARTS = {"rates": rates, "answer": answer}
