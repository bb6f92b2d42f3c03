"""What each inference is given: shapes that vary, a fresh state, a signature, and containers."""

import json
import wave

import lite_models
import models
import numpy as np
import onnx
import onnxruntime
import openvino
import pytest
from ai_edge_litert.interpreter import Interpreter
from harness import ROOT, warning_codes
from lite_models import make
from models import node, port
from onnx import TensorProto, helper
from PIL import Image
from worker import INSTALLED, NEWEST, Worker, library

BRIEF = ["--iterations", 6, "--warmup", 1, "--threads", 1]
LITE = [NEWEST["litert"], "classic"]
OPENVINO = [release for release in INSTALLED if release.startswith("openvino")]
ONNXRUNTIME = [release for release in INSTALLED if release.startswith("onnxruntime")]
SIGNATURES = ROOT / "tests/data/two_signatures.tflite"
RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.normal(size=(16, 16)).astype("f")


def noise(*shape):
    return RANDOM.normal(size=shape).astype("f")


def product(path, first="rows"):
    """x [N,16] times WEIGHTS, as ONNX or TFLite."""
    if path.suffix == ".onnx":
        ports = [port("x", [first, 16])], [port("y", [first, 16])]
        return models.save(path, [node("MatMul", ["x", "w"], ["y"])], *ports, {"w": WEIGHTS})
    net = lite_models.Builder()
    x, y = (net.tensor(name, [1, 16], shapeSignature=[-1, 16]) for name in "xy")
    net.op("FULLY_CONNECTED", [x, net.constant("w", WEIGHTS.T), -1], y, "FullyConnectedOptions")
    return net.save(path, [x], [y])


def by_shape(result):
    return {tuple(shape["inputs"][0]["shape"]): shape for shape in result["by_shape"]}


def in_python(model, arrays):
    interpreter = Interpreter(str(model))
    interpreter.allocate_tensors()
    for found in interpreter.get_input_details():
        interpreter.set_tensor(found["index"], arrays[found["name"]])
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


@pytest.mark.parametrize("release", [*INSTALLED, "classic"])
def test_each_set_runs_with_its_own_shape(tmp_path, release):
    model = product(tmp_path / ("m.tflite" if release in LITE else "m.onnx"))
    sets = [noise(rows, 16) for rows in (3, 40, 1, 40)]
    with Worker(release, tmp_path) as worker:
        worker.load(model, {"x": [3, 16]}, [("common_shape", "[?,16]")], precision="f32")
        for number, x in enumerate(sets):
            worker.feed({"x": x}, number)
        answer, samples = worker.ask("RUN", iterations=5, warmup=3)
        assert (dict(answer)["first_number"], len(samples)) == ("3", 8 * 16)
        for number in (1, 3, 2, 0):
            found = worker.outputs(number)["y"]
            np.testing.assert_allclose(found, sets[number] @ WEIGHTS, atol=1e-4)


@pytest.mark.parametrize("requests", [1, 2])
def test_a_folder_of_lengths_is_measured_overall_and_by_shape(im, tmp_path, requests):
    (tmp_path / "data").mkdir()
    for name, length in zip("abcd", (8, 300, 8, 40), strict=True):
        np.save(tmp_path / f"data/{name}.npy", noise(1, length, 16))
    ports = [port("x", [1, "length", 16])], [port("y", None)]
    models.save(tmp_path / "m.onnx", [node("MatMul", ["x", "w"], ["y"])], *ports, {"w": WEIGHTS})
    flags = ["--iterations", 38, "--requests", requests, "--keep-disturbed", "-o", "r.json"]
    shown = im("bench", "m.onnx", "--input", "data", *flags).stdout
    result = json.loads((tmp_path / "r.json").read_text())
    shapes = by_shape(result)
    assert {key[1]: (s["sets"], s["iterations"], s["macs"]) for key, s in shapes.items()} == {
        8: (2, 20, 8 * 256),
        300: (1, 10, 300 * 256),
        40: (1, 10, 40 * 256),
    }
    assert [s["outputs"][0]["shape"] for s in shapes.values()] == [list(key) for key in shapes]
    assert result["inputs"][0]["shape"] == result["outputs"][0]["shape"] == [1, None, 16]
    assert result["model"]["macs"] == (8 + 300 + 8 + 40) * 256 / 4
    medians = [s["median_ms"] for s in shapes.values() for _ in range(s["sets"])]
    assert result["latency_ms"]["median"] == pytest.approx(np.median(medians))
    assert "x[1,300,16]" in shown


def test_each_sample_counts_for_the_shape_that_it_ran(im, tmp_path):
    """One shape is ten thousand times the work of the other, which no load can turn around."""
    ports = [port("x", ["n", "n"])], [port("y", None)]
    models.save(tmp_path / "m.onnx", [node("MatMul", ["x", "x"], ["y"])], *ports)
    for flags in (["--warmup", 1], ["--rounds", 3, "--requests", 2]):
        line = ["bench", "m.onnx", "-data_shape", "[2,2][600,600][2,2]", "-pcseq", "-niter", 9]
        shapes = by_shape(im.json(*line, *flags))
        assert shapes[2, 2]["min_ms"] * 10 < shapes[600, 600]["min_ms"]


def test_a_shape_that_was_left_open_stays_so_for_openvino(im, tmp_path):
    """BATCH shows it, as it takes only static models."""
    product(tmp_path / "m.onnx")
    for flags, dynamic in (([], False), (["-shape", "[?,16]"], True)):
        line = ["m.onnx", "--device", "BATCH:CPU(2)", *flags, "-data_shape", "[1,16]"]
        result = im.json("bench", *line, *BRIEF)
        assert result["inputs"][0]["shape"] == result["outputs"][0]["shape"] == [1, 16]
        assert ("batching_not_engaged" in warning_codes(result)) == dynamic


def test_throughput_counts_the_items_of_each_batch(im, tmp_path):
    product(tmp_path / "m.onnx", "batch")
    result = im.json("bench", "m.onnx", "--shape", "[1,16][7,16]", *BRIEF)
    assert result["batch"] is None
    assert result["throughput_fps"] == pytest.approx(4 * result["inferences_per_s"])


def test_pictures_keep_their_own_sizes(im, tmp_path):
    (tmp_path / "photos").mkdir()
    for width in (8, 12):
        Image.new("RGB", (width, 6)).save(tmp_path / f"photos/{width}.png")
    models.relu(tmp_path / "m.onnx", [1, 3, "height", "width"])
    result = im.json("bench", "m.onnx", "--input", "photos", *BRIEF)
    assert set(by_shape(result)) == {(1, 3, 6, 8), (1, 3, 6, 12)}


def test_a_picture_of_a_size_that_the_model_refuses_gets_a_note(im, tmp_path):
    (tmp_path / "photos").mkdir()
    for width in (8, 9):
        Image.new("RGB", (width, 6)).save(tmp_path / f"photos/{width}.png")
    ports = [port("x", [1, 3, "height", "width"])], [port("y", None)]
    models.save(tmp_path / "m.onnx", [node("Reshape", ["x", "s"], ["y"])], *ports, {"s": [4, -1]})
    result = im.json("bench", "m.onnx", "--input", "photos", *BRIEF)
    assert set(by_shape(result)) == {(1, 3, 6, 8), (1, 3, 224, 224)}
    assert any("resized to a default" in note for note in result["notes"])


def test_compare_checks_the_outputs_of_every_shape(im, tmp_path):
    """The second model is wrong only past the fourth row."""
    ports = [port("x", ["n", 16])], [port("y", ["n", 16])]
    models.save(tmp_path / "a.onnx", [node("Identity", ["x"], ["y"])], *ports)
    models.save(tmp_path / "b.onnx", [node("Trilu", ["x", "k"], ["y"])], *ports, {"k": -3}, 14)
    for shapes, status in (("[2,16][4,16]", "identical"), ("[2,16][30,16]", "different")):
        found = im.json("compare", "a.onnx", "b.onnx", "--shape", shapes, "--budget", 0.1)
        assert found["candidates"][0]["outputs"]["status"] == status


def growing(path):
    """Each inference appends x to a state, and gives all of that."""
    ops, info = openvino.opset13, openvino.op.util.VariableInfo()
    info.data_shape, info.data_type = openvino.PartialShape([-1]), openvino.Type.f32
    info.variable_id = "state"
    variable, x = openvino.op.util.Variable(info), ops.parameter([4], name="x")
    both = ops.concat([ops.read_value(ops.constant(np.ones(2, "f")), variable), x], 0)
    both.output(0).set_names({"y"})
    openvino.serialize(openvino.Model([ops.result(both)], [ops.assign(both, variable)], [x]), path)


@pytest.mark.parametrize("release", OPENVINO)
@pytest.mark.parametrize("api", ["sync", "async"])
def test_a_state_is_reset_before_each_inference(im, tmp_path, release, api):
    growing(tmp_path / "m.xml")
    first = openvino.compile_model(tmp_path / "m.xml", "CPU")(noise(4))["y"]
    result = im.json("bench", "m.xml", "--runtime", release, "--api", api, *BRIEF)
    assert result["outputs"][0]["shape"] == list(first.shape) == [6]


def recurrent(path):
    net = lite_models.Builder()
    x, state = net.tensor("x", [1, 2, 16]), net.tensor("state", [1, 16], isVariable=True)
    weights = [
        net.constant(n, a) for n, a in {"w": WEIGHTS, "r": WEIGHTS.T, "b": noise(16)}.items()
    ]
    y, tanh = net.tensor("y", [1, 2, 16]), 4
    name, options = "UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRNNOptions"
    net.op(name, [x, *weights, state], y, options, fusedActivationFunction=tanh)
    return net.save(path, [x], [y])


@pytest.mark.parametrize("release", LITE)
def test_a_variable_tensor_runs_and_outputs_start_from_its_zeros(tmp_path, release):
    model, arrays = recurrent(tmp_path / "m.tflite"), {"x": noise(1, 2, 16)}
    with Worker(release, tmp_path) as worker:
        worker.load(model)
        worker.feed(arrays)
        worker.ask("RUN", iterations=3)
        np.testing.assert_allclose(worker.outputs()["y"], in_python(model, arrays), atol=1e-4)


@pytest.mark.parametrize("release", LITE)
@pytest.mark.parametrize("signature", ["decode", "prefill"])
def test_a_signature_gives_what_python_gives(tmp_path, release, signature):
    runner = Interpreter(str(SIGNATURES)).get_signature_runner(signature)
    ((alias, details),) = runner.get_input_details().items()
    x = noise(*details["shape"])
    with Worker(release, tmp_path) as worker:
        worker.load(SIGNATURES, signature=signature)
        worker.feed({details["name"]: x})
        (found,) = worker.outputs().values()
    np.testing.assert_allclose(found, *runner(**{alias: x}).values(), atol=1e-5)


def test_the_result_says_which_signature_ran(im):
    first, chosen = (
        im.json("bench", SIGNATURES, *BRIEF, *f) for f in ([], ["--signature=prefill"])
    )
    assert (first["model"]["signature"], first["model"]["macs"]) == ("decode", 8)
    assert (chosen["model"]["signature"], chosen["model"]["macs"]) == ("prefill", 64)
    assert sorted(chosen["model"]["signatures"]) == ["decode", "prefill"]
    assert first["case_id"] != chosen["case_id"]
    refused = im("bench", SIGNATURES, "--signature=prefill", "--runtime=openvino", status=2)
    assert "only the first subgraph" in refused.stderr


def test_a_signature_whose_output_is_sized_while_it_runs(tmp_path):
    net = lite_models.Builder()
    net.graph.inputs = [net.tensor("a", [1])]
    net.graph.outputs = [net.op("RELU", net.graph.inputs, net.tensor("b", [1]))]
    net.graph = make("SubGraph", tensors=[], operators=[])
    net.model.subgraphs.append(net.graph)
    x, y = net.tensor("x", [6], "bool"), net.tensor("y", [1, 1], "int64", shapeSignature=[-1, 1])
    net.op("WHERE", [x], y)
    ports = {key: [make("TensorMap", name=key, tensorIndex=i)] for i, key in enumerate("io")}
    net.model.signatureDefs = [
        make(
            "SignatureDef", signatureKey=key, subgraphIndex=i, inputs=ports["i"], outputs=ports["o"]
        )
        for i, key in enumerate(["first", "find"])
    ]
    flags = np.array([0, 1, 1, 0, 0, 1], bool)
    with Worker(NEWEST["litert"], tmp_path) as worker:
        worker.load(net.save(tmp_path / "m.tflite", [x], [y]), signature="find")
        worker.feed({"x": flags})
        np.testing.assert_array_equal(worker.outputs()["y"], np.argwhere(flags))


@pytest.mark.parametrize("release", LITE)
def test_litert_takes_and_gives_strings(tmp_path, release):
    net = lite_models.Builder()
    x, y = net.tensor("x", [3], "string"), net.tensor("y", [2], "string")
    net.op("GATHER", [x, net.constant("i", np.int32([2, 0]))], y, "GatherOptions")
    sets = [np.array(["one", "", "dreißig"]), np.array(["", "b", "c" * 5000])]
    with Worker(release, tmp_path) as worker:
        worker.load(net.save(tmp_path / "m.tflite", [x], [y]))
        for number, words in enumerate(sets):
            worker.feed({"x": words}, number)
        for number, words in enumerate(sets):
            assert list(worker.outputs(number)["y"]) == list(words[[2, 0]])


def with_input(path, kind, step):
    graph = helper.make_graph([step], "g", [helper.make_value_info("x", kind)], [port("y", None)])
    opsets = [helper.make_opsetid("", 15), helper.make_opsetid("ai.onnx.ml", 1)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)
    return path


def floats(*shape):
    return helper.make_tensor_type_proto(TensorProto.FLOAT, shape)


def vectorizer(**vocabulary):
    return node("DictVectorizer", ["x"], ["y"], domain="ai.onnx.ml", **vocabulary)


CONTAINERS = {
    "sequence": (
        helper.make_sequence_type_proto(floats(2, 3)),
        node("ConcatFromSequence", ["x"], ["y"], axis=1),
        [4, 2, 3],
        [],
    ),
    "words": (
        helper.make_map_type_proto(TensorProto.STRING, floats()),
        vectorizer(string_vocabulary=["a", "b"]),
        [2],
        ["b", "a"],
    ),
    "numbers": (
        helper.make_map_type_proto(TensorProto.INT64, floats()),
        vectorizer(int64_vocabulary=[7, 9]),
        [2],
        [9, 7],
    ),
    "optional": (
        helper.make_optional_type_proto(floats(3)),
        node("OptionalGetElement", ["x"], ["y"]),
        [3],
        [],
    ),
}


@pytest.mark.parametrize("release", ONNXRUNTIME)
@pytest.mark.parametrize("name", CONTAINERS)
def test_a_container_gives_what_python_gives(im, tmp_path, release, name):
    kind, step, shape, keys = CONTAINERS[name]
    model, x = with_input(tmp_path / "m.onnx", kind, step), noise(*shape)
    given = dict(zip(keys, x.tolist(), strict=True)) if keys else list(x) if x.ndim > 1 else x
    (expected,) = onnxruntime.InferenceSession(model).run(None, {"x": given})
    with Worker(release, tmp_path) as worker:
        worker.load(model, {"x": shape}, [("key", key) for key in keys])
        worker.feed({"x": x})
        np.testing.assert_array_equal(worker.outputs()["y"], expected)
    result = im.json("bench", model, "--runtime", release, *BRIEF)
    assert result["outputs"][0]["shape"] == list(expected.shape)


def suppression(path):
    step = node("NonMaxSuppression", ["boxes", "scores", "most", "iou", "least"], ["kept"], "nms")
    inputs = [port("boxes", [1, 600, 4]), port("scores", [1, 10, 600])]
    limits = {"most": [200], "iou": np.float32([0.5]), "least": np.float32([0.25])}
    return models.save(path, [step], inputs, [port("kept", None, TensorProto.INT64)], limits)


def test_generated_values_that_decide_the_work_are_named_beside_the_headline(im, tmp_path):
    model = suppression(tmp_path / "m.onnx")
    lines = im("bench", model, *BRIEF).stdout.splitlines()
    after_headline = lines[[line.split()[:1] for line in lines].index(["Latency"]) + 1]
    assert "'boxes', 'scores'" in after_headline
    given = im.json("bench", model, *BRIEF, "--fill", "boxes=0..1", "--fill", "scores=0")
    assert "depends_on_values" not in warning_codes(given)
    plain = im.json("bench", product(tmp_path / "p.onnx"), *BRIEF)
    assert "depends_on_values" not in warning_codes(plain)


def picky(path, length):
    """Runs only on that length, which its shapes do not show."""
    nodes = [
        node("ReduceMax", ["x"], ["top"], keepdims=0),
        node("IsNaN", ["top"], ["never"]),
        node("Cast", ["never"], ["zero"], to=TensorProto.INT64),
        node("Add", ["zero", "wanted"], ["shape"]),
        node("Reshape", ["x", "shape"], ["y"]),
    ]
    ports = [port("x", [1, "sequence"])], [port("y", None)]
    return models.save(path, nodes, *ports, {"wanted": [length, 1]})


def test_a_size_that_only_the_runtime_refuses_is_replaced(im, tmp_path):
    model = picky(tmp_path / "m.onnx", 512)
    result = im.json("bench", model, *BRIEF)
    assert [port["shape"] for port in result["inputs"] + result["outputs"]] == [[1, 512], [512, 1]]
    assert ["x[1,512]" in note for note in result["notes"]] == [True]
    assert im.json("profile", model, *BRIEF)["inputs"][0]["shape"] == [1, 512]
    compared = im.json("compare", model, model, "--budget", 0.1)
    assert compared["candidates"][0]["outputs"]["status"] == "identical"
    assert "{1,100}" in im("bench", model, "--shape", "[1,100]", status=1).stderr


def test_when_no_size_runs_the_first_error_stands(im, tmp_path):
    error = im("bench", picky(tmp_path / "m.onnx", 77), status=1).stderr
    assert "{1,128}" in error
    assert "The shape of 'x' was a guess: [1,128]" in error


@pytest.mark.parametrize("release", LITE)
@pytest.mark.parametrize("name", ["FlexErf", "Mine"])
def test_the_error_for_a_missing_operator_begins_with_it(im, tmp_path, release, name):
    net = lite_models.Builder()
    x = net.tensor("x", [1, 4])
    y = net.op("CUSTOM", [x], net.tensor("y", [1, 4]), custom=name)
    net.save(tmp_path / "m.tflite", [x], [y])
    error = im("bench", "m.tflite", "--runtime", library(release), status=1).stderr
    assert f"on litert: the operator {name} is" in error
    assert "shape" not in error


@pytest.mark.parametrize(("rows", "expected"), [(8, "u8"), (2048, "f32")])
def test_a_quantized_model_reports_the_precision_of_most_of_its_work(im, tmp_path, rows, expected):
    """An integer product of 64 rows, beside a float one."""
    nodes = [node("MatMulInteger", ["q", "whole"], ["a"]), node("MatMul", ["x", "w"], ["b"])]
    inputs = [port("q", [64, 16], TensorProto.UINT8), port("x", [rows, 16])]
    outputs = [port("a", None, TensorProto.INT32), port("b", None)]
    stored = {"whole": np.ones((16, 16), np.uint8), "w": WEIGHTS}
    model = models.save(tmp_path / "m.onnx", nodes, inputs, outputs, stored)
    effective = im.json("bench", model, *BRIEF)["settings"]["effective"]
    assert effective["precision"] == expected
    assert effective.get("float_precision") == (None if expected == "f32" else "f32")


def assert_real_time(figures, median_ms, seconds):
    assert figures["sound_s"] == pytest.approx(seconds)
    assert figures["real_time_factor"] == pytest.approx(median_ms / 1000 / seconds)


def test_sounds_of_different_lengths_give_the_real_time_factor(im, tmp_path):
    (tmp_path / "speech").mkdir()
    for frames in (4000, 24000):
        with wave.open(str(tmp_path / f"speech/{frames}.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(bytes(2 * frames))
    models.relu(tmp_path / "m.onnx", [1, "samples"])
    result = im.json("bench", "m.onnx", "--input", "speech", *BRIEF)
    shapes = by_shape(result)
    for (_, frames), shape in shapes.items():
        assert_real_time(shape, shape["median_ms"], frames / 8000)
    assert_real_time(result, np.mean([shape["median_ms"] for shape in shapes.values()]), 1.75)


@pytest.mark.parametrize("told_by", ["flag", "metadata", "config", None])
def test_sound_that_comes_out_gives_the_real_time_factor(im, tmp_path, told_by):
    nodes = [node("Tile", ["x", "times"], ["tiled"]), node("Reshape", ["tiled", "flat"], ["y"])]
    stored = {"times": [1, 1, 21], "flat": [1, 1, -1]}
    path = models.save(
        tmp_path / "m.onnx", nodes, [port("x", [1, 21, 25])], [port("y", None)], stored
    )
    if told_by == "metadata":
        model = onnx.load(path)
        helper.set_model_props(model, {"language": "en", "sample_rate": "22050"})
        onnx.save(model, path)
    if told_by == "config":
        (tmp_path / "m.onnx.json").write_text('{"audio": {"sample_rate": 22050}}')
    result = im.json("bench", path, *BRIEF, *["--sample-rate", 22050] * (told_by == "flag"))
    if told_by:
        assert_real_time(result, result["latency_ms"]["median"], 0.5)
    else:
        assert "real_time_factor" not in result
