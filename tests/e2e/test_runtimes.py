"""Installing, adding, finding and removing runtimes. pip reads only a folder of made-up wheels."""

import io
import signal
import struct
import tarfile
from pathlib import Path

import models
import pytest
import scripted
from harness import fuzz
from packages import ARCH, aar, elf, library, listed, place, versions, wheel, zipped
from rigs import wait_until

OTHER_ARCH = "aarch64" if ARCH == "x86_64" else "x86_64"


@pytest.fixture(autouse=True)
def index(im_new, tmp_path):
    im_new.env["INFERMETER_MAVEN_URL"] = (tmp_path / "index").as_uri()
    im_new.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path / "index")}
    return tmp_path / "index"


def test_install_then_measure_then_remove(im_new, index, tmp_path):
    wheel(index, "1.21.0")
    wheel(index, "1.22.1")
    im_new("runtimes", "install", "onnxruntime", "onnxruntime@1.21")
    assert versions(im_new) == [("1.22.1", f"linux-{ARCH}"), ("1.21.0", f"linux-{ARCH}")]
    model = scripted.model(tmp_path / "m.onnx")
    result = im_new.json("bench", model, "--runtime", "onnxruntime@1.21", "--iterations", 1)
    assert result["runtime"]["library"] == listed(im_new)[1]["library"]

    assert "onnxruntime@1.22.1" in im_new("runtimes", "remove", "onnxruntime", status=2).stderr
    im_new("runtimes", "remove", "onnxruntime@1.22")
    assert versions(im_new) == [("1.21.0", f"linux-{ARCH}")]
    im_new("runtimes", "remove", "onnxruntime@1.22", status=1)


def test_install_takes_an_architecture(im_new, index):
    wheel(index, "1.21.0")
    wheel(index, "1.21.0", OTHER_ARCH, elf(OTHER_ARCH))
    im_new("runtimes", "install", "onnxruntime", "--arch", OTHER_ARCH)
    assert [entry["arch"] for entry in listed(im_new)] == [OTHER_ARCH]
    refusal = im_new("runtimes", "install", "onnxruntime", "--arch", "riscv64", status=1)
    assert "infermeter runtimes add" in refusal.stderr


def test_install_refuses_a_wheel_for_another_machine(im_new, index):
    wheel(index, "1.21.0", ARCH, elf(OTHER_ARCH))
    assert OTHER_ARCH in im_new("runtimes", "install", "onnxruntime", status=1).stderr
    assert listed(im_new) == []


def test_install_names_the_versions_that_exist(im_new, index):
    wheel(index, "1.21.0")
    assert "1.21.0" in im_new("runtimes", "install", "onnxruntime@9.9.9", status=1).stderr


def test_an_install_that_is_killed_leaves_nothing_and_can_be_repeated(im_new, tmp_path):
    script = b'#!/bin/sh\ntouch started\nwhile kill -0 "$PPID"; do sleep 0.1; done\n'
    pip = place(tmp_path / "bin" / "pip3", script)
    pip.chmod(0o755)
    path = {"PATH": f"{pip.parent}:{im_new.env['PATH']}"}
    with im_new.start("runtimes", "install", "onnxruntime", env=path) as process:
        wait_until((tmp_path / "started").exists)
        process.send_signal(signal.SIGKILL)
    assert listed(im_new) == []
    im_new("runtimes", "add", wheel(tmp_path, "1.21.0"))
    assert [path.name for path in (im_new.home / "runtimes").iterdir()] == [f"linux-{ARCH}"]


SHARED = "onnxruntime/capi/libonnxruntime_providers_shared.so"


@pytest.mark.parametrize(
    "spoil",
    [lambda files: files.update({SHARED: library(b"!")}), lambda files: files.pop(SHARED)],
    ids=["altered", "missing"],
)
def test_a_damaged_wheel_is_refused(im_new, tmp_path, spoil):
    refusal = im_new("runtimes", "add", wheel(tmp_path, "1.21.0", spoil=spoil), status=1)
    assert "damaged" in refusal.stderr and "providers_shared" in refusal.stderr
    assert listed(im_new) == []


def test_files_that_hold_no_runtime_are_refused(im_new, tmp_path):
    whole = wheel(tmp_path, "1.21.0").read_bytes()
    place(tmp_path / "empty" / "notes.txt", b"text")
    for path in [
        place(tmp_path / "cut.whl", whole[: len(whole) // 2]),
        place(tmp_path / "cut" / "libonnxruntime.so", library()[:3000]),
        zipped(tmp_path / "other.zip", {"libz.so": library()}),
        tmp_path / "empty" / "notes.txt",
        tmp_path / "empty",
        tmp_path / "absent",
    ]:
        assert path.name in im_new("runtimes", "add", path, status=1).stderr
    assert listed(im_new) == []


def tarred(path, entries):
    """An entry is bytes, or the text that it links to."""
    with tarfile.open(path, "w:gz") as archive:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path


def test_add_takes_an_archive_with_links(im_new, tmp_path):
    entries = {
        "ort/lib/libonnxruntime.so": "libonnxruntime.so.1.21.0",
        "ort/lib/libonnxruntime.so.1.21.0": library(),
    }
    tarred(tmp_path / "ort.tgz", entries)
    im_new("runtimes", "add", "ort.tgz")
    (tmp_path / "ort.tgz").unlink()
    assert versions(im_new) == [("1.21.0", f"linux-{ARCH}")]
    assert im_new.json("bench", models.relu(tmp_path / "m.onnx"), "-niter", 1)["status"] == "ok"


def test_an_archive_cannot_write_or_read_outside_its_folder(im_new, tmp_path):
    outside = place(tmp_path / "outside" / "libonnxruntime.so.1.21.0")
    for entries in [
        {"../../../../outside/libonnxruntime.so": b"x"},
        {str(outside): b"x"},
        {"libonnxruntime.so": str(outside)},
        {"libup.so": "../../../../outside", "libup.so/libonnxruntime.so": b"x"},
    ]:
        refusal = im_new("runtimes", "add", tarred(tmp_path / "bad.tgz", entries), status=1)
        assert "leads out of the folder" in refusal.stderr
    assert list(outside.parent.iterdir()) == [outside] and outside.read_bytes() == library()


def test_add_takes_each_architecture_of_an_aar(im_new, tmp_path):
    path = aar(tmp_path / "onnxruntime-android-1.20.0.aar", ["libonnxruntime.so"])
    im_new("runtimes", "add", path, "--arch", "arm64-v8a")
    assert versions(im_new) == [("1.20.0", "android-aarch64")]
    im_new("runtimes", "add", path)
    assert versions(im_new) == [("1.20.0", "android-aarch64"), ("1.20.0", "android-x86_64")]


def test_another_build_of_a_version_replaces_nothing_but_a_label_does(im_new, tmp_path):
    for mark in (b"first", b"first", b"second"):
        place(tmp_path / "build" / "Release" / "libonnxruntime.so.1.21.0", library(mark))
        im_new("runtimes", "add", "build")
        im_new("runtimes", "add", "build", "--label", "mine")
    found = {e["version"][:7]: Path(e["library"]).read_bytes()[-5:] for e in listed(im_new)}
    assert found == {"1.21.0": b"first", "1.21.0+": b"econd", "mine": b"econd"}


def test_a_runtime_keeps_the_compilers_libraries_that_came_with_it(im, im_new, tmp_path):
    """Those of conda need a newer libstdc++ than the system has."""
    real = next(e for e in im.json("runtimes")["runtimes"] if e["name"] == "onnxruntime")
    place(tmp_path / "conda/lib/libstdc++.so.6")
    place(tmp_path / "conda/lib/libc.so.6")
    (tmp_path / "conda/lib/libonnxruntime.so").symlink_to(real["library"])
    im_new("runtimes", "add", "conda")
    kept = {path.name for path in Path(listed(im_new)[0]["library"]).parent.iterdir()}
    assert kept == {"libonnxruntime.so", "libstdc++.so.6"}


PACKAGE = "onnxruntime/capi/libonnxruntime.so.1.21.0"


@pytest.mark.parametrize(
    ("variable", "file", "source", "version"),
    [
        ("VIRTUAL_ENV", f"lib/python3.12/site-packages/{PACKAGE}", "python", "1.21.0"),
        ("PYTHONPATH", PACKAGE, "python", "1.21.0"),
        ("CONDA_PREFIX", f"lib/python3.11/site-packages/{PACKAGE}", "conda", "1.21.0"),
        ("CONDA_PREFIX", "lib/libopenvino_c.so.2025.4.1", "conda", "2025.4.1"),
        ("INTEL_OPENVINO_DIR", "runtime/lib/intel64/libopenvino_c.so.2460", None, "2024.6.0"),
        ("LD_LIBRARY_PATH", "libtensorflowlite_c.so", "system", None),
    ],
)
def test_runtimes_that_are_already_there(im_new, tmp_path, variable, file, source, version):
    path = place(tmp_path / "there" / file)
    assert listed(im_new) == []
    (entry,) = listed(im_new, env={variable: str(tmp_path / "there")})
    assert (entry["library"], entry["version"]) == (str(path), version)
    assert entry["source"] == (source or variable)


@pytest.mark.parametrize(("folder", "prefix"), [("bin", "."), ("shims", "versions/3.12.1")])
def test_the_python_in_the_path_is_searched(im_new, tmp_path, folder, prefix):
    root = tmp_path / "python"
    place(root / folder / "python3", b"#!/bin/sh\n").chmod(0o755)
    place(root / "version", b"3.12.1\n")
    path = place(root / prefix / "lib/python3.12/site-packages" / PACKAGE)
    im_new.env.pop("PYENV_VERSION", None)
    assert [e["library"] for e in listed(im_new, env={"PATH": str(root / folder)})] == [str(path)]


def test_openvino_runs_from_the_layout_of_its_archive(im, im_new, tmp_path):
    """There, TBB lies in a folder of its own."""
    newest = next(e for e in im.json("runtimes")["runtimes"] if e["name"] == "openvino")
    for file in Path(newest["library"]).parent.iterdir():
        apart = file.name.startswith(("libtbb", "libhwloc"))
        folder = tmp_path / "ov/runtime" / ("3rdparty/tbb/lib" if apart else "lib/intel64")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / file.name).symlink_to(file)
    words = ["bench", models.relu(tmp_path / "m.onnx"), "--runtime", "openvino", "-niter", 1]
    result = im_new.json(*words, env={"INTEL_OPENVINO_DIR": str(tmp_path / "ov"), "PATH": ""})
    assert result["runtime"]["library"].startswith(str(tmp_path))


def test_without_a_runtime_the_error_gives_the_command(im_new, tmp_path):
    alone = {"PATH": "", "VIRTUAL_ENV": str(tmp_path)}
    if im_new.json("runtimes", env=alone)["runtimes"]:
        pytest.skip("this system has a runtime of its own")
    assert "infermeter runtimes install onnxruntime" in im_new("runtimes", env=alone).stdout
    model = models.relu(tmp_path / "m.onnx")
    for wanted in ([], ["--runtime", "openvino@2024.6"]):
        refusal = im_new("bench", model, *wanted, env=alone, status=1)
        command = f"infermeter runtimes install {wanted[1] if wanted else 'onnxruntime'}\n"
        assert command in refusal.stderr
    assert "python3-pip" in im_new("runtimes", "install", "litert", env=alone, status=1).stderr


@pytest.mark.parametrize(
    "words",
    [
        "install",
        "install tensorflow",
        "install openvino@../x",
        "install openvino --arch vax",
        "add . --label a/b",
        "update",
    ],
)
def test_wrong_usage(im_new, words):
    im_new("runtimes", *words.split(), status=2)
    assert not im_new.home.exists()


def test_damaged_library_headers_are_survived(tmp_path):
    mach = struct.pack(
        "<8I6I8s", 0xFEEDFACF, 0x100000C, 0, 6, 1, 32, 0, 0, 12, 32, 24, 0, 0, 0, b"a"
    )
    universal = struct.pack(">7I", 0xCAFEBABE, 1, 0x100000C, 0, 28, len(mach), 0) + mach
    seeds = [elf("aarch64", True, ["liblog.so"]), mach, universal, library()]
    fuzz("library_header", [place(tmp_path / str(i), seed) for i, seed in enumerate(seeds)])
