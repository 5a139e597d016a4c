"""Which pipeline and which model class serve each task."""

from typing import Any

from transformers import AutoModelForSequenceClassification, AutoModelForTokenClassification
from transformers.pipelines import PIPELINE_REGISTRY

from .base import RecordPipeline
from .entities import EntityRecognitionPipeline
from .spans import EntityTypingPipeline, RelationExtractionPipeline
from .texts import TextPipeline

PIPELINES: dict[str, type[RecordPipeline]] = {
    "ner": EntityRecognitionPipeline,
    "typing": EntityTypingPipeline,
    "relation": RelationExtractionPipeline,
    "text": TextPipeline,
}


def auto_class(task: str) -> Any:
    return AutoModelForTokenClassification if task == "ner" else AutoModelForSequenceClassification


def register_pipelines() -> None:
    for name, task in (("entity-recognition", "ner"), ("entity-typing", "typing"), ("relation-extraction", "relation")):
        PIPELINE_REGISTRY.register_pipeline(name, PIPELINES[task], pt_model=auto_class(task), type="text")
