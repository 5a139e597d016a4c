import pytest
import torch
from torch.testing import assert_close
from transformers import AutoModel, AutoModelForMaskedLM

from modeling_unter import UnterForPretraining, UnterModel, UnterTokenizer

TEXTS = ["Ada founded Acme, then left Oslo, then Rome, then Paris.", "Bo left Oslo."]
SPANS = [[(0, 3), (12, 16), (50, 55)], [(8, 12)]]
PAIRS = [[(0, 1), (2, 0), (1, 2)], []]
CLOSE = {"atol": 2e-5, "rtol": 1e-4}


@pytest.fixture(params=["eager", "sdpa"])
def options(request):
    return {"attn_implementation": request.param}


@pytest.fixture
def marked(backbone, family, options):
    model, tokenizer = (
        UnterModel.from_pretrained(backbone(family), **options),
        UnterTokenizer.from_pretrained(backbone(family)),
    )
    assert model.backbone.config._attn_implementation == options["attn_implementation"]
    return lambda texts, **spans: model(**tokenizer(texts, padding=True, return_tensors="pt", **spans))


def test_markers_leave_the_text_as_the_backbone_gives_it(marked, backbone, family, options):
    plain = UnterTokenizer.from_pretrained(backbone(family))(TEXTS, padding=True, return_tensors="pt")
    expected = AutoModel.from_pretrained(backbone(family), **options)(**plain).last_hidden_state
    real = plain.attention_mask.bool()
    assert_close(marked(TEXTS, spans=SPANS, pairs=PAIRS).last_hidden_state[real], expected[real], **CLOSE)


def test_spans_and_pairs_are_independent_of_each_other_and_of_padding(marked):
    together = marked(TEXTS, spans=SPANS, pairs=PAIRS)
    assert together.span_states.shape == (2, 3, 64)
    for row, text in enumerate(TEXTS):
        for index, span in enumerate(SPANS[row]):
            assert_close(marked([text], spans=[[span]]).span_states[0, 0], together.span_states[row, index], **CLOSE)
        for index, (head, tail) in enumerate(PAIRS[row]):
            alone = marked([text], spans=[[SPANS[row][head], SPANS[row][tail]]], pairs=[[(0, 1)]])
            assert_close(alone.pair_states[0, 0], together.pair_states[row, index], **CLOSE)
    assert not torch.allclose(together.span_states[0, 0], together.span_states[0, 1], atol=1e-3)
    assert not together.span_states[1, 1:].any()


def test_a_marker_is_at_its_tokens_position_and_sees_the_text(backbone, family, options):
    """In one layer, a marker that is a copy of its token, and is hidden from itself, must equal that token."""
    from modeling_unter.model.markers import PADDING, append_markers, encode, text_layout

    model = UnterModel.from_pretrained(backbone(family), **options)
    ids = UnterTokenizer.from_pretrained(backbone(family))(TEXTS[0], return_tensors="pt").input_ids
    layout = append_markers(
        text_layout(model.backbone.config, ids, None, None), torch.tensor([[[3]]]), [int(ids[0, 3])]
    )
    layout.groups[0, -1] = PADDING
    states = encode(model.backbone, layout).last_hidden_state[0]
    assert_close(states[-1], states[3], **CLOSE)


def test_mlm_logits_equal_the_backbones(backbone, family, options):
    batch = UnterTokenizer.from_pretrained(backbone(family))(TEXTS, padding=True, return_tensors="pt")
    expected = AutoModelForMaskedLM.from_pretrained(backbone(family), **options)(**batch).logits
    logits = UnterForPretraining.from_pretrained(backbone(family), **options)(**batch).logits
    real = batch.attention_mask.bool()
    assert_close(logits[real][:, : expected.shape[-1]], expected[real], **CLOSE)


def test_markers_fit_beside_a_text_of_full_length_and_a_longer_text_is_refused(backbone, family):
    model = UnterModel.from_pretrained(backbone(family))
    most = 128 if "roberta" in family else 130
    spans = {"span_starts": torch.tensor([[1, 5]]), "span_ends": torch.tensor([[2, most - 1]])}
    assert model(torch.full((1, most), 9), **spans).span_states.isfinite().all()
    with pytest.raises(ValueError, match=f"longer than the {most}"):
        model(torch.full((1, most + 1), 9), **spans)


def test_token_concat_reads_the_boundary_tokens(backbone):
    model = UnterModel.from_pretrained(backbone(), span_representation="boundary")
    batch = UnterTokenizer.from_pretrained(backbone())(TEXTS[0], spans=[(4, 16)], return_tensors="pt")
    output = model(**batch)
    assert_close(output.span_states[0, 0], output.last_hidden_state[0, [2, 4]].flatten())
