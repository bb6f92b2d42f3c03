"""`evaluate`: its figures against NumPy's and SciPy's, its gates and its files."""

import csv
import json
import signal
import time

import evaluation
import lite_models
import models
import numpy as np
import openpyxl
import pytest
import scripted
from evaluation import ONE, classifier, cosines, scaled, weights
from harness import on_terminal, warning_codes
from models import node, port
from onnx import TensorProto
from PIL import Image
from scipy import stats

PAIR = ("evaluate", "a.onnx", "b.onnx", *ONE)
DATA = ("--input", "x.npy")
LABELLED = (*DATA, "--labels", "y.npy")


@pytest.fixture
def data(tmp_path):
    classifier(tmp_path / "a.onnx")
    classifier(tmp_path / "b.onnx", 0.6)
    return evaluation.samples(tmp_path)


def outputs_of(im, *words, **options):
    return im.json(*words, **options)["models"][1]["outputs"]


def test_the_figures_are_those_of_numpy_and_scipy_in_every_format(im, data, tmp_path):
    x, y = data
    files = [word for end in ("json", "csv", "md", "xlsx") for word in ("-o", f"r.{end}")]
    text = im(*PAIR, *LABELLED, *files, "--save-outputs", "out").stdout
    document = json.loads((tmp_path / "r.json").read_text())
    a, b = (np.load(tmp_path / f"out/{name}.onnx.y.npy") for name in "ab")
    np.testing.assert_allclose(b, x @ weights(0.6), atol=1e-5)
    assert (tmp_path / "out/inputs.txt").read_text().split() == [f"x.npy[{i}]" for i in range(300)]

    reference, candidate = document["models"]
    assert (document["samples"], document["partial"], reference["outputs"]) == (300, False, None)
    cosine, largest = cosines(a, b), np.abs(a - b).max(1)
    sqnr_db = 10 * np.log10((a**2).sum(1) / ((a - b) ** 2).sum(1))
    best_five = np.argsort(-b)[:, :5]
    expected = {
        "samples": 300,
        "cosine": cosine.min(),
        "mean_cosine": cosine.mean(),
        "max_abs_diff": largest.max(),
        "mean_max_abs_diff": largest.mean(),
        "sqnr_db": sqnr_db.min(),
        "mean_sqnr_db": sqnr_db.mean(),
        "top1_agreement": (a.argmax(1) == b.argmax(1)).mean(),
        "top5_agreement": (best_five == a.argmax(1)[:, None]).any(1).mean(),
    }
    outputs = candidate["outputs"]
    assert {key: outputs[key] for key in expected} == pytest.approx(expected, rel=1e-4)
    worst = [f"x.npy[{i}]" for i in np.argsort(cosine)[:10]]
    assert [entry["input"] for entry in outputs["worst_inputs"]] == worst
    assert (outputs["status"], outputs["worst_input"]) == ("different", worst[0])

    before, after = a.argmax(1) == y, b.argmax(1) == y
    accuracy, change = candidate["accuracy"], candidate["accuracy"]["change"]
    assert (reference["accuracy"]["correct"], accuracy["correct"]) == (before.sum(), after.sum())
    assert accuracy["top5"] == pytest.approx((best_five == y[:, None]).any(1).mean())
    wilson = stats.binomtest(int(after.sum()), 300).proportion_ci(method="wilson")
    assert accuracy["top1_interval"] == pytest.approx(list(wilson))
    lost, gained = int((before & ~after).sum()), int((~before & after).sum())
    assert (change["lost"], change["gained"], change["verdict"]) == (lost, gained, "worse")
    assert change["p_value"] == pytest.approx(stats.binomtest(lost, lost + gained).pvalue)

    for shown in (text, (tmp_path / "r.md").read_text().replace("\\", "")):
        for part in (f"{after.mean():.2%}", worst[0], "a loss that is real", "'y' as scores"):
            assert part in shown
    record = list(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))[1]
    header, _, row = openpyxl.load_workbook(tmp_path / "r.xlsx")["Models"].values
    for found in (record, dict(zip(header, row, strict=True))):
        assert {key: float(found[key]) for key in expected} == pytest.approx(expected, rel=1e-4)
        assert float(found["top1"]) == pytest.approx(after.mean())
        assert found["preprocessing"].startswith("none")

    compared = im.json("compare", *PAIR[1:], *DATA, "--budget", "1ms")
    assert compared["candidates"][0]["outputs"] == outputs


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--require top1>=40%", 0),
        ("--require top1>=70%", 3),
        ("--require top1_loss<=1%", 3),
        ("--min-top1 50", 0),
        ("--min-top1 70", 3),
        ("--min-top1 50 --min-cosine 0.5", 3),
        ("--require mean_cosine>=0.7", 3),
        ("--min-top1 50 --require mean_cosine>=0.7", 0),
        ("--require top1>=40% --labels none", 4),
        ("--require p99_ms<=20", 2),
    ],
)
def test_gates(im_plain, data, flags, status):
    im_plain(*PAIR, *LABELLED, *flags.split(), status=status)


def test_batches_and_runtimes_give_the_same_samples(im, im_plain, data, tmp_path):
    x, y = data
    for batch in (1, 4, 7):
        classifier(tmp_path / f"{batch}.onnx", batch=batch)
    names = ("4.onnx", "1.onnx", "7.onnx", "a.onnx")
    found = im.json("evaluate", *names, *LABELLED, *ONE, "--reload")["models"]
    varied = im_plain.json(
        "evaluate", "a.onnx", *LABELLED, "--vary", "runtime=onnxruntime,openvino"
    )
    for model in found + varied["models"]:
        assert model["accuracy"]["correct"] == ((x @ weights()).argmax(1) == y).sum()
        assert not model["outputs"] or model["outputs"]["max_abs_diff"] < 1e-5
    assert warning_codes(varied) == ["equal_terms"]


def test_it_runs_on_a_phone_and_on_a_board(im_plain, rig, data):
    here = outputs_of(im_plain, *PAIR, *DATA)
    for machine in (rig.phone1, rig.board1):
        assert outputs_of(rig.enter(im_plain), *PAIR, *DATA, "--on", machine.on) == here


def encoder(path, table):
    ports = [port(name, ["n", "tokens"], TensorProto.INT64) for name in ("ids", "attention_mask")]
    outputs = [port("last_hidden_state", ["n", "tokens", 6])]
    nodes = [node("Gather", ["table", "ids"], ["last_hidden_state"])]
    return models.save(path, nodes, ports, outputs, {"table": table.astype(np.float32)})


@pytest.mark.parametrize("lengths", [[9] * 70, [5] * 66 + [6, 12]], ids=["padded", "varying"])
def test_embeddings_are_pooled_without_the_masked_tokens(im, tmp_path, lengths):
    rng = np.random.default_rng(0)
    table = rng.normal(1, 1, (50, 6))
    other = table + rng.normal(0, 0.05, table.shape)
    other[0] = 100  # the padding
    encoder(tmp_path / "a.onnx", table)
    encoder(tmp_path / "b.onnx", other)
    sentences = [rng.integers(1, 50, rng.integers(2, length)) for length in lengths]
    (tmp_path / "val").mkdir()
    for i, (ids, length) in enumerate(zip(sentences, lengths, strict=True)):
        padded = np.pad(ids, (0, length - len(ids)))[None]
        np.savez(tmp_path / f"val/{i:02}.npz", ids=padded, attention_mask=(padded > 0) * 1)
    outputs = outputs_of(im, *PAIR, "--input", "val", "--save-outputs", "out")
    pooled = cosines(*([side[ids].mean(0) for ids in sentences] for side in (table, other)))
    assert (outputs["cosine"], outputs["mean_cosine"]) == pytest.approx(
        (pooled.min(), pooled.mean())
    )
    assert outputs["masked"] and outputs["max_abs_diff"] < 1 and outputs["status"] == "close"
    assert outputs["worst_input"] == f"val/{pooled.argmin():02}.npz"
    name = "b.onnx.last_hidden_state" + (".npy" if len(set(lengths)) == 1 else ".000067.npy")
    last = np.load(tmp_path / "out" / name)[-1]
    np.testing.assert_allclose(last[: len(sentences[-1])], other[sentences[-1]], rtol=1e-6)
    assert last.shape == (lengths[-1], 6)
    first = cosines(*([side[ids[0]] for ids in sentences] for side in (table, other)))
    chosen = outputs_of(im, *PAIR, "--input", "val", "--output-kind", "first-token")
    assert chosen["mean_cosine"] == pytest.approx(first.mean())


@pytest.mark.parametrize(
    ("shape", "name", "flags", "kind"),
    [
        ([1, 3, 16, 16], "y", [], "signal"),
        ([1, 16000], "y", [], "signal"),
        ([1, 100], "sentence_embedding", [], "embedding"),
        ([1, 5, 7], "y", [], "values"),
        ([1, 10], "landmarks", [], "values"),
        ([1, 10], "y", ["--output-kind", "y=signal"], "signal"),
    ],
)
def test_only_scores_get_a_top_1_agreement(im_plain, tmp_path, shape, name, flags, kind):
    scaled(tmp_path / "a.onnx", 1, shape, name)
    scaled(tmp_path / "b.onnx", 1.01, shape, name)
    document = im_plain.json(*PAIR, *flags)
    outputs = document["models"][1]["outputs"]
    assert (outputs["tensors"][0]["kind"], outputs["top1_agreement"]) == (kind, None)
    assert outputs["sqnr_db"] == pytest.approx(40, abs=0.01)
    assert ("40.0 dB" in document["summary"]) == (kind == "signal")
    assert warning_codes(document) == ["generated_inputs"]


def test_coordinates_after_a_sigmoid_are_no_scores(im_plain, tmp_path):
    for name in ("a.onnx", "b.onnx"):
        ports = [port("x", [1, 10])], [port("y", [1, 10])]
        models.save(tmp_path / name, [node("Sigmoid", ["x"], ["y"])], *ports)
    assert outputs_of(im_plain, *PAIR)["tensors"][0]["kind"] == "values"


def detections(form, boxes):
    """A detector's outputs for rows of corners, score and class, on an image of 32x32."""
    rows = np.float32(boxes + [[0] * 6] * (8 - len(boxes)))
    corners, score, label = rows[:, :4], rows[:, 4], rows[:, 5]
    if form == "rows":
        return {"y": rows[None]}
    if form == "DetectionOutput":
        image = np.where(score > 0, 0, -1)
        return {"y": np.column_stack([image, label, score, corners])[None, None]}
    if form == "apart":
        return {"p": corners[None], "q": label[None], "r": score[None], "s": [len(boxes)]}
    # Each box comes again, a little weaker, as it does before suppression.
    corners, label = np.tile(corners, (3, 1))[:21], np.tile(label, 3)[:21]
    scores = (
        np.eye(3)[label.astype(int)] * np.concatenate([score, score * 0.9, score * 0])[:21, None]
    )
    if form == "anchors":
        background = 1 - scores.sum(1, keepdims=True)
        return {"scores": np.hstack([background, scores])[None], "boxes": corners[None]}
    centred = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
    return {"y": np.hstack([centred, scores]).T[None]}


def detector(path, form, boxes):
    stored = {f"{k}0": np.float32(v) for k, v in detections(form, boxes).items()}
    nodes = [node("Identity", [name], [name[:-1]]) for name in stored]
    outputs = [port(name[:-1], value.shape) for name, value in stored.items()]
    return models.save(path, nodes, [port("x", [1, 3, 32, 32])], outputs, stored)


@pytest.mark.parametrize("form", ["rows", "DetectionOutput", "apart", "anchors", "YOLOv8"])
def test_boxes_are_matched_in_any_order(im, tmp_path, form):
    cat, dog, faint = [1, 1, 9, 9, 0.9, 1], [12, 3, 30, 20, 0.8, 2], [2, 20, 8, 30, 0.31, 1]
    detector(tmp_path / "a.onnx", form, [cat, dog, faint])
    detector(tmp_path / "b.onnx", form, [dog, [1, 2, 9, 9, 0.7, 1], [*faint[:4], 0.29, 1]])
    detector(tmp_path / "c.onnx", form, [cat, [*dog[:5], 1], faint])
    _, shuffled, mistaken = (m["outputs"] for m in im.json(*PAIR, "c.onnx")["models"])
    assert (shuffled["box_agreement"], shuffled["status"]) == (1, "close")
    assert (mistaken["box_agreement"], mistaken["status"]) == (2 / 4, "different")


def test_a_detector_that_finds_nothing_is_compared_by_its_values(im, tmp_path):
    detector(tmp_path / "a.onnx", "rows", [[1, 1, 9, 9, 0.1, 1]])
    detector(tmp_path / "b.onnx", "rows", [[20, 1, 29, 2, 0.1, 1]])
    outputs = outputs_of(im, *PAIR)
    assert (outputs["status"], outputs["box_agreement"]) == ("different", None)


def test_quantized_inputs_and_outputs_are_real_values(im_plain, tmp_path):
    lite_models.relu(tmp_path / "a.tflite")
    net = lite_models.Builder()
    x, y = (
        net.tensor(
            name,
            [1, 8],
            "int8",
            quantization=lite_models.make("QuantizationParameters", scale=[0.02], zeroPoint=[zero]),
        )
        for name, zero in (("x", 3), ("y", -128))
    )
    net.save(tmp_path / "b.tflite", [x], [net.op("RELU", [x], y)])
    values = np.random.default_rng(0).uniform(-1, 2, (20, 8)).astype(np.float32)
    np.save(tmp_path / "x.npy", values)
    words = ["a.tflite", "b.tflite", *DATA]
    outputs = outputs_of(im_plain, "evaluate", *words, "--save-outputs", "out")
    real = np.round(values.clip(0) / 0.02) * 0.02
    np.testing.assert_allclose(np.load(tmp_path / "out/b.tflite.y.npy"), real, atol=1e-6)
    assert outputs["max_abs_diff"] == pytest.approx(np.abs(real - values.clip(0)).max(), abs=1e-6)
    compared = im_plain.json("compare", *words, "--budget", "1ms")
    assert compared["candidates"][0]["outputs"] == outputs


def test_a_random_layer_leaves_an_output_limit_undecided(im_plain, tmp_path):
    for name, seed in (("a", 1.0), ("b", 2.0)):
        nodes = [node("RandomNormalLike", ["x"], ["r"], "dice", seed=seed), node("Add", "xr", "y")]
        models.save(tmp_path / f"{name}.onnx", nodes, [port("x", [1, 64])], [port("y", [1, 64])])
    for words in (PAIR, ("compare", *PAIR[1:], "--budget", "1ms")):
        assert "random layer 'dice'" in im_plain(*words, "--min-cosine", 0.99, status=4).stderr


def test_nan_on_one_side_trips_any_gate(im, data, tmp_path):
    classifier(tmp_path / "b.onnx", np.nan)
    document = im.json(*PAIR, *LABELLED, "--require", "top1>=0", status=3)
    candidate = document["models"][1]
    assert (candidate["outputs"]["status"], candidate["accuracy"]["correct"]) == ("different", 0)


@pytest.mark.parametrize("size", [(301, 97), (64, 75), (20, 33)])
def test_the_imagenet_recipe_is_pillows(im, tmp_path, size):
    pixels = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "p.png")
    scaled(tmp_path / "a.onnx", 1, [1, 3, 56, 56])
    words = ["a.onnx", "--input", "p.png", "--preprocess", "imagenet", *ONE]
    text = im("evaluate", *words, "--save-outputs", "out").stdout
    expected = evaluation.imagenet_tensor(tmp_path / "p.png", 56)
    # Which axis Pillow shrinks first depends on its release, and moves some pixels by one level.
    levels = np.abs(np.load(tmp_path / "out/a.onnx.y.npy")[0] - expected) * 255 * 0.224
    assert levels.max() < 1.01 and np.median(levels) < 0.01
    assert "shorter side resized to 64 (linear), centre crop to 56x56" in text


def test_a_recipe_that_a_quantized_input_clips_is_pointed_out(im_plain, tmp_path):
    net = lite_models.Builder()
    steps = lite_models.make("QuantizationParameters", scale=[1 / 128], zeroPoint=[0])
    x, y = (net.tensor(name, [1, 8, 8, 3], "int8", quantization=steps) for name in "xy")
    net.save(tmp_path / "a.tflite", [x], [net.op("RELU", [x], y)])
    evaluation.plain_image(tmp_path / "p.png", 0)
    for recipe in ("imagenet", "inception"):
        text = im_plain("evaluate", "a.tflite", "--input", "p.png", "--preprocess", recipe).stdout
        assert ("quantized for -1 to 0.992, which clips" in text) == (recipe == "imagenet")


def test_every_report_states_the_preprocessing(im_plain, tmp_path):
    evaluation.brightest_channel(tmp_path / "a.onnx")
    evaluation.plain_image(tmp_path / "p.png", 0)
    for words in (
        ["evaluate", "a.onnx"],
        ["bench", "--iterations", 1],
        ["compare", "a.onnx", "--budget", "1ms"],
    ):
        done = im_plain(*words, "a.onnx", "--input", "p.png", *ONE, "-o", "r.html", "-o", "r.json")
        for shown in (done.stdout, *((tmp_path / f).read_text() for f in ("r.html", "r.json"))):
            assert "stretched to 8x8 (linear), pixels from 0 to 255" in shown
        assert ("add --preprocess imagenet" in done.stdout) == (words[0] != "bench")


def test_the_best_classes_are_printed(im, tmp_path):
    evaluation.brightest_channel(tmp_path / "a.onnx")
    evaluation.plain_image(tmp_path / "p.png", 2)
    (tmp_path / "names.txt").write_text("red\ngreen\nblue\n")
    words = ["evaluate", "a.onnx", "--input", "p.png", "--class-names", "names.txt"]
    assert "p.png 2 blue 200 100.0%" in " ".join(im(*words).stdout.split())
    (found,) = im.json(*words, "--top", 2)["models"][0]["predictions"]
    assert [(c["index"], c["name"]) for c in found["classes"]] == [(2, "blue"), (0, "red")]


def scripted_pair(tmp_path, first, second, count):
    scripted.model(tmp_path / "a.onnx", first)
    scripted.model(tmp_path / "b.onnx", second)
    np.save(tmp_path / "x.npy", np.eye(8, dtype=np.float32)[np.arange(count) % 8])
    np.save(tmp_path / "y.npy", np.arange(count) % 8)
    return (*PAIR, *LABELLED, "--runtime", scripted.runtime(tmp_path))


@pytest.mark.parametrize("fault", ["fail too large", "crash"])
def test_a_model_that_fails_on_a_sample_gets_no_figure(im_plain, tmp_path, fault):
    words = scripted_pair(tmp_path, "", f"run@41 {fault}", 100)
    document = im_plain.json(*words, "--require", "top1>=0", "--save-outputs", "out", status=1)
    reference, failed = document["models"]
    assert reference["accuracy"]["correct"] == 100 and document["gate"] == "failed"
    assert failed["accuracy"] is None and failed["outputs"] is None
    assert ("x.npy[41]" if fault != "crash" else "or one soon after it") in failed["error"]
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"a.onnx.y.npy", "inputs.txt"}


def test_ctrl_c_gives_partial_figures_and_passes_no_gate(im, tmp_path):
    words = scripted_pair(tmp_path, f"run@600 note {tmp_path}/far; run@600 hang", "", 1000)
    gate = ["--require", "top1>=50%", "--min-top1", 50, "--allow-undecided"]
    with im.start(*words, *gate, "-o", "r.json", "--save-outputs", "out") as process:
        while not (tmp_path / "far").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        text, _ = process.communicate(timeout=60)
    document = json.loads((tmp_path / "r.json").read_text())
    done = document["samples"]
    assert process.returncode == 130 and text.startswith("Partial") and f"{done} of 1,000" in text
    assert (document["partial"], document["gate"]) == (True, "failed") and 0 < done <= 600
    assert "passed" not in json.dumps(document)
    candidate = document["models"][1]
    assert candidate["accuracy"]["correct"] == candidate["outputs"]["samples"] == done
    assert candidate["outputs"]["status"] == "partial"
    assert np.load(tmp_path / "out/b.onnx.y.npy").shape == (done, 8)


def test_a_terminal_shows_progress(im_plain, data):
    assert "Evaluating: 0 of 300 samples" in on_terminal(im_plain, *PAIR, *DATA)


def test_wrong_usage_loses_nothing(im, data, tmp_path):
    (tmp_path / "y.csv").write_text("1\n")
    for words, advice in (
        (["--labels", "y.csv", "-o", "y.csv"], "would overwrite an input"),
        (["--output-kind", "z=scores"], "there are 'y'"),
        (["--output-kind", "sound"], "is not one of"),
        (["--output-kind", "boxes"], "no form of a detector"),
        (["--min-cosine", 0.9], "needs a reference"),
    ):
        assert advice in im("evaluate", "a.onnx", *DATA, *words, status=2).stderr
    assert (tmp_path / "y.csv").read_text() == "1\n"
