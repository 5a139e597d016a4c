"""An export trains under the stock heads that `unter finetune` has no task for. The samples are model-written."""

import torch
import transformers

STORIES = {"Ada founded Acme, then left Oslo.": ("Ada", "Oslo"), "then Bo founded Acme and left Rome.": ("Bo", "Rome")}


def fitted(model_class, folder, batch, answers, predict):
    """The predictions before and after training, which has no dropout and ends at a low loss."""
    torch.manual_seed(0)
    model = model_class.from_pretrained(folder)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    before = predict(model(**batch))
    for _ in range(300):
        if (loss := model(**batch, **answers).loss) < 0.05:
            break
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return before, predict(model(**batch))


def test_question_answering_learns_answers_and_squad_2_s_no_answer(pretrained):
    rows = [
        (question, text, answer)
        for text, (person, city) in STORIES.items()
        for question, answer in (("who founded?", person), ("left where?", city), ("who joined?", ""))
    ]
    questions, texts, wanted = map(list, zip(*rows, strict=True))
    batch = transformers.AutoTokenizer.from_pretrained(pretrained)(questions, texts, padding=True, return_tensors="pt")
    ends = [  # as in SQuAD 2, no answer is the span of [CLS]
        [batch.char_to_token(row, text.index(answer) + offset, 1) if answer else 0 for offset in (0, len(answer) - 1)]
        for row, (_, text, answer) in enumerate(rows)
    ]

    def predict(outputs):
        spans = zip(outputs.start_logits.argmax(-1).tolist(), outputs.end_logits.argmax(-1).tolist(), strict=True)
        return [
            "" if start == end == 0 else texts[row][batch[row].offsets[start][0] : batch[row].offsets[end][1]] or None
            for row, (start, end) in enumerate(spans)
        ]

    answers = dict(zip(("start_positions", "end_positions"), torch.tensor(ends).T, strict=True))
    before, after = fitted(transformers.AutoModelForQuestionAnswering, pretrained, batch, answers, predict)
    assert before != wanted and after == wanted


def test_multiple_choice_learns_which_ending_fits(pretrained):
    choices = ["Oslo", "Rome", "Paris"]
    rows = {"Ada left": 0, "Bo left": 1, "Ada founded Acme , then left": 2, "Bo joined Acme , then left": 1}
    encoded = transformers.AutoTokenizer.from_pretrained(pretrained)(
        [start for start in rows for _ in choices], choices * len(rows), padding=True, return_tensors="pt"
    )
    batch = {name: tensor.view(len(rows), len(choices), -1) for name, tensor in encoded.items()}
    wanted = list(rows.values())

    def predict(outputs):
        return outputs.logits.argmax(-1).tolist()

    answers = {"labels": torch.tensor(wanted)}
    before, after = fitted(transformers.AutoModelForMultipleChoice, pretrained, batch, answers, predict)
    assert before != wanted and after == wanted
