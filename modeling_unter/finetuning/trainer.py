"""`Trainer`, validated through the pipeline and with a loss that accumulates exactly."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor
from tqdm.auto import tqdm
from transformers import PrinterCallback, ProgressCallback, Trainer, TrainerCallback

from ..errors import InputError
from ..metrics.scores import Scores
from ..model.losses import classification_loss
from .least_squares import squared_error
from .parts import PARTS, InParts

logger = logging.getLogger(__name__)


class _ProgressOnStderr(ProgressCallback):
    """Trainer prints its log to standard output, which is for results."""

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **kwargs: Any) -> None:
        if state.is_world_process_zero and (
            shown := {k: v for k, v in logs.items() if k in ("loss", "eval_score", "epoch")}
        ):
            tqdm.write("  ".join(f"{name} {value:.4g}" for name, value in shown.items()), file=sys.stderr)


class _StopOnNonFinite(TrainerCallback):
    """Check the weights before they are saved: Trainer's log filters a non-finite loss out."""

    def on_step_end(self, args: Any, state: Any, control: Any, model: Any = None, **kwargs: Any) -> None:
        if (control.should_save or control.should_training_stop) and not all(
            p.isfinite().all() for p in model.parameters()
        ):
            raise InputError(
                f"the weights stopped being finite by step {state.global_step}. Try a lower --learning_rate."
            )


class _Stopwatch(TrainerCallback):
    """Keeps the seconds spent in Trainer's log, which checkpoints carry, so that a resumed run reports them all."""

    def __init__(self) -> None:
        self.started = time.perf_counter()

    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.started -= max((line.get("seconds", 0) for line in state.log_history), default=0)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if control.should_save:
            state.log_history.append({"step": state.global_step, "seconds": self.seconds()})


class _SaveOnSignal(TrainerCallback):
    """After Ctrl-C or SIGTERM, finishes the step, saves and exits. All processes stop at the same step."""

    def __init__(self, accelerator: Any) -> None:
        self.accelerator, self.number, self.stopping = accelerator, int(signal.SIGINT), False

    def receive(self, number: int, frame: Any) -> None:
        self.number = number
        self.accelerator.set_trigger()

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.stopping = self.stopping or self.accelerator.check_trigger()
        control.should_save = control.should_save or self.stopping

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self.stopping or self.accelerator.check_trigger():
            self.accelerator.wait_for_everyone()
            logger.info("Stopped and saved at step %d. Run the same command again to resume.", state.global_step)
            raise SystemExit(128 + self.number)


class TaskTrainer(Trainer):
    def __init__(self, *, validate: Callable[[], Scores] | None, **kwargs: Any) -> None:
        # The stock token and sequence heads take a mean over each micro-batch, and Trainer then adds those means up.
        has_own_loss = hasattr(kwargs["model"], "lessons")
        loss = None if has_own_loss else self._loss
        super().__init__(compute_loss_func=loss, eval_dataset=[] if validate else None, **kwargs)
        if has_own_loss:
            self.model.label_smoothing, self.label_smoother = self.args.label_smoothing_factor, None
        # Several processes would have to agree on the number of passes, and a compiled model wants few shapes.
        if self.args.device.type == "cpu" and self.args.world_size == 1 and not self.args.torch_compile:
            self.data_collator: Any = InParts(self.data_collator)
        self.validate, self.stopwatch = validate, _Stopwatch()
        self.stopper = _SaveOnSignal(self.accelerator)
        self.add_callback(self.stopper)  # before those that act on a save
        self.add_callback(self.stopwatch)
        self.remove_callback(ProgressCallback)
        self.remove_callback(PrinterCallback)
        self.add_callback(_StopOnNonFinite)
        if not self.args.disable_tqdm:
            self.add_callback(_ProgressOnStderr)

    def train(self, *args: Any, **kwargs: Any) -> Any:
        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        before = {number: signal.signal(number, self.stopper.receive) for number in numbers}
        try:
            return super().train(*args, **kwargs)
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def training_step(self, model: Any, inputs: dict[str, Any], num_items_in_batch: Any = None) -> Tensor:
        step = super().training_step
        return torch.stack([step(model, part, num_items_in_batch) for part in inputs.get(PARTS, [inputs])]).sum()

    def _loss(self, outputs: Any, labels: Tensor, num_items_in_batch: Tensor | None = None) -> Tensor:
        items = None if num_items_in_batch is None else num_items_in_batch.flatten()[0]
        measure = squared_error if self.model.config.problem_type == "regression" else classification_loss
        loss = measure(outputs.logits, labels, items, self.args.label_smoothing_factor)
        # Trainer scales as if each GPU of DataParallel gave its own loss, but these outputs are already gathered.
        return loss / max(1, self.args.n_gpu)

    def _save_checkpoint(self, *args: Any, **kwargs: Any) -> None:
        try:
            super()._save_checkpoint(*args, **kwargs)
        except (OSError, SafetensorError, RuntimeError) as error:  # torch reports a short write as RuntimeError
            raise InputError(
                f"checkpoint-{self.state.global_step} could not be written; the disk may be full "
                f"({' '.join(str(error).split())}). The same command resumes from the last whole one.",
                self.args.output_dir,
            ) from error

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        scores = self.validate() if self.validate else {}
        metrics = {f"eval_{name}": value for name, value in scores.items() if isinstance(value, float)}
        if (wanted := self.args.metric_for_best_model) and f"eval_{wanted.removeprefix('eval_')}" not in metrics:
            raise InputError(f"--metric_for_best_model must be one of {', '.join(metrics)}, not {wanted}")
        self.log(dict(metrics))
        self.control: Any = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics


def make_trainer(**kwargs: Any) -> TaskTrainer:
    """Build the trainer, and try its optimiser and schedule, so that a wrong flag shows before any work is done."""
    try:
        trainer = TaskTrainer(**kwargs)
        trainer.create_optimizer_and_scheduler(num_training_steps=1000)
    except (ValueError, TypeError, ImportError, RuntimeError) as error:
        raise InputError(" ".join(str(error).split())) from error
    trainer.optimizer = trainer.lr_scheduler = None
    return trainer
