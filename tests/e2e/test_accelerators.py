"""Which hardware a result names, and that a CPU's time never carries an accelerator's name."""

import os
import re
import shutil
import subprocess
import sys

import lite_models
import models
import numpy as np
import openvino
import pytest
import scripted
from harness import CACHE, warning_codes
from worker import INSTALLED, NEWEST, RefusedError, Worker, library, wrap

PLUGINS = CACHE / "plugins"
ONNXRUNTIME = [release for release in INSTALLED if release.startswith("onnxruntime")]


@pytest.fixture
def bench(im, tmp_path):
    def run(adapters, *flags, script="", **options):
        model = scripted.model(tmp_path / "m.onnx", f"load note {tmp_path / 'log'}; {script}")
        words = ["--runtime", scripted.runtime(tmp_path), "--iterations", 1, "--device", *flags]
        return im.json("bench", model, *words, env=scripted.drivers(tmp_path, adapters), **options)

    return run


@pytest.mark.parametrize(
    ("adapters", "flags", "name"),
    [
        ("4 Soft,1 Built in,2 Card", ["WebGPU"], "Card"),
        ("4 Soft,2 Card,1 Built in", ["WebGPU", "--set", "powerPreference=low-power"], "Built in"),
        ("4 Soft", ["WebGPU"], "Soft"),
        ("0 First,0 Second", ["CUDA:1"], "Second"),
        ("4 dsp,2 nnapi-reference,3 gpu", ["NNAPI"], "dsp, gpu"),
        ("", ["WebGPU"], None),
    ],
)
def test_the_adapter_is_named(bench, adapters, flags, name):
    result = bench(adapters, *flags)
    assert result["settings"]["effective"].get("device_name") == name
    assert ("software_device" in warning_codes(result)) == (name == "Soft")


def test_openvino_names_the_hardware_that_auto_chose(tmp_path):
    with Worker(NEWEST["openvino"], tmp_path) as worker:
        loaded = worker.load(models.relu(tmp_path / "m.onnx"), device="AUTO:CPU")
    name = openvino.Core().get_property("CPU", "FULL_DEVICE_NAME")
    assert loaded["effective.device_name"] == name.strip()


def test_nnapi_is_kept_off_the_cpu_unless_that_is_asked_for(bench, tmp_path):
    bench("4 dsp", "NNAPI")
    assert "no accelerator" in bench("2 nnapi-reference", "NNAPI", status=1)["error"]
    on_cpu = bench("2 nnapi-reference", "NNAPI", "--set", "cpu_only=1")
    assert on_cpu["settings"]["effective"]["device"] == "NNAPI:CPU"
    assert "device_fallback" in warning_codes(bench("4 dsp", "NNAPI", "--set", "cpu_disabled=0"))
    assert re.findall(r"flags=(\d+)", (tmp_path / "log").read_text()) == ["4", "8", "0"]


@pytest.mark.parametrize("release", ONNXRUNTIME)
def test_a_provider_that_takes_no_node_is_refused(release, tmp_path):
    with Worker(release, tmp_path) as worker, pytest.raises(RefusedError, match="takes no node"):
        worker.load(models.chain(tmp_path / "m.onnx", 1), device="Azure")


@pytest.mark.parametrize("ending", ["", "load fail no provider"])
def test_a_cause_that_is_only_logged_is_quoted(bench, ending):
    script = f"load log a/b.cc:12 libcudnn.so.9 is missing; {ending}".strip("; ")
    assert "\n  libcudnn.so.9 is missing" in bench("", "QNN:htp", script=script, status=1)["error"]


def classic_with_gpu(folder, delegate):
    """A classic library that holds its own GPU delegate."""
    source = f"""
        struct options {{ long words[16]; }};
        struct options TfLiteGpuDelegateOptionsV2Default(void) {{ return (struct options){{0}}; }}
        void *TfLiteXNNPackDelegateCreate(void *);
        static int take_nothing(void) {{ return 0; }}
        void *idle[8] = {{0, take_nothing}};
        void *TfLiteGpuDelegateV2Create(void) {{ return {delegate}; }}"""
    return wrap(library("classic"), folder / "own" / "libwrapped.so", source)


def test_a_classic_library_has_its_own_gpu_delegate_and_its_share_is_counted(tmp_path):
    # XNNPACK plays the GPU.
    runtime = classic_with_gpu(tmp_path, "TfLiteXNNPackDelegateCreate(0)")
    with Worker(runtime, tmp_path, scripted.drivers(tmp_path, "4 Mali")) as worker:
        loaded = worker.load(lite_models.chain(tmp_path / "m.tflite", 2), device="GPU")
        assert loaded["effective.device_name"] == "Mali" and "warning" not in loaded
        assert worker.outputs()["x2"].max() > 0
    net = lite_models.Builder()
    x = net.tensor("x", [4])
    negative = net.op("NEG", [x], net.tensor("negative", [4]))
    places = net.op("WHERE", [negative], net.tensor("places", [1, 1], "int64"))
    with Worker(runtime, tmp_path) as worker:
        loaded = worker.load(net.save(tmp_path / "m.tflite", [x], [places]), device="GPU")
        assert "The CPU runs 1 node that GPU" in loaded["message"]


def test_a_classic_delegate_that_takes_nothing_is_refused(tmp_path):
    runtime = classic_with_gpu(tmp_path, "idle")
    with Worker(runtime, tmp_path) as worker, pytest.raises(RefusedError, match="takes no node"):
        worker.load(lite_models.chain(tmp_path / "m.tflite", 2), device="GPU")


def beside(release, folder, *files):
    """The release's library, in a folder with these files."""
    (folder := folder / "runtime").mkdir()
    for file in [library(release), *files]:
        (folder / file.name).symlink_to(file)
    return folder / library(release).name


def lacking_a_library(folder, name):
    gone = wrap(library("classic"), folder / "gone" / "libgone.so", "")
    path = wrap(gone, folder / "made" / name, "")
    shutil.rmtree(gone.parent)
    return path


@pytest.mark.parametrize(
    ("release", "name", "device", "cause"),
    [
        (NEWEST["litert"], "libLiteRtDispatch_Maker.so", "NPU,CPU", "libgone.so"),
        (ONNXRUNTIME[0], "libonnxruntime_providers_maker.so", "Maker", "libgone.so"),
        (ONNXRUNTIME[-1], "libonnxruntime_providers_maker.so", "NPU", "1.22 or later"),
    ],
)
def test_a_plugin_that_does_not_load_says_why(tmp_path, release, name, device, cause):
    runtime = beside(release, tmp_path, lacking_a_library(tmp_path, name))
    model = (lite_models if "Lite" in name else models).relu(tmp_path / "model")
    with Worker(runtime, tmp_path) as worker, pytest.raises(RefusedError, match=cause):
        worker.load(model, device=device)
    with Worker(runtime, tmp_path) as worker:
        assert "warning" not in worker.load(model)


@pytest.mark.skipif(not os.environ.get("IM_TEST_HEAVY"), reason="set IM_TEST_HEAVY=1")
def test_qualcomms_plugin_runs_and_its_simulator_is_no_npu(tmp_path):
    if not PLUGINS.exists():
        install = [
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--target",
            PLUGINS,
            "onnxruntime-qnn==2.7.0",
        ]
        subprocess.run([sys.executable, "-m", *install], check=True)
    runtime = beside(ONNXRUNTIME[0], tmp_path, *PLUGINS.glob("onnxruntime_qnn*/lib*"))
    model = models.chain(tmp_path / "m.onnx", 1)
    with Worker(runtime, tmp_path) as worker:
        loaded = worker.load(model, device="QNN:htp")
        assert loaded["warning"] == "software_device"
        np.testing.assert_allclose(worker.outputs()["x1"], 0.1, rtol=1e-2)
    with Worker(runtime, tmp_path) as worker, pytest.raises(RefusedError, match="it has: .*QNN"):
        worker.load(model, device="NPU")
