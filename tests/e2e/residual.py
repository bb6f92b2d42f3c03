"""One small residual network as numpy, ONNX, IR and TFLite, whose layers can be made to differ.

conv2 adds a large offset and `centre` takes it away, so an error shows most after `centre`,
wherever it entered.
"""

import lite_models
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from models import node, port, save

CHANNELS, SIZE, OFFSET = 8, 6, 60
# Name, operator and inputs. A layer's result is NAME_out.
LAYERS = [
    ("conv0", "Conv", ["x"]),
    ("relu0", "Relu", ["conv0"]),
    ("conv1", "Conv", ["relu0"]),
    ("relu1", "Relu", ["conv1"]),
    ("conv2", "Conv", ["relu1"]),
    ("centre", "Sub", ["conv2"]),
    ("join", "Add", ["centre", "relu0"]),
    ("conv3", "Conv", ["join"]),
]
CONVOLUTIONS = [name for name, op, _ in LAYERS if op == "Conv"]


def weights(spoiled=None, by=0.2):
    """By layer. The spoiled one has noise of that relative size."""
    rng = np.random.default_rng(0)
    made = {name: rng.normal(0, 0.15, (CHANNELS, CHANNELS, 3, 3)) for name in CONVOLUTIONS}
    if spoiled:
        made[spoiled] += rng.normal(0, 0.15 * by, made[spoiled].shape)
    return {name: kernel.astype(np.float32) for name, kernel in made.items()}


def bias(name):
    return np.full(CHANNELS, OFFSET if name == "conv2" else 0.1, np.float32)


def samples(count=6):
    return np.random.default_rng(1).normal(size=(count, CHANNELS, SIZE, SIZE)).astype(np.float32)


def apply(name, op, inputs, kernels):
    if op != "Conv":
        return {"Relu": lambda x: np.maximum(x, 0), "Sub": lambda x: x - OFFSET, "Add": np.add}[op](
            *inputs
        )
    padded = np.pad(inputs[0].astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, kernels[name]) + bias(name)[:, None, None]


def run(kernels, x):
    """Each layer's result, by its name."""
    results = {"x": x}
    for name, op, inputs in LAYERS:
        results[name] = apply(name, op, [results[source] for source in inputs], kernels)
    return results


def as_onnx(path, kernels, **options):
    nodes, stored = [], {"offset": np.float32(OFFSET)}
    for name, op, sources in LAYERS:
        inputs = [source if source == "x" else f"{source}_out" for source in sources]
        if op == "Conv":
            stored |= {f"{name}_w": kernels[name], f"{name}_b": bias(name)}
        inputs += {"Conv": [f"{name}_w", f"{name}_b"], "Sub": ["offset"]}.get(op, [])
        attributes = {"pads": [1] * 4, "kernel_shape": [3, 3]} if op == "Conv" else {}
        nodes.append(node(op, inputs, [f"{name}_out"], name, **attributes))
    shape = [1, CHANNELS, SIZE, SIZE]
    return save(path, nodes, [port("x", shape)], [port("conv3_out", shape)], stored, **options)


def quantize_onnx(source, path, form):
    """With ONNX Runtime's own tool; `form` is QDQ, QOperator or dynamic."""
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        feeds = ({"x": sample[None]} for sample in samples())

        def get_next(self):
            return next(self.feeds, None)

    # Weights of 7 bits cannot overflow on a CPU without VNNI.
    if form == "dynamic":
        quantization.quantize_dynamic(
            onnx.load(source), path, weight_type=quantization.QuantType.QUInt8, reduce_range=True
        )
    else:
        quantization.quantize_static(
            onnx.load(source),
            path,
            Reader(),
            quantization.QuantFormat[form],
            activation_type=quantization.QuantType.QUInt8,
            reduce_range=True,
        )
    return path


def as_ir(source, path):
    import openvino

    openvino.save_model(openvino.Core().read_model(source), path, compress_to_fp16=False)
    return path


def as_tflite(path, kernels, int8=False):
    """Channels last, with each Relu inside its convolution, and with names of its own."""
    net, shape, ranges = lite_models.Builder(), [1, SIZE, SIZE, CHANNELS], run(kernels, samples())
    scales = {}

    def quantized(index, scale, zero_point=0):
        scales[index] = scale
        net.graph.tensors[index].quantization = lite_models.make(
            "QuantizationParameters", scale=[scale], zeroPoint=[zero_point]
        )
        return index

    def result(name):
        index = net.tensor(f"lite/{name}", shape, "int8" if int8 else "float32")
        low, high = min(ranges[name].min(), 0), ranges[name].max()
        scale = float(high - low) / 255
        return quantized(index, scale, round(-128 - low / scale)) if int8 else index

    def constant(name, values, dtype=np.int8, scale=None):
        if not int8:
            return net.constant(name, values)
        scale = scale or float(abs(values).max()) / 127
        return quantized(net.constant(name, np.round(values / scale).astype(dtype)), scale)

    first = net.tensor("x", [1, CHANNELS, SIZE, SIZE])
    order = net.constant("order", np.array([0, 2, 3, 1], np.int32))
    last = net.op("TRANSPOSE", [first, order], net.tensor("lite/channels_last", shape))
    made = {"x": net.op("QUANTIZE", [last], result("x")) if int8 else last}
    for name, op, sources in LAYERS:
        inputs = [made[source] for source in sources]
        if op == "Conv":
            relu = name.replace("conv", "relu") in ranges
            kernel = constant(f"{name}_w", kernels[name].transpose(0, 2, 3, 1))
            scale = int8 and scales[inputs[0]] * scales[kernel]
            inputs += [kernel, constant(f"{name}_b", bias(name), np.int32, scale)]
            output = result(name.replace("conv", "relu") if relu else name)
            net.graph.tensors[output].name = f"lite/{name}"
            activation = schema.ActivationFunctionType.RELU if relu else 0
            settings = {"strideW": 1, "strideH": 1, "fusedActivationFunction": activation}
            made[name] = net.op("CONV_2D", inputs, output, "Conv2DOptions", **settings)
        elif op == "Relu":
            made[name] = inputs[0]
        else:
            inputs += [constant("offset", np.full(1, OFFSET, np.float32))] if op == "Sub" else []
            made[name] = net.op(op.upper(), inputs, result(name), f"{op}Options")
    last = made["conv3"]
    if int8:
        last = net.op("DEQUANTIZE", [last], net.tensor("lite/real", shape))
    order = net.constant("back", np.array([0, 3, 1, 2], np.int32))
    last = net.op("TRANSPOSE", [last, order], net.tensor("y", [1, CHANNELS, SIZE, SIZE]))
    return net.save(path, [first], [last])
