"""tiny_llama's weights as LiteRT's converter writes a decoder, and the bundles that hold one."""

import struct
import zipfile

import flatbuffers
import numpy as np
from lite_models import Builder, make
from tiny_llama import BLOCKS, CONTEXT, EPSILON, HEAD, HEADS, KV_HEADS, WIDTH, rotation


class Signature:
    """One subgraph that takes `count` tokens. A value is a tensor's index, or a constant."""

    def __init__(self, net, made, name, count, context):
        self.net, self.made, self.name, self.count, self.context = net, made, name, count, context
        self.inputs, self.outputs, self.scope = {}, {}, "model"
        net.graph = make("SubGraph", name=name, tensors=[], operators=[])
        net.model.subgraphs.append(net.graph)

    def take(self, name, shape, dtype="float32"):
        self.inputs[name] = self.net.tensor(f"{self.name}_{name}", shape, dtype)
        return self.inputs[name]

    def shape(self, x):
        return list(self.net.graph.tensors[x].shape)

    def op(self, name, inputs, shape=None, options=None, dtype="float32", **settings):
        label = f"{self.name}/{self.scope}/{name.lower()}_{len(self.net.graph.operators)}"
        given = [
            x if isinstance(x, int) else self.net.constant(f"{label}.{i}", narrow(x))
            for i, x in enumerate(inputs)
        ]
        output = self.net.tensor(label, shape or self.shape(given[0]), dtype)
        return self.net.op(name, given, output, options, **settings)

    def weight(self, module):
        self.scope = module
        return self.made[f"{module}.weight"]

    def linear(self, x, module):
        matrix = self.weight(module)
        shape = [1, self.count, len(matrix)]
        options = "FullyConnectedOptions"
        return self.op("FULLY_CONNECTED", [x, matrix, -1], shape, options, keepNumDims=True)

    def norm(self, x, module):
        gain, squares = self.weight(module), self.op("MUL", [x, x])
        mean = self.op("MEAN", [squares, [2]], [1, self.count, 1], "ReducerOptions", keepDims=True)
        scale = self.op("RSQRT", [self.op("ADD", [mean, [EPSILON]])])
        return self.op("MUL", [self.op("MUL", [x, scale]), gain])

    def reshape(self, x, shape):
        return self.op("RESHAPE", [x, shape], shape)

    def transpose(self, x, order):
        return self.op("TRANSPOSE", [x, order], [self.shape(x)[axis] for axis in order])

    def gather(self, x, indices, shape, axis=0):
        return self.op("GATHER", [x, indices], shape, "GatherOptions", axis=axis)

    def heads(self, x, rotated=True):
        x = self.reshape(x, [1, self.count, self.shape(x)[2] // HEAD, HEAD])
        x = self.transpose(x, [0, 2, 1, 3])
        if not rotated:
            return x
        turned = self.gather(x, np.roll(np.arange(HEAD), HEAD // 2), None, axis=3)
        turned = self.op("MUL", [turned, np.repeat([-1.0, 1.0], HEAD // 2)])
        return self.op("ADD", [self.op("MUL", [x, self.cos]), self.op("MUL", [turned, self.sin])])

    def remember(self, name, x, axis):
        """Writes all `count` rows from the first position on, or earlier if they would not fit."""
        shape = self.shape(x)
        shape[axis] = self.context
        first = self.op("SLICE", [self.inputs["input_pos"], [0], [1]], [1], dtype="int32")
        start = self.op("MUL", [first, np.eye(4, dtype=np.int32)[axis]], [4], dtype="int32")
        self.outputs[name] = self.op("DYNAMIC_UPDATE_SLICE", [self.take(name, shape), x, start])
        shape = [1, HEADS, *shape[2:]]
        return self.gather(self.outputs[name], np.arange(HEADS) // (HEADS // KV_HEADS), shape, 1)

    def attend(self, block, q, k, v):
        keys = self.remember(f"kv_cache_k_{block}", self.heads(k), 2)
        values = self.transpose(self.heads(v, rotated=False), [0, 1, 3, 2])
        values = self.remember(f"kv_cache_v_{block}", values, 3)
        shape, options = [1, HEADS, self.count, self.context], "BatchMatMulOptions"
        scores = self.op("BATCH_MATMUL", [self.heads(q), keys], shape, options, adjY=True)
        scores = self.op("ADD", [self.op("MUL", [scores, [HEAD**-0.5]]), self.inputs["mask"]])
        shares = self.op("SOFTMAX", [scores], None, "SoftmaxOptions", beta=1.0)
        mixed = self.op("BATCH_MATMUL", [shares, values], [*shape[:3], HEAD], options, adjY=True)
        return self.reshape(self.transpose(mixed, [0, 2, 1, 3]), [1, self.count, WIDTH])

    def write(self):
        tokens = self.take("tokens", [1, self.count], "int32")
        positions = self.take("input_pos", [self.count], "int32")
        self.take("mask", [1, 1, self.count, self.context])
        self.cos, self.sin = (
            self.gather(np.tile(table, 2), positions, [self.count, HEAD])
            for table in rotation(self.context)
        )
        x = self.gather(self.weight("model.embed_tokens"), tokens, [1, self.count, WIDTH])
        for block in range(BLOCKS):
            at = f"model.layers.{block}"
            normed = self.norm(x, f"{at}.input_layernorm")
            parts = [self.linear(normed, f"{at}.self_attn.{part}_proj") for part in "qkv"]
            mixed = self.linear(self.attend(block, *parts), f"{at}.self_attn.o_proj")
            x = self.op("ADD", [x, mixed])
            normed = self.norm(x, f"{at}.post_attention_layernorm")
            gate = self.linear(normed, f"{at}.mlp.gate_proj")
            gate = self.op("MUL", [gate, self.op("LOGISTIC", [gate])])
            gated = self.op("MUL", [gate, self.linear(normed, f"{at}.mlp.up_proj")])
            x = self.op("ADD", [x, self.linear(gated, f"{at}.mlp.down_proj")])
        if self.name == "decode":
            self.outputs["logits"] = self.linear(self.norm(x, "model.norm"), "lm_head")
        graph = self.net.graph
        graph.inputs, graph.outputs = list(self.inputs.values()), list(self.outputs.values())
        ins, outs = (
            [make("TensorMap", name=name, tensorIndex=at) for name, at in sorted(side.items())]
            for side in [self.inputs, self.outputs]
        )
        index = len(self.net.model.subgraphs) - 1
        return make(
            "SignatureDef", signatureKey=self.name, inputs=ins, outputs=outs, subgraphIndex=index
        )


def narrow(values):
    array = np.asarray(values)
    return array.astype(np.float32 if array.dtype.kind == "f" else np.int32)


def tflite(folder, made, prefills=(8, 32), context=CONTEXT):
    net = Builder()
    net.model.subgraphs = []
    counts = {f"prefill_{count}": count for count in prefills} | {"decode": 1}
    net.model.signatureDefs = [
        Signature(net, made, name, count, context).write() for name, count in counts.items()
    ]
    folder.mkdir(parents=True, exist_ok=True)
    return net.save(folder / "model.tflite", net.graph.inputs, net.graph.outputs)


def litertlm_header(sections):
    """`sections` are (data type, model type, start, end)."""
    builder = flatbuffers.Builder()

    def table(*fields):
        builder.StartObject(len(fields))
        for slot, (kind, value) in enumerate(fields):
            getattr(builder, f"Prepend{kind}Slot")(slot, value, 0)
        return builder.EndObject()

    def refer(offset):
        return "UOffsetTRelative", offset

    def vector(offsets):
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return refer(builder.EndVector())

    def section(data_type, model_type, start, end):
        text = table(refer(builder.CreateString(model_type)))
        item = table(refer(builder.CreateString("model_type")), ("Uint8", 9), refer(text))
        return table(vector([item]), ("Uint64", start), ("Uint64", end), ("Uint8", data_type))

    listed = table(vector([section(*fields) for fields in sections]))
    builder.Finish(table(refer(table(vector([]))), refer(listed)))
    header = builder.Output()
    return struct.pack("<8s4IQ", b"LITERTLM", 1, 5, 0, 0, 32 + len(header)) + header


def litertlm(folder, made):
    """A tokenizer and another model come before the decoder."""
    model, block = tflite(folder, made).read_bytes(), 16384
    sections = [
        (4, "", block, block + 9),
        (3, "tf_lite_vision_encoder", 2 * block, 2 * block + 9),
        (3, "tf_lite_prefill_decode", 3 * block, 3 * block + len(model)),
    ]
    path = folder / "model.litertlm"
    path.write_bytes(litertlm_header(sections).ljust(3 * block, b"\0") + model)
    return path


def task(folder, made, compression=zipfile.ZIP_STORED):
    """MediaPipe's bundle: a zip archive whose members begin at multiples of four."""
    model, path = tflite(folder, made), folder / "model.task"
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("METADATA", b"\0\0")
        archive.write(model, "TF_LITE_PREFILL_DECODE")
    return path
