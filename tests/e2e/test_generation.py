"""Measuring language models: the loop, its figures, and where they go."""

import csv
import io
import json
import re

import decoder_models
import experiments
import models
import numpy as np
import pytest
import scripted
import tiny_llama
from harness import warning_codes

SHORT = ["--prompt-tokens", 8, "--new-tokens", 4]
QUICK = ["--warmup", 1, "--iterations", 3, "--threads", 1, "--keep-disturbed"]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return decoder_models.optimum(tmp_path_factory.mktemp("llama"), tiny_llama.weights())


@pytest.fixture
def script(tmp_path):
    """The arguments that run a decoder which follows a script."""
    return lambda text="": [
        scripted.decoder(tmp_path / "m", text),
        *("--runtime", scripted.runtime(tmp_path)),
    ]


def token_times(result):
    return np.array([times for turn in result["rounds"] for times in turn["tokens_ms"]])


def test_a_request_fills_the_depth_and_then_feeds_the_prompt_and_each_token(im, script, tmp_path):
    calls = tmp_path / "calls"
    np.save(tmp_path / "t.npy", np.arange(205)[None] % 8)
    model = script(f"prefill note {calls}; decode note {calls}")
    lengths = ["--tokens", "t.npy", "--depth", 200, "--new-tokens", 4]
    result = im.json("bench", *model, *lengths, "--warmup", 0, "--iterations", 2)
    fill = ["prefill 0", "prefill 128"]
    request = ["prefill 200", "decode 205", "decode 206", "decode 207"]
    assert re.findall(r"[a-z]+ \d+(?= CPU)", calls.read_text()) == fill + 2 * request
    sizes = {"prompt_tokens": 5, "new_tokens": 4, "depth": 200, "vocabulary": 8}
    assert result["generation"].items() >= (sizes | {"tokens": [5, 6, 7, 0]}).items()


def test_the_figures_follow_from_the_times_of_the_tokens(im, script):
    model = script("prefill sleep 9000; decode@9 sleep 4000")
    result = im.json("bench", *model, *SHORT, *QUICK)
    times, figures = token_times(result), result["generation"]
    assert times.shape == (3, 4) and (times[:, 0] >= 9).all() and (times[:, 2] >= 4).all()
    requests = [sample for turn in result["rounds"] for sample in turn["samples_ms"]]
    assert times.sum(axis=1) == pytest.approx(requests)
    assert result["latency_ms"]["median"] == pytest.approx(np.median(requests))
    assert figures["ttft_ms"] == pytest.approx(np.median(times[:, 0]))
    assert figures["prefill_tokens_per_s"] == pytest.approx(8e3 / figures["ttft_ms"])
    later = times[:, 1:]
    assert figures["decode_tokens_per_s"] == pytest.approx(1e3 / np.median(later.mean(1)), 1e-4)
    assert list(figures["token_ms"].values()) == pytest.approx(np.percentile(later, [50, 90, 99]))
    assert figures["kv_cache_bytes"] == 12 * tiny_llama.CACHE_BYTES_PER_TOKEN


def test_filling_the_cache_is_in_no_figure(im, script):
    result = im.json("bench", *script("prefill@0 spin 60000"), *SHORT, *QUICK, "--depth", 16)
    (turn,) = result["rounds"]
    assert max(turn["wall_ms"], turn["cpu_ms"]) < sum(turn["samples_ms"]) + 50
    assert min(turn["samples_ms"]) < 60


def test_a_growing_cache_is_no_drift(im, script):
    lengths = ["--prompt-tokens", 2, "--new-tokens", 12, "--iterations", 20, "--warmup", 1]
    result = im.json("bench", *script("decode drift 400"), *lengths)
    times = np.median(token_times(result), axis=0)
    assert times[-1] >= 12 * 0.4 > times[1]
    drift = [w["message"] for w in result["warnings"] if w["code"] == "drift"]
    # A busy machine may move the requests' times a little; the tokens' grow sixfold.
    assert all(int(re.search(r"(\d+)%", message)[1]) < 100 for message in drift)


def test_a_default_bench_leads_with_the_phases(im, llama):
    shown = im("bench", llama, "--threads", 1, "-o", "r.json", "--format", "table").stdout
    # On a busy machine, a warning stands before the heading.
    labels = re.findall(r"^  (\w+(?: token)?) ", shown[shown.index(", local\n") :], re.MULTILINE)
    assert labels[:5] == ["First token", "Prefill", "Decode", "Per token", "Memory"]
    assert "cache type f32" in shown and "prompt logits all" in shown
    assert "inferences/s" not in shown
    result = json.loads((im.folder / "r.json").read_text())
    assert token_times(result).shape == (result["iterations"], 32)
    assert result["generation"]["prompt_tokens"] == 128
    assert all(process["decode_tokens_per_s"] > 0 for process in result["by_process"])


def test_one_new_token_has_no_decode_rate(im, script):
    figures = im.json("bench", *script(), "--new-tokens", 1, *QUICK)["generation"]
    assert figures["ttft_ms"] > 0 and "decode_tokens_per_s" not in figures


def test_the_prompt_follows_the_seed(im, llama):
    tokens = [
        im.json("bench", llama, *SHORT, *QUICK, "--seed", seed)["generation"]["tokens"]
        for seed in (0, 0, 1)
    ]
    assert tokens[0] == tokens[1] != tokens[2]


@pytest.mark.parametrize("flags", [["--workload", "infer"], ["--dim", "batch_size=1"]])
def test_one_call_is_timed_on_request(im, llama, flags):
    result = im.json("bench", llama, *flags, *QUICK)
    assert "generation" not in result and "tokens_ms" not in result["rounds"][0]


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--prompt-tokens", 250], 2, "beyond the model's context of 256"),
        (["--depth", 97], 2, "beyond the model's context of 256"),
        (["--tokens", "large.npy"], 2, "token 256, at index 1, is outside the vocabulary of 256"),
        (["--tokens", "negative.npy"], 2, "-1, at index 0, is outside"),
        (["--tokens", "fraction.npy"], 2, "0.5, at index 0, is outside"),
        (["--tokens", "batch.npy"], 1, "one sequence"),
        (["--tokens", "empty.npy"], 1, "empty.npy"),
        (["--tokens", "words.txt"], 1, "no tokenizer"),
        (["--tokens", "absent.npy"], 1, "absent.npy"),
        (["--tokens", "ids.csv", "--prompt-tokens", 4], 2, "ids.csv has 3 tokens"),
        (["--depth", 1, "--workload", "infer"], 2, "drop one"),
        (["--new-tokens", 2, "--dim", "batch_size=1"], 2, "drop one"),
        (["--batch", 2], 2, "one sequence at a time"),
    ],
)
def test_bad_requests_are_refused_before_a_worker_starts(im, llama, flags, status, words):
    files = {"large": [1, 256], "negative": [-1], "fraction": [0.5], "batch": [[1, 2]] * 2}
    for name, ids in (files | {"empty": []}).items():
        np.save(im.folder / name, ids)
    (im.folder / "words.txt").write_text("Once upon a time")
    (im.folder / "ids.csv").write_text("1,2,3\n")
    refused = im("bench", llama, *flags, "--trace-link", status=status)
    assert words in refused.stderr and "SPAWN" not in refused.stderr


def test_other_models_do_not_generate(im, tmp_path):
    refused = im("bench", models.relu(tmp_path / "m.onnx"), "--prompt-tokens", 4, status=2)
    assert "not recognised" in refused.stderr


@pytest.mark.parametrize("command", [["bench"], ["compare", "--vary", "threads=1,2"]])
def test_a_model_that_will_not_fit_is_refused_before_it_is_loaded(im, script, tmp_path, command):
    model = script()
    weights = tmp_path / "m" / "weights"
    scripted.decoder(tmp_path / "m", weights=weights.name)
    with weights.open("r+b") as file:
        file.truncate(1 << 43)
    refused = im(*command, *model, "--trace-link", status=1)
    assert "will not fit in the target's" in refused.stderr + refused.stdout
    assert "8.80 TB" in refused.stderr + refused.stdout and "SPAWN" not in refused.stderr


def test_a_failure_in_the_middle_of_a_request_is_reported(im, script):
    refused = im("bench", *script("decode@9 fail out of luck"), *SHORT, status=1)
    assert "out of luck" in refused.stderr


def test_the_figures_are_gates(im, script):
    model = [*script("decode sleep 2000"), *SHORT, *QUICK]
    im("bench", *model, "--require", "ttft<=10s", "--require", "kv_cache_bytes<=1MB")
    assert "decode>=1000" in im("bench", *model, "--require", "decode>=1000", status=3).stderr


def test_saved_results_keep_the_figures_and_diff_judges_each_phase(im, script):
    length = [*SHORT, "--warmup", 1, "--iterations", 2, "--reload", "--rounds", 5]
    for name, prefill, decode in [("old", 60000, 1000), ("new", 4000, 12000)]:
        model = script(f"prefill sleep {prefill}; decode sleep {decode}")
        files = [word for form in ("json", "csv") for word in ("-o", f"{name}.{form}")]
        im("bench", *model, *length, "--keep-disturbed", *files)
    saved = json.loads((im.folder / "old.json").read_text())["generation"]
    for form in ("json", "csv"):
        (row,) = csv.DictReader(io.StringIO(im("report", f"old.{form}", "--format", "csv").stdout))
        assert float(row["ttft_ms"]) == pytest.approx(saved["ttft_ms"])
        assert float(row["token_p90_ms"]) == pytest.approx(saved["token_ms"]["p90"])
        assert (row["prompt_tokens"], row["new_tokens"]) == ("8", "4")
        found = im.json("diff", f"old.{form}", f"new.{form}", "--fail-if-slower", "5%", status=3)
        phases = found["cases"][0]["phases"]
        assert (phases["prefill"]["verdict"], phases["decode"]["verdict"]) == ("faster", "slower")


def test_an_experiment_sweeps_lengths_stores_each_token_and_draws_them(im, script, tmp_path):
    model, _, runtime = script("decode drift 20")
    matrix = {"niter": [2], "prompt_tokens": [4, 8], "depth": [0, 100]}
    options = {"new_tokens": 5, "warmup": 1, "keep_disturbed": True}
    run = {"matrix": matrix, "options": options}
    experiments.write(tmp_path, models=[model], runtimes=[runtime], run=run)
    im("all", *experiments.CONFIG)
    rows = experiments.rows(tmp_path)
    assert len({(row["axes_prompt_tokens"], row["axes_depth"]) for row in rows}) == 4
    store = tmp_path / experiments.STORE
    sql = "SELECT ttft_ms, token_p90_ms, tokens FROM measurements JOIN rounds ON result = number"
    stored = experiments.query(store, sql)
    assert len(stored) == 4
    for ttft_ms, p90_ms, blob in stored:
        times = np.frombuffer(blob, "<i8").reshape(2, 5) / 1e6
        assert ttft_ms == pytest.approx(np.median(times[:, 0]))
        assert p90_ms == pytest.approx(np.percentile(times[:, 1:], 90))

    im("merge", store, "--store", "merged.db")
    im("report", "merged.db", "-o", "page.html")
    page = (tmp_path / "page.html").read_text()
    (chart,) = re.findall(r'<section id="tokens">.*?</section>', page, re.DOTALL)
    assert chart.count('class="line') == 1
    assert "Highest decode rate" in page and "Highest throughput" not in page
    assert sorted(map(int, re.findall(r"at depth (\d+)", chart))) == [7, 11, 107, 111]


def test_on_a_phone_with_energy_per_token(im_plain, rig, script):
    there = rig.enter(im_plain)
    battery = "/sys/class/power_supply/battery"
    rig.phone1.write(f"{battery}/status", "Discharging")
    length = [*SHORT, "--time", 1.2, "--warmup", 1]
    result = there.json("bench", *script("decode sleep 5000"), *length, "--on", rig.phone1.on)
    assert token_times(result).shape == (result["iterations"], 4)
    per_token = result["generation"]["energy_per_token_mj"]
    assert per_token == pytest.approx(result["energy_per_inference_mj"] / 4) and per_token > 0
    assert "few_samples" not in warning_codes(result)
