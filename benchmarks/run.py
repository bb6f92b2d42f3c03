"""Runs the benchmarks and prints their figures as Markdown. Keep the machine quiet meanwhile.

Each part saves its figures in build/benchmarks as it ends.
"""

import argparse
import importlib
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from common import ROOT, Figure, Lab

# The benchmarks build their models and rigs with the tests' helpers.
sys.path.append(str(ROOT / "tests" / "e2e"))
SAVED = ROOT / "build" / "benchmarks"

Part = Callable[[Lab], list[Figure]]


def parts_of(choice: str) -> dict[str, Part]:
    topic, _, start = choice.partition("/")
    module = importlib.import_module(f"bench_{topic}")
    if not hasattr(module, "PARTS"):
        return {topic: module.run}
    parts = {f"{topic}-{n}": part for n, part in module.PARTS.items() if n.startswith(start)}
    return parts or sys.exit(f"{topic} has the parts {', '.join(module.PARTS)}")


def measure(name: str, part: Part, quick: bool) -> str:
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="imb") as folder:
        figures = part(Lab(Path(folder), quick, SAVED / f"{name}.json"))
    lines = [f"\n## {name} ({time.monotonic() - start:.0f} s)\n"]
    lines += ["| What | Measured | Target | Met |", "|---|---|---|---|"]
    for figure in figures:
        met = {True: "yes", False: "**no**", None: ""}[figure.met]
        lines.append(f"| {figure.what} | {figure.measured} | {figure.target} | {met} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    topics = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "topics", nargs="*", metavar="TOPIC[/PART]", help=f"default: all of {', '.join(topics)}"
    )
    parser.add_argument("--quick", action="store_true", help="only check that they work")
    arguments = parser.parse_args()
    SAVED.mkdir(parents=True, exist_ok=True)
    for choice in arguments.topics or topics:
        for name, part in parts_of(choice).items():
            text = measure(name, part, arguments.quick)
            print(text, end="", flush=True)
            if not arguments.quick:
                (SAVED / f"{name}.md").write_text(text)


if __name__ == "__main__":
    main()
