"""Well-formed ONNX files that use every operator wrongly: any inputs, any numbers."""

import random

import numpy as np
import onnx_flow as flow
from models import node, port
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

EXTREMES = [-(2**63), -(2**63) + 0x5EED, -(2**31), -13, 12, 13, 2**31 - 1, 2**32, 2**62, 2**63 - 1]
REALS = [0, -1, 0.5, 1, 2, 1e30, float("inf"), float("nan")]
TEXTS = ["SAME_UPPER", "SAME_LOWER", "VALID", "bidirectional", "not_larger", "i...,...j->j..."]


def integer(rng):
    return rng.choice(EXTREMES) if rng.random() < 0.2 else rng.randint(-2, 4)


def several(rng, make):
    return [make(rng) for _ in range(rng.choice([1, 1, 2, 2, 3, 4, 4, 8, 12, 13, 130]))]


def real(rng):
    return float(rng.choice(REALS))


def attribute(rng, kind, names):
    if kind == AttributeProto.GRAPH:
        inputs = [port(f"p{i}", None) for i in range(rng.randint(0, 4))]
        return flow.graph([], inputs, rng.choices([*names[-3:], *(p.name for p in inputs)], k=3))
    return {
        AttributeProto.INTS: lambda: several(rng, integer),
        AttributeProto.FLOAT: lambda: real(rng),
        AttributeProto.FLOATS: lambda: several(rng, real),
        AttributeProto.STRING: lambda: rng.choice(TEXTS),
        AttributeProto.TENSOR: lambda: numpy_helper.from_array(np.array(several(rng, integer))),
    }.get(kind, lambda: integer(rng))()


def sources(rng):
    def shape():
        sizes = [
            rng.choice([None, 0, 1, 1, 2, 3, 4, 4])
            for _ in range(rng.choice([0, 1, 2, 3, 3, 4, 4, 5, 12]))
        ]
        if sizes and len(sizes) < 6 and rng.random() < 0.2:
            sizes[rng.randrange(len(sizes))] = 2**46
        return sizes

    kinds = [TensorProto.FLOAT, TensorProto.UINT8]
    inputs = [port(f"x{i}", shape() if i else None, rng.choice(kinds)) for i in range(60)]
    weights = {f"i{i}": np.array(several(rng, integer)) for i in range(30)}
    weights |= {f"s{i}": np.int64(integer(rng)) for i in range(15)}
    weights |= {f"r{i}": np.float32(several(rng, real)) for i in range(10)}
    return inputs, weights


def build(seed, rounds):
    rng = random.Random(seed)
    inputs, weights = sources(rng)
    given = [*(p.name for p in inputs), *weights]
    names, nodes = list(given), []
    schemas = sorted(get_all_operator_schema(), key=lambda s: (s.domain, s.name, s.since_version))
    latest = {(s.domain, s.name): s for s in schemas}
    for schema in rng.sample(list(latest.values()) * rounds, len(latest) * rounds):
        count = rng.randint(0, len(schema.inputs) + 2)
        edges = [
            rng.choice(rng.choice([given] * 6 + [names[-20:]] * 2 + [[""]])) for _ in range(count)
        ]
        outputs = [
            f"t{len(nodes)}.{i}" if rng.random() < 0.9 else ""
            for i in range(rng.choice([0, 1, 1, 1, 2, 4]))
        ]
        layer = node(schema.name, edges, outputs, domain=schema.domain)
        for name, declared in sorted(schema.attributes.items()):
            if rng.random() < 0.6:
                kind = int(declared.type) if rng.random() < 0.9 else rng.randint(1, 7)
                layer.attribute.append(helper.make_attribute(name, attribute(rng, kind, names)))
        nodes.append(layer)
        names += filter(None, outputs)
    return flow.model(nodes, inputs, [], opset=rng.choice([1, 6, 8, 13, 23]), **weights)
