"""`bench` when the runtime crashes, hangs or slows down, and when the user gives up."""

import json
import signal
from pathlib import Path

import pytest
import scripted
from rigs import wait_until


@pytest.fixture
def runtime(tmp_path):
    return ["--runtime", scripted.runtime(tmp_path)]


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize(
    ("script", "flags", "cause"),
    [
        ("load warn last words; load crash", [], "SIGSEGV"),
        ("run@5 print last words; run@5 crash", [], "SIGSEGV"),
        ("run@5 warn last words; run@5 exit 0", [], "status 0"),
        ("run@5 warn last words; run@5 hang", ["--timeout", 3], "--timeout 3 s"),
    ],
)
def test_a_dying_runtime_costs_only_its_case(im, tmp_path, runtime, script, flags, cause):
    bad, good = scripted.model(tmp_path / "bad.onnx", script), scripted.model(tmp_path / "ok.onnx")
    done = im("bench", bad, good, *runtime, *flags, "-niter", 20, "--format", "json", status=1)
    failed, passed = json.loads(done.stdout)
    assert (failed["status"], passed["status"], passed["iterations"]) == ("failed", "ok", 20)
    assert failed["latency_ms"]["median"] is None
    for message in (failed["error"], done.stderr):
        assert cause in message and "last words" in message


def test_what_a_runtime_prints_stays_out_of_the_results(im, tmp_path, runtime):
    model = scripted.model(tmp_path / "m.onnx", "run print {not json")
    assert "{not json" in im.json("bench", model, *runtime, "-niter", 20)["log"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_keeps_the_finished_rounds_and_leaves_no_process(im, tmp_path, runtime, stop):
    note = tmp_path / "note"
    model = scripted.model(tmp_path / "m.onnx", f"run@25 note {note}; run@25 hang")
    flags = ["--warmup", 0, "--rounds", 5, "--iterations", 10, "-o", "r.json"]
    with im.start("bench", model, *runtime, *flags) as host:
        wait_until(lambda: note.exists() and note.read_text())
        worker = int(note.read_text().split()[0])
        supervisor = Path(f"/proc/{worker}/stat").read_text().rpartition(")")[2].split()[1]
        host.send_signal(stop)
        shown, _ = host.communicate()
    if stop == signal.SIGKILL:
        wait_until(lambda: not running(worker) and not running(supervisor))
        assert not (tmp_path / "r.json").exists()
        return
    assert host.returncode == 130 and not running(worker) and not running(supervisor)
    result = json.loads((tmp_path / "r.json").read_text())
    assert result["status"] == "failed" and "Cut short" in shown
    assert [len(round_["samples_ms"]) for round_ in result["rounds"]] == [10, 10]


def test_a_slowdown_halfway_is_drift_even_when_trimmed_away(im, tmp_path, runtime):
    model = scripted.model(tmp_path / "m.onnx", "run sleep 10000; run>29 sleep 30000")
    flags = ["--warmup", 0, "-niter", 60, "--trim", 29, "--keep-disturbed"]
    result = im.json("bench", model, *runtime, *flags)
    (message,) = (w["message"] for w in result["warnings"] if w["code"] == "drift")
    # Nothing here shows heat.
    assert "rose" in message and "--cool" not in message


def test_with_no_runtime_the_error_gives_the_command(im_new, tmp_path):
    done = im_new("bench", scripted.model(tmp_path / "m.onnx"), env={"PATH": "/usr/bin"}, status=1)
    assert "infermeter runtimes install onnxruntime" in done.stderr


def test_an_interrupt_in_a_long_round_keeps_its_samples(im, tmp_path, runtime):
    note = tmp_path / "note"
    model = scripted.model(tmp_path / "m.onnx", f"run sleep 10000; run@150 note {note}")
    with im.start("bench", model, *runtime, "--warmup", 1, "--time", 600, "-o", "r.json") as host:
        wait_until(note.exists)
        host.send_signal(signal.SIGINT)
        shown, _ = host.communicate()
    result = json.loads((tmp_path / "r.json").read_text())
    assert (host.returncode, result["status"]) == (130, "failed") and "Cut short" in shown
    assert result["iterations"] >= 50 and result["latency_ms"]["median"] >= 10


def test_a_model_that_is_replaced_during_the_run_fails(im, tmp_path, runtime):
    note = tmp_path / "note"
    model = scripted.model(tmp_path / "m.onnx", f"run note {note}; run sleep 20000")
    words = ["--reload", "--rounds", 500, "--iterations", 3, "--format", "json"]
    with im.start("bench", model, *runtime, *words) as host:
        wait_until(note.exists)
        scripted.model(tmp_path / "new.onnx").replace(model)
        shown, told = host.communicate()
    assert (host.returncode, json.loads(shown)["status"]) == (1, "failed") and "changed" in told
