"""Experiment files for tests. They are written as JSON, which is YAML too."""

import csv
import json
import sqlite3
from contextlib import closing

import scripted

CONFIG = ("-c", "e.yaml")
STORE = "artifacts/r1/results.db"


def write(folder, **sections):
    """e.yaml: one local case of m.onnx, but for `sections`, whose maps add to the usual ones."""
    experiment = {
        "project": {"name": "test", "run_id": "r1"},
        "device": {"kind": "local"},
        "models": ["m.onnx"],
        "run": {"repeats": 1, "matrix": {"niter": [3], "threads": [1]}},
        "report": {"sinks": ["out/r.json", "out/r.csv"]},
    }
    for name, section in sections.items():
        adds = isinstance(section, dict) and isinstance(experiment.get(name), dict)
        experiment[name] = experiment[name] | section if adds else section
    (folder / "e.yaml").write_text(json.dumps(experiment, indent=1, default=str))


def write_scripted(folder, script="", **sections):
    """The same, with a model that follows `script` on the scripted runtime."""
    scripted.model(folder / "m.onnx", script)
    run = sections.pop("run", {})
    # So that a script's counts do not depend on the machine's load.
    run = run | {"options": {"warmup": 1, "keep_disturbed": True} | run.get("options", {})}
    write(folder, **{"runtimes": [scripted.runtime(folder)], "run": run} | sections)


def sweep(count, repeats=1):
    return {"repeats": repeats, "matrix": {"niter": [3], "threads": list(range(1, count + 1))}}


def loads(path):
    """How often a script with `load note PATH` was loaded."""
    return path.read_text().count("load") if path.exists() else 0


def records(folder):
    return json.loads((folder / "out/r.json").read_text())


def rows(folder):
    with (folder / "out/r.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def query(store, sql):
    with closing(sqlite3.connect(store)) as connection:
        return connection.execute(sql).fetchall()


def files_below(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
