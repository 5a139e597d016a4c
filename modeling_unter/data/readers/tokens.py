"""Rows with a list of words and a list of tags, as on the Hub: `tokens` and `ner_tags`."""

from collections.abc import Iterator

from ...errors import InputError
from ..records import as_list
from .fields import known_fields
from .reading import Reading, Row
from .words import as_tag, as_words, tagged_record


def matches(row: Row) -> bool:
    fields = known_fields(row)
    return "tokens" in fields and ("tags" in fields or "text" not in fields or _tags_under_label(fields))


def _tags_under_label(fields: Row) -> bool:
    tags, words = fields.get("labels", fields.get("label")), fields["tokens"]
    return isinstance(tags, list) and isinstance(words, list) and len(tags) == len(words)


def convert(row: Row, reading: Reading) -> Iterator[Row]:
    fields = known_fields(row)
    words = as_words(fields.get("tokens"), "'tokens'")
    label = fields.get("labels", fields.get("label"))
    tags = fields.get("tags", label if isinstance(label, list) else None)
    if reading.tag_column is not None:
        tags = row.get(str(reading.tag_column))
        if tags is None:
            raise InputError(f"the row has no tag column {reading.tag_column!r}; it has {', '.join(map(str, row))}")
    elif others := [key for key in row if str(key).endswith("ner_tags") and row[key] is not tags]:
        reading.count(f"rows whose further tag column {others[0]!r} was not read (see --tag_column)")

    record = {"id": fields.get("id"), "text": " ".join(words), "label": None if isinstance(label, list) else label}
    if tags is None:
        if reading.labelled and reading.task in ("ner", "typing"):
            raise InputError(f"the row has no 'ner_tags'; name one of {', '.join(map(str, row))} with --tag_column")
    elif reading.labelled or not any(isinstance(tag, int | None) for tag in as_list(tags, "'ner_tags'")):
        record |= tagged_record(words, [as_tag(tag) for tag in as_list(tags, "'ner_tags'")], reading)
    else:
        reading.count("rows whose integer tags have no names and were not read")
    yield record
