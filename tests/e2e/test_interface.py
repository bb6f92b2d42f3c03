"""What a release offered stays: commands, flags, JSON keys, CSV columns and YAML keys.

tests/data/interface.json lists them. Run with IM_TEST_PIN=1 to add what is new; nothing leaves it.
"""

import csv
import json
import os
import re

import experiments
import models
from harness import ROOT

PINNED = ROOT / "tests" / "data" / "interface.json"
BRIEF = "m.onnx --iterations 3 --threads 1"
DOCUMENTS = {
    # A disturbed result would leave the report without a best.
    "bench": f"bench {BRIEF} --trim 1 --rate 1000 --percentile 75 --reload --rounds 2 -o r.json"
    " --keep-disturbed",
    "profile": f"profile {BRIEF}",
    "properties": "properties m.onnx",
    "graph": "graph m.onnx",
    "graph --finalized": "graph m.onnx --finalized",
    "compare": "compare m.onnx m.onnx --threads 1 --budget 0.5 --layers",
    "evaluate": "evaluate m.onnx m.onnx --threads 1",
    "evaluate --layers": "evaluate m.onnx m.onnx --threads 1 --layers",
    "tune": "tune m.onnx --threads 1 --set graph_optimization_level=all --budget 0.01",
    "diff": "diff r.json r.json",
    "report": "report r.json",
    "import": "import run.log",
    "runtimes": "runtimes",
    "targets": "targets local",
    "plan": "plan -c e.yaml",
    "plan --shards": "plan -c e.yaml --shards",
}
LOG = """[Step 1/11] Parsing and validating input arguments
[Step 11/11] Dumping statistics report
[ INFO ] Count:            100 iterations
[ INFO ] Duration:         1000.00 ms
[ INFO ] Latency:
[ INFO ]    Median:        10.00 ms
[ INFO ] Throughput:   100.00 FPS
"""
# Whether these are there, or what they hold, depends on the machine and on its load.
VARYING = re.compile(
    r"(warnings|findings|problems)\[\]\.|(before|after)\.|notes|(best|frontier\[\])\.\w*result\."
    r"|undisturbed_samples|median_of_all_ms"
)


def key_paths(value, path=""):
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    if isinstance(value, dict):
        below = {f"{path}.{key}".lstrip("."): item for key, item in value.items()}
        paths = set(below).union(*(key_paths(item, name) for name, item in below.items()))
        return {name for name in paths if not VARYING.search(name)}
    return set()


def yaml_keys(schema, path=""):
    if isinstance(schema, list):
        return set().union(*(yaml_keys(part, path) for part in schema))
    if not isinstance(schema, dict):
        return set()
    below = {f"{path}.{k}".lstrip("."): v for k, v in schema.get("properties", {}).items()}
    rest = [part for key, part in schema.items() if key != "properties"]
    return set(below).union(yaml_keys(rest, path), *(yaml_keys(v, k) for k, v in below.items()))


def header(path):
    return set(next(csv.reader(path.read_text().splitlines())))


def offered(im):
    found = {"commands": set(im("__complete", "").stdout.split())}
    for command in found["commands"] - {"vpu_profile"}:
        help_text = im(command, "--help").stdout
        usages = re.findall(r"^  (--[\w-]+)(?:, (-[\w-]+))?", help_text, re.MULTILINE)
        found[f"flags of {command}"] = {flag for usage in usages for flag in usage if flag}
        found[f"formats of {command}"] = set(
            im("__complete", command, "--format", "").stdout.split()
        ) - {":files"}
    models.chain(im.folder / "m.onnx", 1)
    (im.folder / "run.log").write_text(LOG)
    experiments.write(im.folder)
    for name, line in DOCUMENTS.items():
        has_csv = "csv" in found[f"formats of {line.split()[0]}"]
        found[f"JSON of {name}"] = key_paths(im.json(*line.split(), *["-o", "t.csv"] * has_csv))
        if has_csv:
            found[f"CSV of {name}"] = header(im.folder / "t.csv")
    found["JSON of doctor"] = key_paths(im.json("doctor", status=None))
    im("all", *experiments.CONFIG)
    found["JSON of a sink"] = key_paths(experiments.records(im.folder))
    found["CSV of a sink"] = header(im.folder / "out" / "r.csv")
    found["YAML keys"] = yaml_keys(json.loads(im("init", "--schema", "-").stdout))
    return found


def test_nothing_released_is_gone(im_plain):
    found = offered(im_plain)
    pinned = {topic: set(names) for topic, names in json.loads(PINNED.read_text()).items()}
    if os.environ.get("IM_TEST_PIN"):
        pinned |= {topic: names | pinned.get(topic, set()) for topic, names in found.items()}
        listed = {topic: sorted(names) for topic, names in pinned.items() if names}
        PINNED.write_text(json.dumps(listed, indent=1, sort_keys=True) + "\n")
    gone = {topic: names - found.get(topic, set()) for topic, names in pinned.items()}
    assert "bench" in pinned["commands"]
    assert {topic: names for topic, names in gone.items() if names} == {}
