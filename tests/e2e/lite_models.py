"""Small TFLite models for tests, written with LiteRT's own schema classes."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


def make(kind, **fields):
    made = getattr(schema, kind + "T")()
    vars(made).update(fields)
    return made


class Builder:
    def __init__(self):
        self.graph = make("SubGraph", tensors=[], operators=[])
        self.model = make(
            "Model", version=3, subgraphs=[self.graph], operatorCodes=[], buffers=[make("Buffer")]
        )

    def tensor(self, name, shape, dtype="float32", **fields):
        kind = getattr(schema.TensorType, str(dtype).upper())
        self.graph.tensors.append(make("Tensor", name=name, shape=shape, type=kind, **fields))
        return len(self.graph.tensors) - 1

    def constant(self, name, array):
        self.model.buffers.append(make("Buffer", data=np.frombuffer(array.tobytes(), np.uint8)))
        return self.tensor(name, array.shape, array.dtype, buffer=len(self.model.buffers) - 1)

    def op(self, name, inputs, output, options=None, custom=None, **settings):
        code = getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(
            make(
                "OperatorCode",
                builtinCode=code,
                deprecatedBuiltinCode=min(code, 127),
                customCode=custom,
            )
        )
        index = len(self.model.operatorCodes) - 1
        made = make("Operator", opcodeIndex=index, inputs=inputs, outputs=[output])
        if options:
            made.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            made.builtinOptions = make(options, **settings)
        self.graph.operators.append(made)
        return output

    def save(self, path, inputs, outputs, signature=None):
        """`signature` gives the ports other names, as (inputs, outputs) of {name: tensor}."""
        self.graph.inputs, self.graph.outputs = inputs, outputs
        if signature:
            ins, outs = (
                [make("TensorMap", name=name, tensorIndex=at) for name, at in side.items()]
                for side in signature
            )
            self.model.signatureDefs = [
                make("SignatureDef", signatureKey="serve", inputs=ins, outputs=outs)
            ]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
        return path


def chain(path, blocks, channels=16):
    """Convolutions with fused Relu on x0 [1,16,16,channels], like models.chain."""
    rng = np.random.default_rng(0)
    kernel = rng.normal(0, 0.01, (channels, 3, 3, channels))
    kernel[:, 1, 1, :] += np.linalg.qr(rng.normal(size=(channels, channels)))[0]
    net, shape = Builder(), [1, 16, 16, channels]
    weights = net.constant("w", kernel.astype(np.float32))
    bias = net.constant("b", np.full(channels, 0.1, np.float32))
    first = last = net.tensor("x0", shape)
    for i in range(blocks):
        last = net.op(
            "CONV_2D",
            [last, weights, bias],
            net.tensor(f"x{i + 1}", shape),
            "Conv2DOptions",
            strideW=1,
            strideH=1,
            fusedActivationFunction=schema.ActivationFunctionType.RELU,
        )
    return net.save(path, [first], [last])


def relu(path, shape=(1, 8)):
    net = Builder()
    x = net.tensor("x", shape)
    return net.save(path, [x], [net.op("RELU", [x], net.tensor("y", shape))])
