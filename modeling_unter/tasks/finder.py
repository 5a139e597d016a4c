"""The rows and the pipeline of the models that propose spans: `UnterForEntityRecognition` and `UnterForExtraction`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import torch

from ..data.labels import labels_of
from ..data.records import Record, Span
from ..model.proposals import compatible, overlap
from ..model.recognition import UNKNOWN, Entity
from ..pipelines.base import Call, Job, Outputs, RecordPipeline
from ..text.passages import SHORT_TEXT, Passage, passages, sentence_borders
from ..text.windows import Cutter, Document, ModelInput
from ..text.words import Words, split_words

OVERLAPS = ("none", "nested", "crossing")
_STRAY_OVERLAPS = 0.01  # up to this share of the entities, overlaps are taken for slips of the annotation


def overlaps_in(records: Iterable[Record]) -> str:
    """How the records' entities overlap: one of `OVERLAPS`."""
    kinds: Counter[str] = Counter()
    for record in records:
        spans = sorted(
            {(span["start"], span["end"] - 1) for span in record.get("spans", ())}, key=lambda s: (s[0], -s[1])
        )
        kinds["all"] += len(spans)
        around: list[tuple[int, int]] = []
        for span in spans:
            around = [other for other in around if other[1] >= span[0]]
            kinds.update({overlap(span, other) for other in around})
            around.append(span)
    if kinds["crossing"] > _STRAY_OVERLAPS * kinds["all"]:
        return "crossing"
    return "nested" if kinds["nested"] > _STRAY_OVERLAPS * kinds["all"] else "none"


def _borders(document: Document, config: Any, unbroken: Iterable[tuple[int, int]] = ()) -> list[int]:
    whole = config.within == "window" or len(document.ids) <= SHORT_TEXT
    return [0, len(document.ids)] if whole else sentence_borders(document, unbroken)


class LabelledPassage(NamedTuple):
    row: ModelInput
    places: dict[int, tuple[int, int]]  # for each of the record's spans that it holds, the first and the last word


def labelled_passages(
    record: Record,
    document: Document,
    model: Any,
    cutter: Cutter,
    counts: Counter[str],
    borders: list[int] | None = None,
) -> Iterator[LabelledPassage]:
    """A record's training rows, with its entities as `labels`."""
    words, spans, ids = split_words(document), record.get("spans", []), {n: i for i, n in enumerate(model.types)}
    located: dict[int, tuple[int, int]] = {}
    entities: dict[tuple[int, int], int] = {}
    for index, span in enumerate(spans):
        if (found := words.locate(span["start"], span["end"])) is None:
            counts["entities left out that cover no token"] += 1
        else:
            located[index], label = found, ids.get(labels_of(span)[0], UNKNOWN)
            counts["further labels of a span dropped, as it takes one"] += entities.setdefault(found, label) != label
            widened = words.starts[found[0]] < span["start"] or words.ends[found[1]] > span["end"]
            counts["entities widened to whole words"] += widened
    counts["texts left out that have no token"] += not words.tokens
    borders = borders or _borders(document, model.config, ((span["start"], span["end"]) for span in spans))
    waiting, held = sorted(located, key=located.__getitem__, reverse=True), list[int]()
    placed: set[int] = set()
    for passage in passages(words, borders, cutter.room):
        while waiting and located[waiting[-1]][0] < passage.after:
            held.append(waiting.pop())
        held = [index for index in held if located[index][0] >= passage.first]
        inside = {index: located[index] for index in held if located[index][1] < passage.after}
        places = {index: (first - passage.first, last - passage.first) for index, (first, last) in inside.items()}
        labels = sorted({(*places[index], entities[found]) for index, found in inside.items()})
        placed |= inside.keys()
        yield LabelledPassage(passage.row(cutter.tokenizer, document, words) | {"labels": [*map(list, labels)]}, places)
    counts["entities left out that fit no window"] += len(located) - len(placed)


class FinderPipeline(RecordPipeline):
    """Finds the entities in a text of any length, sentence by sentence.

    Args:
        threshold: The lowest score of an entity that is returned. By default, the one that was chosen on the
            validation file, or else 0.35.
        flat: Return the best entities that do not overlap, even if the model learnt nested ones.
    """

    _options: tuple[str, ...] = ("threshold", "flat")

    def _finder(self, call: Call) -> Any:
        return self.model

    def preprocess(self, records: list[Record], call: Call) -> list[Job]:
        jobs = []
        for record, document in call.cutter.documents(records):
            words = split_words(document)
            cut = list(passages(words, _borders(document, self._finder(call).config), call.cutter.room))
            jobs.append(Job(record, [passage.row(self._tokenizer, document, words) for passage in cut], (words, cut)))
        return jobs

    def _run(self, batch: dict[str, torch.Tensor], call: Call) -> dict[str, Any]:
        finder = self._finder(call)
        words = finder.read(**batch)
        logits = finder.classifier(words.tagger_states)
        found = finder.find(words, logits, call.options.get("threshold"), call.options.get("flat", False))
        return {"found": found}

    def postprocess(self, job: Job, call: Call) -> Record:
        words, cut = job.plan
        finder, scores = self._finder(call), _owned(words, cut, job.outputs)
        overlaps = "none" if call.options.get("flat") else finder.config.overlaps
        spans: list[Span] = [
            {"start": words.starts[e[0]], "end": words.ends[e[1]], "label": finder.types[e[2]], "score": scores[e]}
            for e in _settled(scores, overlaps)
        ]
        record = job.record.copy()
        record.pop("relations", None)  # they index the spans that are being replaced
        return record | {"spans": spans}


def _owned(words: Words, cut: list[Passage], outputs: dict[int, Outputs]) -> dict[Entity, float]:
    """Each passage's own entities, by their words in the whole text."""
    scores = {}
    for number, passage in enumerate(cut):
        for (first, last, label), score in outputs[number]["found"].items():
            first, last = passage.first + first, passage.first + last
            if (words.tokens[first] + words.tokens[last]) // 2 in passage.owned:
                scores[first, last, label] = score
    return scores


def _settled(scores: dict[Entity, float], overlaps: str) -> Iterator[Entity]:
    """The entities in order, outer ones first. Where two windows disagree at their seam, the better entity stays."""
    ordered, cuts, reach = sorted(scores, key=lambda entity: (entity[0], -entity[1])), [], -1
    for index, (first, last, _) in enumerate(ordered):
        cuts += [index] * (first > reach)
        reach = max(reach, last)
    for start, end in pairwise([*cuts, len(ordered)]):
        kept = compatible(sorted(ordered[start:end], key=scores.__getitem__, reverse=True), overlaps)
        yield from (entity for entity in ordered[start:end] if entity in kept)
