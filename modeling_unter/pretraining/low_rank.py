"""Pre-training a low-rank delta in place of the encoder's weights.

Every linear layer of the encoder gets two thin factors. Biases, norms, the marker rows, the decoder and the entity
heads train in full. The word embeddings stay, and so does an MLM head that the backbone came with. No gradient is taken
for a frozen weight, which saves a third of a step.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ..model.modeling import UnterForPretraining

_ADAPTER = "default"
_MARKER_SHIFT = "marker_shift"


def add_low_rank(model: UnterForPretraining, rank: int, train_mlm_head: bool) -> None:
    from peft import LoraConfig, inject_adapter_in_model

    backbone = model.backbone
    layers = [
        name for name, module in backbone.named_modules() if isinstance(module, nn.Linear) and "pooler" not in name
    ]
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=layers), backbone, _ADAPTER)
    for name, parameter in backbone.named_parameters():
        parameter.requires_grad_("lora_" in name or (parameter.ndim == 1 and "pooler" not in name))
    for _, layer in _adapted(backbone):  # under autocast, PEFT would copy each input to float32 and back
        layer.cast_input_dtype_enabled = False
    model.mlm_head.requires_grad_(train_mlm_head)
    model.output_bias.requires_grad_(train_mlm_head)

    # PEFT's trainable tokens copy the whole embedding table at every step, and take a gradient for all of it.
    embeddings, ids = model.get_input_embeddings(), model.config.marker_token_ids
    embeddings.register_parameter(
        _MARKER_SHIFT, nn.Parameter(embeddings.weight.new_zeros(len(ids), embeddings.embedding_dim))
    )
    embeddings.register_buffer("marker_ids", torch.tensor(ids), persistent=False)
    embeddings.register_forward_hook(_shift_markers)


def _shift_markers(embeddings: Any, inputs: tuple[Tensor], rows: Tensor) -> Tensor:
    return rows + (inputs[0][..., None] == embeddings.marker_ids).to(rows.dtype) @ embeddings.marker_shift


def _adapted(model: nn.Module) -> Iterator[tuple[str, Any]]:
    return ((name, module) for name, module in model.named_modules() if hasattr(module, "lora_A"))


def is_low_rank(model: nn.Module) -> bool:
    return any(_adapted(model))


@torch.no_grad()
def continue_factors(model: UnterForPretraining, factors: Mapping[str, tuple[Tensor, Tensor]]) -> None:
    """Take a delta (up, down) that the weights already hold back into the factors, so that its rank does not grow."""
    for name, layer in _adapted(model):
        up, down = (factor.float() for factor in factors[f"{name}.weight"])
        layer.base_layer.weight -= up @ down
        layer.lora_B[_ADAPTER].weight.copy_(up)
        layer.lora_A[_ADAPTER].weight.copy_(down)


@torch.no_grad()
def merged_weights(model: UnterForPretraining) -> dict[str, Tensor]:
    """The weights under their usual names, with any delta added in. The model stays as it is."""
    weights = {name.replace(".base_layer", ""): w for name, w in model.state_dict().items() if ".lora_" not in name}
    for name, layer in _adapted(model):
        weights[f"{name}.weight"] = layer.base_layer.weight + layer.get_delta_weight(_ADAPTER)
    for name in [name for name in weights if name.endswith(_MARKER_SHIFT)]:
        table, ids = name.replace(_MARKER_SHIFT, "weight"), model.get_input_embeddings().marker_ids
        weights[table] = weights[table].index_add(0, ids, weights.pop(name))
    return weights
