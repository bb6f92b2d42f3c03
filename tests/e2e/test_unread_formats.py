"""Models that a runtime runs although we have no reader of their layers."""

import models
import numpy as np
import onnxruntime
import openvino
import pytest
from harness import warning_codes
from test_workload import BRIEF, WEIGHTS, by_shape, noise, picky, product, suppression
from worker import NEWEST, Worker

# An installed copy may be older than the frontends that these formats need.
WHEEL = ["--runtime", f"{openvino.__path__[0]}/libs"]


def as_ort(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(model.with_suffix(".ort"))
    onnxruntime.InferenceSession(model, options)
    return model.with_suffix(".ort")


def as_blob(model):
    compiled = openvino.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    model.with_suffix(".blob").write_bytes(compiled.export_model().getvalue())
    return model.with_suffix(".blob")


def field(number, value):
    """Of a protobuf message: a number or bytes, below 128."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    size = len(value)
    return bytes([number << 3 | 2, *([size] if size < 128 else [size | 128, size >> 7])]) + value


def frozen_graph():
    """y = Relu(x), on [1,16]."""

    def attribute(name, value):
        return field(5, field(1, name) + field(2, value))

    floats, shape = field(6, 1), field(7, field(2, field(1, 1)) + field(2, field(1, 16)))
    x = field(2, b"Placeholder") + attribute(b"dtype", floats) + attribute(b"shape", shape)
    y = field(2, b"Relu") + field(3, b"x") + attribute(b"T", floats)
    return field(1, field(1, b"x") + x) + field(1, field(1, b"y") + y)


def frozen(folder):
    (folder / "m.pb").write_bytes(frozen_graph())
    return folder / "m.pb"


def saved_model(folder):
    (folder / "m").mkdir()
    served = field(1, field(4, b"serve")) + field(2, frozen_graph())
    (folder / "m/saved_model.pb").write_bytes(field(1, 1) + field(2, served))
    return folder / "m"


def paddle(folder):
    def tensor(name):
        floats = field(1, 5) + field(2, 1) + field(2, 16)
        return field(3, field(1, name) + field(2, field(1, 7) + field(3, field(1, floats))))

    def operator(kind, source, target):
        column = field(4, field(1, b"col") + field(2, 0) + field(3, 0))
        ends = field(1, field(1, b"X") + field(2, source)) + field(
            2, field(1, b"Out") + field(2, target)
        )
        return field(4, ends + field(3, kind) + column)

    steps = [(b"feed", b"feed", b"x"), (b"relu", b"x", b"y"), (b"fetch", b"y", b"fetch")]
    block = field(1, 0) + field(2, 0) + b"".join(map(tensor, [b"feed", b"x", b"y", b"fetch"]))
    block += b"".join(operator(*step) for step in steps)
    (folder / "m.pdmodel").write_bytes(field(1, block) + field(4, field(1, 0)))
    return folder / "m.pdmodel"


@pytest.mark.parametrize("write", [frozen, saved_model, paddle])
def test_what_openvino_reads_is_measured_with_unknown_counts(im, tmp_path, write):
    model = write(tmp_path)
    compiled = openvino.compile_model(model, "CPU")
    # OpenVINO's IR frontend asks for a folder's size in memory, and goes on when that fails.
    lenient = {"ASAN_OPTIONS": im.env["ASAN_OPTIONS"] + ":allocator_may_return_null=1"}
    result = im.json("bench", model, *WHEEL, *BRIEF, env=lenient)
    assert [port["shape"] for port in result["inputs"]] == [list(compiled.input().shape)]
    assert [port["shape"] for port in result["outputs"]] == [list(compiled.output().shape)]
    assert result["model"]["macs"] is result["model"]["parameters"] is result["gmacs_per_s"] is None
    assert result["model"]["sha256"]


@pytest.mark.parametrize(("convert", "runtime"), [(as_ort, "onnxruntime"), (as_blob, "openvino")])
def test_a_compiled_model_gives_the_outputs_of_its_source(im, tmp_path, convert, runtime):
    source = product(tmp_path / "m.onnx")
    model, x = convert(source), noise(5, 16)
    with Worker(NEWEST[runtime], tmp_path) as worker:
        worker.load(model, {"x": x.shape})
        worker.feed({"x": x})
        np.testing.assert_allclose(worker.outputs()["y"], x @ WEIGHTS, atol=1e-4)
    result = im.json("bench", model, "--shape", "[2,16][9,16]", *BRIEF)
    assert (result["runtime"]["name"], result["model"]["macs"]) == (runtime, None)
    assert set(by_shape(result)) == {(2, 16), (9, 16)}
    for pair in ([source, model], [model, source]):
        compared = im.json("compare", *pair, "--shape", "[3,16]", "--budget", 0.1)
        assert compared["candidates"][0]["outputs"]["status"] in ("identical", "match")


def test_a_blob_keeps_its_shape(im, tmp_path):
    model = as_blob(models.relu(tmp_path / "m.onnx"))
    assert "fixed at [1,8]" in im("bench", model, "--shape", "[2,8]", status=1).stderr


def test_options_and_files_apply_to_the_inputs_that_the_runtime_tells(im, tmp_path):
    model = as_ort(product(tmp_path / "m.onnx"))
    assert im.json("bench", model, "--dim", "rows=5", *BRIEF)["inputs"][0]["shape"] == [5, 16]
    assert "Its named dimensions: 'rows'" in im("bench", model, "--dim", "n=5", status=2).stderr
    cases = set()
    for _ in range(2):
        np.save(tmp_path / "x.npy", noise(3, 16))
        result = im.json("bench", model, "--input", "x=x.npy", *BRIEF)
        assert result["inputs"][0]["shape"] == [3, 16]
        cases.add(result["case_id"])
    assert len(cases) == 2


def test_a_size_that_runs_is_found(im, tmp_path):
    result = im.json("bench", as_ort(picky(tmp_path / "m.onnx", 64)), *BRIEF)
    assert result["inputs"][0]["shape"] == [1, 64]


def test_a_trial_shows_that_values_decide_the_work(im, tmp_path):
    """Without scores above its threshold, suppression has a hundredth of the work."""
    result = im.json("bench", as_ort(suppression(tmp_path / "m.onnx")), *BRIEF)
    assert any("'scores'" in w["message"] for w in result["warnings"] if "values" in w["code"])
    plain = im.json("bench", as_ort(models.chain(tmp_path / "c.onnx", 4)), *BRIEF)
    assert "depends_on_values" not in warning_codes(plain)
