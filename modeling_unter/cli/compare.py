"""`unter compare`: fine-tune several encoders over seeds and label fractions."""

from transformers import TrainingArguments

from ..encoders.shipped import resolve
from ..finetuning.comparison import compare
from ..finetuning.reports import markdown
from ..finetuning.settings import Grid
from .finetune import split_flags
from .training_flags import compare_flags


def main(argv: list[str]) -> None:
    settings, arguments = split_flags(compare_flags(argv, TrainingArguments))
    arguments["encoders"] = [*map(resolve, arguments["encoders"])]
    grid = Grid(*(arguments.pop(name) for name in ("encoders", "fractions", "seeds")))
    print(markdown(compare(grid, settings, arguments)), end="")
