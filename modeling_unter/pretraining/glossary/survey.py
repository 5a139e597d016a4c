"""What the starting encoder sees in some sentences: the spans that it proposes, and its view of the matched ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm.auto import tqdm

from ...model.recognition import UnterForEntityRecognition
from ...model.tokenization import UnterTokenizer
from ...pipelines.base import batch_slices, pad_rows
from ...text.documents import encode_documents
from ...text.words import split_words
from .sentence import Characters

_LEAST_CHANCE = 0.03  # of a proposal that is looked at
_PROPOSALS = 8  # a sentence, at most


class Survey(NamedTuple):
    """Each field has a row for each span. The spans are in the order of their sentences."""

    sentence: NDArray[Any]
    start: NDArray[Any]
    end: NDArray[Any]
    chance: NDArray[Any]  # that it is a mention, by the proposer
    fit: NDArray[Any]  # that one of the finder's types fits it
    types: NDArray[Any]  # [spans, types]: the chance of each, if one does
    features: NDArray[Any]  # [spans, 3 * hidden]


@torch.no_grad()
def survey(
    finder: UnterForEntityRecognition,
    tokenizer: UnterTokenizer,
    texts: Sequence[str],
    matched: Sequence[Sequence[Characters]],
) -> Survey:
    """Look at each text's `matched` spans, at the likeliest proposals, and at one run of words drawn by chance."""
    documents = encode_documents(tokenizer, texts, spaced=True)
    words, rng = [split_words(document) for document in documents], np.random.default_rng(0)
    order = sorted((text for text, own in enumerate(words) if own.tokens), key=lambda text: -len(documents[text].ids))
    rows = [
        documents[text].row(tokenizer, 0, len(documents[text].ids))
        | {"word_starts": [t + 1 for t in words[text].tokens], "word_ends": [t + 1 for t in words[text].lasts]}
        for text in order
    ]
    parts = []
    slices = list(batch_slices(rows, 32, finder.device.type == "cpu"))
    for part in tqdm(slices, "Looking for names that the glossary lacks", unit="batch", delay=2):
        batch = pad_rows(rows[part], tokenizer.pad_token_id)
        read = finder.read(**{name: tensor.to(finder.device) for name, tensor in batch.items()})
        chances, width = read.proposed.exp().cpu(), read.proposed.shape[1]
        best, cells = chances.flatten(1).topk(min(_PROPOSALS, width))
        spans = []
        for row, text in enumerate(order[part]):
            own = {divmod(cell, width) for cell in cells[row][best[row] > _LEAST_CHANCE].tolist()}
            own |= {found for span in matched[text] if (found := words[text].locate(*span))}
            first = int(rng.integers(len(words[text].tokens)))
            own.add((first, min(first + int(rng.integers(3)), len(words[text].tokens) - 1)))
            spans += [(row, *span) for span in sorted(own)]
        features = finder.span_features(read, spans)
        fit, types = finder.judge(read, finder.classifier(read.tagger_states), spans, features)
        places = [(text := order[part][row], words[text].starts[a], words[text].ends[b]) for row, a, b in spans]
        seen = (chances[*torch.tensor(spans).T], fit, types, features.half())
        parts.append([*np.array(places).T, *(tensor.cpu().numpy() for tensor in seen)])
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    in_order = np.argsort(columns[0], kind="stable")
    return Survey(*(column[in_order] for column in columns))
