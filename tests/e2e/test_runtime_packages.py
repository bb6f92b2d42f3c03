"""AARs from Maven, variants, add-ons and the libraries that they need."""

import subprocess
from pathlib import Path

import lite_models
import pytest
from experiments import CONFIG, write
from packages import (
    ARCH,
    Maven,
    aar,
    any_wheel,
    contents,
    elf,
    listed,
    place,
    versions,
    wheel,
)

ORT = "com.microsoft.onnxruntime:onnxruntime-android"
LITERT = "com.google.ai.edge.litert:litert"
PHONE = ("--arch", "android-aarch64")
HERE = f"linux-{ARCH}"
QNN = ["libQnnHtp.so", "libQnnHtpV73Stub.so", "libQnnHtpV73Skel.so"]


@pytest.fixture(autouse=True)
def maven(im_new, tmp_path):
    with Maven(tmp_path / "maven").served() as served:
        im_new.env |= {"INFERMETER_MAVEN_URL": f"{served.url}/", "no_proxy": "127.0.0.1"}
        im_new.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path / "index")}
        im_new.env |= {"ANDROID_NDK_HOME": "", "ANDROID_NDK_ROOT": ""}
        yield served


def test_install_takes_the_newest_release_of_an_aar_or_the_one_asked_for(im_new, maven):
    for version in ("1.9.0", "1.21.0", "1.21.1", "1.22.0", "1.23.0-rc.1"):
        maven.publish(ORT, version, ["libonnxruntime.so", "libonnxruntime4j_jni.so"], ["sha1"])
    maven.publish(LITERT, "2.2.0", ["libLiteRt.so", "libLiteRtClGlAccelerator.so"], ["sha256"])
    im_new("runtimes", "install", "onnxruntime", "litert", "onnxruntime@1.23.0-rc.1", *PHONE)
    im_new("runtimes", "install", "onnxruntime@1.21", "--arch", "android-x86_64")
    assert contents(im_new) == {
        "android-aarch64/litert/2.2.0": {"libLiteRt.so", "libLiteRtClGlAccelerator.so"},
        "android-aarch64/onnxruntime/1.22.0": {"libonnxruntime.so"},
        "android-aarch64/onnxruntime/1.23.0-rc.1": {"libonnxruntime.so"},
        "android-x86_64/onnxruntime/1.21.1": {"libonnxruntime.so"},
    }
    assert (
        "1.22.0, 1.21.1" in im_new("runtimes", "install", "onnxruntime@3", *PHONE, status=1).stderr
    )


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("cut", "cannot download"),
        ("altered", "is damaged: its SHA-256"),
        ("altered, SHA-1", "is damaged: its SHA-1"),
        ("unchecked", "no checksum"),
        ("login page", "no list of versions"),
        ("absent", "404"),
        ("other processor", "none for android-aarch64"),
    ],
)
def test_a_bad_aar_installs_nothing(im_new, maven, fault, said):
    sums = {"unchecked": [], "altered, SHA-1": ["sha1"]}.get(fault, ["sha1", "sha256"])
    abis = ["x86_64" if fault == "other processor" else "arm64-v8a"]
    path = maven.publish(ORT, "1.22.0", ["libonnxruntime.so"], sums, abis=abis)
    if fault == "cut":
        maven.cut.add(path.name)
    elif fault.startswith("altered"):
        aar(path, ["libonnxruntime.so", "libother.so"])
    elif fault == "login page":
        (path.parents[1] / "maven-metadata.xml").write_text("<html><body>Sign in<br></html>")
    elif fault == "absent":
        path.unlink()
    env = {"INFERMETER_MAVEN_URL": maven.url.replace("//", "//me:hunter2@")}
    refusal = im_new("runtimes", "install", "onnxruntime", *PHONE, env=env, status=1).stderr
    assert said in refusal and "hunter2" not in refusal
    assert list((im_new.home / "runtimes").iterdir()) == []


def test_a_runtime_without_an_aar_says_where_to_get_it(im_new, maven):
    refusal = im_new("runtimes", "install", "openvino", *PHONE, status=1).stderr
    assert "no AAR" in refusal and "build_android.md" in refusal and "runtimes add" in refusal
    assert maven.asked == []


def test_addons_install_with_their_runtime(im_new, maven):
    maven.publish(ORT, "1.26.0", ["libonnxruntime.so"])
    plugin = "libonnxruntime_providers_qnn.so"
    maven.publish("com.qualcomm.qti:onnxruntime-android-qnn", "2.4.0", [plugin])
    maven.publish("com.qualcomm.qti:qnn-runtime", "2.48.0", QNN, abis=["arm64-v8a"])
    for version in ("1.3.0", "1.4.0"):
        maven.publish(LITERT, version, ["libtensorflowlite_jni.so"])
        maven.publish(f"{LITERT}-gpu", version, ["libtensorflowlite_gpu_jni.so"])
    im_new("runtimes", "install", "litert@1.3", "litert-gpu", "onnxruntime-qnn", *PHONE)
    # The runtime again is the same build, and keeps its add-on.
    im_new("runtimes", "install", "onnxruntime", *PHONE)
    assert contents(im_new) == {
        "android-aarch64/litert/1.3.0": {
            "libtensorflowlite_jni.so",
            "libtensorflowlite_gpu_jni.so",
        },
        "android-aarch64/onnxruntime/1.26.0": {"libonnxruntime.so", plugin, *QNN},
    }
    assert "litert-gpu-1.4.0.aar" not in maven.asked


@pytest.mark.parametrize("together", [True, False])
def test_several_packages_make_one_runtime(im_new, tmp_path, together):
    base = aar(tmp_path / "litert-2.2.0.aar", ["libLiteRt.so"])
    qnn = aar(tmp_path / "qnn-runtime-2.48.0.aar", QNN, abis=["arm64-v8a"])
    dispatch = place(tmp_path / "npu/libLiteRtDispatch_Qualcomm.so", elf("aarch64", android=True))
    assert "is an add-on" in im_new("runtimes", "add", dispatch, status=1).stderr
    for paths in [[qnn, base, dispatch]] if together else [[base], [qnn], [dispatch]]:
        im_new("runtimes", "add", *paths)
    assert contents(im_new) == {
        "android-aarch64/litert/2.2.0": {"libLiteRt.so", dispatch.name, *QNN},
        "android-x86_64/litert/2.2.0": {"libLiteRt.so"},
    }
    stray = aar(tmp_path / "camera.aar", ["libcamera.so"])
    assert "camera.aar" in im_new("runtimes", "add", base, stray, status=1).stderr


def test_a_missing_library_is_named_and_can_be_given_or_found(im_new, tmp_path):
    needs = ["libtbb.so", "libc++_shared.so", "libz.so", "liblog.so"]
    place(tmp_path / "build/libopenvino_c.so", elf("aarch64", True, ["libopenvino.so"]))
    place(tmp_path / "build/libopenvino.so", elf("aarch64", True, needs))
    refusal = im_new("runtimes", "add", "build", status=1).stderr
    assert "libc++_shared.so, which libopenvino.so needs; libtbb.so, which" in refusal
    assert "libz" not in refusal and listed(im_new) == []

    sysroot = tmp_path / "ndk/toolchains/llvm/prebuilt/host/sysroot/usr/lib"
    place(sysroot / "aarch64-linux-android/libz.so", elf("aarch64", True))
    place(sysroot / "a-first-but-other/libc++_shared.so", elf("x86_64", True))
    right = place(sysroot / "aarch64-linux-android/libc++_shared.so", elf("aarch64", True))
    tbb = place(tmp_path / "tbb/libtbb.so", elf("aarch64", True))
    im_new("runtimes", "add", "build", tbb, right, "--label", "given")
    env = {"ANDROID_NDK_HOME": str(tmp_path / "ndk")}
    im_new("runtimes", "add", "build", tbb, "--label", "found", env=env)
    whole = {"libopenvino_c.so", "libopenvino.so", "libtbb.so", "libc++_shared.so"}
    assert list(contents(im_new).values()) == [whole, whole]
    for entry in listed(im_new):
        assert Path(entry["library"]).with_name(right.name).read_bytes() == right.read_bytes()


def test_for_this_machine_the_loader_decides_what_is_missing(im_new, tmp_path):
    (tmp_path / "empty.c").write_text("int nothing;\n")
    for folder in ("build", "elsewhere"):
        (tmp_path / folder).mkdir()
    for words in [
        "-o elsewhere/libhelper.so",
        "-o build/libonnxruntime.so -Wl,--no-as-needed -Lelsewhere -lhelper",
    ]:
        subprocess.run(["cc", "-shared", "empty.c", *words.split()], cwd=tmp_path, check=True)
    assert "lacks libhelper.so" in im_new("runtimes", "add", "build", status=1).stderr
    im_new("runtimes", "add", "build", env={"LD_LIBRARY_PATH": str(tmp_path / "elsewhere")})


def litert_wheel(folder):
    files = [
        "libLiteRt.so",
        "libLiteRtWebGpuAccelerator.so",
        "vendors/qualcomm/dispatch/libLiteRtDispatch_Qualcomm.so",
    ]
    files = {f"ai_edge_litert/{name}": elf(ARCH) for name in files}
    compiler = "ai_edge_litert/vendors/qualcomm/compiler/libLiteRtCompilerPlugin_Qualcomm.so"
    files[compiler] = elf(ARCH, needs=["libQnnHtp.so"])
    return any_wheel(folder, "ai_edge_litert", "2.4.1", files)


@pytest.mark.parametrize(
    ("device", "more"),
    [
        ("CPU", set()),
        ("GPU", {"libLiteRtWebGpuAccelerator.so"}),
        ("NPU", {"libLiteRtDispatch_Qualcomm.so", "libLiteRtCompilerPlugin_Qualcomm.so"}),
    ],
)
def test_a_target_gets_the_libraries_of_its_device(im_new, tmp_path, device, more):
    im_new("runtimes", "add", litert_wheel(tmp_path))
    write(
        tmp_path,
        models=[lite_models.relu(tmp_path / "m.tflite")],
        run={"matrix": {"device": [device]}},
    )
    im_new("package", *CONFIG)
    (folder,) = tmp_path.glob("artifacts/*/packages/*/lib")
    assert {path.name for path in folder.iterdir()} == {"libLiteRt.so"} | more


def test_a_wheel_that_carries_another_runtime_is_one_whole_runtime(im_new, tmp_path):
    carried = {
        "libonnxruntime_providers_openvino.so": elf(ARCH, needs=["libopenvino.so.2541"]),
        "libopenvino.so.2541": elf(ARCH),
        "libopenvino_intel_cpu_plugin.so": elf(ARCH),
        "libopenvino_onnx_frontend.so.2541": elf(ARCH),
    }
    more = carried | {"libopenvino_c.so": elf(ARCH)}
    im_new("runtimes", "add", wheel(tmp_path, "1.24.1", name="onnxruntime_openvino", more=more))
    own = {"libonnxruntime.so.1.24.1", "libonnxruntime_providers_shared.so"}
    assert contents(im_new) == {f"{HERE}/onnxruntime/1.24.1+openvino": own | set(carried)}

    # The plugin has an OpenVINO of its own, which must not mix with this one.
    files = {"onnxruntime_ep_openvino/libonnxruntime_providers_openvino_plugin.so": elf(ARCH)}
    plugin = any_wheel(tmp_path, "onnxruntime_ep_openvino", "1.8.1", files)
    assert "--label" in im_new("runtimes", "add", plugin, status=1).stderr


CUDA = {"libonnxruntime_providers_cuda.so": elf(ARCH, needs=["libcublas.so.13", "libcuda.so.1"])}
NVIDIA = {"nvidia/cu13/lib/libcublas.so.13": elf(ARCH), "nvidia/cudnn/lib/libcudnn.so.9": elf(ARCH)}


def test_a_variant_installs_beside_the_runtime_with_the_libraries_of_its_extras(im_new, tmp_path):
    index = tmp_path / "index"
    extras = 'Provides-Extra: cuda\nRequires-Dist: nvidia-all; extra == "cuda"\n'
    wheel(index, "1.21.0", name="onnxruntime_gpu", more=CUDA, metadata=extras)
    any_wheel(index, "nvidia_all", "13.0", NVIDIA)
    im_new("runtimes", "add", wheel(tmp_path, "1.21.0"))
    im_new("runtimes", "install", "onnxruntime-gpu")
    found = contents(im_new)
    extra = found[f"{HERE}/onnxruntime/1.21.0+gpu"] - found[f"{HERE}/onnxruntime/1.21.0"]
    assert extra == {*CUDA, "libcublas.so.13", "libcudnn.so.9"}
    im_new("runtimes", "remove", "onnxruntime-gpu")
    assert versions(im_new) == [("1.21.0", HERE)]
