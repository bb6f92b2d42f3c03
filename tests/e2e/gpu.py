"""A real GPU path without a GPU: Mesa's Vulkan driver for the CPU, from tests/gpu/prepare.

    @gpu.needed
    def test_it(im, tmp_path):
        im("bench", gpu.chain("litert", tmp_path), *gpu.flags("litert"), env=gpu.ENV)

Mesa compiles each new shader for seconds, and keeps it in the cache. Tests therefore share a model.
"""

import lite_models
import models
import pytest
from harness import CACHE

FOLDER = CACHE / "gpu"
PYTHON_PATH = FOLDER / "python"  # holds the onnxruntime module that has the WebGPU provider
ENV = {
    "VK_ICD_FILENAMES": str(FOLDER / "driver.json"),
    "LD_LIBRARY_PATH": str(FOLDER / "lib"),
    "MESA_SHADER_CACHE_DIR": str(CACHE / "shaders"),
}
RUNTIMES = ["litert", "onnxruntime"]
needed = pytest.mark.skipif(not (FOLDER / "ready").exists(), reason="run tests/gpu/prepare")


def runtime(name):
    """What --runtime takes."""
    if name == "litert":
        return name
    return next(PYTHON_PATH.glob("onnxruntime/capi/libonnxruntime.so*"))


def flags(name):
    return ["--runtime", runtime(name), "--device", "GPU"]


def chain(name, folder):
    """Three convolutions with Relu, in the runtime's format."""
    if name == "litert":
        return lite_models.chain(folder / "chain.tflite", 3)
    return models.chain(folder / "chain.onnx", 3)
