"""A pre-training batch, from rows of text and knowledge to tensors.

Everything that depends on the data (which slots are read, how many targets there are, the sampled vocabulary) is
settled here, on the host, so that the forward pass never waits for the device.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .configuration import UnterConfig
from .markers import PADDING, TEXT

IGNORE = -100

TokenIds = Sequence[int] | NDArray[Any]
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
class Row:
    """One sequence. `input_ids` is already masked, and `labels` is IGNORE wherever MLM predicts nothing."""

    input_ids: TokenIds
    labels: TokenIds
    pages: list[Page] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)


class Sequences(NamedTuple):
    """The decoder's sequences of one kind, end to end and without padding."""

    slots: Tensor  # [sequences, 2 or 4]: where the span state of each lies in the flattened rows
    inputs: Tensor  # [tokens]: the token before each target
    owners: Tensor  # [tokens]: the sequence of each
    positions: Tensor  # [tokens]: the index of each within its sequence
    longest: int


class Targets(NamedTuple):
    """What the three losses read. With `input_ids` [batch, slots], this is a whole batch."""

    positions: Tensor  # [batch, slots], as in a Layout
    groups: Tensor  # [batch, slots], as in a Layout
    mlm_slots: Tensor  # [masked tokens]
    pages: Sequences
    facts: Sequences
    labels: Tensor  # [targets]: MLM's, the pages', then the facts'; indexes into `candidates` where those are given
    counts: Tensor  # [3]: what each loss is divided by. Replace them to average over a larger batch than this one.
    candidates: Tensor | None = None  # [candidates]: the vocabulary rows of a sampled softmax
    log_weights: Tensor | None = None  # [candidates]: the log of how many rows each stands for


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


def make_batch(config: UnterConfig, rows: Sequence[Row]) -> tuple[Tensor, Targets]:
    """Put each row's markers right after its text. Knowledge of a kind that the config does not ask for is unused."""
    use_pages, use_facts = config.knowledge in ("both", "pages"), config.knowledge in ("both", "facts")
    page_ids = tuple(config.page_marker_ids)
    fact_ids = tuple(config.pair_marker_ids if config.pair_aware else config.fact_marker_ids)
    p1, p2, p3 = ([prompt] for prompt in config.prompt_ids)
    levitated = config.span_representation == "markers"

    page_keys = [[(page_ids, page.span) for page in row.pages if use_pages] for row in rows]
    fact_keys = [[(fact_ids, fact_anchor(config, f.head, f.tail)) for f in row.facts if use_facts] for row in rows]
    row_keys = [list(dict.fromkeys([*p, *f])) for p, f in zip(page_keys, fact_keys, strict=True)]
    width = max(
        len(row.input_ids) + levitated * sum(len(ids) for ids, _ in keys)
        for row, keys in zip(rows, row_keys, strict=True)
    )
    shape = (len(rows), width)
    input_ids = np.full(shape, config.encoder_config.pad_token_id or 0, dtype=np.int64)
    positions = np.zeros(shape, dtype=np.int64)
    groups = np.full(shape, PADDING, dtype=np.int64)
    mlm = np.full(shape, IGNORE, dtype=np.int64)
    pages, facts = _SequenceList(len(page_ids)), _SequenceList(len(fact_ids))

    for number, row in enumerate(rows):
        end = len(row.input_ids)
        input_ids[number, :end], mlm[number, :end] = row.input_ids, row.labels
        positions[number, :end], groups[number, :end] = np.arange(end), TEXT
        slots = {}
        for group, (ids, tokens) in enumerate(row_keys[number], start=1):
            places: Sequence[int] = tokens
            if levitated:
                start, end = end, end + len(ids)
                input_ids[number, start:end], positions[number, start:end] = ids, tokens
                groups[number, start:end] = group
                places = range(start, end)
            slots[ids, tokens] = [number * width + place for place in places]
        # A page starts from its own opening marker, which tells the shared decoder what kind of target follows.
        for page_key, page in zip(page_keys[number], row.pages, strict=False):
            pages.add(slots[page_key], page_ids[:1], page.tokens)
        for fact_key, fact in zip(fact_keys[number], row.facts, strict=False):
            tail = () if config.pair_aware else (fact.tail_tokens, p3)  # a marked tail is no secret
            facts.add(slots[fact_key], p1, fact.relation_tokens, p2, *tail)

    mlm_slots = np.flatnonzero(mlm != IGNORE)
    (page_sequences, page_labels), (fact_sequences, fact_labels) = pages.finish(), facts.finish()
    if (longest := max(page_sequences.longest, fact_sequences.longest)) > config.decoder_positions:
        raise ValueError(f"A target of {longest} tokens exceeds decoder_positions={config.decoder_positions}.")
    labels = [mlm.ravel()[mlm_slots], page_labels, fact_labels]
    return torch.from_numpy(input_ids), Targets(
        positions=torch.from_numpy(positions),
        groups=torch.from_numpy(groups),
        mlm_slots=torch.from_numpy(mlm_slots),
        pages=page_sequences,
        facts=fact_sequences,
        labels=torch.from_numpy(_join(labels)),
        counts=torch.tensor([len(part) for part in labels]),
    )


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
