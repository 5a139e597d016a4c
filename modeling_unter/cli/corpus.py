"""`unter corpus`: build a pre-training corpus from documents and a knowledge base."""

import argparse
import os
from pathlib import Path

from ..corpus.assembly import MANY_RELATIONS, PAPER_TOP_RELATIONS
from ..corpus.build import build_corpus
from ..corpus.settings import CorpusSettings
from ..corpus.summary import summarize

MAX_DEFAULT_WORKERS = 8  # one process reading a compressed dump cannot feed more


def main(argv: list[str]) -> None:
    parser = _parser()
    settings = CorpusSettings(**vars(parser.parse_args(argv)))
    if not settings.documents and not settings.labelled:
        parser.error("--documents is required, unless you pass --labelled")
    if settings.skip_bad_rows and not settings.labelled:
        parser.error("--skip_bad_rows applies to --labelled files alone")
    if settings.num_workers < 1:
        parser.error("--num_workers must be at least 1")
    if (settings.drop_top_relations or 0) < 0:
        parser.error("--drop_top_relations must not be negative")
    corpus = build_corpus(settings)
    print(summarize(corpus.stats))
    print(f"Saved to {corpus.path}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="unter corpus",
        description="Build a pre-training corpus from documents and a knowledge base. Files may be compressed. "
        "If a build is stopped, the same command resumes it.",
    )

    def paths(flag: str, help: str, metavar: str = "FILE") -> None:
        parser.add_argument(flag, type=Path, nargs="+", action="extend", default=[], metavar=metavar, help=help)

    add = parser.add_argument
    paths(
        "--documents",
        "files or folders: MediaWiki XML, WikiExtractor output, plain text, or JSON, Parquet or CSV with a `text`",
        metavar="PATH",
    )
    add("--output_dir", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    paths(
        "--entities", "a glossary (name; optional id, aliases, description, type), or Wikidata5M's alias and text files"
    )
    paths("--facts", "head, relation, tail triples; heads and tails are ids or names")
    add("--relations", type=Path, metavar="FILE", help="id and label, for facts whose relations are not words")
    add("--wikidata", type=Path, metavar="FILE", help="a Wikidata JSON dump, for entities, facts and relation labels")
    add("--language", metavar="CODE", help="the Wikipedia whose items --wikidata keeps (default: the dump's, or en)")
    paths("--types", "rows of entity and type; an entity is an id, a page title or a name. Each file is one label set")
    paths("--labelled", "labelled files, in any format that `unter convert` reads")
    add("--skip_bad_rows", action="store_true", help="leave out and report the --labelled rows that are at fault")
    paths(
        "--exclude_facts",
        "evaluation files; facts between their entity pairs, and records with their texts, are dropped",
    )
    add(
        "--drop_top_relations",
        type=int,
        metavar="N",
        help=f"drop the N most often aligned relations (default: {PAPER_TOP_RELATIONS}, as in the paper, "
        f"or 0 if fewer than {MANY_RELATIONS} are aligned)",
    )
    add("--no_name_linking", dest="name_linking", action="store_false", help="keep only the documents' own links")
    add("--no_descriptions", dest="descriptions", action="store_false", help="do not use descriptions as documents")
    add("--allow_truncated", action="store_true", help="use what is there of a dump or document file that is cut off")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    add(
        "--num_workers",
        type=int,
        default=min(cores, MAX_DEFAULT_WORKERS),
        metavar="N",
        help="worker processes; the corpus is the same for any number (default: %(default)s)",
    )
    add("--overwrite_output_dir", action="store_true", help="replace a finished corpus, once the new one is whole")
    return parser
