"""Our attention function, for every backbone: it can keep a text's keys and values, and is faster to train on a CPU.

PyTorch's fused CPU kernel has no dropout. Its fallback draws one random number for each weight, in one thread, and
guards against rows that see nothing, which our masks never have. This draws four weights from each random number.
In bfloat16, the fused kernel's backward pass is slower than plain products, so it is avoided there too.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import eager_mask

_NAME = "unter"
_LEVELS = 2**16

Memory = dict[nn.Module, tuple[Tensor, Tensor]]  # each attention module's keys and values [texts, heads, tokens, size]


class Recall(NamedTuple):
    """Lets each row of a pass attend to a text that was read before, as well as to itself."""

    memory: Memory
    texts: Tensor  # [rows]: the text of each


def drop_mask(shape: torch.Size, probability: float) -> tuple[Tensor, float]:
    """Which weights to drop, and the factor for the others. The probability is rounded to a multiple of 2^-16."""
    dropped = min(round(probability * _LEVELS), _LEVELS - 1)
    words = torch.empty((shape.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[: shape.numel()].view(shape)
    return draws < dropped - _LEVELS // 2, _LEVELS / (_LEVELS - dropped)


def attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    dropout: float,
    scaling: float,
    keep: Memory | None = None,
    recall: Recall | None = None,
    asked: Tensor | None = None,
    **kwargs: Any,
) -> tuple[Tensor, None]:
    """query, key and value: [batch, heads, slots, size]; the mask is additive. Returns [batch, slots, heads, size].

    Given `asked` [batch, slots], the result is right for those slots alone.
    """
    if asked is not None and attention_mask is not None and query.device.type == "cpu":
        at = torch.arange(len(asked))[:, None], asked.argsort(descending=True)[:, : max(1, int(asked.sum(1).max()))]
        some, mask = (rows.transpose(1, 2)[at].transpose(1, 2) for rows in (query, attention_mask))
        part, _ = attention(module, some, key, value, mask, dropout=dropout, scaling=scaling, **kwargs)
        return part.new_zeros(*asked.shape, *part.shape[2:]).index_put_(at, part), None
    if keep is not None:
        keep[module] = key, value
    if recall is not None:
        kept = zip(recall.memory[module], (key, value), strict=True)
        key, value = (torch.cat([text.index_select(0, recall.texts), own], dim=2) for text, own in kept)
    slow_when_fused = dropout or (value.dtype == torch.bfloat16 and value.requires_grad)
    if query.device.type != "cpu" or not slow_when_fused:
        return sdpa_attention_forward(
            module, query, key, value, attention_mask, dropout=dropout, scaling=scaling, **kwargs
        )
    scores = (query * scaling) @ key.mT
    if attention_mask is not None:
        scores += attention_mask.to(scores.dtype).clamp(min=torch.finfo(scores.dtype).min / 2)
    weights = scores.softmax(-1)
    if not dropout:
        return (weights @ value).transpose(1, 2).contiguous(), None
    dropped, factor = drop_mask(weights.shape, dropout)
    return (weights.masked_fill(dropped, 0) @ value * factor).transpose(1, 2).contiguous(), None


def use_own_attention(backbone: PreTrainedModel) -> None:
    """Switch a stock encoder to `attention`. The choice is not saved with the model."""
    if backbone.config._attn_implementation != _NAME:
        backbone.config._attn_implementation = _NAME


AttentionInterface.register(_NAME, attention)
AttentionMaskInterface.register(_NAME, eager_mask)
