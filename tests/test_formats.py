"""What users have stored must open in every later release."""

import json
from pathlib import Path

import pytest

from modeling_unter.corpus import store
from modeling_unter.model import configuration
from tests.fixtures.generate import observe, observe_corpus, observe_heads, observe_types
from tests.support import unter

FIXTURES = Path(__file__).parent / "fixtures"
CHECKPOINTS = range(1, configuration.FORMAT_VERSION + 1)


def read(version, name):
    return json.loads((FIXTURES / f"format-{version}" / name).read_text())


def test_a_corpus_of_format_1_opens_with_the_newer_parts_empty():
    expected, corpus = read(1, "expected.json")["exact"], store.open_corpus(FIXTURES / "format-1/corpus")
    tables = [corpus.paragraphs.drop_columns(["anchor_start", "anchor_end"]), corpus.entities, corpus.relations]
    assert [len(table) for table in tables] == expected["sizes"]
    assert [table.slice(0, 1).to_pylist() for table in tables] == expected["rows"]
    assert corpus.fingerprint == read(1, "corpus/corpus.json")["fingerprint"]
    assert corpus.paragraphs.schema == store.PARAGRAPHS
    assert corpus.paragraphs["anchor_start"].to_pylist() == [[]] * len(corpus.paragraphs)
    assert (corpus.types, corpus.labelled) == (store.TYPES.empty_table(), store.LABELLED.empty_table())


def test_a_corpus_of_format_2_opens_without_aliases():
    assert store.open_corpus(FIXTURES / "format-2/corpus").aliases == store.ALIASES.empty_table()


@pytest.mark.parametrize("version", range(2, store.FORMAT_VERSION + 1))
def test_stored_corpora_give_what_they_gave(version):
    assert observe_corpus(FIXTURES / f"format-{version}") == read(version, "expected-corpus.json")


@pytest.mark.parametrize("version", CHECKPOINTS)
def test_stored_checkpoints_give_what_they_gave(version):
    expected, found = read(version, "expected.json"), observe(FIXTURES / f"format-{version}")
    assert found["exact"]["labels"] == expected["exact"]["labels"]
    assert found["close"] == pytest.approx(expected["close"], abs=1e-4)


@pytest.mark.parametrize(
    ("version", "kind"), [(1, "with-heads"), *((version, "with-layout") for version in CHECKPOINTS)]
)
def test_stored_checkpoints_that_find_spans_give_what_they_gave(version, kind):
    expected = read(version, f"{kind}/expected.json")
    found = observe_heads(FIXTURES / f"format-{version}" / kind)
    assert found["exact"] == expected["exact"] and found["close"] == pytest.approx(expected["close"], abs=1e-4)


@pytest.mark.parametrize("version", CHECKPOINTS)
def test_stored_relation_models_that_read_types_give_what_they_gave(version):
    found = observe_types(FIXTURES / f"format-{version}/with-types")
    assert found == pytest.approx(read(version, "with-types/expected.json"), abs=1e-4)


@pytest.mark.parametrize("checkpoint", CHECKPOINTS)
@pytest.mark.parametrize("corpus", range(1, store.FORMAT_VERSION + 1))
def test_they_can_be_trained_further(corpus, checkpoint, tmp_path):
    flags = {
        "corpus": FIXTURES / f"format-{corpus}/corpus",
        "model_name_or_path": FIXTURES / f"format-{checkpoint}/with-decoder",
        "cache_dir": tmp_path / "cache",
    }
    assert unter("pretrain", **flags, max_steps=2, output_dir=tmp_path / "out").json()["seen"]["facts"] > 0
