import re

import pytest

from tests.support import record, unter, write_records


@pytest.fixture
def page(finetuned, tmp_path):
    def evaluate(task, records):
        flags = {"model_name_or_path": finetuned(task), "test_file": write_records(tmp_path / "test.jsonl", records)}
        assert unter("evaluate", **flags, html=tmp_path / "page.html").json() == unter("evaluate", **flags).json()
        return (tmp_path / "page.html").read_text()

    return evaluate


def rows(page):
    return [re.findall("<t[dh]>(.*?)</t[dh]>", line) for line in page.splitlines() if line.startswith("<tr>")]


def test_each_kind_of_mistake_is_shown_and_counted(page):
    shown = page(
        "extraction",
        [
            record("Ada founded Acme.", ("Ada", "person"), ("Acme", "city"), relations=[(0, 1, "joined")]),
            record("Bo left Rome.", ("Bo", "person"), ("left", "verb"), relations=[(0, 1, "joined")]),
            record("Bo left Oslo.", ("Bo", "person"), ("Oslo", "city"), relations=[]),
        ],
    )
    assert "Entities: 4 right, 1 missed, 1 spurious, 1 mistyped" in shown and "mistake: 2 of 3" in shown
    assert "Relations: 0 right, 1 missed, 0 spurious, 1 mistyped" in shown and "Oslo" not in shown
    assert rows(shown)[:2] == [
        ["True ↓ Predicted →", "city", "company", "person", "verb", "(missed)"],
        ["city", "1", "1", "", "", ""],
    ]
    assert [row for row in rows(shown) if row[0] in ("missed", "spurious", "mistyped")] == [
        ["mistyped", "Acme", "city", "company"],
        ["mistyped", "Ada → Acme", "joined", "founded"],
        ["missed", "left", "verb", ""],
        ["spurious", "Rome", "", "city"],
        ["missed", "Bo → left", "joined", ""],
    ]


@pytest.mark.parametrize("task", ["ner", "typing", "relation", "text"])
def test_a_users_text_stays_text(task, page):
    marked = record("Ada founded <u>Acme.", ("Ada", "<u>"), ("<u>Acme", "<u>"), relations=[(0, 1, "<u>")])
    shown = page(task, [marked | {"id": "<u>", "label": "<u>", "text_pair": "<u>"}])
    assert "<u>" not in shown and "<td>&lt;u&gt;</td>" in shown and "mistake: 1 of 1" in shown


def test_the_page_replaces_only_its_like(page, finetuned, story_file, tmp_path):
    (tmp_path / "mine.html").write_text("<p>")
    flags = {"model_name_or_path": finetuned("ner"), "test_file": story_file}
    assert unter("evaluate", **flags, html=tmp_path / "mine.html").refused("did not write it")
    assert unter("evaluate", **flags, html=story_file).refused("is an input")
    assert [unter("evaluate", **flags, html=tmp_path / "page.html").status for _ in range(2)] == [0, 0]
    ours = (path := tmp_path / "page.html").read_text()
    path.write_text(edited := ours.replace("</h1>", "</h1><p>My notes</p>"))
    assert unter("evaluate", **flags, html=path).refused("changed since") and path.read_text() == edited
    path.write_text(ours.partition("<!-- checksum")[0] + "</body>\n</html>\n")  # as release 0.2.0 wrote it
    assert unter("evaluate", **flags, html=path).status == 0 and path.read_text() == ours
