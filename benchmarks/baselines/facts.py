"""The knowledge base as triples. A corpus stores only the facts that it could align, so the files are read again."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import torch
from torch import Tensor

from modeling_unter.corpus.arrow_files import rows_of
from modeling_unter.corpus.knowledge.exclusions import read_exclusions
from modeling_unter.corpus.knowledge.facts import read_facts
from modeling_unter.corpus.store import Corpus
from modeling_unter.errors import InputError

Pairs = set[tuple[int, int]]


def excluded_pairs(corpus: Corpus, files: Sequence[Path]) -> Pairs:
    """The entities that the files relate, in both orders. A corpus that holds a fact between two of them is refused."""
    rows = _entity_rows(corpus)
    pairs = {(rows[a], rows[b]) for a, b in read_exclusions(files, False, Counter()).pairs if a in rows and b in rows}
    pairs |= {(b, a) for a, b in pairs}
    heads, tails = (pc.list_flatten(corpus.paragraphs[name]).to_pylist() for name in ("fact_head", "fact_tail"))
    if not pairs.isdisjoint(zip(heads, tails, strict=True)):
        raise InputError("holds facts of Wiki80. Build it with --exclude_facts and Wiki80's files.", corpus.path)
    return pairs


def read_triples(corpus: Corpus, path: Path, excluded: Pairs, counts: Counter[str]) -> Tensor:
    """[triples, 3]: head, relation, tail. The corpus's types are triples too, whose tails follow the entities."""
    rows, triples = _entity_rows(corpus), set[tuple[int, int, int]]()
    relations, types = dict[object, int](), dict[object, int]()
    for head, relation, tail in read_facts(path):
        if head not in rows or tail not in rows or head == tail:
            counts["facts left out that do not join two entities of the corpus"] += 1
        elif (rows[head], rows[tail]) in excluded:
            counts["facts excluded"] += 1
        else:
            triples.add((rows[head], relations.setdefault(relation, len(relations)), rows[tail]))
    if not triples:
        raise InputError("has no fact between the ids of two entities of the corpus", path)
    counts.update(facts=len(triples), types=len(corpus.types))
    for entity, source, name in rows_of(corpus.types):
        tail = len(corpus.entities) + types.setdefault((source, name), len(types))
        triples.add((entity, relations.setdefault(("type", source), len(relations)), tail))
    return torch.from_numpy(np.array(sorted(triples)))


def _entity_rows(corpus: Corpus) -> dict[str, int]:
    return {identifier: row for row, identifier in enumerate(corpus.entities["id"].to_pylist())}
