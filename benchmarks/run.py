"""Runs the benchmarks and prints their figures as Markdown. Keep the machine quiet meanwhile."""

import argparse
import importlib
import sys
import tempfile
import time
from pathlib import Path

from common import ROOT, Lab

# The benchmarks build their models and rigs with the tests' helpers.
sys.path.append(str(ROOT / "tests" / "e2e"))


def main() -> None:
    topics = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"default: all of {', '.join(topics)}")
    parser.add_argument("--quick", action="store_true", help="only check that they work")
    arguments = parser.parse_args()
    for topic in arguments.topics or topics:
        start = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="imb") as folder:
            lab = Lab(Path(folder), arguments.quick)
            figures = importlib.import_module(f"bench_{topic}").run(lab)
        print(f"\n## {topic} ({time.monotonic() - start:.0f} s)\n")
        print("| What | Measured | Target | Met |\n|---|---|---|---|")
        for figure in figures:
            met = {True: "yes", False: "**no**", None: ""}[figure.met]
            print(f"| {figure.what} | {figure.measured} | {figure.target} | {met} |", flush=True)


if __name__ == "__main__":
    main()
