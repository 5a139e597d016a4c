"""Count the evaluation sentences that stand, word for word, in a corpus's paragraphs or pages."""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path

from modeling_unter.corpus.arrow_files import map_table
from modeling_unter.data.loading import iter_records

FILES = ("crossner/ai/test.txt", "crossner/politics/test.txt", "wiki80/dev.txt")
OPENING = 4  # the words by which a sentence is looked up


def words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[a-z0-9]+", text.lower()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    args = parser.parse_args()
    sentences = {name: [words(record["text"]) for record in iter_records(args.data / name)] for name in FILES}
    by_opening, found = defaultdict(set), set()
    for sentence in (sentence for own in sentences.values() for sentence in own):
        by_opening[sentence[:OPENING]].add(sentence)
    for table in ("paragraphs", "entities"):
        for batch in map_table(args.corpus / f"{table}.arrow").to_batches():
            for text in map(words, filter(None, batch["text"].to_pylist())):
                for start in range(len(text)):
                    alike = by_opening.get(text[start : start + OPENING], ())
                    found.update(sentence for sentence in alike if text[start : start + len(sentence)] == sentence)
    for name, own in sentences.items():
        print(json.dumps({"file": name, "sentences": len(own), "in the corpus": sum(s in found for s in own)}))


if __name__ == "__main__":
    main()
