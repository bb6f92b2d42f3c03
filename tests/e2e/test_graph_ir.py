import numpy as np
import openvino as ov
import openvino.opset1 as op1
import openvino.opset14 as op
import pytest
from graphs import acl, check_cuts_are_refused, check_small_network, macs, shapes
from harness import fuzz
from openvino.utils.node_factory import NodeFactory


def weights(*shape):
    return op.constant(np.full(shape, 0.01, np.float32))


def whole(values):
    return op.constant(np.int64(values))


def save(path, inputs, outputs):
    """`outputs` maps names to nodes."""
    for name, node in outputs.items():
        node.set_friendly_name(name)
    ports = [port for node in outputs.values() for port in node.outputs()]
    ov.serialize(ov.Model(ports, inputs), path)
    return path


def small_network(path):
    x = op.parameter([1, 4, 9, 12], name="x")
    y = op.group_convolution(x, weights(2, 3, 2, 3, 5), [2, 1], [1, 2], [1, 2], [1, 1])
    y = op.relu(op.add(y, weights(1, 6, 1, 1)))
    y = op1.max_pool(y, [2, 2], [0, 0], [0, 0], [2, 2])
    y = op.matmul(op.reshape(y, whole([0, -1]), True), weights(7, 72), False, True)
    return save(path, [x], {"prob": op.softmax(op.add(y, weights(1, 7)), 1)})


def windows(x, plane):
    made = {}
    for padding in ("explicit", "valid", "same_upper", "same_lower"):
        window = ([2, 3], [1, 0], [2, 1], [1, 2])
        made[f"conv_{padding}"] = op.convolution(x, weights(5, 4, 3, 2), *window, padding)
        made[f"up_{padding}"] = op.convolution_backprop_data(
            x, weights(4, 5, 3, 2), window[0], None, *window[1:], padding, [1, 0]
        )
        for rounding in ("floor", "ceil", "ceil_torch"):
            window = ([3, 2], [1, 0], [1, 1], [2, 2])
            made[f"avg_{padding}_{rounding}"] = op.avg_pool(x, *window, False, rounding, padding)
            made[f"max_{padding}_{rounding}"] = op.max_pool(
                x, window[0], [1, 2], *window[1:], rounding, padding
            )
    doubled, axes = op.multiply(plane, whole(2)), whole([2, 3])
    scales = op.constant(np.float32([1.5, 0.7]))
    by_scale = {"mode": "nearest", "shape_calculation_mode": "scales"}
    old = {"mode": "nearest", "axes": [2, 3], "align_corners": False}
    return made | {
        "group_up": op.group_convolution_backprop_data(x, weights(2, 2, 3, 3, 3), [2, 2], doubled),
        "adaptive": op.adaptive_avg_pool(x, whole([2, 3])),
        "resize1": op1.interpolate(x, doubled, old),
        "resize4": NodeFactory("opset4").create(
            "Interpolate", [x, doubled, scales, axes], by_scale
        ),
        "resize11": op.interpolate(x, doubled, "linear", "sizes", [0, 0, 1, 0], axes=axes),
        "scaled11": op.interpolate(x, scales, "linear", "scales", axes=axes),
        "deep": op.space_to_depth(x, "blocks_first", 2),
        "wide": op.depth_to_space(x, "blocks_first", 2),
        "batched": op.space_to_batch(
            x, whole([1, 1, 2, 2]), whole([0, 0, 1, 0]), whole([0, 0, 1, 2])
        ),
    }


def moves(x, sizes):
    batch = op.gather(sizes, whole([0]), whole(0))
    rows = op.reshape(x, op.concat([batch, whole([-1, 4])], 0), False)
    mean = op.reduce_mean(x, whole([2, 3]), True)
    zeros = whole([0, 0, 0])
    return {
        "scores": op.matmul(rows, rows, False, True),
        "einsum": op.einsum([rows, rows], "bik,bjk->bij"),
        "attention": op.scaled_dot_product_attention(rows, rows, rows),
        "turned": op.transpose(x, whole([0, 2, 3, 1])),
        "padded": op.pad(x, whole([0, 0, 1, -1]), whole([0, 1, 2, 0]), "constant"),
        "halves": op.split(x, whole(1), 2),
        "parts": op.variadic_split(x, whole(-1), whole([1, -1])),
        "slice": op.slice(x, whole([-1, 1]), whole([0, 99]), whole([-2, 2]), whole([2, 3])),
        "strided": op.strided_slice(
            x, whole([0, -2, 1]), whole([0, 0, -1]), whole([1, -2, 3]), [1, 0, 0], [1, 1, 0]
        ),
        "masked": op.strided_slice(
            x, zeros, zeros, whole([1, 1, 1]), [0] * 3, [0] * 3, [1, 0, 0], [0, 0, 1], [0, 1, 0]
        ),
        "tiled": op.tile(x, whole([2, 1, 3])),
        "points": op.gather_nd(x, whole([[0, 1], [0, 2], [0, 0]])),
        "squeezed": op.squeeze(mean, whole([2, 3])),
        "raised": op.unsqueeze(x, whole([-1, 0])),
        "not_reduced": op.reduce_sum(x, whole([])),
        "spread": op.broadcast(mean, sizes),
        "both_ways": op.broadcast(x, whole([2, 1, 1, 1, 1]), broadcast_spec="BIDIRECTIONAL"),
        "top": op.topk(x, whole(2), 2, "max", "value"),
        "hot": op.one_hot(batch, whole(5), weights(), weights(), 0),
        "steps": op.range(
            whole(0), op.squeeze(op.divide(batch, whole(1)), whole([0])), whole(1), "i64"
        ),
        "selected": op.select(op.greater(x, mean), mean, weights(1)),
        "lstm": op.lstm_sequence(
            rows,
            *[op.broadcast(weights(), op.concat([batch, whole([2, 3])], 0))] * 2,
            op.broadcast(op.gather(op.shape_of(rows), whole(1), whole(0)), batch),
            *(weights(2, 12, 4), weights(2, 12, 3), weights(2, 12), 3, "bidirectional"),
        ),
    }


def many_operators(path):
    x = op.parameter([1, 4, 6, 8], name="x")
    sizes = op.shape_of(x)
    return save(path, [x], windows(x, op.gather(sizes, whole([2, 3]), whole(0))) | moves(x, sizes))


def control_flow(path):
    x, first = op.parameter([2, 5, 4], name="x"), op.parameter([2, 1, 4], name="first")
    flag = op.parameter([], bool, name="flag")
    item, state = op.parameter([2, 1, 4]), op.parameter([2, 1, 4])
    result = op.result(op.matmul(op.add(item, state), weights(4, 4), False, False))
    scan = op.tensor_iterator()
    scan.set_function(ov.Model([result], [item, state]))
    scan.set_sliced_input(item, x.output(0), 0, 1, 1, -1, 1)
    scan.set_merged_input(state, first.output(0), result.output(0))
    scan.get_concatenated_slices(result.output(0), 0, 1, 1, -1, 1)

    grown = op.parameter([2, -1, 4])
    longer = op.result(op.concat([grown, grown], 1))
    loop = op.loop(whole(3), op.constant(True))
    loop.set_function(ov.Model([op.result(op.constant(True)), longer], [grown]))
    loop.set_special_body_ports([-1, 0])
    loop.set_merged_input(grown, first.output(0), longer.output(0))
    loop.get_iter_value(longer.output(0), -1)

    branch = op.if_op(flag)
    a, b = op.parameter([2, 5, 4]), op.parameter([2, 5, 4])
    results = op.result(op.matmul(a, weights(4, 3), False, False)), op.result(op.relu(b))
    branch.set_then_body(ov.Model([results[0]], [a]))
    branch.set_else_body(ov.Model([results[1]], [b]))
    branch.set_input(x.output(0), a, b)
    branch.set_output(*results)
    return save(path, [x, first, flag], {"scan": scan, "loop": loop, "branch": branch})


def check_against_openvino(im, path, sizes):
    """Every layer has the shapes that OpenVINO works out."""
    model = ov.Core().read_model(path)
    model.reshape(sizes)
    theirs = {
        node.get_friendly_name(): [list(port.shape) for port in node.outputs()]
        for node in model.get_ordered_ops()
        if node.get_type_name() != "Result"
    }
    text = ",".join(f"{name}{shape}" for name, shape in sizes.items())
    graph = im.json("graph", path, "--shape", text)
    ours = shapes(graph)
    # OpenVINO adds conversions to a version 10 file as it reads it.
    assert len(ours.keys() & theirs.keys()) > 0.95 * len(theirs)
    assert {name: ours.get(name, found) for name, found in theirs.items()} == theirs
    assert graph["macs_complete"]
    return graph


def test_small_network_gives_the_counts_and_entries_of_every_format(im, tmp_path):
    path = small_network(tmp_path / "m.xml")
    check_small_network(im, path, "NCHW")
    path.with_suffix(".bin").unlink()
    check_small_network(im, path, "NCHW")


@pytest.mark.parametrize("shape", [[1, 4, 6, 8], [3, 4, 10, 14]])
def test_shapes_are_those_of_openvino(im, tmp_path, shape):
    graph = check_against_openvino(im, many_operators(tmp_path / "m.xml"), {"x": shape})
    batch, _, height, width = shape
    pixels = batch * height * width
    counts = macs(graph)
    assert counts["up_valid"] == pixels * 4 * 5 * 3 * 2
    assert counts["group_up"] == pixels * 4 * 3 * 3 * 3
    assert counts["scores"] == counts["einsum"] == pixels * height * width * 4
    assert counts["attention"] == 2 * counts["scores"]
    assert counts["lstm"] == pixels * 2 * 12 * (4 + 3)


def test_public_models_follow_another_input_shape(im, corpus):
    sizes = {"input_image": [1, 20, 30, 4], "input_mask": [1, 20, 30, 1]}
    check_against_openvino(im, corpus / "ir/background_blur_postproc.xml", sizes)
    sizes = {"left_eye_image": [2, 3, 60, 60], "right_eye_image": [2, 3, 60, 60]}
    sizes["head_pose_angles"] = [2, 3]
    check_against_openvino(im, corpus / "ir/gaze-estimation-adas-0002-FP16-INT8.xml", sizes)


def test_quantizing_changes_no_count(im, corpus):
    plain, quantized = (
        im.json("graph", corpus / f"ir/landmarks-regression-retail-0009-{kind}.xml")
        for kind in ("FP16", "FP16-INT8")
    )
    assert (plain["parameters"], plain["macs"]) == (quantized["parameters"], quantized["macs"])


def test_alexnet_without_weights_has_the_entries_of_the_built_in_one(im, corpus):
    entries = acl(im, corpus / "ir/alexnet_no_weights.xml")
    assert entries.pop(1) == ("GenericLayer", {"op": "Add", "attributes": {}})  # the mean
    assert entries == acl(im, "builtin:alexnet")


def test_bodies_follow_another_input_shape(im, tmp_path):
    graph = im.json("graph", control_flow(tmp_path / "m.xml"), "--shape", "x[3,7,4],first[3,1,4]")
    found = shapes(graph)
    assert found["scan"] == [[3, 7, 4]]
    assert found["loop"] == [[3, None, 4]]
    assert found["branch"] == [[3, 7, None]]
    assert macs(graph) == {"scan": 7 * 3 * 16, "branch": None}


def test_a_fixed_flattening_follows_the_batch_as_in_openvino(im, tmp_path):
    x = op.parameter([1, 2, 3], name="x")
    y = op.matmul(op.reshape(x, whole([1, 6]), False), weights(6, 5), False, False)
    path = save(tmp_path / "m.xml", [x], {"y": y})
    assert im.json("graph", path, "--batch", 4)["macs"] == 4 * 30
    assert ov.Core().read_model(path).reshape([4, 2, 3]) is None


def test_a_shape_in_the_wrong_layout_is_refused(im, tmp_path):
    done = im("graph", small_network(tmp_path / "m.xml"), "--shape", "[1,9,12,4]", status=None)
    assert done.returncode != 0 and "channels" in done.stderr


def test_generated_indices_are_valid(im, tmp_path):
    ids = op.parameter([1, 64], np.int64, name="a")
    y = op.gather(weights(5, 3), op.convert(ids, np.int32), whole(1))
    result = im.json("bench", save(tmp_path / "m.xml", [ids], {"y": y}), "--iterations", 1)
    assert "0..2" in result["inputs"][0]["source"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_an_editor_reads_the_same(im, tmp_path, encoding):
    path = small_network(tmp_path / "m.xml")
    before = im.json("graph", path)
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert im.json("graph", path) == before


def test_cut_files_are_refused(im, tmp_path):
    path = small_network(tmp_path / "m.xml")
    check_cuts_are_refused(im, path)
    path.with_suffix(".bin").write_bytes(b"short")
    assert "beyond the end of the .bin" in im("graph", path, status=1).stderr


def chain(edges="0>1 1>2 2>3", shape="1", prologue="", version=11):
    ports = '<input><port id="0"/></input><output><port id="1" precision="FP32"/></output>'
    lines = "".join(
        f'<edge from-layer="{edge[0]}" from-port="1" to-layer="{edge[2]}" to-port="0"/>'
        for edge in edges.split()
    )
    return f"""{prologue}<net version="{version}"><layers>
        <layer id="0" name="x" type="Parameter"><data shape="{shape}" element_type="f32"/>
            <output><port id="1"/></output></layer>
        <layer id="1" name="a" type="ReLU">{ports}</layer>
        <layer id="2" name="b" type="ReLU">{ports}</layer>
        <layer id="3" name="y" type="Result"><input><port id="0"/></input></layer>
        </layers><edges>{lines}</edges></net>"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (chain(edges="2>1 1>2 2>3"), "cycle"),
        (chain(edges="0>1 7>2 2>3"), "dangling edge"),
        (chain(edges="0>1 2>3"), "dangling edge"),
        (chain(shape="4294967296,4294967296"), "overflow"),
        (chain(shape="99999999999999999999"), "overflow"),
        (chain(prologue='<!DOCTYPE net [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>'), "entities"),
        (chain(prologue='<!DOCTYPE net [<!ENTITY a SYSTEM "other.txt">]>'), "entities"),
        (chain(version=7), "convert the model again"),
        ("<net>" + '<layers><layer id="0" type="Loop"><body>' * 100, "limit of 64"),
        ("<net>" + "<a>" * 5000, "limit of 1000"),
        ("<svg/>", "not an OpenVINO IR"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_broken_file_is_refused(im, tmp_path, text, message):
    (tmp_path / "m.xml").write_text(text)
    assert message in im("graph", "m.xml", status=1).stderr


def test_fuzzing_finds_nothing(tmp_path):
    makers = (small_network, many_operators, control_flow)
    fuzz("ir", [make(tmp_path / f"{make.__name__}.xml") for make in makers], runs=600)
