"""What a phone or board adds, in the rigs of tests/rigs: real adbd and OpenSSH on loopback.

Latency: local and remote runs take turns, on one thread pinned to one core. The figure is the
median ratio of neighbouring runs' medians.
Repeat run: the median wall time of a one-inference `bench`, less that of a local one.
"""

import contextlib
import json
import os
import re
import statistics
import time
from pathlib import Path
from typing import Any

import models
from rigs import Rig, UnavailableError

from common import PROGRAM, Figure, Lab, Ratio, Word


class Bench:
    def __init__(self, lab: Lab, rig: Any) -> None:
        self.lab, self.rig = lab, rig

    def timed(self, *words: Word, **options: Any) -> tuple[float, Any]:
        start = time.perf_counter()
        done = self.rig.run(*words, env=self.rig.environment(self.lab.env), **options)
        return time.perf_counter() - start, done

    def bench(self, model: Path, on: str, *more: Word) -> tuple[float, Any]:
        return self.timed(PROGRAM, "bench", model, "--on", on, "--format", "json", "-v", *more)

    def latency(self, model: Path, ons: list[str]) -> list[Figure]:
        pinned: list[Word] = ["--threads", 1, "--cpus", min(os.sched_getaffinity(0))]
        medians: dict[str, list[float]] = {on: [] for on in ["local", *ons]}
        for _ in range(1 if self.lab.quick else 60):
            for on, values in medians.items():
                _, done = self.bench(model, on, *pinned, "--iterations", 60, "--warmup", 20)
                values.append(json.loads(done.stdout)["latency_ms"]["median"])
        local = medians.pop("local")
        ratios = {on: Ratio.of(values, local) for on, values in medians.items()}
        return [
            Figure(
                f"Latency through {kind(on)}, over a local run's {statistics.median(local):.1f} ms",
                str(ratio),
                "within 1%",
                abs(ratio.median - 1) <= 0.01,
            )
            for on, ratio in ratios.items()
        ]

    def repeat(self, model: Path, on: str) -> Figure:
        once: list[Word] = ["--iterations", 1, "--warmup", 0]
        added, sent = [], 0
        self.bench(model, on, *once)
        for _ in range(1 if self.lab.quick else 7):
            wall_s, done = self.bench(model, on, *once)
            sent += sum(size for size, _ in pushes(done))
            added.append(wall_s - self.bench(model, "local", *once)[0])
        added_s = statistics.median(added)
        return Figure(
            f"A repeat run through {kind(on)}",
            f"{sent} bytes sent, {added_s:.2f} s added",
            "0 bytes, under 1 s",
            sent == 0 and added_s < 1,
        )


def kind(on: str) -> str:
    return on.split(":")[0]


def pushes(done: Any) -> list[tuple[int, float]]:
    found = re.findall(r"sent (\d+) bytes in ([\d.]+) s", done.stderr)
    return [(int(size), float(seconds)) for size, seconds in found]


def run(lab: Lab) -> list[Figure]:
    try:
        rig: Any = Rig(lab.folder, phones=1, boards=1)
    except UnavailableError:
        return [Figure("Phones and boards", "not measured: the rigs do not start here")]
    small = models.chain(lab.folder / "small.onnx", 100)
    with contextlib.closing(rig):
        bench, machines = Bench(lab, rig), list(rig.machines.values())
        return [
            *bench.latency(small, [machine.on for machine in machines]),
            *(bench.repeat(small, machine.on) for machine in machines),
        ]
