"""An experiment's gate, its baseline, and what its sinks may replace."""

import json
import shutil

import models
import numpy as np
import pytest
import scripted
from experiments import CONFIG, STORE, records, rows, sweep, write_scripted

# So far apart that no load on the machine turns a verdict round.
FAST, SLOW = "run sleep 100", "run sleep 100000"


def gated(baseline, **keys):
    return {"comparison": {"baseline_path": baseline, "regression_threshold": -50} | keys}


@pytest.mark.parametrize("sink", ["last.json", "last.csv", "last.db"])
def test_a_baseline_is_replaced_only_by_a_run_that_passed(im_plain, tmp_path, sink):
    def attempt(script, status, run_id):
        report = gated(sink) | {"sinks": [sink, "out/r.json"]}
        sections = {"run": sweep(1, 5), "report": report, "project": {"run_id": run_id}}
        write_scripted(tmp_path, script, **sections)
        return im_plain("all", *CONFIG, status=status)

    attempt("run fail no", 1, "a")
    assert not (tmp_path / sink).exists()
    assert f"There was no {sink} to compare with" in attempt(SLOW, 4, "a").stderr
    attempt(FAST, 0, "b")
    good = (tmp_path / sink).read_bytes()
    done = attempt(SLOW, 3, "c")
    assert "slower" in done.stdout and "results are in artifacts/c/results.db" in done.stderr
    assert "[FAIL] report" in im_plain("report", *CONFIG, status=3).stdout
    assert (tmp_path / sink).read_bytes() == good and records(tmp_path)[0]["min_ms"] >= 100


def test_an_undecided_gate_exits_with_4_unless_that_is_allowed(im, tmp_path):
    write_scripted(tmp_path)
    im("all", *CONFIG)
    shutil.copy(tmp_path / "out/r.json", tmp_path / "old.json")
    write_scripted(tmp_path, report=gated("old.json"))
    done = im("all", *CONFIG, status=4)
    assert "[FAIL] report" in done.stdout and "run.repeats" in done.stderr
    im("report", *CONFIG, "-o", "page.html", status=4)
    im("report", *CONFIG, "--allow-undecided")
    write_scripted(tmp_path, report=gated("old.json", allow_undecided=True))
    im("report", *CONFIG)


def test_a_case_that_has_gone_or_failed_exits_with_1(im, tmp_path):
    write_scripted(tmp_path, run=sweep(2))
    im("all", *CONFIG)
    shutil.copy(tmp_path / "out/r.csv", tmp_path / "old.csv")
    report = gated("old.csv", allow_undecided=True)
    write_scripted(tmp_path, run=sweep(1), report=report)
    assert "threads=2" in im("all", *CONFIG, status=1).stderr
    im("all", *CONFIG, "--resume", "--allow-missing")
    report["comparison"]["allow_missing"] = True
    write_scripted(tmp_path, "run threads=2 fail no luck", run=sweep(2), report=report)
    im("run", *CONFIG, status=1)
    done = im("report", *CONFIG, status=1)
    assert "[OK]" not in done.stdout and "failed: local: m threads=2, repeat 0: " in done.stderr


def test_requirements_need_no_baseline_and_a_tripped_one_wins(im, tmp_path):
    def judge(status, *require):
        write_scripted(tmp_path, script, run=sweep(cases), report={"require": require})
        return im("all", *CONFIG, "--resume", status=status).stderr

    script, cases = "run sleep 2000; run threads=2 fail no", 1
    judge(0, "peak_rss_bytes<=100GB", "min_ms>=2")
    assert "min_ms<=1ms does not hold" in judge(3, "min_ms<=1ms")
    assert "is not shown to hold" in judge(4, "cached_load_ms<=5")
    cases = 2
    judge(1, "cached_load_ms<=5")
    judge(3, "min_ms<=1ms")


def test_outputs_are_held_to_those_of_the_baseline(im_plain, tmp_path):
    def run(op, status, report):
        ports = [models.port(name, [1, 64]) for name in "xy"]
        write_scripted(tmp_path, runtimes=["onnxruntime"], report=report)
        models.save(tmp_path / "m.onnx", [models.node(op, ["x"], ["y"])], ports[:1], ports[1:])
        return im_plain("all", *CONFIG, "--allow-undecided", status=status)

    run("Identity", 0, {"sinks": ["old.csv"]})
    report = gated("old.csv") | {"require": "cosine>=0.99"}
    run("Identity", 0, report)
    assert "cosine>=0.99" in run("Neg", 3, report).stderr


@pytest.mark.parametrize("aggregate", [True, False])
def test_a_sink_is_judged_as_its_store_is(im, tmp_path, aggregate):
    np.save(tmp_path / "x.npy", np.ones((1, 8), "f"))
    options = {"seed": 7, "rate": 999.5, "input": "x.npy", "pin": False}
    write_scripted(
        tmp_path,
        device={"env_vars": {"A": "b c", "MY_TOKEN": "hunter2"}},
        run={"repeats": 3, "options": options, "matrix": {"niter": [3], "rounds": [1, 2]}},
        report={"aggregate": aggregate, "tags": {"version": 1.0}},
    )
    im("run", *CONFIG, "--store", "old.db")
    im("all", *CONFIG)
    assert rows(tmp_path)[0]["tags_version"] == "1.0"

    def judged(path):
        text = im("diff", "old.db", path, "--format", "json").stdout
        found = json.loads(text, parse_float=lambda number: round(float(number), 4))
        cases = found["cases"]
        return [{key: case[key] for key in case.keys() - {"warnings"}} for case in cases]

    expected = judged(STORE)
    assert len(expected) == 2 and "ratio" in expected[0]
    assert judged("out/r.json") == expected and judged("out/r.csv") == expected


@pytest.mark.parametrize("sink", ["out/r.json", "out/r.csv"])
def test_what_a_filter_leaves_out_lets_no_gate_pass(im, tmp_path, sink):
    report = {"filters": {"max_latency": 250}}
    write_scripted(tmp_path, "run threads=2 sleep 260000", run=sweep(2), report=report)
    im("all", *CONFIG)
    assert len(records(tmp_path)) == 1
    gate = ["--fail-if-slower", "5%"]
    assert "threads=2" in im("diff", sink, sink, *gate, "--allow-undecided", status=1).stderr
    assert "the baseline lacks" in im("diff", sink, STORE, *gate, status=4).stderr


def test_the_report_ranks_by_the_files_groups_and_metric(im, tmp_path):
    scripted.model(tmp_path / "slow.onnx", SLOW)
    for report, ranked in (({}, False), ({"group_by": ["target"], "metric": "p99"}, True)):
        write_scripted(tmp_path, models=["slow.onnx", "m.onnx"], run=sweep(1, 3), report=report)
        shown = im("all", *CONFIG, "--resume").stdout
        assert ("p99" in shown) == ("vs best" in shown) == ranked, shown


@pytest.mark.parametrize("victim", ["m.onnx", "in/x.npy", "c.txt", "notes.txt", "link.txt"])
def test_a_sink_overwrites_nothing_that_is_read(im, tmp_path, victim):
    (tmp_path / "in").mkdir()
    np.save(tmp_path / "in/x.npy", np.ones((1, 8), "f"))
    for name in ("c.txt", "notes.txt"):
        (tmp_path / name).write_text("a 1\n")
    (tmp_path / "link.txt").symlink_to("m.onnx")
    write_scripted(
        tmp_path,
        run={"options": {"input": "x=in", "config": "c.txt"}},
        package={"extra_files": "notes.txt"},
        report={"sinks": [{"type": "json", "path": victim}]},
    )
    for command in ("all", "report"):
        assert "would overwrite" in im(command, *CONFIG, status=2).stderr
    assert not (tmp_path / "artifacts").exists()
