"""Reading a model: a 2 GB file against onnx.load, and growth with the number of layers."""

import statistics
import sys

import models
import onnx_wire

from common import PROGRAM, Figure, Lab, Word

# Timed inside the process, so that Python's start and its imports are not held against onnx.load.
ONNX_LOAD = """import sys, time, onnx
start = time.perf_counter()
onnx.load(sys.argv[1])
print(time.perf_counter() - start)"""
MB = 1_000_000


def typical(lab: Lab, *commands: list[Word]) -> list[tuple[float, int]]:
    """Each command's median time and highest peak memory. They take turns."""
    turns = [[lab.run(*command) for command in commands] for _ in range(1 if lab.quick else 7)]
    return [
        (statistics.median(r.wall_s for r in runs), max(r.peak_rss_bytes for r in runs))
        for runs in zip(*turns, strict=True)
    ]


def large_file(lab: Lab) -> list[Figure]:
    path = lab.folder / "large.onnx"
    onnx_wire.write_large_model(path, 4 if lab.quick else 480, 1024, filled=True)
    size = f"{path.stat().st_size / 1e9:.1f} GB"
    loads = [lab.run(sys.executable, "-c", ONNX_LOAD, path) for _ in range(1 if lab.quick else 3)]
    load_s = min(float(load.stdout) for load in loads)
    [(graph_s, peak)] = typical(lab, [PROGRAM, "graph", path, "--format", "json"])
    path.unlink()
    return [
        Figure(
            f"`graph` on a {size} ONNX file, against `onnx.load`",
            f"{graph_s * 1000:.0f} ms against {load_s:.1f} s: {load_s / graph_s:.0f} times faster",
            "at least 50 times",
            load_s / graph_s >= 50,
        ),
        Figure(
            "Its peak memory",
            f"{peak / MB:.0f} MB against {loads[0].peak_rss_bytes / MB:.0f} MB",
            "under 50 MB",
            peak < 50 * MB,
        ),
    ]


def growth(lab: Lab, form: str, layers: int) -> Figure:
    def graph(count: int) -> list[Word]:
        return [PROGRAM, "graph", f"{count}.onnx", "--format", form]

    (few_s, few_bytes), (many_s, many_bytes) = typical(lab, graph(layers), graph(10 * layers))
    return Figure(
        f"From {layers:,} to {10 * layers:,} layers, as `{form}`",
        f"{few_s:.2f} to {many_s:.2f} s ({many_s / few_s:.1f} times), "
        f"{few_bytes / MB:.0f} to {many_bytes / MB:.0f} MB ({many_bytes / few_bytes:.1f} times)",
        "at most 12 times",
        many_s / few_s <= 12 and many_bytes / few_bytes <= 12,
    )


def run(lab: Lab) -> list[Figure]:
    layers = 100 if lab.quick else 10_000
    for count in (layers, 10 * layers):
        models.chain(lab.folder / f"{count}.onnx", count // 2)
    forms = ("table", "json", "acl", "dot")
    return [*large_file(lab), *(growth(lab, form, layers) for form in forms)]
