"""TFLite models with several subgraphs, whose shapes are left for inference to find."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from lite_models import Builder

SAME, VALID, RELU = 0, 1, 1


class Subgraph(Builder):
    """Tensors are numbers; an array or a list given as an input becomes a constant."""

    def __init__(self, main=None):
        super().__init__()
        self.graph.inputs, self.graph.outputs = [], []
        if main:
            self.model = main.model
            self.model.subgraphs.append(self.graph)
        self.index = len(self.model.subgraphs) - 1

    def input(self, name, shape, kind="float32", **fields):
        self.graph.inputs.append(self.tensor(name, shape, kind, **fields))
        return self.graph.inputs[-1]

    def operand(self, value):
        if isinstance(value, int):
            return value
        array = np.int32(value) if isinstance(value, list) else value
        return self.constant(f"constant{len(self.model.buffers)}", array)

    def add(self, op, name, inputs, options=None, kind="float32", count=1, **settings):
        operands = [self.operand(value) for value in inputs]
        outputs = [self.tensor(name + "'" * i, [], kind) for i in range(count)]
        self.op(op, operands, outputs[0], options and f"{options}Options", **settings)
        self.graph.operators[-1].outputs = outputs
        code = self.model.operatorCodes[-1]
        # LiteRT has no first version of this one.
        code.version = 2 if code.builtinCode == schema.BuiltinOperator.BROADCAST_TO else 1
        return outputs[0] if count == 1 else outputs

    def outputs(self, *tensors):
        self.graph.outputs = list(tensors)

    def output_everything(self):
        self.outputs(*(i for operator in self.graph.operators for i in operator.outputs))

    def write(self, path, signature=None):
        return self.save(path, self.graph.inputs, self.graph.outputs, signature)


def weights(*shape):
    return np.full(shape, 0.01, np.float32)
