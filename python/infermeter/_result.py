"""The program's JSON documents, with attributes."""

from __future__ import annotations

import contextlib
import html
import json
import re
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._program import run

if TYPE_CHECKING:
    import pandas

FORMAT_VERSION = 1
# The keys that hold a main table. A document's is the first whose keys it has.
TABLES = [
    ["rows"],
    ["space"],
    ["frontier", "rejected"],
    ["candidates"],
    ["cases"],
    ["models"],
    ["compute"],
    ["layers"],
]
# A notebook shows few of a table's many columns, so these come first.
LEADING = re.compile(
    r"label|name|op|model\.name|runtime\.name|settings\.requested\..*|latency_ms\.(median|p99)"
    r"|verdict|ratio|interval|outcome|figure|accuracy\.top1|outputs\.(status|cosine)|time_ms"
)


class Record(dict[str, Any]):
    """A JSON object whose keys are attributes too."""

    def __getattr__(self, key: str) -> Any:
        if key in self:
            return self[key]
        raise AttributeError(f"no key {key!r}; there are: {', '.join(self)}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


class _Answer:
    """What a whole document offers, whether it is an object or an array."""

    _text = ""  # what the command printed
    _page: str | None = None  # None until it is known whether there is one
    _gate: str | None = None  # by the exit status

    def _records(self) -> list[Record]:
        raise NotImplementedError

    @property
    def gate(self) -> str | None:
        """One of "passed", "tripped", "undecided" and "failed"; None if there was no gate."""
        records = self._records()
        codes = {note.get("code") for record in records for note in record.get("warnings") or []}
        warned = [gate for gate in ["tripped", "undecided"] if f"gate_{gate}" in codes]
        return self._gate or records[0].get("gate") or next(iter(warned), None)

    @property
    def passed(self) -> bool:
        """Whether there was a gate, and it was shown to hold."""
        return self.gate == "passed"

    def to_pandas(self, key: str | None = None) -> pandas.DataFrame:
        """The main table, or the list under `key`, with columns such as "latency_ms.median"."""
        import pandas

        records = self._records()
        keys = [key] if key else next((t for t in TABLES if set(t) <= set(records[0])), [])
        rows = [row for one in records for name in keys for row in one[name]] if keys else records
        table = pandas.json_normalize(json.loads(json.dumps(rows)))
        return table[sorted(table.columns, key=lambda name: not LEADING.fullmatch(name))]

    def _load_page(self) -> str:
        with tempfile.TemporaryDirectory(prefix="infermeter-") as folder:
            saved, page = Path(folder, "result.json"), Path(folder, "result.html")
            saved.write_text(json.dumps(self))
            with page.open("wb") as stdout:
                status, _ = run(["report", "--quiet", "--format=html", str(saved)], stdout)
            return page.read_text("utf-8") if status == 0 else ""

    def _repr_html_(self) -> str:
        if self._page is None:
            self._page = self._load_page()
        if not self._page:
            return f"<pre>{html.escape(str(self))}</pre>"
        # The frame keeps the page's styles and scripts apart from the notebook's. Without a base,
        # a link within the page would load the notebook there.
        page = self._page.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            f'<iframe sandbox="allow-scripts allow-downloads" srcdoc="{html.escape(page)}" '
            'style="width: 100%; height: 40em; border: 0; resize: vertical"></iframe>'
        )

    def __repr__(self) -> str:
        summary = self._records()[0].get("summary")
        said = self._text.rstrip() or (summary if isinstance(summary, str) else "")
        return said or json.dumps(self, indent=2)


class Result(_Answer, Record):
    """A command's JSON document. It prints as the command does, and is a page in a notebook."""

    def _records(self) -> list[Record]:
        return [self]


class Results(_Answer, list[Result]):
    """The results of several models."""

    def _records(self) -> list[Record]:
        return list(self)


def _is_ours(document: object) -> bool:
    return isinstance(document, dict) and document.get("format_version") == FORMAT_VERSION


def read(path: Path) -> Result | Results | None:
    """None unless the file is a JSON document of the program's, in the version that we know."""
    document = None
    with path.open("rb") as file, contextlib.suppress(ValueError, RecursionError):
        # A store may be large, and is told by its start.
        if b"{" in file.peek(1)[:64]:
            document = json.load(file, object_hook=Record)
    if isinstance(document, list) and document and all(map(_is_ours, document)):
        return Results(map(Result, document))
    return Result(document) if isinstance(document, dict) and _is_ours(document) else None
