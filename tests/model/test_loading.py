import json
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

from modeling_unter import UnterConfig, UnterForPretraining, UnterForSpanClassification, UnterModel, UnterTokenizer

CLASSES = (UnterModel, UnterForPretraining, UnterForSpanClassification)


def assert_same_encoder(model, stock):
    ours = model.backbone.state_dict()
    for name, weight in stock.state_dict().items():
        if "pooler" not in name:
            assert torch.equal(ours[name][: len(weight)], weight), name


@pytest.mark.parametrize("saved", CLASSES)
def test_every_class_loads_every_other_classs_folder(backbone, family, saved, tmp_path):
    stock = transformers.AutoModel.from_pretrained(backbone(family))
    model = saved.from_pretrained(backbone(family))
    model.save_pretrained(tmp_path)
    assert_close(saved.from_pretrained(tmp_path).state_dict(), model.state_dict(), atol=0, rtol=0)
    for other in CLASSES:
        loaded = other.from_pretrained(tmp_path)
        assert_same_encoder(loaded, stock)
        assert all(p.isfinite().all() and p.abs().max() < 20 for p in loaded.parameters())


def test_the_auto_classes_are_registered(backbone, tmp_path):
    UnterModel.from_pretrained(backbone()).save_pretrained(tmp_path)
    UnterTokenizer.from_pretrained(backbone()).save_pretrained(tmp_path)
    autos = (
        "AutoModel",
        "AutoModelForPreTraining",
        "AutoModelForSequenceClassification",
        "AutoTokenizer",
        "AutoConfig",
    )
    loaded = [type(getattr(transformers, name).from_pretrained(tmp_path)) for name in autos]
    assert loaded == [*CLASSES, UnterTokenizer, UnterConfig]


def test_marker_rows_are_distinct_repeatable_and_reserved_by_the_tokenizer(backbone, family):
    models = [UnterModel.from_pretrained(backbone(family)) for _ in range(2)]
    ids = models[0].config.marker_token_ids
    first, second = (model.get_input_embeddings().weight[ids] for model in models)
    assert torch.equal(first, second)
    assert torch.pdist(first).min() > 0.1 * first.norm(dim=1).mean()
    assert len(UnterTokenizer.from_pretrained(backbone(family))) == max(ids) + 1


@pytest.mark.parametrize("model_type", ["deberta-v2", "mpnet", "gpt2"])
@pytest.mark.parametrize("loader", [UnterModel, UnterTokenizer, UnterConfig])
def test_other_families_are_refused_by_name(model_type, loader, tmp_path):
    transformers.AutoConfig.for_model(model_type).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=f"'{model_type}' encoders are not supported"):
        loader.from_pretrained(tmp_path)


@pytest.mark.parametrize("stock", [True, False])
def test_a_missing_encoder_weight_is_an_error(backbone, stock, tmp_path):
    if stock:
        shutil.copytree(backbone(), tmp_path, dirs_exist_ok=True)
    else:
        UnterModel.from_pretrained(backbone()).save_pretrained(tmp_path)
    weights = {
        k: v.clone() for k, v in load_file(tmp_path / "model.safetensors").items() if "1.output.dense.weight" not in k
    }
    save_file(weights, tmp_path / "model.safetensors", metadata={"format": "pt"})
    with pytest.raises(ValueError, match="lacks 1 of the encoder's weights"):
        UnterModel.from_pretrained(tmp_path)


def test_pickled_weights_are_not_loaded(backbone, tmp_path):
    shutil.copytree(backbone(), tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save(load_file(backbone() / "model.safetensors"), tmp_path / "pytorch_model.bin")
    with pytest.raises(OSError, match="safetensors"):
        UnterModel.from_pretrained(tmp_path)


def test_an_encoder_without_an_mlm_head_gets_a_new_one_and_says_so(backbone, tmp_path):
    transformers.AutoModel.from_pretrained(backbone()).save_pretrained(tmp_path)
    model, report = UnterForPretraining.from_pretrained(tmp_path, output_loading_info=True)
    assert "mlm_head.dense.weight" in report["missing_keys"]
    assert model(torch.tensor([[2, 9, 3]])).logits.isfinite().all()
    with pytest.raises(OSError, match="no tokenizer"):
        UnterTokenizer.from_pretrained(tmp_path)


def test_a_head_of_another_shape_is_replaced_only_on_request(backbone, tmp_path):
    UnterForSpanClassification.from_pretrained(backbone(), num_labels=3).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="ignore_mismatched_sizes"):
        UnterForSpanClassification.from_pretrained(tmp_path, num_labels=5)
    model = UnterForSpanClassification.from_pretrained(tmp_path, num_labels=5, ignore_mismatched_sizes=True)
    assert model.classifier.out_features == 5


def test_overrides_reach_the_encoder_and_mistakes_are_refused(backbone):
    model = UnterForSpanClassification.from_pretrained(backbone(), id2label=["a", "b"], hidden_dropout_prob=0.3)
    assert (model.config.label2id, model.backbone.embeddings.dropout.p) == ({"a": 0, "b": 1}, 0.3)
    with pytest.raises(ValueError, match="task must be one of"):
        UnterForSpanClassification.from_pretrained(backbone(), task="ner")
    with pytest.raises(TypeError, match="tsak"):
        UnterForSpanClassification.from_pretrained(backbone(), tsak="relation")


def test_a_config_built_around_a_live_model_leaves_it_alone(backbone):
    stock = transformers.AutoModel.from_pretrained(backbone(), attn_implementation="eager")
    size = stock.config.vocab_size
    model = UnterModel(UnterConfig(encoder_config=stock.config))
    assert (stock.config.vocab_size, stock.config._attn_implementation) == (size, "eager")
    assert (len(model.get_input_embeddings().weight), model.backbone.config._attn_implementation) == (size + 7, "eager")


def test_half_precision_loads_whole(backbone):
    model = UnterForSpanClassification.from_pretrained(backbone(), dtype=torch.bfloat16)
    assert {parameter.dtype for parameter in model.parameters()} == {torch.bfloat16}
    batch = UnterTokenizer.from_pretrained(backbone())("Ada left", spans=[(0, 3)], return_tensors="pt")
    assert model(**batch).logits.isfinite().all()


def test_added_tokens_keep_the_markers(backbone):
    model, tokenizer = UnterForPretraining.from_pretrained(backbone()), UnterTokenizer.from_pretrained(backbone())
    markers = model.get_input_embeddings().weight[model.config.marker_token_ids].clone()
    tokenizer.add_tokens(["zzz"])
    model.resize_token_embeddings(len(tokenizer))
    assert torch.equal(model.get_input_embeddings().weight[model.config.marker_token_ids], markers)
    assert model(**tokenizer("zzz", return_tensors="pt")).logits.shape[-1] == len(tokenizer)
    with pytest.raises(ValueError, match="lose the markers"):
        model.resize_token_embeddings(len(tokenizer) - 2)


@pytest.mark.parametrize("subfolder", ["", "with-decoder"])
def test_a_newer_format_is_refused(pretrained, subfolder, tmp_path):
    shutil.copytree(pretrained / subfolder, tmp_path, dirs_exist_ok=True)
    config = json.loads((tmp_path / "config.json").read_text())
    config.get("unter", config).update(format_version=2, invented_later=True)
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match="format version 2.*Upgrade"):
        UnterModel.from_pretrained(tmp_path)
