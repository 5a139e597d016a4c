"""Text labels as real numbers, for regression: whether a file's labels are such, and their values."""

import logging
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable

from ..errors import InputError
from .labels import labels_of
from .records import ReadReport, Record

logger = logging.getLogger(__name__)

MAX_CLASSES = 10  # more different numbers than this, with a fraction among them, are no class names
_NUMBER = re.compile(r"[-+−]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # the mark may part thousands


def as_number(label: str) -> float | None:
    """The finite number that a label spells, with a decimal point or comma."""
    if not _NUMBER.fullmatch(label):
        return None
    number = float(label.replace(",", ".").replace("−", "-"))
    return number if math.isfinite(number) else None


def has_fraction(labels: Iterable[str]) -> bool:
    """Whether a label is a number that is not whole."""
    return any((as_number(label) or 0) % 1 for label in labels)


def are_measurements(labels: Counter[str]) -> bool:
    """Whether labels, counted by row, are real numbers. A few words among them are slips, and not classes."""
    numbers = [label for label in labels if as_number(label) is not None]
    rows = sum(labels[label] for label in numbers)
    return len(numbers) > MAX_CLASSES and has_fraction(numbers) and rows >= 0.9 * labels.total()


def _unclear(labels: Collection[str]) -> str | None:
    """A label whose mark may part thousands, where no other label shows that the mark is a decimal one."""
    commas, points = ([label for label in labels if mark in label] for mark in ",.")
    doubted = (commas, points) if commas else ()
    return next((own[0] for own in doubted if own and all(map(_GROUPED.fullmatch, own))), None)


def with_numbers(
    records: list[Record], report: ReadReport, source: str, skip_bad_rows: bool, hint: str = ""
) -> list[Record]:
    """The records with each label as `float` reads it. `hint` ends an error's message."""

    def fault(label: str, cause: str) -> InputError:
        path, line = report.label_places.get(label, (None, None))
        return InputError(cause, path or source, line)

    for labels in map(labels_of, records):
        if len(labels) != 1:
            cause = f"the row has {len(labels)} labels, and regression takes one number"
            commas = "; commas part a `labels` cell, so name a column with decimal commas `label`" if labels else ""
            raise fault(", ".join(labels), cause + commas)
    rows = Counter(record["label"] for record in records)
    numbers = {label: number for label in rows if (number := as_number(label)) is not None}
    for label in (label for label in rows if label not in numbers):
        cause = f"the label {label[:60]!r} is not a number, which regression needs"
        if not (skip_bad_rows and numbers):
            raise fault(label, cause + (" (--skip_bad_rows leaves out such rows)" if numbers else "") + hint)
        logger.warning("skipped %s (rows: %s)", fault(label, cause), f"{rows[label]:,}")
        report.counts["bad rows skipped"] += rows[label]
    if unclear := _unclear(numbers):
        whole, fraction = re.split("[.,]", unclear)
        cause = f"the label {unclear!r} may be {whole}.{fraction} or {whole}{fraction}"
        raise fault(unclear, f"{cause}; write numbers with a decimal point and no mark for thousands{hint}")
    kept = [record for record in records if record["label"] in numbers]
    *others, last = (record["label"] for record in kept)
    if (
        len(others) > MAX_CLASSES
        and rows[last] == 1
        and math.isclose(sum(map(numbers.__getitem__, others)), numbers[last])
    ):
        logger.warning("%s", fault(last, "the label is the sum of those above it; if the row is a total, delete it"))
    return [record | {"label": repr(numbers[record["label"]])} for record in kept]
