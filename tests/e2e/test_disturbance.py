"""Beside other work. The tests' own load only adds to whatever else the machine is doing."""

import contextlib
import json
import os
import subprocess

import pytest
import saved
import scripted
from harness import warning_codes

CORE = max(os.sched_getaffinity(0))


@contextlib.contextmanager
def busy_loops():
    """In sessions of their own, or the scheduler would treat them all as one program."""
    command = ["taskset", "-c", str(CORE), "sh", "-c", "while kill -0 $PPID; do :; done"]
    loops = [subprocess.Popen(command, start_new_session=True) for _ in range(3)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


@pytest.fixture
def case(tmp_path):
    model = scripted.model(tmp_path / "m.onnx", "run spin 20000")
    return [model, "--runtime", scripted.runtime(tmp_path), "--cpus", CORE, "--threads", 1]


def test_a_disturbed_run_says_so_first_and_decides_no_gate(im_plain, tmp_path, case):
    words = ["--iterations", 5, "--warmup", 1, "--reload", "--rounds", 3]
    with busy_loops():
        files = ["-o", "r.json", "-o", "r.csv"]
        done = im_plain("bench", *case, *words, *files, "--require", "median_ms<=1", status=4)
        im_plain("bench", *case, *words, "--keep-disturbed", "--require", "median_ms<=1", status=3)
    assert done.stdout.startswith("Disturbed: Other work") and "±" not in done.stdout
    result = json.loads((tmp_path / "r.json").read_text())
    assert result["disturbed"] and warning_codes(result)[0] == "disturbed"
    assert 0.5 < result["cpu_wait_share"] < 1 and result["median_uncertainty"] is None
    assert sum(len(round_["samples_ms"]) for round_ in result["rounds"]) == 15
    assert "heat" not in done.stdout
    for file in ("r.json", "r.csv"):
        gate = im_plain("diff", file, file, "--fail-if-slower", "1000%", status=4)
        assert "Other work" in gate.stderr


def test_a_disturbed_result_never_wins_a_ranking(im, tmp_path):
    quick = saved.result(ms=1, threads=1) | {"disturbed": True}
    results = [quick, saved.result(ms=5, threads=2), saved.result(ms=50, threads=4)]
    (tmp_path / "r.json").write_text(json.dumps(results))
    (best,) = im.json("report", "r.json", "--best")["rows"]
    assert best["median_ms"] == pytest.approx(5, rel=0.01)


def test_compare_keeps_its_verdict_under_load(im_plain, tmp_path, case):
    longer = scripted.model(tmp_path / "longer.onnx", "run spin 100000")
    with busy_loops():
        document = im_plain.json("compare", *case, longer, "--rounds", 2, "--iterations", 1)
    assert document["candidates"][0]["verdict"] == "slower"


def test_more_threads_than_cores_is_a_setting_to_point_out(im_plain, tmp_path, case):
    result = im_plain.json("bench", *case, "--threads", 4, "--iterations", 3)
    assert "more_threads_than_cores" in warning_codes(result)
