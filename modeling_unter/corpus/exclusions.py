"""The entity pairs of evaluation files, whose facts must stay out of pre-training.

Pairs go by id and in either order, whatever the relation: names and relation sets differ between snapshots.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import InputError
from .knowledge import FACT_COLUMNS, read_facts
from .rows import cell_text, pick, read_objects


def read_excluded_pairs(path: Path, counts: Counter[str]) -> list[tuple[str, str]]:
    objects = read_objects(path)
    if objects is None:
        pairs = [(head, tail) for head, _, tail in read_facts(path)]
    else:
        pairs = [
            (cell_text(head, "an id", path, line), cell_text(tail, "an id", path, line))
            for line, value in objects
            for head, tail in _pairs(value, path, line)
        ]
    known = [pair for pair in pairs if all(pair)]
    if not known:
        raise InputError(
            "holds no pair of entity ids, so it would exclude nothing. --exclude_facts takes Wiki80 rows with h.id and "
            't.id, records whose related spans have an "entity", or head, relation, tail triples',
            path,
        )
    counts["exclusion_rows_without_ids"] += len(pairs) - len(known)
    return known


def _pairs(value: Any, path: Path, line: int) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, list) and len(value) == 3:
        yield value[0], value[2]
    elif isinstance(value, dict) and "spans" in value:
        try:
            for relation in value.get("relations") or ():
                head, tail = (value["spans"][relation[end]].get("entity") for end in ("head", "tail"))
                yield head, tail
        except (LookupError, TypeError, AttributeError):
            raise InputError('a relation\'s "head" and "tail" must be indexes into "spans"', path, line) from None
    else:
        row = pick(value, FACT_COLUMNS, path, line)
        head, tail = (end.get("id") if isinstance(end, dict) else end for end in (row["head"], row["tail"]))
        yield head, tail
