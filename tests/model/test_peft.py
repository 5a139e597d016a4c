import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model

import modeling_unter as unter
from tests.support import story

TYPES, RELATIONS = ["person", "company", "city"], ["founded", "joined"]
CASES = {
    "encoder": (unter.UnterModel, "FEATURE_EXTRACTION", {}),
    "pretraining": (unter.UnterForPretraining, "TOKEN_CLS", {"knowledge": "none"}),
    "typing": (unter.UnterForSpanClassification, "SEQ_CLS", {"id2label": TYPES}),
    "cls": (unter.UnterForSpanClassification, "SEQ_CLS", {"id2label": RELATIONS, "task": "relation", "head": "cls"}),
    "typed": (
        unter.UnterForSpanClassification,
        "SEQ_CLS",
        {"id2label": RELATIONS, "task": "relation", "input_types": TYPES},
    ),
    "ner": (unter.UnterForEntityRecognition, "TOKEN_CLS", {"id2label": TYPES}),
    "extraction": (unter.UnterForExtraction, "TOKEN_CLS", {"id2label": TYPES, "id2relation": RELATIONS}),
}


def build(case, folder):
    kind, _, options = CASES[case]
    model, tokenizer = kind.from_pretrained(folder, **options), unter.UnterTokenizer.from_pretrained(folder)
    if "id2label" in options:
        return model, dict(unter.UnterDataCollator(tokenizer)(unter.encode_examples(story(), model, tokenizer)))
    if case == "encoder":
        return model, dict(tokenizer(["Ada left Oslo."], spans=[[(0, 3)]], return_tensors="pt"))
    batch = tokenizer(["Ada left Oslo."], return_tensors="pt")
    return model, {**batch, "labels": batch["input_ids"]}


def loss(output):
    return output.loss if "loss" in output else output.span_states[..., 0].sum()


@pytest.mark.parametrize("case", CASES)
def test_an_adapter_trains_markers_and_heads_and_loads_again(case, backbone, tmp_path):
    model, batch = build(case, backbone())
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    targets, markers = model.peft_targets(), model.config.marker_token_ids
    adapted = get_peft_model(model, LoraConfig(r=2, task_type=CASES[case][1], **targets))
    loss(adapted.train()(**batch)).backward()
    torch.optim.SGD(adapted.parameters(), lr=0.1).step()
    adapted.save_pretrained(tmp_path)
    loaded = PeftModel.from_pretrained(build(case, backbone())[0], tmp_path)
    loaded.config.relation_types = adapted.config.relation_types
    expected = loss(adapted.eval()(**batch))
    torch.testing.assert_close(loss(loaded(**batch)), expected)

    merged = loaded.merge_and_unload()
    torch.testing.assert_close(loss(merged(**batch)), expected, atol=1e-4, rtol=1e-4)
    changed = {
        name for name, weight in adapted.merge_and_unload().state_dict().items() if not weight.equal(before[name])
    }
    assert {name.split(".")[0] for name in changed} == {name.split(".")[0] for name in before} - {"output_bias"}
    rows = (merged.get_input_embeddings().weight != before["backbone.embeddings.word_embeddings.weight"]).any(1)
    assert markers[0] in rows.nonzero() and set(rows.nonzero().flatten().tolist()) <= set(markers)


@pytest.mark.parametrize("case", CASES)
def test_embeddings_stand_for_ids(case, backbone):
    model, batch = build(case, backbone())
    expected = loss(model(**batch))
    embeds = model.get_input_embeddings()(batch.pop("input_ids"))
    output = model(**batch, inputs_embeds=embeds, output_hidden_states=True)
    assert loss(output).equal(expected) and len(output.hidden_states) == 3
    assert isinstance(model(**batch, inputs_embeds=embeds, return_dict=False), tuple)
    with pytest.raises(ValueError, match="exactly one"):
        model(**batch)
