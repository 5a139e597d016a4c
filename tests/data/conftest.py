import json

import pytest

from modeling_unter.data.loading import iter_records
from modeling_unter.data.records import ReadReport


@pytest.fixture
def write(tmp_path):
    """Write bytes, text, or a list of rows as JSON lines, and return the path."""

    def write(content, name="data.txt"):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


class Read:
    """A source's records and report, with spans and relations spelt out by their words."""

    def __init__(self, source, task=None, **options):
        self.report = ReadReport()
        self.records = list(iter_records(source, task, report=self.report, **options))
        self.texts = [record["text"] for record in self.records]
        self.spans, self.relations = [], []
        for record in self.records:
            spans = record.get("spans", [])
            words = [record["text"][span["start"] : span["end"]] for span in spans]
            self.spans += [(word, s.get("label", s.get("labels"))) for word, s in zip(words, spans, strict=True)]
            for item in record.get("relations", []):
                self.relations.append((words[item["head"]], item.get("label", item.get("labels")), words[item["tail"]]))

    def counted(self, words):
        return sum(count for reason, count in self.report.counts.items() if words in reason)


@pytest.fixture(scope="session")
def read():
    return Read
