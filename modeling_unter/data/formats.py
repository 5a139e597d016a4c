"""The formats of JSON-like rows, and the choice among them by the keys that rows have."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from types import ModuleType
from typing import Any

from ..errors import InputError
from .readers import (
    doccano,
    docred,
    dygie,
    label_studio,
    open_entity,
    opennre,
    plain,
    prodigy,
    semeval,
    spacy,
    spert,
    tacred,
    tokens,
    ultrafine,
)
from .readers.reading import Placed, Reading, Row
from .records import as_object, place_error

_SAMPLE_ROWS = 100  # a tool's first rows may have no annotation to know it by


@dataclass(frozen=True)
class RowFormat:
    """A module with `matches(row)` and `convert(row, reading)`, and what the format leaves unlabelled."""

    reader: ModuleType
    lists_all_relations: bool | None = None
    lists_all_entities: bool = True


ROW_FORMATS = {  # the more specific first
    "docred": RowFormat(docred, True),
    "dygie": RowFormat(dygie, True),
    "tacred": RowFormat(tacred, False, lists_all_entities=False),
    "opennre": RowFormat(opennre, False, lists_all_entities=False),
    "ultrafine": RowFormat(ultrafine, lists_all_entities=False),
    "openentity": RowFormat(open_entity, lists_all_entities=False),
    "spert": RowFormat(spert, True),
    "prodigy": RowFormat(prodigy, True),
    "labelstudio": RowFormat(label_studio, True),
    "doccano": RowFormat(doccano, True),
    "spacy": RowFormat(spacy, True),
    "tokens": RowFormat(tokens),
    "semeval": RowFormat(semeval, False, lists_all_entities=False),
    "records": RowFormat(plain),
}


def convert_rows(rows: Placed, reading: Reading, name: str | None = None) -> Placed:
    """Rough records from rows in the format `name`, or in the one that the rows show."""
    rows = _objects(rows)
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        return
    current = name or _detect([row for _, _, row in sample], reading)
    if current is None:
        path, line, row = sample[0]
        cause = f"no known format has the keys {', '.join(map(str, row))[:200] or '(none)'}; a record needs 'text'"
        raise place_error(cause, path, line)
    _adopt(current, reading)
    for path, line, row in chain(sample, rows):
        try:
            if name is None and current == "records" and (later := _detect([row], reading)) not in (None, current):
                _adopt(current := str(later), reading)
            elif name is None and not ROW_FORMATS[current].reader.matches(row):
                _refuse_stray_annotations(row, current, reading)
            for record in ROW_FORMATS[current].reader.convert(row, reading):
                yield path, line, record
        except InputError as error:
            raise place_error(error.cause, path, line) from None


def _detect(rows: list[Row], reading: Reading) -> str | None:
    for name, format in ROW_FORMATS.items():
        if name == "semeval" and not reading.wants_relations:  # marks in a text are then just text
            continue
        if any(map(format.reader.matches, rows)):
            return name
    return None


def _refuse_stray_annotations(row: Row, current: str, reading: Reading) -> None:
    """A row from another format, as in two joined exports, would otherwise be read as having no annotations."""
    other = _detect([row], reading)
    is_bare = other in ("records", "spacy") and not any(map(row.get, ("spans", "entities", "ents")))
    if other is not None and not is_bare and (current, other) not in (("prodigy", "records"), ("doccano", "spacy")):
        raise InputError(f"the row is in the format {other}, but others are in {current}; convert each part by itself")


def _adopt(name: str, reading: Reading) -> None:
    format = ROW_FORMATS[name]
    if reading.labelled and reading.task == "ner" and not format.lists_all_entities:
        task = "typing" if format.lists_all_relations is None else "relation"
        raise InputError(
            f"{name} rows mark some of a text's entities only, which would mislead a tagger; use --task {task}"
        )
    if reading.tag_column is not None and name != "tokens":
        raise InputError(f"--tag_column applies to column files and token lists, but this is read as {name}")
    if name != "records" or not reading.report.format:
        reading.report.format = name
    reading.report.lists_all_relations = format.lists_all_relations


def _objects(rows: Placed) -> Placed:
    for path, line, value in rows:
        try:
            for row in _unwrapped(value):
                yield path, line, row
        except InputError as error:
            raise place_error(error.cause, path, line) from None


def _unwrapped(value: Any) -> Iterator[Row]:
    """Rows from a bare text, a spaCy pair, an object, or an object that only wraps the list of rows."""
    if isinstance(value, str):
        yield {"text": value}
    elif _is_pair(value):
        yield {"text": value[0], "entities": [], **value[1]}
    else:
        row = dict(as_object(value, "a row"))
        lists: Iterable[Any] = () if "text" in row or "tokens" in row or "token" in row else row.values()
        wrapped = [items for items in lists if isinstance(items, list) and items and _is_row(items[0])]
        if len(wrapped) == 1 and not _is_row(row):
            for item in wrapped[0]:
                yield from _unwrapped(item)
        else:
            yield row


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and [type(item) for item in value] == [str, dict]


def _is_row(value: Any) -> bool:
    if not isinstance(value, dict):
        return _is_pair(value)
    return any(format.reader.matches(value) for format in ROW_FORMATS.values())
