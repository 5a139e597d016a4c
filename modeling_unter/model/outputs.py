"""What the models return."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from transformers.utils import ModelOutput

from .targets import LOSSES


@dataclass
class UnterModelOutput(ModelOutput):
    """`hidden_states` and `attentions` cover the markers too, after the text. The states of padding spans are zero."""

    last_hidden_state: Tensor | None = None  # [batch, tokens, hidden]
    span_states: Tensor | None = None  # [batch, spans, 2 * hidden]
    pair_states: Tensor | None = None  # [batch, pairs, 4 * hidden]
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


@dataclass
class UnterPretrainingOutput(ModelOutput):
    """`loss` is the weighted sum of the others (equation 4), which are detached."""

    loss: Tensor | None = None
    mlm_loss: Tensor | None = None
    page_loss: Tensor | None = None
    fact_loss: Tensor | None = None
    logits: Tensor | None = None  # [batch, tokens, vocabulary], only where no loss is asked for
    mention_loss: Tensor | None = None
    type_loss: Tensor | None = None
    relation_loss: Tensor | None = None
    next_sentence_loss: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None

    def stacked(self) -> Tensor:
        """Each of LOSSES, with 0 for those of heads that the model lacks."""
        return torch.stack([self.get(name, torch.zeros_like(self["mlm_loss"])) for name in LOSSES])


@dataclass
class UnterClassifierOutput(ModelOutput):
    loss: Tensor | None = None
    logits: Tensor | None = None  # [batch, spans or pairs, labels]
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


@dataclass
class UnterRecognizerOutput(ModelOutput):
    """Entities and relations are returned in evaluation mode alone, and are padded with -100."""

    loss: Tensor | None = None
    logits: Tensor | None = None  # [batch, tokens, tags]: the tagger's
    entities: Tensor | None = None  # [batch, entities, 3]: first word, last word, type
    entity_scores: Tensor | None = None  # [batch, entities]
    relations: Tensor | None = None  # [batch, relations, 5]: the head's first and last word, the tail's, and the label
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


def finished(result: Any, encoded: Any, return_dict: bool | None) -> Any:
    """A model's output with the layers' outputs that the encoder was asked for; a tuple if `return_dict` is False."""
    result = replace(result, hidden_states=encoded.hidden_states, attentions=encoded.attentions)
    return result.to_tuple() if return_dict is False else result
