"""Training a head that gives a number: its loss, and its fit on the frozen encoder's states."""

import torch
from torch import Tensor, nn

from ..errors import InputError


def squared_error(logits: Tensor, labels: Tensor, items: Tensor | None, smoothing: float) -> Tensor:
    """The sum over the rows, divided by `items`: the rows of the whole accumulated batch, by default of this one."""
    if smoothing:
        raise InputError("--label_smoothing_factor does not apply to regression")
    errors = logits[:, 0].float() - labels
    return errors.square().sum() / torch.as_tensor(len(labels) if items is None else items).clamp(min=1)


@torch.no_grad()
def fit_ridge(layer: nn.Linear, features: Tensor, labels: Tensor, started: bool = False) -> None:
    """Set the layer by ridge regression, with the penalty that predicts left-out rows best.

    A `started` layer is kept, and only its errors are fitted.
    """
    wanted = (labels - layer(features)[:, 0] * started).cpu().double()
    states = features.cpu().double()
    mean, offset = states.mean(0), wanted.mean()
    left, values, right = torch.linalg.svd(states - mean, full_matrices=False)
    along, shares = left.T @ (wanted - offset), left.square()

    def left_out_error(penalty: Tensor) -> float:
        kept = values.square() / (values.square() + penalty)
        leverage = shares @ kept + 1 / len(wanted)
        return float(((wanted - offset - left @ (kept * along)) / (1 - leverage)).square().sum())

    penalty = min(values.square().mean().clamp(min=1e-12) * torch.logspace(-4, 4, 17), key=left_out_error)
    weight = right.T @ (along * values / (values.square() + penalty))
    layer.weight.mul_(started).add_(weight.to(layer.weight))
    layer.bias.mul_(started).add_((offset - weight @ mean).to(layer.bias))
