"""`unter convert`: print a file's records as JSON lines, exactly as training would read them."""

import argparse
import json
import sys
import tempfile

from ..data.labels import is_multi_label, respell_labels
from ..data.loading import FORMATS, iter_records
from ..data.records import TASKS, Record

_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}  # some programs end a line at these


def json_line(record: Record) -> str:
    """A record on one line, as readable as standard output's encoding allows."""
    escape = (sys.stdout.encoding or "").lower().replace("-", "") != "utf8"
    return json.dumps(record, ensure_ascii=escape).translate(_LINE_BREAKS)


def main(argv: list[str]) -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(prog="unter convert", description="Print a file's records as JSON lines.")
    parser.add_argument("source", metavar="FILE", help="a file, a brat or data set folder, or a Hub data set's name")
    parser.add_argument("--task", choices=TASKS, help="check and settle the labels that this task needs")
    parser.add_argument("--format", choices=FORMATS, help="the format, if detection gets it wrong")
    parser.add_argument("--split", help="the part of a data set to read (default: train)")
    parser.add_argument("--tag_column", help="which of several tag columns to read: its number, from 1, or its name")
    args = parser.parse_args(argv)

    records = iter_records(args.source, args.task, format=args.format, split=args.split, tag_column=args.tag_column)
    # The last record can make the file multi-label, or be at fault, so all wait on disk until it has been read.
    with tempfile.TemporaryFile("w+", encoding="ascii") as waiting:
        multi_label = False
        for record in records:
            multi_label = multi_label or is_multi_label([record], args.task)
            print(json.dumps(record), file=waiting)
        waiting.seek(0)
        for line in waiting:
            record = json.loads(line)
            respell_labels(record, args.task, multi_label)
            print(json_line(record))
