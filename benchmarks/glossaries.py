"""The scores of docs/own-knowledge.md. Each finished run is kept in the output folder, so the same command resumes."""

import argparse
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from glossary_data import DOMAINS, Row, random_sentences
from scores import command

from modeling_unter.corpus.arrow_files import rows_of
from modeling_unter.corpus.linking.glossary_names import glossary_matcher
from modeling_unter.corpus.store import MANIFEST, Corpus, open_corpus

Entity = tuple[int, int, int, str]  # a record's number, start, end, label
Result = Iterator[tuple[str, dict[str, float]]]
SETS = ("matching", "by_name", "tuned_shipped", "tuned_glossary", "tuned_control")


def entities(records: Iterable[Row]) -> set[Entity]:
    return {(n, s["start"], s["end"], s["label"]) for n, record in enumerate(records) for s in record["spans"]}


def name(records: list[Row], entity: Entity) -> str:
    return str(records[entity[0]]["text"][entity[1] : entity[2]].lower())


class Bench:
    def __init__(self, args: argparse.Namespace, domain: str) -> None:
        self.args, self.domain, self.folder = args, DOMAINS[domain], args.output_dir / domain
        self.folder.mkdir(parents=True, exist_ok=True)
        self.test = list(self.domain.labelled(args.data, "test"))

    def file(self, stem: str, records: Iterable[Row]) -> Path:
        path = self.folder / f"{stem}.jsonl"
        if not path.exists():
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    @cached_property
    def corpus(self) -> Corpus:
        if not (self.folder / "corpus" / MANIFEST).exists():
            files = [f"--{flag}={self.file(flag, rows)}" for flag, rows in self.domain.files(self.args.data).items()]
            command("corpus", *files, "--output_dir", self.folder / "corpus")
        return open_corpus(self.folder / "corpus")

    @cached_property
    def spellings(self) -> list[list[str]]:
        names = [[own] for own in self.corpus.entities["name"].to_pylist()]
        for entity, alias in rows_of(self.corpus.aliases):
            names[entity].append(alias)
        return names

    def scores(self, found: set[Entity], train: list[Row]) -> dict[str, float]:
        """An unseen mention is spelt like no name of the glossary and no mention of `train`, in any case."""
        known = {own.lower() for names in self.spellings for own in names} | {name(train, e) for e in entities(train)}
        true = entities(self.test)
        new, new_found = ({e for e in part if name(self.test, e) not in known} for part in (true, found))
        return {
            "f1": 2 * len(found & true) / (len(found) + len(true)),
            "unseen_recall": len(new_found & new) / len(new),
            "unseen_f1": 2 * len(new_found & new) / (len(new_found) + len(new)),
        }

    def predicted(self, model: str | Path, *flags: str) -> set[Entity]:
        test = self.file("test", ({"text": record["text"]} for record in self.test))
        lines = command("predict", "--model_name_or_path", model, "--input_file", test, *flags)
        return entities(map(json.loads, lines.splitlines()))

    def encoder(self, knowledge: str, seed: int) -> Path:
        folder = self.folder / f"{Path(self.args.encoder).name}-{knowledge}-{seed}"
        flags = ("--model_name_or_path", self.args.encoder, "--knowledge", knowledge, "--seed", seed)
        command("pretrain", "--recipe", "glossary", "--corpus", self.corpus.path, *flags, "--output_dir", folder)
        return folder

    def matching(self) -> Result:
        """The linker of `unter corpus`, and the same without the names that are mostly wrong in the dev file."""
        texts = self.corpus.entities["text"].to_pylist()
        index: Any = SimpleNamespace(size=len(texts), texts=texts, spellings=self.spellings.__getitem__)
        matcher = glossary_matcher(index)
        types = {entity: own for entity, source, own in rows_of(self.corpus.types) if source == "glossary"}

        def matches(records: list[Row]) -> set[Entity]:
            found = ((n, m) for n, record in enumerate(records) for m in matcher.find(record["text"], [], Counter()))
            return {(n, m.start, m.end, types[m.entity]) for n, m in found if types[m.entity] in self.domain.types}

        dev, margins = list(self.domain.labelled(self.args.data, "dev")), Counter[str]()
        true, found = entities(dev), matches(self.test)
        for match in matches(dev):
            margins[name(dev, match)] += 3 if match in true else -1  # a match pays if right one time in four
        yield "every name", self.scores(found, [])
        yield "tuned", self.scores({match for match in found if margins[name(self.test, match)] >= 0}, [])

    def by_name(self) -> Result:
        labels = ("--labels", *self.domain.types)
        yield "shipped", self.scores(self.predicted(self.args.encoder, *labels), [])
        for seed in self.args.pretraining_seeds:
            yield f"glossary, seed {seed}", self.scores(self.predicted(self.encoder("both", seed), *labels), [])

    def tuned(self, encoder: str | Path) -> Result:
        """The seed draws the 100 sentences too."""
        for seed in self.args.seeds:
            train = random_sentences(self.domain.labelled(self.args.data, "train"), 100, seed)
            model = self.folder / f"tuned-{Path(encoder).name}-{seed}"
            files = ("--train_file", self.file(f"train-{seed}", train), "--output_dir", model)
            flags = ("--seed", seed, "--save_strategy", "no", *["--bf16"] * self.args.bf16)
            command("finetune", "--task", "ner", "--model_name_or_path", encoder, *files, *flags)
            yield f"seed {seed}", self.scores(self.predicted(model), train)

    def tuned_shipped(self) -> Result:
        return self.tuned(self.args.encoder)

    def tuned_glossary(self) -> Result:
        return self.tuned(self.encoder("both", self.args.pretraining_seeds[0]))

    def tuned_control(self) -> Result:
        return self.tuned(self.encoder("none", self.args.pretraining_seeds[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=SETS)
    parser.add_argument("--encoder", default="unter-small")
    parser.add_argument("--domains", nargs="+", choices=DOMAINS, default=list(DOMAINS))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--output_dir", type=Path, default=Path("runs/glossaries"))
    parser.add_argument("--pretraining_seeds", nargs="+", type=int, default=[42], help="the first is fine-tuned")
    parser.add_argument("--seeds", nargs="+", type=int, default=[42, 43, 44], help="of fine-tuning")
    parser.add_argument("--bf16", action="store_true", help="fine-tune in bfloat16; scoring is in float32 either way")
    args = parser.parse_args()
    for domain in args.domains:
        bench = Bench(args, domain)
        for chosen in args.sets:
            for part, scores in getattr(bench, chosen)():
                shown = {measure: round(100 * value, 1) for measure, value in scores.items()}
                print(json.dumps({"domain": domain, "set": chosen, "part": part, **shown}), flush=True)


if __name__ == "__main__":
    main()
