"""Our training step against stock BertForMaskedLM's; and, given a corpus, what real runs achieve."""

import argparse
import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from measuring import DEVICE, PeakMemory, in_new_process, interleaved, report
from transformers import AutoModelForMaskedLM

from modeling_unter.model.attention import use_own_attention
from modeling_unter.model.targets import IGNORE, Fact, MaskedText, Page, make_batch, sample_vocabulary
from modeling_unter.pretraining import loop
from modeling_unter.pretraining.batches import MicroBatch
from modeling_unter.pretraining.run import pretrain
from modeling_unter.pretraining.settings import PretrainingSettings
from modeling_unter.pretraining.step import load_model, make_accelerator, make_optimizer, train_step

BACKBONES = {
    "tiny": ("google/bert_uncased_L-2_H-128_A-2", 16),
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", 8),
    "base": ("google-bert/bert-base-uncased", 4),
}  # with the steps to take on a CPU
NEGATIVES = 1024


def full_row(rng: np.random.Generator) -> MaskedText:
    """512 text tokens, 15% masked, with 8 pages of 64 tokens and 2 facts.

    Tokens are uniformly random, which is the worst case for the sampled softmax: hardly any target repeats.
    """

    def tokens(count: int) -> Any:
        return rng.integers(1000, 30_000, count)

    input_ids, labels, masked = tokens(512), np.full(512, IGNORE), 1 + rng.permutation(510)[:77]
    labels[masked], input_ids[masked] = input_ids[masked], 103
    spans = [(start, start + 2) for start in range(10, 490, 60)]
    facts = [Fact(spans[i], spans[i + 1], tokens(3), tokens(4)) for i in (0, 2)]
    return MaskedText(input_ids, labels, [Page(span, tokens(64)) for span in spans], facts)


def step_ratios(args: argparse.Namespace) -> dict[str, float]:
    settings = PretrainingSettings("", "", max_seq_length=512, bf16=args.bf16)
    accelerator, rng = make_accelerator(settings), np.random.default_rng(0)
    rows = [full_row(rng) for _ in range(args.batch_size)]

    def prepared(model: Any) -> Any:
        return accelerator.prepare(model, make_optimizer(model.to(DEVICE), settings))

    stock, stock_optimizer = prepared(AutoModelForMaskedLM.from_pretrained(settings.model_name_or_path).train())
    if DEVICE == "cpu":  # both sides get the faster attention dropout
        use_own_attention(stock.base_model)
    stock_batch = {
        name: torch.tensor(np.stack([getattr(row, name) for row in rows])) for name in ("input_ids", "labels")
    }

    def stock_step() -> None:
        accelerator.backward(stock(**{name: value.to(DEVICE) for name, value in stock_batch.items()}).loss)
        accelerator.clip_grad_norm_(stock.parameters(), settings.max_grad_norm)
        stock_optimizer.step()
        stock_optimizer.zero_grad()

    model = load_model(settings, settings.model_name_or_path)
    config, (ours, optimizer) = model.config, prepared(model)

    def our_step(negatives: int) -> Callable[[], Any]:
        def step() -> None:
            input_ids, targets = make_batch(config, rows)
            if negatives:
                targets = sample_vocabulary(targets, config.encoder_config.vocab_size, negatives, rng)
            train_step(accelerator, ours, optimizer, [MicroBatch(input_ids, targets, 0)], settings.max_grad_norm)

        return step

    times = interleaved({"mlm": stock_step, "exact": our_step(0), "sampled": our_step(NEGATIVES)}, args.rounds)
    ratios = {f"{name}_over_mlm": times[name] / times["mlm"] for name in ("exact", "sampled")}
    return ratios | {f"{name}_seconds": value for name, value in times.items()} | {"batch_size": args.batch_size}


def step_flops(config: Any, batch: MicroBatch) -> int:
    """The matrix products of a forward and backward pass of a BERT, at two FLOP a multiply-add."""
    encoder, targets = config.encoder_config, batch.targets
    size, feed_forward = encoder.hidden_size, 2 * encoder.hidden_size * encoder.intermediate_size
    slots, masked = batch.input_ids.numel(), len(targets.mlm_slots)
    unread = slots - masked - targets.pages.slots.numel() - targets.facts.slots.numel()
    layer = 4 * size**2 + feed_forward + 2 * batch.input_ids.shape[1] * size
    total = slots * encoder.num_hidden_layers * layer - unread * (size**2 + feed_forward)
    total += (len(targets.labels) - masked) * 12 * size**2 * config.decoder_layers
    return 6 * (total + len(targets.labels) * size * (size + encoder.vocab_size))


def matmul_rate(bf16: bool) -> float:
    size = 8192 if DEVICE == "cuda" else 2048
    matrix = torch.randn(size, size, device=DEVICE, dtype=torch.bfloat16 if bf16 else torch.float32)
    return 2 * size**3 / interleaved({"matmul": lambda: matrix @ matrix}, 9)["matmul"]


def real_run(settings: PretrainingSettings) -> dict[str, float]:
    """`unter pretrain` itself, read from its own log. The first step warms up."""
    flops = []

    def counted(accelerator: Any, model: Any, optimizer: Any, batches: Any, *rest: Any) -> Any:
        flops.append(sum(step_flops(model.config, batch) for batch in batches))
        return train_step(accelerator, model, optimizer, batches, *rest)

    loop.train_step = counted
    with tempfile.TemporaryDirectory() as folder, PeakMemory() as memory:
        pretrain(replace(settings, output_dir=folder))
        lines = [json.loads(line) for line in (Path(folder) / loop.LOG_FILE).read_text().splitlines()][1:]
    spent = sum(line["seconds_per_step"] for line in lines)
    result = {
        name: sum(line[name] * line["seconds_per_step"] for line in lines) / spent
        for name in ("text_tokens_per_second", "padding_share", "data_wait_share")
    }
    result |= {
        "peak_memory_mb": memory.peak,
        "share_of_matmul_rate": sum(flops[1:]) / spent / matmul_rate(settings.bf16),
    }
    return result | ({"peak_gpu_memory_mb": torch.cuda.max_memory_allocated() / 2**20} if DEVICE == "cuda" else {})


def real_runs(args: argparse.Namespace) -> dict[str, Any]:
    def run(corpus: str, size: str, **options: Any) -> Any:
        name, steps = BACKBONES[size]
        quiet = {"logging_steps": 1, "max_eval_samples": 0, "eval_steps": 10**6, "save_steps": 10**6, "bf16": args.bf16}
        steps *= 20 if DEVICE == "cuda" else 1
        return in_new_process(real_run, PretrainingSettings(corpus, "", name, max_steps=steps, **quiet, **options))

    results = {}
    if args.small_corpus:  # from an empty cache, so that tokenising counts too
        for key, corpus in (("small_corpus", args.small_corpus), ("corpus", args.corpus)):
            with tempfile.TemporaryDirectory() as cache:
                results[f"{key}_peak_memory_mb"] = run(corpus, "tiny", cache_dir=cache)["peak_memory_mb"]
    return results | {size: run(args.corpus, size) for size in args.sizes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object on one line")
    parser.add_argument("--corpus", help="also time real runs on this corpus")
    parser.add_argument("--sizes", nargs="*", choices=BACKBONES, default=list(BACKBONES), help="of those real runs")
    parser.add_argument("--small_corpus", help="also compare peak memory with that on this smaller corpus")
    parser.add_argument("--rounds", type=int, default=5, help="timed steps of each kind; 0 skips the ratios")
    parser.add_argument("--batch_size", type=int, default=16 if DEVICE == "cuda" else 2)
    parser.add_argument("--bf16", action="store_true", default=DEVICE == "cuda")
    args = parser.parse_args()
    ratios = in_new_process(step_ratios, args) if args.rounds else {}
    report(ratios | (real_runs(args) if args.corpus else {}), args.json)


if __name__ == "__main__":
    main()
