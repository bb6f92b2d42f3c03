"""The cases behind the files in tests/fixtures/v1, which the first release wrote."""

import json

import models
import numpy as np
from harness import ROOT

FOLDER = ROOT / "tests" / "fixtures" / "v1"
LENGTH = ("--iterations", 10, "--warmup", 1)
# The file, and the arguments of `bench` that wrote it.
BENCHED = {
    "plain.json": ("m.onnx", *LENGTH),
    "plain.csv": ("m.onnx", *LENGTH, "--threads", 1),
    "reloaded.json": ("m.onnx", *LENGTH, "--threads", 1, "--reload", "--rounds", 5, "--trim", 1),
    "options.json": (
        *("open.onnx", *LENGTH, "--dim", "n=8", "--input", "x.npy", "--config", "options.txt"),
        *("--env", "HF_TOKEN=abc", "--env", "FLAVOUR=mild", "--env", "MAX_TOKENS=512"),
        *("--seed", 0, "--threads", 0, "--percentile", 75, "--rate", 2000),
    ),
    "weights.json": ("outside.onnx", *LENGTH, "--threads", 1),
}
# It wrote results.db, records.json and records.csv.
EXPERIMENT = {
    "project": {"name": "released", "run_id": "r1"},
    "device": {"kind": "local", "env_vars": {"FLAVOUR": "mild", "OMP_NUM_THREADS": "1"}},
    "models": [
        {"path": "m.onnx", "tags": {"team": "a"}},
        {"path": "open.onnx", "options": {"dim": {"n": 8}}},
    ],
    "run": {"repeats": 3, "profile": True, "matrix": {"niter": [10], "threads": [1, 2]}},
    "report": {"sinks": ["records.json", "records.csv"]},
}


def write_inputs(folder):
    models.chain(folder / "m.onnx", 2)
    models.chain(folder / "longer.onnx", 4)
    models.relu(folder / "open.onnx", (1, "n"))
    models.save(
        folder / "outside.onnx",
        [models.node("MatMul", ["x", "w"], ["y"], "product")],
        [models.port("x", [1, 32])],
        [models.port("y", [1, 32])],
        {"w": np.eye(32, dtype=np.float32)},
        save_as_external_data=True,
        location="outside.data",
    )
    np.save(folder / "x.npy", np.arange(8, dtype=np.float32).reshape(1, 8))
    (folder / "options.txt").write_text("session.intra_op.allow_spinning 0\n")
    (folder / "e.yaml").write_text(json.dumps(EXPERIMENT))
