"""Read any supported source as records: streaming with `iter_records`, or as a data set with `load_examples`."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .labels import is_labelled, labels_of, lookalike_labels, prepare_labelled, settle_labels, task_items
from .readers.reading import Placed, Reading
from .records import TASKS, ReadReport, Record, check_record, place_error
from .sources import FORMATS, read_source

if TYPE_CHECKING:
    import datasets

__all__ = ["FORMATS", "iter_records", "load_examples", "settle_labels"]

logger = logging.getLogger(__name__)
_NEEDS = {"ner": "spans", "typing": "spans", "relation": "relations", "text": "text labels"}


def load_examples(
    source: Any,
    task: str | None = None,
    *,
    format: str | None = None,
    split: str | None = None,
    tag_column: int | str | None = None,
) -> "datasets.Dataset":
    """Read labelled data as a `datasets.Dataset` of records.

    Args:
        source: a file, a brat or data set folder, a Hub data set (`owner/name[:configuration]`), a `datasets.Dataset`
            or a list of dicts.
        task: `ner`, `typing`, `relation` or `text`. A source with no labels for it is an error.
        format: one of `FORMATS`, to override detection.
        split: the part of a data set to read; `train` by default.
        tag_column: the tags to read where there are several: a column's number, from 1, or its name.
    """
    import datasets

    records = list(iter_records(source, task, format=format, split=split, tag_column=tag_column))
    settle_labels(records, task)
    if not all(type(id := record.get("id", 0)) is int and abs(id) < 2**63 for record in records):
        for record in records:
            if "id" in record:  # a column has one type
                record["id"] = str(record["id"])
    features = _features(records, ["text"])
    columns = {key: [record.get(key) for record in records] for key in features}
    return datasets.Dataset.from_dict(columns, features=datasets.Features(features))


def _features(items: Sequence[Any], always: Sequence[str]) -> dict[str, Any]:
    """Arrow types for the keys that any item has. Inference would fail on lists that are all empty."""
    from datasets import List, Value

    examples = dict.fromkeys(always, 0) | {key: value for item in items for key, value in item.items()}
    features = {}
    for key, example in examples.items():
        if key in ("spans", "relations"):
            children = [child for item in items for child in item.get(key, ())]
            features[key] = List(_features(children, ("start", "end") if key == "spans" else ("head", "tail")))
        elif key == "labels":
            features[key] = List(Value("string"))
        else:
            features[key] = Value({int: "int64", float: "float64"}.get(type(example), "string"))
    return features


def iter_records(
    source: Any,
    task: str | None = None,
    *,
    format: str | None = None,
    split: str | None = None,
    tag_column: int | str | None = None,
    labelled: bool = True,
    report: ReadReport | None = None,
) -> Iterator[Record]:
    """Stream a source's records; the arguments are those of `load_examples`.

    With `labelled=False`, for prediction, labels may be missing, spans and relations stay as they are listed, and a
    text file in no known format is one document a line. Whatever was changed or left out is counted in `report` and
    logged at the end.
    """
    for name, value, choices in (("task", task, TASKS), ("format", format, FORMATS)):
        if value is not None and value not in choices:
            raise InputError(f"unknown {name} {value!r}; choose one of {', '.join(choices)}")
    reading = Reading(ReadReport() if report is None else report, task, labelled, tag_column)
    origin = source if isinstance(source, str | os.PathLike) else None
    reading.report.format, reading.report.lists_all_relations = "", None
    before = reading.report.counts.copy()
    try:
        rough = read_source(source, reading, format, split)
        checked = ((path, line, check_record(row, reading.report, path, line)) for path, line, row in rough)
        yield from _labelled(checked, reading) if labelled else (record for _, _, record in checked)
    except InputError as error:
        if error.path is None and origin is not None:
            raise InputError(error.cause, origin) from None
        raise
    for reason, count in (reading.report.counts - before).items():
        logger.warning("%s%s: %s", "" if origin is None else f"{os.fspath(origin)}: ", reason, f"{count:,}")


def _labelled(records: Placed, reading: Reading) -> Iterator[Record]:
    """The records that can train or score the task. At the end, refuse a source that had nothing for it."""
    task, held, labels = reading.task, Counter[str](), set[str]()
    for path, line, record in _by_text(records, reading):
        held.update(
            {"texts": 1, "text labels": int(is_labelled(record))},
            spans=len(record.get("spans", ())),
            relations=len(record.get("relations", ())),
        )
        if task == "text" and not is_labelled(record):
            reading.count("rows skipped that have no label")
            continue
        if task == "text" and record.get("label") == "-1":
            held["text labels"] -= 1
            reading.count("rows whose label -1 is read as a class, since other rows have other labels")
        if task in ("ner", "typing") and "spans" not in record:
            reading.count("rows without 'spans' read as having no entities")
        try:
            prepare_labelled(record, task, reading.report)
        except InputError as error:
            other = (
                "; the file has relations, so try --task relation" if task != "relation" and held["relations"] else ""
            )
            raise place_error(error.cause + other, path, line) from None
        labels.update(label for item in task_items(record, task) for label in labels_of(item))
        yield record

    for group in lookalike_labels(labels) if task else ():
        reading.count(f"labels that look alike but are kept apart ({', '.join(group)})", len(group))
    skipped = "".join(
        f"; {reason}: {count:,}" for reason, count in reading.report.counts.items() if "skipped" in reason
    )
    if not held["texts"]:
        raise InputError(f"holds no rows{skipped}")
    if task is not None and not held[_NEEDS[task]]:
        holds = ", ".join(f"{name}: {count:,}" for name, count in held.items() if count)
        lack = f"has no {_NEEDS[task]}, which the task {task!r} needs"
        raise InputError(f"{lack}; read as {reading.report.format}, it holds {holds}{skipped}")


def _by_text(records: Placed, reading: Reading) -> Placed:
    """Gather the rows of one text, where a table gives one span a row: apart, each would deny the others' entities."""
    texts: dict[str, tuple[Any, Any, Any]] = {}
    for path, line, record in records:
        if not reading.span_rows or reading.task not in ("ner", "typing"):
            yield path, line, record
        elif record["text"] in texts:
            texts[record["text"]][2].setdefault("spans", []).extend(task_items(record, reading.task))
        else:
            texts[record["text"]] = path, line, record
    yield from texts.values()
