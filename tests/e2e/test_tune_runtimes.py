"""`tune` on the real runtimes: its space, its check of quality, and the lines that it prints."""

import os
import subprocess
from importlib.metadata import distribution

import decoder_models
import evaluation
import gguf_models
import lite_models
import llamacpp
import models
import numpy as np
import pytest
import tiny_llama
from harness import CACHE

BRIEF = ("--budget", 0.01)
ON_ONE_THREAD = (
    "--runtime",
    "onnxruntime",
    "--threads",
    1,
    "--set",
    "graph_optimization_level=all",
)


def labels(im, *words):
    return [one["label"] for one in im.json("tune", *words, "--dry-run")["space"]]


def run_python(best):
    names = {}
    exec(best["python"], names)
    return names


def compile_cpp(best, header, folder):
    if header != "llama.h" and not os.environ.get("IM_TEST_HEAVY"):
        return  # these headers take seconds
    if not (folder / header).exists():
        pytest.skip("run tests/headers/prepare")
    source = f"#include <{header}>\nint main() {{\n{best['cpp']}}}\n"
    command = ["c++", "-std=c++17", "-fsyntax-only", "-w", f"-I{folder}", "-xc++", "-"]
    done = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr[:2000]


def test_the_space_has_each_runtime_and_holds_given_options_fixed(im_plain, tmp_path):
    model = models.chain(tmp_path / "m.onnx", 1, batch="n")
    space = labels(im_plain, model, "--cpus", "0-1")
    assert space[0] == "defaults" and len(set(space)) == len(space)
    assert {"onnxruntime threads=2 spinning=0", "openvino threads=1"} <= set(space)
    assert not any(word in label for label in space for word in ["Azure", "batch", "arena"])
    fixed = labels(im_plain, model, "--runtime", "onnxruntime", "--threads", 1, "--goal", "memory")
    assert "arena=false" in fixed and not any("threads" in label for label in fixed)
    busy = labels(im_plain, model, "--cpus", "0-1", "--goal", "throughput")
    assert "openvino threads=2 streams=2 requests=2 batch=4" in busy
    assert {"litert threads=1", "openvino threads=1"} <= set(
        labels(im_plain, lite_models.relu(tmp_path / "m.tflite"))
    )


def test_the_lines_for_onnx_runtime_give_the_same_settings(im_plain, tmp_path):
    model = models.chain(tmp_path / 'a "b\\.onnx', 1, batch="n")
    given = ["session.intra_op.allow_spinning=0", "graph_optimization_level=extended"]
    flags = ["--runtime", "onnxruntime", "--threads", 2, *[w for g in given for w in ("--set", g)]]
    best = im_plain.json("tune", model, *flags, *BRIEF)["best"]
    session = run_python(best)["session"]
    options, effective = session.get_session_options(), best["result"]["settings"]["effective"]
    assert options.intra_op_num_threads == effective["threads"] == 2
    assert options.graph_optimization_level.name == "ORT_ENABLE_EXTENDED"
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert session.get_inputs()[0].shape == best["result"]["inputs"][0]["shape"]
    compile_cpp(best, "onnxruntime_cxx_api.h", CACHE / "headers/usr/include/onnxruntime")


@pytest.mark.parametrize(
    "flags", [["--threads", 1], ["--threads", 2, "--streams", 2, "--batch", 4]]
)
def test_the_lines_for_openvino_give_the_same_properties(im_plain, tmp_path, flags):
    model = models.chain(tmp_path / "m.onnx", 1, batch="n")
    fixed = ["--runtime", "openvino", "--device", "CPU", "--precision", "f32", "--pin", "no"]
    best = im_plain.json("tune", model, *fixed, *flags, *BRIEF)["best"]
    compiled = run_python(best)["compiled"]
    ours = {one["name"]: one["value"] for one in best["result"]["properties"]}
    for name in ["INFERENCE_NUM_THREADS", "NUM_STREAMS", "PERFORMANCE_HINT"]:
        assert str(compiled.get_property(name)).split(".")[-1] == ours[name]
    assert compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name() == "f32"
    assert compiled.get_property("ENABLE_CPU_PINNING") is False
    assert list(compiled.input(0).shape) == best["result"]["inputs"][0]["shape"]
    if "--streams" in flags:
        headers = distribution("openvino").locate_file("openvino/include")
        compile_cpp(best, "openvino/openvino.hpp", headers)


def test_the_lines_for_litert_give_the_same_settings(im_plain, tmp_path):
    model = lite_models.chain(tmp_path / "m.tflite", 1)
    flags = ["--runtime", "litert", "--device", "CPU", "--threads", 2]
    best = im_plain.json("tune", model, *flags, *BRIEF)["best"]
    names = run_python(best)
    assert names["options"].cpu_options.num_threads == 2
    assert names["model"].is_fully_accelerated()


def test_llamacpp_is_tuned_by_its_own_settings(im_plain, tmp_path):
    words = [gguf_models.llama(tmp_path / "m.gguf"), *llamacpp.runtime(), "--threads", 1]
    assert {"flash-attention=off", "cache-type=q8_0"} < set(labels(im_plain, *words))
    fixed = ["--flash-attention", "off", "--cache-type", "f32", "--prompt-tokens", 4, "--ubatch", 2]
    best = im_plain.json("tune", *words, *fixed, "--new-tokens", 2, *BRIEF)["best"]
    assert best["outputs"]["kl_divergence"] < 0.01 and "flash_attn=False" in best["python"]
    compile_cpp(best, "llama.h", llamacpp.environment() / "include")


def test_quality_is_that_of_evaluate_and_decides_who_may_win(im_plain, tmp_path):
    exact = evaluation.classifier(tmp_path / "exact.onnx")
    rough = evaluation.classifier(tmp_path / "rough.onnx", 0.6)
    x, y = evaluation.samples(tmp_path)
    top1 = [((x @ evaluation.weights(noise)).argmax(1) == y).mean() for noise in (0, 0.6)]
    words = ["tune", exact, rough, *ON_ONE_THREAD, "--input", "x.npy", "--labels", "y.npy", *BRIEF]
    found = im_plain.json(*words)
    assert found["best"]["result"]["top1"] == pytest.approx(top1[0])
    assert found["rejected"][0]["reason"].startswith("gives other classes")
    found = im_plain.json(*words, "--require", f"top1>={np.mean(top1)}")
    assert found["rejected"][0]["reason"].endswith(f"({top1[1]:.2%})")
    found = im_plain.json(*words, "--require", "top1>=1%")
    assert {one["outcome"] for one in found["frontier"] + found["rejected"]} <= {
        "best",
        "tie",
        "behind",
    }


def test_a_language_model_goes_by_its_tokens_and_its_logits(im, tmp_path):
    weights = tiny_llama.weights()
    exact = decoder_models.optimum(tmp_path / "exact", weights)
    coarse = decoder_models.optimum(
        tmp_path / "coarse", {k: np.round(v) for k, v in weights.items()}
    )
    flags = ["--prompt-tokens", 4, "--new-tokens", 3, "--goal", "throughput", *BRIEF]
    found = im.json("tune", exact, coarse, *ON_ONE_THREAD, *flags)
    assert found["metric"] == "decode_tokens_per_s"
    assert found["best"]["outputs"]["kl_divergence"] < 1e-6
    assert "KL divergence" in found["rejected"][0]["reason"]
