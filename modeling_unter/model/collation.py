"""`UnterDataCollator`, for `Trainer`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .tokenization import SPAN_FIELDS, UnterTokenizer

_MODEL_FIELDS = ("input_ids", "attention_mask", "token_type_ids", *SPAN_FIELDS, "label", "labels")


@dataclass
class UnterDataCollator:
    """Pads rows that `UnterTokenizer` encoded into a batch for `UnterForSpanClassification`.

    A row's `labels` hold one class index, or one multi-hot list, for each of its pairs, or of its spans where it has
    no pairs. Columns that the model does not take are left out.
    """

    tokenizer: UnterTokenizer
    pad_to_multiple_of: int | None = None

    def __call__(self, features: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        rows = [{name: row[name] for name in _MODEL_FIELDS if name in row} for row in features]
        return dict(self.tokenizer.pad(rows, pad_to_multiple_of=self.pad_to_multiple_of, return_tensors="pt"))
