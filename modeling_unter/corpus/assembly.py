"""The last pass: drop the most frequent relations, number the documents, and join the shards into the stored tables."""

import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from . import store
from .arrow_files import map_table, read_whole, rows_of, table_from_rows, write_batches
from .workers import add_up

PAPER_TOP_RELATIONS = 6
MANY_RELATIONS = 50  # with fewer, the top six are most of what there is to learn
_LISTED_RELATIONS = 10
_FACT_COLUMNS = ("fact_head", "fact_tail", "fact_relation")


def write_tables(shards: Sequence[Path], index: Path, folder: Path, drop_top: int | None) -> dict[str, Any]:
    """Write the paragraphs, entities, aliases and relations, and return their part of the statistics."""
    relations = list(rows_of(map_table(index / "relations.arrow")))
    aligned = Counter({int(row): count for row, count in add_up(shards, "relations").items()})
    ranked = sorted(aligned, key=lambda row: (-aligned[row], row))
    if drop_top is None:
        drop_top = PAPER_TOP_RELATIONS if len(ranked) >= MANY_RELATIONS else 0
    dropped, kept = ranked[:drop_top], ranked[drop_top:]
    new_rows = np.full(len(relations), -1, np.int32)
    new_rows[kept] = np.arange(len(kept))

    counts: Counter[str] = Counter()
    has_text = pc.not_equal(map_table(index / "entities.arrow")["text"], "").to_numpy()
    write_batches(folder / "paragraphs.arrow", _paragraphs(shards, new_rows, has_text, counts), store.PARAGRAPHS)
    table = table_from_rows([(*relations[row], aligned[row]) for row in kept], store.RELATIONS)
    write_batches(folder / "relations.arrow", table.to_batches(), store.RELATIONS)
    for name in ("entities.arrow", "aliases.arrow"):
        shutil.copyfile(index / name, folder / name)

    def listed(rows: list[int]) -> list[dict[str, Any]]:
        return [{"id": relations[row][0], "label": relations[row][1], "count": aligned[row]} for row in rows]

    between_anchors = add_up(shards, "relations_between_anchors")
    return {
        "links_with_page": counts["links_with_page"],
        "paragraphs_with_facts": counts["paragraphs_with_facts"],
        "relations": len(kept),
        "aligned_facts": sum(aligned[row] for row in kept),
        "aligned_facts_between_anchors": sum(between_anchors[str(row)] for row in kept),
        "dropped_alignments_top_relations": sum(aligned[row] for row in dropped),
        "top_relations": listed(kept[:_LISTED_RELATIONS]),
        "top_relations_dropped": listed(dropped),
    }


def write_types(index: Path, folder: Path) -> dict[str, Any]:
    """Write the types, and return their part of the statistics."""
    shutil.copyfile(index / "types.arrow", folder / "types.arrow")
    types = map_table(index / "types.arrow")
    sources = types.group_by("source").aggregate([("entity", "count_distinct"), ("type", "count_distinct")])
    return {
        "entities_with_types": pc.count_distinct(types["entity"]).as_py(),
        "type_sources": {
            row["source"]: {"entities": row["entity_count_distinct"], "types": row["type_count_distinct"]}
            for row in sources.sort_by("source").to_pylist()
        },
    }


def write_labelled(shards: Sequence[Path], folder: Path) -> dict[str, Any]:
    """Write the labelled records, and return their part of the statistics."""
    batches = (batch for shard in shards for batch in read_whole(shard / "labelled.arrow").to_batches())
    write_batches(folder / "labelled.arrow", batches, store.LABELLED)
    return {"labelled_sources": dict(add_up(shards, "sources"))}


def _paragraphs(
    shards: Sequence[Path], new_rows: np.ndarray, has_text: np.ndarray, counts: Counter[str]
) -> Iterator[pa.RecordBatch]:
    documents = 0
    for shard in shards:
        table = read_whole(shard / "paragraphs.arrow")
        if not len(table):
            continue
        columns = {name: table[name].combine_chunks() for name in table.column_names}
        heads, tails, relations = (columns[name].flatten().to_numpy() for name in _FACT_COLUMNS)
        keep = new_rows[relations] >= 0
        offsets = np.append(0, keep.cumsum()).astype(np.int32)[columns["fact_head"].offsets.to_numpy()]
        for name, values in zip(_FACT_COLUMNS, (heads, tails, new_rows[relations]), strict=True):
            columns[name] = pa.ListArray.from_arrays(offsets, values[keep])
        columns["document"] = pc.add(columns["document"], documents)
        documents = columns["document"][-1].as_py() + 1
        counts["links_with_page"] += int(has_text[columns["link_entity"].flatten().to_numpy()].sum())
        counts["paragraphs_with_facts"] += int(np.count_nonzero(np.diff(offsets)))
        yield pa.record_batch(columns, schema=store.PARAGRAPHS)
