"""What a misbehaving runtime costs, and what the timing loop makes of known behaviour."""

import pytest
import scripted


@pytest.fixture
def bench(im, tmp_path):
    def run(script, *flags, library_script="", **options):
        model = scripted.model(tmp_path / "model.onnx", script)
        runtime = scripted.runtime(tmp_path, library_script)
        return im.json("bench", model, "--runtime", runtime, *flags, **options)

    return run


@pytest.mark.parametrize("api", [["--api", "sync"], ["--requests", 3]])
@pytest.mark.parametrize(
    ("script", "told"),
    [
        ("run@4 print last words; run@4 crash", ["SIGSEGV", "last words"]),
        ("run@4 warn giving up; run@4 exit 0", ["giving up"]),
        ("run@4 fail out of widgets", ["out of widgets"]),
        ("load fail no such operator", ["no such operator"]),
    ],
)
def test_a_fault_is_never_a_result(bench, script, told, api):
    result = bench(script, "--iterations", 9, "--warmup", 0, *api, status=1)
    assert result["status"] == "failed"
    assert all(words in result["error"] for words in told), result["error"]


def test_death_while_opening_the_library(bench):
    result = bench("", library_script="open warn bad constructor; open crash", status=1)
    assert "SIGSEGV" in result["error"] and "bad constructor" in result["error"]


@pytest.mark.parametrize("requests", [1, 3])
def test_each_inference_is_warm_up_or_a_sample(bench, tmp_path, requests):
    log = tmp_path / "log"
    script = f"run note {log}; run sleep 2000; run print chatter"
    result = bench(script, "--iterations", 7, "--warmup", 4, "--requests", requests)
    assert len(log.read_text().splitlines()) == 4 + 7 + 1  # the last gives the outputs
    assert result["iterations"] == 7
    assert result["latency_ms"]["min"] >= 2


@pytest.mark.parametrize("units", ["CPUOnly", "CPUAndGPU", "CPUAndNeuralEngine", "ALL"])
def test_core_ml_compute_units_reach_the_provider(bench, tmp_path, units):
    log = tmp_path / "log"
    result = bench(f"load note {log}", "--device", f"coreml:{units.lower()}", "--iterations", 1)
    assert log.read_text().split()[3:5] == ["CoreML", f"MLComputeUnits={units}"]
    assert result["settings"]["effective"]["device"] == f"CoreML:{units}"


@pytest.mark.parametrize(
    ("flags", "passed", "precision"),
    [
        ("OpenVINO:CPU --threads 3", "OpenVINO device_type=CPU num_of_threads=3", None),
        ("QNN:htp --precision f32", "QNN backend_path=libQnnHtp.so", None),
        (
            "QNN:htp --precision f16 --set backend_path=my.so",
            "QNN backend_path=my.so enable_htp_fp16_precision=1",
            "f16",
        ),
    ],
)
def test_what_is_reported_has_reached_the_provider(bench, tmp_path, flags, passed, precision):
    log = tmp_path / "log"
    result = bench(f"load note {log}", "--device", *flags.split(), "--iterations", 1)
    assert log.read_text().split()[3:] == passed.split()
    assert result["settings"]["effective"].get("precision") == precision
