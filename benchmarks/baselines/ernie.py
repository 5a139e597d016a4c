"""ERNIE (Zhang et al. 2019) on a task: each linked mention brings its entity's TransE vector."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from modeling_unter import UnterForSpanClassification, UnterTokenizer
from modeling_unter.text.documents import Document, ModelInput

from .arm import Links, LookingArm
from .fusion import Fusion
from .linker import UNLINKED, Linker


class Ernie(LookingArm):
    """`table` is TransE's, and `weights` are those of the pre-trained backbone with its `Fusion`."""

    def __init__(self, encoder: str, linker: Linker, table: dict[str, Tensor], weights: dict[str, Tensor]) -> None:
        super().__init__(encoder, linker)
        self.rows = {entity: row for row, entity in enumerate(table["entities"].tolist())}
        self.vectors, self.weights = table["vectors"], weights

    def equip(self, model: UnterForSpanClassification) -> None:
        fusion = Fusion(model.backbone, self.vectors)
        model.backbone.load_state_dict(self.weights)

        def look_up(_: Any, args: Any, batch: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
            fusion.look_up(batch.pop("entity_ids"))
            return args, batch

        model.register_forward_pre_hook(look_up, with_kwargs=True)

    def knows(self, entity: int) -> bool:
        return entity in self.rows

    def enrich(self, document: Document, links: Links, counts: Counter[str]) -> Document:
        rows = {first: self.rows[entity] for (first, _), entity in links.items()}
        counts["entities left out that start at the same token as another"] += len(links) - len(rows)
        return _WithEntities(**vars(document), rows=rows)


@dataclass
class _WithEntities(Document):
    rows: dict[int, int]  # of the table, by token

    def row(self, tokenizer: UnterTokenizer, start: int, end: int) -> ModelInput:
        entities = [self.rows.get(token, UNLINKED) for token in range(start, end)]
        return super().row(tokenizer, start, end) | {"entity_ids": [UNLINKED, *entities, UNLINKED]}
