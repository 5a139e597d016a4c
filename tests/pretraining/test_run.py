import json

import pytest
import torch
from safetensors.torch import load_file

from modeling_unter import UnterForPretraining
from modeling_unter.cli.pretrain import parse
from tests.support import SAMPLE, argv, unter


def test_a_run_logs_plots_and_leaves_no_work_behind(pretrained):
    names = {path.name for path in pretrained.iterdir()}
    assert names == {
        *("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json", "README.md"),
        *("run.json", "log.jsonl", "curves.png", "with-decoder"),
    }
    last = json.loads((pretrained / "log.jsonl").read_text().splitlines()[-1])
    assert last["loss"] == pytest.approx(last["mlm_loss"] + last["page_loss"] + last["fact_loss"])
    assert last["step"] == 6 and last["seconds_left"] == 0 and last["text_tokens_per_second"] > 0
    assert last["held_out_page_loss"] != last["held_out_page_loss_shuffled"]
    assert (pretrained / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_small_corpus_is_memorised_through_the_span_states(pretrain_flags, tmp_path):
    from collections import Counter

    from modeling_unter import UnterTokenizer
    from modeling_unter.corpus.store import open_corpus
    from modeling_unter.model.targets import make_batch
    from modeling_unter.pretraining.held_out import shuffle_span_states
    from modeling_unter.pretraining.rows import RowSampler
    from modeling_unter.pretraining.token_cache import tokenize_corpus

    flags = pretrain_flags | {"max_steps": 400, "learning_rate": 1e-2, "dropout": 0, "per_device_train_batch_size": 8}
    flags |= {"page_length": 8, "fact_share": 0.5, "save_steps": 400, "output_dir": tmp_path}
    unter("pretrain", **flags).json()
    model, tokenizer = (
        UnterForPretraining.from_pretrained(tmp_path / "with-decoder"),
        UnterTokenizer.from_pretrained(tmp_path),
    )
    reading = {"page_length": 8, "name_links": True, "descriptions": True, "cache_dir": flags["cache_dir"]}
    tokens = tokenize_corpus(open_corpus(flags["corpus"]), tokenizer, **reading)
    sampler = RowSampler(tokens, tokens.train, tokenizer, model.config, parse(argv(**flags, mlm_probability=0)))
    input_ids, targets = make_batch(model.config, [sampler.row(number, 32, Counter()) for number in range(64)])
    true, shuffled = (model(input_ids, targets=given) for given in (targets, shuffle_span_states(targets)))
    for name in ("page_loss", "fact_loss"):
        assert true[name] < 0.4 and shuffled[name] > max(0.5, 3 * true[name])
    assert model.config.encoder_config.hidden_dropout_prob == 0.1


@pytest.mark.parametrize(
    ("flags", "active"),
    [
        ({"knowledge": "none"}, [True, False, False]),
        (
            {"knowledge": "pages", "span_representation": "boundary", "gradient_checkpointing": True},
            [True, True, False],
        ),
        ({"knowledge": "facts", "pair_aware": True, "sampled_softmax": 16, "bf16": True}, [True, False, True]),
    ],
    ids=["none", "pages", "facts"],
)
def test_each_variant_trains_its_own_losses_and_records_itself(pretrain_flags, tmp_path, flags, active):
    unter("pretrain", **pretrain_flags | flags, output_dir=tmp_path).json()
    last = json.loads((tmp_path / "log.jsonl").read_text().splitlines()[0])
    assert [last[name] > 0 for name in ("mlm_loss", "page_loss", "fact_loss")] == active
    assert json.loads((tmp_path / "config.json").read_text())["unter"]["knowledge"] == flags["knowledge"]


@pytest.mark.cuda
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_trains_on_a_gpu(pretrain_flags, tmp_path, precision):
    run = unter("pretrain", **pretrain_flags | {"use_cpu": "false", precision: True}, output_dir=tmp_path).json()
    assert run["compute"]["hardware"] == torch.cuda.get_device_name()
    assert all(weight.isfinite().all() for weight in load_file(tmp_path / "model.safetensors").values())


def test_pre_training_continues_from_a_stored_decoder(pretrained, pretrain_flags, tmp_path):
    flags = pretrain_flags | {"model_name_or_path": pretrained / "with-decoder", "learning_rate": 0, "max_steps": 1}
    unter("pretrain", **flags, output_dir=tmp_path).json()
    before, after = (load_file(folder / "with-decoder" / "model.safetensors") for folder in (pretrained, tmp_path))
    torch.testing.assert_close(before, after, atol=0, rtol=0)


def test_trackers_get_the_log(pretrain_flags, tmp_path, monkeypatch):
    from accelerate import Accelerator

    logged = []
    monkeypatch.setattr(Accelerator, "log", lambda self, values, step: logged.append((step, values["mlm_loss"])))
    unter("pretrain", **pretrain_flags, output_dir=tmp_path).json()
    lines = map(json.loads, (tmp_path / "log.jsonl").read_text().splitlines())
    assert logged == [(line["step"], line["mlm_loss"]) for line in lines]


def test_flags_override_a_file_which_overrides_the_recipe(tmp_path):
    (tmp_path / "run.yaml").write_text(
        "corpus: c\noutput_dir: o\nrecipe: paper-large\nmax_steps: 5\nseed: 1\nbf16: true\nlearning_rate: 1e-5\n"
    )
    chosen = parse([str(tmp_path / "run.yaml"), "--seed", "2", "--name_links"])
    assert (chosen.max_steps, chosen.seed, chosen.bf16, chosen.learning_rate, chosen.name_links) == (
        5,
        2,
        True,
        1e-5,
        True,
    )
    paper = parse(argv(corpus="c", output_dir="o", recipe="paper"))
    assert (paper.global_batch_size, paper.max_seq_length, paper.learning_rate, paper.max_steps) == (
        2048,
        512,
        2e-4,
        10_000,
    )
    assert not (paper.name_links or paper.descriptions or paper.pair_aware or paper.sampled_softmax or paper.fact_share)
    assert "bert-large" in chosen.model_name_or_path


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("seed: 1\nmax_step: 5\n", "line 2: `unter pretrain` has no setting 'max_step'"),
        ("\nseed: many\n", "line 2: argument --seed"),
        ("a: [\n", "not valid YAML"),
    ],
)
def test_a_bad_settings_file_is_named_with_its_line(tmp_path, content, message):
    (tmp_path / "run.yaml").write_text(content)
    assert unter("pretrain", tmp_path / "run.yaml").refused("run.yaml", message)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"corpus": SAMPLE}, "corpus"),
        ({"recipe": "huge"}, "no recipe 'huge'"),
        ({"max_steps": 0}, "--max_steps must be at least 1"),
        ({"max_seq_length": 512}, "130 tokens at most"),
        ({"fp16": True}, "needs a GPU"),
        ({"sampled_softmax": 8, "in_batch_softmax": True}, "--in_batch_softmax false"),
        ({"name_links": "false"}, "nothing to inject"),
        ({"report_to": "wandb"}, "not installed"),
        ({"model_name_or_path": SAMPLE}, "no config.json"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_no_folder(pretrain_flags, tmp_path, flags, message):
    assert unter("pretrain", **pretrain_flags | flags, output_dir=tmp_path / "out").refused(message)
    assert not (tmp_path / "out").exists()
