import pytest
from coreml_models import floats, layer, model, network, operation, program, save
from graphs import check_cuts_are_refused, check_small_network, macs, shapes
from harness import fuzz

CONVOLUTION, POOLING, ACTIVATION, INNER_PRODUCT, SOFTMAX = 100, 120, 130, 140, 175
FLATTEN, FLATTEN_TO_2D, LSTM, CUSTOM, BRANCH = 301, 1130, 420, 500, 605
PIPELINE, GLM_REGRESSOR = 202, 300


def relu(name, source):
    return layer(name, [source], ACTIVATION, {10: {}})


def small_network(any_rank=True):
    pads = {1: {10: [{1: 1, 2: 1}, {1: 2, 2: 2}]}}
    window = {1: 6, 2: 2, 10: 2, 20: [3, 5], 30: [2, 1], 50: pads, 70: 1}
    layers = [
        layer("conv", ["x"], CONVOLUTION, window | {90: floats(6, 2, 3, 5), 91: floats(6)}),
        relu("relu", "conv"),
        layer("pool", ["relu"], POOLING, {10: [2, 2], 20: [2, 2], 30: {}}),
        layer("flat", ["pool"], *((FLATTEN_TO_2D, {1: 1}) if any_rank else (FLATTEN,))),
        layer("fc", ["flat"], INNER_PRODUCT, {1: 72, 2: 7, 20: floats(72, 7), 21: floats(7)}),
        layer("prob", ["fc"], SOFTMAX),
    ]
    if any_rank:
        return network(layers, {"x": [1, 4, 9, 12]}, {"prob": []})
    return network(layers, {"x": [4, 9, 12]}, {"prob": [7]}, any_rank=False)


def small_program():
    window = {"strides": [2, 1], "pad_type": "custom", "pad": [1, 1, 2, 2], "groups": 2}
    pool = {"kernel_sizes": [2, 2], "strides": [2, 2], "pad_type": "valid"}
    operations = [
        operation("conv", "c", [1, 6, 5, 12], {"x": "x"}, weight=(6, 2, 3, 5), bias=(6,), **window),
        operation("relu", "r", [1, 6, 5, 12], {"x": "c"}),
        operation("max_pool", "p", [1, 6, 2, 6], {"x": "r"}, **pool),
        operation("reshape", "f", [1, 72], {"x": "p"}, shape=[-1, 72]),
        operation("linear", "l", [1, 7], {"x": "f"}, weight=(7, 72), bias=(7,)),
        operation("softmax", "prob", [1, 7], {"x": "l"}, axis=-1),
    ]
    return program(operations, {"x": [1, 4, 9, 12]}, {"prob": [1, 7]})


def pipeline():
    """A program, then a pipeline of a network and a linear model."""
    middle = network([relu("c", "prob"), relu("scores", "c")], {"prob": [1, 7]}, {"scores": []})
    last = model(GLM_REGRESSOR, {1: {1: bytes(8 * 7)}, 2: bytes(8)}, {"scores": []}, {"y": [1]})
    inner = model(PIPELINE, {1: [middle, last]}, {"prob": [1, 7]}, {"y": [1]})
    return model(PIPELINE, {1: [small_program(), inner]}, {"x": [1, 4, 9, 12]}, {"y": [1]})


def branching():
    branch = {1: "if", 2: "x", BRANCH: {1: {1: [relu("y", "x")]}, 2: {1: [relu("y", "x")]}}}
    return network([branch], {"x": [1]}, {"y": [1]})


@pytest.mark.parametrize("suffix", [".mlmodel", ".mlpackage"])
@pytest.mark.parametrize("make", [small_network, small_program])
def test_small_network_gives_the_counts_and_entries_of_every_format(im, tmp_path, make, suffix):
    path = save(tmp_path / f"m{suffix}", make())
    check_small_network(im, path, "NCHW")
    assert im.json("graph", path, "--batch", 3)["outputs"][0]["shape"] == [3, 7]


def test_an_older_network_has_five_dimensions_inside(im, tmp_path):
    found = shapes(im.json("graph", save(tmp_path / "m.mlmodel", small_network(any_rank=False))))
    assert (found["conv"], found["flat"]) == ([[1, 1, 6, 5, 12]], [[1, 1, 72, 1, 1]])
    assert found["prob"] == [[7]]


def test_a_pipeline_lists_the_layers_of_its_models(im, tmp_path):
    graph = im.json("graph", save(tmp_path / "m.mlmodel", pipeline()))
    ops = [layer["op"] for layer in graph["layers"] if layer["op"] != "const"]
    assert ops[-4:] == ["softmax", "activation", "activation", "glmRegressor"]
    assert list(macs(graph).values()) == [10800, 504, 7]
    assert graph["parameters"] == 697 + 8


def test_lstm_counts_every_step(im, tmp_path):
    layers = [layer("y", ["x"], LSTM, {1: 64, 2: 64, 15: {10: 1}})]
    message = network(layers, {"x": [100, 1, 64, 1, 1]}, {"y": []})
    graph = im.json("graph", save(tmp_path / "m.mlmodel", message))
    assert (graph["macs"], shapes(graph)["y"]) == (3_276_800, [[100, 1, 64, 1, 1]])


def test_pruning_changes_no_count(im, tmp_path):
    operations = [
        operation("constexpr_sparse_to_dense", "w", [7, 8], {}, nonzero_data=(5,), mask=(7,)),
        operation("linear", "y", [1, 7], {"x": "x", "weight": "w"}),
    ]
    message = program(operations, {"x": [1, 8]}, {"y": [1, 7]})
    graph = im.json("graph", save(tmp_path / "m.mlmodel", message))
    assert (graph["parameters"], graph["macs"]) == (56, 56)


def test_a_custom_layer_has_unknown_macs_and_shape(im, tmp_path):
    message = network([layer("y", ["x"], CUSTOM, {10: "Mine"})], {"x": [4]}, {"y": []})
    graph = im.json("graph", save(tmp_path / "m.mlmodel", message))
    assert (graph["macs"], shapes(graph)) == (None, {"y": [None]})
    assert graph["layers"][0]["attributes"] == {"className": "Mine"}


@pytest.mark.parametrize(
    ("ours", "twin"),
    [
        ("BlazeFaceScaled.mlmodel", "blazeface_short_range.tflite"),
        ("basic_pitch.mlpackage", "basic_pitch.tflite"),
    ],
)
def test_public_models_count_as_their_tflite_twins(im, corpus, ours, twin):
    graphs = im.json("graph", corpus / "coreml" / ours), im.json("graph", corpus / "tflite" / twin)
    assert len({graph["macs"] for graph in graphs}) == 1
    first, second = (sorted(port["shape"] for port in graph["outputs"]) for graph in graphs)
    assert first == second


@pytest.mark.parametrize("make", [small_network, small_program, pipeline])
def test_a_cut_file_is_refused(im, tmp_path, make):
    check_cuts_are_refused(im, save(tmp_path / "m.mlmodel", make()))


def nested_pipelines(depth):
    message = network([relu("y", "x")], {"x": [1]}, {"y": []})
    for _ in range(depth):
        message = model(PIPELINE, {1: message}, {"x": [1]}, {"y": []})
    return message


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        (network([relu("a", "b"), relu("b", "a")], {"x": [1]}, {"b": []}), "dangling edge"),
        (network([relu("a", "x")], {"x": [1]}, {"b": []}), "dangling edge"),
        (network([relu("a", "x")], {"x": [2**40, 2**40]}, {"a": []}), "overflow"),
        (nested_pipelines(70), "limit of 64"),
    ],
)
def test_a_broken_graph_is_refused(im, tmp_path, message, fault):
    assert fault in im("graph", save(tmp_path / "m.mlmodel", message), status=1).stderr


def test_a_manifest_cannot_lead_out_of_its_package(im, tmp_path):
    save(tmp_path / "outside.mlmodel", small_network())
    manifest = save(tmp_path / "m.mlpackage", small_network()) / "Manifest.json"
    manifest.write_text(manifest.read_text().replace("author/net", "../../outside"))
    assert "m.mlpackage" in im("graph", "m.mlpackage", status=1).stderr


def test_fuzzing_finds_nothing(tmp_path):
    seeds = [small_network(), small_network(False), small_program(), pipeline(), branching()]
    fuzz("coreml", [save(tmp_path / f"{i}.mlmodel", seed) for i, seed in enumerate(seeds)])
