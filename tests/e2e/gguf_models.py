"""tiny_llama as GGUF, written with its makers' package."""

import gguf
import numpy as np
import tiny_llama
from tiny_llama import BLOCKS, HEAD, HEADS, HIDDEN, KV_HEADS, WIDTH

TYPES = gguf.GGMLQuantizationType


def interleaved(matrix):
    """llama.cpp's rotary embedding pairs neighbouring elements of a head."""
    return matrix.reshape(-1, 2, HEAD // 2, WIDTH).swapaxes(1, 2).reshape(matrix.shape)


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama(path, made=None, kind="F32", architecture="llama", tensors_per_part=0, **numbers):
    """Returns the file, or the first part. `numbers` are further keys of the architecture."""
    made = made or tiny_llama.weights()
    writer = gguf.GGUFWriter(path, architecture, split_max_tensors=tensors_per_part)
    sizes = {
        "block_count": BLOCKS,
        "context_length": tiny_llama.CONTEXT,
        "embedding_length": WIDTH,
        "feed_forward_length": HIDDEN,
        "attention.head_count": HEADS,
        "attention.head_count_kv": KV_HEADS,
        "vocab_size": len(made["model.embed_tokens.weight"]),
    }
    for key, number in (sizes | numbers).items():
        writer.add_uint32(f"{architecture}.{key}", number)
    writer.add_layer_norm_rms_eps(tiny_llama.EPSILON)
    writer.add_rope_freq_base(tiny_llama.ROPE_BASE)
    writer.add_tokenizer_model("no_vocab")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, BLOCKS)
    for name, weight in made.items():
        array = interleaved(weight) if name.endswith(("q_proj.weight", "k_proj.weight")) else weight
        stored = TYPES[kind if array.ndim > 1 else "F32"]
        writer.add_tensor(
            names.get_name(name, try_suffixes=[".weight"]),
            gguf.quantize(np.ascontiguousarray(array), stored),
            raw_dtype=stored,
        )
    finish(writer)
    return min(path.parent.glob(f"{path.stem}-00001-of-*")) if tensors_per_part else path
