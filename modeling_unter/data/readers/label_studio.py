"""Label Studio's JSON and JSON-MIN exports. Cancelled annotations and the model's own `predictions` are not labels."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...errors import InputError
from ..records import as_list, as_object, as_objects
from .reading import Reading, Row
from .standoff import Link, standoff_record

UNNAMED_RELATION = "related"


def matches(row: Row) -> bool:
    return isinstance(row.get("data"), dict) or bool(_flat_regions(row))


def _flat_regions(row: Row) -> list[Any]:
    """JSON-MIN keeps regions under the name of the tag that made them."""
    lists = (value for key, value in row.items() if key not in ("spans", "entities") and isinstance(value, list))
    return [item for items in lists for item in items if isinstance(item, dict) and {"start", "labels"} <= item.keys()]


def convert(row: Row, reading: Reading) -> Iterator[Row]:
    if isinstance(row.get("data"), dict):
        data, results = row["data"], _results(row, reading)
    else:
        data, results = row, [{"value": region} for region in _flat_regions(row)]
    if results is None and reading.labelled:
        reading.count("tasks skipped that were cancelled or never annotated")
        return

    spans: dict[str, Row] = {}
    links: list[Link] = []
    choices: list[Any] = []
    for index, result in enumerate(results or []):
        if "from_id" in result:
            links += _links(result, reading)
            continue
        value = as_object(result.get("value"), "a result's 'value'")
        if "start" in value and "labels" in value:  # several label tags on one region share its id
            region = f"{result.get('id') or index} {value['start']} {value.get('end')}"
            span = spans.setdefault(region, {**value, "id": result.get("id"), "labels": []})
            span["labels"] += as_list(value["labels"], "'labels'")
        elif "choices" in value and "start" not in value:
            choices += as_list(value["choices"], "'choices'")
        else:
            reading.count(f"results of type {result.get('type')!r} skipped")
    record = standoff_record(_text(data, results or []), list(spans.values()), links or None, reading)
    for span in record["spans"]:
        if len(span["labels"]) == 1:
            span["label"] = span.pop("labels")[0]
    yield record | {"id": row.get("id"), "label": choices[0] if len(choices) == 1 else choices or None}


def _results(row: Row, reading: Reading) -> list[Mapping[str, Any]] | None:
    """The results of the task's ground truth, or else of its first annotation."""
    annotations = as_objects(row.get("annotations") or row.get("completions"), "'annotations'")
    done = [item for item in annotations if not (item.get("was_cancelled") or item.get("skipped"))]
    if not done:
        return None
    reading.count("cancelled annotations skipped", len(annotations) - len(done))
    reading.count("further annotations of a task skipped (the ground truth or the first is read)", len(done) - 1)
    return as_objects(next((item for item in done if item.get("ground_truth")), done[0]).get("result"), "'result'")


def _links(result: Mapping[str, Any], reading: Reading) -> list[Link]:
    labels = as_list(result.get("labels") or [], "a relation's 'labels'")
    if not labels:
        reading.count(f"relations without a label named {UNNAMED_RELATION!r}")
    head, tail, direction = result["from_id"], result.get("to_id"), result.get("direction") or "right"
    if direction not in ("right", "left", "bi"):
        raise InputError(f"a relation's direction must be right, left or bi, not {direction!r}")
    pairs = {"right": [(head, tail)], "left": [(tail, head)], "bi": [(head, tail), (tail, head)]}[direction]
    return [(head, tail, label) for head, tail in pairs for label in labels or [UNNAMED_RELATION]]


def _text(data: Row, results: Sequence[Mapping[str, Any]]) -> str:
    """The task's text, whose key the project's own configuration chose."""
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    named = [str(result.get(key)).removeprefix("$") for result in results for key in ("source", "to_name")]
    for key in (*named, "text", *(texts if len(texts) == 1 else ())):
        if key in texts:
            return texts[key]
    raise InputError(f"cannot tell which of the task's fields ({', '.join(data)}) is the text; name it 'text'")
