"""Cutting a training batch into parts of like length, as a CPU pays for every slot of padding.

The parts' gradients add up to the batch's own, so the order of the data and the steps stay as they are.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from torch import Tensor

from ..text.windows import ModelInput

PARTS = "parts"
_PASS_COST = 60  # in slots: what a further pass costs, mostly by adding up the gradients


def _lengths(row: ModelInput) -> tuple[int, int]:
    """A row's tokens and its markers, which are padded apart."""
    return len(row["input_ids"]), 2 * len(row.get("span_starts", ()))


def cheapest_parts(rows: Sequence[ModelInput]) -> list[list[ModelInput]]:
    """The rows in order of size, cut where the padding that is saved outweighs a further pass."""
    rows = sorted(rows, key=lambda row: sum(_lengths(row)))
    best: list[tuple[int, list[int]]] = [(0, [0])]  # for each count of rows: the least cost, and its cuts
    for end in range(1, len(rows) + 1):
        tokens, markers, options = 0, 0, []
        for start in reversed(range(end)):
            tokens, markers = map(max, zip((tokens, markers), _lengths(rows[start]), strict=True))
            options.append((best[start][0] + _PASS_COST + (end - start) * (tokens + markers), start))
        cost, start = min(options)
        best.append((cost, [*best[start][1], end]))
    return [rows[start:end] for start, end in pairwise(best[-1][1])]


@dataclass
class InParts:
    """A collator that gives the whole batch, from which `Trainer` counts labels and tokens, and its parts too."""

    collate: Callable[[list[ModelInput]], dict[str, Tensor]]

    def __call__(self, rows: list[ModelInput]) -> dict[str, Any]:
        return self.collate(rows) | {PARTS: [self.collate(part) for part in cheapest_parts(rows)]}
