"""`bench` on real runtimes: its figures, lengths and formats."""

import csv
import hashlib
import json
import os
import re
import subprocess

import models
import numpy as np
import pytest
from harness import fuzz, on_terminal, warning_codes
from models import node, port

RUNTIMES = ["onnxruntime", "openvino"]


@pytest.fixture
def chain(tmp_path):
    return models.chain(tmp_path / "chain.onnx", 3)


def samples_of(result):
    return np.array([ms for round_ in result["rounds"] for ms in round_["samples_ms"]])


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_with_no_flags_every_figure_follows_from_the_samples(im, chain, runtime):
    result = im.json("bench", chain, "--runtime", runtime)
    samples = samples_of(result)
    assert (result["format_version"], result["status"], result["error"]) == (1, "ok", None)
    assert result["model"]["sha256"] == hashlib.sha256(chain.read_bytes()).hexdigest()
    assert result["model"]["macs"] == 3 * 16 * 16 * 16 * 16 * 9
    assert result["runtime"]["name"] == runtime
    assert all(result["target"][key] for key in ("name", "arch", "cpu", "os"))
    assert [(i["name"], i["type"], i["shape"]) for i in result["inputs"]] == [
        ("x0", "float32", [1, 16, 16, 16])
    ]
    assert result["iterations"] == len(samples) >= 20
    assert result["warmup_iterations"] > 1
    # Beside the other tests, the median may be that of the undisturbed samples.
    median_of_all = result.get("median_of_all_ms") or result["latency_ms"]["median"]
    assert result["latency_ms"] | {"median": median_of_all} == pytest.approx(
        {
            "min": samples.min(),
            "median": np.median(samples),
            "mean": samples.mean(),
            "p90": np.percentile(samples, 90),
            "p99": np.percentile(samples, 99),
            "max": samples.max(),
            "stddev": samples.std(ddof=1),
        }
    )
    wall_s = sum(round_["wall_ms"] for round_ in result["rounds"]) / 1e3
    assert result["throughput_fps"] == pytest.approx(len(samples) / wall_s)
    assert samples.sum() <= wall_s * 1e3 * (1 + 1e-9)
    assert 0 < result["baseline_rss_bytes"] < result["loaded_rss_bytes"] <= result["peak_rss_bytes"]
    assert result["load_ms"] > 0 and result["first_inference_ms"] > 0
    assert "trimmed" not in result


@pytest.mark.parametrize(
    ("flags", "counts", "processes"),
    [
        (["--iterations", 7], [7], [0]),
        (["--iterations", 7, "--rounds", 3], [7, 7, 7], [0, 0, 0]),
        (["--iterations", 2, "--rounds", 3, "--reload"], [2, 2, 2], [0, 1, 2]),
        (["--method", "modelbench", "--rounds", 2], [50, 50], [0, 1]),
        (["--method", "modelbench", "--iterations", 3, "--reload=no"], [3] * 20, [0] * 20),
    ],
)
def test_lengths(im, chain, flags, counts, processes):
    rounds = im.json("bench", chain, *flags)["rounds"]
    assert [len(round_["samples_ms"]) for round_ in rounds] == counts
    assert [round_["process"] for round_ in rounds] == processes


def test_naming_the_usual_workload_makes_no_other_case(im, chain):
    plain = im.json("bench", chain, "-niter", 1)
    assert (
        im.json("bench", chain, "-niter", 1, "--workload", "infer")["case_id"] == plain["case_id"]
    )


def test_time_and_iterations_must_both_be_met(im, chain):
    (timed,) = im.json("bench", chain, "-t", 0.05, "-niter", 1)["rounds"]
    (counted,) = im.json("bench", chain, "-t", 0.001, "-niter", 500)["rounds"]
    assert timed["wall_ms"] >= 50
    assert counted["count"] >= 500


def test_without_warm_up_the_first_inference_is_a_sample(im, chain):
    result = im.json("bench", chain, "-no_warmup", "-niter", 3)
    assert result["first_inference_ms"] == pytest.approx(samples_of(result)[0])
    assert "few_samples" in warning_codes(result)
    assert result["rough_percentiles"] == ["p90", "p99"]


def test_a_round_past_the_sample_buffer_goes_on_in_another(im_plain, tmp_path):
    model = models.relu(tmp_path / "relu.onnx")
    done = im_plain("bench", model, "-niter", 2**20 + 5, "--format", "csv")
    (row,) = csv.DictReader(done.stdout.splitlines())
    assert int(row["iterations"]) == 2**20 + 5


def test_modelbench_figures_and_listing(im, chain):
    flags = ["--method", "modelbench", "--rounds", 3, "--iterations", 7, "--trim", 2]
    shown = on_terminal(im, "bench", chain, *flags, "-o", "r.json")
    result = json.loads((im.folder / "r.json").read_text())
    rounds = [sorted(round_["samples_ms"]) for round_ in result["rounds"]]
    kept = np.array([samples[2:5] for samples in rounds])
    low, high, average, last = kept.min(), kept.max(), kept.mean(), kept[-1].mean()
    assert result["trimmed"] == pytest.approx(
        {
            "low_ms": low,
            "high_ms": high,
            "average_all_ms": average,
            "average_last_ms": last,
            "trim": 2,
        }
    )
    # Shown after each round, and once more at the end.
    assert shown.count("Latency (ms)") >= 3
    figures = re.findall(r"Low: (\S+)  High: (\S+)  Average: All: (\S+)  Last: (\S+)", shown)[-1]
    assert list(map(float, figures)) == pytest.approx([low, high, average, last], abs=0.00051)
    plain = re.sub(r"\x1b\[\d*\w", "", shown)
    for samples in rounds:
        assert "[ " + ", ".join(f"{ms:.3f}" for ms in samples) + " ], \r\n" in plain
    listing = shown[shown.index("\x1b[97m[ ") :]
    assert re.findall(r"\x1b\[(\d+)m\d", listing) == (["90"] * 2 + ["32"] * 3 + ["90"] * 2) * 3


def test_colour_and_progress_only_on_a_terminal(im, chain):
    piped = im("bench", chain, "-niter", 30)
    assert "\x1b" not in piped.stdout and piped.stderr == ""
    assert "\n  Latency " in piped.stdout
    assert "measuring" in on_terminal(im, "bench", chain, "-niter", 30)
    assert not re.search(
        r"\x1b\[\d+m", on_terminal(im, "bench", chain, "-niter", 3, env={"NO_COLOR": "1"})
    )


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_throughput_counts_items_not_requests(im, tmp_path, runtime):
    model = models.chain(tmp_path / "m.onnx", 2, batch="N")
    result = im.json("bench", model, "--runtime", runtime, "-b", 8, "-nireq", 4, "-niter", 40)
    (round_,) = result["rounds"]
    assert result["inputs"][0]["shape"][0] == result["batch"] == 8
    assert result["settings"]["effective"]["api"] == "async"
    assert result["settings"]["effective"]["requests"] == 4
    assert result["inferences_per_s"] == pytest.approx(40e3 / round_["wall_ms"])
    assert result["throughput_fps"] == pytest.approx(8 * result["inferences_per_s"])


def test_paced_load_keeps_pauses_out_of_the_latency(im, chain):
    result = im.json("bench", chain, "--rate", 20, "--iterations", 10)
    assert result["rounds"][0]["wall_ms"] >= 500
    assert result["throughput_fps"] <= 20 * (1 + 1e-9)
    assert samples_of(result).sum() < result["rounds"][0]["wall_ms"]
    impossible = im.json("bench", chain, "--rate", 1e7, "--iterations", 30)
    assert impossible["missed_deadlines"] > 0
    assert "missed_deadlines" in warning_codes(impossible)


def test_settings_that_the_runtime_changes_are_pointed_out(im, chain):
    result = im.json("bench", chain, "--runtime", "openvino", "--threads", 4000, "-niter", 3)
    assert result["settings"]["requested"]["threads"] == 4000
    assert result["settings"]["effective"]["threads"] <= os.cpu_count()
    assert "setting_differs" in warning_codes(result)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--set INFERENCE_NUM_THREADS=4000", {"setting_differs"}),
        ("--set INFERENCE_NUM_THREADS=2 --threads 1", {"setting_differs"}),
        ("-nstreams CPU:4000", {"setting_differs"}),
        ("-nstreams GPU:2", {"setting_ignored"}),
        ("-infer_precision GPU:f16,cpu:fp32 --set NUM_STREAMS=AUTO --set PERF_COUNT=true", set()),
    ],
)
def test_every_way_to_ask_is_read_back(im_plain, chain, flags, expected):
    result = im_plain.json("bench", chain, "--runtime", "openvino", "-niter", 1, *flags.split())
    assert {code for code in warning_codes(result) if code.startswith("setting")} == expected


@pytest.mark.parametrize("flags", [["-d", "BATCH:CPU(2)"], ["--set", "NUM_STREAMS=1"]])
def test_what_only_openvino_takes_chooses_it(im_plain, chain, flags):
    assert im_plain.json("bench", "-m", chain, "-niter", 2, *flags)["runtime"]["name"] == "openvino"
    im_plain("bench", chain, "--runtime", "onnxruntime", *flags, status=1)


def test_an_ignored_option_changes_nothing(im_plain, chain):
    result = im_plain.json("bench", chain, "--streams", 2, "-niter", 1)
    assert "setting_ignored" in warning_codes(result)
    assert result["settings"]["effective"]["api"] == "sync"


def test_one_flag_takes_several_files_as_in_benchmark_app(im, chain):
    for name in "ab":
        np.save(im.folder / f"{name}.npy", np.ones((1, 16, 16, 16), np.float32))
    result = im.json("bench", "-i", "a.npy", "b.npy", "-m", chain, "-niter", 2)
    assert result["settings"]["requested"]["input"] == ["a.npy", "b.npy"]
    assert im.json("bench", "-i", "a.npy", chain, "-niter", 1)["status"] == "ok"


def test_pinning_is_read_back(im, chain):
    core = max(os.sched_getaffinity(0))
    result = im.json("bench", chain, "--cpus", hex(1 << core), "-niter", 3)
    assert result["settings"]["effective"]["cpus"] == str(core)


def test_cold_and_cached_load(im, chain):
    flags = ["--runtime", "openvino", "--cache-dir", "cache", "-niter", 1]
    cold, cached = im.json("bench", chain, *flags), im.json("bench", chain, *flags)
    assert cold["settings"]["effective"]["loaded_from_cache"] is False
    assert cold["cached_load_ms"] > 0 and cold["cached_load_ms"] != cold["load_ms"]
    assert cached["settings"]["effective"]["loaded_from_cache"] is True
    assert cached["cached_load_ms"] == cached["load_ms"]


def test_a_small_model_does_not_inherit_a_large_ones_memory(im_plain, tmp_path):
    weights = {"w": np.ones((4096, 4096), np.float32)}
    ports = [port("x", [1, 4096])], [port("y", [1, 4096])]
    large = models.save(
        tmp_path / "large.onnx", [node("MatMul", ["x", "w"], ["y"])], *ports, weights
    )
    first, second = im_plain.json("bench", large, models.relu(tmp_path / "small.onnx"), "-niter", 3)
    assert first["peak_rss_bytes"] - first["baseline_rss_bytes"] > 64e6
    assert second["peak_rss_bytes"] - second["baseline_rss_bytes"] < 32e6


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_external_weights_are_found_beside_the_model(im, tmp_path, runtime):
    (tmp_path / "sub dir").mkdir()
    models.save(
        tmp_path / "sub dir" / "模型.onnx",
        [node("MatMul", ["x", "w"], ["y"])],
        [port("x", [1, 64])],
        [port("y", [1, 64])],
        {"w": np.ones((64, 64), np.float32)},
        save_as_external_data=True,
        location="w.data",
    )
    command = ["bench", "sub dir/模型.onnx", "--runtime", runtime, "-niter", 1]
    assert im.json(*command)["model"]["parameters"] == 64 * 64
    (tmp_path / "sub dir" / "w.data").unlink()
    assert "w.data, which is missing" in im(*command, status=1).stderr


def test_a_pasted_benchmark_app_command(im, chain):
    line = "-d CPU -hint none -api async -nireq 2 -nstreams 2 -nthreads 2 -niter 10 -pin NO"
    line += " -infer_precision f32 -ip f32 -op f32 -latency_percentile 75 -inference_only -b=1"
    result = im.json("bench", "--runtime", "openvino", "-m", chain, *line.split())
    assert result["iterations"] == 10
    assert result["settings"]["effective"]["requests"] == 2
    assert result["percentile_ms"] == pytest.approx(np.percentile(samples_of(result), 75))


def test_the_recorded_command_gives_the_same_case(im, chain):
    first = im.json("bench", chain, "-niter", 2, "--fill", "x0=0..1", "--shape", "x0[1,16,16,16]")
    command = first["command"].replace("infermeter", str(im.path), 1) + " --format json"
    again = subprocess.run(command, shell=True, env=im.env, capture_output=True, check=True)
    assert json.loads(again.stdout)["case_id"] == first["case_id"]


@pytest.mark.parametrize(
    "content",
    [
        b'{"CPU": {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "bf16"}}',
        b"\xef\xbb\xbf# two words more\r\nINFERENCE_NUM_THREADS 1\r\n",
        "INFERENCE_NUM_THREADS=1\n".encode("utf-16"),
    ],
)
def test_config_files_apply_and_flags_win(im, chain, content):
    (im.folder / "config").write_bytes(content)
    flags = ["--runtime", "openvino", "-load_config", "config", "--precision", "FP32", "-niter", 1]
    effective = im.json("bench", chain, *flags)["settings"]["effective"]
    assert (effective["threads"], effective["precision"]) == (1, "f32")
    fuzz("property_file", [im.folder / "config"])


def test_a_config_file_without_effect_is_pointed_out(im, chain):
    flags = ["bench", chain, "--config", "config", "-niter", 1]
    (im.folder / "config").write_text("")
    assert "no property for CPU" in im(*flags).stderr
    (im.folder / "config").write_text('{"GPU": {"NUM_STREAMS": 2}}')
    assert "no section for the device CPU" in im(*flags, status=1).stderr


def test_several_models_give_one_table_in_every_format(im, chain, tmp_path):
    odd = models.relu(tmp_path / "=a|b.onnx")
    files = ["-o", "r.csv", "-o", "r.md", "-o", "R.JSON"]
    done = im("bench", chain, "missing.onnx", odd, "-niter", 20, *files, status=1)
    assert [line.split()[0] for line in done.stdout.splitlines()[:4]] == [
        "Model",
        "chain",
        "missing",
        "=a|b",
    ]
    results = json.loads((tmp_path / "R.JSON").read_text())
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert (
        [row["status"] for row in rows] == [r["status"] for r in results] == ["ok", "failed", "ok"]
    )
    assert float(rows[0]["median_ms"]) == pytest.approx(results[0]["latency_ms"]["median"])
    assert results[1]["latency_ms"]["median"] is None and rows[1]["median_ms"] == ""
    assert rows[2]["model"] == "'=a|b"
    assert "| =a\\|b |" in (tmp_path / "r.md").read_text()
    assert "- **Failed (missing):** cannot read" in (tmp_path / "r.md").read_text()


def test_a_warning_on_every_case_is_said_once(im, chain):
    flags = ["bench", chain, "--vary", "threads=1,2", "--iterations", 3]
    assert im(*flags).stdout.count("Only 3 inferences were timed") == 1
    assert im(*flags, "--format", "md").stdout.count("- **Warning:** Only 3 inferences") == 1


def test_a_comma_locale_changes_nothing(im, tmp_path):
    subprocess.run(
        ["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"], check=True
    )
    german = {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE.UTF-8"}
    assert subprocess.check_output(["locale", "decimal_point"], env=im.env | german) == b",\n"
    shape = [1, 8, 4, 4]
    lrn = node("LRN", ["x"], ["y"], size=5, alpha=0.0001)
    model = models.save(tmp_path / "lrn.onnx", [lrn], [port("x", shape)], [port("y", shape)])
    layers = im("graph", model, "--format", "acl", env=german).stdout
    assert layers == im("graph", model, "--format", "acl").stdout and "0.0001" in layers
    for _ in range(2):
        flags = ["--runtime", "openvino", "--cache-dir", "cache", "-t", "0.01", "-o", "r.csv"]
        result = im.json("bench", model, *flags, env=german)
        (row,) = csv.DictReader((tmp_path / "r.csv").read_text().splitlines())
        assert float(row["median_ms"]) == pytest.approx(result["latency_ms"]["median"])
        assert result["settings"]["requested"]["time"] == 0.01


def test_cooldown_pauses_between_rounds_and_between_models(im, tmp_path):
    model = models.relu(tmp_path / "m.onnx")
    first, second = im.json("bench", model, model, "-niter", 3, "--rounds", 2, "--cooldown", 1)
    assert first["rounds"][1]["start_ms"] >= 1000
    assert second["started_unix_s"] >= first["started_unix_s"] + first["duration_s"] + 1
