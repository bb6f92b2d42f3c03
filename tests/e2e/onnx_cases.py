"""Random small uses of ONNX operators. Many are invalid: a real run decides which count."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

MAKERS = []
LAST = 2**63 - 1


class Case:
    """A few nodes whose names start with `prefix`, so that many cases fit into one model."""

    def __init__(self, rng, prefix):
        self.rng, self.prefix, self.count = rng, prefix, 0
        self.nodes, self.weights, self.feeds = [], [], {}

    def name(self):
        self.count += 1
        return f"{self.prefix}.{self.count}"

    def pick(self, *choices):
        return self.rng.choice(choices)

    def number(self, low=1, high=5):
        return self.rng.randint(low, high)

    def numbers(self, count, low=1, high=5):
        return [self.number(low, high) for _ in range(count)]

    def shape(self, least_rank=1):
        return self.numbers(self.number(least_rank, 4))

    def axis(self, rank):
        return self.number(-rank, rank - 1)

    def axes(self, rank):
        chosen = self.rng.sample(range(rank), self.number(1, rank))
        return [axis - self.pick(0, rank) for axis in chosen]

    def input(self, shape, kind="float32"):
        self.feeds[name := self.name()] = np.ones(shape, kind)
        return name

    def constant(self, value, kind="int64"):
        self.weights.append(numpy_helper.from_array(np.array(value, kind), name := self.name()))
        return name

    def weight(self, *shape, kind="float32"):
        return self.constant(np.ones(shape), kind)

    def scale(self, kind="uint8"):
        return self.constant(1, "float32"), self.constant(0, kind)

    def op(self, op, *inputs, outputs=1, **attributes):
        domain, _, op = op.rpartition("::")
        names = [self.name() for _ in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, domain=domain, **attributes))
        return names[0] if outputs == 1 else names

    def reveal(self, values):
        """Makes a tensor's values show as a shape."""
        flat = self.op(
            "Reshape", self.op("Cast", values, to=TensorProto.INT64), self.constant([-1])
        )
        few = self.op("Slice", flat, self.constant([-6]), self.constant([LAST]))
        self.op("ConstantOfShape", self.op("Mod", few, self.constant(5)))


def build(cases, opset=23):
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
        for case in cases
        for name, v in case.feeds.items()
    ]
    nodes = [node for case in cases for node in case.nodes]
    weights = [weight for case in cases for weight in case.weights]
    versions = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "cases", inputs, [], weights)
    return helper.make_model(graph, ir_version=10, opset_imports=versions)


def maker(function):
    MAKERS.append(function)
    return function


def window(c, rank):
    found = {"strides": c.numbers(rank, 1, 3), "dilations": c.numbers(rank, 1, c.pick(1, 2))}
    if c.pick(0, 1):
        return found | {"pads": c.numbers(2 * rank, 0, 2)}
    return found | {"auto_pad": c.pick("VALID", "SAME_UPPER", "SAME_LOWER")}


@maker
def convolution(c):
    rank, groups, width = c.number(1, 3), c.number(1, 2), c.number()
    x = c.input([c.number(), groups * width, *c.numbers(rank, 1, 9)])
    w = c.weight(groups * c.number(), width, *c.numbers(rank, 1, 3))
    c.op("Conv", x, w, group=groups, **window(c, rank))


@maker
def deconvolution(c):
    rank, groups = c.number(1, 2), c.number(1, 2)
    x = c.input([c.number(), groups * 2, *c.numbers(rank)])
    w = c.weight(groups * 2, c.number(), *c.numbers(rank, 1, 4))
    more = c.pick(
        {}, {"output_padding": c.numbers(rank, 0, 1)}, {"output_shape": c.numbers(rank, 3, 9)}
    )
    c.op("ConvTranspose", x, w, group=groups, **window(c, rank), **more)


@maker
def pool(c):
    rank, op = c.number(1, 3), c.pick("MaxPool", "AveragePool", "LpPool")
    x = c.input([1, 2, *c.numbers(rank, 1, 9)])
    c.op(op, x, kernel_shape=c.numbers(rank, 1, 4), ceil_mode=c.pick(0, 1), **window(c, rank))
    c.op(c.pick("GlobalMaxPool", "GlobalAveragePool"), x)


@maker
def resize(c):
    x, axes = c.input([1, 2, *c.numbers(2, 1, 40)]), c.pick([2, 3], [3, 2], [-1])
    if c.pick(0, 1):
        scales = [c.pick(0.1, 0.3, 1 / 3, 0.6, 0.7, 1.1, 2, 2.3) for _ in axes]
        c.op("Resize", x, "", c.constant(scales, "float32"), axes=axes)
    else:
        policy = c.pick("stretch", "not_larger", "not_smaller")
        sizes = c.constant(c.numbers(len(axes), 1, 30))
        c.op("Resize", x, "", "", sizes, axes=axes, keep_aspect_ratio_policy=policy)


def table(c, least_rank=1):
    shape = c.numbers(c.number(least_rank, 3), 1, 4)
    return shape, c.constant(np.reshape(c.numbers(int(np.prod(shape)), -9, 9), shape))


@maker
def slicing(c):
    shape, x = table(c)
    axes = c.axes(len(shape))
    starts, ends = ([c.pick(c.number(-5, 5), 0, LAST, -LAST) for _ in axes] for _ in range(2))
    steps = [c.pick(1, 1, 2, -1, -2, 3) for _ in axes]
    c.reveal(c.op("Slice", x, *map(c.constant, (starts, ends, axes, steps))))


@maker
def moving(c):
    shape, x = table(c)
    rank, axis = len(shape), c.axis(len(shape))
    picks = np.reshape(c.numbers(2, -shape[axis], shape[axis] - 1), c.pick([2], [1, 2], [2, 1]))
    c.reveal(c.op("Gather", x, c.constant(picks), axis=axis))
    c.reveal(c.op("Transpose", x, perm=c.rng.sample(range(rank), rank)))
    c.reveal(c.op("Concat", x, c.op("Neg", x), axis=axis))
    c.reveal(c.op("Tile", x, c.constant(c.numbers(rank, 1, 2))))
    c.reveal(c.op("Expand", x, c.constant([2, *[c.pick(1, d) for d in shape]])))
    c.reveal(c.op("Flatten", x, axis=c.number(-rank, rank)))
    c.reveal(c.op("Squeeze", c.op("Unsqueeze", x, c.constant(c.axes(rank + 1)))))
    c.reveal(c.op("Reshape", x, c.constant(c.pick([0, -1], [-1, shape[-1]], [1, -1, 1]))))


@maker
def splitting(c):
    shape, x = table(c)
    axis = c.axis(len(shape))
    first = c.number(0, shape[axis])
    c.reveal(c.op("Split", x, c.constant([first, shape[axis] - first]), axis=axis, outputs=2)[1])
    parts = c.number(2, 3)
    c.op("Split", c.input([c.number(3, 11)]), outputs=parts, num_outputs=parts)


@maker
def arithmetic(c):
    kind = c.pick("int64", "int32", "float32")
    a, b = (
        c.constant([c.pick(-7, -2, 1, 3, 8) for _ in range(n)], kind) for n in (4, c.pick(1, 4))
    )
    for op in ("Add", "Sub", "Mul", "Div", "Min", "Max", "Equal", "Less", "GreaterOrEqual"):
        c.reveal(c.op(op, a, b))
    c.reveal(c.op("Mod", a, b, fmod=int(kind == "float32" or c.pick(0, 1))))
    c.reveal(c.op("Where", c.op("Not", c.op("Greater", a, b)), a, c.op("Abs", b)))
    c.reveal(c.op("Clip", a, c.constant(c.number(-3, 2), kind), c.constant(2, kind)))
    c.reveal(c.op(c.pick("ReduceProd", "ReduceSum", "ReduceMin", "ReduceMax"), a))
    c.reveal(c.op("Range", *(c.constant(c.pick(-7, -2, 1, 3, 8), kind) for _ in range(3))))
    half = c.op("Div", c.op("Cast", a, to=TensorProto.FLOAT), c.constant(2, "float32"))
    c.reveal(c.op(c.pick("Floor", "Ceil", "Round", "Identity"), half))


@maker
def shapes(c):
    x = c.input(c.shape())
    c.reveal(c.op("Shape", x, start=c.number(-5, 2), end=c.number(-2, 5)))
    c.reveal(c.op("Size", x))
    one = numpy_helper.from_array(np.ones(1, "float32"))
    c.op("NonZero", c.op("ConstantOfShape", c.op("Shape", x), value=one))


@maker
def reducing(c):
    rank = len(shape := c.shape())
    x, keep = c.input(shape), c.pick(0, 1)
    axes = c.pick("", c.constant([]), c.constant(c.axes(rank)))
    c.op("ReduceMean", x, axes, keepdims=keep, noop_with_empty_axes=c.pick(0, 1))
    c.op("ArgMax", x, axis=c.axis(rank), keepdims=keep)
    c.op("TopK", x, c.constant([1]), axis=c.axis(rank), outputs=2)
    c.op("OneHot", c.input(shape, "int64"), c.constant(3), c.weight(2), axis=c.axis(rank + 1))
    axis = c.axis(rank)
    c.op("LayerNormalization", x, c.weight(*shape[axis:]), axis=axis, outputs=3)


@maker
def padding(c):
    rank = len(shape := c.shape())
    axes = c.axes(rank)
    c.op("Pad", c.input(shape), c.constant(c.numbers(2 * len(axes), -1, 3)), "", c.constant(axes))
    block = c.number(1, 3)
    packed = c.op("SpaceToDepth", c.input([1, 2, 6, 12]), blocksize=block)
    c.op("DepthToSpace", packed, blocksize=block)


@maker
def gathering(c):
    shape, batch = c.shape(2), c.pick(0, 1)
    picks = [*shape[:batch], *c.numbers(c.number(0, 2)), c.number(1, len(shape) - batch)]
    c.op("GatherND", c.input(shape), c.constant(np.zeros(picks)), batch_dims=batch)


@maker
def products(c):
    m, k, n = c.numbers(3)
    a = c.pick([k], [m, k], [2, m, k], [3, 1, m, k])
    c.op("MatMul", c.input(a), c.weight(*c.pick([k], [k, n], [2, k, n])))
    ta, tb = c.numbers(2, 0, 1)
    a, b = [k, m] if ta else [m, k], [n, k] if tb else [k, n]
    c.op("Gemm", c.input(a), c.weight(*b), transA=ta, transB=tb)
    equation = c.pick("bij,bjk->bik", "...ij,...jk", "bij, bjk -> kb", "aij,bjk")
    c.op("Einsum", c.input([2, m, k]), c.input([2, k, n]), equation=equation)
    moved = c.pick(0, 1)
    a, b = ([s[0], 2, s[1]] if moved else [2, *s] for s in (a, b))
    flags = {"transA": ta, "transB": tb, "transBatchA": moved, "transBatchB": moved}
    c.op("com.microsoft::FusedMatMul", c.input(a), c.input(b), **flags)


@maker
def recurrent(c):
    op, gates, outputs = c.pick(("RNN", 1, 2), ("GRU", 3, 2), ("LSTM", 4, 3))
    ways, (width, hidden) = c.number(1, 2), c.numbers(2)
    x = c.input([*c.numbers(2), width])
    options = {"hidden_size": hidden, "direction": ["reverse", "bidirectional"][ways - 1]}
    w, r = (c.weight(ways, gates * hidden, n) for n in (width, hidden))
    c.op(op, x, w, r, outputs=outputs, **options)
    w, r = (c.weight(ways, n, 4 * hidden, kind="int8") for n in (width, hidden))
    scales = [c.weight(ways), c.constant([0] * ways, "int8")] * 2
    c.op("com.microsoft::DynamicQuantizeLSTM", x, w, r, *[""] * 5, *scales, outputs=3, **options)


@maker
def attention(c):
    batch, length, past, width, heads = *c.numbers(4), c.pick(2, 4)
    flat = c.pick(0, 1)
    q, k, v = (
        c.input([batch, length, n * w] if flat else [batch, n, length, w])
        for n, w in ((heads, width), (2, width), (2, 3))
    )
    counts = {"q_num_heads": heads, "kv_num_heads": 2} if flat else {}
    cache = [c.input([batch, 2, past, w]) for w in (width, 3)]
    c.op("Attention", q, k, v, "", *cache, outputs=4, **counts)


@maker
def fused_attention(c):
    batch, length, past, heads = *c.numbers(3), c.pick(2, 4)
    x = c.input([batch, length, heads * 8])
    cache = c.input([batch, heads, past, 8])
    options = {"num_heads": heads, "outputs": 3}
    c.op("com.microsoft::MultiHeadAttention", x, x, x, "", "", "", cache, cache, **options)
    w, b = c.weight(heads * 8, heads * 24), c.weight(heads * 24)
    both = c.input([2, batch, heads, past, 8])
    c.op("com.microsoft::Attention", x, w, b, "", both, num_heads=heads, outputs=2)
    norm = c.weight(heads * 8)
    c.op("com.microsoft::SkipLayerNormalization", x, x, norm, norm, outputs=4)
    ids, rows = c.input([batch, length], "int32"), c.weight(9, heads * 8)
    c.op(
        "com.microsoft::EmbedLayerNormalization", ids, ids, rows, rows, rows, norm, norm, outputs=2
    )


@maker
def grouped_attention(c):
    length, past = c.numbers(2)
    q, kv, cache = c.input([1, length, 32]), c.input([1, length, 16]), c.input([1, 2, past, 8])
    qkv = c.pick([q, kv, kv], [c.input([1, length, 64]), "", ""])
    totals = c.constant([length + past - 1], "int32"), c.constant(length + past, "int32")
    options = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
    c.op("com.microsoft::GroupQueryAttention", *qkv, cache, cache, *totals, **options)


@maker
def quantized(c):
    size, last, scale = c.number(3, 6), c.pick(0, 1), c.scale()
    x = c.op("QuantizeLinear", c.input([1, size, size, size]), *scale)
    w, matrix = c.weight(2, size, 3, 1, kind="uint8"), c.weight(size, 7, kind="uint8")
    c.op("QLinearConv", x, *scale, w, *scale, *scale)
    c.op("com.microsoft::QLinearConv", x, *scale, w, *scale, *scale, channels_last=last)
    c.op("ConvInteger", x, w)
    c.op("MatMulInteger", x, matrix)
    c.op("QLinearMatMul", x, *scale, matrix, *scale, *scale)
    c.op("com.microsoft::MatMulIntegerToFloat", x, matrix, scale[0], scale[0])
    c.op(
        "com.microsoft::DynamicQuantizeMatMul", c.op("DequantizeLinear", x, *scale), matrix, *scale
    )
    rows = c.input([2, size], "uint8")
    c.op("com.microsoft::QGemm", rows, *scale, matrix, *scale, "", *c.pick((), scale))
    c.op("com.microsoft::QLinearAdd", c.input([size], "uint8"), *scale, x, *scale, *scale)
    c.op("com.microsoft::QLinearConcat", *scale, x, *scale, x, *scale, axis=c.axis(4))
    c.op("com.microsoft::QLinearGlobalAveragePool", x, *scale, *scale, channels_last=last)
    pooling = {"kernel_shape": [2, 3], "channels_last": last}
    c.op("com.microsoft::QLinearAveragePool", x, *scale, *scale, **pooling)
    c.op("com.microsoft::NhwcMaxPool", x, kernel_shape=[2, 3])


@maker
def packed(c):
    n, shape = c.number(), c.shape()
    w, options = c.weight(n, 2, 8, kind="uint8"), {"bits": 4, "block_size": 16}
    c.op(
        "com.microsoft::MatMulNBits", c.input([*shape, 32]), w, c.weight(n, 2), K=32, N=n, **options
    )
    rows, picks = c.weight(5, 16, kind="uint8"), c.input(shape, "int64")
    c.op("com.microsoft::GatherBlockQuantized", rows, picks, c.weight(5, 2), **options)


@maker
def sequences(c):
    rank = len(shape := c.shape())
    x, axis = c.input(shape), c.axis(rank)
    sizes = c.pick("", c.constant(c.number(1, 3)), c.constant([1, shape[axis] - 1]))
    parts = c.op("SplitToSequence", x, sizes, axis=axis, keepdims=c.pick(0, 1, 1))
    c.reveal(c.op("SequenceLength", parts))
    last = c.op("SequenceAt", parts, c.constant(-1))
    more = c.op("SequenceInsert", parts, last, c.pick("", c.constant(0), c.constant(-1)))
    c.op("SequenceAt", c.op("SequenceErase", more, c.constant(c.pick(0, -1))), c.constant(0))
    c.op("ConcatFromSequence", more, axis=axis, new_axis=c.pick(0, 0, 1))


@maker
def signals(c):
    signal, half = c.input([2, c.number(16, 40), 1]), c.pick(0, 1)
    frame = c.constant(c.number(4, 16))
    c.op("STFT", signal, c.constant(c.number()), c.op("HannWindow", frame), onesided=half)
    c.op("DFT", signal, c.pick("", frame), onesided=half)


@maker
def sampling(c):
    x, (height, width) = c.input([1, 2, 6, 7]), c.numbers(2, 2, 6)
    c.op("GridSample", x, c.op("AffineGrid", c.input([1, 2, 3]), c.constant([1, 2, height, width])))
    c.op("CenterCropPad", x, c.constant([height, width]), axes=[-1, 2])
    c.op("Col2Im", c.input([1, 2 * width, height]), *map(c.constant, ([height, width], [1, width])))
