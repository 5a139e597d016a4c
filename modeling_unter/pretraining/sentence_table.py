"""A corpus as one table of sentences, each with its mentions, pairs and labels. It serves every tokenizer.

Documents and labelled files end up in the same columns. A label belongs to one label set, such as a file's entity
types or the knowledge base's relations, and only ever competes with the others of its set.
"""

import json
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from tqdm.auto import tqdm

from ..corpus.arrow_files import map_table, table_from_rows
from ..corpus.store import Corpus
from ..data.labels import find_negative_label, labels_of
from ..io.folders import read_json, write_json
from ..model.entity_heads import wording
from ..text.sentences import closest_pair, sentence_starts
from .cache import cached_folder, holds_out

LAYOUT_VERSION = 2  # part of the cache key: raise it whenever the table changes
DOCUMENTS = ""  # the source of all that is not from a labelled file
_WHOLE_RECORD = 400  # characters up to which a labelled record is taken for one sentence
_COMMON_WORDS = 2000

_INTEGERS = pa.list_(pa.int32())
SCHEMA = pa.schema(
    {
        "source": pa.int32(),
        "held_out": pa.bool_(),
        "text": pa.string(),
        "span_start": _INTEGERS,
        "span_end": _INTEGERS,
        "span_page": _INTEGERS,  # the entity whose page is to be decoded from it, or -1
        "span_labels": pa.list_(_INTEGERS),
        "pair_head": _INTEGERS,
        "pair_tail": _INTEGERS,
        "pair_labels": pa.list_(_INTEGERS),  # empty where no relation holds
    }
)


class LabelSet(NamedTuple):
    source: int
    kind: str  # "span" or "pair"
    name: str


class Source(NamedTuple):
    name: str
    all_pairs: bool  # pairs that are not listed have no relation


@dataclass(frozen=True)
class SentenceTable:
    sentences: pa.Table
    sources: list[Source]
    sets: list[LabelSet]
    labels: list[tuple[int, str]]  # each label's set and wording
    common_words: frozenset[str]  # frequent in lower case, so a capital that opens a sentence does not make them names
    counts: dict[str, int]  # what was left out, by reason
    general: Sequence[int] = ()  # labels that the starting encoder gave, and not the corpus


class _Mention(NamedTuple):
    start: int
    end: int
    page: int
    labels: list[int]


Pairs = dict[tuple[int, int], list[int]]  # indexes of a head and a tail -> labels


def sentence_table(
    corpus: Corpus, *, name_links: bool, descriptions: bool, cache_dir: str | None, every_sentence: bool = False
) -> SentenceTable:
    """Sentences without a mention are left out, unless `every_sentence` asks for those of the documents."""
    key = ["sentences", LAYOUT_VERSION, corpus.fingerprint, name_links, descriptions, every_sentence]
    writer = _Writer(corpus, name_links, descriptions, every_sentence)
    return read_table(cached_folder(key, writer.write, cache_dir))


def read_table(folder: Path) -> SentenceTable:
    stored = read_json(folder / "labels.json")
    return SentenceTable(
        map_table(folder / "sentences.arrow"),
        [Source(*source) for source in stored["sources"]],
        [LabelSet(*label_set) for label_set in stored["sets"]],
        [tuple(label) for label in stored["labels"]],
        frozenset(stored["common_words"]),
        stored["counts"],
        stored.get("general", ()),
    )


def columns_of(rows: Sequence[Sequence[Any]], count: int) -> list[tuple[Any, ...]]:
    return list(zip(*rows, strict=True)) or [()] * count


def _rows(table: pa.Table, description: str) -> Iterator[dict[str, Any]]:
    for batch in tqdm(table.to_batches(max_chunksize=2048), description, unit="batch", delay=2):
        yield from batch.to_pylist()


@dataclass
class _Writer:
    corpus: Corpus
    name_links: bool
    descriptions: bool
    every_sentence: bool
    sources: dict[Source, int] = field(default_factory=dict)
    sets: dict[LabelSet, int] = field(default_factory=dict)
    labels: dict[tuple[int, str], int] = field(default_factory=dict)
    words: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)

    def write(self, folder: Path) -> None:
        rows = (row for part in (self._documents(), self._labelled()) for row in part)
        with pa.OSFile(str(folder / "sentences.arrow"), "wb") as file, pa.ipc.new_file(file, SCHEMA) as writer:
            while batch := list(islice(rows, 8192)):
                writer.write_table(table_from_rows(batch, SCHEMA))
        frequent = (word for word, count in self.words.most_common(_COMMON_WORDS) if word.islower())
        tables = {name: list(getattr(self, name)) for name in ("sources", "sets", "labels")}
        write_json(folder / "labels.json", tables | {"common_words": sorted(frequent), "counts": +self.counts})

    def _label(self, label_set: LabelSet, label: str) -> int:
        key = (self.sets.setdefault(label_set, len(self.sets)), wording(label))
        return self.labels.setdefault(key, len(self.labels))

    def _documents(self) -> Iterator[tuple[Any, ...]]:
        corpus, source = self.corpus, self.sources.setdefault(Source(DOCUMENTS, False), len(self.sources))
        types = defaultdict(list)
        for row in _rows(corpus.types, "Reading types"):
            types[row["entity"]].append(self._label(LabelSet(source, "span", row["source"]), row["type"]))
        facts = LabelSet(source, "pair", "facts")
        relations = [self._label(facts, label) for label in corpus.relations["label"].to_pylist()]
        for document, paragraphs in groupby(_rows(corpus.paragraphs, "Cutting sentences"), lambda row: row["document"]):
            for number, row in enumerate(paragraphs):
                if row["is_description"] and not self.descriptions:
                    continue
                own = row["subject"] if number == 0 else None  # that page is this very text
                links = zip(row["link_start"], row["link_end"], row["link_entity"], row["link_by_name"], strict=True)
                mentions, places = list[_Mention](), defaultdict(list)
                anchors = set(zip(row["anchor_start"], row["anchor_end"], strict=True))
                for start, end, entity, by_name in links:
                    # A name that was found inside an author's own link is only a part of that mention.
                    is_part = (start, end) not in anchors and any(a < end and start < b for a, b in anchors)
                    if not by_name or (self.name_links and not is_part):
                        places[entity].append((start, len(mentions)))
                        mentions.append(_Mention(start, end, -1 if entity == own else entity, types.get(entity, [])))
                mentions += [_Mention(*span, -1, []) for span in sorted(anchors - {m[:2] for m in mentions})]
                starts, pairs = sentence_starts(row["text"], (mention[:2] for mention in mentions)), Pairs()
                for head, relation, tail in zip(row["fact_head"], row["fact_relation"], row["fact_tail"], strict=True):
                    if pair := closest_pair(places[head], places[tail], starts):
                        pairs.setdefault((pair[0][1], pair[1][1]), []).append(relations[relation])
                    else:
                        self.counts["facts without two usable mentions"] += 1
                yield from self._cut(source, holds_out(corpus, document), row["text"], starts, mentions, pairs)

    def _labelled(self) -> Iterator[tuple[Any, ...]]:
        for number, row in enumerate(_rows(self.corpus.labelled, "Reading labelled records")):
            record, name = json.loads(row["record"]), row["source"]
            source = self.sources.setdefault(
                Source(name, row["all_pairs"] and "relations" in record), len(self.sources)
            )
            types, relations = LabelSet(source, "span", name), LabelSet(source, "pair", name)
            mentions = [
                _Mention(span["start"], span["end"], -1, [self._label(types, label) for label in labels_of(span)])
                for span in record.get("spans", ())
            ]
            pairs = {
                (pair["head"], pair["tail"]): [
                    self._label(relations, label) for label in labels_of(pair) if not find_negative_label([label])
                ]
                for pair in record.get("relations", ())
            }
            text = record["text"]
            starts = sentence_starts(text, (m[:2] for m in mentions)) if len(text) > _WHOLE_RECORD else [0]
            yield from self._cut(source, number % 50 == 49, text, starts, mentions, pairs)

    def _cut(
        self, source: int, held_out: bool, text: str, starts: list[int], mentions: list[_Mention], pairs: Pairs
    ) -> Iterator[tuple[Any, ...]]:
        """A row for each sentence that is kept."""
        if len(self.words) < 50 * _COMMON_WORDS:  # a sample tells which words are common
            self.words.update(text.split())
        members, places = defaultdict[int, list[_Mention]](list), []
        for mention in mentions:
            sentence = bisect_right(starts, mention.start) - 1
            places.append((sentence, len(members[sentence])))
            members[sentence].append(mention)
        within = defaultdict(list)
        for (head, tail), labels in pairs.items():
            if places[head][0] == places[tail][0]:
                within[places[head][0]].append((places[head][1], places[tail][1], labels))
            else:
                self.counts["pairs that cross a sentence"] += 1
        kept = range(len(starts)) if self.every_sentence and source == 0 else sorted(members)
        self.counts["sentences without a mention"] += len(starts) - len(kept)
        for sentence in kept:
            start, end = [*starts[sentence : sentence + 2], len(text)][:2]
            spans = [(m.start - start, m.end - start, m.page, m.labels) for m in members[sentence]]
            columns = [*columns_of(spans, 4), *columns_of(within[sentence], 3)]
            yield source, held_out, text[start:end].rstrip(), *columns
