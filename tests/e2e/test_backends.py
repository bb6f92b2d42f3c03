"""One suite for every back end and release, and what is particular to each."""

import re
import subprocess

import lite_models
import models
import numpy as np
import onnxruntime
import openvino
import pytest
from ai_edge_litert.interpreter import Interpreter
from harness import BUILD, fuzz, warning_codes
from models import node, port
from onnx import helper
from worker import INSTALLED, NEWEST, RefusedError, Worker, library, pairs, records

RELEASES = [*INSTALLED, "classic"]
OPENVINO = [release for release in RELEASES if release.startswith("openvino")]
LITERT = [release for release in RELEASES if release.startswith(("litert", "classic"))]
every_release = pytest.mark.parametrize("release", RELEASES)
every_openvino = pytest.mark.parametrize("release", OPENVINO)
every_litert = pytest.mark.parametrize("release", LITERT)
rng = np.random.default_rng(0)


def chain(release, folder):
    if release in LITERT:
        return lite_models.chain(folder / "chain.tflite", 3)
    return models.chain(folder / "chain.onnx", 3)


def lookup(release, folder):
    """y = table[ids], for any number of ids."""
    table = np.arange(40, dtype=np.float32).reshape(10, 4)
    if release not in LITERT:
        ports = [port("ids", ["n"], models.TensorProto.INT32)], [port("y", ["n", 4])]
        gather = [node("Gather", ["table", "ids"], ["y"])]
        return models.save(folder / "lookup.onnx", gather, *ports, {"table": table}), table
    net = lite_models.Builder()
    ids = net.tensor("ids", [1], "int32", shapeSignature=[-1])
    y = net.tensor("y", [1, 4], shapeSignature=[-1, 4])
    net.op("GATHER", [net.constant("table", table), ids], y, "GatherOptions")
    return net.save(folder / "lookup.tflite", [ids], [y]), table


def interpret(model, inputs):
    interpreter = Interpreter(str(model))
    interpreter.allocate_tensors()
    for detail in interpreter.get_input_details():
        interpreter.set_tensor(detail["index"], inputs[detail["name"]])
    interpreter.invoke()
    return {o["name"]: interpreter.get_tensor(o["index"]) for o in interpreter.get_output_details()}


def through_python(release, model, inputs):
    if release in LITERT:
        return interpret(model, inputs)
    if release in OPENVINO:
        compiled = openvino.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        return {key.any_name: value for key, value in compiled(inputs).items()}
    session = onnxruntime.InferenceSession(model)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def assert_same(ours, theirs):
    assert list(ours) == list(theirs)
    for name, array in theirs.items():
        np.testing.assert_allclose(ours[name], array, rtol=1e-4, atol=1e-5, strict=True)


def random_inputs(worker):
    def values(kind, shape):
        sizes = [int(size) for size in re.findall(r"\d+", shape)]
        return (rng.random(sizes) * (1 if kind == "float32" else 100)).astype(kind)

    return {p["input"]: values(p["type"], p["shape"]) for p in worker.inputs}


def properties(im, model, release, *flags):
    return im.json("properties", model, "--runtime", library(release), *flags)


def answers(document, device):
    return {p["name"]: p["value"] for p in document["properties"] if p["device"] == device}


@every_release
@pytest.mark.parametrize(("api", "requests"), [("sync", 1), ("async", 3)])
def test_samples_and_outputs(release, tmp_path, api, requests):
    model = chain(release, tmp_path)
    with Worker(release, tmp_path) as worker:
        loaded = worker.load(model, api=api, requests=requests, threads=1, precision="f32")
        assert (loaded["api"], int(loaded["requests"])) == (api, requests)
        assert (loaded["effective.threads"], loaded["effective.precision"]) == ("1", "f32")
        assert "warning" not in loaded
        inputs = random_inputs(worker)
        worker.feed(inputs)
        worker.feed(random_inputs(worker), number=1)
        answer, data = worker.ask("RUN", iterations=11, warmup=1)
        starts, durations = np.frombuffer(data, "<i8").reshape(11, 2).T
        ends = starts + durations
        assert (durations > 0).all() and (requests > 1 or (np.diff(starts) > 0).all())
        assert max(((starts <= at) & (at < ends)).sum() for at in starts) <= requests
        assert 0 < int(dict(answer)["wall_ns"]) <= ends.max() - starts.min()
        assert_same(worker.outputs(), through_python(release, model, inputs))


@every_release
@pytest.mark.parametrize("api", ["sync", "async"])
def test_an_open_dimension_takes_its_size(release, tmp_path, api):
    model, table = lookup(release, tmp_path)
    ids = np.array([7, 0, 9], np.int32)
    with Worker(release, tmp_path) as worker:
        worker.load(model, {"ids": [3]}, api=api, requests=1, precision="f32")
        assert worker.inputs == [{"input": "ids", "type": "int32", "shape": "[3]"}]
        worker.feed({"ids": ids})
        assert_same(worker.outputs(), {"y": table[ids]})
        # OpenVINO gives zeros for an index that is out of range.
        if release not in OPENVINO:
            worker.feed({"ids": ids + 50})
            with pytest.raises(RefusedError):
                worker.ask("RUN", iterations=2)


@every_release
def test_counters_and_graph_come_after_an_inference(release, tmp_path):
    with Worker(release, tmp_path) as worker:
        worker.load(chain(release, tmp_path), profile=1, finalize=1, threads=1)
        worker.ask("RUN", iterations=4)
        graph_answer, graph = worker.ask("FINALIZED")
        answer, counters = worker.ask("PROFILE")
    kinds = dict(graph_answer)["kind"], dict(answer)["kind"]
    assert dict(answer)["inferences"] == "4"
    if release in OPENVINO:
        assert kinds == ("openvino-xml", "openvino-counters")
        assert graph.count(b'type="Convolution"') == 3
        assert [r["op"] for r in records(pairs(counters), "name")].count("Convolution") == 3
    elif release in LITERT:
        assert kinds == ("litert-events", "litert-events")
        events = records(pairs(counters), "run")
        assert [e["run"] for e in events if "Convolution" in e["name"]] == sorted("0123" * 3)
        assert records(pairs(graph), "run") == [e for e in events if e["run"] == "3"]
    else:
        assert kinds == ("onnx", "onnxruntime-trace")
        assert counters.count(b'"model_run"') == 4 and b"Conv" in graph
    assert not list(tmp_path.glob("infermeter-*"))


@every_release
@pytest.mark.parametrize(
    ("flags", "told"),
    [(["--device", "TPU"], r"no \w+ 'TPU'.* it has: .*CPU"), (["--set", "COLOUR=red"], "COLOUR")],
)
def test_what_the_runtime_lacks_is_named(im, release, tmp_path, flags, told):
    done = im("bench", chain(release, tmp_path), "--runtime", library(release), *flags, status=1)
    assert re.search(told, done.stderr)


@pytest.mark.parametrize("release", INSTALLED)
def test_the_second_load_comes_from_the_cache(release, tmp_path):
    model, seen = chain(release, tmp_path), []
    for cached in (["false", "NO"], ["true", "YES"]):
        with Worker(release, tmp_path) as worker:
            loaded = worker.load(model, cache_dir=tmp_path / "a b" / "cache")
            assert loaded["effective.loaded_from_cache"] in cached
            seen.append(seen[0] if seen else random_inputs(worker))
            worker.feed(seen[0])
            seen.append(worker.outputs())
    assert_same(seen[3], seen[1])


@every_openvino
def test_each_element_type_keeps_its_meaning(release, tmp_path):
    kinds = [
        "bool",
        "float16",
        "float32",
        "int8",
        "int16",
        "int32",
        "int64",
        "uint8",
        "uint16",
        "uint32",
        "uint64",
    ]
    inputs = {kind: np.array([0, 1, 1, 0], kind) for kind in kinds}
    ports = [port(k, [4], helper.np_dtype_to_tensor_dtype(np.dtype(k))) for k in kinds]
    casts = [node("Cast", [k], [f"from_{k}"], to=models.TensorProto.FLOAT) for k in kinds]
    model = models.save(tmp_path / "m.onnx", casts, ports, [port(f"from_{k}", [4]) for k in kinds])
    with Worker(release, tmp_path) as worker:
        worker.load(model, output_type="i16")
        assert [p["type"] for p in worker.inputs] == kinds
        worker.feed(inputs)
        outputs = worker.outputs()
    assert [(a.dtype, a.tolist()) for a in outputs.values()] == [("int16", [0, 1, 1, 0])] * 11


@every_openvino
def test_ir_without_tensor_names_is_reshaped_and_converted(im, release, tmp_path):
    ports = [openvino.opset13.parameter([1, size], np.float32) for size in (8, 5)]
    path = tmp_path / "m.xml"
    openvino.save_model(openvino.Model([openvino.opset13.concat(ports, 1)], ports), path)
    path.write_text(re.sub(r' names="[^"]*"', "", path.read_text()))
    flags = ["--batch", 3, "--input-type", "u8", "--iterations", 1]
    fed = im.json("bench", path, "--runtime", release, *flags)["inputs"]
    assert [(i["type"], i["shape"]) for i in fed] == [("uint8", [3, 8]), ("uint8", [3, 5])]


@every_openvino
def test_a_failed_asynchronous_inference_is_not_a_sample(release, tmp_path):
    ports = [port("x", [6]), port("shape", [2], models.TensorProto.INT64)], [port("y", ["a", "b"])]
    model = models.save(tmp_path / "m.onnx", [node("Reshape", ["x", "shape"], ["y"])], *ports)
    with Worker(release, tmp_path) as worker:
        worker.load(model, api="async", requests=2)
        worker.feed({"x": np.zeros(6, np.float32), "shape": np.array([4, 4])})
        with pytest.raises(RefusedError, match="OpenVINO"):
            worker.ask("RUN", iterations=4)


@every_openvino
def test_the_hardware_answers_behind_each_virtual_device(im_plain, release, tmp_path):
    model = chain(release, tmp_path)
    direct = properties(im_plain, model, release, "--threads", 1)
    assert {"NUM_STREAMS", "INFERENCE_PRECISION_HINT"} < set(direct["supported_properties"])
    for device in ["BATCH:CPU(4)", "AUTO", "MULTI:CPU", "HETERO:CPU"]:
        behind = properties(im_plain, model, release, "--threads", 1, "--device", device)
        assert set(direct["supported_properties"]) <= set(behind["supported_properties"])
        assert set(answers(behind, "CPU")) == set(answers(direct, "CPU"))
        assert answers(behind, "CPU")["INFERENCE_NUM_THREADS"] == "1"
        assert answers(behind, device.split(":")[0])["EXECUTION_DEVICES"] == "CPU"
        assert behind["settings"]["effective"]["threads"] == 1


def test_properties_equal_those_of_the_python_api(im, tmp_path):
    x = openvino.opset13.parameter([1, 8], np.float32, "x")
    name = "a},NUM_STREAMS:{9"
    openvino.save_model(openvino.Model([openvino.opset13.relu(x)], [x], name), tmp_path / "m.xml")
    compiled = openvino.compile_model(tmp_path / "m.xml", "CPU")
    ours = answers(properties(im, "m.xml", OPENVINO[0], "--device", "BATCH:CPU(2)"), "CPU")
    assert set(ours) == set(compiled.get_property("SUPPORTED_PROPERTIES"))
    assert ours["NETWORK_NAME"] == name
    for key in ["NUM_STREAMS", "INFERENCE_NUM_THREADS", "OPTIMAL_NUMBER_OF_INFER_REQUESTS"]:
        assert ours[key] == str(compiled.get_property(key))


@every_openvino
def test_batches_are_submitted_whole(im, release, tmp_path):
    flags = ["--runtime", release, "--device", "batch:cpu(4)", "--iterations", 9]
    result = im.json("bench", chain(release, tmp_path), *flags)
    effective = result["settings"]["effective"]
    assert (effective["requests"], effective["auto_batch"], result["iterations"]) == (4, 4, 12)
    assert "NUM_STREAMS" in answers(result, "CPU")
    assert "batching_not_engaged" not in warning_codes(result)
    unbatchable = im.json("bench", models.chain(tmp_path / "two.onnx", 1, batch=2), *flags)
    assert "batching_not_engaged" in warning_codes(unbatchable)


@every_openvino
def test_each_request_of_a_batch_gets_its_own_answer(release, tmp_path):
    model = chain(release, tmp_path)
    with Worker(release, tmp_path) as worker:
        worker.load(model, device="BATCH:CPU(2)", precision="f32")
        inputs = random_inputs(worker)
        worker.feed(inputs)
        worker.feed(random_inputs(worker), number=1)
        assert_same(worker.outputs(), through_python(release, model, inputs))


def test_the_precision_in_force_is_reported_and_an_impossible_one_refused(im, tmp_path):
    model = chain(OPENVINO[0], tmp_path)
    flags = ["bench", model, "--runtime", "openvino", "--iterations", 1, "--precision"]
    compiled = openvino.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f16"})
    in_force = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    result = im.json(*flags, "FP16")
    assert result["settings"]["effective"]["precision"] == in_force
    assert ("setting_differs" in warning_codes(result)) == (in_force != "f16")
    assert "i8" in im(*flags, "INT8", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "in_force"),
    [
        (["--streams", "CPU:2", "--precision", "CPU:f32"], {"streams": 2, "precision": "f32"}),
        (["--requests", 2], {"hint": "throughput", "api": "async", "requests": 2}),
        (["--hint", "latency", "--api", "async", "--pin", "no"], {"requests": 1, "pin": "no"}),
    ],
)
def test_openvino_settings_arrive(im, tmp_path, flags, in_force):
    document = properties(im, chain(OPENVINO[0], tmp_path), OPENVINO[0], *flags)
    assert in_force.items() <= document["settings"]["effective"].items()


def kernels(release, folder, **settings):
    with Worker(release, folder) as worker:
        worker.load(chain(release, folder), profile=1, **settings)
        worker.ask("RUN", iterations=1)
        return records(pairs(worker.ask("PROFILE")[1]), "run")


@every_litert
def test_xnnpack_runs_unless_it_is_turned_off(release, tmp_path):
    assert {event["type"] for event in kernels(release, tmp_path)} == {"delegate_operator"}
    builtin = kernels(release, tmp_path, property="kernel_mode=builtin")
    assert [(e["name"], e["index"]) for e in builtin] == [("CONV_2D", index) for index in "012"]


def test_litert_keeps_a_bounded_number_of_whole_inferences(tmp_path):
    net = lite_models.Builder()
    first = last = net.tensor("x", [1])
    for i in range(100):
        last = net.op("NEG", [last], net.tensor(f"y{i}", [1]))
    with Worker("classic", tmp_path) as worker:
        model = net.save(tmp_path / "m.tflite", [first], [last])
        worker.load(model, profile=1, property="kernel_mode=builtin")
        worker.ask("RUN", iterations=4000)
        answer, data = worker.ask("PROFILE")
        runs = int(dict(answer)["runs"])
        assert 1000 < runs < 4000 and len(data) <= 20 << 20
        assert data.count(b"\0elapsed_us\0") == 100 * runs
        worker.ask("RUN", iterations=3)
        assert dict(worker.ask("PROFILE")[0])["runs"] == "3"


@every_litert
def test_litert_starts_the_threads_that_were_asked_for(release, tmp_path):
    with Worker(release, tmp_path) as worker:
        assert worker.load(chain(release, tmp_path), threads=2)["effective.threads"] == "2"


@every_litert
@pytest.mark.parametrize("api", ["sync", "async"])
def test_outputs_that_get_their_shapes_from_the_data(im, release, tmp_path, api):
    net = lite_models.Builder()
    x, y = net.tensor("x", [6]), net.tensor("y", [6])
    difference = net.op("SUB", [x, y], net.tensor("difference", [6]), "SubOptions")
    unequal = net.op("WHERE", [difference], net.tensor("unequal", [1, 1], "int64"))
    signature = {"b": x, "a": y}, {"d": difference, "c": unequal}
    model = net.save(tmp_path / "m.tflite", [x, y], [difference, unequal], signature)
    with Worker(release, tmp_path) as worker:
        worker.load(model, api=api, requests=2)
        for count in (2, 5, 1):
            inputs = {"x": np.ones(6, np.float32), "y": (np.arange(6) >= count).astype(np.float32)}
            worker.feed(inputs)
            worker.ask("RUN", iterations=3)
            assert_same(worker.outputs(), interpret(model, inputs))
    if release != "classic" and api == "sync":
        assert "outputs_copied" in warning_codes(im.json("bench", model, "--iterations", 1))
    fuzz("copied_outputs", [model])


@every_litert
def test_litert_says_why_it_refuses_a_model(im, release, tmp_path):
    net = lite_models.Builder()
    x = net.tensor("x", [4])
    y = net.op("CUSTOM", [x], net.tensor("y", [4]), custom="Unheard")
    model = net.save(tmp_path / "m.tflite", [x], [y])
    assert "Unheard" in im("bench", model, "--runtime", library(release), status=1).stderr


@every_litert
def test_corpus_outputs_equal_the_interpreters(release, tmp_path, corpus):
    for model in sorted(corpus.glob("tflite/*.tflite")):
        with Worker(release, tmp_path) as worker:
            worker.load(model)
            inputs = random_inputs(worker)
            worker.feed(inputs)
            # Another release may round quantized values in another way.
            if release != "classic" or all(a.dtype == np.float32 for a in inputs.values()):
                assert_same(worker.outputs(), interpret(model, inputs))


def test_tflite_goes_to_litert_by_default_and_to_openvino_on_request(im, tmp_path):
    flags = ["bench", lite_models.chain(tmp_path / "m.tflite", 1), "--iterations", 1]
    result = im.json(*flags)
    assert result["runtime"]["name"] == "litert"
    assert answers(result, "CPU") == {"num_threads": "1", "kernel_mode": "xnnpack"}
    assert im.json(*flags, "--runtime", "openvino")["runtime"]["name"] == "openvino"


def by_hand(*words, **env):
    command = [BUILD / "infermeter-runner", "--bench", *map(str, words)]
    clean = {"ASAN_OPTIONS": "detect_leaks=0"}
    return subprocess.run(command, env=clean | env, capture_output=True, text=True, check=False)


def test_the_runner_measures_by_hand_and_leaves_nothing_at_home(tmp_path):
    (home := tmp_path / "home").mkdir()
    model, runtime = models.relu(tmp_path / "m.onnx"), library(NEWEST["onnxruntime"])
    done = by_hand("--library", runtime, "-m", model, "-niter", 3, HOME=home)
    assert re.search(r"^Iterations +3$", done.stdout, re.MULTILINE), done.stderr
    assert not list(home.iterdir())


def test_a_library_of_no_runtime_is_told_from_those_that_are():
    told = by_hand("--library", "libm.so.6", "--model", "m.onnx").stderr
    assert "is not the C library of ONNX Runtime or OpenVINO or LiteRT" in told


def test_texts_from_a_runtime_are_read_safely(tmp_path):
    seed = tmp_path / "seed"
    seed.write_text(
        "{CPU:{A:1,NETWORK_NAME:a},B:{,C:{x,y}},GPU.1:{D:}}\nException from a/b.cpp:1:\n"
        "c.cc:12 void a::b(int) const [with T = int] it failed"
    )
    fuzz("runtime_text", [seed])
