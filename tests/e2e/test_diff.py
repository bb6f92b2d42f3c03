"""Comparing saved results."""

import csv
import io
import json
import statistics

import models
import numpy as np
import pytest
from harness import fuzz, warning_codes
from scipy import stats

STEADY = [10.0, 10.05, 9.95]


def runs(model, times_ms, **changes):
    """OVMobileBench's records, one for each repeat."""
    settings = {"device": "CPU", "api": "sync", "niter": 200, "nireq": 1, "nstreams": "1"}
    return [
        {"model_name": model, "model_xml": f"{model}.xml", "threads": 4, "infer_precision": "FP16"}
        | settings
        | {"repeat": i, "returncode": 0, "throughput_fps": 1000 / ms, "latency_med_ms": ms}
        | changes
        for i, ms in enumerate(times_ms)
    ]


def aggregated(records):
    rates = [record["throughput_fps"] for record in records]
    figures = {"mean": statistics.mean, "median": statistics.median, "min": min, "max": max}
    extra = {f"throughput_fps_{name}": figure(rates) for name, figure in figures.items()}
    return [records[0] | extra | {"repeats": len(rates)}]


def times(factor):
    return [ms * factor for ms in STEADY]


def as_csv(records, separator=",", decimal="."):
    text = io.StringIO()
    writer = csv.DictWriter(text, sorted(records[0]), delimiter=separator)
    writer.writeheader()
    for record in records:
        writer.writerow(
            {
                k: str(v).replace(".", decimal) if isinstance(v, float) else v
                for k, v in record.items()
            }
        )
    return text.getvalue()


@pytest.fixture
def diff(im, tmp_path):
    def run(baseline, current, *words, status=0):
        (tmp_path / "old.json").write_text(json.dumps(baseline))
        (tmp_path / "new.json").write_text(json.dumps(current))
        done = im("diff", "old.json", "new.json", "-o", "out.json", *words, status=status)
        out = tmp_path / "out.json"
        done.document = json.loads(out.read_text()) if out.exists() else None
        return done

    return run


def verdicts(document):
    return {case["model"]: case["verdict"] for case in document["cases"]}


def test_cases_match_by_identity_and_the_rest_are_listed(diff):
    baseline = runs("a", STEADY) + runs("b", times(3)) + runs("gone", STEADY)
    current = runs("b", times(2)) + runs("a", STEADY, threads=2) + runs("a", times(1.2), niter=50)
    done = diff(baseline, current)
    assert verdicts(done.document) == {"a": "slower", "b": "faster"}
    assert [case["settings"]["threads"] for case in done.document["new"]] == ["2"]
    assert [case["model"] for case in done.document["missing"]] == ["gone"]
    assert done.stdout.startswith(
        "2 cases against the baseline: 1 slower, 1 faster; 1 of the baseline's cases is missing."
    )
    assert "Missing: gone" in done.stdout and "weaker evidence" in done.stdout


def test_intervals_are_welchs_with_the_error_rate_split_over_the_cases(diff):
    before, after = [10, 10.2, 9.9, 10.1], [10.6, 11.0, 10.7]
    done = diff(runs("a", before) + runs("b", STEADY), runs("a", after) + runs("b", STEADY))
    test = stats.ttest_ind(np.log(after), np.log(before), equal_var=False)
    assert done.document["cases"][0]["interval"] == pytest.approx(
        np.exp(test.confidence_interval(0.975))
    )


@pytest.mark.parametrize(
    ("current", "gate", "status"),
    [
        (times(1.2), "tripped", 3),
        ([9, 11, 14], "undecided", 4),
        (times(1.035), "undecided", 4),
        (times(1.005), "passed", 0),
        (times(0.5), "passed", 0),
    ],
)
def test_the_gate_trips_or_passes_only_on_evidence(diff, current, gate, status):
    done = diff(runs("a", STEADY), runs("a", current), "--fail-if-slower", "3%", status=status)
    assert done.document["cases"][0]["gate"] == gate
    assert done.document["gate_tripped"] == (status == 3)
    assert ("not ruled out" in done.stdout) == (gate == "undecided")


def test_the_tolerance_says_what_is_the_same(diff):
    done = diff(runs("a", STEADY), runs("a", times(1.02)), "--tolerance", "5%")
    assert verdicts(done.document) == {"a": "same"} and "within 5%" in done.stdout


def test_an_aggregated_record_gives_the_interval_of_its_repeats(diff):
    before, after = runs("a", [10, 10.3, 9.9]), runs("a", [12, 11.5, 12.1])
    (whole,) = diff(before, after).document["cases"]
    (case,) = diff(aggregated(before), aggregated(after)).document["cases"]
    assert case["interval"] == pytest.approx(whole["interval"]) and case["metric"] == "throughput"


def test_a_larger_aggregate_never_looks_surer_than_its_repeats(diff):
    before, after = runs("a", [10, 10.3, 9.9, 10.1, 10]), runs("a", [12, 11.5, 12.1, 12, 11.9])
    low, high = diff(before, after).document["cases"][0]["interval"]
    wide = diff(aggregated(before), aggregated(after)).document["cases"][0]["interval"]
    assert 1 < wide[0] < low and high < wide[1]


def test_asynchronous_cases_go_by_throughput(diff):
    before = runs("a", STEADY, api="async", latency_med_ms=5.0)
    after = runs("a", times(0.5), api="async", latency_med_ms=50.0)
    assert verdicts(diff(before, after).document) == {"a": "faster"}


def test_only_fresh_processes_give_an_interval(im, tmp_path):
    bench = ["bench", models.relu(tmp_path / "m.onnx"), "--iterations", 20, "--rounds", 3]
    im(*bench, "-o", "one.json")
    im(*bench, "--reload", "-o", "three.json")
    (case,) = im.json("diff", "three.json", "one.json", "--fail-if-slower", "0%", status=4)["cases"]
    assert (case["interval"], case["verdict"]) == (None, "inconclusive")
    assert case["ratio"] > 0 and warning_codes(case) == ["single_process"]
    (case,) = im.json("diff", "three.json", "three.json")["cases"]
    assert case["interval"][0] < 1 < case["interval"][1] and case["baseline_processes"] == 3

    twice = [json.loads((tmp_path / "one.json").read_text())] * 2
    (tmp_path / "twice.json").write_text(json.dumps(twice))
    assert im.json("diff", "three.json", "twice.json")["cases"][0]["current_processes"] == 1


def test_another_target_or_runtime_is_compared_with_a_warning(diff):
    before = runs("a", STEADY, device_serial="one", runtime="openvino", runtime_version="1")
    after = runs("a", STEADY, device_serial="two", runtime="openvino", runtime_version="2")
    (case,) = diff(before, after).document["cases"]
    assert warning_codes(case) == ["target_differs", "runtime_differs"]


def test_an_old_baseline_matches_despite_settings_that_it_could_not_state(diff):
    ours = {"runtime": "openvino", "cpus": "4-7"}
    (case,) = diff(runs("a", STEADY), runs("a", STEADY, **ours)).document["cases"]
    assert warning_codes(case) == ["settings_differ"]
    unpinned = runs("a", STEADY, runtime="openvino")
    assert "no case in common" in diff(unpinned, runs("a", STEADY, **ours), status=1).stderr


def test_phones_of_a_fleet_are_not_mixed_up(diff):
    def fleet(**phones):
        return [r for name, f in phones.items() for r in runs("a", times(f), device_serial=name)]

    document = diff(fleet(fast=1, slow=5, lost=2), fleet(slow=5, added=9, fast=1)).document
    assert {case["target"]: case["ratio"] for case in document["cases"]} == {"slow": 1, "fast": 1}
    assert [case["target"] for case in document["new"] + document["missing"]] == ["added", "lost"]


FAILURE = {
    "returncode": 1,
    "error": "out of memory",
    "throughput_fps": None,
    "latency_med_ms": None,
}


def test_a_case_that_now_fails_is_no_pass(diff):
    both = runs("a", STEADY) + runs("b", STEADY)
    done = diff(both, runs("a", STEADY, **FAILURE) + runs("b", times(2)), status=1)
    assert verdicts(done.document) == {"a": None, "b": "slower"}
    assert "out of memory" in done.stdout


def test_a_failed_repeat_is_told_and_the_others_count(diff):
    done = diff(runs("a", STEADY), runs("a", [1], **FAILURE) + runs("a", times(2)))
    (case,) = done.document["cases"]
    assert (case["verdict"], warning_codes(case)) == ("slower", ["failed_repeat"])


def test_a_name_matches_however_its_accents_are_stored(diff):
    assert diff(runs("caf\u00e9", STEADY), runs("cafe\u0301", STEADY)).document["new"] == []


@pytest.mark.parametrize("baseline", [[], runs("b", STEADY), runs("a", STEADY, **FAILURE)])
def test_no_case_in_common_is_an_error(diff, baseline):
    done = diff(baseline, runs("a", STEADY), "--fail-if-slower", "3%", status=1)
    assert "no case in common" in done.stderr and done.document is None


def test_a_csv_that_a_spreadsheet_saved_reads_the_same(im, diff, tmp_path):
    baseline = runs("a", STEADY) + runs("b", times(3))
    expected = diff(baseline, runs("b", times(2)) + runs("a", times(1.2))).document
    for text, encoding in [
        (as_csv(baseline), "utf-8"),
        ("Nightly run;;\r\n\r\n" + as_csv(baseline, ";", ","), "utf-8-sig"),
        (as_csv(baseline, "\t"), "utf-16"),
    ]:
        (tmp_path / "old.csv").write_bytes(text.encode(encoding))
        assert im.json("diff", "old.csv", "new.json") == expected


def test_markdown_fits_a_comment_and_keeps_names_as_text(diff):
    names = [f"<b>{i}|{'x' * 200}" for i in range(400)]
    before = [record for name in names for record in runs(name, STEADY)]
    after = [r for name in names[:200] for r in runs(name, times(2 if name == names[150] else 1))]
    text = diff(before, after, "--format", "markdown").stdout
    assert len(text) < 65536 and "<b>" not in text and "Shortened" in text
    assert text.splitlines()[4].startswith("| &lt;b&gt;150\\|x")


def test_csv_html_and_xlsx(diff, tmp_path):
    words = ["-o", "d.csv", "-o", "d.html", "-o", "d.xlsx"]
    diff(runs("a", STEADY) + runs("b", STEADY), runs("a", times(2)), *words)
    rows = list(csv.DictReader((tmp_path / "d.csv").read_text().splitlines()))
    assert [(row["status"], row["verdict"]) for row in rows] == [("ok", "slower"), ("missing", "")]
    assert float(rows[0]["ratio"]) == pytest.approx(2)
    assert "+100" in (tmp_path / "d.html").read_text()
    assert (tmp_path / "d.xlsx").read_bytes()[:2] == b"PK"


def test_damaged_results_are_survived(tmp_path):
    records = runs("a", STEADY) + aggregated(runs("b", [1, 2, 3, 4])) + runs("c", [1], **FAILURE)
    (tmp_path / "a.json").write_text(json.dumps(records))
    (tmp_path / "a.csv").write_text(as_csv(aggregated(runs("a", STEADY))))
    fuzz("diff", [tmp_path / "a.json", tmp_path / "a.csv"], runs=500)
