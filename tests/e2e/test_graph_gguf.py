"""`graph` on GGUF files, which its makers' package writes."""

import os
import struct

import gguf
import numpy as np
import pytest
import tiny_llama
from gguf_models import TYPES, finish, llama
from harness import fuzz
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tiny_llama import BLOCKS, CONTEXT, HEAD, KV_HEADS, VOCABULARY, WIDTH

WEIGHTS = tiny_llama.weights()
PARAMETERS = sum(array.size for array in WEIGHTS.values())
MACS = sum(array.size for name, array in WEIGHTS.items() if "proj" in name or "lm_head" in name)


def text(words):
    return struct.pack("<Q", len(words)) + words.encode()


def header(tensors=0, keys=0, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, tensors, keys)


def tensor(name="w", dims=(32,), kind=0, offset=0):
    return text(name) + struct.pack(f"<I{len(dims)}QIQ", len(dims), *dims, kind, offset)


@pytest.mark.parametrize(("kind", "bits"), [("F32", 32), ("Q8_0", 8.5), ("Q4_0", 4.5)])
def test_counts_of_a_llama(im, tmp_path, kind, bits):
    graph = im.json("graph", llama(tmp_path / "m.gguf", kind=kind))
    norms = sum(array.size for array in WEIGHTS.values() if array.ndim == 1)
    assert graph["model"]["format"] == "gguf"
    assert (graph["parameters"], graph["macs"]) == (PARAMETERS, MACS)
    assert graph["decoder"] == {
        "architecture": "llama",
        "blocks": BLOCKS,
        "vocabulary": VOCABULARY,
        "context": CONTEXT,
        "macs_per_token": MACS,
        "cache_bytes_per_token": 2 * BLOCKS * KV_HEADS * HEAD * 2,
        "bits_per_weight": pytest.approx((bits * (PARAMETERS - norms) + 32 * norms) / PARAMETERS),
    }
    theirs = gguf.GGUFReader(tmp_path / "m.gguf").tensors
    assert [(layer["name"], layer["inputs"][0]["shape"]) for layer in graph["layers"]] == [
        (one.name, one.shape.tolist()[::-1]) for one in theirs
    ]


def test_the_table_and_the_formats_that_need_edges(im, tmp_path):
    path = llama(tmp_path / "m.gguf", kind="Q4_0")
    shown = im("graph", tmp_path).stdout
    assert "blk.1.ffn_down.weight" in shown and "q4_0" in shown and "bits per weight" in shown
    assert f"{MACS:,} MACs" in shown and "256 bytes of KV cache" in shown
    assert len(im("graph", path, "--format", "csv").stdout.splitlines()) == len(WEIGHTS) + 1
    for form in ("svg", "dot", "acl"):
        assert "--finalized" in im("graph", path, "--format", form, status=2).stderr


def test_tied_embeddings_are_stored_once_and_multiplied(im, tmp_path):
    tied = {name: array for name, array in WEIGHTS.items() if name != "lm_head.weight"}
    graph = im.json("graph", llama(tmp_path / "m.gguf", tied))
    assert (graph["parameters"], graph["macs"]) == (PARAMETERS - VOCABULARY * WIDTH, MACS)


def test_a_token_uses_only_some_experts(im, tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama")
    writer.add_expert_used_count(2)
    writer.add_tensor("blk.0.ffn_up_exps.weight", np.zeros((8, 6, 4), np.float32))
    finish(writer)
    graph = im.json("graph", "m.gguf")
    assert (graph["parameters"], graph["macs"]) == (8 * 6 * 4, 2 * 6 * 4)


def test_the_size_of_every_type(im, tmp_path):
    # The package has Q8_1's block as it was before its scales became f16. No file stores it.
    sizes = {kind: size for kind, size in gguf.GGML_QUANT_SIZES.items() if kind != TYPES.Q8_1}
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama")
    for kind, (_, block_bytes) in sizes.items():
        writer.add_tensor(kind.name, np.zeros((2, 3 * block_bytes), np.uint8), raw_dtype=kind)
    finish(writer)
    found = [(row["elements"], row["size_bytes"]) for row in im.json("graph", "m.gguf")["weights"]]
    assert sorted(found) == sorted((6 * count, 6 * size) for count, size in sizes.values())


def test_an_unknown_type_has_an_unknown_size(im, tmp_path):
    (tmp_path / "m.gguf").write_bytes(header(1) + tensor(kind=200) + bytes(64))
    graph = im.json("graph", "m.gguf")
    assert graph["weights"][0]["size_bytes"] is None and graph["decoder"]["bits_per_weight"] is None


def test_weights_are_never_read(im, tmp_path):
    path = tmp_path / "m.gguf"
    path.write_bytes(header(1) + tensor("token_embd.weight", (1 << 16, 1 << 16)))
    os.truncate(path, (1 << 34) + 96)
    with im.start("graph", path) as process:
        assert "4,294,967,296" in process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    # Reading them would take a fault for every 16 of their 4 million pages, at least.
    assert status == 0 and usage.ru_minflt + usage.ru_majflt < 50000


def test_parts_are_read_as_one_model(im, tmp_path):
    whole = im.json("graph", llama(tmp_path / "whole.gguf"))
    (tmp_path / "parts").mkdir()
    first = llama(tmp_path / "parts" / "m.gguf", tensors_per_part=8)
    for path in (first, first.parent):
        graph = im.json("graph", path)
        assert (graph["layers"], graph["decoder"]) == (whole["layers"], whole["decoder"])
    _, second, third = sorted(first.parent.iterdir())
    assert f"Name the first: {first.name}" in im("graph", second, status=1).stderr
    third.write_bytes(third.read_bytes()[:-100])
    assert f"{third.name}: the file is cut short" in im("graph", first, status=1).stderr
    third.write_bytes(second.read_bytes())
    assert third.name in im("graph", first, status=1).stderr
    second.unlink()
    assert f"{second.name} is missing" in im("graph", first, status=1).stderr
    renamed = first.rename(first.with_name("m.gguf"))
    assert "first of 3 parts" in im("graph", renamed, status=1).stderr


@pytest.fixture(scope="module")
def whole_file(tmp_path_factory):
    return llama(tmp_path_factory.mktemp("gguf") / "m.gguf").read_bytes()


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(kept=st.integers(4, 2000) | st.integers(-100000, -1))
def test_a_file_that_is_cut_anywhere_is_refused(im, tmp_path, whole_file, kept):
    (tmp_path / "m.gguf").write_bytes(whole_file[:kept])
    assert "m.gguf: the file is cut short" in im("graph", "m.gguf", status=1).stderr


ARRAY_OF_ARRAYS = struct.pack("<IQ", 9, 1)
DAMAGED = {
    "version 1;": header(version=1),
    "version 4;": header(version=4),
    "big-endian": header(version=3 << 24),
    "limits are": header(tensors=1 << 60),
    "cut short or damaged": header(keys=1) + text("k") + struct.pack("<IIQ", 9, 8, 1 << 62),
    "nested deeper": header(keys=1) + text("k") + struct.pack("<I", 9) + ARRAY_OF_ARRAYS * 20,
    "type 99 is unknown": header(keys=1) + text("k") + struct.pack("<I", 99),
    "key 'k' twice": header(keys=2) + (text("k") + struct.pack("<II", 4, 1)) * 2,
    "longer than the limit": header(keys=1) + text("k" * 70000) + struct.pack("<II", 4, 1),
    "no power of two": header(keys=1) + text("general.alignment") + struct.pack("<II", 4, 0),
    "tensor 'w' twice": header(2) + tensor() * 2,
    "5 dimensions": header(1) + tensor(dims=[1] * 5),
    "no whole blocks": header(1) + tensor(dims=[33], kind=8),
    "its tensors need": header(1) + tensor(offset=(1 << 64) - 32) + bytes(200),
}


@pytest.mark.parametrize("said", DAMAGED)
def test_damage_is_named(im, tmp_path, said):
    (tmp_path / "m.gguf").write_bytes(DAMAGED[said])
    assert said in im("graph", "m.gguf", status=1).stderr


def test_fuzz(tmp_path):
    small = {name: array[..., :2][:2] for name, array in WEIGHTS.items() if "attn.q" not in name}
    small = {name: array for name, array in small.items() if "attn.k" not in name}
    small["model.layers.0.self_attn.k_proj.weight"] = np.zeros((HEAD, WIDTH), np.float32)
    (tmp_path / "nested.gguf").write_bytes(DAMAGED["nested deeper"])
    fuzz("gguf", [llama(tmp_path / "m.gguf", small), tmp_path / "nested.gguf"], 1500)
