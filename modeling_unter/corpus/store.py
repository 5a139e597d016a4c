"""The stored corpus: six memory-mapped Arrow files, `stats.json`, and a manifest that describes them.

Offsets are code points, so one corpus serves every tokenizer. Opening reads no text, whatever the corpus's size.
"""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import InputError
from .arrow_files import map_table

FORMAT_VERSION = 3
FORMAT_NAME = "unter-corpus"
MANIFEST = "corpus.json"
STATS = "stats.json"
UNFINISHED = "unfinished-build"

_INTEGERS = pa.list_(pa.int32())
PARAGRAPHS = pa.schema(
    {
        "document": pa.int64(),
        "subject": pa.int32(),
        "is_description": pa.bool_(),
        "text": pa.string(),
        "link_start": _INTEGERS,
        "link_end": _INTEGERS,
        "link_entity": _INTEGERS,
        "link_by_name": pa.list_(pa.bool_()),
        "fact_head": _INTEGERS,
        "fact_tail": _INTEGERS,
        "fact_relation": _INTEGERS,
        "anchor_start": _INTEGERS,
        "anchor_end": _INTEGERS,
    }
)
ENTITIES = pa.schema({"id": pa.string(), "name": pa.string(), "text": pa.string()})
RELATIONS = pa.schema({"id": pa.string(), "label": pa.string(), "count": pa.int64()})
TYPES = pa.schema({"entity": pa.int32(), "source": pa.string(), "type": pa.string()})
LABELLED = pa.schema({"source": pa.string(), "all_pairs": pa.bool_(), "record": pa.string()})
ALIASES = pa.schema({"entity": pa.int32(), "alias": pa.string()})
TABLES = {  # each with the first format that had it
    "paragraphs.arrow": 1,
    "entities.arrow": 1,
    "relations.arrow": 1,
    "types.arrow": 2,
    "labelled.arrow": 2,
    "aliases.arrow": 3,
}
_RESUME = "this corpus is unfinished: run the same `unter corpus` command again to resume"
_SAMPLES, _SAMPLE_BYTES = 64, 1 << 16


@dataclass(frozen=True)
class Corpus:
    """`subject`, `link_entity`, `fact_head` and `fact_tail` are rows of `entities`; `fact_relation` of `relations`.

    `anchor_start` and `anchor_end` are the documents' own links that resolve to no entity. `types` gives rows of
    `entities` their types, and its `source` names the label set. `labelled` holds records as JSON; `all_pairs` says
    that a pair of spans which a record does not list has no relation. `aliases` are the entities' other names.
    """

    paragraphs: pa.Table
    entities: pa.Table
    relations: pa.Table
    fingerprint: str
    stats: dict[str, Any]
    path: Path
    types: pa.Table = field(default_factory=TYPES.empty_table)
    labelled: pa.Table = field(default_factory=LABELLED.empty_table)
    aliases: pa.Table = field(default_factory=ALIASES.empty_table)


def open_corpus(path: str | os.PathLike[str]) -> Corpus:
    """Map a corpus that `unter corpus` finished, or raise InputError saying what the folder is instead."""
    folder = Path(path)
    if not folder.is_dir():
        raise InputError("there is no such folder; `unter corpus` builds a corpus", folder)
    if not (folder / MANIFEST).is_file():
        if (folder / UNFINISHED).exists():
            raise InputError(_RESUME, folder)
        raise InputError(f"not a corpus, as it has no {MANIFEST}; `unter corpus` builds one", folder)
    name = MANIFEST
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if not is_manifest(manifest):
            raise InputError(f"not a corpus: its {MANIFEST} was not written by `unter corpus`", folder)
        if manifest["format_version"] > FORMAT_VERSION:
            versions = f"format version {manifest['format_version']}, and this release reads up to {FORMAT_VERSION}"
            raise InputError(f"the corpus has {versions}: upgrade modeling-unter", folder)
        fingerprint, checks = manifest["fingerprint"], manifest["files"]
        tables = []
        for name in (table for table, since in TABLES.items() if since <= manifest["format_version"]):
            if quick_check(folder / name) != checks[name]:
                raise ValueError("it differs from the file that was written")
            tables.append(map_table(folder / name))
        name = STATS
        stats = json.loads((folder / STATS).read_bytes())
    except InputError:
        raise
    except (FileNotFoundError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        if isinstance(error, FileNotFoundError) and (folder / UNFINISHED).exists():
            raise InputError(_RESUME, folder) from None
        cause = "it is missing" if isinstance(error, FileNotFoundError) else error
        raise InputError(
            f"the corpus is damaged ({name}: {cause}); copy it again, or build it in a new folder", folder
        ) from None
    paragraphs, entities, relations, *newer_tables = tables
    return Corpus(_with_anchors(paragraphs), entities, relations, fingerprint, stats, folder, *newer_tables)


def _with_anchors(paragraphs: pa.Table) -> pa.Table:
    """Add the columns that format 1 lacks, as empty lists."""
    if "anchor_start" in paragraphs.column_names:
        return paragraphs
    sizes = [len(chunk) for chunk in paragraphs["text"].chunks]
    empty = pa.ListArray.from_arrays(np.zeros(max(sizes, default=0) + 1, np.int32), pa.array([], pa.int32()))
    column = pa.chunked_array([empty[:size] for size in sizes], _INTEGERS)
    return paragraphs.append_column("anchor_start", column).append_column("anchor_end", column)


def is_manifest(value: Any) -> bool:
    return isinstance(value, dict) and value.get("format") == FORMAT_NAME


def write_manifest(folder: Path) -> None:
    """Describe the finished tables in `folder`."""
    content = hashlib.sha256()
    for name in TABLES:
        with pa.OSFile(str(folder / name)) as file:
            reader = pa.ipc.open_file(file)
            for index in range(reader.num_record_batches):
                for column in reader.get_batch(index).columns:
                    _hash_values(column, content)
    manifest = {
        "format": FORMAT_NAME,
        "format_version": FORMAT_VERSION,
        "fingerprint": content.hexdigest(),
        "files": {name: quick_check(folder / name) for name in TABLES},
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")


def _hash_values(array: pa.Array, content: Any) -> None:
    """Hash the values and not the file, whose padding depends on how the rows were cut and on Arrow's release."""
    if pa.types.is_list(array.type):
        _hash_values(array.value_lengths(), content)
        _hash_values(array.flatten(), content)
    elif pa.types.is_string(array.type):
        content.update("\0".join([*array.to_pylist(), ""]).encode())
    else:
        content.update(array.to_numpy(zero_copy_only=False).astype("<i8").tobytes())


def quick_check(path: Path) -> dict[str, Any]:
    """The size and a hash of 4 MB spread over the file: all of a small one, and still instant on a huge one."""
    size, digest = path.stat().st_size, hashlib.sha256()
    with path.open("rb") as file:
        for index in range(_SAMPLES):
            file.seek(max(0, size - _SAMPLE_BYTES) * index // (_SAMPLES - 1))
            digest.update(file.read(_SAMPLE_BYTES))
    return {"bytes": size, "sampled_sha256": digest.hexdigest()}
