"""A file past a stated limit is refused with the limit's name, under a cap on memory and time."""

import json
import os
import tarfile

import coreml_models
import pytest
import test_experiment_file as yaml_cases
import test_onnx_bad_input as onnx_cases
from onnx_wire import field
from test_graph_coreml import nested_pipelines

GRAPH, PLAN = "graph f", "plan -c f"
CLEAN = {
    "project": {"name": "n", "run_id": "r"},
    "models": ["builtin:alexnet"],
    "report": {"sinks": []},
}


def many_edges():
    layer = field(1, field(4, b"Sum") + field(1, b"x") * 1000)
    return onnx_cases.many_layers(0) + field(7, layer * 8001)


def long_aliases():
    return f"x-a: &a {'x' * 2**20}\nx-b: [{', '.join(['*a'] * 100)}]\n"


def huge_archive():
    entry = tarfile.TarInfo("libonnxruntime.so")
    entry.size = 17 << 30
    return entry.tobuf(tarfile.GNU_FORMAT) + bytes(10240)


def experiment(**sections):
    return json.dumps(CLEAN | {"device": {"kind": "local"}} | sections)


# What makes the file (a number: that many zero bytes), the command, and a part of its message.
CASES = {
    "layers": (lambda: onnx_cases.many_layers(1_000_002), GRAPH, "more than the limit"),
    "edges": (many_edges, GRAPH, "limit"),
    "functions": (lambda: onnx_cases.doubling_functions(40), GRAPH, "more than the limit"),
    "subgraphs": (lambda: onnx_cases.nested_conditions(1000), GRAPH, "limit of 64"),
    "dimensions": (lambda: onnx_cases.BROKEN["too many dimensions"][0], GRAPH, "limit of 12"),
    "elements": (lambda: onnx_cases.BROKEN["huge input"][0], GRAPH, "overflow"),
    "pipelines": (lambda: nested_pipelines(70), GRAPH, "limit of 64"),
    "XML depth": (lambda: "<net>" + "<a>" * 10**6, GRAPH, "limit of 1000"),
    "YAML size": (lambda: 1 << 32, PLAN, "limit"),
    "YAML depth": (lambda: "a: " + "[" * 10**6, PLAN, "limit of 32 levels"),
    "aliases": (lambda: yaml_cases.BOMB, PLAN, "limit of 200000 values"),
    "merges": (lambda: yaml_cases.MERGE_BOMB, PLAN, "limit of 200000 values"),
    "aliased text": (long_aliases, PLAN, "limit"),
    "matrix": (lambda: yaml_cases.HUGE_MATRIX, PLAN, "the limit is 1000000"),
    "targets": (
        lambda: experiment(device={"serials": [f"s{i}" for i in range(257)]}),
        PLAN,
        "limit of 256",
    ),
    "exclusions": (lambda: experiment(run={"exclude": [{"threads": 1}] * 201}), PLAN, "limit"),
    "config size": (lambda: 1 << 32, "bench builtin:mobileone-s0 --config f", "limit"),
    "results size": (lambda: 1 << 32, "report f", "limit"),
    "log size": (lambda: 1 << 32, "import f", "limit"),
    "JSON depth": (lambda: '{"a":' * 10**6, "report f", "depth"),
    "archive size": (huge_archive, "runtimes add ./f", "GiB"),
}


@pytest.mark.parametrize("case", CASES)
def test_refused_within_the_cap(im_plain, tmp_path, case):
    make, command, told = CASES[case]
    content, path = make(), tmp_path / "f"
    if isinstance(content, int):
        path.touch()
        os.truncate(path, content)
    elif isinstance(content, dict):
        coreml_models.save(path, content)
    elif isinstance(content, str):
        path.write_text(content)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.SerializeToString())
    im_plain.prefix = ["prlimit", f"--data={512 << 20}", "--cpu=20"]
    done = im_plain(*command.split(), status=2 if command == PLAN else 1)
    assert told in done.stderr
