"""A profile's bytes and limits on real runtimes. The rates are those of tests/data/peak.json."""

import csv
import io
import json
import math
import xml.etree.ElementTree as ET
from pathlib import Path

import decoder_models
import lite_models
import models
import numpy as np
import pytest
import tiny_llama
from models import node, port
from onnx import TensorProto
from test_profile import SHORT, by_name, weights

F32_MACS_PER_MS, MEMORY_BYTES_PER_MS = 100e6, 10e6
SIZE, SUM = 256, [2, 1024, 1024]


def three_bounds(path):
    """A matrix product, a sum of tensors that fit no cache, and a sine of 16 numbers."""
    if path.suffix == ".onnx":
        nodes = [
            node("MatMul", ["x", "w"], ["p"], "product"),
            node("Add", ["a", "b"], ["s"], "sum"),
            node("Sin", ["t"], ["u"], "tiny"),
        ]
        inputs = [port("x", [SIZE, SIZE]), port("a", SUM), port("b", SUM), port("t", [16])]
        outputs = [port("p", [SIZE, SIZE]), port("s", SUM), port("u", [16])]
        return models.save(path, nodes, inputs, outputs, {"w": weights(SIZE, SIZE)})
    net = lite_models.Builder()
    x, a, b, t = map(net.tensor, "xabt", [[SIZE, SIZE], SUM, SUM, [16]])
    operands = [x, net.constant("w", weights(SIZE, SIZE)), -1]
    product = net.tensor("product", [SIZE, SIZE])
    outputs = [
        net.op("FULLY_CONNECTED", operands, product, "FullyConnectedOptions"),
        net.op("ADD", [a, b], net.tensor("sum", SUM), "AddOptions"),
        net.op("SIN", [t], net.tensor("tiny", [16])),
    ]
    return net.save(path, [x, a, b, t], outputs)


@pytest.mark.parametrize("runtime", ["onnxruntime", "onnxruntime@1.20.1", "openvino", "litert"])
def test_bytes_limits_and_bounds_are_those_worked_out_by_hand(im, tmp_path, runtime):
    model = three_bounds(tmp_path / ("m.tflite" if runtime == "litert" else "m.onnx"))
    result = im.json("profile", model, "--runtime", runtime, "--precision", "f32", *SHORT)
    product, total, tiny = (by_name(result)[name] for name in ("product", "sum", "tiny"))
    assert (product["bytes"], product["bound"]) == (4 * 3 * SIZE**2, "compute")
    assert (total["bytes"], total["bound"]) == (4 * 3 * math.prod(SUM), "memory")
    assert (tiny["bytes"], tiny["bound"]) == (4 * 2 * 16, "overhead")
    assert product["limit_ms"] == pytest.approx(SIZE**3 / F32_MACS_PER_MS)
    assert total["limit_ms"] == pytest.approx(total["bytes"] / MEMORY_BYTES_PER_MS)
    for row in product, total:
        assert row["efficiency"] == pytest.approx(row["limit_ms"] / row["time_ms"])
        assert ("over_limit" in row) == (row["efficiency"] > 1)
    for key in "layers", "stages", "operators":
        assert sum(row["limit_ms"] for row in result[key]) == pytest.approx(result["limit_ms"])


def test_a_fused_stage_counts_only_what_enters_and_leaves_it(im, tmp_path):
    result = im.json("profile", models.chain(tmp_path / "m.onnx", 3), *SHORT)
    row = by_name(result)["conv1"]
    assert row["fused"] == ["relu1"] and row["bytes"] == 4 * (2 * 16**3 + 16 * 16 * 9 + 16)


def test_bytes_are_in_the_types_that_ran(im, tmp_path):
    """The file has a product of floats, between layers that convert them."""
    nodes = [
        node("DequantizeLinear", ["x", "scale", "zero"], ["a"]),
        node("DequantizeLinear", ["w", "scale", "zero"], ["b"]),
        node("MatMul", ["a", "b"], ["c"], "product"),
        node("QuantizeLinear", ["c", "scale", "zero"], ["y"]),
    ]
    ports = [[port(name, [SIZE, SIZE], TensorProto.UINT8)] for name in "xy"]
    stored = {"w": np.ones((SIZE, SIZE), "u1"), "scale": np.float32(0.1), "zero": np.uint8(0)}
    model = models.save(tmp_path / "m.onnx", nodes, *ports, stored)
    assert by_name(im.json("graph", model))["product"]["bytes"] == 4 * 3 * SIZE**2
    row = by_name(im.json("profile", model, *SHORT))["product"]
    assert (row["precision"], row["bytes"]) == ("u8", 3 * SIZE**2)
    assert row["limit_ms"] == pytest.approx(SIZE**3 / F32_MACS_PER_MS / 4)


def test_f16_weights_that_a_kernel_widens_are_held_to_the_f32_rate(im, corpus):
    model = corpus / "ir/gesture_embedder.xml"
    rows = im.json("profile", model, "--precision", "f32", *SHORT)["layers"]
    products = [row for row in rows if row["macs"]]
    assert {row["precision"] for row in products} == {"f32"}
    assert all(row["limit_ms"] > 0 for row in products)


@pytest.mark.skipif("avx512_bf16" not in Path("/proc/cpuinfo").read_text(), reason="no bf16 here")
def test_bf16_halves_the_bytes(im, tmp_path):
    flags = ["--runtime", "openvino", "--precision", "bf16", *SHORT]
    row = by_name(im.json("profile", models.chain(tmp_path / "m.onnx", 3), *flags))["conv1"]
    # The bias stays f32.
    assert (row["precision"], row["bytes"]) == ("bf16", 2 * (2 * 16**3 + 16 * 16 * 9) + 4 * 16)


def test_a_size_that_values_decide_is_the_mean_over_the_run(im, tmp_path):
    """As in a speech model, the length of the convolution's input is computed from data."""
    nodes = [
        node("Compress", ["x", "keep"], ["frames"], axis=2),
        node("Conv", ["frames", "w"], ["y"], "conv", pads=[1, 1]),
    ]
    inputs = [port("x", [1, 8, 400]), port("keep", [400], TensorProto.BOOL)]
    stored = {"w": weights(4, 8, 3)}
    model = models.save(tmp_path / "m.onnx", nodes, inputs, [port("y", [1, 4, "n"])], stored)
    assert by_name(im.json("graph", model))["conv"]["macs"] is None
    (tmp_path / "keep").mkdir()
    for length in 100, 300:
        np.save(tmp_path / "keep" / f"{length}.npy", np.arange(400) < length)
    flags = ["--input", "keep=keep", "--iterations", 8, "--warmup", 2, "--threads", 1]
    row = by_name(im.json("profile", model, *flags))["conv"]
    assert (row["macs"], row["bytes"]) == (200 * 4 * 8 * 3, 4 * (200 * 8 + 4 * 8 * 3 + 200 * 4))
    assert row["limit_ms"] > 0


def test_the_most_time_to_win_comes_first_and_the_picture_has_each_layer(im, tmp_path):
    flags = ["--sort", "headroom", "--top", 2, "--format", "csv"]
    files = ["-o", "p.json", "-o", "p.svg", "-o", "p.txt"]
    shown = im("profile", three_bounds(tmp_path / "m.onnx"), *SHORT, *flags, *files).stdout
    rows = json.loads((tmp_path / "p.json").read_text())["layers"]
    to_win = sorted((max(row["time_ms"] - row["limit_ms"], 0) for row in rows), reverse=True)
    listed = [float(row["headroom_ms"]) for row in csv.DictReader(io.StringIO(shown))]
    assert listed == pytest.approx(to_win[:2], abs=1e-6)
    table = (tmp_path / "p.txt").read_text()
    assert all(word in table for word in ["Limit", "To win", "Eff.", "Bound", "hardware needs"])

    picture = ET.parse(tmp_path / "p.svg").getroot()
    points = {circle[0].text.split()[0]: circle for circle in picture.findall("{*}circle")}
    timed = sorted((row for row in rows if row["time_ms"]), key=lambda row: -row["time_ms"])
    assert list(points) == [row["name"] for row in timed]
    radii = [float(point.get("r")) for point in points.values()]
    areas = [max(row["time_ms"] / timed[0]["time_ms"], (2 / radii[0]) ** 2) for row in timed]
    assert [(radius / radii[0]) ** 2 for radius in radii] == pytest.approx(areas, abs=0.01)
    assert float(points["sum"].get("cx")) < float(points["product"].get("cx"))
    assert {"memory 10.0 GB/s", "f32 100 GMAC/s"} <= set(picture.itertext())


def test_decoding_is_held_against_the_memory_s_bandwidth(im, tmp_path):
    model = decoder_models.genai(tmp_path, tiny_llama.weights())
    lengths = ["--prompt-tokens", 9, "--new-tokens", 2, "-o", "p.txt", "-o", "p.html"]
    result = im.json("profile", model, *lengths, *SHORT)
    figures = result["generation"]
    bytes_per_ms = figures["token_bytes"] * figures["decode_tokens_per_s"] / 1e3
    assert result["bandwidth_share"] == pytest.approx(bytes_per_ms / MEMORY_BYTES_PER_MS)
    for name in "p.txt", "p.html":
        assert "of the memory's bandwidth" in (tmp_path / name).read_text()
    # Queries and outputs, keys and values with room for 11 tokens, and a row of the rotary tables.
    floats = 2 * tiny_llama.WIDTH + 2 * tiny_llama.KV_HEADS * tiny_llama.HEAD * (1 + 11)
    attention = next(row for row in result["layers"] if "GroupQueryAttention" in row["op"])
    assert attention["bytes"] == pytest.approx(4 * (floats + tiny_llama.HEAD), abs=8)


@pytest.mark.parametrize("cache_type, size", [("u8", 1), ("f16", 2)])
def test_fused_attention_reads_its_cache_once_in_the_type_that_holds_it(
    im, tmp_path, cache_type, size
):
    words = ["--prompt-tokens", 40, "--new-tokens", 2, "--precision", "f32", *SHORT]
    model = decoder_models.openvino_attention(tmp_path)
    result = im.json("profile", model, *words, "--set", f"KV_CACHE_PRECISION={cache_type}")
    assert result["settings"]["effective"]["cache_type"] == cache_type
    rows = [row for row in result["stages"] if row["op"].startswith(("ScaledDot", "MemoryInput"))]
    # A query, a key, a value and the output, a beam's number, and the keys and values of 40 tokens.
    expected = 4 * 4 * tiny_llama.WIDTH + 4 + size * 2 * 40 * tiny_llama.WIDTH
    assert sum(row["bytes"] for row in rows) == expected


def test_a_quantized_table_is_read_only_where_it_is_looked_up(im, tmp_path):
    inputs = ["table", "ids", "scales"]
    nodes = [node("GatherBlockQuantized", inputs, ["y"], "rows", domain="com.microsoft", bits=8)]
    stored = {"table": np.ones((1000, 256), "u1"), "scales": weights(1000, 2)}
    ports = [port("ids", [3], TensorProto.INT64)], [port("y", [3, 256])]
    model = models.save(tmp_path / "m.onnx", nodes, *ports, stored)
    assert by_name(im.json("graph", model))["rows"]["bytes"] == 3 * (8 + 256 + 4 * 2 + 4 * 256)
