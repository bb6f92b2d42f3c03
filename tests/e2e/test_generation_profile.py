"""Profiling language models: each phase, by operator and by block."""

import csv
import io

import decoder_models
import lite_decoders
import models
import pytest
import tiny_llama
from tiny_llama import BLOCKS, HEAD, HIDDEN, KV_HEADS, VOCABULARY, WIDTH

WEIGHTS = tiny_llama.weights()
QUICK = ["--iterations", 5, "--warmup", 1, "--threads", 1, "--precision", "f32"]
BLOCK_NAMES = [f"block {block}" for block in range(BLOCKS)]
# Of one token, without attention.
BLOCK_MACS = WIDTH * (2 * WIDTH + 2 * KV_HEADS * HEAD + 3 * HIDDEN)


def profile(im, model, phase, prompt, depth):
    lengths = ["--prompt-tokens", prompt, "--new-tokens", 3, "--depth", depth]
    return im.json("profile", model, "--phase", phase, *lengths, *QUICK)


@pytest.mark.parametrize(
    "write", [decoder_models.optimum, decoder_models.openvino, lite_decoders.tflite]
)
def test_each_phase_adds_up_by_operator_and_by_block(im, tmp_path, write):
    model = write(tmp_path / "m", WEIGHTS)
    for phase in ("prefill", "decode"):
        found = profile(im, model, phase, prompt=9, depth=4)
        figures = found["generation"]
        latency_ms = (
            figures["ttft_ms"] if phase == "prefill" else 1e3 / figures["decode_tokens_per_s"]
        )
        rest_ms = found["unattributed_ms"] - found["profiler_overhead_ms"]
        assert found["phase"] == phase and found["total_ms"] + rest_ms == pytest.approx(latency_ms)
        for rows in ("operators", "blocks"):
            assert sum(row["time_ms"] for row in found[rows]) == pytest.approx(found["total_ms"])
        assert [row["name"] for row in found["blocks"]] == ["input", *BLOCK_NAMES, "output"]
        assert not any("signature decode" in one["layers"] for one in found["findings"])
        assert "--batch" not in str(found["findings"])
        heads = {row["block"] for row in found["layers"] if "lm_head" in row["name"]}
        # LiteRT's prefill signature gives no logits, and its last block only fills the cache.
        partial = write is lite_decoders.tflite and phase == "prefill"
        assert heads == (set() if partial else {"output"})
        for number, name in enumerate(BLOCK_NAMES):
            products = [
                row["macs"]
                for row in found["layers"]
                if row["block"] == name and "_proj" in row["name"] and row["macs"]
                if row["op"] != "BATCH_MATMUL"
            ]
            if not partial or number == 0:
                assert sum(products) == BLOCK_MACS * (1 if phase == "decode" else 9 - partial)


@pytest.mark.parametrize("write", [decoder_models.optimum, decoder_models.openvino])
def test_filling_the_cache_is_in_no_row(im, tmp_path, write):
    """The fill has 200 times a token's work, and runs before every second one."""
    found = profile(im, write(tmp_path, WEIGHTS), "decode", prompt=200, depth=0)
    (head,) = [row for row in found["layers"] if "lm_head" in row["name"] and row["macs"]]
    assert head["macs"] == WIDTH * VOCABULARY
    assert found["profiled_iterations"] + found["stalled_iterations"] == 5
    assert all(row["calls"] == 1 for row in found["stages"])


def test_attention_counts_the_tokens_in_a_state(im, tmp_path):
    found = profile(im, decoder_models.openvino(tmp_path, WEIGHTS), "decode", prompt=9, depth=20)
    attention = 2 * WIDTH * (20 + 9 + 1 + 1)
    assert [row["macs"] for row in found["blocks"][1:-1]] == BLOCKS * [BLOCK_MACS + attention]


def test_a_prompt_that_takes_a_call_for_each_token_is_one_inference(im, tmp_path):
    found = profile(im, decoder_models.merged(tmp_path, WEIGHTS), "prefill", prompt=3, depth=2)
    assert {row["calls"] for row in found["stages"]} == {3}


def test_the_default_is_decoding_by_operator(im, tmp_path):
    model = decoder_models.genai(tmp_path, WEIGHTS)
    shown = im("profile", model, *QUICK, "--format", "table", "-o", "p.html").stdout
    assert "Decode: one new token, with 128 to 158 in the cache" in shown
    table = shown.split("Layer sum")[0]
    assert "GroupQueryAttention" in table and "layers.0" not in table
    assert "<td>block 1" in (tmp_path / "p.html").read_text()
    table = im("profile", model, *QUICK, "--by", "block", "--format", "csv").stdout
    assert [row["name"] for row in csv.DictReader(io.StringIO(table))][1:-1] == BLOCK_NAMES
    refused = im("profile", model, "--phase", "decode", "--new-tokens", 1, status=2)
    assert "raise --new-tokens" in refused.stderr


@pytest.mark.parametrize("flags", [["--phase", "decode"], ["--by", "block"]])
def test_other_models_have_no_phases_or_blocks(im, tmp_path, flags):
    refused = im("profile", models.relu(tmp_path / "m.onnx"), *flags, status=2)
    assert "is for a language model" in refused.stderr
