"""Broken and hostile ONNX files get a clear error, and weights are never read."""

import random
import re

import numpy as np
import onnx
import onnx_cases
import onnx_flow as flow
import onnx_nonsense
import pytest
from harness import fuzz
from models import node, port
from onnx import TensorProto
from onnx_flow import call, function, graph, model, ones
from onnx_wire import field, write_large_model

X = [port("x", [2, 4])]


def relu(source, result, name=""):
    return node("Relu", [source], [result], name)


def with_weight(**fields):
    proto = model([node("Add", ["x", "w"], ["y"])], X)
    proto.graph.initializer.append(TensorProto(name="w", data_type=TensorProto.FLOAT, **fields))
    return proto


def external(location):
    entry = onnx.StringStringEntryProto(key="location", value=location)
    return with_weight(dims=[4], data_location=TensorProto.EXTERNAL, external_data=[entry])


def doubling_functions(depth):
    """A few kilobytes that stand for 2^depth layers."""
    levels = [function("F0", ["a"], [relu("a", "out")])]
    for i in range(depth):
        calls = [call(f"F{i}", ["a"], "b"), call(f"F{i}", ["b"], "out")]
        levels.append(function(f"F{i + 1}", ["a"], calls))
    return model([call(f"F{depth}", ["x"], "y")], X, functions=levels)


def nested_conditions(depth):
    """As bytes, because protobuf's own writer refuses such a depth."""
    inner = graph([], [], ["x"]).SerializeToString()
    for _ in range(depth):
        attribute = field(1, b"then_branch") + field(6, inner)
        inner = field(1, node("If", ["x"], ["y"]).SerializeToString() + field(5, attribute))
    return model([], X).SerializeToString() + field(7, inner)


def many_layers(count):
    return model([], X).SerializeToString() + field(7, field(1, field(4, b"A")) * count)


BROKEN = {
    "cycle": (model([relu("y", "a", "first"), relu("a", "y")], X), "cycle: layer 'first'"),
    "own input": (model([relu("y", "y")], X), "cycle"),
    "cycle through a subgraph": (
        model([node("If", ["x"], ["y"], then_branch=graph([relu("y", "t")], [], ["t"]))], X),
        "cycle",
    ),
    "dangling input": (model([relu("lost", "y", "r")], X), "layer 'r' reads tensor 'lost'"),
    "dangling output": (model([relu("x", "a")], X), "nothing produces the output 'y'"),
    "written twice": (model([relu("x", "y"), relu("x", "y")], X), "both write tensor 'y'"),
    "written weight": (model([relu("x", "y")], X, y=ones(1)), "which is a weight"),
    "written input": (model([node("Constant", [], ["x"], value_int=1)], X, ["x"]), "the input 'x'"),
    "huge input": (model([relu("x", "y")], [port("x", [2**40, 2**40])]), "overflow"),
    "huge weight": (with_weight(dims=[2**62, 4]), "overflow"),
    "huge result": (model([node("Tile", ["x", "n"], ["y"])], X, n=[2**62, 1]), "overflow"),
    "negative dimension": (with_weight(dims=[-4]), "negative dimension -4"),
    "too many dimensions": (model([relu("x", "y")], [port("x", [1] * 13)]), "limit of 12 dim"),
    "short weight": (with_weight(dims=[2, 4], raw_data=b"1234"), "holds 4 bytes"),
    "path above": (external("../secret"), "leaves the model's folder"),
    "path through": (external("a/../../secret"), "leaves the model's folder"),
    "absolute path": (external("/etc/passwd"), "leaves the model's folder"),
    "Windows path": (external("..\\secret"), "leaves the model's folder"),
    "no path": (external(""), "names no file"),
    "no branch": (model([node("If", ["x"], ["y"])], X), "no subgraph"),
    "no such axis": (model([node("Concat", ["x"], ["y"], axis=2)], X), "no axis 2"),
    "bad product": (model([node("MatMul", ["x", "x"], ["y"])], X), "4 against 2"),
    "bad reshape": (model([node("Reshape", ["x", "s"], ["y"])], X, s=[3, -1]), "8 elements"),
    "recursion": (
        model(
            [call("F", ["x"], "y")], X, functions=[function("F", ["a"], [call("F", ["a"], "out")])]
        ),
        "contains itself",
    ),
    "deep nesting": (nested_conditions(1000), "limit of 64"),
}


def write(im, content):
    as_bytes = content if isinstance(content, bytes) else content.SerializeToString()
    (im.folder / "model.onnx").write_bytes(as_bytes)
    return "model.onnx"


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_model_is_refused_with_the_cause(im, fault):
    content, cause = BROKEN[fault]
    done = im("graph", write(im, content), status=1)
    assert done.stdout == "" and cause in done.stderr and "model.onnx" in done.stderr


def test_a_file_cut_anywhere_is_refused(im_plain):
    proto = flow.scan()
    del proto.opset_import[1:]
    whole = proto.SerializeToString()
    for size in [*range(0, len(whole), 7), *range(len(whole) - 8, len(whole))]:
        message = im_plain("graph", write(im_plain, whole[:size]), status=1).stderr
        assert ("cut short" if size else "is empty") in message, size


def test_loops_within_loops_end(im_plain):
    """Following them all would take 10,000^20 turns."""
    nodes = [node("Concat", ["s", "s"], ["t"], axis=0)]
    for _ in range(20):
        body = flow.loop_body(nodes, ["go", "t"])
        nodes = [node("Loop", ["n", "", "s"], ["t"], body=body)]
    proto = model(nodes, [port("s", [0, 4])], ["t"], n=np.int64(10_000))
    assert im_plain.json("graph", write(im_plain, proto))["macs"] == 0


def test_a_long_chain_in_reverse_order_is_sorted(im_plain):
    nodes = [relu(f"t{i}", f"t{i + 1}") for i in reversed(range(20_000))]
    path = write(im_plain, model(nodes, [port("t0", [3])], ["t20000"]))
    layers = im_plain.json("graph", path)["layers"]
    assert [layer["outputs"][0]["name"] for layer in layers] == [f"t{i + 1}" for i in range(20_000)]


def test_macs_that_overflow_are_unknown(im):
    proto = model([node("MatMul", ["x", "x"], ["y"])], [port("x", [2**27, 2**27])])
    assert im.json("graph", write(im, proto))["macs"] is None


@pytest.mark.parametrize("as_constants", [False, True], ids=["initializers", "constants"])
def test_weights_are_never_read(im_plain, as_constants):
    path, usage = im_plain.folder / "large.onnx", im_plain.folder / "usage"
    write_large_model(path, 500, 1024, as_constants)
    program, im_plain.path = im_plain.path, "/usr/bin/time"
    graph = im_plain.json("-f", "%M", "-o", usage, program, "graph", path)
    assert graph["parameters"] == 500 * 1024 * 1024
    assert int(usage.read_text()) < 50_000


def test_mutated_files_do_no_harm(tmp_path):
    seeds = [flow.condition(), flow.counted_loop(5), flow.growing_loop(), flow.scan()]
    seeds += [flow.functions(), flow.unknown_operator(), external("data")]
    for maker in onnx_cases.MAKERS:
        maker(case := onnx_cases.Case(random.Random(1), ""))
        seeds.append(onnx_cases.build([case]))
    for i, seed in enumerate(seeds):
        onnx.save(seed, tmp_path / f"{i}.onnx")
    fuzz("onnx", sorted(tmp_path.glob("*.onnx")), runs=5000)


def test_operators_with_nonsense_inputs_and_attributes_do_no_harm(im):
    for seed in range(3):
        done = im("graph", write(im, onnx_nonsense.build(seed, rounds=5)), status=1)
        # The file was read, so every layer met its rule.
        assert re.search("cannot take its inputs|in layer", done.stderr)
