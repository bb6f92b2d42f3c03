"""Writes Core ML models field by field, as coremltools is too heavy to install for tests."""

import json
import math
import struct

FLOAT32_ARRAY = 0x10020
MIL_TYPES = {bool: 1, str: 2, float: 11, int: 23}


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, list):
        return b"".join(field(number, item) for item in value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, dict):
        value = b"".join(field(*item) for item in value.items())
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def model(kind, body, inputs, outputs):
    """A message is a dictionary by field number. The ports map names to shapes."""

    def features(ports):
        return [{1: name, 3: {5: {1: shape, 2: FLOAT32_ARRAY}}} for name, shape in ports.items()]

    return {1: 4, 2: {1: features(inputs), 10: features(outputs)}, kind: body}


def save(path, message):
    data = b"".join(field(*item) for item in message.items())
    if path.suffix != ".mlpackage":
        path.write_bytes(data)
        return path
    (path / "Data/author").mkdir(parents=True)
    (path / "Data/author/net.mlmodel").write_bytes(data)
    entries = {"id": {"path": "author/net.mlmodel"}}
    manifest = {"rootModelIdentifier": "id", "itemInfoEntries": entries}
    (path / "Manifest.json").write_text(json.dumps(manifest))
    return path


def layer(name, inputs, kind, settings=None):
    return {1: name, 2: inputs, 3: name, kind: settings or {}}


def network(layers, inputs, outputs, any_rank=True):
    return model(500, {1: layers, 5: int(any_rank), 6: int(any_rank)}, inputs, outputs)


def floats(*shape):
    return {1: bytes(4 * math.prod(shape))}


def mil_type(kind, shape):
    dims = [{2: {}} if size is None else {1: {1: size}} for size in shape]
    return {1: {1: MIL_TYPES[kind], 2: len(shape), 3: dims}}


def mil_value(value):
    """A tuple stands for weights of that shape, which are in a file of their own."""
    if isinstance(value, tuple):
        return {2: mil_type(float, value), 5: {1: "@model_path/weights/weight.bin"}}
    items = value if isinstance(value, list) else [value]
    kind = type(items[0])
    shape = [len(items)] if isinstance(value, list) else []
    member = {float: 1, int: 2, bool: 3, str: 4}[kind]
    return {2: mil_type(kind, shape), 3: {1: {member: {1: items}}}}


def operation(op, name, shape, reads, /, **constants):
    """With its constants before it. `reads` maps parameters to the names of tensors."""
    made = []
    for parameter, value in constants.items():
        stored = mil_value(value)
        reads = reads | {parameter: f"{name}_{parameter}"}
        made.append({1: "const", 3: {1: reads[parameter], 2: stored[2]}, 5: {1: "val", 2: stored}})
    arguments = [{1: parameter, 2: {1: {1: source}}} for parameter, source in reads.items()]
    return [*made, {1: op, 2: arguments, 3: {1: name, 2: mil_type(float, shape)}}]


def program(operations, inputs, outputs):
    block = {2: list(outputs), 3: [item for made in operations for item in made]}
    function = {2: "CoreML5", 3: {1: "CoreML5", 2: block}}
    return model(502, {1: 1, 2: {1: "main", 2: function}}, inputs, outputs)
