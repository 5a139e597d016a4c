"""What an encoder reads for the labels that it is to find by name."""

import re
from collections.abc import Iterable, Mapping, Sequence

import torch
from torch.nn import functional as F

from ..errors import InputError
from ..model.entity_heads import name_tokens, wording
from ..model.pretrained import ReadNames
from ..model.tokenization import UnterTokenizer

_SHORTEST = 4  # letters in each of two words that were run together


def label_wordings(labels: Iterable[str] | Mapping[str, str] | None) -> dict[str, str]:
    """Each label, with the words that the encoder reads for it."""
    if isinstance(labels, str):
        raise InputError(f"`labels` is a list of labels, or a dict from labels to wordings; for one, pass [{labels!r}]")
    given = dict(labels) if isinstance(labels, Mapping) else dict.fromkeys(() if labels is None else labels)
    if not given:
        raise InputError("this is an encoder without a task head. Name the `labels` to find, or fine-tune it.")
    for label, words in given.items():
        if not (
            isinstance(label, str) and label.strip() and (words is None or (isinstance(words, str) and words.strip()))
        ):
            raise InputError(
                f"a label and its wording must be words, not {label!r}" + f" and {words!r}" * (words is not None)
            )
    return {label: wording(label) if words is None else words.strip() for label, words in given.items()}


def respelt(words: str, tokenizer: UnterTokenizer) -> str:
    """A wording as most of pre-training's labels are spelt: in "-ization", and with no two words run together."""

    def parted(match: re.Match[str]) -> str:
        word = match[0]
        cuts = range(len(word) - _SHORTEST, _SHORTEST - 1, -1)
        ways = [[word], *([word[:cut], word[cut:]] for cut in cuts)]
        known = (way for way in ways if all(len(tokens) == 1 for tokens in name_tokens(tokenizer, way)))
        return " ".join(next(known, [word]))

    return re.sub(rf"[a-z]{{{2 * _SHORTEST},}}", parted, words.replace("isation", "ization"))


def name_vectors(read: ReadNames, tokenizer: UnterTokenizer, wordings: Sequence[str]) -> torch.Tensor:
    """Each wording's vector, halfway to that of its other spelling: an encoder may have been trained on either."""
    others = [respelt(words, tokenizer) for words in wordings]
    distinct = list(dict.fromkeys([*wordings, *others]))
    vectors = dict(zip(distinct, read(distinct), strict=True))
    return F.normalize(torch.stack([vectors[a] + vectors[b] for a, b in zip(wordings, others, strict=True)]), dim=-1)
