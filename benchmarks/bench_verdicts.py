"""How often `compare` is right and how soon, beside the older recipes and hyperfine.

The models are chains of 100, 101 and 102 blocks (1 to 4 ms, by machine), on one thread. A trial
puts the first against itself, with a budget of 5 s, and against a longer one, with the default of
30 s. Idle and loaded spells alternate, and the other rows' trials are spread between the 100 of the
default settings on ONNX Runtime. Each row states its count. A few trials of the model against
itself get the default budget, as do all on OpenVINO, which loads too slowly to reach a verdict in 5
s. The strict settings, for +1% at 1% false alarms, get 60 s.

The candidate of `compare` is always a copy, under a name whose length changes from trial to trial,
because that length moves a runtime's buffers in memory.

The older recipes judge the same three runs in a row, each 3 fresh processes of 200 inferences:
OVMobileBench flags 5% in throughput; Welch's t takes the raw samples at 5%; ModelBench's averages,
trimmed by a fifth at each end, count as different from 1%. hyperfine times 5 whole runs of 100
inferences, and counts as different when its ratio is further from 1 than its stated deviation.
"""

import contextlib
import json
import math
import shlex
import shutil
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import loads
import models
from scipy import stats

from common import PROGRAM, Figure, Lab, Word

TRIALS = 100
TRIALS_PER_SPELL = 20
DEFAULT = "compare"
PATIENT = "compare --budget 30"
STRICT = "compare --confidence 99% --tolerance 0.5% --budget 60"


@dataclass
class Record:
    verdicts: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)


# By method, runtime, extra work in percent (0: against itself), and whether there is a load.
Key = tuple[str, str, int, bool]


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


class Trials:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.chains = [models.chain(lab.folder / f"{n}.onnx", 100 + n) for n in range(3)]
        self.records: dict[Key, Record] = defaultdict(Record)

    def note(self, key: Key, verdict: str, seconds: float) -> None:
        self.records[key].verdicts.append(verdict)
        self.records[key].seconds.append(seconds)

    def compare(self, key: Key, *flags: Word) -> None:
        method, runtime, percent, _ = key
        name = "c" * (1 + 7 * len(self.records[key].verdicts) % 64)
        candidate = shutil.copy(self.chains[percent], self.lab.folder / f"{name}.onnx")
        done = self.lab.run(
            PROGRAM,
            *method.split(),
            *(self.chains[0], candidate),
            *("--runtime", runtime, "--threads", 1, "--precision", "f32", "--format", "json"),
            *(("--budget", 0.1) if self.lab.quick else flags),
        )
        self.note(key, json.loads(done.stdout)["candidates"][0]["verdict"], done.wall_s)

    def judge(
        self, name: str, rule: Callable[[Any, Any], str], runs: Any, seconds: float, loaded: bool
    ) -> None:
        """Of three runs: the model again, the model, and the longer one."""
        self.note((name, "onnxruntime", 0, loaded), rule(runs[0], runs[1]), seconds * 2 / 3)
        self.note((name, "onnxruntime", 2, loaded), rule(runs[1], runs[2]), seconds * 2 / 3)

    def older_recipes(self, loaded: bool) -> None:
        chains = [self.chains[0], self.chains[0], self.chains[2]]
        bench: list[Word] = [PROGRAM, "bench", "--threads", 1, "--warmup", 1]
        recipe: list[Word] = ["--reload", "--rounds", 3, "--iterations", 200, "--trim", 40]
        done = self.lab.run(*bench, *chains, *recipe, "--format", "json")
        for name, rule in [
            ("OVMobileBench's recipe", by_throughput),
            ("Welch's t on raw samples", by_raw_samples),
            ("ModelBench's trimmed average", by_trimmed_average),
        ]:
            self.judge(name, rule, json.loads(done.stdout), done.wall_s, loaded)
        commands = [shlex.join(map(str, [*bench, chain, "--iterations", 100])) for chain in chains]
        saved = self.lab.folder / "hyperfine.json"
        done = self.lab.run("hyperfine", "-N", "--runs", 5, "--export-json", saved, *commands)
        runs = json.loads(saved.read_text())["results"]
        self.judge("hyperfine", by_hyperfine, runs, done.wall_s, loaded)

    def spell(self, loaded: bool) -> None:
        for trial in range(1 if self.lab.quick else TRIALS_PER_SPELL):
            self.compare((DEFAULT, "onnxruntime", 0, loaded), "--budget", 5)
            self.compare((DEFAULT, "onnxruntime", 2, loaded))
            if trial % 5 == 0:
                self.older_recipes(loaded)
                self.compare((STRICT, "onnxruntime", 1, loaded))
            if trial % 10 == 0:
                self.compare((DEFAULT, "openvino", 0, loaded))
                self.compare((DEFAULT, "openvino", 2, loaded))
        self.compare((PATIENT, "onnxruntime", 0, loaded))
        self.compare((STRICT, "onnxruntime", 0, loaded))

    def figures(self) -> list[Figure]:
        return [figure_of(key, record) for key, record in self.records.items()]


def figure_of(key: Key, record: Record) -> Figure:
    method, runtime, percent, loaded = key
    title = f"{method}, {runtime}, {'bursty load' if loaded else 'idle'}"
    count, median_s = len(record.verdicts), statistics.median(record.seconds)
    slower, faster, same = map(record.verdicts.count, ("slower", "faster", "same"))
    if percent:
        what = f"+{percent}% found"
        measured = f"{slower} of {count}, {faster} with the wrong sign"
        target = "at least 90%, none wrong, 5 s"
        met = slower >= 0.9 * count and not faster and median_s <= 5
    else:
        what = "called different from itself"
        measured = f"{slower + faster} of {count}, {same} same"
        target, met = "at most 5%", slower + faster <= 0.05 * count
    figure = Figure(f"{title}: {what}", f"{measured}, median {median_s:.1f} s")
    if (method, runtime) == (DEFAULT, "onnxruntime"):
        figure.target, figure.met = target, met and count >= TRIALS
    return figure


def run(lab: Lab) -> list[Figure]:
    trials = Trials(lab)
    for _ in range(1 if lab.quick else TRIALS // TRIALS_PER_SPELL):
        for loaded in (False, True):
            with loads.bursts() if loaded else contextlib.nullcontext():
                trials.spell(loaded)
        for figure in trials.figures():
            print(f"so far, {figure.what}: {figure.measured}", file=sys.stderr, flush=True)
    return trials.figures()
