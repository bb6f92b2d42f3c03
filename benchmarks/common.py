"""What the benchmarks share.

Each is `bench_<topic>.py`, with `run(lab) -> list[Figure]` or with `PARTS`, such functions by name.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = ROOT / "build" / "infermeter"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "infermeter-dev"
BENCHMARK_APP = Path(sys.executable).parent / "benchmark_app"

Word = str | int | float | Path


@dataclass
class Figure:
    what: str
    measured: str
    target: str = ""
    met: bool | None = None


@dataclass
class Ratio:
    """The median over pairs of neighbouring runs, in which a slow spell of the machine cancels."""

    median: float
    low: float  # with `high`, the sign test's 95% interval
    high: float

    @staticmethod
    def of(ours: list[float], theirs: list[float]) -> "Ratio":
        ratios = sorted(a / b for a, b in zip(ours, theirs, strict=True))
        rank = max(round(len(ratios) / 2 - 0.98 * math.sqrt(len(ratios))) - 1, 0)
        return Ratio(statistics.median(ratios), ratios[rank], ratios[-1 - rank])

    def __str__(self) -> str:
        return f"{self.median:.3f} ({self.low:.3f} to {self.high:.3f})"


@dataclass
class Finished:
    stdout: str
    wall_s: float
    peak_rss_bytes: int  # of the largest process in the tree
    status: int


@dataclass
class Lab:
    folder: Path  # empty at the start, removed at the end
    quick: bool  # only check that the benchmark works; its figures mean nothing
    record: Path

    @property
    def env(self) -> dict[str, str]:
        return os.environ | {"INFERMETER_HOME": str(CACHE / "home"), "TMPDIR": str(self.folder)}

    def keep(self, runs: object) -> None:
        """Saves what the figures were made of, to find the cause of a miss."""
        self.record.write_text(json.dumps(runs))

    def run(
        self, *words: Word, env: dict[str, str] | None = None, statuses: Container[int] = (0,)
    ) -> Finished:
        # GNU time, because a child of this process would inherit its peak memory.
        usage = self.folder / "usage"
        start = time.perf_counter()
        done = subprocess.run(
            ["/usr/bin/time", "-f", "%M", "-o", str(usage), *map(str, words)],
            cwd=self.folder,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        wall_s = time.perf_counter() - start
        if done.returncode not in statuses:
            raise RuntimeError(f"{words} gave {done.returncode}:\n{done.stderr[-2000:]}")
        peak_bytes = int(usage.read_text().split()[-1]) * 1024
        return Finished(done.stdout, wall_s, peak_bytes, done.returncode)

    def json(self, *words: Word) -> Any:
        return json.loads(self.run(PROGRAM, *words, "--format", "json").stdout)

    def library(self, runtime: str) -> str:
        """The C library that `--runtime NAME` selects."""
        listed = self.json("runtimes")["runtimes"]
        return str(next(entry["library"] for entry in listed if entry["name"] == runtime))
