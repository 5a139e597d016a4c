"""Sentences, by the rules of `sentencex`."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import product

from sentencex import get_sentence_boundaries

Placed = tuple[int, int]  # a mention, with its start first


def sentence_starts(text: str, unbroken: Iterable[tuple[int, int]] = ()) -> list[int]:
    """The offset at which each sentence starts, the first being 0. None starts inside an `unbroken` span.

    The rules for English are used for every text: they know the stops of other scripts, but not other abbreviations.
    """
    inside = {offset for start, end in unbroken for offset in range(start + 1, end)}
    found = (sentence["start_index"] for sentence in get_sentence_boundaries("en", text) if sentence["text"].strip())
    return [0, *(start for start in list(found)[1:] if start not in inside)]


def closest_pair(
    heads: Sequence[Placed], tails: Sequence[Placed], starts: Sequence[int]
) -> tuple[Placed, Placed] | None:
    """The nearest two mentions, within one sentence if any are. `starts` are the sentences', in the same unit."""

    def distance(pair: tuple[Placed, Placed]) -> tuple[bool, int]:
        head, tail = pair[0][0], pair[1][0]
        return bisect_right(starts, head) != bisect_right(starts, tail), abs(head - tail)

    return min((pair for pair in product(heads, tails) if pair[0] != pair[1]), key=distance, default=None)
