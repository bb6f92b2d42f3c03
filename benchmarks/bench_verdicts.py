"""How often `compare` is right and how soon, beside the older recipes and hyperfine.

The models are chains of 100, 101 and 102 blocks (1 to 2 ms), on one thread. A trial puts the first
against itself, with a budget of 3 s, and against a longer one, with 15 s. The 100 idle and 100
loaded trials of the default settings come first. The other rows then take turns until the time is
up, and each states its count. IM_VERDICT_MINUTES sets that time (default: 18).

The older recipes judge the same three runs in a row, each 3 fresh processes of 200 inferences:
OVMobileBench flags 5% in throughput; Welch's t takes the raw samples at 5%; ModelBench's averages,
trimmed by a fifth at each end, count as different from 1%. hyperfine times 5 whole runs of 100
inferences, and counts as different when its ratio is further from 1 than its stated deviation.
"""

import contextlib
import json
import math
import os
import shlex
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import models
from scipy import stats

from common import PROGRAM, Figure, Lab, Word

TRIALS = 100
DEFAULT = "compare"
STRICT = "compare --confidence 99% --tolerance 0.5%"
# A third of the time on each core, in bursts of computing and of sweeping through memory.
BURSTS = """
import os, random, sys, time
random.seed(sys.argv[1])
memory, parent = bytes(32 << 20), os.getppid()
while os.getppid() == parent:
    end, sweeps = time.monotonic() + random.uniform(0.02, 0.2), random.random() < 0.5
    while time.monotonic() < end:
        bytearray(memory) if sweeps else sum(range(10000))
    time.sleep(random.uniform(0.04, 0.4))
"""


@dataclass
class Record:
    """Verdicts on a model against itself and against a longer one, and the latter's seconds."""

    itself: list[str] = field(default_factory=list)
    longer: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)


# By method, runtime, extra work in percent, and whether there is a load.
Key = tuple[str, str, int, bool]


@contextlib.contextmanager
def background(loaded: bool) -> Iterator[None]:
    cores = len(os.sched_getaffinity(0)) if loaded else 0
    children = [subprocess.Popen([sys.executable, "-c", BURSTS, str(i)]) for i in range(cores)]
    try:
        yield
    finally:
        for child in children:
            child.kill()
            child.wait()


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
        self.start = time.monotonic()

    def elapsed_s(self) -> float:
        return time.monotonic() - self.start

    def compare(self, method: str, runtime: str, percent: int, loaded: bool) -> None:
        record = self.records[method, runtime, percent, loaded]
        for verdicts, extra, budget_s in [(record.itself, 0, 3), (record.longer, percent, 15)]:
            done = self.lab.run(
                PROGRAM,
                *method.split(),
                *(self.chains[0], self.chains[extra]),
                *("--runtime", runtime, "--threads", 1, "--precision", "f32", "--format", "json"),
                *("--budget", 0.1 if self.lab.quick else budget_s),
            )
            verdicts.append(json.loads(done.stdout)["candidates"][0]["verdict"])
        record.seconds.append(done.wall_s)

    def judge(
        self, name: str, rule: Callable[[Any, Any], str], runs: Any, seconds: float, loaded: bool
    ) -> None:
        """Of three runs: the model again, the model, and the longer one."""
        record = self.records[name, "onnxruntime", 2, loaded]
        record.itself.append(rule(runs[0], runs[1]))
        record.longer.append(rule(runs[1], runs[2]))
        record.seconds.append(seconds * 2 / 3)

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

    def show_progress(self) -> None:
        print(f"after {self.elapsed_s():.0f} s:", file=sys.stderr)
        for key, record in self.records.items():
            shown = "; ".join(figure.measured for figure in figures_of(key, record))
            print(f"  {title_of(key)}: {shown}", file=sys.stderr, flush=True)


def title_of(key: Key) -> str:
    method, runtime, _, loaded = key
    return f"{method}, {runtime}, {'bursty load' if loaded else 'idle'}"


def figures_of(key: Key, record: Record) -> list[Figure]:
    count, title = len(record.longer), title_of(key)
    alarms = record.itself.count("faster") + record.itself.count("slower")
    found, wrong = record.longer.count("slower"), record.longer.count("faster")
    median_s = statistics.median(record.seconds)
    itself = Figure(
        f"{title}: called different from itself",
        f"{alarms} of {count} ({record.itself.count('inconclusive')} inconclusive)",
    )
    longer = Figure(
        f"{title}: +{key[2]}% found",
        f"{found} of {count}, {wrong} with the wrong sign, median {median_s:.1f} s",
    )
    if key[:2] == (DEFAULT, "onnxruntime"):
        itself.target, itself.met = "at most 5%", count >= TRIALS and alarms <= 0.05 * count
        longer.target = "at least 90%, none wrong, 5 s"
        longer.met = count >= TRIALS and found >= 0.9 * count and not wrong and median_s <= 5
    return [itself, longer]


def run(lab: Lab) -> list[Figure]:
    trials = Trials(lab)
    limit_s = 0 if lab.quick else 60 * float(os.environ.get("IM_VERDICT_MINUTES", "18"))
    batch = 1 if lab.quick else 5
    for _ in range(TRIALS // batch):
        for loaded in (False, True):
            with background(loaded):
                for _ in range(batch):
                    trials.compare(DEFAULT, "onnxruntime", 2, loaded)
        trials.show_progress()
        if trials.elapsed_s() > 0.9 * limit_s:
            break
    while True:
        lap_start_s = trials.elapsed_s()
        for loaded in (False, True):
            with background(loaded):
                trials.compare(DEFAULT, "openvino", 2, loaded)
                for _ in range(1 if lab.quick else 2):
                    trials.older_recipes(loaded)
                    trials.compare(STRICT, "onnxruntime", 1, loaded)
        trials.show_progress()
        if 2 * trials.elapsed_s() - lap_start_s > limit_s:
            return [f for key, record in trials.records.items() for f in figures_of(key, record)]
