"""The Android runners, which are built with no NDK. No Android C library is at hand to run them."""

import os
import re
import shutil
import subprocess

import pytest
from harness import ROOT

MACHINES = {"android-aarch64": "AArch64", "android-x86_64": "X86-64"}
PAGE_BYTES = 16384


def build(top, folder, platform):
    env = os.environ | {"IM_RUNNERS_FOLDER": str(folder), "ANDROID_NDK_HOME": ""}
    env.pop("ANDROID_NDK_ROOT", None)
    command = [top / "scripts" / "build-runners", platform]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def readelf(path, *options):
    env = os.environ | {"LC_ALL": "C"}
    return subprocess.check_output(["readelf", "--wide", *options, path], env=env, text=True)


def listed_imports():
    lines = (ROOT / "src/runner/android/imports.txt").read_text().splitlines()
    return {name for line in lines if line.startswith("lib") for name in line.split()[1:]}


@pytest.mark.parametrize("platform", MACHINES)
def test_the_runner_is_a_program_that_android_7_to_16_can_load(tmp_path, platform):
    done = build(ROOT, tmp_path, platform)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    runner = tmp_path / platform / "infermeter-runner"

    shown = readelf(runner, "--file-header", "--segments", "--dynamic", "--notes")
    assert re.search(rf"Machine: .*{MACHINES[platform]}", shown)
    assert "program interpreter: /system/bin/linker64]" in shown
    assert re.search(r"Type: +DYN", shown) and re.search(r"\(FLAGS_1\).* PIE", shown)
    assert re.search(r"Android +0x00000004\s.*description data: 18 00 00 00", shown)
    assert re.findall(r"NEEDED.*\[(.*)\]", shown) == ["libc.so", "libdl.so", "libm.so"]
    # Android 7 refuses the first and knows none of the others.
    assert not re.search(r"\((TEXTREL|RELR|ANDROID_REL.*)\)|^ +TLS ", shown, re.MULTILINE)
    loads = re.findall(r"LOAD +(\S+) (\S+) \S+ \S+ \S+ (...) (\S+)", shown)
    assert loads
    for offset, address, access, alignment in loads:
        assert int(alignment, 16) >= PAGE_BYTES and access != "RWE"
        assert (int(offset, 16) - int(address, 16)) % PAGE_BYTES == 0

    imports = set(re.findall(r" UND (\S+)", readelf(runner, "--dyn-syms")))
    assert {"__libc_init@LIBC", "dlopen@LIBC"} <= imports
    assert imports <= {f"{name}@LIBC" for name in listed_imports()}


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        ("#include <glob.h>\nint main(void) { return glob(0, 0, 0, 0); }", "libc.h"),
        ("int getentropy(void);\nint main(void) { return getentropy(); }", "If Android 7 has"),
    ],
)
def test_a_call_that_android_7_may_lack_stops_the_build(tmp_path, source, remedy):
    for part in ("scripts", "cmake", "src/runner/android"):
        shutil.copytree(ROOT / part, tmp_path / part)
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    (tmp_path / "src/protocol").mkdir()
    (tmp_path / "src/runner/main.c").write_text(source)
    done = build(tmp_path, tmp_path / "out", "android-aarch64")
    assert done.returncode != 0 and not (tmp_path / "out").exists()
    assert remedy in done.stderr and "imports.txt" in done.stderr


def test_a_32_bit_phone_asks_for_the_ndk(tmp_path):
    done = build(ROOT, tmp_path, "android-armv7")
    assert done.returncode != 0 and "ANDROID_NDK_HOME" in done.stderr
