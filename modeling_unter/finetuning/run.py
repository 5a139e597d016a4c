"""A whole fine-tuning run: read, fit the head, tune, score and save."""

import logging
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import EarlyStoppingCallback, TrainingArguments

from ..errors import InputError
from ..hub.cards import write_card
from ..hub.provenance import compute_spent, describe_source
from ..hub.publishing import check_access, publish
from ..io.folders import LOGS_FOLDER, MODEL_RESULTS, RunFolder, stored_identity
from ..model.attention import use_own_attention
from ..model.collation import UnterDataCollator
from ..model.copied_code import code_files
from ..model.input_types import type_ids
from ..model.stock import quiet_loading
from ..tasks.base import tokenizer_to_save
from ..tasks.examples import Examples
from ..tasks.scoring import score
from .checkpoints import last_whole_checkpoint
from .low_rank import add_low_rank
from .plan import Plan, make_plan, read_splits, run_identity
from .probe import fit_heads, some_rows
from .settings import FinetuningSettings, check_arguments
from .trainer import make_trainer

logger = logging.getLogger(__name__)


def finetune(
    settings: FinetuningSettings, arguments: dict[str, Any], splits: dict[str, Examples] | None = None
) -> dict[str, Any] | None:
    """Run to the end, and return the run's summary; None in all but the main process.

    `arguments` are those of `TrainingArguments`, with None where `complete_arguments` is to decide.
    """
    check_arguments(arguments)
    output_dir, token = Path(arguments["output_dir"]), arguments["hub_token"]
    repo_id = check_access(arguments["hub_model_id"], output_dir, token) if arguments["push_to_hub"] else None
    stored = None if settings.overwrite_output_dir else stored_identity(output_dir)
    if stored and "read_span_types" not in stored:  # a run of a release up to 0.4.1 goes on as it began
        settings = replace(settings, read_span_types=None)
    splits = splits or read_splits(settings)
    plan = make_plan(settings, arguments, splits)
    folder = RunFolder(
        output_dir,
        run_identity(settings, plan.arguments, splits),
        settings.overwrite_output_dir,
        inputs=[settings.model_name_or_path, *settings.files().values()],
        results=[*MODEL_RESULTS, *(file.name for file in code_files() if plan.model.config.model_type == "unter")],
    )
    on_cpu = arguments["use_cpu"] or not torch.accelerator.is_available()  # unless told, Trainer refuses --bf16 there
    try:
        args = TrainingArguments(
            **plan.arguments | {"output_dir": str(folder.work), "push_to_hub": False, "use_cpu": on_cpu}
        )
    except (ValueError, TypeError, ImportError) as error:
        raise InputError(str(error)) from error
    main = args.process_index == 0
    run = folder.finished_run()
    args.distributed_state.wait_for_everyone()
    if run is not None:
        logger.info("%s already holds this run, finished. --overwrite_output_dir would repeat it.", output_dir)
    else:
        with folder.working() if main else nullcontext():
            args.distributed_state.wait_for_everyone()
            run = _train(plan, args, folder)
    if repo_id and main:
        publish(output_dir, repo_id, private=bool(arguments["hub_private_repo"]), token=token, text=plan.task.card)
    return run if main else None


def _train(plan: Plan, args: TrainingArguments, folder: RunFolder) -> dict[str, Any] | None:
    task, splits, batch_size = plan.task, plan.splits, args.per_device_eval_batch_size
    model = plan.model.to(args.device)
    collate = UnterDataCollator(plan.tokenizer)
    pipeline = task.pipeline(model, plan.tokenizer, args.device)
    measure = partial(score, task, pipeline, batch_size=batch_size)
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer = tokenizer_to_save(model.config, plan.tokenizer, Path(scratch))
    checkpoint = args.resume_from_checkpoint or last_whole_checkpoint(folder.work)
    adapted = add_low_rank(model, plan.low_rank) if plan.low_rank else None
    trainer = make_trainer(
        model=model,
        args=args,
        train_dataset=plan.rows,
        data_collator=collate,
        processing_class=tokenizer,
        callbacks=[EarlyStoppingCallback(plan.patience)] if plan.patience else None,
        validate=partial(measure, splits["validation"], warn=False) if "validation" in splits else None,
    )
    if model.device.type == "cpu" and not args.torch_compile:
        use_own_attention(model.base_model)
    if plan.freeze_encoder or (plan.fit_head_first and not checkpoint):
        rows = plan.rows if plan.freeze_encoder else some_rows(plan.rows, args.seed)
        fit_heads(model, rows, collate, batch_size, plan.started, final=plan.freeze_encoder)
    if not plan.freeze_encoder:
        if checkpoint:
            logger.info("Resuming from %s.", checkpoint)
        with quiet_loading():
            trainer.train(resume_from_checkpoint=checkpoint)
    seconds = trainer.stopwatch.seconds()
    if args.process_index != 0:
        return None

    trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)  # score it in full precision, as it will be used
    if adapted is not None:
        adapted.merge_and_unload()
    if "validation" in splits:
        task.tune(pipeline, splits["validation"], batch_size)
    run = {
        "kind": task.name,
        "source": describe_source(plan.source),
        "sources": {split: examples.name for split, examples in splits.items()},
        "data": plan.counts,
        "labels": splits["train"].labels(),
        "input_types": list(type_ids(model.config)),
        "label_range": splits["train"].label_range,
        "compute": compute_spent(seconds, args.device, args.world_size),
        "scores": {
            split: measure(examples) | task.further_scores(pipeline, examples, batch_size)
            for split, examples in splits.items()
            if split != "train"
        },
    }
    with folder.finishing(run) as staging, quiet_loading():
        task.save(model, plan.tokenizer, staging)
        write_card(staging, run | {"settings": folder.identity}, folder.path.resolve().name, task.card)
        if (folder.work / "runs").is_dir():  # TensorBoard's
            (folder.work / "runs").rename(staging / LOGS_FOLDER)
    return run
