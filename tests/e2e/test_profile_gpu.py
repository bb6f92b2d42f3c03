"""`profile` and `graph --finalized` on a software GPU."""

import gpu
import lite_models
import numpy as np
import pytest
from test_profile import check_totals

pytestmark = gpu.needed


@pytest.mark.parametrize("runtime", gpu.RUNTIMES)
def test_rows_are_the_layers_with_their_times_on_the_device(im, tmp_path, runtime):
    flags = [gpu.chain(runtime, tmp_path), *gpu.flags(runtime)]
    result = im.json("profile", *flags, "--iterations", 3, "--warmup", 1, env=gpu.ENV)
    rows = [row for row in result["layers"] if not row["conversion"]]
    names = ["x1", "x2", "x3"] if runtime == "litert" else ["conv0", "conv1", "conv2"]
    assert [row["name"] for row in rows] == names
    assert {row["macs"] for row in rows} == {16 * 16 * 16 * 16 * 9}
    assert {row["device"].upper() for row in rows} <= {"GPU", "WEBGPU"}
    # Only the events of the device name these programs.
    program = "convolution3x3(" if runtime == "litert" else "Conv2dMM"
    assert all(row["kernel"].startswith(program) and row["time_ms"] > 0 for row in rows)
    assert result["traced_share"] == 1
    assert {(row["limit_ms"], row["bound"]) for row in rows} == {(None, None)}
    assert result["limit_ms"] is None
    check_totals(result)

    graph = im.json("graph", *flags, "--finalized", env=gpu.ENV)
    assert [stage["layers"][0] for stage in graph["stages"] if stage["layers"]] == names
    assert sum(stage["macs"] for stage in graph["stages"]) == graph["macs"]


def test_each_partition_has_its_own_device(im, tmp_path):
    net, shape = lite_models.Builder(), [1, 16, 16, 16]
    stored = [net.constant("w", np.ones((16, 3, 3, 16), "f")), net.constant("b", np.ones(16, "f"))]
    relu = lite_models.schema.ActivationFunctionType.RELU

    def convolve(name, source):
        settings = {"strideW": 1, "strideH": 1, "fusedActivationFunction": relu}
        made = net.tensor(name, shape)
        return net.op("CONV_2D", [source, *stored], made, "Conv2DOptions", **settings)

    x = net.tensor("x", shape)
    # Neither delegate takes this operator, and the GPU takes only its largest partition.
    norm = net.op(
        "LOCAL_RESPONSE_NORMALIZATION",
        [convolve("second", convolve("first", x))],
        net.tensor("norm", shape),
        "LocalResponseNormalizationOptions",
        radius=2,
        bias=1.0,
    )
    model = net.save(tmp_path / "m.tflite", [x], [convolve("last", norm)])
    graph = im.json("graph", model, "--finalized", "--device", "GPU,CPU", env=gpu.ENV)
    assert [(stage["layers"], stage["device"]) for stage in graph["stages"]] == [
        (["first"], "GPU"),
        (["second"], "GPU"),
        (["norm"], "CPU"),
        (["last"], "XNNPACK"),
    ]
