"""Word lists become text here: joined by single spaces, with each word's offsets kept, so no word can shift a label."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from ...errors import InputError
from ..records import as_integer, as_label, as_list, as_text
from ..tags import OUTSIDE, spans_from_tags
from .reading import Reading, Row

_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPE = re.compile("|".join(_BRACKETS))


def as_words(value: Any, what: str) -> list[str]:
    """`value`, if it is a list of words. A number is a word too, as data frames write `1990` without quotes."""
    return [
        word if type(word) is str else str(word) if type(word) is int else as_text(word, f"each word of {what}")
        for word in as_list(value, what)
    ]


class JoinedWords:
    """The text of a word list, and the way from word positions to character offsets."""

    def __init__(self, words: Sequence[str]) -> None:
        self.text = " ".join(words)
        self._starts = [0, *accumulate(len(word) + 1 for word in words)]

    def span(self, start: Any, end: Any, label: Any = None, *, inclusive: bool = False) -> Row:
        """The span of words `start` to `end`."""
        start, end = as_integer(start, "a span's first word"), as_integer(end, "a span's last word")
        stop, count = end + inclusive, len(self._starts) - 1
        if start >= stop:
            raise InputError(f"the span of words {start}-{end} is empty or reversed")
        if start < 0 or stop > count:
            raise InputError(f"the span of words {start}-{end} lies outside the text, which has {count} words")
        return {"start": self._starts[start], "end": self._starts[stop] - 1, "label": label}


def as_tag(value: Any) -> str:
    """A tag in its usual spelling. Numbers are refused, since only their data set knows what they stand for."""
    tag = as_label(value, "a tag")
    if tag.lstrip("-").isdigit():
        raise InputError(
            f"the tag {tag} is an integer without a name; write tags as strings such as B-PER, "
            "or give a datasets.Dataset or Parquet file whose tag column has ClassLabel names"
        )
    if tag == "o":
        return OUTSIDE
    return tag[0].upper() + tag[1:] if tag.startswith(("b-", "i-")) else tag


def tagged_record(words: Sequence[str], tags: Sequence[str], reading: Reading) -> Row:
    """The record of one tagged sentence."""
    if len(words) != len(tags):
        raise InputError(f"the row has {len(words)} words but {len(tags)} tags")
    joined, spans = JoinedWords(words), []
    for start, end, label in spans_from_tags(tags):
        if "".join(words[start:end]).strip():
            spans.append(joined.span(start, end, label))
        else:
            reading.count("spans dropped that hold only white space")
    return {"text": joined.text, "spans": spans}


def restore_brackets(record: Row, reading: Reading) -> Row:
    """Turn Penn Treebank's `-LRB-` and its kin into brackets, as raw text has them, and move the spans along."""
    starts = [match.start() for match in _ESCAPE.finditer(record["text"])]
    reading.count("bracket escapes such as -LRB- restored", len(starts))
    for span in record["spans"]:
        for key in ("start", "end"):
            offset = as_integer(span[key], repr(key))
            span[key] = offset - sum(min(4, offset - start - 1) for start in starts if start < offset)
    return record | {"text": _ESCAPE.sub(lambda match: _BRACKETS[match[0]], record["text"])}
