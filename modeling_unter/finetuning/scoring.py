"""Scoring a model through its pipeline, on characters. What the pipeline cannot reach counts as a miss."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

from ..data.labels import find_negative_label, is_labelled, labels_of, task_items
from ..data.records import Record
from ..metrics.scores import Scores, is_semeval
from ..pipelines.base import RecordPipeline, warn_counts
from ..pipelines.spans import negative_label
from .examples import Examples, undecided_pairs, unseen_labels

logger = logging.getLogger(__name__)


def scores_all_pairs(config: Any, lists_all_relations: bool | None) -> bool:
    """Whether every pair of a file's spans is put to the model, and not just the listed ones."""
    if lists_all_relations is None:
        return bool(getattr(config, "all_pairs", False))
    can_say_no = negative_label(config) is not None or config.problem_type == "multi_label_classification"
    return lists_all_relations and can_say_no


def pipeline_input(record: Record, task: str, all_pairs: bool) -> Record:
    if task not in ("typing", "relation"):
        return record
    asked: Any = {"spans": [], "relations": [], **record}
    if all_pairs or task == "typing":
        del asked["relations"]
    return asked


def warn_unseen(examples: Examples, known: list[str]) -> None:
    if unseen := unseen_labels(examples, known):
        listed = ", ".join(f"{label} ({count})" for label, count in unseen.most_common())
        logger.warning("%s has labels that training never had, which are scored as misses: %s", examples.name, listed)


def score(pipeline: RecordPipeline, examples: Examples, batch_size: int, warn: bool = True) -> Scores:
    """The task's measures as fractions, `per_label`, and `counts` of what was not scored.

    `score` repeats the measure that is usual for such data, which `score_name` names.
    """
    from ..metrics.wrappers import EntityMetric  # `evaluate` is slow to import

    task, config = examples.task, pipeline.model.config
    all_pairs = task == "relation" and scores_all_pairs(config, examples.report.lists_all_relations)
    call = pipeline._call(batch_size, {})
    predicted = pipeline._stream((pipeline_input(r, task, all_pairs) for r in examples.records), call, warn=False)
    if task == "ner":
        name = "f1"
        scores = EntityMetric().compute(predictions=_entities(predicted), references=_entities(examples.records))
    else:
        pairs = zip(predicted, examples.records, strict=True)
        items = [
            item
            for guess, gold in pairs
            for item in (_all_pairs(guess, gold) if all_pairs else _listed(guess, gold, task))
        ]
        name, scores = _label_scores(items, pipeline, examples, all_pairs)
    if warn:
        warn_unseen(examples, pipeline._labels)
        warn_counts(call.report.counts)
    per_label = scores.pop("per_label")
    return {
        "score": scores[name],
        "score_name": name,
        **scores,
        "counts": dict(+call.report.counts),
        "per_label": per_label,
    }


Answer = tuple[list[str] | None, list[str]]  # predicted (None if not scored) and true labels


def _entities(records: Iterable[Record]) -> list[list[tuple[int, int, str]]]:
    return [[(span["start"], span["end"], span["label"]) for span in record.get("spans", ())] for record in records]


def _listed(guess: Record, gold: Record, task: str) -> Iterator[Answer]:
    for guessed, true in zip(task_items(guess, task), task_items(gold, task), strict=True):
        yield labels_of(guessed) if is_labelled(guessed) else None, labels_of(true)


def _all_pairs(guess: Record, gold: Record) -> Iterator[Answer]:
    """The pairs for which either side names a relation."""
    guessed, true = ({(r["head"], r["tail"]): labels_of(r) for r in x.get("relations", ())} for x in (guess, gold))
    undecided = undecided_pairs(gold)
    return ((guessed.get(pair, []), true.get(pair, [])) for pair in guessed | true if not undecided(*pair))


def _label_scores(
    items: list[Answer], pipeline: RecordPipeline, examples: Examples, all_pairs: bool
) -> tuple[str, Scores]:
    from ..metrics.wrappers import LabelSetMetric, SemEvalMetric

    multi_label = pipeline._multi_label or examples.multi_label
    guessed, true = [guess or [] for guess, _ in items], [labels for _, labels in items]
    if examples.task == "relation" and not (all_pairs or multi_label) and is_semeval(examples.labels()):
        answers = [labels[0] if labels else None for labels in guessed]
        return "macro_f1", SemEvalMetric().compute(predictions=answers, references=[labels[0] for labels in true])

    negative = None
    if examples.task == "relation":
        negative = negative_label(pipeline.model.config)
        if negative is None and not all_pairs:  # a model that cannot say so still earns no F1 for it
            negative = find_negative_label(examples.labels())
    scores = LabelSetMetric().compute(predictions=guessed, references=true, negative_label=negative)
    if all_pairs:
        del scores["accuracy"]  # it would count only the pairs that someone gave a relation
    else:  # an item that was not scored is a miss, even where no label is the right answer
        scores["accuracy"] -= sum(guess is None and set(labels) <= {negative} for guess, labels in items) / len(items)
    if not (multi_label and examples.task == "typing"):
        del scores["loose_macro_f1"]
    return "f1" if all_pairs or multi_label or negative else "accuracy", scores
