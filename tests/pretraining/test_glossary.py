import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import pipeline

from modeling_unter import UnterModel, UnterTokenizer
from modeling_unter.encoders.shipped import resolve
from modeling_unter.pretraining.batches import step_batch
from modeling_unter.pretraining.glossary.judging import Judge
from modeling_unter.pretraining.glossary.lookalikes import resemblance
from modeling_unter.pretraining.glossary.sentence import Mention, Sentence
from modeling_unter.pretraining.glossary.survey import Survey
from modeling_unter.pretraining.glossary.swapping import Entry, swapped
from modeling_unter.pretraining.glossary.wording import NameParts, add_abbreviations, find_abbreviations
from tests import world
from tests.pretraining.test_sentences import opened
from tests.support import SAMPLE, story, unter, write_records

KIND, GENERAL = 7, 8
CITIES = [name for name, kind in world.type_of().items() if kind == "city"]


def sentence(text, *names, **fields):
    spans = [(text.index(name), text.index(name) + len(name)) for name in names]
    return Sentence(text, False, [Mention(*span, page, [KIND], KIND) for page, span in enumerate(spans)], **fields)


def texts(own, spans=None):
    return sorted(own.text[span[0] : span[1]] for span in (own.mentions if spans is None else spans))


def test_an_unmatched_name_of_the_glossarys_kind_resembles_the_matched_ones():
    features = np.random.default_rng(0).normal(size=(3000, 8))
    features[:600] += 4
    alike, kinds = resemblance(features, (np.arange(3000) < 300) * 2, 2)
    assert alike[300:600].mean() == pytest.approx(1, abs=0.1) and alike[600:].mean() < 0.15 and set(kinds[:600]) == {2}


def test_unmatched_spans_are_mentions_or_unsure_or_of_another_type_and_ordinary_words_are_dropped(backbone):
    """Each row: a name, whether it matched, its chance, how disease-like its features are, and its label by name."""
    rows = [(f"known{n}", True, 0.9, 1, 0) for n in range(300)] + [(f"other{n}", False, 0.9, 0, 1) for n in range(900)]
    rows += [("filler", True, 0.01, 0, 1)] * 6 + [("new", False, 0.9, 1, 1), ("faint", False, 0.2, 1, 0)]
    sentences = [sentence(name, *[name] * matched) for name, matched, *_ in rows]
    names, _, chances, likeness, by_name = map(np.array, zip(*rows, strict=True))
    features = 4 * likeness[:, None] + np.random.default_rng(0).normal(size=(len(rows), 16)) / 4
    places = (np.arange(len(rows)), np.zeros(len(rows), int), np.char.str_len(names))
    judge = Judge(sentences, Survey(*places, chances, np.ones(len(rows)), np.eye(2)[by_name], features), [7, 8], 1)
    assert judge.drop_ordinary_words(UnterTokenizer.from_pretrained(backbone())) == {"filler": 6}
    assert judge.add_mentions() == {"new": 1}
    other, filler, new, faint = sentences[300], *sentences[-3:]
    assert (other.mentions[0].labels, other.mentions[0].kind, other.others) == ([GENERAL], None, [(0, 6)])
    assert (filler.mentions, filler.others, new.mentions[0].kind) == ([], [(0, 6)], KIND)
    assert (faint.mentions, faint.unsure, faint.others) == ([], [(0, 5)], [])


def test_a_mention_grows_over_words_that_many_names_have_and_keeps_its_facts():
    parts = NameParts([(f"{first} gout type", KIND) for first in ("hereditary", "the", "familial") for _ in range(8)])
    own = sentence("the familial hereditary gout type hurts hereditary men", "gout", "men", pairs=[(24, 51, [3])])
    assert parts.widen(own) == 2 and texts(own) == ["familial hereditary gout type", "hereditary men"]
    assert (own.row()["pair_head"], own.row()["pair_tail"]) == ([0], [1])


def test_an_abbreviation_in_brackets_is_a_mention_everywhere():
    defining = [sentence("Renal gout (RG) and flu (WHO) hurt.", "Renal gout", "flu"), sentence("gout (Gus)", "gout")]
    meanings, later = find_abbreviations(defining), sentence("RG, not RGB or WHO.")
    assert add_abbreviations(later, meanings) == 1 and later.mentions == [Mention(0, 2, 0, [KIND], KIND)]


def test_a_swap_moves_all_spans_and_drops_the_facts():
    own = sentence("Bo has gout, and Al flu.", "gout", pairs=[(7, 7, [3])], others=[(0, 2), (17, 19)], unsure=[(3, 11)])
    entries = [Entry("Renal Colic", 5, [KIND], KIND), Entry("RC", 5, [KIND], KIND), Entry("Acme", 6, [9], 9)]
    made = sorted(swapped([own], entries, 2, np.random.default_rng(0)), key=lambda new: new.text)
    assert [new.text for new in made] == ["Bo has RC, and Al flu.", "Bo has renal colic, and Al flu."]
    for new, name in zip(made, ("RC", "renal colic"), strict=True):
        assert (texts(new), texts(new, new.others), texts(new, new.unsure)) == ([name], ["Al", "Bo"], [f"has {name}"])
        assert new.mentions[0].page == 5 and not new.pairs


@pytest.fixture(scope="module")
def flags(knowing, tmp_path_factory):
    """The world's cities, of which the glossary has half, under a type that the encoder never saw."""
    folder = tmp_path_factory.mktemp("glossary")
    sources = world.write_sources(folder)
    with sources["entities"].open("w", newline="") as file:
        rows = [(name, "Ada" * (name == CITIES[0]), "filler", "filler") for name in CITIES[:4]]
        csv.writer(file).writerows([("name", "aliases", "description", "type"), *rows])
    labelled = write_records(folder / "story.jsonl", story()[:4])
    assert unter("corpus", **sources, labelled=labelled, num_workers=1, output_dir=folder / "corpus").status == 0
    return {
        "recipe": "glossary",
        "corpus": folder / "corpus",
        "model_name_or_path": knowing,
        "cache_dir": folder / "cache",
        "max_seq_length": 48,
        "low_rank": 8,
        "max_steps": 10,
        "learning_rate": 5e-3,
        "auto_bf16": False,
        "use_cpu": True,
        "eval_steps": 10,
        "max_eval_samples": 16,
    }


def test_unter_small_learns_a_new_type_beyond_the_glossarys_names_and_keeps_the_old_ones(tmp_path):
    """The names and the sentences are model-written."""
    names = [f"{start}{end}" for start in ("Kel", "Vor", "Tam", "Zul", "Bri") for end in ("vax", "dor", "nit", "mek")]
    uses = ("We drained {} and replaced its seal.", "{} leaks at high pressure.", "Switch {} off before cleaning.")
    others = ("Marie Curie moved to Paris.", "Siemens hired Anna Berg in Oslo.", "The hall was cleaned on Monday.")
    documents = [{"text": text} for name in names for text in (*(use.format(name) for use in uses), *others)]
    files = {
        "documents": write_records(tmp_path / "documents.jsonl", documents),
        "entities": write_records(tmp_path / "g.jsonl", [{"name": name, "type": "asset"} for name in names[:14]]),
    }
    assert unter("corpus", **files, num_workers=1, output_dir=tmp_path / "corpus").status == 0
    flags = {"corpus": tmp_path / "corpus", "cache_dir": tmp_path / "cache", "max_eval_samples": 0, "auto_bf16": False}
    result = unter(
        "pretrain", recipe="glossary", **flags, max_steps=16, global_batch_size=16, output_dir=tmp_path / "o"
    )
    if result.refused("could not be downloaded"):
        pytest.skip("the backbone of unter-small cannot be downloaded")
    text, folders = "Niels Bohr said that Quorvin leaks.", (Path(resolve("unter-small")), tmp_path / "o")
    finders = [pipeline("entity-recognition", model=str(folder)) for folder in folders]

    def found(find, label):
        return [text[span["start"] : span["end"]] for span in find(text, labels=[label])["spans"]]

    assert [found(find, "asset") for find in finders] == [[], ["Quorvin"]]
    assert found(finders[1], "scientist") == ["Niels Bohr"]
    heads = [load_file(folder / "heads.safetensors") for folder in folders]
    assert all(torch.equal(weight, heads[1][name]) for name, weight in heads[0].items())


def test_an_alias_that_no_document_has_is_taught_and_the_control_sees_the_same_rows(flags):
    (_, _, supply), (model, _, control) = opened(flags), opened(flags, knowledge="none")
    rows = supply.train.table.sentences.to_pylist()
    assert any("Ada" in row["text"] for row in rows if row["source"] == 0)
    assert Counter(row["source"] for row in rows)[1] == 4
    ours, theirs = (step_batch(own.train, 3).micro_batches[0] for own in (supply, control))
    assert ours.input_ids.equal(theirs.input_ids) and theirs.targets.entities is None and model.entity_heads is not None


def test_keep_weight_holds_the_states(flags, knowing, tmp_path):
    batch = UnterTokenizer.from_pretrained(knowing)("then Rome joined Oslo.", return_tensors="pt")
    states = [UnterModel.from_pretrained(knowing)(**batch).last_hidden_state]
    for weight in (1e-6, 10):
        changes = {"knowledge": "none", "keep_weight": weight, "mlm_weight": 1}
        unter("pretrain", **flags | changes, output_dir=tmp_path / str(weight)).json()
        states.append(UnterModel.from_pretrained(tmp_path / str(weight))(**batch).last_hidden_state)
    assert (states[2] - states[0]).norm() < (states[1] - states[0]).norm() / 3


def test_what_the_route_cannot_use_is_refused(flags, backbone, tmp_path):
    stock = flags | {"model_name_or_path": backbone(), "output_dir": tmp_path / "out"}
    assert unter("pretrain", **stock).refused("no entity heads", "unter-small")
    assert unter("pretrain", **stock, keep_weight=0).refused("no entity heads", "unter-small")
    files = {
        "documents": SAMPLE / "documents.jsonl",
        "entities": write_records(tmp_path / "g.jsonl", [{"name": "Paris"}]),
    }
    assert unter("corpus", **files, num_workers=1, output_dir=tmp_path / "corpus").status == 0
    untyped = flags | {"corpus": tmp_path / "corpus"}
    assert unter("pretrain", **untyped, output_dir=tmp_path / "out").refused("`type` column")
