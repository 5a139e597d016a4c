"""A model card made from a run's summary. Whatever came from a user is escaped, in the metadata and in the text."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCardData


@dataclass(frozen=True)
class CardText:
    """What a card says about a kind of model."""

    hub_task: str  # the Hub's name for the task
    stock_pipeline: bool  # whether Transformers' pipeline of that name can run the model
    introduction: str
    imports: str
    usage: str  # code that uses `model_id`
    limits: str
    regression: "CardText | None" = None  # takes its place where the run's labels were numbers


PIPELINE_IMPORTS = "import modeling_unter  # registers the pipeline\nfrom transformers import pipeline\n"
ENCODER_CARD = CardText(
    hub_task="feature-extraction",
    stock_pipeline=True,
    introduction="An encoder in the stock Transformers format, with the marker rows of UNTER (A Unified Knowledge "
    "Interface for Enhancing Pre-trained Language Models). It loads without extra code. What it learnt about entities "
    "is read through the markers, so fine-tune it with `UnterForSpanClassification` from `modeling-unter`.",
    imports="from modeling_unter import UnterForSpanClassification, UnterTokenizer\n"
    "from transformers import AutoModel\n",
    usage="encoder = AutoModel.from_pretrained(model_id)  # the stock class\n\n"
    "tokenizer = UnterTokenizer.from_pretrained(model_id)\n"
    'model = UnterForSpanClassification.from_pretrained(model_id, task="relation", id2label=["founded", "other"])\n'
    'batch = tokenizer(["Ada founded Acme."], spans=[[(0, 3), (12, 16)]], pairs=[[(0, 1)]], return_tensors="pt")\n'
    "print(model(**batch).logits.shape)  # a new head, ready for Trainer",
    limits="These weights hold no decoder. A loss that is lower with true than with shuffled span states shows "
    "that the markers carry knowledge, and not that your task gains, which `unter compare` measures. The knowledge is "
    "that of the corpus, errors and gaps included, and the backbone's biases remain.",
)
_FINE_TUNED_LIMITS = " The scores come from one run on the data named; expect less on other kinds of text."


def escape(value: Any) -> str:
    """Markdown that shows a value as plain text, on one line, inside a table or outside."""
    text = f"{value:,}" if type(value) is int else f"{value:.4g}" if isinstance(value, float) else str(value)
    text = "".join(char if char.isprintable() else " " for char in text)
    if isinstance(value, (int, float)):
        return text
    return re.sub(r"[\\`*\[\]<>|&#!~$:@{}]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.", r"\\\g<0>", text)


def table(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    lines = [list(header), *([escape(cell) for cell in row] for row in rows)]
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _slug(name: str) -> str:
    return re.sub(r"[^\w./-]+", "-", name, flags=re.ASCII).strip("-") or "model"


def _numbers(scores: Mapping[str, Any]) -> dict[str, float]:
    return {name: value for name, value in scores.items() if isinstance(value, float) and name != "score"}


def _evaluations(run: Mapping[str, Any]) -> list[tuple[str, str, Mapping[str, Any]]]:
    """(split, data set, scores) of everything measured."""
    if "sources" in run:
        return [(split, run["sources"][split], scores) for split, scores in run.get("scores", {}).items()]
    return [("held-out", "held-out documents of the corpus", run["scores"])] if run.get("scores") else []


def _metadata(run: Mapping[str, Any], name: str, text: CardText) -> str:
    source = run.get("source", {})
    lineage = ("base_model", "license", "license_name", "license_link")
    results = [
        EvalResult(text.hub_task, _slug(dataset), _one_line(dataset), measure, round(value, 4), dataset_split=split)
        for split, dataset, scores in _evaluations(run)
        for measure, value in _numbers(scores).items()
    ]
    metadata = ModelCardData(
        library_name="transformers",
        pipeline_tag=text.hub_task if text.stock_pipeline else None,
        tags=["unter", run["kind"]] if "kind" in run else ["unter"],
        model_name=name if results else None,
        eval_results=results or None,
    )
    for key in filter(source.__contains__, lineage):
        metadata[key] = _one_line(source[key])
    return metadata.to_yaml()


def _one_line(value: str) -> str:
    """A line of dashes inside a string would end the metadata for some readers."""
    return " ".join(value.split())


def render_card(run: Mapping[str, Any], name: str, text: CardText = ENCODER_CARD) -> str:
    """The card as Markdown. Sections for which `run` has nothing are left out."""
    name, label_range = _slug(name), run.get("label_range")
    if label_range and text.regression:
        text = text.regression
    parts = [f"---\n{_metadata(run, name, text)}\n---", f"# {escape(name)}", text.introduction]
    if source := run.get("source"):
        licence = (
            f"under the licence {escape(source['license'])}" if "license" in source else "whose licence is not known"
        )
        parts.append(f"It starts from {escape(source['name'])}, {licence}. The training data's own terms apply too.")
    parts += ["## Use", f"```python\n{text.imports}\nmodel_id = {json.dumps(name)}\n{text.usage}\n```"]
    for split, dataset, scores in _evaluations(run):
        parts += [
            f"## Scores: {split}",
            f"Measured on {escape(dataset)}" + (f", given {escape(scores['given'])}." if "given" in scores else "."),
            table(("Measure", "Value"), _numbers(scores).items()),
        ]
        if per_label := scores.get("per_label"):
            columns = ("precision", "recall", "f1", "support")
            rows = ([label, *(row[column] for column in columns)] for label, row in per_label.items())
            parts.append(table(("Label", "Precision", "Recall", "F1", "Support"), rows))
    if labels := run.get("labels"):
        parts += ["## Labels", "Trained on: " + ", ".join(map(escape, labels)) + "."]
    if types := run.get("input_types"):
        parts.append(
            "It reads the types of a text's spans, and is less accurate without them. Give the pipeline all the spans, "
            f"each with one of these as its `label`: {', '.join(map(escape, types))}."
        )
    if label_range:
        parts += ["## Labels", "Trained on numbers from {:g} to {:g}.".format(*label_range)]
    for title, key in (("Data", "data"), ("Seen in training", "seen"), ("Settings", "settings")):
        if rows_of := run.get(key):
            parts += [f"## {title}", table(("Name", "Value"), ((k, v) for k, v in rows_of.items() if v is not None))]
    if compute := run.get("compute"):
        versions = ", ".join(f"{package} {version}" for package, version in compute["versions"].items())
        spent = f"{compute['seconds'] / 60:.1f} minutes of training in {compute['processes']} process(es), each on"
        parts += ["## Compute", f"{spent} {escape(compute['hardware'])}; {escape(versions)}."]
    parts += ["## Limits", text.limits + (_FINE_TUNED_LIMITS if "sources" in run and run.get("scores") else "")]
    return "\n\n".join(parts) + "\n"


def write_card(folder: Path, run: Mapping[str, Any], name: str, text: CardText = ENCODER_CARD) -> None:
    (folder / "README.md").write_text(render_card(run, name, text), encoding="utf-8")


def renamed(card: str, repo_id: str) -> str:
    """The card with its usage example pointing at a repository. The user's own edits stay."""
    return re.sub(r'(?m)^model_id = "[^"\n]*"$', lambda _: f"model_id = {json.dumps(repo_id)}", card)
