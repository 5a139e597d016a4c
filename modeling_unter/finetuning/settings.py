"""The flags of `unter finetune` that `TrainingArguments` lacks, and the defaults that follow from model and data.

The command reads its flags from here before PyTorch is imported.
"""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..data.options import ReadOptions
from ..data.records import TASKS
from ..errors import InputError
from .checkpoints import damaged_file

# The runs that the first release stored do not name these, so they are recorded only where they are set.
NEWER_SETTINGS = ("early_stopping_patience", "keep_head", "low_rank", "problem_type")


def _flag(default: Any, help: str, shapes: bool = True, **options: Any) -> Any:
    """`shapes` says that a run cannot be resumed with another value."""
    return field(default=default, metadata={"help": help, **options}, compare=shapes)


def _reading(name: str) -> Any:
    """One of `ReadOptions`. A run records the records that were read, and not how."""
    option = ReadOptions.__dataclass_fields__[name]
    return field(default=option.default, metadata=option.metadata, compare=False)


@dataclass
class FinetuningSettings:
    task: str = field(metadata={"help": "what to predict", "choices": list(TASKS)})
    model_name_or_path: str = field(metadata={"help": "an Unter folder, or a supported stock encoder"}, compare=False)
    train_file: str = field(metadata={"help": "a file in any known format, or a Hub data set"}, compare=False)
    validation_file: str | None = _flag(None, "picks the best checkpoint", shapes=False)
    test_file: str | None = _flag(None, "scored once, at the end", shapes=False)
    train_split: str = _flag("train", "the part of a data set that --train_file reads", shapes=False)
    validation_split: str = _flag("validation", "the same for --validation_file; dev or val if need be", shapes=False)
    test_split: str = _flag("test", "the same for --test_file", shapes=False)
    format: str | None = _flag(None, "the files' format, if detection gets it wrong")
    tag_column: str | None = _flag(None, "which of several tag columns to read: its number, from 1, or its name")
    text_column: str | None = _reading("text_column")
    label_column: str | None = _reading("label_column")
    outside_tag: str | None = _reading("outside_tag")
    offsets: str | None = _reading("offsets")
    skip_unannotated: bool = _reading("skip_unannotated")
    skip_bad_rows: bool = _reading("skip_bad_rows")
    train_fraction: float = _flag(1.0, "train on this share of the rows, drawn with --seed")
    negatives: Literal["auto", "all", "none"] = _flag("auto", "whether pairs that are not listed have no relation")
    problem_type: str | None = _flag(
        None,
        "for --task text, whether labels are classes or numbers; by default as they look",
        choices=["classification", "regression"],
    )
    head: str | None = _flag(
        None,
        "levitated reads markers; cls, and for NER tagger, are the paper's",
        choices=["levitated", "cls", "tagger"],
    )
    pool_span_tokens: bool = _flag(True, "also give the levitated head the mean of each span's tokens")
    read_span_types: bool | None = _flag(True, "for --task relation, tell the encoder the types of a text's spans")
    fit_head_first: bool = _flag(True, "fit the head on the frozen encoder before tuning everything")
    freeze_encoder: bool = _flag(False, "fit the head alone, which takes one pass over the data")
    keep_head: bool = _flag(False, "go on from a model that was tuned for this task; new labels are added to its own")
    low_rank: int = _flag(0, "train deltas of this rank in place of the encoder's weights, and save them merged")
    early_stopping_patience: int = _flag(0, "stop after this many validations without a gain; 0 never stops")
    max_seq_length: int | None = _flag(None, "tokens in a window; by default 256")
    preset: str | None = _flag(None, "the paper's settings for a data set, which the other flags override")
    overwrite_output_dir: bool = _flag(False, "replace an earlier run, once this one has succeeded", shapes=False)

    def __post_init__(self) -> None:
        if not 0 < self.train_fraction <= 1:
            raise InputError(f"--train_fraction must be above 0 and at most 1, not {self.train_fraction}")
        if self.early_stopping_patience < 0 or (self.early_stopping_patience and not self.validation_file):
            raise InputError("--early_stopping_patience needs a --validation_file, and must not be negative")
        if self.low_rank < 0 or (self.low_rank and self.freeze_encoder):
            raise InputError("--low_rank must not be negative, and does not go with --freeze_encoder")
        if self.problem_type and self.task != "text":
            raise InputError("--problem_type goes with --task text")
        if self.keep_head and self.head:
            raise InputError("--keep_head keeps the model's kind of head, so it goes with no --head or --preset")

    def files(self) -> dict[str, str]:
        """The source of each split that is given."""
        files = {"train": self.train_file, "validation": self.validation_file, "test": self.test_file}
        return {split: source for split, source in files.items() if source is not None}


@dataclass
class Grid:
    encoders: list[str] = field(metadata={"help": "the encoders to compare; the first is the baseline"})
    fractions: list[float] = field(default_factory=lambda: [1.0], metadata={"help": "shares of the training rows"})
    seeds: list[int] = field(default_factory=lambda: [42, 43, 44, 45, 46], metadata={"help": "one run for each"})

    def __post_init__(self) -> None:
        for name, values in vars(self).items():
            if len(set(values)) < len(values):
                raise InputError(f"--{name} lists a value twice")


def _table_9(task: str, epochs: int, batch_size: int, learning_rate: float) -> dict[str, Any]:
    return {
        "task": task,
        "num_train_epochs": epochs,
        "per_device_train_batch_size": batch_size,
        "learning_rate": learning_rate,
        "head": "cls",  # for NER, the plain tagger
        "fit_head_first": False,
        "weight_decay": 0.0,
    }


PRESETS = {
    "openentity": _table_9("typing", 10, 16, 2e-5),
    "fewnerd": _table_9("ner", 3, 8, 2e-5),
    "wiki80": _table_9("relation", 5, 32, 3e-5),
    "tacred": _table_9("relation", 5, 32, 2e-5),
    "wikiet": _table_9("typing", 3, 32, 2e-5),
}

# Where our defaults differ from Trainer's. None is settled by `complete_arguments`.
TRAINER_DEFAULTS: dict[str, Any] = {
    "learning_rate": None,
    "num_train_epochs": None,
    "per_device_train_batch_size": 16,
    "per_device_eval_batch_size": 32,
    "warmup_steps": 0.1,
    "weight_decay": 0.01,
    "logging_steps": 0.1,
    "eval_strategy": None,
    "eval_steps": None,
    "save_strategy": None,
    "save_steps": None,
    "save_total_limit": 2,
    "dataloader_pin_memory": None,
    "load_best_model_at_end": None,
}

_MANY_MARKED = 2000  # docs/finetuning.md has the measurements

# The arguments that shape the weights. They are recorded, so none of them may hold a path or a token.
SHAPING_ARGUMENTS = (
    *("learning_rate", "lr_scheduler_type", "lr_scheduler_kwargs", "warmup_steps", "num_train_epochs", "max_steps"),
    *("per_device_train_batch_size", "gradient_accumulation_steps", "train_sampling_strategy", "dataloader_drop_last"),
    *("optim", "optim_args", "weight_decay", "adam_beta1", "adam_beta2", "adam_epsilon", "max_grad_norm"),
    *("label_smoothing_factor", "neftune_noise_alpha", "seed", "data_seed", "bf16", "fp16"),
    *("eval_strategy", "eval_steps", "load_best_model_at_end", "metric_for_best_model"),
)


def default_learning_rate(hidden_size: int, layers: int, marked: int = 0) -> float:
    """Small encoders need large steps: 3e-4 for BERT-tiny, 9e-5 for MiniLM-L6, 4e-5 for base and 2e-5 for large.

    With many `marked` spans and relations to learn, one below base size gains from three times that.
    """
    smallness = 768 * 12 / (hidden_size * layers)
    factor = 3 if smallness > 1 and marked >= _MANY_MARKED else 1
    return float(f"{min(1e-3, factor * 4e-5 * smallness**0.6):.0e}")


def default_epochs(rows: int, batch_size: int) -> int:
    """Three epochs, or as many as 250 steps take, up to 20."""
    return min(20, max(3, math.ceil(250 / math.ceil(rows / batch_size))))


def check_arguments(arguments: dict[str, Any]) -> None:
    """Refuse what Trainer would only stumble over later."""
    if not arguments["output_dir"]:
        raise InputError("the following arguments are required: --output_dir")
    counts = ("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps")
    for name, least in {**dict.fromkeys(counts, 1), "seed": 0, "learning_rate": 0}.items():
        if arguments[name] is not None and arguments[name] < least:
            raise InputError(f"--{name} must be at least {least}, not {arguments[name]}")
    if (arguments["metric_for_best_model"] or "").endswith("loss"):
        raise InputError("validation gives scores and no loss; set --metric_for_best_model to score, f1 or accuracy")
    if (checkpoint := arguments["resume_from_checkpoint"]) and not Path(checkpoint, "trainer_state.json").exists():
        raise InputError("is no checkpoint. To resume a run, just repeat its command.", checkpoint)
    if checkpoint and (damaged := damaged_file(Path(checkpoint))):
        raise InputError("is missing or cut off, so its checkpoint cannot be resumed", damaged)


def complete_arguments(
    given: dict[str, Any], rows: int, encoder_config: Any, validates: bool, marked: int = 0
) -> dict[str, Any]:
    """Fill in what the user left open. By default the run is validated and saved five times, and the best is kept."""
    import torch

    arguments = dict(given)

    def default(name: str, value: Any) -> None:
        if arguments[name] is None:
            arguments[name] = value

    default(
        "learning_rate", default_learning_rate(encoder_config.hidden_size, encoder_config.num_hidden_layers, marked)
    )
    devices = int(os.environ.get("WORLD_SIZE", 1 if arguments["use_cpu"] else torch.cuda.device_count() or 1))
    batch_size = arguments["per_device_train_batch_size"] * arguments["gradient_accumulation_steps"] * devices
    if arguments["dataloader_drop_last"] and rows < arguments["per_device_train_batch_size"]:
        raise InputError(f"--dataloader_drop_last would drop all {rows} training rows")
    default("dataloader_pin_memory", torch.cuda.is_available())
    default("num_train_epochs", default_epochs(rows, batch_size))
    default("eval_strategy", ("epoch" if arguments["save_strategy"] == "epoch" else "steps") if validates else "no")
    default("save_strategy", "epoch" if arguments["eval_strategy"] == "epoch" else "steps")
    default("eval_steps", arguments["save_steps"] or 0.2)
    default("save_steps", arguments["eval_steps"])
    default("load_best_model_at_end", "no" not in (arguments["eval_strategy"], arguments["save_strategy"]))
    if validates:
        default("metric_for_best_model", "score")
        default("greater_is_better", arguments["metric_for_best_model"].removeprefix("eval_") not in ("rmse", "mae"))
    elif arguments["eval_strategy"] != "no":
        raise InputError("--eval_strategy needs a --validation_file")
    return arguments
