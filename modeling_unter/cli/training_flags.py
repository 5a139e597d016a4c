"""The flags of the commands that train. Nothing slow is imported here, so a mistake is reported at once."""

from typing import Any

from ..errors import InputError
from ..finetuning.settings import PRESETS, TRAINER_DEFAULTS, FinetuningSettings, Grid
from ..pretraining.recipes import RECIPES
from ..pretraining.settings import PretrainingSettings
from .arguments import Parser, value_of
from .trainer_names import trainer_names

Flags = dict[str, Any]
Trainer = type | list[str]  # `TrainingArguments`, or the names of its fields

_REPLACED = {"--model_name_or_path": "--encoders", "--train_fraction": "--fractions", "--seed": "--seeds"}


def pretrain_flags(argv: list[str]) -> Flags:
    description = (
        "Inject a corpus's knowledge into an encoder, and export it as a stock checkpoint. "
        f"The same command resumes a run. Recipes: {', '.join(RECIPES)}."
    )
    parser = Parser("pretrain", description, PretrainingSettings)
    argv = parser.expand(argv)
    if (recipe := value_of("--recipe", argv)) is not None:
        if recipe not in RECIPES:
            raise InputError(f"there is no recipe {recipe!r}; choose one of {', '.join(RECIPES)}")
        parser.set_defaults(**RECIPES[recipe])
    return vars(parser.parse_args(argv))


def finetune_flags(argv: list[str], trainer: Trainer) -> Flags:
    description = (
        "Fine-tune an encoder on your own NER, typing, relation or text data. The same command resumes a run. "
        f"Presets: {', '.join(PRESETS)}."
    )
    parser = Parser("finetune", description, FinetuningSettings, trainer)
    return _with_preset(parser, parser.expand(argv))


def compare_flags(argv: list[str], trainer: Trainer) -> Flags:
    description = (
        "Compare encoders over seeds and label fractions, with a one-sided t-test against the first. Takes the flags "
        "of `unter finetune`, but for the model, the fraction and the seed. The same command resumes."
    )
    parser = Parser("compare", description, Grid, FinetuningSettings, trainer)
    argv = parser.expand(argv)
    for flag, plural in _REPLACED.items():
        if value_of(flag, argv) is not None:
            raise InputError(f"use {plural} in place of {flag}")
    return _with_preset(parser, [*argv, "--model_name_or_path", ""])


def _with_preset(parser: Parser, argv: list[str]) -> Flags:
    parser.set_defaults(**TRAINER_DEFAULTS)
    if (preset := value_of("--preset", argv)) is not None:
        if preset not in PRESETS:
            raise InputError(f"there is no preset {preset!r}; choose one of {', '.join(PRESETS)}")
        parser.set_defaults(**PRESETS[preset])
        argv = ["--task", PRESETS[preset]["task"], *argv]
    return vars(parser.parse_args(argv))


def check_early(command: str, argv: list[str]) -> None:
    """Give the help, or refuse a mistake. The values of Trainer's flags are checked later, by the command itself."""
    if command == "pretrain":
        pretrain_flags(argv)
    elif names := trainer_names():
        (finetune_flags if command == "finetune" else compare_flags)(argv, names)
