"""The formats of `graph`, as written and finalized."""

import contextlib
import csv
import io
import json
import os
import subprocess
import xml.etree.ElementTree as ET
from collections import Counter

import lite_models
import numpy as np
import pytest
from graphs import acl, check_small_network
from harness import CACHE, ROOT, on_terminal
from models import node, port, relu, save
from onnx import TensorProto, helper
from rigs import Rig, UnavailableError

SVG = "{http://www.w3.org/2000/svg}"
RUNTIMES = ["onnxruntime", "openvino"]


def weights(*shape):
    return np.full(shape, 0.01, np.float32)


def small_network(path):
    nodes = [
        node("Conv", ["x", "w", "b"], ["c"], "conv", group=2, strides=[2, 1], pads=[1, 2, 1, 2]),
        node("Relu", ["c"], ["r"], "relu"),
        node("MaxPool", ["r"], ["p"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
        node("Flatten", ["p"], ["f"], "flatten"),
        node("Dropout", ["f"], ["d"], "dropout"),
        node("Gemm", ["d", "m", "n"], ["g"], "fc", transB=1),
        node("Softmax", ["g"], ["y"], "prob"),
    ]
    stored = {"w": weights(6, 2, 3, 5), "b": weights(6), "m": weights(7, 72), "n": weights(7)}
    return save(path, nodes, [port("x", [1, 4, 9, 12])], [port("y", [1, 7])], stored)


def texts(element):
    return [text.text for text in element.iter(f"{SVG}text")]


def test_alexnet_has_its_22_entries(im):
    def conv(size, ofm, info, groups):
        fields = {"conv_width": size, "conv_height": size, "ofm": ofm, "conv_info": info}
        return [("ConvolutionLayer", fields | {"num_groups": groups}), active]

    def dense(count):
        return "FullyConnectedLayer", {"num_outputs": count}

    image = {"input_width": 227, "input_height": 227, "input_channels": 3, "input_batch_size": 1}
    active = ("ActivationLayer", {"activation_type": "RELU"})
    norm = {"type": "CROSS_MAP", "norm_size": 5, "alpha": 0.0001, "beta": 0.75, "kappa": 1.0}
    norm = ("NormalizationLayer", norm | {"is_scaled": True})
    pool = ("PoolingLayer", {"pool_type": "MAX", "pool_size": 3, "pad_stride_info": [2, 2, 0, 0]})
    expected = [
        ("InputLayer", image | {"input_dtype": "float32", "input_layout": "NCHW"}),
        *[*conv(11, 96, [4, 4, 0, 0], 1), norm, pool],
        *[*conv(5, 256, [1, 1, 2, 2], 2), norm, pool],
        *conv(3, 384, [1, 1, 1, 1], 1),
        *conv(3, 384, [1, 1, 1, 1], 2),
        *[*conv(3, 256, [1, 1, 1, 1], 2), pool],
        *[dense(4096), active, dense(4096), active, dense(1000), ("SoftmaxLayer", {"beta": 1.0})],
    ]
    assert len(expected) == 22
    # As text, so that the order of the fields and the points of real numbers count too.
    assert json.dumps(acl(im, "builtin:alexnet")) == json.dumps(expected)


def test_small_network_gives_the_counts_and_entries_of_every_format(im, tmp_path):
    check_small_network(im, small_network(tmp_path / "m.onnx"), "NCHW")


def test_acl_adds_fields_only_for_what_its_own_cannot_say(im, tmp_path):
    nodes = [
        node("Conv", ["x", "w"], ["c"], pads=[0, 1, 2, 3], dilations=[1, 2]),
        node("AveragePool", ["c"], ["p"], kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1),
        node("Transpose", ["p"], ["y"], perm=[0, 2, 3, 1]),
    ]
    ports = [port("x", [1, 1, 8, 8]), port("unused", [5])], [port("y", None)]
    path = save(tmp_path / "m.onnx", nodes, *ports, {"w": weights(1, 1, 3, 3)})
    _, vector, conv, pool, other = (fields for _, fields in acl(im, path))
    assert (vector["input_shape"], vector["input_width"]) == ([5], None)
    assert (conv["conv_info"], conv["pad_end"], conv["dilation"]) == ([1, 1, 1, 0], [3, 2], [2, 1])
    assert (pool["pool_size"], pool["pool_height"], pool["rounding"]) == (2, 3, "CEIL")
    assert other == {"op": "Transpose", "attributes": {"perm": [0, 2, 3, 1]}}


def test_public_models_match_independent_facts(im_plain, corpus, truth):
    for name, facts in truth["models"].items():
        if facts["format"] == "onnx":
            continue
        graph = im_plain.json("graph", corpus / name)
        assert Counter(layer["op"] for layer in graph["layers"]) == facts["op_counts"], name
        for side in ("inputs", "outputs"):
            assert [port["name"] for port in graph[side]] == [port["name"] for port in facts[side]]
            for ours, theirs in zip(graph[side], facts[side], strict=True):
                kind = theirs.get("type", ours["type"])
                spelled = {"f32": "float32", "f16": "float16", "double": "float64"}.get(kind, kind)
                assert ours["type"] == spelled, name
                if theirs.get("shape"):
                    assert [size or -1 for size in ours["shape"]] == theirs["shape"], name


def test_one_run_writes_every_format(im, tmp_path):
    names = ["g.json", "g.acl.json", "g.csv", "g.md", "g.dot", "g.svg"]
    path = small_network(tmp_path / "m.onnx")
    table = im("graph", path, *(word for name in names for word in ("-o", name))).stdout
    assert "3x5 stride 2x1 groups 2" in table and "11,304" in table
    rows = list(csv.DictReader(io.StringIO((tmp_path / "g.csv").read_text())))
    assert sum(int(row["macs"]) for row in rows) == 11304
    assert json.loads((tmp_path / "g.json").read_text())["macs"] == 11304
    assert "ConvolutionLayer" in json.loads((tmp_path / "g.acl.json").read_text())["2"]
    assert "| conv " in (tmp_path / "g.md").read_text()
    assert (tmp_path / "g.dot").read_text().count("->") == 8
    assert {"conv", "MaxPool", "x", "y"} <= set(texts(ET.parse(tmp_path / "g.svg")))


def test_open_dimensions_come_with_the_options_that_size_them(im, tmp_path):
    ports = [port("a", ["rows", 4]), port("b", [4, None])], [port("y", None)]
    path = save(tmp_path / "m.onnx", [node("MatMul", ["a", "b"], ["y"])], *ports)
    done = im("graph", path)
    assert "unknown: the inputs have open dimensions" in done.stdout
    assert "--dim rows=N --shape 'b[4,N]'" in done.stderr
    done = im("graph", path, "--dim", "rows=2", "--shape", "b[4,3]", "--format", "json")
    assert (json.loads(done.stdout)["macs"], done.stderr) == (24, "")


def test_a_container_is_named_with_its_elements(im, tmp_path):
    many = helper.make_tensor_sequence_value_info("xs", TensorProto.FLOAT, [2, 3])
    nodes = [node("ConcatFromSequence", ["xs"], ["y"], axis=0)]
    path = save(tmp_path / "m.onnx", nodes, [many], [port("y", None)])
    assert "xs sequence of float32 [2,3]" in im("graph", path).stdout
    assert im.json("graph", path)["inputs"][0]["container"] == "sequence"


def test_svg_says_that_it_needs_graphviz(im, tmp_path):
    done = im("graph", relu(tmp_path / "m.onnx"), "--format", "svg", env={"PATH": ""}, status=1)
    assert "install graphviz" in done.stderr


def test_names_stay_text(im, tmp_path):
    plain = ['a"b', "<b>&amp;", "x\\N\\", "};", "]]>", "--", "=1+1"]
    names = [*plain, "\x1b[31m", "a\nb\x07", "\x9b\u202e\uffff", "bad-XX"]
    nodes = [node("Relu", [a], [b], b) for a, b in zip(["x", *names], names, strict=False)]
    nodes.append(node('<"\x1b', [names[-1]], [plain[0] * 2], "last", **{'"\x1b': "\x1b"}))
    path = save(tmp_path / 'a"<&.onnx', nodes, [port("x", ['"<\x1b'])], [port(plain[0] * 2, None)])
    path.write_bytes(path.read_bytes().replace(b"bad-XX", b"bad-\xff\xc0"))

    layers = im.json("graph", path)["layers"]
    assert [layer["name"] for layer in layers[:-2]] == names[:-1]
    assert layers[-2]["name"].startswith("bad-")
    assert acl(im, path)[-1][1] == {"op": '<"\x1b', "attributes": {'"\x1b': "\x1b"}}
    svg = ET.fromstring(im("graph", path, "--format", "svg").stdout)
    assert set(plain) <= set(texts(svg))
    dot = im("graph", path, "--format", "dot").stdout
    drawn = subprocess.run(["dot", "-Tplain"], input=dot, capture_output=True, text=True)
    assert (drawn.stdout.count("\nnode "), drawn.stderr) == (len(nodes) + 2, "")
    shown = [im("graph", path, "--format", name).stdout for name in ("markdown", "json", "dot")]
    for text in (*shown, on_terminal(im, "graph", path, env={"NO_COLOR": "1"})):
        assert not set(text) & set("\x1b\x07\x9b\u202e")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_finalized_graph_in_every_format(im, tmp_path, runtime):
    outputs = ["-o", "g.json", "-o", "g.acl.json", "-o", "g.svg", "-o", "g.csv"]
    path = small_network(tmp_path / "m.onnx")
    table = im("graph", path, "--finalized", "--runtime", runtime, "--threads", 1, *outputs).stdout
    assert "conv + relu" in table

    graph = json.loads((tmp_path / "g.json").read_text())
    stages = graph["stages"]
    assert (graph["runtime"]["name"], graph["settings"]["requested"]["threads"]) == (runtime, 1)
    (conv,) = (stage for stage in stages if "conv" in stage["layers"])
    assert conv["layers"] == ["conv", "relu"] and conv["kernel"] and conv["precision"]
    assert conv["attributes"]["strides"] == [2, 1]
    assert [layer["op"] for layer in conv["source_layers"]] == ["Conv", "Relu"]
    traced = [name for stage in stages for name in stage["layers"]] + graph["folded_layers"]
    assert sorted(traced) == sorted(layer["name"] for layer in graph["layers"])
    earlier = {None}
    for stage in stages:
        assert stage["inputs"] and {port["stage"] for port in stage["inputs"]} <= earlier
        assert stage["inserted"] == (not stage["layers"])
        earlier.add(stage["name"])
    assert len((tmp_path / "g.csv").read_text().splitlines()) == len(stages) + 1

    entries = json.loads((tmp_path / "g.acl.json").read_text()).values()
    kept = {kind: fields for entry in entries for kind, fields in entry.items()}
    assert kept["ConvolutionLayer"]["conv_info"] == [1, 2, 2, 1]
    assert kept["ConvolutionLayer"]["fused_activation"] == "RELU" and "ActivationLayer" not in kept

    svg = ET.parse(tmp_path / "g.svg")
    groups = [group for group in svg.iter(f"{SVG}g") if group.get("class") == "cluster"]
    assert len(groups) == sum(len(stage["layers"]) > 1 for stage in stages)
    assert {"conv", "relu"} <= set(texts(svg))


def test_finalized_graph_follows_the_options(im, tmp_path):
    path = relu(tmp_path / "m.onnx", ["batch", 8])
    options = ["--runtime", "openvino", "--precision", "f32", "--dim", "batch=3"]
    (stage,) = im.json("graph", path, "--finalized", *options)["stages"]
    assert (stage["precision"], stage["outputs"][0]["shape"]) == ("f32", [3, 8])


def test_finalized_graph_comes_from_the_target(im, rig, tmp_path):
    path = small_network(tmp_path / "m.onnx")
    graph = rig.enter(im).json("graph", path, "--finalized", "--on", rig.phone1.on)
    assert graph["target"]["name"] == rig.phone1.on
    assert ["conv", "relu"] in [stage["layers"] for stage in graph["stages"]]


def grouped_network(path):
    nodes = [
        node("Conv", ["x", "w", "b"], ["c"], "conv", group=2, pads=[2] * 4),
        node("Relu", ["c"], ["r"], "relu"),
        node("MaxPool", ["r"], ["y"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
    ]
    stored = {"w": np.random.default_rng(0).random((32, 8, 5, 5), "f"), "b": weights(32)}
    return save(path, nodes, [port("x", [1, 16, 12, 12])], [port("y", [1, 32, 6, 6])], stored)


def two_way_lstm(path):
    lstm = node("LSTM", ["x", "w", "r"], ["y"], "lstm", hidden_size=8, direction="bidirectional")
    rng = np.random.default_rng(0)
    stored = {"w": rng.random((2, 32, 4), "f"), "r": rng.random((2, 32, 8), "f")}
    return save(path, [lstm], [port("x", [10, 1, 4])], [port("y", [10, 2, 1, 8])], stored)


def grouped_lite_network(path):
    net = lite_models.Builder()
    x, y = net.tensor("x", [1, 12, 12, 16]), net.tensor("y", [1, 12, 12, 32])
    inputs = [x, net.constant("w", weights(32, 5, 5, 8)), net.constant("b", weights(32))]
    relu6 = lite_models.schema.ActivationFunctionType.RELU6
    settings = {"strideW": 1, "strideH": 1, "fusedActivationFunction": relu6}
    return net.save(path, [x], [net.op("CONV_2D", inputs, y, "Conv2DOptions", **settings)])


@pytest.mark.parametrize(
    ("runtime", "write", "name", "parts"),
    [
        ("onnxruntime", grouped_network, "m.onnx", 1),
        ("onnxruntime", two_way_lstm, "m.onnx", 1),
        ("openvino", two_way_lstm, "m.onnx", 2),
        ("litert", grouped_lite_network, "m.tflite", 1),
    ],
)
def test_the_parts_of_a_layer_share_its_macs(im, tmp_path, runtime, write, name, parts):
    graph = im.json("graph", write(tmp_path / name), "--finalized", "--runtime", runtime)
    shares = [stage["macs"] for stage in graph["stages"] if stage["macs"] != 0]
    assert shares == [graph["macs"] // parts] * parts


@pytest.mark.parametrize("runtime", ["litert", "openvino"])
def test_a_layer_and_its_activation_are_listed_once(im, tmp_path, runtime):
    path = grouped_lite_network(tmp_path / "m.tflite")
    entries = acl(im, path, "--finalized", "--runtime", runtime)[1:]
    assert sum(fields["ofm"] for kind, fields in entries if kind == "ConvolutionLayer") == 32
    active = [f.get("fused_activation", f.get("activation_type")) for _, f in entries]
    assert [name for name in active if name] == ["RELU6"]
    assert all(fields["kernel"] for _, fields in entries)


def test_arm_kernels_run_a_grouped_convolution_in_halves(im_plain, tmp_path):
    home = CACHE / "rigs" / "aarch64" / "home"
    if not list(home.glob("runtimes/*/openvino")) or os.uname().machine == "aarch64":
        pytest.skip("NO ARM KERNEL IS TESTED: tests/rigs/prepare could not get its parts")
    try:
        rig = Rig(tmp_path, phones=0, RIG_AARCH64="2")
    except UnavailableError as error:
        pytest.skip(f"NO ARM KERNEL IS TESTED, as the rig does not start here: {error}")
    with contextlib.closing(rig):
        build = [ROOT / "scripts" / "build-runners", "linux-aarch64"]
        subprocess.run(build, env=os.environ | {"IM_RUNNERS_FOLDER": str(rig.runners)}, check=True)
        flags = ["--finalized", "--runtime", "openvino", "--on", "ssh:board2", "-o", "g.acl.json"]
        graph = rig.enter(im_plain).json(
            "graph",
            grouped_network(tmp_path / "m.onnx"),
            *flags,
            env={"INFERMETER_HOME": str(home)},
        )
    assert [stage["macs"] for stage in graph["stages"] if stage["macs"] != 0] == [460800] * 2
    document = json.loads((tmp_path / "g.acl.json").read_text())
    entries = [next(iter(entry.items())) for entry in document.values()][1:]
    assert all(fields["kernel"] for _, fields in entries)
    own = [(fields.get("op", kind), fields) for kind, fields in entries if "inserted" not in fields]
    halves = ["ConvolutionLayer"] * 2
    expected = ["Split", *halves, "Concatenation", "ActivationLayer", "PoolingLayer"]
    assert [kind for kind, _ in own[:6]] == expected
    assert [(fields["ofm"], fields["num_groups"]) for _, fields in own[1:3]] == [(16, 1)] * 2
    assert {fields["part_of"] for _, fields in own[:5]} == {"conv"}
    assert "acl" in own[5][1]["kernel"]
