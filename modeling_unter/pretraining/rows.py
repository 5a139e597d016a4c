"""Cutting sequences from the token stream, choosing their knowledge and masking them.

A row is a function of the seed and its number alone. Any process can therefore build any row, and a resumed run
needs no data state. Markers count towards a row's length and text fills the rest, so rows need no padding
unless they are single sentences.
"""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ..model.configuration import UnterConfig
from ..model.targets import Fact, MaskedText, Page, Targets, fact_anchor, make_batch
from ..model.tokenization import UnterTokenizer
from .masking import Masker
from .next_sentence import joined, second_text, sentence_end
from .settings import PretrainingSettings
from .streams import StoredFact, Stream
from .token_cache import TokenizedCorpus

_ROW, _EPOCH = 0, 1  # keep the random streams apart
_FACT_DRAWS = 32
_PAIR_MARKERS = 4
_MASK64 = 2**64 - 1

StoredLink = list[int]  # a row of `Stream.links`: first token, last token, entity


def shuffled_index(index: int, count: int, key: int) -> int:
    """Where a permutation of range(count), chosen by `key`, sends `index`. A Feistel network, so it needs no memory."""
    half = max(1, ((count - 1).bit_length() + 1) // 2)
    while True:
        left, right = index >> half, index & ((1 << half) - 1)
        for turn in range(4):
            mixed = ((right + key + turn * 0x632BE59BD9B4E019) * 0x9E3779B97F4A7C15) & _MASK64
            mixed = ((mixed ^ (mixed >> 29)) * 0xBF58476D1CE4E5B9) & _MASK64
            left, right = right, left ^ (mixed >> (64 - half))
        index = (left << half) | right
        if index < count:
            return index


class RowSampler:
    def __init__(
        self,
        corpus: TokenizedCorpus,
        stream: Stream,
        tokenizer: UnterTokenizer,
        config: UnterConfig,
        settings: PretrainingSettings,
    ) -> None:
        self.corpus, self.stream, self.config, self.settings = corpus, stream, config, settings
        self.masker = Masker(tokenizer, settings.mlm_probability, settings.argument_mask_probability)
        self.fact_share = settings.fact_share if len(stream.facts) else 0.0
        counts = stream.relation_counts
        self.relation_starts = np.cumsum(counts) - counts
        self.relation_odds = np.cumsum(np.where(counts > 0, counts ** (1 - settings.relation_balance), 0))

    def batch(
        self, numbers: range, length: int, tally: Counter[str], rng: np.random.Generator
    ) -> tuple[Tensor, Targets]:
        return make_batch(self.config, [self.row(number, length, tally) for number in numbers])

    def row(self, number: int, length: int, tally: Counter[str]) -> MaskedText:
        """Row `number` of the run, of `length` slots. `tally` counts the knowledge that found no room in it."""
        rng = np.random.default_rng([self.settings.seed, _ROW, length, number])
        paired = self.settings.next_sentence_weight > 0
        room, focused = (length - 3) * 2 // 3 if paired else length - 2, int(number * self.fact_share)
        focus = self._draw_fact(rng, room) if int((number + 1) * self.fact_share) > focused else None
        if focus is None:
            start = self._window_start(number - focused, room)
        else:
            start = max(focus.sentence_start, focus.last + 1 + _PAIR_MARKERS - room)
        row, markers = self._text(rng, start, room, tally, focus, whole_sentences=paired)
        if not paired:
            return row
        follows, second_start = second_text(rng, self.stream, start + len(row.input_ids) - 2, self.masker.sep)
        return joined(row, self._text(rng, second_start, length - len(row.input_ids) - markers - 1, tally)[0], follows)

    def _text(
        self,
        rng: np.random.Generator,
        start: int,
        room: int,
        tally: Counter[str],
        focus: StoredFact | None = None,
        whole_sentences: bool = False,
    ) -> tuple[MaskedText, int]:
        """The text from `start` that fits `room` along with the markers of its knowledge, and how many those are."""
        facts, links = self._knowledge_near(rng, start, room, focus)
        end = start + room
        if focus and self.settings.fact_sentences:
            end, facts = focus.sentence_end, [focus]
            links = [link for link in links if link[0] in (focus.head_first, focus.tail_first)]
        elif whole_sentences:
            end = sentence_end(self.stream, focus.last if focus else start, end - _PAIR_MARKERS)
            facts, links = [f for f in facts if f.last < end], [link for link in links if link[1] < end]
        facts, links, markers = self._fit(facts, links, start, room, tally, end - 1 if whole_sentences else start)

        row, shift = self.masker.text(rng, self.stream.tokens[start : min(end, start + room - markers)]), 1 - start
        row.pages = [Page((first + shift, last + shift), self.corpus.pages[entity]) for first, last, entity in links]
        row.facts = [
            Fact(*fact.spans(shift), self.corpus.relations[fact.relation], self.corpus.names[fact.tail_entity])
            for fact in facts
        ]
        self.masker.hide_arguments(rng, row, (span for fact in row.facts for span in (fact.head, fact.tail)))
        return row, markers

    def _window_start(self, number: int, room: int) -> int:
        """An epoch visits every window once. Their borders move between epochs, as markers displace a window's end."""
        last_start = max(0, len(self.stream.tokens) - room // 2)
        count = last_start // room + 2
        epoch, index = divmod(number, count)
        key, phase = np.random.default_rng([self.settings.seed, _EPOCH, epoch]).integers([2**62, room]).tolist()
        return min(max(0, shuffled_index(index, count, key) * room - phase), last_start)

    def _draw_fact(self, rng: np.random.Generator, room: int) -> StoredFact | None:
        """A fact whose arguments and markers fit one row."""
        for _ in range(_FACT_DRAWS):
            relation = np.searchsorted(self.relation_odds, rng.random() * self.relation_odds[-1], side="right")
            place = self.relation_starts[relation] + rng.integers(self.stream.relation_counts[relation])
            fact = StoredFact(*self.stream.facts[self.stream.facts_by_relation[place]].tolist())
            fits = fact.last + 1 - min(fact.head_first, fact.tail_first) + _PAIR_MARKERS <= room
            if fits and (fact.last < fact.sentence_end or not self.settings.fact_sentences):
                return fact
        return None

    def _knowledge_near(
        self, rng: np.random.Generator, start: int, room: int, focus: StoredFact | None
    ) -> tuple[list[StoredFact], list[StoredLink]]:
        """The facts, and the links with a page, that start in a window. The order is random, but for `focus`."""

        def shuffled(rows: NDArray[Any], starts: NDArray[Any]) -> list[Any]:
            low, high = np.searchsorted(starts, [start, start + room]).tolist()
            return list(rows[low + rng.permutation(high - low)].tolist())

        facts = [StoredFact(*values) for values in shuffled(self.stream.facts, self.stream.fact_starts)]
        links = [
            link for link in shuffled(self.stream.links, self.stream.link_starts) if len(self.corpus.pages[link[2]])
        ]
        return sorted(facts, key=lambda fact: fact != focus), links

    def _fit(
        self, facts: list[StoredFact], links: list[StoredLink], start: int, room: int, tally: Counter[str], last: int
    ) -> tuple[list[StoredFact], list[StoredLink], int]:
        """Those that fit beside the text up to `last`, and how many markers they take. Facts go first."""
        anchors = [fact_anchor(self.config, *fact.spans()) for fact in facts]
        offers: dict[str, tuple[list[Any], int | None]] = {
            "facts": ([(fact, anchor, fact.last) for fact, anchor in zip(facts, anchors, strict=True)], None),
            "pages": ([(link, (link[0], link[1]), link[1]) for link in links], self.settings.max_pages),
        }
        chosen: dict[str, list[Any]] = {kind: [] for kind in offers}
        markers = 0
        for kind, (items, limit) in offers.items():
            if self.config.knowledge not in ("both", kind):
                continue
            marked: set[tuple[int, ...]] = set()  # items on the same tokens share their markers
            for item, anchor, item_last in items:
                is_new = anchor not in marked and self.config.span_representation == "markers"
                needed = markers + is_new * len(anchor)
                if len(chosen[kind]) != limit and max(last, item_last) + 1 - start + needed <= room:
                    chosen[kind].append(item)
                    marked.add(anchor)
                    markers, last = needed, max(last, item_last)
            tally[kind] += len(chosen[kind])
            tally[f"{kind}_passed_over"] += len(items) - len(chosen[kind])
        return chosen["facts"], chosen["pages"], markers
