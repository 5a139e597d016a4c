"""The training loop: steps, the log, held-out measurements, checkpoints and signals."""

import json
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from tqdm.auto import tqdm

from ..errors import InputError
from ..model.modeling import UnterForPretraining
from ..model.targets import LOSSES, Targets
from ..model.tokenization import UnterTokenizer
from .anchor import Anchor
from .batches import Sampler, step_batches
from .checkpoints import Progress, list_checkpoints, save_checkpoint
from .held_out import measure
from .step import train_step

LOG_FILE = "log.jsonl"
_TALLIES = (
    *("slots", "text_tokens", "padding", "sentences_cut"),
    *("pages", "pages_passed_over", "facts", "facts_passed_over"),
)


class Interrupted(Exception):
    """A signal stopped the run, after it had saved."""

    def __init__(self, signal_number: int, step: int) -> None:
        super().__init__(f"Stopped and saved at step {step}. Run the same command again to resume.")
        self.exit_status = 128 + signal_number


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM, to act on between steps. Launchers repeat them, so a second one changes nothing."""
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@dataclass
class Loop:
    accelerator: Accelerator
    model: UnterForPretraining
    prepared_model: Any  # the same model, behind DDP or torch.compile
    optimizer: Any
    tokenizer: UnterTokenizer
    sampler: Sampler
    held_out: list[tuple[torch.Tensor, Targets]]
    folder: Path
    progress: Progress

    def run(self) -> None:
        settings, accelerator, progress = self.sampler.settings, self.accelerator, self.progress
        eval_steps = settings.eval_steps or math.ceil(settings.max_steps / 5)
        if accelerator.is_main_process:  # lines after the checkpoint are about to be earned again
            (self.folder / LOG_FILE).write_text("".join(json.dumps(line) + "\n" for line in progress.log))
        bar = tqdm(
            desc="Pre-training",
            total=settings.max_steps,
            initial=progress.step,
            unit="step",
            mininterval=1,
            disable=not accelerator.is_main_process,
        )
        anchor = Anchor(settings, accelerator) if settings.keep_weight else None
        period = _Period(accelerator.device)
        with bar, _deferred_signals() as signals:
            for batch in step_batches(
                self.sampler, progress.step, accelerator.process_index, accelerator.num_processes
            ):
                period.waited += time.perf_counter() - period.idle_since
                for group in self.optimizer.param_groups:
                    group["lr"] = settings.learning_rate_at(progress.step)
                model, parts = self.prepared_model, batch.micro_batches
                period.add(train_step(accelerator, model, self.optimizer, parts, settings.max_grad_norm, anchor))
                period.tally += torch.tensor([batch.tally[name] for name in _TALLIES])
                progress.step += 1
                bar.update()

                stop, last = self._agreed_signal(signals), progress.step == settings.max_steps
                saves = stop or last or progress.step % settings.save_steps == 0
                measures = last or (not stop and progress.step % eval_steps == 0)
                if saves or measures or progress.step % settings.logging_steps == 0:
                    line = self._close(period)
                    bar.set_postfix({name[:-5]: f"{line[name]:.2f}" for name in LOSSES if line[name]}, refresh=False)
                    self._log(line | (measure(accelerator, self.model, self.held_out) if measures else {}))
                    if saves:
                        self._save()
                    period = _Period(accelerator.device)
                if stop:
                    raise Interrupted(stop, progress.step)
                period.idle_since = time.perf_counter()

    def _agreed_signal(self, signals: list[int]) -> int:
        """All processes stop at the same step, whichever of them got the signal."""
        mine = torch.tensor(signals[:1] or [0])
        return int(
            (
                self.accelerator.gather(mine.to(self.accelerator.device))
                if self.accelerator.num_processes > 1
                else mine
            ).max()
        )

    def _close(self, period: "_Period") -> dict[str, Any]:
        """The log line of the steps since the last one. A non-finite loss shows here, before anything is saved."""
        settings, progress, accelerator = self.sampler.settings, self.progress, self.accelerator
        *losses, norm = (accelerator.reduce(period.sums, "sum") / period.steps).tolist()
        tally = dict(
            zip(_TALLIES, accelerator.reduce(period.tally.to(accelerator.device), "sum").tolist(), strict=True)
        )
        seconds = time.perf_counter() - period.started
        # With fp16, an infinite gradient is routine: the scaler skips that step.
        if not math.isfinite(sum(losses) + (0 if accelerator.scaler else norm)):
            saved = list_checkpoints(self.folder)
            raise InputError(
                f"the loss stopped being finite between steps {progress.step - period.steps + 1} and {progress.step}. "
                + (f"The last good checkpoint is {saved[-1]}. " if saved else "No checkpoint had been saved. ")
                + "Start again with a lower --learning_rate, in another folder or with --overwrite_output_dir."
            )
        progress.seconds += seconds
        progress.tally.update(tally)
        return {
            "step": progress.step,
            "loss": sum(loss * weight for loss, weight in zip(losses, settings.loss_weights, strict=True)),
            **dict(zip(LOSSES, losses, strict=True)),
            "grad_norm": norm / accelerator.num_processes if math.isfinite(norm) else None,
            "learning_rate": settings.learning_rate_at(progress.step - 1),
            "text_tokens_per_second": tally["text_tokens"] / seconds,
            "padding_share": tally["padding"] / tally["slots"],
            "data_wait_share": period.waited / seconds,
            "seconds_per_step": seconds / period.steps,
            "seconds_left": (settings.max_steps - progress.step) * seconds / period.steps,
        }

    def _log(self, line: dict[str, Any]) -> None:
        self.progress.log.append(line)
        if self.accelerator.is_main_process:
            with open(self.folder / LOG_FILE, "a") as file:
                print(json.dumps(line), file=file)
            self.accelerator.log({name: value for name, value in line.items() if value is not None}, step=line["step"])

    def _save(self) -> None:
        if self.accelerator.is_main_process:
            keep = self.sampler.settings.save_total_limit
            save_checkpoint(
                self.folder, self.model, self.tokenizer, self.optimizer, self.accelerator.scaler, self.progress, keep
            )
        self.accelerator.wait_for_everyone()


class _Period:
    """Sums over the steps between two log lines. The losses stay on the device until then."""

    def __init__(self, device: torch.device) -> None:
        self.sums = torch.zeros(len(LOSSES) + 1, device=device)
        self.tally = torch.zeros(len(_TALLIES), dtype=torch.long)
        self.steps, self.waited = 0, 0.0
        self.started = self.idle_since = time.perf_counter()

    def add(self, values: torch.Tensor) -> None:
        self.sums += values
        self.steps += 1
