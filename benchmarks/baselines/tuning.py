"""Fine-tuning an arm as `unter finetune` does: the same plan, fitted head and trainer, on the arm's rows."""

import tempfile
from collections import Counter
from functools import partial
from typing import Any

import torch
from accelerate.state import AcceleratorState
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import TrainingArguments

from modeling_unter import UnterDataCollator
from modeling_unter.cli.finetune import split_flags
from modeling_unter.cli.training_flags import finetune_flags
from modeling_unter.errors import InputError
from modeling_unter.finetuning.plan import Plan, make_plan
from modeling_unter.finetuning.probe import fit_heads, some_rows
from modeling_unter.finetuning.settings import FinetuningSettings
from modeling_unter.finetuning.trainer import make_trainer
from modeling_unter.model.attention import use_own_attention
from modeling_unter.tasks.examples import Examples
from modeling_unter.text.documents import ModelInput
from modeling_unter.text.windows import Cutter

from .arm import Arm
from .linker import UNLINKED

_NOT_SUPPORTED = ("validation_file", "low_rank", "keep_head")


def read_flags(flags: list[str]) -> tuple[FinetuningSettings, dict[str, Any]]:
    fixed = ["--use_cpu", "--save_strategy", "no", "--remove_unused_columns", "false"]
    settings, arguments = split_flags(finetune_flags([*flags, *fixed], TrainingArguments))
    if settings.train_fraction < 1 or any(getattr(settings, name) for name in _NOT_SUPPORTED):
        raise InputError(f"the arms take none of --train_fraction, --{', --'.join(_NOT_SUPPORTED)}")
    return settings, arguments


def plan_arm(arm: Arm, settings: FinetuningSettings, arguments: dict[str, Any], splits: dict[str, Examples]) -> Plan:
    plan = make_plan(settings, arguments, splits)
    if plan.model.config.all_pairs:
        raise InputError("the arms label listed pairs alone; pass --negatives none", settings.train_file)
    arm.equip(plan.model)
    return plan


def tune(arm: Arm, plan: Plan, counts: Counter[str]) -> dict[str, Tensor]:
    """The tuned weights."""
    model, collate = plan.model, partial(_collate, UnterDataCollator(plan.tokenizer))
    cutter = arm.cutter(Cutter.for_model(plan.tokenizer, model.config), counts)
    rows = list(plan.task.features(plan.splits["train"].records, model, cutter, counts))
    AcceleratorState._reset_state(reset_partial_state=True)
    with tempfile.TemporaryDirectory() as scratch:
        args = TrainingArguments(**plan.arguments | {"output_dir": scratch})
        trainer = make_trainer(model=model, args=args, train_dataset=rows, data_collator=collate, validate=None)
        use_own_attention(model.base_model)
        if plan.freeze_encoder or plan.fit_head_first:
            fitted = rows if plan.freeze_encoder else some_rows(rows, args.seed)
            fit_heads(model, fitted, collate, args.per_device_eval_batch_size, plan.started, plan.freeze_encoder)
        if not plan.freeze_encoder:
            trainer.train()
    return model.state_dict()


def _collate(plain: UnterDataCollator, rows: list[ModelInput]) -> dict[str, Tensor]:
    batch = plain(rows)
    if "entity_ids" in rows[0]:
        batch["entity_ids"] = pad_sequence([torch.tensor(row["entity_ids"]) for row in rows], True, UNLINKED)
    return batch
