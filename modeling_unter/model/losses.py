"""Cross-entropy over a large vocabulary, and the loss of the classification heads."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from .targets import IGNORE

CHUNK_ROWS = {"cpu": 512, "other": 2048}


class _LinearCrossEntropy(torch.autograd.Function):
    """Takes the gradients along with the loss, a chunk of rows at a time, so that no logits are ever kept.

    `F.linear_cross_entropy` does the same, and with its default chunks takes five times as long on a CPU.
    """

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, scales: Tensor, differentiate: bool
    ) -> tuple[Tensor, Tensor]:
        device = hidden.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
        exact = torch.promote_types(weight.dtype, torch.float32)
        losses = hidden.new_empty(len(hidden), dtype=exact)
        needed = zip((hidden, weight, bias), ctx.needs_input_grad, strict=False)
        grads = [torch.zeros_like(tensor, dtype=exact) if differentiate and need else None for tensor, need in needed]
        # In half precision the products use scales of at most 1/16, which neither vanish nor overflow.
        unit = scales.new_ones(()) if dtype == exact else 16 * F.pad(scales, (0, 1), value=1e-30).max()
        step = CHUNK_ROWS.get(device, CHUNK_ROWS["other"])
        with torch.autocast(device, enabled=False):
            weight, bias = weight.to(dtype), bias.to(dtype)
            for start in range(0, len(hidden), step):
                rows = slice(start, start + step)
                states, wanted = hidden[rows].to(dtype), labels[rows, None]
                log_probs = F.linear(states, weight, bias).log_softmax(-1, dtype=exact)
                losses[rows] = -log_probs.gather(1, wanted)[:, 0]
                if not differentiate:
                    continue
                errors = log_probs.exp_().scatter_add_(1, wanted, log_probs.new_full(wanted.shape, -1.0)).to(dtype)
                scale = (scales[rows] / unit).to(dtype)
                if grads[0] is not None:
                    grads[0][rows] = (errors @ weight) * scale[:, None]
                if grads[1] is not None and dtype == exact:
                    grads[1].addmm_(errors.T, states * scale[:, None])
                elif grads[1] is not None:
                    grads[1] += errors.T @ (states * scale[:, None])
                if grads[2] is not None:
                    grads[2] += scale @ errors
        ctx.save_for_backward(unit, *grads)
        ctx.mark_non_differentiable(losses)
        return (losses * scales).sum(), losses

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        unit, *grads = ctx.saved_tensors
        if grad.device.type != "cpu" or grad * unit != 1:  # else a copy of the vocabulary's gradient is spared
            grads = [None if saved is None else saved * (grad * unit) for saved in grads]
        return *grads, None, None, None


@torch.compiler.disable
def linear_cross_entropy(
    hidden: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, scales: Tensor
) -> tuple[Tensor, Tensor]:
    """The cross-entropy of `hidden @ weight.T + bias`: its sum weighted by `scales`, and each row's own, detached.

    hidden: [targets, size]; weight: [vocabulary, size]; bias: [vocabulary]; labels and scales: [targets].
    """
    return _LinearCrossEntropy.apply(hidden, weight, bias, labels, scales, torch.is_grad_enabled())


def classification_loss(
    logits: Tensor, labels: Tensor, items: Tensor | int | None = None, smoothing: float = 0.0
) -> Tensor:
    """Cross-entropy for class indexes, or binary cross-entropy for multi-hot `labels` shaped like `logits`.

    The sum is divided by `items`, the labels that are not IGNORE in the whole accumulated batch; by default, in this
    one. A batch without labels has a loss of 0.
    """
    kept = labels != IGNORE
    if labels.shape == logits.shape:
        wanted = (labels * kept).float() * (1 - smoothing) + smoothing / 2
        cells = F.binary_cross_entropy_with_logits(logits.float(), wanted, reduction="none")
        total = (cells * kept).sum()
    elif labels.shape == logits.shape[:-1]:
        total = F.cross_entropy(
            logits.flatten(0, -2).float(), labels.flatten().long(), reduction="sum", label_smoothing=smoothing
        )
    else:
        raise ValueError(
            f"labels of shape {tuple(labels.shape)} do not fit logits of shape {tuple(logits.shape)}: give one class "
            "index, or one multi-hot list, for each span or pair."
        )
    return total / torch.as_tensor(kept.sum() if items is None else items, device=total.device).clamp(min=1)
