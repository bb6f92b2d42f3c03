"""Labels in each form that people keep them in, and data sets that must give no score."""

import evaluation
import numpy as np
import pytest
from evaluation import ONE, plain_image
from harness import fuzz
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

# Each image's brightest channel, and its label: four of the five are right.
IMAGES = {"a1.png": (0, 0), "b 2.png": (1, 1), "c3.png": (2, 2), "d4.png": (0, 2), "é5.png": (1, 1)}
NAMES = ["ant", "bee", "cat"]
LINES = [f"{name},{label}" for name, (_, label) in IMAGES.items()]
LABELS = [label for _, label in IMAGES.values()]
EVALUATE = ("evaluate", "m.onnx", "--input", "val", *ONE)


@pytest.fixture
def val(tmp_path):
    evaluation.brightest_channel(tmp_path / "m.onnx", batch=2)
    for name, (channel, _) in IMAGES.items():
        plain_image(tmp_path / "val" / name, channel)
    return tmp_path / "val"


def score(im, *flags):
    document = im.json(*EVALUATE, *flags)
    return document["models"][0]["accuracy"]["correct"], document["samples"]


def table(line, header=None):
    rows = [
        line.format(file=name, stem=name[:-4], label=label, name=NAMES[label], row=row)
        for row, (name, (_, label)) in enumerate(IMAGES.items())
    ]
    return "\n".join([header] * bool(header) + rows) + "\n"


FORMS = {
    "plain": table("{file},{label}"),
    "reversed": "\n".join(reversed(LINES)),
    "pandas": table("{row},{stem},{label}.0", ",id,label"),
    "wide": table("{name};7;C:\\photos\\val\\{file};{label};;", "Species;Age;File;Label;;"),
    "blanks": table('"val/{file}"  {label}'),
    "names": table("{name}\t{file}"),
    "in order": table("{label}", "My labels\n\nLabel"),
    "counted": table("{row},{label}", ",label"),
    "one row": ",".join(map(str, LABELS)),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_a_label_file(im_plain, val, tmp_path, form):
    (tmp_path / "y.csv").write_text(FORMS[form])
    assert score(im_plain, "--labels", "y.csv") == (4, 5)


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    cell=st.sampled_from(["{}", '"{}"', " {} "]),
    above=st.sampled_from(
        [[], [["file", "label"]], [["Our set", ""], ["", ""], ["FILE", "LABEL"]]]
    ),
    rows=st.permutations([line.split(",") for line in LINES] + [["", ""]]),
    spare=st.integers(0, 2),
)
def test_labels_as_a_spreadsheet_saves_them(
    im_plain, val, separator, encoding, end, cell, above, rows, spare
):
    lines = [separator.join([*map(cell.format, row), *[""] * spare]) for row in above + rows]
    (val.parent / "y.csv").write_bytes(end.join(lines).encode(encoding))
    assert score(im_plain, "--labels", "y.csv") == (4, 5)


def test_labels_in_arrays(im, val, tmp_path):
    np.save(tmp_path / "one_hot.npy", np.eye(3)[LABELS])
    np.save(tmp_path / "from_one.npy", np.uint8(LABELS)[:, None] + 1)
    np.savez(tmp_path / "y.npz", sizes=np.ones(5), labels=np.array(NAMES)[LABELS])
    assert score(im, "--labels", "one_hot.npy") == score(im, "--labels", "y.npz") == (4, 5)
    assert score(im, "--labels", "from_one.npy", "--label-offset", -1) == (4, 5)


def test_labels_that_leave_out_the_background_are_pointed_out(im_plain, tmp_path):
    evaluation.scaled(tmp_path / "m.onnx", 1, [1, 5])
    labels = np.arange(20) % 4
    np.save(tmp_path / "x.npy", np.eye(5, dtype=np.float32)[labels + 1])
    np.save(tmp_path / "y.npy", labels)
    words = ["evaluate", "m.onnx", "--input", "x.npy", "--labels", "y.npy", *ONE]
    assert "with --label-offset 1, the top-1 accuracy would be 100.00%" in im_plain(*words).stdout
    document = im_plain.json(*words, "--label-offset", 1)
    assert (document["models"][0]["accuracy"]["top1"], document["warnings"]) == (1, [])


def sort_into_folders(val, folders):
    for name, (_, label) in IMAGES.items():
        (val / folders[label]).mkdir(exist_ok=True)
        (val / name).rename(val / folders[label] / name)


@pytest.mark.parametrize("folders", [NAMES, ["0", "1", "2"]])
def test_subfolders_are_labels(im, val, folders):
    sort_into_folders(val, folders)
    assert score(im) == (4, 5)
    (val / "9").mkdir()
    assert "the folder val/9 has no sample" in im(*EVALUATE, status=1).stderr


def test_subfolders_of_some_classes_need_their_names(im, val, tmp_path):
    sort_into_folders(val, ["n7", "n5", "n5"])
    document = im.json(*EVALUATE)
    assert document["models"][0]["accuracy"] is None
    assert "folders_not_labels" in [warning["code"] for warning in document["warnings"]]
    assert "--class-names" in im(*EVALUATE, "--labels", "val", status=1).stderr
    (tmp_path / "names.txt").write_text("n7 ant, emmet\nn5 bee\nn6 cat\n")
    assert score(im, "--class-names", "names.txt") == (3, 5)


BAD = {
    "y.csv: line 6: 'f6.png' is not among the files": [*LINES, "f6.png,1"],
    "y.csv: line 1: 'z.png' is not among the files": ["z.png,1", *LINES],
    "y.csv has no line for val/c3.png": LINES[:2] + LINES[3:],
    "y.csv: line 6: 'a1.png' has the label 2 here, but 0 before": [*LINES, "a1.png,2"],
    "y.csv: line 5: the class 3 is outside the output": [*LINES[:4], "é5.png,3"],
    "y.csv: line 1: the class -1 is outside the output": ["a1.png,-1", *LINES[1:]],
    "y.csv: line 1: '0.5' is not the number of a class": ["a1.png,0.5", *LINES[1:]],
    "y.csv: line 5: the label 'l' is a name, but others are numbers": [*LINES[:4], "é5.png,l"],
    "y.csv: line 5: 'é5.png' has no label": [*LINES[:4], "é5.png,"],
    "y.csv: line 1: it is ambiguous which column": [f"{line},1" for line in LINES],
    "y.csv has 4 labels, but --input has 5 samples": ["0", "1", "2", "2"],
    "y.csv has 0 labels": [],
}


@pytest.mark.parametrize("message", BAD)
def test_bad_labels_give_no_score(im, val, tmp_path, message):
    (tmp_path / "y.csv").write_text("\n".join(BAD[message]))
    done = im(*EVALUATE, "--labels", "y.csv", status=1)
    assert message in done.stderr and not done.stdout


def test_labels_in_order_need_an_order_beyond_doubt(im, val, tmp_path):
    for name in ("x2.png", "x10.png"):
        plain_image(val / name, 0)
    np.save(tmp_path / "y.npy", np.zeros(7, int))
    message = im(*EVALUATE, "--labels", "y.npy", status=1).stderr
    assert "val/x10.png comes before val/x2.png" in message


@pytest.mark.parametrize("fault", ["cut.png", "damaged.png", "empty.jpg", "other.gif"])
def test_an_unreadable_sample_gives_no_score(im, val, tmp_path, fault):
    whole = (val / "a1.png").read_bytes()
    for i in range(70):
        (val / f"b{i:02}.png").write_bytes(whole)
    start = whole.index(b"IDAT") + 4
    content = {"cut.png": whole[:-20], "damaged.png": whole[:start] + b"\0\0" + whole[start + 2 :]}
    (val / fault).write_bytes(content.get(fault, b""))
    done = im(*EVALUATE, "--save-outputs", "out", status=1)
    assert f"val/{fault}" in done.stderr and not done.stdout
    assert not list(tmp_path.glob("out/*"))


def test_an_empty_folder_gives_no_score(im, tmp_path):
    evaluation.brightest_channel(tmp_path / "m.onnx")
    (tmp_path / "val").mkdir()
    assert "the folder val has no file" in im(*EVALUATE, status=1).stderr


def test_the_label_reader_survives_mutations(tmp_path):
    for name, text in FORMS.items():
        (tmp_path / name).write_text(text)
    fuzz("labels", [tmp_path / name for name in FORMS], runs=500)
