"""`unter finetune`: train a task's head and the encoder under it."""

import json
import sys
from dataclasses import fields
from typing import Any

from transformers import TrainingArguments

from ..encoders.shipped import resolve
from ..finetuning.run import finetune
from ..finetuning.settings import FinetuningSettings
from .training_flags import finetune_flags


def split_flags(flags: dict[str, Any]) -> tuple[FinetuningSettings, dict[str, Any]]:
    """Our settings, and the other flags."""
    flags = flags | {"model_name_or_path": resolve(flags["model_name_or_path"])}
    return FinetuningSettings(**{field.name: flags.pop(field.name) for field in fields(FinetuningSettings)}), flags


def main(argv: list[str]) -> None:
    settings, arguments = split_flags(finetune_flags(argv, TrainingArguments))
    if (run := finetune(settings, arguments)) is not None:
        hint = "" if run["scores"] else " It has no scores, as there was no --validation_file or --test_file."
        if any(scores.get("given") == "gold spans" for scores in run["scores"].values()):
            hint = " Its scores are on gold spans; `unter evaluate --ner_model` gives those from raw text."
        print(f"The model is in {arguments['output_dir']}.{hint}", file=sys.stderr)
        print(json.dumps(run["scores"]))
