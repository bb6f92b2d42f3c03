"""Saved results with known figures, as infermeter, OVMobileBench and benchmark_app write them."""

import csv
import io
import itertools
import json
import sqlite3
from contextlib import closing

import models
import numpy as np

HOSTILE = ["</script><img src=x onerror=alert(1)>", "=cmd()", "a|b\"c'&amp;*d*[e](f)"]
_numbers = itertools.count()


def result(
    model="net", target="board", runtime="openvino", ms=10.0, noise=0.002, processes=1, **settings
):
    """A measured result: five rounds of 20 samples around `ms`, which may be an array of them."""
    number = next(_numbers)
    rounds = (ms * np.exp(np.random.default_rng(number).normal(0, noise, (5, 20)))).round(6)
    batch = settings.get("batch", 1)
    return {
        "format_version": 1,
        "status": "ok",
        "id": f"result-{number}",
        "origin": "measured",
        "command": f"infermeter bench {model}.onnx",
        "started_unix_s": 1.75e9,
        "warnings": [],
        "model": {"name": model, "path": f"{model}.onnx"},
        "runtime": {"name": runtime, "version": "1.0"},
        "target": {"name": target, "arch": "aarch64"},
        "settings": {"requested": settings, "effective": {"precision": "f32"} | settings},
        "iterations": rounds.size,
        "batch": batch,
        "load_ms": 100.0,
        "peak_rss_bytes": 50_000_000,
        "throughput_fps": batch * 1000 / rounds.mean(),
        "latency_ms": {
            "min": rounds.min(),
            "median": np.median(rounds),
            "mean": rounds.mean(),
            "p90": np.quantile(rounds, 0.9),
            "p99": np.quantile(rounds, 0.99),
            "max": rounds.max(),
        },
        "rounds": [
            {
                "process": i * processes // 5,
                "start_ms": rounds[:i].sum(),
                "wall_ms": samples.sum(),
                "samples_ms": samples.tolist(),
                "before": {"temperature_c": 40.0 + i, "clocks_mhz": [1800, 2800 - 100 * i]},
                "after": {"temperature_c": 41.0 + i, "clocks_mhz": [1800, 2700 - 100 * i]},
            }
            for i, samples in enumerate(rounds)
        ],
    }


def failure(error="out of memory", **options):
    kept = result(**options)
    return kept | {
        "status": "failed",
        "error": error,
        "iterations": None,
        "throughput_fps": None,
        "latency_ms": {},
        "rounds": [],
    }


def sweep():
    """Two models, targets and runtimes by three thread counts. Four threads win, but for "small",
    where they tie with two."""
    return [
        result(
            model,
            target,
            runtime,
            ms * slow * lag / min(threads, most),
            processes=5,
            threads=threads,
        )
        for model, ms, most in [("large", 80, 4), ("small", 4, 2)]
        for target, slow in [("phone", 1), ("board", 3)]
        for runtime, lag in [("openvino", 1), ("onnxruntime", 1.3)]
        for threads in [1, 2, 4]
    ]


def hostile_results():
    """Each of the names as a model, target, device, layer, tag, warning and error."""
    results = []
    for name in HOSTILE:
        more = {
            "tags": {"note": name},
            "warnings": [{"code": name, "message": name}],
            "layers": [{"name": name, "op": name, "kernel": name, "time_ms": 1.0}],
        }
        results += [result(name, name, ms=9 / n, threads=n, device=name) | more for n in (1, 2)]
        results += [result(name, name, name, threads=1) | more, failure(name, model=name)]
    return results


def write(path, document):
    path.write_text(json.dumps(document))
    return path


EXPERIMENT = """
project: {name: Nightly, run_id: nightly}
device: {kind: local}
models: [{name: relu, path: relu.onnx}]
runtimes: [onnxruntime]
run: {repeats: 1, matrix: {niter: [20], threads: [1, 2], infer_precision: [FP32]}}
report:
  sinks: [{type: html, path: sink.html}, {type: json, path: sink.json}]
"""


def run_experiment(im, threads=(1, 2)):
    """Measures a case for each count of threads, as if nothing else ran, and returns the store."""
    store = im.folder / "artifacts" / "nightly" / "results.db"
    models.relu(im.folder / "relu.onnx")
    (im.folder / "e.yaml").write_text(EXPERIMENT.replace("[1, 2]", str(list(threads))))
    im("run", "-c", "e.yaml")
    sql(store, "UPDATE results SET document = json_remove(document, '$.disturbed', '$.contended')")
    im("report", "-c", "e.yaml")
    return store


def sql(store, statement):
    with closing(sqlite3.connect(store)) as database, database:
        return database.execute(statement).fetchall()


def old_record(model="resnet50", threads=4, repeat=0, fps=81.25, **more):
    """A record of OVMobileBench."""
    return {
        "model_name": model,
        "model_xml": f"models/{model}.xml",
        "device": "CPU",
        "api": "sync",
        "niter": 2000,
        "nireq": 1,
        "nstreams": "1",
        "threads": threads,
        "infer_precision": "FP16",
        "repeat": repeat,
        "returncode": 0,
        "duration_sec": 3.5,
        "timestamp": 1735689600.25,
        "throughput_fps": fps,
        "latency_avg_ms": round(1000 / fps, 2),
        "latency_med_ms": round(990 / fps, 2),
        "iterations": 2000,
    } | more


def old_csv(records, spell=str, **dialect):
    """`spell` turns a number into text."""
    out = io.StringIO()
    writer = csv.writer(out, **dialect)
    keys = sorted({key for record in records for key in record})
    writer.writerow(keys)
    for record in records:
        values = [record.get(key, "") for key in keys]
        writer.writerow([value if isinstance(value, str) else spell(value) for value in values])
    return out.getvalue()


def log(median=21.79, fps=91.12, count=5470, command="-m FP16/net.xml -d CPU -hint latency"):
    """The lines that matter of a run of the C++ benchmark_app."""
    return f"""[Step 1/11] Parsing and validating input arguments
[ INFO ] Input command: ./benchmark_app {command}
[Step 2/11] Loading OpenVINO Runtime
[ INFO ] Build ................................. 2024.6.0-17404-4c0f47d2335
[Step 4/11] Reading model files
[ INFO ] Read model took 14.00 ms
[Step 7/11] Loading the model to the device
[ INFO ] Compile model took 150.50 ms
[Step 8/11] Querying optimal runtime parameters
[ INFO ]   NUM_STREAMS: 2
[Step 10/11] Measuring performance (Start inference asynchronously, 2 inference requests, limits: 1)
[ INFO ] First inference took 37.27 ms
[Step 11/11] Dumping statistics report
conv 1  EXECUTED  layerType: Convolution  execType: jit  realTime (ms): 3.000  cpuTime (ms): 3.000
relu    NOT_RUN   layerType: Relu  execType: undef  realTime (ms): 0.000  cpuTime (ms): 0.000
Total time:     3.000 milliseconds
[ INFO ] Execution Devices: [ CPU ]
[ INFO ] Count:        {count} iterations
[ INFO ] Duration:     60028.56 ms
[ INFO ] Latency:
[ INFO ]    Median:     {median:.2f} ms
[ INFO ]    Average:    21.92 ms
[ INFO ]    Min:        0.60 ms
[ INFO ]    Max:        37.19 ms
[ INFO ] Throughput:   {fps:.2f} FPS
"""


# The C++ tool ends each field with a separator.
REPORT_CSV = """Command line parameters;
d;GPU;
m;net.xml;
nstreams;2;

Configuration setup;
target device;GPU;
API;async;
batch size;4;
number of parallel infer requests;8;

Execution results;
read model time (ms);14.130000;
сompile model time (ms);1154.210000;
total execution time (ms);60015.270000;
total number of iterations;29648;
Median latency (ms);15.940000;
Percentile boundary;50;
Average latency (ms);16.010000;
throughput;1976.040000;
"""
