"""benchmark_app's logs and reports, and OVMobileBench's records, as results."""

import json
import re
import subprocess
import sys
from pathlib import Path

import models
import pytest
import saved
from harness import fuzz, warning_codes
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

shared_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def imported(im, content, *options):
    """Without what differs from one import to the next."""
    path = im.folder / "input"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    results = im.json("import", path, *options)
    return [{k: v for k, v in r.items() if k not in ("id", "source")} for r in results]


def test_public_logs_give_their_printed_figures(im, corpus):
    def latencies(found):
        return {k: found.get(k.replace("average", "mean")) for k in want["latency_ms"]}

    for name, want in json.loads((corpus / "logs" / "truth.json").read_text())["logs"].items():
        (got,) = im.json("import", corpus / "logs" / name)
        assert got["status"] == want["status"].replace("counters_only", "ok"), name
        assert (got["origin"], got["rounds"], got["error"]) == ("imported", [], want.get("error"))
        assert (got["runtime"]["version"], got["iterations"]) == (want["build"], want["count"])
        for key in ["throughput_fps", "duration_ms", "first_inference_ms", "read_ms", "compile_ms"]:
            assert got[key] == want[key], (name, key)
        assert latencies(got["latency_ms"]) == want["latency_ms"], name
        assert got["settings"]["effective"].get("requests") == want["infer_requests"], name
        groups = [latencies(group["latency_ms"]) for group in got.get("shape_groups", [])]
        assert groups == want.get("latency_ms_per_shape_group", []), name
        assert [
            (s["name"], s["status"], s["op"], round(s["time_ms"] * 1000), s["kernel"])
            for s in got.get("stages", [])
        ] == [
            (c["name"], c["status"], c["type"], c["real_us"], c["exec_type"])
            for c in want.get("counters", [])
        ], name


def benchmark_app(folder, model, flags):
    program = Path(sys.executable).parent / "benchmark_app"
    words = [program, "-m", model, "-niter", "12", "-report_folder", folder, *flags.split()]
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.stdout


@pytest.mark.parametrize(
    ("flags", "extension"),
    [("-pc -hint latency", "csv"), ("-pcsort sort -nireq 2 -json_stats", "json")],
)
def test_a_live_run_agrees_with_its_reports(im, tmp_path, flags, extension):
    model = models.chain(tmp_path / "chain.onnx", 3)
    text = benchmark_app(tmp_path, model, flags + " -report_type detailed_counters")
    (run,) = imported(im, text)
    (report,) = im.json("import", f"benchmark_report.{extension}")
    (counters,) = im.json("import", f"benchmark_detailed_counters_report.{extension}")

    assert run["throughput_fps"] == float(re.search(r"Throughput: +(\S+)", text)[1])
    for key in ("throughput_fps", "iterations", "load_ms", "first_inference_ms", "duration_ms"):
        assert run[key] == report[key] > 0
    assert run["latency_ms"] == pytest.approx(report["latency_ms"], abs=0.0051)
    assert run["inputs"] == [{"name": "x0", "type": "float32", "shape": [1, 16, 16, 16]}]
    assert report["model"]["name"] == "chain"
    assert run["total_ms"] == pytest.approx(counters["total_ms"])
    assert [stage["op"] for stage in run["stages"]].count("Convolution") == 3
    assert warning_codes(counters) == ["counters_only"]
    if "sort" in flags:
        assert len(im.json("import", "benchmark_sorted_report.json")[0]["stages"]) > 3


def test_figures_of_one_shape_never_stand_for_the_run(im, tmp_path):
    model = models.relu(tmp_path / "relu.onnx", ("n", 64))
    flags = "-data_shape [1,64][999,64] -pcseq -report_type no_counters -json_stats"
    (run,) = imported(im, benchmark_app(tmp_path, model, flags))
    (report,) = im.json("import", "benchmark_report.json")
    groups = run["shape_groups"]
    assert len(groups) == 2 and "999" in groups[1]["shapes"]
    least = min(group["latency_ms"]["min"] for group in groups)
    assert run["latency_ms"]["min"] == pytest.approx(least, abs=0.0051)
    assert report["latency_ms"]["min"] is None and report["latency_ms"]["median"] is not None


def test_a_live_failure_imports_as_failed(im, tmp_path):
    model = models.relu(tmp_path / "relu.onnx")
    text = benchmark_app(tmp_path, model, "-d NOPE -report_type no_counters")
    for run in imported(im, text) + im.json("import", "benchmark_report.csv"):
        assert run["status"] == "failed" and '"NOPE"' in run["error"]
        assert run["throughput_fps"] is None


def test_a_log_gives_settings_stages_and_a_command(im):
    (run,) = imported(im, saved.log(), "--target", "pixel")
    assert (run["model"]["name"], run["target"]["name"]) == ("net", "pixel")
    assert run["settings"]["requested"] == {"device": "CPU", "hint": "latency", "api": "async"}
    assert (run["load_ms"], run["settings"]["effective"]["streams"]) == (164.5, 2)
    assert [(s["name"], s["share"]) for s in run["stages"]] == [("conv 1", 1), ("relu", 0)]
    assert run["command"] == "infermeter bench FP16/net.xml -d CPU -hint latency -api async"


def each_line(form):
    return lambda text: "".join(form.format(line) + "\n" for line in text.splitlines())


DISGUISES = [
    lambda text: text.replace("\n", "\r\n"),
    lambda text: text.encode("utf-16"),
    lambda text: b"\xfe\xff" + text.encode("utf-16-be"),
    lambda text: text.encode("utf-8-sig"),
    lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"),
    lambda text: text.replace("INFO", "\x1b[1;32mINFO\x1b[0m"),
    each_line("\x1b[36m{}\x1b[0m"),
    each_line("2025-03-04T10:11:12.1234567Z {}"),
    each_line("bench\tRun the tests\t2025-03-04T10:11:12.1234567Z {}"),
    each_line("[2025-03-04T10:11:12.123Z] {}"),
    each_line("10:11:12  {}"),
    each_line("[  12.345678] {}"),
    each_line("runner-1  | {}"),
]
FAILED = saved.log().split("[Step 11")[0] + "[ ERROR ] Exception from a.cpp:1:\nno memory\n"


def test_a_log_reads_the_same_however_it_was_kept(im_plain):
    text = saved.log() + FAILED + saved.log(median=5)
    clean = imported(im_plain, text)
    assert [run["error"] for run in clean] == [None, "no memory", None]
    for disguise in DISGUISES:
        assert imported(im_plain, disguise(text)) == clean, disguise("line")


hundredths = st.integers(1, 10**8).map(lambda n: n / 100)


@shared_folder
@given(st.lists(st.tuples(hundredths, hundredths, st.integers(1, 10**9)), min_size=1, max_size=4))
def test_each_run_of_a_log_keeps_its_own_figures(im_plain, runs):
    text = "some other output\nDuration: 3 s\n".join(saved.log(*run) for run in runs)
    found = imported(im_plain, text)
    assert [
        (r["latency_ms"]["median"], r["throughput_fps"], r["iterations"]) for r in found
    ] == runs


@shared_folder
@given(st.integers(len("[Step 1/11] Parsing"), len(saved.log()) - 2))
def test_a_log_that_is_cut_short_invents_nothing(im_plain, length):
    (run,) = imported(im_plain, saved.log()[:length])
    assert run["throughput_fps"] is None and run["latency_ms"]["median"] in (None, 21.79)
    assert run["status"] == "failed" or run["warnings"]


@pytest.mark.parametrize(
    ("prompt", "device"),
    [
        *((prompt, "CPU") for prompt in ["$ ", "+ ", "(env) me@pc:~/x$ ", "oriole:/data # "]),
        *((prompt, "CPU") for prompt in ["[me@pc x]$ ", "PS C:\\x> ", "C:\\x>"]),
        *((prompt, None) for prompt in ["", "# "]),
    ],
)
def test_a_command_at_a_prompt_is_the_next_runs_whatever_was_quoted_before(im, prompt, device):
    output = re.sub(r".*Input command.*\n", "", saved.log())
    commands = f"benchmark_app -m a.xml -d GPU\n\n{prompt}benchmark_app -m net.xml -d CPU\n"
    (run,) = imported(im, commands + output)
    assert run["settings"]["requested"].get("device") == device


def test_old_counters_are_microseconds_or_clock_times(im):
    (run,) = imported(
        im,
        "a   EXECUTED layerType: Pooling  realTime: 1500  cpu: 20  execType: jit\n"
        "b...Status.EXECUTEDlayerType: AddrealTime: 0:00:00.000500cpu: 0:00:00execType: ref\n",
    )
    assert [(s["name"], s["op"], s["time_ms"], s["cpu_ms"]) for s in run["stages"]] == [
        ("a", "Pooling", 1.5, 0.02),
        ("b...", "Add", 0.5, 0),
    ]


def test_tables_of_requests_are_averaged_in_whatever_order(im):
    row = "{} EXECUTED layerType: Conv realTime: {} cpu: 0 execType: jit\n".format
    text = row("a", 3000) + row("b", 1000) + "Total time: 4\n" + row("b", 5000) + row("a", 1000)
    (run,) = imported(im, saved.log().split("conv 1")[0] + text)
    assert [(s["name"], s["time_ms"]) for s in run["stages"]] == [("a", 2), ("b", 3)]


def test_coarse_latencies_are_pointed_out(im):
    assert warning_codes(imported(im, saved.log(median=0.03))[0]) == ["rounded"]


def test_reports_of_the_cpp_tool(im):
    (run,) = imported(im, saved.REPORT_CSV)
    assert (run["throughput_fps"], run["latency_ms"]["median"]) == (1976.04, 15.94)
    assert (run["load_ms"], run["batch"], run["iterations"]) == (1168.34, 4, 29648)
    assert imported(im, re.sub(r"(\d)\.(\d)", r"\1,\2", saved.REPORT_CSV)) == [run]
    assert imported(im, saved.REPORT_CSV.replace(";", ",")) == [run]

    figures = {"latency_median": 9.5, "percentile_boundary": 90, "throughput": 120.5}
    (run,) = imported(im, json.dumps({"cmd_options": {"m": "a.xml"}, "execution_results": figures}))
    assert (run["latency_ms"]["median"], run["latency_ms"]["p90"]) == (None, 9.5)


def test_columns_of_counters_go_by_name(im):
    text = (
        "layerName,cpuTime (ms),realTime (ms),execStatus\nconv,1.5,2.5,EXECUTED\nTotal,1.5,2.5,\n"
    )
    assert [(s["time_ms"], s["cpu_ms"]) for s in imported(im, text)[0]["stages"]] == [(2.5, 1.5)]


@pytest.mark.parametrize(
    "content", ["", "Latency: high\nCount: 3 sheep\n", "[]", '{"a": 1}', "a,b"]
)
def test_a_file_without_results_is_named_and_costs_no_other(im, tmp_path, content):
    (tmp_path / "notes.txt").write_text(content)
    (tmp_path / "good.log").write_text(saved.log())
    done = im("import", "notes.txt", "good.log", status=1)
    assert "notes.txt: no result found" in done.stderr
    assert len(json.loads(done.stdout)) == 1


def test_named_runs_are_repeats_in_a_report(im, tmp_path):
    (tmp_path / "a.log").write_text("".join(saved.log(ms, command="-t 1") for ms in (9, 10, 14)))
    assert len(im.json("report", "a.log")["rows"]) == 3
    im("import", "a.log", "--model", "net", "-o", "a.json")
    (row,) = im.json("report", "a.json")["rows"]
    assert (row["median_ms"], row["repeats"], row["origin"]) == (10, 3, "imported")


def test_logs_and_resaved_sheets_work_in_diff(im, tmp_path):
    (tmp_path / "a.log").write_text("".join(saved.log(ms, 1000 / ms) for ms in (9.9, 10, 10.1)))
    (tmp_path / "b.log").write_text("".join(saved.log(ms, 1000 / ms) for ms in (19.9, 20, 20.1)))
    (case,) = im.json("diff", "a.log", "b.log")["cases"]
    assert (case["verdict"], case["ratio"]) == ("slower", pytest.approx(2, rel=0.01))

    records = [saved.old_record(repeat=i, fps=1234.5 + i) for i in range(3)]
    (tmp_path / "a.csv").write_text(saved.old_csv(records))
    (tmp_path / "b.csv").write_text(saved.old_csv(records, **SPREADSHEETS[4]), "utf-16")
    assert [case["ratio"] for case in im.json("diff", "a.csv", "b.csv")["cases"]] == [1]


def with_comma(text):
    return text.translate(str.maketrans(",.", ".,"))


SPREADSHEETS = [
    {},
    {"delimiter": "\t", "quoting": 1},
    {"spell": lambda n: f"{n:,.2f}"},
    {"spell": lambda n: with_comma(str(n)), "delimiter": ";"},
    {"spell": lambda n: with_comma(f"{n:,.2f}"), "delimiter": ";"},
    {"spell": lambda n: f"{n:,}".replace(",", "\N{NO-BREAK SPACE}"), "delimiter": ";"},
]
names = st.text('ab,;"\té ', min_size=1, max_size=6).map(lambda text: f"m{text}m")


@shared_folder
@given(
    st.lists(st.tuples(names, st.integers(1, 64), st.integers(0, 3), hundredths), min_size=1),
    st.sampled_from(SPREADSHEETS),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["", "Nightly results\n\n"]),
)
def test_a_csv_saved_by_a_spreadsheet_equals_the_json(im_plain, rows, dialect, encoding, title):
    records = [saved.old_record(*row) for row in rows]
    text = title + saved.old_csv(records, **dialect) + dialect.get("delimiter", ",").join(TOTAL)
    assert imported(im_plain, text.encode(encoding)) == imported(im_plain, json.dumps(records))


TOTAL = ["Total", "", "7", "\n"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "model_name;throughput_fps\nnet;1,234\n",
            "a.csv:2: column throughput_fps: '1,234' is amb",
        ),
        ("model_name;throughput_fps\nnet;12.345.678\n", "taken a decimal point for a thousands"),
        ("model_name,throughput_fps\nnet,12,5\n", "a.csv:2: the row has more fields"),
        ("model_name,throughput_fps\nnet,#DIV/0!\n", "'#DIV/0!' is not a number"),
        ("model_name,throughput_fps,threads\nnet,12", "ends in the middle of this row"),
        ('model_name,throughput_fps\n"net,12\n', "a quote is never closed"),
        ("model_name,throughput_fps,Throughput FPS\n", "two columns are called"),
    ],
)
def test_a_doubtful_csv_is_refused(im, tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    assert message in im("import", "a.csv", status=1).stderr


def test_readers_survive_fuzzing(tmp_path):
    records = [saved.old_record(), saved.old_record(repeat=1, returncode=1, error="lost")]
    short = [saved.result(threads=n) for n in (1, 2)]
    for result in short:
        result["rounds"] = [r | {"samples_ms": [9, 11, 10]} for r in result["rounds"][:3]]
    change = {"result": short[1], "ratio": 1.1, "interval": [1, 1.2], "verdict": "slower"}
    seeds = {
        "log": saved.log() + FAILED,
        "report": saved.REPORT_CSV,
        "csv": saved.old_csv(records),
        "records": json.dumps(records),
        "results": json.dumps(short),
        "comparison": json.dumps({"baseline": short[0], "candidates": [change]}),
    }
    for name, text in seeds.items():
        (tmp_path / name).write_text(text)
    fuzz("benchmark_log", [tmp_path / "log"], 300)
    fuzz("results", [tmp_path / name for name in seeds], 1000)
