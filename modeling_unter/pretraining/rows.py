"""Cutting sequences from the token stream, choosing their knowledge and masking them.

A row is a function of the seed and its number alone. Any process can therefore build any row, and a resumed run
needs no data state. Markers count towards a row's length and text fills the rest, so rows need no padding.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..model.configuration import UnterConfig
from ..model.targets import IGNORE, Fact, Page, Row, fact_anchor
from ..model.tokenization import UnterTokenizer
from .settings import PretrainingSettings
from .token_cache import Stream, TokenizedCorpus

_ROW, _EPOCH = 0, 1  # keep the random streams apart
_FACT_DRAWS = 32
_MASK64 = 2**64 - 1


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


@dataclass
class _Item:
    """A page or a fact that a row could take. Positions are the stream's."""

    key: tuple[Any, ...]  # items with the same key share their markers
    markers: int
    last: int
    values: list[int]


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
        self.cls, self.sep, self.mask = tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.mask_token_id
        self.words = np.setdiff1d(np.arange(len(tokenizer)), [*tokenizer._reserved_ids(), tokenizer.unk_token_id or 0])
        self.fact_share = settings.fact_share if len(stream.facts) else 0.0
        counts = stream.relation_counts
        self.relation_starts = np.cumsum(counts) - counts
        self.relation_odds = np.cumsum(np.where(counts > 0, counts ** (1 - settings.relation_balance), 0))

    def row(self, number: int, length: int, tally: Counter[str]) -> Row:
        """Row `number` of the run, of `length` slots. `tally` counts the knowledge that found no room in it."""
        rng = np.random.default_rng([self.settings.seed, _ROW, length, number])
        room, focused = length - 2, int(number * self.fact_share)
        focus = self._draw_fact(rng, room) if int((number + 1) * self.fact_share) > focused else None
        if focus is None:
            start = self._window_start(number - focused, room)
        else:
            _, head_last, _, tail_last, _, _, sentence = self.stream.facts[focus].tolist()
            start = max(sentence, max(head_last, tail_last) + 5 - room)
        pages, facts, markers = self._choose_knowledge(rng, start, room, focus, tally)

        text = self.stream.tokens[start : start + room - markers]
        input_ids = np.concatenate([[self.cls], text, [self.sep]]).astype(np.int64)
        shift = 1 - start
        row = Row(input_ids, self._mask(rng, input_ids))
        row.pages = [Page((first + shift, last + shift), self.corpus.pages[entity]) for first, last, entity in pages]
        for head_first, head_last, tail_first, tail_last, relation, entity, _ in facts:
            head, tail = (head_first + shift, head_last + shift), (tail_first + shift, tail_last + shift)
            row.facts.append(Fact(head, tail, self.corpus.relations[relation], self.corpus.names[entity]))
        if self.settings.argument_mask_probability:
            for first, last in sorted({span for fact in row.facts for span in (fact.head, fact.tail)}):
                if rng.random() < self.settings.argument_mask_probability:
                    input_ids[first : last + 1] = self.mask
        return row

    def _window_start(self, number: int, room: int) -> int:
        """An epoch visits every window once. Their borders move between epochs, as markers displace a window's end."""
        last_start = max(0, len(self.stream.tokens) - room // 2)
        count = last_start // room + 2
        epoch, index = divmod(number, count)
        key, phase = np.random.default_rng([self.settings.seed, _EPOCH, epoch]).integers([2**62, room]).tolist()
        return min(max(0, shuffled_index(index, count, key) * room - phase), last_start)

    def _draw_fact(self, rng: np.random.Generator, room: int) -> int | None:
        """A fact whose arguments and markers fit one row."""
        for _ in range(_FACT_DRAWS):
            relation = np.searchsorted(self.relation_odds, rng.random() * self.relation_odds[-1], side="right")
            place = self.relation_starts[relation] + rng.integers(self.stream.relation_counts[relation])
            fact = int(self.stream.facts_by_relation[place])
            if self.stream.facts[fact, :4].max() - self.stream.fact_starts[fact] + 5 <= room:
                return fact
        return None

    def _choose_knowledge(
        self, rng: np.random.Generator, start: int, room: int, focus: int | None, tally: Counter[str]
    ) -> tuple[list[list[int]], list[list[int]], int]:
        """The pages and facts of a window, and their number of markers. Facts, being scarce, get room first."""
        levitated = self.config.span_representation == "markers"
        facts, pages = [], []
        if self.config.knowledge in ("both", "facts"):
            low, high = np.searchsorted(self.stream.fact_starts, [start, start + room]).tolist()
            for index in sorted((low + rng.permutation(high - low)).tolist(), key=lambda index: index != focus):
                values = self.stream.facts[index].tolist()
                anchor = fact_anchor(self.config, (values[0], values[1]), (values[2], values[3]))
                facts.append(_Item(("fact", *anchor), levitated * len(anchor), max(values[:4]), values))
        if self.config.knowledge in ("both", "pages"):
            low, high = np.searchsorted(self.stream.link_starts, [start, start + room]).tolist()
            for values in self.stream.links[low + rng.permutation(high - low)].tolist():
                if len(self.corpus.pages[values[2]]):
                    pages.append(_Item(("page", *values[:2]), levitated * 2, values[1], values))

        chosen: dict[str, list[list[int]]] = {"facts": [], "pages": []}
        marked, markers, last = set(), 0, start
        for kind, items, limit in (("facts", facts, None), ("pages", pages, self.settings.max_pages)):
            for item in items:
                needed = markers + (0 if item.key in marked else item.markers)
                if len(chosen[kind]) != limit and max(last, item.last) - start + 1 + needed <= room:
                    chosen[kind].append(item.values)
                    marked.add(item.key)
                    markers, last = needed, max(last, item.last)
            tally[kind] += len(chosen[kind])
            tally[f"{kind}_passed_over"] += len(items) - len(chosen[kind])
        return chosen["pages"], chosen["facts"], markers

    def _mask(self, rng: np.random.Generator, input_ids: NDArray[Any]) -> NDArray[Any]:
        """Mask in place, 80/10/10, and return the labels."""
        maskable = np.flatnonzero((input_ids != self.sep) & (input_ids != self.cls))
        count = int(len(maskable) * self.settings.mlm_probability + rng.random())
        chosen, fates = rng.permutation(maskable)[:count], rng.random(count)
        labels = np.full_like(input_ids, IGNORE)
        labels[chosen] = input_ids[chosen]
        input_ids[chosen[fates < 0.8]] = self.mask
        replaced = chosen[fates >= 0.9]
        input_ids[replaced] = self.words[rng.integers(len(self.words), size=len(replaced))]
        return labels
