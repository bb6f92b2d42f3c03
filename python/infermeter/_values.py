"""From Python's values to the program's flags, by the rows of its option table."""

from __future__ import annotations

import contextlib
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


@contextlib.contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{place}: {error}") from error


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
            with _naming(repr(name)), archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, _array(value))
    return f"{stem}.npz"


def _save_samples(samples: Iterable[Any], folder: Path) -> str:
    folder.mkdir()
    for number, sample in enumerate(samples):
        if number == MOST_SAMPLES:
            raise ValueError(f"more than {MOST_SAMPLES:,} samples")
        with _naming(f"sample {number}"):
            _save(sample, folder / f"{number:07}")
    return str(folder)


def _is_ragged(column: Any) -> bool:
    if not isinstance(column, (list, tuple)) and getattr(column, "dtype", None) != "object":
        return False
    return not any(map(_is_single, column)) and len(set(map(len, column))) > 1


def _save_columns(columns: Mapping[str, Any], stem: Path) -> str:
    """Without padding, a tokenizer gives each text a row of its own length."""
    if not any(map(_is_ragged, columns.values())):
        return _save(columns, stem)
    if any(map(_is_single, columns.values())) or len(set(map(len, columns.values()))) > 1:
        raise ValueError("rows of different lengths are samples, so each name needs as many")
    return _save_samples((dict(zip(columns, row)) for row in zip(*columns.values())), stem)


def _save_names(names: Any, stem: Path) -> str:
    """From the names in order, or by their numbers, as in a configuration's id2label."""
    if isinstance(names, Mapping):
        by_number = {int(number): name for number, name in names.items()}
        if set(by_number) != set(range(len(names))):
            raise ValueError(f"the classes are not numbered from 0 to {len(names) - 1}")
        names = [by_number[number] for number in range(len(names))]
    lines = [str(name) for name in names]
    if not all(line.strip() and line.splitlines() == [line] for line in lines):
        raise ValueError("a name is empty, or holds a line break")
    Path(f"{stem}.txt").write_text("\n".join(lines), "utf-8")
    return f"{stem}.txt"


def _files(value: Any, several: bool, stem: Path) -> list[str]:
    """Paths stay as they are, and data is saved at `stem`. `several`: a list may hold paths."""
    if _is_path(value):
        return [_text(value)]
    if stem.name.endswith("_names") and not _is_single(value):
        return [_save_names(value, stem)]
    if stem.name == "tokens" and isinstance(value, Mapping):
        value = value.get("input_ids", value)
    if isinstance(value, Mapping) and value:
        named = [f"{name}={_text(path)}" for name, path in value.items() if _is_path(path)]
        data = {name: array for name, array in value.items() if not _is_path(array)}
        return [*named, _save_columns(data, stem)] if data else named
    if hasattr(value, "__array__") or _is_single(value):
        return [_save(value, stem)]
    items = iter(value)
    first = list(itertools.islice(items, 1))
    if not first:
        raise ValueError("there are no samples")
    items = itertools.chain(first, items)
    if several and _is_path(first[0]):
        return [_text(path) for path in items]
    if several and (isinstance(first[0], Mapping) or getattr(first[0], "ndim", 0) > 0):
        return [_save_samples(items, stem)]
    return [_save(list(items), stem)]


def _texts(value: Any, row: Row, stem: Path) -> list[str]:
    if row["names_files"]:
        return _files(value, row["type"] == "list", stem)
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
    with _naming(key):
        texts = _texts(value, row or UNLISTED, folder / key)
    return [f"--{key.replace('_', '-')}={text}" for text in texts]
