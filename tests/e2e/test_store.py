"""The store's promise: version 1 opens for ever, and no other file is harmed."""

import os
import shutil
import sqlite3
import statistics
import struct
from contextlib import closing

import pytest
from experiments import CONFIG, STORE, query, records, write, write_scripted
from harness import ROOT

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
    im("report", *CONFIG)
    measured, failed = records(tmp_path)
    assert (measured["latency_med_ms"], measured["repeats"]) == (0.02704, 2)
    assert measured["throughput_fps_mean"] == pytest.approx(34566.27077978525)
    assert "absent.onnx" in failed["error"]
    assert "onnxruntime" in im("report", store, "--all-runs").stdout
    assert store.read_bytes() == VERSION_1.read_bytes()
    assert os.listdir(store.parent) == ["results.db"]


def test_a_version_1_store_takes_new_results_and_keeps_its_own(im, tmp_path, store):
    write_scripted(tmp_path)
    im("run", *CONFIG)
    sql = "SELECT id, document FROM results ORDER BY number"
    assert query(store, sql)[:-1] == query(VERSION_1, sql)
    assert query(store, "SELECT runtime_version FROM latest") == [("1.21.0",)]


def test_a_new_store_has_the_documented_tables_and_views(im, tmp_path):
    im("merge", VERSION_1, "-o", "new.db", status=1)
    sql = """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
             WHERE t.type != 'index'"""
    columns = query(tmp_path / "new.db", sql)
    assert set(query(VERSION_1, sql)) <= set(columns)
    page = (ROOT / "docs/store.md").read_text()
    assert [name for pair in columns for name in pair if f"`{name}`" not in page] == []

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
