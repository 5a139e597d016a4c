"""Entities and the relations between them, in one model."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import permutations
from typing import Any

import torch

from ..data.labels import labels_of
from ..data.records import Record
from ..errors import InputError
from ..hub.cards import PIPELINE_IMPORTS, CardText
from ..metrics.scores import Scores
from ..model.extraction import UNDECIDED, UnterForExtraction
from ..model.modeling import UnterModel
from ..model.recognition import UNKNOWN, iob2_names
from ..model.tokenization import UnterTokenizer
from ..pipelines.base import Call, RecordPipeline
from ..text.windows import Cutter, ModelInput
from .base import Head, LabelSpace, Task, architecture, with_new_head
from .examples import Examples
from .finder import FinderPipeline, labelled_passages, overlaps_in
from .ner import record_overlaps, tune_entity_threshold
from .pairs import PairRule, record_relations, undecided_pairs
from .relation import RelationExtractionPipeline, all_pairs_space, end_to_end_scores, tune_threshold


class ExtractionPipeline(RelationExtractionPipeline):
    """Finds a text's entities, and then the relations between them. Spans that a record already has are used instead.

    It takes the arguments of the pipeline for relation models, and needs no `ner_model`.
    """

    @cached_property
    def entity_pipeline(self) -> FinderPipeline:
        return FinderPipeline(model=self.model, tokenizer=self._tokenizer, device=self.device)

    def _label_names(self) -> list[str]:
        return list(self.model.config.id2relation)

    def _with_spans(self, records: list[Record], call: Call) -> list[Record]:
        return self._find_spans(records, call, default=self.entity_pipeline)

    def _run(self, batch: dict[str, torch.Tensor], call: Call) -> dict[str, Any]:
        return {"logits": self.model.label_pairs(**batch).logits}


class Extraction(Task):
    name = "extraction"
    items = "relation"
    finds_spans = True
    card = CardText(
        hub_task="token-classification",
        stock_pipeline=False,
        introduction="Finds entities, and the relations between them, in raw text.",
        imports=PIPELINE_IMPORTS,
        usage='print(pipeline("relation-extraction", model=model_id)("Ada founded Acme."))',
        limits="It knows only the labels above, and relates entities within one sentence or window.",
    )

    def recognises(self, config: Mapping[str, Any]) -> bool:
        return architecture(config) == "UnterForExtraction"

    def model_class(self, name_or_path: str, config: Mapping[str, Any], options: dict[str, Any]) -> Any:
        return UnterForExtraction

    def pipelines(self, model: Any) -> dict[str, type[RecordPipeline]]:
        return {"relation-extraction": ExtractionPipeline, "entity-recognition": FinderPipeline}

    def label_space(self, train: Examples, negatives: str) -> LabelSpace:
        if negatives == "none" or (negatives == "auto" and train.report.lists_all_relations is False):
            cause = "extraction learns from every pair, so the file must list all relations. If it does, pass "
            raise InputError(f"{cause}--negatives all; if it labels one pair a row, use --task relation.", train.name)
        types = {span["label"] for record in train.records for span in record.get("spans", ())}
        return replace(all_pairs_space(train), types=sorted(types), overlaps=overlaps_in(train.records))

    def new_model(self, encoder: UnterModel, tokenizer: UnterTokenizer, space: LabelSpace, head: Head) -> Any:
        if head.kind not in (None, "levitated"):
            raise InputError(f"extraction has no --head {head.kind}: it reads levitated markers")
        config = encoder.config.without_task()
        config.id2relation, config.negative_label = space.names, space.negative
        tags = replace(space, names=iob2_names(space.types))
        return with_new_head(UnterForExtraction, config, encoder.state_dict(), tags, tokenizer)

    def observe(self, records: list[Record], model: Any, negatives: str | None = None) -> None:
        record_overlaps(records, model.config)
        if negatives != "all":
            record_relations(records, model.config)

    def features(self, records: list[Record], model: Any, cutter: Cutter, counts: Counter[str]) -> Iterator[ModelInput]:
        rule, ids = PairRule(model.config), {name: index for index, name in enumerate(model.config.id2relation)}
        for record, document in cutter.documents(records):
            gold = {(r["head"], r["tail"]): labels_of(r) for r in record.get("relations", ()) if labels_of(r)}
            borders, undecided, placed = (
                rule.borders(document, record.get("spans", []), gold),
                undecided_pairs(record),
                set(),
            )
            for row, places in labelled_passages(record, document, model, cutter, counts, borders):
                relations = []
                for pair in permutations(places, 2):
                    labels = [ids.get(name, UNKNOWN) for name in gold.get(pair, ())] or [UNDECIDED] * undecided(*pair)
                    relations += [[*places[pair[0]], *places[pair[1]], label] for label in labels]
                    placed |= {pair} if labels and pair in gold else set()
                yield row | {"relation_labels": relations}
            counts["relations left out that fit no window"] += len(gold) - len(placed)

    def question(self, record: Record, config: Any, lists_all_relations: bool | None) -> Any:
        return {key: value for key, value in record.items() if key != "relations" and (key != "spans" or value)}

    def tune(self, pipeline: Any, examples: Examples, batch_size: int) -> None:
        tune_entity_threshold(pipeline.entity_pipeline, examples, batch_size)
        tune_threshold(pipeline, examples, batch_size, end_to_end=True)

    def score(self, pipeline: RecordPipeline, examples: Examples, call: Call) -> tuple[str, Scores]:
        return "f1", end_to_end_scores(pipeline, examples, call)
