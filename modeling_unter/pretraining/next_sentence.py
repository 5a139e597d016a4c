"""Rows of two texts, for BERT's next-sentence prediction: half of the second texts follow the first."""

from typing import Any

import numpy as np

from ..model.targets import MaskedText, TokenSpan
from .streams import Stream


def sentence_end(stream: Stream, after: int, most: int) -> int:
    """The last end of a sentence beyond the token `after` and up to `most`; `most` itself if there is none."""
    starts = stream.sentence_starts
    found = int(starts[max(0, int(starts.searchsorted(most, side="right")) - 1)])
    return found if after < found <= most else most


def second_text(rng: np.random.Generator, stream: Stream, end: int, separator: int) -> tuple[bool, int]:
    """Whether the second text follows one that ends at `end`, and its first token.

    Nothing follows the end of a document. After half a sentence, the other text starts at any token too.
    """
    starts = stream.sentence_starts
    if rng.random() < 0.5 and end < len(stream.tokens) and separator not in stream.tokens[end - 1 : end + 1]:
        return True, end
    whole = end >= len(stream.tokens) or end in starts[starts.searchsorted(end) :][:1]
    other = int(starts[rng.integers(len(starts))] if whole else rng.integers(len(stream.tokens)))
    return other == end, other


def joined(first: MaskedText, second: MaskedText, follows: bool) -> MaskedText:
    """`[CLS] first [SEP] second [SEP]`, with the knowledge of both."""

    def moved(span: TokenSpan) -> Any:
        return tuple(token + len(first.input_ids) - 1 for token in span)

    return MaskedText(
        np.concatenate([first.input_ids, second.input_ids[1:]]),
        np.concatenate([first.labels, second.labels[1:]]),
        first.pages + [page._replace(span=moved(page.span)) for page in second.pages],
        first.facts + [fact._replace(head=moved(fact.head), tail=moved(fact.tail)) for fact in second.facts],
        second_start=len(first.input_ids),
        follows=follows,
    )
