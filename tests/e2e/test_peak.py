"""`peak`: its kernels, and how its readings are kept. Rates are judged in benchmarks/."""

import csv
import json
import os
import platform
import subprocess
from pathlib import Path

import models
import pytest
from harness import PLAIN_BUILD, ROOT, Program, warning_codes
from test_disturbance import CORE, busy_loops
from worker import NEWEST, library

PLAIN = {"f32 plain", "int8 plain", "read plain"}
NEON = {"f32 NEON", "int8 NEON", "read NEON"}
ARMV8_2 = NEON | {"int8 dotprod", "f16 NEON fp16"}
SSE2 = {"f32 SSE2", "int8 SSE2", "read SSE2"}
# The compiler's target, and for each emulated core the kernels that it must get.
EMULATED = {
    "aarch64": (
        ["--target=aarch64-linux-gnu"],
        {
            "cortex-a53": NEON,
            "cortex-a76": ARMV8_2,
            "max,sme=off,sve256=on": ARMV8_2 | {"int8 i8mm", "bf16 bf16 dot", "bf16 bf16 matrix"},
            "a64fx": NEON | {"f16 NEON fp16", "faster instructions"},
        },
    ),
    "arm": (
        ["--target=armv7a-linux-gnueabihf", "-mfpu=neon"],
        {"cortex-a9": NEON, "cortex-a15": NEON | {"f32 NEON FMA"}},
    ),
}
ONE_CORE = ["--cpus", CORE]


def kernels_on(program, arch, cpu):
    command = [f"qemu-{arch}", "-cpu", cpu, program]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert not [line for line in lines if line.endswith("wrong")]
    return {line.split(":")[0] for line in lines}


@pytest.mark.parametrize("arch", EMULATED)
def test_each_arm_core_gets_its_kernels_and_their_sums_are_right(tmp_path, arch):
    target, cores = EMULATED[arch]
    names = ["kernel", "features", "plain", "arm64", "arm32"]
    sources = [ROOT / "tests/kernels/check.c", *(ROOT / f"src/runner/peak/{n}.c" for n in names)]
    flags = ["-O2", "-static", "-fuse-ld=lld", f"-I{ROOT}/src", "-o", tmp_path / "check"]
    subprocess.run(["clang", *target, *flags, *sources], check=True)
    for cpu, expected in cores.items():
        assert kernels_on(tmp_path / "check", arch, cpu) == expected | PLAIN, cpu


@pytest.mark.skipif(platform.machine() != "x86_64", reason="runs this machine's own build")
def test_older_x86_cores_get_only_the_kernels_that_they_have():
    program = PLAIN_BUILD / "check_kernels"
    avx2 = {"f32 AVX", "f32 AVX2 FMA", "int8 AVX2", "read AVX2"}
    assert kernels_on(program, "x86_64", "Nehalem") == SSE2 | PLAIN
    assert kernels_on(program, "x86_64", "Haswell") == SSE2 | avx2 | PLAIN


@pytest.fixture
def measuring(tmp_path, scratch):
    """The plain program with an empty home, and without the made-up limits."""
    program = Program(PLAIN_BUILD, tmp_path, tmp_path / "home", TMPDIR=scratch)
    del program.env["INFERMETER_PEAK"]
    return program


def kept(program):
    return list(program.home.glob("peaks/*"))


def test_peak_needs_no_runtime_and_measures_what_the_processor_has(im_new, tmp_path):
    table = im_new("peak", "--threads", 2, "-o", "p.json", "-o", "p.csv", "-o", "p.md").stdout
    peak = json.loads((tmp_path / "p.json").read_text())
    flags = set(Path("/proc/cpuinfo").read_text().split())
    announced = {
        ("f32", "AVX2 FMA"): "avx2",
        ("f32", "AVX-512"): "avx512f",
        ("int8", "AVX-VNNI"): "avx_vnni",
        ("int8", "AVX-512 VNNI"): "avx512_vnni",
        ("int8", "AMX"): "amx_int8",
        ("bf16", "AMX"): "amx_bf16",
        ("f16", "AVX-512 FP16"): "avx512_fp16",
        ("int8", "dotprod"): "asimddp",
    }
    tried = {(kernel["type"], kernel["instructions"]) for kernel in peak["kernels"]}
    assert tried & set(announced) == {key for key, flag in announced.items() if flag in flags}
    assert {kernel["status"] for kernel in peak["kernels"]} == {"ok"}
    for threads in {1, min(len(os.sched_getaffinity(0)), 2)}:
        levels = [rate["level"] for rate in peak["bandwidth"] if rate["threads"] == threads]
        assert levels[0] == "L1" and levels[-1] == "memory"
        assert {"f32", "int8"} <= {r["type"] for r in peak["compute"] if r["threads"] == threads}
    for rate in peak["compute"]:
        key = (rate["type"], rate["cpus"])
        rivals = [k["gmacs_per_s"] or 0 for k in peak["kernels"] if (k["type"], k["cpus"]) == key]
        assert rate["gmacs_per_s"] == pytest.approx(max(rivals), rel=0.05)
        assert rate["gmacs_per_s"] in rivals and not rate["lower_bound"]
    with (tmp_path / "p.csv").open() as file:
        assert len(list(csv.DictReader(file))) == len(peak["compute"] + peak["bandwidth"])
    assert all("GMAC/s" in t and "memory" in t for t in (table, (tmp_path / "p.md").read_text()))


def test_a_reading_is_used_again_unless_it_was_disturbed(measuring, tmp_path):
    model = models.relu(tmp_path / "m.onnx")
    case = [model, "--runtime", library(NEWEST["onnxruntime"]), "--iterations", 3, *ONE_CORE]
    with busy_loops():
        loaded = measuring.json("profile", *case)
    assert loaded["limits"]["disturbed"] and "limits_disturbed" in warning_codes(loaded)
    assert kept(measuring) == []

    # The other tests may disturb this one.
    peak = measuring.json("peak", *ONE_CORE)
    assert len(kept(measuring)) == (0 if peak["disturbed"] else 1)
    limits = measuring.json("profile", *case)["limits"]
    assert (limits["bandwidth"] == peak["bandwidth"]) != peak["disturbed"]


def test_little_memory_gives_a_smaller_buffer_and_a_note(measuring):
    measuring.prefix = ["prlimit", f"--as={120 << 20}"]
    peak = measuring.json("peak", *ONE_CORE, env={"MALLOC_ARENA_MAX": "1"})
    assert peak["bandwidth"][-1]["buffer_bytes"] < 120 << 20
    assert any("little free memory" in note for note in peak["notes"])


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs CPUs 0 and 1")
def test_a_phone_is_measured_by_cluster(measuring, rig):
    rig.phone1.write("/sys/devices/system/cpu/cpu1/cpu_capacity", 1024)
    peak = rig.enter(measuring).json("peak", "--on", rig.phone1.on, "--cpus", "0,1")
    teams = [(r["cpus"], r["threads"]) for r in peak["bandwidth"] if r["level"] == "memory"]
    assert teams == [("1", 1), ("0", 1), ("0-1", 2)]
    assert any("sizes of its caches" in note for note in peak["notes"])


def test_a_file_without_limits_costs_only_the_limits(im, tmp_path):
    (tmp_path / "other.json").write_text("{}")
    model, env = models.relu(tmp_path / "m.onnx"), {"INFERMETER_PEAK": "other.json"}
    result = im.json("profile", model, "--iterations", 3, env=env)
    (warning,) = [w for w in result["warnings"] if w["code"] == "no_limits"]
    assert "other.json holds no limits" in warning["message"]
    assert result["limit_ms"] is result["layers"][0]["bound"] is None
