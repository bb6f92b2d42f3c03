"""A runtime's cache never answers for a model whose weights have changed."""

import json
import os

import lite_models
import models
import numpy as np
import openvino
import pytest
import scripted
from worker import NEWEST, OLDEST, Worker

SIZE = 512


def write(path, weight):
    """y = x * weight. Its files keep their sizes, inodes and times of change."""
    weights = np.full(SIZE, weight, "f")
    if path.suffix == ".tflite":
        net = lite_models.Builder()
        x, matrix = net.tensor("x", [1, SIZE]), net.constant("w", np.diag(weights))
        y = net.op("FULLY_CONNECTED", [x, matrix, -1], net.tensor("y", [1, SIZE]))
        net.save(path, [x], [y])
    else:
        source = path.with_suffix(".onnx")
        stored = path.with_name("data") / "w.raw"
        if not source.exists():
            stored.parent.mkdir()
            ports = [models.port("x", [1, SIZE])], [models.port("y", [1, SIZE])]
            multiply = [models.node("Mul", ["x", "w"], ["y"])]
            outside = {"save_as_external_data": True, "location": "data/w.raw"}
            models.save(source, multiply, *ports, {"w": np.arange(SIZE, dtype="f")}, **outside)
            if path.suffix == ".xml":
                openvino.save_model(openvino.Core().read_model(source), path, False)
        weights.tofile(path.with_suffix(".bin") if path.suffix == ".xml" else stored)
    for file in path.parent.rglob("*"):
        os.utime(file, (1e9, 1e9))
    return path


@pytest.mark.parametrize(
    ("release", "name", "asked"),
    [
        (NEWEST["openvino"], "m.onnx", {"cache_dir": "@"}),
        (NEWEST["openvino"], "m.xml", {"cache_dir": "@"}),
        (OLDEST["openvino"], "m.xml", {"property": "CACHE_DIR=@"}),
        (NEWEST["openvino"], "m.onnx", {"property": "CACHE_PATH=@"}),
        (
            NEWEST["openvino"],
            "m.xml",
            {"device": "AUTO:CPU", "property": "DEVICE_PROPERTIES={CPU:{CACHE_DIR:@}}"},
        ),
        (NEWEST["onnxruntime"], "m.onnx", {"cache_dir": "@"}),
        (NEWEST["litert"], "m.tflite", {"cache_dir": "@"}),
    ],
)
def test_new_weights_are_not_taken_from_the_cache(tmp_path, release, name, asked):
    (tmp_path / "model").mkdir()
    asked = {key: value.replace("@", str(tmp_path / "cache")) for key, value in asked.items()}
    for weight, cached in [(2, False), (3, False), (3, True)]:
        model = write(tmp_path / "model" / name, weight)
        with Worker(release, tmp_path) as worker:
            loaded = worker.load(model, precision="f32", **asked)
            worker.feed({"x": np.ones((1, SIZE), "f")})
            assert worker.outputs()["y"].tolist() == [[weight] * SIZE]
        assert (loaded["effective.loaded_from_cache"] in ["true", "YES"]) == cached


@pytest.mark.parametrize(
    ("name", "flags"), [("m.onnx", ["--cache-dir", "kept"]), ("m.xml", ["--config", "c.json"])]
)
def test_a_command_loads_from_the_cache_only_what_is_unchanged(im, tmp_path, name, flags):
    (tmp_path / "model").mkdir()
    (tmp_path / "c.json").write_text(json.dumps({"CPU": {"CACHE_DIR": "kept"}}))
    for weight, cached in [(2, False), (3, False), (3, True)]:
        model = write(tmp_path / "model" / name, weight)
        document = im.json("properties", model, "--runtime", "openvino", *flags)
        assert document["settings"]["effective"]["loaded_from_cache"] == cached


@pytest.mark.parametrize(
    ("device", "key"), [("OpenVINO", "cache_dir"), ("CoreML", "ModelCacheDirectory")]
)
def test_a_provider_gets_a_folder_for_each_content(im, tmp_path, device, key):
    log = tmp_path / "log"
    flags = ["--runtime", scripted.runtime(tmp_path, f"load note {log}"), "--device", device]
    for remark in "aab":
        model = scripted.model(tmp_path / "m.onnx", f"run print {remark}")
        os.utime(model, (1e9, 1e9))
        im("properties", model, *flags, "--set", f"{key}=kept")
    first, again, changed = (line.split()[4] for line in log.read_text().splitlines())
    assert first == again != changed
    assert changed.startswith(f"{key}=kept/")
    inner = 'load_config={"CPU": {"CACHE_DIR": "kept"}}'
    assert "--cache-dir" in im("properties", model, *flags, "--set", inner, status=2).stderr
