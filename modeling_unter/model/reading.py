"""Reading a text once, and placing markers on it afterwards.

Markers never change the text's states. So which spans to mark can be decided from those states, and the markers then
go through the layers alone, attending to the keys and values that the text left there.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import PreTrainedModel

from .attention import Memory, Recall, use_own_attention
from .markers import Layout, append_markers, encode, encode_after

_GROUPS_A_ROW = {2: 2, 4: 6}  # by a group's size. Each row copies its text's keys, and the last of a text is padded.
_ROWS_A_PASS = 256


class Reading:
    """A batch of texts that has been through the encoder. `states` is [texts, tokens, hidden]."""

    def __init__(self, backbone: PreTrainedModel, layout: Layout, **options: Any) -> None:
        use_own_attention(backbone)
        self.backbone, self.layout, self.memory = backbone, layout, Memory()
        self.output = encode(backbone, layout, keep=self.memory, **options)
        self.states: Tensor = self.output.last_hidden_state

    def features(self, texts: Tensor, tokens: Tensor, marker_ids: list[int] | None) -> Tensor:
        """What a head reads of spans or pairs: their markers' states, then the mean state of each span's tokens.

        texts: [groups], ascending; tokens: [groups, 2 or 4], each span's first and last. Without `marker_ids`, those
        tokens stand for the markers. Returns [groups, (3 or 6) * hidden].
        """
        ends = self.states[texts[:, None], tokens] if marker_ids is None else self._mark(texts, tokens, marker_ids)
        means = run_means(self.states, texts[:, None], tokens[:, 0::2], tokens[:, 1::2])
        return torch.cat([ends.flatten(1), means.flatten(1).to(ends.dtype)], dim=1)

    def _mark(self, texts: Tensor, tokens: Tensor, marker_ids: list[int]) -> Tensor:
        """[groups, markers, hidden]. The groups are dealt into short rows, as texts differ in how many they have."""
        if not len(texts):
            return self.states.new_zeros(0, len(marker_ids), self.states.shape[-1])
        width = _GROUPS_A_ROW[len(marker_ids)]
        place = (torch.arange(len(texts), device=texts.device) - torch.searchsorted(texts, texts)) % width
        row, owners = (place == 0).cumsum(0) - 1, texts[place == 0]
        rows = tokens.new_full((len(owners), width, len(marker_ids)), -1).index_put((row, place), tokens)
        states = []
        for own, marked in zip(owners.split(_ROWS_A_PASS), rows.split(_ROWS_A_PASS), strict=True):
            layout = append_markers(Layout(*(field[own] for field in self.layout)), marked, marker_ids)
            states.append(encode_after(self.backbone, layout, self.states.shape[1], Recall(self.memory, own)))
        return torch.cat(states).unflatten(1, (width, len(marker_ids)))[row, place]


def run_means(values: Tensor, texts: Tensor, firsts: Tensor, lasts: Tensor) -> Tensor:
    """The mean of `values` [texts, places, size] over each run of places, from its first to its last."""
    sums = F.pad(values.float().cumsum(1), (0, 0, 1, 0))
    return (sums[texts, lasts + 1] - sums[texts, firsts]) / (lasts + 1 - firsts)[..., None]
