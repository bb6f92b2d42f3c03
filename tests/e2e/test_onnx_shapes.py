"""ONNX shapes against real runs and onnx.shape_inference: one may be unknown, but never wrong."""

import random
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnx_cases
import onnxruntime
import pytest
from onnx import numpy_helper
from onnx_oracles import (
    Score,
    corpus_feeds,
    shape_option,
    shapes_of_inference,
    shapes_of_run,
    strip_shapes,
    token_feeds,
    with_weights,
)
from onnxruntime.capi import onnxruntime_pybind11_state as refusals

BACKEND_TESTS = Path("/usr/share/libonnx-testdata/data")
INVALID = (refusals.Fail, refusals.InvalidArgument, refusals.RuntimeException)
# Some of these cases are read in two ways, by the specification and by ONNX Runtime.
DISPUTED = {"deconvolution", "pool", "resize", "slicing", "sequences"}


def graph_of(im, model):
    onnx.save(model, im.folder / "model.onnx")
    return im.json("graph", "model.onnx")


@pytest.mark.parametrize("maker", onnx_cases.MAKERS, ids=lambda maker: maker.__name__)
def test_random_operators_have_the_shapes_of_a_real_run(im, maker):
    cases, expected = [], {}
    for seed in range(25):
        maker(case := onnx_cases.Case(random.Random(seed), f"case{seed}"))
        try:
            expected |= shapes_of_run(onnx_cases.build([case]), case.feeds)
        except INVALID:
            continue
        cases.append(case)
    score = Score().add(graph_of(im, onnx_cases.build(cases)), expected)
    assert len(cases) >= 10 and score.wrong == []
    assert len(score.unknown) <= score.checked * (0.25 if maker.__name__ in DISPUTED else 0.01)


def check_model(im, path, feeds):
    model = onnx.load(path)
    run = shapes_of_run(model, feeds)
    fixed = im.json("graph", path, "--shape", shape_option(feeds))
    as_written = im.json("graph", path)
    assert Score().add(as_written, run).wrong == [], path
    for score in (
        Score().add(fixed, run),
        Score().add(fixed, shapes_of_inference(model, feeds)),
        Score().add(as_written, shapes_of_inference(model)),
    ):
        assert (score.checked > 0, score.wrong, score.unknown) == (True, [], []), path


def test_every_shape_of_the_public_models_is_known_and_right(im, corpus, truth):
    for name, feeds in corpus_feeds(truth):
        check_model(im, corpus / name, feeds)


def test_a_model_with_custom_operators_agrees_with_onnx_inference(im, corpus):
    path = corpus / "onnx" / "superres_custom_ops.onnx"
    score = Score().add(im.json("graph", path), shapes_of_inference(onnx.load(path)))
    assert score.checked > 0 and score.wrong == []


def test_every_shape_of_a_transformer_is_known_and_right(im, minilm):
    check_model(im, minilm, token_feeds(2, 17))


def test_inputs_outputs_and_operators_of_the_public_models(im, corpus, truth):
    def operators(graph, nested):
        for layer in graph["layers"]:
            yield layer["op"].rpartition("::")[2]
            for inner in layer.get("subgraphs", []) if nested else []:
                yield from operators(inner, nested)

    def by_operator(counts):
        return {op.replace("::", ".").rpartition(".")[2]: count for op, count in counts.items()}

    def port(facts):
        shape = [dim if isinstance(dim, int) and dim >= 0 else None for dim in facts["shape"]]
        return facts["name"], facts["type"], shape

    for name, facts in truth["models"].items():
        if facts["format"] != "onnx":
            continue
        graph = im.json("graph", corpus / name)
        assert Counter(operators(graph, False)) == by_operator(facts["op_counts"]), name
        nested = facts.get("op_counts_with_subgraphs", facts["op_counts"])
        assert Counter(operators(graph, True)) == by_operator(nested), name
        for side in ("inputs", "outputs"):
            assert list(map(port, graph[side])) == list(map(port, facts[side])), name


def stored_tensors(folder, kind, ports):
    return {
        port.name: numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{i}.pb"))
        for i, port in enumerate(ports)
        if port.type.HasField("tensor_type")
    }


def test_the_backend_test_models_get_no_wrong_shape(im_plain):
    paths = sorted(BACKEND_TESTS.glob("*/*/model.onnx"))
    if not paths:
        pytest.skip("libonnx-testdata is not installed")
    alone, as_written = Score(), Score()
    for path in paths:
        model, data = onnx.load(path), path.parent / "test_data_set_0"
        weights = {tensor.name for tensor in model.graph.initializer}
        inputs = stored_tensors(
            data, "input", [p for p in model.graph.input if p.name not in weights]
        )
        outputs = stored_tensors(data, "output", model.graph.output)
        # These files hold bfloat16 as uint16, so only the shapes can be compared.
        expected = shapes_of_inference(model) | {
            k: (None, list(v.shape)) for k, v in outputs.items()
        }
        unknown_before = len(alone.unknown)
        alone.add(graph_of(im_plain, with_weights(strip_shapes(model), inputs)), expected, path)
        if len(alone.unknown) > unknown_before:
            as_written.add(im_plain.json("graph", path), expected, path)
    print(f"{len(paths)} models: {len(alone.unknown)} of {alone.checked} shapes are unknown")
    assert alone.wrong == as_written.wrong == as_written.unknown == []
    assert len(alone.unknown) < 0.05 * alone.checked


def test_the_graph_that_onnx_runtime_optimized_keeps_its_outputs(im):
    """Fused and blocked operators, as far as this processor gets them."""
    case = onnx_cases.Case(random.Random(0), "t")
    x = case.op("Conv", case.input([1, 16, 20, 12]), case.weight(32, 16, 3, 3))
    x = case.op("MaxPool", case.op("Relu", x), kernel_shape=[2, 2], strides=[2, 2])
    x = case.op("Resize", x, "", case.constant([1, 1, 2, 2], "float32"))
    x = case.op("GlobalAveragePool", case.op("Conv", x, case.weight(48, 32, 1, 1)))
    y = case.op("Relu", case.op("Gemm", case.op("Flatten", x), case.weight(48, 5)))
    model = onnx_cases.build([case], opset=17)
    model.graph.output.append(onnx.ValueInfoProto(name=y))
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(im.folder / "optimized.onnx")
    options.log_severity_level = 4
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    graph = graph_of(im, strip_shapes(onnx.load(options.optimized_model_filepath)))
    assert any(layer["op"].startswith("com.microsoft") for layer in graph["layers"])
    assert graph["outputs"][0]["shape"] == [1, 5]
    assert graph["macs"] == 18 * 10 * (32 * 16 * 9 + 48 * 32) + 48 * 5


def test_fixed_shapes_left_behind_an_opened_input_are_not_believed(im):
    case = onnx_cases.Case(random.Random(0), "t")
    case.op("Relu", case.op("MatMul", case.input([1, 4]), case.weight(4, 3)))
    model = onnx.shape_inference.infer_shapes(onnx_cases.build([case]))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    graph = graph_of(im, model)
    assert (graph["layers"][0]["outputs"][0]["shape"], graph["macs"]) == ([None, 3], None)
    graph = im.json("graph", "model.onnx", "--dim", "batch=7")
    assert (graph["layers"][1]["outputs"][0]["shape"], graph["macs"]) == ([7, 3], 7 * 12)


def test_a_shape_kept_in_external_data_is_read(im):
    case = onnx_cases.Case(random.Random(0), "t")
    x = case.op("Add", case.input([2, 6]), case.constant(np.ones(6), "float32"))
    case.op("Reshape", x, case.constant([3, -1]))
    options = {"save_as_external_data": True, "size_threshold": 0, "location": "data"}
    onnx.save(onnx_cases.build([case]), im.folder / "model.onnx", **options)
    assert im.json("graph", "model.onnx")["layers"][1]["outputs"][0]["shape"] == [3, 4]
    (im.folder / "data").unlink()
    graph = im.json("graph", "model.onnx")
    assert (graph["layers"][1]["outputs"][0]["shape"], graph["parameters"]) == ([None, None], 6)
