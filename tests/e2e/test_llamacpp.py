"""Generating on llama.cpp: two real builds, and a tiny model whose right tokens are known."""

import re
import subprocess
from pathlib import Path

import llamacpp
import numpy as np
import pytest
import tiny_llama
from gguf_models import llama
from harness import warning_codes
from llamacpp import NEW, OLD, runtime
from tiny_llama import BLOCKS, HEAD, HIDDEN, KV_HEADS, WIDTH

QUICK = ["--warmup", 1, "--iterations", 2, "--threads", 1, "--keep-disturbed"]
SHORT = ["--prompt-tokens", 12, "--new-tokens", 4, *QUICK]
WEIGHTS = tiny_llama.weights()
both_builds = pytest.mark.parametrize("build", [OLD, NEW])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return llama(tmp_path_factory.mktemp("gguf") / "tiny.gguf", WEIGHTS)


def about_settings(result):
    return [code for code in warning_codes(result) if code.startswith("setting")]


@both_builds
@pytest.mark.parametrize("depth", [0, 30])
def test_tokens_equal_those_of_an_uncached_pass(im, tmp_path, build, depth):
    """From a split file, with a prompt that takes several calls, and in a second request."""
    first = llama(tmp_path / "m.gguf", WEIGHTS, tensors_per_part=8)
    prompt = tiny_llama.prompt(depth + 70)
    np.save(tmp_path / "t.npy", prompt)
    lengths = ["--tokens", "t.npy", "--depth", depth, "--new-tokens", 20, "--prompt-batch", 64]
    result = im.json("bench", first, *runtime(build), *lengths, "--cache-type", "f32", *QUICK)
    assert result["generation"]["tokens"] == tiny_llama.greedy(WEIGHTS, prompt, 20)
    assert (result["runtime"]["name"], result["runtime"]["version"]) == ("llamacpp", build)


@both_builds
def test_settings_are_read_back(im, model, build):
    chosen = {"prompt_batch": 96, "ubatch": 32, "cache_type": "f32/f16", "flash_attention": "off"}
    flags = [
        word for key, value in chosen.items() for word in (f"--{key.replace('_', '-')}", value)
    ]
    result = im.json("bench", model, *runtime(build), *flags, "--new-tokens", 2, *QUICK)
    always = {"threads": 1, "gpu_layers": 0, "device": "CPU", "prompt_logits": "last"}
    assert result["settings"]["effective"].items() >= (chosen | always).items()
    assert result["generation"]["kv_cache_bytes"] == (128 + 2) * BLOCKS * KV_HEADS * HEAD * (4 + 2)
    assert about_settings(result) == []

    result = im.json("bench", model, *runtime(build), *SHORT, "-fa", 1, "--threads", 2)
    chosen = {"flash_attention": "on", "cache_type": "f16", "threads": 2}
    assert result["settings"]["effective"].items() >= chosen.items()


@both_builds
def test_flash_attention_changes_the_graph(im, model, build):
    for mode, fused in [("on", BLOCKS), ("off", 0)]:
        graph = im.json("graph", model, "--finalized", *runtime(build), "--flash-attention", mode)
        assert [stage["op"] for stage in graph["stages"]].count("FLASH_ATTN_EXT") == fused


def test_the_finalized_graph_has_every_format(im, model, tmp_path):
    outputs = [word for end in ("svg", "acl.json", "csv", "md") for word in ("-o", f"g.{end}")]
    assert "blk.1.ffn_up.weight" in im("graph", model, "--finalized", *runtime(), *outputs).stdout
    assert "MUL_MAT" in (tmp_path / "g.svg").read_text()


def test_a_setting_can_be_varied(im, model):
    varied = ["--vary", "cache-type=f32,f16", "--budget", 0.2, "--threads", 1, "-fa", "off"]
    found = im.json("compare", model, *runtime(), *varied, "--prompt-tokens", 8, "--new-tokens", 3)
    (candidate,) = found["candidates"]
    assert candidate["result"]["settings"]["effective"]["cache_type"] == "f16"
    assert 0 < candidate["outputs"]["kl_divergence"] < 0.001


def test_other_runtimes_say_that_they_lack_the_settings(im):
    result = im.json("bench", "builtin:mobileone-s0", "--ubatch", 8, *QUICK)
    assert about_settings(result) == ["setting_ignored"]


@both_builds
@pytest.mark.parametrize(("phase", "tokens"), [("decode", 1), ("prefill", 12)])
def test_a_profile_has_each_product_with_its_macs(im, model, build, phase, tokens):
    profile = im.json("profile", model, *runtime(build), "--phase", phase, "--depth", 5, *SHORT)
    layers = {row["name"]: row for row in profile["layers"]}
    listed = {layer["name"] for layer in im.json("graph", model)["layers"]}
    assert listed <= set(layers) and len(layers) == len(profile["stages"])
    assert layers["blk.0.ffn_up.weight"]["macs"] == tokens * WIDTH * HIDDEN
    assert layers["output.weight"]["macs"] == WIDTH * tiny_llama.VOCABULARY
    up = layers["blk.0.ffn_up.weight"]
    assert up["bytes"] == 4 * (WIDTH * HIDDEN + tokens * (WIDTH + HIDDEN)) and up["limit_ms"] > 0
    assert ("bandwidth_share" in profile) == (phase == "decode")
    assert all(row["time_ms"] > 0 for row in layers.values() if row["op"] == "MUL_MAT")
    operators = {row["op"]: row["count"] for row in profile["operators"]}
    assert operators["ROPE"] == 2 * BLOCKS and operators["RMS_NORM"] == 2 * BLOCKS + 1
    outside = {name for name in layers if not name.startswith("blk.")}
    assert len(outside) <= 6, outside


def test_features_that_the_build_lacks_are_named(im, model):
    if "avx2" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("the processor has no AVX2")
    result = im.json("bench", model, *runtime(), *SHORT)
    assert "SSE3" in result["settings"]["effective"]["cpu_features"].split()
    (warning,) = [one for one in result["warnings"] if one["code"] == "cpu_features_unused"]
    assert "AVX2" in warning["message"]


def test_a_build_that_uses_the_features_gets_no_warning(im, model, tmp_path):
    used = "AVX AVX2 F16C FMA AVX512 NEON FP16_VA DOTPROD MATMUL_INT8"
    info = "CPU : " + "".join(f"{name} = 1 | " for name in used.split()) + "SVE = 0 | "
    source = f'const char *llama_print_system_info(void) {{ return "{info}"; }}'
    result = im.json("bench", model, *llamacpp.altered(tmp_path / "lib", source), *SHORT)
    assert result["settings"]["effective"]["cpu_features"] == used
    assert "cpu_features_unused" not in warning_codes(result)


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("context", "memmove(&p.n_batch, &p.n_ctx, sizeof p - 4)"),
        ("context", "memmove(&p.cb_eval_user_data, &p.cb_eval, 48)"),
        ("model", "memmove(&p.split_mode, &p.n_gpu_layers, 16)"),
    ],
)
def test_an_unknown_layout_is_refused(im, model, tmp_path, kind, change):
    name = f"llama_{kind}_default_params"
    source = f"""struct llama_{kind}_params {name}(void) {{
        struct llama_{kind}_params p = THEIRS({name})(); {change}; return p; }}"""
    done = im("bench", model, *llamacpp.altered(tmp_path / "lib", source), *SHORT, status=1)
    assert "lays its parameters out in a way that this infermeter does not know" in done.stderr


def test_the_layout_of_1_0_is_known(im, model, tmp_path):
    """It has padding in the place of defrag_thold."""
    source = """struct llama_context_params llama_context_default_params(void) {
        struct llama_context_params p = THEIRS(llama_context_default_params)();
        p.defrag_thold = 0; return p; }"""
    altered = llamacpp.altered(tmp_path / "lib", source)
    result = im.json("bench", model, *altered, *SHORT, "--cache-type", "f32")
    assert result["settings"]["effective"]["cache_type"] == "f32"


def test_a_plugin_that_does_not_open_is_named_with_the_cause(im, model, tmp_path):
    source = "ggml_backend_dev_t ggml_backend_dev_by_type(enum ggml_backend_dev_type t) {return 0;}"
    altered = llamacpp.altered(tmp_path / "lib", source)
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "lib/libggml-cpu-x64.so"]
    subprocess.run(compiler, input=b"extern int absent; int *used = &absent;", check=True)
    refusal = im("bench", model, *altered, *SHORT, status=1).stderr
    assert "libggml-cpu-x64.so: undefined symbol: absent" in refusal


def test_a_setting_that_did_not_take_is_reported(im, model, tmp_path):
    source = """struct llama_context *
    llama_init_from_model(struct llama_model *model, struct llama_context_params p) {
        p.n_ubatch = 4, p.type_k = p.type_v = GGML_TYPE_F32;
        p.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
        return THEIRS(llama_init_from_model)(model, p);
    }"""
    flags = ["--ubatch", 8, "--cache-type", "f16", "--flash-attention", "on"]
    result = im.json("bench", model, *llamacpp.altered(tmp_path / "lib", source), *flags, *SHORT)
    assert about_settings(result) == ["setting_differs"] * 3
    in_force = {"ubatch": 4, "cache_type": "f32", "flash_attention": "off"}
    assert result["settings"]["effective"].items() >= in_force.items()


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        (["--prompt-tokens", 250], 2, "beyond the model's context of 256"),
        (["--tokens", "outside.npy"], 2, "token 256, at index 1, is outside the vocabulary"),
        (["--cache-type", "q3"], 2, "no cache type 'q3'; it has: f32, f16"),
        (["--cache-type", "q8_0", "-fa", "off"], 1, "llama.cpp: "),
        (["--gpu-layers", 2], 1, "finds no device 'GPU'"),
        (["--gpu-layers", 2, "--device", "CPU"], 2, "--gpu-layers needs a GPU"),
        (["--workload", "infer"], 2, "measured by generating"),
    ],
)
def test_bad_options_are_refused(im, model, tmp_path, flags, status, said):
    np.save(tmp_path / "outside.npy", [1, 256])
    assert said in im("bench", model, *runtime(), *flags, status=status).stderr


def test_bad_models_are_refused_before_a_worker_starts(im, model, tmp_path):
    (tmp_path / "cut.gguf").write_bytes(model.read_bytes()[:-1000])
    first = llama(tmp_path / "split.gguf", tensors_per_part=8)
    max(tmp_path.glob("split-*")).unlink()
    vast = llama(
        tmp_path / "vast.gguf", context_length=1 << 30, **{"attention.key_length": 1 << 20}
    )
    for words, said in [
        (["cut.gguf"], "cut short"),
        ([first], "split-00003-of-00003.gguf is missing"),
        ([llama(tmp_path / "new.gguf", architecture="vicugna")], "architecture, 'vicugna'"),
        ([llama(tmp_path / "bert.gguf", **{"attention.causal": 0})], "only decoders"),
        ([vast, "--depth", 1 << 24], "will not fit in the target's"),
    ]:
        refusal = im("bench", *words, *runtime(), "--trace-link", status=1).stderr
        assert said in refusal and not re.search(r"\bLOAD\b", refusal)


def test_what_only_llamacpp_finds_wrong_is_passed_on(im, tmp_path):
    lacking = {name: array for name, array in WEIGHTS.items() if "1.mlp.up" not in name}
    done = im("bench", llama(tmp_path / "m.gguf", lacking), *runtime(), *SHORT, status=1)
    assert "missing tensor 'blk.1.ffn_up.weight'" in done.stderr


def test_it_generates_on_a_board(im, rig, tmp_path):
    first = llama(tmp_path / "m.gguf", WEIGHTS, tensors_per_part=8)
    np.save(tmp_path / "t.npy", tiny_llama.prompt(12))
    where = ["--on", rig.machines["board1"].on, "--tokens", "t.npy", "--cache-type", "f32"]
    lean = llamacpp.lean_environment(tmp_path / "env")
    result = rig.enter(im).json("bench", first, "--runtime", lean, *where, *SHORT)
    assert result["generation"]["tokens"] == tiny_llama.greedy(WEIGHTS, tiny_llama.prompt(12), 4)
