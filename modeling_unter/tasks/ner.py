"""Finding named entities: by proposing spans and typing them through markers, or by tagging words.

Either model is saved as a stock token classifier. The first has the rest of its weights beside it.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from transformers import MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING, AutoModelForTokenClassification

from ..data.labels import labels_of
from ..data.records import Record
from ..data.tags import spans_from_tags
from ..hub.cards import PIPELINE_IMPORTS, CardText
from ..hub.export import export_recognizer
from ..metrics.scores import Scores, best_threshold, entity_scores
from ..model.modeling import UnterModel
from ..model.proposals import DEFAULT_THRESHOLD
from ..model.recognition import UnterForEntityRecognition, iob2_names
from ..model.stock import HEADS_FILE, heads_file
from ..model.tokenization import UnterTokenizer
from ..pipelines.base import Call, RecordPipeline
from ..text.documents import splits_at_marks
from ..text.windows import Cutter, ModelInput
from .base import Head, LabelSpace, Task, architecture, stock_model, with_new_head
from .examples import Examples
from .finder import OVERLAPS, FinderPipeline, labelled_passages, overlaps_in
from .tagger import TaggerPipeline, tagged_rows

logger = logging.getLogger(__name__)

_SURE_SCORE = 0.7  # spares about half of the markers; docs/finetuning.md has the cost
_INNER_POWER = 0.6  # files mark inner entities unevenly, so a model gives them low scores


class EntityRecognition(Task):
    name = items = "ner"
    finds_spans = True
    card = CardText(
        hub_task="token-classification",
        stock_pipeline=True,
        introduction="Finds named entities. It loads as a stock token classifier (IOB2). The pipeline from "
        f"`modeling-unter` reads texts of any length, and uses the span head in `{HEADS_FILE}` where there is one; "
        "`tagger_f1` is the score of the stock classifier and tokenizer alone.",
        imports=PIPELINE_IMPORTS,
        usage='print(pipeline("entity-recognition", model=model_id)("Ada founded Acme."))',
        limits="It knows only the labels above. Nested entities are found by a span head whose training data had them.",
    )

    def recognises(self, config: Mapping[str, Any]) -> bool:
        return architecture(config).endswith(("ForTokenClassification", "UnterForEntityRecognition"))

    def model_class(self, name_or_path: str, config: Mapping[str, Any], options: dict[str, Any]) -> Any:
        if "recognizer" in config.get("unter", ()):
            if heads_file(name_or_path, options):
                return UnterForEntityRecognition
            logger.warning("%s has no %s, so its tagger predicts without the span head.", name_or_path, HEADS_FILE)
        return AutoModelForTokenClassification

    def pipelines(self, model: Any) -> dict[str, type[RecordPipeline]]:
        return {"entity-recognition": FinderPipeline if _proposes(model) else TaggerPipeline}

    def recorded_head(self, head: str | None) -> str:
        return "spans" if head == "levitated" else super().recorded_head(head)

    def label_space(self, train: Examples, negatives: str) -> LabelSpace:
        return LabelSpace(iob2_names(train.labels()), overlaps=overlaps_in(train.records))

    def known_labels(self, names: Iterable[str]) -> set[str]:
        return {label for name in names for _, _, label in spans_from_tags([name])}

    def new_model(self, encoder: UnterModel, tokenizer: UnterTokenizer, space: LabelSpace, head: Head) -> Any:
        """Untrained markers lose to a tagger, so by default they are used where a tagger cannot do the job."""
        by_default = encoder.entity_heads is not None or space.overlaps != "none"
        proposes = head.kind == "levitated" or (head.kind is None and by_default)
        if proposes or encoder.entity_heads is not None:
            config = encoder.config.without_task()
            model = with_new_head(UnterForEntityRecognition, config, encoder.state_dict(), space, tokenizer)
            if proposes:
                return model
        tagger = stock_model(MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING, encoder, space)
        tagger.config.spaced_marks = True
        if encoder.entity_heads is not None:
            tagger.classifier = model.classifier
        return tagger

    def observe(self, records: list[Record], model: Any, negatives: str | None = None) -> None:
        if _proposes(model):
            record_overlaps(records, model.config)

    def features(self, records: list[Record], model: Any, cutter: Cutter, counts: Counter[str]) -> Iterator[ModelInput]:
        for record, document in cutter.documents(records):
            if _proposes(model):
                yield from (row for row, _ in labelled_passages(record, document, model, cutter, counts))
            else:
                yield from tagged_rows(record, document, model.config.label2id, cutter, counts)

    def tune(self, pipeline: RecordPipeline, examples: Examples, batch_size: int) -> None:
        if _proposes(pipeline.model):
            tune_entity_threshold(pipeline, examples, batch_size)

    def score(self, pipeline: RecordPipeline, examples: Examples, call: Call) -> tuple[str, Scores]:
        return "f1", entity_scores(entities_of(pipeline._stream(examples.records, call)), entities_of(examples.records))

    def further_scores(self, pipeline: RecordPipeline, examples: Examples, batch_size: int) -> Scores:
        """The score of the folder's stock tagger on a stock tokenizer's tokens, where that can differ."""
        if not _proposes(pipeline.model) and splits_at_marks(pipeline._tokenizer):
            return {}
        tagger = TaggerPipeline(model=pipeline.model, tokenizer=pipeline._tokenizer, device=pipeline.device)
        call = tagger._call(batch_size, {})
        call.cutter = Cutter(call.cutter.tokenizer, call.cutter.length, call.cutter.room)  # as a stock tokenizer reads
        return {"tagger_f1": self.score(tagger, examples, call)[1]["f1"]}

    def save(self, model: Any, tokenizer: UnterTokenizer, folder: Path) -> None:
        if _proposes(model):
            export_recognizer(model, tokenizer, folder)
        else:
            super().save(model, tokenizer, folder)


def _proposes(model: Any) -> bool:
    return hasattr(model, "proposer")


def record_overlaps(records: list[Record], config: Any) -> None:
    """Store how the training data's entities overlap, and how to decode them. Older models keep their own way."""
    config.overlaps = max(config.overlaps, overlaps_in(records), key=OVERLAPS.index)
    config.sure_score, config.inner_power = _SURE_SCORE, _INNER_POWER


def tune_entity_threshold(pipeline: RecordPipeline, examples: Examples, batch_size: int) -> None:
    """Store in the model the threshold with the best F1 on these examples."""
    predicted = pipeline._stream(examples.records, pipeline._call(batch_size, {"threshold": 0.05}))
    gold = [set(entities) for entities in entities_of(examples.records)]
    judged = [
        (span["score"], (span["start"], span["end"], span["label"]) in true)
        for record, true in zip(predicted, gold, strict=True)
        for span in record["spans"]
    ]
    pipeline.model.config.entity_threshold = best_threshold(judged, sum(map(len, gold)), DEFAULT_THRESHOLD)


def entities_of(records: Iterable[Record]) -> list[list[tuple[int, int, str]]]:
    """Each record's (start, end, label) triples."""
    return [[(s["start"], s["end"], label) for s in r.get("spans", ()) for label in labels_of(s)] for r in records]
