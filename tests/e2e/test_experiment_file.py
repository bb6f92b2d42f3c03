"""Reading and planning experiment files. Nothing here measures."""

import json
import re

import jsonschema
import pytest
import yaml
from experiments import CONFIG, files_below, write
from harness import BUILD, ROOT, fuzz
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

CLEAN = """\
project:
  name: Überblick
  run_id: r1
openvino:
  mode: install
  install_dir: /opt/openvino
device:
  kind: android
  serials: [A1, B2]
models:
  - name: net
    path: net.xml
run:
  repeats: 2
  warmup: true
  matrix:
    niter: [10]
    nstreams: ["1", "AUTO"]
    threads: [2, 4]
report:
  sinks:
    - type: csv
      path: r.csv
"""

EVERY_KEY = """\
project: {name: n, run_id: r1, description: d, version: 1.0}
build:
  enabled: true
  openvino_repo: /src/openvino
  openvino_commit: HEAD
  build_type: Release
  toolchain: {android_ndk: /ndk, abi: arm64-v8a, api_level: "24", cmake: cmake, ninja: ninja}
  options: {ENABLE_LTO: ON, CMAKE_CXX_FLAGS: -O3}
package:
  include_symbols: false
  extra_files: [a.txt]
  strip_binaries: true
  compression: gzip
  exclude_patterns: ["*.a"]
  output_dir: out
  bundle_name: b
device:
  type: linux_ssh
  host: board
  port: 2222
  user: pi
  key_path: ~/.ssh/id
  password: p
  push_dir: /tmp/x
  use_root: false
  env_vars: {A: 1}
  setup_commands: ["true"]
  cleanup_commands: ["true"]
models:
  - name: net
    path: net.xml
    precision: FP16
    tags: {family: resnet}
    input_shape: [1, 3, 224, 224]
    layout: NCHW
    mean_values: [1, 2, 3]
    scale_values: [4, 5, 6]
run:
  enabled: true
  repeats: 3
  cooldown_sec: 5
  timeout_sec: 120
  warmup: 1
  warmup_runs: 2
  custom_args: ["-hint", "none"]
  matrix:
    niter: [200]
    api: [sync, async]
    nireq: [1]
    nstreams: ["1"]
    device: [CPU]
    threads: [4]
    infer_precision: [INT8]
    batch: [1, 2]
  advanced: {pin_threads: true, numa_node: 0, enable_profiling: true, cache_dir: cache}
report:
  enabled: true
  sinks:
    - {type: json, path: r.json, options: {indent: 4}}
    - {type: csv, path: r.csv, options: {sep: ";", index: false}}
    - {type: sqlite, path: r.db}
    - {type: html, path: r.html}
  tags: {a: b}
  aggregate: true
  include_raw: false
  aggregation: {metrics: [mean, std], percentiles: [0.5, 0.95]}
  filters: {min_throughput: 1.0, max_latency: 100}
  comparison: {baseline_path: old.json, regression_threshold: -5.0}
  artifacts: {save_logs: true, save_stdout: true, save_profiling: true}
"""


def plan(im, text, *flags, encoding="utf-8", **options):
    (im.folder / "e.yaml").write_bytes(text.encode(encoding))
    return im.json("plan", *CONFIG, *flags, **options)


def refusal(im, text, *flags):
    (im.folder / "e.yaml").write_text(text)
    done = im("all", *CONFIG, *flags, status=2)
    assert files_below(im.folder) == ["e.yaml"]
    return done.stderr


def test_cases_come_in_the_old_order_with_the_old_defaults(im):
    cases = plan(im, CLEAN)["cases"]
    assert [(c["target"], c["nstreams"], c["threads"]) for c in cases] == [
        (serial, streams, threads)
        for serial in ("A1", "B2")
        for streams in ("1", "AUTO")
        for threads in ("2", "4")
    ]
    defaults = {"device": "CPU", "api": "sync", "nireq": "1", "infer_precision": "FP16"}
    assert defaults.items() <= cases[0].items()


@pytest.mark.parametrize("command", ["all", "build", "package", "deploy", "run"])
def test_a_dry_run_lists_the_cases_and_touches_nothing(im, tmp_path, command):
    (tmp_path / "e.yaml").write_text(CLEAN)
    shown = im(command, *CONFIG, "--dry-run", env={"PATH": "/nonexistent"}).stdout
    assert "8 cases x 2 repeats = 16 runs" in shown and shown.count("B2") == 4
    assert [path.name for path in tmp_path.iterdir()] == ["e.yaml"]


def test_the_link_named_ovmobilebench_takes_the_same_commands(im, tmp_path):
    (tmp_path / "e.yaml").write_text(CLEAN)
    im.path = BUILD / "ovmobilebench"
    assert "16 runs" in im("all", "--config", "e.yaml", "--dry-run", "-v").stdout
    listed = im("--help").stdout
    assert all(name in listed for name in ("list-devices", "list-ssh-devices", "validate-models"))
    im("build", status=2)


def test_every_old_key_is_known(im):
    cases = plan(im, EVERY_KEY, "--strict")["cases"]
    assert [(c["api"], c["batch"]) for c in cases] == [
        (api, batch) for api in ("sync", "async") for batch in "12"
    ]
    assert cases[0]["target"] == "pi@board:2222"


def test_keys_that_can_do_nothing_are_warned_of(im, tmp_path):
    sink = {"path": "r.html", "options": {"template": "t.html"}}
    write(tmp_path, device={"use_root": True}, report={"sinks": [sink]})
    said = im("plan", *CONFIG).stderr
    assert "use_root has no effect" in said and "template is ignored" in said


def test_the_sample_files_of_the_corpus_can_be_planned(im, corpus):
    for path in sorted((corpus / "experiments").iterdir()):
        assert re.search(r"= \d+ runs?\n", im("all", "-c", path, "--dry-run", "--strict").stdout)
    assert files_below(im.folder) == []


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        ("\ufeff" + CLEAN, "utf-16-be"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("[10]", '["10"]').replace("repeats: 2", "repeats: '2'"), "utf-8"),
        (CLEAN.replace("[10]", "10").replace("warmup: true", "warmup: ON"), "utf-8"),
        (CLEAN.replace('"1"', "1").replace("kind: android", "type: Android"), "utf-8"),
        ("---\n" + CLEAN + "...\n", "utf-8"),
    ],
    ids=["bom", "utf16", "utf16be", "crlf", "quoted", "scalar", "bare", "markers"],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(im, text, encoding):
    assert plan(im, text, "--strict", encoding=encoding) == plan(im, CLEAN)


def test_anchors_merges_and_variables(im):
    text = """\
.board: &board {kind: linux_ssh, username: pi, port: 22}
project: {name: n, run_id: "run-${NUMBER}"}
device:
  - {<<: *board, host: a}
  - {<<: *board, host: "${OTHER:-b}", port: 2222}
models: m.onnx
report: {sinks: r.json}
"""
    found = plan(im, text, "--strict", env={"NUMBER": "7"})
    assert found["run_id"] == "run-7"
    assert [case["target"] for case in found["cases"]] == ["pi@a:22", "pi@b:2222"]
    assert "e.yaml:2:28: the environment variable NUMBER is not set" in refusal(im, text)


def test_all_errors_come_at_once_with_their_places(im):
    text = (
        CLEAN.replace("repeats: 2", "repeats: many")
        .replace("kind: android", "kind: andriod")
        .replace("threads: [2, 4]", "treads: [2, 4]\n    api: [sink]")
        .replace("  run_id: r1\n", "")
    )
    said = refusal(im, text, "--strict")
    for expected in (
        "e.yaml:2:3: project.run_id is required",
        "e.yaml:7:9: device.kind: 'andriod' is not one of: android, linux_ssh, local, ios; did you "
        "mean 'android'?",
        "e.yaml:13:12: run.repeats: 'many' is not a whole number",
        "e.yaml:18:5: unknown key 'treads' in run.matrix; did you mean 'threads'?",
        "e.yaml:19:11: run.matrix.api: 'sink' is not one of: sync, async",
    ):
        assert expected in said


def test_an_unknown_key_warns_unless_strict(im, tmp_path):
    text = CLEAN.replace("warmup:", "warmpu:")
    assert "did you mean 'warmup'?" in refusal(im, text, "--strict")
    assert "warning: e.yaml:15:3: unknown key 'warmpu'" in im("plan", *CONFIG).stderr


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("threads:", "treads:"), ("matrix:", "matrx:"), ("  sinks:", "  requires: p99<=1\n  sinks:")],
)
def test_a_slip_that_would_measure_or_check_less_is_an_error(im, right, wrong):
    assert "did you mean" in refusal(im, CLEAN.replace(right, wrong))


def test_only_a_file_of_ovmobilebench_may_have_an_unknown_axis(im):
    text = CLEAN.replace("threads:", "colour:")
    assert len(plan(im, text)["cases"]) == 4
    assert "unknown key 'colour'" in refusal(im, text + "runtimes: openvino\n")


@pytest.mark.parametrize("runtime", ["openvino", "OpenVINO"])
def test_other_files_get_no_defaults_and_a_runtime_has_any_letter_case(im, runtime):
    case = plan(im, CLEAN.replace("    threads: [2, 4]\n", "") + f"runtimes: {runtime}\n")
    unset = dict.fromkeys(["device", "api", "nireq", "threads", "infer_precision"])
    assert (unset | {"runtime": "openvino"}).items() <= case["cases"][0].items()


def test_a_scan_follows_no_link_back_to_its_folder(im, tmp_path):
    for name in "ab":
        (tmp_path / "zoo" / name).mkdir(parents=True)
        (tmp_path / "zoo" / name / "m.onnx").touch()
    (tmp_path / "zoo/a/back").symlink_to("..")
    write(tmp_path, models={"directories": "zoo"})
    assert [case["model"] for case in im.json("plan", *CONFIG)["cases"]] == ["m", "zoo/b/m.onnx"]


def test_a_key_that_cannot_take_effect_warns(im, tmp_path):
    write(
        tmp_path,
        device=[{"kind": "local", "push_dir": "/x", "serials": []}, {"host": "pi"}],
        report={
            "sinks": [{"path": "r.json", "options": {"sep": ";", "indent": 4}}],
            "aggregate": False,
            "aggregation": {"percentiles": [0.5]},
            "comparison": {"regression_threshold": -3},
            "artifacts": {"save_profiling": True},
        },
    )
    assert set(re.findall(r"(\S+) is ignored, as", im("plan", *CONFIG).stderr)) == {
        "device.push_dir",
        "device.host",
        "report.sinks.options.sep",
        "report.aggregation",
        "report.comparison",
        "report.artifacts.save_profiling",
    }


BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 30)
)
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{i}: &a{i} {{<<: [{', '.join([f'*a{i - 1}'] * 9)}]}}\n" for i in range(1, 15)
)
HUGE_MATRIX = CLEAN.replace(
    "threads: [2, 4]",
    "\n    ".join(f"{key}: {list(range(1, 1001))}" for key in ("threads", "nireq", "seed", "trim")),
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (BOMB, "limit of 200000 values"),
        (MERGE_BOMB, "limit of 200000 values"),
        ("a: &a [*a]", "an alias needs an anchor"),
        ("a: " + "[" * 100000, "limit of 32 levels"),
        ("#" * (5 << 20), "limit"),
        (HUGE_MATRIX, "the limit is 1000000"),
        ("", "the file is empty"),
        ("- a\n", "expected a map"),
        ("a:\n\tb: 1\n", "indent with spaces"),
        (CLEAN.replace("name: Ü", "name:\u00a0Ü"), "no-break spaces"),
        (CLEAN + "run: {}\n", "duplicate key 'run'"),
        (CLEAN.replace("[2, 4]", "[]"), "an empty list"),
        (CLEAN.replace("r1", "../../up"), "project.run_id names a folder"),
        (CLEAN.replace("r1", "/tmp/up"), "project.run_id names a folder"),
        (CLEAN.replace("r1", ".."), "project.run_id names a folder"),
        (CLEAN.replace("r.csv", "artifacts/r1/results.db"), "would overwrite the store"),
        (CLEAN + "    - {type: json, path: ./x/../r.csv}\n", "would overwrite another sink"),
        (CLEAN.replace("r.csv", "e.yaml"), "would overwrite e.yaml"),
        (CLEAN + "  comparison: {baseline_path: artifacts/r1}\n", "compared with itself"),
        (CLEAN + "  require: [p99_ms<20]\n", "not of the form FIELD<=VALUE"),
        (CLEAN + "  require: [cosine>=0.99]\n", "needs report.comparison.baseline_path"),
        (CLEAN + "  metric: speed\n", "'speed' is no figure"),
        (CLEAN.replace("B2", "A1"), "listed twice"),
        (CLEAN.replace("android", "linux_ssh"), "device.host is required"),
    ],
    ids=lambda value: re.sub(r"\W+", "_", value[:20]),
)
def test_a_bad_file_is_refused_with_its_reason(im, text, expected):
    assert expected in refusal(im, text)


def test_a_refusal_never_shows_a_password(im):
    text = CLEAN.replace("  serials", "  password: [hunter2]\n  pasword: hunter2\n  serials")
    assert "hunter2" not in refusal(im, text)
    assert "hunter2" not in refusal(im, 'device: {password: "hunter2${"}\n')
    assert "hunter2" not in refusal(im, "device:\n  password: *hunter2\n")


def test_runtimes_and_any_option_are_axes_and_rules_exclude(im, tmp_path):
    write(
        tmp_path,
        models=["a.onnx", "b.tflite"],
        runtimes=["onnxruntime@1.20", "litert"],
        run={
            "matrix": {"cpus": ["big", "little"]},
            "exclude": [
                {"model": "a", "runtime": "litert"},
                {"model": "b*", "runtime": "onnxruntime@1.20"},
                {"model": "b", "cpus": "little"},
            ],
        },
    )
    assert [(c["model"], c["runtime"], c["cpus"]) for c in im.json("plan", *CONFIG)["cases"]] == [
        ("a", "onnxruntime@1.20", "big"),
        ("a", "onnxruntime@1.20", "little"),
        ("b", "litert", "big"),
    ]


def test_folders_are_searched_in_order_after_the_listed_models(im, tmp_path):
    for name in ("z.xml", "z.bin", "deep/b_int8.tflite", "a.onnx", "old.pb", "notes.txt"):
        (tmp_path / "zoo" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "zoo" / name).touch()
    (tmp_path / "zoo/loop").symlink_to(".")
    listed = [{"name": "first", "path": "zoo/z.xml"}]
    write(tmp_path, models={"directories": ["zoo", "absent"], "models": listed})
    done = im("plan", *CONFIG, "--format", "json")
    assert [case["model"] for case in json.loads(done.stdout)["cases"]] == ["first", "a", "b_int8"]
    assert "there is no folder absent" in done.stderr and "old.pb is skipped" in done.stderr


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    threads=st.lists(st.integers(1, 9), min_size=1, max_size=4, unique=True),
    batches=st.lists(st.integers(1, 9), min_size=2, max_size=4, unique=True),
    flow=st.booleans(),
)
def test_the_plan_is_the_product_of_the_axes_less_the_exclusions(im_plain, threads, batches, flow):
    experiment = yaml.safe_load(CLEAN)
    left_out = {"target": "B2", "threads": threads[0], "batch": batches[-1]}
    experiment["run"] = {"matrix": {"batch": batches, "threads": threads}, "exclude": [left_out]}
    cases = plan(im_plain, yaml.dump(experiment, default_flow_style=flow))["cases"]
    every = [(s, t, b) for s in ("A1", "B2") for t in threads for b in batches]
    every.remove(tuple(left_out.values()))
    assert [(c["target"], int(c["threads"]), int(c["batch"])) for c in cases] == every


def test_the_published_schema_is_current_and_judges_files(im):
    def rules(text):
        return re.sub(r'"description": ".*', "", text)

    published = (ROOT / "docs/experiment.schema.json").read_text()
    assert rules(im("init", "--schema").stdout) == rules(published), (
        "run: infermeter init --schema --force docs/experiment.schema.json"
    )
    schema = json.loads(published)
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    for text in (CLEAN, EVERY_KEY, im("init", "-").stdout):
        validator.validate(yaml.safe_load(text))
    for old, new in (("repeats", "repeets"), ("android", "andriod"), ("[10]", "[0]")):
        assert not validator.is_valid(yaml.safe_load(CLEAN.replace(old, new)))


def test_fuzzing_the_file(tmp_path):
    texts = [
        CLEAN,
        EVERY_KEY,
        BOMB[:200],
        CLEAN + "runtimes: [a, b]\nhosts: [{host: h, jobs: 2}]\n",
    ]
    for i, text in enumerate(texts):
        (tmp_path / f"{i}.yaml").write_text(text)
    fuzz("experiment", sorted(tmp_path.iterdir()), runs=1000)
