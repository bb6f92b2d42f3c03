"""Slips on the command line and files that are no model: the message, and the exit status."""

import json
import os
import subprocess

import models
import pytest
from harness import ROOT

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"


@pytest.fixture
def model(tmp_path):
    return models.chain(tmp_path / "m.onnx", 2)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--thraeds", 2], "Did you mean --threads?"),
        (["--budget", 2], "It is an option of: compare, tune."),
        (["--iter", 2], "unknown option --iter"),
        (["—threads=2"], "typographic dash"),
        (["-pc"], "infermeter profile"),
        (["-exec_graph_path", "g.xml"], "graph --finalized"),
        (["-inference_only", "false"], "not supported"),
        (["--threads"], "--threads needs a value"),
        (["--threads", "--reload"], "--threads needs a value"),
        (["-nthreads", "two"], "-nthreads: 'two' is not a whole number"),
        (["--rounds", 0], "the least is 1"),
        (["--trim", -1], "the least is 0"),
        (["--time", "0,5"], "not a time"),
        (["--time", "nan"], "not a time"),
        (["--api", "both"], "sync, async"),
        (["--precision", "half"], "f32, f16"),
        (["--set", "KEY"], "NAME=VALUE"),
        (["--format", "xml"], "table, json"),
        (["-o", "r.doc"], "names no format"),
        (["-o", "m.onnx", "--format", "json"], "overwrite an input"),
        (["--fill", "nope=1"], "x0"),
        (["--shape", "nope[1]"], "x0"),
    ],
)
def test_wrong_usage(im, model, flags, expected):
    done = im("bench", model.name, *flags, status=2)
    assert expected in done.stderr and done.stdout == ""


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"%PDF-1.4 text", "not"),
        (LFS_POINTER, "git lfs pull"),
    ],
)
def test_files_that_are_no_model(im, content, expected):
    if content is not None:
        (im.folder / "m.onnx").write_bytes(content)
    done = im("bench", "m.onnx", "--format", "json", status=1)
    assert "m.onnx" in done.stderr and expected in done.stderr
    assert json.loads(done.stdout)["status"] == "failed"


def test_a_cut_model(im, model):
    model.write_bytes(model.read_bytes()[:3000])
    assert "cut" in im("bench", model, status=1).stderr


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
@pytest.mark.parametrize(
    ("flags", "expected"), [(["--device", "TPU"], "CPU"), (["--set", "NO_SUCH=1"], "NO_SUCH")]
)
def test_unknown_devices_and_properties(im, model, runtime, flags, expected):
    done = im("bench", model, "--runtime", runtime, *flags, status=None)
    assert done.returncode in (1, 2) and expected in done.stderr


def test_a_contradictory_shape(im, model):
    done = im("bench", model, "--shape", "[1,3,16,16]", status=None)
    assert done.returncode in (1, 2) and "conv0" in done.stderr


def test_outputs_are_checked_first_and_replaced_whole(im, im_new, model):
    # With no runtime installed, only a check that comes first can give this message.
    assert "folder does not exist" in im_new("bench", model, "-o", "no/r.json", status=1).stderr
    target = im.folder / "r.json"
    target.write_text("old")
    target.chmod(0o600)
    (im.folder / "link.json").symlink_to(target)
    with target.open() as reader:
        im("bench", model, "-niter", 1, "-o", "link.json")
        assert reader.read() == "old"
    assert json.loads(target.read_text())["status"] == "ok"
    assert target.stat().st_mode & 0o777 == 0o600
    assert sorted(os.listdir(im.folder)) == ["link.json", "m.onnx", "r.json"]


def test_a_failed_run_leaves_an_earlier_result_alone(im):
    (im.folder / "r.json").write_text("earlier")
    done = im("bench", "missing.onnx", "-o", "r.json", "-o", "new.json", status=1)
    assert (im.folder / "r.json").read_text() == "earlier" and "r.json" in done.stderr
    assert json.loads((im.folder / "new.json").read_text())["status"] == "failed"


def test_a_full_disk_is_a_failure(im, model):
    with open("/dev/full", "w") as full:
        assert "No space left" in im("bench", model, "-niter", 1, stdout=full, status=1).stderr


def test_a_credential_in_the_environment_is_not_recorded(im, model):
    done = im("bench", model, "-niter", 1, "--env", "API_TOKEN=hunter2", "--format", "json")
    assert "hunter2" not in done.stdout + done.stderr and "API_TOKEN" in done.stdout


def test_commands_help_and_version(im):
    assert im("--version").stdout.split()[0] == "infermeter"
    assert "Usage" in im(status=2).stderr
    assert "Did you mean 'bench'?" in im("bnech", status=2).stderr
    assert "needs MODEL" in im("bench", status=2).stderr
    first = im("--help").stdout.split("\n\n")[2].splitlines()[1:]
    main = ["bench", "profile", "compare", "evaluate", "tune", "report"]
    assert [line.split()[0] for line in first] == main
    assert "__" not in im("manual", status=2).stderr
    manual = im("__manual").stdout
    for command in im("__complete", "").stdout.split():
        assert command in im("--help").stdout and f'.SS "{command} ' in manual
        assert command in im(command, "--help").stdout


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ben", ["bench"]),
        ("bench --thr", ["--threads"]),
        ("bench --api ", ["sync", "async"]),
        ("bench builtin:al", ["alexnet"]),
        ("bench m.", ["m.onnx"]),
    ],
)
def test_bash_completion(im, model, line, expected):
    script = """source "$1"; COMP_LINE="infermeter $3"; COMP_POINT=${#COMP_LINE}
        _infermeter "$2" "${3##*[ :]}"; echo "${COMPREPLY[@]}\""""
    arguments = [ROOT / "packaging" / "infermeter.bash", im.path, line]
    offered = subprocess.check_output(
        ["bash", "-c", script, "-", *arguments], cwd=im.folder, text=True
    )
    assert offered.split() == expected
