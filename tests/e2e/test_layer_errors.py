"""`evaluate --layers`, against numpy and the runtimes' own Python packages."""

import csv
import os

import numpy as np
import onnx
import onnxruntime
import pytest
import residual
from harness import warning_codes
from models import node, port, save
from test_report_page import browser, page  # noqa: F401

heavy = pytest.mark.skipif(not os.environ.get("IM_TEST_HEAVY"), reason="set IM_TEST_HEAVY=1")


@pytest.fixture(autouse=True)
def data(tmp_path):
    np.save(tmp_path / "x.npy", residual.samples())


def layers(im, *args, data="x.npy"):
    """The models after the reference."""
    found = im.json("evaluate", *args, "--input", data, "--layers", "--threads", 1)
    assert not {"layers_failed", "layers_not_replayed"} & set(warning_codes(found))
    assert not [name for name in os.listdir(im.env["TMPDIR"]) if "layers" in name]
    return found["models"][1:]


def by_name(model):
    return {row["name"].removeprefix("lite/"): row for row in model["layers"]}


def sqnr_db(reference, other):
    return 10 * np.log10(np.sum(reference**2) / np.sum((other - reference) ** 2))


def assert_figures(row, reference, other):
    reference, other = reference.astype(np.float64), other.astype(np.float64)
    cosine = np.sum(reference * other) / np.linalg.norm(reference) / np.linalg.norm(other)
    assert row["cosine"] == pytest.approx(cosine, abs=1e-5), row
    assert row["sqnr_db"] == pytest.approx(sqnr_db(reference, other), abs=0.02), row


def run_onnx(path, names, feeds):
    """Those tensors of each sample, joined along the batch."""
    model = onnx.load(path)
    present = {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in names if n not in present)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    runs = [session.run(names, feed) for feed in feeds]
    return {name: np.concatenate([run[i] for run in runs]) for i, name in enumerate(names)}


def write(path, kernels):
    if path.suffix == ".tflite":
        return residual.as_tflite(path, kernels)
    source = residual.as_onnx(path.with_suffix(".onnx"), kernels)
    return residual.as_ir(source, path) if path.suffix == ".xml" else source


@pytest.mark.parametrize(
    ("runtime", "suffix", "spoiled"),
    [
        ("onnxruntime", ".onnx", ["conv0", "conv2"]),
        ("openvino", ".xml", ["conv2"]),
        ("litert", ".tflite", ["conv1", "conv2", "conv3"]),
    ],
)
def test_a_spoiled_layer_is_the_source(im_plain, tmp_path, runtime, suffix, spoiled):
    paths = [
        write(tmp_path / f"{name}{suffix}", residual.weights(name)) for name in [None, *spoiled]
    ]
    found = layers(im_plain, *paths, "--runtime", runtime, "--precision", "f32")
    right = residual.run(residual.weights(), residual.samples())
    for name, model in zip(spoiled, found, strict=True):
        rows, wrong = by_name(model), residual.run(residual.weights(name), residual.samples())
        spellings = {".onnx": name, ".xml": f"{name}/WithoutBiases", ".tflite": f"lite/{name}"}
        assert model["error_source"] == spellings[suffix]
        assert max(row["error_share"] for row in model["layers"]) > 0.99
        assert_figures(model["layers"][-1], right["conv3"], wrong["conv3"])
        if name == "conv2":
            # The greatest fall is at a layer that only passes the error on.
            assert_figures(rows["centre"], right["centre"], wrong["centre"])
            assert rows["centre"]["sqnr_db"] < sqnr_db(right["conv2"], wrong["conv2"]) - 20
            assert rows["centre"]["own_sqnr_db"] > 80 and rows["conv1"]["sqnr_db"] > 100


def test_quantized_onnx_in_each_form(im_plain, tmp_path):
    kernels = residual.weights()
    source = residual.as_onnx(tmp_path / "float.onnx", kernels)
    forms = ["QDQ", "QOperator", "dynamic"]
    paths = [residual.quantize_onnx(source, tmp_path / f"{form}.onnx", form) for form in forms]
    right = residual.run(kernels, residual.samples())
    feeds = [{"x": sample[None]} for sample in residual.samples()]
    for form, path, model in zip(forms, paths, layers(im_plain, source, *paths), strict=True):
        stored = {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer}
        given = run_onnx(path, [row["candidate_tensor"] for row in model["layers"]], feeds)
        wrong = {"x": residual.samples()}
        for row in model["layers"]:
            name, values = row["tensor"], given[row["candidate_tensor"]]
            if values.dtype == np.uint8:
                stem = row["candidate_tensor"].removesuffix("_quantized")
                values = values.astype(float) - stored[f"{stem}_zero_point"]
                values *= stored[f"{stem}_scale"]
            wrong[name.removesuffix("_out")] = values
            assert_figures(row, right[name.removesuffix("_out")], values)
        rows = by_name(model)
        assert set(residual.CONVOLUTIONS) | {"centre", "join"} <= set(rows)
        replayed = residual.apply("conv3", "Conv", [wrong["join"]], kernels)
        assert rows["conv3"]["own_sqnr_db"] == pytest.approx(
            sqnr_db(replayed, wrong["conv3"]), abs=0.02
        )
        assert sum(row["error_share"] for row in model["layers"]) == pytest.approx(1)
        # A scale that must hold the offset is coarse.
        assert form == "dynamic" or model["error_source"] == "conv2"


@heavy
def test_quantized_ir(im, tmp_path):
    source = residual.as_onnx(tmp_path / "float.onnx", residual.weights())
    quantized = residual.quantize_onnx(source, tmp_path / "int8.onnx", "QDQ")
    paths = [residual.as_ir(path, path.with_suffix(".xml")) for path in (source, quantized)]
    assert "FakeQuantize" in paths[1].read_text()
    (model,) = layers(im, *paths, "--precision", "f32")
    assert model["error_source"] == "conv2"
    # A row is read after the layers that spell out the dequantizing.
    assert min(row["sqnr_db"] for row in model["layers"] if not row["clipped_next"]) > 15


@heavy
def test_ir_whose_tensors_are_half_floats(im, corpus):
    paths = [corpus / f"ir/landmarks-regression-retail-0009-{p}.xml" for p in ("FP16", "FP16-INT8")]
    (model,) = layers(im, *paths, "--precision", "f32", data=corpus / "images/burger.jpg")
    quantized = {row["name"] for row in model["layers"] if row["op"] == "Convolution"}
    assert model["layer_check"]["replayed"] and model["error_source"] in quantized


def test_quantized_tflite_against_its_float_form_and_against_onnx(im, tmp_path):
    from ai_edge_litert.interpreter import Interpreter

    kernels = residual.weights()
    path = residual.as_tflite(tmp_path / "int8.tflite", kernels, int8=True)
    right = residual.run(kernels, residual.samples())
    interpreter = Interpreter(str(path), experimental_preserve_all_tensors=True)
    interpreter.allocate_tensors()
    (detail,) = [d for d in interpreter.get_tensor_details() if d["name"] == "lite/conv2"]
    (scale, zero_point), wrong = detail["quantization"], []
    for sample in residual.samples():
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample[None])
        interpreter.invoke()
        wrong.append((interpreter.get_tensor(detail["index"]).astype(float) - zero_point) * scale)
    expected = sqnr_db(right["conv2"], np.concatenate(wrong).transpose(0, 3, 1, 2))

    for reference in (write(tmp_path / f"float{s}", kernels) for s in (".tflite", ".onnx")):
        (model,) = layers(im, reference, path)
        row = by_name(model)["conv2"]
        assert model["error_source"] == row["name"] and row["candidate_name"] == "lite/conv2"
        # The interpreter's kernels round otherwise than XNNPACK's.
        assert row["sqnr_db"] == pytest.approx(expected, abs=0.3)
        across = reference.suffix == ".onnx"
        assert (row["transposed"], row["matched_by"]) == (across, "values" if across else "name")


def test_two_runtimes_that_agree_have_no_source(im, tmp_path):
    path = residual.as_onnx(tmp_path / "m.onnx", residual.weights())
    (model,) = layers(im, path, "--vary", "runtime=onnxruntime,openvino", "--precision", "f32")
    assert [row["name"] for row in model["layers"]] == [name for name, _, _ in residual.LAYERS]
    assert min(row["sqnr_db"] for row in model["layers"]) > 100 and model["error_source"] is None
    # Both run a convolution and its Relu as one, unless the tensor between them is wanted.
    assert model["layer_check"]["fusion_changed"] and by_name(model)["relu0"]["fusion_changed"]
    assert "changed the fusion" in " ".join(model["layer_check"]["notes"])


def products(path, second, shape=(1, 16), first=None):
    """Two matrix products and a Sin between them, which no runtime fuses."""
    first = np.eye(16) if first is None else first
    nodes = [
        node("MatMul", ["x", "a"], ["t"], "first"),
        node("Sin", ["t"], ["u"], "sine"),
        node("MatMul", ["u", "b"], ["y"], "<i>second</i>"),
    ]
    stored = {"a": first.astype(np.float32), "b": second.astype(np.float32)}
    return save(path, nodes, [port("x", shape)], [port("y", shape)], stored)


def test_nan_is_traced_to_its_layer_and_nothing_is_said_of_fusion(im, tmp_path):
    np.save(tmp_path / "rows.npy", np.full((3, 16), 8, np.float32))
    reference = products(tmp_path / "a.onnx", np.eye(16))
    overflowing = products(tmp_path / "b.onnx", np.eye(16), first=np.eye(16) * 1e38)
    found = im.json(
        "evaluate", reference, overflowing, "--input", "rows.npy", "--layers", status=None
    )
    model = found["models"][1]
    assert model["error_source"] == "first" and model["layers"][0]["not_finite"] == 48
    assert not model["layer_check"]["fusion_changed"]


def test_an_error_that_the_outputs_absorb_is_still_traced(im, tmp_path):
    nodes = [node("MatMul", ["x", "a"], ["t"], "product"), node("Softmax", ["t"], ["y"], "softmax")]
    for name, gain in {"a": 500, "b": 600}.items():
        stored = {"a": np.float32(np.eye(4) * gain)}
        save(tmp_path / f"{name}.onnx", nodes, [port("x", [1, 4])], [port("y", [1, 4])], stored)
    np.save(tmp_path / "rows.npy", np.eye(4, dtype=np.float32))
    (model,) = layers(im, "a.onnx", "b.onnx", data="rows.npy")
    assert (model["outputs"]["max_abs_diff"], model["error_source"]) == (0, "product")
    assert model["layer_check"]["summary"].startswith("The outputs agree on these samples, but")


def test_padding_is_left_out_and_lengths_may_differ(im, tmp_path):
    rng = np.random.default_rng(2)
    table, kernel = rng.normal(size=(20, 8)), rng.normal(size=(8, 8))
    other_table, other_kernel = table.copy(), kernel + rng.normal(0, 0.01, (8, 8))
    other_table[0] += 50  # of the padding token
    nodes = [
        node("Gather", ["table", "input_ids"], ["embedded"], "embed"),
        node("MatMul", ["embedded", "kernel"], ["y"], "project"),
    ]
    tokens = [
        port(n, [1, "length"], onnx.TensorProto.INT64) for n in ("input_ids", "attention_mask")
    ]
    for name, pair in {"a": (table, kernel), "b": (other_table, other_kernel)}.items():
        stored = dict(zip(["table", "kernel"], map(np.float32, pair), strict=True))
        save(tmp_path / f"{name}.onnx", nodes, tokens, [port("y", [1, "length", 8])], stored)
    (tmp_path / "texts").mkdir()
    texts = [np.array([[3, 4, 5, 6, 7, 0, 0, 0]]), np.array([[9, 8, 0, 0, 0]])]
    for i, ids in enumerate(texts):
        np.savez(tmp_path / "texts" / f"{i}.npz", input_ids=ids, attention_mask=np.sign(ids))
    (model,) = layers(im, "a.onnx", "b.onnx", data="texts")
    kept = table[np.concatenate([ids[ids > 0] for ids in texts])]
    assert model["error_source"] == "project" and by_name(model)["embed"]["max_abs_diff"] == 0
    assert_figures(by_name(model)["project"], kept @ kernel, kept @ other_kernel)


@heavy
def test_a_subgraph_only_passes_on_the_error_of_what_it_captures(im, tmp_path):
    def branch(op):
        inner = [node(op, ["t"], [op], op)]
        return onnx.helper.make_graph(inner, op, [], [port(op, [1, 16])])

    nodes = [
        node("MatMul", ["x", "a"], ["t"], "product"),
        node("ReduceMax", ["x"], ["most"], "most", keepdims=0),
        node("Greater", ["most", "zero"], ["positive"], "test"),
        node("If", ["positive"], ["y"], "if", then_branch=branch("Sin"), else_branch=branch("Cos")),
    ]
    for name, gain in {"a": 1, "b": 1.1}.items():
        stored = {"a": np.float32(np.eye(16) * gain), "zero": np.float32(0)}
        save(tmp_path / f"{name}.onnx", nodes, [port("x", [1, 16])], [port("y", [1, 16])], stored)
    np.save(tmp_path / "rows.npy", np.random.default_rng(3).random((2, 16), np.float32))
    (model,) = layers(im, "a.onnx", "b.onnx", data="rows.npy")
    assert by_name(model)["product"]["error_share"] == pytest.approx(1)


@heavy
def test_passes_within_a_memory_limit_and_weights_in_a_file_of_their_own(im, tmp_path):
    shape = (1, 10_000, 16)  # 0.64 MB a tensor
    rng = np.random.default_rng(4)
    x, noise = rng.normal(size=(4, *shape[1:])).astype(np.float32), rng.normal(0, 0.01, (16, 16))
    np.save(tmp_path / "rows.npy", x)
    products(tmp_path / "a.onnx", np.eye(16), shape)
    spoiled = onnx.load(products(tmp_path / "b.onnx", np.eye(16), shape, np.eye(16) + noise))
    onnx.save(
        spoiled, tmp_path / "b.onnx", save_as_external_data=True, size_threshold=0, location="w"
    )
    limits = ["--layer-memory", 1, "--layer-samples", 2]
    (model,) = layers(im, "a.onnx", "b.onnx", *limits, data="rows.npy")
    assert model["layer_check"]["samples"] == 2 and by_name(model)["first"]["error_share"] > 0.999
    assert_figures(by_name(model)["sine"], np.sin(x[::2]), np.sin(x[::2] @ (np.eye(16) + noise)))


def test_each_format_shows_the_layers(im, tmp_path, page):  # noqa: F811
    np.save(tmp_path / "rows.npy", np.random.default_rng(3).random((2, 16), np.float32))
    paths = [products(tmp_path / f"{n}.onnx", np.eye(16) * n) for n in (1, 2)]
    outputs = [f"--output=e.{extension}" for extension in ("html", "md", "csv")]
    text = im("evaluate", *paths, "--input", "rows.npy", "--layers", *outputs).stdout
    assert "Most of the error, 100%, enters at <i>second</i> (MatMul)." in text
    assert "<i>" not in (tmp_path / "e.md").read_text().replace("\\<", "")
    assert "| sine " in (tmp_path / "e.md").read_text()
    with open(tmp_path / "e.csv", newline="") as file:
        assert [float(row["error_share"]) for row in csv.DictReader(file)] == [0, 0, 1]

    page.open(tmp_path / "e.html")
    assert page.texts(".along figcaption") == ["The error along the network", "Where it enters"]
    assert page.texts(".along text.source") == ["<i>second</i>"]
    assert page.texts(".layer-errors td:nth-child(5)") == ["equal", "equal", "0.0 dB"]
    heights = page.each(".along figure > svg .mark.s0", "e.getBoundingClientRect().top")
    assert heights[0] == heights[1] < heights[2]


def test_what_has_no_layers_to_compare_is_refused(im, tmp_path):
    path = residual.as_onnx(tmp_path / "m.onnx", residual.weights())
    said = im("evaluate", path, "--input", "x.npy", "--layers", status=2).stderr
    assert "--layers needs something to compare" in said
