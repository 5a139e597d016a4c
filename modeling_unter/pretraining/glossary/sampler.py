"""Training examples from a completed table of sentences."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...model.entity_heads import NAME_TOKENS, name_tokens
from ...model.proposals import overlap
from ...model.targets import TokenSpan
from ...text.words import Words
from ..pools import Pools
from ..questions import Example, Question, name_group
from ..sentences import SentenceSampler
from .completion import glossary_set

_OTHERS = 5  # of a sentence, at most


class GlossarySampler(SentenceSampler):
    """Draws all sentences of the documents alike, and always asks about the glossary's types."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        words = sorted(filter(str.isalpha, self.table.common_words))
        names = {name_group(tokens[:NAME_TOKENS]) for tokens in name_tokens(self.tokenizer, words) if tokens}
        self.quiz.bystanders = sorted(names - set(self.quiz.groups))

    def _pools(self, held_out: bool) -> Pools:
        pools, self.main = super()._pools(held_out), glossary_set(self.table)
        typed = np.array([pool.source == 0 and not pool.of_pairs for pool in pools.pools], dtype=bool)
        columns = self.table.sentences
        members = np.flatnonzero((columns["source"].to_numpy() == 0) & (columns["held_out"].to_numpy() == held_out))
        for number, pool in enumerate(pools.pools):
            if pool.label_set == self.main:
                pools.pools[number] = pool._replace(sentences=members, odds=np.arange(len(members)) + 1.0)
                share = pools.shares[typed].sum()
                pools.shares[typed], pools.shares[number] = 0.0, share
        return pools

    def _doubtful(self, row: dict[str, Any], words: Words, spans: list[TokenSpan]) -> NDArray[Any]:
        if row["unsure_start"] is None:  # of a labelled file
            return super()._doubtful(row, words, spans)
        doubtful = np.zeros(len(words.tokens), dtype=bool)
        for first, last in _located(words, row, "unsure"):
            doubtful[first : last + 1] = True
        for first, last in spans:
            doubtful[first : last + 1] = False
        return doubtful

    def _add_mentions(
        self,
        rng: np.random.Generator,
        example: Example,
        row: dict[str, Any],
        words: Words,
        spans: list[TokenSpan],
        label_set: int | None,
    ) -> None:
        super()._add_mentions(rng, example, row, words, spans, label_set)
        if label_set is None or label_set != self.main:
            return
        others = [s for s in _located(words, row, "other") if s in spans or all(overlap(s, m) == "none" for m in spans)]
        for index in rng.permutation(len(others))[:_OTHERS]:
            first, last = others[index]
            example.spans.append(Question((words.tokens[first], words.lasts[last]), label_set, self.table.general))


def _located(words: Words, row: dict[str, Any], kind: str) -> list[TokenSpan]:
    return [span for span in map(words.locate, row[f"{kind}_start"], row[f"{kind}_end"]) if span]
