"""Language models for ONNX Runtime, OpenVINO and LiteRT, in the forms that converters write."""

import functools
import json
import os
import shutil
import zipfile

import decoder_models
import gpu
import lite_decoders
import models
import numpy as np
import onnx
import pytest
import tiny_llama
from harness import fuzz, warning_codes
from worker import OLDEST, library

WEIGHTS = tiny_llama.weights()
FORMS = {
    "optimum": decoder_models.optimum,
    "half_logits": functools.partial(decoder_models.optimum, logits_type=onnx.TensorProto.FLOAT16),
    "recurrent": decoder_models.recurrent,
    "merged": decoder_models.merged,
    "genai": decoder_models.genai,
    "last_only": functools.partial(decoder_models.genai, last_only=True),
    "stateful": decoder_models.openvino,
    "stateless": functools.partial(decoder_models.openvino, stateful=False),
    "tflite": lite_decoders.tflite,
    "litertlm": lite_decoders.litertlm,
    "task": lite_decoders.task,
}
# The second request shows that the first left nothing behind.
QUICK = ["--warmup", 1, "--iterations", 2, "--threads", 1, "--precision", "f32"]
NEW_TOKENS = 6


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return functools.cache(lambda form: FORMS[form](tmp_path_factory.mktemp(form), WEIGHTS))


@pytest.fixture
def own_copy(written, tmp_path):
    return lambda form: shutil.copytree(written(form).parent, tmp_path / form) / written(form).name


def generate(im, model, *flags, depth=0, prompt=11, **options):
    """Checks the tokens against an uncached pass, and returns the result."""
    tokens = tiny_llama.prompt(depth + prompt)
    np.save(im.folder / "prompt.npy", tokens)
    lengths = ["--tokens", "prompt.npy", "--depth", depth, "--new-tokens", NEW_TOKENS]
    result = im.json("bench", model, *lengths, *QUICK, *flags, **options)
    assert result["generation"]["tokens"] == tiny_llama.greedy(WEIGHTS, tokens, NEW_TOKENS)
    return result


def test_the_reference_notices_a_lost_token_and_a_changed_order():
    tokens = tiny_llama.prompt(16)
    others = [tokens[1:], [*tokens[-2::-1], tokens[-1]]]
    right = tiny_llama.greedy(WEIGHTS, tokens, NEW_TOKENS)
    assert all(tiny_llama.greedy(WEIGHTS, other, NEW_TOKENS) != right for other in others)


@pytest.mark.parametrize(
    ("form", "runtime", "cache_update", "prompt_logits"),
    [
        ("optimum", "onnxruntime", "copied", "all"),
        ("half_logits", "onnxruntime", "copied", "all"),
        ("merged", "onnxruntime", "copied", "all"),
        ("genai", "onnxruntime", "in place", "all"),
        ("last_only", "onnxruntime", "in place", "last"),
        ("stateful", "openvino", None, "all"),
        ("stateless", "openvino", "copied", "all"),
        ("tflite", "litert", "in place", "last"),
        ("litertlm", "litert", "in place", "last"),
        ("task", "litert", "in place", "last"),
    ],
)
def test_a_folder_generates_the_tokens_of_an_uncached_pass(
    im, written, form, runtime, cache_update, prompt_logits
):
    result = generate(im, written(form).parent, depth=5)
    effective, generation = result["settings"]["effective"], result["generation"]
    assert result["runtime"]["name"] == runtime
    assert (effective.get("cache_update"), effective["prompt_logits"]) == (
        cache_update,
        prompt_logits,
    )
    assert (effective["cache_type"], generation["vocabulary"]) == ("f32", tiny_llama.VOCABULARY)
    held = tiny_llama.CONTEXT if runtime == "litert" else 5 + 11 + NEW_TOKENS
    assert generation["kv_cache_bytes"] == held * tiny_llama.CACHE_BYTES_PER_TOKEN


@pytest.mark.parametrize(
    ("form", "runtime"),
    [
        ("merged", OLDEST["onnxruntime"]),
        ("genai", OLDEST["onnxruntime"]),
        ("stateful", OLDEST["openvino"]),
        ("optimum", "openvino"),
    ],
)
def test_other_releases_and_runtimes(im, written, form, runtime):
    generate(im, written(form), "--runtime", runtime)


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_a_recurrent_state_starts_each_request_from_zeros(im, written, runtime):
    generate(im, written("recurrent"), "--runtime", runtime, depth=5)


@pytest.mark.parametrize(
    ("depth", "prompt"),
    [(0, 1), (0, 75), (tiny_llama.CONTEXT - NEW_TOKENS - 10, 10)],
    ids=["no prefill", "several prefills", "no room for padding"],
)
def test_litert_cuts_a_prompt_to_its_signatures(im, written, depth, prompt):
    generate(im, written("tflite"), depth=depth, prompt=prompt)


def test_litert_generates_on_several_cores_as_litert_lm_does(im, written):
    def threads(model, *flags):
        result = im.json("bench", model, "--warmup", 0, "--iterations", 1, *flags)
        return result["settings"]["effective"]["threads"]

    assert threads(written("tflite")) == min(threads(written("optimum")), 4)
    assert threads(written("tflite"), "--workload", "infer") == 1


@gpu.needed
@pytest.mark.skipif(not os.environ.get("IM_TEST_HEAVY"), reason="set IM_TEST_HEAVY=1")
def test_on_a_gpu(im, written):
    """Not the builder's form: on this GPU its attention gives other tokens, also from Python."""
    flags = gpu.flags("onnxruntime")
    result = generate(im, written("optimum"), *flags, depth=5, env=gpu.ENV, timeout=600)
    assert "cache_on_cpu" not in warning_codes(result)


@pytest.mark.parametrize("form", ["optimum", "genai", "stateful", "litertlm"])
def test_a_prompt_beyond_the_context_is_refused(im, written, form):
    told = im("bench", written(form), "--prompt-tokens", 250, status=2).stderr
    assert f"context of {tiny_llama.CONTEXT}" in told


@pytest.mark.parametrize(
    ("form", "attended"),
    [("optimum", 1), ("merged", 1), ("genai", 1), ("litertlm", tiny_llama.CONTEXT)],
)
def test_graph_counts_one_token(im, written, form, attended):
    matrices = [array for name, array in WEIGHTS.items() if "_proj" in name or "lm_head" in name]
    attention = 2 * tiny_llama.BLOCKS * tiny_llama.WIDTH * attended
    decoder = im.json("graph", written(form))["decoder"]
    assert decoder["macs_per_token"] == sum(array.size for array in matrices) + attention
    assert decoder["cache_bytes_per_token"] == tiny_llama.CACHE_BYTES_PER_TOKEN


def test_a_symbolic_head_size_needs_its_configuration(im, own_copy):
    model = own_copy("genai")
    config = model.parent / "genai_config.json"
    config.write_text(config.read_text()[:-9])
    told = im("bench", model, status=1).stderr
    assert "genai_config.json:1" in told and "size of its attention heads" in told


def test_the_configuration_may_be_above_a_folder_of_exports(im, own_copy):
    model = own_copy("optimum")
    (model.parent / "onnx").mkdir()
    model.rename(model.parent / "onnx" / model.name)
    assert "context of 256" in im("bench", model.parent, "--depth", 250, status=2).stderr


@pytest.mark.parametrize(
    "config",
    [{"n_positions": 64.0}, {"max_seq_len": "64"}, {"text_config": {"max_seq_len": 64}}],
)
def test_the_context_is_found_however_it_is_written(im, own_copy, config):
    model = own_copy("optimum")
    (model.parent / "config.json").write_text(json.dumps(config), "utf-8-sig")
    assert "context of 64" in im("bench", model, status=2).stderr


def test_another_models_configuration_is_not_believed(im, own_copy):
    model = own_copy("optimum")
    other = {"vocab_size": 999, "max_position_embeddings": 4}
    (model.parent / "config.json").write_text(json.dumps(other))
    generate(im, model)


def test_an_unknown_input_means_one_call(im, own_copy):
    path = own_copy("optimum")
    model = onnx.load(path)
    model.graph.input.append(models.port("encoder_hidden_states", [1, 4]))
    onnx.save(model, path)
    assert "not recognised" in im("bench", path, "--new-tokens", 2, status=2).stderr
    assert "name the model file" in im("bench", path.parent, status=1).stderr


@pytest.mark.parametrize(
    ("flags", "signature"),
    [(["--workload", "infer"], "decode"), (["--signature", "prefill_8"], "prefill_8")],
)
def test_one_call_of_a_bundle(im, written, flags, signature):
    result = im.json("bench", written("litertlm"), *flags, *QUICK)
    assert "generation" not in result and result["model"]["signature"] == signature
    assert all(port["name"].startswith(signature) for port in result["inputs"])


def test_a_folder_of_several_decoders_is_ambiguous(im, own_copy):
    model = own_copy("optimum")
    models.relu(model.parent / "encoder.onnx")
    shutil.copy(model, model.parent / "model_int8.onnx")
    told = im("bench", model.parent, status=1).stderr
    assert "model.onnx" in told and "model_int8.onnx" in told and "encoder" not in told


@pytest.mark.parametrize("kept", [20, 60, -1000])
def test_a_cut_bundle_does_not_give_way_to_the_file_beside_it(im, own_copy, kept):
    bundle = own_copy("litertlm")
    bundle.write_bytes(bundle.read_bytes()[:kept])
    assert "model.litertlm: the bundle is cut" in im("bench", bundle.parent, status=1).stderr


def test_a_compressed_bundle_is_refused(im, tmp_path):
    bundle = lite_decoders.task(tmp_path, WEIGHTS, zipfile.ZIP_DEFLATED)
    assert "is compressed" in im("graph", bundle, status=1).stderr


def test_runtimes_that_cannot_run_litert_decoders_say_so(im, written):
    model = written("tflite")
    assert "--runtime litert" in im("bench", model, "--runtime", "openvino", status=2).stderr
    assert "LiteRT 2" in im("bench", model, "--runtime", library("classic"), status=1).stderr


def test_fuzz_bundles(tmp_path):
    header, archive = tmp_path / "small.litertlm", tmp_path / "small.task"
    sections = [(4, "", 400, 404), (3, "tf_lite_prefill_decode", 404, 420)]
    header.write_bytes(lite_decoders.litertlm_header(sections).ljust(420, b"\0"))
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr("TF_LITE_PREFILL_DECODE", bytes(16))
    fuzz("bundle", [header, archive])
