"""Every public model runs on each runtime that is known to run it."""

import json

import pytest
from harness import CORPUS

TRUTH = CORPUS / "truth.json"
MODELS = json.loads(TRUTH.read_text())["models"] if TRUTH.exists() else {}
CASES = [
    (name, release.split("_")[0])
    for name, facts in MODELS.items()
    for release, outcome in facts.get("runtimes", {}).items()
    if outcome["runs"]
]
# No generic input suits the first; OpenVINO takes minutes over the second at a usual image size.
FLAGS = {
    "onnx/silero_vad.onnx": ["--shape", "input[1,576]", "--fill", "sr=16000"],
    "ir/background_blur_postproc.xml": ["--shape", "input_image[1,8,8,4],input_mask[1,8,8,1]"],
}


@pytest.mark.parametrize(("name", "runtime"), CASES or [(None, None)])
def test_corpus_model_runs(im, corpus, name, runtime):
    flags = ["--runtime", runtime, "--iterations", 2, "--warmup", 0, *FLAGS.get(name, [])]
    result = im.json("bench", corpus / name, *flags)
    assert result["iterations"] == 2
    assert [i["name"] for i in result["inputs"]] == [i["name"] for i in MODELS[name]["inputs"]]


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_a_transformer_runs_with_no_flags(im, minilm, runtime):
    result = im.json("bench", minilm, "--runtime", runtime, "--iterations", 2, "--warmup", 0)
    assert [i["shape"] for i in result["inputs"]] == [[1, 128]] * 3
    assert result["model"]["macs"] > 1e9
