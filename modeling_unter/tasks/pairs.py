"""Which pairs of a text's spans are worth asking about, going by what the training data showed."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..data.labels import labels_of
from ..data.records import Record, Span
from ..model.relation_types import RelationTypes
from ..model.targets import TokenSpan
from ..model.tokenization import UnterTokenizer
from ..text.passages import sentence_borders
from ..text.sentences import sentence_starts
from ..text.windows import Document, Item, ModelInput, close_pairs, span_rows

_STRAY_CROSSINGS = 0.05  # up to this share, relations that seem to cross a sentence are taken for the splitter's slips


def characters(spans: Iterable[Span]) -> list[tuple[int, int]]:
    return [(span["start"], span["end"]) for span in spans]


def record_relations(records: Iterable[Record], config: Any) -> None:
    """Add to a config whether the records' relations cross sentences, and which types of spans each joins."""
    seen = defaultdict(set, {name: {*map(tuple, pairs)} for name, pairs in (config.relation_types or {}).items()})
    types, crossings = set(config.span_types or ()), []
    for record in records:
        spans = record.get("spans", [])
        types.update(label for span in spans for label in labels_of(span))
        related = [r for r in record.get("relations", ()) if set(labels_of(r)) - {config.negative_label}]
        starts = sentence_starts(record["text"], characters(spans)) if related else []
        for relation in related:
            ends = spans[relation["head"]], spans[relation["tail"]]
            crossings.append(len({bisect_right(starts, span["start"]) for span in ends}) > 1)
            heads, tails = (list[str | None](labels_of(span)) or [None] for span in ends)
            for label in labels_of(relation):
                seen[label].update((head, tail) for head in heads for tail in tails)
    crosses = config.within == "window" or sum(crossings) > _STRAY_CROSSINGS * len(crossings)
    config.within, config.span_types = "window" if crosses else "sentence", sorted(types)
    config.relation_types = {name: sorted(map(list, pairs), key=str) for name, pairs in sorted(seen.items())}


def undecided_pairs(record: Record) -> Callable[[int, int], bool]:
    """Return a test for the unlisted pairs that may still have a relation.

    Where spans name their `entity`, as in DocRED, a relation is listed for one pair of mentions and may hold for the
    others too. Those are neither negatives nor errors.
    """
    entities = [span.get("entity") for span in record.get("spans", ())]
    listed = {(relation["head"], relation["tail"]) for relation in record.get("relations", ())}
    related = {(entities[head], entities[tail]) for head, tail in listed}

    def undecided(head: int, tail: int) -> bool:
        pair = (entities[head], entities[tail])
        return None not in pair and pair in related and (head, tail) not in listed

    return undecided


class PairRule:
    """A model's `within` and `relation_types`, or a call's overrides of them."""

    def __init__(self, config: Any, within: str | None = None, any_types: bool = False) -> None:
        stored = vars(config)  # one that a folder of release 0.1.0 built from its own code lacks these
        self.by_sentence = (within or stored.get("within")) == "sentence"
        self.types = RelationTypes(None if any_types else stored.get("relation_types"), stored.get("span_types") or ())

    def relations(self, spans: Sequence[Span], pair: Item) -> frozenset[str] | None:
        """Those that may join a pair; None for any."""
        return self.types.between(*(tuple(labels_of(spans[index])) for index in pair))

    def borders(self, document: Document, spans: Sequence[Span], joined: Iterable[Item] = ()) -> list[int]:
        """The tokens that cut a document into the stretches that pairs stay within. `joined` pairs are never parted."""
        if not self.by_sentence:
            return [0, len(document.ids)]
        covers = [(min(spans[i]["start"] for i in pair), max(spans[i]["end"] for i in pair)) for pair in joined]
        return sentence_borders(document, characters(spans) + covers)

    def pairs(
        self,
        spans: Sequence[Span],
        located: list[TokenSpan | None],
        borders: list[int],
        room: int,
        counts: Counter[str],
    ) -> list[Item]:
        """The pairs to ask about. `counts` gets the others, by reason."""
        stretches = defaultdict(list)
        for index, span in enumerate(located):
            stretches[bisect_right(borders, span[0]) if span else -1].append(index)
        close = [
            (members[head], members[tail])
            for members in stretches.values()
            for head, tail in close_pairs([located[index] for index in members], room)
        ]
        chosen: list[Item] = [pair for pair in close if self.relations(spans, pair) != frozenset()]
        apart = sum(len(own) * (len(spans) - len(own)) for own in stretches.values()) if self.by_sentence else 0
        counts["pairs passed over that cross a sentence, unlike training's relations (see --within)"] += apart
        counts["pairs passed over whose types no relation joined in training (see --any_types)"] += len(close) - len(
            chosen
        )
        counts[TOO_FAR] += len(spans) * (len(spans) - 1) - apart - len(close)
        return chosen


Located = Sequence[TokenSpan | None]  # each span's tokens, if it has any
PairRows = list[tuple[ModelInput, list[Item]]]  # each row with its pairs

TOO_FAR = "pairs not scored, being further apart than a window or without a token"


def pair_rows(
    tokenizer: UnterTokenizer,
    document: Document,
    located: Located,
    pairs: Iterable[Item],
    borders: list[int],
    room: int,
) -> PairRows:
    """As `span_rows`, but each pair sees only the stretch between `borders` that it starts in."""
    by_stretch = defaultdict(list)
    for pair in pairs:
        if all(ends := [located[index] for index in pair]):
            by_stretch[bisect_right(borders, min(span[0] for span in ends if span))].append(pair)
    return [
        row
        for after, own in sorted(by_stretch.items())
        for row in span_rows(tokenizer, document, located, own, room, range(borders[after - 1], borders[after]))
    ]
