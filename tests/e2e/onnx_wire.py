"""Writes ONNX files field by field, for those too large or too odd for the onnx package."""

import os

from models import node, port
from onnx import TensorProto, helper


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content, to_follow=0):
    """A message or text field, whose last `to_follow` bytes the caller writes after it."""
    return varint(number << 3 | 2) + varint(len(content) + to_follow) + content


def weight_header(name, width, as_constant):
    """A square float32 weight as a field of a graph, up to where its values start."""
    size = 4 * width * width
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[width, width])
    header = tensor.SerializeToString() + field(9, b"", size)
    if not as_constant:
        return field(5, header, size)
    attribute = field(1, b"value") + field(5, header, size)
    return field(
        1, node("Constant", [], [name]).SerializeToString() + field(5, attribute, size), size
    )


def write_large_model(path, count, width, as_constants=False, filled=False):
    """A chain of matrix products. Unless `filled`, the weights are holes that take no disk."""
    size = 4 * width * width
    nodes = [node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"], f"layer{i}") for i in range(count)]
    graph = helper.make_graph(nodes, "large", [port("x0", [1, width])], [port(f"x{count}", None)])
    headers = [weight_header(f"w{i}", width, as_constants) for i in range(count)]
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    model.ClearField("graph")
    with open(path, "wb") as file:
        file.write(model.SerializeToString())
        file.write(field(7, graph.SerializeToString(), sum(map(len, headers)) + count * size))
        for header in headers:
            file.write(header)
            if filled:
                file.write(os.urandom(4096).ljust(size, b"\1")[:size])
            else:
                file.seek(size, os.SEEK_CUR)
        file.truncate()
