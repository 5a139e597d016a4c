"""Deciding which matches are wrong, and which unmatched spans are mentions, are none, or cannot be told.

There are two witnesses: how much a name resembles the glossary's, and the label that the starting encoder gives it.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...model.tokenization import UnterTokenizer
from .lookalikes import resemblance
from .sentence import Mention, Sentence
from .survey import Survey

_PROPOSED, _POSSIBLE = 0.3, 0.1  # of the proposer's chance
_ALIKE, _NOT_UNLIKE = 0.6, 0.3  # of the resemblance
_NAMED = 0.4  # of the score by which the encoder gives a label by its name
_TRUSTED = 0.1  # of a word's mean chance times its resemblance
_RARE = 3  # uses of a name. The more it has, the likelier that the glossary would list it if it were of its types.
_WORD_TOKENS = 2  # an ordinary word has no more


class Judge:
    """`labels` are those of the survey's types. The first `count` are the glossary's, and the rest general ones."""

    def __init__(self, sentences: list[Sentence], seen: Survey, labels: Sequence[int], count: int) -> None:
        self.sentences, self.seen, self.labels, self.count = sentences, seen, labels, count
        self.spans = list(zip(seen.sentence.tolist(), seen.start.tolist(), seen.end.tolist(), strict=True))
        words = [sentences[number].text[start:end].lower() for number, start, end in self.spans]
        self.names, self.name_of = np.unique(np.array(words, dtype=object), return_inverse=True)

        kinds, whole = np.zeros(len(self.names), dtype=int), np.ones(len(self.spans), dtype=bool)
        number_of: dict[int | None, int] = {label: 1 + index for index, label in enumerate(labels[:count])}
        for index, (number, start, end) in enumerate(self.spans):
            for match in sentences[number].overlapping(start, end):
                whole[index] &= match[:2] == (start, end)  # a part of a match says nothing of the name by itself
                if whole[index]:
                    kinds[self.name_of[index]] = number_of.get(match.kind, 0)
        self.matched, self.uses = np.flatnonzero(kinds), np.bincount(self.name_of[whole], minlength=len(self.names))

        means = np.zeros((len(self.names), 1 + seen.features.shape[1]), dtype=np.float32)
        np.add.at(means, self.name_of[whole], np.column_stack([seen.chance, seen.features])[whole].astype(np.float32))
        means /= self.uses.clip(1)[:, None]
        self.chance, self.alike, self.kind = means[:, 0], np.zeros(len(means)), np.ones(len(means), dtype=int)
        used = self.uses > 0
        self.alike[used], self.kind[used] = resemblance(means[used, 1:], kinds[used], count)

    def drop_ordinary_words(self, tokenizer: UnterTokenizer) -> Counter[str]:
        """Take back the matches of a name such as `Net` or `disease`, which the text uses as an ordinary word."""
        doubted = (self.uses >= 2 * _RARE) & (self.chance * self.alike < _TRUSTED)
        ordinary = {
            name
            for name in self.names[self.matched[doubted[self.matched]]]
            if " " not in name and len(tokenizer.tokenize(f" {name}")) <= _WORD_TOKENS
        }
        dropped: Counter[str] = Counter()
        for sentence in self.sentences:
            for mention in list(sentence.mentions):
                if (name := sentence.text[mention.start : mention.end].lower()) in ordinary:
                    sentence.mentions.remove(mention)
                    sentence.others.append(mention[:2])
                    dropped[name] += 1
        return dropped

    def add_mentions(self) -> Counter[str]:
        """Decide on each span that the encoder proposed. Returns the names that were given a type of the glossary."""
        chance, alike, uses = self.seen.chance, self.alike[self.name_of], self.uses[self.name_of]
        scores = self.seen.fit[:, None] ** 2 * self.seen.types
        named = scores[:, : self.count].sum(1)
        sure = ((alike > _ALIKE) & (uses < 4 * _RARE)) | ((named > _NAMED) & (alike > _NOT_UNLIKE / 2))
        sure &= chance > _PROPOSED
        possible = ((alike > _NOT_UNLIKE) & (uses < _RARE)) | (named > _NAMED / 2)

        added: Counter[str] = Counter()
        for index in np.lexsort([-chance, ~sure]).tolist():
            number, start, end = self.spans[index]
            sentence, span = self.sentences[number], (start, end)
            if span in sentence.others:
                continue
            if overlapped := sentence.overlapping(*span):
                if chance[index] >= _POSSIBLE and all(mention.kind is not None for mention in overlapped):
                    sentence.unsure.append(span)  # the name may go on beyond the match
            elif sure[index]:
                kind = self.labels[self.kind[self.name_of[index]] - 1]
                sentence.mentions.append(Mention(start, end, -1, [kind], kind))
                added[sentence.text[start:end]] += 1
            elif not possible[index] and chance[index] > _PROPOSED:
                general = [self.labels[scores[index].argmax()]] if scores[index].max() > _NAMED else []
                sentence.mentions.append(Mention(start, end, -1, general))
                sentence.others.append(span)
            else:
                sentence.unsure += [span] if chance[index] >= _POSSIBLE else []
                sentence.others += [] if possible[index] else [span]
        return added
