"""From a mention's text to an entity of the corpus, by the names and the matcher of `unter corpus`."""

import re
from collections import Counter, defaultdict
from types import SimpleNamespace
from typing import Any

from modeling_unter.corpus.arrow_files import rows_of
from modeling_unter.corpus.linking.glossary_names import glossary_matcher
from modeling_unter.corpus.store import Corpus
from modeling_unter.data.records import Record

UNLINKED = -1
_BESIDE_THE_NAME = re.compile(r"\W*(?:the\W*)?", re.IGNORECASE)
_SPACE_AT_A_MARK = re.compile(r" (?=[-–/,.:!?)'’])|(?<=[-–/(]) ")  # as in files of words: `Albany , New York`


class Linker:
    """A name that fits several entities, which `unter corpus` would skip, goes to the one that anchors give it most."""

    def __init__(self, corpus: Corpus) -> None:
        uses, spellings = _anchor_uses(corpus), defaultdict(list)
        names = [*enumerate(corpus.entities["name"].to_pylist()), *rows_of(corpus.aliases)]
        ranked = sorted(names, key=lambda pair: (uses[pair], -pair[0]))
        for name, entity in {name: entity for entity, name in ranked}.items():
            spellings[entity].append(name)
        texts = corpus.entities["text"].to_pylist()
        index: Any = SimpleNamespace(size=len(texts), texts=texts, spellings=spellings.__getitem__)
        self.matcher = glossary_matcher(index)

    def link(self, mention: str) -> int:
        """The entity whose name is the whole mention, but for an article and punctuation."""
        for text in dict.fromkeys([mention, _SPACE_AT_A_MARK.sub("", mention)]):
            for start, end, entity, _ in self.matcher.find(text, [], Counter()):
                if _BESIDE_THE_NAME.fullmatch(text[:start] + text[end:]):
                    return entity
        return UNLINKED

    def entities(self, record: Record) -> list[int]:
        return [self.link(record["text"][span["start"] : span["end"]]) for span in record["spans"]]


def _anchor_uses(corpus: Corpus) -> Counter[tuple[int, str]]:
    columns = corpus.paragraphs.select(["text", "link_start", "link_end", "link_entity", "link_by_name"])
    return Counter(
        (entity, text[start:end])
        for batch in columns.to_batches()
        for text, *links in rows_of(batch)
        for start, end, entity, by_name in zip(*links, strict=True)
        if not by_name
    )
