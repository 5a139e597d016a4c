"""Model-written rows in the layout in which Wiki-ET is published."""

import gzip
import io
import pickle

import numpy as np
import pytest

from modeling_unter.data.loading import iter_records
from modeling_unter.errors import InputError
from tests.support import record, unter

TYPES = ["/organization", "/person", "/person/author", "/location"]
ROWS = [
    ("", "Ada", "founded Acme .", ["/person", "/person/author"]),
    ("then Bo joined", "Bank of Norway", ".", ["/organization"]),
    ("Ada left", "Orléans", "", ["/location"]),
    ("", "Ada", "left unk Rome .", ["/person", "/person/author"]),
]
RECORDS = [record(" ".join(row[:3]).strip(), (row[1], row[3])) for row in ROWS]


def save(path, array, pickled=None):
    file = io.BytesIO()
    if pickled is None:
        np.save(file, array)
    else:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        file.write(pickled)
    path.write_bytes(gzip.compress(file.getvalue()))


class Python2(pickle._Pickler):
    """Writes bytes as Python 2 wrote its strings."""

    def save_bytes(self, value):
        self.write(pickle.SHORT_BINSTRING + bytes([len(value)]) + value)
        self.memoize(value)

    dispatch = pickle._Pickler.dispatch | {bytes: save_bytes}


def write_split(folder, split, rows=ROWS, python_2=True):
    spelt = str.encode if python_2 else str
    contexts = np.full((len(rows), 30), "unk", dtype=object)
    for context, (left, _, right, _) in zip(contexts, rows, strict=True):
        context[0 : 2 * len(left.split()) : 2] = left.split()[::-1]
        context[1 : 2 * len(right.split()) : 2] = right.split()
    mentions, pickled = np.array([[*map(spelt, row[1].split())] for row in rows], dtype=object), io.BytesIO()
    Python2(pickled, protocol=2).dump(mentions)
    save(folder / f"{split}_context.npy.gz", contexts.astype(bytes) if python_2 else contexts)
    save(folder / f"{split}_entity.npy.gz", mentions, pickled.getvalue() if python_2 else None)
    save(folder / f"{split}_label.npy.gz", np.array([[name in row[3] for name in TYPES] for row in rows], dtype=float))
    save(folder / f"{split}_fbid.npy.gz", np.arange(len(rows)))
    (folder / "types").write_text("".join(f"{name}\t{column}\n" for column, name in enumerate(TYPES)))
    return folder / f"{split}_context.npy.gz"


@pytest.mark.parametrize("python_2", [True, False])
def test_a_split_reads_by_its_folder_or_by_any_of_its_files(tmp_path, python_2):
    write_split(tmp_path, "train", python_2=python_2)
    write_split(tmp_path, "valid", ROWS[:2], python_2)
    assert list(iter_records(tmp_path, "typing")) == RECORDS
    assert list(iter_records(tmp_path, "typing", split="validation")) == RECORDS[:2]
    assert list(iter_records(tmp_path / "valid_label.npy.gz", "typing")) == RECORDS[:2]
    (tmp_path / "valid_label.npy.gz").unlink()
    first, _ = iter_records(tmp_path / "valid_entity.npy.gz", "typing", labelled=False)
    assert first == record("Ada founded Acme .", ("Ada", None))


def test_it_trains_and_scores_with_the_papers_preset(backbone, tmp_path):
    (data := tmp_path / "data").mkdir()
    write_split(data, "train")
    write_split(data, "test", ROWS[:3])
    flags = {"train_file": data, "test_file": data, "max_steps": 30, "learning_rate": 1e-2, "save_strategy": "no"}
    result = unter("finetune", preset="wikiet", model_name_or_path=backbone(), **flags, output_dir=tmp_path / "model")
    scores = result.json()["test"]
    assert (scores["score_name"], scores["f1"], scores["loose_macro_f1"]) == ("f1", 1, 1)
    assert {name: row["support"] for name, row in scores["per_label"].items()} == dict.fromkeys(TYPES, 1)


def cut(path):
    path.write_bytes(gzip.decompress(path.read_bytes())[:-20])


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("types", lambda path: path.unlink(), "also needs the file types"),
        ("types", lambda path: path.write_text("/person\t0\n/art\t0\n"), "types, line 2: expected a type"),
        ("types", lambda path: path.write_text("/person\t0\n"), "line 1: the labels must be a 0 or a 1"),
        ("train_label.npy.gz", lambda path: save(path, np.ones((2, 4))), "train_label.npy.gz: has 2 rows"),
        ("train_context.npy.gz", cut, "train_context.npy.gz: not a readable .npy file .it is cut off"),
        ("train_entity.npy.gz", cut, "train_entity.npy.gz: not a readable .npy file"),
    ],
)
def test_a_damaged_split_is_refused(tmp_path, name, damage, message):
    file = write_split(tmp_path, "train")
    damage(tmp_path / name)
    with pytest.raises(InputError, match=message):
        list(iter_records(file, "typing"))


def test_a_tagger_is_not_trained_on_it(tmp_path):
    with pytest.raises(InputError, match="use --task typing"):
        list(iter_records(write_split(tmp_path, "train"), "ner"))


def test_a_pickled_call_is_not_made(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "called").touch, ()

    file = write_split(tmp_path, "train")
    save(tmp_path / "train_entity.npy.gz", np.array([Touch()] * len(ROWS)))
    with pytest.raises(InputError, match="line 1: the mention is missing"):
        list(iter_records(file, "typing"))
    assert not (tmp_path / "called").exists()
