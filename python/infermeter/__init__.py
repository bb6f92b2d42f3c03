"""How fast a neural network runs, where the time goes, and whether a change made it faster.

Each function runs the command of its name. The command's options are keyword arguments, with "_"
for "-"; `options("bench")` lists them.

    result = infermeter.bench("model.onnx", threads=1)
    print(result.latency_ms.median)
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, overload

from ._call import call
from ._program import Error, UsageError, describe
from ._result import Record, Result, Results, read
from ._values import FilePath, Value

__all__ = [
    "Error",
    "Record",
    "Result",
    "Results",
    "UsageError",
    "bench",
    "compare",
    "evaluate",
    "graph",
    "load",
    "options",
    "peak",
    "profile",
    "tune",
]


@overload
def bench(model: FilePath, /, *, vary: None = None, **options: Value) -> Result: ...
@overload
def bench(model: FilePath, /, *, vary: Iterable[Any], **options: Value) -> Results: ...
@overload
def bench(model: FilePath, second: FilePath, /, *more: FilePath, **options: Value) -> Results: ...
@overload
def bench(models: list[Any] | tuple[FilePath, ...], /, **options: Value) -> Results: ...
def bench(*models: Any, **options: Value) -> Result | Results:
    """Latency, throughput, load time and memory. Several models, or `vary`, give a list."""
    one = len(models) < 2 and not any(isinstance(model, (list, tuple)) for model in models)
    return call("bench", models, options, as_list=not one or options.get("vary") is not None)


def _single(command: str, models: tuple[Any, ...], options: dict[str, Value]) -> Result:
    result = call(command, models, options)
    assert isinstance(result, Result)
    return result


def profile(model: FilePath, **options: Value) -> Result:
    """Time per layer and per stage."""
    return _single("profile", (model,), options)


def compare(*models: FilePath, **options: Value) -> Result:
    """Whether the other models, or the settings of `vary`, are really faster than the first."""
    return _single("compare", models, options)


def evaluate(*models: FilePath, **options: Value) -> Result:
    """Accuracy on the samples of `input`, and how far the outputs agree with the first model's."""
    return _single("evaluate", models, options)


def tune(*models: FilePath, **options: Value) -> Result:
    """The best model and settings for a `goal`, among those that meet `require`."""
    return _single("tune", models, options)


def peak(**options: Value) -> Result:
    """The most arithmetic and memory bandwidth that a target gives."""
    return _single("peak", (), options)


def graph(model: FilePath, **options: Value) -> Result:
    """Layers, shapes, parameters and MACs."""
    return _single("graph", (model,), options)


def load(*paths: FilePath, **options: Value) -> Result | Results:
    """A command's saved JSON, as the command gave it.

    Anything else that `infermeter report` reads, several files, or any option gives that report.
    """
    if len(paths) == 1 and not options and os.path.isfile(paths[0]):
        saved = read(Path(paths[0]))
        if saved is not None:
            return saved
    return call("report", paths, options)


def options(command: str) -> dict[str, Record]:
    """The keyword arguments of a function, each with its `type`, `value`, `choices` and `help`."""
    table = json.dumps(describe("report" if command == "load" else command)["options"])
    return dict(json.loads(table, object_hook=Record))
