"""Whether `tune` chooses what a long exhaustive sweep would.

The space is that of three models which compute the same, two of them with 4% and 8% of idle work,
on ONNX Runtime and OpenVINO. `sweep` measures each distinct candidate with `bench`, in many passes
of one fresh process each, and takes the least of a candidate's medians: the host's spells
only add time. `idle` and `bursts` hold the choice of a default `tune` against that sweep.

Each part saves its trials as it goes. With IM_BENCH_LIMIT_S it starts none after that time.
"""

import contextlib
import json
import os
import random
import shlex
import statistics
import time
from collections.abc import Iterator
from typing import Any

import loads
import models
import numpy as np
import onnx

from common import PROGRAM, Figure, Lab

TRIALS, PASSES, BLOCKS = 20, 30, 50
IDLE_BLOCKS = {"plus8.onnx": 4, "plus4.onnx": 2, "plain.onnx": 0}


def numbers(lab: Lab, most: int) -> Iterator[int]:
    end = time.monotonic() + float(os.environ.get("IM_BENCH_LIMIT_S", "inf"))
    for number in range(2 if lab.quick else most):
        if number < 2 or time.monotonic() < end:
            yield number


def write_models(lab: Lab) -> list[str]:
    """The idle blocks end in a Relu, so their minimum with zero adds nothing to the output."""
    for name, extra in IDLE_BLOCKS.items():
        model = onnx.load(models.chain(lab.folder / name, BLOCKS + extra))
        graph, zero = model.graph, np.zeros(1, np.float32)
        graph.initializer.append(onnx.numpy_helper.from_array(zero, "zero"))
        graph.node.append(models.node("Min", [f"x{BLOCKS + extra}", "zero"], ["nothing"]))
        graph.node.append(models.node("Add", [f"x{BLOCKS}", "nothing"], ["y"]))
        graph.output[0].name = "y"
        onnx.save(model, lab.folder / name)
    return list(IDLE_BLOCKS)


def sweep(lab: Lab) -> list[Figure]:
    first = lab.json("tune", *write_models(lab))
    everything = first["frontier"] + first["rejected"] + first["skipped"]
    commands = {one["label"]: one["command"] for one in everything if one["outcome"] != "same"}
    medians: dict[str, list[float]] = {label: [] for label in commands}
    start = time.monotonic()
    for _ in numbers(lab, PASSES):
        for label in random.sample(list(commands), len(commands)):
            result = lab.json(*shlex.split(commands[label])[1:], "--time", 0.15, "--warmup", 20)
            medians[label].append(result["latency_ms"]["median"])
        lab.keep({"medians": medians, "seconds": time.monotonic() - start})
    best, second = sorted(swept(lab).items(), key=lambda item: item[1])[:2]
    passes = len(medians[best[0]])
    return [
        Figure("Sweep", f"{len(commands)} candidates, {passes} passes, {sweep_s(lab):.0f} s"),
        Figure("Its best", f"{best[0]}, {best[1]:.3f} ms"),
        Figure("Its second", f"{second[0]}, {second[1] / best[1] - 1:+.1%}"),
    ]


def saved_sweep(lab: Lab) -> Any:
    return json.loads(lab.record.with_name("tune-sweep.json").read_text())


def sweep_s(lab: Lab) -> float:
    return float(saved_sweep(lab)["seconds"])


def swept(lab: Lab) -> dict[str, float]:
    medians = saved_sweep(lab)["medians"]
    return {label: min(values) for label, values in medians.items()}


def choose(lab: Lab, load: contextlib.AbstractContextManager[None]) -> list[Figure]:
    names, truth = write_models(lab), swept(lab)
    trials: list[dict[str, Any]] = []
    with load:
        for _ in numbers(lab, TRIALS):
            done = lab.run(PROGRAM, "tune", *names, "--format", "json")
            found = json.loads(done.stdout)
            label = found["best"]["label"]
            behind = truth[label] / min(truth.values()) - 1
            trials.append({"label": label, "behind": behind, "s": done.wall_s})
            lab.keep(trials)
    count, near = len(trials), sum(trial["behind"] <= 0.03 for trial in trials)
    seconds = [trial["s"] for trial in trials]
    share = statistics.median(seconds) / sweep_s(lab)
    return [
        Figure(
            "Within 3% of the sweep's best",
            f"{near} of {count}; at worst {max(trial['behind'] for trial in trials):+.1%}",
            "90% of 20",
            near >= 0.9 * count and count >= TRIALS,
        ),
        Figure(
            "Median time",
            f"{statistics.median(seconds):.1f} s, {share:.0%} of the sweep's",
            "a fifth",
            share <= 0.2,
        ),
        Figure("Longest time", f"{max(seconds):.1f} s", "60 s", max(seconds) <= 60),
    ]


PARTS = {
    "sweep": sweep,
    "idle": lambda lab: choose(lab, contextlib.nullcontext()),
    "bursts": lambda lab: choose(lab, loads.bursts()),
}
