"""import infermeter, on the sanitized program."""

import collections
import html
import json
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import decoder_models
import evaluation
import models
import numpy as np
import pytest
import scripted
import tiny_llama
from harness import CACHE, ROOT
from onnx import TensorProto

import infermeter

BRIEF = {"iterations": 2, "warmup": 0, "threads": 1}


@pytest.fixture(autouse=True)
def surroundings(im, monkeypatch):
    im.env |= {"INFERMETER_PROGRAM": str(im.path), "PYTHONPATH": str(ROOT / "python")}
    monkeypatch.setattr(os, "environ", im.env)
    monkeypatch.setattr("tempfile.tempdir", im.env["TMPDIR"])
    monkeypatch.chdir(im.folder)
    models.relu(im.folder / "m.onnx")


def embedding(path):
    ids = models.port("input_ids", [1, "length"], TensorProto.INT64)
    nodes = [models.node("Gather", ["table", "input_ids"], ["y"])]
    table = {"table": np.eye(10, dtype=np.float32)}
    return models.save(path, nodes, [ids], [models.port("y", [1, "length", 10])], table)


def test_a_result_is_its_json_document_with_attributes(im):
    result = infermeter.bench(Path("m.onnx"), **BRIEF, seed=None, output="r.json")
    assert result == json.loads(Path("r.json").read_text()) == pickle.loads(pickle.dumps(result))
    assert result.latency_ms.median == result["latency_ms"]["median"] > 0
    assert result.inputs[0].shape == [1, 8] and result.iterations == 2
    assert (result.gate, result.passed) == (None, False)
    assert "Latency" in str(result) and "latency_ms" in dir(result)
    assert result.to_pandas()["latency_ms.median"].tolist() == [result.latency_ms.median]
    with pytest.raises(AttributeError, match="latency_ms"):
        _ = result.latency
    assert list(Path(im.env["TMPDIR"]).glob("infermeter-*/result.*")) == []


def test_several_models_and_saved_results():
    models.relu(Path("-<b>.onnx"))
    results = infermeter.bench("m.onnx", "-<b>.onnx", **BRIEF, output=["r.json", "r.csv"])
    assert results.to_pandas()["model.name"].tolist() == ["m", "-<b>"]
    loaded = infermeter.load("r.json")
    assert loaded == results and loaded[1].model.name == "-<b>"
    for shown in results._repr_html_(), loaded._repr_html_():
        page = html.unescape(shown.split('"')[3])
        assert shown.startswith("<iframe sandbox") and "-&#60;b&#62;" in page and "-<b>" not in page
        assert '<base href="about:srcdoc">' in page
    assert infermeter.load("r.csv").to_pandas()["median_ms"].count() == 2
    assert [row.model for row in infermeter.load("r.json", filter="model=m").rows] == ["m"]
    Path("new.json").write_text(json.dumps(results[0] | {"format_version": 99}))
    with pytest.raises(infermeter.Error, match="newer release"):
        infermeter.load("new.json")


def test_values_are_spelled_as_their_rows_of_the_option_table_say():
    models.relu(Path("open.onnx"), ["n", 4])
    result = infermeter.bench(
        "open.onnx",
        shape={"x": [(2, 4), (3, 4)]},
        fill={"x": 0.5},
        set={"session.intra_op.allow_spinning": 0},
        cpus=sorted(os.sched_getaffinity(0))[:1],
        pin=False,
        keep_disturbed=True,
        niter=np.int64(2),
    )
    asked = result.settings.requested
    assert [shape.inputs[0].shape for shape in result.by_shape] == [[2, 4], [3, 4]]
    assert (asked.pin, asked.keep_disturbed, asked.fill) == ("no", True, ["x=0.5"])
    assert infermeter.graph("open.onnx", shape=(5, 4)).outputs[0].shape == [5, 4]


def test_the_options_are_the_programs(im):
    flags = im("__complete", "profile", "--").stdout.split()
    assert {flag[2:].replace("-", "_") for flag in flags} <= set(infermeter.options("profile"))
    assert infermeter.options("profile")["by"].choices[:2] == ["layer", "stage"]


def test_arrays_give_the_same_outputs_as_their_file(im):
    values = np.arange(-4, 4, dtype=np.float32).reshape(1, 8)
    np.save("x.npy", values)
    expected = im.json("bench", "m.onnx", "--input", "x.npy", "-niter", 1)["output_fingerprint"]
    for given in [values, {"x": values}, values.tolist(), {"x": Path("x.npy")}]:
        assert infermeter.bench("m.onnx", input=given, **BRIEF).output_fingerprint == expected
    assert infermeter.bench("m.onnx", input=-values, **BRIEF).output_fingerprint != expected


def test_a_tokenizers_output_goes_straight_in():
    def tokenize(length):
        return collections.UserDict(input_ids=list(range(length)), token_type_ids=[0] * length)

    unpadded = {name: [tokenize(length)[name] for length in [3, 5, 7]] for name in tokenize(1)}
    for given in map(tokenize, [3, 5, 7]), unpadded:
        result = infermeter.bench(embedding("e.onnx"), input=given, **BRIEF)
        assert [shape.inputs[0].shape for shape in result.by_shape] == [[1, 3], [1, 5], [1, 7]]


def test_evaluate_takes_samples_and_labels_as_python_holds_them(im, monkeypatch):
    (folder := im.folder / "a,b=c d").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    x, y = evaluation.samples(im.folder, 20)
    expected = np.mean((x @ evaluation.weights()).argmax(1) == y)
    names = [f"{word}, or so" for word in "gfedcba"]
    named = {"labels": [names[label] for label in y]}
    for options in [
        {"input": x, "labels": y},
        {"input": ({"x": row, "text": "unused"} for row in x), "labels": iter(y.tolist())},
        {"input": np.array_split(x, 3), "class_names": names} | named,
        {"input": {"x": x}, "class_names": dict(reversed(list(enumerate(names))))} | named,
    ]:
        result = infermeter.evaluate(evaluation.classifier("c.onnx"), threads=1, **options)
        assert result.to_pandas()["accuracy.top1"].tolist() == [pytest.approx(expected)]
    assert expected < 1


def test_a_language_model_takes_token_ids():
    made, ids = tiny_llama.weights(), [5, 9, 2, 7]
    model = decoder_models.optimum(Path("llama"), made)
    for tokens in ids, {"input_ids": [ids], "attention_mask": [[1] * 4]}:
        result = infermeter.bench(model, tokens=tokens, new_tokens=3, **BRIEF)
        assert result.generation.tokens == list(tiny_llama.greedy(made, ids, 3))


def test_vary_gives_a_list_whose_results_have_their_own_gates():
    models.relu(Path("open.onnx"), ["n", 4, 64, 64])
    options = {"require": "macs<=1G", **BRIEF}
    results = infermeter.bench("open.onnx", vary={"batch": [1, 2]}, **options)
    assert results.to_pandas()["settings.requested.batch"].tolist() == [1, 2]
    assert [result.gate for result in results] == ["passed"] * 2
    assert [result.batch for result in infermeter.bench(["open.onnx"], **options)] == [1]


def test_tune_tables_all_that_it_tried():
    fixed = {"graph_optimization_level": "all", "enable_cpu_mem_arena": False}
    options = {"vary": {"threads": [1, 2]}, "set": fixed, "require": "memory<=1kB"}
    planned = infermeter.tune("m.onnx", dry_run=True, **options).to_pandas()
    tuned = infermeter.tune("m.onnx", output="t.json", **options)
    assert (tuned.gate, tuned.best) == ("tripped", None)
    assert len(tuned.to_pandas()) == len(tuned.frontier + tuned.rejected) > 1
    assert set(tuned.to_pandas()["label"]) <= set(planned["label"])
    assert str(infermeter.load("t.json")) == tuned.summary


def test_profile_graph_and_compare():
    models.chain(Path("c.onnx"), 2)
    graph = infermeter.graph("c.onnx")
    assert graph.to_pandas()["op"].tolist() == ["Conv", "Relu"] * 2
    assert graph._repr_html_().startswith("<pre>")
    profile = infermeter.profile("c.onnx", **BRIEF)
    assert "conv1" in profile.to_pandas()["name"].tolist()
    assert len(profile.to_pandas("stages")) == len(profile.stages)
    compared = infermeter.compare("c.onnx", vary={"threads": [1, 2]}, budget=0.01, min_cosine=0.99)
    assert compared.to_pandas()["label"].tolist() == ["threads=2"] and compared.passed


@pytest.mark.parametrize(
    ("rule", "gate"),
    [("memory<=100GB", "passed"), ("memory<=1kB", "tripped"), ("energy<=1", "undecided")],
)
def test_a_gate_is_a_value(rule, gate):
    result = infermeter.bench("m.onnx", **BRIEF, require=[rule], output="r.json")
    assert (result.gate, result.passed) == (gate, gate == "passed")
    assert gate == "passed" or infermeter.load("r.json").gate == gate


def test_a_failure_has_the_programs_message_and_what_was_measured(im):
    said = im("bench", "absent.onnx", status=1).stderr
    with pytest.raises(infermeter.Error) as caught:
        infermeter.bench("m.onnx", "absent.onnx", **BRIEF)
    assert f"infermeter: {caught.value}\n" == said and caught.value.status == 1
    assert [result.status for result in caught.value.result] == ["ok", "failed"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treads": 1}, "Did you mean --threads"),
        ({"threads": "many"}, "--threads"),
        ({"input": []}, "input: there are no samples"),
        ({"input": {}}, "input: there are no samples"),
        ({"input": {"x": [[1], [2, 3]], "y": [1]}}, "each name needs as many"),
        ({"input": [{"x": [1]}, {"x": None}]}, "input: sample 1: 'x': "),
        ({"class_names": ["a\nb"]}, "line break"),
        ({"class_names": {1: "a"}}, "not numbered from 0"),
        ({"input": object()}, "no array"),
        ({"device": "CPU\0--help"}, "zero byte"),
        ({"min_top1": 0.9}, "'0.9%' or '90%'"),
    ],
)
def test_wrong_arguments(options, message):
    with pytest.raises(infermeter.UsageError, match=message):
        infermeter.evaluate("m.onnx", "m.onnx", **options)


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(word) for path in lists for word in path.read_text().split()]
    return children + [below for child in children for below in descendants(child)]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("how", ["terminal", "notebook", "killed"])
def test_an_interrupted_call_leaves_no_process_and_shows_no_secret(im, how):
    note = im.folder / "note"
    scripted.model("m.onnx", f"run@0 note {note}; run sleep 1000")
    options = {"runtime": str(scripted.runtime(im.folder)), "time": 100, "env": {"KEY": "made-up"}}
    Path("job.py").write_text(f"import infermeter\ninfermeter.bench('m.onnx', **{options})")
    job = subprocess.Popen(
        [sys.executable, "job.py"], env=im.env, stderr=subprocess.PIPE, start_new_session=True
    )
    while not (note.exists() and note.read_text()):
        assert job.poll() is None, job.stderr.read()
        time.sleep(0.01)
    family = descendants(job.pid)
    assert int(note.read_text().split()[0]) in family
    assert not any("made-up" in Path(f"/proc/{pid}/cmdline").read_text() for pid in family)
    send = os.killpg if how == "terminal" else os.kill
    send(job.pid, signal.SIGKILL if how == "killed" else signal.SIGINT)
    assert (b"KeyboardInterrupt" in job.communicate()[1]) == (how != "killed")
    deadline = time.monotonic() + (30 if how == "killed" else 0)
    while any(map(is_running, family)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_commands_find_the_runtimes_of_an_environment_that_is_not_active(im):
    im.env["INFERMETER_HOME"] = str(im.folder / "empty")
    command = [sys.executable, "-m", "infermeter", "runtimes", "--format", "json"]
    listed = json.loads(subprocess.run(command, env=im.env, capture_output=True).stdout)
    assert any(Path(row["library"]).is_relative_to(CACHE / "venv") for row in listed["runtimes"])
    command = [sys.executable, "-c", "from infermeter._program import *; vpu_profile()", "-h"]
    assert b"-iterations" in subprocess.run(command, env=im.env, capture_output=True).stdout
