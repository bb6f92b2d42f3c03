"""One command, from keyword arguments to its result."""

from __future__ import annotations

import os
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


def call(command: str, operands: Iterable[Any], options: Mapping[str, Value]) -> Result | Results:
    table = describe(command)
    with tempfile.TemporaryDirectory(prefix="infermeter-") as name:
        folder = Path(name)
        document, page, text = folder / "result.json", folder / "result.html", folder / "result.txt"
        words = [command, f"--output={document}"]
        if "html" in table["formats"]:
            words.append(f"--output={page}")
        for key, value in options.items():
            words += flags(key, value, table["options"].get(key), folder)
        with text.open("wb") as stdout:
            status, errors = run([*words, "--", *_paths(operands)], stdout)
        result = read(document) if document.exists() else None
        if result is not None:
            result._text = text.read_text("utf-8", "replace")
            result._page = page.read_text("utf-8") if page.exists() else ""
            if status in GATES:
                result._gate = GATES[status]
            elif status == 0 and any(word.startswith("--require=") for word in words):
                result._gate = "passed"
    if result is not None and (status == 0 or status in GATES):
        return result
    if status == INTERRUPTED:
        raise KeyboardInterrupt
    kind = UsageError if status == 2 else Error
    raise kind(errors or f"infermeter {command} gave no result (status {status})", status, result)
