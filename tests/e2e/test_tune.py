"""`tune` on the scripted runtime, whose best candidate is known."""

import csv
import json
import shlex
import signal

import openpyxl
import pytest
import scripted
from harness import on_terminal, warning_codes
from rigs import wait_until

ONE = ("--threads", 1, "--set", "graph_optimization_level=all", "--set", "enable_cpu_mem_arena=1")

NO_SPINNING = ("--set", "session.intra_op.allow_spinning=0")


@pytest.fixture
def field(tmp_path):
    """The arguments for a model of each name, with its script."""

    def words(**scripts):
        paths = [
            scripted.model(tmp_path / f"{n}.onnx", f"{s};open print {n}")
            for n, s in scripts.items()
        ]
        return ["tune", *paths, "--runtime", scripted.runtime(tmp_path), "--device", "CPU"]

    return words


def name_of(candidate):
    return candidate["label"].split(".onnx")[0]


def by_name(document):
    return {name_of(one): one for one in document["frontier"] + document["rejected"]}


def test_the_best_is_found_and_its_gain_is_measured_afresh(im, field, tmp_path):
    notes = tmp_path / "notes"
    words = field(a="run sleep 4000", b=f"load note {notes};run sleep 1000", c="run sleep 2500")
    outputs = [word for kind in ["csv", "md", "xlsx", "json"] for word in ("-o", f"t.{kind}")]
    text = im(*words, *ONE, *outputs).stdout
    found = json.loads((tmp_path / "t.json").read_text())
    best = found["best"]
    assert name_of(best) == "b" and best["confirmed"] and best["verdict"] == "faster"
    assert best["interval"][0] <= best["ratio"] <= best["interval"][1] < 0.8
    assert best["result"]["processes"] == best["pairs"] >= 3
    assert len(notes.read_text().splitlines()) >= best["pairs"] + best["race_result"]["processes"]
    assert found["tried"] == 3 and found["frontier"][0]["label"] == best["label"]
    assert by_name(found)["c"]["reason"].endswith("% behind")
    assert text.startswith("b.onnx is the fastest of the 3 tried") and best["command"] in text
    again = im.json(*shlex.split(best["command"])[1:], "--iterations", 1)
    assert again["settings"]["effective"] == best["result"]["settings"]["effective"]
    for saved in ["t.json", "t.csv"]:
        assert {row["model"] for row in im.json("report", saved)["rows"]} == {"a", "b", "c"}
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert [row["outcome"] for row in rows] == ["best", "behind", "behind"]
    assert (tmp_path / "t.md").read_text().startswith("**b.onnx is the fastest")
    assert "Trade-off" in openpyxl.load_workbook(tmp_path / "t.xlsx").sheetnames


def test_among_equals_no_gain_is_claimed_and_the_leanest_is_chosen(im_plain, field):
    words = field(a="load hold 60;run sleep 2000", b="run sleep 2000")
    found = im_plain.json(*words, "--tolerance", 25, "--confidence", 99.9, "--pin", "no")
    best = found["best"]
    assert name_of(best) == "b" and best["result"]["settings"]["effective"]["threads"] == 1
    assert best["verdict"] != "faster" and found["summary"].startswith("No gain is shown")
    reasons = {one["reason"] for one in found["rejected"]}
    assert {"ties, with more memory"} <= reasons


def test_equal_effective_settings_are_measured_once(im, field):
    found = im.json(*field(a="run sleep 500"), *ONE, "--vary", "streams=1,2,3", "--api", "sync")
    assert found["tried"] == 1
    assert [one["reason"] for one in found["skipped"]] == ["has the settings of streams=1"] * 2


def test_a_broken_setting_never_wins(im_plain, field):
    script = "run threads=1 sleep 3000;run threads=2 fill 7"
    found = im_plain.json(*field(a=script), *ONE[2:], *NO_SPINNING, "--vary", "threads=1,2")
    assert found["best"]["label"] == "threads=1" and "outputs_differ" in warning_codes(found)


def test_a_leaner_one_that_is_far_behind_is_checked_for_the_frontier(im_plain, field):
    words = field(a="load threads=2 hold 80;run threads=1 fill 7;run threads=1 sleep 3000")
    found = im_plain.json(*words, *ONE[2:], *NO_SPINNING, "--vary", "threads=2,1")
    assert len(found["frontier"]) == 1 and found["rejected"][0]["outcome"] == "missed"


def test_a_crash_a_hang_or_a_missing_file_costs_only_itself(im, field):
    words = field(a="run sleep 2000", crash="run@2 crash", hang="run hang", fine="run sleep 500")
    found = im.json(*words, "absent.onnx", *ONE, "--timeout", 3)
    reasons = {name: one["reason"] for name, one in by_name(found).items()}
    assert name_of(found["best"]) == "fine"
    assert "SIGSEGV" in reasons["crash"] and "--timeout" in reasons["hang"]
    assert reasons["absent"].startswith("failed")


def test_a_leader_that_fails_its_confirmation_gives_way_to_the_next(im, field, tmp_path):
    notes = tmp_path / "notes"
    words = field(a="run sleep 6000", b="run sleep 3000", c=f"load note {notes};run sleep 500")
    with im.start(*words, *ONE, "--format", "json") as process:
        wait_until(lambda: notes.exists() and len(notes.read_text().splitlines()) > 2)
        scripted.model(tmp_path / "c.onnx", "run crash")
        found = json.loads(process.communicate()[0])
    assert name_of(found["best"]) == "b" and found["best"]["confirmed"]
    assert by_name(found)["c"]["outcome"] == "failed"


def test_slow_starts_do_not_carry_the_race_past_its_budget(im_plain, field):
    """After the quick defaults all six seem to fit, but two starts already end the race."""
    slow = {name: "load sleep 2500000;run sleep 9000" for name in "bcdefg"}
    found = im_plain.json(*field(a="run sleep 100", **slow), *ONE, "--budget", 7)
    assert name_of(found["best"]) == "a" and 2 <= found["tried"] <= 3
    reasons = [one["reason"] for one in found["skipped"]]
    assert reasons.count("was not tried within the budget") == 7 - found["tried"]


def test_past_the_budget_only_two_choices_may_fail_their_confirmation(im_plain, field, tmp_path):
    """Each rival's second process to reach a fourth inference uses up the budget, and crashes."""
    rivals = {
        name: f"run sleep {us};run@3 again {tmp_path / name}1 sleep 6000000;"
        f"run@4 again {tmp_path / name}2 crash"
        for name, us in zip("bcde", [200, 1500, 5000, 12000], strict=True)
    }
    found = im_plain.json(*field(a="run sleep 30000", **rivals), *ONE, "--budget", 6)
    assert name_of(found["best"]) == "a" and found["best"]["confirmed"]
    assert 1 <= sum(one["outcome"] == "failed" for one in found["rejected"]) <= 2


def test_a_requirement_takes_out_the_fastest_and_the_frontier_has_the_rest(im_plain, field):
    words = field(
        lean="run sleep 5000", mid="load hold 80;run sleep 2000", big="load hold 300;run sleep 300"
    )
    found = im_plain.json(*words, *ONE, "--require", "peak_rss_bytes<=250MB")
    assert [name_of(one) for one in found["frontier"]] == ["mid", "lean"]
    assert found["rejected"][0]["reason"].startswith("misses peak_rss_bytes<=250MB (3")
    assert name_of(im_plain.json(*words, *ONE, "--goal", "memory")["best"]) == "lean"


def test_if_nothing_qualifies_the_nearest_comes_first(im_plain, field):
    words = field(a="load hold 200", b="load hold 50", c="load crash")
    done = im_plain(*words, *ONE, "--require", "memory<=40MB", "--format", "json", status=3)
    found = json.loads(done.stdout)
    assert found["best"] is None and found["frontier"] == []
    assert [name_of(one) for one in found["rejected"]] == ["b", "a", "c"]
    assert "the nearest, b.onnx, misses memory<=40MB" in done.stderr


def test_what_cannot_be_shown_has_not_passed(im_plain, field):
    words = [*field(a="run sleep 100"), *ONE, "--require", "decode_tokens_per_s>=1"]
    assert im_plain.json(*words, status=4)["best"] is None
    assert im_plain.json(*words, "--allow-undecided")["best"]["ratio"] == 1


def test_the_goal_p99_sees_a_stall_that_the_median_hides(im_plain, field):
    words = field(stalls="run sleep 100;run%20 sleep 60000", steady="run sleep 1000")
    best = im_plain.json(*words, *ONE, "--goal", "p99", "--budget", 3)["best"]
    assert name_of(best) == "steady" and best["goal_ratio"] < 1 < best["ratio"]


def test_the_goal_throughput_fills_the_cores(im_plain, field):
    words = [*field(a="run sleep 2000"), *ONE[2:], "--cpus", "0-1", "--goal", "throughput"]
    best = im_plain.json(*words)["best"]
    assert best["label"].startswith("threads=1 requests=2") and best["ratio"] < 0.8
    assert "from 2 threads at once" in best["python"]


def test_if_the_defaults_fail_the_rest_are_still_raced(im_plain, field):
    found = im_plain.json(
        *field(a="load threads=0 crash"),
        *ONE[2:],
        *NO_SPINNING,
        "--vary",
        "threads=1,3",
        "--budget",
        1,
    )
    assert found["best"]["ratio"] is None and "baseline_failed" in warning_codes(found)
    assert "the first model failed" in im_plain(*field(a="load crash", b=""), *ONE, status=1).stderr


def test_an_interrupt_gives_the_best_so_far_as_unconfirmed(im, field, tmp_path):
    notes = tmp_path / "notes"
    words = field(a="run sleep 9000", b=f"load note {notes};run sleep 1000")
    with im.start(*words, *ONE, "--format", "json") as process:
        wait_until(lambda: notes.exists() and len(notes.read_text().splitlines()) > 2)
        process.send_signal(signal.SIGINT)
        found = json.loads(process.communicate()[0])
    assert process.returncode == 130 and found["summary"].startswith("Unconfirmed: b.onnx")
    assert not found["best"]["confirmed"] and found["best"]["ratio"] is None


def test_progress_names_the_leader_and_the_time_left(im_plain, field):
    shown = on_terminal(
        im_plain, *field(a="run sleep 3000", b="run sleep 300"), *ONE, "--budget", 2
    )
    assert "s left; b.onnx leads at" in shown


@pytest.mark.parametrize(
    "words, message",
    [
        (["--require", "p98_ms<=3"], "no figure 'p98_ms'"),
        (["--require", "p99_ms<=3MB"], "is no value of p99_ms"),
        (["--require", "top1>=70%"], "needs a data set"),
        (["--goal", "speed"], "latency, p99"),
        (["--vary", "iterations=1,2"], "cannot vary"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_runs(im, field, tmp_path, words, message):
    notes = tmp_path / "notes"
    assert message in im(*field(a=f"load note {notes}"), *words, status=2).stderr
    assert not notes.exists()


def test_on_a_phone_its_clusters_are_tried_and_energy_is_read(im_plain, rig, field):
    there, on = rig.enter(im_plain), ["--on", rig.phone1.on]
    words = field(a="run sleep 2000", b="run sleep 9000")
    space = [one["label"] for one in there.json(*words, *on, "--dry-run")["space"]]
    cores = ["cpus=big threads=4", "cpus=big threads=1", "threads=8", "cpus=7 threads=1"]
    assert {f"b.onnx {choice}" for choice in cores} <= set(space)
    words += [*on, *ONE, "--cpus", 0, "--goal", "energy", "--budget", 1]
    best = there.json(*words)["best"]
    assert name_of(best) == "a" and best["figure"] == best["result"]["energy_per_inference_mj"]
    rig.phone1.write("/sys/class/power_supply/battery/status", "Charging")
    assert "needs a reading of power" in there(*words, status=1).stderr
