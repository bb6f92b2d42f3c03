"""What a report of a large store costs, against reading that store."""

import itertools
import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import models
import numpy as np

from common import PROGRAM, Figure, Finished, Lab

ROUNDS = 10
EXPERIMENT = """
project: {name: report, run_id: report}
device: {kind: local}
models: [{name: chain, path: chain.onnx}]
runtimes: [openvino]
run: {repeats: 1, matrix: {niter: [100], threads: [1], infer_precision: [FP32]}}
report: {sinks: []}
"""
# The least that any reader does: it parses each result, and fetches its samples.
READ_STORE = """
import json, sqlite3, sys, time
start = time.perf_counter()
store = sqlite3.connect(sys.argv[1])
for number, document in store.execute("SELECT number, document FROM results"):
    json.loads(document)
    store.execute("SELECT samples FROM rounds WHERE result = ?", [number]).fetchall()
print(time.perf_counter() - start)
"""


def measured_store(lab: Lab) -> Path:
    models.chain(lab.folder / "chain.onnx", 2)
    (lab.folder / "experiment.yaml").write_text(EXPERIMENT)
    lab.run(PROGRAM, "all", "-c", "experiment.yaml")
    return lab.folder / "artifacts" / "report" / "results.db"


def enlarge(original: Path, cases: int, samples_per_case: int) -> Path:
    """A sweep of many cases, each a copy of the one measured result with times of its own."""
    path = Path(shutil.copy(original, original.with_name(f"{cases}.db")))
    random = np.random.default_rng(0)
    axes = itertools.product(range(cases), ["phone", "board"], [1, 2, 4, 6, 8], [1, 2], [1, 4])
    with closing(sqlite3.connect(path)) as store, store:
        attempt, text = store.execute("SELECT attempt, document FROM results").fetchone()
        store.executescript("DELETE FROM rounds; DELETE FROM results; DELETE FROM slots")
        for number, (model, target, threads, streams, batch) in zip(
            range(cases), axes, strict=False
        ):
            times_ms = random.lognormal(
                np.log((model + 5) * batch / threads), 0.05, samples_per_case
            )
            times_ns = (times_ms * 1e6).astype("<i8")
            rounds = np.split(np.column_stack([times_ns.cumsum(), times_ns]), ROUNDS)
            result = json.loads(text)
            result["model"] |= {"name": f"model-{model}", "sha256": f"{model:064}"}
            result["target"]["name"] = target
            result["settings"]["requested"] |= {
                "threads": threads,
                "streams": streams,
                "batch": batch,
            }
            quantiles = np.quantile(times_ms, [0, 0.5, 0.9, 0.99, 1])
            result["latency_ms"] |= zip(
                ["min", "median", "p90", "p99", "max"], quantiles, strict=True
            )
            sensors = {"temperature_c": 45.5, "clocks_mhz": [1800, 2400]}
            result |= {
                "case_id": f"{number:064}",
                "batch": batch,
                "iterations": samples_per_case,
                "throughput_fps": batch * 1000 / times_ms.mean(),
                "rounds": [
                    {
                        "count": len(r),
                        "wall_ms": r[:, 1].sum() / 1e6,
                        "before": sensors,
                        "after": sensors,
                    }
                    for r in rounds
                ],
            }
            store.execute(
                "INSERT INTO results (number, id, attempt, slot, status, document) "
                "VALUES (?1, ?1, ?2, ?1, 'ok', ?3)",
                [number, attempt, json.dumps(result)],
            )
            store.execute("INSERT INTO slots VALUES (?2, ?1, ?1, ?1)", [number, attempt])
            store.executemany(
                "INSERT INTO rounds (result, round, samples) VALUES (?, ?, ?)",
                [(number, i, samples.tobytes()) for i, samples in enumerate(rounds)],
            )
    return path


def report(lab: Lab, store: Path) -> Finished:
    return lab.run(PROGRAM, "report", store, "-o", store.with_suffix(".html"))


def run(lab: Lab) -> list[Figure]:
    cases, samples, tries = (40, 100, 1) if lab.quick else (1000, 10_000, 7)
    original = measured_store(lab)
    small, large = enlarge(original, cases // 10, samples), enlarge(original, cases, samples)
    if len(lab.json("report", large)["rows"]) != cases:
        raise RuntimeError(f"the report does not have the store's {cases} cases")
    turns = [
        (
            float(lab.run(sys.executable, "-c", READ_STORE, large).stdout),
            report(lab, large),
            report(lab, small),
        )
        for _ in range(tries)
    ]
    read_s = min(read for read, _, _ in turns)
    large_s = min(done.wall_s for _, done, _ in turns)
    small_s = min(done.wall_s for _, _, done in turns)
    peak_mb = max(done.peak_rss_bytes for _, done, _ in turns) / 1e6
    page_mb = large.with_suffix(".html").stat().st_size / 1e6
    return [
        Figure(
            f"Page of {cases:,} cases with {cases * samples:,} samples",
            f"{page_mb:.1f} MB",
            "under 10 MB",
            page_mb < 10,
        ),
        Figure(
            "Time to make it, over the time to read the store",
            f"{large_s / read_s:.1f} ({large_s:.2f} s, {read_s:.2f} s)",
            "at most 3",
            large_s <= 3 * read_s,
        ),
        Figure("Peak memory", f"{peak_mb:.0f} MB", "at most 200 MB", peak_mb <= 200),
        Figure(
            "Time for ten times the cases",
            f"{large_s / small_s:.1f} times",
            "at most 12",
            large_s <= 12 * small_s,
        ),
    ]
