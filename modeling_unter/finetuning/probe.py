"""Fitting the heads alone, as logistic regressions on the frozen encoder's states.

With few labels this often beats tuning from a random head, whose early gradients wear the encoder down. It is also
the best place for tuning to start from.
"""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from ..model.entity_heads import mention_loss
from ..model.losses import classification_loss
from ..model.proposals import mention_grid
from ..model.recognition import Lesson
from ..model.targets import IGNORE
from ..pipelines.base import batch_slices, row_size
from ..text.windows import ModelInput
from .least_squares import fit_ridge

PENALTY = 100.0  # the precision of the weights' Gaussian prior, for features of unit variance and width 1024
HEAD_ITEMS = 20_000  # enough to fit a head that tuning will go on to improve
_PROPOSER_STEPS = 300

Collate = Callable[[list[ModelInput]], dict[str, Tensor]]


def some_rows(rows: list[ModelInput], seed: int) -> list[ModelInput]:
    """Random rows with about `HEAD_ITEMS` labels. A row counts for at least 10, as it costs a pass however small."""
    chosen, items = [], 0
    for row in random.Random(seed).sample(rows, len(rows)):
        chosen.append(row)
        items += max(10, len(row.get("word_starts", np.atleast_1d(row["labels"]))))
        if items >= HEAD_ITEMS:
            break
    return chosen


def fit_heads(
    model: Any, rows: Sequence[ModelInput], collate: Collate, batch_size: int, started: bool, final: bool
) -> None:
    """Fit each of the model's heads. Those that are `started`, from label names or earlier training, are built on.

    `final` says that no tuning follows, so a started proposer must learn the data's mentions here.
    """
    rows = sorted(rows, key=row_size, reverse=True)
    parts = list(batch_slices(rows, batch_size, model.device.type == "cpu"))

    def batches() -> Iterator[dict[str, Tensor]]:
        for part in tqdm(parts, "Fitting the head", unit="batch", delay=2):
            yield {name: tensor.to(model.device) for name, tensor in collate(rows[part]).items()}

    model.eval()
    if hasattr(model, "proposer") and (final or not started):
        _fit_proposer(model, batches(), started)
    with torch.no_grad():
        lessons = [_lessons(model, batch) for batch in batches()]
    for own in zip(*lessons, strict=True):
        layers, features, labels = zip(*own, strict=True)
        fit = fit_ridge if model.config.problem_type == "regression" else fit_layer
        fit(layers[0], torch.cat(features).float(), torch.cat(labels), started)


def _lessons(model: Any, batch: dict[str, Tensor]) -> list[Lesson]:
    """What each head is given for every labelled item [items, width], and those items' labels."""
    answers = [batch.pop(name) for name in ("labels", "relation_labels") if name in batch]
    if hasattr(model, "lessons"):
        return model.lessons(model.read(**batch), *answers)
    given: list[Tensor] = []
    with last_layer(model).register_forward_pre_hook(lambda _, inputs: given.append(inputs[0])):
        model(**batch)
    (wanted,), states = answers, given[0]
    kept = (wanted if wanted.ndim < states.ndim else wanted[..., 0]) != IGNORE
    return [Lesson(last_layer(model), states[kept], wanted[kept])]


def _fit_proposer(model: Any, batches: Iterable[dict[str, Tensor]], started: bool) -> None:
    """A proposer is not convex, so it takes steps of Adam on the frozen states."""
    cached = []
    with torch.no_grad():
        for batch in batches:
            labels, _ = batch.pop("labels"), batch.pop("relation_labels", None)
            words = model.read(**batch)
            cached.append(((words.reading.states, words.firsts, words.lasts), mention_grid(words, labels)))
    optimizer = torch.optim.Adam(model.proposer.parameters(), lr=1e-3 if started else 3e-3)
    for inputs, grid in islice(cycle(random.Random(0).sample(cached, len(cached))), max(_PROPOSER_STEPS, len(cached))):
        (mention_loss(model.proposer(*inputs), grid) / grid.sum().clamp(min=1)).backward()
        optimizer.step()
        optimizer.zero_grad()


def last_layer(model: nn.Module) -> nn.Linear:
    return [module for module in model.modules() if isinstance(module, nn.Linear)][-1]


def fit_layer(layer: nn.Linear, features: Tensor, labels: Tensor, started: bool = False) -> None:
    """Set the layer to the regularised optimum. `features` is overwritten.

    A `started` layer is kept, times a factor that is fitted too, and only what is added to it is regularised.
    """
    if not len(labels):
        return
    before = layer(features).detach() * started
    mean, spread = features.mean(0), features.std(0, correction=0)
    spread = spread + 0.1 * spread.mean() + 1e-6  # a nearly constant feature must not get a huge weight
    features.sub_(mean).div_(spread)
    weight = features.new_zeros(layer.weight.shape, requires_grad=True)
    bias = features.new_zeros(layer.out_features, requires_grad=True)
    trust = features.new_tensor(float(started), requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias, trust], max_iter=100, history_size=10, line_search_fn="strong_wolfe")
    precision, bias_precision = PENALTY * layer.in_features / 1024, 1.0 if started else 0.1

    def objective() -> Tensor:
        optimizer.zero_grad()
        # The bias has a weak prior too: a label without examples would otherwise sink without end.
        prior = (
            precision * weight.square().sum()
            + bias_precision * bias.square().sum()
            + 10 * (trust - float(started)) ** 2
        )
        logits = trust * before + features @ weight.T + bias
        loss = classification_loss(logits, labels, len(labels)) + prior / 2 / len(labels)
        loss.backward()
        return loss

    optimizer.step(objective)
    with torch.no_grad():
        layer.weight.mul_(trust).add_(weight / spread)
        layer.bias.mul_(trust).add_(bias - (weight / spread) @ mean)
