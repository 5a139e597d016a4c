"""What a tagger labels, and how its scores become tags.

A tag belongs to a word, and is read at the word's first token. Words come from the characters and not from the
tokenizer, whose idea of a word differs by family: XLM-R's takes `Oslo,` for one.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .windows import Document

# Scripts in which a name can end inside a run of letters: Thai to Myanmar, Khmer, Chinese, Japanese and Korean.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
)


class Words(NamedTuple):
    tokens: list[int]  # the first token of each
    starts: list[int]
    ends: list[int]


def _joins(char: str) -> bool:
    if char.isascii():
        return char.isalnum()
    return unicodedata.category(char)[0] in "LMN" and not _UNSPACED.match(char)


def split_words(document: Document) -> Words:
    text, offsets, words = document.text, document.offsets, Words([], [], [])
    for token, start, end in zip(offsets.tokens, offsets.starts, offsets.ends, strict=True):
        while end < len(text) and not text[end].isascii() and unicodedata.category(text[end])[0] == "M":
            end += 1  # an accent that the tokenizer stripped
        before = words.ends[-1] if words.ends else -1
        if start < before or (start == before and _joins(text[start]) and _joins(text[start - 1])):
            words.ends[-1] = max(before, end)
        else:
            words.tokens.append(token)
            words.starts.append(start)
            words.ends.append(end)
    return words


class TagDecoder:
    """Finds the likeliest tags in which every `I-x` follows `B-x` or `I-x`. Other schemes get each word's best tag."""

    def __init__(self, tags: Sequence[str]) -> None:
        index = {tag: number for number, tag in enumerate(tags)}
        iob2 = all(tag == "O" or (tag[:2] in ("B-", "I-") and f"B-{tag[2:]}" in index) for tag in tags)
        self.inside = np.array([iob2 and tag.startswith("I-") for tag in tags])
        self.opener = np.array(
            [index[f"B-{tag[2:]}"] if inner else -1 for tag, inner in zip(tags, self.inside, strict=True)]
        )

    def __call__(self, log_probs: NDArray[Any]) -> NDArray[Any]:
        """[words, tags] -> [words]"""
        best = log_probs.argmax(1)
        before = np.concatenate([[-2], best[:-1]])[: len(best)]
        if not (self.inside[best] & (before != best) & (before != self.opener[best])).any():
            return best
        own = np.arange(log_probs.shape[1])
        scores = np.where(self.inside, -np.inf, log_probs[0].astype(np.float64))
        sources = np.zeros(log_probs.shape, dtype=np.min_scalar_type(len(own)))
        for word in range(1, len(log_probs)):
            within = np.where(scores[self.opener] > scores, self.opener, own)
            sources[word] = np.where(self.inside, within, scores.argmax())
            scores = scores[sources[word]] + log_probs[word]
        best[-1] = scores.argmax()
        for word in range(len(best) - 1, 0, -1):
            best[word - 1] = sources[word, best[word]]
        return best
