"""Experiments: sweep time, several targets at once, scaling, and a soak."""

import contextlib
import os
import shutil
import statistics
import subprocess
import time
from itertools import product
from pathlib import Path

import experiments
import models
import rigs

from common import BENCHMARK_APP, PROGRAM, Figure, Lab

CONFIG = experiments.CONFIG


def afresh(lab: Lab) -> None:
    shutil.rmtree(lab.folder / "artifacts", ignore_errors=True)


def sweep(lab: Lab) -> list[Figure]:
    models.chain(lab.folder / "m.onnx", 4)
    axes = {"niter": [100, 200], "nireq": [1, 2, 4], "nstreams": [1, 2], "threads": [1, 2]}
    if lab.quick:
        axes = {name: values[:1] for name, values in axes.items()}
    matrix = axes | {"api": ["async"], "infer_precision": ["f32"]}
    run = {"matrix": matrix, "options": {"warmup": 1}}  # as benchmark_app does
    experiments.write(lab.folder, runtimes=["openvino"], run=run)
    afresh(lab)
    whole_s = lab.run(PROGRAM, "all", *CONFIG).wall_s
    run_s = lab.run(PROGRAM, "run", *CONFIG).wall_s
    cases = list(product(*axes.values()))
    fixed = [
        "-m",
        "m.onnx",
        "-d",
        "CPU",
        "-hint",
        "none",
        "-api",
        "async",
        "-infer_precision",
        "f32",
    ]
    loop_s = sum(
        lab.run(
            BENCHMARK_APP, *fixed, "-niter", n, "-nireq", r, "-nstreams", s, "-nthreads", t
        ).wall_s
        for n, r, s, t in cases
    )
    return [
        Figure(
            f"{len(cases)}-case sweep, {what}, against a loop over benchmark_app",
            f"{loop_s / ours_s:.1f}x faster ({ours_s:.1f} s, {loop_s:.1f} s)",
            "at least 3x",
            loop_s / ours_s >= 3,
        )
        for what, ours_s in (("`run`", run_s), ("`all`", whole_s))
    ]


def together(lab: Lab) -> list[Figure]:
    what = "Four targets with paced cases, against one"
    (lab.folder / "rig").mkdir()
    try:
        rig = rigs.Rig(lab.folder / "rig")
    except rigs.UnavailableError:
        return [Figure(what, "not measured: the rigs do not start here")]
    everything = [{"serials": rig.machines[name].address} for name in ("phone1", "phone2")]
    everything += [{"kind": "linux_ssh", "host": host} for host in ("board1", "board2")]
    run = {
        "matrix": {
            "niter": [2 if lab.quick else 40],
            "rate": [20],
            "threads": [1],
            "seed": [1, 2, 3, 4],
        }
    }
    models.relu(lab.folder / "m.onnx")

    def time_on(device: list[dict[str, str]]) -> float:
        experiments.write(lab.folder, runtimes=["onnxruntime"], device=device, run=run)
        return lab.run(*rig.prefix, PROGRAM, "run", *CONFIG, env=rig.environment(lab.env)).wall_s

    with contextlib.closing(rig):
        time_on(everything)  # deploys
        one_s, four_s = time_on(everything[:1]), time_on(everything)
    measured = f"{four_s / one_s:.2f}x ({four_s:.1f} s, {one_s:.1f} s)"
    return [Figure(what, measured, "at most 1.2x", four_s / one_s <= 1.2)]


def scaling(lab: Lab) -> list[Figure]:
    """On a target that cannot be opened, so that no case costs any measuring."""
    times_s = []
    counts = (100, 1000) if lab.quick else (10_000, 100_000)
    for count in counts:
        matrix = {"threads": list(range(1, 101)), "seed": list(range(count // 100))}
        experiments.write(lab.folder, device={"kind": "ios"}, run={"matrix": matrix})
        afresh(lab)
        times_s.append(
            lab.run(PROGRAM, "plan", *CONFIG).wall_s
            + lab.run("sh", "-c", '"$0" run -c e.yaml; [ $? = 1 ]', PROGRAM).wall_s
            + lab.run("sh", "-c", '"$0" report -c e.yaml; [ $? = 1 ]', PROGRAM).wall_s
        )
        assert len(experiments.rows(lab.folder)) == count
    ratio = times_s[1] / times_s[0]
    what = f"Planning, storing and reporting {counts[1]:,} unmeasured cases, against {counts[0]:,}"
    measured = f"{ratio:.1f}x ({times_s[1]:.1f} s, {times_s[0]:.1f} s)"
    return [Figure(what, measured, "at most 12x", ratio <= 12)]


def usage(pid: int) -> tuple[int, int, int]:
    """Private kB, descriptors and processes, of a process and those below it."""
    process = Path(f"/proc/{pid}")
    children = [
        int(child) for task in process.glob("task/*/children") for child in task.read_text().split()
    ]
    memory_kb = int((process / "status").read_text().partition("RssAnon:")[2].split()[0])
    own = (memory_kb, len(os.listdir(process / "fd")), 1)
    memory_kb, descriptors, processes = map(sum, zip(own, *map(usage, children), strict=True))
    return memory_kb, descriptors, processes


def soak(lab: Lab) -> list[Figure]:
    count = 40 if lab.quick else 1000
    models.relu(lab.folder / "m.onnx")
    # The pause is when no worker runs, which is the state that must not grow.
    run = {
        "matrix": {"niter": [20], "threads": [1], "seed": list(range(count))},
        "cooldown_sec": 0.02,
    }
    experiments.write(lab.folder, runtimes=["onnxruntime"], run=run)
    afresh(lab)
    seen = []
    command = [str(PROGRAM), "run", *CONFIG]
    with subprocess.Popen(
        command, cwd=lab.folder, env=lab.env, stdout=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError, IndexError):
                seen.append(usage(process.pid))
            time.sleep(0.01)
    assert process.returncode == 0
    tenth = len(seen) // 10

    def at_rest(part: list[tuple[int, int, int]]) -> list[float]:
        fewest = min(processes for _, _, processes in part)
        return [
            statistics.median(column)
            for column in zip(*(s for s in part if s[2] == fewest), strict=True)
        ]

    early, late = at_rest(seen[2 * tenth : 3 * tenth]), at_rest(seen[8 * tenth : 9 * tenth])
    measured = ", ".join(
        f"{a:.0f} to {b:.0f} {unit}"
        for a, b, unit in zip(early, late, ("kB", "descriptors", "processes"), strict=True)
    )
    met = late[0] <= early[0] * 1.05 and late[1] <= early[1] and late[2] <= early[2]
    return [
        Figure(
            f"{count:,}-case soak, from its first quarter to its end", measured, "no growth", met
        )
    ]


PARTS = {"sweep": sweep, "together": together, "scaling": scaling, "soak": soak}
