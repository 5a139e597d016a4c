"""The scores of docs/results.md. Runs and their checkpoints are kept, so the same command resumes."""

import argparse
import gzip
import io
import json
import random
import shlex
from contextlib import redirect_stdout
from itertools import islice
from pathlib import Path

import torch
from accelerate.state import AcceleratorState
from transformers import AutoModelForMaskedLM, AutoTokenizer

from modeling_unter.cli.main import main as unter
from modeling_unter.data.loading import iter_records
from modeling_unter.encoders.shipped import resolve

WORDINGS = {"programlang": "programming language", "politicalparty": "political party"}
MEASURES = ("accuracy", "f1", "strict_f1", "entity_f1", "tagger_f1")


def command(*words):
    AcceleratorState._reset_state(reset_partial_state=True)
    with redirect_stdout(io.StringIO()) as printed:
        if status := unter([str(word) for word in words]):
            raise SystemExit(status)
    return printed.getvalue()


def joined(records):
    """Several records as one text."""
    whole = {"text": "", "spans": [], "relations": []}
    for record in records:
        at, first = len(whole["text"]), len(whole["spans"])
        whole["spans"] += [span | {"start": span["start"] + at, "end": span["end"] + at} for span in record["spans"]]
        whole["relations"] += [r | {"head": r["head"] + first, "tail": r["tail"] + first} for r in record["relations"]]
        whole["text"] += record["text"] + " "
    return whole


def genia(path):
    for row in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
        entities = [{"start": m["start"], "end": m["end"], "type": m["entity_type"]} for m in row["entity_mentions"]]
        yield {"tokens": row["tokens"], "entities": entities, "relations": []}


class Bench:
    def __init__(self, args):
        self.args, self.data, self.encoder = args, args.data, args.encoder
        self.flags, self.split = shlex.split(args.flags), "dev" if args.dev else "test"
        name = [Path(args.encoder).name, str(args.seed), *["dev"] * args.dev, *(f.lstrip("-") for f in self.flags)]
        self.folder = args.output_dir / "-".join(name)
        self.folder.mkdir(parents=True, exist_ok=True)

    def file(self, name, records):
        path = self.folder / f"{name}.jsonl"
        if not path.exists():
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    def tune(self, name, task, train, test, *flags):
        """Returns the model's folder and its scores on `test`."""
        flags = (*flags, "--seed", self.args.seed, *self.flags)
        files = ("--train_file", train, "--test_file", test, "--output_dir", self.folder / name)
        printed = command("finetune", "--task", task, "--model_name_or_path", self.encoder, *files, *flags)
        return self.folder / name, json.loads(printed)["test"]

    def evaluate(self, model, test, *flags):
        return json.loads(command("evaluate", "--model_name_or_path", model, "--test_file", test, *flags))

    def domains(self):
        return (
            (name, *(self.data / "crossner" / name / f"{s}.txt" for s in ("train", self.split)))
            for name in self.args.domains
        )

    def crossner(self, *flags):
        for name, train, test in self.domains():
            yield name, self.tune("-".join([name, *flags[1:]]), "ner", train, test, *flags)[1]

    def crossner_tagger(self):
        return self.crossner("--head", "tagger")

    def crossner_20(self):
        for name, train, test in self.domains():
            yield (
                name,
                self.tune(f"{name}-20", "ner", self.file(f"{name}-20", islice(iter_records(train), 20)), test)[1],
            )

    def crossner_by_name(self):
        for name, train, test in self.domains():
            labels = sorted({span["label"] for record in iter_records(train) for span in record["spans"]})
            worded = [f"{label}={WORDINGS[label]}" if label in WORDINGS else label for label in labels]
            yield name, self.evaluate(self.encoder, test, "--labels", *worded)

    def wiki80(self):
        """Its dev file serves as the test. What is tuned on is 1,500 rows of the 10% file that the 1% file lacks."""
        train, more, test = (self.data / f"wiki80/{name}.txt" for name in ("train_0.01", "train_0.1", "dev"))
        if self.args.dev:
            trained_on, test = set(train.read_text().splitlines()), self.folder / "wiki80-tuning.txt"
            rows = [row for row in more.read_text().splitlines() if row not in trained_on]
            random.Random(0).shuffle(rows)
            test.write_text("\n".join(rows[:1500]) + "\n")
        yield test.stem, self.tune("wiki80", "relation", train, test)[1]

    def masked_words(self):
        """One token in seven of English PUD is masked, and the best guess must be that very token."""
        folder = resolve(self.encoder)
        tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForMaskedLM.from_pretrained(folder)
        hits = []
        for record in islice(iter_records(next((self.data / "uner").glob("*.iob2"))), 200):
            ids = tokenizer(record["text"], return_tensors="pt")["input_ids"]
            places = torch.arange(1 + len(hits) % 7, ids.shape[1] - 1, 7)
            with torch.no_grad():
                logits = model(ids.index_fill(1, places, tokenizer.mask_token_id)).logits
            hits += (logits[0, places].argmax(-1) == ids[0, places]).tolist()
        yield f"{len(hits)} tokens", {"accuracy": sum(hits) / len(hits)}

    def fire_files(self):
        train = self.file("fire-400", islice(iter_records(self.data / "fire/train.json.gz"), 400))
        return train, self.data / f"fire/{self.split}.json.gz"

    def fire_ner(self):
        yield "entities", self.tune("fire-ner", "ner", *self.fire_files())[1]

    def tune_relations(self):
        return self.tune("fire-relation", "relation", *self.fire_files())

    def fire_relations(self):
        yield "on gold spans", self.tune_relations()[1]

    def fire_untyped(self):
        records = iter_records(self.fire_files()[1])
        bare = (r | {"spans": [{"start": s["start"], "end": s["end"]} for s in r["spans"]]} for r in records)
        yield "on gold spans without types", self.evaluate(self.tune_relations()[0], self.file("fire-untyped", bare))

    def fire_apart(self):
        tagger, entities = self.tune("fire-tagger", "ner", *self.fire_files(), "--head", "tagger")
        yield "tagger", entities
        relations, on_gold = self.tune_relations()
        yield "relations on gold spans", on_gold
        yield "end to end", self.evaluate(relations, self.fire_files()[1], "--ner_model", tagger)

    def fire_joint(self):
        model, scores = self.tune("fire-extraction", "extraction", *self.fire_files())
        yield "end to end", scores
        records = list(iter_records(self.fire_files()[1]))
        texts = (joined(records[start : start + 10]) for start in range(0, len(records), 10))
        yield "ten sentences a text", self.evaluate(model, self.file("fire-joined", texts))

    def genia(self, *flags):
        if self.args.dev:
            raise SystemExit("GENIA's dev file is what is trained on, so --dev cannot score it.")
        train, test = (
            self.file(f"genia-{split}", genia(self.data / f"genia/{split}.jsonl.gz")) for split in ("dev", "test")
        )
        model, scores = self.tune("-".join(["genia", *flags[1:]]), "ner", train, test, *flags)
        yield "all", scores
        if not flags:
            predicted = map(
                json.loads, command("predict", "--model_name_or_path", model, "--input_file", test).splitlines()
            )
            hits = []
            for guess, gold in zip(predicted, iter_records(test, "ner"), strict=True):
                found, true = ({(s["start"], s["end"], s["label"]) for s in r["spans"]} for r in (guess, gold))
                hits += [
                    a in found for a in true if any(b[0] <= a[0] and a[1] <= b[1] and a[:2] != b[:2] for b in true)
                ]
            yield f"{len(hits)} mentions inside another", {"accuracy": sum(hits) / len(hits)}

    def genia_tagger(self):
        return self.genia("--head", "tagger")


SETS = [
    name
    for name in vars(Bench)
    if name.startswith(("crossner", "wiki80", "fire_", "genia", "masked")) and name != "fire_files"
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoder")
    parser.add_argument("sets", nargs="+", choices=SETS)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--output_dir", type=Path, default=Path("runs/scores"))
    parser.add_argument("--domains", nargs="+", default=["ai", "politics"], help="of CrossNER")
    parser.add_argument("--seed", type=int, default=42)
    parser.add_argument("--dev", action="store_true", help="score the dev files, on which settings are chosen")
    parser.add_argument("--flags", default="", help="more for `unter finetune`, as in --flags='--learning_rate 3e-4'")
    args = parser.parse_args()
    for name in args.sets:
        for part, scores in getattr(Bench(args), name)():
            shown = {measure: round(100 * scores[measure], 1) for measure in MEASURES if measure in scores}
            run = {"encoder": args.encoder, "flags": args.flags, "dev": args.dev, "set": name, "part": part}
            print(json.dumps(run | shown), flush=True)


if __name__ == "__main__":
    main()
