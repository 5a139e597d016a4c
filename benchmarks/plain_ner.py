"""The baseline for NER scores: plain Transformers token classification on a two-column file, scored by seqeval.

It takes the learning rate, epochs, batch, warm-up and weight decay that `unter finetune` takes by default.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from seqeval.metrics import f1_score
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    Trainer,
    TrainingArguments,
    set_seed,
)

from modeling_unter.finetuning.settings import TRAINER_DEFAULTS, default_epochs, default_learning_rate


def sentences(path: Path) -> list[list[list[str]]]:
    return [[line.split("\t") for line in block.splitlines()] for block in path.read_text().strip().split("\n\n")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train_file", type=Path)
    parser.add_argument("test_file", type=Path)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--seed", type=int, default=42)
    args = parser.parse_args()
    train, test = sentences(args.train_file), sentences(args.test_file)
    tags = sorted({tag for sentence in train + test for _, tag in sentence})
    set_seed(args.seed)
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    model = AutoModelForTokenClassification.from_pretrained(args.model, num_labels=len(tags))

    def encode(sentence: list[list[str]]) -> dict[str, Any]:
        row = tokenizer([word for word, _ in sentence], is_split_into_words=True)
        words = row.word_ids()
        firsts = [word if word != before else None for before, word in zip([None, *words], words, strict=False)]
        return {**row, "labels": [-100 if word is None else tags.index(sentence[word][1]) for word in firsts]}

    shared = {name: TRAINER_DEFAULTS[name] for name in ("per_device_train_batch_size", "warmup_steps", "weight_decay")}
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            learning_rate=default_learning_rate(model.config.hidden_size, model.config.num_hidden_layers),
            num_train_epochs=default_epochs(len(train), shared["per_device_train_batch_size"]),
            save_strategy="no",
            seed=args.seed,
            **shared,
        )
        trainer = Trainer(model, arguments, DataCollatorForTokenClassification(tokenizer), [*map(encode, train)])
        trainer.train()
        output = trainer.predict([*map(encode, test)])
    true, guessed = (
        [[tags[index] for index in row[labels != -100]] for row, labels in zip(rows, output.label_ids, strict=True)]
        for rows in (output.label_ids, output.predictions.argmax(-1))
    )
    print(json.dumps({"f1": f1_score(true, guessed)}))


if __name__ == "__main__":
    main()
