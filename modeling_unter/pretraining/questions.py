"""Turning examples into a batch: choosing the label names on offer, packing, and the entity heads' targets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..model.configuration import UnterConfig
from ..model.placement import Group, Placement
from ..model.targets import IGNORE, EntityTargets, MaskedText, NameChoices, Targets, TokenSpan, lay_out, make_batch
from .sentence_table import SentenceTable

_OFFERED = {"span": 28, "pair": 40}  # names of one label set in a batch, unless more are needed as answers
_NAMES_A_TEXT = 8
_BYSTANDERS = 24  # names in a batch


class Question(NamedTuple):
    """Which label of a set does this span or pair have?"""

    tokens: tuple[int, ...]  # the first and the last token of the span, or of the head and then the tail
    label_set: int
    true: Sequence[int] = ()  # these are never offered as wrong answers
    answer: int | None = None
    withheld: bool = False  # the answer is not offered either, so "none" is right


@dataclass
class Example:
    text: MaskedText
    spans: list[Question] = field(default_factory=list)
    pairs: list[Question] = field(default_factory=list)
    words: list[TokenSpan] = field(default_factory=list)
    mentions: NDArray[Any] = field(default_factory=lambda: np.zeros((0, 0), dtype=int))  # as in EntityTargets
    outside: list[int] = field(default_factory=list)  # first tokens of the words that are surely in no mention
    label_set: int = -1  # whose labels those words are offered


def name_group(tokens: Sequence[int]) -> Group:
    return tuple(tokens), tuple(range(1, len(tokens) + 1))


class Quiz:
    def __init__(
        self, table: SentenceTable, counts: NDArray[Any], names: list[list[int]], frame: list[int], config: UnterConfig
    ) -> None:
        """counts and names: each label's uses and tokens; frame: the classification and the separator token."""
        self.table, self.counts, self.frame, self.config = table, counts, frame, config
        self.groups: list[Group] = [name_group(tokens) for tokens in names]
        self.bystanders: list[Group] = []  # names that are read and not offered, for --keep_weight to hold
        self.members = defaultdict(list)
        for label, (label_set, _) in enumerate(table.labels):
            if counts[label] and names[label]:
                self.members[label_set].append(label)

    def batch(self, examples: Sequence[Example], width: int, rng: np.random.Generator) -> tuple[Tensor, Targets]:
        config = self.config
        if not config.entity_heads:
            texts = [example.text for example in examples]
            return make_batch(config, texts, lay_out(config, texts, width))
        offers = self._offers([question for e in examples for question in e.spans + e.pairs], rng)
        names = list(dict.fromkeys(self.groups[label] for labels in offers.values() for label in labels))
        known = [self.groups[label] for label in self.table.general]
        if self.bystanders:
            known += [self.bystanders[index] for index in rng.integers(len(self.bystanders), size=_BYSTANDERS)]
            names = list(dict.fromkeys(names + known[len(self.table.general) :]))
        chunks = [names[start : start + _NAMES_A_TEXT] for start in range(0, len(names), _NAMES_A_TEXT)]
        texts = [replace(e.text, groups=[self._markers(question) for question in e.spans + e.pairs]) for e in examples]
        texts += [MaskedText(self.frame, (), groups=chunk) for chunk in chunks]
        placement = lay_out(config, texts, width)
        input_ids, targets = make_batch(config, texts, placement)
        entities = self._targets(examples, offers, names, known, placement)
        counts = [max(1, int((entities.mentions == 1).sum())), len(entities.spans.slots), len(entities.pairs.slots)]
        return input_ids, targets._replace(entities=entities, counts=torch.tensor([*targets.counts[:3], *counts, 0]))

    def _markers(self, question: Question) -> Group:
        ids = self.config.span_marker_ids if len(question.tokens) == 2 else self.config.pair_marker_ids
        return tuple(ids), question.tokens

    def _offers(self, questions: Sequence[Question], rng: np.random.Generator) -> dict[int, list[int]]:
        """For each label set in use: the answers, and other labels, drawn by the square root of their frequency."""
        offers: dict[int, list[int]] = {}
        for label_set in sorted({question.label_set for question in questions}):
            answers = {q.answer for q in questions if q.label_set == label_set and q.answer is not None}
            members = self.members[label_set]
            order = np.argsort(rng.exponential(size=len(members)) / self.counts[members] ** 0.5)
            room = max(0, _OFFERED[self.table.sets[label_set].kind] - len(answers))
            others = [members[index] for index in order[: room + len(answers)] if members[index] not in answers]
            offers[label_set] = [label for label in sorted(answers) + others[:room] if self.groups[label][0]]
        return offers

    def _targets(
        self,
        examples: Sequence[Example],
        offers: dict[int, list[int]],
        names: list[Group],
        known: list[Group],
        placement: Placement,
    ) -> EntityTargets:
        number = {name: index for index, name in enumerate(names)}
        on_offer = np.zeros((len(self.table.sets), len(names)), dtype=bool)
        for label_set, labels in offers.items():
            on_offer[label_set, [number[self.groups[label]] for label in labels]] = True

        def choice(slots: list[int], question: Question, shift: int = 0) -> tuple[list[int], NDArray[Any], int]:
            offered = on_offer[question.label_set].copy()
            offered[[number[self.groups[label]] for label in question.true if self.groups[label] in number]] = False
            if question.withheld or question.answer is None or self.groups[question.answer] not in number:
                return slots, offered, 0
            offered[answer := number[self.groups[question.answer]]] = True
            return slots, offered, 1 + answer + shift

        words, spans, pairs, known_slots = [], [], [], list[int]()
        longest = max(len(example.words) for example in examples)
        word_slots = np.full((len(examples), longest, 2), -1)
        mentions = np.full((len(examples), longest, longest), IGNORE)
        for index, (example, start, slots) in enumerate(zip(examples, placement.starts, placement.slots, strict=False)):
            spans += [choice(slots[self._markers(question)], question) for question in example.spans]
            pairs += [choice(slots[self._markers(question)], question) for question in example.pairs]
            words += [choice([start + token], Question((), example.label_set)) for token in example.outside]
            for question in example.spans:
                if question.true and question.true[0] in self.table.general:
                    known_slots += slots[self._markers(question)]
                inside = [token for token, _ in example.words if question.tokens[0] <= token <= question.tokens[1]]
                for token in inside if question.answer is not None else ():
                    shift = len(names) * (token > inside[0])
                    words.append(choice([start + token], question._replace(withheld=False), shift))
            count = len(example.words)
            word_slots[index, :count] = start + np.reshape(example.words, (count, 2))
            mentions[index, :count, :count] = example.mentions

        def choices(items: list[tuple[list[int], NDArray[Any], int]], states: int) -> NameChoices:
            slots, offered, answers = ([item[part] for item in items] for part in range(3))
            return NameChoices(
                torch.tensor(slots, dtype=torch.long).view(len(items), states),
                torch.from_numpy(np.array(offered, dtype=bool).reshape(len(items), len(names))),
                torch.tensor(answers, dtype=torch.long),
            )

        placed = {name: own for slots in placement.slots[len(examples) :] for name, own in slots.items()}
        known_slots += [slot for name in known for slot in placed.get(name, ())]
        sizes = torch.tensor([len(placed[name]) for name in names], dtype=torch.long)
        return EntityTargets(
            torch.tensor([slot for name in names for slot in placed[name]], dtype=torch.long),
            sizes.cumsum(0) - sizes,
            torch.from_numpy(word_slots),
            torch.from_numpy(mentions),
            choices(words, 1),
            choices(spans, 2),
            choices(pairs, 4),
            torch.tensor(known_slots, dtype=torch.long),
        )
