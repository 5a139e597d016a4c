"""A model card made from a run's summary. Whatever came from a user is escaped, in the metadata and in the text."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

_PIPELINE_TAGS = {
    "encoder": "feature-extraction",
    "ner": "token-classification",
    "typing": "token-classification",
    "relation": "text-classification",
    "text": "text-classification",
}

_INTRODUCTIONS = {
    "encoder": "An encoder in the stock Transformers format, with the marker rows of UNTER (A Unified Knowledge "
    "Interface for Enhancing Pre-trained Language Models). It loads without extra code. What it learnt about entities "
    "is read through the markers, so fine-tune it with `UnterForSpanClassification` from `modeling-unter`.",
    "ner": "A named-entity tagger (IOB2). It is a stock token classifier; the pipeline from `modeling-unter` adds "
    "windows for long texts and constrained decoding.",
    "typing": "Gives a type to each span that you mark. Without `modeling-unter`, load it with "
    "`AutoModelForSequenceClassification` and `AutoTokenizer`, passing `trust_remote_code=True`.",
    "relation": "Labels the relation between two spans. Without `modeling-unter`, load it with "
    "`AutoModelForSequenceClassification` and `AutoTokenizer`, passing `trust_remote_code=True`.",
    "text": "A text classifier in the stock Transformers format.",
}

_PIPELINE_IMPORTS = "import modeling_unter  # registers the pipeline\nfrom transformers import pipeline\n"
_RECORD = '{"text": "Ada founded Acme.", "spans": [{"start": 0, "end": 3}, {"start": 12, "end": 16}]%s}'
_USAGE = {
    "encoder": (
        "from modeling_unter import UnterForSpanClassification, UnterTokenizer\nfrom transformers import AutoModel\n",
        "encoder = AutoModel.from_pretrained(model_id)  # the stock class\n\n"
        "tokenizer = UnterTokenizer.from_pretrained(model_id)\n"
        'model = UnterForSpanClassification.from_pretrained(model_id, task="relation", id2label=["founded", "other"])\n'
        'batch = tokenizer(["Ada founded Acme."], spans=[[(0, 3), (12, 16)]], pairs=[[(0, 1)]], return_tensors="pt")\n'
        "print(model(**batch).logits.shape)  # a new head, ready for Trainer",
    ),
    "ner": (_PIPELINE_IMPORTS, 'print(pipeline("entity-recognition", model=model_id)("Ada founded Acme."))'),
    "typing": (_PIPELINE_IMPORTS, f'record = {_RECORD % ""}\nprint(pipeline("entity-typing", model=model_id)(record))'),
    "relation": (
        _PIPELINE_IMPORTS,
        f'record = {_RECORD % ""}\nprint(pipeline("relation-extraction", model=model_id)(record, pairs=[(0, 1)]))',
    ),
    "text": (
        "from transformers import pipeline\n",
        'print(pipeline("text-classification", model=model_id)("Ada founded Acme."))',
    ),
}

_LIMITS = {
    "encoder": "These weights hold no decoder. A loss that is lower with true than with shuffled span states shows "
    "that the markers carry knowledge, and not that your task gains, which `unter compare` measures. The knowledge is "
    "that of the corpus, errors and gaps included, and the backbone's biases remain.",
    "ner": "It finds flat entities only, with the labels above.",
    "typing": "It does not find spans, and knows only the labels above.",
    "relation": "It does not find spans, and knows only the labels above. It scores pairs within one window.",
    "text": "It reads only the start of a text that is longer than its window.",
}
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
    if run["kind"] == "encoder":
        return [("held-out", "held-out documents of the corpus", run["scores"])] if run.get("scores") else []
    return [(split, run["sources"][split], scores) for split, scores in run.get("scores", {}).items()]


def _metadata(run: Mapping[str, Any], name: str) -> str:
    source, tag = run.get("source", {}), _PIPELINE_TAGS[run["kind"]]
    metadata = {key: source[key] for key in ("base_model", "license", "license_name", "license_link") if key in source}
    metadata |= {"library_name": "transformers", "pipeline_tag": tag, "tags": ["unter", run["kind"]]}
    results = [
        {
            "task": {"type": tag},
            "dataset": {"name": dataset, "type": _slug(dataset), "split": split},
            "metrics": [{"type": key, "value": round(value, 4)} for key, value in _numbers(scores).items()],
        }
        for split, dataset, scores in _evaluations(run)
    ]
    if results:
        metadata["model-index"] = [{"name": name, "results": results}]
    return yaml.safe_dump(_one_line(metadata), sort_keys=False, width=10_000)


def _one_line(value: Any) -> Any:
    """A line of dashes inside a string would end the metadata for some readers."""
    if isinstance(value, dict):
        return {key: _one_line(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_one_line(item) for item in value]
    return " ".join(value.split()) if isinstance(value, str) else value


def render_card(run: Mapping[str, Any], name: str) -> str:
    """Sections for which `run` has nothing are left out; only its `kind` is required."""
    kind, name = run["kind"], _slug(name)
    imports, calls = _USAGE[kind]
    parts = [f"---\n{_metadata(run, name)}---", f"# {escape(name)}", _INTRODUCTIONS[kind]]
    if source := run.get("source"):
        licence = (
            f"under the licence {escape(source['license'])}" if "license" in source else "whose licence is not known"
        )
        parts.append(f"It starts from {escape(source['name'])}, {licence}. The training data's own terms apply too.")
    parts += ["## Use", f"```python\n{imports}\nmodel_id = {json.dumps(name)}\n{calls}\n```"]
    for split, dataset, scores in _evaluations(run):
        parts += [
            f"## Scores: {split}",
            f"Measured on {escape(dataset)}.",
            table(("Measure", "Value"), _numbers(scores).items()),
        ]
        if per_label := scores.get("per_label"):
            columns = ("precision", "recall", "f1", "support")
            rows = ([label, *(row[column] for column in columns)] for label, row in per_label.items())
            parts.append(table(("Label", "Precision", "Recall", "F1", "Support"), rows))
    if labels := run.get("labels"):
        parts += ["## Labels", "Trained on: " + ", ".join(map(escape, labels)) + "."]
    for title, key in (("Data", "data"), ("Seen in training", "seen"), ("Settings", "settings")):
        if rows_of := run.get(key):
            parts += [f"## {title}", table(("Name", "Value"), ((k, v) for k, v in rows_of.items() if v is not None))]
    if compute := run.get("compute"):
        versions = ", ".join(f"{package} {version}" for package, version in compute["versions"].items())
        spent = f"{compute['seconds'] / 60:.1f} minutes of training in {compute['processes']} process(es), each on"
        parts += ["## Compute", f"{spent} {escape(compute['hardware'])}; {escape(versions)}."]
    parts += ["## Limits", _LIMITS[kind] + (_FINE_TUNED_LIMITS if kind != "encoder" and run.get("scores") else "")]
    return "\n\n".join(parts) + "\n"


def write_card(folder: Path, run: Mapping[str, Any], name: str) -> None:
    (folder / "README.md").write_text(render_card(run, name), encoding="utf-8")


def renamed(card: str, repo_id: str) -> str:
    """The card with its usage example pointing at a repository. The user's own edits stay."""
    return re.sub(r'(?m)^model_id = "[^"\n]*"$', lambda _: f"model_id = {json.dumps(repo_id)}", card)
