"""Installing, adding and finding llama.cpp. Its releases are a server on loopback."""

import io
import os
import tarfile

import llamacpp
import pytest
from gguf_models import llama
from packages import ARCH, Maven, contents, elf, listed, place, versions, zipped

HERE = f"linux-{ARCH}"
UBUNTU = {"x86_64": "ubuntu-x64", "aarch64": "ubuntu-arm64"}[ARCH]
QUICK = ["--prompt-tokens", 8, "--new-tokens", 2, "--warmup", 0, "--iterations", 1]
VARIANTS = ["libggml-cpu-android_armv8.0_1.so", "libggml-cpu-android_armv8.2_2.so"]


@pytest.fixture(autouse=True)
def releases(im_new, tmp_path):
    with Maven(tmp_path / "releases").served() as served:
        im_new.env |= {"INFERMETER_LLAMACPP_URL": f"{served.url}/", "no_proxy": "127.0.0.1"}
        yield served


def libraries(arch=ARCH, android=False, plugins=("libggml-cpu-x64.so",)):
    """As the makers pack them: with a program, and with libraries that only their programs use."""
    needs = {"libllama.so": ["libggml.so"], "libggml.so": ["libggml-base.so"]}
    names = [*needs, "libggml-base.so", *plugins, "libmtmd.so", "llama-bench"]
    return {name: elf(arch, android, needs.get(name, [])) for name in names}


def publish(releases, build, platform, files):
    path = releases.folder / f"download/b{build}/llama-b{build}-bin-{platform}.tar.gz"
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"llama-b{build}/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path


def test_install_takes_the_latest_release_for_the_target(im_new, releases):
    place(releases.folder / "latest/download/nightly-tag.txt", b"b12359\n")
    publish(releases, 12359, "android-arm64", libraries("aarch64", True, VARIANTS))
    publish(releases, 12359, "ubuntu-arm64", libraries("aarch64"))
    im_new("runtimes", "install", "llamacpp", "--arch", "android-aarch64")
    im_new("runtimes", "install", "llama.cpp", "--arch", "aarch64")
    common = {"libllama.so", "libggml.so", "libggml-base.so"}
    assert contents(im_new) == {
        "android-aarch64/llamacpp/12359": {*common, *VARIANTS},
        "linux-aarch64/llamacpp/12359": {*common, "libggml-cpu-x64.so"},
    }


def test_install_takes_a_build_a_numbered_release_or_a_variant(im_new, releases):
    place(releases.folder / "download/v1.0.0/nightly-tag.txt", b"b12359")
    publish(releases, 12359, UBUNTU, libraries())
    zipped(releases.folder / f"download/b5649/llama-b5649-bin-{UBUNTU}.zip", libraries())
    vulkan = UBUNTU.replace("-", "-vulkan-")
    publish(releases, 9222, vulkan, libraries(plugins=["libggml-cpu.so", "libggml-vulkan.so"]))
    wanted = ["llamacpp@v1.0.0", "llamacpp@b5649", "llamacpp-vulkan@9222"]
    im_new("runtimes", "install", *wanted)
    assert versions(im_new) == [("12359+1.0.0", HERE), ("9222+vulkan", HERE), ("5649", HERE)]
    assert "libggml-vulkan.so" in contents(im_new)[f"{HERE}/llamacpp/9222+vulkan"]
    releases.asked.clear()
    im_new("runtimes", "install", *wanted)
    assert releases.asked == []
    im_new("runtimes", "remove", "llamacpp@1.0.0", "llamacpp@b5649")
    assert versions(im_new) == [("9222+vulkan", HERE)]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("cut", "cannot download"),
        ("absent", "404"),
        ("login page", "names no build"),
        ("damaged", ".tar.gz"),
        ("lacking", "lacks libggml-base.so"),
    ],
)
def test_a_bad_release_installs_nothing(im_new, releases, fault, said):
    files = libraries("aarch64", True)
    files.pop("libggml-base.so" if fault == "lacking" else "llama-bench")
    path = publish(releases, 9222, "android-arm64", files)
    tag = b"<html>Sign in" if fault == "login page" else b"b9222"
    place(releases.folder / "latest/download/nightly-tag.txt", tag)
    if fault == "cut":
        releases.cut.add(path.name)
    elif fault == "absent":
        path.unlink()
    elif fault == "damaged":
        path.write_bytes(path.read_bytes()[:-60])
    env = {"INFERMETER_LLAMACPP_URL": releases.url.replace("//", "//me:hunter2@")}
    done = im_new("runtimes", "install", "llamacpp", "--arch", "arm64-v8a", env=env, status=1)
    assert said in done.stderr and "hunter2" not in done.stderr
    assert listed(im_new) == []


def test_a_platform_without_an_archive_is_told_to_add_a_build(im_new, releases):
    refusal = im_new("runtimes", "install", "llamacpp", "--arch", "riscv64", status=1).stderr
    assert "no archive" in refusal and "runtimes add" in refusal and releases.asked == []


def test_a_conda_environment_is_added_and_runs_as_a_release(im_new, releases, tmp_path):
    model = llama(tmp_path / "m.gguf")
    assert "runtimes install llamacpp" in im_new("bench", model, status=1).stderr
    im_new("runtimes", "add", llamacpp.lean_environment(tmp_path / "env"))
    result = im_new.json("bench", model, *QUICK)
    assert result["runtime"]["version"] == llamacpp.OLD
    folder = im_new.home / "runtimes" / HERE / "llamacpp" / llamacpp.OLD
    publish(releases, 12000, UBUNTU, {path.name: path.read_bytes() for path in folder.iterdir()})
    im_new("runtimes", "install", "llamacpp@b12000")
    again = im_new.json("bench", model, *QUICK)
    assert again["runtime"]["version"] == "12000"
    assert again["generation"]["tokens"] == result["generation"]["tokens"]


@pytest.mark.skipif(not os.environ.get("IM_TEST_HEAVY"), reason="set IM_TEST_HEAVY=1")
@pytest.mark.parametrize("build", [llamacpp.OLD, llamacpp.NEW])
def test_an_added_conda_environment_has_what_long_prompts_need(im_new, tmp_path, build):
    im_new("runtimes", "add", llamacpp.environment(build))
    result = im_new.json("bench", llama(tmp_path / "m.gguf"), *QUICK, "--prompt-tokens", 128)
    assert result["runtime"]["version"] == build


def test_one_that_is_there_is_found(im_new, tmp_path):
    active = {"CONDA_PREFIX": str(llamacpp.lean_environment(tmp_path / "env"))}
    result = im_new.json("bench", llama(tmp_path / "m.gguf"), *QUICK, env=active)
    assert result["runtime"]["version"] == llamacpp.OLD

    build = tmp_path / "llama.cpp" / "build" / "bin"
    place(build / "libllama.so.0.0.8224", elf(ARCH))
    place(build / "llama-bench", b"#!/bin/sh").chmod(0o755)
    (found,) = listed(im_new, env={"PATH": str(build)})
    assert (found["name"], found["version"], found["source"]) == ("llamacpp", "8224", "path")
    im_new("runtimes", "add", build.parent)
    assert versions(im_new) == [("8224", HERE)]
