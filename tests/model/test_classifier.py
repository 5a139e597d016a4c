import datasets
import pytest
import torch
from torch.testing import assert_close
from transformers import Trainer, TrainingArguments

from modeling_unter import UnterDataCollator, UnterForSpanClassification, UnterTokenizer

TEXTS = ["Ada founded Acme.", "Bo left Oslo, then Rome.", "Bank of Norway", "Ada joined Acme."] * 2
SPANS = [[(0, 3), (12, 16)], [(0, 2), (8, 12), (19, 23)], [(0, 14), (8, 14)], [(0, 3), (11, 15)]] * 2
PAIRS = [[(0, 1)], [(0, 1), (0, 2), (2, 1)], [(0, 1), (1, 0)], []] * 2


def encoded(tokenizer, task, multi_label=False):
    batch = tokenizer(TEXTS, spans=SPANS, pairs=PAIRS if task == "relation" else None)
    items = PAIRS if task == "relation" else SPANS
    labels = [[(row % 4 + index) % 3 for index in range(len(found))] for row, found in enumerate(items)]
    if multi_label:
        labels = [[[float(label == 0), float(label < 2), 0.0] for label in row] for row in labels]
    return datasets.Dataset.from_dict({**batch, "labels": labels})


def train(folder, output, task, multi_label, options, **arguments):
    tokenizer = UnterTokenizer.from_pretrained(folder)
    torch.manual_seed(0)
    still = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    model = UnterForSpanClassification.from_pretrained(folder, task=task, num_labels=3, **still, **options)
    args = TrainingArguments(output, save_strategy="no", use_cpu=True, disable_tqdm=True, **arguments)
    trainer = Trainer(
        model, args, data_collator=UnterDataCollator(tokenizer), train_dataset=encoded(tokenizer, task, multi_label)
    )
    trainer.train()
    return trainer


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("head", ["levitated", "cls"])
@pytest.mark.parametrize("task", ["typing", "relation"])
def test_accumulation_gives_the_same_update_under_the_stock_trainer(backbone, tmp_path, task, head, multi_label):
    sgd = {"max_steps": 1, "optim": "sgd", "learning_rate": 1.0, "max_grad_norm": 0}
    whole, parts = (
        train(
            backbone(),
            tmp_path,
            task,
            multi_label,
            {"head": head},
            per_device_train_batch_size=8 // steps,
            gradient_accumulation_steps=steps,
            **sgd,
        ).model
        for steps in (1, 4)
    )
    assert_close(whole.state_dict(), parts.state_dict(), atol=1e-5, rtol=1e-4)
    assert whole.classifier.bias.abs().max() > 1e-3
    assert whole.config.problem_type == f"{'multi' if multi_label else 'single'}_label_classification"


def test_the_stock_trainer_fits_and_predicts(backbone, tmp_path):
    trainer = train(
        backbone(), tmp_path, "relation", False, {}, max_steps=40, learning_rate=5e-3, per_device_eval_batch_size=3
    )
    output = trainer.predict(trainer.train_dataset)
    real = output.label_ids != -100
    assert real.sum() == 12 and (output.predictions.argmax(-1) == output.label_ids)[real].all()


@pytest.mark.parametrize("options", [{"head": "cls"}, {}, {"pool_span_tokens": True}], ids=str)
def test_logits_do_not_depend_on_the_batch(backbone, family, options):
    tokenizer = UnterTokenizer.from_pretrained(backbone(family))
    model = UnterForSpanClassification.from_pretrained(backbone(family), task="relation", num_labels=3, **options)
    logits = model(**tokenizer(TEXTS, spans=SPANS, pairs=PAIRS, padding=True, return_tensors="pt")).logits
    assert logits.shape == (8, 3, 3)
    for row in range(3):
        for index, pair in enumerate(PAIRS[row]):
            alone = model(**tokenizer(TEXTS[row], spans=SPANS[row], pairs=[pair], return_tensors="pt")).logits
            assert_close(alone[0, 0], logits[row, index], atol=2e-5, rtol=1e-4)


def test_the_cls_head_writes_the_markers_into_the_text(backbone):
    tokenizer = UnterTokenizer.from_pretrained(backbone())
    model = UnterForSpanClassification.from_pretrained(backbone(), task="relation", head="cls")
    seen = []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0]))
    model(**tokenizer("Bank of Norway left", spans=[(0, 14), (8, 14)], pairs=[(0, 1)], return_tensors="pt"))
    expected = "[CLS] [unter:fact] bank of [unter:page] norway [/unter:page] [/unter:fact] left [SEP]"
    assert tokenizer.convert_ids_to_tokens(seen[0]) == expected.split()


@pytest.mark.parametrize("head", ["levitated", "cls"])
def test_a_batch_without_spans_has_a_loss_of_zero(backbone, head):
    tokenizer = UnterTokenizer.from_pretrained(backbone())
    model = UnterForSpanClassification.from_pretrained(backbone(), head=head, pool_span_tokens=True)
    loss = model(**UnterDataCollator(tokenizer)([{**tokenizer("Ada", spans=[]), "labels": []}])).loss
    loss.backward()
    assert loss == 0 and not model.classifier.weight.grad.any()


def test_inputs_that_do_not_suit_the_task_are_refused(backbone):
    tokenizer, model = (
        UnterTokenizer.from_pretrained(backbone()),
        UnterForSpanClassification.from_pretrained(backbone()),
    )
    with pytest.raises(ValueError, match="`spans=`"):
        model(**tokenizer("Ada", return_tensors="pt"))
    with pytest.raises(ValueError, match='task="typing"'):
        model(**tokenizer("Ada left", spans=[(0, 3), (4, 8)], pairs=[(0, 1)], return_tensors="pt"))
    with pytest.raises(ValueError, match="do not fit"):
        model(**tokenizer("Ada", spans=[(0, 3)], return_tensors="pt"), labels=torch.tensor([[0, 1]]))


@pytest.mark.parametrize("pooled", [False, True])
def test_crowded_rows_train_on_the_logits_and_gradients_of_evaluation(backbone, pooled):
    still = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, "pool_span_tokens": pooled}
    model = UnterForSpanClassification.from_pretrained(backbone(), task="relation", num_labels=3, **still)
    spans = [[(0, 2), (3, 7), (8, 12), (19, 23)], SPANS[0]]
    pairs = [[(a, b) for a in range(4) for b in range(4) if a != b], [(1, 0)]]
    tokenizer = UnterTokenizer.from_pretrained(backbone())
    batch = tokenizer([TEXTS[1], TEXTS[0]], spans=spans, pairs=pairs, padding=True, return_tensors="pt")
    widths, results = [], []
    model.backbone.embeddings.register_forward_hook(lambda _, __, states: widths.append(states.shape[1]))
    for training in (False, True):
        output = model.train(training)(**batch, labels=torch.arange(24).view(2, 12) % 3)
        results.append((output.logits, *torch.autograd.grad(output.loss, model.get_input_embeddings().weight)))
    assert_close(*results, atol=1e-5, rtol=1e-4)
    assert max(widths[1:]) < widths[0] / 2
