"""`profile` on real runtimes: whose time it is, how it adds up, and its formats."""

import csv
import io
import json
import random
import re
import xml.etree.ElementTree as ET

import lite_models
import models
import numpy as np
import openpyxl
import pytest
import scripted
from harness import fuzz, on_terminal
from models import node, port
from onnx import TensorProto, helper, numpy_helper
from test_bench_corpus import CASES, FLAGS
from test_graph_tflite import control_flow
from tflite_subgraphs import Subgraph
from worker import Worker, library

RUNTIMES = ["onnxruntime", "openvino"]
RELEASES = [*RUNTIMES, "onnxruntime@1.20.1", "openvino@2024.6.0"]
SHORT = ["--iterations", 5, "--warmup", 2, "--threads", 1]


def weights(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(0, 0.05, shape).astype(np.float32)


def conv_relu_pool(path, names=("conv1", "relu1", "pool1")):
    nodes = [
        node("Conv", ["x", "w"], ["a"], names[0], pads=[1] * 4),
        node("Relu", ["a"], ["b"], names[1]),
        node("MaxPool", ["b"], ["y"], names[2], kernel_shape=[2, 2], strides=[2, 2]),
    ]
    ports = [port("x", [1, 16, 64, 64])], [port("y", [1, 32, 32, 32])]
    return models.save(path, nodes, *ports, {"w": weights(32, 16, 3, 3)})


def check_totals(result):
    for key in ["layers", "stages", "operators"]:
        assert sum(row["time_ms"] for row in result[key]) == pytest.approx(result["total_ms"])
        assert result["total_ms"] == 0 or sum(r["share"] for r in result[key]) == pytest.approx(1)
    accounted = result["total_ms"] + result["unattributed_ms"] - result["profiler_overhead_ms"]
    assert accounted == pytest.approx(result["latency_ms"]["median"], abs=1e-6)


def slowest(result):
    return max(result["layers"], key=lambda row: row["time_ms"])


def by_name(result):
    return {row["name"]: row for row in result["layers"]}


@pytest.mark.parametrize("runtime", RELEASES)
def test_the_layer_that_holds_the_work_comes_first_under_its_own_name(im, tmp_path, runtime):
    nodes = [
        node("Conv", ["x", "w1"], ["a"], "stem"),
        node("Conv", ["a", "w2"], ["b"], "heavy", pads=[7] * 4),
        node("BatchNormalization", ["b", "s", "s", "s", "s"], ["c"], "norm"),
        node("Relu", ["c"], ["d"], "act"),
        node("Conv", ["d", "w3"], ["y"], "head"),
    ]
    stored = {"w1": weights(64, 3, 1, 1), "w2": weights(64, 64, 15, 15), "w3": weights(8, 64, 1, 1)}
    ports = [port("x", [1, 3, 32, 32])], [port("y", [1, 8, 32, 32])]
    model = models.save(tmp_path / "m.onnx", nodes, *ports, stored | {"s": np.full(64, 2, "f")})
    result = im.json("profile", model, "--runtime", runtime, "--precision", "f32", *SHORT)
    row = slowest(result)
    assert (row["name"], row["op"], row["fused"]) == ("heavy", "Conv", ["norm", "act"])
    assert (row["precision"], row["macs"]) == ("f32", 64 * 64 * 15 * 15 * 32 * 32)
    assert row["gmacs_per_s"] == pytest.approx(row["macs"] / row["time_ms"] / 1e6)
    check_totals(result)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_rows_are_the_models_layers_and_conversions_are_marked(im, tmp_path, runtime):
    result = im.json("profile", conv_relu_pool(tmp_path / "m.onnx"), "--runtime", runtime, *SHORT)
    own = [(row["name"], row["fused"]) for row in result["layers"] if not row["inserted"]]
    assert own == [("conv1", ["relu1"]), ("pool1", [])]
    inserted = [stage for stage in result["stages"] if not stage["layers"]]
    assert inserted and all(stage["conversion"] for stage in inserted)
    assert result["profiled_iterations"] + result["stalled_iterations"] == 5
    row = by_name(result)["conv1"]
    if runtime == "openvino":
        assert row["p90_ms"] is row["stddev_ms"] is None
        assert row["time_ms"] * 1000 == pytest.approx(round(row["time_ms"] * 1000))
        assert "running means in whole microseconds" in " ".join(result["notes"])
    else:
        assert row["min_ms"] <= row["median_ms"] <= row["p90_ms"] <= row["max_ms"]


def lite_network(path):
    """XNNPACK takes all but `mirror`, so `side` and `heavy` change places and partitions."""
    net = lite_models.Builder()

    def convolve(name, source, reads, size, **settings):
        kernel = net.constant(f"{name}_w", weights(64, size, size, reads))
        bias = net.constant(f"{name}_b", weights(64))
        made = net.tensor(name, [1, 32, 32, 64])
        return net.op(
            "CONV_2D",
            [source, kernel, bias],
            made,
            "Conv2DOptions",
            strideW=1,
            strideH=1,
            **settings,
        )

    x = net.tensor("x", [1, 32, 32, 3])
    stem = convolve("stem", x, 3, 1)
    margins = net.constant("margins", np.array([[0, 0], [7, 7], [7, 7], [0, 0]], np.int32))
    padded = net.op(
        "MIRROR_PAD", [stem, margins], net.tensor("mirror", [1, 46, 46, 64]), "MirrorPadOptions"
    )
    heavy = convolve("heavy", padded, 64, 15, padding=lite_models.schema.Padding.VALID)
    active = net.op("RELU", [heavy], net.tensor("act", [1, 32, 32, 64]))
    side = convolve("side", x, 3, 3)
    return net.save(
        path, [x], [net.op("ADD", [active, side], net.tensor("y", [1, 32, 32, 64]), "AddOptions")]
    )


@pytest.mark.parametrize("runtime", ["litert", "classic", "openvino"])
def test_a_delegate_hides_no_layer_of_a_tflite_model(im, tmp_path, runtime):
    chosen = library(runtime) if runtime == "classic" else runtime
    result = im.json("profile", lite_network(tmp_path / "m.tflite"), "--runtime", chosen, *SHORT)
    row = slowest(result)
    assert (row["name"], row["op"], row["fused"][0]) == ("heavy", "CONV_2D", "act")
    named = [name for stage in result["stages"] for name in stage["layers"]]
    assert sorted(named) == ["act", "heavy", "mirror", "side", "stem", "y"]
    if runtime != "openvino":
        assert named == ["stem", "side", "mirror", "heavy", "act", "y"]
        assert (row["device"], by_name(result)["mirror"]["device"]) == ("XNNPACK", "CPU")
        assert row["min_ms"] <= row["p90_ms"]
    check_totals(result)


def test_litert_gives_a_finalized_graph_with_edges(im, tmp_path):
    stages = im.json("graph", lite_network(tmp_path / "m.tflite"), "--finalized")["stages"]
    first_layer = {stage["name"]: stage["layers"][0] for stage in stages} | {None: "x"}
    edges = {s["layers"][0]: [first_layer[i["stage"]] for i in s["inputs"]] for s in stages}
    assert edges == {
        "stem": ["x"],
        "side": ["x"],
        "mirror": ["stem"],
        "heavy": ["mirror"],
        "y": ["heavy", "side"],
    }


def random_network(path, seed, named):
    """Returns the output channels of each convolution. They differ but for residual pairs."""
    rng = random.Random(seed)
    nodes, stored, channels, convolutions = [], {}, {"x": 16}, []

    def add(op, inputs, width, **attributes):
        name = f"t{len(nodes)}"
        nodes.append(node(op, inputs, [name], f"layer{len(nodes)}" if named else "", **attributes))
        channels[name] = width
        return name

    def keep(array):
        stored[f"w{len(stored)}"] = array
        return f"w{len(stored) - 1}"

    def convolve(source, width):
        kernel = keep(weights(width, channels[source], 1, 1, seed=len(nodes)))
        convolutions.append((len(nodes), channels[source], width))
        made = add("Conv", [source, kernel], width)
        if rng.random() < 0.6:
            scale = keep(np.abs(weights(width, seed=len(nodes))) + 1)
            made = add("BatchNormalization", [made, *[scale] * 4], width)
        return add(rng.choice(["Relu", "Sigmoid"]), [made], width) if rng.random() < 0.6 else made

    tensor = "x"
    for block in range(1, 7):
        left = convolve(tensor, 32 * block)
        if rng.random() < 0.5:
            right = convolve(convolve(tensor, 32 * block + 16), 32 * block)
            tensor = add("Relu", [add("Add", [left, right], 32 * block)], 32 * block)
        else:
            right = convolve(tensor, 32 * block + 16)
            tensor = add("Concat", [left, right], 64 * block + 16, axis=1)
    ports = [port("x", [1, 16, 4, 4])], [port(tensor, [1, channels[tensor], 4, 4])]
    models.save(path, nodes, *ports, stored)
    return convolutions


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("seed", range(2))
def test_each_convolution_is_traced_to_the_stage_of_its_size(im_plain, tmp_path, runtime, seed):
    model = tmp_path / "m.onnx"
    convolutions = random_network(model, seed, named=seed % 2)
    graph = im_plain.json("graph", model, "--finalized", "--runtime", runtime)
    names = [layer["name"] for layer in graph["layers"]]
    for position, reads, makes in convolutions:
        (stage,) = [stage for stage in graph["stages"] if names[position] in stage["layers"]]
        assert stage["op"] in {"Conv", "FusedConv", "Convolution"}
        assert (stage["inputs"][0]["shape"][1], stage["outputs"][0]["shape"][1]) == (reads, makes)
    assert sorted(name for stage in graph["stages"] for name in stage["layers"]) == sorted(names)


@pytest.mark.parametrize("runtime", ["onnxruntime@1.20.1", "openvino"])
def test_the_parts_of_a_layer_share_its_row(im_plain, tmp_path, runtime):
    nodes = [
        node("HardSwish", ["x"], ["a"], "swish"),
        node("LSTM", ["a", "w", "w"], ["", "y"], hidden_size=4),
    ]
    ports = [port("x", [3, 1, 4])], [port("y", [1, 1, 4])]
    model = models.save(tmp_path / "m.onnx", nodes, *ports, {"w": weights(1, 16, 4)}, opset=14)
    result = im_plain.json("profile", model, "--runtime", runtime, *SHORT)
    assert [row["name"] for row in result["layers"] if not row["conversion"]] == ["swish", "LSTM_1"]
    assert len(result["stages"]) > 2


def test_tiny_layers_add_up_with_the_rest_and_the_overhead(im, tmp_path):
    result = im.json("profile", models.tiny_steps(tmp_path / "m.onnx"), *SHORT)
    assert [row["name"] for row in result["layers"]] == [f"n{i}" for i in range(200)]
    assert result["iterations"] == 5
    check_totals(result)


def test_a_long_run_is_profiled_within_bounds(im_plain, tmp_path):
    result = im_plain.json(
        "profile", models.tiny_steps(tmp_path / "m.onnx", 8), "--iterations", 100000
    )
    assert result["iterations"] == 100000
    assert result["profiled_iterations"] + result["stalled_iterations"] == 40000 // 10
    assert result["total_ms"] <= result["profiled_latency_ms"]
    check_totals(result)


def branching(path, named=True, size=256):
    def branch(side):
        product = node("MatMul", ["x", f"{side}_w"], [side], f"{side}_product" if named else "")
        stored = [numpy_helper.from_array(weights(size, size, seed=len(side)), f"{side}_w")]
        return helper.make_graph([product], side, [], [port(side, [size, size])], stored)

    choice = node(
        "If", ["go"], ["y"], "choice", then_branch=branch("yes"), else_branch=branch("no")
    )
    inputs = [port("x", [size, size]), port("go", [], TensorProto.BOOL)]
    return models.save(path, [choice], inputs, [port("y", [size, size])])


@pytest.mark.parametrize(
    ("runtime", "named", "flag", "owner"),
    [
        ("onnxruntime", True, "true", "yes_product"),
        ("onnxruntime", True, "false", "no_product"),
        ("onnxruntime", False, "false", "choice"),
        ("openvino", True, "true", "choice"),
    ],
)
def test_a_branch_is_counted_once(im, tmp_path, runtime, named, flag, owner):
    model = branching(tmp_path / "m.onnx", named)
    result = im.json("profile", model, "--runtime", runtime, "--fill", f"go={flag}", *SHORT)
    assert {row["name"] for row in result["layers"] if not row["inserted"]} == {"choice", owner}
    assert result["total_ms"] <= result["profiled_latency_ms"] + 0.01
    assert result["model"]["macs"] == 256**3
    assert not named or {r["name"]: r["macs"] for r in result["layers"] if r["macs"]} == {
        owner: 256**3
    }
    check_totals(result)


def onnx_loop(path, turns):
    flags = [port(name, [], TensorProto.BOOL) for name in ["go", "again"]]
    body = helper.make_graph(
        [node("MatMul", ["a", "w"], ["b"], "product"), node("Identity", ["go"], ["again"], "on")],
        "body",
        [port("turn", [], TensorProto.INT64), flags[0], port("a", [8, 8])],
        [flags[1], port("b", [8, 8])],
    )
    loop = node("Loop", ["turns", "true", "x"], ["y"], "loop", body=body)
    stored = {"turns": np.int64(turns), "true": np.bool_(True), "w": np.eye(8, dtype="f")}
    return models.save(path, [loop], [port("x", [8, 8])], [port("y", [8, 8])], stored)


def test_a_loop_counts_its_body_once_per_turn(im, tmp_path):
    result = im.json("profile", onnx_loop(tmp_path / "m.onnx", 7), *SHORT)
    stage = next(stage for stage in result["stages"] if stage["name"] == "product")
    assert (stage["calls"], stage["parent"], stage["macs"]) == (7, 1, 7 * 8**3)
    assert by_name(result)["loop"]["macs"] == 0
    assert result["total_ms"] <= result["profiled_latency_ms"]


def test_a_loop_is_not_charged_with_the_profilers_cost(im, tmp_path):
    result = im.json("profile", control_flow(tmp_path / "m.tflite"), *SHORT)
    own = sum(row["time_ms"] for row in result["layers"] if row["name"] in {"loop", "branch"})
    longest = max(result["latency_ms"]["median"], result["latency_ms"]["mean"])
    assert own <= max(longest - (result["total_ms"] - own), 0) + 1e-6


def test_a_loop_that_fills_the_profiler_runs_under_it_once(im_plain, tmp_path):
    result = im_plain.json("profile", onnx_loop(tmp_path / "m.onnx", 25000), *SHORT)
    assert result["profiled_iterations"] == 1 and "without a warm-up" in " ".join(result["notes"])
    assert by_name(result)["product"]["macs"] == 25000 * 8**3
    check_totals(result)


def test_a_branch_that_few_inputs_take_keeps_its_row(im, tmp_path):
    (tmp_path / "go").mkdir()
    for i in range(4):
        np.save(tmp_path / "go" / f"{i}.npy", np.bool_(i == 2))
    flags = ["--input", "go=go", "--iterations", 12, "--warmup", 4, "--threads", 1]
    result = im.json("profile", branching(tmp_path / "m.onnx"), *flags)
    rare = by_name(result)["yes_product"]
    assert rare["median_ms"] == 0 < rare["time_ms"] and rare["macs"] == 256**3 // 4
    assert "The work varies" in " ".join(result["notes"])
    check_totals(result)


@pytest.mark.parametrize(
    ("runtime", "quantized"), [("onnxruntime", True), ("openvino", True), ("onnxruntime", False)]
)
def test_a_quantized_layer_that_runs_in_f32_is_a_finding(im, tmp_path, runtime, quantized):
    """Only the weights are quantized, so no integer kernel can take the convolution."""
    nodes = [node("Conv", ["x", "w"], ["y"], "conv")]
    stored = {"w": weights(64, 64, 5, 5)}
    if quantized:
        nodes.insert(0, node("DequantizeLinear", ["q", "scale"], ["w"], "unpack"))
        stored = {"q": (stored["w"] * 400).astype(np.int8), "scale": np.float32(0.01)}
    ports = [port("x", [1, 64, 20, 20])], [port("y", [1, 64, 16, 16])]
    model = models.save(tmp_path / "m.onnx", nodes, *ports, stored)
    result = im.json("profile", model, "--runtime", runtime, "--precision", "f32", *SHORT)
    found = [f for f in result["findings"] if f["code"] == "precision_fallback"]
    assert by_name(result)["conv"]["precision"] == "f32"
    assert [f["layers"] for f in found] == [["conv"]] * quantized
    assert all("in f32, although the model is quantized" in f["message"] for f in found)


def test_a_tflite_loop_keeps_its_name_on_openvino(im, tmp_path):
    main = Subgraph()
    condition, body = Subgraph(main), Subgraph(main)
    indices = {"condSubgraphIndex": condition.index, "bodySubgraphIndex": body.index}
    operands = [np.int32([0]), main.input("x", [2, 4])]
    count, x = main.add("WHILE", "loop", operands, "While", count=2, **indices)
    main.graph.tensors[count].type = main.graph.tensors[main.operand([0])].type
    main.outputs(main.add("FULLY_CONNECTED", "head", [x, weights(3, 4)], "FullyConnected"))
    count, _ = condition.input("i", [1], "int32"), condition.input("state", [2, 4])
    condition.outputs(condition.add("LESS", "more", [count, [5]], kind="bool"))
    count, x = body.input("i", [1], "int32"), body.input("state", [2, 4])
    body.outputs(body.add("ADD", "next", [count, [1]], "Add", "int32"), body.add("TANH", "t", [x]))
    result = im.json("profile", main.write(tmp_path / "m.tflite"), "--runtime", "openvino", *SHORT)
    assert [row["name"] for row in result["layers"] if not row["conversion"]] == ["loop", "head"]


def test_litert_counts_bodies_once(im, tmp_path):
    result = im.json("profile", control_flow(tmp_path / "m.tflite"), *SHORT)
    calls = {s["layers"][0]: s["calls"] for s in result["stages"] if s["layers"]}
    assert calls == {"loop": 1, "more": 6, "next": 5, "step": 5, "done": 1, "branch": 1, "head": 1}
    assert result["total_ms"] <= result["profiled_latency_ms"] + 0.02
    check_totals(result)


@pytest.mark.parametrize("runtime", [*RUNTIMES, "onnxruntime@1.20.1"])
def test_awkward_names_survive_and_stay_text(im, tmp_path, runtime):
    names = ['=a"b,c\\d\n<e>\x1b[31m', "007", "1,2"]
    nodes = [
        node("MatMul", ["x", "w"], ["a"], names[0]),
        node("Softmax", ["a"], ["b"], names[1], axis=0),
        node("MatMul", ["b", "w"], ["y"], names[2]),
    ]
    ports = [port("x", [8, 8])], [port("y", [8, 8])]
    model = models.save(tmp_path / "m.onnx", nodes, *ports, {"w": weights(8, 8)})
    outputs = ["-o", "p.json", "-o", "p.csv", "-o", "p.svg", "-o", "p.graph.svg"]
    outputs += ["-o", "p.trace.json"]
    table = im("profile", model, "--runtime", runtime, *SHORT, *outputs).stdout
    result = json.loads((tmp_path / "p.json").read_text())
    assert {name for stage in result["stages"] for name in stage["layers"]} == set(names)
    assert "\x1b" not in table
    assert ',"\'=a""b,c' in (tmp_path / "p.csv").read_text()
    for name in "p.svg", "p.graph.svg":
        assert ET.parse(tmp_path / name).getroot().tag.endswith("svg")


def test_every_format_tells_the_same(im, tmp_path):
    files = ["p.json", "p.csv", "p.md", "p.trace.json", "p.svg", "p.html", "p.xlsx"]
    outputs = [word for name in files for word in ["-o", name]]
    table = im("profile", conv_relu_pool(tmp_path / "m.onnx"), *SHORT, *outputs).stdout
    text = {name: (tmp_path / name).read_text() for name in files[:-1]}
    result = json.loads(text["p.json"])
    times = {row["name"]: row["time_ms"] for row in result["layers"]}
    rows = csv.DictReader(io.StringIO(text["p.csv"]))
    assert {row["name"]: float(row["time_ms"]) for row in rows} == pytest.approx(times)
    events = json.loads(text["p.trace.json"])["traceEvents"]
    slices = {e["name"]: e["dur"] / 1000 for e in events if e.get("cat") == "layer"}
    assert slices == pytest.approx(times, abs=1e-6)
    for shown in table, text["p.md"]:
        assert re.search(r"conv1.*Conv.*%.*relu1", shown)
        assert all(word in shown for word in ["Layer sum", "Unattributed", "overhead", "Latency"])
    assert "conv1" in text["p.html"] and "conv1" in text["p.svg"]
    book = openpyxl.load_workbook(tmp_path / "p.xlsx")
    assert any("conv1" in row for sheet in book for row in sheet.values)
    assert result["command"].startswith("infermeter profile ")


@pytest.mark.parametrize(
    ("flags", "key", "order"),
    [
        (["--by", "stage"], "stages", lambda rows: rows),
        (["--sort", "name"], "layers", lambda rows: sorted(rows, key=lambda r: r["name"])),
        (["--top", 2], "layers", lambda rows: sorted(rows, key=lambda r: -r["time_ms"])[:2]),
        (["--by", "op"], "operators", lambda rows: sorted(rows, key=lambda r: -r["time_ms"])),
    ],
)
def test_rows_are_chosen_and_sorted(im_plain, tmp_path, flags, key, order):
    model = conv_relu_pool(tmp_path / "m.onnx")
    shown = im_plain("profile", model, *SHORT, *flags, "--format", "csv", "-o", "p.json").stdout
    expected = order(json.loads((tmp_path / "p.json").read_text())[key])
    assert [row["op"] for row in csv.DictReader(io.StringIO(shown))] == [r["op"] for r in expected]


@pytest.mark.parametrize("length", [1, 30])
def test_the_table_fits_a_terminal_and_names_come_before_bars(im, tmp_path, length):
    model = conv_relu_pool(tmp_path / "m.onnx", ["conv" * length, "relu" * length, "pool"])
    shown = on_terminal(im, "profile", model, *SHORT, "--top", 3, "-q", env={"NO_COLOR": "1"})
    assert "also shows" in shown and ("█" in shown) == (length == 1)
    assert "conv" * min(length, 3) + " " in shown
    assert max(len(line) for line in shown[shown.index("m on onnx") :].splitlines()) <= 100


@pytest.mark.parametrize(
    "flags", [["--device", "HETERO:CPU"], ["--device", "AUTO:CPU"], ["--requests", 2]]
)
def test_meta_devices_and_parallel_requests(im, tmp_path, flags):
    model = conv_relu_pool(tmp_path / "m.onnx")
    result = im.json("profile", model, "--runtime", "openvino", *SHORT, *flags)
    assert by_name(result)["conv1"]["time_ms"] > 0
    assert result["traced_share"] == 1 and result["limit_ms"] > 0
    check_totals(result)


def test_behind_batch_the_rows_are_those_of_a_whole_batch(im, tmp_path):
    model = conv_relu_pool(tmp_path / "m.onnx")
    flags = ["--runtime", "openvino", "--device", "BATCH:CPU(4)", "--iterations", 8, "--warmup", 4]
    row = by_name(im.json("profile", model, *flags))["conv1"]
    assert row["time_ms"] > 0 and row["macs"] == 4 * 32 * 16 * 9 * 64 * 64
    element_bytes = {"f32": 4, "bf16": 2}[row["precision"]]
    assert row["bytes"] == element_bytes * (4 * (16 + 32) * 64 * 64 + 32 * 16 * 9)


def test_a_runtime_without_a_profiler_is_an_error(im, tmp_path):
    model, runtime = scripted.model(tmp_path / "m.onnx"), scripted.runtime(tmp_path)
    (tmp_path / "kept.csv").write_text("old")
    done = im(
        "profile",
        model,
        "--runtime",
        runtime,
        *SHORT,
        "--format",
        "json",
        "-o",
        "kept.csv",
        status=1,
    )
    assert "profil" in done.stderr
    assert json.loads(done.stdout)["status"] == "failed"
    assert (tmp_path / "kept.csv").read_text() == "old"


CNNS = [
    (n, r)
    for n, r in CASES
    if not re.search("lstm|silero|movie|ad01|gesture|blur|alexnet|resnet50", n)
]
CNNS += sorted({(name, "litert") for name, _ in CNNS if name.endswith(".tflite")} - set(CNNS))


@pytest.mark.parametrize(("name", "runtime"), CNNS or [(None, None)])
def test_public_networks_are_traced(im_plain, corpus, name, runtime):
    flags = ["--runtime", runtime, "--iterations", 1, "--warmup", 1, *FLAGS.get(name, [])]
    result = im_plain.json("profile", corpus / name, *flags)
    unexplained = [s["name"] for s in result["stages"] if s["inserted"] and not s["conversion"]]
    assert len(unexplained) <= len(result["stages"]) // 20
    assert sum(row["macs"] or 0 for row in result["layers"]) == result["model"]["macs"]
    check_totals(result)


def capture(release, model, folder):
    with Worker(release, folder) as worker:
        worker.load(model, profile=1, finalize=1)
        worker.feed({p["input"]: np.ones(json.loads(p["shape"]), p["type"]) for p in worker.inputs})
        worker.ask("RUN", iterations=2 if release.startswith("litert") else 3)
        (answer, times), (_, graph) = worker.ask("PROFILE"), worker.ask("FINALIZED")
    seed = folder / f"seed-{release}-{model.name}"
    graph = b"" if release.startswith("litert") else graph
    seed.write_bytes(
        b"\n@@@@\n".join([model.read_bytes(), graph, dict(answer)["kind"].encode(), times])
    )
    return seed


def test_damaged_captures_never_crash(tmp_path):
    steps = models.tiny_steps(tmp_path / "steps.onnx", 4)
    seeds = [
        capture("onnxruntime@1.20.1", steps, tmp_path),
        capture("onnxruntime@1.20.1", branching(tmp_path / "if.onnx", size=2), tmp_path),
        capture("openvino@2024.6.0", steps, tmp_path),
        capture("litert@2.4.1", lite_models.chain(tmp_path / "m.tflite", 2, 2), tmp_path),
    ]
    fuzz("profile", seeds, runs=600)
