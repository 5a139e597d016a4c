import json
import os
import shutil
import signal

import pytest
import torch
from safetensors.torch import load_file
from transformers import BertConfig, TrainingArguments

from modeling_unter.cli.finetune import split_flags
from modeling_unter.cli.training_flags import finetune_flags
from modeling_unter.finetuning import run as run_module
from modeling_unter.finetuning.settings import complete_arguments, default_learning_rate
from modeling_unter.finetuning.trainer import TaskTrainer
from modeling_unter.tasks.examples import read_examples
from tests.support import argv, folder_bytes, python, save_backbone, story, unter, write_records


@pytest.fixture
def flags(pretrained, story_file):
    return {
        "task": "relation",
        "model_name_or_path": pretrained,
        "train_file": story_file,
        "max_steps": 10,
        "use_cpu": True,
    }


def weights(folder):
    return load_file(folder / "model.safetensors")


def signal_at(monkeypatch, step, number=signal.SIGINT):
    real = TaskTrainer.training_step

    def training_step(self, *args, **kwargs):
        if self.state.global_step == step:
            os.kill(os.getpid(), number)
        return real(self, *args, **kwargs)

    monkeypatch.setattr(TaskTrainer, "training_step", training_step)


@pytest.mark.parametrize(
    ("task", "head"), [("ner", "cls"), ("text", "cls"), ("typing", "levitated"), ("relation", "cls")]
)
def test_accumulation_gives_the_same_update(task, head, tmp_path):
    still = save_backbone("bert", tmp_path / "bert", hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    rows = [row | {"text": row["text"] + " then" * index} for index, row in enumerate(story()[:8])]
    common = {
        "task": task,
        "head": head,
        "model_name_or_path": still,
        "train_file": write_records(tmp_path / "t.jsonl", rows),
    }
    common |= {
        "max_steps": 1,
        "optim": "sgd",
        "learning_rate": 1,
        "warmup_steps": 0,
        "max_grad_norm": 0,
        "no_fit_head_first": True,
    }
    for steps in (1, 4):
        batches = {"per_device_train_batch_size": 8 // steps, "gradient_accumulation_steps": steps}
        unter("finetune", **common, **batches, output_dir=tmp_path / str(steps)).json()
    torch.testing.assert_close(weights(tmp_path / "1"), weights(tmp_path / "4"), atol=1e-5, rtol=1e-4)
    assert weights(tmp_path / "1")["classifier.bias"].abs().max() > 1e-3


def test_ctrl_c_saves_first_and_a_run_resumes_past_a_cut_off_checkpoint(flags, tmp_path, monkeypatch):
    unter("finetune", **flags, output_dir=tmp_path / "whole").json()
    with monkeypatch.context() as patched:
        signal_at(patched, 6)
        stopped = unter("finetune", **flags, output_dir=tmp_path / "cut")
    assert stopped.status == 130 and "saved at step 7" in stopped.err
    for name in ("", "trainer_state.json", "model.safetensors", "optimizer.pt"):
        folder = shutil.copytree(tmp_path / "cut", tmp_path / f"cut-{name}")
        if name:
            os.truncate(folder / "in-progress/checkpoint-7" / name, 100)
        resumed = unter("finetune", **flags, output_dir=folder)
        assert resumed.status == 0 and f"checkpoint-{6 if name else 7}.\n" in resumed.err
        torch.testing.assert_close(weights(folder), weights(tmp_path / "whole"))
    os.truncate((given := tmp_path / "cut/in-progress/checkpoint-7") / "model.safetensors", 100)
    assert unter("finetune", **flags, resume_from_checkpoint=given, output_dir=tmp_path / "x").refused("cut off")


def test_a_full_disk_is_one_message(flags, tmp_path, monkeypatch):
    def fail(*args, **kwargs):
        raise RuntimeError("unexpected pos 64 vs 0")

    monkeypatch.setattr(torch, "save", fail)
    assert unter("finetune", **flags, output_dir=tmp_path).refused("checkpoint-2 could not be written")


def test_data_parallel_does_not_multiply_the_loss(flags, tmp_path, monkeypatch):
    losses = []

    def train(self, **_):
        for gpus, average in ((1, True), (2, True), (2, False)):
            self.args._n_gpu, self.args.average_tokens_across_devices = gpus, average
            batch = self.data_collator.collate(self.train_dataset)  # whole, as on a GPU
            items = self._get_num_items_in_batch([batch], self.args.device)
            losses.append(self.compute_loss(self.model.eval(), batch, num_items_in_batch=items).mean().item())

    monkeypatch.setattr(TaskTrainer, "train", train)
    unter("finetune", **flags, output_dir=tmp_path).json()
    assert losses == pytest.approx([losses[0]] * 3) and losses[0] > 0


@pytest.mark.parametrize(("launched", "gpus", "epochs"), [(None, 1, 3), ("8", 8, 13), (None, 8, 13)])
def test_the_default_of_250_steps_holds_on_several_devices(monkeypatch, launched, gpus, epochs):
    given = finetune_flags(argv(task="ner", model_name_or_path="m", train_file="t"), TrainingArguments)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    if launched:
        monkeypatch.setenv("WORLD_SIZE", launched)
    assert complete_arguments(given, 2560, BertConfig(), False)["num_train_epochs"] == epochs


def test_much_data_raises_the_rate_of_small_encoders_alone():
    assert [default_learning_rate(384, 6, marked) for marked in (0, 1999, 2000)] == [9e-5, 9e-5, 3e-4]
    assert default_learning_rate(768, 12, 10**6) == default_learning_rate(768, 12) == 4e-5


def test_a_split_called_dev_validates_and_can_be_named(flags, tmp_path):
    from datasets import Dataset, DatasetDict

    parts = {"train": story(), "dev": story()[:3]}
    DatasetDict({name: Dataset.from_list(rows) for name, rows in parts.items()}).save_to_disk(tmp_path / "set")
    flags |= dict.fromkeys(("train_file", "validation_file", "test_file"), tmp_path / "set")
    flags |= {"freeze_encoder": True, "output_dir": tmp_path / "out"}
    assert unter("finetune", **flags).refused("no split 'test'", "--test_split")
    unter("finetune", **flags, test_split="dev").json()
    counts = json.loads((tmp_path / "out" / "run.json").read_text())["data"]
    assert [counts[f"{split} records"] for split in ("train", "validation", "test")] == [10, 3, 3]


def test_a_mid_run_checkpoint_loads_elsewhere_with_the_same_logits_and_labels(flags, tmp_path, monkeypatch):
    from modeling_unter import UnterTokenizer

    live, real = {}, TaskTrainer._save_checkpoint
    batch = UnterTokenizer.from_pretrained(flags["model_name_or_path"])(
        "Ada left", spans=[(0, 3), (4, 8)], pairs=[(0, 1)], return_tensors="pt"
    )

    def save(self, *args, **kwargs):
        real(self, *args, **kwargs)
        live["logits"] = self.model.eval()(**batch).logits.flatten().tolist()
        raise KeyboardInterrupt

    monkeypatch.setattr(TaskTrainer, "_save_checkpoint", save)
    unter("finetune", **flags, output_dir=tmp_path / "run")
    moved = shutil.move(tmp_path / "run/in-progress/checkpoint-2", tmp_path / "moved")
    code = """
import json, sys, modeling_unter, transformers
model = transformers.AutoModelForSequenceClassification.from_pretrained(sys.argv[1])
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
batch = tokenizer("Ada left", spans=[(0, 3), (4, 8)], pairs=[(0, 1)], return_tensors="pt")
print(json.dumps([model(**batch).logits.flatten().tolist(), list(model.config.id2label.values())]))
"""
    logits, labels = json.loads(python(code, moved))
    assert logits == pytest.approx(live["logits"], abs=1e-5) and labels == ["no_relation", "founded", "joined"]


@pytest.mark.parametrize("task", ["relation", "ner"])
def test_the_best_checkpoint_is_the_one_kept(flags, story_file, tmp_path, monkeypatch, task):
    biases, real = [], run_module.score

    def score(task, pipeline, *args, **kwargs):
        biases.append(pipeline.model.classifier.bias.detach().clone())
        return real(task, pipeline, *args, **kwargs) | {"score": 0.9 if len(biases) == 2 else 0.1}

    monkeypatch.setattr(run_module, "score", score)
    unter("finetune", **flags | {"task": task}, validation_file=story_file, output_dir=tmp_path).json()
    assert torch.equal(weights(tmp_path)["classifier.bias"], biases[1]) and not torch.equal(biases[1], biases[4])


def test_changed_data_or_a_failed_run_never_replaces_a_model(flags, tmp_path):
    flags |= {"train_file": write_records(tmp_path / "t.jsonl", story()), "output_dir": tmp_path / "out"}
    unter("finetune", **flags).json()
    before = folder_bytes(tmp_path / "out")
    assert "already holds this run" in unter("finetune", **flags).err
    write_records(flags["train_file"], story()[1:])
    assert unter("finetune", **flags).refused("train_data was")
    assert unter("finetune", **flags, overwrite_output_dir=True, learning_rate=1e30).refused("finite")
    assert folder_bytes(tmp_path / "out").items() >= before.items()
    unter("finetune", **flags | {"task": "ner"}, overwrite_output_dir=True).json()
    assert not list((tmp_path / "out").glob("*.py"))


def test_a_fraction_is_seeded(story_file):
    examples = read_examples(str(story_file), "ner", "train")
    first, again, other, fewer = (examples.sample(*args).records for args in ((0.5, 1), (0.5, 1), (0.5, 2), (0.2, 1)))
    assert len(first) == 5 and first == again != other and all(row in first for row in fewer)


def test_a_preset_holds_table_9_and_flags_override_it():
    words = argv(preset="wiki80", model_name_or_path="m", train_file="t", num_train_epochs=50)
    settings, given = split_flags(finetune_flags(words, TrainingArguments))
    assert (settings.task, settings.head, settings.fit_head_first) == ("relation", "cls", False)
    assert (given["learning_rate"], given["per_device_train_batch_size"], given["num_train_epochs"]) == (3e-5, 32, 50)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train_file": "missing.conll"}, "missing.conll"),
        ({"train_fraction": 0}, "--train_fraction"),
        ({"max_seq_length": 999}, "max_seq_length"),
        ({"eval_strategy": "epoch"}, "--validation_file"),
        ({"task": "parsing"}, "invalid choice"),
        ({"lerning_rate": 1}, "--lerning_rate"),
        ({"report_to": "wandb"}, "wandb"),
        ({"resume_from_checkpoint": "true"}, "no checkpoint"),
        ({"optim": "adamw_bnb_8bit"}, "bitsandbytes"),
        ({"lr_scheduler_type": "cosine_with_min_lr"}, "min_lr"),
        ({"dataloader_drop_last": True}, "would drop all"),
        ({"seed": -1}, "--seed must be"),
        ({"metric_for_best_model": "loss"}, "no loss"),
    ],
)
def test_a_mistake_is_one_message(flags, tmp_path, changes, message):
    assert unter("finetune", **flags | changes, output_dir=tmp_path / "out").refused(message)
    assert not (tmp_path / "out").exists()


def test_a_bad_span_names_its_file_and_line_and_an_encoder_cannot_be_evaluated(flags, tmp_path):
    bad = write_records(tmp_path / "bad.jsonl", [story()[0], {"text": "Ada", "spans": [{"start": 2, "end": 1}]}])
    assert unter("finetune", **flags | {"train_file": bad}, output_dir=tmp_path / "out").refused(
        "bad.jsonl, line 2", "reversed"
    )
    assert unter("evaluate", model_name_or_path=flags["model_name_or_path"], test_file=bad).refused(
        "without a task head"
    )


def test_a_settings_file_may_name_the_home_folder(flags, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_records(tmp_path / "rows.jsonl", story())
    given = {name: str(value) for name, value in flags.items()} | {"train_file": "~/rows.jsonl", "output_dir": "~/out"}
    (tmp_path / "run.json").write_text(json.dumps(given))
    result = unter("finetune", tmp_path / "run.json", "--test_file=~/rows.jsonl")
    assert (tmp_path / "out" / "model.safetensors").exists() and "test data is the training data" in result.err
