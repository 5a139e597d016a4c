"""How much a name resembles the glossary's, learnt from matched and unmatched names alone (Elkan and Noto 2008).

A classifier tells the matched names from all others, although some of those are of the glossary's types as well. Such a
name then scores about as high as a matched one does that the classifier has not seen.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

_FOLDS = 3
_PENALTY = 500.0


def resemblance(features: NDArray[Any], kinds: NDArray[Any], count: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each name's resemblance, which is 1 for a typical matched name, and the kind that it resembles most.

    features: [names, size]; kinds: [names], 0 for an unmatched name, else from 1 to `count`. No name is judged by a
    classifier that has seen it.
    """
    inputs, wanted = torch.from_numpy(features).float(), torch.from_numpy(kinds)
    inputs = (inputs - inputs.mean(0)) / (inputs.std(0, correction=0) + 1e-6)
    chances, folds = torch.zeros(len(inputs), 1 + count), torch.arange(len(inputs)) % _FOLDS
    for fold in range(_FOLDS):
        weight, bias = _fit(inputs[folds != fold], wanted[folds != fold], 1 + count)
        chances[folds == fold] = (inputs[folds == fold] @ weight + bias).softmax(1)
    matched = 1 - chances[:, 0].numpy()
    return matched / max(matched[kinds > 0].mean(), 1e-6), 1 + np.argmax(chances[:, 1:].numpy(), axis=1)


def _fit(inputs: Tensor, wanted: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    weight, bias = torch.zeros(inputs.shape[1], classes, requires_grad=True), torch.zeros(classes, requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=30, history_size=10, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        prior = _PENALTY * weight.square().sum() + 0.1 * bias.square().sum()
        loss = (F.cross_entropy(inputs @ weight + bias, wanted, reduction="sum") + prior / 2) / max(1, len(wanted))
        loss.backward()
        return loss

    optimizer.step(objective)
    return weight.detach(), bias.detach()
