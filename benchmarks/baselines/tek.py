"""TEK (Joshi et al. 2020): the pages of the linked entities follow the text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from modeling_unter import UnterForSpanClassification, UnterTokenizer
from modeling_unter.corpus.store import Corpus
from modeling_unter.model.backbones import max_text_length
from modeling_unter.text.documents import Document, ModelInput, encode_documents

from .arm import Links, LookingArm
from .linker import Linker

Pages = dict[int, list[int]]  # tokens, by entity


def read_pages(corpus: Corpus, entities: Sequence[int], tokenizer: UnterTokenizer) -> Pages:
    documents = encode_documents(tokenizer, [corpus.entities["text"][entity].as_py() for entity in entities])
    return {entity: document.ids for entity, document in zip(entities, documents, strict=True) if document.ids}


class Tek(LookingArm):
    def __init__(self, encoder: str, linker: Linker, pages: Pages, page_tokens: int) -> None:
        super().__init__(encoder, linker)
        self.pages, self.page_tokens, self.longest_row = pages, page_tokens, 0

    def equip(self, model: UnterForSpanClassification) -> None:
        self.longest_row = max_text_length(model.config.encoder_config)

    def knows(self, entity: int) -> bool:
        return entity in self.pages

    def enrich(self, document: Document, links: Links, counts: Counter[str]) -> Document:
        return _WithPages(**vars(document), arm=self, links=links, counts=counts)


@dataclass
class _WithPages(Document):
    arm: Tek
    links: Links
    counts: Counter[str]

    def row(self, tokenizer: UnterTokenizer, start: int, end: int) -> ModelInput:
        """The pages are the second segment, and each ends with a separator."""
        text, added = super().row(tokenizer, start, end)["input_ids"], []
        entities = dict.fromkeys(entity for (first, _), entity in self.links.items() if start <= first < end)
        for entity in entities:
            page = self.arm.pages[entity]
            room = min(self.arm.page_tokens, (self.arm.longest_row - len(text)) // len(entities) - 1)
            self.counts["pages cut" if room > 0 else "pages left out of a full row"] += len(page) > room
            added += [*page[:room], tokenizer.sep_token_id] if room > 0 else []
        return {"input_ids": text + added, "token_type_ids": [0] * len(text) + [1] * len(added)}
