"""Offsets and tags survive every round trip, for any words."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modeling_unter.data.tags import iob2_tags, spans_from_tags
from modeling_unter.errors import InputError

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
WORDS = st.sampled_from(["Ada", "", " ", "\n ", "\xa0", "\u200b", "😀", "e\u0301", "北京", "[SEP]", "#", "New York"])
LABELS = st.sampled_from(["PER", "person-other", "event-other", "person-artist/author"])


@st.composite
def layouts(draw):
    spans, length = [], 0
    for gap, width, label in draw(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 3), LABELS), max_size=5)):
        spans.append((length + gap, length + gap + width, label))
        length += gap + width
    return spans, length + draw(st.integers(0, 2))


def tags_in(scheme, spans, length):
    tags = ["O"] * length
    for start, end, label in spans:
        prefixes = ["B"] + ["I"] * (end - start - 1)
        if scheme == "IOB1" and not (start and tags[start - 1][2:] == label):
            prefixes[0] = "I"
        if scheme in ("BIOES", "BILOU"):
            last, single = "ES" if scheme == "BIOES" else "LU"
            prefixes[-1] = single if end - start == 1 else last
        tags[start:end] = [f"{prefix}-{label}" for prefix in prefixes]
    return tags


@seeded
@given(layouts())
def test_every_scheme_gives_the_spans_back(layout):
    spans, length = layout
    assert iob2_tags(spans, length) == tags_in("IOB2", spans, length)
    for scheme in ("IOB1", "IOB2", "BIOES", "BILOU"):
        assert spans_from_tags(tags_in(scheme, spans, length)) == spans


@pytest.mark.parametrize(
    ("tags", "spans"),
    [
        ("B-PER L-PER O", [(0, 2, "PER")]),
        ("I-PER I-PER B-PER", [(0, 2, "PER"), (2, 3, "PER")]),
        ("B-PER I-LOC", [(0, 1, "PER"), (1, 2, "LOC")]),
        ("person-other person-other event-other O", [(0, 2, "person-other"), (2, 3, "event-other")]),
        ("person-artist/author person-other", [(0, 1, "person-artist/author"), (1, 2, "person-other")]),
    ],
)
def test_known_sequences(tags, spans):
    assert spans_from_tags(tags.split()) == spans


def test_tags_cannot_hold_nested_spans():
    with pytest.raises(ValueError, match="overlaps"):
        iob2_tags([(0, 3, "ORG"), (2, 3, "LOC")], 3)


@seeded
@given(layouts(), st.data())
def test_odd_words_never_shift_a_label(read, layout, data):
    spans, length = layout
    words = data.draw(st.lists(WORDS, min_size=length, max_size=length))
    result = read([{"tokens": words, "ner_tags": iob2_tags(spans, length)}])
    mentions = [(" ".join(words[start:end]).strip(), label) for start, end, label in spans]
    assert result.spans == [mention for mention in mentions if mention[0]]
    assert result.counted("dropped") == len(spans) - len(result.spans)
    assert read(result.records).records == result.records


@seeded
@given(st.lists(WORDS, max_size=8), st.booleans())
def test_offsets_from_a_browser_become_code_points(read, words, in_utf16):
    before = " ".join(words) + " "
    start = len(before.encode("utf-16-le")) // 2 if in_utf16 else len(before)
    row = {"text": before + "Kirkenes harbourmaster", "label": [[start, start + 8, "LOC"]]}
    assert read([row], "ner").spans == [("Kirkenes", "LOC")]


ROWS = [
    {"text": "a b", "spans": [{"start": 0, "end": 1, "label": "x"}], "relations": [{"head": 0, "tail": 0, "label": 1}]},
    {"tokens": ["a"], "ner_tags": ["B-x"]},
    {"text": "a b", "head": "a", "tail_start": 2, "tail_end": 3, "label": "r"},
    {"sent": "a -LRB-", "start": 0, "end": 1, "labels": ["x"]},
    {"left_context_token": ["a"], "mention_span": "b", "right_context_token": [], "y_str": ["x"]},
    {"token": ["a", "b"], "h": {"pos": [0, 1]}, "t": {"pos": [1, 2]}, "relation": "r"},
    {"token": ["a", "b"], "subj_start": 0, "subj_end": 0, "obj_start": 1, "obj_end": 1, "relation": "r"},
    {"doc_key": "d", "sentences": [["a", "b"]], "ner": [[[0, 0, "x"]]], "relations": [[[0, 0, 1, 1, "r"]]]},
    {"tokens": ["a"], "entities": [{"start": 0, "end": 1, "type": "x"}], "relations": [{"head": 0, "tail": 0}]},
    {"sents": [["a"]], "vertexSet": [[{"sent_id": 0, "pos": [0, 1]}]], "labels": [{"h": 0, "t": 0, "r": "r"}]},
    {
        "text": "😀 b",
        "entities": [{"id": 1, "start_offset": 3, "end_offset": 4}],
        "relations": [{"from_id": 1, "to_id": 1}],
    },
    {"text": "a", "entities": [[0, 1, "x"]], "cats": {"y": 1}, "spans": {"sc": []}},
    {"paragraphs": [{"sentences": [{"tokens": [{"orth": "a", "ner": "U-x"}]}]}]},
    {"text": "a", "answer": "accept", "tokens": [{"start": 0, "end": 1}], "relations": [{"head": 0, "child": 0}]},
    {"data": {"text": "a"}, "annotations": [{"result": [{"value": {"start": 0, "end": 1, "labels": ["x"]}}]}]},
]


def damaged(value):
    """Each copy of the value that has one part replaced by something of another kind."""
    yield from (None, -1, 99, 0.5, "z", [], [[]], {}, {"k": 1})
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for part in damaged(value[key]):
            copy = value.copy()
            copy[key] = part
            yield copy


@pytest.mark.parametrize("row", ROWS)
def test_a_damaged_row_is_read_soundly_or_refused_with_a_message(read, row):
    assert read([row]).spans
    for copy in damaged(row):
        for labelled in (True, False):
            with contextlib.suppress(InputError):
                assert all(word and word == word.strip() for word, _ in read([copy], labelled=labelled).spans)
