"""Read any supported source as records: streaming with `iter_records`, or as a data set with `load_examples`."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .labels import is_labelled, labels_of, lookalike_labels, prepare_labelled, settle_labels, task_items
from .numbers import has_fraction
from .options import ReadOptions
from .readers.reading import MAX_FAULTS, OTHER_FIELDS, Placed, Reading, TooManyFaults
from .records import TASKS, ReadReport, Record, check_record, other_fields
from .sources import FORMATS, read_source

if TYPE_CHECKING:
    import datasets

__all__ = ["FORMATS", "iter_records", "load_examples", "settle_labels"]

logger = logging.getLogger(__name__)
_NEEDS = {
    "ner": ["spans"],
    "typing": ["spans"],
    "relation": ["relations"],
    "extraction": ["spans", "relations"],
    "text": ["text labels"],
}
_TOOLS = ("brat", "doccano", "labelstudio")  # their exports hold the texts that nobody has opened yet
_ROWS_AFTER_A_FAULT = 10_000  # how far to look for more


def load_examples(
    source: Any,
    task: str | None = None,
    *,
    format: str | None = None,
    split: str | None = None,
    tag_column: int | str | None = None,
    **options: Any,
) -> "datasets.Dataset":
    """Read labelled data as records.

    Args:
        source: a file, a folder, a Hub data set (`owner/name[:configuration]`), a `datasets.Dataset` or a list of
            dicts.
        task: `ner`, `typing`, `relation`, `extraction` or `text`. A source with no labels for it is an error.
        format: one of `FORMATS`, to override detection.
        split: the part of a data set to read; `train` by default.
        tag_column: the tags to read where there are several: a column's number, from 1, or its name.
        **options: the other fields of `ReadOptions`, such as `text_column` and `skip_bad_rows`.

    Returns:
        A `datasets.Dataset` with a row for each record.

    Example:
        >>> load_examples([{"tokens": ["Ada", "ran"], "ner_tags": ["B-PER", "O"]}], "ner")[0]
        {'text': 'Ada ran', 'spans': [{'start': 0, 'end': 3, 'label': 'PER'}]}
    """
    import datasets

    options |= {"format": format, "split": split, "tag_column": tag_column}
    records = list(iter_records(source, task, labelled=True, **options))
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
    source: Any, task: str | None = None, *, labelled: bool = True, report: ReadReport | None = None, **options: Any
) -> Iterator[Record]:
    """Stream a source's records; the arguments are those of `load_examples`.

    With `labelled=False`, for prediction, labels may be missing, spans and relations stay as they are listed, a text
    file in no known format is one document a line, and a record keeps its row's other fields and, if it comes from a
    folder, names its `file`. Whatever was changed or left out is counted in `report` and logged at the end.
    """
    reading = Reading(ReadReport() if report is None else report, task, labelled, ReadOptions(**options))
    choices = {
        "task": TASKS,
        "format": FORMATS,
        "offsets": ReadOptions.__dataclass_fields__["offsets"].metadata["choices"],
    }
    for name, value in (("task", task), ("format", reading.options.format), ("offsets", reading.options.offsets)):
        if value is not None and value not in choices[name]:
            raise InputError(f"unknown {name} {value!r}; choose one of {', '.join(choices[name])}")
    origin = source if isinstance(source, str | os.PathLike) else None
    reading.report.format, reading.report.lists_all_relations = "", None
    before = reading.report.counts.copy()
    skips, good, unused, fatal = reading.options.skip_bad_rows, 0, 0, []
    try:
        records = _checked(read_source(source, reading), reading)
        for record in _labelled(records, reading) if labelled else (record for _, _, record in records):
            good += 1
            if skips or not reading.faults:
                yield record
            elif (unused := unused + 1) > _ROWS_AFTER_A_FAULT:
                break
    except TooManyFaults:
        pass
    except InputError as error:
        fatal = [InputError(error.cause, reading.file or error.path, error.line)]
    faults = sorted(reading.faults, key=lambda fault: (str(fault.path), fault.line or 0))
    if fatal or (faults and (not skips or not good)):
        errors = [*fatal, *faults] if skips else [*faults, *fatal]
        raise _joined([InputError(e.cause, e.path or origin, e.line) for e in errors], good > 0 and not fatal) from None
    for fault in faults:
        logger.warning("skipped %s", InputError(fault.cause, fault.path or origin, fault.line))
    for reason, count in (reading.report.counts - before).items():
        logger.warning("%s%s: %s", "" if origin is None else f"{os.fspath(origin)}: ", reason, f"{count:,}")


def _joined(errors: list[InputError], can_skip: bool) -> InputError:
    """One error at the first fault's place, with a line for each further fault."""
    first = errors[0]
    lines = [first.cause + (" (--skip_bad_rows leaves out such rows)" if can_skip else "")]
    lines += [str(error) for error in errors[1:]]
    if len(errors) >= MAX_FAULTS:
        lines.append("There may be more.")
    return InputError("\n".join(lines), first.path, first.line)


def _checked(rough: Placed, reading: Reading) -> Placed:
    for path, line, row in rough:
        with reading.row(path, line):
            record = check_record(row, reading.report)
            yield path, line, record if reading.labelled else record | other_fields(row.get(OTHER_FIELDS, {}))


def _labelled(records: Placed, reading: Reading) -> Iterator[Record]:
    """The records that can train or score the task. At the end, refuse a source that had nothing for it."""
    task, held, labels, minus_ones = reading.task, Counter[str](), set[str](), 0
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
            minus_ones += 1
        if not _is_wanted(record, reading):
            continue
        with reading.row(path, line):
            try:
                prepare_labelled(record, task, reading.report)
            except InputError as error:
                has_relations = task != "relation" and held["relations"]
                hint = "; the file has relations, so try --task relation" if has_relations else ""
                raise InputError(error.cause + hint) from None
            labels.update(label for item in task_items(record, task) for label in labels_of(item))
            if task == "text":
                reading.report.label_places.setdefault(", ".join(labels_of(record)), (reading.file or path, line))
            held["kept"] += 1
            yield record

    kept = held.pop("kept", 0)
    if minus_ones:
        meaning = "a label" if has_fraction(labels) else "a class"
        reading.count(f"rows whose label -1 is read as {meaning}, since other rows have other labels", minus_ones)
    if reading.faults and (not reading.options.skip_bad_rows or not kept):
        return
    for group in lookalike_labels(labels) if task else ():
        reading.count(f"labels that look alike but are kept apart ({', '.join(group)})", len(group))
    skipped = "".join(
        f"; {reason}: {count:,}" for reason, count in reading.report.counts.items() if "skipped" in reason
    )
    for need in _NEEDS[task] if task and held["texts"] else ():
        if not held[need]:
            holds = ", ".join(f"{name}: {count:,}" for name, count in held.items() if count)
            hint = "; see --label_column" if task == "text" else ""
            lack = f"has no {need}, which the task {task!r} needs"
            raise InputError(f"{lack}; read as {reading.report.format}, it holds {holds}{skipped}{hint}")
    if not kept:
        raise InputError(f"holds no rows{skipped}")


def _is_wanted(record: Record, reading: Reading) -> bool:
    """Whether to keep a record. One without annotations may be a negative example, or not annotated yet."""
    if record.get("spans") or labels_of(record) or (reading.partial_rows and is_labelled(record)):
        return True
    if reading.options.skip_unannotated:
        reading.count("texts skipped that have no annotation")
        return False
    if reading.report.format in _TOOLS or is_labelled(record) or (reading.task and "spans" not in record):
        reading.count("texts without any annotation read as negative examples (--skip_unannotated leaves them out)")
    return True


def _by_text(records: Placed, reading: Reading) -> Placed:
    """Gather the rows of one text, where each gives one span or label: apart, each would deny the others'."""
    texts: dict[str, tuple[Any, Any, Any]] = {}
    for path, line, record in records:
        key = "labels" if reading.report.format == "prodigy" and "spans" not in record else "spans"
        if not reading.partial_rows or (key == "spans" and reading.task not in ("ner", "typing")):
            yield path, line, record
        elif record["text"] in texts:
            known = texts[record["text"]][2].setdefault(key, [])
            known += [item for item in record.get(key, []) if key == "spans" or item not in known]
        else:
            texts[record["text"]] = path, line, record
    yield from texts.values()
