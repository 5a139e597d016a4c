"""How the two spans of a pair lie among a text's entities, as features for the head that labels the pair.

Markers see the text and not one another, so they cannot tell which of three amounts goes with which of three years, or
that a nearer company stands between. A few hundred sentences are enough to learn that from counts.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

UNTYPED = -1  # the code of a pair whose spans' types are not known

_GAPS = (0, 1, 2, 3, 5, 9, 17, 33)  # tokens between the spans, from which each bucket starts; below 0 they overlap
_LIST_GAP = 3  # tokens between two members of a list, at most
_BETWEEN, _RIVALS, _MATCHES = 5, 3, 6  # the values of each part of a code
_SCALE = 8.0  # Adam moves every weight alike, and these few stand against thousands of states

LAYOUT_SIZE = 2 * (1 + len(_GAPS) + _BETWEEN + _RIVALS**2) + _MATCHES + 1


class Neighbours:
    """A text's entities as (first token, last token, type or None). Close ones of one type make a list."""

    def __init__(self, entities: Sequence[tuple[int, int, Hashable]]) -> None:
        self.entities = entities
        self.order = sorted(range(len(entities)), key=lambda index: entities[index][:2])
        self.lists: dict[int, list[int]] = {}  # for each entity, the members of its list
        self.places: dict[int, int] = {}  # and its place among all, in the order of the text
        self.starts: dict[Hashable, list[int]] = defaultdict(list)  # for each type, the places where its lists start
        members: list[int] = []
        for place, index in enumerate(self.order):
            first, _, kind = entities[index]
            if not (
                members and entities[members[-1]][2] == kind and 0 < first - entities[members[-1]][1] <= _LIST_GAP + 1
            ):
                members = []
                self.starts[kind].append(place)
            members.append(index)
            self.lists[index], self.places[index] = members, place

    def code(self, head: int, tail: int) -> int:
        """One number for the entities between the two, the other lists of their types there, and their own lists."""
        kinds = [self.entities[index][2] for index in (head, tail)]
        if None in kinds:
            return UNTYPED
        left, right = sorted((head, tail), key=self.places.__getitem__)
        code = min(max(self.places[right] - self.places[left] - 1, 0), _BETWEEN - 1)
        after, before = self.places[self.lists[left][0]], self.places[self.lists[right][0]]
        for kind in kinds:
            rivals = bisect_left(self.starts[kind], before) - bisect_right(self.starts[kind], after)
            code = code * _RIVALS + min(max(rivals, 0), _RIVALS - 1)
        return code * _MATCHES + self._match(head, tail)

    def _match(self, head: int, tail: int) -> int:
        """0 to 3: which of the two is in a list. Of two lists of one length, 4: at the same place; 5: at another."""
        heads, tails = self.lists[head], self.lists[tail]
        if heads is not tails and len(heads) == len(tails) > 1:
            return 4 if heads.index(head) == tails.index(tail) else 5
        return (len(heads) > 1) + 2 * (len(tails) > 1)


def layout_features(tokens: Tensor, codes: Tensor) -> Tensor:
    """[pairs, LAYOUT_SIZE], from each pair's first and last tokens [pairs, 4] and its `Neighbours.code` [pairs]."""
    backwards = (tokens[:, 2] < tokens[:, 0]).long()
    gaps = torch.maximum(tokens[:, 2] - tokens[:, 1], tokens[:, 0] - tokens[:, 3]) - 1
    buckets = torch.bucketize(gaps, tokens.new_tensor(_GAPS), right=True)
    typed, codes = (codes != UNTYPED)[:, None], codes.clamp(min=0)
    between, rivals = codes // _MATCHES // _RIVALS**2, codes // _MATCHES % _RIVALS**2
    parts = [
        F.one_hot(2 * buckets + backwards, 2 * (1 + len(_GAPS))),
        F.one_hot(2 * between + backwards, 2 * _BETWEEN) * typed,
        F.one_hot(2 * rivals + backwards, 2 * _RIVALS**2) * typed,
        F.one_hot(codes % _MATCHES, _MATCHES) * typed,
        ~typed,
    ]
    return _SCALE * torch.cat(parts, dim=1)
