"""Obtaining OpenVINO for a phone: what its build needs, and which archive is the latest."""

import json
import shutil
import tarfile

import pytest
from experiments import CONFIG, write
from packages import elf, place

PHONE = {"kind": "android", "serials": ["none"]}
# Like OpenVINO's, it does not configure without TBB.
PROJECT = """\
cmake_minimum_required(VERSION 3.16)
project(small C)
find_package(TBB REQUIRED CONFIG NO_DEFAULT_PATH)
add_library(openvino_c core.c)
"""


def test_an_android_build_is_told_what_it_lacks_and_takes_tbb_along(im_new, tmp_path):
    place(tmp_path / "ov/CMakeLists.txt", PROJECT.encode())
    place(tmp_path / "ov/core.c", b"int nothing;\n")
    (tmp_path / "ov/src/plugins/intel_cpu").mkdir(parents=True)
    place(tmp_path / "ndk/build/cmake/android.toolchain.cmake", b"\n")
    section = {"source_dir": "ov", "toolchain": {"android_ndk": "ndk"}}
    write(tmp_path, device=PHONE, openvino=section)
    im_new.env.pop("TBB_DIR", None)
    refusal = im_new("build", *CONFIG, status=1).stderr
    assert "TBB_DIR" in refusal and ("SCons" in refusal) == (not shutil.which("scons"))
    assert not (tmp_path / "artifacts/r1/build/CMakeCache.txt").exists()

    place(tmp_path / "bin/scons", b"#!/bin/sh\n").chmod(0o755)
    im_new.env["PATH"] += f":{tmp_path / 'bin'}"
    write(tmp_path, device=PHONE, openvino=section | {"options": {"TBB_DIR": "tbb/lib/cmake/TBB"}})
    assert "cmake/TBB/TBBConfig.cmake" in im_new("build", *CONFIG, status=1).stderr
    place(tmp_path / "tbb/lib/cmake/TBB/TBBConfig.cmake", b"\n")
    for name in ("libtbb.so", "libtbbmalloc.so"):
        place(tmp_path / "tbb/lib" / name, elf("aarch64", android=True))
    im_new("build", *CONFIG)
    built = tmp_path / "artifacts/r1/build"
    assert {path.name for path in built.glob("libtbb*")} == {"libtbb.so", "libtbbmalloc.so"}
    assert "THREADING:UNINITIALIZED=TBB\n" in (built / "CMakeCache.txt").read_text()


@pytest.mark.parametrize(
    ("device", "abi", "chosen"),
    [
        (PHONE, "x86_64", "android_x86_64"),
        (PHONE, "arm64-v8a", None),
        ({"kind": "linux_ssh", "host": "none"}, "arm64-v8a", "debian_arm64"),
    ],
)
def test_the_latest_archive_is_one_for_the_targets_system(im_new, tmp_path, device, abi, chosen):
    index = {}
    for name in ("android_x86_64", "ubuntu22_x86_64", "macos_arm64", "debian_arm64"):
        with tarfile.open(tmp_path / f"{name}.tgz", "w:gz") as archive:
            archive.add(place(tmp_path / "libopenvino.so", name.encode()), "libopenvino.so")
        index[name] = (tmp_path / f"{name}.tgz").as_uri()
    url = place(tmp_path / "latest.json", json.dumps({"linux": index}).encode()).as_uri()
    section = {"mode": "link", "archive_url": "latest", "index_url": url, "toolchain": {"abi": abi}}
    write(tmp_path, device=device, openvino=section)
    done = im_new("build", *CONFIG, status=0 if chosen else 1)
    found = [path.read_text() for path in tmp_path.glob("artifacts/**/libopenvino.so")]
    assert found == ([chosen] if chosen else [])
    assert chosen or "no archive for android-aarch64" in done.stderr
