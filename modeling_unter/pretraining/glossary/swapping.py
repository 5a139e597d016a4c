"""Putting the glossary's names and aliases into sentences, in the place of another name of the same type.

Most entries occur in no document. This teaches them all the same, and it makes the encoder read a mention's context, by
which it later finds names that the glossary lacks.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from .sentence import Characters, Mention, Sentence

_SHORT = 60  # characters. A longer sentence costs more, and is drawn less.


class Entry(NamedTuple):
    name: str
    entity: int
    labels: list[int]
    kind: int


def swapped(
    sentences: Sequence[Sentence], entries: Sequence[Entry], count: int, rng: np.random.Generator
) -> Iterator[Sentence]:
    """`count` new sentences, in which each entry has one turn before any has a second."""
    places = defaultdict(list)
    for sentence in sentences:
        for mention in sentence.mentions:
            if not sentence.held_out and mention.page >= 0:  # one that the glossary vouches for
                places[mention.kind].append((sentence, mention))
    uses = Counter(mention.page for own in places.values() for _, mention in own)
    odds = {
        kind: np.cumsum([uses[mention.page] ** -0.5 / max(len(sentence.text), _SHORT) for sentence, mention in own])
        for kind, own in places.items()
    }
    usable = [entries[index] for index in rng.permutation(len(entries)) if entries[index].kind in places]
    for entry in islice(cycle(usable), count):
        sentence, old = places[entry.kind][odds[entry.kind].searchsorted(rng.random() * odds[entry.kind][-1])]
        yield _swap(sentence, old, entry)


def _swap(sentence: Sentence, old: Mention, entry: Entry) -> Sentence:
    """The sentence's facts no longer hold, and are left out."""
    in_lower_case = sentence.text[old.start : old.end].islower() and " " in entry.name and entry.name[1].islower()
    name = entry.name.lower() if in_lower_case else entry.name
    shift = len(name) - (old.end - old.start)

    def moved(spans: Sequence[Characters]) -> list[Characters]:
        whole = (span for span in spans if not any(old.start < side < old.end for side in span))
        return [(start + shift * (start >= old.end), end + shift * (end >= old.end)) for start, end in whole]

    rest = [mention for mention in sentence.mentions if mention not in sentence.overlapping(old.start, old.end)]
    mentions = [m._replace(start=a, end=b) for m, (a, b) in zip(rest, moved([m[:2] for m in rest]), strict=True)]
    mentions.append(Mention(old.start, old.start + len(name), entry.entity, entry.labels, entry.kind))
    text = sentence.text[: old.start] + name + sentence.text[old.end :]
    return Sentence(text, False, mentions, [], moved(sentence.unsure), moved(sentence.others))
