"""SpERT: entities by word positions with exclusive ends, and relations that index the entities."""

from collections.abc import Iterator

from ..records import as_objects
from .reading import Reading, Row
from .words import JoinedWords, as_words


def matches(row: Row) -> bool:
    return "tokens" in row and "entities" in row and "text" not in row


def convert(row: Row, reading: Reading) -> Iterator[Row]:
    joined = JoinedWords(as_words(row.get("tokens"), "'tokens'"))
    yield {
        "id": row.get("orig_id", row.get("id")),
        "text": joined.text,
        "spans": [
            joined.span(entity.get("start"), entity.get("end"), entity.get("type", entity.get("label")))
            for entity in as_objects(row.get("entities"), "'entities'")
        ],
        "relations": [
            {"head": item.get("head"), "tail": item.get("tail"), "label": item.get("type", item.get("label"))}
            for item in as_objects(row.get("relations"), "'relations'")
        ],
    }
