import zipfile

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers
from graphs import check_cuts_are_refused, check_small_network, macs
from harness import fuzz
from tflite_subgraphs import RELU, SAME, VALID, Subgraph, weights

STRIDES = {"strideH": 2, "strideW": 1}


def small_network(path):
    g = Subgraph()
    x = g.input("x", [1, 9, 12, 4])
    operands = [x, weights(6, 3, 5, 2), weights(6)]
    x = g.add("CONV_2D", "conv", operands, "Conv2D", fusedActivationFunction=RELU, **STRIDES)
    window = {"filterHeight": 2, "filterWidth": 2, "strideH": 2, "strideW": 2}
    x = g.add("MAX_POOL_2D", "pool", [x], "Pool2D", padding=VALID, **window)
    x = g.add("RESHAPE", "flat", [x, [1, -1]])
    x = g.add("FULLY_CONNECTED", "fc", [x, weights(7, 72), weights(7)], "FullyConnected")
    g.outputs(g.add("SOFTMAX", "prob", [x], "Softmax", beta=1.0))
    return g.write(path)


def add_windows(g, x):
    for name, padding in (("same", SAME), ("valid", VALID)):
        window = STRIDES | {"padding": padding}
        operands = [x, weights(5, 3, 2, 4), weights(5)]
        g.add("CONV_2D", f"conv_{name}", operands, "Conv2D", dilationWFactor=2, **window)
        operands = [x, weights(1, 3, 3, 8), weights(8)]
        g.add("DEPTHWISE_CONV_2D", name, operands, "DepthwiseConv2D", depthMultiplier=2, **window)
        window |= {"filterHeight": 3, "filterWidth": 2}
        g.add("AVERAGE_POOL_2D", f"pool_{name}", [x], "Pool2D", **window)
    sizes = g.add("SHAPE", "sizes", [x], "Shape", "int32", outType=2)
    doubled = g.add("MUL", "doubled", [sizes, [1, 2, 1, 1]], "Mul", "int32")
    g.add("TRANSPOSE_CONV", "up", [doubled, weights(4, 3, 3, 4), x], "TransposeConv", **STRIDES)
    volume = g.add("EXPAND_DIMS", "volume", [x, [1]])
    g.add("CONV_3D", "conv3", [volume, weights(1, 3, 2, 4, 3)], "Conv3D", strideD=1, **STRIDES)
    plane = g.add("SLICE", "plane", [doubled, [1], [2]], kind="int32")
    g.add("RESIZE_BILINEAR", "resized", [x, plane], "ResizeBilinear")
    deep = g.add("SPACE_TO_DEPTH", "deep", [x], "SpaceToDepth", blockSize=2)
    g.add("DEPTH_TO_SPACE", "wide", [deep], "DepthToSpace", blockSize=2)
    batched = g.add("SPACE_TO_BATCH_ND", "batched", [x, [2, 2], [[1, 1], [0, 2]]])
    g.add("BATCH_TO_SPACE_ND", "spaced", [batched, [2, 2], [[1, 0], [0, 1]]])
    return sizes


def add_moves(g, x, sizes):
    def cut(name, operands, kind="float32", **masks):
        return g.add("STRIDED_SLICE", name, operands, "StridedSlice", kind, **masks)

    batch = cut("batch", [sizes, [0], [1], [1]], "int32", shrinkAxisMask=1)
    cut("backwards", [x, [0, -2, 1], [0, 0, -1], [1, -2, 3]], beginMask=1, endMask=3)
    cut(
        "ellipsis",
        [x, [0, 0, -1], [0, 0, 0], [1, 1, 1]],
        newAxisMask=1,
        ellipsisMask=2,
        shrinkAxisMask=4,
    )
    target = g.add(
        "PACK", "target", [batch, np.int32(-1), np.int32(4)], "Pack", "int32", valuesCount=3
    )
    rows = g.add("RESHAPE", "rows", [x, target])
    g.add("RESHAPE", "old_reshape", [x], "Reshape", newShape=[-1, 2])
    g.add("BATCH_MATMUL", "scores", [rows, rows], "BatchMatMul", adjY=True)
    for name, keep in (("fc_kept", True), ("fc_flat", False)):
        g.add("FULLY_CONNECTED", name, [rows, weights(3, 4)], "FullyConnected", keepNumDims=keep)
    g.add("TRANSPOSE", "turned", [x, [0, 3, 1, 2]])
    g.add("PAD", "padded", [x, [[0, 0], [1, 2], [3, 0], [0, 1]]])
    g.add("CONCATENATION", "joined", [x, x], "Concatenation", axis=-2)
    g.add("PACK", "stacked", [x, x], "Pack", valuesCount=2, axis=2)
    g.add("UNPACK", "channel", [x], "Unpack", count=4, num=4, axis=3)
    g.add("SPLIT", "half", [[3], x], "Split", count=2, numSplits=2)
    g.add("SPLIT_V", "part", [x, [1, -1], [2]], "SplitV", count=2, numSplits=2)
    g.add("SLICE", "slice", [x, [0, 1, 2, 0], [-1, 2, -1, 3]])
    g.add("TILE", "tiled", [x, [1, 2, 1, 3]])
    g.add("GATHER", "picked", [x, [[0, 1, 0]]], "Gather", axis=2)
    g.add("GATHER_ND", "points", [x, [[0, 1], [0, 2], [0, 0]]])
    mean = g.add("MEAN", "mean", [x, [1, 2]], "Reducer", keepDims=True)
    g.add("SQUEEZE", "squeezed", [mean], "Squeeze", squeezeDims=[1, 2])
    g.add("BROADCAST_TO", "spread", [mean, sizes])
    best = g.add("ARG_MAX", "best", [x, [3]], "ArgMax", "int32", outputType=2)
    g.add("ONE_HOT", "hot", [best, np.int32(5), np.float32(1), np.float32(0)], "OneHot", axis=1)
    g.add("FILL", "filled", [sizes, np.float32(1)])
    steps = g.add("RANGE", "steps", [np.int32(0), batch, np.int32(1)], kind="int32")
    g.add("EMBEDDING_LOOKUP", "embedded", [steps, weights(9, 5)])
    greater = g.add("GREATER", "greater", [x, mean], kind="bool")
    g.add("SELECT_V2", "selected", [greater, mean, weights(1)])


def many_operators(path):
    g = Subgraph()
    x = g.input("x", [1, 6, 8, 4])
    add_moves(g, x, add_windows(g, x))
    g.output_everything()
    return g.write(path)


def control_flow(path, turns=5):
    main = Subgraph()
    condition, body, work, idle = (Subgraph(main) for _ in range(4))
    x = main.input("x", [2, 4])
    indices = {"condSubgraphIndex": condition.index, "bodySubgraphIndex": body.index}
    count, x = main.add("WHILE", "loop", [np.int32([0]), x], "While", count=2, **indices)
    main.graph.tensors[count].type = main.graph.tensors[main.operand([0])].type
    done = main.add("EQUAL", "done", [count, [turns]], kind="bool")
    indices = {"thenSubgraphIndex": work.index, "elseSubgraphIndex": idle.index}
    main.outputs(main.add("IF", "branch", [done, x], "If", **indices))

    count, _ = condition.input("i", [1], "int32"), condition.input("state", [2, 4])
    condition.outputs(condition.add("LESS", "more", [count, [turns]], kind="bool"))
    count, x = body.input("i", [1], "int32"), body.input("state", [2, 4])
    body.outputs(
        body.add("ADD", "next", [count, [1]], "Add", "int32"),
        body.add("FULLY_CONNECTED", "step", [x, weights(4, 4)], "FullyConnected"),
    )
    operands = [work.input("a", [2, 4]), weights(3, 4)]
    work.outputs(work.add("FULLY_CONNECTED", "head", operands, "FullyConnected"))
    idle.outputs(idle.add("RELU", "rest", [idle.input("a", [2, 4])]))
    return main.write(path)


def recurrent(path):
    g = Subgraph()
    x = g.input("x", [1, 100, 64])
    states = [g.tensor(name, [1, 64], isVariable=True) for name in ("h", "c")]
    matrices, biases = [weights(64, 64) for _ in range(8)], [weights(64) for _ in range(4)]
    operands = [x, *matrices, -1, -1, -1, *biases, -1, -1, *states, -1, -1, -1, -1]
    op, options = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"
    g.outputs(g.add(op, "lstm", operands, options, fusedActivationFunction=4))
    return g.write(path)


def custom(path):
    g = Subgraph()
    options = flexbuffers.Dumps({"count": -300, "scale": 0.5, "fast": True, "label": "text"})
    g.outputs(g.add("CUSTOM", "y", [g.input("x", [1, 4])], custom="Mystery"))
    g.graph.operators[0].customOptions = list(options)
    return g.write(path)


def check_against_litert(im, path, shape=None):
    """Every tensor that a layer makes has the shape that it has after a real run."""
    interpreter = Interpreter(
        str(path),
        experimental_preserve_all_tensors=True,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    if shape:
        interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], shape)
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], np.zeros(port["shape"], port["dtype"]))
    interpreter.invoke()
    real = {port["name"]: list(port["shape"]) for port in interpreter.get_tensor_details()}
    graph = im.json("graph", path, *(["--shape", shape] if shape else []))
    ours = {port["name"]: port["shape"] for layer in graph["layers"] for port in layer["outputs"]}
    assert ours == {name: real[name] for name in ours}
    assert graph["macs_complete"]
    return graph


def test_small_network_gives_the_counts_and_entries_of_every_format(im, tmp_path):
    path = small_network(tmp_path / "m.tflite")
    check_small_network(im, path, "NHWC")
    check_against_litert(im, path)


@pytest.mark.parametrize("shape", [[1, 6, 8, 4], [3, 10, 4, 4]])
def test_shapes_are_those_of_a_real_run(im, tmp_path, shape):
    graph = check_against_litert(im, many_operators(tmp_path / "m.tflite"), shape)
    batch, height, width, _ = shape
    pixels = batch * height * width
    counts = macs(graph)
    assert counts["conv_same"] == pixels // 2 * 5 * 3 * 2 * 4
    assert counts["same"] == pixels // 2 * 8 * 3 * 3
    assert counts["up"] == pixels * 4 * 3 * 3 * 4
    assert counts["scores"] == pixels * height * width * 4
    assert counts["fc_kept"] == counts["fc_flat"] == pixels * 12


def test_public_models_have_the_shapes_of_a_real_run(im_plain, corpus):
    for path in sorted(corpus.glob("tflite/*.tflite")):
        check_against_litert(im_plain, path)


def test_a_loop_counts_each_turn_and_a_branch_the_side_taken(im, tmp_path):
    graph = check_against_litert(im, control_flow(tmp_path / "m.tflite"))
    assert macs(graph) == {"loop": 5 * 2 * 16, "branch": 2 * 12}
    assert graph["layers"][-1]["parameters"] == 12
    condition, body = graph["layers"][0]["subgraphs"]
    assert [layer["op"] for layer in condition["layers"]] == ["LESS"]
    assert macs(body) == {"step": 32}


def test_an_endless_loop_has_unknown_macs(im_plain, tmp_path):
    graph = im_plain.json("graph", control_flow(tmp_path / "m.tflite", turns=2**31 - 1))
    assert macs(graph) == {"loop": None, "branch": None}


def test_lstm_counts_every_step(im, tmp_path):
    graph = check_against_litert(im, recurrent(tmp_path / "m.tflite"))
    assert graph["macs"] == 3_276_800


def test_custom_operator_has_its_options_and_unknown_macs(im, tmp_path):
    graph = im.json("graph", custom(tmp_path / "m.tflite"))
    (layer,) = graph["layers"]
    assert layer["op"] == "CUSTOM::Mystery"
    assert layer["attributes"] == {"count": -300, "fast": True, "scale": 0.5}
    assert (layer["macs"], graph["macs"], graph["macs_complete"]) == (None, None, False)


def test_placeholder_sizes_stay_open(im, tmp_path):
    g = Subgraph()
    x = g.input("x", [1, 1, 1, 3], shapeSignature=[-1, -1, -1, 3])
    g.outputs(g.add("CONV_2D", "y", [x, weights(2, 3, 3, 3)], "Conv2D", padding=VALID, **STRIDES))
    graph = im.json("graph", g.write(tmp_path / "m.tflite"))
    assert graph["outputs"][0]["shape"] == [1, None, None, 2]


def test_ports_also_have_the_names_of_the_signature(im, tmp_path):
    g = Subgraph()
    x = g.input("serving_default_x:0", [1, 4])
    g.outputs(y := g.add("RELU", "call:0", [x]))
    path = g.write(tmp_path / "m.tflite", ({"x": x}, {"y": y}))
    (output,) = im.json("graph", path, "--shape", "x[3,4]")["outputs"]
    assert (output["aliases"], output["shape"]) == (["y"], [3, 4])


def test_appended_metadata_changes_nothing(im, tmp_path):
    path = small_network(tmp_path / "m.tflite")
    before = im.json("graph", path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    assert im.json("graph", path) == before


def test_a_shape_that_contradicts_the_model_is_refused(im, tmp_path):
    done = im("graph", small_network(tmp_path / "m.tflite"), "--shape", "[1,4,9,12]", status=None)
    assert done.returncode != 0 and "layer '" in done.stderr


@pytest.mark.parametrize("runtime", ["litert", "openvino"])
def test_generated_indices_are_valid(im, tmp_path, runtime):
    g = Subgraph()
    ids = g.input("a", [1, 64], "int32")
    g.outputs(g.add("GATHER", "y", [weights(3, 2), ids], "Gather"))
    g.graph.tensors[-1].shape = [1, 64, 2]
    path = g.write(tmp_path / "m.tflite")
    result = im.json("bench", path, "--runtime", runtime, "--iterations", 1)
    assert "0..2" in result["inputs"][0]["source"]


def test_a_cut_file_is_refused(im, tmp_path):
    check_cuts_are_refused(im, small_network(tmp_path / "m.tflite"))


@pytest.mark.parametrize("fault", ["cycle", "dangling edge", "overflow", "nested"])
def test_a_broken_graph_is_refused(im, tmp_path, fault):
    g = Subgraph()
    x = g.input("x", [2**31 - 1] * 3 if fault == "overflow" else [1])
    if fault == "nested":
        x = g.add("IF", "again", [x], "If")
    source = {"cycle": x + 2, "dangling edge": 99}.get(fault, x)
    g.outputs(g.add("RELU", "b", [g.add("RELU", "a", [source])]))
    assert fault in im("graph", g.write(tmp_path / "m.tflite"), status=1).stderr


def test_fuzzing_finds_nothing(tmp_path):
    makers = (small_network, many_operators, control_flow, custom)
    fuzz("tflite", [make(tmp_path / f"{make.__name__}.tflite") for make in makers], runs=600)
