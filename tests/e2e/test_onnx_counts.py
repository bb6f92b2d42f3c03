"""Parameters and MACs of ONNX models, by the rules of docs/counting.md."""

import math

import numpy as np
import onnx
import onnx_flow as flow
import onnx_tool
import pytest
from models import node, port
from onnx import TensorProto, helper, numpy_helper
from onnx_flow import model, ones
from onnx_oracles import Score, corpus_feeds, shape_option, shapes_of_run, token_feeds


def graph_of(im, proto, *options):
    onnx.save(proto, im.folder / "model.onnx")
    return im.json("graph", "model.onnx", *options)


def counts(graph):
    assert graph["parameters_complete"] and graph["macs_complete"]
    return graph["parameters"], graph["macs"]


def shapes(graph):
    return [output["shape"] for output in graph["outputs"]]


@pytest.mark.parametrize(
    ("name", "parameters", "macs"),
    [
        ("alexnet", 60_965_224, 724_406_816),
        ("mobileone-s0", 2_078_504, 275_110_400),
        ("mobileone-s1", 4_764_840, 825_057_024),
        ("mobileone-s2", 7_808_168, 1_298_426_496),
        ("mobileone-s3", 10_078_312, 1_895_790_592),
        ("mobileone-s4", 14_838_352, 2_979_269_760),
    ],
)
def test_built_in_models_have_their_exact_counts(im_plain, name, parameters, macs):
    assert counts(im_plain.json("graph", f"builtin:{name}")) == (parameters, macs)


@pytest.mark.parametrize(
    ("op", "gates", "ways", "macs"),
    [
        ("LSTM", 4, 1, 3_276_800),
        ("LSTM", 4, 2, 6_553_600),
        ("GRU", 3, 1, 2_457_600),
        ("RNN", 1, 1, 819_200),
    ],
)
def test_recurrent_layers_count_every_step(im, op, gates, ways, macs):
    direction = "forward" if ways == 1 else "bidirectional"
    layer = node(op, ["x", "w", "r", "b", "", "h"], ["y"], hidden_size=64, direction=direction)
    matrix, bias = ones(ways, gates * 64, 64), ones(ways, 2 * gates * 64)
    proto = model(
        [layer], [port("x", ["steps", 1, 64])], w=matrix, r=matrix, b=bias, h=ones(ways, 1, 64)
    )
    assert graph_of(im, proto)["macs"] is None
    assert counts(graph_of(im, proto, "--dim", "steps=100")) == (2 * matrix.size + bias.size, macs)


def test_an_unknown_operator_is_unknown_and_the_total_says_so(im):
    graph = graph_of(im, flow.unknown_operator())
    assert [layer["macs"] for layer in graph["layers"]] == [24, None, 0]
    assert (shapes(graph), graph["macs_complete"]) == ([None], False)


def test_inference_goes_on_from_the_stated_shape_of_an_unknown_operator(im):
    proto = flow.unknown_operator()
    proto.graph.value_info.append(port("m", [2, 9]))
    assert shapes(graph_of(im, proto)) == [[2, 9]]
    assert shapes(graph_of(im, proto, "--shape", "x[5,4]")) == [None]


def test_a_stale_stated_shape_is_no_error(im):
    proto = flow.unknown_operator()
    proto.graph.node.append(node("MatMul", ["y", "w"], ["z"]))
    proto.graph.value_info.append(port("m", [2, 9]))
    assert shapes(graph_of(im, proto)) == [None]


def test_a_shape_in_the_wrong_layout_is_an_error(im):
    layer = node("Conv", ["x", "w"], ["y"], "stem")
    onnx.save(model([layer], [port("x", [None] * 4)], w=ones(8, 3, 3, 3)), im.folder / "model.onnx")
    done = im("graph", "model.onnx", "--shape", "x[1,224,224,3]", status=2)
    assert (
        done.stdout == ""
        and "layer 'stem' (Conv)" in done.stderr
        and "224 against 3" in done.stderr
    )


def test_a_deconvolution_counts_each_input_position(im):
    layer = node("ConvTranspose", ["x", "w"], ["y"], strides=[2, 2], group=2)
    graph = graph_of(im, model([layer], [port("x", [1, 4, 5, 5])], w=ones(4, 3, 2, 2)))
    assert (counts(graph), shapes(graph)) == ((48, 25 * 48), [[1, 6, 10, 10]])


def test_attention_counts_both_products(im):
    ports = [port("q", [2, 4, 5, 8]), port("k", [2, 2, 7, 8]), port("v", [2, 2, 7, 6])]
    graph = graph_of(im, model([node("Attention", ["q", "k", "v"], ["y"])], ports, opset=23))
    assert counts(graph) == (0, 2 * 4 * 5 * 7 * (8 + 6))


def test_fused_attention_counts_its_projections_too(im):
    layer = node("Attention", ["x", "w", "b"], ["y"], domain="com.microsoft", num_heads=2)
    graph = graph_of(im, model([layer], [port("x", [1, 5, 8])], w=ones(8, 24), b=ones(24)))
    assert counts(graph) == (8 * 24 + 24, 5 * 8 * 24 + 2 * 5 * 5 * 8)


def test_a_shared_weight_counts_once_and_settings_not_at_all(im):
    nodes = [
        node("MatMul", ["x", "w"], ["a"]),
        node("Transpose", ["w"], ["tied"]),
        node("MatMul", ["a", "tied"], ["b"]),
        node("Mul", ["b", "half"], ["c"]),
        node("Concat", ["rest", "rest_too"], ["shape"], axis=0),
        node("Reshape", ["c", "shape"], ["y"]),
    ]
    weights = {"w": ones(4, 3), "half": np.float32(0.5), "rest": [-1], "rest_too": [2]}
    graph = graph_of(im, model(nodes, [port("x", [2, 4])], unused=ones(9), **weights))
    assert [layer["parameters"] for layer in graph["layers"]] == [12, 0, 0, 0, 0, 0]


def test_weights_count_however_the_file_holds_them(im):
    nodes = [
        node("Constant", [], ["made"], value=numpy_helper.from_array(ones(4, 3))),
        node("ConstantOfShape", ["size"], ["filled"]),
        node("MatMul", ["x", "listed"], ["a"]),
        node("MatMul", ["a", "made"], ["b"]),
        node("MatMul", ["b", "filled"], ["c"]),
        node("MatMul", ["c", "sparse"], ["y"]),
    ]
    proto = model(
        nodes, [port("x", [1, 2]), port("listed", [2, 4])], listed=ones(2, 4), size=[3, 5]
    )
    values, places = (
        numpy_helper.from_array(ones(1), "sparse"),
        numpy_helper.from_array(np.array([0])),
    )
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [5, 6]))
    graph = graph_of(im, proto)
    assert [port["name"] for port in graph["inputs"]] == ["x"]
    assert counts(graph) == (8 + 12 + 15 + 30,) * 2


QUANTIZED_PRODUCTS = {
    "dequantized": [
        node("DequantizeLinear", ["w", "scales"], ["f"]),
        node("MatMul", ["x", "f"], ["y"]),
    ],
    "dynamic": [
        node("DynamicQuantizeLinear", ["x"], ["q", "scale", "zero"]),
        node("MatMulInteger", ["q", "w", "zero"], ["sums"]),
        node("Cast", ["sums"], ["f"], to=TensorProto.FLOAT),
        node("Mul", ["scale", "scales"], ["both"]),
        node("Mul", ["f", "both"], ["y"]),
    ],
    "packed": [
        node(
            "MatMulNBits",
            ["x", "nibbles", "scales"],
            ["y"],
            domain="com.microsoft",
            K=16,
            N=3,
            block_size=16,
        )
    ],
}


@pytest.mark.parametrize("kind", QUANTIZED_PRODUCTS)
def test_quantization_changes_no_count(im, kind):
    weights = {
        "w": ones(16, 3, kind="int8"),
        "nibbles": ones(3, 1, 8, kind="uint8"),
        "scales": ones(3),
    }
    graph = graph_of(im, model(QUANTIZED_PRODUCTS[kind], [port("x", [2, 16])], **weights))
    assert counts(graph) == (48, 96)


@pytest.mark.parametrize(
    ("proto", "parameters", "macs", "outputs"),
    [
        (flow.condition(True), 32, 24, [[2, 3]]),
        (flow.condition(False), 32, 40, [[2, 5]]),
        (flow.condition(), 32, None, [[2, None]]),
        (flow.condition(widths=(3, 3)), 24, 24, [[2, 3]]),
        (flow.counted_loop(5), 16, 5 * 32, [[2, 4], [5, 2, 4]]),
        (flow.counted_loop(10**9), 16, 10**9 * 32, [[2, 4], [10**9, 2, 4]]),
        (flow.counted_loop(None), 16, None, [[2, 4], [None, 2, 4]]),
        (flow.growing_loop(), 16, (1 + 2 + 4 + 8) * 16, [[16, 4]]),
        (flow.scan(), 12, 7 * 24, [[2, 3], [2, 3, 7]]),
        (flow.functions(), 4, (6 + 2) * 4, [[1, 2, 2]]),
    ],
)
def test_subgraphs_count_as_often_as_they_run(im, proto, parameters, macs, outputs):
    graph = graph_of(im, proto)
    assert (graph["parameters"], graph["macs"], shapes(graph)) == (parameters, macs, outputs)
    if macs and macs < 1000:
        feeds = {p["name"]: np.ones(p["shape"], p["type"]) for p in graph["inputs"]}
        assert Score().add(graph, shapes_of_run(proto, feeds)).wrong == []


def differences_from_onnx_tool(im, path, feeds):
    """Layers with MACs where onnx-tool differs, but for the one bias addition per output."""
    theirs = onnx_tool.Model(str(path)).graph
    theirs.shape_infer(feeds)
    theirs.profile()
    by_output = {layer.output[0]: layer for layer in theirs.nodemap.values()}
    graph = im.json("graph", path, "--shape", shape_option(feeds))
    layers = [layer for layer in graph["layers"] if layer["macs"]]
    assert layers and graph["macs"] == sum(layer["macs"] for layer in layers)
    for layer in layers:
        output = layer["outputs"][0]
        biases = math.prod(output["shape"]) if len(layer["inputs"]) > 2 else 0
        if by_output[output["name"]].macs[0] != layer["macs"] + biases:
            yield layer["name"]


def test_macs_of_the_public_models_are_those_of_onnx_tool(im, corpus, truth):
    for name, feeds in corpus_feeds(truth):
        # onnx-tool cannot follow subgraphs.
        if not truth["models"][name].get("subgraphs"):
            assert list(differences_from_onnx_tool(im, corpus / name, feeds)) == [], name


def test_macs_of_a_transformer_are_those_of_onnx_tool(im, minilm):
    assert list(differences_from_onnx_tool(im, minilm, token_feeds(1, 16))) == []


@pytest.mark.parametrize(("total", "keys"), [(None, 33), (20, 20)], ids=["fed", "stored"])
def test_group_query_attention_counts_the_keys_in_use(im, total, keys):
    inputs = [port("x", [1, 1, 128]), port("k", [1, 2, 32, 16]), port("v", [1, 2, 32, 16])]
    stored = {"last": np.int32([keys - 1])} | ({"total": np.int32(total)} if total else {})
    # A length that comes from data is not known before the run.
    cast = [] if total else [node("Cast", ["length"], ["total"], to=TensorProto.INT32)]
    names = ["x", "", "", "k", "v", "last", "total"]
    layer = node("GroupQueryAttention", names, ["y"], num_heads=4, kv_num_heads=2)
    layer.domain = "com.microsoft"
    proto = model([*cast, layer], [*inputs, port("length", [])], **stored)
    assert graph_of(im, proto)["macs"] == 4 * keys * (16 + 16)


X, IDS = port("x", [2, 8]), helper.make_tensor_value_info("ids", TensorProto.INT64, [3])
BYTES = {
    "product": (node("Gemm", ["x", "w", "b"], ["y"]), 4 * (16 + 8 * 500 + 500 + 2 * 500)),
    "one input twice": (node("Mul", ["x", "x"], ["y"]), 4 * (16 + 16)),
    "types": (node("Cast", ["x"], ["y"], to=TensorProto.INT4), 4 * 16 + 8),
    "rows of a table": (node("Gather", ["w", "ids"], ["y"]), 8 * 3 + 2 * 4 * 3 * 500),
    "no settings": (node("Reshape", ["x", "flat"], ["y"]), 4 * (16 + 16)),
    "only the shape": (node("Shape", ["x"], ["y"]), 8 * 2),
    "weight": (node("Constant", [], ["y"], value_floats=[1.0, 2.0]), 0),
    "size from data": (node("NonZero", ["x"], ["y"]), None),
    "text": (node("Cast", ["x"], ["y"], to=TensorProto.STRING), None),
}


@pytest.mark.parametrize("case", BYTES)
def test_bytes_are_those_counted_by_hand(im, case):
    layer, expected = BYTES[case]
    proto = model([layer], [X, IDS], w=ones(8, 500), b=ones(500), flat=[-1])
    assert graph_of(im, proto)["layers"][0]["bytes"] == expected


def test_the_bytes_of_a_condition_are_those_of_the_layers_inside(im):
    layer = graph_of(im, flow.condition())["layers"][-1]
    inner = sorted(body["layers"][0]["bytes"] for body in layer["subgraphs"])
    assert (layer["bytes"], inner) == (None, [4 * (8 + 12 + 6), 4 * (8 + 20 + 10)])
