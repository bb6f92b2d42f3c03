"""`bench --vary`: a sweep with no file."""

import models
import pytest
from harness import on_terminal

BRIEF = ("--iterations", 2, "--warmup", 1)


def test_each_combination_is_measured_and_named_in_one_table(im, tmp_path):
    model = models.relu(tmp_path / "m.onnx", ("n", 8))
    vary = ["--vary", "threads=1,2", "--vary", "batch=1,3"]
    table = im("bench", model, *vary, *BRIEF, "-o", "r.json").stdout.splitlines()
    assert [row.split()[:3] for row in table[1:5]] == [
        ["m", f"threads={threads}", f"batch={batch}"] for threads in (1, 2) for batch in (1, 3)
    ]
    assert len(im.json("report", "r.json")["rows"]) == 4


def test_a_narrow_terminal_keeps_the_values_that_vary(im, tmp_path):
    model = models.relu(tmp_path / "a_model_of_this_name.onnx")
    shown = on_terminal(im, "bench", model, "--vary", "threads=1,2", *BRIEF, env={"NO_COLOR": "1"})
    assert "a_model_of_this_name threads=2 " in shown
    assert "In every row: Runtime onnxruntime" in shown


def test_the_length_may_vary_and_a_gate_names_the_value(im, tmp_path):
    model = models.relu(tmp_path / "m.onnx")
    words = ["bench", model, "--vary", "iterations=2,5", "--require", "iterations>=4"]
    done = im(*words, status=3)
    assert "iterations=2: iterations>=4 does not hold" in done.stderr
    assert "Not met (m iterations=2): iterations>=4" in done.stdout


@pytest.mark.parametrize("vary", ["on=local,adb", "threads=1", "threads=1,x", "nothing=1,2"])
def test_a_wrong_axis_is_refused_before_anything_runs(im, vary):
    assert "--vary" in im("bench", "absent.onnx", "--vary", vary, status=2).stderr
