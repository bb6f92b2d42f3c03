"""Small ONNX models with subgraphs, functions and operators that nobody knows."""

import numpy as np
import onnx
from models import node, port
from onnx import TensorProto, helper, numpy_helper

BOOL, INT64 = TensorProto.BOOL, TensorProto.INT64


def ones(*shape, kind="float32"):
    return np.ones(shape, kind)


def graph(nodes, inputs, outputs, **weights):
    """An output may be just a name, and then has no stated type or shape."""
    outputs = [onnx.ValueInfoProto(name=o) if isinstance(o, str) else o for o in outputs]
    stored = [numpy_helper.from_array(np.asarray(v), k) for k, v in weights.items()]
    return helper.make_graph(nodes, "test", inputs, outputs, stored)


def versions(opset=17):
    domains = {"": opset, "com.microsoft": 1, "custom": 1}
    return [helper.make_opsetid(*pair) for pair in domains.items()]


def model(nodes, inputs, outputs=("y",), functions=(), opset=17, **weights):
    main = graph(nodes, inputs, outputs, **weights)
    return helper.make_model(
        main, ir_version=10, opset_imports=versions(opset), functions=functions
    )


def function(name, inputs, nodes, **options):
    return helper.make_function("custom", name, inputs, ["out"], nodes, versions(), **options)


def call(name, inputs, output, **attributes):
    return node(name, inputs, [output], domain="custom", **attributes)


def condition(known=None, widths=(3, 5)):
    """Multiplies x, [2, 4], by a matrix of the first width if c holds, and else of the second."""
    branches = {
        f"{name}_branch": graph(
            [node("MatMul", ["x", name], [f"{name}_y"])],
            [],
            [f"{name}_y"],
            **{name: ones(4, width)},
        )
        for name, width in zip(("then", "else"), widths, strict=True)
    }
    nodes, x = [node("If", ["c"], ["y"], **branches)], port("x", [2, 4])
    if known is None:
        return model(nodes, [x, port("c", [], BOOL)])
    return model(nodes, [x], c=np.array(known))


def loop_body(nodes, outputs):
    return graph(nodes, [port("i", [], INT64), port("go", [], BOOL), port("s", None)], outputs)


def counted_loop(turns):
    """Multiplies x, [2, 4], by one matrix again and again; `turns` may be left to an input."""
    nodes = [
        node("MatMul", ["s", "w"], ["t"]),
        node("Relu", ["t"], ["u"]),
        node("Identity", ["go"], ["on"]),
    ]
    loop = node("Loop", ["n", "", "x"], ["y", "all"], body=loop_body(nodes, ["on", "t", "u"]))
    inputs = [port("x", [2, 4]), *([port("n", [], INT64)] if turns is None else [])]
    limit = {} if turns is None else {"n": np.int64(turns)}
    return model([loop], inputs, ["y", "all"], w=ones(4, 4), **limit)


def growing_loop():
    """While i < 3: multiplies the state by a matrix, and appends the product to it."""
    nodes = [
        node("MatMul", ["s", "w"], ["t"]),
        node("Concat", ["s", "t"], ["both"], axis=0),
        node("Less", ["i", "last"], ["on"]),
    ]
    loop = node("Loop", ["", "start", "x"], ["y"], body=loop_body(nodes, ["on", "both"]))
    return model([loop], [port("x", [1, 4])], w=ones(4, 4), last=np.int64(3), start=np.array(True))


def scan():
    nodes = [node("MatMul", ["row", "w"], ["t"]), node("Add", ["s", "t"], ["sum"])]
    body = graph(nodes, [port("s", None), port("row", None)], ["sum", "t"])
    axes = {"scan_input_axes": [1], "scan_output_axes": [-1]}
    layer = node("Scan", ["first", "x"], ["y", "all"], body=body, num_scan_inputs=1, **axes)
    return model([layer], [port("first", [2, 3]), port("x", [2, 7, 4])], ["y", "all"], w=ones(4, 3))


def functions():
    """One function with a weight of its own, called twice: with its default stride and with 3."""
    convolution = node("Conv", ["image", "w"], ["c"])
    convolution.attribute.append(helper.make_attribute_ref("strides", onnx.AttributeProto.INTS))
    nodes = [
        node("Constant", [], ["w"], value=numpy_helper.from_array(ones(2, 2, 1))),
        convolution,
        node("Reshape", ["c", "shape"], ["out"]),
    ]
    block = function(
        "Block", ["image", "shape"], nodes, attribute_protos=[helper.make_attribute("strides", [2])]
    )
    calls = [call("Block", ["x", "same"], "h"), call("Block", ["h", "same"], "y", strides=[3])]
    return model(calls, [port("x", [1, 2, 12])], functions=[block], same=np.array([0, 0, -1]))


def unknown_operator():
    nodes = [
        node("MatMul", ["x", "w"], ["h"]),
        call("Mystery", ["h"], "m"),
        node("Relu", ["m"], ["y"]),
    ]
    return model(nodes, [port("x", [2, 4])], w=ones(4, 3))
