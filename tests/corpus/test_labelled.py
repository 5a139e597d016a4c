import json

import pytest

from modeling_unter.cli.main import main
from modeling_unter.corpus.store import open_corpus
from modeling_unter.errors import InputError


def record(text, *pairs):
    """Each word is a span whose entity is the word."""
    spans = [{"start": text.index(word), "end": text.index(word) + len(word), "entity": word} for word in text.split()]
    return {"text": text, "spans": spans, "relations": [{"head": h, "tail": t, "label": "near"} for h, t in pairs]}


def wiki80(words, head, tail):
    return {"token": words, "h": {"id": head, "pos": [0, 1]}, "t": {"id": tail, "pos": [1, 2]}, "relation": "near"}


def stored(corpus):
    return [(row["source"], row["all_pairs"], json.loads(row["record"])) for row in corpus.labelled.to_pylist()]


def test_labelled_files_alone_make_a_corpus(write, tmp_path, capsys):
    pair, three = record("Ada Oslo", (0, 1)), record("Ada Oslo Rome", (0, 1))
    files = [
        write("a/train.jsonl", [pair]),
        write("b/train.jsonl", [pair, three]),
        write("wiki.txt", [wiki80(["Ada", "Oslo"], "Q1", "Q2")]),
        write("tags.conll", "Ada B-PER\nleft O\n"),
    ]
    assert (
        main(["corpus", "--labelled", *map(str, files), "--num_workers", "1", "--output_dir", f"{tmp_path}/out"]) == 0
    )
    assert "Labelled: 5 of 5 records; train (1), train-2 (2), wiki (1), tags (1)" in capsys.readouterr().out
    corpus = open_corpus(tmp_path / "out")
    rows = stored(corpus)
    assert rows[:3] == [("train", False, pair), ("train-2", True, pair), ("train-2", True, three)]
    assert rows[3][:2] == ("wiki", False)
    assert rows[4][2]["spans"] == [{"start": 0, "end": 3, "label": "PER"}]
    assert len(corpus.paragraphs) == len(corpus.entities) == len(corpus.types) == 0


def test_evaluation_texts_and_facts_stay_out(build, write):
    records = [record("Ada Oslo Rome", (0, 1), (0, 2)), record("Bo Lima."), record("Cy Kyiv"), record("Di Riga")]
    labelled = write("train.jsonl", records)
    excluded = [
        write("dev.txt", [wiki80(["BO", "lima", "."], "Oslo", "Ada")]),
        write("ner.jsonl", [{"text": "Cy Kyiv"}]),
    ]
    built = build([], labelled=labelled, exclude_facts=excluded)
    assert stored(built.corpus) == [("train", False, record("Ada Oslo Rome", (0, 2))), ("train", True, records[3])]
    assert (built.stats["dropped_relations_excluded"], built.stats["dropped_records_excluded_text"]) == (1, 2)
    assert built.corpus.fingerprint != build([], labelled=labelled).corpus.fingerprint
    with pytest.raises(InputError, match="no record is left"):
        build([], labelled=labelled, exclude_facts=labelled)


def test_a_bad_record_names_its_line(build, write):
    with pytest.raises(InputError, match="a.jsonl, line 2: the span 0-9 lies outside"):
        build([], labelled=write("a.jsonl", [record("Ada"), {"text": "Bo", "spans": [{"start": 0, "end": 9}]}]))


def test_bad_rows_can_be_skipped_and_are_counted(write, tmp_path, capsys):
    file = write("a.jsonl", [record("Ada"), {"text": "Bo", "spans": [{"start": 0, "end": 9}]}])
    assert (
        main(["corpus", f"--labelled={file}", "--skip_bad_rows", "--num_workers=1", f"--output_dir={tmp_path}/out"])
        == 0
    )
    printed = capsys.readouterr()
    assert "Labelled: 1 of 2 records" in printed.out and "1 records: bad row" in printed.out
    assert "a.jsonl, line 2" in printed.err
    assert stored(open_corpus(tmp_path / "out")) == [("a", True, record("Ada"))]
