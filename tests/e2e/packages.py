"""Made-up libraries, wheels and AARs, and a Maven repository on loopback that serves them."""

import base64
import contextlib
import hashlib
import http.server
import platform
import struct
import threading
import zipfile
from pathlib import Path

from harness import BUILD

ARCH = platform.machine()
MACHINES = {"x86_64": 62, "aarch64": 183, "hexagon": 164}
ABIS = {"arm64-v8a": "aarch64", "x86_64": "x86_64"}


def library(mark=b""):
    """The scripted runtime, which this machine can load."""
    return (BUILD / "libscripted.so").read_bytes() + mark


def elf(arch, android=False, needs=()):
    """Only the headers of a library: its note, and the names that it links."""
    note = struct.pack("<3I8sI", 8, 4, 1, b"Android" if android else b"GNU", 24)
    note_at = 64 + 3 * 56
    dynamic_at = note_at + len(note)
    strings_at = dynamic_at + 16 * (len(needs) + 2)
    dynamic, strings = struct.pack("<2Q", 5, strings_at), b"\0"
    for name in needs:
        dynamic += struct.pack("<2Q", 1, len(strings))
        strings += name.encode() + b"\0"
    dynamic += bytes(16)
    header = b"\x7fELF\2\1\1" + bytes(9)
    header += struct.pack("<2HI3QI6H", 3, MACHINES[arch], 1, 0, 64, 0, 0, 64, 56, 3, 0, 0, 0)
    whole = strings_at + len(strings)
    for kind, at, size in [(1, 0, whole), (4, note_at, len(note)), (2, dynamic_at, len(dynamic))]:
        header += struct.pack("<2I6Q", kind, 4, at, at, at, size, size, 4096)
    return header + note + dynamic + strings


def place(path, content=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content or library())
    return path


def zipped(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def any_wheel(folder, name, version, files, arch=ARCH, metadata="", spoil=None):
    info = f"{name}-{version}.dist-info"
    tag = f"py3-none-manylinux2014_{arch}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}"
    files = files | {
        f"{info}/METADATA": metadata.encode(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
    }
    record = ""
    for path, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record += f"{path},sha256={digest},{len(data)}\n"
    files[f"{info}/RECORD"] = record.encode()
    if spoil:
        spoil(files)
    return zipped(folder / f"{name}-{version}-{tag}.whl", files)


def wheel(folder, version, arch=ARCH, content=None, name="onnxruntime", more=None, **options):
    """ONNX Runtime's, with `more` files beside its library."""
    files = {
        f"libonnxruntime.so.{version}": content or library(),
        "libonnxruntime_providers_shared.so": content or library(),
    } | (more or {})
    files = {f"onnxruntime/capi/{file}": data for file, data in files.items()}
    return any_wheel(folder, name, version, files, arch, **options)


def aar(path, names, abis=tuple(ABIS), needs=("liblog.so", "libEGL.so", "libc.so")):
    files = {"classes.jar": b""}
    for abi in abis:
        for name in names:
            arch = "hexagon" if "Skel" in name else ABIS[abi]
            files[f"jni/{abi}/{name}"] = elf(arch, android=True, needs=needs) + path.name.encode()
    return zipped(path, files)


def listed(im, **options):
    """Without what this machine has of its own."""
    found = im.json("runtimes", **options)["runtimes"]
    return [entry for entry in found if Path(entry["library"]).is_relative_to(im.folder)]


def versions(im):
    return [(entry["version"], entry["platform"]) for entry in listed(im)]


def contents(im):
    """The names of each copy's files, by PLATFORM/NAME/VERSION."""
    folders = [Path(entry["library"]).parent for entry in listed(im)]
    return {"/".join(f.parts[-3:]): {path.name for path in f.iterdir()} for f in folders}


class Maven:
    """Files whose names are in `cut` end before the length that was announced."""

    def __init__(self, folder):
        self.folder, self.cut, self.asked, self.url = folder, set(), [], None

    def publish(self, coordinates, version, names, sums=("sha1", "sha256"), **options):
        group, artifact = coordinates.split(":")
        base = self.folder / group.replace(".", "/") / artifact
        path = aar(base / version / f"{artifact}-{version}.aar", names, **options)
        for kind in sums:
            Path(f"{path}.{kind}").write_text(hashlib.new(kind, path.read_bytes()).hexdigest())
        items = "".join(f"<version>{p.name}</version>" for p in sorted(base.glob("[0-9]*")))
        (base / "maven-metadata.xml").write_text(
            f"<?xml version='1.0' encoding='UTF-8'?>\n<metadata><versioning>"
            f"<release>{version}</release><versions>\n{items}</versions></versioning></metadata>"
        )
        return path

    @contextlib.contextmanager
    def served(self):
        maven = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                path = maven.folder / self.path.lstrip("/")
                maven.asked.append(path.name)
                if not path.is_file():
                    self.send_error(404)
                    return
                content = path.read_bytes()
                self.send_response(200)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content[:-10] if path.name in maven.cut else content)

            def log_message(self, *_):
                pass

        with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            self.url = f"http://127.0.0.1:{server.server_port}"
            try:
                yield self
            finally:
                server.shutdown()
