"""What the rows of pairs tell a model about all of a text's spans: their types, and how each pair lies among them."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..data.labels import labels_of
from ..data.records import Span
from ..model.input_types import type_ids
from ..model.pair_layout import Neighbours
from ..model.targets import TokenSpan
from ..text.windows import ModelInput
from .pairs import Located, PairRows


def with_context(
    rows: PairRows, config: Any, spans: Sequence[Span], located: Located, borders: list[int], counts: Counter[str]
) -> PairRows:
    """The rows with the `token_type_ids` and the `pair_codes` that this model reads."""
    ids = type_ids(config)
    if rows and ids:
        kinds = [next((ids[label] for label in labels_of(span) if label in ids), 0) for span in spans]
        counts["spans with none of the types that this model reads, which makes it less accurate"] += kinds.count(0)
        # Training has shown no layout of typed spans beside tokens without types.
        typed: list[Any] = [span if kind else {} for span, kind in zip(spans, kinds, strict=True)]
        return _with_codes(_with_types(rows, kinds, located), typed, located, borders)
    if config.task == "extraction" and getattr(config, "pair_layout", False):  # a folder's own, older code lacks it
        return _with_codes(rows, spans, located, borders)
    return rows


def _with_types(rows: PairRows, kinds: Sequence[int], located: Located) -> PairRows:
    """`kinds` holds each span's token type, or 0. An inner span covers an outer."""
    longest_first = sorted((at[0] - at[1], at, kind) for at, kind in zip(located, kinds, strict=True) if at and kind)
    by_token = {token: kind for _, (first, last), kind in longest_first for token in range(first, last + 1)}

    def token_types(row: ModelInput, first_head: TokenSpan | None) -> list[int]:
        start = (first_head or (0, 0))[0] - row["span_starts"][0] + 1
        return [0, *(by_token.get(start + place, 0) for place in range(len(row["input_ids"]) - 2)), 0]

    return [(row | {"token_type_ids": token_types(row, located[held[0][0]])}, held) for row, held in rows]


def _with_codes(rows: PairRows, spans: Sequence[Span], located: Located, borders: list[int]) -> PairRows:
    entities = {  # a list of entities ends with its sentence, so that is part of the type
        index: (*tokens, (*labels_of(span), bisect_right(borders, tokens[0])) if labels_of(span) else None)
        for index, (span, tokens) in enumerate(zip(spans, located, strict=True))
        if tokens
    }
    near, number = Neighbours([*entities.values()]), {index: place for place, index in enumerate(entities)}
    return [(row | {"pair_codes": [near.code(number[h], number[t]) for h, t in held]}, held) for row, held in rows]
