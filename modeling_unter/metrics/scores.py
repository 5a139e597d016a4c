"""The scores of the tasks, as pure functions that return JSON-ready dicts of fractions.

Each result has `per_label`: precision, recall, F1 and support (the count in the references) for every label that was
predicted or expected. A ratio with nothing to divide by is 0.
"""

import math
import re
import statistics
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError

Scores = dict[str, Any]

_SEMEVAL_LABEL = re.compile(
    r"(Cause-Effect|Component-Whole|Content-Container|Entity-Destination|Entity-Origin|Instrument-Agency"
    r"|Member-Collection|Message-Topic|Product-Producer)\((e1,e2|e2,e1)\)"
)


@dataclass
class _Tally:
    """Counts for each label."""

    correct: Counter[str] = field(default_factory=Counter)
    predicted: Counter[str] = field(default_factory=Counter)
    expected: Counter[str] = field(default_factory=Counter)

    def add(self, correct: Iterable[str], predicted: Iterable[str], expected: Iterable[str]) -> None:
        self.correct.update(correct)
        self.predicted.update(predicted)
        self.expected.update(expected)

    def micro(self, labels: Collection[str]) -> Scores:
        correct, predicted, expected = (
            sum(counts[label] for label in labels) for counts in (self.correct, self.predicted, self.expected)
        )
        precision, recall = _ratio(correct, predicted), _ratio(correct, expected)
        return {"precision": precision, "recall": recall, "f1": _harmonic_mean(precision, recall)}

    def per_label(self) -> dict[str, Scores]:
        labels = sorted(self.predicted.keys() | self.expected.keys())
        return {label: self.micro([label]) | {"support": self.expected[label]} for label in labels}


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _mean(values: Sequence[float]) -> float:
    return _ratio(sum(values), len(values))


def _harmonic_mean(precision: float, recall: float) -> float:
    return _ratio(2 * precision * recall, precision + recall)


def _paired(predictions: Sequence[Any], references: Sequence[Any]) -> Iterable[tuple[Any, Any]]:
    if len(predictions) != len(references):
        raise InputError(f"there are {len(predictions)} predictions for {len(references)} references")
    return zip(predictions, references, strict=True)


def as_label_set(labels: Collection[str] | str | None) -> set[str]:
    """One item's labels. A bare string is one label, not its letters, and None is no answer."""
    return {labels} if isinstance(labels, str) else set(() if labels is None else labels)


def entity_scores(
    predictions: Sequence[Collection[Sequence[Any]]], references: Sequence[Collection[Sequence[Any]]]
) -> Scores:
    """Micro precision, recall and F1 over each document's (start, end, label) entities; all three must match."""
    tally = _Tally()
    for pair in _paired(predictions, references):
        predicted, expected = ({tuple(entity) for entity in entities} for entities in pair)
        tally.add(*([label for _, _, label in entities] for entities in (predicted & expected, predicted, expected)))
    per_label = tally.per_label()
    return tally.micro(per_label) | {"per_label": per_label}


def best_threshold(judged: Sequence[tuple[float, bool]], expected: int, default: float) -> float:
    """The multiple of 0.05 that gives the best F1; of equals, the nearest to `default`.

    `judged` holds each prediction's score and whether it is right, and `expected` is the number of right answers.
    """

    def merit(threshold: float) -> tuple[float, float]:
        kept = [right for score, right in judged if score >= threshold]
        return _ratio(2 * sum(kept), len(kept) + expected), -abs(threshold - default)

    return max((step / 20 for step in range(1, 20)), key=merit)


def label_set_scores(
    predictions: Sequence[Collection[str]], references: Sequence[Collection[str]], negative_label: str | None = None
) -> Scores:
    """Scores over items that each have a set of labels, possibly empty.

    The negative label and the empty set mean the same, so it earns nothing but `accuracy`, the share of exact matches.
    `f1` is micro-averaged, `macro_f1` is the mean over labels, and `loose_macro_f1` joins the mean precision of the
    items with a prediction and the mean recall of the items with a reference, as in entity typing papers.
    """
    tally = _Tally()
    matches, precisions, recalls = [], [], []
    for pair in _paired(predictions, references):
        predicted, expected = map(as_label_set, pair)
        tally.add(predicted & expected, predicted, expected)
        predicted, expected = predicted - {negative_label}, expected - {negative_label}
        matches.append(predicted == expected)
        if predicted:
            precisions.append(len(predicted & expected) / len(predicted))
        if expected:
            recalls.append(len(predicted & expected) / len(expected))
    per_label = tally.per_label()
    positive = [label for label in per_label if label != negative_label]
    return {
        "accuracy": _mean(matches),
        **tally.micro(positive),
        "macro_f1": _mean([per_label[label]["f1"] for label in positive]),
        "loose_macro_f1": _harmonic_mean(_mean(precisions), _mean(recalls)),
        "per_label": per_label,
    }


def regression_scores(predictions: Sequence[float], references: Sequence[float]) -> Scores:
    """Both correlations, which are 0 where one side is constant, and the errors in the labels' own unit."""
    from scipy.stats import rankdata  # slow to import

    errors = [predicted - expected for predicted, expected in _paired(predictions, references)]
    varies = len(set(predictions)) > 1 and len(set(references)) > 1
    ranks = [rankdata(side).tolist() for side in (predictions, references)]
    return {
        "pearson": statistics.correlation(predictions, references) if varies else 0.0,
        "spearman": statistics.correlation(*ranks) if varies else 0.0,
        "rmse": math.sqrt(_mean([error * error for error in errors])),
        "mae": _mean([abs(error) for error in errors]),
        "per_label": {},
    }


def semeval_scores(predictions: Sequence[str | None], references: Sequence[str]) -> Scores:
    """SemEval-2010 task 8. `macro_f1` is the official score: the mean F1 of the references' relations but `Other`.

    The two directions of a relation share a row, and the wrong direction is an error. None is no answer.
    """
    tally = _Tally()
    for predicted, expected in _paired(predictions, references):
        answer = [] if predicted is None else [predicted.partition("(")[0]]
        tally.add(answer if predicted == expected else [], answer, [expected.partition("(")[0]])
    per_label = tally.per_label()
    relations = [label for label in sorted(tally.expected) if label != "Other"]
    return {
        "accuracy": _ratio(tally.correct.total(), len(references)),
        **tally.micro(relations),
        "macro_f1": _mean([per_label[label]["f1"] for label in relations]),
        "per_label": per_label,
    }


def is_semeval(labels: Iterable[str]) -> bool:
    """Whether these are SemEval-2010's directed labels, with or without `Other`."""
    directed = set(labels) - {"Other"}
    return bool(directed) and all(_SEMEVAL_LABEL.fullmatch(label) for label in directed)
