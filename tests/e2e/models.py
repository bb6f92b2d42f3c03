"""Small ONNX models for tests. IR 8 and opset 13 load in every supported runtime release."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

node = helper.make_node


def port(name, shape, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def save(path, nodes, inputs, outputs, weights=None, opset=13, **options):
    """`weights` maps names to arrays; `options` go to onnx.save."""
    stored = [numpy_helper.from_array(np.asarray(v), k) for k, v in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, stored)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)])
    onnx.save(model, str(path), **options)
    return path


def relu(path, shape=(1, 8)):
    return save(path, [node("Relu", ["x"], ["y"], "relu")], [port("x", shape)], [port("y", shape)])


def chain(path, blocks, batch=1):
    """Conv and Relu, 10 to 20 us a block. They share weights, so work grows with `blocks` alone."""
    # An orthogonal centre tap and a small bias keep values away from denormals and overflow.
    rng = np.random.default_rng(0)
    kernel = rng.normal(0, 0.01, (16, 16, 3, 3))
    kernel[:, :, 1, 1] += np.linalg.qr(rng.normal(size=(16, 16)))[0]
    weights = {"w": kernel.astype(np.float32), "b": np.full(16, 0.1, np.float32)}
    nodes = []
    for i in range(blocks):
        nodes.append(node("Conv", [f"x{i}", "w", "b"], [f"c{i}"], f"conv{i}", pads=[1] * 4))
        nodes.append(node("Relu", [f"c{i}"], [f"x{i + 1}"], f"relu{i}"))
    shape = [batch, 16, 16, 16]
    return save(path, nodes, [port("x0", shape)], [port(f"x{blocks}", shape)], weights)


def tiny_steps(path, count=200):
    """Abs and Sin in turns on 16 floats: next to no work in each layer."""
    nodes = [node(["Abs", "Sin"][i % 2], [f"t{i}"], [f"t{i + 1}"], f"n{i}") for i in range(count)]
    return save(path, nodes, [port("t0", [16])], [port(f"t{count}", [16])])
