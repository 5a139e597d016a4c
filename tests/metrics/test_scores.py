import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval import metrics as seqeval

from modeling_unter.data.labels import find_negative_label
from modeling_unter.data.tags import spans_from_tags
from modeling_unter.errors import InputError
from modeling_unter.metrics.scores import (
    entity_scores,
    is_semeval,
    label_set_scores,
    semeval_scores,
)

TAG = st.sampled_from(["O", "B-PER", "I-PER", "B-art-film", "I-art-film"])


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.lists(st.tuples(TAG, TAG), min_size=1, max_size=8), min_size=1, max_size=4))
def test_entity_scores_equal_seqeval(sentences):
    predicted, expected = ([[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1))
    scores = entity_scores([*map(spans_from_tags, predicted)], [*map(spans_from_tags, expected)])
    for name in ("precision", "recall", "f1"):
        assert scores[name] == pytest.approx(getattr(seqeval, f"{name}_score")(expected, predicted, zero_division=0))


def test_a_label_that_is_never_predicted_is_a_miss():
    scores = entity_scores([[(0, 3, "PER")]], [[[0, 3, "PER"], [5, 9, "NEW"]]])
    assert (scores["precision"], scores["recall"]) == (1, 0.5)
    assert json.loads(json.dumps(scores))["per_label"]["NEW"] == {"precision": 0, "recall": 0, "f1": 0, "support": 1}


def test_always_answering_no_relation_scores_zero():
    references = [["founded"]] + [["no_relation"]] * 9
    scores = label_set_scores([["no_relation"]] * 10, references, find_negative_label(["founded", "no_relation"]))
    assert (scores["accuracy"], scores["f1"], scores["macro_f1"]) == (0.9, 0, 0)
    assert label_set_scores([[]] * 10, references, "no_relation")["accuracy"] == 0.9


def test_typing_scores_with_empty_rows():
    scores = label_set_scores([["a"], ["a", "b"], [], [], ["c"]], [["a", "b"], ["a"], [], ["a"], ["c"]])
    del scores["per_label"]
    precision, recall = (1 + 0.5 + 1) / 3, (0.5 + 1 + 0 + 1) / 4
    loose = 2 * precision * recall / (precision + recall)
    expected = {
        "accuracy": 0.4,
        "precision": 0.75,
        "recall": 0.6,
        "f1": 2 / 3,
        "macro_f1": 0.6,
        "loose_macro_f1": loose,
    }
    assert scores == pytest.approx(expected)


def test_unequal_lengths_are_refused():
    with pytest.raises(InputError, match="1 predictions for 0 references"):
        label_set_scores([["a"]], [])


@pytest.mark.parametrize(("example", "macro", "micro"), [(1, 64.09, 59.26), (2, 6.35, 6.67)])
def test_semeval_equals_the_official_scorer(shared_data, example, macro, micro):
    key, answers = (
        dict(
            map(str.split, (shared_data / f"semeval2010/scorer_examples/{name}{example}.txt").read_text().splitlines())
        )
        for name in ("answer_key", "proposed_answer")
    )
    scores = semeval_scores([answers.get(row) for row in key], list(key.values()))
    assert (round(100 * scores["macro_f1"], 2), round(100 * scores["f1"], 2)) == (macro, micro)
    assert is_semeval(key.values())


def test_other_label_sets_are_not_semeval():
    assert not any(map(is_semeval, ([], ["Other"], ["Cause-Effect", "Other"], ["Cause-Effect(e1,e2)", "founded"])))


@pytest.mark.parametrize(
    ("labels", "negative"),
    [
        (["other", "No Relation", "x"], "No Relation"),
        (["x", "NA"], "NA"),
        (["Other", "x"], "Other"),
        (["per:other_family", "nationality", "negative", "0", "none_other"], None),
    ],
)
def test_negative_label(labels, negative):
    assert find_negative_label(labels) == negative
