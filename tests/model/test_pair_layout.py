import random
from itertools import permutations

import torch
from transformers import pipeline

from modeling_unter import UnterConfig, UnterDataCollator, UnterForSpanClassification, UnterTokenizer, encode_examples
from modeling_unter.model.pair_layout import LAYOUT_SIZE, UNTYPED, Neighbours, layout_features
from tests.support import record, unter, write_records

# "sales were $1 , $2 in 2010 , 2011 and costs were $3"
ENTITIES = [(0, 0, "item"), (2, 2, "sum"), (4, 4, "sum"), (6, 6, "year"), (8, 8, "year"), (10, 10, "item")]
ENTITIES += [(12, 12, "sum")]


def parts(code):
    """The entities between, the other lists of the head's and of the tail's type there, and how the lists match."""
    return code // 54, code // 18 % 3, code // 6 % 3, code % 6


def test_lists_of_one_length_are_matched_by_place():
    near = Neighbours(ENTITIES)
    assert [parts(near.code(*pair))[3] for pair in ((1, 3), (2, 4), (1, 4), (2, 3))] == [4, 4, 5, 5]
    assert [parts(near.code(*pair))[3] for pair in ((0, 5), (1, 0), (0, 1), (1, 2))] == [0, 1, 2, 3]


def test_a_rival_between_counts_and_a_member_of_the_same_list_does_not():
    near = Neighbours(ENTITIES)
    assert parts(near.code(0, 2))[:3] == (1, 0, 0)
    assert parts(near.code(0, 6))[:3] == (4, 1, 1)
    assert parts(near.code(6, 3))[:3] == (2, 0, 0)


def test_any_spans_get_one_value_of_each_feature_whatever_their_order():
    rng = random.Random(0)
    for _ in range(50):
        spans = {(start, start + rng.randrange(4)) for start in rng.choices(range(60), k=8)}
        entities = [(*span, rng.choice(["a", "b", None])) for span in spans]
        pairs, last = list(permutations(range(len(entities)), 2)), len(entities) - 1
        codes = [Neighbours(entities).code(*pair) for pair in pairs]
        assert codes == [Neighbours(entities[::-1]).code(last - head, last - tail) for head, tail in pairs]
        assert [code == UNTYPED for code in codes] == [None in (entities[h][2], entities[t][2]) for h, t in pairs]
        tokens = torch.tensor([[*entities[head][:2], *entities[tail][:2]] for head, tail in pairs])
        features = layout_features(tokens, torch.tensor(codes))
        assert features.shape[1] == LAYOUT_SIZE
        assert (features > 0).sum(1).tolist() == [2 if code == UNTYPED else 4 for code in codes]


def test_only_a_stored_extractor_without_the_field_lacks_the_layout(backbone, tmp_path):
    config = UnterConfig.from_pretrained(backbone(), id2relation=["left"])
    config.save_pretrained(tmp_path)
    assert UnterConfig.from_pretrained(tmp_path).pair_layout
    assert not UnterConfig.from_dict({k: v for k, v in config.to_dict().items() if k != "pair_layout"}).pair_layout


def respectively(rng, count):
    people = rng.sample(["Ada", "Bo", "Mozart", "Kafka", "Joyce", "Dante"], count)
    cities = rng.sample(["Oslo", "Paris", "Lyon", "Rome", "Bonn", "Dublin"], count)
    text = f"{'then ' * rng.randrange(5)}{', '.join(people)} left {', '.join(cities)}."
    mentions = [(name, "person") for name in people] + [(name, "city") for name in cities]
    return record(text, *mentions, relations=[(index, count + index, "left") for index in range(count)])


def test_a_relation_model_gets_the_same_layout_in_the_pipeline_as_under_trainer(backbone):
    options = {"task": "relation", "id2label": ["no_relation", "left"], "input_types": ["person", "city"]}
    model, gold = UnterForSpanClassification.from_pretrained(backbone(), **options), respectively(random.Random(0), 3)
    torch.nn.init.normal_(model.classifier.weight[:, -LAYOUT_SIZE:].data, std=0.1)
    tokenizer = UnterTokenizer.from_pretrained(backbone())
    batch = UnterDataCollator(tokenizer)(encode_examples([gold], model, tokenizer))
    found = pipeline("relation-extraction", model=model, tokenizer=tokenizer, device="cpu")(gold, threshold=0)
    scores = torch.tensor([relation["score"] for relation in found["relations"]])
    torch.testing.assert_close(scores, model(**batch).logits.softmax(-1)[0, :3, 1])
    del batch["pair_codes"]
    assert not torch.allclose(scores, model(**batch).logits.softmax(-1)[0, :3, 1], atol=1e-3)


def test_a_model_pairs_off_longer_lists_than_it_trained_on_in_the_pipeline_as_under_trainer(backbone, tmp_path):
    rng = random.Random(0)
    file = write_records(tmp_path / "train.jsonl", [respectively(rng, 2 + index % 2) for index in range(200)])
    flags = {"task": "extraction", "model_name_or_path": backbone(), "train_file": file, "use_cpu": True}
    unter("finetune", **flags, max_steps=80, learning_rate=3e-3, output_dir=tmp_path / "model").json()
    extract, gold = pipeline("relation-extraction", model=str(tmp_path / "model")), respectively(rng, 4)
    assert [(r["head"], r["tail"]) for r in extract(gold["text"])["relations"]] == [(0, 4), (1, 5), (2, 6), (3, 7)]
    batch = UnterDataCollator(extract.tokenizer)(encode_examples([gold], extract.model, extract.tokenizer))
    assert sorted(extract.model(**batch).relations[0].tolist()) == batch["relation_labels"][0].tolist()
