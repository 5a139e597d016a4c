"""Between word tags and spans. One decoder reads IO, IOB1, IOB2, BIOES and BILOU, so no scheme has to be guessed."""

from collections.abc import Iterable, Sequence

OUTSIDE = "O"
_PREFIXES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
UNTYPED = "ENTITY"  # the label of bare `B` and `I` tags


def split_tag(tag: str) -> tuple[str, str]:
    """(`B`, `I`, `E`, `S` or `O`; label). A tag without a prefix, such as `person-other`, is a whole IO label."""
    if tag == OUTSIDE:
        return "O", ""
    if tag in ("B", "I"):
        return tag, UNTYPED
    if len(tag) > 2 and tag[0] in _PREFIXES and tag[1] in "-_":
        return _PREFIXES[tag[0]], tag[2:]
    return "I", tag


def spans_from_tags(tags: Iterable[str]) -> list[tuple[int, int, str]]:
    """(first word, word after the last, label) for each entity. As in conlleval, a stray `I-` tag opens one."""
    spans: list[tuple[int, int, str]] = []
    is_open = False
    for index, tag in enumerate(tags):
        prefix, label = split_tag(tag)
        if prefix in "IE" and is_open and spans[-1][2] == label:
            spans[-1] = (spans[-1][0], index + 1, label)
        elif prefix != "O":
            spans.append((index, index + 1, label))
        is_open = prefix in "BI"
    return spans


def iob2_tags(spans: Iterable[Sequence], length: int) -> list[str]:
    """The IOB2 tags of `length` words, from (start, end, label) spans that do not overlap."""
    tags = [OUTSIDE] * length
    for start, end, label in spans:
        if not 0 <= start < end <= length:
            raise ValueError(f"the span {start}-{end} does not lie within {length} words")
        if any(tag != OUTSIDE for tag in tags[start:end]):
            raise ValueError(f"the span {start}-{end} overlaps another, which tags cannot express")
        tags[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
    return tags
