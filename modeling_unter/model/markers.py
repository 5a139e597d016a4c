"""Levitated markers (section 3.1): laying them out after the text, and running a stock encoder over that layout."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel

from .attention import Recall
from .backbones import BACKBONES, first_position, max_text_length

TEXT = 0
PADDING = -1


class Layout(NamedTuple):
    """Rows of text and markers. Every field is [batch, slots]."""

    input_ids: Tensor
    positions: Tensor  # index in the text; a marker has that of the token it stands for
    groups: Tensor  # TEXT, PADDING, or a number from 1 that the markers of one span or pair share
    token_type_ids: Tensor


def text_ids(input_ids: Tensor | None, inputs_embeds: Tensor | None) -> Tensor:
    """`input_ids`, or for embeddings [batch, tokens, size] the ids -1, -2, ..., by which `encode` finds each again."""
    if input_ids is not None and inputs_embeds is None:
        return input_ids
    if input_ids is not None or inputs_embeds is None:
        raise ValueError("Pass exactly one of input_ids and inputs_embeds.")
    shape = inputs_embeds.shape[:2]
    return -1 - torch.arange(shape.numel(), device=inputs_embeds.device).view(shape)


def text_layout(
    config: PreTrainedConfig, input_ids: Tensor, attention_mask: Tensor | None, token_type_ids: Tensor | None
) -> Layout:
    """The layout of plain text, from a tokenizer's fields."""
    if input_ids.shape[1] > max_text_length(config):
        raise ValueError(
            f"A row of {input_ids.shape[1]} tokens is longer than the {max_text_length(config)} that this encoder "
            "takes. The pipelines read longer texts through windows."
        )
    mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask.long()
    if mask.shape != input_ids.shape:
        raise ValueError("attention_mask must be [batch, tokens], as the tokenizer gives it.")
    if first_position(config):  # as in stock RoBERTa, padding sits at the position before the first
        positions = mask.cumsum(1) * mask - 1
    else:
        positions = torch.arange(input_ids.shape[1], device=input_ids.device).expand_as(input_ids)
    types = torch.zeros_like(input_ids) if token_type_ids is None else token_type_ids
    return Layout(input_ids, positions, torch.where(mask > 0, TEXT, PADDING), types)


def append_markers(layout: Layout, tokens: Tensor, marker_ids: list[int]) -> Layout:
    """Append one group of markers for each span or pair.

    tokens: [batch, groups, len(marker_ids)], the token that each marker stands for; negative in padding.
    """
    batch, count, size = tokens.shape
    numbers = layout.groups.shape[1] + torch.arange(count, device=tokens.device)
    index = tokens.clamp(min=0).flatten(1)
    added = Layout(
        tokens.new_tensor(marker_ids).repeat(batch, count),
        layout.positions.gather(1, index),
        torch.where(tokens >= 0, numbers[:, None], PADDING).view(batch, count * size),
        layout.token_type_ids.gather(1, index),
    )
    return Layout(*(torch.cat(pair, dim=1) for pair in zip(layout, added, strict=True)))


def insert_markers(config: PreTrainedConfig, text: Layout, tokens: Tensor, marker_ids: list[int]) -> Layout:
    """Write markers into the text as ordinary tokens (appendix A).

    tokens: [rows, 2 or 4], the first and last token of each row's span, or of its head and then its tail.
    """
    rows, length = text.input_ids.shape
    # Each token owns five places in a sort: two for opening markers, its own, and two for closing markers.
    places = tokens * 5 + tokens.new_tensor([0, 4, 1, 3][: len(marker_ids)])
    own_places = (torch.arange(length, device=tokens.device) * 5 + 2).expand(rows, length)
    order = torch.cat([own_places, places], dim=1).argsort(dim=1)
    input_ids = torch.cat([text.input_ids, tokens.new_tensor(marker_ids).expand_as(tokens)], dim=1)
    mask = torch.cat([text.groups == TEXT, torch.ones_like(tokens, dtype=torch.bool)], dim=1)
    types = torch.cat([text.token_type_ids, text.token_type_ids.gather(1, tokens)], dim=1)
    return text_layout(config, input_ids.gather(1, order), mask.gather(1, order), types.gather(1, order))


def _attention_mask(backbone: PreTrainedModel, layout: Layout, segments: Tensor | None = None, first: int = 0) -> Any:
    """[batch, 1, slots from `first`, slots]: every slot sees the text, and a marker sees its own group as well.

    Where a row packs several texts, `segments` [batch, slots] numbers them, and nothing sees across. The mask is
    additive, because eager attention would add a boolean one to the scores and hide nothing.
    """

    def queries_and_keys(values: Tensor) -> tuple[Tensor, Tensor]:
        return values[:, None, first:, None], values[:, None, None, :]

    queries, keys = queries_and_keys(layout.groups)
    visible = (keys == TEXT) | ((keys == queries) & (keys > TEXT))
    if segments is not None:
        visible &= torch.eq(*queries_and_keys(segments))
    dtype = backbone.get_input_embeddings().weight.dtype  # `backbone.dtype` fails in DataParallel's replicas
    zero, hidden = torch.zeros((), dtype=dtype, device=keys.device), torch.finfo(dtype).min
    full = torch.where(visible, zero, hidden)
    if (window := BACKBONES[backbone.config.model_type].sliding_window) is None:
        return full
    near = torch.sub(*queries_and_keys(layout.positions)).abs() <= getattr(backbone.config, window)
    return {"full_attention": full, "sliding_attention": torch.where(visible & near, zero, hidden)}


def _embedding_inputs(backbone: PreTrainedModel, layout: Layout) -> dict[str, Tensor]:
    inputs = {"input_ids": layout.input_ids, "position_ids": layout.positions + first_position(backbone.config)}
    if BACKBONES[backbone.config.model_type].token_types:
        inputs["token_type_ids"] = layout.token_type_ids
    return inputs


def encode(backbone: PreTrainedModel, layout: Layout, segments: Tensor | None = None, **options: Any) -> Any:
    """The stock encoder's output over all slots. `options` are further arguments of it, such as `output_*`."""
    given = {name: value for name, value in options.items() if value is not None}
    mask, inputs = _attention_mask(backbone, layout, segments), _embedding_inputs(backbone, layout)
    if (embeds := given.pop("inputs_embeds", None)) is not None:  # the text's, under the ids of `text_ids`
        ids = inputs.pop("input_ids")
        text, markers = embeds.flatten(0, 1)[(-1 - ids).clamp(min=0)], backbone.get_input_embeddings()(ids.clamp(min=0))
        inputs["inputs_embeds"] = torch.where(ids[..., None] < 0, text, markers)
    return backbone(**inputs, attention_mask=mask, return_dict=True, **given)


def encoder_inputs(backbone: PreTrainedModel, layout: Layout, first: int) -> dict[str, Any]:
    """The stock encoder's arguments for the slots from `first` on, whose mask covers the earlier slots too."""
    inputs = _embedding_inputs(backbone, Layout(*(field[:, first:] for field in layout)))
    return inputs | {"attention_mask": _attention_mask(backbone, layout, first=first)}


def encode_after(backbone: PreTrainedModel, layout: Layout, first: int, recall: Recall) -> Tensor:
    """The final states of the slots from `first` on, given the keys and values of those before them."""
    return backbone(**encoder_inputs(backbone, layout, first), return_dict=True, recall=recall).last_hidden_state


def encode_slots(backbone: PreTrainedModel, layout: Layout, slots: Tensor, segments: Tensor | None = None) -> Tensor:
    """The final states [len(slots), hidden] of some slots, given as indexes into the flattened rows.

    This equals indexing `encode`'s result. Of the tokens that nobody reads, the last layer needs only the keys and
    values.
    """

    def pick(states: Tensor) -> Tensor:
        return states.flatten(0, 1).index_select(0, slots)

    family = BACKBONES[backbone.config.model_type]
    if family.last_layer is None:
        return pick(encode(backbone, layout, segments).last_hidden_state)
    mask = _attention_mask(backbone, layout, segments)
    hidden = backbone.embeddings(**_embedding_inputs(backbone, layout))
    if hasattr(backbone, "embeddings_project"):
        hidden = backbone.embeddings_project(hidden)
    *layers, last = backbone.get_submodule(family.layers)
    for layer in layers:
        hidden = layer(hidden, mask)
    asked = torch.zeros_like(layout.groups.flatten(), dtype=torch.bool).index_fill_(0, slots, True)
    return family.last_layer(last, hidden, mask, asked.view_as(layout.groups), pick)
