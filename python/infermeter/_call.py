"""One command, from keyword arguments to its result."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ._program import Error, UsageError, describe, run
from ._result import Result, Results, read
from ._values import Value, flags

GATES = {3: "tripped", 4: "undecided"}
INTERRUPTED = 130


def _paths(operands: Iterable[Any]) -> list[str]:
    return [
        os.fspath(path)
        for operand in operands
        for path in (operand if isinstance(operand, (list, tuple)) else [operand])
    ]


def _pass_the_rest(results: Results) -> None:
    """The JSON of bench marks only the requirements that were not shown to hold."""
    for result in results:
        result._gate = result.gate or ("passed" if result.status == "ok" else "failed")


def call(
    command: str, operands: Iterable[Any], options: Mapping[str, Value], as_list: bool = False
) -> Result | Results:
    """`as_list`: one result comes in a list too, so that a caller's loop holds for any count."""
    table = describe(command)
    with tempfile.TemporaryDirectory(prefix="infermeter-") as name:
        folder = Path(name)
        document, page, text = folder / "result.json", folder / "result.html", folder / "result.txt"
        words = [command, f"--output={document}"]
        if "html" in table["formats"]:
            words.append(f"--output={page}")
        for key, value in options.items():
            words += flags(key, value, table["options"].get(key), folder)
        required = any(word.startswith("--require=") for word in words)
        with text.open("wb") as stdout:
            status, errors = run([*words, "--", *_paths(operands)], stdout)
        result = read(document) if document.exists() else None
        if as_list and isinstance(result, Result):
            result = Results([result])
        if result is not None:
            result._text = text.read_text("utf-8", "replace")
            result._page = page.read_text("utf-8") if page.exists() else ""
            if status in GATES:
                result._gate = GATES[status]
            elif status == 0 and required:
                result._gate = "passed"
            if isinstance(result, Results) and required:
                _pass_the_rest(result)
    if result is not None and (status == 0 or status in GATES):
        # A gate's reasons, and any model that failed beside it.
        print(errors, end="\n" if errors else "", file=sys.stderr)
        return result
    if status == INTERRUPTED:
        raise KeyboardInterrupt
    kind = UsageError if status == 2 else Error
    raise kind(errors or f"infermeter {command} gave no result (status {status})", status, result)
