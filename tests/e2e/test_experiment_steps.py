"""Obtaining OpenVINO with the real CMake, Ninja, git and curl, and packing bundles."""

import functools
import hashlib
import http.server
import io
import json
import os
import shutil
import subprocess
import tarfile
import threading

import models
import numpy as np
import pytest
from experiments import CONFIG, files_below, write, write_scripted

BUNDLE = "artifacts/r1/packages/ovbundle_r1"
# A stand-in with OpenVINO's targets and layout.
PROJECT = """\
cmake_minimum_required(VERSION 3.16)
project(small C)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${OUTPUT_ROOT}/bin/${CMAKE_BUILD_TYPE})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_library(openvino core.c)
add_library(openvino_c core.c)
add_executable(benchmark_app app.c)
target_link_libraries(benchmark_app openvino)
add_executable(unwanted broken.c)
"""


def git(folder, *words):
    command = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.org", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def sources(tmp_path):
    """Its benchmark_app exits with 1 at the tag v1, and with 2 at HEAD."""
    folder = tmp_path / "open vino"
    folder.mkdir()
    (folder / "CMakeLists.txt").write_text(PROJECT)
    (folder / "app.c").write_text("int answer(void); int main(void) { return answer(); }\n")
    (folder / "broken.c").write_text("not C\n")
    git(folder, "init")
    for version in (1, 2):
        (folder / "core.c").write_text(f"int answer(void) {{ return {version}; }}\n")
        git(folder, "add", ".")
        git(folder, "commit", "-m", "change")
        git(folder, "tag", f"v{version}")
    models.relu(tmp_path / "m.onnx")
    return folder


def test_building_follows_the_file_and_is_skipped_when_unchanged(im, tmp_path, sources):
    ndk = tmp_path / "ndk"
    library = ndk / "toolchains/llvm/prebuilt/host/sysroot/usr/lib/aarch64-linux-android"
    library.mkdir(parents=True)
    (library / "libc++_shared.so").write_text("C++")
    (ndk / "build/cmake").mkdir(parents=True)
    (ndk / "build/cmake/android.toolchain.cmake").write_text('message("${ANDROID_PLATFORM} it is")')
    build = {
        "openvino_repo": sources,
        "openvino_commit": "v1",
        "toolchain": {"android_ndk": ndk, "api_level": 29, "ninja": shutil.which("ninja")},
        "options": {"ENABLE_LTO": True, "CMAKE_C_FLAGS": "-O1 -Wall"},
    }
    write(tmp_path, build=build, package={"strip_binaries": True})
    assert "run the step 'build' first" in im("package", *CONFIG, status=1).stderr
    assert "built in artifacts/r1/build" in im("build", *CONFIG).stdout
    cache = (tmp_path / "artifacts/r1/build/CMakeCache.txt").read_text()
    for line in (
        "LTO:UNINITIALIZED=ON",
        "=-O1 -Wall",
        "=arm64-v8a",
        "=c++_shared",
        "=RelWithDebInfo",
    ):
        assert f"{line}\n" in cache
    assert "android-29 it is" in (tmp_path / "artifacts/r1/logs/build.log").read_text()
    assert (tmp_path / "artifacts/r1/build/libc++_shared.so").exists()
    assert git(sources, "status", "--porcelain") == ""
    assert "skipped" in im("build", *CONFIG).stdout

    im("package", *CONFIG)
    shutil.rmtree(tmp_path / "artifacts/r1/build")
    env = {"LD_LIBRARY_PATH": "lib"}
    assert subprocess.run(["bin/benchmark_app"], cwd=tmp_path / BUNDLE, env=env).returncode == 1
    assert b".debug_info" not in (tmp_path / BUNDLE / "lib/libopenvino.so").read_bytes()


def test_uncommitted_work_is_never_disturbed_and_a_failure_stops_all(im, tmp_path, sources):
    (sources / "core.c").write_text("#error unfinished\n")
    write(tmp_path, openvino={"source_dir": sources, "commit": "v1"})
    assert "uncommitted work" in im("build", *CONFIG, status=1).stderr
    write(tmp_path, openvino={"source_dir": sources})
    done = im("all", *CONFIG, status=1)
    assert done.stdout == "[FAIL] build\n"
    assert "#error unfinished" in done.stderr and "artifacts/r1/logs/build.log" in done.stderr
    assert git(sources, "status", "--porcelain") == " M core.c\n"
    assert git(sources, "describe", "--tags") == "v2\n"


@pytest.fixture
def server(tmp_path):
    """Serves `folder` on loopback, and lists the paths that were `asked` for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    folder = tmp_path / "www"
    folder.mkdir()
    handler = functools.partial(Handler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as served:
        threading.Thread(target=served.serve_forever, args=[0.02]).start()
        served.folder, served.asked = folder, asked
        served.url = f"http://127.0.0.1:{served.server_port}"
        yield served
        served.shutdown()


def archive(path, *more):
    """A gzip tar with OpenVINO's file names. Returns its checksum."""
    with tarfile.open(path, "w:gz") as tar:
        for name in ("ov/bin/benchmark_app", "ov/lib/libopenvino.so", "ov/lib/plugins.xml"):
            entry = tarfile.TarInfo(name)
            entry.size = len(name)
            tar.addfile(entry, io.BytesIO(name.encode()))
        for entry in more:
            tar.addfile(entry)
    return hashlib.sha256(path.read_bytes()).hexdigest()


def link(im, url, status=0, **keys):
    write(im.folder, openvino={"mode": "link", "archive_url": url} | keys)
    return im("build", *CONFIG, status=status, env={"no_proxy": "127.0.0.1"})


def test_a_link_is_checked_downloaded_once_and_packed(im, tmp_path, server):
    checksum = archive(server.folder / "ov.tgz")
    (server.folder / "ov.tgz.sha256").write_text(f"{checksum}  ov.tgz\n")
    url = server.url.replace("//", "//me:hunter2@") + "/ov.tgz"
    assert "downloaded" in link(im, url).stdout
    assert "reused" in link(im, url).stdout
    assert server.asked == ["/ov.tgz", "/ov.tgz.sha256"]
    models.relu(tmp_path / "m.onnx")
    im("package", *CONFIG)
    assert {"bin/benchmark_app", "lib/libopenvino.so", "lib/plugins.xml"} < set(
        files_below(tmp_path / BUNDLE)
    )
    kept = tmp_path / "artifacts"
    assert not [name for name in files_below(kept) if b"hunter2" in (kept / name).read_bytes()]


def test_latest_is_looked_up_for_the_target(im, server):
    arch = "arm64" if os.uname().machine == "aarch64" else "x86_64"
    archive(server.folder / f"ov_ubuntu22_{arch}.tgz")
    names = [f"ov_macos_{arch}", "ov_ubuntu22_riscv", f"ov_ubuntu22_{arch}"]
    index = {name: {"url": f"{server.url}/{name}.tgz"} for name in names}
    (server.folder / "latest.json").write_text(json.dumps(index))
    done = link(im, "latest", index_url=f"{server.url}/latest.json")
    assert "no checksum is published" in done.stderr


def test_a_bad_download_leaves_nothing_behind(im, tmp_path, server):
    def entry(name, link=None):
        made = tarfile.TarInfo(name)
        made.type, made.linkname = (tarfile.SYMTYPE, link) if link else (tarfile.REGTYPE, "")
        return made

    archive(server.folder / "good.tgz")
    archive(server.folder / "up.tgz", entry("../../../../escaped"))
    archive(server.folder / "link.tgz", entry("out", str(tmp_path)), entry("out/escaped"))
    (server.folder / "cut.tgz").write_bytes((server.folder / "good.tgz").read_bytes()[:100])
    assert "should be 0000" in link(im, f"{server.url}/good.tgz", 1, archive_sha256="0" * 64).stderr
    said = link(im, server.url.replace("//", "//me:hunter2@") + "/absent.tgz", 1).stderr
    assert "404" in said and "hunter2" not in said
    for name in ("up", "link", "cut"):
        link(im, f"{server.url}/{name}.tgz", 1)
    assert set(files_below(tmp_path / "artifacts/r1/openvino_download")) <= {"source.txt"}
    assert not list(tmp_path.rglob("escaped"))


def test_a_bundle_is_reproducible_checked_and_runs_by_hand(im_plain, tmp_path):
    write_scripted(tmp_path)
    im_plain("package", *CONFIG)
    assert "is up to date" in im_plain("package", *CONFIG).stdout
    packages = tmp_path / "artifacts/r1/packages"
    subprocess.run(["sha256sum", "-c", "ovbundle_r1.tar.gz.sha256"], cwd=packages, check=True)

    elsewhere = tmp_path / "else where"
    elsewhere.mkdir()
    write_scripted(elsewhere)
    os.utime(elsewhere / "m.onnx", (1, 1))
    im_plain("package", *CONFIG, cwd=elsewhere, umask=0o077)
    assert (elsewhere / f"{BUNDLE}.tar.gz").read_bytes() == (
        tmp_path / f"{BUNDLE}.tar.gz"
    ).read_bytes()

    subprocess.run(["tar", "xf", packages / "ovbundle_r1.tar.gz"], cwd=elsewhere, check=True)
    unpacked = elsewhere / "ovbundle_r1"
    listed = json.loads((unpacked / "manifest.json").read_text())["files"]
    assert {entry["path"]: entry["sha256"] for entry in listed} == {
        name: hashlib.sha256((unpacked / name).read_bytes()).hexdigest()
        for name in files_below(unpacked)
        if name != "manifest.json"
    }
    command = (unpacked / "README.txt").read_text().splitlines()[-1] + " --iterations 7"
    assert b"Iterations   7" in subprocess.check_output(command, shell=True, cwd=unpacked)


def test_deploying_needs_a_whole_bundle(im, tmp_path):
    write_scripted(tmp_path)
    assert "run the step 'package' first" in im("deploy", *CONFIG, status=1).stderr
    im("package", *CONFIG)
    im("deploy", *CONFIG)
    (tmp_path / BUNDLE / "models/m.onnx").write_text("changed")
    assert "differs from the bundle's manifest" in im("deploy", *CONFIG, status=1).stderr
    assert "wrote" in im("package", *CONFIG).stdout


def test_weights_travel_with_a_model_whose_name_stays_inside(im, tmp_path):
    (tmp_path / "sub").mkdir()
    add, ports = models.node("Add", ["x", "w"], ["y"]), [models.port(n, [400]) for n in "xy"]
    options = {"save_as_external_data": True, "location": "w.data"}
    weights = {"w": np.ones(400, np.float32)}
    models.save(tmp_path / "sub/m.onnx", [add], ports[:1], ports[1:], weights, **options)
    (tmp_path / "net.xml").write_text("<net/>")
    (tmp_path / "net.bin").write_text("weights")
    listed = [{"name": "../../../up", "path": "sub/m.onnx"}, {"name": "ir", "path": "net.xml"}]
    write_scripted(tmp_path, models=listed)
    im("package", *CONFIG)
    assert files_below(tmp_path / BUNDLE / "models") == [
        "_.__.__._up/m.onnx",
        "_.__.__._up/w.data",
        "ir.bin",
        "ir.xml",
    ]
    (tmp_path / "sub/w.data").unlink()
    assert "sub/w.data" in im("package", *CONFIG, status=1).stderr


def test_the_options_of_the_package(im, tmp_path):
    for name in ("notes/a.txt", "notes/b.txt", "notes/b.tmp", "out/mine/thesis.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    package = {
        "extra_files": ["notes/*"],
        "exclude_patterns": ["*.tmp", "bin/"],
        "compression": "xz",
        "output_dir": "out",
        "bundle_name": "kit",
    }
    write_scripted(tmp_path, package=package)
    im("package", *CONFIG)
    with tarfile.open(tmp_path / "out/kit.tar.xz", "r:xz") as tar:
        top = {name.split("/")[1] for name in tar.getnames() if "/" in name}
    assert top == {"README.txt", "a.txt", "b.txt", "lib", "manifest.json", "models"}
    write_scripted(tmp_path, package=package | {"bundle_name": "mine"})
    assert "is no bundle" in im("package", *CONFIG, status=1).stderr
    assert (tmp_path / "out/mine/thesis.txt").exists()
    write_scripted(tmp_path, package={"extra_files": "absent.*"})
    assert "there is no file absent.*" in im("package", *CONFIG, status=1).stderr


def test_a_local_sweep_makes_a_bundle_only_if_the_file_asks_for_one(im, tmp_path):
    write_scripted(tmp_path)
    assert im("all", *CONFIG).stdout.count("skipped, as no target needs a bundle") == 2
    assert not (tmp_path / "artifacts/r1/packages").exists()
    write_scripted(tmp_path, package={"compression": "none"})
    im("all", *CONFIG)
    assert (tmp_path / f"{BUNDLE}.tar").exists()
