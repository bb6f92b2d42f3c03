"""LiteRT's accelerator and ONNX Runtime's WebGPU provider, on a software GPU."""

import re

import gpu
import lite_models
import models
import numpy as np
import pytest
from harness import warning_codes
from worker import NEWEST, RefusedError, Worker, library, wrap

pytestmark = gpu.needed
every_runtime = pytest.mark.parametrize("name", gpu.RUNTIMES)
LITERT = library(NEWEST["litert"])


@every_runtime
def test_bench_names_the_adapter_and_says_that_it_is_software(im, tmp_path, name):
    flags = [*gpu.flags(name), "--iterations", 5]
    result = im.json("bench", gpu.chain(name, tmp_path), *flags, env=gpu.ENV)
    assert result["iterations"] == 5
    assert result["settings"]["effective"]["device_name"].startswith("llvmpipe")
    assert "software_device" in warning_codes(result)
    assert not {"device_fallback", "placement_unknown"} & set(warning_codes(result))


def test_a_model_that_the_gpu_shares_with_the_cpu_is_measured(im, tmp_path):
    nodes = [models.node("Relu", ["x"], ["h"]), models.node("Det", ["h"], ["y"])]
    ports = [models.port("x", [2, 4, 4])], [models.port("y", [2])]
    model = models.save(tmp_path / "m.onnx", nodes, *ports)
    result = im.json("bench", model, *gpu.flags("onnxruntime"), "--iterations", 1, env=gpu.ENV)
    assert any("The CPU runs 1 node that" in warning["message"] for warning in result["warnings"])


@every_runtime
def test_compare_finds_the_outputs_of_the_cpu(im, tmp_path, name):
    flags = ["--runtime", gpu.runtime(name), "--vary", "device=CPU,GPU", "--precision", "f32"]
    quick = ["--budget", "50ms", "--rounds", 2]
    compared = im.json("compare", gpu.chain(name, tmp_path), *flags, *quick, env=gpu.ENV)
    (candidate,) = compared["candidates"]
    assert candidate["outputs"]["status"] == "close"


@every_runtime
def test_a_machine_without_a_gpu_is_told_so(im, tmp_path, name):
    env = gpu.ENV | {"VK_ICD_FILENAMES": "none.json"}
    told = im("bench", gpu.chain(name, tmp_path), *gpu.flags(name), env=env, status=1).stderr
    assert re.search("No (supported )?adapters", told) and "lambda" not in told


def small_output(path):
    """y = -x, of 2 numbers, which a GPU may keep in a padded buffer."""
    net = lite_models.Builder()
    x = net.tensor("x", [1, 2])
    return net.save(path, [x], [net.op("NEG", [x], net.tensor("y", [1, 2]))])


def litert_with(folder, source):
    """LiteRT with functions of ours before its own, which `real` finds."""
    common = """#include <dlfcn.h>
        #include <stdio.h>
        #define real(...) ((int (*)())dlsym(RTLD_NEXT, __func__))(__VA_ARGS__)
    """
    path = wrap(LITERT, folder / "wrapped" / "libwrapped.so", common + source)
    for accelerator in LITERT.parent.glob("*Accelerator.so"):
        (path.parent / accelerator.name).symlink_to(accelerator)
    return path


def test_each_inference_uploads_its_inputs_and_downloads_its_outputs(tmp_path, capfd):
    spy = """
        int LiteRtLockTensorBuffer(void *buffer, void **bytes, int write) {
            puts(write ? "upload" : "download");
            return real(buffer, bytes, write);
        }
        int LiteRtGetTensorBufferSize(void *buffer, long *padded) {
            *padded = 256;
            return 0;
        }
        int LiteRtRunCompiledModel(void *m, long s, long n, void *in, long k, void *out) {
            puts("run");
            return real(m, s, n, in, k, out);
        }"""
    with Worker(litert_with(tmp_path, spy), tmp_path, gpu.ENV) as worker:
        worker.load(small_output(tmp_path / "m.tflite"), device="GPU")
        for x in np.array([[[1, 2]], [[-3, 4]]], "f"):
            worker.feed({"x": x})
            assert worker.outputs()["y"].tolist() == (-x).tolist()
        capfd.readouterr()
        worker.ask("RUN", iterations=3)
        assert capfd.readouterr().out.split() == ["upload", "run", "download"] * 3


def test_a_first_inference_that_times_out_is_not_blamed_on_the_outputs(tmp_path):
    fails_once = """
        int LiteRtRunCompiledModel(void *m, long s, long n, void *in, long k, void *out) {
            static int calls;
            return calls++ ? real(m, s, n, in, k, out) : 3;
        }"""
    with Worker(litert_with(tmp_path, fails_once), tmp_path, gpu.ENV) as worker:
        worker.load(small_output(tmp_path / "m.tflite"), device="GPU,CPU")
        answer, _ = worker.ask("RUN", iterations=2)
    assert [code for key, code in answer if key == "warning"] == ["first_inference_repeated"]


def test_what_the_gpu_leaves_to_the_cpu_is_counted_and_all_of_it_refused(tmp_path):
    net = lite_models.Builder()
    x = net.tensor("x", [1, 2])
    negative = net.op("NEG", [x], net.tensor("negative", [1, 2]))
    y = net.op("LOG_SOFTMAX", [negative], net.tensor("y", [1, 2]))
    part = net.save(tmp_path / "part.tflite", [x], [y])
    del net.graph.operators[0]
    none = net.save(tmp_path / "none.tflite", [negative], [y])
    with Worker(LITERT, tmp_path, gpu.ENV) as worker:
        assert "The CPU runs 1 node that GPU" in worker.load(part, device="GPU,CPU")["message"]
    with Worker(LITERT, tmp_path, gpu.ENV) as worker, pytest.raises(RefusedError, match="no node"):
        worker.load(none, device="GPU,CPU")


def test_shaders_that_call_the_math_library_run(im_plain, tmp_path):
    net = lite_models.Builder()
    x = net.tensor("x", [1, 8])
    model = net.save(tmp_path / "m.tflite", [x], [net.op("EXP", [x], net.tensor("y", [1, 8]))])
    flags = [*gpu.flags("litert"), "--iterations", 2]
    assert im_plain.json("bench", model, *flags, env=gpu.ENV)["iterations"] == 2
