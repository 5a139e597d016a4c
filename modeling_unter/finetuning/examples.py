"""Labelled records, and what they imply: the label set, and whether unlisted pairs are negatives."""

import hashlib
import json
import random
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..data.labels import find_negative_label, labels_of, settle_labels, task_items
from ..data.loading import iter_records
from ..data.records import ReadReport, Record
from ..errors import InputError
from ..hub.provenance import public_name

NO_RELATION = "no_relation"


@dataclass
class Examples:
    name: str  # no path: it goes into the model card
    task: str
    records: list[Record]
    multi_label: bool
    report: ReadReport

    def labels(self) -> list[str]:
        items = (item for record in self.records for item in task_items(record, self.task))
        return sorted({label for item in items for label in labels_of(item)})

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for record in self.records:
            digest.update(json.dumps(record, sort_keys=True).encode())
        return digest.hexdigest()[:16]

    def sample(self, fraction: float, seed: int) -> "Examples":
        """A random share of the rows, in their order. With one seed, a smaller share lies within a larger one."""
        order = list(range(len(self.records)))
        random.Random(seed).shuffle(order)
        kept = sorted(order[: max(1, round(fraction * len(order)))])
        return replace(self, records=[self.records[index] for index in kept])


def read_examples(source: str, task: str, split: str, format: str | None, tag_column: str | None) -> Examples:
    """`split` matters only where the source is a data set with splits, and not a file."""
    report, path = ReadReport(), Path(source)
    has_splits = not path.exists() or (path.is_dir() and not any(path.rglob("*.ann")))
    options: dict[str, Any] = {"format": format, "tag_column": tag_column, "split": split if has_splits else None}
    records = list(iter_records(source, task, report=report, **options))
    return Examples(public_name(source), task, records, settle_labels(records, task), report)


@dataclass
class LabelSpace:
    names: list[str]  # for NER, the IOB2 tags
    multi_label: bool = False
    negative: str | None = None
    all_pairs: bool = False  # every pair is an example, and those that are not listed have no relation


def label_space(train: Examples, negatives: str) -> LabelSpace:
    labels = train.labels()
    if train.task == "ner":
        return LabelSpace(["O", *(f"{prefix}-{label}" for label in labels for prefix in "BI")])
    space = LabelSpace(labels, train.multi_label)
    if train.task == "relation":
        space.all_pairs = negatives == "all" or (negatives == "auto" and _lists_all_relations(train))
        if space.all_pairs:
            # Among annotated relations, `other` is a relation like the rest, and not the lack of one.
            space.negative = find_negative_label(label for label in labels if label.casefold() != "other")
            if space.negative is None and not space.multi_label:
                space.negative, space.names = NO_RELATION, [NO_RELATION, *labels]
        else:
            space.negative = find_negative_label(labels)
    numbers = all(re.fullmatch(r"-?\d+(\.\d+)?", label) for label in labels)
    if train.task == "text" and numbers and len(labels) > 10 and any("." in label for label in labels):
        raise InputError("its labels are real numbers. Regression is not supported; bin them into classes.", train.name)
    if len(space.names) < (1 if space.multi_label else 2):
        raise InputError(f"a classifier needs two labels or more, and it has {labels or 'none'}", train.name)
    return space


def _lists_all_relations(examples: Examples) -> bool:
    """Where the format does not tell, data is one labelled pair a row only if every row is exactly that."""
    if examples.report.lists_all_relations is not None:
        return examples.report.lists_all_relations
    return any(len(r.get("relations", ())) != 1 or len(r.get("spans", ())) > 2 for r in examples.records)


def undecided_pairs(record: Record) -> Callable[[int, int], bool]:
    """Tells the pairs of which a record says nothing, though they are not listed.

    Where spans name their `entity`, as in DocRED, a relation is listed for one pair of mentions and may hold for the
    others too. Those are neither negatives nor errors.
    """
    entities = [span.get("entity") for span in record.get("spans", ())]
    listed = {(relation["head"], relation["tail"]) for relation in record.get("relations", ())}
    related = {(entities[head], entities[tail]) for head, tail in listed}

    def undecided(head: int, tail: int) -> bool:
        pair = (entities[head], entities[tail])
        return None not in pair and pair in related and (head, tail) not in listed

    return undecided


def unseen_labels(examples: Examples, known: list[str]) -> Counter[str]:
    items = (item for record in examples.records for item in task_items(record, examples.task))
    names = {name[2:] for name in known} if examples.task == "ner" else set(known)
    return Counter(label for item in items for label in labels_of(item) if label not in names)
