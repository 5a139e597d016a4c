"""A pre-training batch, from texts and knowledge to tensors.

Everything that depends on the data (which slots are read, how many targets there are, the sampled vocabulary) is
settled here, on the host, so that the forward pass never waits for the device.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .configuration import UnterConfig
from .markers import Layout
from .placement import Group, Placement, TokenIds, place

IGNORE = -100
LOSSES = ("mlm_loss", "page_loss", "fact_loss", "mention_loss", "type_loss", "relation_loss", "next_sentence_loss")

TokenSpan = tuple[int, int]  # the first and the last token, as indexes into a row


class Page(NamedTuple):
    span: TokenSpan
    tokens: TokenIds


class Fact(NamedTuple):
    head: TokenSpan
    tail: TokenSpan
    relation_tokens: TokenIds
    tail_tokens: TokenIds


@dataclass
class MaskedText:
    """One text and what is to be learnt from it."""

    input_ids: TokenIds  # already masked
    labels: TokenIds  # IGNORE wherever MLM predicts nothing
    pages: list[Page] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)  # those that the entity heads read
    second_start: int | None = None  # of a row of two texts: the second one's first token
    follows: bool = False  # and whether it follows the first in their document


class Sequences(NamedTuple):
    """The decoder's sequences of one kind, end to end and without padding."""

    slots: Tensor  # [sequences, 2 or 4]: where the span state of each lies in the flattened rows
    inputs: Tensor  # [tokens]: the token before each target
    owners: Tensor  # [tokens]: the sequence of each
    positions: Tensor  # [tokens]: the index of each within its sequence
    longest: int


class NameChoices(NamedTuple):
    """Spans, pairs or words, each of which has to pick the right one of the batch's label names."""

    slots: Tensor  # [items, states]
    offered: Tensor  # [items, names]: whether a name is among an item's choices
    answers: Tensor  # [items]: 0 for none of them, else a name's index + 1; for a word inside a mention, + names


class EntityTargets(NamedTuple):
    """What the losses of the entity heads read."""

    name_slots: Tensor  # [tokens of all names], end to end
    name_offsets: Tensor  # [names]: where each starts in `name_slots`
    word_slots: Tensor  # [texts, words, 2]: each word's first and last token; -1 in padding
    mentions: Tensor  # [texts, words, words]: 1 from a mention's first word to its last, 0 if none, or IGNORE
    words: NameChoices
    spans: NameChoices
    pairs: NameChoices
    known_slots: Tensor  # those of the markers and names about which the corpus has nothing new to say


class Targets(NamedTuple):
    """What the losses read. With `input_ids` [batch, slots], this is a whole batch."""

    positions: Tensor  # [batch, slots], as in a Layout
    groups: Tensor  # [batch, slots], as in a Layout
    mlm_slots: Tensor  # [masked tokens]
    pages: Sequences
    facts: Sequences
    labels: Tensor  # [targets]: MLM's, the pages', then the facts'; indexes into `candidates` where those are given
    counts: Tensor  # what each of LOSSES is divided by. Replace them to average over a larger batch than this one.
    candidates: Tensor | None = None  # [candidates]: the vocabulary rows of a sampled softmax
    log_weights: Tensor | None = None  # [candidates]: the log of how many rows each stands for
    segments: Tensor | None = None  # [batch, slots], where rows are packed
    entities: EntityTargets | None = None
    weights: tuple[float, ...] = (1.0,) * len(LOSSES)
    anchors: tuple[Tensor, Tensor] | None = None  # for every slot, a state to stay near and the weight of the distance
    follows: Tensor | None = None  # [batch], where rows have two texts: 1 if the second follows the first
    token_type_ids: Tensor | None = None  # [batch, slots], for such rows

    def layout(self, input_ids: Tensor) -> Layout:
        types = torch.zeros_like(input_ids) if self.token_type_ids is None else self.token_type_ids
        return Layout(input_ids, self.positions, self.groups, types)


class _SequenceList:
    def __init__(self, states: int) -> None:
        self.states = states
        self.slots: list[list[int]] = []
        self.tokens: list[NDArray[Any]] = []

    def add(self, slots: list[int], *parts: TokenIds) -> None:
        """Add a sequence. Its first token is given, and all the others are predicted."""
        self.slots.append(slots)
        self.tokens.append(np.concatenate([np.asarray(part, dtype=np.int64) for part in parts]))

    def finish(self) -> tuple[Sequences, NDArray[Any]]:
        lengths = np.array([len(tokens) - 1 for tokens in self.tokens], dtype=np.int64)
        owners = np.repeat(np.arange(len(lengths)), lengths)
        sequences = Sequences(
            slots=torch.tensor(self.slots, dtype=torch.long).view(len(lengths), self.states),
            inputs=torch.from_numpy(_join([tokens[:-1] for tokens in self.tokens])),
            owners=torch.from_numpy(owners),
            positions=torch.from_numpy(np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]),
            longest=int(lengths.max(initial=0)),
        )
        return sequences, _join([tokens[1:] for tokens in self.tokens])


def _join(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate([np.zeros(0, dtype=np.int64), *arrays])


def fact_anchor(config: UnterConfig, head: TokenSpan, tail: TokenSpan) -> tuple[int, ...]:
    """The tokens whose markers a fact is decoded from. Facts with the same ones share a group of markers."""
    return (*head, *tail) if config.pair_aware else head


def _decoded_groups(config: UnterConfig, text: MaskedText) -> tuple[list[Group], list[Group]]:
    """The markers of each page and of each fact. Knowledge of a kind that the config does not ask for has none."""
    fact_ids = tuple(config.pair_marker_ids if config.pair_aware else config.fact_marker_ids)
    pages = text.pages if config.knowledge in ("both", "pages") else []
    facts = text.facts if config.knowledge in ("both", "facts") else []
    return (
        [(tuple(config.page_marker_ids), page.span) for page in pages],
        [(fact_ids, fact_anchor(config, fact.head, fact.tail)) for fact in facts],
    )


def lay_out(config: UnterConfig, texts: Sequence[MaskedText], width: int | None = None) -> Placement:
    """Give each text a row, or pack them into rows of about `width` slots."""
    groups = [[*chain(*_decoded_groups(config, text)), *text.groups] for text in texts]
    levitated = config.span_representation == "markers"
    return place([text.input_ids for text in texts], groups, config.encoder_config.pad_token_id or 0, levitated, width)


def make_batch(
    config: UnterConfig, texts: Sequence[MaskedText], placement: Placement | None = None
) -> tuple[Tensor, Targets]:
    """The input ids, and the targets of MLM and the decoder. `placement` is `lay_out`'s, if it was needed before."""
    placement = placement or lay_out(config, texts)
    p1, p2, p3 = ([prompt] for prompt in config.prompt_ids)
    pages, facts = _SequenceList(2), _SequenceList(4 if config.pair_aware else 2)
    mlm = np.full(placement.input_ids.size, IGNORE, dtype=np.int64)
    for text, start, slots in zip(texts, placement.starts, placement.slots, strict=True):
        mlm[start : start + len(text.labels)] = text.labels
        page_groups, fact_groups = _decoded_groups(config, text)
        # A page starts from its own opening marker, which tells the shared decoder what kind of target follows.
        for group, page in zip(page_groups, text.pages, strict=False):
            pages.add(slots[group], config.page_marker_ids[:1], page.tokens)
        for group, fact in zip(fact_groups, text.facts, strict=False):
            tail = () if config.pair_aware else (fact.tail_tokens, p3)  # a marked tail is no secret
            facts.add(slots[group], p1, fact.relation_tokens, p2, *tail)

    mlm_slots = np.flatnonzero(mlm != IGNORE)
    (page_sequences, page_labels), (fact_sequences, fact_labels) = pages.finish(), facts.finish()
    if (longest := max(page_sequences.longest, fact_sequences.longest)) > config.decoder_positions:
        raise ValueError(f"A target of {longest} tokens exceeds decoder_positions={config.decoder_positions}.")
    labels = [mlm[mlm_slots], page_labels, fact_labels]
    seconds = np.array([text.second_start for text in texts if text.second_start is not None], dtype=np.int64)
    has_types = len(seconds) and getattr(config.encoder_config, "type_vocab_size", 0) > 1
    return torch.from_numpy(placement.input_ids), Targets(
        positions=torch.from_numpy(placement.positions),
        groups=torch.from_numpy(placement.groups),
        mlm_slots=torch.from_numpy(mlm_slots),
        pages=page_sequences,
        facts=fact_sequences,
        labels=torch.from_numpy(_join(labels)),
        counts=torch.tensor([*map(len, labels), 0, 0, 0, len(seconds)]),
        segments=torch.from_numpy(placement.segments) if placement.segments.any() else None,
        follows=torch.tensor([int(text.follows) for text in texts]) if len(seconds) else None,
        token_type_ids=torch.from_numpy(placement.positions >= seconds[:, None]).long() if has_types else None,
    )


def masked_tokens_alone(targets: Targets) -> Targets:
    """The control's targets: the very same batch, down to the softmax's candidates, with no knowledge to learn."""
    pages, facts = (_SequenceList(kind.slots.shape[1]).finish()[0] for kind in (targets.pages, targets.facts))
    counts = targets.counts * torch.tensor([name in ("mlm_loss", "next_sentence_loss") for name in LOSSES])
    labels = targets.labels[: len(targets.mlm_slots)]
    return targets._replace(pages=pages, facts=facts, labels=labels, counts=counts, entities=None)


def sample_vocabulary(targets: Targets, vocab_size: int, negatives: int, rng: np.random.Generator) -> Targets:
    """Narrow the softmax to the batch's own targets and `negatives` other rows, drawn uniformly.

    Each drawn row is weighted by the number of rows it stands for, so the normaliser is estimated without bias. With no
    negatives it is not estimated at all: the loss then contrasts the batch's targets with one another.
    """
    used, labels = np.unique(targets.labels.numpy(), return_inverse=True)
    unused = np.ones(vocab_size, dtype=bool)
    unused[used] = False
    others = np.flatnonzero(unused)
    drawn = rng.choice(others, size=min(negatives, len(others)), replace=False)
    log_weights = np.zeros(len(used) + len(drawn), dtype=np.float32)
    log_weights[len(used) :] = np.log(max(len(others), 1) / max(len(drawn), 1))
    return targets._replace(
        labels=torch.from_numpy(labels),
        candidates=torch.from_numpy(np.concatenate([used, drawn])),
        log_weights=torch.from_numpy(log_weights),
    )
