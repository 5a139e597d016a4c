"""The record that every task reads and writes, and the checks that every reader's output passes.

Offsets are code points of `text`, end exclusive. A relation's `head` and `tail` index `spans`.
"""

import math
import re
import reprlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, NotRequired, TypedDict

from ..errors import InputError
from ..io.files import MAX_RECORD_CHARS, FilePath

TASKS = ("ner", "typing", "relation", "extraction", "text")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Span(TypedDict):
    start: int
    end: int
    label: NotRequired[str]
    labels: NotRequired[list[str]]
    entity: NotRequired[str]
    score: NotRequired[float]


class Relation(TypedDict):
    head: int
    tail: int
    label: NotRequired[str]
    labels: NotRequired[list[str]]
    score: NotRequired[float]


class Record(TypedDict):
    id: NotRequired[str | int]
    text: str
    text_pair: NotRequired[str]
    label: NotRequired[str]
    labels: NotRequired[list[str]]
    spans: NotRequired[list[Span]]
    relations: NotRequired[list[Relation]]
    score: NotRequired[float]


def other_fields(record: Mapping[str, Any]) -> dict[str, Any]:
    """What a record for prediction carries beside a `Record`'s own keys: its row's other fields, and its `file`."""
    return {key: value for key, value in record.items() if key not in Record.__annotations__}


@dataclass
class ReadReport:
    """What reading a source found out, beside its records.

    `counts` holds everything that was trimmed, skipped or dropped, by reason. `lists_all_relations` is True where a
    pair that is not listed has no relation (annotation tools, DyGIE, SpERT, DocRED), False where each row labels one
    pair and says nothing of the others (Wiki80, TACRED, SemEval), and None where the format does not tell.
    `label_places` has the file and line at which each label of a text, or list of them, first stands.
    """

    format: str = ""
    counts: Counter[str] = field(default_factory=Counter)
    lists_all_relations: bool | None = None
    label_places: dict[str, tuple[FilePath | None, int | None]] = field(default_factory=dict)


def check_record(value: Any, report: ReadReport, path: FilePath | None = None, line: int | None = None) -> Record:
    """Validate a record and return a normalised copy: known keys only, no nulls, string labels, trimmed spans."""
    try:
        return _record(value, report)
    except InputError as error:
        raise place_error(error.cause, path, line) from None


def place_error(cause: str, path: FilePath | None, line: int | None) -> InputError:
    """The error for a fault at a file's line or, without a file, at a row counted from 1."""
    return InputError(f"row {line}: {cause}") if path is None and line is not None else InputError(cause, path, line)


def as_object(value: Any, what: str) -> Mapping[str, Any]:
    """`value`, if it is a JSON object."""
    if not isinstance(value, Mapping):
        raise InputError(f"{what} must be an object, not {reprlib.repr(value)}")
    return value


def as_list(value: Any, what: str) -> list[Any]:
    """`value`, if it is a list."""
    if not isinstance(value, list | tuple):
        raise _wrong(value, what, "a list")
    return list(value)


def as_objects(value: Any, what: str) -> list[Mapping[str, Any]]:
    """`value`, if it is a list of objects, or an object of lists as on the Hub. A missing list is empty."""
    columns = list(value.values()) if isinstance(value, Mapping) else []
    if columns and all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return [] if value is None else [as_object(item, f"each item of {what}") for item in as_list(value, what)]


def as_text(value: Any, what: str) -> str:
    """`value`, if it is a string that can be written as UTF-8."""
    if not isinstance(value, str):
        raise _wrong(value, what, "a string")
    if len(value) > MAX_RECORD_CHARS:
        raise InputError(f"{what} is longer than the limit of {MAX_RECORD_CHARS:,} characters")
    if not value.isascii() and (half := _SURROGATE.search(value)):
        raise InputError(f"{what} holds half of a character (the lone surrogate {half[0]!a}) at offset {half.start()}")
    return value


def as_integer(value: Any, what: str) -> int:
    """A whole number, also where a spreadsheet or a data frame wrote it as `"3"` or `3.0`."""
    if type(value) is int:
        return value
    if isinstance(value, str) and (digits := re.fullmatch(r"\s*([-+]?[0-9]{1,18})([.,]0{1,2})?\s*", value)):
        return int(digits[1])
    if (isinstance(value, Integral) and not isinstance(value, bool)) or (isinstance(value, float) and value % 1 == 0):
        return int(value)
    raise _wrong(value, what, "a whole number")


def as_label(value: Any, what: str = "a label") -> str:
    """A label or an id as a string: `1`, `1.0` and `" 1"` are the same one."""
    if isinstance(value, str):
        if label := as_text(value, what).strip():
            return label
        raise InputError(f"{what} is empty")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Integral) or (isinstance(value, float) and math.isfinite(value)):
        return str(value).removesuffix(".0")
    raise _wrong(value, what, "a string or a number")


def _wrong(value: Any, what: str, expected: str) -> InputError:
    return InputError(
        f"{what} is missing" if value is None else f"{what} must be {expected}, not {reprlib.repr(value)}"
    )


def _record(value: Any, report: ReadReport) -> Record:
    value = as_object(value, "a record")
    record: Any = {}
    if (identifier := value.get("id")) is not None:
        record["id"] = identifier if type(identifier) is int or identifier == "" else as_label(identifier, "'id'")
    record["text"] = as_text(value.get("text"), "'text'")
    if value.get("text_pair") is not None:
        record["text_pair"] = as_text(value["text_pair"], "'text_pair'")
    record |= _labels_and_score(value, report)
    if value.get("spans") is not None:
        record["spans"] = [_span(span, record["text"], report) for span in as_list(value["spans"], "'spans'")]
    if value.get("relations") is not None:
        count = len(record.get("spans", ()))
        record["relations"] = [_relation(item, count, report) for item in as_list(value["relations"], "'relations'")]
    return record


def _labels_and_score(value: Mapping[str, Any], report: ReadReport) -> Any:
    fields: dict[str, Any] = {}
    label, labels = value.get("label"), value.get("labels")
    if label is not None and labels is not None:
        raise InputError("give 'label' or 'labels', not both")
    given = labels if label is None else label
    if isinstance(given, list | tuple):
        fields["labels"] = list(dict.fromkeys(as_label(name) for name in given))
        if repeats := len(given) - len(fields["labels"]):
            report.counts["repeated labels dropped"] += repeats
    elif given is not None:
        fields["label"] = as_label(given)
    if isinstance(score := value.get("score"), Real) and math.isfinite(score):
        fields["score"] = float(score)
    return fields


def _span(value: Any, text: str, report: ReadReport) -> Span:
    value = as_object(value, "a span")
    start, end = as_integer(value.get("start"), "a span's 'start'"), as_integer(value.get("end"), "a span's 'end'")
    if start >= end:
        raise InputError(f"the span {start}-{end} is {'empty' if start == end else 'reversed'}; 'end' is exclusive")
    if start < 0 or end > len(text):
        raise InputError(f"the span {start}-{end} lies outside the text, which has {len(text)} characters")
    if text[start].isspace() or text[end - 1].isspace():
        mention = text[start:end]
        if mention.isspace():
            raise InputError(f"the span {start}-{end} holds only white space")
        start, end = end - len(mention.lstrip()), start + len(mention.rstrip())
        report.counts["spans trimmed of white space at an edge"] += 1
    span: Span = {"start": start, "end": end}
    span |= _labels_and_score(value, report)
    if value.get("entity") is not None:
        span["entity"] = as_label(value["entity"], "a span's 'entity'")
    return span


def _relation(value: Any, span_count: int, report: ReadReport) -> Relation:
    value = as_object(value, "a relation")
    head, tail = (as_integer(value.get(key), f"a relation's {key!r}") for key in ("head", "tail"))
    for key, index in (("head", head), ("tail", tail)):
        if not 0 <= index < span_count:
            raise InputError(f"a relation's {key!r} is {index}, but the record has {span_count} spans, counted from 0")
    relation: Relation = {"head": head, "tail": tail}
    relation |= _labels_and_score(value, report)
    return relation
