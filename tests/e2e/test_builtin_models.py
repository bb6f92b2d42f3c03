"""The generated networks, judged by ONNX's checker and by ONNX Runtime's Python package."""

import math

import numpy as np
import onnx
import onnxruntime
import pytest

# Parameters and multiply-accumulates, worked out from the papers' descriptions.
SIZES = {
    "mobileone-s0": (2_078_504, 275_110_400),
    "mobileone-s1": (4_764_840, 825_057_024),
    "mobileone-s2": (7_808_168, 1_298_426_496),
    "mobileone-s3": (10_078_312, 1_895_790_592),
    "mobileone-s4": (14_838_352, 2_979_269_760),
    "alexnet": (60_965_224, 724_406_816),
}


def written(im, name):
    im("graph", f"builtin:{name}")
    return im.home / "models" / f"{name}.onnx"


@pytest.fixture
def im_fresh(im_plain, tmp_path):
    im_plain.home = tmp_path / "home"
    im_plain.env["INFERMETER_HOME"] = str(im_plain.home)
    return im_plain


@pytest.mark.parametrize("name", SIZES)
def test_a_model_is_valid_and_its_activations_stay_in_range(im_fresh, name):
    path = written(im_fresh, name)
    onnx.checker.check_model(path)
    model = onnx.load(path)
    weights = {weight.name: list(weight.dims) for weight in model.graph.initializer}
    names = [node.output[0] for node in model.graph.node]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names[:-1])
    onnx.save(model, path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    path.unlink()
    image = np.random.default_rng(0).random(session.get_inputs()[0].shape, np.float32)
    values = dict(zip(names, session.run(names, {"input": image}), strict=True))

    macs = sum(
        values[node.output[0]].size * math.prod(weights[node.input[1]][1:])
        for node in model.graph.node
        if node.op_type in {"Conv", "Gemm"}
    )
    assert (sum(map(math.prod, weights.values())), macs) == SIZES[name]
    assert values["output"].shape == (1, 1000)
    # Well within float16, and far from denormals, which would change the time.
    for layer, value in values.items():
        assert 1e-3 < np.abs(value).max() < 1e3, layer
        assert np.sqrt(np.mean(value**2)) > 1e-4, layer


def test_a_model_is_the_same_each_time_and_a_damaged_one_is_mended(im_new):
    path = written(im_new, "mobileone-s0")
    whole = path.read_bytes()
    path.write_bytes(whole[:1000])
    assert written(im_new, "mobileone-s0").read_bytes() == whole


def test_an_unknown_name_gets_the_list(im_new):
    assert "builtin:mobileone-s4" in im_new("graph", "builtin:resnet", status=2).stderr
