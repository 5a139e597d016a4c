"""What a run learns from: its samplers of training and of held-out text, with a check that there is knowledge in it."""

import copy
import logging
from dataclasses import dataclass, replace

from ..corpus.store import Corpus
from ..errors import InputError
from ..model.configuration import UnterConfig
from ..model.tokenization import UnterTokenizer
from .batches import Sampler
from .glossary.completion import completed_table
from .glossary.sampler import GlossarySampler
from .rows import RowSampler
from .sentence_table import sentence_table
from .sentences import SentenceSampler
from .settings import PretrainingSettings
from .token_cache import tokenize_corpus

logger = logging.getLogger(__name__)


@dataclass
class Supply:
    train: Sampler
    held_out: Sampler | None
    counts: dict[str, int]  # what was left out or cut, by reason
    label_sets: dict[str, list[str]]  # the names that the entity heads learn


def open_supply(
    corpus: Corpus, tokenizer: UnterTokenizer, config: UnterConfig, settings: PretrainingSettings
) -> Supply:
    if settings.knowledge == "none":  # the control is given the very batches of the run that it is compared with
        config = copy.deepcopy(config)
        config.knowledge, config.entity_heads = "both", settings.entity_heads
    # Held-out batches are the same at every measurement. Half of them hold facts, as facts are rare.
    plain = replace(settings, seed=0, fact_share=0.5, relation_balance=0.0, argument_mask_probability=0.0)
    supply = (_sentences if settings.sentences else _stream)(corpus, tokenizer, config, settings, plain)
    for reason, count in supply.counts.items():
        logger.info("%s: %s", reason.capitalize(), f"{count:,}")
    return supply


def _sentences(
    corpus: Corpus,
    tokenizer: UnterTokenizer,
    config: UnterConfig,
    settings: PretrainingSettings,
    plain: PretrainingSettings,
) -> Supply:
    options = {name: getattr(settings, name) for name in ("name_links", "descriptions", "cache_dir")}
    sampler = GlossarySampler if settings.glossary else SentenceSampler
    table = completed_table(corpus, tokenizer, settings) if settings.glossary else sentence_table(corpus, **options)
    train = sampler(corpus, table, tokenizer, config, settings)
    held_out = sampler(corpus, table, tokenizer, config, plain, held_out=True)
    if not train.pools.pools:
        raise InputError("holds no sentence with a mention to train on with these settings", settings.corpus)
    label_sets = {
        f"{name}: {'types' if kind == 'span' else 'relations'}": sorted(table.labels[label][1] for label in labels)
        for number, (_, kind, name) in enumerate(table.sets)
        if config.entity_heads and (labels := train.quiz.members.get(number))
    }
    if config.entity_heads and not any(not pool.of_pairs and pool.label_set is not None for pool in train.pools.pools):
        logger.warning("%s has no types, so the encoder will not learn to label mentions by name.", settings.corpus)
    logger.info("Training on %s sentences; %s are held out.", *(f"{s.pools.sentences:,}" for s in (train, held_out)))
    return Supply(train, held_out if held_out.pools.pools else None, table.counts, label_sets)


def _stream(
    corpus: Corpus,
    tokenizer: UnterTokenizer,
    config: UnterConfig,
    settings: PretrainingSettings,
    plain: PretrainingSettings,
) -> Supply:
    """Refuses a run that would quietly be MLM alone."""
    if len(corpus.labelled):
        logger.warning(
            "The %d labelled records of %s are used only with --sentences.", len(corpus.labelled), corpus.path
        )
    if not len(corpus.paragraphs):
        raise InputError("holds no documents, so it needs --sentences", settings.corpus)
    options = {name: getattr(settings, name) for name in ("page_length", "name_links", "descriptions", "cache_dir")}
    tokens = tokenize_corpus(corpus, tokenizer, **options)
    train = tokens.train
    if not len(train.tokens):
        raise InputError("holds no text to train on with these settings", settings.corpus)
    offered = {"pages": any(len(tokens.pages[entity]) for entity in train.links[:, 2]), "facts": len(train.facts) > 0}
    wanted = [kind for kind in offered if settings.knowledge in ("both", kind)]
    if absent := [kind for kind in wanted if not offered[kind]]:
        cause = f"offers no {' and no '.join(absent)}" + ("" if settings.name_links else " without --name_links")
        if absent == wanted:
            raise InputError(f"{cause}, so there is nothing to inject. Its stats.json says why.", settings.corpus)
        logger.warning("%s %s; that loss will be 0.", settings.corpus, cause)
    logger.info(
        "Training on %s tokens with %s links and %s facts; %s tokens are held out.",
        *(f"{len(part):,}" for part in (train.tokens, train.links, train.facts, tokens.held_out.tokens)),
    )
    held_out = RowSampler(tokens, tokens.held_out, tokenizer, config, plain) if len(tokens.held_out.tokens) else None
    return Supply(RowSampler(tokens, train, tokenizer, config, settings), held_out, tokens.counts, {})
