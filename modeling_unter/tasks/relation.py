"""Labelling the relation between two marked spans."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import repeat
from typing import Any

from numpy.typing import NDArray

from ..data.labels import find_negative_label, labels_of
from ..data.records import Record
from ..errors import InputError
from ..hub.cards import PIPELINE_IMPORTS, CardText
from ..metrics.scores import Scores, best_threshold, entity_scores, is_semeval
from ..model.relation_types import NO_RELATION, choose_relations, with_contrasts
from ..pipelines.base import Call, Job, RecordPipeline, without_labels
from ..text.windows import Cutter, Item, ModelInput
from .base import LabelSpace, checked, encode_labels
from .examples import Examples
from .ner import entities_of
from .pair_context import with_context
from .pairs import TOO_FAR, PairRule, pair_rows, record_relations, undecided_pairs
from .scoring import Answer, label_scores, listed_answers
from .spans import EXAMPLE_RECORD, REMOTE_CODE, SpanPipeline, SpanTask, with_labels

logger = logging.getLogger(__name__)


class RelationExtractionPipeline(SpanPipeline):
    """Labels pairs of the given `spans`, or of those that `ner_model` finds.

    Where a record has `relations`, just those pairs are labelled, and one that cannot be scored is left without a
    label. Otherwise the pairs that are like training's are tried, and those that have a relation are returned.

    Args:
        ner_model: A model that finds entities, as a name, a folder or a pipeline.
        threshold: The lowest score of a relation. By default, the one that was chosen on the validation file; without
            one, a pair gets its likeliest label.
        within: "sentence" or "window": how far apart two spans may be. By default, as in training.
        any_types: Also try the pairs whose types no relation joined in training.
        flat: Have no entities found that overlap.
    """

    _options = ("ner_model", "threshold", "within", "any_types", "flat")
    _no_labels = "relations cannot be found by name. Train a model for them with `unter finetune --task extraction`."

    @cached_property
    def _negative(self) -> str | None:
        return negative_label(self.model.config)

    def _call(self, batch_size: int | None, kwargs: dict[str, Any], source: str | None = None) -> Call:
        call = super()._call(batch_size, kwargs, source)
        if (within := call.options.get("within")) not in (None, "sentence", "window"):
            raise InputError(f'within must be "sentence" or "window", not {within!r}')
        call.options["rule"] = PairRule(self.model.config, within, call.options.get("any_types", False))
        return call

    def _with_spans(self, records: list[Record], call: Call) -> list[Record]:
        return self._find_spans(records, call)

    def preprocess(self, records: list[Record], call: Call) -> list[Job]:
        jobs, rule, room = [], call.options["rule"], call.cutter.room
        for record, document in call.cutter.documents(self._with_spans(records, call)):
            spans, located = record["spans"], document.locate(record["spans"])
            if "relations" in record:
                pairs = list(_labels_by_pair(record))
                trained_by_sentence = self.model.config.all_pairs and PairRule(self.model.config).by_sentence
                borders = rule.borders(document, spans, pairs) if trained_by_sentence else [0, len(document.ids)]
            else:
                borders = rule.borders(document, spans)
                pairs = rule.pairs(spans, located, borders, room, call.report.counts)
            rows = pair_rows(self._tokenizer, document, located, pairs, borders, room)
            rows = with_context(rows, self.model.config, spans, located, borders, call.report.counts)
            jobs.append(Job(record, [row for row, _ in rows], [held for _, held in rows]))
        return jobs

    def _relation(self, logits: NDArray[Any], allowed: frozenset[str] | None, call: Call) -> dict[str, Any]:
        """A pair's `label` and `score`, or its `labels` and `scores`. Empty if it has no relation."""
        threshold = call.options.get("threshold", getattr(self.model.config, "threshold", None))
        chosen = choose_relations(logits, self._labels, self._negative, allowed, self._multi_label, threshold)
        labels, scores = [self._labels[index] for index in chosen], list(chosen.values())
        if not chosen:
            return {}
        return {"labels": labels, "scores": scores} if self._multi_label else {"label": labels[0], "score": scores[0]}

    def _named(self, logits: NDArray[Any], call: Call) -> dict[str, Any]:
        """The answer for a pair that was asked for, which may be that it has no relation."""
        if relation := self._relation(logits, None, call):
            return relation
        if self._multi_label:
            return {"labels": [], "scores": []}
        return {} if self._negative is None else self._decide(logits, self._labels.index(self._negative))

    def postprocess(self, job: Job, call: Call) -> Record:
        logits, record, counts = self._logits(job), job.record, call.report.counts
        if "relations" in record:
            answers = {pair: self._named(row, call) for pair, row in logits.items()}
            relations = [without_labels(r) | answers.get((r["head"], r["tail"]), {}) for r in record["relations"]]
            counts[TOO_FAR] += sum((r["head"], r["tail"]) not in answers for r in relations)
            counts["pairs left without a label, being below the threshold"] += list(answers.values()).count({})
            return record | {"relations": relations}
        rule = call.options["rule"]
        relations = [
            {"head": pair[0], "tail": pair[1], **relation}
            for pair in sorted(logits)
            if (relation := self._relation(logits[pair], rule.relations(record["spans"], pair), call))
        ]
        if self._negative is None and not self._multi_label:
            counts["pairs given their nearest relation, as this model has no label for the absence of one"] += len(
                relations
            )
        return record | {"relations": relations}


class RelationClassification(SpanTask):
    name = items = "relation"
    card = CardText(
        hub_task="text-classification",
        stock_pipeline=False,
        introduction=f"Labels the relation between two spans. {REMOTE_CODE}",
        imports=PIPELINE_IMPORTS,
        usage=f'{EXAMPLE_RECORD}\nprint(pipeline("relation-extraction", model=model_id)(record, pairs=[(0, 1)]))',
        limits="It does not find spans, and knows only the labels above. It scores pairs within one window.",
    )

    def pipelines(self, model: Any) -> dict[str, type[RecordPipeline]]:
        return {"relation-extraction": RelationExtractionPipeline}

    def label_space(self, train: Examples, negatives: str) -> LabelSpace:
        listed = train.report.lists_all_relations
        if negatives == "none" or (
            negatives == "auto" and not (_has_other_pairs(train.records) if listed is None else listed)
        ):
            return checked(LabelSpace(train.labels(), train.multi_label, find_negative_label(train.labels())), train)
        return checked(all_pairs_space(train), train)

    def observe(self, records: list[Record], model: Any, negatives: str | None = None) -> None:
        """Without `negatives`, under a stock Trainer, the records and the model's labels show whether to add any."""
        config = model.config
        if negatives is None and _has_other_pairs(records):
            config.negative_label = negative_label(config)
            config.all_pairs = config.negative_label is not None or config.problem_type == "multi_label_classification"
            if not config.all_pairs:
                logger.warning(
                    'The pairs that are not listed are not trained on: the model has no label "%s".', NO_RELATION
                )
        if negatives != "all":
            record_relations(records, config)

    def features(self, records: list[Record], model: Any, cutter: Cutter, counts: Counter[str]) -> Iterator[ModelInput]:
        config, rule, untyped = model.config, PairRule(model.config), PairRule(model.config, any_types=True)
        encode = partial(encode_labels, config, negative=config.negative_label)
        for record, document in cutter.documents(records):
            spans, gold = record.get("spans", []), _labels_by_pair(record)
            located, borders = document.locate(spans), [0, len(document.ids)]
            if config.all_pairs:
                undecided, borders = undecided_pairs(record), rule.borders(document, spans, gold)
                fitting, every = (own.pairs(spans, located, borders, cutter.room, Counter()) for own in (rule, untyped))
                added = [pair for pair in with_contrasts(fitting, every, gold) if not undecided(*pair)]
                counts["pairs that are not listed, added as negatives"] += len(added)
                gold |= {pair: [] for pair in added}
            rows = pair_rows(cutter.tokenizer, document, located, gold, borders, cutter.room)
            rows = with_context(rows, config, spans, located, borders, counts)
            yield from with_labels(rows, gold, encode, counts, "pairs")

    def tune(self, pipeline: RecordPipeline, examples: Examples, batch_size: int) -> None:
        if scores_all_pairs(pipeline.model.config, examples.report.lists_all_relations):
            tune_threshold(pipeline, examples, batch_size, end_to_end=False)

    def question(self, record: Record, config: Any, lists_all_relations: bool | None) -> Record:
        listed = bool(record.get("relations")) and not scores_all_pairs(config, lists_all_relations)
        return record if listed else _without_relations(record)

    def score(self, pipeline: RecordPipeline, examples: Examples, call: Call) -> tuple[str, Scores]:
        from ..metrics.wrappers import SemEvalMetric  # `evaluate` is slow to import

        if call.options.get("ner_model"):
            return "f1", end_to_end_scores(pipeline, examples, call)
        negative, given = negative_label(pipeline.model.config), {"given": "gold spans"}
        asked: list[Any] = [{"spans": [], "relations": [], **record} for record in examples.records]
        if scores_all_pairs(pipeline.model.config, examples.report.lists_all_relations):
            both = zip(pipeline._stream(map(_without_relations, asked), call), examples.records, strict=True)
            scores = label_scores([answer for pair in both for answer in _related_pairs(*pair)], negative)
            del scores["accuracy"]  # it would count only the pairs that someone gave a relation
            return "f1", scores | given

        answers = listed_answers(pipeline._stream(asked, call), examples)
        multi_label = pipeline._multi_label or examples.multi_label
        if not multi_label and is_semeval(examples.labels()):
            guessed, true = [guess[0] if guess else None for guess, _ in answers], [gold[0] for _, gold in answers]
            return "macro_f1", SemEvalMetric().compute(predictions=guessed, references=true) | given
        negative = negative or find_negative_label(examples.labels())  # it earns no F1 even if the model lacks it
        return "f1" if multi_label or negative else "accuracy", label_scores(answers, negative) | given


def negative_label(config: Any) -> str | None:
    """Return the no-relation label: from the config, else by its name."""
    if config.negative_label is not None or config.all_pairs:
        return config.negative_label
    return find_negative_label(config.id2label.values())


def scores_all_pairs(config: Any, lists_all_relations: bool | None) -> bool:
    """Whether every pair of a file's spans is put to the model, and not just the listed ones."""
    if lists_all_relations is None:
        return bool(getattr(config, "all_pairs", False))
    can_say_no = negative_label(config) is not None or config.problem_type == "multi_label_classification"
    return lists_all_relations and can_say_no


def all_pairs_space(train: Examples) -> LabelSpace:
    """The labels of data in which the pairs that are not listed have no relation."""
    labels = train.labels()
    # Among annotated relations, `other` is a relation like the rest, and not the lack of one.
    negative = find_negative_label(label for label in labels if label.casefold() != "other")
    if negative is None and not train.multi_label:
        negative, labels = NO_RELATION, [NO_RELATION, *labels]
    return LabelSpace(labels, train.multi_label, negative, all_pairs=True)


def _has_other_pairs(records: Iterable[Record]) -> bool:
    """Whether unlisted pairs seem to have no relation, as they do unless every record is one labelled pair."""
    return any(len(r.get("relations", ())) != 1 or len(r.get("spans", ())) > 2 for r in records)


def relation_triples(
    record: Record, gold: Record, negative: str | None, typed: bool = False
) -> dict[tuple[Any, ...], float]:
    """A record's relations as (head, tail, label) with their scores, but for the pairs that `gold` leaves undecided.

    A span is its offsets, and with `typed` its labels too.
    """
    spans, undecided = record.get("spans", []), undecided_pairs(gold)
    places = {(span["start"], span["end"]): index for index, span in enumerate(gold.get("spans", ()))}
    triples: dict[tuple[Any, ...], float] = {}
    for relation in record.get("relations", ()):
        ends = [(spans[index]["start"], spans[index]["end"]) for index in (relation["head"], relation["tail"])]
        if not (ends[0] in places and ends[1] in places and undecided(*map(places.__getitem__, ends))):
            head, tail = (
                (*offsets, *labels_of(spans[index])[:typed])
                for offsets, index in zip(ends, (relation["head"], relation["tail"]), strict=True)
            )
            scores: Any = relation.get("scores") or repeat(relation.get("score", 1.0))
            triples |= {(head, tail, n): s for n, s in zip(labels_of(relation), scores, strict=False) if n != negative}
    return triples


def end_to_end_scores(pipeline: Any, examples: Examples, call: Call) -> Scores:
    """From raw text. A relation is right if its label and its spans' offsets are; for `strict_f1`, their labels too."""
    gold, negative = (
        examples.records,
        pipeline._negative or find_negative_label(set(examples.labels()) - {"other", "Other"}),
    )
    if examples.report.lists_all_relations is False:
        logger.warning(
            "%s labels one pair a row, so true relations that it does not list count as errors.", examples.name
        )
    predicted = list(pipeline._stream(({"text": record["text"]} for record in gold), call))
    loose, strict = (
        entity_scores(
            *(
                [relation_triples(*both, negative, typed) for both in zip(side, gold, strict=True)]
                for side in (predicted, gold)
            )
        )
        for typed in (False, True)
    )
    if not any(entities_of(gold)):  # the file's spans have no types to compare with
        return loose | {"given": "raw text"}
    entities = entity_scores(entities_of(predicted), entities_of(gold))
    return loose | {"strict_f1": strict["f1"], "entity_f1": entities["f1"], "given": "raw text"}


def tune_threshold(pipeline: Any, examples: Examples, batch_size: int, end_to_end: bool) -> None:
    """Store in the model the threshold for relations with the best F1 on these examples."""
    asked = ({"text": r["text"]} | ({} if end_to_end else {"spans": r.get("spans", [])}) for r in examples.records)
    predicted = pipeline._stream(asked, pipeline._call(batch_size, {"threshold": 0.05}))
    judged, total = [], 0
    for record, gold in zip(predicted, examples.records, strict=True):
        true = relation_triples(gold, gold, pipeline._negative)
        judged += [
            (score, triple in true) for triple, score in relation_triples(record, gold, pipeline._negative).items()
        ]
        total += len(true)
    pipeline.model.config.threshold = best_threshold(judged, total, 0.5)


def _labels_by_pair(record: Record) -> dict[Item, list[str]]:
    return {(relation["head"], relation["tail"]): labels_of(relation) for relation in record.get("relations", ())}


def _without_relations(record: Record) -> Any:
    return {key: value for key, value in record.items() if key != "relations"}


def _related_pairs(guess: Record, gold: Record) -> Iterator[Answer]:
    """The answers for the pairs to which either side gives a relation."""
    guessed, true, undecided = _labels_by_pair(guess), _labels_by_pair(gold), undecided_pairs(gold)
    return ((guessed.get(pair, []), true.get(pair, [])) for pair in guessed | true if not undecided(*pair))
