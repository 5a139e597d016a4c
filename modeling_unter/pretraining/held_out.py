"""The decoder's loss on held-out documents, with each target's own span state and with another's.

The decoder can learn a language model by itself. Only the gap between the two shows what the encoder carries.
"""

from collections import Counter
from dataclasses import replace

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device

from ..model.modeling import UnterForPretraining
from ..model.targets import Sequences, Targets, make_batch
from ..model.tokenization import UnterTokenizer
from .rows import RowSampler
from .settings import PretrainingSettings
from .step import LOSSES
from .token_cache import TokenizedCorpus

_ROWS = 16  # span states are swapped within a batch


def held_out_batches(
    corpus: TokenizedCorpus, tokenizer: UnterTokenizer, model: UnterForPretraining, settings: PretrainingSettings
) -> list[tuple[torch.Tensor, Targets]]:
    """The same batches at every measurement. Half the rows are cut around a fact, as facts are rare."""
    if not len(corpus.held_out.tokens):
        return []
    plain = replace(settings, seed=0, fact_share=0.5, relation_balance=0.0, argument_mask_probability=0.0)
    sampler = RowSampler(corpus, corpus.held_out, tokenizer, model.config, plain)
    rows = [sampler.row(number, settings.max_seq_length, Counter()) for number in range(settings.max_eval_samples)]
    return [make_batch(model.config, rows[start : start + _ROWS]) for start in range(0, len(rows), _ROWS)]


def shuffle_span_states(targets: Targets) -> Targets:
    """Give every page and fact the span state of one half a batch away, and so from another text."""

    def shuffled(sequences: Sequences) -> Sequences:
        return sequences._replace(slots=sequences.slots.roll(len(sequences.slots) // 2, 0))

    return targets._replace(pages=shuffled(targets.pages), facts=shuffled(targets.facts))


@torch.no_grad()
def measure(
    accelerator: Accelerator, model: UnterForPretraining, batches: list[tuple[torch.Tensor, Targets]]
) -> dict[str, float]:
    """Exact losses, in nats a token. A loss with no targets is left out."""
    if not batches:
        return {}
    counts = torch.stack([targets.counts for _, targets in batches]).sum(0)
    totals = torch.zeros(2, len(LOSSES), device=accelerator.device)
    model.eval()
    for input_ids, targets in batches[accelerator.process_index :: accelerator.num_processes]:
        input_ids, targets = send_to_device((input_ids, targets._replace(counts=counts)), accelerator.device)
        variants = [targets, shuffle_span_states(targets)] if model.decoder is not None else [targets]
        for row, variant in enumerate(variants):
            output = model(input_ids, targets=variant)
            totals[row] += torch.stack([output[name] for name in LOSSES])
    model.train()
    true, shuffled = accelerator.reduce(totals, "sum").tolist()
    result = {}
    for index, name in enumerate(LOSSES):
        if counts[index]:
            result[f"held_out_{name}"] = true[index]
            if name != "mlm_loss":
                result[f"held_out_{name}_shuffled"] = shuffled[index]
    return result
