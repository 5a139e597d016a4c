"""The model, the optimiser and one optimiser step."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs, send_to_device
from torch import Tensor, nn

from ..encoders.shipped import shipped_delta
from ..errors import InputError
from ..hub.loading import loading
from ..io.folders import LOGS_FOLDER
from ..model.attention import use_own_attention
from ..model.backbones import max_text_length
from ..model.modeling import UnterForPretraining
from ..model.targets import LOSSES
from ..model.tokenization import UnterTokenizer
from .anchor import Anchor
from .batches import MicroBatch
from .low_rank import add_low_rank, continue_factors
from .settings import PretrainingSettings
from .token_cache import NAME_LENGTH


def on_cpu(settings: PretrainingSettings) -> bool:
    return settings.use_cpu or not torch.accelerator.is_available()


def mixed_precision(settings: PretrainingSettings) -> str | None:
    """None leaves the choice to `accelerate launch`."""
    if settings.bf16 or settings.fp16:
        return "bf16" if settings.bf16 else "fp16"
    if settings.auto_bf16 and os.environ.get("ACCELERATE_MIXED_PRECISION", "no") == "no":
        if on_cpu(settings):  # a CPU without these instructions emulates bfloat16, slowly
            fast = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
        else:
            fast = torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
        return "bf16" if fast else None
    return None


def make_accelerator(settings: PretrainingSettings) -> Accelerator:
    cpu = on_cpu(settings)
    if cpu and settings.fp16:
        raise InputError("--fp16 needs a GPU. On a CPU, leave it out or use --bf16.")
    trackers = [name for name in settings.report_to or () if name != "none"]
    try:
        accelerator = Accelerator(
            cpu=cpu,
            mixed_precision=mixed_precision(settings),
            log_with=trackers or None,
            project_dir=os.path.join(settings.output_dir, LOGS_FOLDER),
            kwargs_handlers=[DistributedDataParallelKwargs(broadcast_buffers=False, gradient_as_bucket_view=True)],
        )
    except ValueError as error:
        raise InputError(str(error)) from error
    if absent := set(trackers) - {"all", *map(str, accelerator.log_with)}:
        raise InputError(f"--report_to names {', '.join(sorted(absent))}, which is not installed")
    if accelerator.num_processes != int(os.environ.get("WORLD_SIZE", 1)):
        raise InputError(
            f"{os.environ.get('WORLD_SIZE')} processes were launched, but Accelerate joined {accelerator.num_processes}"
        )
    if settings.global_batch_size % accelerator.num_processes:
        raise InputError(f"--global_batch_size must be a multiple of the {accelerator.num_processes} processes")
    return accelerator


def load_model(settings: PretrainingSettings, path: str | os.PathLike[str]) -> UnterForPretraining:
    torch.manual_seed(settings.seed)
    with loading(path):
        model, report = UnterForPretraining.from_pretrained(
            path,
            output_loading_info=True,
            entity_heads=settings.entity_heads and (settings.knowledge != "none" or settings.keep_weight > 0),
            next_sentence=settings.next_sentence_weight > 0,
            dtype=torch.float32,
            knowledge=settings.knowledge,
            span_representation=settings.span_representation,
            pair_aware=settings.pair_aware,
            decoder_layers=settings.decoder_layers,
            decoder_window=settings.decoder_window,
            decoder_positions=max(128, settings.page_length, 2 * NAME_LENGTH + 2),
            ignore_mismatched_sizes=True,  # a stored decoder of another variant
        )
    if settings.max_seq_length > (most := max_text_length(model.config.encoder_config)):
        raise InputError(f"takes {most} tokens at most, not --max_seq_length {settings.max_seq_length}", path)
    for parameter in model.parameters():
        # Weights mapped from a file are aligned by chance, and alignment changes how sums are rounded.
        parameter.data = parameter.data.clone()
    fresh = {name.split(".")[0] for name in report["missing_keys"]}
    if "entity_heads" in fresh:
        model.entity_heads.start(model.backbone, UnterTokenizer.from_pretrained(path))
    if settings.low_rank:
        add_low_rank(model, settings.low_rank, train_mlm_head="mlm_head" in fresh)
        if (delta := shipped_delta(path)) and delta.rank == settings.low_rank:
            continue_factors(model, delta.factors())
    if settings.keep_weight:
        if "entity_heads" in fresh:
            raise InputError(
                "has no entity heads for --keep_weight to keep. Start from unter-small or unter-base.", path
            )
        model.entity_heads.requires_grad_(False)
    if settings.dropout is not None:
        _set_dropout(model, settings.dropout)
    if on_cpu(settings) and not settings.torch_compile:  # the compiler fuses dropout by itself
        use_own_attention(model.backbone)
    if settings.gradient_checkpointing:
        recompute_layers(model)
    return model.train()


def recompute_layers(model: UnterForPretraining) -> None:
    """Switch gradient checkpointing on, under whichever name this release of Transformers has for it."""
    getattr(model.backbone, "activation_checkpointing_enable", model.backbone.gradient_checkpointing_enable)()


def _set_dropout(model: nn.Module, probability: float) -> None:
    """Change the modules and not the config, so that the export fine-tunes with the backbone's own dropout."""
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = probability
        if isinstance(getattr(module, "attention_dropout", None), float):  # ModernBERT's
            vars(module)["attention_dropout"] = probability


def make_optimizer(model: nn.Module, settings: PretrainingSettings) -> torch.optim.Optimizer:
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [
        {"params": [parameter for parameter in trained if parameter.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [parameter for parameter in trained if parameter.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, lr=settings.learning_rate, betas=(0.9, 0.98), eps=1e-6, fused=True)


def train_step(
    accelerator: Accelerator,
    model: Any,
    optimizer: Any,
    micro_batches: Sequence[MicroBatch],
    max_grad_norm: float,
    anchor: Anchor | None = None,
) -> Tensor:
    """Take one step, without waiting for the device.

    Each loss is a sum over this process's targets, divided by the targets of the whole global batch. Returns this
    process's part of each of LOSSES, and then the gradient's norm.
    """
    device = accelerator.device
    counts = torch.stack([batch.targets.counts for batch in micro_batches]).sum(0)
    counts = accelerator.reduce(counts.to(device, non_blocking=device.type == "cuda"), "sum")
    losses = torch.zeros(len(LOSSES), device=device)
    for batch in micro_batches:
        torch.manual_seed(batch.dropout_seed)
        input_ids, targets = send_to_device(
            (batch.input_ids, batch.targets), device, non_blocking=device.type == "cuda"
        )
        targets = anchor(input_ids, targets) if anchor else targets
        with nullcontext() if batch is micro_batches[-1] else accelerator.no_sync(model):
            output = model(input_ids, targets=targets._replace(counts=counts))
            accelerator.backward(output.loss * accelerator.num_processes)  # DDP averages what should be summed
        losses += output.stacked()
    norm = accelerator.clip_grad_norm_(model.parameters(), max_grad_norm or torch.inf)
    optimizer.step()
    optimizer.zero_grad()
    return torch.cat([losses, norm[None]])
