"""The runs of words that a proposer has scored: which are worth typing, and which may stand together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .entity_heads import gather_tokens
from .reading import Reading, run_means
from .targets import IGNORE

DEFAULT_THRESHOLD = 0.35  # a prediction raises F1 if its chance of being right is above half of that F1
PROPOSER_POWER = 0.5  # a span's score is the proposer's chance to this power, times the markers' and its label's

Place = tuple[int, int, int]  # a text of the batch, and a span's first and last word there


class Words(NamedTuple):
    """A batch of texts that has been read, with each word's first and last token [texts, words], -1 in padding."""

    reading: Reading
    firsts: Tensor
    lasts: Tensor
    tagger_states: Tensor  # [texts, tokens, hidden]
    proposed: Tensor  # [texts, first word, last word], log-probabilities

    def tokens(self, items: Sequence[Sequence[int]], size: int) -> tuple[Tensor, Tensor]:
        """The texts [items] and tokens [items, size] of spans (`size` 2) or pairs (4), each a text and then words."""
        table = self.firsts.new_tensor(items).view(len(items), 1 + size)
        texts = table[:, 0].contiguous()
        ends = self.firsts[texts[:, None], table[:, 1::2]], self.lasts[texts[:, None], table[:, 2::2]]
        return texts, torch.stack(ends, dim=-1).flatten(1)


def overlap(one: Sequence[int], other: Sequence[int]) -> str:
    """Whether two runs of words are apart ("none"), one within the other ("nested"), or "crossing"."""
    if one[1] < other[0] or other[1] < one[0]:
        return "none"
    return "nested" if (one[0] - other[0]) * (one[1] - other[1]) <= 0 else "crossing"


def compatible(ranked: Iterable[Any], overlaps: str) -> list[Any]:
    """Each span in turn, unless it overlaps an earlier one in a way that `overlaps` does not allow."""
    allowed, kept = {"none", overlaps, *["nested"] * (overlaps == "crossing")}, list[Any]()
    for span in ranked:
        if all(overlap(span, other) in allowed for other in kept):
            kept.append(span)
    return kept


def proposals(words: Words, threshold: float, inner_power: float) -> tuple[list[Place], Tensor]:
    """The spans whose score can reach the threshold, going by the proposer, and the chance that it gives each."""
    least = (threshold if inner_power == 1 else min(threshold, DEFAULT_THRESHOLD)) ** (1 / PROPOSER_POWER)
    count = words.firsts.shape[1]
    ranked, cells = words.proposed.exp().flatten(1).topk(min(2, count) * count)
    texts, ranks = (ranked > min(least, threshold ** (1 / inner_power / PROPOSER_POWER))).nonzero().T
    places = zip(texts.tolist(), cells[texts, ranks].tolist(), strict=True)
    spans, chances = [(text, *divmod(cell, count)) for text, cell in places], ranked[texts, ranks]
    if inner_power == 1:
        return spans, chances
    likely = (chances > least).tolist()
    kept = [index for index, inside in enumerate(inner_spans(spans, likely)) if inside or likely[index]]
    return [spans[index] for index in kept], chances[kept]


def inner_spans(spans: Sequence[Place], outer: Sequence[bool], measures: Sequence[float] | None = None) -> list[bool]:
    """For each span, whether it lies inside one that counts as `outer` and has a higher measure, by default length."""
    measured = list(zip(spans, measures or [last - first for _, first, last in spans], strict=True))
    around = defaultdict(list)
    for (text, first, last), measure in compress(measured, outer):
        around[text].append((first, last, measure))
    return [
        any(a <= first and last <= b and other > measure for a, b, other in around[text])
        for (text, first, last), measure in measured
    ]


def tagger_means(words: Words, logits: Tensor, spans: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
    """The tagger's mean over each span's words: of the chance to be in an entity, and of each type's logit."""
    by_word = gather_tokens(logits, words.firsts).float()
    values = [1 - by_word.softmax(-1)[..., :1], by_word[..., 1:].unflatten(-1, (-1, 2)).logsumexp(-1)]
    means = run_means(torch.cat(values, -1), *words.firsts.new_tensor(spans).view(-1, 3).T)
    return means[:, 0].clamp(0, 1), means[:, 1:]


def mention_grid(words: Words, labels: Tensor) -> Tensor:
    """[texts, first word, last word]: 1 for the labelled entities, else 0."""
    texts, places = (labels[..., 0] != IGNORE).nonzero().T
    grid = torch.zeros_like(words.proposed, dtype=torch.long)
    grid[texts, labels[texts, places, 0], labels[texts, places, 1]] = 1
    return grid
