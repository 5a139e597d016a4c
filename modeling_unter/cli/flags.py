"""The flags of the commands that use a model. Nothing slow is imported here, so a mistake is reported at once."""

import argparse
from collections.abc import Callable
from pathlib import Path

from .convert import add_format_flag, add_reading_flags


def _add_model_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model_name_or_path", required=True, help="a fine-tuned model; with --labels, unter-base or unter-small")
    add("--ner_model", help="a model that finds the spans, for typing and relations on raw text")
    add("--labels", nargs="+", metavar="LABEL[=WORDING]", help="find entities by these names, with no training")
    add(
        "--spans",
        choices=("given", "found"),
        help="whether to label the spans that the file has, or to find them anew",
    )
    add("--threshold", type=float, metavar="P", help="the lowest score of a relation or, for NER, of an entity")
    add("--flat", action="store_true", default=None, help="give the best entities that do not overlap")
    add("--within", choices=("sentence", "window"), help="how far a relation may reach; by default as in training")
    add("--any_types", action="store_true", default=None, help="also try pairs whose types no training relation joined")
    add("--per_device_eval_batch_size", type=int, default=32, help="windows in one forward pass")
    add("--use_cpu", action="store_true", help="stay on the CPU even where there is an accelerator")
    add_reading_flags(parser)


def _demo(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Find entities by name with a shipped encoder, then fine-tune it on a small model-written sample of relations."
    )
    parser.add_argument("--output_dir", type=Path, help="a new folder to keep the model in; by default it is deleted")
    parser.add_argument("--model_name_or_path", default="unter-small")


def _get(parser: argparse.ArgumentParser) -> None:
    parser.description = "Write a shipped encoder to a folder, as a stock checkpoint. Its backbone is downloaded once."
    deltas = (Path(__file__).parent.parent / "encoders").glob("*.safetensors")
    parser.add_argument("name", choices=sorted(delta.stem for delta in deltas))
    parser.add_argument("--output_dir", metavar="DIR", help="by default ./NAME")
    parser.add_argument("--overwrite_output_dir", action="store_true", help="replace the encoder of another release")


def _predict(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Label a file with a model. Prints one record a line; a plain text file is one document a line. "
        "Under torchrun or accelerate launch, the processes share the texts."
    )
    _add_model_flags(parser)
    add = parser.add_argument
    add("--input_file", required=True)
    add_format_flag(parser)
    add("--output_file", type=Path, metavar="FILE", help="write here; the same command resumes a run that was stopped")
    add("--uncertain_first", action="store_true", help="order the texts by their lowest score, for labelling")
    add("--html", type=Path, metavar="PAGE", help="also write a page of highlighted predictions")


def _evaluate(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Score a model on a labelled file. Prints one JSON object of fractions, and a table on standard error."
    )
    _add_model_flags(parser)
    parser.add_argument("--test_file", required=True, help="a file in any known format, or a Hub data set")
    parser.add_argument("--html", type=Path, metavar="PAGE", help="also write a page of the mistakes in their texts")


def _export(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Save the encoder of a fine-tuned model, or of a pre-training checkpoint, alone as a stock checkpoint."
    )
    parser.add_argument("--model_name_or_path", required=True)
    parser.add_argument("--output_dir", required=True)
    parser.add_argument("--overwrite_output_dir", action="store_true")


def _onnx(parser: argparse.ArgumentParser) -> None:
    parser.description = "Export a model for ONNX Runtime. `predict`, `evaluate` and the pipelines take the result."
    add = parser.add_argument
    add("model", metavar="DIR", help="a NER, typing, relation or extraction model; or unter-base or unter-small")
    add("--output_dir", required=True)
    add("--int8", action="store_true", help="quantise the encoder's linear layers, which changes the scores")
    add("--overwrite_output_dir", action="store_true")


def _publish(parser: argparse.ArgumentParser) -> None:
    parser.description = "Upload a model folder to the Hugging Face Hub, as one commit."
    add = parser.add_argument
    add("folder", type=Path)
    add("--repo_id", required=True, help="OWNER/NAME")
    add("--private", action="store_true", help="create the repository as a private one")
    add("--with_decoder", action="store_true", help="add the decoder, for further pre-training")
    add("--dry_run", action="store_true", help="list what would be uploaded, without contacting the Hub")


FLAGS: dict[str, Callable[[argparse.ArgumentParser], None]] = {
    "demo": _demo,
    "get": _get,
    "predict": _predict,
    "evaluate": _evaluate,
    "export": _export,
    "onnx": _onnx,
    "publish": _publish,
}


def parse_flags(command: str, argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=f"unter {command}")
    FLAGS[command](parser)
    return parser.parse_args(argv)
