"""Build a corpus: parse the documents, join them with the knowledge base, link and align, and store the result.

Each pass leaves finished shards in the output's work folder, so the same command resumes a run that was killed.
"""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from . import store
from .assembly import write_labelled, write_tables, write_types
from .documents.parsing import parse_documents
from .documents.sources import find_documents
from .knowledge.exclusions import read_exclusions
from .knowledge.index import Index
from .knowledge.indexing import write_index
from .knowledge.wikidata import parse_wikidata
from .labelled import parse_labelled
from .linking.shards import link_shards
from .output_folder import publish, stage_folder, work_folder
from .settings import CorpusSettings
from .workers import add_up, run_shards

logger = logging.getLogger(__name__)

_ALWAYS_COUNTED = (
    "documents", "documents_kept", "descriptions", "paragraphs", "links", "links_resolved", "links_by_name",
    "entities", "entities_with_text", "facts_read", "facts", "labelled_read", "labelled",
)  # fmt: skip


def build_corpus(settings: CorpusSettings) -> store.Corpus:
    given = [*settings.documents, *settings.knowledge_files, *settings.labelled]
    for path in given:
        if not path.exists():
            raise InputError("no such file or folder", path)
    with work_folder(settings.output_dir, settings.overwrite_output_dir, given) as work:
        counts: Counter[str] = Counter()
        excluded = read_exclusions(settings.exclude_facts, bool(settings.labelled), counts)
        reading = (settings.labelled, settings.skip_bad_rows)
        folder = stage_folder(work, "labelled", [*settings.labelled, *settings.exclude_facts], *reading)
        labelled = parse_labelled(settings.labelled, excluded, folder, settings.num_workers, settings.skip_bad_rows)
        counts.update(add_up(labelled, "counts"))

        others = [*settings.knowledge_files, *settings.labelled, settings.output_dir]
        files = find_documents(settings.documents, others, counts) if settings.documents else []
        logger.info("Parsing documents (files: %d)", len(files))
        parsed = stage_folder(work, "documents", files)
        shards = parse_documents(files, parsed, settings.num_workers, settings.allow_truncated)
        counts.update(add_up(shards, "counts"))
        wikidata = _parse_wikidata(settings, shards, work)
        counts.update(add_up(wikidata, "counts"))
        if counts["truncated_files"] and not settings.allow_truncated:  # shards of an earlier run that allowed it
            raise InputError("an input file is cut off. To use the part that is there, pass --allow_truncated")

        logger.info("Joining %d documents with the knowledge base", counts["documents"])
        content = replace(settings, output_dir=Path(), num_workers=1, overwrite_output_dir=False, drop_top_relations=0)
        inputs = [*files, *settings.knowledge_files]
        joined = stage_folder(work, "joins", inputs, content)
        (index,) = run_shards(write_index, [(settings, shards, wikidata, excluded)], joined, 1, "Joining")
        counts.update(add_up([index], "counts"))

        logger.info("Linking names and aligning facts")
        linked = stage_folder(work, "links", inputs, content)
        shards = link_shards(shards, index, linked, settings, counts)
        counts.update(add_up(shards, "counts"))
        if settings.documents:
            _check_links(settings, counts, shards, index)
        elif settings.labelled and not counts["labelled"]:
            raise InputError(
                "no record is left, as every text stands in a file of --exclude_facts", settings.labelled[0]
            )

        staged = stage_folder(work, "tables", [])
        staged.mkdir(exist_ok=True)
        stats: dict[str, Any] = {name: counts[name] for name in _ALWAYS_COUNTED}
        stats |= {name: count for name, count in sorted(counts.items()) if count}
        stats |= write_tables(shards, index, staged, settings.drop_top_relations)
        stats |= write_types(index, staged) | write_labelled(labelled, staged)
        if counts["facts"] and not stats["aligned_facts"]:
            logger.warning("No fact is aligned: none that was kept has both its head and its tail in one paragraph")
        (staged / store.STATS).write_text(json.dumps(stats, indent=2) + "\n")
        store.write_manifest(staged)
        publish(staged, settings.output_dir)
    return store.open_corpus(settings.output_dir)


def _parse_wikidata(settings: CorpusSettings, documents: Sequence[Path], work: Path) -> list[Path]:
    if settings.wikidata is None:
        return []
    sites = [site for site, _ in add_up(documents, "sites").most_common() if site]
    site = f"{settings.language.replace('-', '_')}wiki" if settings.language else next(iter(sites), "enwiki")
    logger.info("Parsing Wikidata, for the items with a page on %s", site)
    folder = stage_folder(work, "wikidata", [settings.wikidata], site)
    shards = parse_wikidata(settings.wikidata, site, folder, settings.num_workers, settings.allow_truncated)
    if not add_up(shards, "counts")["wikidata_items"]:
        raise InputError(f"no item has a page on {site}; --language names the Wikipedia to use", settings.wikidata)
    return shards


def _check_links(settings: CorpusSettings, counts: Counter[str], shards: Sequence[Path], index: Path) -> None:
    """Refuse a corpus that could teach no knowledge, and point at the names that a glossary's author can mend."""
    source = settings.documents[0]
    if not counts["documents_kept"]:
        reasons = [f"{name}: {count}" for name, count in counts.items() if count and name.startswith("dropped_")]
        raise InputError(f"no document has any text ({', '.join(reasons) or 'there are none'})", source)
    if not counts["entities"]:
        raise InputError("these documents are not wiki pages, so they need a glossary: pass --entities", source)
    hints = [
        f"{what}: {', '.join(repr(words) for words, _ in examples.most_common(5))}"
        for note, what in (
            ("ambiguous", "Names that fit several entities are skipped"),
            ("other_case", "Words in another case than the glossary's are skipped unless you add them as aliases"),
        )
        if counts["unlinked_documents"] and (examples := add_up(shards, note))
    ]
    all_unlinked = counts["unlinked_documents"] == counts["documents_kept"]
    if all_unlinked and not settings.name_linking:
        raise InputError("the documents have no links, and --no_name_linking forbids finding any", source)
    if all_unlinked and not counts["links_in_unlinked_documents"]:
        entities = Index(index)
        names = ", ".join(repr(entities.names[row]) for row in range(min(3, entities.size)))
        cause = (
            f"the glossary matches nothing: none of its {entities.size} entries (such as {names}) is named in the "
            f"{counts['documents_kept']} documents. A name must occur as whole words; add the forms in use as aliases"
        )
        raise InputError(". ".join([cause, *hints]), settings.entities[0] if settings.entities else settings.wikidata)
    if not counts["links_resolved"] + counts["links_in_unlinked_documents"]:
        if not counts["links_by_name"] or (counts["links"] and not counts["wiki_pages"]):
            cause = (
                f"none of the {counts['links']} links names a page of the documents or an entity of the knowledge base"
            )
            raise InputError(cause, source)
        logger.warning(
            "None of the %d links resolves, so all mentions were found by name. (WikiExtractor needs --links.)",
            counts["links"],
        )
    for hint in hints:
        logger.warning("%s", hint)
