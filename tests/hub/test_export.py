import json
import shutil

import pytest
import torch
import transformers
from torch.testing import assert_close

from modeling_unter import UnterForPretraining, UnterModel, UnterTokenizer
from modeling_unter.hub.export import export_encoder
from tests.support import python, unter

STOCK_CLASSES = """
import json, sys, transformers
report = {}
heads = ("MaskedLM", "TokenClassification", "SequenceClassification", "QuestionAnswering", "MultipleChoice")
for head in ("", *(f"For{name}" for name in heads)):
    model, info = getattr(transformers, f"AutoModel{head}").from_pretrained(sys.argv[1], output_loading_info=True)
    report[type(model).__name__] = sorted({key.split(".")[0] for key in info["missing_keys"]})
report["tokenizer"] = type(transformers.AutoTokenizer.from_pretrained(sys.argv[1])).__name__
tagger = transformers.pipeline("ner", sys.argv[2], aggregation_strategy="first")
report["tags"] = [found["entity_group"] for found in tagger("Ada left Oslo.")]
print(json.dumps(report))
"""

TRAIN_FURTHER = """
import json, sys, transformers
source, target = sys.argv[1:]
model = transformers.AutoModelForSequenceClassification.from_pretrained(source, trust_remote_code=True)
tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=True)
marks = {"spans": [(0, 3), (4, 8)], "pairs": [(0, 1)]}
def logits():
    return model.eval()(**tokenizer("Ada left", return_tensors="pt", **marks)).logits.flatten().tolist()
before = logits()
args = transformers.TrainingArguments(target, max_steps=2, learning_rate=1e-2, use_cpu=True, save_strategy="no")
rows = [{**tokenizer("Ada left", **marks), "labels": [1]}]
trainer = transformers.Trainer(model, args, train_dataset=rows, processing_class=tokenizer)
trainer.train()
trainer.save_model()
print(json.dumps([before, logits()]))
"""


def test_the_export_is_the_trained_encoder_in_stock_form(backbone, family, tmp_path):
    model, tokenizer = (
        UnterForPretraining.from_pretrained(backbone(family)),
        UnterTokenizer.from_pretrained(backbone(family)),
    )
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.01 * torch.randn_like(parameter)
    export_encoder(model, tokenizer, tmp_path)
    for auto in (transformers.AutoModel, transformers.AutoModelForMaskedLM):
        stock, report = auto.from_pretrained(tmp_path, output_loading_info=True)
        assert not report["missing_keys"] and stock.config.model_type == family
    batch = tokenizer("Ada founded Acme.", return_tensors="pt")
    assert_close(stock(**batch).logits, model(**batch).logits, atol=1e-5, rtol=1e-4)
    assert_close(UnterModel.from_pretrained(tmp_path).backbone.state_dict(), model.backbone.state_dict())
    assert_close(UnterForPretraining.from_pretrained(tmp_path)(**batch).logits, model(**batch).logits)


def test_the_pooler_survives_pre_training(pretrained, backbone):
    before, after = (transformers.AutoModel.from_pretrained(folder).pooler for folder in (backbone(), pretrained))
    assert_close(before.state_dict(), after.state_dict())


def test_encoders_and_taggers_load_in_a_process_without_the_package(pretrained, finetuned, tmp_path):
    report = json.loads(python(STOCK_CLASSES, pretrained, finetuned("ner"), cwd=tmp_path, without_package=True))
    assert report == {
        "BertModel": [],
        "BertForMaskedLM": [],
        "BertForTokenClassification": ["classifier"],
        "BertForSequenceClassification": ["classifier"],
        "BertForQuestionAnswering": ["qa_outputs"],
        "BertForMultipleChoice": ["classifier"],
        "tokenizer": "BertTokenizer",
        "tags": ["person", "city"],
    }


def test_a_span_classifier_runs_as_remote_code_after_being_trained_further_and_moved(finetuned, tmp_path):
    def train(source, target):
        printed = python(TRAIN_FURTHER, source, target, cwd=tmp_path, without_package=True, HF_HOME=f"{target}-home")
        return json.loads(printed.splitlines()[-1])

    first, trained = train(finetuned("relation"), tmp_path / "once")
    reloaded, _ = train(shutil.move(tmp_path / "once", tmp_path / "moved"), tmp_path / "twice")
    assert reloaded == pytest.approx(trained, abs=1e-5) and reloaded != pytest.approx(first, abs=1e-2)
    found = transformers.pipeline("relation-extraction", tmp_path / "moved")(
        "Ada left", spans=[(0, 3), (4, 8)], pairs=[(0, 1)]
    )
    assert found["relations"][0]["score"] == pytest.approx(torch.tensor(trained).softmax(0).max().item(), abs=1e-4)


def test_an_extractor_carries_the_code_of_every_class_that_its_config_names(finetuned):
    classes = json.loads((finetuned("extraction") / "config.json").read_text())["auto_map"].values()
    modules = {name.partition(".")[0] for name in classes}
    assert {"modeling", "extraction"} <= modules <= {file.stem for file in finetuned("extraction").glob("*.py")}


@pytest.mark.parametrize("task", ["relation", "ner"])
def test_a_fine_tuned_models_encoder_is_exported_alone(finetuned, task, tmp_path):
    assert unter("export", model_name_or_path=finetuned(task), output_dir=tmp_path).status == 0
    exported, report = transformers.AutoModel.from_pretrained(tmp_path, output_loading_info=True)
    assert type(exported) is transformers.BertModel and not report["missing_keys"] and not report["unexpected_keys"]
    assert_close(
        exported.encoder.state_dict(), UnterModel.from_pretrained(finetuned(task)).backbone.encoder.state_dict()
    )
    assert exported.config.unter["knowledge"] == "both" and not list(tmp_path.glob("*.py"))
