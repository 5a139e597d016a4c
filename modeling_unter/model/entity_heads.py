"""The heads that find mentions, and that match spans, pairs and words with the names of labels.

A label's name is read by the same encoder and becomes a unit vector. Every head is linear in the states that it reads,
so for a fixed list of names it folds into an ordinary classifier: that is how fine-tuning starts from it.
"""

import re
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel

from .markers import PADDING, TEXT, Layout, encode
from .targets import IGNORE, EntityTargets, NameChoices
from .tokenization import UnterTokenizer

NAME_SIZE = 256
NAME_TOKENS = 32  # the most tokens in a label's wording
_MATCH_SIZE = 32
_NAMES_A_PASS = 256
_ABBREVIATIONS = {
    "per": "person",
    "org": "organization",
    "loc": "location",
    "gpe": "country, state or city",
    "misc": "miscellaneous",
}


def wording(label: str) -> str:
    """A label as plain words: `RecordLabel` and `RECORD_LABEL` are "record label", and `PER` is "person"."""
    words = " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_/:]", " ", label).lower().split())
    return _ABBREVIATIONS.get(words, words) or label


def name_tokens(tokenizer: UnterTokenizer, wordings: Sequence[str]) -> list[list[int]]:
    """The tokens that the encoder reads for each wording: those that it has in mid-sentence."""
    return [ids for ids, _ in tokenizer._encode_texts([f" {words}" for words in wordings])]


def _name_states(backbone: PreTrainedModel, tokenizer: UnterTokenizer, names: Sequence[Sequence[int]]) -> Tensor:
    """The mean state of each name's tokens.

    A name lies as a group of markers does, beside an empty text. In pre-training, many names share that text.
    """
    rows = [torch.tensor([tokenizer.cls_token_id, tokenizer.sep_token_id, *tokens]) for tokens in names]
    ids = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1).to(backbone.device)
    index = torch.arange(ids.shape[1], device=ids.device).expand_as(ids)
    groups = torch.where(index < 2, TEXT, torch.where(ids < 0, PADDING, 1))
    layout = Layout(ids.clamp(min=0), index - (index >= 2).long(), groups, torch.zeros_like(ids))
    own = (groups == 1)[..., None]
    return (encode(backbone, layout).last_hidden_state * own).sum(1) / own.sum(1)


class SpanProposer(nn.Module):
    """Gives every run of words the probability that it is a mention. Mentions may nest and overlap."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.scores = nn.Linear(size, 3 + 2 * _MATCH_SIZE)

    def forward(self, states: Tensor, firsts: Tensor, lasts: Tensor) -> Tensor:
        """states: [texts, tokens, hidden]; firsts and lasts: [texts, words], each word's tokens, -1 in padding.

        Returns [texts, first word, last word]: the log-probability that the first word starts a mention, each later
        word continues it, the last ends it, and the two belong together. What is no run of words gets -inf.
        """
        scores = self.scores(states)
        return self.combine(gather_tokens(scores, firsts), gather_tokens(scores, lasts), firsts >= 0)

    @staticmethod
    def combine(at_firsts: Tensor, at_lasts: Tensor, real: Tensor) -> Tensor:
        """`forward`'s result, from `scores` at the words' first and last tokens and a mask of the real words."""
        with torch.autocast(real.device.type, enabled=False):
            at_firsts, at_lasts = at_firsts.float(), at_lasts.float()
            # The offsets make an untrained proposer expect few mentions, as every text has.
            starts, ends = F.logsigmoid(at_firsts[..., 0] - 2), F.logsigmoid(at_lasts[..., 1] - 2)
            continues = F.logsigmoid(at_firsts[..., 2]).cumsum(1)
            match = at_firsts[..., 3 : 3 + _MATCH_SIZE] @ at_lasts[..., 3 + _MATCH_SIZE :].mT / _MATCH_SIZE
            total = (starts - continues)[:, :, None] + (ends + continues)[:, None, :] + F.logsigmoid(match + 3)
        return total.masked_fill(~(real[:, :, None] & real[:, None, :]).triu(), -torch.inf)


def gather_tokens(states: Tensor, index: Tensor) -> Tensor:
    """[texts, tokens, size] and [texts, count] -> [texts, count, size]. Padding reads the first token."""
    return states.gather(1, index.clamp(min=0)[..., None].expand(-1, -1, states.shape[-1]))


def mention_loss(log_probs: Tensor, mentions: Tensor) -> Tensor:
    """The summed binary cross-entropy of a proposer's result. `mentions` is 1, 0 or IGNORE, in the same shape."""
    others = log_probs[(mentions == 0) & log_probs.isfinite()].clamp(max=-1e-6)
    return -log_probs[mentions == 1].sum() - (-others.expm1()).log().sum()


class EntityHeads(nn.Module):
    """The proposer, and projections into the space of the names.

    The first output of `span` and `pair` is the logit of "no label fits". The first three of `word` are those of
    outside, beginning and inside.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.proposer = SpanProposer(size)
        self.name = nn.Linear(size, NAME_SIZE)
        self.word = nn.Linear(size, 3 + NAME_SIZE)
        self.span = nn.Linear(2 * size, 1 + NAME_SIZE)
        self.pair = nn.Linear(4 * size, 1 + NAME_SIZE)

    @torch.no_grad()
    def start(self, backbone: PreTrainedModel, tokenizer: UnterTokenizer) -> None:
        """Give new heads one shared projection, so that a mention starts out near the names that it resembles.

        An encoder's states have a large part in common, which would make all names alike. The biases take it out.
        """
        shared = nn.init.normal_(self.name.weight, std=NAME_SIZE**-0.5)
        any_names = torch.randint(len(tokenizer), (_NAMES_A_PASS, 2)).tolist()
        self.name.bias.copy_(-shared @ _name_states(backbone, tokenizer, any_names).mean(0))
        for layer in (self.word, self.span, self.pair):
            states = layer.in_features // self.name.in_features
            layer.weight.zero_()[-NAME_SIZE:] = shared.repeat(1, states) / states
            layer.bias[-NAME_SIZE:] = self.name.bias

    @torch.no_grad()
    def read_names(self, backbone: PreTrainedModel, tokenizer: UnterTokenizer, wordings: Sequence[str]) -> Tensor:
        """The vectors [wordings, NAME_SIZE]. The backbone must be in evaluation mode."""
        names = [tokens[:NAME_TOKENS] or [tokenizer.unk_token_id] for tokens in name_tokens(tokenizer, wordings)]
        parts = (names[start : start + _NAMES_A_PASS] for start in range(0, len(names), _NAMES_A_PASS))
        return self._unit(torch.cat([_name_states(backbone, tokenizer, part) for part in parts]))

    def _unit(self, mean_states: Tensor) -> Tensor:
        return F.normalize(self.name(mean_states), dim=-1)

    def losses(self, hidden: Tensor, targets: EntityTargets) -> Tensor:
        """The summed mention, type and relation losses, given the states of all slots [slots, hidden]."""
        names = self._unit(F.embedding_bag(targets.name_slots, hidden, targets.name_offsets, mode="mean"))
        scores = self.proposer.scores(hidden)[targets.word_slots]
        proposed = self.proposer.combine(scores[:, :, 0], scores[:, :, 1], targets.word_slots[..., 0] >= 0)

        def choice_loss(layer: nn.Linear, choices: NameChoices) -> Tensor:
            logits = name_logits(layer(hidden[choices.slots].flatten(1)), names).float()
            offered = F.pad(choices.offered.repeat(1, 2 if layer is self.word else 1), (1, 0), value=True)
            return F.cross_entropy(
                logits.masked_fill(~offered, -torch.inf), choices.answers, ignore_index=IGNORE, reduction="sum"
            )

        # A mention is about two words, each of which is asked.
        types = choice_loss(self.span, targets.spans) + choice_loss(self.word, targets.words) / 2
        return torch.stack([mention_loss(proposed, targets.mentions), types, choice_loss(self.pair, targets.pairs)])


def name_logits(projected: Tensor, names: Tensor) -> Tensor:
    """Logits from the output of a head [..., outputs] and the names' vectors [names, NAME_SIZE].

    For a span or pair: none, then each name. For a word: outside, each name's beginning, then each name's inside.
    """
    own, matches = projected[..., :-NAME_SIZE], projected[..., -NAME_SIZE:] @ names.T
    if own.shape[-1] == 1:
        return torch.cat([own, matches], dim=-1)
    return torch.cat([own[..., :1], own[..., 1:2] + matches, own[..., 2:] + matches], dim=-1)


def fold(head: nn.Linear, names: Tensor) -> Tensor:
    """The one layer that gives `name_logits` of this head for these names: [outputs, inputs + 1], the bias last."""
    return name_logits(torch.cat([head.weight.T, head.bias[None]]), names).T


def set_layer(layer: nn.Linear, rows: Tensor) -> None:
    """Give a layer the rows of `fold`. Any further inputs that it has start out unused."""
    weight = F.pad(rows[:, :-1], (0, layer.in_features + 1 - rows.shape[1]))
    layer.weight, layer.bias = (nn.Parameter(part.detach().clone().contiguous()) for part in (weight, rows[:, -1]))
