"""Whether a default `bench` on one thread gives the model's own latency beside other work, or else
says that it is disturbed.

Each turn is a run beside bursts, a quiet run, and a run beside two busy loops for each core. A
loaded run is held against the quiet one next to it. Quiet runs are held against each other too,
which shows how much the machine moves by itself.
"""

import statistics
from functools import partial
from typing import Any

import loads
import models

from common import Figure, Lab, Ratio, Word

TURNS = 40


def median_ms(result: Any) -> float:
    return float(result["latency_ms"]["median"])


def errors(runs: list[Any], quiet: list[Any]) -> list[float]:
    return [abs(median_ms(a) / median_ms(b) - 1) for a, b in zip(runs, quiet, strict=False)]


def beside_other_work(milliseconds: int, lab: Lab) -> list[Figure]:
    chain = models.chain(lab.folder / "chain.onnx", 100)
    model: Word = chain if milliseconds == 1 else "builtin:mobileone-s0"
    bench = partial(lab.json, "bench", model, "--runtime", "onnxruntime", "--threads", 1)
    bursty, quiet, busy = [], [], []
    for _ in range(2 if lab.quick else TURNS):
        with loads.bursts():
            bursty.append(bench())
        quiet.append(bench())
        with loads.busy_loops():
            busy.append(bench())
    lab.keep(
        {
            name: [{k: v for k, v in run.items() if k != "rounds"} for run in runs]
            for name, runs in {"bursty": bursty, "quiet": quiet, "busy": busy}.items()
        }
    )
    count, name = len(quiet), f"{statistics.median(map(median_ms, quiet)):.1f} ms model"
    close = sum(error <= 0.05 for error in errors(bursty, quiet))
    steady = sum(error <= 0.05 for error in errors(quiet[1:], quiet))
    misled = sum(
        error > 0.15 and not run["disturbed"]
        for run, error in zip(busy, errors(busy, quiet), strict=True)
    )
    marked = [sum(run["disturbed"] for run in runs) for runs in (bursty, quiet, busy)]
    return [
        Figure(
            f"{name}, beside bursts: within 5% of the quiet run",
            f"{close} of {count}; {marked[0]} marked",
            "90%",
            close >= 0.9 * count,
        ),
        Figure(f"{name}, quiet: within 5% of the next quiet run", f"{steady} of {count - 1}"),
        Figure(
            f"{name}, beside bursts: over the quiet run",
            str(Ratio.of([*map(median_ms, bursty)], [*map(median_ms, quiet)])),
        ),
        Figure(
            f"{name}, beside busy loops: over 15% off and not marked",
            f"{misled} of {count}; {marked[2]} marked",
            "none",
            misled == 0,
        ),
        Figure(
            f"{name}, quiet: marked as disturbed",
            f"{marked[1]} of {count}",
            "at most 5%",
            marked[1] <= 0.05 * count,
        ),
    ]


PARTS = {f"{milliseconds}ms": partial(beside_other_work, milliseconds) for milliseconds in (1, 6)}
