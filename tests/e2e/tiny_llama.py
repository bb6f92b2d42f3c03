"""A llama of 107,000 random weights, and an uncached pass over it that is the tests' truth.

Names and layouts are Hugging Face's: a matrix is [outputs, inputs], and the rotary embedding pairs
each element of a head's first half with one of its second half.
"""

import numpy as np

VOCABULARY, CONTEXT, BLOCKS = 256, 256, 2
WIDTH, HIDDEN, HEADS, KV_HEADS, HEAD = 64, 128, 4, 2, 16
EPSILON, ROPE_BASE = 1e-5, 10000.0
CACHE_BYTES_PER_TOKEN = 2 * BLOCKS * KV_HEADS * HEAD * 4


def weights(seed=0, vocabulary=VOCABULARY):
    """Attention is sharp, so that a wrong position, mask or cache changes the tokens."""
    rng = np.random.default_rng(seed)

    def matrix(outputs, inputs, gain=1.0):
        return rng.normal(0, gain / np.sqrt(inputs), (outputs, inputs))

    made = {}
    for block in range(BLOCKS):
        parts = {
            "input_layernorm": rng.uniform(0.8, 1.2, WIDTH),
            "self_attn.q_proj": matrix(HEADS * HEAD, WIDTH, 1.5),
            "self_attn.k_proj": matrix(KV_HEADS * HEAD, WIDTH, 1.5),
            "self_attn.v_proj": matrix(KV_HEADS * HEAD, WIDTH),
            "self_attn.o_proj": matrix(WIDTH, HEADS * HEAD, 2),
            "post_attention_layernorm": rng.uniform(0.8, 1.2, WIDTH),
            "mlp.gate_proj": matrix(HIDDEN, WIDTH),
            "mlp.up_proj": matrix(HIDDEN, WIDTH),
            "mlp.down_proj": matrix(WIDTH, HIDDEN),
        }
        made |= {f"model.layers.{block}.{name}.weight": part for name, part in parts.items()}
    made["model.norm.weight"] = rng.uniform(0.8, 1.2, WIDTH)
    made["model.embed_tokens.weight"] = rng.normal(size=(vocabulary, WIDTH))
    made["lm_head.weight"] = matrix(vocabulary, WIDTH, 2)
    return {name: array.astype(np.float32) for name, array in made.items()}


def prompt(count, seed=0):
    return np.random.default_rng(seed).integers(0, VOCABULARY, count).astype(np.int32)


def rotation(length=CONTEXT):
    """Cosines and sines, each [length, HEAD / 2]."""
    angles = np.outer(np.arange(length), ROPE_BASE ** (-np.arange(0, HEAD, 2) / HEAD))
    return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


def logits(made, tokens):
    """[len(tokens), vocabulary], in float64."""
    count = len(tokens)
    cos, sin = rotation(count)

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + EPSILON) * made[f"{name}.weight"]

    def linear(x, name):
        return x @ made[f"{name}.weight"].T

    def heads(x):
        split = x.reshape(count, -1, HEAD).transpose(1, 0, 2)
        return np.repeat(split, HEADS // len(split), axis=0)

    def rotate(x):
        first, second = np.split(x, 2, axis=-1)
        return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)

    x = made["model.embed_tokens.weight"][np.asarray(tokens)].astype(np.float64)
    for at in (f"model.layers.{block}" for block in range(BLOCKS)):
        normed = norm(x, f"{at}.input_layernorm")
        q, k, v = (heads(linear(normed, f"{at}.self_attn.{part}_proj")) for part in "qkv")
        scores = rotate(q) @ rotate(k).transpose(0, 2, 1) / np.sqrt(HEAD)
        shares = np.exp(scores - scores.max(-1, keepdims=True)) * np.tri(count)
        mixed = (shares / shares.sum(-1, keepdims=True)) @ v
        x = x + linear(mixed.transpose(1, 0, 2).reshape(count, -1), f"{at}.self_attn.o_proj")
        normed = norm(x, f"{at}.post_attention_layernorm")
        gate, up = (linear(normed, f"{at}.mlp.{part}_proj") for part in ["gate", "up"])
        x = x + linear(gate / (1 + np.exp(-gate)) * up, f"{at}.mlp.down_proj")
    return linear(norm(x, "model.norm"), "lm_head")


def greedy(made, tokens, count):
    """The `count` tokens that follow, each from a pass over the whole sequence."""
    sequence = list(tokens)
    for _ in range(count):
        sequence.append(int(logits(made, sequence)[-1].argmax()))
    return sequence[len(tokens) :]
