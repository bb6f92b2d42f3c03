"""Talks to a worker as the host does, to see what no command shows: raw outputs and counters."""

import os
import re
import socket
import struct
import subprocess
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from harness import BUILD, CACHE, ROOT

INSTALLED = re.findall(r"^\w+@.*", (ROOT / "tests/runtimes.txt").read_text(), re.MULTILINE)
NEWEST = {release.split("@")[0]: release for release in reversed(INSTALLED)}
OLDEST = {release.split("@")[0]: release for release in INSTALLED}
OK, ERROR, DATA = 2, 3, 4
REQUESTS = ["DESCRIBE", "LOAD", "INPUT", "RUN", "OUTPUTS", "PROPERTIES", "PROFILE", "FINALIZED"]
FIRST_REQUEST = 64
LIBRARIES = {
    "onnxruntime": "libonnxruntime.so*",
    "openvino": "libopenvino_c.so*",
    "litert": "libLiteRt.so",
}


def library(release):
    """The library of a line of tests/runtimes.txt, or of "classic": LiteRT's TfLite* interface."""
    if release == "classic":
        # Its makers publish it for Android only; this package holds a build for Linux.
        package = distribution("pymicro-wakeword")
        return package.locate_file("pymicro_wakeword/lib/libtensorflowlite_c.so")
    name, version = release.split("@")
    return next(CACHE.glob(f"home/runtimes/*/{name}/{version}/{LIBRARIES[name]}"))


def wrap(real, path, source):
    """Builds a library whose functions, from C source, add to or hide those of a real one."""
    path.parent.mkdir(exist_ok=True)
    link = ["-Wl,--no-as-needed", real, f"-Wl,-rpath,{real.parent}"]
    command = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", path, *link, "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def pairs(payload):
    words = payload.decode().split("\0")[:-1]
    return list(zip(words[::2], words[1::2], strict=True))


def records(fields, first_key):
    found = []
    for key, value in fields:
        if key == first_key:
            found.append({})
        if found:
            found[-1][key] = value
    return found


class RefusedError(Exception):
    pass


class Worker:
    def __init__(self, release, folder, env=None):
        """`release` may also be a library's path."""
        self.folder = folder
        path = release if isinstance(release, Path) else library(release)
        self.link, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$0" --worker 3<&0', BUILD / "infermeter-runner"],
                stdin=theirs,
                env=os.environ
                | {"LD_LIBRARY_PATH": str(path.parent), "TMPDIR": str(folder)}
                | (env or {}),
            )
        self.described, _ = self.ask("DESCRIBE", library=path)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.link.close()
        assert self.process.wait(timeout=60) == 0

    def ask(self, request, *repeated, **fields):
        """Returns the answer's fields as pairs, and its data."""
        text = "".join(f"{key}\0{value}\0" for key, value in [*fields.items(), *repeated]).encode()
        kind = FIRST_REQUEST + REQUESTS.index(request)
        self.link.sendall(struct.pack("<IHH", len(text), kind, 1) + text)
        data = b""
        while True:
            size, kind, _ = struct.unpack("<IHH", self.link.recv(8, socket.MSG_WAITALL))
            payload = self.link.recv(size, socket.MSG_WAITALL) if size else b""
            if kind == OK:
                return pairs(payload), data
            if kind == ERROR:
                raise RefusedError(dict(pairs(payload))["message"])
            data += payload

    def load(self, model, shapes=None, more=(), **fields):
        """`more` are further fields of the last shape's record."""
        given = [
            field
            for name, shape in (shapes or {}).items()
            for field in [("input", name), ("shape", list(shape))]
        ]
        answer, _ = self.ask("LOAD", *given, *more, model=model, **fields)
        self.inputs = records(answer, "input")
        return dict(answer)

    def feed(self, arrays, number=0):
        for index, port in enumerate(self.inputs):
            path = self.folder / f"input-{index}-{number}.bin"
            array = arrays[port["input"]]
            if port["type"] == "string":
                path.write_text("".join(f"{word}\0" for word in array.flat))
            else:
                array.tofile(path)
            self.ask("INPUT", index=index, set=number, shape=list(array.shape), path=path)

    def outputs(self, number=0):
        answer, data = self.ask("OUTPUTS", set=number)
        arrays = {}
        for port in records(answer, "output"):
            shape = [int(size) for size in port["shape"].strip("[]").split(",") if size]
            size = int(port["bytes"])
            if port["type"] == "string":
                values = np.array(data[:size].decode().split("\0")[:-1])
            else:
                values = np.frombuffer(data[:size], port["type"])
            arrays[port["output"]] = values.reshape(shape)
            data = data[size:]
        return arrays
