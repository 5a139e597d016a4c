"""Sentences as training examples: their masks, pages and facts, and the questions that the entity heads are asked.

An example is a function of the seed and its number alone, so any process can build any of them.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ..corpus.store import Corpus
from ..model.configuration import UnterConfig
from ..model.entity_heads import NAME_TOKENS, name_tokens
from ..model.targets import IGNORE, Fact, Page, Targets, TokenSpan
from ..model.tokenization import UnterTokenizer
from ..text.documents import encode_documents
from ..text.words import Words, split_words
from .masking import Masker
from .pools import Pools
from .questions import Example, Question, Quiz
from .sentence_table import SentenceTable
from .settings import PretrainingSettings

_EXAMPLE, _BLOCK = 3, 4  # keep the random streams apart
BLOCK = 16  # sentences from one pool in a row. They share its labels' names, which cost slots too.
_SETS = 3  # label sets asked about in a block
_SPANS, _PAIRS = 6, 3  # of a sentence, at most
_UNANSWERABLE = 0.15  # share of the questions whose right labels are withheld, which teaches "none fits"
_UNSPACED = 0.25  # share of the sentences that are tokenised as stock tools will, and not as our pipelines do
_WRONG_SPANS = 1.2  # a sentence, on average


class SentenceSampler:
    def __init__(
        self,
        corpus: Corpus,
        table: SentenceTable,
        tokenizer: UnterTokenizer,
        config: UnterConfig,
        settings: PretrainingSettings,
        held_out: bool = False,
    ) -> None:
        self.table, self.tokenizer, self.config, self.settings = table, tokenizer, config, settings
        self.pages = corpus.entities["text"]
        self.pools = self._pools(held_out)
        self.masker = Masker(tokenizer, settings.mlm_probability, settings.argument_mask_probability)
        self.names = [tokens[:NAME_TOKENS] for tokens in name_tokens(tokenizer, [name for _, name in table.labels])]
        self.quiz = Quiz(table, self.pools.label_counts, self.names, [self.masker.cls, self.masker.sep], config)

    def _pools(self, held_out: bool) -> Pools:
        return Pools(self.table, held_out, self.settings.relation_balance, self.settings.fact_share)

    def batch(
        self, numbers: range, length: int, tally: Counter[str], rng: np.random.Generator
    ) -> tuple[Tensor, Targets]:
        """The examples with these numbers, packed into rows of about `length` slots."""
        return self.quiz.batch([self.example(number, length, tally) for number in numbers], length, rng)

    def example(self, number: int, length: int, tally: Counter[str]) -> Example:
        seed, table = self.settings.seed, self.table
        rng, pool = np.random.default_rng([seed, _EXAMPLE, number]), self.pools.at(number // BLOCK, seed)
        related = [other.label_set for other in self.pools.pools if other.source == pool.source and other is not pool]
        order = np.random.default_rng([seed, _BLOCK, number // BLOCK]).permutation(len(related))
        sets = {pool.label_set, *(related[index] for index in order[: _SETS - 1])}

        (row,) = table.sentences.slice(pool.draw(rng), 1).to_pylist()
        tokens, words, spans = self._read(row, length - 2, rng.random() < _UNSPACED, tally)
        example = Example(self.masker.text(rng, tokens))
        tokens_of = {index: (words.tokens[first], words.lasts[last]) for index, (first, last) in spans.items()}
        pairs = self._pairs(rng, row, tokens_of, tally) if any(self._is_pair_set(own) for own in sets) else []
        for head, tail, labels in pairs:
            example.pairs += self._questions(rng, (*head, *tail), labels, sets, self._is_pair_set)
            if labels:
                relation = self.names[labels[rng.integers(len(labels))]]
                example.text.facts.append(Fact(head, tail, relation, tokens[tail[0] - 1 : tail[1]][:NAME_TOKENS]))
        tally["facts"] += len(example.text.facts)
        arguments = [span for head, tail, _ in pairs for span in (head, tail)]
        if pool.of_pairs and self.masker.hide_arguments(rng, example.text, arguments):
            return example  # nothing else can be told from a masked mention

        chosen = [list(spans)[index] for index in rng.permutation(len(spans))]
        self._add_pages(example, [(tokens_of[index], row["span_page"][index]) for index in chosen], tally)
        if not table.sources[row["source"]].name or any(row["span_labels"]):  # or its spans are mere arguments
            typed = [
                index for index in chosen if any(table.labels[own][0] in sets for own in row["span_labels"][index])
            ]
            for index in typed[:_SPANS]:
                example.spans += self._questions(rng, tokens_of[index], row["span_labels"][index], sets)
            self._add_mentions(rng, example, row, words, list(spans.values()), pool.label_set)
        return example

    def _is_pair_set(self, label_set: int | None) -> bool:
        return label_set is not None and self.table.sets[label_set].kind == "pair"

    def _read(
        self, row: dict[str, Any], room: int, raw: bool, tally: Counter[str]
    ) -> tuple[list[int], Words, dict[int, TokenSpan]]:
        """A sentence's tokens, its words with their tokens' indexes in the row, and each mention's words."""
        (document,) = encode_documents(self.tokenizer, [row["text"]], spaced=not raw)
        located, start = list(map(document.offsets.locate, row["span_start"], row["span_end"])), 0
        if len(document.ids) > room:
            tally["sentences_cut"] += 1
            wanted = [located[index] for index in row["pair_head"][:1] + row["pair_tail"][:1]] or located
            start = max(0, min(min((span[0] for span in wanted if span), default=0) - 4, len(document.ids) - room))
        every = zip(*split_words(document), strict=True)
        kept = [(a - start + 1, *chars, b - start + 1) for a, *chars, b in every if start <= a and b < start + room]
        words, spans = Words(*map(list, zip(*kept, strict=True))) if kept else Words([], [], [], []), {}
        for index, (begin, end) in enumerate(zip(row["span_start"], row["span_end"], strict=True)):
            if (found := words.locate(begin, end)) and words.starts[0] <= begin and end <= words.ends[-1]:
                spans[index] = found
        return document.ids[start : start + room], words, spans

    def _pairs(
        self, rng: np.random.Generator, row: dict[str, Any], spans: dict[int, TokenSpan], tally: Counter[str]
    ) -> list[tuple[TokenSpan, TokenSpan, list[int]]]:
        """Some listed pairs, the rarest relations likeliest, and one without a relation where that is known."""
        listed = dict(zip(zip(row["pair_head"], row["pair_tail"], strict=True), row["pair_labels"], strict=True))
        usable = [pair for pair in listed if pair[0] in spans and pair[1] in spans]
        usable.sort(key=lambda pair: rng.exponential() * min(self.pools.label_counts[listed[pair]], default=1) ** 0.5)
        chosen = usable[:_PAIRS]
        tally["facts_passed_over"] += len(listed) - len(chosen)
        if self.table.sources[row["source"]].all_pairs:
            unlisted = [pair for pair in permutations(spans, 2) if pair not in listed]
            chosen += [unlisted[index] for index in rng.permutation(len(unlisted))[:1]]
        return [(spans[head], spans[tail], listed.get((head, tail), [])) for head, tail in chosen]

    def _questions(
        self, rng: np.random.Generator, tokens: tuple[int, ...], labels: list[int], sets: set[Any], empty: Any = None
    ) -> list[Question]:
        """One question for each of `sets` in which the item has labels. Without any, those that `empty` accepts."""
        questions = []
        for label_set in sorted(sets - {None}):
            true = [label for label in labels if self.table.labels[label][0] == label_set]
            if true:
                # A rare label says more than the broad one beside it, which gets its practice elsewhere.
                odds = self.pools.label_counts[true].clip(1) ** -0.25
                answer = true[rng.choice(len(true), p=odds / odds.sum())]
                if not (withheld := rng.random() < _UNANSWERABLE):  # where both are offered, the narrower is to win
                    true = [
                        label for label in true if self.pools.label_counts[label] < 2 * self.pools.label_counts[answer]
                    ]
                questions.append(Question(tokens, label_set, true, answer, withheld))
            elif empty and not labels and empty(label_set):
                questions.append(Question(tokens, label_set))
        return questions

    def _add_pages(self, example: Example, links: Sequence[tuple[TokenSpan, int]], tally: Counter[str]) -> None:
        length = self.settings.page_length
        pages = [(span, text) for span, entity in links if entity >= 0 and (text := self.pages[entity].as_py())]
        chosen = pages[: self.settings.max_pages]
        encoded = self.tokenizer._encode_texts([text[: 16 * length] for _, text in chosen])
        example.text.pages = [Page(span, ids[:length]) for (span, _), (ids, _) in zip(chosen, encoded, strict=True)]
        tally.update(pages=len(chosen), pages_passed_over=len(pages) - len(chosen))

    def _doubtful(self, row: dict[str, Any], words: Words, spans: list[TokenSpan]) -> NDArray[Any]:
        return doubtful_words(row["text"], words, spans, self.table.common_words)

    def _add_mentions(
        self,
        rng: np.random.Generator,
        example: Example,
        row: dict[str, Any],
        words: Words,
        spans: list[TokenSpan],
        label_set: int | None,
    ) -> None:
        """Say which runs of words are mentions, and ask about a few that are not."""
        doubtful = self._doubtful(row, words, spans)
        example.words = list(zip(words.tokens, words.lasts, strict=True))
        example.mentions = mention_grid(spans, doubtful)
        if label_set is None or self._is_pair_set(label_set) or not spans:
            return
        example.label_set, count = label_set, len(words.tokens)
        covered = {word for first, last in spans for word in range(first, last + 1)}
        example.outside = [words.tokens[word] for word in range(count) if word not in covered and not doubtful[word]]
        for _ in range(rng.poisson(_WRONG_SPANS)):
            first, last = spans[rng.integers(len(spans))]
            if (kind := rng.random()) < 0.25:
                first = int(rng.integers(count))
                last = first + int(rng.integers(3))
            elif kind < 0.6:
                first += rng.choice([-2, -1, -1, 1, 1, 2])
            else:
                last += rng.choice([-2, -1, -1, 1, 1, 2])
            if 0 <= first <= last < count and example.mentions[first, last] == 0:
                example.spans.append(Question((words.tokens[first], words.lasts[last]), label_set))


def doubtful_words(text: str, words: Words, spans: Sequence[TokenSpan], common: frozenset[str]) -> NDArray[Any]:
    """Words outside the mentions that look like a name or a number.

    Wikipedia links a name once, and a labelled file marks its own types alone, so these may be mentions all the same.
    """
    doubtful = np.array([text[start].isupper() or text[start].isdigit() for start in words.starts], dtype=bool)
    if len(doubtful) and text[words.starts[0] : words.ends[0]].lower() in common:
        doubtful[0] = False
    for first, last in spans:
        doubtful[first : last + 1] = False
    return doubtful


def mention_grid(spans: Sequence[TokenSpan], doubtful: NDArray[Any]) -> NDArray[Any]:
    """[first word, last word]: 1 for a mention, IGNORE for what may be one, and 0 for the rest."""
    covered = np.zeros_like(doubtful)
    for first, last in spans:
        covered[first : last + 1] = True
    before = np.concatenate([[0], (~doubtful & ~covered).cumsum()])
    plain_words = before[None, 1:] - before[:-1, None]  # "Bank of the West" has two
    # A name may end in plain words, as "2004 federal election" does, but does not start with one.
    unknown = (doubtful[:, None] | (covered[:, None] & doubtful[None, :])) & (plain_words <= 2)
    grid = np.where(unknown, IGNORE, 0)
    for span in spans:
        grid[span] = 1
    return grid
