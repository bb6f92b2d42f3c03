"""From Python's values to the program's flags, by the rows of its option table."""

from __future__ import annotations

import itertools
import numbers
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, Union

from ._program import UsageError

MOST_SAMPLES = 10**7


class Array(Protocol):
    def __array__(self) -> Any: ...


FilePath = Union[str, "os.PathLike[str]"]
Value = Union[None, bool, int, float, FilePath, Array, Mapping[str, Any], Iterable[Any]]
Row = Mapping[str, Any]

# The program judges a name that its table lacks: it may be an alias, or a slip to advise on.
UNLISTED: Row = {"type": "text", "choices": [], "bracketed": False, "names_files": False}


def _is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def _is_single(value: object) -> bool:
    return _is_path(value) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0


def _text(value: Any) -> str:
    """A sequence is parted by commas."""
    if isinstance(value, bool):
        return str(value).lower()
    if _is_path(value):
        return str(os.fspath(value))
    if _is_single(value):
        return str(value)
    return ",".join(_text(item) if _is_single(item) else _bracketed(item) for item in value)


def _bracketed(value: Any) -> str:
    """[1,8] from numbers, with None for an open size, and [1,8][1,16] from several of those."""
    if _is_single(value):
        return _text(value) if "[" in _text(value) else f"[{_text(value)}]"
    items = ["?" if item is None else item for item in value]
    if all(map(_is_single, items)):
        return f"[{_text(items)}]"
    return "".join(map(_bracketed, items))


def _pair(name: str, value: Any) -> str:
    """Within a list, as of `vary`, a comma outside brackets would part the value."""
    if not _is_single(value):
        value = [re.sub(r",(?![^[]*])", r"\\,", v) if isinstance(v, str) else v for v in value]
    return f"{name}={_text(value)}"


def _array(value: Any) -> Any:
    import numpy

    # A tensor of PyTorch may be on a GPU, or part of a graph.
    array = numpy.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
    if array.dtype.hasobject and all(isinstance(item, str) for item in array.flat):
        return array.astype(str)
    if array.dtype.hasobject:
        raise ValueError(f"a {type(value).__name__} that is no array of numbers or strings")
    return array


def _save(sample: Any, stem: Path) -> str:
    import zipfile

    from numpy.lib.format import write_array

    if not isinstance(sample, Mapping):
        with open(f"{stem}.npy", "wb") as file:
            write_array(file, _array(sample))
        return file.name
    # numpy.savez() would take an input called "file" for its own parameter.
    with zipfile.ZipFile(f"{stem}.npz", "w") as archive:
        for name, value in sample.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, _array(value))
    return f"{stem}.npz"


def _save_samples(samples: Iterator[Any], folder: Path) -> str:
    folder.mkdir()
    for number, sample in enumerate(samples):
        if number == MOST_SAMPLES:
            raise ValueError(f"more than {MOST_SAMPLES:,} samples")
        _save(sample, folder / f"{number:07}")
    return str(folder)


def _files(value: Any, stem: Path) -> list[str]:
    """Paths stay as they are, and data is saved at `stem`."""
    if _is_path(value):
        return [_text(value)]
    if isinstance(value, Mapping):
        named = [f"{name}={_text(path)}" for name, path in value.items() if _is_path(path)]
        data = {name: array for name, array in value.items() if not _is_path(array)}
        return [*named, _save(data, stem)] if data else named
    if hasattr(value, "__array__") or _is_single(value):
        return [_save(value, stem)]
    items = iter(value)
    first = next(items, None)
    if first is None:
        raise ValueError("there are no samples")
    items = itertools.chain([first], items)
    if _is_path(first):
        return [_text(path) for path in items]
    if isinstance(first, Mapping) or getattr(first, "ndim", 0) > 0:
        return [_save_samples(items, stem)]
    return [_save(list(items), stem)]


def _texts(value: Any, row: Row, stem: Path) -> list[str]:
    if row["names_files"]:
        return _files(value, stem)
    if isinstance(value, bool) and "yes" in row["choices"]:
        return ["yes" if value else "no"]
    if isinstance(value, bool) and "on" in row["choices"]:
        return ["on" if value else "off"]
    if row["type"] == "percent" and _may_be_a_fraction(value):
        raise ValueError(f"{value} is ambiguous; write '{value:g}%' or '{value * 100:g}%'")
    if isinstance(value, Mapping) and row["bracketed"]:
        return [name + _bracketed(item) for name, item in value.items()]
    if isinstance(value, Mapping):
        return [_pair(name, item) for name, item in value.items()]
    if _is_single(value):
        return [_text(value)]
    items = list(value)
    if row["bracketed"] and not all(isinstance(item, str) and "[" in item for item in items):
        return [_bracketed(items)]
    return [_text(item) for item in items] if row["type"] == "list" else [_text(items)]


def _may_be_a_fraction(value: Any) -> bool:
    """Results give shares as fractions, so min_top1=0.9 is likely meant as 90%."""
    is_real = isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral)
    return bool(is_real and 0 < float(value) <= 1)


def flags(key: str, value: Value, row: Row | None, folder: Path) -> list[str]:
    """`row` is the option's. Arrays are saved in `folder`."""
    if value is None:
        return []
    try:
        texts = _texts(value, row or UNLISTED, folder / key)
    except ValueError as error:
        raise UsageError(f"{key}: {error}") from error
    return [f"--{key.replace('_', '-')}={text}" for text in texts]
