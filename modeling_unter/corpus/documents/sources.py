"""Find the document files, tell their formats apart by content, and cut each into pieces that a worker can parse."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

from ...errors import InputError
from ...io.files import TruncatedError, first_bytes, read_lines
from ...io.json_values import read_json_values
from ...io.tables import read_table
from ..paragraphs import Parsed
from ..rows import is_json, plain_name, read_parquet
from ..wiki.extractor import ExtractedPage, read_doc_blocks
from ..wiki.mediawiki import read_pages
from .plain import OwnDocument, read_plain_text, read_record

logger = logging.getLogger(__name__)

_NOT_TEXT = re.compile(
    r"\.(?:pdf|docx?|xlsx?|pptx?|od[tsp]|rtf|epub|html?|png|jpe?g|gif|svg|webp|mp[34]|tar|tgz|7z|arrow|bin|pyc)$"
)
_DUMP_INDEX = re.compile(r"multistream-index\d*\.txt")
_TEXT_COLUMN = {"text": ("text", "content", "body", "document")}


class Piece(Protocol):
    """A page or document, cut out of its file but not parsed."""

    text: str

    def parse(self, parsed: Parsed) -> None: ...


@dataclass
class CutOff:
    """The last piece of a file that is cut off, under --allow_truncated. It only adds to the counts."""

    text: str = ""

    def parse(self, parsed: Parsed) -> None:
        parsed.counts["truncated_files"] += 1


def find_documents(paths: Sequence[Path], others: Iterable[Path], counts: Counter[str]) -> list[Path]:
    """List the files under `paths` in a fixed order, leaving out `others`: the knowledge base and the output."""
    excluded = {path.resolve() for path in others}
    files: dict[Path, Path] = {}
    skipped = []
    for path in paths:
        if not path.is_dir():
            if _NOT_TEXT.search(plain_name(path)):
                raise InputError("this kind of file cannot be read: unpack it, or convert it to plain text", path)
            files.setdefault(path.resolve(), path)
            continue
        for file in _walk(path, excluded):
            if _NOT_TEXT.search(plain_name(file)) or _DUMP_INDEX.search(file.name):
                skipped.append(file)
            else:
                files.setdefault(file.resolve(), file)
    if skipped:
        counts["dropped_files_not_text"] = len(skipped)
        logger.warning("Skipped %d files that are not text documents, such as %s", len(skipped), skipped[0])
    if not files:
        raise InputError("holds no documents (plain text, JSON lines, Parquet, CSV or a wiki dump)", paths[0])
    return list(files.values())


def _walk(folder: Path, excluded: set[Path]) -> Iterator[Path]:
    excluded.add(folder.resolve())  # so that a link back to a parent folder is not followed for ever
    for name in sorted(os.listdir(folder)):
        path = folder / name
        if (
            name.startswith((".", "~$", "__MACOSX"))
            or name in ("Thumbs.db", "desktop.ini")
            or path.resolve() in excluded
        ):
            continue
        if path.is_dir():
            yield from _walk(path, excluded)
        else:
            yield path


def read_pieces(path: Path, allow_truncated: bool) -> Iterator[Piece]:
    try:
        yield from _read_pieces(path)
    except TruncatedError as error:
        accept_truncation(error, allow_truncated)
        yield CutOff()


def accept_truncation(error: TruncatedError, allowed: bool) -> None:
    if not allowed:
        cause = f"{error.cause}. To use the part that is there, pass --allow_truncated"
        raise InputError(cause, error.path, error.line) from None
    logger.warning("%s. Using the part that is there.", error)


def _read_pieces(path: Path) -> Iterator[Piece]:
    name = plain_name(path)
    if name.endswith(".parquet"):
        yield from (_from_value(row, path, number) for number, row in read_parquet(path))
        return
    if name.endswith((".csv", ".tsv")):
        yield from (OwnDocument(row["text"] or "") for _, row in read_table(path, _TEXT_COLUMN, {}))
        return
    is_dump = first_bytes(path, 10) == b"<mediawiki"  # UTF-8 by its specification
    rest = read_lines(path, encoding="utf-8" if is_dump else None)
    number, first = next(((number, line) for number, line in rest if line.strip()), (1, ""))
    lines = chain([(number, first)], rest)
    if first.lstrip().startswith("<doc "):
        yield from read_doc_blocks(lines, path)
    elif first.lstrip().startswith(("<mediawiki", "<?xml", "<!DOCTYPE")) or name.endswith(".xml"):
        yield from read_pages(lines, path)
    elif is_json(path, first):
        yield from (_from_value(value, path, number) for number, value in read_json_values(path))
    else:
        yield from read_plain_text(lines)


def _from_value(value: Any, path: Path, line: int) -> Piece:
    record = read_record(value, path, line)
    is_extracted = "curid=" in str(value.get("url")) or "revid" in value or 'a href="' in record.text
    if is_extracted and isinstance(value.get("title"), str) and not record.anchors:
        return ExtractedPage(value["title"], record.text)
    return record
