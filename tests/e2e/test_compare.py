"""Live comparisons. Differences are large and scripted, so that they hold on a loaded machine."""

import itertools
import json
import signal

import models
import numpy as np
import pytest
import scripted
from harness import warning_codes
from models import node, port
from rigs import wait_until

BRIEF = ["--budget", "1ms", "--rounds", 2, "--iterations", 3, "--threads", 1]
# Strict enough that chance never fails a test.
SURE = ["--confidence", "99.9%", "--rounds", 4]


@pytest.fixture
def race(im_plain, tmp_path):
    """Compares models that follow these scripts."""

    def run(scripts, *words, status=0):
        paths = [
            scripted.model(tmp_path / f"{'abcdefgh'[i]}.onnx", s) for i, s in enumerate(scripts)
        ]
        runtime = ["--runtime", scripted.runtime(tmp_path)]
        done = im_plain("compare", *paths, *runtime, "-o", "out.json", *words, status=status)
        done.document = json.loads((tmp_path / "out.json").read_text())
        done.candidates = done.document["candidates"]
        return done

    return run


def test_a_model_is_not_called_different_from_itself_but_twice_the_work_trips_the_gate(
    im_plain, tmp_path
):
    once, twice = (models.chain(tmp_path / f"{n}.onnx", n) for n in (10, 20))
    quick = ["--threads", 1, "--rounds", 4, "--iterations", 3]
    found = [im_plain.json("compare", once, once, *quick, "--budget", "1ms") for _ in range(20)]
    verdicts = [document["candidates"][0]["verdict"] for document in found]
    # At 1 in 20, six or more come once in 3,000 runs.
    assert verdicts.count("same") + verdicts.count("inconclusive") >= 15

    done = im_plain("compare", once, twice, *quick, "--fail-if-slower", "3%", status=3)
    assert done.stdout.startswith("20.onnx is slower than 10.onnx: it takes ")
    assert (
        "(95% interval " in done.stdout.splitlines()[0] and "Slower by more than 3%" in done.stdout
    )


def test_fresh_processes_take_turns_and_swap_who_goes_first(race, tmp_path):
    note = f"run note {tmp_path / 'notes'}"
    first = f"{note}; run note {tmp_path / 'first'}"
    race([first, note], "--budget", "1ms", "--rounds", 4, "--iterations", 3)
    pids = [line.split()[0] for line in (tmp_path / "notes").read_text().splitlines()]
    spells = [pid for pid, _ in itertools.groupby(pids)]
    # A warm-up and four turns each, in two pairs.
    a, b, c, d = dict.fromkeys(spells)
    assert spells == [a, b] * 5 + [c, d] * 5
    assert [(tmp_path / "first").read_text().split().count(pid) > 0 for pid in (a, b, c, d)] in (
        [True, False, False, True],
        [False, True, True, False],
    )


def test_candidates_are_ranked_and_one_that_fails_is_left_out(race):
    scripts = [f"run sleep {us}" for us in (2000, 6000, 200, 2000)]
    done = race([*scripts, "run@5 crash", "load fail no"], *SURE, "--tolerance", "40%", status=1)
    assert [c["verdict"] for c in done.candidates] == ["slower", "faster", "same", None, None]
    assert [c["rank"] for c in done.candidates] == [4, 1, 2, None, None]
    assert done.document["baseline_rank"] == 2
    assert [c["result"]["status"] for c in done.candidates[2:]] == ["ok", "failed", "failed"]
    assert "SIGSEGV" in done.candidates[3]["error"] and "SIGSEGV" in done.stderr
    assert done.stdout.startswith(
        "5 candidates against a.onnx: 1 slower, 1 faster, 1 same, 2 not compared; at best, c.onnx"
    )
    for candidate in done.candidates[:3]:
        low, high = candidate["interval"]
        assert low <= candidate["ratio"] <= high


def test_without_a_baseline_there_is_no_verdict(race):
    done = race(["run@5 crash", ""], status=1)
    assert done.candidates[0]["verdict"] is None and "The baseline, a.onnx, failed" in done.stdout


def test_a_cause_and_its_advice_stay_two_sentences(im_new, tmp_path):
    model = models.relu(tmp_path / "m.onnx")
    done = im_new("compare", model, model, "--runtime", "openvino@1999", status=1)
    assert "is not installed. Install it with" in done.stdout


def test_a_missing_model_costs_only_its_own_verdict(im, tmp_path):
    model = models.relu(tmp_path / "m.onnx")
    missing, present = im.json("compare", model, "absent.onnx", model, *BRIEF, status=1)[
        "candidates"
    ]
    assert (
        "absent.onnx" in missing["error"]
        and present["verdict"]
        and present["label"] == "m.onnx (2)"
    )


def test_when_the_budget_ends_first_it_says_how_long_an_answer_needs(race):
    strict = ["--confidence", "99.99%", "--tolerance", "0.01%", "--fail-if-slower", "0%"]
    done = race(["run sleep 500"] * 2, "--budget", "1ms", *strict, status=4)
    (candidate,) = done.candidates
    assert (candidate["verdict"], candidate["gate"]) == ("inconclusive", "undecided")
    assert candidate["pairs"] == 2 and candidate["time_needed_s"] > done.document["duration_s"]
    assert "needs a --budget of about" in done.stdout


def test_a_change_only_in_the_tail_is_slower(race):
    scripts = ["run sleep 100", "run sleep 100; run%12 sleep 40000"]
    done = race(scripts, "--rounds", 2, "--iterations", 12, "--tolerance", "100%")
    (candidate,) = done.candidates
    assert candidate["verdict"] == candidate["tail"]["verdict"] == "slower"
    assert candidate["ratio"] < 2 and "tail" in done.stdout.splitlines()[0]


def test_several_in_flight_are_compared_on_throughput(race):
    done = race(["run sleep 3000"], "--vary", "requests=1,4", "--rounds", 2)
    (candidate,) = done.candidates
    assert (candidate["metric"], candidate["verdict"]) == ("throughput", "faster")
    assert "Items/s" in done.stdout


def test_reload_keeps_one_process_at_a_time(race, tmp_path):
    note = f"run note {tmp_path / 'notes'}"
    race([note, note], *BRIEF, "--reload")
    pids = [line.split()[0] for line in (tmp_path / "notes").read_text().splitlines()]
    spells = [pid for pid, _ in itertools.groupby(pids)]
    assert len(spells) == len(set(spells)) >= 8


def test_vary_crosses_its_values(im_plain, tmp_path):
    words = ["--vary", "shape=[1,8],[2,8]", "--vary", "env=OMP_MODE=a\\,b,c", *BRIEF]
    document = im_plain.json("compare", models.relu(tmp_path / "m.onnx", ("n", 8)), *words)
    assert [document["baseline_label"]] + [c["label"] for c in document["candidates"]] == [
        f"shape={shape} env=OMP_MODE={mode}"
        for shape in ("[1,8]", "[2,8]")
        for mode in ("a,b", "c")
    ]
    last = document["candidates"][-1]
    assert last["result"]["inputs"][0]["shape"] == [2, 8] and "batch_differs" in warning_codes(last)


def test_runtimes_and_builds_of_one_are_compared(im_plain, tmp_path):
    words = ["--vary", "runtime=onnxruntime,onnxruntime@1.20,openvino", "--precision", "f32"]
    document = im_plain.json("compare", models.chain(tmp_path / "m.onnx", 2), *words, *BRIEF)
    older, other = document["candidates"]
    assert older["result"]["runtime"]["version"].startswith("1.20")
    assert other["result"]["runtime"]["name"] == "openvino"
    assert other["outputs"]["max_abs_diff"] < 1e-4 and other["outputs"]["cosine"] > 0.99999
    assert other["result"]["load_ms"] > 0 and other["result"]["peak_rss_bytes"] > 0


def test_other_effective_threads_are_pointed_out(im_plain, tmp_path):
    done = im_plain("compare", models.relu(tmp_path / "m.onnx"), *BRIEF, "--vary", "threads=1,2")
    assert "The effective thread count is 2; the baseline's is 1." in done.stdout


def scaled(path, factors, names=("x", "y")):
    x, y = names
    weights = {"factors": np.array(factors, np.float32)}
    shape = [1, len(factors)]
    multiply = node("Mul", [x, "factors"], [y], "scale")
    return models.save(path, [multiply], [port(x, shape)], [port(y, shape)], weights)


def test_outputs_are_compared_on_the_same_inputs(im, tmp_path):
    paths = [
        scaled(tmp_path / "a.onnx", [1, 2, 3]),
        scaled(tmp_path / "renamed.onnx", [1, 2, 3], ("image", "scores")),
        scaled(tmp_path / "nan.onnx", [1, np.nan, 3]),
        scaled(tmp_path / "longer.onnx", [1, 2, 3, 4]),
    ]
    done = im("compare", *paths, *BRIEF, "-o", "out.json")
    candidates = json.loads((tmp_path / "out.json").read_text())["candidates"]
    renamed, nan, longer = (candidate["outputs"] for candidate in candidates)
    assert (renamed["status"], renamed["max_abs_diff"], renamed["cosine"]) == ("identical", 0, 1)
    assert (nan["status"], nan["baseline_nan"], nan["candidate_nan"]) == ("different", 0, 1)
    assert (longer["status"], longer["max_abs_diff"]) == ("not_possible", None)
    assert candidates[2]["ratio"] > 0 and "have different inputs" in done.stdout
    assert "does not measure accuracy" in done.stdout


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        ("--max-abs-diff=2 --min-cosine=0.7 --min-top1=0%", 0),
        ("--max-abs-diff=1.9 --min-cosine=0.7 --min-top1=0%", 3),
        ("--min-cosine=0.7 --min-top1=0%", 0),
        ("--min-cosine=0.72 --min-top1=0%", 3),
        ("--max-abs-diff=2", 3),
        ("--min-cosine=0.7", 3),
        ("--min-top1=100%", 3),
    ],
)
def test_the_output_gate(im_plain, tmp_path, limit, status):
    paths = scaled(tmp_path / "a.onnx", [1, 2, 3]), scaled(tmp_path / "b.onnx", [3, 2, 1])
    words = [*BRIEF, "--fill", "x=1", *limit.split()]
    document = im_plain.json("compare", *paths, *words, status=status)
    outputs = document["candidates"][0]["outputs"]
    assert (outputs["max_abs_diff"], outputs["top1_agreement"]) == (2, 0)
    assert outputs["cosine"] == pytest.approx(10 / 14)
    accepted = "--min-cosine=0.7 " in limit and "--min-top1=0%" in limit
    assert ("its outputs differ" in document["summary"]) == (not accepted)


def test_outputs_without_a_match_do_not_pass_the_gate(im, tmp_path):
    flat = [node("ReduceMax", ["x"], ["y"], "max")]
    other = models.save(tmp_path / "b.onnx", flat, [port("x", [1, 8])], [port("y", [1, 1])])
    done = im(
        "compare", models.relu(tmp_path / "a.onnx"), other, *BRIEF, "--min-cosine=0", status=3
    )
    assert "for output 'y', the shapes differ" in done.stdout


def test_layers_that_were_added_or_removed(im, im_plain, tmp_path):
    short, long = (models.chain(tmp_path / f"{n}.onnx", n) for n in (2, 3))
    quick = [*BRIEF, "--layers", "--format", "markdown", "-o", "out.json", "-o", "out.html"]
    for program, paths, status in [
        (im, (short, long), "added"),
        (im_plain, (long, short), "removed"),
    ]:
        text = program("compare", *paths, *quick).stdout
        (candidate,) = json.loads((tmp_path / "out.json").read_text())["candidates"]
        rows = {layer["name"]: layer for layer in candidate["layers"]}
        assert (rows["conv2"]["status"], rows["conv2"][status]) == (status, ["conv2", "relu2"])
        assert (rows["conv0"]["status"], rows["conv0"]["layers"]) == ("matched", ["conv0", "relu0"])
        change_ms = candidate["baseline_ms"] * (candidate["ratio"] - 1)
        assert sum(row["change_ms"] for row in rows.values()) == pytest.approx(change_ms)
        assert "| conv2 +1 |" in text and "conv2" in (tmp_path / "out.html").read_text()


def test_only_the_layer_that_changed_stands_out(im_plain, tmp_path):
    def model(name, kernel):
        sizes = [1, kernel, 1]
        weights = {f"w{i}": np.full((32, 32, k, k), 0.01, np.float32) for i, k in enumerate(sizes)}
        nodes = [
            node("Conv", [f"x{i}", f"w{i}"], [f"x{i + 1}"], f"conv{i}", pads=[k // 2] * 4)
            for i, k in enumerate(sizes)
        ]
        shape = [1, 32, 24, 24]
        return models.save(
            tmp_path / name, nodes, [port("x0", shape)], [port("x3", shape)], weights
        )

    words = ["--layers", "--threads", 1, "--rounds", 8, "--iterations", 5, "--fail-if-slower", 50]
    document = im_plain.json("compare", model("a.onnx", 1), model("b.onnx", 9), *words, status=3)
    first, *others = document["candidates"][0]["layers"]
    assert (first["name"], first["verdict"]) == ("conv1", "slower") and first["interval"][0] > 2
    assert all(abs(row["change_ms"]) < first["change_ms"] / 4 for row in others)


def test_layers_line_up_across_runtimes_and_fusions(im_plain, tmp_path):
    words = ["--layers", *BRIEF, "--vary", "runtime=onnxruntime,openvino"]
    (candidate,) = im_plain.json("compare", models.chain(tmp_path / "m.onnx", 2), *words)[
        "candidates"
    ]
    rows = [row for row in candidate["layers"] if row["layers"]]
    assert sorted(row["layers"] for row in rows) == [["conv0", "relu0"], ["conv1", "relu1"]]
    for row in rows:
        assert (
            row["status"] == "kernel_changed" and row["baseline_kernel"] != row["candidate_kernel"]
        )
        assert row["baseline_ms"] > 0 and row["candidate_ms"] > 0


def test_a_runtime_without_a_profiler_still_gets_its_verdict(race):
    done = race(["", ""], *BRIEF, "--layers")
    assert done.candidates[0]["verdict"] and done.candidates[0]["layers"] is None
    assert "not_profiled" in warning_codes(done.document["baseline"])


def test_slow_loads_run_side_by_side_and_one_that_fails_costs_only_its_side(im, tmp_path):
    notes, mark = tmp_path / "notes", tmp_path / "mark"
    slow = f"load note {notes}; load sleep 300000; load note {notes}"
    paths = [scripted.model(tmp_path / f"{n}.onnx", slow) for n in "ab"]
    words = ["compare", *paths, "--runtime", scripted.runtime(tmp_path), "--budget", 0.01]

    def overlaps(*more):
        notes.unlink(missing_ok=True)
        assert im.json(*words, *more)["candidates"][0]["pairs"] == 2
        processes = [line.split()[0] for line in notes.read_text().splitlines()]
        return [a != b for a, b in zip(processes[::2], processes[1::2], strict=True)]

    assert overlaps() == [False, False, True, True]
    assert not any(overlaps("--require", "load_ms<=100000", "--allow-undecided"))
    scripted.model(paths[1], f"load sleep 100000; load again {mark} fail not twice")
    failed = im.json(*words, status=1)
    assert "not twice" in failed["candidates"][0]["error"] and not failed["baseline"]["error"]


def test_an_interrupt_keeps_the_evidence_so_far(im, tmp_path):
    notes = tmp_path / "notes"
    model = scripted.model(tmp_path / "m.onnx", f"load note {notes}; run sleep 1000")
    words = ["--runtime", scripted.runtime(tmp_path), "--tolerance", 0, "--confidence", 99.99]
    with im.start("compare", model, model, *words, "--format", "json") as process:
        wait_until(lambda: notes.exists() and len(notes.read_text().splitlines()) > 4)
        process.send_signal(signal.SIGINT)
        (candidate,) = json.loads(process.communicate()[0])["candidates"]
    assert process.returncode == 130 and candidate["pairs"] >= 2 and candidate["ratio"] > 0


def test_on_a_phone_and_a_board(im_plain, rig, tmp_path):
    paths = [scripted.model(tmp_path / f"{us}.onnx", f"run sleep {us}") for us in (3000, 300)]
    words = ["--runtime", scripted.runtime(tmp_path), "--rounds", 2, "--iterations", 3]
    for machine in (rig.phone1, rig.board1):
        document = rig.enter(im_plain).json("compare", *paths, *words, "--on", machine.on)
        (candidate,) = document["candidates"]
        assert (candidate["verdict"], candidate["outputs"]["status"]) == ("faster", "identical")


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("", "name a second model"),
        ("--vary threads=1", "two or more values"),
        ("--vary threads=1,", "two or more values"),
        ("--vary threads=1,many", "many"),
        ("--vary colour=red,blue", "such as threads=1,2"),
        ("--vary on=local,local", "infermeter diff"),
        ("--vary seed=1,2,3,4,5,6,7,8,9 --vary batch=1,2,3,4,5,6,7,8", "at most 64"),
        ("m.onnx --fail-if-slower soon", "--fail-if-slower"),
    ],
)
def test_wrong_usage(im, words, advice):
    assert advice in im("compare", "m.onnx", *words.split(), status=2).stderr
