"""A corpus's text as streams of tokens on disk, one for training and one held out.

Documents lie end to end, with a separator between them, so a sequence is any slice of a stream.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from tqdm.auto import tqdm

from ..corpus.store import Corpus
from ..model.targets import TokenSpan
from ..model.tokenization import UnterTokenizer
from ..text.documents import Document, encode_documents
from ..text.passages import sentence_borders
from ..text.sentences import closest_pair
from .cache import holds_out

_SPLITS = ("train", "held_out")


class StoredFact(NamedTuple):
    """A row of `Stream.facts`. The sentence is that of the earlier argument; its end is exclusive."""

    head_first: int
    head_last: int
    tail_first: int
    tail_last: int
    relation: int
    tail_entity: int
    sentence_start: int
    sentence_end: int

    @property
    def last(self) -> int:
        return max(self.head_last, self.tail_last)

    def spans(self, shift: int = 0) -> tuple[TokenSpan, TokenSpan]:
        return (self.head_first + shift, self.head_last + shift), (self.tail_first + shift, self.tail_last + shift)


# Each array's type and columns. Spans are a first and a last token.
_STREAM_ARRAYS = {
    "tokens": (np.int32, 1),
    "sentence_starts": (np.int64, 1),
    "link_starts": (np.int64, 1),
    "links": (np.int64, 3),  # span, entity
    "fact_starts": (np.int64, 1),  # the first token of the earlier argument
    "facts": (np.int64, len(StoredFact._fields)),
    "facts_by_relation": (np.int64, 1),
    "relation_counts": (np.int64, 1),
}


@dataclass(frozen=True)
class Stream:
    """Text with its links and facts, in token positions. `_STREAM_ARRAYS` gives the columns."""

    tokens: NDArray[Any]
    sentence_starts: NDArray[Any]
    link_starts: NDArray[Any]
    links: NDArray[Any]
    fact_starts: NDArray[Any]
    facts: NDArray[Any]
    facts_by_relation: NDArray[Any]
    relation_counts: NDArray[Any]


def open_streams(folder: Path) -> list[Stream]:
    """The training stream, and the held-out one."""
    return [
        Stream(**{name: mapped(folder / f"{split}.{name}", *kind) for name, kind in _STREAM_ARRAYS.items()})
        for split in _SPLITS
    ]


def mapped(path: Path, dtype: Any, columns: int = 1) -> NDArray[Any]:
    array = np.memmap(path, dtype=dtype, mode="r").view(np.ndarray) if path.stat().st_size else np.zeros(0, dtype)
    return array.reshape(-1, columns) if columns > 1 else array


class _StreamWriter:
    def __init__(self, folder: Path, split: str, files: ExitStack, separator: int) -> None:
        self.paths = {name: folder / f"{split}.{name}" for name in _STREAM_ARRAYS}
        self.files: dict[str, BinaryIO] = {
            name: files.enter_context(path.open("wb")) for name, path in self.paths.items()
        }
        self.separator, self.length = separator, 0

    def _write(self, name: str, values: Any) -> None:
        if len(values):
            self.files[name].write(np.array(values, dtype=_STREAM_ARRAYS[name][0]).tobytes())

    def add(self, paragraph: dict[str, Any], text: Document, spans: dict[int, TokenSpan], opens_document: bool) -> int:
        """Append a paragraph, given the token span of each usable link. Returns how many of its facts were stored."""
        if opens_document and self.length:
            self._write("tokens", [self.separator])
            self.length += 1
        mentions, links = defaultdict(list), []
        for link, (first, last) in spans.items():
            entity, span = paragraph["link_entity"][link], (self.length + first, self.length + last)
            mentions[entity].append(span)
            if not (opens_document and entity == paragraph["subject"]):  # that page is this very text
                links.append((*span, entity))
        facts, borders = [], [self.length + token for token in sentence_borders(text)]
        triples = zip(paragraph["fact_head"], paragraph["fact_relation"], paragraph["fact_tail"], strict=True)
        for head, relation, tail in triples:
            if pair := closest_pair(mentions[head], mentions[tail], borders):
                start = min(pair)[0]
                after = bisect_right(borders, start)
                facts.append((start, *pair[0], *pair[1], relation, tail, borders[after - 1], borders[after]))
        facts.sort()
        self._write("tokens", text.ids)
        self._write("sentence_starts", borders[:-1])
        self._write("links", links)
        self._write("link_starts", [link[0] for link in links])
        self._write("facts", [fact[1:] for fact in facts])
        self._write("fact_starts", [fact[0] for fact in facts])
        self.length += len(text.ids)
        return len(facts)

    def index_relations(self, relations: int) -> None:
        self.files["facts"].flush()
        column = mapped(self.paths["facts"], *_STREAM_ARRAYS["facts"])[:, StoredFact._fields.index("relation")]
        self._write("facts_by_relation", np.argsort(column, kind="stable"))
        self._write("relation_counts", np.bincount(column, minlength=relations))


def _paragraphs(corpus: Corpus, tokenizer: UnterTokenizer, descriptions: bool) -> Iterator[tuple[dict[str, Any], Any]]:
    batches: Iterable[pa.RecordBatch] = corpus.paragraphs.to_batches(max_chunksize=1024)
    for batch in tqdm(batches, "Tokenising text", unit="batch", delay=2):
        rows = [row for row in batch.to_pylist() if descriptions or not row["is_description"]]
        yield from zip(rows, encode_documents(tokenizer, [row["text"] for row in rows]), strict=True)


def write_streams(
    folder: Path, corpus: Corpus, tokenizer: UnterTokenizer, name_links: bool, descriptions: bool
) -> Counter[str]:
    counts: Counter[str] = Counter()
    with ExitStack() as files:
        train, held_out = (_StreamWriter(folder, split, files, tokenizer.sep_token_id) for split in _SPLITS)
        document = None
        for paragraph, text in _paragraphs(corpus, tokenizer, descriptions):
            spans = {}
            for link, (start, end) in enumerate(zip(paragraph["link_start"], paragraph["link_end"], strict=True)):
                if name_links or not paragraph["link_by_name"][link]:
                    if span := text.offsets.locate(start, end):
                        spans[link] = span
                    else:
                        counts["links that cover no token"] += 1
            writer = held_out if holds_out(corpus, paragraph["document"]) else train
            stored = writer.add(paragraph, text, spans, paragraph["document"] != document)
            counts["facts without two usable mentions"] += len(paragraph["fact_head"]) - stored
            document = paragraph["document"]
        for writer in (train, held_out):
            writer.index_relations(len(corpus.relations))
    return +counts
