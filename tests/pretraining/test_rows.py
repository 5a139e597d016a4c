import tracemalloc
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modeling_unter import UnterForPretraining, UnterTokenizer
from modeling_unter.corpus.store import open_corpus
from modeling_unter.model.offsets import TokenOffsets
from modeling_unter.model.targets import IGNORE
from modeling_unter.pretraining import streams, token_cache
from modeling_unter.pretraining.batches import step_batch
from modeling_unter.pretraining.rows import RowSampler, shuffled_index
from modeling_unter.pretraining.settings import PretrainingSettings
from modeling_unter.text.documents import Document
from modeling_unter.text.passages import sentence_borders
from tests.support import SAMPLE


@pytest.fixture
def sampler(sample_corpus, backbone, pretrain_flags):
    def make(family="bert", **options):
        chosen = PretrainingSettings("", "", **{"max_seq_length": 64} | options)
        tokenizer = UnterTokenizer.from_pretrained(backbone(family))
        config = UnterForPretraining.from_pretrained(backbone(family), pair_aware=chosen.pair_aware).config
        reading = {name: getattr(chosen, name) for name in ("page_length", "name_links", "descriptions")}
        tokens = token_cache.tokenize_corpus(
            open_corpus(sample_corpus), tokenizer, **reading, cache_dir=pretrain_flags["cache_dir"]
        )
        return RowSampler(tokens, tokens.train, tokenizer, config, chosen), tokenizer

    return make


def rows(sampler, count):
    return [sampler.row(number, sampler.settings.max_seq_length, Counter()) for number in range(count)]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 300), st.integers(0, 2**62))
def test_the_shuffle_is_a_permutation(count, key):
    assert sorted(shuffled_index(index, count, key) for index in range(count)) == list(range(count))


def test_spans_pages_and_facts_are_those_of_the_knowledge_base(sampler, family):
    made, tokenizer = sampler(family, mlm_probability=0, fact_share=0.5, max_seq_length=96)

    def words(ids):
        return tokenizer.decode(list(ids)).lower().replace(" ", "")

    known = {line.lower().replace(" ", "") for line in (SAMPLE / "facts.csv").read_text().splitlines()}
    glossary = (SAMPLE / "glossary.csv").read_text().lower().replace(" ", "").splitlines()
    found = rows(made, 30)
    for row in found:
        for page in row.pages:
            mention = words(row.input_ids[page.span[0] : page.span[1] + 1])
            assert any(mention in line.split(",")[:2] and words(page.tokens) in line for line in glossary)
        for fact in row.facts:
            head, tail = (words(row.input_ids[first : last + 1]) for first, last in (fact.head, fact.tail))
            assert tail == words(fact.tail_tokens)
            assert any(
                line.endswith(f",{words(fact.relation_tokens)},{tail}") and line.split(",")[0] in head for line in known
            )
    assert all(row.facts for row in found[1::2]) and sum(len(row.pages) for row in found) > 20


def test_masking_is_fifteen_percent_split_80_10_10_and_fresh_each_time(sampler):
    made, tokenizer = sampler()
    found = rows(made, 600)
    ids, labels = (np.concatenate([getattr(row, name) for row in found]) for name in ("input_ids", "labels"))
    chosen = labels != IGNORE
    text = chosen | ~np.isin(ids, tokenizer.all_special_ids)
    assert chosen.sum() / text.sum() == pytest.approx(0.15, abs=0.005)
    assert (ids[chosen] == tokenizer.mask_token_id).mean() == pytest.approx(0.8, abs=0.02)
    assert (ids[chosen] == labels[chosen]).mean() == pytest.approx(0.1, abs=0.02)
    assert not set(ids[chosen]) & (tokenizer._reserved_ids() - {tokenizer.mask_token_id})
    assert not set(labels[chosen]) & tokenizer._reserved_ids()
    assert len({row.input_ids.tobytes() for row in found}) > 590


def test_an_epoch_covers_the_stream(sampler):
    made, _ = sampler()
    size = len(made.stream.tokens)
    starts = [made._window_start(number, 30) for number in range((size - 15) // 30 + 2)]
    assert {token for start in starts for token in range(start, start + 30)} >= set(range(size))
    assert starts != sorted(starts)


@pytest.mark.parametrize("pair_aware", [False, True])
def test_text_and_markers_fill_the_rows(sampler, pair_aware):
    made, _ = sampler(pair_aware=pair_aware, max_seq_length=32, short_seq_length=16, max_steps=20)
    batches = [step_batch(made, step) for step in range(20)]
    assert [batch.micro_batches[0].input_ids.shape for batch in batches] == [(8, 16)] * 18 + [(8, 32)] * 2
    tally = sum((batch.tally for batch in batches), Counter())
    assert tally["padding"] < 0.02 * tally["slots"] and tally["pages"] and tally["pages_passed_over"]


def test_a_fact_sentence_holds_its_fact_and_is_the_controls_text_too(sampler):
    options = {"fact_share": 1, "fact_sentences": True, "mlm_probability": 0}
    made, tokenizer = sampler(**options)
    found = rows(made, 20)
    made.config.knowledge = "none"
    for row, control in zip(found, rows(made, 20), strict=True):
        text = tokenizer.decode(row.input_ids[1:-1])
        (fact,) = row.facts
        assert text.endswith(".") and text.count(".") == 1 and tokenizer.sep_token not in text
        assert row.pages and {page.span for page in row.pages} <= {fact.head, fact.tail}
        assert np.array_equal(control.input_ids, row.input_ids) and not control.facts and not control.pages


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Ada left. Then J. R. Bo left in 1.5 days! Why?", 3),
        ("It is big . Ada saw e.g. this.", 2),
        ("在北京。在北京。", 2),
    ],
)
def test_sentences_end_at_stops_but_not_at_initials(text, sentences):
    offsets = TokenOffsets(text, [(index, index + 1) for index in range(len(text))])
    assert len(sentence_borders(Document(text, [0] * len(text), offsets))) == sentences + 1


def test_memory_for_batches_does_not_grow_with_the_corpus(sampler, tmp_path):
    made, tokenizer = sampler()
    peaks = []
    for copies in (1000, 10_000):
        np.tile(made.stream.tokens, copies).tofile(tmp_path / str(copies))
        tracemalloc.start()
        stream = replace(made.stream, tokens=streams.mapped(tmp_path / str(copies), np.int32))
        step_batch(RowSampler(made.corpus, stream, tokenizer, made.config, made.settings), 0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_arguments_are_masked_whole(sampler):
    made, tokenizer = sampler(fact_share=1, argument_mask_probability=1)
    for row in rows(made, 5):
        assert {
            token
            for fact in row.facts
            for first, last in (fact.head, fact.tail)
            for token in row.input_ids[first : last + 1]
        } == {tokenizer.mask_token_id}


def test_held_out_documents_are_apart_and_the_cache_is_reused(sampler, monkeypatch):
    made, tokenizer = sampler()
    train, held_out = (
        set(tokenizer.decode(list(s.tokens)).split(" [SEP] ")) for s in (made.stream, made.corpus.held_out)
    )
    assert (len(train), len(held_out), train & held_out) == (56, 2, set())
    monkeypatch.delattr(token_cache, "write_streams")
    assert np.array_equal(sampler()[0].stream.tokens, made.stream.tokens)


def test_the_learning_rate_warms_up_and_decays():
    chosen = PretrainingSettings("", "", max_steps=20, learning_rate=1.0)
    assert [chosen.learning_rate_at(step) for step in (0, 1, 2, 11, 19)] == [0.5, 1, 1, 0.5, 1 / 18]
    assert replace(chosen, warmup_steps=4).learning_rate_at(0) == 0.25


@pytest.mark.parametrize(("options", "others"), [({"in_batch_softmax": True}, 0), ({"sampled_softmax": 5}, 5)])
def test_a_narrowed_softmax_holds_the_targets_and_the_negatives_asked_for(sampler, options, others):
    exact, narrowed = (step_batch(sampler(**given)[0], 0).micro_batches[0].targets for given in ({}, options))
    assert narrowed.candidates[narrowed.labels].tolist() == exact.labels.tolist()
    assert len(narrowed.candidates) == len(exact.labels.unique()) + others
    assert narrowed.log_weights.count_nonzero() == others
