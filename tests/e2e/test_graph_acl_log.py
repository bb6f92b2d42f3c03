"""`graph` on the log of Arm Compute Library's graph API. The logs are written here."""

import json

import pytest
from graphs import acl, macs, shapes
from harness import fuzz
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

GRAPH = " [GRAPH][01-02-2024 10:00:00][INFO]  "
RECORD = " [ComputeLibrary][01-02-2024 10:00:00][INFO]  arm_compute::"
PASSES = [f"{GRAPH}Running mutating pass : {name}Mutator" for name in ("NodeFusion", "InPlace")]


def line(name, kind, fields, data_type="F32"):
    return f"{GRAPH}Instantiated {name} Type: {kind} Target: Neon Data Type: {data_type} {fields}"


def conv(name, source, weights, result, tail=""):
    fields = f"Groups: 1 Input shape: {source} Weights shape: {weights} Output shape: {result}"
    return line(name, "GEMMConvolutionLayer", fields + tail)


def add(name, shape):
    return (
        f"{GRAPH}Instantiated {name} Type: EltwiseLayer Target: Neon "
        f"Operation: ArithmeticAddition Data Type: F32 Shape: {shape}"
    )


# A grouped 5 x 3 convolution on a picture 12 wide and 9 high, as in graphs.py.
LAYERS = [
    conv("stem", "3,12,9", "3,1,1,4", "4,12,9"),
    conv("conv_g0", "2,12,9", "2,5,3,3", "3,12,5", " RELU"),
    conv("conv_g1", "2,12,9", "2,5,3,3", "3,12,5", " RELU"),
    line("conv", "ConcatenateLayer", "Shape: 6,12,5 Num Inputs: 2 Axis: 0"),
    line("pool", "PoolingLayer", "Input shape: 6,12,5 Output shape: 6,6,3 Pooling info: MAX"),
    line(
        "norm",
        "NormalizationLayer",
        "Input shape: 6,6,3 Output shape: 6,6,3 Normalization info: CROSS_MAP",
    ),
    line("fc", "FullyConnectedLayer", "Input shape: 6,6,3 Weights shape: 108,7 Output shape: 7"),
    line("prob", "SoftmaxLayer", "Input shape: 7 Output shape: 7"),
]
MACS = {"stem": 12 * 9 * 4 * 3, "conv_g0": 12 * 5 * 3 * 30, "conv_g1": 12 * 5 * 3 * 30, "fc": 756}
PARAMETERS = (12 + 4) + 2 * (90 + 3) + (756 + 7)


def record(function, **fields):
    return [f"{RECORD}{function}::configure() : ", *(f" {k}: {v}" for k, v in fields.items()), ""]


def with_records():
    tensor = "ITensor->info(): Shape=3,DataLayout=NHWC,DataType=F32"
    group = record("NEConvolutionLayer", input=tensor, biases=tensor, conv_info="1,2;2,2,1,0")
    inner = record("cpu::kernels::CpuIm2ColKernel", conv_info="9,9;9,9,9,9", biases="nullptr")
    pool = "{Type=MAX,DataLayout=NHWC,IsGlobalPooling=0,PoolSize=2,2,PadStride=2,2;0,0,0,0}"
    before = [
        record("NEConvolutionLayer", input=tensor, biases="nullptr", conv_info="1,1;0,0,0,0"),
        group + inner,
        group + inner,
        [],
        record("cpu::CpuPool2d", pool_info=pool),
        record("NENormalizationLayer", norm_info="CROSS_MAP:NormSize=5"),
        record("NEFullyConnectedLayer", biases=tensor),
        record("cpu::CpuSoftmaxGeneric", beta="0.500000", axis=0),
    ]
    return [text for lines, layer in zip(before, LAYERS, strict=True) for text in (*lines, layer)]


def save(folder, lines, name="run.log", end="\n", encoding="utf-8"):
    (folder / name).write_bytes((end.join(lines) + end).encode(encoding))
    return folder / name


def sources(graph):
    return {
        layer["name"]: [port["name"] for port in layer["inputs"] if "/" not in port["name"]]
        for layer in graph["layers"]
    }


def test_layers_counts_and_edges(im, tmp_path):
    graph = im.json("graph", save(tmp_path, PASSES + LAYERS))
    assert graph["model"]["format"] == "acl"
    assert (macs(graph), graph["parameters"]) == (MACS, PARAMETERS)
    assert graph["macs_complete"] and graph["parameters_complete"]
    assert (shapes(graph)["conv"], shapes(graph)["prob"]) == ([[1, 5, 12, 6]], [[1, 7]])
    assert [port["name"] for port in graph["outputs"]] == ["prob"]
    stem, group, fc = 324 + 12 + 4 + 432, 216 + 90 + 3 + 180, 108 + 756 + 7 + 7
    elements = [stem, group, group, 2 * 360, 360 + 108, 2 * 108, fc, 2 * 7]
    assert [layer["bytes"] for layer in graph["layers"]] == [4 * count for count in elements]
    assert sources(graph) == {
        "stem": ["input"],
        "conv_g0": ["stem"],
        "conv_g1": ["stem"],
        "conv": ["conv_g0", "conv_g1"],
        "pool": ["conv"],
        "norm": ["pool"],
        "fc": ["norm"],
        "prob": ["fc"],
    }


def test_what_the_log_does_not_say_is_null(im, tmp_path):
    entries = [fields for _, fields in acl(im, save(tmp_path, LAYERS))]
    image = {"input_width": 12, "input_height": 9, "input_channels": 3, "input_batch_size": 1}
    assert entries[0] == image | {"input_dtype": "float32", "input_layout": "NHWC"}
    window = {"conv_width": 5, "conv_height": 3, "ofm": 3, "conv_info": None, "num_groups": 1}
    assert entries[2] == window | {"fused_activation": "RELU", "kernel": "GEMMConvolutionLayer"}
    assert (entries[5]["pool_size"], entries[5]["pad_stride_info"]) == (None, None)
    known = {key for key, value in entries[6].items() if value is not None}
    assert known == {"type", "kernel"} and entries[8]["beta"] is None


def test_configure_records_add_the_settings(im, tmp_path):
    log = save(tmp_path, with_records())
    entries = [fields for _, fields in acl(im, log)]
    assert (entries[2]["conv_info"], entries[2]["pad_end"]) == ([1, 2, 2, 1], [2, 0])
    assert entries[5] == {
        "pool_type": "MAX",
        "pool_size": 2,
        "pad_stride_info": [2, 2, 0, 0],
        "rounding": "CEIL",
        "kernel": "PoolingLayer",
    }
    assert (entries[6]["norm_size"], entries[6]["alpha"], entries[8]["beta"]) == (5, None, 0.5)
    assert im.json("graph", log)["parameters"] == PARAMETERS - 4


@pytest.mark.parametrize("target", ["", " Target NEON"])
def test_the_older_form_has_no_names_and_other_shapes(im, tmp_path, target):
    def old(kind, fields):
        return f"{GRAPH}Instantiated {kind}{target} Data Type: QASYMM8 {fields}\n"

    scales = "Input QuantInfo: Scale:0.5~Offset:128 Weights QuantInfo: Scale:0.25~Offset:3"
    lines = [
        old(
            "NEDepthwiseConvolutionLayer3x3",
            f"{scales} Input shape: 10x8x16 Weights shape: 3x3x16 Output shape: 5x4x16",
        ),
        old("NEBatchNormalizationLayer", "Shape: 5x4x16 Epsilon: 0.001 BOUNDED_RELU InPlace : 1"),
        old(
            "NEDeconvolutionLayer",
            "Input shape: 5x4x16 Weights shape: 2x2x16x6 Output shape: 10x8x6",
        ),
        old("NEActivationLayer", "Shape: 10x8x6 Activation function: TANH a: 1 b: 1 InPlace : 1"),
    ]
    log = save(tmp_path, lines)
    graph = im.json("graph", log)
    assert [layer["macs"] for layer in graph["layers"]] == [5 * 4 * 16 * 9, 0, 5 * 4 * 16 * 24, 0]
    assert [layer["parameters"] for layer in graph["layers"]] == [144 + 16, 64, 384 + 6, 0]
    assert graph["inputs"] == [
        {
            "name": "input",
            "type": "uint8",
            "shape": [1, 16, 8, 10],
            "quantization": {"scale": 0.5, "zero_point": 128},
        }
    ]
    entries = [fields for _, fields in acl(im, log)]
    assert (entries[0]["input_layout"], entries[1]["num_groups"]) == ("NCHW", 16)
    assert (entries[2]["fused_activation"], entries[4]["activation_type"]) == (
        "BOUNDED_RELU",
        "TANH",
    )


def test_an_edge_that_could_be_several_is_left_out(im, tmp_path):
    def block(name, middle):
        return [
            conv(f"{name}1", "8,6,5", f"8,1,1,{middle}", f"{middle},6,5"),
            conv(f"{name}2", f"{middle},6,5", f"{middle},1,1,8", "8,6,5"),
            add(name, "8,6,5"),
        ]

    lines = [conv("stem", "3,6,5", "3,1,1,8", "8,6,5"), *block("a", 2), *block("b", 8)]
    found = sources(im.json("graph", save(tmp_path, lines)))
    assert (found["a"], found["b"]) == (["a2", "stem"], ["b2", ""])


def test_a_layer_of_an_unknown_type_has_unknown_macs(im, tmp_path):
    lines = [*LAYERS, line("new", "AttentionLayer", "Input shape: 7 Output shape: 7")]
    graph = im.json("graph", save(tmp_path, lines))
    assert graph["layers"][-1]["macs"] is None and not graph["macs_complete"]


@pytest.mark.parametrize("name", ["table", "dot", "svg", "csv", "markdown"])
def test_every_format_is_written(im, tmp_path, name):
    assert "conv_g1" in im("graph", save(tmp_path, LAYERS), "--format", name).stdout.replace(
        "\\", ""
    )


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    prefix=st.sampled_from(
        [
            "",
            "02-01 10:00:00.123  4242  4242 I stdout  : ",
            "2024-02-01T10:00:00.1Z ",
            "\x1b[32mI/acl( 42): ",
        ]
    ),
    end=st.sampled_from(["\n", "\r\n", "\r\r\n", "\x1b[0m\n", "  \n\n"]),
    noise=st.sampled_from(["Instantiated the camera", "fps: 30,2", "Test passed \xe9"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    runs=st.integers(1, 2),
    passes=st.booleans(),
)
def test_a_log_as_people_save_it_reads_as_a_clean_one(
    im, tmp_path, prefix, end, noise, encoding, runs, passes
):
    lines = PASSES * passes + with_records()
    messy = [prefix + text for entry in lines * runs for text in (entry, noise)]
    messy[-2] = messy[-2].replace(" ", "\xa0")
    clean = acl(im, save(tmp_path, lines))
    assert acl(im, save(tmp_path, messy, end=end, encoding=encoding)) == clean


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (PASSES, "logging=1"),
        (record("NEConvolutionLayer", conv_info="1,1;0,0,0,0"), "graph API"),
        (["Threads : 1", "Fast math enabled? : false", "Test passed"], "logging=1"),
        (["nothing of the library's"], "logging=1"),
        ([LAYERS[0], LAYERS[1][:-30], *LAYERS[2:]], "line 2: the layer's line is cut"),
        ([LAYERS[0], LAYERS[1][:60]], "line 2: the layer's line is cut"),
        ([conv("c", "3,8,8", "5,3,3,4", "9,8,8")], "line 1: the layer's weights do not fit"),
        ([conv("c", "3,99999999,99999999", "3,1,1,4", "4,8,8")], "too large"),
        ([*PASSES, *LAYERS, *PASSES, *LAYERS[1:]], "line 12: a second graph"),
        ([LAYERS[0] + " x" * 3000], "limit of 4096 bytes"),
        ([LAYERS[-1]] * 20001, "limit of 20000 layers"),
    ],
)
def test_a_bad_log_is_refused(im, tmp_path, lines, words):
    message = im("graph", save(tmp_path, lines), status=1).stderr
    assert "run.log" in message and words in message


def test_a_log_is_neither_run_nor_resized(im, tmp_path):
    log = save(tmp_path, LAYERS)
    for command in (["bench"], ["graph", "--finalized"]):
        assert "not run" in im(*command, log, status=1).stderr
    refused = im("graph", log, "--shape", "input[2,9,12,3]", status=None)
    assert refused.returncode and "only the shapes that ran" in refused.stderr


def test_alexnet(im, corpus, tmp_path):
    log = corpus / "acl" / "alexnet_graph.log"
    graph = im.json("graph", log)
    assert (len(graph["layers"]), graph["parameters"], graph["macs"]) == (20, 60965224, 724406816)
    assert sources(graph)["conv4_g1"] == ["conv3"] and sources(graph)["conv5_g0"] == ["conv4"]
    first = (corpus / "acl" / "alexnet_configure_fragment.log").read_text()
    both = save(tmp_path, [first, log.read_text()])
    entry = json.loads(im("graph", both, "--format", "acl").stdout)["2"]
    assert entry["ConvolutionLayer"]["conv_info"] == [4, 4, 0, 0]


def test_the_reader_survives_mutated_logs(tmp_path):
    fuzz("acl", [save(tmp_path, with_records()), save(tmp_path, LAYERS, "plain.log")])
