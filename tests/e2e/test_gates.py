"""No regression gets through any gate."""

import json
import tempfile

import experiments
import models
import numpy as np
import pytest
import scripted
from harness import CACHE, PLAIN_BUILD, Program, warning_codes
from models import node, port

TRIPPED, FAILED, UNDECIDED = 3, 1, 4
STEADY = "run sleep 2000"
# The gates must hold on a loaded machine too, so the runs keep what disturbs them. No output gate
# is set for NaN, which any gate must stop.
TIME = ["--fail-if-slower", "50%"]
OUTPUTS = ["--fail-if-slower", "9900%", "--require", "cosine>=0.99"]
SAVED = ["r.json", "r.csv", "report.json", "report.csv", "out/r.json", "out/r.csv", "artifacts/r1"]


def scaling(*factors):
    weights = {"factors": np.array(factors, np.float32)}
    nodes = [node("Mul", ["x", "factors"], ["y"], "scale")]
    return lambda path: models.save(path, nodes, [port("x", [1, 4])], [port("y", [1, 4])], weights)


def following(script):
    return lambda path: scripted.model(path, script)


# The models of each version.
VERSIONS = {
    "steady": {"m.onnx": following(STEADY)},
    "slower": {"m.onnx": following("run sleep 20000")},
    "stalls": {"m.onnx": following(f"{STEADY}; run%10 sleep 200000")},
    "failed": {"m.onnx": following("load fail broken")},
    "renamed": {"other.onnx": following(STEADY)},
    "pair": {"m.onnx": following(STEADY), "n.onnx": following("")},
    "right": {"m.onnx": scaling(1, 2, 3, 4)},
    "nan": {"m.onnx": scaling(1, np.nan, 3, 4)},
    "wrong": {"m.onnx": scaling(4, -3, 2, 1)},
}
# The regression: its baseline, its version, the gate, and the exit status.
REGRESSIONS = {
    "slower": ("steady", "slower", TIME, TRIPPED),
    "stalls": ("steady", "stalls", TIME, TRIPPED),
    "nan": ("right", "nan", OUTPUTS[:2], TRIPPED),
    "wrong outputs": ("right", "wrong", OUTPUTS, TRIPPED),
    "missing": ("pair", "steady", OUTPUTS[:2], FAILED),
    "failed": ("steady", "failed", TIME, FAILED),
    "renamed": ("steady", "renamed", TIME, FAILED),
}


class Versions:
    """A folder for each version, measured and saved in every form when it is first asked for."""

    def __init__(self, folder, scratch):
        self.folder, self.scratch = folder, scratch
        self.library = scripted.runtime(folder)

    def program(self, version):
        folder = self.folder / version
        return Program(PLAIN_BUILD, folder, CACHE / "home", TMPDIR=self.scratch)

    def runtime(self, version):
        return "onnxruntime" if version in ("right", "nan", "wrong") else self.library

    def write_experiment(self, version, **report):
        matrix = {"niter": [20], "threads": [1], "keep_disturbed": [True]}
        experiments.write(
            self.folder / version,
            models=list(VERSIONS[version]),
            runtimes=[self.runtime(version)],
            run={"repeats": 4, "warmup": True, "matrix": matrix},
            report=report,
        )

    def __getitem__(self, version):
        folder, im = self.folder / version, self.program(version)
        if folder.exists():
            return folder
        folder.mkdir()
        for name, write in VERSIONS[version].items():
            write(folder / name)
        status = FAILED if version == "failed" else 0
        words = ["--runtime", self.runtime(version), "--threads", 1, "--keep-disturbed"]
        words += ["--reload", "--rounds", 4, "--iterations", 20, "--warmup", 1]
        im("bench", *VERSIONS[version], *words, "-o", "r.json", "-o", "r.csv", status=status)
        self.write_experiment(version)
        im("run", *experiments.CONFIG, status=status)
        im("report", *experiments.CONFIG, status=status)
        im("report", "r.json", "-o", "report.json", "-o", "report.csv", status=None)
        return folder


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    with tempfile.TemporaryDirectory(prefix="im") as scratch:
        yield Versions(tmp_path_factory.mktemp("versions"), scratch)


@pytest.mark.parametrize("regression", REGRESSIONS)
def test_no_regression_passes_any_gate(im, im_plain, versions, regression):
    baseline, version, gate, status = REGRESSIONS[regression]
    before, after = versions[baseline], versions[version]

    for old in SAVED:
        for new in {old, "r.json"}:
            im("diff", before / old, after / new, *gate, status=status)

    comparison = {
        "baseline_path": before / "out/r.json",
        "regression_threshold": -33 if gate == TIME else -99,
    }
    versions.write_experiment(version, comparison=comparison, require=gate[3:])
    versions.program(version)("report", *experiments.CONFIG, status=status)

    # To `compare`, a model that is gone or has another name is a file that is not there.
    candidate = after / ("n.onnx" if regression == "missing" else "m.onnx")
    words = ["--runtime", versions.runtime(version), "--threads", 1, "--iterations", 5, *gate]
    im_plain("compare", before / "m.onnx", candidate, *words, "--rounds", 4, status=status)


def test_a_version_passes_against_itself_in_every_form(im, versions):
    for form in SAVED:
        same = [versions["right"] / "r.json", versions["right"] / form]
        assert im.json("diff", *same, *OUTPUTS)["gate"] == "passed"


def test_what_is_missing_or_undecided_passes_only_when_allowed(im, versions, tmp_path):
    fewer = [versions["pair"] / "r.csv", versions["steady"] / "r.csv", *OUTPUTS[:2]]
    assert "\n  n, " in im("diff", *fewer, "--allow-undecided", status=FAILED).stderr
    im("diff", *fewer, "--allow-missing")
    same = [versions["steady"] / "r.csv"] * 2 + ["--fail-if-slower", "0%"]
    assert "more fresh processes" in im("diff", *same, "--allow-missing", status=UNDECIDED).stderr
    im("diff", *same, "--allow-undecided")
    failed = [versions["steady"] / "r.csv", versions["failed"] / "r.csv", *TIME]
    im("diff", *failed, "--allow-missing", "--allow-undecided", status=FAILED)


def test_two_default_runs_are_enough_for_a_gate(im_plain, tmp_path):
    for name, script in {"old": "run sleep 1000", "new": "run sleep 15000"}.items():
        words = ["--runtime", scripted.runtime(tmp_path), "--keep-disturbed", "-o", f"{name}.csv"]
        done = im_plain("bench", scripted.model(tmp_path / "m.onnx", script), *words)
        assert " processes" in done.stdout
    im_plain("diff", "old.csv", "new.csv", "--fail-if-slower", "5%", status=TRIPPED)


@pytest.mark.parametrize(
    ("requirements", "status"),
    [
        (["median_ms<=1s", "Min>=1500us", "peak_rss_bytes<=1.5GB"], 0),
        (["median_ms<=1s", "latency<=1ms"], TRIPPED),
        (["throughput_fps>=1000"], TRIPPED),
        (["peak_rss_bytes<=100kB"], TRIPPED),
        (["energy<=1"], UNDECIDED),
        (["energy<=1", "memory<=100kB"], TRIPPED),
    ],
)
def test_a_requirement_means_the_same_in_every_command(im_plain, versions, requirements, status):
    folder, words = versions["steady"], [f"--require={text}" for text in requirements]
    run = ["--runtime", versions.library, "--iterations", 5, "--rounds", 4, "--keep-disturbed"]
    im_plain("bench", folder / "m.onnx", *run, *words, status=status)
    im_plain("diff", folder / "r.csv", folder / "r.json", *words, status=status)
    im_plain("report", folder / "r.csv", *words, status=status)
    models_ = [folder / "m.onnx"] * 2
    im_plain("compare", *models_, *run, "--budget", 2, *words, status=status)


@pytest.mark.parametrize(
    ("requirement", "advice"),
    [
        ("p99_ms", "put it in quotes"),
        ("p99_ms<20", "FIELD<=VALUE"),
        ("p98_ms<=20", "Did you mean"),
        ("p99_ms<=20MB", "with or without ns, us, ms, s"),
        ("p99_ms<=nan", "no value of p99_ms"),
        ("cpu_wait_share<=5", "write 5% or 0.05"),
        ("cosine>=0.99", "needs a baseline"),
    ],
)
def test_a_requirement_that_cannot_be_read_is_wrong_usage(im, requirement, advice):
    assert advice in im("bench", "m.onnx", "--require", requirement, status=2).stderr


@pytest.mark.parametrize(
    ("count", "right", "stacked"), [(10, 1, False), (150, 149, False), (150, 149, True)]
)
def test_every_input_is_checked(im, tmp_path, count, right, stacked):
    """The broken model is right on the first inputs alone, whose values are all positive."""
    ports = [port("x", [1, 8])], [port("y", [1, 8])]
    models.save(tmp_path / "ok.onnx", [node("Identity", ["x"], ["y"], "same")], *ports)
    models.save(tmp_path / "broken.onnx", [node("Abs", ["x"], ["y"], "same")], *ports)
    values = np.arange(1, 8 * count + 1, dtype=np.float32).reshape(count, 1, 8)
    values[right:] *= -1
    (tmp_path / "val").mkdir()
    for i, array in enumerate([values] if stacked else values):
        np.save(tmp_path / "val" / f"{i:03}.npy", array)
    words = ["compare", "ok.onnx", "broken.onnx", "--input", "val", "--budget", "1ms"]
    done = im(*words, "--min-top1", 100, "-o", "out.json", status=TRIPPED)
    outputs = json.loads((tmp_path / "out.json").read_text())["candidates"][0]["outputs"]
    assert (outputs["samples"], outputs["agreeing_samples"]) == (count, right)
    assert (outputs["top1_agreement"], outputs["cosine"]) == pytest.approx((right / count, -1))
    assert f"{right} of {count}" in done.stdout
    if count > 64:
        assert "149" in outputs["worst_input"]
        outputs = im.json(*words)["candidates"][0]["outputs"]
        assert (outputs["status"], outputs["samples"]) == ("different", 150)


def test_runtimes_are_compared_on_equal_terms_unless_the_terms_are_given(im_plain, tmp_path):
    models.chain(tmp_path / "m.onnx", 2)
    words = ["compare", "m.onnx", "--budget", "1ms", "--vary", "runtime=onnxruntime,openvino"]
    for flags in ([], ["--threads", 1]):
        document = im_plain.json(*words, *flags)
        sides = [document["baseline"], document["candidates"][0]["result"]]
        first, second = (side["settings"] for side in sides)
        assert first["requested"]["threads"] == second["requested"]["threads"]
        assert first["effective"]["precision"] == second["effective"]["precision"] == "f32"
        assert "threads_differ" not in warning_codes(document["candidates"][0])
    assert first["effective"]["threads"] == 1
