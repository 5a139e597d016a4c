"""`UnterDataCollator`, for `Trainer`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from .recognition import padded
from .targets import IGNORE
from .tokenization import SPAN_FIELDS, UnterTokenizer

_MODEL_FIELDS = ("input_ids", "attention_mask", "token_type_ids", *SPAN_FIELDS, "pair_codes", "label", "labels")


@dataclass
class UnterDataCollator:
    """Pads rows that `UnterTokenizer` or `encode_examples` encoded into a batch.

    A row's `labels` hold one class index, or one multi-hot list, for each of its pairs, or of its spans where it has
    no pairs. A row without spans has one class index for each token, or one label for the whole text. Columns that the
    model does not take are left out.

    Args:
        tokenizer: The model's tokenizer.
        pad_to_multiple_of: Pad the tokens to a multiple of this, which some accelerators prefer.

    Returns:
        When called on a list of rows, the model's arguments as tensors.

    Example:

    ```python
    >>> from modeling_unter import UnterDataCollator, UnterTokenizer
    >>> tokenizer = UnterTokenizer.from_pretrained(encoder)
    >>> rows = [tokenizer("Ada left Oslo.", spans=[(0, 3), (9, 13)]), tokenizer("Bo left.", spans=[(0, 2)])]
    >>> UnterDataCollator(tokenizer)(rows)["span_starts"].tolist()
    [[1, 3], [1, -1]]

    ```
    """

    tokenizer: UnterTokenizer
    pad_to_multiple_of: int | None = None

    def __call__(self, features: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        rows = [{name: row[name] for name in _MODEL_FIELDS if name in row} for row in features]
        if "word_starts" in features[0]:
            return self._with_words(features)
        tags = [row.pop("labels") for row in rows] if all(map(_has_tags, rows)) else []
        batch = dict(self.tokenizer.pad(rows, pad_to_multiple_of=self.pad_to_multiple_of, return_tensors="pt"))
        if tags:
            batch["labels"] = torch.full_like(batch["input_ids"], IGNORE)
            for line, row in zip(batch["labels"], tags, strict=True):
                start = len(line) - len(row) if self.tokenizer.padding_side == "left" else 0
                line[start : start + len(row)] = torch.as_tensor(row)
        return batch

    def _with_words(self, features: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """A batch from the rows of `encode_examples` for a model that finds spans."""
        rows = [{"input_ids": row["input_ids"]} for row in features]
        options = {"pad_to_multiple_of": self.pad_to_multiple_of, "padding_side": "right", "return_tensors": "pt"}
        batch = dict(self.tokenizer.pad(rows, **options))
        for name in ("word_starts", "word_ends"):
            batch[name] = pad_sequence([torch.tensor(row[name]) for row in features], True, padding_value=-1)
        for name, fields in (("labels", 3), ("relation_labels", 5)):
            if name in features[0]:
                batch[name] = padded([row[name] for row in features], fields)
        return batch


def _has_tags(row: Mapping[str, Any]) -> bool:
    """Whether a row's labels are one class index for each token."""
    if "span_starts" in row or "labels" not in row:
        return False
    labels = torch.as_tensor(row["labels"])
    return labels.shape == (len(row["input_ids"]),) and not labels.is_floating_point()
