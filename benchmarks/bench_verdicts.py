"""How often `compare` is right and how soon, beside the older recipes and hyperfine.

The models are chains of 100, 101 and 102 blocks (1 to 4 ms, by machine), on one thread. A trial
puts the first against its copy, and against a longer one. Every other trial runs beside bursts.
PARTS has the number of trials under each load.

The candidate of `compare` has a name whose length changes from trial to trial, because that length
moves a runtime's buffers in memory.

The older recipes judge the same three runs in a row, each 3 fresh processes of 200 inferences:
OVMobileBench flags 5% in throughput; Welch's t takes the raw samples at 5%; ModelBench's averages,
trimmed by a fifth at each end, count as different from 1%. hyperfine times 5 whole runs of 100
inferences, and counts as different when its ratio is further from 1 than its stated deviation.
None of these tools sets disturbed samples aside, so their runs have --keep-disturbed.
"""

import contextlib
import json
import math
import shlex
import shutil
import statistics
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import loads
import models
from scipy import stats

from common import PROGRAM, Figure, Lab, Word

DEFAULT = "compare"
STRICT = "compare --confidence 99% --tolerance 0.5%"
SHORT = "compare --budget 15"

# A method, and the extra work in percent (0: a copy), give each trial's verdict and seconds.
Verdicts = dict[tuple[str, int], tuple[str, float]]
Trial = Callable[[Lab, list[Path], int], Verdicts]


def verdict_of(ratio: float, different: bool) -> str:
    return "same" if not different else "slower" if ratio > 1 else "faster"


def by_throughput(a: Any, b: Any) -> str:
    ratio = a["throughput_fps"] / b["throughput_fps"]
    return verdict_of(ratio, abs(1 / ratio - 1) > 0.05)


def by_raw_samples(a: Any, b: Any) -> str:
    first, second = ([ms for r in side["rounds"] for ms in r["samples_ms"]] for side in (a, b))
    different = stats.ttest_ind(first, second, equal_var=False).pvalue < 0.05
    return verdict_of(statistics.mean(second) / statistics.mean(first), different)


def by_trimmed_average(a: Any, b: Any) -> str:
    ratio = b["trimmed"]["average_all_ms"] / a["trimmed"]["average_all_ms"]
    return verdict_of(ratio, abs(ratio - 1) > 0.01)


def by_hyperfine(a: Any, b: Any) -> str:
    ratio = b["mean"] / a["mean"]
    deviation = ratio * math.hypot(a["stddev"] / a["mean"], b["stddev"] / b["mean"])
    return verdict_of(ratio, abs(ratio - 1) > deviation)


def compare(
    method: str, runtime: str, extra: int, lab: Lab, chains: list[Path], number: int
) -> Verdicts:
    found: Verdicts = {}
    for percent in 0, extra:
        copy = shutil.copy(chains[percent], lab.folder / f"{'c' * (1 + 7 * number % 64)}.onnx")
        done = lab.run(
            *(PROGRAM, *method.split(), chains[0], copy, "--runtime", runtime, "--threads", 1),
            *("--precision", "f32", "--format", "json", *["--budget", "0.1"] * lab.quick),
        )
        found[method, percent] = json.loads(done.stdout)["candidates"][0]["verdict"], done.wall_s
    return found


def older_recipes(lab: Lab, chains: list[Path], _number: int) -> Verdicts:
    """Each has three runs: the model, the model again, and the longer one."""
    three = [chains[0], chains[0], chains[2]]
    bench: list[Word] = [PROGRAM, "bench", "--threads", 1, "--warmup", 1, "--keep-disturbed"]
    recipe: list[Word] = ["--reload", "--rounds", 3, "--iterations", 200, "--trim", 40]
    done = lab.run(*bench, *three, *recipe, "--format", "json")
    commands = [shlex.join(map(str, [*bench, chain, "--iterations", 100])) for chain in three]
    saved = lab.folder / "hyperfine.json"
    hyperfine = lab.run("hyperfine", "-N", "--runs", 5, "--export-json", saved, *commands)
    runs, timed = json.loads(done.stdout), json.loads(saved.read_text())["results"]
    found: Verdicts = {}
    for name, rule, sides, seconds in [
        ("OVMobileBench's recipe", by_throughput, runs, done.wall_s),
        ("Welch's t on raw samples", by_raw_samples, runs, done.wall_s),
        ("ModelBench's trimmed average", by_trimmed_average, runs, done.wall_s),
        ("hyperfine", by_hyperfine, timed, hyperfine.wall_s),
    ]:
        found[name, 0] = rule(sides[0], sides[1]), seconds * 2 / 3
        found[name, 2] = rule(sides[1], sides[2]), seconds * 2 / 3
    return found


def figure_of(title: str, percent: int, trials: list[tuple[str, float]], judged: bool) -> Figure:
    verdicts, seconds = zip(*trials, strict=True)
    count, median_s = len(trials), statistics.median(seconds)
    slower, faster, same = map(verdicts.count, ("slower", "faster", "same"))
    if percent:
        what = f"+{percent}% found"
        measured = f"{slower} of {count}, {faster} with the wrong sign"
        target = "at least 90%, none wrong, 5 s"
        met = slower >= 0.9 * count and not faster and median_s <= 5
    else:
        what = "a copy called different"
        measured = f"{slower + faster} of {count}, {same} same"
        target, met = "at most 5%", slower + faster <= 0.05 * count
    figure = Figure(f"{title}: {what}", f"{measured}, median {median_s:.1f} s")
    if judged:
        figure.target, figure.met = target, met
    return figure


def repeat(trial: Trial, count: int, lab: Lab) -> list[Figure]:
    chains = [Path(models.chain(lab.folder / f"{n}.onnx", 100 + n)) for n in range(3)]
    rows: dict[tuple[str, str, int], list[tuple[str, float]]] = defaultdict(list)
    for number in range(2 if lab.quick else 2 * count):
        load = "beside bursts" if number % 2 else "idle"
        with loads.bursts() if number % 2 else contextlib.nullcontext():
            for (method, percent), outcome in trial(lab, chains, number).items():
                rows[method, load, percent].append(outcome)
        lab.keep(list(rows.items()))
    return [
        figure_of(f"{method}, {load}", percent, trials, method in (DEFAULT, SHORT))
        for (method, load, percent), trials in sorted(rows.items())
    ]


PARTS = {
    "onnxruntime": partial(repeat, partial(compare, DEFAULT, "onnxruntime", 2), 20),
    "openvino": partial(repeat, partial(compare, SHORT, "openvino", 2), 5),
    "strict": partial(repeat, partial(compare, STRICT, "onnxruntime", 1), 3),
    "recipes": partial(repeat, older_recipes, 5),
}
