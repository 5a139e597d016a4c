from functools import partial

import pytest
import torch
from transformers import AutoModel, pipeline

from modeling_unter import UnterForEntityRecognition, UnterModel, UnterTokenizer
from modeling_unter.errors import InputError
from modeling_unter.model import recognition
from modeling_unter.model.entity_heads import EntityHeads
from modeling_unter.tasks.wordings import name_vectors, respelt
from tests import world
from tests.support import unter, write_records

TYPE_OF = world.type_of()
TEXT = "Paris left Seine."


def labelled(record):
    return [(record["text"][span["start"] : span["end"]], span.get("label")) for span in record["spans"]]


@pytest.fixture(scope="module")
def find(knowing):
    return pipeline("entity-recognition", model=str(knowing))


def test_entities_are_found_by_name_and_by_wording(find):
    assert labelled(find(TEXT, labels=world.TYPES)) == [(name, TYPE_OF[name]) for name in ("Paris", "Seine")]
    codes = {f"T{number}": name for number, name in enumerate(world.TYPES)}
    assert [codes[label] for _, label in labelled(find(TEXT, labels=codes))] == [TYPE_OF["Paris"], TYPE_OF["Seine"]]


def test_a_given_span_that_no_label_fits_is_kept_without_one(knowing, caplog):
    typing, spans = pipeline("entity-typing", model=str(knowing)), [(0, 5), (11, 16)]
    expected = [(name, TYPE_OF[name]) for name in ("Paris", "Seine")]
    assert (
        labelled(typing(TEXT, spans=spans, labels=world.TYPES))
        == labelled(typing(TEXT, labels=world.TYPES))
        == expected
    )
    assert labelled(typing(TEXT, spans=spans, labels=world.TYPES, threshold=1)) == [("Paris", None), ("Seine", None)]
    assert "as none fits: 2" in caplog.text


def test_any_number_of_labels_works_and_each_is_read_once(knowing, monkeypatch):
    read, real = [], EntityHeads.read_names
    monkeypatch.setattr(EntityHeads, "read_names", lambda *call: read.extend(call[3]) or real(*call))
    find, many = pipeline("entity-recognition", model=str(knowing)), [f"filler {number}" for number in range(600)]
    assert len(find([TEXT, "", TEXT], labels=[*many, *world.TYPES])) == 3
    assert find(TEXT, labels=world.TYPES)["spans"]
    assert read == [*many, *world.TYPES]


def test_a_long_text_is_read_whole(find):
    assert [name for name, _ in labelled(find(f"{TEXT} " * 200, labels=world.TYPES))] == ["Paris", "Seine"] * 200


@pytest.mark.parametrize(
    ("labels", "message"),
    [(None, "Name the `labels`"), ([], "Name the `labels`"), ("city", "a list of labels"), ([" "], "must be words")]
    + [(["city", "CITY"], "read the same"), ({"a": "filler " * 40}, "1 to 32 tokens")],
)
def test_bad_labels_are_refused(find, labels, message):
    with pytest.raises(InputError, match=message):
        find(TEXT, labels=labels)


def test_models_that_cannot_label_by_name_say_so(knowing, pretrained, finetuned, story_file):
    for task, model, message in (
        ("entity-recognition", pretrained, "carries no entity heads"),
        ("entity-recognition", finetuned("ner"), "its own labels alone"),
        ("relation-extraction", knowing, "Relations cannot be found by name"),
        ("relation-extraction", finetuned("relation"), "relations cannot be found by name"),
    ):
        with pytest.raises(InputError, match=message):
            pipeline(task, model=str(model))(TEXT, labels=["city"])
    assert unter("predict", model_name_or_path=pretrained, input_file=story_file, labels=["city"]).refused(
        "no entity heads"
    )
    assert unter("predict", model_name_or_path=knowing, input_file=story_file).refused("--labels")


def test_the_commands_take_labels(knowing, tmp_path):
    file = write_records(tmp_path / "test.jsonl", world.sentences(list(TYPE_OF), 30, seed=5))
    assert unter("evaluate", model_name_or_path=knowing, test_file=file, labels=list(world.TYPES)).json()["f1"] > 0.9
    typed = unter(
        "evaluate", model_name_or_path=knowing, test_file=file, labels=list(world.TYPES), spans="given"
    ).json()
    assert typed["accuracy"] > 0.9 and typed["given"] == "gold spans"
    records = unter(
        "predict", model_name_or_path=knowing, input_file=file, labels=["C=city", "river", "country"]
    ).records()
    assert {span["label"] for record in records for span in record["spans"]} == {"C", "river", "country"}


def test_an_encoder_saved_again_by_a_stock_class_loads_without_its_heads(knowing, tmp_path):
    AutoModel.from_pretrained(knowing).save_pretrained(tmp_path)
    assert UnterModel.from_pretrained(tmp_path).entity_heads is None


def test_an_emoji_is_cut_off_a_name(find, monkeypatch):
    monkeypatch.setattr(UnterForEntityRecognition, "find", lambda *_: [{(0, 1, 0): 0.9}])
    assert labelled(find("Paris😀 left.", labels=["city"])) == [("Paris", "city")]


def test_a_label_is_read_in_both_of_its_spellings(knowing):
    encoder, tokenizer = UnterModel.from_pretrained(knowing), UnterTokenizer.from_pretrained(knowing)
    spelt = ["cityriver", "organisation", "river", "qqqqzzzz"]
    assert [respelt(words, tokenizer) for words in spelt] == ["city river", "organization", "river", "qqqqzzzz"]
    read = partial(encoder.entity_heads.read_names, encoder.backbone, tokenizer)
    own, other, plain = read(["cityriver", "city river", "river"])
    expected = torch.stack([(own + other) / (own + other).norm(), plain])
    torch.testing.assert_close(name_vectors(read, tokenizer, ["cityriver", "river"]), expected)


@pytest.mark.parametrize(
    ("whole_chance", "whole_fit", "threshold", "expected"),
    [
        (0.09, 0.99, None, ["Paris left Seine"]),
        (0.09, 0.99, 0.5, []),
        (0.09, 0.85, None, ["Paris", "Seine"]),
        (0.01, 0.99, 0.05, ["Paris", "Seine"]),
    ],
)
def test_a_name_that_fits_better_goes_before_its_pieces(
    find, monkeypatch, whole_chance, whole_fit, threshold, expected
):
    spans, chances = [(0, 0, 0), (0, 2, 2), (0, 0, 2)], torch.tensor([0.9, 0.9, whole_chance])
    monkeypatch.setattr(recognition, "proposals", lambda *_: (spans, chances))
    judged = torch.tensor([0.9, 0.9, whole_fit]), torch.ones(3, 1)
    monkeypatch.setattr(UnterForEntityRecognition, "judge", lambda *_: judged)
    assert [name for name, _ in labelled(find(TEXT, labels=["city"], threshold=threshold))] == expected
