"""What differs between the supported encoder families, in one table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor
from transformers import PreTrainedConfig

Pick = Callable[[Tensor], Tensor]  # [batch, slots, hidden] -> [slots that are read, hidden]


def _bert_last_layer(layer: Any, hidden: Tensor, mask: Any, asked: Tensor, pick: Pick) -> Tensor:
    attended = pick(layer.attention.self(hidden, mask, asked=asked)[0])
    return layer.feed_forward_chunk(layer.attention.output(attended, pick(hidden)))


def _distilbert_last_layer(layer: Any, hidden: Tensor, mask: Any, asked: Tensor, pick: Pick) -> Tensor:
    attended = layer.sa_layer_norm(pick(layer.attention(hidden, mask, asked=asked)[0]) + pick(hidden))
    return layer.output_layer_norm(layer.ffn.ff_chunk(attended) + attended)


@dataclass(frozen=True)
class Backbone:
    """Where a family's stock classes keep things, and how its config names them."""

    head_dense: str
    head_norm: str
    head_bias: str
    head_activation: str | None = None  # a config field; None where the family fixes GELU
    dropouts: tuple[str, ...] = ("hidden_dropout_prob", "attention_probs_dropout_prob")  # hidden states' first
    norm_eps: str = "layer_norm_eps"
    head_biases: tuple[str, str] | None = None  # config fields that switch the biases of the head's dense and norm
    embedding_size: str = "hidden_size"
    positions_follow_padding: bool = False  # positions start at pad_token_id + 1
    token_types: bool = True
    sliding_window: str | None = None  # the config field for how far its local layers see
    layers: str = "encoder.layer"
    # Runs the last layer for some slots alone. None where one layer is too small a part of the model to matter.
    last_layer: Callable[[Any, Tensor, Any, Tensor, Pick], Tensor] | None = _bert_last_layer
    tagger_has_head: bool = False  # its token classifier has the MLM head's transform before the last layer
    masked_lm_config: Mapping[str, Any] = field(default_factory=dict)  # what its masked LM needs to load our head


_ROBERTA = Backbone("lm_head.dense", "lm_head.layer_norm", "lm_head.bias", positions_follow_padding=True)

BACKBONES = {
    "bert": Backbone(
        "cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm", "cls.predictions.bias", "hidden_act"
    ),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "distilbert": Backbone(
        *("vocab_transform", "vocab_layer_norm", "vocab_projector.bias", "activation"),
        dropouts=("dropout", "attention_dropout"),
        token_types=False,
        layers="transformer.layer",
        last_layer=_distilbert_last_layer,
    ),
    "electra": Backbone(
        *("generator_predictions.dense", "generator_predictions.LayerNorm", "generator_lm_head.bias"),
        embedding_size="embedding_size",
    ),
    "modernbert": Backbone(
        *("head.dense", "head.norm", "decoder.bias", "classifier_activation"),
        dropouts=("mlp_dropout", "attention_dropout", "embedding_dropout"),
        norm_eps="norm_eps",
        head_biases=("classifier_bias", "norm_bias"),
        token_types=False,
        sliding_window="sliding_window",
        last_layer=None,
        tagger_has_head=True,
        masked_lm_config={"decoder_bias": True},
    ),
}


def backbone_named(model_type: str | None) -> Backbone:
    """Look a family up, or refuse it by name."""
    if model_type not in BACKBONES:
        raise ValueError(
            f"{model_type!r} encoders are not supported. Levitated markers need a bidirectional encoder that takes its "
            f"positions from `position_ids`; the supported model types are {', '.join(BACKBONES)}."
        )
    return BACKBONES[model_type]


def backbone_of(config: PreTrainedConfig) -> Backbone:
    """The family of a stock config, refusing the variants of it on which markers would be silently wrong."""
    backbone = backbone_named(config.model_type)
    if getattr(config, "is_decoder", False):
        raise ValueError(f"This {config.model_type} config has is_decoder=True; UNTER needs a bidirectional encoder.")
    if (kind := getattr(config, "position_embedding_type", "absolute")) not in ("absolute", "sans_pos", None):
        raise ValueError(f"{config.model_type} with position_embedding_type={kind!r} is not supported.")
    return backbone


def first_position(config: PreTrainedConfig) -> int:
    """The position id of a row's first token."""
    backbone = BACKBONES.get(config.model_type)
    return config.pad_token_id + 1 if backbone and backbone.positions_follow_padding else 0


def max_text_length(config: PreTrainedConfig) -> int:
    """The most tokens a row can hold, special tokens included. Levitated markers do not count."""
    return int(config.max_position_embeddings) - first_position(config)


def embedding_size(config: PreTrainedConfig) -> int:
    """The width of the word embeddings, which in ELECTRA may differ from the hidden size."""
    return int(getattr(config, backbone_of(config).embedding_size))


def hidden_dropout(config: PreTrainedConfig) -> float:
    return float(getattr(config, backbone_of(config).dropouts[0]))
