"""tiny_llama's weights as the makers' converters write a decoder for ONNX Runtime and OpenVINO.

Each function fills a folder and returns the model's file in it.
"""

import json

import numpy as np
import onnx
from models import port
from onnx import TensorProto, helper, numpy_helper
from tiny_llama import BLOCKS, CONTEXT, EPSILON, HEAD, HEADS, KV_HEADS, WIDTH, rotation

CACHES = [f"{block}.{part}" for block in range(BLOCKS) for part in ["key", "value"]]


class Net:
    """Nodes are named as PyTorch's exporter does, after the module that they belong to."""

    def __init__(self, made, tag=""):
        self.made, self.tag, self.scope = made, tag, "model"
        self.nodes, self.stored = [], {}

    def __call__(self, op, *inputs, outputs=None, **attributes):
        name = f"/{self.scope}/{op}_{self.tag}{len(self.nodes)}"
        names = [self.store(f"{name}.{i}", given) for i, given in enumerate(inputs)]
        outputs = outputs or [f"{name}_output"]
        self.nodes.append(helper.make_node(op, names, outputs, name, **attributes))
        return outputs[0]

    def store(self, name, given):
        if isinstance(given, str):
            return given
        array = np.asarray(given)
        self.stored[name] = array.astype(np.float32) if array.dtype == np.float64 else array
        return name

    def weight(self, module, transposed=False):
        array = self.made[f"{module}.weight"]
        self.scope = module.replace("layers.", "layers:").replace(".", "/").replace(":", ".")
        return self.store(f"{module}.weight", array.T if transposed else array)

    def linear(self, x, module):
        return self("MatMul", x, self.weight(module, transposed=True))

    def norm(self, x, module):
        gain = self.weight(module)
        square = self("ReduceMean", self("Mul", x, x), axes=[-1])
        return self("Mul", self("Div", x, self("Sqrt", self("Add", square, EPSILON))), gain)

    def llama(self, attend, last_only=False):
        """`attend(block, q, k, v)` takes and gives [batch, tokens, heads x HEAD]."""
        x = self("Gather", self.weight("model.embed_tokens"), "input_ids")
        for block in range(BLOCKS):
            at = f"model.layers.{block}"
            normed = self.norm(x, f"{at}.input_layernorm")
            parts = [self.linear(normed, f"{at}.self_attn.{part}_proj") for part in "qkv"]
            self.scope = f"model/layers.{block}/self_attn"
            x = self("Add", x, self.linear(attend(block, *parts), f"{at}.self_attn.o_proj"))
            normed = self.norm(x, f"{at}.post_attention_layernorm")
            gate = self.linear(normed, f"{at}.mlp.gate_proj")
            gate = self("Mul", gate, self("Sigmoid", gate))
            gated = self("Mul", gate, self.linear(normed, f"{at}.mlp.up_proj"))
            x = self("Add", x, self.linear(gated, f"{at}.mlp.down_proj"))
        if last_only:
            x = self("Gather", x, [-1], axis=1)
        return self.linear(self.norm(x, "model.norm"), "lm_head")

    def plain(self, past=True, causal=True, logits_type=TensorProto.FLOAT):
        """With standard operators, and a cache that grows by Concat."""
        cos, sin = (
            self("Unsqueeze", self("Gather", np.tile(table, 2), "position_ids"), [1])
            for table in rotation()
        )
        total = self("Gather", self("Shape", "attention_mask"), 1)
        seen = self("Cast", self("Unsqueeze", "attention_mask", [1, 2]), to=TensorProto.BOOL)
        if causal:
            places = self("Unsqueeze", "position_ids", [1, 3])
            seen = self("And", seen, self("LessOrEqual", self("Range", 0, total, 1), places))
        bias = self("Where", seen, 0.0, -1e30)

        def heads(x, count):
            return self("Transpose", self("Reshape", x, [0, 0, count, HEAD]), perm=[0, 2, 1, 3])

        def rotate(x):
            turned = self("Gather", x, np.roll(np.arange(HEAD), HEAD // 2), axis=3)
            turned = self("Mul", turned, np.repeat([-1.0, 1.0], HEAD // 2))
            return self("Add", self("Mul", x, cos), self("Mul", turned, sin))

        def remember(x, cache):
            parts = [f"past_key_values.{cache}", x] if past else [x]
            whole = self("Concat", *parts, axis=2, outputs=[f"{self.tag}present.{cache}"])
            return self("Gather", whole, np.arange(HEADS) // (HEADS // KV_HEADS), axis=1)

        def attend(block, q, k, v):
            keys = remember(rotate(heads(k, KV_HEADS)), f"{block}.key")
            values = remember(heads(v, KV_HEADS), f"{block}.value")
            keys = self("Transpose", keys, perm=[0, 1, 3, 2])
            scores = self("Mul", self("MatMul", rotate(heads(q, HEADS)), keys), HEAD**-0.5)
            mixed = self("MatMul", self("Softmax", self("Add", scores, bias), axis=-1), values)
            return self("Reshape", self("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, WIDTH])

        self("Cast", self.llama(attend), to=logits_type, outputs=[f"{self.tag}logits"])
        return self

    def outputs(self, head=HEAD, tokens="sequence_length", logits_type=TensorProto.FLOAT):
        cache = ["batch_size", KV_HEADS, "total_sequence_length", head]
        logits = ["batch_size", tokens, len(self.made["lm_head.weight"])]
        return [
            port(f"{self.tag}logits", logits, logits_type),
            *(port(f"{self.tag}present.{name}", cache) for name in CACHES),
        ]

    def save(self, path, inputs, outputs):
        path.parent.mkdir(parents=True, exist_ok=True)
        stored = [numpy_helper.from_array(array, name) for name, array in self.stored.items()]
        graph = helper.make_graph(self.nodes, "llama", inputs, outputs, stored)
        domains = [helper.make_opsetid("", 14), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, ir_version=8, opset_imports=domains), path)
        return path


def inputs(head=HEAD, positions=True):
    cache = ["batch_size", KV_HEADS, "past_sequence_length", head]
    tokens = ["batch_size", "sequence_length"]
    return [
        port("input_ids", tokens, TensorProto.INT64),
        port("attention_mask", ["batch_size", "total_sequence_length"], TensorProto.INT64),
        *([port("position_ids", tokens, TensorProto.INT64)] if positions else []),
        *(port(f"past_key_values.{name}", cache) for name in CACHES),
    ]


def write_config(folder, made):
    config = {
        "model_type": "llama",
        "max_position_embeddings": CONTEXT,
        "num_hidden_layers": BLOCKS,
        "vocab_size": len(made["lm_head.weight"]),
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))


def optimum(folder, made, logits_type=TensorProto.FLOAT):
    net = Net(made).plain(logits_type=logits_type)
    write_config(folder, made)
    return net.save(folder / "model.onnx", inputs(), net.outputs(logits_type=logits_type))


def recurrent(folder, made):
    """A hybrid, with a state of fixed size beside its cache. The positions are counted in that."""
    net = Net(made)
    count = net("Gather", net("Shape", "input_ids"), 1)
    net("Add", "past_conv.0", net("Cast", count, to=TensorProto.FLOAT), outputs=["present_conv.0"])
    held = net("Cast", "past_conv.0", to=TensorProto.INT64)
    net("Add", held, net("Range", 0, count, 1), outputs=["position_ids"])
    past, present = (port(f"{side}_conv.0", ["batch_size", 1]) for side in ["past", "present"])
    write_config(folder, made)
    given = [*inputs(positions=False), past]
    return net.plain().save(folder / "model.onnx", given, [*net.outputs(), present])


def merged(folder, made):
    """Optimum's older form. The branch with a past was traced on one token, so it has no causal
    mask."""
    net, branches = Net(made), {}
    for tag, past in [("then", True), ("else", False)]:
        branch = Net(made, tag).plain(past=past, causal=not past)
        branches[f"{tag}_branch"] = helper.make_graph(branch.nodes, tag, [], branch.outputs())
        net.stored |= branch.stored
    net("If", "use_cache_branch", outputs=[output.name for output in net.outputs()], **branches)
    write_config(folder, made)
    switch = port("use_cache_branch", [1], TensorProto.BOOL)
    return net.save(folder / "decoder_model_merged.onnx", [*inputs(), switch], net.outputs())


def genai(folder, made, last_only=False):
    """onnxruntime-genai's builder: GroupQueryAttention, no positions, and a symbolic head size."""
    net = Net(made)
    last = net("Sub", net("ReduceSum", "attention_mask", [1], keepdims=0), 1)
    total = net("Gather", net("Shape", "attention_mask"), 1)
    lengths = [net("Cast", length, to=TensorProto.INT32) for length in [last, total]]

    def attend(block, *parts):
        caches = CACHES[2 * block : 2 * block + 2]
        return net(
            "GroupQueryAttention",
            *parts,
            *(f"past_key_values.{name}" for name in caches),
            *lengths,
            *rotation(),
            outputs=[f"mixed.{block}", *(f"present.{name}" for name in caches)],
            domain="com.microsoft",
            num_heads=HEADS,
            kv_num_heads=KV_HEADS,
            do_rotary=1,
        )

    net("Identity", net.llama(attend, last_only), outputs=["logits"])
    outputs = net.outputs("kv_cache_dim", 1 if last_only else "sequence_length")
    path = net.save(folder / "model.onnx", inputs("kv_cache_dim", positions=False), outputs)
    model = {
        "type": "llama",
        "context_length": CONTEXT,
        "vocab_size": len(made["lm_head.weight"]),
        "decoder": {"filename": path.name, "head_size": HEAD, "num_hidden_layers": BLOCKS},
    }
    (folder / "genai_config.json").write_text(json.dumps({"model": model}))
    return path


def openvino_attention(folder):
    """One block of nothing but attention over a state, in the form that OpenVINO fuses."""
    import openvino as ov  # slow to import
    from openvino import opset13 as ops
    from openvino.op.util import Variable, VariableInfo

    ids = ops.parameter([-1, -1], np.int64, name="input_ids")
    beams = ops.parameter([-1], np.int32, name="beam_idx")
    rows = np.random.default_rng(0).standard_normal((4, WIDTH, WIDTH), np.float32)
    empty = ops.concat([ops.shape_of(beams), ops.constant(np.array([HEADS, 0, HEAD]))], 0)
    sinks = []

    def heads(table):
        split = ops.reshape(ops.gather(table, ids, 0), np.array([0, 0, HEADS, HEAD]), True)
        return ops.transpose(split, np.array([0, 2, 1, 3]))

    def cached(name, table):
        info = VariableInfo()
        info.variable_id, info.data_type = f"past_key_values.0.{name}", ov.Type.f32
        info.data_shape = ov.PartialShape([-1, HEADS, -1, HEAD])
        state = Variable(info)
        past = ops.read_value(ops.broadcast(np.float32(0), empty), state)
        present = ops.concat([ops.gather(past, beams, 0), heads(table)], 2)
        sinks.append(ops.assign(present, state))
        return present

    operands = heads(rows[0]), cached("key", rows[1]), cached("value", rows[2])
    attention = ops.scaled_dot_product_attention(*operands, causal=True, name="attention")
    joined = ops.reshape(
        ops.transpose(attention, np.array([0, 2, 1, 3])), np.array([0, 0, WIDTH]), True
    )
    logits = ops.matmul(joined, rows[3], False, False)
    for port_, name in (ids, "input_ids"), (beams, "beam_idx"), (logits, "logits"):
        port_.output(0).set_names({name})
    model = ov.Model([ops.result(logits)], sinks, [ids, beams])
    ov.save_model(model, folder / "openvino_model.xml", compress_to_fp16=False)
    return folder / "openvino_model.xml"


def openvino(folder, made, stateful=True):
    """Optimum's IR. The cache is state that starts empty, and `beam_idx` picks its rows."""
    import openvino as ov  # slow to import
    from openvino import opset13 as ops
    from openvino import passes

    source = optimum(folder, made)
    model = ov.Core().read_model(source)
    source.unlink()
    if stateful:
        beams = ops.parameter([-1], np.int32, name="beam_idx")
        beams.output(0).set_names({"beam_idx"})
        model.add_parameters([beams])
        for past in (model.input(f"past_key_values.{name}") for name in CACHES):
            readers, picked = past.get_target_inputs(), ops.gather(past, beams, 0)
            for reader in readers:
                reader.replace_source_output(picked.output(0))
        pairs = {f"past_key_values.{name}": f"present.{name}" for name in CACHES}
        manager = passes.Manager()
        manager.register_pass(passes.MakeStateful(pairs))
        manager.run_passes(model)
        batch = ops.gather(ops.shape_of(model.input("input_ids")), [0], 0)
        empty = ops.concat([batch, ops.constant(np.array([KV_HEADS, 0, HEAD]))], 0)
        for op in model.get_ops():
            if op.get_type_name() == "ReadValue":
                op.set_arguments([ops.broadcast(np.float32(0), empty)])
        model.validate_nodes_and_infer_types()
    ov.save_model(model, folder / "openvino_model.xml", compress_to_fp16=False)
    return folder / "openvino_model.xml"
