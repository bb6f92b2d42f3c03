"""An experiment with a data set, whose figures of quality are metrics like any other."""

import evaluation
import experiments
import numpy as np
import pytest
from evaluation import classifier, cosines, weights
from experiments import CONFIG, STORE

DATASET = {"input": "x.npy", "labels": "y.npy"}


def write(folder, dataset=DATASET, **sections):
    classifier(folder / "exact.onnx")
    classifier(folder / "rough.onnx", 0.6)
    experiments.write(folder, models=["exact.onnx", "rough.onnx"], dataset=dataset, **sections)
    return evaluation.samples(folder, 100)


def test_quality_is_stored_filtered_and_gated(im, im_plain, tmp_path):
    x, y = write(
        tmp_path, run={"repeats": 2}, report={"require": ["top1>=10%", "mean_cosine>=0.5"]}
    )
    exact, rough = x @ weights(), x @ weights(0.6)
    im("all", *CONFIG)
    first, second = experiments.records(tmp_path)
    assert (first["top1"], first["mean_cosine"]) == ((exact.argmax(1) == y).mean(), 1)
    expected = {
        "evaluated_samples": 100,
        "top1": (rough.argmax(1) == y).mean(),
        "top1_loss": first["top1"] - (rough.argmax(1) == y).mean(),
        "top1_agreement": (rough.argmax(1) == exact.argmax(1)).mean(),
        "mean_cosine": cosines(exact, rough).mean(),
    }
    for record in (second, experiments.rows(tmp_path)[1]):
        assert {key: float(record[key]) for key in expected} == pytest.approx(expected, rel=1e-5)
    stored = experiments.query(tmp_path / STORE, "select min(top1) from cases")
    assert stored == [(expected["top1"],)]
    for source in (STORE, "out/r.csv"):
        kept = im_plain.json("report", source, "--filter", "top1_agreement>=99%")["rows"]
        assert [row["model"] for row in kept] == ["exact"]
        done = im_plain("report", source, "--require", "top1_agreement>=99%", status=3)
        assert "rough" in done.stderr and "exact" not in done.stderr


def test_resuming_measures_again_when_the_last_labels_changed(im_plain, tmp_path):
    x, _ = write(tmp_path, DATASET | {"reference": "rough"})
    im_plain("all", *CONFIG)
    before = [record["result_id"] for record in experiments.records(tmp_path)]
    im_plain("all", *CONFIG, "--resume")
    assert [record["result_id"] for record in experiments.records(tmp_path)] == before
    np.save(tmp_path / "y.npy", (x @ weights()).argmax(1))
    im_plain("all", *CONFIG, "--resume")
    exact, rough = experiments.records(tmp_path)
    assert exact["top1"] == rough["mean_cosine"] == 1 and exact["top1_loss"] < 0


def test_a_bad_data_set_is_an_error(im_plain, tmp_path):
    write(tmp_path)
    np.save(tmp_path / "y.npy", np.zeros(99))
    assert "y.npy has 99 labels" in im_plain("run", *CONFIG, status=1).stderr
    write(tmp_path, DATASET | {"reference": "exakt"})
    assert "no model has the name 'exakt'" in im_plain("plan", *CONFIG, status=2).stderr
    experiments.write(tmp_path, models=["exact.onnx"], report={"require": ["top1>=70%"]})
    assert "needs a dataset" in im_plain("plan", *CONFIG, status=2).stderr
