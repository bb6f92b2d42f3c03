"""What a model is fed: generated values that are valid, and files that arrive as they should."""

import itertools

import lite_models
import models
import numpy as np
import openvino
import pytest
from harness import fuzz
from models import node, port
from onnx import TensorProto, helper
from PIL import Image
from tflite_subgraphs import Subgraph

ONCE = ["--iterations", 1, "--warmup", 0]
RUNTIMES = ["onnxruntime", "openvino"]
INT64 = TensorProto.INT64
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 5, 3), np.uint8)


def expecting(path, arrays, tolerance=0.0, shapes=None):
    """A model that fails, in a Reshape, unless each input is within `tolerance` of its array."""
    nodes, inputs, stored = [], [], {"limit": np.float32(tolerance), "fit": np.array([2, 3])}
    stored["item"] = np.ones(6, "f")
    for i, (name, array) in enumerate(arrays.items()):
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        inputs.append(port(name, (shapes or {}).get(name, array.shape), kind))
        stored[f"expected{i}"] = array.astype("f")
        nodes += [
            node("Cast", [name], [f"real{i}"], to=TensorProto.FLOAT),
            node("Sub", [f"real{i}", f"expected{i}"], [f"error{i}"]),
            node("ReduceL1", [f"error{i}"], [f"size{i}"], keepdims=0),
            node("Greater", [f"size{i}", "limit"], [f"wrong{i}"]),
            node("Cast", [f"wrong{i}"], [f"extra{i}"], to=INT64),
            node("Add", [f"extra{i}", "fit"], [f"shape{i}"]),
            node("Reshape", ["item", f"shape{i}"], [f"y{i}"]),
        ]
    outputs = [port(f"y{i}", [None, None]) for i in range(len(arrays))]
    return models.save(path, nodes, inputs, outputs, stored)


def inputs_of(im, model, *flags):
    return {i["name"]: i for i in im.json("bench", model, *ONCE, *flags)["inputs"]}


def refusal(im, model, *flags, status=1):
    return im("bench", model, *ONCE, *flags, status=status).stderr


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_open_dimensions_take_a_stated_default_or_one_setting(im_plain, tmp_path, runtime):
    a, b, y = (port(name, ["batch", "seq"]) for name in "aby")
    model = models.save(tmp_path / "m.onnx", [node("Add", ["a", "b"], ["y"])], [a, b], [y])
    result = im_plain.json("bench", model, "--runtime", runtime, *ONCE)
    assert [i["shape"] for i in result["inputs"]] == [[1, 128]] * 2
    assert "a[1,128],b[1,128]" in result["notes"][0] and "--dim seq=N" in result["notes"][0]
    for flags in ["--dim", "seq=7"], ["--shape", "a[1,7]"]:
        given = inputs_of(im_plain, model, "--runtime", runtime, *flags)
        assert [i["shape"] for i in given.values()] == [[1, 7]] * 2


def test_only_a_guess_that_can_matter_gets_a_note(im, tmp_path):
    def notes(ports, *flags):
        return im.json("bench", identities(tmp_path / "m.onnx", *ports), *ONCE, *flags).get("notes")

    assert not notes([port("x", [None, 3, 8, 8]), port("weight", [None])])
    tokens = [port(name, [None, None], INT64) for name in ["ids", "mask"]]
    assert not notes(tokens, "--shape", "ids[2,9]")
    assert "x[1]" in notes([port("x", [None])])[0]


@pytest.mark.parametrize(("shape", "found"), [([1, "sequence"], [1, 512]), ([None], [512])])
def test_a_default_is_longer_than_the_padding_that_reflects_it(im, tmp_path, shape, found):
    pads = np.array(([0] * (len(shape) - 1) + [128]) * 2)
    pad = node("Pad", ["x", "pads"], ["y"], mode="reflect")
    ports = [port("x", shape)], [port("y", None)]
    model = models.save(tmp_path / "m.onnx", [pad], *ports, {"pads": pads})
    assert inputs_of(im, model)["x"]["shape"] == found


@pytest.mark.parametrize(
    ("flags", "lengths"), [([], ["32", "33"]), (["--dim", "past=0,tokens=16"], ["15", "16"])]
)
def test_the_lengths_of_grouped_attention_agree_with_its_cache(im, tmp_path, flags, lengths):
    caches = [port(f"past_{name}", ["batch", 2, "past", 16]) for name in ["key", "value"]]
    counts = [port("seqlens_k", ["batch"], TensorProto.INT32), port("n", [], TensorProto.INT32)]
    names, results = [p.name for p in caches + counts], ["y", "key", "value"]
    heads = {"num_heads": 4, "kv_num_heads": 2, "domain": "com.microsoft"}
    attention = node("GroupQueryAttention", ["x", "", "", *names], results, **heads)
    ports = [port("x", ["batch", "tokens", 128]), *caches, *counts]
    graph = helper.make_graph([attention], "g", ports, [port(name, None) for name in results])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    given = inputs_of(im, "m.onnx", *flags)
    assert [given[p.name]["source"].split()[1] for p in counts] == lengths


def lookup(path):
    gather = node("Gather", ["table", "ids"], ["y"], "lookup")
    ports = [port("ids", [1, 8], INT64)], [port("y", [1, 8, 4])]
    return models.save(path, [gather], *ports, {"table": np.ones((2, 4), "f")})


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_indices_stay_in_their_table_and_the_users_are_checked(im, tmp_path, runtime):
    model = lookup(tmp_path / "m.onnx")
    assert inputs_of(im, model, "--runtime", runtime)["ids"]["source"].startswith(
        "random 0..1 (ind"
    )
    np.save(tmp_path / "ids.npy", np.full((1, 8), 200))
    for flags in ["--input", "ids.npy"], ["--fill", "ids=0..200"]:
        assert "200, but layer 'lookup'" in refusal(im, model, "--runtime", runtime, *flags)


def test_ir_and_tflite_models_get_valid_indices_too(im, tmp_path):
    ir = tmp_path / "m.xml"
    openvino.serialize(openvino.Core().read_model(lookup(tmp_path / "m.onnx")), ir)
    assert inputs_of(im, ir)["ids"]["source"].startswith("random 0..1 (indexes")
    net = lite_models.Builder()
    ids, table = net.tensor("ids", [1, 500], "int32"), net.constant("table", np.ones((3, 7), "f"))
    picked = net.op("GATHER", [table, ids], net.tensor("y", [3, 1, 500]), "GatherOptions", axis=1)
    model = net.save(tmp_path / "m.tflite", [ids], [picked])
    assert inputs_of(im, model)["ids"]["source"] == "random 0..6 (indexes 'table')"


def test_ir_and_tflite_models_get_valid_bounds_too(im, tmp_path):
    limit = openvino.opset13.parameter([], np.int64, name="limit")
    counted = openvino.opset13.range(np.int64(3), limit, np.int64(1), "i64")
    openvino.serialize(openvino.Model([counted], [limit]), tmp_path / "m.xml")
    assert inputs_of(im, tmp_path / "m.xml")["limit"]["source"].startswith("constant 19 (steers")
    net = lite_models.Builder()
    ports = [net.tensor(name, [], "int32") for name in ["start", "limit", "step"]]
    counted = net.op("RANGE", ports, net.tensor("y", [1], "int32", shapeSignature=[-1]))
    given = inputs_of(im, net.save(tmp_path / "m.tflite", ports, [counted]))
    assert [i["source"].split()[1] for i in given.values()] == ["0", "16", "1"]


def test_an_input_is_found_by_the_name_that_it_has_in_a_loop(im_plain, tmp_path):
    main = Subgraph()
    condition, body = Subgraph(main), Subgraph(main)
    indices = {"condSubgraphIndex": condition.index, "bodySubgraphIndex": body.index}
    operands = [np.int32([0]), main.input("x", [2, 4])]
    count, y = main.add("WHILE", "loop", operands, "While", count=2, **indices)
    main.graph.tensors[count].type = main.graph.tensors[main.operand([0])].type
    main.outputs(y)
    count, _ = condition.input("cond/i", [1], "int32"), condition.input("cond/h", [2, 4])
    condition.outputs(condition.add("LESS", "more", [count, [3]], kind="bool"))
    count, state = body.input("body/i", [1], "int32"), body.input("body/h", [2, 4])
    step = body.add("ADD", "next", [count, [1]], "Add", "int32")
    body.outputs(step, body.add("TANH", "cell", [state]))
    main.write(tmp_path / "m.tflite")
    assert list(inputs_of(im_plain, "m.tflite", "--runtime", "openvino")) == ["x"]


def test_defaults_keep_to_the_bounds_in_an_ir_file(im_plain, tmp_path):
    x = openvino.opset13.parameter(openvino.PartialShape("[2..8,3,300..,..16]"), name="x")
    openvino.serialize(openvino.Model([openvino.opset13.relu(x)], [x]), tmp_path / "m.xml")
    assert inputs_of(im_plain, tmp_path / "m.xml")["x"]["shape"] == [2, 3, 300, 16]


def test_a_state_is_not_taken_for_a_constant(im_plain, tmp_path):
    ops, info = openvino.opset13, openvino.op.util.VariableInfo()
    info.data_shape, info.data_type = openvino.PartialShape([-1]), openvino.Type.f32
    info.variable_id = "state"
    variable, x = openvino.op.util.Variable(info), ops.parameter([4], name="x")
    state = ops.read_value(ops.constant(np.zeros(4, np.float32)), variable)
    both = ops.concat([state, x], 0)
    kept = ops.assign(both, variable)
    openvino.serialize(openvino.Model([ops.result(both)], [kept], [x]), tmp_path / "m.xml")
    compiled = im_plain.json("graph", "m.xml", "--finalized")
    assert state.friendly_name not in compiled["folded_layers"]


def test_a_failure_names_a_lone_number_and_its_flag(im_plain, tmp_path):
    ports = [port("ids", [3], INT64), port("depth", [])], [port("y", [3, None])]
    one_hot = [node("OneHot", ["ids", "depth", "values"], ["y"])]
    model = models.save(tmp_path / "m.onnx", one_hot, *ports, {"values": np.float32([0, 1])})
    assert "--fill depth=VALUE" in im_plain("bench", model, *ONCE, status=1).stderr
    im_plain("bench", model, *ONCE, "--fill", "depth=4")


def test_indices_are_followed_through_other_layers(im, tmp_path):
    nodes = [
        node("Cast", ["reals"], ["whole"], to=INT64),
        node("Add", ["whole", "two"], ["shifted"]),
        node("Gather", ["table", "shifted"], ["a"], axis=1),
        node("Gather", ["table", "both"], ["b"], axis=1),
        node("Gather", ["table", "both"], ["c"], axis=0),
        node("GatherND", ["table", "pairs"], ["d"]),
    ]
    inputs = [port("reals", [500]), port("both", [500], INT64), port("pairs", [500, 2], INT64)]
    stored = {"table": np.ones((5, 9), "f"), "two": np.int64(2)}
    model = models.save(tmp_path / "m.onnx", nodes, inputs, [port(n, None) for n in "abcd"], stored)
    ranges = [i["source"].split()[1] for i in inputs_of(im, model).values()]
    assert ranges == ["0..6", "0..4", "0..4"]


def test_masks_positions_and_lengths_are_sensible(im, tmp_path):
    arrays = {
        "attention_mask": np.ones((1, 12), np.int64),
        "token_type_ids": np.zeros((1, 12), np.int64),
        "position_ids": np.arange(12).reshape(1, 12),
        "lengths": np.array([12]),
    }
    model = expecting(tmp_path / "m.onnx", arrays)
    inputs_of(im, model)
    assert "Reshape" in refusal(im, model, "--fill", "lengths=11")


def test_a_range_and_a_recurrent_layer_get_valid_bounds(im, tmp_path):
    nodes = [
        node("Range", ["start", "limit", "step"], ["y"], "count"),
        node("RNN", ["x", "w", "w", "", "n"], ["h"], "rnn", hidden_size=4),
    ]
    inputs = [port(name, [], INT64) for name in ["start", "limit", "step"]]
    inputs += [port("x", [9, 1, 4]), port("n", [1], TensorProto.INT32)]
    outputs = [port("y", None, INT64), port("h", None)]
    model = models.save(tmp_path / "m.onnx", nodes, inputs, outputs, {"w": np.ones((1, 4, 4), "f")})
    values = {name: i["source"].split()[1] for name, i in inputs_of(im, model).items()}
    assert values == {"start": "0", "limit": "16", "step": "1", "x": "0..1", "n": "9"}
    assert "\u2014fill" in refusal(im, model, "\u2014fill", "limit=5", status=2)


def test_the_steps_of_a_recurrent_layer_are_no_batch(im, tmp_path):
    layer = node("RNN", ["x", "w", "w"], ["y"], hidden_size=4)
    ports = [port("x", [None, None, 4])], [port("y", None)]
    model = models.save(tmp_path / "m.onnx", [layer], *ports, {"w": np.ones((1, 4, 4), "f")})
    assert inputs_of(im, model, "--batch", 3)["x"]["shape"] == [128, 3, 4]
    assert "at batch 2)" in im("bench", model, *ONCE, "--shape", "[50,2,4]").stdout


def identities(path, *ports):
    nodes = [node("Identity", [p.name], [f"{p.name}_out"]) for p in ports]
    outputs = [port(f"{p.name}_out", None, p.type.tensor_type.elem_type) for p in ports]
    return models.save(path, nodes, list(ports), outputs)


@pytest.mark.parametrize(
    ("first", "second", "kind", "batch"),
    [
        ([1, 67, 80], [12, 4, 16, 8], TensorProto.FLOAT, 1),
        ([None, 67, 80], [12, 4, 16, 8], TensorProto.FLOAT, 1),
        ([50, 16], [2, 100], INT64, 1),
        ([4, 16], [4, 3, 8, 8], TensorProto.FLOAT, 4),
    ],
)
def test_a_side_input_gives_the_batch_only_if_the_first_agrees(
    im, tmp_path, first, second, kind, batch
):
    model = identities(tmp_path / "m.onnx", port("a", first), port("b", second, kind))
    result = im.json("bench", model, *ONCE)
    assert (result["batch"], result["inputs"][0]["shape"][0]) == (batch, first[0] or 1)


def test_an_array_gives_an_input_without_a_rank_its_batch(im, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((8, 3, 8, 8), "f"))
    model = models.relu(tmp_path / "m.onnx", None)
    assert im.json("bench", model, *ONCE, "--input", "a.npy")["batch"] == 8


def test_names_do_not_blank_pictures_and_a_doubtful_length_is_noted(im, tmp_path):
    pictures = [port(n, [1, 8, 8, 3], TensorProto.UINT8) for n in ("segmentation", "masked_image")]
    speech = port("features", [1, 80, 300]), port("lengths", [1], INT64)
    result = im.json("bench", identities(tmp_path / "m.onnx", *pictures, *speech), *ONCE)
    assert not [given for given in result["inputs"][:2] if "constant" in given["source"]]
    assert "--fill lengths=VALUE" in " ".join(result["notes"])


def test_image_options_without_an_image_are_pointed_out(im, tmp_path):
    flags = ["--mean-values", "[1,2,3]", "--channel-order", "bgr"]
    notes = im.json("bench", models.relu(tmp_path / "m.onnx", [1, 3, 6, 5]), *ONCE, *flags)["notes"]
    assert [note.split(" has no effect")[0] for note in notes] == [
        "--channel-order",
        "--mean-values",
    ]


def test_where_no_guess_is_valid_the_error_names_the_input_and_the_flag(im, tmp_path):
    model = expecting(tmp_path / "m.onnx", {"sr": np.array(8000)})
    assert "--fill sr=VALUE" in refusal(im, model)
    assert inputs_of(im, model, "--fill", "sr=8000")["sr"]["source"] == "constant 8000"


def test_names_need_no_escaping(im, tmp_path):
    names = ["x:0", "onnx::Conv_1", "a/b", "a=b,c[0]"]
    arrays = {name: np.full((2, 3), i, "f") for i, name in enumerate(names)}
    model = expecting(tmp_path / "m.onnx", arrays, shapes=dict.fromkeys(names, (None, None)))
    flags = ["--shape", ",".join(f"{name}[2,3]" for name in names)]
    for i, name in enumerate(names):
        arrays[name].tofile(tmp_path / f"{i}.bin")
        flags += ["--input", f"{name}={i}.bin"]
    assert [i["shape"] for i in inputs_of(im, model, *flags).values()] == [[2, 3]] * 4
    for flags in ["--shape", "x:1[2,3]"], ["--input", "x:1=0.bin"], ["--fill", "x:1=0"]:
        message = refusal(im, model, *flags, status=2)
        assert "'x:1'" in message and all(f"'{name}'" in message for name in names)


def test_arrays_of_every_type_and_order_arrive_unchanged(im, tmp_path):
    codes = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
    values = np.random.default_rng(0).integers(0, 100, (2, 3, 4))
    arrays = {}
    (tmp_path / "in").mkdir()
    for i, (code, ends, order) in enumerate(itertools.product(codes, "<>", "CF")):
        array = (values % 2 if code == "b1" else values).astype(ends + code, order=order)
        with open(tmp_path / "in" / f"x{i}.npy", "wb") as file:
            np.lib.format.write_array(file, array, version=(i % 3 + 1, 0))
        arrays[f"x{i}"] = array.astype(code if i % 5 else "f4")
    inputs_of(im, expecting(tmp_path / "m.onnx", arrays), "--input", "in")
    fuzz("arrays", sorted((tmp_path / "in").iterdir()))


def test_an_array_settles_open_dimensions(im, tmp_path):
    array = np.arange(15, dtype="f").reshape(1, 5, 3)
    np.save(tmp_path / "x.npy", array)
    model = expecting(tmp_path / "m.onnx", {"x": array}, shapes={"x": ["n", "t", 3]})
    assert inputs_of(im, model, "--input", "x.npy")["x"]["shape"] == [1, 5, 3]


@pytest.mark.parametrize("ending", ["bmp", "png", "JPG"])
def test_pictures_fill_either_layout(im, tmp_path, ending):
    path = tmp_path / f"picture.{ending}"
    Image.fromarray(PIXELS).save(path, subsampling=0)
    pixels = np.asarray(Image.open(path))[None]
    arrays = {"nhwc": pixels, "nchw": pixels.transpose(0, 3, 1, 2).astype("f")}
    model = expecting(tmp_path / "m.onnx", arrays, tolerance=90 if ending == "JPG" else 0)
    inputs_of(im, model, "--input", f"nhwc={path}", "--input", f"nchw={path}")


def test_pictures_are_resized_reordered_and_normalized(im, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "p.png")
    planes = [Image.fromarray(PIXELS[..., c].astype("f")) for c in (2, 1, 0)]
    planes = np.stack([plane.resize((10, 18), Image.BILINEAR) for plane in planes])
    expected = (planes - np.array([1, 2, 3]).reshape(3, 1, 1)) / 255
    model = expecting(
        tmp_path / "m.onnx", {"x": expected[None].astype("f")}, tolerance=540 * 0.3 / 255
    )
    flags = ["--input", "p.png", "--mean-values", "[1,2,3]", "--scale-values", 255]
    inputs_of(im, model, *flags, "--channel-order", "bgr")
    assert "Reshape" in refusal(im, model, *flags)


def test_a_picture_is_made_smaller_without_aliasing(im, tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (300, 265, 3), np.uint8))
    noise.save(tmp_path / "p.png")
    for name, method, error in ("linear", Image.BILINEAR, 0.6), ("nearest", Image.NEAREST, 0):
        expected = np.asarray(noise.resize((224, 32), method))[None]
        model = expecting(tmp_path / "m.onnx", {"x": expected}, tolerance=error * expected.size)
        inputs_of(im, model, "--input", "p.png", "--resize", name)


def test_a_folder_fills_a_batch_in_name_order_and_then_further_sets(im, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "notes.txt").write_text("passed over")
    for i in range(4):
        Image.new("RGB", (5, 6), (i, i, i)).save(tmp_path / "in" / f"{i}.png")
    first = np.stack([np.full((3, 6, 5), i, "f") for i in range(2)])
    model = expecting(tmp_path / "m.onnx", {"x": first})
    assert inputs_of(im, model, "--input", "in")["x"]["source"] == "in/0.png and 3 more"
    assert "Reshape" in refusal(im, model, "--input", "in", "--iterations", 2)


def cut(path):
    Image.fromarray(np.tile(PIXELS, (9, 9, 1))).save(path)
    path.write_bytes(path.read_bytes()[:-40])


def hollow(path):
    cut(path)
    path.write_bytes(path.read_bytes()[:-200] + b"\xff\xd9")


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.jpg", hollow, "damaged"),
        ("a.bmp", cut, "cut short"),
        ("a.jpg", cut, "cut short"),
        ("a.webp", cut, "cut short"),
        ("a.png", cut, "cannot read the image"),
        ("a.png", lambda path: path.write_text("text"), "not a BMP, PNG, JPEG or WebP"),
        ("a.bin", lambda path: path.write_bytes(bytes(100)), "100 bytes, but 'x'"),
        ("a.npy", lambda path: np.save(path, PIXELS), "shape is [6,5,3], but 'x' takes [1,3,6,5]"),
        ("a.npy", lambda path: np.save(path, np.array(["text"])), "element type"),
        ("a.npy", lambda path: path.write_bytes(b""), "not a .npy"),
        ("empty", lambda path: path.mkdir(), "has no"),
        ("absent.png", lambda path: None, "No such file"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(im, tmp_path, name, write, cause):
    write(tmp_path / name)
    message = refusal(im, models.relu(tmp_path / "m.onnx", [1, 3, 6, 5]), "--input", name)
    assert name in message and cause in message


def test_public_images_decode_as_pillow_has_them(im, corpus, tmp_path):
    paths = [p for p in sorted((corpus / "images").iterdir()) if p.suffix in {".bmp", ".png"}]
    arrays = {p.name: np.asarray(Image.open(p).convert("RGB"))[None] for p in paths}
    flags = [word for path in paths for word in ["--input", path.name + f"={path}"]]
    inputs_of(im, expecting(tmp_path / "m.onnx", arrays), *flags)
