"""Predictions as one self-contained page, with no script and nothing fetched. Every text and label is escaped."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any, TextIO

from ..data.records import Record
from ..io.outputs import atomic_file

PAGE_START = """<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Predictions</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1d2329; background: #fff; max-width: 56rem; margin: 2rem auto;
       padding: 0 1rem }
article { border-top: 1px solid #d5dae0; padding: .6rem 0 1rem }
h2 { font-size: .8rem; color: #5b6570; margin: 0 }
p { white-space: pre-wrap; overflow-wrap: anywhere; line-height: 2; margin: .3rem 0 }
mark, .tag { background: hsl(var(--hue) 75% 88%); color: inherit; padding: .2em 0 }
mark.nested { border-bottom: 2px solid #1d2329 }
.tag { font-size: .7em; font-weight: 600; padding: .45em .5em; border-radius: 0 .5em .5em 0; user-select: none }
table { border-collapse: collapse; font-size: .9rem }
td, th { text-align: start; padding: .15rem 1.2rem .15rem 0; overflow-wrap: anywhere }
th { color: #5b6570; font-weight: 500 }
</style>
</head>
<body>
<h1>Predictions</h1>
"""
PAGE_END = "</body>\n</html>\n"
_CHECKSUM = b"<!-- checksum "


def _start(title: str) -> str:
    return PAGE_START.replace("Predictions", title)


def _end(body: bytes) -> bytes:
    return _CHECKSUM + f"{zlib.crc32(body):08x} -->\n{PAGE_END}".encode()


def is_page(path: Path, title: str = "Predictions") -> bool:
    """Whether a file is a page with this title, as we wrote it. Those of releases before 0.3.0 have no checksum."""
    page = path.read_bytes()
    body, checked, _ = page.rpartition(_CHECKSUM)
    whole = page == body + _end(body) if checked else page.replace(b"\r\n", b"\n").endswith(PAGE_END.encode())
    return whole and page.replace(b"\r\n", b"\n").startswith(_start(title).partition("<style>")[0].encode())


@contextmanager
def writing_page(path: Path, title: str = "Predictions") -> Iterator[TextIO]:
    """An earlier page is replaced only by a whole one."""
    with atomic_file(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.write(_start(title))
        yield file
        file.flush()
        file.write(_end(partial.read_bytes()).decode())


def _label(item: Mapping[str, Any]) -> str:
    return ", ".join(item.get("labels", [item["label"]] if "label" in item else []))


def _score(item: Mapping[str, Any]) -> str:
    return ", ".join(f"{score:.2f}" for score in item.get("scores", [item["score"]] if "score" in item else []))


def _hue(item: Mapping[str, Any]) -> str:
    return f'style="--hue: {zlib.crc32(_label(item).encode()) % 360}"'


def highlighted(record: Record) -> str:
    """The text cut at every span's edge, so that nested and crossing spans both show."""
    text, spans = record["text"], record.get("spans", [])
    opening, closing = defaultdict(list), defaultdict(list)
    for index, span in sorted(enumerate(spans), key=lambda entry: -entry[1]["end"]):
        opening[span["start"]].append(index)
        closing[span["end"]].append(index)
    edges = sorted({0, len(text), *opening, *closing})
    parts: list[str] = []
    open_spans: list[int] = []
    for start, end in zip(edges, edges[1:], strict=False):
        open_spans += opening[start]
        piece = escape(text[start:end])
        if open_spans:
            nested = ' class="nested"' if len(open_spans) > 1 else ""
            piece = f"<mark{nested} {_hue(spans[open_spans[-1]])}>{piece}</mark>"
        parts.append(piece)
        for index in [index for index in reversed(open_spans) if index in closing[end]]:
            open_spans.remove(index)
            if label := _label(span := spans[index]):
                parts.append(f'<span class="tag" {_hue(span)} title="{_score(span)}">{escape(label)}</span>')
    return "".join(parts)


def render_record(record: Record, number: int) -> str:
    heading = " · ".join(filter(None, (str(record.get("id", number)), _label(record), _score(record))))
    parts = [f"<h2>{escape(heading)}</h2>", f'<p dir="auto">{highlighted(record)}</p>']
    if "text_pair" in record:
        parts.append(f'<p dir="auto">{escape(record["text_pair"])}</p>')
    if relations := record.get("relations"):
        mentions = [record["text"][span["start"] : span["end"]] for span in record["spans"]]
        parts.append("<table><tr><th>Head</th><th>Relation</th><th>Tail</th><th>Score</th></tr>")
        for relation in relations:
            label = _label(relation) or ("(none)" if "labels" in relation else "(not scored)")
            cells = (mentions[relation["head"]], label, mentions[relation["tail"]], _score(relation))
            parts.append(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in cells)}</tr>")
        parts.append("</table>")
    return "<article>\n" + "\n".join(parts) + "\n</article>\n"
