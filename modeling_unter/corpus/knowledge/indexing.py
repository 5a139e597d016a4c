"""The second pass: join the knowledge base with the parsed shards, and write the `Index` and the stored tables."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...errors import InputError
from .. import store
from ..arrow_files import write_batches
from ..settings import CorpusSettings
from . import joins, staging
from .database import Database, load_rows, open_database, scalar, stream
from .entity_types import collect_types, load_type_files
from .exclusions import Exclusions
from .mapped import write_groups
from .wikidata import PROPERTIES

logger = logging.getLogger(__name__)

_PAIRS = pa.schema({"head": pa.string(), "tail": pa.string()})
_ALIASES = "SELECT entity, name AS alias FROM spellings ANTI JOIN described USING (entity, name) ORDER BY ALL"
_UNMATCHED_FILES = """
SELECT file, min([head, tail]) FROM fact_rows LEFT JOIN refs h ON head = h.key LEFT JOIN refs t ON tail = t.key
WHERE file >= 0 GROUP BY file HAVING count(h.entity + t.entity) = 0 ORDER BY file
"""


def write_index(job: tuple[CorpusSettings, Sequence[Path], Sequence[Path], Exclusions], folder: Path) -> dict[str, Any]:
    """A job holds the settings, the shards of the documents and of Wikidata, and what to exclude."""
    settings, shards, wikidata, excluded = job
    counts: Counter[str] = Counter()
    with open_database(folder / "spill", settings.num_workers) as database:
        staging.load_entities(database, settings.entities, wikidata, counts)
        staging.load_facts(database, settings.facts, wikidata)
        staging.load_labels(database, settings.relations, wikidata, counts)
        staging.load_shards(database, shards)
        load_rows(database, "excluded_rows", _PAIRS, excluded.pairs)
        load_type_files(database, settings.types)
        joins.resolve_links(database, counts)
        joins.resolve_facts(database, counts)
        _check_facts(database, settings, counts)

        database.execute("SET preserve_insertion_order = true")  # or a sorted result may be streamed out of order
        size = counts["entities"]
        for name, keys, query in (
            ("targets", len(shards), "SELECT shard, coalesce(entity, -1) FROM resolved ORDER BY shard, target"),
            ("outgoing", size, "SELECT head, tail, relation FROM facts ORDER BY ALL"),
            ("incoming", size, "SELECT DISTINCT tail, head FROM facts ORDER BY ALL"),
            ("names", size, "SELECT entity FROM spellings ORDER BY ALL"),
            ("descriptions", 1, "SELECT 0, entity FROM entities ANTI JOIN own_pages USING (entity) "
                                "WHERE text_place IS NOT NULL ORDER BY entity"),
        ):  # fmt: skip
            write_groups(stream(database, query), keys, folder / name)
        for name, schema, query in (
            ("names", pa.schema({"name": pa.string()}), "SELECT name FROM spellings ORDER BY entity, name"),
            ("entities", store.ENTITIES, "SELECT id, name, text FROM described ORDER BY entity"),
            ("aliases", store.ALIASES, _ALIASES),
            ("relations", PROPERTIES, "SELECT id, label FROM relations ORDER BY relation"),
        ):
            write_batches(folder / f"{name}.arrow", stream(database, query), schema)
        collect_types(database, settings.types, folder / "entities.arrow", counts)
        write_batches(folder / "types.arrow", stream(database, "SELECT * FROM types ORDER BY ALL"), store.TYPES)
    return {"counts": counts}


def _check_facts(database: Database, settings: CorpusSettings, counts: Counter[str]) -> None:
    if counts["facts_read"] and not scalar(database, "SELECT count(*) FROM relations"):
        example = scalar(database, "SELECT min(relation) FROM fact_rows")
        cause = (
            f"the relations are codes such as {example!r}, and none has a label: pass --relations with ids and labels"
        )
        if settings.facts:
            raise InputError(cause, settings.relations or settings.facts[0])
        logger.warning("No fact of %s can be used: %s", settings.wikidata, cause)
    unmatched = database.execute(_UNMATCHED_FILES).fetchone()
    if unmatched:
        file, (head, tail) = unmatched
        raise InputError(
            f"no fact joins two entities (one goes from {head!r} to {tail!r}). Heads and tails must be the ids or "
            "unambiguous names of entities; without a header, the columns are head, relation, tail",
            settings.facts[file],
        )
    if unknown := counts["dropped_facts_unknown_entity"]:
        example = scalar(
            database,
            "SELECT min(key) FROM (SELECT unnest([head, tail]) AS key FROM fact_rows) ANTI JOIN refs USING (key)",
        )
        logger.warning(
            "%d of %d facts are dropped, as their head or tail (such as %r) is not the id or the unambiguous name of "
            "an entity", unknown, counts["facts_read"], example,
        )  # fmt: skip
    if settings.exclude_facts and counts["facts_read"] and not counts["dropped_facts_excluded"]:
        logger.warning("--exclude_facts matches no fact. Do its files use the same ids as the knowledge base?")
