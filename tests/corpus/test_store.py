import json
import multiprocessing
import os
import shutil
import signal
from functools import partial
from pathlib import Path

import pyarrow as pa
import pytest

from modeling_unter.cli.main import main
from modeling_unter.corpus import arrow_files, store
from modeling_unter.corpus.documents import parsing
from modeling_unter.corpus.store import open_corpus
from modeling_unter.errors import InputError


@pytest.fixture
def inputs(dump, write, monkeypatch):
    """Six shards, with more paragraphs than one batch holds."""
    monkeypatch.setattr(parsing, "SMALL_FILE_BYTES", 0)
    monkeypatch.setattr(parsing, "SHARD_CHARACTERS", 10_000)
    pages = {
        f"Town {n}": f"Town {n} lies near [[Town {(n + 1) % 60}]].\n\n" + "It is calm and old.\n\n" * 40
        for n in range(60)
    }
    facts = "".join(f"Town {n}\tnear\tTown {n + 1}\n" for n in range(59))
    return {"documents": dump(pages), "facts": write("facts.tsv", facts)}


def test_output_is_the_same_for_any_workers_and_place(build, inputs, tmp_path):
    one, three = build(**inputs), build(**inputs, num_workers=3)
    files = [{file.name: file.read_bytes() for file in built.corpus.path.iterdir()} for built in (one, three)]
    assert files[0] == files[1]
    assert sorted(files[0]) == sorted([store.MANIFEST, store.STATS, *store.TABLES])
    assert str(tmp_path) not in json.dumps(one.stats)
    assert one.stats["aligned_facts"] == 59
    assert [row["document"] for row in one.rows] == [number for number in range(60) for _ in range(41)]
    assert build(**inputs, name_linking=False).corpus.fingerprint != one.corpus.fingerprint


def test_opening_copies_nothing(build, inputs):
    path = build(**inputs).corpus.path
    before = pa.total_allocated_bytes()
    corpus = open_corpus(path)
    assert pa.total_allocated_bytes() <= before
    assert [len(batch) for batch in corpus.paragraphs.to_batches()] == [
        arrow_files.BATCH_ROWS,
        2460 - arrow_files.BATCH_ROWS,
    ]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_killed_build_is_no_corpus_and_resumes(build, inputs, tmp_path, monkeypatch):
    expected, output = build(**inputs), tmp_path / "out"
    parse, parsed = parsing._parse_shard, []

    def watch(job, folder, fatal="", **settings):
        parsed.append(folder.stem)
        notes = parse(job, folder, **settings)
        if folder.stem == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return notes

    monkeypatch.setattr(parsing, "_parse_shard", partial(watch, fatal="000003"))
    process = multiprocessing.get_context("fork").Process(target=partial(build, **inputs, output_dir=output))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    with pytest.raises(InputError, match="unfinished"):
        open_corpus(output)
    monkeypatch.setattr(parsing, "_parse_shard", watch)
    resumed = build(**inputs, output_dir=output)
    assert parsed == ["000003", "000004", "000005"]
    assert (resumed.corpus.fingerprint, resumed.stats) == (expected.corpus.fingerprint, expected.stats)


def test_shards_of_changed_input_are_not_reused(build, write, tmp_path):
    settings = {"entities": write("g.csv", "name\nAcme\n"), "output_dir": tmp_path / "out"}
    with pytest.raises(InputError, match="matches nothing"):
        build(write("a.txt", "Nothing here."), **settings)
    assert build(write("a.txt", "Acme is here now."), **settings).links() == [("Acme", "Acme")]


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("paragraphs.arrow", lambda data: data[:-100], "damaged .paragraphs.arrow"),
        ("entities.arrow", lambda data: data.replace(b"Paris", b"Parts"), "damaged .entities.arrow"),
        ("types.arrow", None, "damaged .types.arrow: it is missing"),
        ("stats.json", None, "damaged .stats.json: it is missing"),
        ("corpus.json", lambda data: data[:20], "damaged .corpus.json"),
        (
            "corpus.json",
            lambda data: data.replace(b'"format_version": 2', b'"format_version": 99'),
            "version 99.*upgrade",
        ),
        ("corpus.json", None, "not a corpus"),
    ],
)
def test_a_folder_that_cannot_be_read_says_why(tmp_path, name, edit, message):
    file = shutil.copytree(Path(__file__).parents[1] / "fixtures/format-2/corpus", tmp_path / "corpus") / name
    data = file.read_bytes()
    file.unlink()
    if edit:
        file.write_bytes(edit(data))
    with pytest.raises(InputError, match=message):
        open_corpus(file.parent)


def test_the_command_prints_a_summary_and_exits_2_on_a_mistake(inputs, tmp_path, capsys):
    argv = ["corpus", "--documents", str(inputs["documents"]), "--output_dir", str(tmp_path / "out")]
    assert main([*argv, "--facts", "missing.tsv"]) == 2
    assert "missing.tsv: no such file" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    assert main([*argv, "--facts", str(inputs["facts"]), "--num_workers", "1"]) == 0
    summary = capsys.readouterr().out
    assert "Links: 60 of 60 resolved" in summary
    assert "Top relations: near (59)" in summary
