"""What an arm may change: the rows that the product cuts from a text, and what the model does with them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from modeling_unter import UnterForSpanClassification
from modeling_unter.data.records import Record
from modeling_unter.model.targets import TokenSpan
from modeling_unter.text.documents import Document
from modeling_unter.text.windows import Cutter

from .linker import UNLINKED, Linker

MENTIONS, LINKED, KNOWN = "mentions", "mentions linked", "mentions linked to an entity that the arm knows"

Links = dict[TokenSpan, int]  # the entity of each mention


class Arm:
    """An encoder that looks nothing up."""

    def __init__(self, encoder: str) -> None:
        self.encoder = encoder

    def equip(self, model: UnterForSpanClassification) -> None:
        """Add the arm's own parts to a new model."""

    def cutter(self, plain: Cutter, counts: Counter[str]) -> Cutter:
        return plain


class LookingArm(Arm):
    """An arm that links each marked mention, and adds what it knows of the entity."""

    def __init__(self, encoder: str, linker: Linker) -> None:
        super().__init__(encoder)
        self.linker = linker

    def knows(self, entity: int) -> bool:
        raise NotImplementedError

    def enrich(self, document: Document, links: Links, counts: Counter[str]) -> Document:
        raise NotImplementedError

    def cutter(self, plain: Cutter, counts: Counter[str]) -> Cutter:
        return _LinkingCutter(**vars(plain), arm=self, counts=counts)


@dataclass(frozen=True)
class _LinkingCutter(Cutter):
    arm: LookingArm = field(kw_only=True)
    counts: Counter[str] = field(kw_only=True)

    def documents(self, records: Sequence[Record]) -> Iterator[tuple[Record, Document]]:
        for record, document in super().documents(records):
            found = zip(document.locate(record["spans"]), self.arm.linker.entities(record), strict=True)
            linked = [(tokens, entity) for tokens, entity in found if tokens and entity != UNLINKED]
            known = [(tokens, entity) for tokens, entity in linked if self.arm.knows(entity)]
            self.counts.update({MENTIONS: len(record["spans"]), LINKED: len(linked), KNOWN: len(known)})
            yield record, self.arm.enrich(document, dict(known), self.counts)
