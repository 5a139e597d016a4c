"""Wiki-ET as its authors publish it with KNET: three arrays for each split, and the types' names in a file `types`.

A row of `SPLIT_entity.npy` is a mention's words, and one of `SPLIT_label.npy` has a 1 for each of its types. A row of
`SPLIT_context.npy` has the words to the left and to the right in turn, the nearest first, and is padded with `unk`.
"""

import re
from itertools import dropwhile, zip_longest
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...io.files import FilePath, read_lines
from ..records import as_list
from . import npy, ultrafine
from .reading import Placed, Reading
from .words import as_words

_NAME = re.compile(r"(.+)_(context|entity|label)\.npy(\.\w+)?")
_ENDED = object()


def read(path: FilePath, reading: Reading) -> Placed:
    """Any of a split's three files stands for all. A row's number serves as its line."""
    file = Path(path)
    named = _NAME.fullmatch(file.name)
    if reading.file is not None and Path(reading.file) == file and not (named and named[2] == "context"):  # a folder's
        reading.count("arrays skipped that are no part of Wiki-ET's texts or labels", not named)
        return
    if not named:
        raise InputError("of NumPy's files only Wiki-ET's are read, such as train_context.npy", path)
    if reading.labelled and reading.finds_spans:
        raise InputError(
            "Wiki-ET marks one of a text's entities, which would mislead a tagger; use --task typing", path
        )
    parts = ("context", "entity", "label") if reading.labelled else ("context", "entity")
    files = [_beside(file, f"{named[1]}_{part}.npy") for part in parts]
    types = _types(_beside(file, "types")) if reading.labelled else []
    for number, rows in enumerate(zip_longest(*map(npy.read_rows, files), fillvalue=_ENDED), 1):
        if _ENDED in rows:
            raise InputError(f"has {number - 1:,} rows, and the split's other arrays more", files[rows.index(_ENDED)])
        with reading.row(path, number):
            context, mention = _words(rows[0], "the context"), _words(rows[1], "the mention")
            left, right = ([*dropwhile("unk".__eq__, reversed(context[side::2]))] for side in (0, 1))
            row = {"left_context": left, "mention": mention, "right_context": right[::-1]}
            if reading.labelled:
                row["labels"] = _labels(rows[2], types)
            yield path, number, next(ultrafine.convert(row, reading))


def _beside(file: Path, name: str) -> Path:
    for ending in ("", ".gz", file.suffix):
        if (found := file.with_name(name + ending)).is_file():
            return found
    raise InputError(f"Wiki-ET also needs the file {name} in the same folder", file)


def _types(path: Path) -> list[str]:
    """The names in the order of the label columns."""
    names: dict[int, str] = {}
    for number, line in read_lines(path):
        if not line.strip():
            continue
        if not (found := re.fullmatch(r"\s*(\S+)\s+([0-9]{1,9})\s*", line)) or int(found[2]) in names:
            raise InputError(f"expected a type and a column number of its own, not {line[:60]!r}", path, number)
        names[int(found[2])] = found[1]
    if missing := set(range(len(names))) - names.keys():
        raise InputError(f"no type has the column {min(missing)}; they count from 0", path)
    return [names[column] for column in range(len(names))]


def _words(row: Any, what: str) -> list[str]:
    try:
        return as_words([word.decode() if isinstance(word, bytes) else word for word in as_list(row, what)], what)
    except UnicodeDecodeError as error:
        raise InputError(f"a word of {what} is not UTF-8: {error.object[:60]!r}") from None


def _labels(row: Any, types: list[str]) -> list[str]:
    if len(row := as_list(row, "the labels")) != len(types) or any(value not in (0, 1) for value in row):
        raise InputError(f"the labels must be a 0 or a 1 for each of the {len(types)} types that `types` lists")
    return [name for name, value in zip(types, row, strict=True) if value]
