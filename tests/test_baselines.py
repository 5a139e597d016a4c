import gzip
from collections import Counter

import pytest
import torch

from benchmarks.baselines.command import main, make_parser
from benchmarks.baselines.knowledge import ARMS, Knowledge
from benchmarks.baselines.transe import train_transe
from modeling_unter import UnterForSpanClassification
from modeling_unter.text.documents import encode_documents
from tests import world
from tests.support import argv, record, unter, write_records


@pytest.fixture(scope="module")
def flags(backbone, tmp_path_factory):
    data, types = tmp_path_factory.mktemp("data"), world.type_of()
    names = list(types)
    for folder in ("wiki80", "fewnerd", "wikipedia"):
        (data / folder).mkdir()
    facts = "".join(f"{a}\tmet\t{b}\n" for a, b in (names[:2], names[2:4]))
    (data / "wikipedia/facts.tsv.gz").write_bytes(gzip.compress(facts.encode()))
    for name in ("dev.txt", "train_0.1.txt", "train_0.01.txt"):
        write_records(data / "wiki80" / name, [{"h": {"id": names[1]}, "t": {"id": names[0]}}])
    for split, own in (("train", names[:15]), ("test", [*names[15:], "Bo"])):
        rows = [record(f"then {name} left.", (name, types.get(name, "city"))) for name in own]
        write_records(data / f"fewnerd/typing_{split}.json", rows)
    assert unter("corpus", **world.write_sources(data), num_workers=1, output_dir=data / "corpus").status == 0
    steps = {"pretraining_steps": 2, "transe_epochs": 30, "pelt_mentions": 2, "max_steps": 2}
    return {"corpus": data / "corpus", "data": data, "backbone": backbone(), "tasks": "fewnerd", **steps}


def test_one_command_gives_each_arms_row_and_resumes(flags, tmp_path, capsys):
    assert main(argv(**flags, output_dir=tmp_path)) == 0
    table = capsys.readouterr().out
    rows = [line.strip("| ").split(" | ") for line in table.splitlines() if line.startswith("| fewnerd")]
    assert [(row[1], row[-1]) for row in rows] == [
        (arm, "needs none" if arm in ("stock", "UNTER") else "90.0%") for arm in ARMS
    ]
    assert main(argv(**flags, output_dir=tmp_path)) == 0 and table.endswith(capsys.readouterr().out)  # the times too


def test_what_is_looked_up_reaches_the_row_and_the_spans_stay_on_their_words(flags, tmp_path):
    knowledge = Knowledge(make_parser().parse_known_args(argv(**flags, output_dir=tmp_path))[0])
    tokenizer, example = knowledge.tokenizer, record("then Rome joined Oslo.", ("Rome", "x"), ("Oslo", "x"))
    (plain,), entities = encode_documents(tokenizer, [example["text"]]), knowledge.linker.entities(example)
    assert [knowledge.corpus.entities["name"][entity].as_py() for entity in entities] == ["Rome", "Oslo"]
    links = dict(zip(plain.locate(example["spans"]), entities, strict=True))
    arms = [knowledge.arm(name, [example])[0] for name in ("TEK", "PELT")]
    arms[0].equip(UnterForSpanClassification.from_pretrained(flags["backbone"]))
    tek, pelt = (arm.enrich(plain, links, Counter()) for arm in arms)
    pages = " ".join(f"{f'{world.type_of()[name]} ' * 3}[SEP]" for name in ("Rome", "Oslo"))
    assert tokenizer.decode(tek.row(tokenizer, 0, len(tek.ids))["input_ids"]).endswith(f"[SEP] {pages}")
    located = [last for _, last in pelt.locate(example["spans"])]
    assert tokenizer.convert_ids_to_tokens([pelt.ids[last] for last in located]) == ["rome", "oslo"]
    assert sorted(pelt.ids[last + 2] for last in located) == [-2, -1]


def test_transe_puts_entities_of_one_type_together():
    triples = torch.tensor([(entity, 0, 40 + entity % 4) for entity in range(40)])
    vectors = train_transe(triples, 40, 30)["vectors"]
    nearest = (vectors @ vectors.T - 2 * torch.eye(40)).argmax(1)
    assert (nearest % 4).tolist() == [entity % 4 for entity in range(40)]
