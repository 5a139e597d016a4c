"""What the words beside a mention say: that the name goes on, or what its abbreviation is."""

import re
from collections import Counter
from collections.abc import Iterable

import regex

from ...corpus.linking.glossary_names import FUNCTION_WORDS
from .sentence import Mention, Sentence

_USES = 8  # of a word in the glossary's names, from which it is taken for a part of such names
_BEFORE, _AFTER = re.compile(r"(?<![\w-])([\w-]+) $"), re.compile(r" ([\w-]+)")
_ABBREVIATION = regex.compile(r" ?\( ?(\p{Lu}[\w&-]{1,9}) ?\)")


class NameParts:
    """The words with which many of the glossary's names of each kind begin or end, such as `hereditary`."""

    def __init__(self, names: Iterable[tuple[str, int]]) -> None:
        firsts, lasts = Counter[tuple[str, int | None]](), Counter[tuple[str, int | None]]()
        for name, kind in names:
            if len(words := name.lower().split()) > 1:
                firsts[words[0], kind] += 1
                lasts[words[-1], kind] += 1
        self.firsts, self.lasts = (
            {part for part, uses in parts.items() if uses >= _USES and part[0] not in FUNCTION_WORDS}
            for parts in (firsts, lasts)
        )

    def widen(self, sentence: Sentence) -> int:
        """Widen each mention over such words, and return how many were."""
        widened = 0
        for mention in list(sentence.mentions):
            start, end = mention[:2]
            while (word := _BEFORE.search(sentence.text, 0, start)) and self._joins(
                sentence, mention, word, self.firsts
            ):
                start = word.start(1)
            if (word := _AFTER.match(sentence.text, end)) and self._joins(sentence, mention, word, self.lasts):
                end = word.end(1)
            widened += (start, end) != mention[:2]
            sentence.move(mention, mention._replace(start=start, end=end))
        return widened

    @staticmethod
    def _joins(sentence: Sentence, mention: Mention, word: re.Match[str], parts: set[tuple[str, int | None]]) -> bool:
        return (word[1].lower(), mention.kind) in parts and not sentence.overlapping(*word.span(1))


def find_abbreviations(sentences: Iterable[Sentence]) -> dict[str, Mention]:
    """The abbreviations that follow a mention in brackets, each with the first such mention."""
    meanings: dict[str, Mention] = {}
    for sentence in sentences:
        for mention in sentence.mentions:
            if mention.kind is not None and (found := _ABBREVIATION.match(sentence.text, mention.end)):
                initials = {word[0] for word in re.findall(r"\w+", sentence.text[mention.start : mention.end].lower())}
                if found[1][0].lower() in initials and sum(map(str.islower, found[1])) < len(found[1]) / 2:
                    meanings.setdefault(found[1], mention)
    return meanings


def add_abbreviations(sentence: Sentence, meanings: dict[str, Mention]) -> int:
    """Make each of these abbreviations a mention, and return how many there were."""
    words = [word for word in re.finditer(r"[\w&-]+", sentence.text) if word[0] in meanings]
    new = [meanings[w[0]]._replace(start=w.start(), end=w.end()) for w in words if not sentence.overlapping(*w.span())]
    sentence.mentions += new
    return len(new)
