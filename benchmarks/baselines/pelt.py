"""PELT (Ye et al. 2022): an entity's embedding, in brackets, follows its mention as if it were a word."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from modeling_unter import UnterForPretraining, UnterForSpanClassification, UnterTokenizer
from modeling_unter.data.records import Span
from modeling_unter.model.targets import TokenSpan
from modeling_unter.text.documents import Document

from .arm import Links, LookingArm
from .linker import Linker
from .masked_lm import ROOM, states_at
from .sentences import Sentences


@torch.no_grad()
def embed_entities(
    model: UnterForPretraining,
    sentences: Sentences,
    entities: Sequence[int],
    most: int,
    bf16: bool,
    counts: Counter[str],
) -> dict[str, Tensor]:
    """For each entity that the corpus mentions, the mean of the head's outputs where one mask stands for a mention."""
    tokenizer, links, seen = sentences.tokenizer, [], Counter[int]()
    for link in np.random.default_rng(0).permutation(np.flatnonzero(np.isin(sentences.entities, entities))):
        seen[entity := sentences.entities[link]] += 1
        if seen[entity] <= most:
            links.append(link)
    counts["mentions passed over"] += seen.total() - len(links)
    texts, places, owners = [], [], []
    for ids, mentions, (first, last) in sentences.around(links, ROOM, counts):
        texts.append(
            [tokenizer.cls_token_id, *ids[:first], tokenizer.mask_token_id, *ids[last + 1 :], tokenizer.sep_token_id]
        )
        places.append([first + 1])
        owners.append(mentions[first, last])
    known, rows, sizes = torch.tensor(owners, dtype=torch.long).unique(return_inverse=True, return_counts=True)
    counts.update({"mentions read": len(texts), "entities without a mention": len(entities) - len(known)})
    sums = torch.zeros(len(known), model.get_input_embeddings().embedding_dim)
    if texts:
        sums.index_add_(0, rows, model.mlm_head(states_at(model, texts, places, bf16)))
    return {"entities": known, "vectors": sums / sizes[:, None]}


class Pelt(LookingArm):
    """Row `n` of the table has the token id `-1 - n`. Its length is `norm` times that of a mean word's embedding."""

    def __init__(
        self, encoder: str, linker: Linker, tokenizer: UnterTokenizer, table: dict[str, Tensor], norm: float
    ) -> None:
        super().__init__(encoder, linker)
        self.ids = {entity: -1 - row for row, entity in enumerate(table["entities"].tolist())}
        self.vectors = norm * F.normalize(table["vectors"])
        self.brackets = tokenizer.convert_tokens_to_ids(["(", ")"])

    def equip(self, model: UnterForSpanClassification) -> None:
        words = model.get_input_embeddings()
        vectors = self.vectors * words.weight.detach().norm(dim=1).mean()

        def embed(_: Any, args: Any, batch: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
            ids = batch.pop("input_ids")
            embedded = words(ids.clamp(min=0)).index_put((ids < 0,), vectors[-1 - ids[ids < 0]])
            return args, batch | {"inputs_embeds": embedded}

        model.register_forward_pre_hook(embed, with_kwargs=True)

    def knows(self, entity: int) -> bool:
        return entity in self.ids

    def enrich(self, document: Document, links: Links, counts: Counter[str]) -> Document:
        ids, after = list(document.ids), sorted((last, entity) for (_, last), entity in links.items())
        for last, entity in reversed(after):
            ids[last + 1 : last + 1] = [self.brackets[0], self.ids[entity], self.brackets[1]]
        return _WithEmbeddings(document.text, ids, document.offsets, [last for last, _ in after])


@dataclass
class _WithEmbeddings(Document):
    """`offsets` are those of the text without the insertions."""

    after: list[int]  # the tokens that an insertion follows

    def locate(self, spans: Sequence[Span]) -> list[TokenSpan | None]:
        return [span and (self._moved(span[0]), self._moved(span[1])) for span in super().locate(spans)]

    def _moved(self, token: int) -> int:
        return token + 3 * sum(last < token for last in self.after)
