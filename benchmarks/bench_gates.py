"""How often the manual's CI recipe passes a model that has not changed, and how soon.

The command is read from docs/gates.md. The model is a chain of 100 convolutions, and the
candidate its copy. The same is asked of `diff` on two default runs of `bench`.
"""

import re
import shlex
import shutil
import statistics
from collections import Counter

import models

from common import PROGRAM, ROOT, Figure, Finished, Lab

TRIALS = 100
OUTCOMES = {0: "passed", 3: "tripped", 4: "undecided"}


def tally(runs: list[Finished]) -> str:
    counts = Counter(run.status for run in runs)
    return ", ".join(f"{counts[status]} {word}" for status, word in OUTCOMES.items())


def recipe(lab: Lab) -> list[Figure]:
    manual = (ROOT / "docs" / "gates.md").read_text()
    (words,) = re.findall(r"infermeter (compare .*?comment\.md)", manual, re.DOTALL)
    shutil.copy(models.chain(lab.folder / "base.onnx", 100), lab.folder / "model.onnx")
    runs = [
        lab.run(PROGRAM, *shlex.split(words), statuses=OUTCOMES)
        for _ in range(1 if lab.quick else TRIALS)
    ]
    seconds = [run.wall_s for run in runs]
    return [
        Figure(
            "The CI recipe on an unchanged model",
            f"{tally(runs)}; {statistics.median(seconds):.1f} s typical, {max(seconds):.1f} s most",
            "95 of 100 pass",
            sum(run.status == 0 for run in runs) >= 0.95 * len(runs),
        )
    ]


def saved(lab: Lab) -> list[Figure]:
    for name, blocks in {"same": 100, "twice": 200}.items():
        (lab.folder / name).mkdir()
        models.chain(lab.folder / name / "m.onnx", blocks)
    runs: dict[str, list[Finished]] = {"same": [], "twice": []}
    for _ in range(1 if lab.quick else TRIALS // 10):
        lab.run(PROGRAM, "bench", "same/m.onnx", "--threads", 1, "-o", "old.csv")
        for name, found in runs.items():
            lab.run(PROGRAM, "bench", f"{name}/m.onnx", "--threads", 1, "-o", "new.csv")
            gate = ["diff", "old.csv", "new.csv", "--fail-if-slower", "10%"]
            found.append(lab.run(PROGRAM, *gate, statuses=OUTCOMES))
    return [
        Figure("`diff --fail-if-slower 10%` on an unchanged model", tally(runs["same"])),
        Figure(
            "The same on twice the work",
            tally(runs["twice"]),
            "none passes",
            all(run.status for run in runs["twice"]),
        ),
    ]


PARTS = {"recipe": recipe, "saved": saved}
