"""Store labelled files as records, without the texts and the facts that evaluation files hold."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..data.loading import iter_records
from ..data.records import ReadReport, Record
from . import store
from .arrow_files import write_rows
from .knowledge.exclusions import Exclusions, text_key
from .rows import source_names
from .workers import run_shards


def parse_labelled(
    files: Sequence[Path], excluded: Exclusions, folder: Path, num_workers: int, skip_bad_rows: bool
) -> list[Path]:
    """Write a shard for each file."""
    jobs = zip(source_names(files), files, strict=True)
    parse = partial(_parse_file, excluded=excluded, skip_bad_rows=skip_bad_rows)
    return run_shards(parse, jobs, folder, num_workers, "Reading labelled files")


def _parse_file(job: tuple[str, Path], folder: Path, excluded: Exclusions, skip_bad_rows: bool) -> dict[str, Any]:
    source, path = job
    report, counts = ReadReport(), Counter[str]()
    kept, one_pair_each = [], True
    for record in iter_records(path, report=report, skip_bad_rows=skip_bad_rows):
        relations = record.get("relations", [])
        one_pair_each &= len(record.get("spans", ())) <= 2 and len(relations) == 1
        counts["labelled_read"] += 1
        if text_key(record["text"]) in excluded.texts:
            counts["dropped_records_excluded_text"] += 1
            continue
        lost = _drop_excluded_relations(record, excluded)
        counts["dropped_relations_excluded"] += lost
        counts.update(labelled_spans=len(record.get("spans", ())), labelled_relations=len(relations) - lost)
        kept.append((json.dumps(record, ensure_ascii=False), lost))
    bad = report.counts["bad rows skipped"]
    counts.update(labelled_read=bad, dropped_records_bad_row=bad)
    all_pairs = not one_pair_each if report.lists_all_relations is None else report.lists_all_relations
    # A record that lost a relation no longer lists them all: that pair must not be taught as having none.
    rows = [(source, all_pairs and not lost, record) for record, lost in kept]
    write_rows(folder / "labelled.arrow", rows, store.LABELLED)
    return {"counts": counts + Counter(labelled=len(rows)), "sources": {source: len(rows)}}


def _drop_excluded_relations(record: Record, excluded: Exclusions) -> int:
    if not (relations := record.get("relations")):
        return 0
    ids = [span.get("entity", "") for span in record["spans"]]
    record["relations"] = [
        relation for relation in relations if not excluded.has_pair(ids[relation["head"]], ids[relation["tail"]])
    ]
    return len(relations) - len(record["relations"])
