"""The labelled records of one file or split."""

import hashlib
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..data.labels import labels_of, settle_labels, task_items
from ..data.loading import iter_records
from ..data.numbers import with_numbers
from ..data.records import ReadReport, Record
from ..errors import InputError
from ..hub.provenance import public_name


@dataclass
class Examples:
    name: str  # no path: it goes into the model card
    task: str
    records: list[Record]
    multi_label: bool
    report: ReadReport
    kept_labels: tuple[str, ...] = ()  # those of a model that training goes on from
    label_range: tuple[float, float] | None = None  # set where the labels are numbers, for regression

    def given_labels(self) -> Iterator[str]:
        """Every label of every item, with repeats. Numbers for regression are none."""
        records = [] if self.label_range else self.records
        return (label for record in records for item in task_items(record, self.task) for label in labels_of(item))

    def with_numbers(self, skip_bad_rows: bool, hint: str = "") -> "Examples":
        """The examples for regression. `hint` ends an error's message."""
        made = replace(self, records=with_numbers(self.records, self.report, self.name, skip_bad_rows, hint))
        numbers = made.numbers()
        return replace(made, label_range=(min(numbers), max(numbers)))

    def numbers(self) -> list[float]:
        return [float(record["label"]) for record in self.records]

    def labels(self) -> list[str]:
        return sorted({*self.given_labels(), *self.kept_labels})

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for record in self.records:
            digest.update(json.dumps(record, sort_keys=True).encode())
        return digest.hexdigest()[:16]

    def sample(self, fraction: float, seed: int) -> "Examples":
        """A random share of the records, in their order. With one seed, a smaller share lies within a larger one."""
        order = list(range(len(self.records)))
        random.Random(seed).shuffle(order)
        kept = sorted(order[: max(1, round(fraction * len(order)))])
        return replace(self, records=[self.records[index] for index in kept])


def read_examples(
    source: str, task: str, split: str, flag: str = "--split", items: str | None = None, **reading: Any
) -> Examples:
    """Read a source with the options of `iter_records`.

    `split` applies only to a data set, and not to a file. `flag` is how the user can choose another. `items` is the
    task whose items are the examples, where that is not `task`.
    """
    report, path = ReadReport(), Path(source)
    has_splits = not path.exists() or (path.is_dir() and not any(path.rglob("*.ann")))
    try:
        records = list(iter_records(source, task, split=split if has_splits else None, report=report, **reading))
    except InputError as error:
        if "has no split" not in error.cause:
            raise
        raise InputError(error.cause.replace("--split", flag), source) from None
    return Examples(public_name(source), items or task, records, settle_labels(records, items or task), report)
