import functools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from modeling_unter import UnterDataCollator, UnterTokenizer
from tests.support import FAMILIES


@pytest.fixture(scope="module")
def load(backbone):
    return functools.cache(lambda family: UnterTokenizer.from_pretrained(backbone(family)))


def covered(text, batch, index=0):
    offsets = batch.encodings[0].offsets
    return text[offsets[batch["span_starts"][index]][0] : offsets[batch["span_ends"][index]][1]].strip()


def test_ids_equal_the_stock_tokenizers_before_and_after_saving(load, backbone, family, tmp_path):
    texts = ["Ada left Oslo, then Rome.", " José  在北京\n😀", ""]
    expected = dict(AutoTokenizer.from_pretrained(backbone(family))(texts, texts, padding=True))
    load(family).save_pretrained(tmp_path / "unter")
    reloaded = AutoTokenizer.from_pretrained(tmp_path / "unter")
    reloaded._save_as_stock(tmp_path / "stock")
    stock = AutoTokenizer.from_pretrained(tmp_path / "stock")
    assert type(stock) is type(AutoTokenizer.from_pretrained(backbone(family))) and len(stock) == len(reloaded)
    for tokenizer in (load(family), reloaded, stock, UnterTokenizer.from_pretrained(tmp_path / "stock")):
        assert dict(tokenizer(texts, texts, padding=True)) == expected


@pytest.mark.parametrize("name", FAMILIES)
@settings(derandomize=True, max_examples=40, deadline=None)
@given(before=st.text("ab é\u0301😀北\u200b\n.", max_size=12), after=st.text("ab 😀,\t", max_size=6))
def test_a_span_covers_its_own_characters_whatever_surrounds_it(load, name, before, after):
    text = f"{before} Oslo {after}"
    assert covered(text, load(name)(text, spans=[(len(before) + 1, len(before) + 5)])) == "Oslo"


@pytest.mark.parametrize("odd", ["\u200b", " ", "", "\n"])
def test_an_invisible_word_shifts_no_later_span(load, family, odd):
    batch = load(family)(["Ada", odd, "Oslo"], spans=[(2, 3)], is_split_into_words=True)
    assert covered(f"Ada {odd} Oslo", batch) == "Oslo"


def test_typed_special_tokens_stay_text(load, family, tmp_path):
    load(family).save_pretrained(tmp_path)
    for tokenizer in (load(family), UnterTokenizer.from_pretrained(tmp_path)):
        text = f"[M] {tokenizer.mask_token} {tokenizer.sep_token}{tokenizer.pad_token} [unter:page]"
        for ids in (tokenizer(text)["input_ids"][1:-1], tokenizer._encode_texts([text])[0][0]):
            assert ids and not set(ids) & tokenizer._reserved_ids()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"spans": [(3, 0)]}, "reversed"),
        ({"spans": [(0, 99)]}, "outside its text"),
        ({"spans": [(3, 4)]}, "covers no token"),
        ({"spans": [(12, 16)], "truncation": True, "max_length": 4}, "cut off"),
        ({"spans": [(12, 16)], "truncation": True, "max_length": 5}, "cut off"),
        ({"spans": [(0, 3)], "pairs": [(0, 1)]}, "does not index"),
        ({"pairs": [(0, 1)]}, "pass `spans` too"),
        ({"spans": [(0, 3)], "padding_side": "left"}, "left padding"),
    ],
)
def test_a_span_that_cannot_be_marked_is_an_error(load, arguments, message):
    with pytest.raises(ValueError, match=message):
        load("bert")("Ada founded Acme.", **arguments)


def test_the_collator_pads_spans_and_labels(load):
    tokenizer = load("bert")
    rows = [
        {**tokenizer("Ada founded Acme.", spans=[(0, 3), (12, 16)]), "labels": [1, 0], "text": "unused"},
        {**tokenizer("Bo", spans=[(0, 2)]), "labels": 2},
        {**tokenizer("", spans=[]), "labels": []},
    ]
    batch = UnterDataCollator(tokenizer)(rows)
    assert batch["span_ends"].tolist() == [[1, 4], [1, -1], [-1, -1]]
    assert batch["labels"].tolist() == [[1, 0], [2, -100], [-100, -100]]
    multi = UnterDataCollator(tokenizer)([rows[1] | {"labels": [[0.0, 1.0]]}, rows[2]])
    assert multi["labels"].tolist() == [[[0, 1]], [[-100, -100]]]
    assert UnterDataCollator(tokenizer)([rows[0] | {"label": 7}])["labels"].tolist() == [[1, 0]]
    with pytest.raises(ValueError, match="1 labels for 2"):
        UnterDataCollator(tokenizer)([rows[0] | {"labels": [1]}])
