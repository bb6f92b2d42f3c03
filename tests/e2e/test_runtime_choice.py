"""What a measurement gets: an offer to install, the variant for its device, and its environment."""

import contextlib
import os
import pty
import select
import signal
from pathlib import Path

import pytest
import scripted
from experiments import CONFIG, write
from packages import ARCH, elf, listed, place, wheel
from rigs import wait_until

QUESTION = "Download and install it now? [y/N]"
COMMAND = "infermeter runtimes install onnxruntime@1.21"
BENCH = ("bench", "m.onnx", "--iterations", 1)


@pytest.fixture(autouse=True)
def offline(im_new, tmp_path):
    im_new.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path / "index")}
    wheel(tmp_path / "index", "1.21.0")
    scripted.model(tmp_path / "m.onnx")


def converse(im, words, answer, terminal=("stdin", "stderr"), env=None):
    """Gives the answer, or the signal, to each question. Returns the status and all of stderr."""
    ours, theirs = pty.openpty()
    shown, answered = b"", 0
    with im.start(*words, env=env, **dict.fromkeys(terminal, theirs)) as process:
        os.close(theirs)
        # Linux reports the closing of the other end as an error.
        with contextlib.suppress(OSError):
            while select.select([ours], [], [], 60)[0] and (chunk := os.read(ours, 65536)):
                shown += chunk
                if shown.count(QUESTION.encode()) > answered:
                    answered += 1
                    if isinstance(answer, bytes):
                        os.write(ours, answer)
                    else:
                        process.send_signal(answer)
        os.close(ours)
        piped = process.communicate(timeout=60)[1] or ""
    return process.returncode, shown.decode() + piped


@pytest.mark.parametrize(
    ("answer", "status"), [(b"Yes\n", 0), (b"\n", 1), (b"\x04", 1), (signal.SIGINT, 130)]
)
def test_at_a_terminal_a_missing_runtime_is_installed_on_a_yes(im_new, answer, status):
    ended, shown = converse(im_new, [*BENCH, "--runtime", "onnxruntime@1.21"], answer)
    assert (ended, shown.count(QUESTION)) == (status, 1), shown
    assert len(listed(im_new)) == (status == 0)
    assert (COMMAND in shown) == (status == 1)


@pytest.mark.parametrize(
    ("terminal", "env"), [(["stdin"], {}), (["stderr"], {}), (["stdin", "stderr"], {"CI": "true"})]
)
def test_a_script_is_asked_nothing(im_new, terminal, env):
    words = [*BENCH, "--runtime", "onnxruntime@1.21"]
    status, shown = converse(im_new, words, b"y\n", terminal, env)
    assert status == 1 and COMMAND in shown and QUESTION not in shown


@pytest.mark.parametrize("answer", [b"y\n", b"n\n"])
def test_an_experiment_asks_once(im_new, tmp_path, answer):
    matrix = {"niter": [1], "threads": [1, 2, 3]}
    write(tmp_path, runtimes=["onnxruntime@1.21"], run={"repeats": 1, "matrix": matrix})
    status, shown = converse(im_new, ["run", *CONFIG], answer)
    assert (status, shown.count(QUESTION)) == (int(answer == b"n\n"), 1), shown


def test_a_variant_serves_its_device_and_its_name(im_new, tmp_path):
    variant = wheel(tmp_path, "1.20.0", name="onnxruntime_openvino")
    im_new("runtimes", "add", variant, wheel(tmp_path, "1.21.0"))
    for words, version in [
        ([], "1.21.0"),
        (["--device", "OpenVINO"], "1.20.0+openvino"),
        (["--runtime", "onnxruntime-openvino"], "1.20.0+openvino"),
        (["--device", "OpenVINO", "--runtime", "onnxruntime@1.21"], "1.21.0"),
    ]:
        assert Path(im_new.json(*BENCH, *words)["runtime"]["library"]).parent.name == version


def test_libraries_that_pip_keeps_apart_reach_the_worker(im_new, tmp_path):
    site = tmp_path / "site"
    own = place(site / "onnxruntime/capi/libonnxruntime.so.1.21.0")
    place(own.with_name("libonnxruntime_providers_cuda.so"), elf(ARCH, needs=["libcublas.so.13"]))
    for name in ("cu13/lib/libcublas.so.13", "cudnn/lib/libcudnn.so.9", "nccl/lib/libnccl.so.2"):
        place(site / "nvidia" / name, elf(ARCH))
    words = [*BENCH, "--runtime", "onnxruntime@1.21"]
    env = {"PYTHONPATH": str(site)}
    assert im_new.json(*words, env=env)["runtime"]["library"] == str(own)
    used = Path(im_new.json(*words, "--device", "CUDA", env=env, status=None)["runtime"]["library"])
    found = {path.name for path in used.parent.iterdir() if "onnxruntime" not in path.name}
    assert found == {"libcublas.so.13", "libcudnn.so.9"}


@pytest.mark.parametrize(
    ("words", "value"),
    [
        (["--device", "QNN"], "{};/vendor/lib/rfsa/adsp;/vendor/dsp/cdsp"),
        (["--device", "QNN", "--env", "ADSP_LIBRARY_PATH=/mine"], "/mine"),
        ([], None),
    ],
)
def test_the_dsp_is_told_where_its_code_is(im_new, tmp_path, words, value):
    note = tmp_path / "note"
    library = scripted.runtime(tmp_path, f"load note {note}; load hang")
    place(library.with_name("libQnnHtpV73Skel.so"), elf("hexagon"))
    im_new.env.pop("ADSP_LIBRARY_PATH", None)
    with im_new.start(*BENCH, "--runtime", library, *words) as process:
        try:
            worker = wait_until(lambda: note.exists() and note.read_text().split())[0]
            pairs = Path(f"/proc/{worker}/environ").read_text().split("\0")
        finally:
            process.terminate()
    found = dict(pair.partition("=")[::2] for pair in pairs).get("ADSP_LIBRARY_PATH")
    assert found == (value and value.format(library.parent))
