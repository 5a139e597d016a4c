"""The corpus in one tokenizer's tokens: built once, kept on disk and memory-mapped."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from tqdm.auto import tqdm

from ..corpus.store import Corpus
from ..io.folders import read_json, write_json
from ..model.tokenization import UnterTokenizer
from .cache import cached_folder
from .streams import Stream, mapped, open_streams, write_streams

LAYOUT_VERSION = 4  # part of the cache key: raise it whenever the arrays change
NAME_LENGTH = 32  # tokens of a relation's label, and of a tail's name

_BATCH_ROWS = 1024


@dataclass(frozen=True)
class TokenLists:
    """One list of tokens for each row of a table."""

    tokens: NDArray[Any]
    offsets: NDArray[Any]

    def __getitem__(self, row: int) -> NDArray[Any]:
        return self.tokens[self.offsets[row] : self.offsets[row + 1]]


@dataclass(frozen=True)
class TokenizedCorpus:
    train: Stream
    held_out: Stream
    pages: TokenLists
    names: TokenLists
    relations: TokenLists
    counts: dict[str, int]  # what was left out or cut, by reason


def tokenize_corpus(
    corpus: Corpus,
    tokenizer: UnterTokenizer,
    *,
    page_length: int,
    name_links: bool,
    descriptions: bool,
    cache_dir: str | None = None,
) -> TokenizedCorpus:
    vocabulary = json.loads(tokenizer.backend_tokenizer.to_str()) | {"truncation": None, "padding": None}
    common = hashlib.sha256(json.dumps([LAYOUT_VERSION, corpus.fingerprint, vocabulary], sort_keys=True).encode())
    counts: dict[str, int] = {}

    def cached(name: str, write: Callable[[Path], Counter[str]]) -> Path:
        key = [common.hexdigest(), name]
        folder = cached_folder(key, lambda to: write_json(to / "counts.json", write(to)), cache_dir)
        counts.update(read_json(folder / "counts.json"))
        return folder

    def lists(name: str, column: pa.ChunkedArray, length: int) -> TokenLists:
        folder = cached(f"{name}-{length}", lambda to: _write_lists(to, name, column, tokenizer, length))
        return TokenLists(mapped(folder / "tokens", np.int32), mapped(folder / "offsets", np.int64))

    text = cached(
        f"text-{name_links:d}{descriptions:d}",
        lambda to: write_streams(to, corpus, tokenizer, name_links, descriptions),
    )
    train, held_out = open_streams(text)
    return TokenizedCorpus(
        train,
        held_out,
        lists("pages", corpus.entities["text"], page_length),
        lists("names", corpus.entities["name"], NAME_LENGTH),
        lists("relations", corpus.relations["label"], NAME_LENGTH),
        counts,
    )


def _write_lists(
    folder: Path, name: str, column: pa.ChunkedArray, tokenizer: UnterTokenizer, length: int
) -> Counter[str]:
    cut, total = 0, 0
    with open(folder / "tokens", "wb") as tokens, open(folder / "offsets", "wb") as offsets:
        offsets.write(np.zeros(1, np.int64).tobytes())
        for start in tqdm(range(0, len(column), _BATCH_ROWS), f"Tokenising {name}", unit="batch", delay=2):
            texts = [text[: 32 * length] for text in column.slice(start, _BATCH_ROWS).to_pylist()]
            rows = [ids for ids, _ in tokenizer._encode_texts(texts)]
            cut += sum(len(ids) > length for ids in rows)
            ends = total + np.cumsum([min(len(ids), length) for ids in rows], dtype=np.int64)
            tokens.write(np.array([token for ids in rows for token in ids[:length]], np.int32).tobytes())
            offsets.write(ends.tobytes())
            total = int(ends[-1])
    return Counter({f"{name} cut to {length} tokens": cut} if cut else {})
