"""`UnterTokenizer`: a stock tokenizer that also turns character spans into token indexes.

It emits no markers. The model adds them, as ids, so the same batch serves every head.
"""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

from tokenizers import AddedToken, Encoding
from transformers import AutoTokenizer, BatchEncoding, PreTrainedConfig, TokenizersBackend
from transformers.models.auto.tokenization_auto import get_tokenizer_config
from transformers.utils import PaddingStrategy, to_py_obj

from .configuration import MARKER_TOKENS, UnterConfig, require_folder
from .copied_code import code_files, copy_code
from .offsets import TokenOffsets
from .targets import IGNORE

SPAN_FIELDS = ("span_starts", "span_ends", "pair_heads", "pair_tails")
HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")
# What the stock classes rebuild their normaliser and pre-tokenizer from.
_STOCK_OPTIONS = ("do_lower_case", "strip_accents", "tokenize_chinese_chars", "add_prefix_space", "trim_offsets")

IndexPairs = Sequence[Sequence[int]]


def hub_options(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a `from_pretrained` call that say where and how to fetch files."""
    return {name: kwargs[name] for name in HUB_OPTIONS if name in kwargs}


class UnterTokenizer(TokenizersBackend):
    """Tokenizes like the backbone's own tokenizer, except that `[MASK]` or `[SEP]` typed in a text stays text.

    Example:

    ```python
    >>> from modeling_unter import UnterTokenizer
    >>> encoded = UnterTokenizer.from_pretrained(encoder)("Ada left Oslo.", spans=[(9, 13)])
    >>> encoded["span_starts"], encoded["span_ends"]
    ([3], [3])

    ```
    """

    # There is no __init__: with one, Transformers rebuilds the backend on loading, and the ids change.
    _auto_class = "AutoTokenizer"

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *inputs: Any, **kwargs: Any) -> Self:
        """Load from an Unter folder, or from any supported stock encoder."""
        path, hub = pretrained_model_name_or_path, hub_options(kwargs)
        require_folder(path)
        stored = get_tokenizer_config(path, **hub)
        if stored.get("tokenizer_class") == cls.__name__:
            return cls._wrap(super().from_pretrained(path, *inputs, **kwargs))
        if "model_type" in (config := PreTrainedConfig.get_config_dict(path, **hub)[0]):
            UnterConfig.from_dict(config)  # refuses other families by name
        if config.get("model_type") == "unter" and "tokenizer_class" not in stored:  # AutoTokenizer would call us back
            raise OSError(f"{path} has no tokenizer files.")
        return cls._wrap(AutoTokenizer.from_pretrained(path, *inputs, **{**kwargs, "trust_remote_code": False}))

    @classmethod
    def _wrap(cls, stock: TokenizersBackend) -> Self:
        """This class over a stock tokenizer's backend, with the marker rows reserved in its vocabulary."""
        if set(stock.get_vocab().values()) <= stock.added_tokens_decoder.keys():  # Transformers made it up
            raise OSError(f"{stock.name_or_path} has no tokenizer files, or lacks tokenizer.json.")
        if isinstance(stock, cls):
            return stock
        options = {name: stock.init_kwargs[name] for name in _STOCK_OPTIONS if name in stock.init_kwargs}
        tokenizer = cls(
            tokenizer_object=stock.backend_tokenizer,
            model_input_names=list(stock.model_input_names),
            model_max_length=stock.model_max_length,
            split_special_tokens=True,
            name_or_path=stock.name_or_path,
            stock_tokenizer={"tokenizer_class": type(stock).__name__, **options},
            **stock.special_tokens_map,
        )
        tokenizer.add_tokens([AddedToken(token, special=True, normalized=False) for token in MARKER_TOKENS], True)
        return tokenizer

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> Any:
        """Save the tokenizer with its code. A user's own file with the name of one of ours is an error."""
        copy_code(Path(save_directory), code_files("tokenization"))
        saved = super().save_pretrained(save_directory, *args, **kwargs)
        copy_code(Path(save_directory), code_files("tokenization"))  # Transformers has copied them without stamps
        return saved

    def _save_as_stock(self, folder: Path) -> None:
        """Write files that load as the backbone's own tokenizer class, with no code."""
        plain = TokenizersBackend(
            tokenizer_object=self.backend_tokenizer,
            model_input_names=list(self.model_input_names),
            model_max_length=self.model_max_length,
            **self.special_tokens_map,
        )
        plain.backend_tokenizer.no_truncation()
        plain.backend_tokenizer.no_padding()
        plain.save_pretrained(folder)
        path = folder / "tokenizer_config.json"
        config = json.loads(path.read_text(encoding="utf-8")) | self.init_kwargs.get("stock_tokenizer", {})
        config["added_tokens_decoder"] = {i: token.__getstate__() for i, token in self.added_tokens_decoder.items()}
        path.write_text(json.dumps(config, indent=2), encoding="utf-8")

    def _reserved_ids(self) -> set[int]:
        """The special tokens and the markers: ids that no text is to produce."""
        special = {index for index, token in self.added_tokens_decoder.items() if token.special}
        return (special | set(self.all_special_ids)) - {self.unk_token_id}

    def _encode_texts(self, texts: Sequence[str]) -> list[tuple[list[int], Encoding]]:
        """Whole texts, without special tokens: each one's ids, and the encoding that holds their offsets."""
        backend, reserved = self.backend_tokenizer, self._reserved_ids()
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True
        encoded = [(encoding.ids, encoding) for encoding in backend.encode_batch(texts, add_special_tokens=False)]
        for ids, encoding in encoded:
            self._disarm(ids, encoding, reserved)
        return encoded

    def _disarm(self, ids: list[int], encoding: Encoding, reserved: set[int]) -> None:
        """SentencePiece vocabularies hold `</s>` as an ordinary piece, which typed text must not reach."""
        if not reserved.isdisjoint(ids):
            for index, added in enumerate(encoding.special_tokens_mask):
                if not added and ids[index] in reserved:
                    ids[index] = self.unk_token_id

    def __call__(
        self,
        text: Any = None,
        *args: Any,
        spans: IndexPairs | Sequence[IndexPairs] | None = None,
        pairs: IndexPairs | Sequence[IndexPairs] | None = None,
        **kwargs: Any,
    ) -> BatchEncoding:
        """Tokenize a text or a batch of texts. Other arguments are those of every Transformers tokenizer.

        Args:
            spans: For each text, `(start, end)` character offsets, end exclusive; word indexes with
                `is_split_into_words=True`. They become `span_starts` and `span_ends`: the first and the last token.
            pairs: For each text, `(head, tail)` indexes into its spans. They become `pair_heads` and `pair_tails`.

        Returns:
            The usual fields, and those four, padded with -1. A span that is outside its text, or lost to truncation, is
            an error.
        """
        if pairs is not None and spans is None:
            raise ValueError("`pairs` index `spans`, so pass `spans` too.")
        words = spans is not None and kwargs.pop("is_split_into_words", False)
        if spans is not None:
            single = all(isinstance(word, str) for word in text) if words else isinstance(text, str)
            texts: list[Any] = [text] if single else list(text)
            row_spans: list[Any] = [spans] if single else list(spans)
            row_pairs: list[Any] = [pairs or ()] * len(texts) if single or pairs is None else list(pairs)
            if not len(texts) == len(row_spans) == len(row_pairs):
                raise ValueError(f"Got {len(texts)} texts: `spans` and `pairs` need one list for each text.")
            if kwargs.get("return_overflowing_tokens") or (kwargs.get("padding_side") or self.padding_side) != "right":
                raise ValueError("`spans` cannot be combined with overflowing tokens or left padding.")
            if words:
                row_spans = [_word_spans(row, found) for row, found in zip(texts, row_spans, strict=True)]
                texts = [" ".join(row) for row in texts]
            text = texts[0] if single else texts

        tensor_type = kwargs.pop("return_tensors", None)
        batch = super().__call__(text, *args, **kwargs)
        if not batch.encodings:
            return batch
        flat = not (batch["input_ids"] and isinstance(batch["input_ids"][0], list))
        if kwargs.get("split_special_tokens", self.split_special_tokens):
            reserved = self._reserved_ids()
            for ids, encoding in zip(
                [batch["input_ids"]] if flat else batch["input_ids"], batch.encodings, strict=True
            ):
                self._disarm(ids, encoding, reserved)
        if spans is not None:
            rows = zip(texts, batch.encodings, row_spans, row_pairs, strict=True)
            fields = [_span_fields(number, *row) for number, row in enumerate(rows)]
            padded = tensor_type is not None or kwargs.get("padding", False) not in (False, "do_not_pad")
            for name in SPAN_FIELDS[: 2 if pairs is None else 4]:
                column = [row[name] for row in fields]
                batch[name] = column[0] if flat else _rectangle(column, -1) if padded else column
        return batch.convert_to_tensors(tensor_type, prepend_batch_axis=flat)

    def pad(self, encoded_inputs: Any, padding: Any = True, *args: Any, **kwargs: Any) -> BatchEncoding:
        """Pad a batch: spans and pairs with -1, and their `labels` with -100."""
        if isinstance(encoded_inputs, (list, tuple)) and encoded_inputs:
            encoded_inputs = {name: [row[name] for row in encoded_inputs] for name in encoded_inputs[0]}
        if "span_starts" not in encoded_inputs or padding in (False, PaddingStrategy.DO_NOT_PAD):
            return super().pad(encoded_inputs, padding, *args, **kwargs)
        if (kwargs.get("padding_side") or self.padding_side) != "right":
            raise ValueError("`spans` cannot be combined with left padding.")
        columns = dict(encoded_inputs)
        if not hasattr(columns["input_ids"][0], "__len__") or getattr(columns["input_ids"][0], "ndim", 1) == 0:
            return super().pad(columns, padding, *args, **kwargs)  # one row, whose spans need no padding
        if "label" in columns:  # beside `labels`, it is the record's own label for text classification
            columns.setdefault("labels", columns.pop("label"))
        if "labels" in columns:
            columns["labels"] = _padded_labels(columns["labels"], columns.get("pair_heads", columns["span_starts"]))
        for name in (*SPAN_FIELDS, "pair_codes"):
            if name in columns:
                columns[name] = _rectangle([to_py_obj(row) for row in columns[name]], -1)
        return super().pad(columns, padding, *args, **kwargs)


def _word_spans(words: Sequence[str], spans: IndexPairs) -> list[tuple[int, int]]:
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    for start, end in spans:
        if not 0 <= start < end <= len(words):
            raise ValueError(f"The span ({start}, {end}) is empty, reversed or outside its {len(words)} words.")
    return [(starts[start], starts[end] - 1) for start, end in spans]


def _span_fields(row: int, text: str, encoding: Encoding, spans: IndexPairs, pairs: IndexPairs) -> dict[str, list[int]]:
    def first_text(part: Encoding) -> TokenOffsets:
        owned = zip(part.offsets, part.sequence_ids, strict=True)
        return TokenOffsets(text, (offsets if sequence == 0 else (0, 0) for offsets, sequence in owned))

    offsets = first_text(encoding)
    kept = (offsets.starts[0], offsets.ends[-1]) if offsets.tokens else (0, 0)
    fields: dict[str, list[int]] = {name: [] for name in SPAN_FIELDS}
    for start, end in spans:
        place = f"Row {row}: the span ({start}, {end})"
        if not 0 <= start < end <= len(text):
            raise ValueError(f"{place} is empty, reversed or outside its text of {len(text)} characters.")
        outside = text[start : max(start, min(end, kept[0]))] + text[max(start, kept[1]) : end]
        if any(char.isprintable() and not char.isspace() and not _is_mark(char) for char in outside):
            raise ValueError(f"{place} is cut off by truncation. Raise max_length, or let a pipeline cut a window.")
        if (tokens := offsets.locate(start, end)) is None:
            raise ValueError(f"{place}, {text[start:end]!r}, covers no token.")
        fields["span_starts"].append(tokens[0])
        fields["span_ends"].append(tokens[1])
    for head, tail in pairs:
        if not (0 <= head < len(spans) and 0 <= tail < len(spans)):
            raise ValueError(f"Row {row}: the pair ({head}, {tail}) does not index its {len(spans)} spans.")
        fields["pair_heads"].append(head)
        fields["pair_tails"].append(tail)
    return fields


def _is_mark(char: str) -> bool:
    """Accents and the replacement character are what an uncased tokenizer drops without truncating."""
    return unicodedata.category(char).startswith("M") or char == "\ufffd"


def _rectangle(rows: list[list[Any]], filler: Any) -> list[list[Any]]:
    """Rows of one length, which is at least 1 so that they become integer tensors."""
    width = max(1, *map(len, rows))
    return [[*row, *[filler] * (width - len(row))] for row in rows]


def _padded_labels(labels: Sequence[Any], items: Sequence[Any]) -> list[list[Any]]:
    rows = [row if isinstance(row, list) else [row] for row in (to_py_obj(row) for row in labels)]
    for number, (row, row_items) in enumerate(zip(rows, items, strict=True)):
        count = sum(index >= 0 for index in to_py_obj(row_items))
        if not count <= len(row) <= len(row_items):
            raise ValueError(f"Row {number} of the batch has {len(row)} labels for {count} spans or pairs.")
    sample = next((row[0] for row in rows if row), IGNORE)
    return _rectangle(rows, [IGNORE] * len(sample) if isinstance(sample, list) else IGNORE)
