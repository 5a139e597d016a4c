"""Relation models that read the types of a text's spans."""

import json
import shutil

import pytest
import torch
from transformers import pipeline

from modeling_unter import UnterDataCollator, UnterForSpanClassification, UnterTokenizer, encode_examples
from modeling_unter.model.input_types import hide_some_types, type_ids
from modeling_unter.model.pair_layout import UNTYPED
from tests.support import record, story, unter, write_records

TYPES, LABELS = ["person", "city", "company"], ["no_relation", "founded", "joined"]
# One text, whose relation follows from the type of a span that is not in it.
TWINS = [
    record("Ada left Acme, Rome.", ("Ada", "person"), ("Acme", "company"), ("Rome", kind), relations=[(0, 1, label)])
    for kind, label in (("city", "founded"), ("person", "joined"))
]


def load(folder, **options):
    model = UnterForSpanClassification.from_pretrained(folder, task="relation", id2label=LABELS, **options)
    return model, UnterTokenizer.from_pretrained(folder)


def input_types(folder):
    return json.loads((folder / "config.json").read_text())["input_types"]


def test_a_model_learns_what_only_the_types_tell(backbone, tmp_path):
    file = write_records(tmp_path / "train.jsonl", TWINS * 8)
    flags = {"task": "relation", "model_name_or_path": backbone("roberta"), "train_file": file, "test_file": file}
    flags |= {"max_steps": 60, "learning_rate": 3e-3, "use_cpu": True}
    assert unter("finetune", **flags, output_dir=tmp_path / "typed").json()["test"]["f1"] == 1
    plain = unter("finetune", **flags, no_read_span_types=True, output_dir=tmp_path / "plain")
    assert plain.json()["test"]["f1"] < 0.7 and input_types(tmp_path / "plain") is None
    assert "as its `label`: city, company, person." in (tmp_path / "typed" / "README.md").read_text()
    assert "reads the types" not in (tmp_path / "plain" / "README.md").read_text()


def test_new_rows_change_nothing_for_untyped_spans_and_encoders_without_token_types_refuse(family, backbone):
    if family in ("distilbert", "modernbert"):
        with pytest.raises(ValueError, match="token types"):
            load(backbone(family), input_types=TYPES)
        return
    (typed, tokenizer), (plain, _) = load(backbone(family), input_types=TYPES), load(backbone(family))
    plain.classifier.weight.data = typed.classifier.weight[:, : plain.classifier.in_features].detach()
    bare = tokenizer(["Ada left Acme."], spans=[[(0, 3), (9, 13)]], pairs=[[(0, 1)]], return_tensors="pt")
    torch.testing.assert_close(typed(**bare).logits, plain(**bare).logits)
    one, other = typed(**UnterDataCollator(tokenizer)(encode_examples(TWINS, typed, tokenizer))).logits[:, 0]
    assert not torch.allclose(one, other, atol=1e-4)


def test_each_window_marks_its_own_tokens_and_an_inner_span_covers_an_outer(backbone):
    model, tokenizer = load(backbone(), input_types=TYPES)
    model.config.max_seq_length, names = 16, {index: name for name, index in type_ids(model.config).items()}
    mentions = ("Bo", "person"), ("Oslo", "city"), ("Bank of Oslo", "company"), ("Ada", "person"), ("Rome", "city")
    text = f"{'filler ' * 30}Bo joined Bank of Oslo {'then ' * 30}Ada founded Rome"
    rows = encode_examples([record(text, *mentions, relations=[(0, 2, "joined"), (3, 4, "founded")])], model, tokenizer)
    marked = {
        (tokenizer.convert_ids_to_tokens(token), names[kind])
        for row in rows
        for token, kind in zip(row["input_ids"], row["token_type_ids"], strict=True)
        if kind
    }
    inside = {("bank", "company"), ("of", "company"), ("oslo", "city")}
    assert len(rows) > 1 and marked == {("bo", "person"), ("ada", "person"), ("rome", "city"), *inside}


def test_spans_without_a_known_type_are_labelled_and_counted(finetuned, caplog):
    extract = pipeline("relation-extraction", model=str(finetuned("relation")))
    assert extract(story()[0])["relations"][0]["label"] == "founded" and "none of the types" not in caplog.text
    spans = [(0, 2), {"start": 10, "end": 14, "label": "ORG"}]
    assert extract("Bo joined Acme.", spans=spans, pairs=[(0, 1)])["relations"][0]["label"] == "joined"
    assert "types that this model reads, which makes it less accurate: 2" in caplog.text


def test_training_hides_the_types_of_some_whole_rows_and_keeps_the_segments(backbone):
    config = load(backbone(), input_types=TYPES)[0].config
    torch.manual_seed(0)
    rows = torch.cat(hide_some_types(config, torch.tensor([[0, 2, 1, 4]] * 200), torch.full((200, 1), 7)), 1).tolist()
    assert 15 < rows.count([0, 0, 1, 0, UNTYPED]) == 200 - rows.count([0, 2, 1, 4, 7]) < 45


def test_rows_are_made_again_from_a_config_and_kept_where_a_checkpoint_has_them(backbone, tmp_path):
    model, tokenizer = load(backbone(), input_types=TYPES)

    def table(own):
        return own.backbone.embeddings.token_type_embeddings.weight

    again = UnterForSpanClassification.from_pretrained(backbone(), config=model.config)
    assert again.config.input_types == model.config.input_types == TYPES and table(again).equal(table(model))
    table(model).data += 1
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    grown = UnterForSpanClassification.from_pretrained(tmp_path, input_types=["area", "city"])
    assert type_ids(grown.config) == {"person": 2, "city": 3, "company": 4, "area": 5}
    assert table(grown)[:5].equal(table(model))


@pytest.mark.parametrize("flags", [{"freeze_encoder": True}, {"head": "cls"}, {"negatives": "none"}], ids=str)
def test_types_are_left_out_where_they_could_not_be_learnt(flags, backbone, story_file, tmp_path):
    common = {"task": "relation", "model_name_or_path": backbone(), "train_file": story_file, "max_steps": 1}
    unter("finetune", **common, **flags, output_dir=tmp_path).json()
    assert input_types(tmp_path) is None


def test_a_run_from_before_the_setting_is_still_the_same_run(backbone, story_file, tmp_path):
    flags = {"task": "relation", "model_name_or_path": backbone(), "train_file": story_file, "max_steps": 1}
    unter("finetune", **flags, no_read_span_types=True, output_dir=tmp_path / "new").json()
    assert unter("finetune", **flags, output_dir=tmp_path / "new").refused("read_span_types was False")
    stored = shutil.copytree(tmp_path / "new", tmp_path / "old") / "run.json"
    run = json.loads(stored.read_text())
    del run["settings"]["read_span_types"]
    stored.write_text(json.dumps(run))
    assert "already holds this run" in unter("finetune", **flags, output_dir=tmp_path / "old").err
    unter("finetune", **flags, overwrite_output_dir=True, output_dir=tmp_path / "old").json()
    assert input_types(tmp_path / "old") == ["city", "company", "person"]
