"""A result keeps its identity and its figures in every form, also those of the first release."""

import json
import shutil
import tempfile
from pathlib import Path

import experiments
import models
import numpy as np
import pytest
import released
import saved
from harness import BUILD, CACHE, Program, warning_codes
from hypothesis import given, settings
from hypothesis import strategies as st

FIGURES = ["median_ms", "mean_ms", "min_ms", "p90_ms", "p99_ms", "max_ms", "throughput_fps"]
FIGURES += ["load_ms", "peak_rss_bytes", "iterations"]
NAMES = st.text("abcXYZ09 _-.,;'\"=+@|é漢", min_size=1, max_size=8).map(lambda text: f"{text}x")
SETTINGS = st.fixed_dictionaries(
    {},
    optional={
        "threads": st.integers(1, 64),
        "precision": st.sampled_from(["f32", "f16"]),
        "dim": st.lists(st.sampled_from(["n=1000", "m=8", "k=1000000"]), min_size=1, unique=True),
        "shape": st.sampled_from([["x[1,8]"], ["x[1,8]", "y[2,3]"]]),
        "set": st.sampled_from([["A=b c"], ["A=1,5", "B=;"]]),
        "env": st.sampled_from([["OMP_NUM_THREADS=2"], ["MODE=***0a1b2c"]]),
        "cpus": st.sampled_from(["0", "0-3", "1,5"]),
        "rate": st.sampled_from([0.5, 30.0]),
        "seed": st.integers(1, 9),
    },
)


@settings(max_examples=15)
@given(
    model=NAMES.filter(lambda name: name == name.strip()),
    target=NAMES.filter(lambda name: name == name.strip()),
    ms=st.floats(1e-3, 1e5),
    cases=st.lists(SETTINGS, min_size=1, max_size=4, unique_by=lambda s: repr(identity(s))),
    forms=st.lists(st.sampled_from(["import csv", "report csv", "report json"]), max_size=3),
)
def test_saving_and_reading_back_keeps_identity_and_figures(model, target, ms, cases, forms):
    results = [saved.result(model, target, ms=ms * (1 + i), **case) for i, case in enumerate(cases)]
    for result in results:
        result["settings"]["effective"] = {}
        for process, round_ in enumerate(result["rounds"]):
            round_["process"] = process
    with tempfile.TemporaryDirectory() as folder:
        im = Program(BUILD, folder, CACHE / "home")
        (Path(folder) / "0.json").write_text(json.dumps(results))
        files = ["0.json"]
        for number, (command, extension) in enumerate(map(str.split, forms), 1):
            files.append(f"{number}.{extension}")
            im(command, files[-2], "-o", files[-1])
        expected, found = (im.json("diff", "0.json", file) for file in (files[0], files[-1]))
        rows = [im.json("report", file)["rows"] for file in (files[0], files[-1])]
    assert (len(found["cases"]), found["new"], found["missing"]) == (len(cases), [], [])
    for ours, theirs in paired(found["cases"], expected["cases"], "baseline_ms"):
        assert (ours["settings"], ours["current_processes"]) == (theirs["settings"], 5)
        assert ours["interval"] == pytest.approx(theirs["interval"], rel=1e-5)
    for before, after in paired(*rows, "median_ms"):
        assert [after[key] for key in FIGURES] == pytest.approx([before[key] for key in FIGURES])


def paired(first, second, key):
    return zip(*(sorted(rows, key=lambda row: row[key]) for rows in (first, second)), strict=True)


def identity(case):
    return sorted((key, sorted(v) if isinstance(v, list) else v) for key, v in case.items())


@pytest.mark.parametrize("form", ["json", "csv"])
def test_equal_cases_match_and_unequal_ones_do_not(im_plain, tmp_path, form):
    models.relu(tmp_path / "m.onnx", (1, "n"))
    for name, value in {"x.npy": 1, "copy.npy": 1, "other.npy": 2}.items():
        np.save(tmp_path / name, np.full((1, 8), value, np.float32))

    def bench(name, *words):
        im_plain("bench", "m.onnx", "--iterations", 3, *words, "-o", f"{name}.{form}")
        return f"{name}.{form}"

    def match(a, b):
        return "no case in common" not in im_plain("diff", a, b, status=None).stderr

    plain, fed = bench("plain", "--dim", "n=8"), bench("fed", "--input", "x.npy")
    assert match(plain, bench("defaults", "--dim", "n=8", "--threads", 0, "--seed", 0))
    assert not match(plain, bench("larger", "--dim", "n=8000"))
    assert match(fed, bench("moved", "--input", "copy.npy"))
    shutil.copy(tmp_path / "other.npy", tmp_path / "x.npy")
    assert not match(fed, bench("changed", "--input", "x.npy"))


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    elif value is not None:
        yield path, value


@pytest.mark.parametrize("name", ["plain", "reloaded", "options", "weights", "profile"])
def test_a_result_of_the_first_release_opens_whole(im, name):
    path = released.FOLDER / f"{name}.json"
    opened = im.json("import", path)
    found = dict(leaves(opened[0] if isinstance(opened, list) else opened))
    for key, value in leaves(json.loads(path.read_text())):
        assert found.get(key) == (pytest.approx(value) if isinstance(value, float) else value), key


def test_a_comparison_of_the_first_release_keeps_its_verdict(im, tmp_path):
    for name in ("compare", "diff"):
        path = released.FOLDER / f"{name}.json"
        im("report", path, "-o", "page.html")
        document = json.loads(path.read_text())
        for case in document.get("candidates") or document["cases"]:
            assert case["verdict"] in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("name", released.BENCHED)
def test_a_result_of_the_first_release_matches_a_new_one(im_plain, tmp_path, name):
    released.write_inputs(tmp_path)
    im_plain("bench", *released.BENCHED[name], "-o", "new.json", "-o", "new.csv")
    for new in ("new.json", "new.csv"):
        document = im_plain.json("diff", released.FOLDER / name, new)
        assert (len(document["cases"]), document["new"], document["missing"]) == (1, [], [])
        assert document["cases"][0]["ratio"] > 0


def test_an_experiment_of_the_first_release_opens_whole_and_matches_a_new_one(im_plain, tmp_path):
    released.write_inputs(tmp_path)
    old = shutil.copytree(released.FOLDER, tmp_path / "old")
    stored = experiments.query(old / "results.db", "select count(*) from results")[0][0]
    rows = im_plain.json("report", old / "results.db", "--each-repeat")["rows"]
    records = json.loads((old / "records.json").read_text())
    assert len(rows) == stored == 12 and sum(record["repeats"] for record in records) == 12
    im_plain("all", *experiments.CONFIG)
    for before in ("results.db", "records.json", "records.csv"):
        for after in (experiments.STORE, "records.csv"):
            document = im_plain.json("diff", old / before, after)
            assert (len(document["cases"]), document["new"], document["missing"]) == (4, [], [])
            assert all("single_process" not in warning_codes(case) for case in document["cases"])
