"""The store's promise: version 1 opens for ever, nothing is lost, and nothing stale is current."""

import json
import os
import shlex
import shutil
import signal
import sqlite3
import statistics
import struct
import subprocess
from contextlib import closing

import numpy as np
import pytest
import scripted
from experiments import CONFIG, STORE, loads, query, records, sweep, write, write_scripted
from harness import ROOT
from rigs import wait_until

# Two attempts at two repeats of m.onnx and of a missing model. Never write it again.
VERSION_1 = ROOT / "tests/fixtures/store-v1.db"


@pytest.fixture
def store(tmp_path):
    (tmp_path / STORE).parent.mkdir(parents=True)
    return shutil.copy(VERSION_1, tmp_path / STORE)


def change(store, sql):
    with closing(sqlite3.connect(store)) as connection:
        connection.executescript(sql)


def test_a_version_1_store_gives_its_report_and_is_left_as_it_is(im, tmp_path, store):
    write(tmp_path)
    im("report", *CONFIG, status=1)
    measured, failed = records(tmp_path)
    assert (round(measured["latency_med_ms"], 7), measured["repeats"]) == (0.0228835, 2)
    assert measured["throughput_fps_mean"] == pytest.approx(34566.27077978525)
    assert "absent.onnx" in failed["error"]
    assert "onnxruntime" in im("report", store, "--all-runs").stdout
    assert store.read_bytes() == VERSION_1.read_bytes()
    assert os.listdir(store.parent) == ["results.db"]


def test_a_version_1_store_takes_new_results_and_keeps_its_own(im, tmp_path, store):
    write_scripted(tmp_path)
    assert "from an earlier release" in im("run", *CONFIG, "--resume").stderr
    assert query(store, "PRAGMA user_version") == [(3,)]
    sql = "SELECT id, document FROM results ORDER BY number"
    assert query(store, sql)[:-1] == query(VERSION_1, sql)
    assert query(store, "SELECT runtime_version FROM latest") == [("1.21.0",)]


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_store_gains_a_place_for_tokens_and_keeps_its_samples(im, store, version):
    change(store, f"PRAGMA user_version = {version}")  # the two have the same tables
    before = im("report", store, "--all-runs", "--format", "csv").stdout
    im("merge", VERSION_1, "--store", store, status=1)
    rounds = query(VERSION_1, "SELECT result, round, samples, NULL FROM rounds")
    assert query(store, "SELECT result, round, samples, tokens FROM rounds") == rounds != []
    assert im("report", store, "--all-runs", "--format", "csv").stdout == before


def test_a_new_store_has_the_documented_tables_and_views(im, tmp_path):
    im("merge", VERSION_1, "-o", "new.db", status=1)
    sql = """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
             WHERE t.type != 'index'"""
    columns = query(tmp_path / "new.db", sql)
    assert set(query(VERSION_1, sql)) <= set(columns)
    page = (ROOT / "docs/store.md").read_text()
    joined = [name for view, name in columns if view == "cases"]
    figures = joined[joined.index("repeats") + 1 :]
    names = {name for pair in columns for name in pair} - set(figures)
    assert [name for name in names if f"`{name}`" not in page] == []

    new = tmp_path / "new.db"
    assert query(new, "SELECT count(*) FROM measurements") == [(8,)]
    assert query(new, "SELECT model, repeats, round(median_ms, 7) FROM cases") == [
        ("m", 2, 0.0228835)
    ]
    slowest = "SELECT layer FROM layer_times JOIN latest USING (number) ORDER BY time_ms DESC"
    assert query(new, slowest)[0] == ("conv0",)
    rounds = query(
        new, "SELECT samples, median_ms FROM rounds JOIN measurements ON result = number"
    )
    assert len(rounds) == 4
    for samples, median_ms in rounds:
        durations_ns = [duration for _, duration in struct.iter_unpack("<qq", samples)]
        assert statistics.median(durations_ns) / 1e6 == pytest.approx(median_ms)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("PRAGMA user_version = 99", "newer release"),
        ("PRAGMA application_id = 0", "not a store of infermeter"),
        (None, "not a database"),
    ],
)
def test_another_file_in_its_place_is_refused_and_kept(im, tmp_path, store, sql, expected):
    if sql:
        change(store, sql)
    else:
        store.write_text("my notes\n" * 100)
    before = store.read_bytes()
    write_scripted(tmp_path)
    for command in ("run", "report"):
        assert expected in im(command, *CONFIG, status=1).stderr
    assert store.read_bytes() == before


def test_a_damaged_store_is_named_and_costs_a_merge_only_itself(im, tmp_path, store):
    change(store, "UPDATE rounds SET samples = x'00'")
    assert "results.db is damaged" in im("report", store, status=1).stderr
    (tmp_path / "cut.db").write_bytes(VERSION_1.read_bytes()[:30000])
    done = im("merge", "cut.db", VERSION_1, "-o", "new.db", status=1)
    assert "cut.db" in done.stderr and "8 new results" in done.stdout


def test_the_released_store_gives_the_released_records(im, tmp_path):
    released = ROOT / "tests/fixtures/v1"
    shutil.copy(released / "results.db", tmp_path)
    write(tmp_path)
    im("report", *CONFIG, "--store", "results.db")
    keys = ["model_name", "threads", "repeats", "throughput_fps_mean", "model_sha256", "result_id"]
    old = json.loads((released / "records.json").read_text())
    assert [[r[key] for key in keys] for r in records(tmp_path)] == [
        pytest.approx([r[key] for key in keys]) for r in old
    ]
    assert (tmp_path / "results.db").read_bytes() == (released / "results.db").read_bytes()


@pytest.mark.parametrize("repeats", [3, 4])
def test_the_view_and_the_records_join_repeats_by_one_rule(im, tmp_path, repeats):
    write_scripted(tmp_path, run=sweep(1, repeats))
    im("all", *CONFIG)
    rules = {
        "median_ms": statistics.median,
        "p99_ms": statistics.median,
        "mean_ms": statistics.mean,
        "throughput_fps": statistics.mean,
        "min_ms": min,
        "peak_rss_bytes": max,
        "iterations": sum,
    }
    each = zip(*query(tmp_path / STORE, f"SELECT {', '.join(rules)} FROM latest"), strict=True)
    expected = pytest.approx([rule(v) for rule, v in zip(rules.values(), each, strict=True)])
    (record,) = records(tmp_path)
    assert list(query(tmp_path / STORE, f"SELECT {', '.join(rules)} FROM cases")[0]) == expected
    assert [record[key] for key in rules] == expected
    assert (record["latency_med_ms"], record["latency_p99_ms"]) == (
        record["median_ms"],
        record["p99_ms"],
    )


@pytest.mark.parametrize(
    ("marks", "median_ms", "p99_ms"),
    [("--d", 1.5, 1.5), ("-cd", 1.5, 1), ("ccd", 1.5, 2), ("ddd", 2, 2)],
)
def test_the_view_leaves_out_disturbed_repeats_as_records_do(
    im, tmp_path, marks, median_ms, p99_ms
):
    write_scripted(tmp_path, run=sweep(1, 3) | {"options": {"keep_disturbed": False}})
    im("run", *CONFIG)
    for number, mark in enumerate(marks, 1):
        times = dict.fromkeys(["median", "p99"], number)
        patch = {"disturbed": mark == "d", "contended": mark != "-", "latency_ms": times}
        sql = f"UPDATE results SET document = json_patch(document, '{json.dumps(patch)}')"
        change(tmp_path / STORE, f"{sql} WHERE number = {number}")
    im("report", *CONFIG)
    assert [(r["median_ms"], r["p99_ms"]) for r in records(tmp_path)] == [(median_ms, p99_ms)]
    assert query(tmp_path / STORE, "SELECT median_ms, p99_ms FROM cases") == [(median_ms, p99_ms)]


@pytest.mark.parametrize("changed", ["model", "runtime", "config"])
def test_after_a_change_the_old_result_is_history(im, tmp_path, changed):
    (tmp_path / "c.txt").write_text("session.disable_prepacking 0\n")
    write_scripted(tmp_path, run={"options": {"config": "c.txt"}})
    im("run", *CONFIG)
    if changed == "model":
        scripted.model(tmp_path / "m.onnx", "run sleep 1")
    elif changed == "runtime":
        scripted.runtime(tmp_path, "run sleep 1")
    else:
        (tmp_path / "c.txt").write_text("session.disable_prepacking 1\n")
    assert "1 earlier result" in im("all", *CONFIG, "--resume").stderr
    _, new = query(tmp_path / STORE, "SELECT id FROM results ORDER BY number")
    assert [(r["result_id"],) for r in records(tmp_path)] == [new]
    assert len(im.json("report", STORE)["rows"]) == 1


@pytest.mark.parametrize("name", ["m.onnx", "x.npy", "scripted/libonnxruntime.so.1.21.0"])
def test_a_file_that_changes_after_planning_fails_its_run(im, tmp_path, name):
    (tmp_path / "new").mkdir()
    scripted.model(tmp_path / "new/m.onnx", "run sleep 1")
    scripted.runtime(tmp_path / "new", "run sleep 1")
    np.save(tmp_path / "new/x.npy", np.ones((1, 8), "f"))
    np.save(tmp_path / "x.npy", np.zeros((1, 8), "f"))
    device = {"setup_commands": f"cp new/{name} {name}"}
    write_scripted(tmp_path, device=device, run={"options": {"input": "x.npy"}})
    assert "changed after the run was planned" in im("run", *CONFIG, status=1).stderr
    assert query(tmp_path / STORE, "SELECT status, median_ms FROM latest") == [("failed", None)]
    im("run", *CONFIG, "--resume")


def test_a_run_that_is_cut_short_keeps_its_samples_and_is_resumed(im, tmp_path):
    script = f"run sleep 200000; run@12 once {tmp_path}/flag hang"
    write_scripted(tmp_path, script, run={"matrix": {"niter": [13]}})
    with im.start("run", *CONFIG) as process:
        wait_until((tmp_path / "flag").exists)
        process.send_signal(signal.SIGINT)
        process.communicate()
    sql = "SELECT status, cut_short, length(samples) / 16 FROM latest JOIN rounds ON result=number"
    ((status, cut_short, count),) = query(tmp_path / STORE, sql)
    assert (process.returncode, status, cut_short) == (130, "failed", 1) and 0 < count < 12
    im("run", *CONFIG, "--resume")
    assert query(tmp_path / STORE, sql) == [("ok", None, 13)]
    assert query(tmp_path / STORE, "SELECT count(*) FROM rounds") == [(2,)]


@pytest.mark.parametrize("endings", [[""], ["", "-wal"]])
@pytest.mark.parametrize("read_only", [False, True])
def test_a_copy_of_a_killed_runs_store_has_its_results(im_plain, tmp_path, endings, read_only):
    private = ["unshare", "--map-root-user", "--mount"]
    if read_only and subprocess.run([*private, "true"], capture_output=True).returncode:
        pytest.skip("no user namespaces, so no read-only disk")
    notes = tmp_path / "notes"
    write_scripted(tmp_path, f"load note {notes}; run threads=3 hang", run=sweep(3))
    with im_plain.start("run", *CONFIG) as process:
        wait_until(lambda: loads(notes) == 3)
        process.kill()
    (tmp_path / "a copy?").mkdir()
    for ending in endings:
        shutil.copy(tmp_path / (STORE + ending), tmp_path / "a copy?")
    if read_only:
        folder = shlex.quote(str(tmp_path / "a copy?"))
        im_plain.prefix = [*private, "sh", "-ec", f'mount -Br {folder} {folder}; exec "$@"', "sh"]
    done = im_plain("report", *CONFIG, "--store", "a copy?/results.db", status=1)
    assert "3 runs, 1 missing" in done.stdout
    assert len(im_plain.json("report", "a copy?", status=None)["rows"]) >= 2


def test_a_version_1_store_that_has_lost_its_log_says_so(im, store):
    change(store, "DELETE FROM results; PRAGMA journal_mode = WAL")
    assert "results.db-wal" in im("report", store, status=1).stderr
