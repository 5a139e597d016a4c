import doctest

import pytest
import torch
from transformers import AutoModelForTokenClassification, Trainer, TrainingArguments, pipeline

import modeling_unter
from modeling_unter import (
    UnterDataCollator,
    UnterForEntityRecognition,
    UnterForExtraction,
    UnterForSpanClassification,
    UnterModel,
    UnterTokenizer,
    compute_metrics,
    encode_examples,
)
from modeling_unter.model.entity_heads import SpanProposer, wording
from modeling_unter.model.markers import text_layout
from modeling_unter.model.reading import Reading
from modeling_unter.pretraining.step import recompute_layers
from tests import world
from tests.support import record, story

TYPES, RELATIONS = ["person", "company", "city"], ["founded", "joined"]


def new(kind, encoder, **options):
    torch.manual_seed(0)
    relations = {"id2relation": RELATIONS} if kind is UnterForExtraction else {}
    return kind.from_pretrained(encoder, id2label=TYPES, **relations, **options), UnterTokenizer.from_pretrained(
        encoder
    )


def test_markers_placed_afterwards_get_the_states_of_one_pass(backbone, family):
    model, tokenizer = UnterModel.from_pretrained(backbone(family)), UnterTokenizer.from_pretrained(backbone(family))
    spans = [[(0, 3), (4, 11), (12, 16), (0, 11), (4, 16), (0, 16)], [(0, 2)], [(0, 4), (5, 9)]]
    batch = tokenizer(
        ["Ada founded Acme, then left Oslo.", "Bo", "Oslo left"], spans=spans, return_tensors="pt", padding=True
    )
    real = batch["span_starts"] >= 0
    expected = model(**batch).span_states[real]
    reading = Reading(
        model.backbone, text_layout(model.backbone.config, batch["input_ids"], batch["attention_mask"], None)
    )
    tokens = torch.stack([batch["span_starts"], batch["span_ends"]], -1)[real]
    features = reading.features(real.nonzero()[:, 0], tokens, model.config.span_marker_ids)
    torch.testing.assert_close(features[:, :64], expected, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(features[5, 64:], reading.states[0, tokens[5, 0] : tokens[5, 1] + 1].mean(0))


def test_the_proposer_scores_runs_of_real_words_whatever_the_padding():
    torch.manual_seed(0)
    proposer, states, words = SpanProposer(8), torch.randn(1, 5, 8), torch.tensor([[1, 2, 4, -1]])
    padded, alone = proposer(states, words, words)[0], proposer(states, words[:, :3], words[:, :3])[0]
    assert padded.isfinite().nonzero().tolist() == [[0, 0], [0, 1], [0, 2], [1, 1], [1, 2], [2, 2]]
    assert torch.allclose(padded[:3, :3], alone) and (alone < 0).all()


@pytest.mark.parametrize("kind", [UnterForEntityRecognition, UnterForExtraction])
def test_accumulation_gives_the_gradient_of_the_whole_batch(kind, backbone):
    model, tokenizer = new(kind, backbone())
    rows, collate = (
        encode_examples([*story()[:7], record("filler", relations=[])], model, tokenizer),
        UnterDataCollator(tokenizer),
    )
    items, gradients = (collate(rows)["labels"] != -100).sum(), []
    for size in (8, 1):
        model.zero_grad()
        for start in range(0, 8, size):
            model(**collate(rows[start : start + size]), num_items_in_batch=items).loss.backward()
        gradients.append(torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad]))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)
    assert gradients[0].abs().max() > 0.01


def test_every_weight_gets_a_gradient_in_mixed_precision_and_with_checkpointing(backbone):
    model, tokenizer = new(UnterForExtraction, backbone(), hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    batch, gradients = UnterDataCollator(tokenizer)(encode_examples(story(), model, tokenizer)), []
    for prepare in (lambda _: None, recompute_layers):
        prepare(model.train())
        model.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(**batch).loss
        loss.backward()
        gradients.append([parameter.grad for parameter in model.parameters() if parameter.requires_grad])
    torch.testing.assert_close(*gradients, atol=0.02, rtol=0.05)
    assert all(gradient.any() for gradient in gradients[0])


@pytest.mark.parametrize("kind", [UnterForEntityRecognition, UnterForExtraction])
def test_a_stock_trainer_learns_scores_and_saves_for_the_pipelines(kind, backbone, tmp_path):
    model, tokenizer = new(kind, backbone(), hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    rows = encode_examples(story(), model, tokenizer)
    arguments = TrainingArguments(tmp_path, max_steps=80, learning_rate=5e-3, save_strategy="no", use_cpu=True)
    trainer = Trainer(model, arguments, UnterDataCollator(tokenizer), rows, rows, compute_metrics=compute_metrics)
    assert trainer.evaluate()["eval_f1"] < 0.5
    trainer.train()
    scores = trainer.evaluate()
    assert scores["eval_f1"] == scores.get("eval_strict_f1", 1) == scores.get("eval_entity_f1", 1) == 1
    unseen = record("Ada left Oslo.", ("Ada", "person"), ("Oslo", "fjord"), relations=[(0, 1, "left")])
    scores = trainer.evaluate(encode_examples([story()[0], unseen], model, tokenizer, training=False))
    assert scores["eval_recall"] == (0.5 if kind is UnterForExtraction else 0.75)
    trainer.save_model()
    assert isinstance(AutoModelForTokenClassification.from_pretrained(tmp_path), UnterForEntityRecognition)
    spans = pipeline("entity-recognition", model=str(tmp_path))("Bo joined Acme.")["spans"]
    assert [(span["start"], span["end"], span["label"]) for span in spans] == [(0, 2, "person"), (10, 14, "company")]
    if kind is UnterForExtraction:
        (relation,) = pipeline("relation-extraction", model=str(tmp_path))("Bo joined Acme.")["relations"]
        assert (relation["head"], relation["tail"], relation["label"]) == (0, 1, "joined")


def test_heads_start_from_the_names_of_their_labels_in_any_order(knowing):
    records, tokenizer = world.sentences(list(world.type_of()), 20, seed=4), UnterTokenizer.from_pretrained(knowing)
    for names in (list(world.TYPES), list(world.TYPES)[::-1]):
        classifier = UnterForSpanClassification.from_pretrained(knowing, id2label=names, pool_span_tokens=True)
        batch = UnterDataCollator(tokenizer)(encode_examples(records, classifier, tokenizer))
        assert (classifier(**batch).logits.argmax(-1) == batch["labels"]).float().mean() > 0.9
        finder = UnterForEntityRecognition.from_pretrained(knowing, id2label=names)
        batch = UnterDataCollator(tokenizer)(encode_examples(records, finder, tokenizer))
        assert (finder(**batch).entities[:, :2] == batch["labels"]).all(-1).float().mean() > 0.9
        assert finder.entity_heads is classifier.entity_heads is None


def test_mistakes_in_a_training_script_are_named(backbone):
    model, tokenizer = new(UnterForEntityRecognition, backbone())
    with pytest.raises(ValueError, match="labels that the model was not given: ship"):
        encode_examples([record("Ada", ("Ada", "ship"))], model, tokenizer)
    with pytest.raises(ValueError, match="encode_examples"):
        model(torch.tensor([[2, 9, 3]]), labels=torch.tensor([[-100, 0, -100]]))
    with pytest.raises(ValueError, match="id2relation"):
        UnterForExtraction.from_pretrained(backbone(), id2label=TYPES)


@pytest.mark.parametrize(
    ("label", "words"), [("RecordLabel", "record label"), ("WORK_OF_ART", "work of art"), ("PER", "person"), ("_", "_")]
)
def test_labels_are_read_as_words(label, words):
    assert wording(label) == words


@pytest.mark.parametrize("name", modeling_unter.__all__)
def test_each_public_name_has_an_example_that_runs(name, knowing):
    test = doctest.DocTestParser().get_doctest(
        getattr(modeling_unter, name).__doc__, {"encoder": knowing, name: getattr(modeling_unter, name)}, name, None, 0
    )
    assert test.examples and doctest.DocTestRunner().run(test).failed == 0


def with_chances(model, tokenizer, chances, tagger_logit=0.0):
    """Words whose spans the proposer gives these chances, and a tagger's and markers' logits that say "person"."""
    (row,) = encode_examples([record("Ada founded Acme")], model, tokenizer)
    words = model.read(**UnterDataCollator(tokenizer)([row]))
    proposed = torch.zeros_like(words.proposed)
    for span, chance in chances.items():
        proposed[0, span[0], span[1]] = chance
    model.span_classifier.weight.data.zero_()
    model.span_classifier.bias.data = torch.tensor([0.0, 30, 0, 0])
    logits = torch.zeros(*words.tagger_states.shape[:2], 7).index_fill(2, torch.tensor(1), tagger_logit)
    return words._replace(proposed=proposed.log()), logits


def test_only_doubtful_spans_get_markers(backbone, monkeypatch):
    model, tokenizer = new(UnterForEntityRecognition, backbone())
    marked, real = [], model.span_features
    monkeypatch.setattr(model, "span_features", lambda words, spans: marked.append(sorted(spans)) or real(words, spans))
    for tagger_logit in (30.0, 1.0):
        (found,) = model.find(*with_chances(model, tokenizer, {(0, 0): 0.9, (2, 2): 0.5}, tagger_logit))
        assert found == pytest.approx({(0, 0, 0): 0.9**0.5, (2, 2, 0): 0.5**0.5}, abs=1e-3)
    assert marked == [[(0, 2, 2)], [(0, 0, 0), (0, 2, 2)]]


def test_an_inner_entity_needs_less_and_its_score_does_not_follow_the_threshold(backbone):
    model, tokenizer = new(UnterForEntityRecognition, backbone(), overlaps="nested")
    given = with_chances(model, tokenizer, {(0, 1): 0.16, (0, 0): 0.09, (2, 2): 0.09})
    inner = {(0, 0, 0): 0.3**0.6}
    assert model.find(*given)[0] == pytest.approx(inner | {(0, 1, 0): 0.4})
    assert model.find(*given, threshold=0.45)[0] == pytest.approx(inner)
    assert model.find(*given, threshold=0.01)[0] == pytest.approx(inner | {(0, 1, 0): 0.4, (2, 2, 0): 0.3})
    assert model.find(*given, flat=True)[0] == pytest.approx({(0, 1, 0): 0.4})
    model.config.inner_power = 1.0
    assert model.find(*given)[0] == pytest.approx({(0, 1, 0): 0.4})
