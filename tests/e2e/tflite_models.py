"""Writes TFLite models with LiteRT's own schema."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

TYPES = {"float32": 0, "int32": 2, "int64": 4, "bool": 6}
SAME, VALID, RELU = 0, 1, 1


class Model:
    def __init__(self):
        self.model = schema.ModelT()
        self.model.version = 3
        self.model.buffers = [schema.BufferT()]
        self.model.operatorCodes = []
        self.model.subgraphs = []

    def subgraph(self):
        return Subgraph(self.model)

    def save(self, path):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        path.write_bytes(builder.Output())
        return path


class Subgraph:
    """Tensors are numbers; an array or a list given as an input becomes a constant."""

    def __init__(self, model):
        self.model = model
        self.table = schema.SubGraphT()
        self.table.tensors, self.table.operators = [], []
        self.table.inputs, self.table.outputs = [], []
        self.index = len(model.subgraphs)
        model.subgraphs.append(self.table)

    def tensor(self, name, shape=(), kind="float32", **fields):
        tensor = schema.TensorT()
        tensor.name, tensor.shape, tensor.type = name, list(shape), TYPES[kind]
        vars(tensor).update(fields)
        self.table.tensors.append(tensor)
        return len(self.table.tensors) - 1

    def input(self, name, shape, kind="float32", **fields):
        self.table.inputs.append(self.tensor(name, shape, kind, **fields))
        return self.table.inputs[-1]

    def constant(self, values):
        array = values if isinstance(values, np.ndarray | np.generic) else np.int32(values)
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(array.tobytes(), np.uint8)
        self.model.buffers.append(buffer)
        name = f"constant{len(self.model.buffers)}"
        return self.tensor(name, array.shape, array.dtype.name, buffer=len(self.model.buffers) - 1)

    def op(self, op, name, inputs, options=None, kind="float32", count=1, custom=None, **fields):
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, "CUSTOM" if custom else op)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if op == "BROADCAST_TO" else 1  # LiteRT has no first version of it
        operator = schema.OperatorT()
        if custom:
            code.customCode, operator.customOptions = op, list(custom)
        operator.opcodeIndex = len(self.model.operatorCodes)
        self.model.operatorCodes.append(code)
        operator.inputs = [i if isinstance(i, int) else self.constant(i) for i in inputs]
        operator.outputs = [self.tensor(name + "'" * i, kind=kind) for i in range(count)]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")(**fields)
        self.table.operators.append(operator)
        return operator.outputs[0] if count == 1 else operator.outputs

    def outputs(self, *tensors):
        self.table.outputs = list(tensors)

    def output_everything(self):
        self.outputs(*(i for operator in self.table.operators for i in operator.outputs))


def weights(*shape):
    return np.full(shape, 0.01, np.float32)
