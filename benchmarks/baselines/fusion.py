"""ERNIE's aggregators (Zhang et al. 2019), as additions to the upper half of a BERT's layers.

In each, the entities of a row attend to one another. Then an entity and the first token of its mention share the inner
state of the layer's feed-forward block, from which both are updated.
"""

from typing import Any

import torch
from torch import Tensor, nn

from .linker import UNLINKED

_HEADS = 4


class Fusion(nn.Module):
    """Becomes a part of `backbone`. `look_up` must come before each pass. The entities' `vectors` are not trained."""

    def __init__(self, backbone: Any, vectors: Tensor) -> None:
        super().__init__()
        layers, width = backbone.encoder.layer[len(backbone.encoder.layer) // 2 :], vectors.shape[1]
        self.vectors, self.stream = vectors * width**0.5, _Stream()
        self.aggregators = nn.ModuleList(
            _Aggregator(layer.intermediate, width, self.stream, layer is layers[-1]) for layer in layers
        )
        backbone.fusion = self

    def look_up(self, entity_ids: Tensor) -> None:
        """entity_ids: [batch, tokens], a row of `vectors` at the first token of a mention, and UNLINKED elsewhere."""
        linked = entity_ids != UNLINKED
        tokens = (~linked).byte().argsort(dim=1, stable=True)[:, : max(1, int(linked.sum(1).max()))]
        self.stream.tokens, self.stream.real = tokens, linked.gather(1, tokens)
        self.stream.states = self.vectors[entity_ids.gather(1, tokens).clamp(min=0)]


class _Stream:
    """The entities of the pass that is under way."""

    tokens: Tensor  # [batch, entities]
    real: Tensor  # [batch, entities]: not padding
    states: Tensor  # [batch, entities, width]


class _Aggregator(nn.Module):
    def __init__(self, intermediate: Any, width: int, stream: _Stream, is_last: bool) -> None:
        super().__init__()
        self.stream, inner = stream, intermediate.dense.out_features
        self.attention, self.attention_norm = (
            nn.MultiheadAttention(width, _HEADS, batch_first=True),
            nn.LayerNorm(width),
        )
        self.inward = nn.Linear(width, inner, bias=False)
        nn.init.normal_(self.inward.weight, std=0.02)
        intermediate.dense.register_forward_hook(self._add_entities)
        if not is_last:
            self.outward, self.outward_norm = nn.Linear(inner, width), nn.LayerNorm(width)
            intermediate.register_forward_hook(self._update_entities)

    def _add_entities(self, _: Any, inputs: Any, inner: Tensor) -> Tensor:
        stream, states = self.stream, self.stream.states
        hidden = ~stream.real & stream.real.any(1, keepdim=True)  # a row that sees nothing would give NaN
        attended, _ = self.attention(states, states, states, key_padding_mask=hidden, need_weights=False)
        stream.states = self.attention_norm(states + attended)
        added = self.inward(stream.states) * stream.real[..., None]
        return inner.index_put_(self._places(), added.to(inner.dtype), accumulate=True)

    def _update_entities(self, _: Any, inputs: Any, inner: Tensor) -> None:
        self.stream.states = self.outward_norm(self.stream.states + self.outward(inner[self._places()]))

    def _places(self) -> tuple[Tensor, Tensor]:
        return torch.arange(len(self.stream.tokens))[:, None], self.stream.tokens
