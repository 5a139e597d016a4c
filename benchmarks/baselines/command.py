"""Score and time UNTER against its paper's baselines. Other flags are `unter finetune`'s. The same command resumes."""

import argparse
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from modeling_unter.errors import InputError
from modeling_unter.finetuning.plan import read_splits, run_identity
from modeling_unter.pretraining.loop import Interrupted

from .knowledge import ARMS, Knowledge
from .scoring import Predictor, score_arms
from .stages import Stage
from .table import Run, table
from .tuning import plan_arm, read_flags, tune

TASKS = {
    "wiki80": ("relation", "wiki80/train_0.01.txt", "wiki80/dev.txt"),
    "fewnerd": ("typing", "fewnerd/typing_train.json", "fewnerd/typing_test.json"),
}


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.baselines", description=__doc__, allow_abbrev=False)
    flag = parser.add_argument
    flag("--corpus", type=Path, required=True, help="built without --labelled, and without Wiki80's facts")
    flag("--data", type=Path, default=Path("../shared/data"), help="holds wiki80/, fewnerd/ and wikipedia/")
    flag("--output_dir", type=Path, default=Path("runs/baselines"))
    flag("--backbone", default="sentence-transformers/all-MiniLM-L6-v2")
    flag("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    flag("--arms", nargs="+", choices=ARMS, default=ARMS, help="stock is always run")
    flag("--seeds", nargs="+", type=int, default=[42], help="of fine-tuning")
    flag("--bf16", action="store_true", help="train in bfloat16; prediction is in float32 either way")
    flag("--pretraining_steps", type=positive, default=300, help="of ERNIE and of UNTER")
    flag("--page_tokens", type=positive, default=64, help="of each page that TEK appends")
    flag("--pelt_mentions", type=positive, default=8, help="of each entity, at most")
    flag("--pelt_norm", type=float, default=2.0, help="the length of PELT's embeddings over that of a word's")
    flag("--head_sentences", type=positive, default=4000, help="to fit an MLM head on, if the backbone has none")
    flag("--transe_epochs", type=positive, default=10)
    return parser


def run_task(knowledge: Knowledge, task: str, flags: list[str]) -> list[Run]:
    args, (kind, train, test) = knowledge.args, TASKS[task]
    files = [f"--train_file={args.data / train}", f"--test_file={args.data / test}"]
    settings, arguments = read_flags(
        [f"--task={kind}", f"--model_name_or_path={args.backbone}", f"--bf16={args.bf16}", *files, *flags]
    )
    splits = read_splits(settings)
    records = [record for examples in splits.values() for record in examples.records]
    arms = {name: knowledge.arm(name, records) for name in ARMS if name in ("stock", *args.arms)}

    def run_seed(seed: int) -> Run:
        predictors, stages, seeded = {}, [], arguments | {"seed": seed}
        for name, (arm, identity) in arms.items():
            own = replace(settings, model_name_or_path=arm.encoder)
            planned = partial(plan_arm, arm, own, seeded, splits)
            shaping = run_identity(own, seeded, splits) | {"arm": identity}
            stage = Stage(args.output_dir, f"{task}-{name.lower()}-{seed}", shaping)
            weights = stage.tensors(lambda counts, arm=arm, planned=planned: tune(arm, planned(), counts))
            (plan := planned()).model.load_state_dict(weights)
            predictors[name] = Predictor(arm, plan)
            stages.append(stage.name)

        def score(_: Path) -> dict[str, Any]:
            return {"arms": score_arms(predictors, splits["test"])}

        identity = {"models": stages, "batch_size": arguments["per_device_eval_batch_size"]}
        return Stage(args.output_dir, f"{task}-scores-{seed}", identity).summary(score)["arms"]

    return [run_seed(seed) for seed in dict.fromkeys(args.seeds)]


def main(argv: list[str] | None = None) -> int:
    args, flags = make_parser().parse_known_args(argv)
    try:
        knowledge = Knowledge(args)
        print(table({task: run_task(knowledge, task, flags) for task in args.tasks}))
    except (InputError, OSError) as error:
        print(f"baselines: error: {error}", file=sys.stderr)
        return 2
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        return stop.exit_status
    return 0
