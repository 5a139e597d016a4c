"""TransE (Bordes et al. 2013): unit vectors, such that a head plus its relation lies near the tail."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDTH = 100  # as in ERNIE
_BATCH, _RIVALS, _SHARPNESS, _LEARNING_RATE = 1024, 128, 8.0, 0.1


def train_transe(triples: Tensor, size: int, epochs: int) -> dict[str, Tensor]:
    """The `vectors` of the `entities` that have a triple. Nodes from `size` on are types, and are not returned.

    Each end of a triple competes in a softmax with the same end of others, which needs fewer epochs than a margin does.
    """
    torch.manual_seed(0)
    nodes, ends = triples[:, ::2].unique(return_inverse=True)
    points, shifts = nn.Embedding(len(nodes), WIDTH, sparse=True), nn.Embedding(int(triples[:, 1].max()) + 1, WIDTH)
    for table in (points, shifts):
        nn.init.normal_(table.weight, std=0.3 * WIDTH**-0.5)
    optimizer = torch.optim.Adagrad([points.weight, shifts.weight], _LEARNING_RATE)
    with torch.sparse.check_sparse_tensor_invariants(False):
        for _ in range(epochs):
            for batch in torch.randperm(len(triples)).split(_BATCH):
                heads, tails = F.normalize(points(ends[batch]), dim=-1).unbind(1)
                shift, (head_ids, tail_ids) = shifts(triples[batch, 1]), ends[batch].unbind(1)
                (_loss(heads + shift, tails, tail_ids) + _loss(tails - shift, heads, head_ids)).backward()
                optimizer.step()
                optimizer.zero_grad()
    return {"entities": nodes[nodes < size], "vectors": F.normalize(points.weight.detach()[nodes < size])}


def _loss(guesses: Tensor, answers: Tensor, ids: Tensor) -> Tensor:
    """Among unit vectors, the nearest to a guess is the one with the largest product."""
    rivals = (guesses @ answers[:_RIVALS].T).masked_fill(ids[:, None] == ids[:_RIVALS], -torch.inf)
    logits = torch.cat([(guesses * answers).sum(1, keepdim=True), rivals], dim=1)
    return -(_SHARPNESS * logits).log_softmax(1)[:, 0].mean()
