"""The rate of a first push, in the rigs of tests/rigs: real adbd and OpenSSH on loopback.

Ours is the time that `bench --verbose` gives for sending a model. Theirs is that of `adb push` or
`ssh cat` for the same file, less their time for an empty one. The two take turns.
"""

import contextlib
import statistics
import time
from pathlib import Path
from typing import Any

import models
import numpy as np
from bench_targets import Bench, kind, pushes
from rigs import Rig, UnavailableError

from common import PROGRAM, Figure, Lab, Ratio

# A younger file may still be written to, so it is hashed again as it is sent.
SETTLED_S = 3


def large_model(path: Path, rows: int) -> Path:
    weights = {"w": np.random.default_rng(0).random((rows, 1000), np.float32)}
    ports = [models.port("x", (1, rows))], [models.port("y", (1, 1000))]
    models.save(path, [models.node("MatMul", ["x", "w"], ["y"])], *ports, weights)
    return path


def peer_s(bench: Bench, machine: Any, file: Path) -> float:
    copy = f"{machine.writable}/copy"
    machine.shell(f"rm -f {copy}")
    if kind(machine.on) == "adb":
        return bench.timed("adb", "-s", machine.address, "push", file, copy)[0]
    with file.open("rb") as source:
        return bench.timed("ssh", machine.address, f"cat >{copy}", stdin=source)[0]


def first_push(bench: Bench, model: Path, machine: Any) -> Figure:
    empty = bench.lab.folder / "empty"
    empty.touch()
    ours, theirs = [], []
    for _ in range(1 if bench.lab.quick else 9):
        bench.timed(PROGRAM, "clean", machine.on)
        ours.append(max(pushes(bench.bench(model, machine.on, "--iterations", 1)[1]))[1])
        theirs.append(peer_s(bench, machine, model) - peer_s(bench, machine, empty))
    share, megabytes = Ratio.of(theirs, ours), model.stat().st_size / 1e6
    peer = "adb push" if kind(machine.on) == "adb" else "ssh cat"
    return Figure(
        f"First push of {megabytes:.0f} MB, against `{peer}`",
        f"{share} of its rate, {megabytes / statistics.median(ours):.0f} MB/s",
        "0.9 or more",
        share.median >= 0.9,
    )


def run(lab: Lab) -> list[Figure]:
    try:
        rig: Any = Rig(lab.folder, phones=1, boards=1)
    except UnavailableError:
        return [Figure("A first push", "not measured: the rigs do not start here")]
    with contextlib.closing(rig):
        model = large_model(lab.folder / "large.onnx", 10_000 if lab.quick else 50_000)
        time.sleep(0 if lab.quick else SETTLED_S)
        return [first_push(Bench(lab, rig), model, machine) for machine in rig.machines.values()]
