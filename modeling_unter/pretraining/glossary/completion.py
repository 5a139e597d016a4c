"""The table of sentences for a run with `--glossary`: a sample of the documents, with their mentions completed.

The glossary's types share a label set with some general ones. The starting encoder gives those, so the run keeps what
it knew, and learns what the glossary's types are not.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from ...corpus.arrow_files import rows_of, write_batches
from ...corpus.knowledge.entity_types import GLOSSARY, INSTANCE_OF, IS_A, OPENING
from ...corpus.linking.glossary_names import is_searchable
from ...corpus.store import Corpus
from ...errors import InputError
from ...hub.loading import loading, read_config
from ...hub.provenance import model_identity
from ...io.folders import write_json
from ...model.entity_heads import wording
from ...model.recognition import UnterForEntityRecognition
from ...model.stock import quiet_loading
from ...model.tokenization import UnterTokenizer
from ...text.documents import encode_documents
from ..cache import cached_folder
from ..sentence_table import SCHEMA, SentenceTable, read_table, sentence_table
from ..settings import PretrainingSettings
from ..step import mixed_precision, on_cpu
from .judging import Judge
from .sentence import Mention, Sentence
from .survey import survey
from .swapping import Entry, swapped
from .wording import NameParts, add_abbreviations, find_abbreviations

logger = logging.getLogger(__name__)

LAYOUT_VERSION = 1  # part of the cache key: raise it whenever the table changes
GENERAL = (
    "person", "organization", "company", "location", "country", "city", "product", "software", "event", "written work",
    "nationality", "living thing", "chemical", "gene", "disease", "body part",
)  # fmt: skip
_SURVEYED = 0.6  # sentences for each that the run draws
_SWAPPED = 0.6  # sentences for each that is surveyed
_ABBREVIATED = 0.25  # of those, at most
_SCHEMA = pa.schema(
    [*SCHEMA, *((f"{kind}_{side}", pa.list_(pa.int32())) for kind in ("unsure", "other") for side in ("start", "end"))]
)


def completed_table(corpus: Corpus, tokenizer: UnterTokenizer, settings: PretrainingSettings) -> SentenceTable:
    """The seed has no part in it, so that runs and their controls share the work."""
    source = settings.model_name_or_path
    if not read_config(source).get("unter", {}).get("entity_heads"):
        raise InputError("has no entity heads, which --glossary needs. Start from unter-small or unter-base.", source)
    count = round(_SURVEYED * settings.max_steps * settings.global_batch_size)
    key = ["glossary", LAYOUT_VERSION, corpus.fingerprint, model_identity(source), count, settings.descriptions]
    key += [settings.max_seq_length]
    return read_table(
        cached_folder(key, lambda to: _Completion(corpus, tokenizer, settings).write(count, to), settings.cache_dir)
    )


def glossary_set(table: SentenceTable) -> int | None:
    """The label set whose types a user would ask for: the glossary's own, else a file's, else a derived one."""
    ranks = {GLOSSARY: 0, INSTANCE_OF: 2, IS_A: 3, OPENING: 4}
    own = [n for n, (source, kind, _) in enumerate(table.sets) if not table.sources[source].name and kind == "span"]
    return min(own, key=lambda number: ranks.get(table.sets[number].name, 1), default=None)


class _Completion:
    def __init__(self, corpus: Corpus, tokenizer: UnterTokenizer, settings: PretrainingSettings) -> None:
        self.corpus, self.tokenizer, self.settings = corpus, tokenizer, settings
        self.table = table = sentence_table(
            corpus,
            name_links=True,
            descriptions=settings.descriptions,
            cache_dir=settings.cache_dir,
            every_sentence=True,
        )
        if (main := glossary_set(table)) is None:
            raise InputError("has no types, which --glossary needs. Give the glossary a `type` column.", corpus.path)
        self.main, self.counts = main, Counter(table.counts)
        self.label_ids = {label: number for number, label in enumerate(table.labels)}
        sets = {name: number for number, (source, kind, name) in enumerate(table.sets) if (source, kind) == (0, "span")}
        # Types from the descriptions' openings are guesses, and serve only where there are no others.
        self.guessed = {n for n, (own, _) in enumerate(table.labels) if own == sets.get(OPENING) and own != main}
        self.labels_of = defaultdict[int, list[int]](list)
        for entity, source, name in rows_of(corpus.types):
            if (label := self.label_ids[sets[source], wording(name)]) not in self.guessed:
                self.labels_of[entity].append(label)
        self.uses = Counter(label for own in self.labels_of.values() for label in own if table.labels[label][0] == main)

    def write(self, count: int, folder: Path) -> None:
        rng, entries = np.random.default_rng(0), list(self._entries())
        documents = self.table.sentences.filter(pc.field("source") == 0)
        bracketed = documents.filter(pc.match_substring_regex(documents["text"], r"\( ?\p{Lu}\S{1,9} ?\)"))
        meanings = find_abbreviations(
            self._sentence(row) for part in bracketed.to_batches() for row in part.to_pylist()
        )
        sentences = self._sample(documents, count, rng)
        self.counts["abbreviations added"] = sum(add_abbreviations(sentence, meanings) for sentence in sentences)
        self._complete(sentences, entries)
        short = [Entry(name, m.page, m.labels, m.kind) for name, m in meanings.items() if m.kind is not None]
        swaps = round(_SWAPPED * len(sentences))
        made = list(swapped(sentences, short, min(round(_ABBREVIATED * swaps), 2 * len(short)), rng))
        made += swapped(sentences, entries, swaps - len(made), rng)
        self.counts["sentences made by swapping a name"] = len(made)
        completed = pa.Table.from_pylist([sentence.row() for sentence in sentences + made], _SCHEMA)
        labelled = self.table.sentences.filter(pc.field("source") != 0)
        whole = pa.concat_tables([completed, labelled], promote_options="default")
        write_batches(folder / "sentences.arrow", whole.to_batches(), _SCHEMA)
        tables: dict[str, Any] = {
            "sources": self.table.sources,
            "sets": self.table.sets,
            "labels": list(self.label_ids),
        }
        tables |= {"common_words": sorted(self.table.common_words), "counts": +self.counts}
        write_json(folder / "labels.json", tables | {"general": [*range(len(self.table.labels), len(self.label_ids))]})

    def _kind(self, labels: list[int]) -> int | None:
        """The broadest of the glossary's types among these."""
        return max((label for label in labels if label in self.uses), key=self.uses.__getitem__, default=None)

    def _entries(self) -> Iterator[Entry]:
        for entity, name in [*enumerate(self.corpus.entities["name"].to_pylist()), *rows_of(self.corpus.aliases)]:
            if is_searchable(name) and (kind := self._kind(self.labels_of[entity])) is not None:
                yield Entry(name, entity, self.labels_of[entity], kind)

    def _sample(self, rows: pa.Table, count: int, rng: np.random.Generator) -> list[Sentence]:
        """Sentences of the documents. Half are drawn from all, and half by the rarity of a matched entity."""
        pages = pc.list_flatten(rows["span_page"]).to_numpy() + 1
        odds = np.zeros(len(rows))
        np.maximum.at(odds, pc.list_parent_indices(rows["span_page"]).to_numpy(), np.bincount(pages)[pages] ** -0.75)
        odds = odds / max(odds.sum(), 1e-9) + 1 / max(len(rows), 1)
        chosen = rows.take(np.sort(np.argsort(rng.exponential(size=len(rows)) / odds)[:count])).to_pylist()
        documents = encode_documents(self.tokenizer, [row["text"] for row in chosen], spaced=True)
        room = self.settings.max_seq_length - 2
        sentences = [
            self._sentence(row) for row, own in zip(chosen, documents, strict=True) if 0 < len(own.ids) <= room
        ]
        self.counts["sentences not drawn"] = len(rows) - len(chosen)
        self.counts["sentences left out that are empty or longer than a sequence"] = len(chosen) - len(sentences)
        if all(mention.kind is None for sentence in sentences for mention in sentence.mentions):
            raise InputError("holds no sentence that mentions an entity with a type", self.corpus.path)
        return sentences

    def _sentence(self, row: dict[str, Any]) -> Sentence:
        labels = [[label for label in own if label not in self.guessed] for own in row["span_labels"]]
        spans = zip(row["span_start"], row["span_end"], row["span_page"], labels, strict=True)
        pairs = zip(row["pair_head"], row["pair_tail"], row["pair_labels"], strict=True)
        return Sentence(
            row["text"],
            row["held_out"],
            [Mention(*span, self._kind(span[3])) for span in spans],
            [(row["span_start"][head], row["span_start"][tail], labels) for head, tail, labels in pairs],
        )

    def _complete(self, sentences: list[Sentence], entries: list[Entry]) -> None:
        kinds = sorted({m.kind for sentence in sentences for m in sentence.mentions if m.kind is not None})
        general = [self.label_ids.setdefault((self.main, name), len(self.label_ids)) for name in GENERAL]
        labels, wordings = kinds + [label for label in general if label not in self.uses], list(self.label_ids)
        source = self.settings.model_name_or_path
        with loading(source), quiet_loading(), torch.random.fork_rng():
            finder = UnterForEntityRecognition.from_pretrained(
                source, id2label=[wordings[label][1] for label in labels], dtype=torch.float32
            )
        if not on_cpu(self.settings):
            finder.to(torch.accelerator.current_accelerator())
        matched = [[mention[:2] for mention in sentence.mentions] for sentence in sentences]
        with torch.autocast(finder.device.type, torch.bfloat16, enabled=mixed_precision(self.settings) == "bf16"):
            seen = survey(finder.eval(), self.tokenizer, [sentence.text for sentence in sentences], matched)
        judge = Judge(sentences, seen, labels, len(kinds))
        dropped, added = judge.drop_ordinary_words(self.tokenizer), judge.add_mentions()
        for what, names in (("Taken for ordinary words", dropped), ("Taken for names that the glossary lacks", added)):
            if names:
                logger.info("%s: %s", what, ", ".join(repr(name) for name, _ in names.most_common(40)))
        parts = NameParts((entry.name, entry.kind) for entry in entries)
        self.counts["matches taken for ordinary words"] = dropped.total()
        self.counts["mentions added that resemble the glossary's"] = added.total()
        self.counts["mentions widened"] = sum(map(parts.widen, sentences))
