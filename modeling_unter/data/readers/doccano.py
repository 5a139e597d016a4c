"""doccano's JSONL: `[start, end, label]` triples, or `entities` and `relations` with ids. It counts UTF-16 units."""

from collections.abc import Iterator
from typing import Any

from ...errors import InputError
from ..records import as_list, as_objects
from .reading import Reading, Row
from .standoff import standoff_record

_SPAN_KEYS = ("entities", "label", "labels", "annotations")


def _is_span(item: Any, key: str) -> bool:
    return (
        "start_offset" in item if isinstance(item, dict) else isinstance(item, list | tuple) and key.startswith("label")
    )


def matches(row: Row) -> bool:
    return any(isinstance(items := row.get(key), list) and items and _is_span(items[0], key) for key in _SPAN_KEYS)


def span_from_item(item: Any) -> Row:
    """A span from `[start, end, label]`, or from an object with either tool's usual keys."""
    if isinstance(item, dict):
        return {
            "id": item.get("id"),
            "start": item.get("start_offset", item.get("start")),
            "end": item.get("end_offset", item.get("end")),
            "label": item.get("label", item.get("type")),
            "text": item.get("text"),
        }
    if len(as_list(item, "a span")) != 3:
        raise InputError(f"a span must be [start, end, label], not {item}")
    return {"start": item[0], "end": item[1], "label": item[2]}


def convert(row: Row, reading: Reading) -> Iterator[Row]:
    key = next((key for key in _SPAN_KEYS if row.get(key) is not None), None)
    spans = [span_from_item(item) for item in as_list(row[key], repr(key))] if key else []
    links = None
    if row.get("relations") is not None:
        items = as_objects(row["relations"], "'relations'")
        links = [(item.get("from_id"), item.get("to_id"), item.get("type", item.get("label"))) for item in items]
    record = standoff_record(row.get("text", row.get("data")), spans, links, reading, utf16=True)
    yield record | {"id": row.get("id"), "labels": row.get("cats")}
