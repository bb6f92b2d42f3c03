"""What the onnx package and ONNX Runtime say about a model's shapes, to hold `graph` against."""

from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


def shapes_of_run(model, feeds):
    """The type and shape of each tensor of the main graph in a real run, by name."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    del model.graph.output[:]
    del model.graph.value_info[:]
    names = [name for node in model.graph.node for name in node.output if name]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return {
        name: (value.dtype.name, list(value.shape))
        for name, value in zip(names, session.run(names, feeds), strict=True)
        if isinstance(value, np.ndarray)
    }


def shapes_of_inference(model, feeds=None):
    """By onnx.shape_inference, for the shapes of `feeds`. An open dimension is None."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    if feeds:
        strip_shapes(model)
    for port in model.graph.input:
        if port.name in (feeds or {}):
            kind = port.type.tensor_type.elem_type
            port.type.CopyFrom(helper.make_tensor_type_proto(kind, feeds[port.name].shape))
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    return {
        port.name: (None, [open_or_fixed(d) for d in port.type.tensor_type.shape.dim])
        for port in [*graph.value_info, *graph.output]
        if port.type.tensor_type.HasField("shape")
    }


def open_or_fixed(dim):
    return dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None


def strip_shapes(model):
    """Leaves only the inputs' shapes, so that all others must be worked out."""
    del model.graph.value_info[:]
    for port in model.graph.output:
        port.ClearField("type")
    return model


def with_weights(model, values):
    """Turns those inputs into weights."""
    kept = [port for port in model.graph.input if port.name not in values]
    del model.graph.input[:]
    model.graph.input.extend(kept)
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in values.items())
    return model


def corpus_feeds(truth):
    """The name and inputs of each public ONNX model that ONNX Runtime runs."""
    for name, facts in truth["models"].items():
        runs = any(
            v.get("runs") for k, v in facts.get("runtimes", {}).items() if "onnxruntime" in k
        )
        if facts["format"] == "onnx" and runs:
            given = facts.get("run_inputs", {})
            yield name, {p["name"]: feed(p, given.get(p["name"], {})) for p in facts["inputs"]}


def feed(port, given):
    shape = [dim if isinstance(dim, int) and dim > 0 else 1 for dim in port["shape"]]
    return np.full(given.get("shape", shape), given.get("fill", 0), port["type"])


def token_feeds(batch, length):
    names = ("input_ids", "attention_mask", "token_type_ids")
    return {name: np.ones((batch, length), "int64") for name in names}


def shape_option(feeds):
    return ",".join(f"{name}{list(value.shape)}" for name, value in feeds.items()).replace(" ", "")


def tensors(graph):
    return {port["name"]: port for layer in graph["layers"] for port in layer["outputs"] if port}


def fits(ours, theirs):
    return len(ours) == len(theirs) and all(
        a is None or b is None or a == b for a, b in zip(ours, theirs, strict=True)
    )


@dataclass
class Score:
    checked: int = 0
    unknown: list = field(default_factory=list)
    wrong: list = field(default_factory=list)

    def add(self, graph, expected, label=""):
        """`graph` is the JSON of `infermeter graph`; `expected` maps names to (type, shape)."""
        for name, port in tensors(graph).items():
            if name not in expected:
                continue
            kind, shape = expected[name]
            ours = port["shape"]
            self.checked += 1
            mistyped = kind and port["type"] and kind != port["type"]
            if mistyped or (ours is not None and not fits(ours, shape)):
                self.wrong.append((label, name, port["type"], ours, kind, shape))
            elif ours is None or ours.count(None) > shape.count(None):
                self.unknown.append((label, name))
        return self
