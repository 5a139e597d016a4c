"""The corpus's sentences, each found through one of its links."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from modeling_unter import UnterTokenizer
from modeling_unter.corpus.store import Corpus
from modeling_unter.model.targets import TokenSpan
from modeling_unter.text.documents import encode_documents
from modeling_unter.text.sentences import sentence_starts


class Sentence(NamedTuple):
    ids: list[int]  # without special tokens
    mentions: dict[TokenSpan, int]  # the entity of each
    asked: TokenSpan  # the link that it was found through


class Sentences:
    """Links are numbered through the whole corpus, and `entities` holds the entity of each."""

    def __init__(self, corpus: Corpus, tokenizer: UnterTokenizer) -> None:
        self.paragraphs, self.tokenizer = corpus.paragraphs, tokenizer
        column = corpus.paragraphs["link_entity"]
        self.entities = pc.list_flatten(column).to_numpy()
        self.starts, self.ends = (pc.list_flatten(self.paragraphs[n]).to_numpy() for n in ("link_start", "link_end"))
        self.firsts = np.append(0, pc.list_value_length(column).to_numpy().cumsum())

    def around(self, links: Sequence[int], room: int, counts: Counter[str]) -> Iterator[Sentence]:
        """The sentence of each link, or the `room` tokens of it around the link."""
        for link in links:
            row = int(self.firsts.searchsorted(link, side="right")) - 1
            text, own = self.paragraphs["text"][row].as_py(), range(self.firsts[row], self.firsts[row + 1])
            spans = {other: (int(self.starts[other]), int(self.ends[other])) for other in own}
            borders = [*sentence_starts(text, spans.values()), len(text)]
            start, end = borders[bisect_right(borders, spans[link][0]) - 1 :][:2]
            (document,) = encode_documents(self.tokenizer, [text[start:end]])
            located = {
                other: tokens
                for other, (a, b) in spans.items()
                if start <= a < end and (tokens := document.offsets.locate(a - start, b - start))
            }
            if link not in located or located[link][1] - located[link][0] >= room:
                counts["links left out that fit no window or cover no token"] += 1
                continue
            counts["sentences cut"] += len(document.ids) > room
            first = max(0, min((sum(located[link]) + 2 - room) // 2, len(document.ids) - room))
            kept = {
                other: (a - first, b - first) for other, (a, b) in located.items() if first <= a <= b < first + room
            }
            counts["links in the cut parts of sentences"] += len(located) - len(kept)
            mentions = {tokens: int(self.entities[other]) for other, tokens in kept.items()}
            yield Sentence(document.ids[first : first + room], mentions, kept[link])
