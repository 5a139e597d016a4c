"""What a corpus is built from. Each field is the `unter corpus` flag of the same name."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class CorpusSettings:
    documents: Sequence[Path]
    output_dir: Path
    entities: Sequence[Path] = ()
    facts: Sequence[Path] = ()
    relations: Path | None = None
    wikidata: Path | None = None
    exclude_facts: Sequence[Path] = ()
    language: str | None = None
    drop_top_relations: int | None = None
    name_linking: bool = True
    descriptions: bool = True
    allow_truncated: bool = False
    num_workers: int = 1
    overwrite_output_dir: bool = False
    types: Sequence[Path] = ()
    labelled: Sequence[Path] = ()
    skip_bad_rows: bool = False

    @property
    def knowledge_files(self) -> list[Path]:
        files = [*self.entities, *self.facts, self.relations, self.wikidata, *self.exclude_facts, *self.types]
        return [file for file in files if file is not None]
