"""A sentence of the documents, as it is while its mentions are completed."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

Characters = tuple[int, int]


class Mention(NamedTuple):
    start: int
    end: int
    page: int  # as in the table of sentences
    labels: list[int]
    kind: int | None = None  # its label among the glossary's types


@dataclass
class Sentence:
    text: str
    held_out: bool
    mentions: list[Mention]
    pairs: list[tuple[int, int, list[int]]] = field(default_factory=list)  # each mention by its start
    unsure: list[Characters] = field(default_factory=list)  # these may be mentions
    others: list[Characters] = field(default_factory=list)  # these have none of the glossary's types

    def overlapping(self, start: int, end: int) -> list[Mention]:
        return [mention for mention in self.mentions if mention.start < end and start < mention.end]

    def move(self, old: Mention, new: Mention) -> None:
        self.mentions[self.mentions.index(old)] = new
        starts = {old.start: new.start}
        self.pairs = [(starts.get(head, head), starts.get(tail, tail), labels) for head, tail, labels in self.pairs]

    def row(self) -> dict[str, Any]:
        """A row of the completed table. A pair goes with either of its mentions."""
        number = {mention.start: index for index, mention in enumerate(self.mentions)}
        pairs = [(number[a], number[b], labels) for a, b, labels in self.pairs if a in number and b in number]
        row: dict[str, Any] = {"source": 0, "held_out": self.held_out, "text": self.text}
        for prefix, items, names in (
            ("span", self.mentions, ("start", "end", "page", "labels")),
            ("pair", pairs, ("head", "tail", "labels")),
            ("unsure", self.unsure, ("start", "end")),
            ("other", self.others, ("start", "end")),
        ):
            row |= {f"{prefix}_{name}": [item[place] for item in items] for place, name in enumerate(names)}
        return row
