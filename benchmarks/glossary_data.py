"""Two real glossaries with their documents and labelled sentences, in the layouts that `unter` reads."""

import gzip
import json
import random
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from modeling_unter.data.loading import iter_records
from modeling_unter.text.sentences import sentence_starts

Row = dict[str, Any]
ATTACK_TYPES = ("group", "malware", "tactic", "technique", "tool")


class Domain(NamedTuple):
    types: tuple[str, ...]
    files: Callable[[Path], dict[str, Iterator[Row]]]  # by the flag of `unter corpus` that takes them
    labelled: Callable[[Path, str], Iterator[Row]]  # a split's records


def _rows(path: Path) -> Iterator[Row]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def _disease_files(data: Path) -> dict[str, Iterator[Row]]:
    pages = ({"text": "\n\n".join(page["passages"])} for page in _rows(data / "disease/medquad/pages.jsonl.gz"))
    abstracts = ({"text": row["text"]} for row in _rows(data / "disease/pubmedqa/abstracts.jsonl.gz"))
    return {
        "documents": (row for part in (pages, abstracts) for row in part if row["text"].strip()),
        "entities": _rows(data / "disease/do/glossary.jsonl.gz"),
    }


def _disease_records(path: Path) -> Iterator[Row]:
    for record in iter_records(path):
        spans = [{"start": span["start"], "end": span["end"], "label": "disease"} for span in record["spans"]]
        yield {"text": record["text"], "spans": spans}


def _plain(markdown: str) -> str:
    return re.sub(r"\(Citation:[^)]*\)|</?code>", "", re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", markdown))


def _cyber_files(data: Path) -> dict[str, Iterator[Row]]:
    reports = _rows(data / "cyber/annoctr/reports.jsonl.gz")
    return {
        "documents": ({"text": row["text"]} for row in reports if row["split"] in ("train", "ext")),
        "entities": (row | {"text": _plain(row["text"])} for row in _rows(data / "cyber/attack/glossary.jsonl.gz")),
        "facts": (
            {name: row[name] for name in ("head", "relation", "tail")}
            for row in _rows(data / "cyber/attack/facts.jsonl.gz")
        ),
    }


def _cyber_records(path: Path) -> Iterator[Row]:
    for record in iter_records(path, tag_column=7):
        spans = [span | {"label": span["label"].lower()} for span in record["spans"]]
        yield {"text": record["text"], "spans": [span for span in spans if span["label"] in ATTACK_TYPES]}


DOMAINS = {
    "ncbi": Domain(
        ("disease",), _disease_files, lambda data, split: _disease_records(data / f"disease/ncbi/{split}.pubtator.gz")
    ),
    "annoctr": Domain(
        ATTACK_TYPES, _cyber_files, lambda data, split: _cyber_records(data / f"cyber/annoctr/{split}.bio.gz")
    ),
}


def random_sentences(records: Iterator[Row], count: int, seed: int) -> list[Row]:
    """Sentences as a user would label them: drawn from all, with entities or without."""
    sentences = []
    for record in records:
        text, spans = record["text"], record["spans"]
        for start, end in pairwise([*sentence_starts(text, ((s["start"], s["end"]) for s in spans)), len(text)]):
            own = [
                s | {"start": s["start"] - start, "end": s["end"] - start} for s in spans if start <= s["start"] < end
            ]
            sentences.append({"text": text[start:end].rstrip(), "spans": own})
    return random.Random(seed).sample(sentences, count)
