"""The backbone's states at masked tokens, and a head that turns them into word embeddings.

PELT rests on such a head, and ERNIE's pre-training starts from one. MiniLM is published without, so it is fitted here.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from modeling_unter import UnterForPretraining
from modeling_unter.model.markers import encode_slots, text_layout
from modeling_unter.model.stock import quiet_loading
from modeling_unter.model.targets import IGNORE
from modeling_unter.pipelines.base import batch_slices, pad_rows
from modeling_unter.pretraining.masking import Masker

from .sentences import Sentences

ROOM = 62  # PELT reads 64 tokens, the special ones included
_EPOCHS, _BATCH, _LEARNING_RATE = 6, 256, 5e-3


def load_masked_lm(backbone: str) -> tuple[UnterForPretraining, bool]:
    """The model, and whether it came with a head."""
    with quiet_loading():
        model, report = UnterForPretraining.from_pretrained(
            backbone, knowledge="none", dtype=torch.float32, output_loading_info=True
        )
    return model.eval(), not any(name.startswith("mlm_head.") for name in report["missing_keys"])


@torch.no_grad()
def states_at(
    model: UnterForPretraining, texts: Sequence[list[int]], places: Sequence[list[int]], bf16: bool
) -> Tensor:
    """The final states at each text's `places`, one text after the other."""
    order = sorted(range(len(texts)), key=lambda index: -len(texts[index]))
    rows, states = [{"input_ids": texts[index]} for index in order], {}
    for part in batch_slices(rows, 64, on_cpu=True):
        batch = pad_rows(rows[part], model.backbone.config.pad_token_id)
        layout = text_layout(model.backbone.config, batch["input_ids"], batch["attention_mask"], None)
        width, own = layout.input_ids.shape[1], [places[index] for index in order[part]]
        slots = torch.tensor([line * width + at for line, row in enumerate(own) for at in row], dtype=torch.long)
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            found = encode_slots(model.backbone, layout, slots).float()
        states.update(zip(order[part], found.split([len(row) for row in own]), strict=True))
    return torch.cat([states[index] for index in range(len(texts))])


def head_weights(
    backbone: str, sentences: Sentences, count: int, bf16: bool, counts: Counter[str]
) -> dict[str, Tensor]:
    """The backbone's own head, or one that is fitted to the frozen encoder on `count` sentences."""
    torch.manual_seed(0)
    model, has_head = load_masked_lm(backbone)
    if not has_head:
        rng, masker = np.random.default_rng(0), Masker(sentences.tokenizer, 0.15, 0.0)
        links = rng.permutation(len(sentences.entities))[:count]
        texts = [masker.text(rng, sentence.ids) for sentence in sentences.around(links, ROOM, counts)]
        places = [np.flatnonzero(text.labels != IGNORE).tolist() for text in texts]
        states = states_at(model, [text.input_ids for text in texts], places, bf16)
        labels = np.concatenate([text.labels[own] for text, own in zip(texts, places, strict=True)])
        counts["masked tokens"] += len(labels)
        _fit(model, states, torch.from_numpy(labels), bf16)
    return {name: weight for name, weight in model.state_dict().items() if not name.startswith("backbone.")}


def _fit(model: UnterForPretraining, states: Tensor, labels: Tensor, bf16: bool) -> None:
    """The softmax is over the words that occur. Each word's bias is its log frequency."""
    table = model.get_input_embeddings().weight.detach()
    model.output_bias.data = (torch.bincount(labels, minlength=len(table)) + 0.1).log()
    words, labels = labels.unique(return_inverse=True)
    table, bias = table[words], model.output_bias.detach()[words]
    batches = [batch for _ in range(_EPOCHS) for batch in torch.randperm(len(labels)).split(_BATCH)]
    optimizer = torch.optim.AdamW(model.mlm_head.parameters(), _LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, len(batches))
    for batch in batches:
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            loss = F.cross_entropy(F.linear(model.mlm_head(states[batch]), table, bias), labels[batch])
        loss.backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
