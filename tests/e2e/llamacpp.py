"""The builds of llama.cpp that tests/llamacpp/prepare took from conda-forge."""

import shutil
import subprocess

import pytest
from harness import CACHE

OLD, NEW = "5649", "9222"


def environment(build=NEW):
    folder = CACHE / "llamacpp" / build
    if not (folder / "ready").exists():
        pytest.skip(f"llama.cpp {build} could not be had: see tests/llamacpp/prepare")
    return folder


def runtime(build=NEW):
    return ["--runtime", environment(build)]


def lean_environment(folder):
    """The old build's, without MKL's 600 MB of kernels, which only longer prompts need."""
    real = environment(OLD)
    patterns = ["conda-meta/llama.cpp*", "lib/libllama*", "lib/libggml*", "lib/libmkl_rt.so.*"]
    for pattern in [*patterns, "lib/libgomp.so.1", "lib/libstdc++.so.6", "lib/libgcc_s.so.1"]:
        for path in real.glob(pattern):
            (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / path.parent.name)
    return folder


def altered(folder, source):
    """The arguments for the new build with some functions replaced. THEIRS(f) is the real `f`."""
    real = environment()
    folder.mkdir()
    for library in (real / "lib").glob("*.so.*"):
        if not library.match("libmkl*") or library.match("libmkl_rt*"):
            (folder / library.name).symlink_to(library)
    prelude = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <string.h>
        #include "llama.h"
        #define THEIRS(f) ((__typeof__(&f))dlsym(dlopen("libllama.so.0", RTLD_NOW), #f))
    """
    compiler = ["cc", "-shared", "-fPIC", f"-I{real}/include", "-xc", "-", "-o", "libllama.so"]
    linker = ["-Wl,--no-as-needed,-rpath,$ORIGIN", "-L.", "-l:libllama.so.0"]
    subprocess.run([*compiler, *linker], input=prelude + source, text=True, cwd=folder, check=True)
    return ["--runtime", folder / "libllama.so"]
