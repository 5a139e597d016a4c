import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from modeling_unter import UnterTokenizer
from modeling_unter.cli.pretrain import parse
from modeling_unter.corpus.store import open_corpus
from modeling_unter.model.targets import IGNORE, LOSSES
from modeling_unter.pretraining import loop
from modeling_unter.pretraining.batches import step_batch
from modeling_unter.pretraining.sentences import mention_grid
from modeling_unter.pretraining.step import load_model
from modeling_unter.pretraining.supply import open_supply
from tests import world
from tests.support import argv, record, story, unter, write_records


def opened(flags, **changes):
    settings = replace(parse(argv(**flags, output_dir="unused")), **changes)
    model, tokenizer = (
        load_model(settings, settings.model_name_or_path),
        UnterTokenizer.from_pretrained(settings.model_name_or_path),
    )
    return model.eval(), tokenizer, open_supply(open_corpus(settings.corpus), tokenizer, model.config, settings)


@pytest.fixture(scope="module")
def labelled_flags(world_flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    assert (
        unter("corpus", labelled=write_records(folder / "story.jsonl", story()), output_dir=folder / "corpus").status
        == 0
    )
    return world_flags | {"corpus": folder / "corpus", "pair_aware": True, "fact_share": 0.5, "global_batch_size": 32}


def test_knowledge_beats_the_control_on_names_that_fine_tuning_never_saw(knowing, world_flags, tmp_path):
    unter("pretrain", **world_flags, knowledge="none", output_dir=tmp_path / "control").json()
    names = list(world.type_of())
    files = {
        "train_file": write_records(tmp_path / "train.jsonl", world.sentences(names[:9], 12, seed=2)),
        "test_file": write_records(tmp_path / "test.jsonl", world.sentences(names[9:], 60, seed=3)),
    }
    control, informed = (
        unter(
            "finetune",
            task="typing",
            model_name_or_path=encoder,
            **files,
            freeze_encoder=True,
            output_dir=tmp_path / f"{n}",
        )
        for n, encoder in enumerate((tmp_path / "control", knowing))
    )
    assert control.json()["test"]["accuracy"] < 0.6 and informed.json()["test"]["accuracy"] > 0.9
    assert not (tmp_path / "control" / "heads.safetensors").exists()


@pytest.mark.parametrize("sentences", [False, True])
def test_the_control_gets_the_same_batches_and_only_the_masked_lm_loss(pretrain_flags, sentences):
    options = {"fact_share": 0.5, "argument_mask_probability": 0.5, "in_batch_softmax": True, "pair_aware": True}
    options |= {"sentences": sentences, "entity_heads": sentences, "global_batch_size": 32}
    (_, _, informed), (model, _, control) = (opened(pretrain_flags, **options, knowledge=k) for k in ("both", "none"))
    batches = [step_batch(supply.train, 1).micro_batches for supply in (informed, control)]
    for ours, theirs in zip(*batches, strict=True):
        assert torch.equal(ours.input_ids, theirs.input_ids)
        for name in ("mlm_slots", "candidates", "positions", "groups"):
            assert torch.equal(getattr(ours.targets, name), getattr(theirs.targets, name))
        assert torch.equal(ours.targets.labels[: len(ours.targets.mlm_slots)], theirs.targets.labels)
        output = model(theirs.input_ids, targets=theirs.targets)
        assert output.loss.item() == pytest.approx(output.mlm_loss.item()) and output.loss > 0
    assert sum(batch.targets.counts[1:3] for batch in batches[0]).all()


def test_packing_changes_no_loss(labelled_flags, backbone, family):
    model, _, supply = opened(labelled_flags, model_name_or_path=str(backbone(family)))
    examples = [supply.train.example(number, 48, Counter()) for number in range(0, 64, 4)]
    packed, apart = (supply.train.quiz.batch(examples, width, np.random.default_rng(0)) for width in (64, 1))
    assert len(packed[0]) < len(apart[0]) / 2
    outputs = [model(input_ids, targets=targets) for input_ids, targets in (packed, apart)]
    for name in set(LOSSES) - {"page_loss", "next_sentence_loss"}:
        assert outputs[0][name].item() == pytest.approx(outputs[1][name].item(), rel=1e-4) and outputs[0][name] > 0


def test_names_are_read_in_prediction_as_in_training(labelled_flags):
    model, tokenizer, supply = opened(labelled_flags)
    input_ids, targets = supply.train.batch(range(32), 48, Counter(), np.random.default_rng(0))
    entities, seen = targets.entities, []
    model.entity_heads.name.register_forward_hook(lambda *call: seen.append(call[2]))
    model(input_ids, targets=targets)
    names = [
        tokenizer.decode(ids)
        for ids in input_ids.flatten()[entities.name_slots].tensor_split(entities.name_offsets[1:])
    ]
    assert set(names) == {"person", "company", "city", "founded", "joined"}
    model.entity_heads.read_names(model.backbone, tokenizer, names)
    torch.testing.assert_close(*seen, atol=1e-4, rtol=1e-4)


def test_questions_are_those_of_the_records(labelled_flags):
    _, tokenizer, supply = opened(labelled_flags, mlm_probability=0)
    asked = set()
    for number in range(128):
        example = supply.train.example(number, 48, Counter())
        for question in example.spans + example.pairs:
            ends = zip(question.tokens[::2], question.tokens[1::2], strict=True)
            answer = None if question.answer is None else supply.train.table.labels[question.answer][1]
            asked.add((*(tokenizer.decode(example.text.input_ids[a : b + 1]) for a, b in ends), answer))
    true = {
        ("ada", "person"),
        ("bo", "person"),
        ("acme", "company"),
        *((city, "city") for city in ("oslo", "rome", "paris")),
    }
    true |= {(person, "acme", verb) for person in ("ada", "bo") for verb in ("founded", "joined")}
    assert {item for item in asked if item[-1]} == true
    wrong = {item[:-1] for item in asked if not item[-1]}
    assert ("acme", "ada") in wrong and ("ada left",) in wrong and not wrong & {item[:-1] for item in true}


def test_a_capitalised_word_without_a_link_is_no_negative():
    #            0    1    2     3   4      5
    # "Ada met Bo in Oslo today": Ada is linked; Bo and Oslo are not.
    grid = mention_grid([(0, 0)], np.array([False, False, True, False, True, False]))
    assert (grid[0, 0], grid[2, 2], grid[4, 5]) == (1, IGNORE, IGNORE)
    assert grid[0, 1] == grid[1, 1] == grid[1, 2] == grid[3, 4] == 0


def test_a_delta_has_its_rank_and_leaves_the_words_alone(knowing, backbone):
    before, after = (load_file(folder / "model.safetensors") for folder in (backbone(), knowing))
    name, words = "bert.encoder.layer.0.intermediate.dense.weight", "bert.embeddings.word_embeddings.weight"
    assert torch.linalg.matrix_rank(after[name] - before[name], atol=1e-4) == 8
    assert torch.equal(after[words][:-7], before[words]) and not any("lora" in name for name in after)
    assert not torch.equal(*(weights["bert.embeddings.LayerNorm.weight"] for weights in (before, after)))
    assert json.loads((knowing / "run.json").read_text())["label_sets"] == {"glossary: types": sorted(world.TYPES)}


def test_a_low_rank_run_resumes_bit_for_bit(world_flags, tmp_path, monkeypatch):
    flags = world_flags | {"max_steps": 4}
    unter("pretrain", **flags, output_dir=tmp_path / "whole").json()
    with monkeypatch.context() as patch:
        patch.setattr(loop.Loop, "_agreed_signal", lambda self, _: 2 * (self.progress.step == 2))
        assert unter("pretrain", **flags, output_dir=tmp_path / "stopped").status == 130
    assert "Resuming from step 2" in unter("pretrain", **flags, output_dir=tmp_path / "stopped").err
    for name in ("model.safetensors", "heads.safetensors"):
        assert (tmp_path / "whole" / name).read_bytes() == (tmp_path / "stopped" / name).read_bytes()


def test_a_batch_without_names_has_a_finite_loss(pretrain_flags):
    model, _, supply = opened(pretrain_flags, sentences=True, entity_heads=True, fact_share=0)
    unasked = [replace(supply.train.example(n, 32, Counter()), spans=[], pairs=[], outside=[]) for n in range(4)]
    input_ids, targets = supply.train.quiz.batch(unasked, 32, np.random.default_rng(0))
    assert not len(targets.entities.name_offsets) and model(input_ids, targets=targets).loss.isfinite()


def test_a_long_labelled_text_is_cut_into_sentences_and_what_is_lost_is_counted(world_flags, tmp_path):
    text = "Ada left Oslo. " + "Then filler left. " * 30 + "Bo left Rome."
    labelled = record(
        text, ("Ada", "person"), ("Oslo", "city"), ("Rome", "city"), relations=[(0, 1, "left"), (0, 2, "left")]
    )
    unter("corpus", labelled=write_records(tmp_path / "long.jsonl", [labelled]), output_dir=tmp_path / "corpus")
    _, _, supply = opened(world_flags | {"corpus": tmp_path / "corpus"})
    assert supply.train.table.sentences["text"].to_pylist() == ["Ada left Oslo.", "Bo left Rome."]
    assert supply.counts == {"pairs that cross a sentence": 1, "sentences without a mention": 30}


def test_a_cut_off_cache_is_built_again(pretrain_flags, tmp_path, caplog):
    whole = len(opened(pretrain_flags, cache_dir=str(tmp_path))[2].train.stream.tokens)
    (tokens,) = tmp_path.rglob("train.tokens")
    tokens.write_bytes(tokens.read_bytes()[:40])
    assert len(opened(pretrain_flags, cache_dir=str(tmp_path))[2].train.stream.tokens) == whole
    assert "is damaged" in caplog.text


def test_the_launchers_precision_is_kept(pretrain_flags, tmp_path, monkeypatch):
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "bf16")
    used = []
    monkeypatch.setattr(loop.Loop, "_agreed_signal", lambda self, _: used.append(self.accelerator.mixed_precision))
    unter("pretrain", **pretrain_flags | {"max_steps": 1}, output_dir=tmp_path).json()
    assert used == ["bf16"]
