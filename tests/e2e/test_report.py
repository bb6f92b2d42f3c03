"""What `report` concludes, and its tables in each format."""

import csv
import io
import json
import statistics

import models
import openpyxl
import pytest
import saved
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st


def report(im, results, *options):
    return im.json("report", saved.write(im.folder / "results.json", results), *options)


def column(document, key):
    return [row[key] for row in document["rows"]]


def test_each_model_and_target_has_a_winner_or_a_tie(im):
    best = report(im, saved.sweep())["best"]
    assert {(b["group"], b["case"], b["standing"]) for b in best if b["metric"] == "latency"} == {
        (f"{model} on {target}", f"openvino, threads={threads}", standing)
        for target in ("phone", "board")
        for model, threads, standing in [
            ("large", 4, "best"),
            ("small", 2, "tie"),
            ("small", 4, "tie"),
        ]
    }


@pytest.mark.parametrize(
    ("second", "standings"),
    [
        ([11.0, 11.1, 10.9], ["best", "slower"]),
        ([9.5, 11.0, 13.0], ["tie", "tie"]),
        ([10.05, 10.15, 9.95], ["tie", "tie"]),
    ],
)
def test_a_win_must_stand_out_from_the_repeats(im, second, standings):
    results = [saved.result(ms=ms, threads=1) for ms in (10, 10.1, 9.9)]
    results += [saved.result(ms=ms, threads=2) for ms in second]
    assert column(report(im, results), "standing") == standings


def test_equal_cases_are_seldom_told_apart(im_plain):
    noise = statistics.NormalDist(10, 0.5).samples(600, seed=1)
    records = [
        saved.old_record(f"m{i // 6}", i % 2 + 1, i, 1000 / ms) for i, ms in enumerate(noise)
    ]
    assert column(report(im_plain, records), "standing").count("best") <= 8


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(1, 3), st.floats(0.001, 1e5)), min_size=1, max_size=9))
def test_a_row_holds_the_figures_of_its_repeats(im_plain, runs):
    results = [saved.result(ms=ms, threads=threads) for threads, ms in runs]
    rows = report(im_plain, results)["rows"]
    assert sum(row["repeats"] for row in rows) == len(runs)
    assert [row["median_ms"] for row in rows] == sorted(row["median_ms"] for row in rows)
    for row in rows:
        own = [r for r in results if r["settings"]["requested"]["threads"] == int(row["threads"])]
        latencies = {key: [r["latency_ms"][key] for r in own] for key in ("median", "min", "max")}
        assert row["median_ms"] == pytest.approx(statistics.median(latencies["median"]))
        assert (row["min_ms"], row["max_ms"]) == pytest.approx(
            (min(latencies["min"]), max(latencies["max"]))
        )
        assert row["throughput_fps"] == pytest.approx(
            statistics.mean(r["throughput_fps"] for r in own)
        )


def test_filters_groups_and_order(im):
    sweep = saved.sweep()
    some = report(
        im, sweep, "--filter", "model=LA*", "--filter", "nthreads<=2", "--sort", "-median"
    )
    assert set(column(some, "model")) == {"large"} and set(column(some, "threads")) == {"1", "2"}
    assert column(some, "median_ms") == sorted(column(some, "median_ms"), reverse=True)

    best = report(im, sweep, "--filter", "model!=small", "--group-by", "runtime", "--best")["rows"]
    assert [(row["runtime"], row["target"], row["threads"]) for row in best] == [
        ("openvino", "phone", "4"),
        ("onnxruntime", "phone", "4"),
    ]
    assert (
        "Did you mean 'threads'?"
        in im("report", "results.json", "--sort", "treads", status=2).stderr
    )


def test_the_metric_decides_the_winner(im):
    results = [saved.result(ms=10, batch=1), saved.result(ms=20, batch=4)]
    assert column(report(im, results, "--best"), "batch") == ["1"]
    assert column(report(im, results, "--best", "--metric", "throughput"), "batch") == ["4"]


def test_all_kinds_of_file_go_into_one_report(im, tmp_path):
    saved.write(tmp_path / "ours.json", saved.result("ours"))
    saved.write(tmp_path / "old.json", [saved.old_record("json", fps=fps) for fps in (80, 90)])
    (tmp_path / "old.csv").write_text(saved.old_csv([saved.old_record("csv", fps=50)]))
    (tmp_path / "run.log").write_text(saved.log())
    rows = im.json("report", "ours.json", "old.json", "old.csv", "run.log")["rows"]
    assert [(row["model"], row["origin"], round(row["throughput_fps"])) for row in rows] == [
        ("ours", "measured", 100),
        ("json", "imported", 85),
        ("csv", "imported", 50),
        ("net", "imported", 91),
    ]


def test_aggregated_records_count_with_their_mean(im):
    def record(threads, first, mean):
        spread = {"throughput_fps_min": min(first, mean - 1), "throughput_fps_max": mean + 1}
        return saved.old_record(
            "net", threads, 0, first, repeats=3, throughput_fps_mean=mean, **spread
        )

    found = report(im, [record(1, 100, 100), record(2, 99, 200)])
    assert (found["metric"], column(found, "throughput_fps")) == ("throughput", [200, 100])


def test_our_csv_reads_back(im):
    rows = report(im, saved.sweep() + saved.hostile_results(), "-o", "table.csv")["rows"]
    keys = [
        "model",
        "target",
        "runtime",
        "threads",
        "median_ms",
        "p99_ms",
        "throughput_fps",
        "status",
        "tags_note",
    ]
    for row, again in zip(rows, im.json("report", "table.csv")["rows"], strict=True):
        assert {key: again[key] for key in keys} == pytest.approx({key: row[key] for key in keys})


def test_the_terminal_and_markdown_name_winners_and_problems(im, tmp_path):
    results = saved.sweep() + [saved.failure(model="large", target="phone", threads=8)]
    for percent, result in enumerate(results[:5]):
        result["warnings"] = [{"code": "noise", "message": f"noisy by {percent}.5%"}]
    text = im("report", saved.write(tmp_path / "r.json", results), "-o", "r.md").stdout
    for written in (text, (tmp_path / "r.md").read_text()):
        assert "25 cases, 2 models, 2 targets, 2 runtimes; 1 failed" in written
        assert "large on phone: 1.30 times as fast as the next" in written
        assert "small on board: tie with 1 other case" in written
        assert "Failed: out of memory" in written
        assert written.count("noisy by") == 1 and "Warning in 5 cases" in written


def table_of(sheet):
    header, *rows = sheet.iter_rows(values_only=True)
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_the_workbook_is_typed_frozen_filtered_and_has_a_chart(im, tmp_path):
    rows = report(im, saved.sweep(), "-o", "r.xlsx")["rows"]
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    assert book.sheetnames == ["Cases", "Best", "Chart"]
    for cells, row in zip(table_of(book["Cases"]), rows, strict=True):
        assert cells == pytest.approx(row | {"threads": int(row["threads"])})
    for sheet in book:
        assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("B2", sheet.dimensions)
    (chart,) = book["Chart"]._charts
    assert chart.series[0].val.numRef.f == "Chart!$B$2:$B$25"
    assert chart.y_axis.title.tx.rich.p[0].r[0].t == "Median latency (ms)"
    assert (chart.x_axis.scaling.orientation, chart.y_axis.scaling.orientation) == (
        "maxMin",
        "minMax",
    )


def test_hostile_names_stay_text_in_tables(im, tmp_path):
    report(im, saved.hostile_results(), "-o", "r.xlsx", "-o", "r.csv", "-o", "r.md")
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    assert all(cell.data_type != "f" for sheet in book for row in sheet for cell in row)
    assert {row["model"] for row in table_of(book["Cases"])} == set(saved.HOSTILE)
    assert {row["name"] for row in table_of(book["Layers"])} == set(saved.HOSTILE)

    rows = list(csv.reader(io.StringIO((tmp_path / "r.csv").read_text())))
    assert not [cell for row in rows for cell in row if cell.startswith("=")]
    assert {row[0].removeprefix("'") for row in rows[1:]} == set(saved.HOSTILE)

    markdown = (tmp_path / "r.md").read_text()
    assert "<" not in markdown and "[e](" not in markdown
    table = [line.replace("\\|", "") for line in markdown.splitlines() if line.startswith("|")]
    assert len({line.count("|") for line in table}) == 1


def test_escape_codes_never_reach_the_terminal(im, tmp_path):
    results = [saved.failure("\x1b[2J", model="a\x1b]0;x\x07"), saved.result("\x1b[31m")]
    assert "\x1b" not in im("report", saved.write(tmp_path / "r.json", results)).stdout


@pytest.mark.parametrize(
    "results", [[], [saved.result()], [saved.failure(), saved.failure(batch=2)]]
)
def test_few_results_go_into_every_format(im, tmp_path, results):
    outputs = [word for kind in ("html", "xlsx", "csv", "md") for word in ("-o", f"r.{kind}")]
    assert len(report(im, results, *outputs)["rows"]) == len(results)
    assert len(table_of(openpyxl.load_workbook(tmp_path / "r.xlsx")["Cases"])) == len(results)


def test_bench_writes_a_workbook(im, tmp_path):
    result = im.json("bench", models.relu(tmp_path / "m.onnx"), "--iterations", 20, "-o", "b.xlsx")
    (row,) = table_of(openpyxl.load_workbook(tmp_path / "b.xlsx")["Cases"])
    assert row["median_ms"] == pytest.approx(result["latency_ms"]["median"])


def test_bad_sources_are_named_and_nothing_is_overwritten(im, tmp_path):
    saved.write(tmp_path / "new.json", saved.result() | {"format_version": 2})
    (tmp_path / "cut.json").write_text(json.dumps(saved.result())[:200])
    (tmp_path / "r.html").write_text("kept")
    for name, cause in [
        ("new.json", "newer release"),
        ("cut.json", "invalid JSON"),
        ("gone", "No such"),
    ]:
        stderr = im("report", name, "-o", "r.html", status=1).stderr
        assert name in stderr and cause in stderr
    assert (tmp_path / "r.html").read_text() == "kept"
    assert "overwrite" in im("report", "new.json", "-o", "new.json", status=2).stderr


def test_a_default_that_one_runtime_states_is_no_difference(im):
    results = [saved.result(ms=5, streams=1), saved.result(runtime="onnxruntime")]
    assert report(im, results)["best"][0]["case"] == "openvino"


def test_a_wide_tie_is_blamed_on_noise(im):
    results = [
        saved.result(ms=ms * threads, threads=threads) for threads in (1, 2) for ms in (5, 10)
    ]
    assert report(im, results)["best"][0]["verdict"] == "tie with 1 other case; too noisy to rank"


def test_a_store_lists_its_newest_run(im_plain):
    saved.run_experiment(im_plain)
    store = saved.run_experiment(im_plain)
    newest = sorted(ms for (ms,) in saved.sql(store, "SELECT median_ms FROM latest"))
    for source in [[store], ["artifacts"], ["-c", "e.yaml"], [store, "sink.json"]]:
        assert column(im_plain.json("report", *source), "median_ms") == pytest.approx(newest)
    runs = column(im_plain.json("report", store, "--all-runs"), "run")
    assert (len(runs), len(set(runs))) == (4, 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("PRAGMA user_version = 99", "newer release"),
        ("UPDATE rounds SET samples = x'00'", "damaged"),
        ("UPDATE results SET document = '{' WHERE number = 2", "damaged"),
    ],
)
def test_a_store_that_cannot_be_read_is_left_as_it_is(im, im_plain, change, cause):
    store = saved.run_experiment(im_plain)
    saved.sql(store, change)
    before = {path: path.read_bytes() for path in store.parent.glob("results.db*")}
    stderr = im("report", store, "-o", "r.html", status=1).stderr
    assert str(store) in stderr and cause in stderr
    assert {path: path.read_bytes() for path in store.parent.glob("results.db*")} == before
    assert not (im.folder / "r.html").exists()


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1e-300,
    1e308,
    -1e308,
    2**63 - 1,
    "",
    "\n",
    [],
    {},
    [None],
    {"": 0},
]


def with_odd_values(value, random):
    if random.random() < 0.04:
        return random.choice(ODD_VALUES)
    if isinstance(value, list):
        return [with_odd_values(item, random) for item in value]
    if not isinstance(value, dict):
        return value
    kept = ("format_version", "status", "model", "samples_ms")
    return {k: v if k in kept else with_odd_values(v, random) for k, v in value.items()}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.randoms(use_true_random=True))
def test_odd_values_in_results_crash_no_writer(im, random):
    results = [with_odd_values(r, random) for r in saved.sweep()[:9] + saved.hostile_results()]
    path = saved.write(im.folder / "odd.json", [r for r in results if r not in ODD_VALUES])
    im("report", path, "-o", "r.html", "-o", "r.xlsx", "-o", "r.json")
