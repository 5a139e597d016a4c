"""Spans and links as annotation tools store them: offsets counted in a browser, and links that name span ids.

A browser counts an emoji as two characters, and some tools count `\\r\\n` as one. No export says which it did, so the
way of counting is chosen for each text: by the mentions that the file quotes, or else by where words begin and end.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from ...errors import InputError
from ..records import as_integer, as_text
from .reading import Reading, Row

Link = tuple[Any, Any, Any]  # head id, tail id, label or labels
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


def standoff_record(
    text: Any, spans: Sequence[Row], links: Iterable[Link] | None, reading: Reading, *, utf16: bool = False
) -> Row:
    """A record from spans (`start`, `end`, labels, optional `id` and quoted `text`) and the links between their ids."""
    text = as_text(text, "'text'")
    kept: list[Row] = []
    indexes: dict[str, int | None] = {}
    for span in realign(text, spans, reading, utf16=utf16):
        blank = text[span["start"] : span["end"]].isspace()
        if links is not None and span.get("id") is not None:
            if str(span["id"]) in indexes:
                raise InputError(f"two spans have the id {span['id']!r}")
            indexes[str(span["id"])] = None if blank else len(kept)
        if blank:
            reading.count("spans dropped that hold only white space")
        else:
            kept.append(span)
    if links is None:
        return {"text": text, "spans": kept}

    relations = []
    for head, tail, label in links:
        for end in (head, tail):
            if str(end) not in indexes:
                raise InputError(f"a relation names the span {end!r}, which this text does not have")
        if indexes[str(head)] is None or indexes[str(tail)] is None:
            reading.count("relations dropped with a span that holds only white space")
        else:
            relations.append({"head": indexes[str(head)], "tail": indexes[str(tail)], "label": label})
    return {"text": text, "spans": kept, "relations": relations}


def realign(text: str, spans: Sequence[Row], reading: Reading, *, utf16: bool = False) -> list[Row]:
    """The spans with offsets in code points. `utf16` says that the tool counts UTF-16 units unless shown otherwise."""
    given: list[Row] = [
        span | {key: as_integer(span.get(key), f"a span's {key!r}") for key in ("start", "end")} for span in spans
    ]
    if not given:
        return given
    quoted = any(isinstance(span.get("text"), str) for span in given)
    widths = ((2, 1) if utf16 else (1, 2)) if (quoted or utf16) and _ASTRAL.search(text) else (1,)
    line_ends = (2, 1) if (quoted or utf16) and "\r\n" in text else (2,)
    candidates = [_recount(text, given, width, line_end) for width in widths for line_end in line_ends]
    fitting = [spans for spans in candidates if spans and all(_as_quoted(text, span) for span in spans)]
    if not fitting:
        wrong = next(span for span in given if not _as_quoted(text, span))
        found = text[wrong["start"] : wrong["end"]]
        raise InputError(
            f"the span {wrong['start']}-{wrong['end']} holds {found[:80]!r}, but the file says {wrong['text'][:80]!r}"
        )
    best = fitting[0] if len(fitting) == 1 else min(fitting, key=lambda spans: _ragged_edges(text, spans))
    moved = sum(old != new for old, new in zip(given, best, strict=True))
    reading.count("spans moved whose offsets counted an emoji as two characters or CRLF as one", moved)
    return best


def _recount(text: str, spans: list[Row], astral_width: int, line_end_width: int) -> list[Row] | None:
    """The spans, had they been counted with these widths; None if they cannot have been."""
    if (astral_width, line_end_width) == (1, 2):
        return spans
    offsets, position = {}, 0
    for index, character in enumerate(text):
        if line_end_width == 1 and character == "\n" and index and text[index - 1] == "\r":
            continue
        offsets[position] = index
        position += astral_width if character > "\uffff" else 1
    offsets[position] = len(text)
    if any(span["start"] not in offsets or span["end"] not in offsets for span in spans):
        return None
    return [span | {"start": offsets[span["start"]], "end": offsets[span["end"]]} for span in spans]


def _as_quoted(text: str, span: Row) -> bool:
    if not isinstance(span.get("text"), str):
        return True
    found, quote = (re.sub(r"\s|\\[nr]", "", part) for part in (text[span["start"] : span["end"]], span["text"]))
    return found == quote


def _ragged_edges(text: str, spans: list[Row]) -> int:
    """How many span edges lie outside the text, inside a word or on a space."""
    count = 0
    for span in spans:
        start, end = span["start"], span["end"]
        if not 0 <= start < end <= len(text):
            count += 4
            continue
        count += text[start].isspace() + text[end - 1].isspace()
        count += sum(0 < edge < len(text) and text[edge - 1 : edge + 1].isalnum() for edge in (start, end))
    return count
