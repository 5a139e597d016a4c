"""`unter predict`: label a file with a model."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any, TextIO

from ..data.loading import iter_records
from ..data.options import read_options
from ..data.records import ReadReport, Record
from ..data.writers import write_records
from ..errors import InputError
from ..io.outputs import check_output
from ..pipelines.html import is_page, render_record, writing_page
from ..predicting.chunks import predict_in_chunks
from ..predicting.output_file import OutputFile
from ..predicting.processes import Processes
from ..predicting.uncertainty import uncertain_first
from ..tasks.base import Task
from ..tasks.text import is_regression
from .convert import print_records
from .flags import parse_flags
from .using import open_model, prediction_identity


def main(argv: list[str]) -> None:
    args, processes = parse_flags("predict", argv), Processes()
    output = _checked_output(args) if processes.is_main else None
    task, pipeline, options = open_model(args, processes.device())
    if args.uncertain_first and is_regression(pipeline.model.config):
        raise InputError("--uncertain_first needs a confidence, and a regression model's score is its answer")
    call = pipeline._call(args.per_device_eval_batch_size, options, args.input_file)
    with ExitStack() as stack:
        saved = stack.enter_context(output.working(prediction_identity(args, pipeline))) if output else None
        stack.enter_context(processes.joined())
        records = predict_in_chunks(pipeline, _questions(args, task, pipeline.model.config), call, processes, saved)
        if not processes.is_main:
            list(records)  # they go to the main process
            return
        if args.uncertain_first:
            records = uncertain_first(records)
        if args.html:
            records = _shown(records, stack.enter_context(writing_page(args.html)))
        if output:
            output.write(write_records(records, args.output_format, task.name))
        else:
            print_records(records, args.output_format, task.name)
    for path in filter(None, (args.output_file, args.html)):
        print(f"Wrote {path}.", file=sys.stderr)


def _checked_output(args: argparse.Namespace) -> OutputFile | None:
    inputs = [args.input_file, args.model_name_or_path, args.ner_model]
    if args.html:
        check_output(args.html, inputs, is_page)
        if args.output_file and args.html.resolve() == args.output_file.resolve():
            raise InputError("is given to both --html and --output_file", args.html)
    return OutputFile(args.output_file, args.input_file, inputs) if args.output_file else None


def _questions(args: argparse.Namespace, task: Task, config: Any) -> Iterator[Any]:
    """What the pipeline is given for each record of the input."""
    report = ReadReport()
    records = iter_records(args.input_file, task.name, labelled=False, report=report, **read_options(args))
    for number, record in enumerate(records, start=1):
        if args.spans == "found":
            yield {key: value for key, value in record.items() if key not in ("spans", "relations")}
        elif task.needs_spans and "spans" not in record and not args.ner_model:
            cause = f"record {number} has no spans to label. Pass --ner_model to find them."
            raise InputError(cause, args.input_file)
        else:
            yield task.question(record, config, report.lists_all_relations)


def _shown(records: Iterable[Record], page: TextIO) -> Iterator[Record]:
    for number, record in enumerate(records, start=1):
        page.write(render_record(record, number))
        yield record
