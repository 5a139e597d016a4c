"""From whatever the user named (a file, a folder, a data set, a list) to rough records, by way of the right reader."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..io.files import FilePath, first_bytes, read_chunks, read_lines, read_text
from ..io.json_values import read_json_values
from .folders import data_files, is_data_set
from .formats import ROW_FORMATS, convert_rows
from .readers import arrow, brat, columns, conll_u, docbin, npy, pubtator, semeval, table, webanno, wiki_et
from .readers.layout import find_layout
from .readers.reading import OTHER_FIELDS, Placed, Reading
from .schemes import TagScheme


@dataclass(frozen=True)
class FileFormat:
    """A kind of file: how to read it, and how to know it by the start of its text."""

    read: Callable[[str, Reading], Placed]
    holds_rows: bool = False  # `read` yields rows in one of `ROW_FORMATS`, and not records
    recognises: Callable[[str], bool] | None = None


def _json_rows(path: str, reading: Reading) -> Placed:
    return ((path, line, value) for line, value in read_json_values(path, reading.fault))


def _lines(path: str, reading: Reading) -> Placed:
    return ((path, number, {"text": line}) for number, line in read_lines(path))


def _document(path: str, reading: Reading) -> Placed:
    yield path, None, {"text": read_text(path)}


FILE_FORMATS = {
    "brat": FileFormat(brat.read),
    "conll": FileFormat(columns.read),
    "conllu": FileFormat(conll_u.read),
    "csv": FileFormat(table.read_rows, holds_rows=True),
    "docbin": FileFormat(docbin.read_rows, holds_rows=True),
    "document": FileFormat(_document),
    "json": FileFormat(_json_rows, holds_rows=True),
    "lines": FileFormat(_lines),
    "parquet": FileFormat(arrow.parquet_rows, holds_rows=True),
    "pubtator": FileFormat(pubtator.read, recognises=pubtator.recognises),
    "webanno": FileFormat(webanno.read, recognises=webanno.recognises),
    "semeval": FileFormat(semeval.read_rows, holds_rows=True, recognises=semeval.recognises),
    "wikiet": FileFormat(wiki_et.read),
}
FORMATS = tuple(dict.fromkeys([*sorted(ROW_FORMATS), *FILE_FORMATS]))
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w-]*(\.\d[\w-]*)*(:[\w.-]+)?")  # no file extension
_JSON_START = re.compile(r'\s*(\[\s*)*\{\s*"[^\t\n]*"\s*:|\s*\[\s*\[\s*"|\s*\[\s*"[^\n]*",\s*\{')
_PACKED = {".gz", ".bz2", ".xz", ".zst", ".zip"}


def read_source(source: Any, reading: Reading) -> Placed:
    """Yield (file, line, rough record)."""
    format = reading.options.format
    if isinstance(source, str | os.PathLike):
        name = os.path.expanduser(source)
        if not os.path.exists(name):
            if not isinstance(source, str) or not _HUB_NAME.fullmatch(name) or os.path.isdir(name.split("/")[0]):
                raise InputError("no such file", source)
        elif not os.path.isdir(name) or format == "brat" or next(Path(name).rglob("*.ann"), None):
            if reading.options.split is not None:
                raise InputError("--split chooses a part of a data set, but this is read whole", source)
            is_pipe = not os.path.isdir(name) and not os.path.isfile(name)
            return (_read_pipe if is_pipe else _read_file)(name, reading)
        elif not is_data_set(Path(name)):
            return _read_folder(Path(name), reading)
        source = arrow.open_dataset(name)

    row_format = format if format in ROW_FORMATS else None
    splits = isinstance(source, Mapping) and source and all(hasattr(part, "features") for part in source.values())
    if splits or hasattr(source, "features"):
        return convert_rows(arrow.dataset_rows(source, reading), reading, row_format)
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable) or hasattr(source, "columns"):
        raise InputError(f"expected a path, a datasets.Dataset or a list of dicts, not a {type(source).__name__}")
    return convert_rows(((None, number, row) for number, row in enumerate(source, 1)), reading, row_format)


def _read_folder(folder: Path, reading: Reading) -> Placed:
    """Each file as if it had been named. One that cannot be read counts as a bad row."""
    for file in data_files(folder, reading):
        reading.file, reading.scheme = file, TagScheme()
        with reading.row(file, None):
            for path, line, record in _read_file(str(file), reading):
                fields = {"file": file.relative_to(folder).as_posix()} | record.get(OTHER_FIELDS, {})
                yield path, line, record | {OTHER_FIELDS: fields}
    reading.file = None


def _read_pipe(name: str, reading: Reading) -> Placed:
    """Detection reads the start twice, so a pipe is copied first."""
    reading.file = name
    with tempfile.TemporaryDirectory() as folder:
        copy = os.path.join(folder, "input")
        with open(name, "rb") as pipe, open(copy, "wb") as file:
            shutil.copyfileobj(pipe, file)
        yield from _read_file(copy, reading)


def _read_file(path: str, reading: Reading) -> Placed:
    format = reading.options.format
    row_format = format if format in ROW_FORMATS else None
    kind = _detect(path, reading, row_format) if format is None or row_format else format
    reading.container, reading.report.format = kind, "" if kind in ("json", "parquet") else kind
    rows = FILE_FORMATS[kind].read(path, reading)
    if not FILE_FORMATS[kind].holds_rows:
        return rows
    return convert_rows(rows, reading, kind if kind in ROW_FORMATS else row_format)


def _detect(path: str, reading: Reading, row_format: str | None) -> str:
    """The kind of file. Its content decides; its name only settles what the content leaves open."""
    file = Path(path)
    suffix = Path(file.stem if file.suffix.lower() in _PACKED else file.name).suffix.lower()
    if file.is_dir() or suffix == ".ann":
        return "brat"
    magic = first_bytes(path, 5)
    if magic == b"PAR1\x15" or suffix == ".parquet":
        return "parquet"
    if magic.startswith(b"x\x9c") or suffix == ".spacy":
        return "docbin"
    if magic == npy.MAGIC:
        return "wikiet"
    head = _head(path)
    if _JSON_START.match(head) or (not head and suffix in (".json", ".jsonl")):
        return "json"
    if not head:
        return "json" if reading.labelled else "lines"
    for name, format in FILE_FORMATS.items():
        if format.recognises and format.recognises(head):
            return name
    if suffix == ".conllu" or conll_u.recognises(head):
        layout = None if conll_u.entity_keys(path, reading) else find_layout(path, reading.options)
        has_tag_column = layout and (reading.options.tag_column or "O" in layout.seen_tags and layout.tags[0] > 2)
        return "conll" if has_tag_column else "conllu"
    if reading.labelled and suffix == ".txt" and file.with_suffix(".ann").is_file():
        return "brat"
    if suffix in (".json", ".jsonl") and head[0] in '[{"':
        return "json"

    is_table = suffix in (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
    known_columns, header_line = table.header_columns(path, reading)
    if known_columns > 1 and (reading.labelled or is_table or header_line == 1):
        return "csv"
    layout = None if row_format else find_layout(path, reading.options)
    if layout and (layout.certain or (reading.labelled and suffix != ".csv") or reading.options.tag_column):
        return "conll"
    if is_table or reading.options.text_column:
        return "csv"
    if row_format or suffix in (".json", ".jsonl") or (reading.labelled and head[0] in "[{"):
        return "semeval" if row_format == "semeval" else "json"
    if not reading.labelled:
        return "lines"
    raise InputError(
        f"found no labels in a known format; the file begins {head.splitlines()[0][:60]!r}. A table needs a header "
        "such as text,label, and a column file tags such as O and B-PER, not integers; see --format",
        path,
    )


def _head(path: FilePath) -> str:
    """The start of the file's text, from its first character that is not white space."""
    head = ""
    with closing(read_chunks(path)) as chunks:
        for chunk in chunks:
            if len(head := (head + chunk).lstrip()) >= 4096:
                break
    return head[:4096]
