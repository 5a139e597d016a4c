"""ERNIE's pre-training: MLM, and the denoising entity auto-encoder, on the schedule and low rank of UNTER's run."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from modeling_unter import UnterForPretraining
from modeling_unter.model.decoder import PredictionHead
from modeling_unter.model.markers import encode, text_layout
from modeling_unter.model.stock import quiet_loading
from modeling_unter.model.targets import IGNORE
from modeling_unter.pipelines.base import batch_slices, pad_rows, row_size
from modeling_unter.pretraining.low_rank import merged_weights
from modeling_unter.pretraining.masking import Masker
from modeling_unter.pretraining.settings import PretrainingSettings
from modeling_unter.pretraining.step import load_model, make_optimizer
from modeling_unter.text.documents import ModelInput

from .fusion import Fusion
from .linker import UNLINKED
from .sentences import Sentence, Sentences

logger = logging.getLogger(__name__)

_REPLACED, _HIDDEN = 0.05, 0.15  # shares of the alignments, as in ERNIE's paper
_MLM_PROBABILITY = 0.15


def pretrain_ernie(
    settings: PretrainingSettings,
    sentences: Sentences,
    table: dict[str, Tensor],
    mlm_head: dict[str, Tensor],
    counts: Counter[str],
) -> dict[str, Tensor]:
    """The weights of the backbone with its `Fusion`."""
    with quiet_loading():
        model = load_model(replace(settings, knowledge="none"), settings.model_name_or_path)
    model.load_state_dict(mlm_head, strict=False)
    fusion, config = Fusion(model.backbone, table["vectors"]), model.backbone.config
    model.entity_head = nn.Sequential(PredictionHead(config), nn.Linear(config.hidden_size, fusion.vectors.shape[1]))
    optimizer, rng = make_optimizer(model, settings), np.random.default_rng(settings.seed)
    masker = Masker(sentences.tokenizer, _MLM_PROBABILITY, 0.0)
    rows_of = {entity: row for row, entity in enumerate(table["entities"].tolist())}
    links = np.flatnonzero(np.isin(sentences.entities, table["entities"].numpy()))
    for step in range(settings.max_steps):
        drawn = sentences.around(rng.choice(links, settings.global_batch_size), settings.max_seq_length - 2, counts)
        rows = sorted((_row(sentence, rows_of, masker, rng) for sentence in drawn), key=row_size, reverse=True)
        counts["sentences"] += len(rows)
        with torch.autocast("cpu", torch.bfloat16, enabled=settings.bf16):
            losses = _losses(model, fusion, rows)
        losses.sum().backward()
        nn.utils.clip_grad_norm_(model.parameters(), settings.max_grad_norm, error_if_nonfinite=True)
        for group in optimizer.param_groups:
            group["lr"] = settings.learning_rate_at(step)
        optimizer.step()
        optimizer.zero_grad()
        if step % settings.logging_steps == 0 or step + 1 == settings.max_steps:
            logger.info("ERNIE, step %d: MLM loss %.3f, entity loss %.3f", step + 1, *losses.tolist())
    weights = merged_weights(model).items()
    return {name.removeprefix("backbone."): weight for name, weight in weights if name.startswith("backbone.")}


def _row(sentence: Sentence, rows_of: dict[int, int], masker: Masker, rng: np.random.Generator) -> ModelInput:
    text = masker.text(rng, sentence.ids)
    answers = np.full_like(text.input_ids, UNLINKED)
    for (first, _), entity in sentence.mentions.items():
        answers[first + 1] = rows_of.get(entity, UNLINKED)
    fates, others = rng.random(len(answers)), rng.integers(len(rows_of), size=len(answers))
    given = np.select([answers == UNLINKED, fates < _REPLACED, fates < _REPLACED + _HIDDEN], [-1, others, -1], answers)
    words = np.where(text.labels == IGNORE, -1, text.labels)
    return {"input_ids": text.input_ids, "entity_ids": given, "entities": answers, "words": words}


def _losses(model: UnterForPretraining, fusion: Fusion, rows: list[ModelInput]) -> Tensor:
    """MLM's loss, and that of telling each mention's entity from the others of the batch."""
    config, parts = model.backbone.config, []
    for part in batch_slices(rows, len(rows), on_cpu=True):
        batch = pad_rows(rows[part], config.pad_token_id)
        fusion.look_up(batch["entity_ids"])
        layout = text_layout(config, batch["input_ids"], batch["attention_mask"], None)
        states = encode(model.backbone, layout).last_hidden_state
        parts.append((states.flatten(0, 1), batch["words"].flatten(), batch["entities"].flatten()))
    states, words, entities = map(torch.cat, zip(*parts, strict=True))
    word_logits = F.linear(model.mlm_head(states[words >= 0]), model.get_input_embeddings().weight, model.output_bias)
    candidates, answers = entities[entities >= 0].unique(return_inverse=True)
    entity_logits = model.entity_head(states[entities >= 0]) @ F.normalize(fusion.vectors[candidates]).T
    both = ((word_logits, words[words >= 0]), (entity_logits, answers))
    return torch.stack([F.cross_entropy(logits, true, reduction="sum") / max(1, len(true)) for logits, true in both])
