"""`evaluate --layers` on ResNet-18 and all-MiniLM-L6-v2, each against its int8 form.

Each row is held against ONNX Runtime's Python package. The shares are held against the slow way to
find them: quantizing one layer at a time, and measuring the error at the output.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import onnxruntime
import public_data
from evaluation import imagenet_tensor
from onnxruntime import quantization

from common import PROGRAM, Figure, Lab

TOKENS, FIRST_TOKEN, LAST_TOKEN = 48, 101, 102
TOLERANCE_DB = 0.05

Feed = dict[str, Any]


def fetch(name: str) -> Path:
    return Path(public_data.hub_file("Xenova/all-MiniLM-L6-v2", name, "minilm"))


def sentences(count: int) -> list[Feed]:
    """From the GPL, padded to one length."""
    pieces = {piece: i for i, piece in enumerate(fetch("vocab.txt").read_text().split("\n"))}
    feeds = []
    for sentence in re.split(r"\.\s", Path("/usr/share/common-licenses/GPL-3").read_text()):
        ids = [FIRST_TOKEN]
        for word in re.findall(r"[a-z]+|[,;:]", sentence.lower()):
            mark = ""
            while word:
                length = max(n for n in range(1, len(word) + 1) if mark + word[:n] in pieces)
                ids.append(pieces[mark + word[:length]])
                word, mark = word[length:], "##"
        if 10 < len(ids) < TOKENS:
            row = np.array([[*ids, LAST_TOKEN] + [0] * (TOKENS - len(ids) - 1)])
            feeds.append(
                {"input_ids": row, "attention_mask": np.sign(row), "token_type_ids": 0 * row}
            )
    return feeds[:count]


def session_of(model: onnx.ModelProto, exposed: list[str]) -> Any:
    present = {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in exposed if n not in present)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def unpadded(values: Any, feed: Feed) -> Any:
    """No other axis of these models is as long as the tokens'."""
    kept = slice(int(feed["attention_mask"].sum()) if "attention_mask" in feed else None)
    return values[tuple(kept if size == TOKENS else slice(None) for size in values.shape)]


def largest_gap_db(paths: list[Path], rows: list[Any], feeds: list[Feed]) -> float:
    names = [[row[key] for row in rows] for key in ("tensor", "candidate_tensor")]
    sessions = [session_of(onnx.load(path), own) for path, own in zip(paths, names, strict=True)]
    signal, noise = np.zeros(len(rows)), np.zeros(len(rows))
    for feed in feeds:
        runs = [session.run(own, feed) for session, own in zip(sessions, names, strict=True)]
        for i, pair in enumerate(zip(*runs, strict=True)):
            right, wrong = (unpadded(values, feed).astype(np.float64) for values in pair)
            signal[i] += np.sum(right**2)
            noise[i] += np.sum((wrong - right) ** 2)
    return max(
        abs(float(row["sqnr_db"]) - 10 * float(np.log10(signal[i] / noise[i])))
        for i, row in enumerate(rows)
        if noise[i] > 0 or row["max_abs_diff"] > 0
    )


def add_switch(model: onnx.ModelProto, name: str) -> str:
    port = onnx.helper.make_tensor_value_info(f"on/{name}", onnx.TensorProto.BOOL, [])
    if port not in model.graph.input:
        model.graph.input.append(port)
    return port.name


def switchable_dynamic(paths: list[Path], _rows: list[Any]) -> onnx.ModelProto:
    """The float model, in which the input `on/NAME` gives a layer its quantized form."""
    model, other = (onnx.load(path) for path in paths)
    stored = {tensor.name for tensor in model.graph.initializer}
    added = [tensor for tensor in other.graph.initializer if tensor.name not in stored]
    replaced = {tensor.name.removesuffix("_quantized") for tensor in added}
    known = {name for node in model.graph.node for name in node.output}
    writers = {name: node for node in other.graph.node for name in node.output}
    nodes = []

    def borrow(node: onnx.NodeProto) -> None:
        for name in node.input:
            if name in writers and name not in known:
                known.update(writers[name].output)
                borrow(writers[name])
        node.name = ""
        nodes.append(node)

    for node in model.graph.node:
        nodes.append(node)
        if replaced & set(node.input):
            result, switch = node.output[0], add_switch(model, node.name)
            borrow(writers[result])
            node.output[0], writers[result].output[0] = sides = f"{result}/f", f"{result}/q"
            nodes.append(onnx.helper.make_node("Where", [switch, *sides[::-1]], [result]))
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(added)
    return model


def switchable_qdq(paths: list[Path], rows: list[Any]) -> onnx.ModelProto:
    """The same for a row's weights and result; the first row has the input too."""
    model, other = (onnx.load(path) for path in paths)
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in other.graph.initializer}
    layers = {layer.name: layer for layer in model.graph.node}
    owners = {model.graph.input[0].name: rows[0]["name"]}
    for row in rows:
        owners |= {
            name: row["name"] for name in layers[row["name"]].input[1:] if name not in layers
        }
        owners[row["tensor"]] = row["name"]
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(values, f"int8/{name}") for name, values in stored.items()
    )
    nodes, switched = [], set()

    def switch(name: str) -> str:
        stem = f"{name}_quantized" if f"{name}_quantized_scale" in stored else name
        if name not in switched and f"{stem}_scale" in stored:
            switched.add(name)
            steps, integers = (
                [f"int8/{stem}_scale", f"int8/{stem}_zero_point"],
                f"int8/{name}_quantized",
            )
            if f"{name}_quantized" not in stored:
                nodes.append(onnx.helper.make_node("QuantizeLinear", [name, *steps], [integers]))
            nodes.append(
                onnx.helper.make_node("DequantizeLinear", [integers, *steps], [f"{name}/q"])
            )
            choice = [add_switch(model, owners[name]), f"{name}/q", name]
            nodes.append(onnx.helper.make_node("Where", choice, [f"{name}/chosen"]))
        return f"{name}/chosen" if name in switched else name

    for layer in layers.values():
        layer.input[:] = [switch(name) for name in layer.input]
        nodes.append(layer)
    model.graph.output[0].name = switch(model.graph.output[0].name)
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model


def shares_one_at_a_time(model: onnx.ModelProto, feeds: list[Feed]) -> dict[str, float]:
    names = [port.name[3:] for port in model.graph.input if port.name.startswith("on/")]
    session, errors = session_of(model, []), np.zeros(len(names))
    for feed in feeds:
        right, *wrong = (
            unpadded(
                session.run(None, feed | {f"on/{n}": np.array(n == on) for n in names})[0], feed
            )
            for on in [None, *names]
        )
        errors += [np.sum((values - right) ** 2) for values in wrong]
    return dict(zip(names, errors / errors.sum(), strict=True))


def check(
    lab: Lab,
    paths: list[Path],
    feeds: list[Feed],
    switchable: Callable[[list[Path], list[Any]], onnx.ModelProto],
) -> list[Figure]:
    arrays: Feed = {name: np.concatenate([feed[name] for feed in feeds]) for name in feeds[0]}
    np.savez(lab.folder / "s.npz", **arrays)
    words = ["--input", "s.npz", "--layers", "--threads", "1", "--format", "json"]
    done = lab.run(PROGRAM, "evaluate", *paths, *words)
    found = json.loads(done.stdout)["models"][1]
    gap_db = largest_gap_db(paths, found["layers"], feeds)
    theirs = shares_one_at_a_time(switchable(paths, found["layers"]), feeds)
    # The table of positions does not depend on the inputs' values, and counts with the next row.
    rows = {name: row for row in found["layers"] for name in row["covers"]}
    ours = {name: rows[name]["error_share"] if name in rows else 0 for name in theirs}
    ours_first, theirs_first = (sorted(s, key=s.__getitem__, reverse=True) for s in (ours, theirs))
    lab.keep({name: [ours[name], share] for name, share in theirs.items()})
    return [
        Figure(
            f"Largest gap to Python in the SNR of {len(found['layers'])} rows",
            f"{gap_db:.4f} dB",
            f"{TOLERANCE_DB} dB",
            gap_db <= TOLERANCE_DB,
        ),
        Figure(
            f"Share that goes to the {len(theirs)} layers that are quantized",
            f"{sum(ours[name] for name in theirs):.2%}",
        ),
        Figure(
            "Rank of the `error_source` when one layer is quantized at a time",
            str(theirs_first.index(found["error_source"]) + 1),
        ),
        Figure(
            "Of the five worst layers by that, those among our five",
            str(len(set(ours_first[:5]) & set(theirs_first[:5]))),
        ),
        Figure(
            "Largest gap between the two shares of a layer",
            f"{100 * max(abs(ours[name] - share) for name, share in theirs.items()):.1f} points",
        ),
    ]


def minilm(lab: Lab) -> list[Figure]:
    paths = [fetch(f"onnx/{name}.onnx") for name in ("model", "model_quantized")]
    return check(lab, paths, sentences(2 if lab.quick else 8), switchable_dynamic)


def resnet(lab: Lab) -> list[Figure]:
    """Quantized by ONNX Runtime's tool with its defaults, on the photos that it is then run on."""
    paths = [public_data.resnet18(), lab.folder / "int8.onnx"]
    photos = public_data.photos(lab.folder / "photos")[:: 20 if lab.quick else 3]
    feeds = [{"image": imagenet_tensor(path)[None]} for path in photos]
    left = iter(feeds)
    quantization.quantize_static(*paths, SimpleNamespace(get_next=lambda: next(left, None)))
    return check(lab, paths, feeds, switchable_qdq)


PARTS = {"resnet": resnet, "minilm": minilm}
