"""Telling the encoder where a text's entities are, and of which types, through `token_type_ids`.

Markers see the text and not the other spans, so a few hundred sentences do not teach them which entity is the nearest
of its type. Each of a config's `input_types` has a row at the end of the stock table of token types, which is added to
the tokens of its spans, and to the markers on those. The head of such a model also reads each pair's layout.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .backbones import backbone_of
from .entity_heads import name_tokens, wording
from .pair_layout import LAYOUT_SIZE, UNTYPED
from .tokenization import UnterTokenizer

_HIDDEN_SHARE = 0.15  # of the training rows, which are shown without their types: given spans may have none


def type_ids(config: Any) -> dict[str, int]:
    """The token type of each type of span that a model reads."""
    types = getattr(config, "input_types", None) or []  # stock configs lack the field, as does a folder's older code
    if types and config.task != "relation":
        return {}
    return {name: config.encoder_config.type_vocab_size - len(types) + index for index, name in enumerate(types)}


def can_read_types(config: Any) -> bool:
    return config.task == "relation" and backbone_of(config.encoder_config).token_types


@torch.no_grad()
def add_input_types(model: Any, tokenizer: UnterTokenizer, types: Iterable[str]) -> None:
    """Give the model a row for each of `types` that it lacks. A row starts as the mean embedding of its name."""
    config = model.config
    if not (new := [name for name in dict.fromkeys(types) if name not in type_ids(config)]):
        return
    if not (can_read_types(config) and hasattr(model, "classifier")):
        raise ValueError(
            'input_types needs task="relation" and an encoder with token types, which DistilBERT and ModernBERT lack.'
        )
    table, words = model.backbone.embeddings.token_type_embeddings, model.get_input_embeddings().weight
    names = [words[ids or [tokenizer.unk_token_id]].mean(0) for ids in name_tokens(tokenizer, [*map(wording, new)])]
    table.weight = nn.Parameter(torch.cat([table.weight, table.weight[0] + torch.stack(names)]))
    table.num_embeddings = config.encoder_config.type_vocab_size = len(table.weight)
    if not config.input_types:  # the layout starts out unused
        model.classifier.weight = nn.Parameter(F.pad(model.classifier.weight, (0, LAYOUT_SIZE)))
        model.classifier.in_features += LAYOUT_SIZE
    config.input_types = [*(config.input_types or ()), *new]


def drop_input_types(config: Any, kept: int) -> list[str]:
    """Cut a config back to the `kept` types that its checkpoint has rows for, and return the others."""
    types = config.input_types or []
    if dropped := types[kept:]:
        config.input_types = types[:kept] or None
        config.encoder_config.type_vocab_size -= len(dropped)
    return list(dropped)


def hide_some_types(config: Any, token_type_ids: Tensor, pair_codes: Tensor) -> tuple[Tensor, Tensor]:
    """A training batch's token types [batch, tokens] and codes [batch, pairs], as if some rows' spans had no types."""
    rows = torch.rand(len(token_type_ids), 1, device=token_type_ids.device) < _HIDDEN_SHARE
    of_spans = token_type_ids >= min(type_ids(config).values())
    return token_type_ids.masked_fill(rows & of_spans, 0), pair_codes.masked_fill(rows, UNTYPED)
