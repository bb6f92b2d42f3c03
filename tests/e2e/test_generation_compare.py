"""Comparing language models: a verdict for each phase, and the same tokens for both sides."""

import csv
import io

import decoder_models
import gguf_models
import lite_decoders
import llamacpp
import numpy as np
import pytest
import scripted
import tiny_llama
from harness import warning_codes

WEIGHTS = tiny_llama.weights()
# Two pairs of processes, as these tests are about the outputs.
QUICK = ["--prompt-tokens", 4, "--new-tokens", 2, "--threads", 1, "--budget", 0.01]
WINDOW, PROMPT_PART = 158, 5


def rounded(weights):
    return {name: np.round(array * 16) / 16 for name, array in weights.items()}


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return decoder_models.optimum(tmp_path_factory.mktemp("llama"), WEIGHTS)


@pytest.fixture(scope="module")
def coarse(tmp_path_factory):
    return decoder_models.optimum(tmp_path_factory.mktemp("coarse"), rounded(WEIGHTS))


def outputs(comparison):
    return [candidate["outputs"] for candidate in comparison["candidates"]]


def log_probabilities(weights, tokens):
    """Of the positions that are checked, by an uncached pass over each window."""
    windows = [tokens[at : at + WINDOW] for at in range(0, len(tokens), WINDOW)]
    logits = np.concatenate(
        [tiny_llama.logits(weights, w)[max(len(w) // PROMPT_PART, 1) - 1 :] for w in windows]
    )
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


def test_a_gain_in_one_phase_hides_no_loss_in_the_other(im, tmp_path):
    old = scripted.decoder(tmp_path / "old", "prefill sleep 80000; decode sleep 1000")
    new = scripted.decoder(tmp_path / "new", "prefill sleep 2000; decode sleep 15000")
    flags = ["--runtime", scripted.runtime(tmp_path), "--prompt-tokens", 4, "--new-tokens", 2]
    flags += ["--rounds", 5, "--warmup", 1, "--fail-if-slower", "5%"]
    flags += [word for form in ("txt", "md", "csv", "html") for word in ("-o", f"c.{form}")]
    found = im.json("compare", old.parent, new.parent, *flags, status=3)
    (candidate,) = found["candidates"]
    prefill, decode = candidate["phases"]["prefill"], candidate["phases"]["decode"]
    verdicts = [part["verdict"] for part in (candidate, prefill, decode)]
    assert verdicts == ["faster", "faster", "slower"]
    assert decode["interval"][0] <= decode["ratio"] <= decode["interval"][1]
    (tripped,) = [check for check in found["checks"] if check["gate"] == "tripped"]
    assert "in decode" in tripped["message"]
    assert candidate["outputs"]["status"] == "identical"
    for form in ("txt", "md", "html"):
        assert "prefill is faster and decode is slower" in (tmp_path / f"c.{form}").read_text()
    (row,) = csv.DictReader(io.StringIO((tmp_path / "c.csv").read_text()))
    assert float(row["decode_ratio"]) == pytest.approx(decode["ratio"])


def test_the_divergence_is_that_of_uncached_passes(im, llama, coarse):
    tokens = tiny_llama.prompt(WINDOW + 30)
    np.save(im.folder / "t.npy", tokens)
    flags = ["--tokens", "t.npy", "--require", "kl_divergence<=10", "-o", "c.md"]
    (found,) = outputs(im.json("compare", llama, coarse, *QUICK, *flags))
    p, q = log_probabilities(WEIGHTS, tokens), log_probabilities(rounded(WEIGHTS), tokens)
    assert found["samples"] == len(p) == 128 + 25
    assert found["kl_divergence"] == pytest.approx((np.exp(p) * (p - q)).sum(-1).mean(), 1e-3)
    assert found["top1_agreement"] == pytest.approx((p.argmax(-1) == q.argmax(-1)).mean())
    assert found["status"] == "close"
    table = [line for line in (im.folder / "c.md").read_text().splitlines() if line[:1] == "|"]
    shown = dict(
        zip(*([cell.strip() for cell in table[i].split("|")] for i in (0, 3)), strict=True)
    )
    assert float(shown["KL divergence"]) == pytest.approx(found["kl_divergence"], 0.01)


def test_the_baseline_writes_the_tokens_and_a_limit_is_a_gate(im, llama, coarse, tmp_path):
    broken = WEIGHTS | {"model.norm.weight": WEIGHTS["model.norm.weight"] * np.nan}
    sides = [
        coarse,
        decoder_models.optimum(tmp_path / "same", WEIGHTS),
        decoder_models.optimum(tmp_path / "broken", broken),
        decoder_models.optimum(tmp_path / "other", tiny_llama.weights(vocabulary=300)),
    ]
    flags = ["--require", "kl_divergence<=0.001"]
    comparison = im.json("compare", llama, *sides, *QUICK, *flags, status=3)
    lossy, same, nan, other = outputs(comparison)
    assert (lossy["status"], lossy["gate"], lossy["samples"]) == ("different", "tripped", 128)
    assert (same["status"], same["gate"], same["kl_divergence"]) == ("identical", "passed", 0)
    assert (nan["status"], nan["gate"]) == ("different", "tripped") and nan["candidate_nan"] > 0
    assert other["status"] == "not_possible" and "vocabularies differ" in other["reason"]
    assert other["gate"] != "passed" and comparison["candidates"][3]["phases"]["decode"]["ratio"]

    (again,) = outputs(im.json("compare", llama, coarse, *QUICK))
    assert (again["kl_divergence"], again["status"]) == (lossy["kl_divergence"], "different")


def test_the_same_weights_agree_on_all_four_runtimes(im, llama, tmp_path):
    sides = [
        gguf_models.llama(tmp_path / "m.gguf", WEIGHTS),
        llama,
        decoder_models.openvino(tmp_path / "ir", WEIGHTS),
        lite_decoders.tflite(tmp_path / "lite", WEIGHTS),
    ]
    conda = {"CONDA_PREFIX": str(llamacpp.environment())}
    found = im.json("compare", *sides, *QUICK, "--require", "kl_divergence<=0.0001", env=conda)
    runtimes = [one["result"]["runtime"]["name"] for one in found["candidates"]]
    assert runtimes == ["onnxruntime", "openvino", "litert"]
    assert "setting_ignored" not in warning_codes(found["baseline"])
    for one in outputs(found):
        assert 0 < one["kl_divergence"] < 0.0001 and one["samples"] == 128


def test_sides_that_do_different_work_are_told_apart(im, tmp_path):
    flags = ["--runtime", scripted.runtime(tmp_path), "--vary", "depth=0,16"]
    (candidate,) = im.json("compare", scripted.decoder(tmp_path / "m"), *QUICK, *flags)[
        "candidates"
    ]
    assert "work_differs" in warning_codes(candidate)
