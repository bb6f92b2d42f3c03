"""What `report` concludes, and its tables in each format."""

import csv
import io
import json
import re
import statistics

import models
import numpy as np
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


STALLS = np.where(np.arange(20) % 10 == 0, 200, 9.97)


@pytest.mark.parametrize(
    ("first", "second", "standings"),
    [
        ([10], [10.6], [None, None]),
        ([10], [100], [None, None]),
        ([10, 10.1, 9.9], [20], [None, None]),
        ([10, 10.1, 9.9], [10.6, 10.7, 10.5], ["best", "slower"]),
        ([10, 10.1, 40], [20, 20.1, 19.9], ["tie", "tie"]),
        ([10, 10.01, 9.99], [STALLS] * 3, ["best", "slower"]),
    ],
)
def test_a_standing_is_the_verdict_of_diff(im, tmp_path, first, second, standings):
    sides = [[saved.result(ms=ms) for ms in side] for side in (first, second)]
    files = [saved.write(tmp_path / f"{i}.json", side) for i, side in enumerate(sides)]
    (case,) = im.json("diff", *files)["cases"]
    for result in sides[1]:
        result["settings"]["requested"] = {"threads": 2}
    found = report(im, sides[0] + sides[1], "-o", "r.md")
    assert column(found, "threads") == [None, "2"]
    assert column(found, "standing") == standings
    assert (case["verdict"] == "slower") == (standings[1] == "slower")
    assert column(found, "ratio_to_best") == pytest.approx([1, case["ratio"]])
    assert column(found, "median_ms") == pytest.approx([case["baseline_ms"], case["current_ms"]])
    assert ("--reload --rounds" in (tmp_path / "r.md").read_text()) == (standings[0] is None)


def test_equal_cases_are_seldom_told_apart(im_plain):
    noise = statistics.NormalDist(10, 0.5).samples(600, seed=1)
    records = [
        saved.old_record(f"m{i // 6}", i % 2 + 1, i, 1000 / ms) for i, ms in enumerate(noise)
    ]
    standings = column(report(im_plain, records), "standing")
    assert standings.count("best") <= 8 and standings.count("tie") >= 184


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


def test_any_metric_ranks_variants_of_a_model_against_each_other(im):
    results = [
        saved.result(model, ms=ms) | {"peak_rss_bytes": (megabytes + repeat) * 10**6}
        for model, ms, megabytes in [("f32", 10, 200), ("int8", 20, 60)]
        for repeat in range(3)
    ]
    found = report(im, results, "--group-by", "target", "--metric", "memory", "-o", "r.md")
    assert [(row["model"], row["standing"]) for row in found["rows"]] == [
        ("int8", "best"),
        ("f32", "worse"),
    ]
    assert (found["metric"], found["best"][0]["value"]) == ("peak_rss_bytes", 62e6)
    assert "62.0 MB with int8" in (im.folder / "r.md").read_text()
    assert "p99_ms" in im("report", "results.json", "--metric", "speed", status=2).stderr


@pytest.mark.parametrize(
    ("option", "title", "models"),
    [
        ("--filter=p99_ms<=1500us", "p99", ["small"]),
        ("--filter=peak_rss_bytes<=150MB", "Memory", ["large"]),
        ("--filter=memory=0.2GB", "Memory", ["small"]),
        ("--sort=-max_ms", "Max", ["large", "small"]),
    ],
)
def test_a_figure_that_is_asked_for_is_shown_and_may_have_a_unit(im, option, title, models):
    small = saved.result("small", ms=1) | {"peak_rss_bytes": 200_000_000}
    assert column(report(im, [small, saved.result("large")], option), "model") == models
    assert title not in im("report", "results.json").stdout
    assert title in im("report", "results.json", option).stdout


def test_numbers_within_values_sort_by_size(im):
    results = [saved.result(dim=[f"n={n}"]) for n in (128, 16, 512, 1024)]
    in_order = ["n=16", "n=128", "n=512", "n=1024"]
    assert column(report(im, results), "dim") == in_order
    assert column(report(im, results, "--sort", "-dim"), "dim") == in_order[::-1]


@pytest.mark.parametrize("paths", [["a/net.onnx", "b/net.onnx"], ["net.onnx", "net.onnx"]])
def test_two_contents_of_one_name_never_share_a_label(im, paths):
    results = [
        saved.result() | {"model": {"name": "net", "path": path, "sha256": digit * 64}}
        for path, digit in zip(paths, "12", strict=True)
        for _ in range(2)
    ]
    found = report(im, results)
    assert column(found, "repeats") == [2, 2]
    names = {check["label"] for check in report(im, results, "--require", "p99<=1s")["checks"]}
    marks = paths if paths[0] != paths[1] else ["model_sha256=" + digit * 8 for digit in "12"]
    assert names == {f"net on board: {mark}" for mark in marks}


@pytest.mark.parametrize(
    ("options", "gate", "status"),
    [
        ("--require=p99_ms<=30 --filter=model!=broken", "passed", 0),
        ("--require=p99_ms<=15 --filter=model=fast", "passed", 0),
        ("--require=p99_ms<=15", "tripped", 3),
        ("--require=p99_ms<=15 --filter=median_ms<15 --best", "tripped", 3),
        ("--require=p99_ms<=30 --filter=status=ok", "failed", 1),
        ("--require=p99_ms<=30 --filter=model=gone", "failed", 1),
        ("--require=p99_ms<=11 --filter=model=fast", "undecided", 4),
        ("--require=p99_ms<=11 --filter=model=fast --allow-undecided", "passed", 0),
    ],
)
def test_require_gates_saved_results(im, tmp_path, options, gate, status):
    results = [saved.result("fast"), saved.result("slow", ms=20), saved.failure(model="broken")]
    outputs = ["-o", "r.json", "-o", "r.xlsx"]
    done = im(
        "report",
        saved.write(tmp_path / "a.json", results),
        *options.split(),
        *outputs,
        status=status,
    )
    document = json.loads((tmp_path / "r.json").read_text())
    assert document["gate"] == gate and "The gate " in done.stdout
    assert table_of(openpyxl.load_workbook(tmp_path / "r.xlsx")["Gate"]) == document["checks"]


def test_a_disturbed_case_is_marked_first_and_never_wins(im, tmp_path):
    results = [saved.result(ms=10 * n, processes=5, threads=n) for n in (1, 2, 3)]
    results[0] |= {"disturbed": True, "contended": True}
    outputs = [f"--output=r.{kind}" for kind in ("txt", "md", "html", "csv", "xlsx")]
    for found in (report(im, results, *outputs), im.json("report", "r.csv")):
        assert column(found, "standing") == ["best", "slower", "disturbed"]
        assert column(found, "disturbed") == [False, False, True]
        assert found["rows"][2]["margin"] is None
        assert {best["case"] for best in found["best"]} == {"threads=2"}
    for kind, figure in [("txt", "20.0 ms"), ("md", "20.0 ms"), ("html", "<main>")]:
        text = (tmp_path / f"r.{kind}").read_text()
        assert text.index("Disturbed: Other work") < text.index(figure)
    first = openpyxl.load_workbook(tmp_path / "r.xlsx").active
    assert table_of(first)[0]["kind"] == "disturbed"
    im("report", "results.json", "--require", "median_ms<=1s", status=4)


def test_a_case_that_is_no_longer_planned_is_history(im_plain):
    saved.run_experiment(im_plain)
    store = saved.run_experiment(im_plain, threads=[2])
    assert column(im_plain.json("report", store), "threads") == ["2"]
    found = im_plain.json("report", store, "--all-runs")
    assert column(found, "standing") == [None, "superseded", "superseded"]


def test_a_report_on_an_experiment_follows_its_file(im, im_plain, tmp_path):
    saved.run_experiment(im_plain)
    (tmp_path / "e.yaml").write_text(
        saved.EXPERIMENT + "  metric: memory\n  group_by: [threads]\n  require: [min_ms<=1ns]\n"
    )
    text = im("report", "-c", "e.yaml", "-o", "r.json", status=3).stdout
    found = json.loads((tmp_path / "r.json").read_text())
    assert (found["gate"], found["metric"]) == ("tripped", "peak_rss_bytes")
    assert {best["group"] for best in found["best"]} == {"threads=1", "threads=2"}
    assert " Min " in text


def test_no_filter_on_figures_hides_a_failure(im, tmp_path):
    results = [saved.result(threads=1), saved.failure(threads=2)]
    found = report(im, results, "--best", "-o", "r.md", "-o", "r.xlsx", "-o", "r.html")
    problem = {"kind": "failed", "case": "net on board: threads=2", "message": "out of memory"}
    assert (column(found, "threads"), found["problems"]) == (["1"], [problem])
    assert table_of(openpyxl.load_workbook(tmp_path / "r.xlsx")["Problems"]) == [problem]
    assert all("out of memory" in (tmp_path / name).read_text() for name in ("r.md", "r.html"))
    assert "leaves out 1 failed" in im("report", "results.json", "--best", "-o", "r.csv").stderr


def test_a_missing_run_is_in_every_format_and_fails_the_gate(im_plain, tmp_path):
    store = saved.run_experiment(im_plain)
    saved.sql(store, "DELETE FROM results WHERE number = 2")
    ((label,),) = saved.sql(store, "SELECT label FROM latest_slots WHERE result IS NULL")
    outputs = [f"--output=r.{kind}" for kind in ("txt", "md", "html", "csv", "xlsx")]
    assert im_plain.json("report", store, *outputs)["missing"] == [label]
    for kind in ("txt", "md", "html", "csv"):
        text = (tmp_path / f"r.{kind}").read_text().replace("\\", "")
        assert label in text and "missing" in text
    assert table_of(openpyxl.load_workbook(tmp_path / "r.xlsx")["Problems"])[0]["case"] == label
    gate = ["--require", "median_ms<=10s"]
    for source in (store, "r.csv"):
        assert label in im_plain("report", source, *gate, status=1).stderr
        im_plain("report", source, *gate, "--allow-missing")


def test_data_formats_hold_every_layer_with_all_its_figures(im, tmp_path):
    layers = [
        {"name": f"conv{i}", "time_ms": i / 8, "macs": 1000 * i, "p90_ms": 9.5, "fused": ["a", "b"]}
        for i in range(2000)
    ]
    (row,) = report(im, [saved.result() | {"layers": layers}], "-o", "r.xlsx")["rows"]
    assert [{key: layer[key] for key in layers[0]} for layer in row["profile"]["layers"]] == layers
    cells = table_of(openpyxl.load_workbook(tmp_path / "r.xlsx")["Layers"])
    assert [{key: row[key] for key in layers[0]} for row in cells] == [
        layer | {"fused": "a; b"} for layer in layers
    ]
    assert "For the layers" in im("report", "results.json", "--format", "csv").stderr


@pytest.mark.parametrize("form", ["csv", "json"])
def test_diff_reads_a_report_back_as_the_same_cases_and_evidence(im, tmp_path, form):
    results = [
        saved.result(ms=ms * n, noise=0.05, processes=5, dim=[f"n={n}"], iterations=20, api=api)
        for n, api in [(1000, "sync"), (1000000, "async")]
        for ms in (1, 1.1)
    ]
    report(im, results, "-o", f"again.{form}")
    keys = ["label", "metric", "interval", "current_ms", "current_processes"]
    direct, again = (
        [
            {key: case[key] for key in keys}
            for case in im.json("diff", "results.json", name)["cases"]
        ]
        for name in ("results.json", f"again.{form}")
    )
    assert [case["current_processes"] for case in direct] == [10, 10]
    for one, other in zip(direct, again, strict=True):
        assert other.pop("interval") == pytest.approx(one.pop("interval"))
        assert other == pytest.approx(one)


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
        typed = {"threads": int(row["threads"]), "disturbed": "false", "contended": "false"}
        assert cells == pytest.approx(row | typed)
    for sheet in book:
        assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("B2", sheet.dimensions)
    (chart,) = book["Chart"]._charts
    assert chart.series[0].val.numRef.f == "Chart!$B$2:$B$25"
    assert chart.y_axis.title.tx.rich.p[0].r[0].t == "median_ms"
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
    found = report(im, results, "-o", "r.txt")
    assert found["best"][0]["verdict"] == "tie with 1 other case; too noisy to rank"
    # Student's interval for two values that differ by a factor of 2.
    row, reach = found["rows"][0], 2 ** (12.706 / 2)
    assert [row["interval_low"], row["interval_high"]] == pytest.approx(
        [50**0.5 / reach, 50**0.5 * reach], rel=0.02
    )
    text = (im.folder / "r.txt").read_text()
    assert re.search(r"8\d\.\d us to 5\d\d ms", text) and "±" not in text


def test_a_store_lists_its_newest_run(im_plain):
    saved.run_experiment(im_plain)
    store = saved.run_experiment(im_plain)
    newest = sorted(ms for (ms,) in saved.sql(store, "SELECT median_ms FROM latest"))
    for source in [[store], ["artifacts"], ["-c", "e.yaml"], [store, "sink.json"]]:
        assert column(im_plain.json("report", *source), "median_ms") == pytest.approx(newest)
    everything = im_plain.json("report", store, "--all-runs")
    assert len(set(column(everything, "run"))) == 2
    assert column(everything, "standing")[2:] == ["superseded"] * 2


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
