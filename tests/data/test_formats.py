"""Each format's offset convention, on rows written for these tests."""

import json

import pytest

from modeling_unter.errors import InputError

WORDS = ["Ada", "King", "founded", "Acme", "."]
TEXT = " ".join(WORDS)
FOUNDED = [("Ada King", "founded", "Acme")]
ADA, ACME = {"start": 0, "end": 8, "label": "PER"}, {"start": 17, "end": 21, "label": "ORG"}


def region(name, span):
    value = {"start": span["start"], "end": span["end"], "labels": [span["label"]]}
    return {"id": name, "type": "labels", "value": value}


def studio_task(direction="right", key="annotations"):
    link = {"type": "relation", "from_id": "a", "to_id": "b", "direction": direction, "labels": ["founded"]}
    cancelled = {"was_cancelled": True, "result": []}
    return {"data": {"body": TEXT}, key: [cancelled, {"result": [link, region("a", ADA), region("b", ACME)]}]}


RELATION_ROWS = [
    ("records", None, {"text": TEXT, "spans": [ADA, ACME], "relations": [{"head": 0, "tail": 1, "label": "founded"}]}),
    ("opennre", False, {"token": WORDS, "h": {"pos": [0, 2]}, "t": {"pos": [3, 4]}, "relation": "founded"}),
    ("opennre", False, {"text": TEXT, "h": {"pos": [0, 8]}, "t": {"pos": [17, 21]}, "relation": "founded"}),
    (
        "tacred",
        False,
        {"token": WORDS, "subj_start": 0, "subj_end": 1, "obj_start": 3, "obj_end": 3, "relation": "founded"},
    ),
    ("semeval", False, {"sentence": "<e1>Ada King</e1> founded <e2>Acme</e2> .", "relation": "founded"}),
    (
        "dygie",
        True,
        {"sentences": [["Hi", "."], WORDS], "ner": [[], [[2, 3, "PER"]]], "relations": [[], [[2, 3, 5, 5, "founded"]]]},
    ),
    (
        "spert",
        True,
        {
            "tokens": WORDS,
            "entities": [{"type": "ORG", "start": 3, "end": 4}, {"type": "PER", "start": 0, "end": 2}],
            "relations": [{"type": "founded", "head": 1, "tail": 0}],
        },
    ),
    (
        "doccano",
        True,
        {
            "text": TEXT,
            "entities": [
                {"id": 9, "start_offset": 0, "end_offset": 8, "label": "PER"},
                {"id": 0, "start_offset": 17, "end_offset": 21, "label": "ORG"},
            ],
            "relations": [{"from_id": 9, "to_id": 0, "type": "founded"}],
        },
    ),
    (
        "prodigy",
        True,
        {
            "text": TEXT,
            "spans": [ADA],
            "answer": "accept",
            "relations": [{"head": 1, "child": 3, "head_span": ADA, "child_span": ACME, "label": "founded"}],
        },
    ),
    ("labelstudio", True, studio_task()),
    ("labelstudio", True, studio_task(key="completions")),
]


@pytest.mark.parametrize(("name", "lists_all", "row"), RELATION_ROWS)
def test_relation_formats(read, write, name, lists_all, row):
    for source in (write([row]), write(json.dumps([row], indent=2), "a.json"), [row]):
        result = read(source, "relation")
        assert (result.relations, result.texts[-1]) == (FOUNDED, TEXT)
        assert (result.report.format, result.report.lists_all_relations) == (name, lists_all)
        assert read(source, "relation", format=name).records == result.records
    assert read(write(result.records), "relation").records == result.records


@pytest.mark.parametrize(
    "content",
    [
        [{"tokens": WORDS, "ner_tags": ["B-PER", "L-PER", "O", "U-ORG", "O"]}],
        [{"text": TEXT, "label": [[0, 9, "PER"], [16, 21, "ORG"], [17, 21, "ORG"]]}],
        [{"text": TEXT, "entities": [ADA, ACME]}],
        [{"text": TEXT, "ents": [ADA, ACME], "tokens": [{"start": 0, "end": 3}]}],
        [[TEXT, {"entities": [[0, 8, "PER"], [17, 21, "ORG"]]}]],
        [{"classes": ["PER"], "annotations": [[TEXT, {"entities": [[0, 8, "PER"], [17, 21, "ORG"]]}]]}],
        [{"text": TEXT, "ner": [region("a", ADA)["value"], region("b", ACME)["value"]], "annotator": 1}],
        [{"text": "No", "answer": "reject", "spans": []}, {"text": TEXT, "answer": "accept", "spans": [ADA, ACME]}],
        [
            {
                "paragraphs": [
                    {
                        "sentences": [
                            {
                                "tokens": [
                                    {"orth": w, "ner": t}
                                    for w, t in zip(WORDS, ["B-PER", "L-PER", "O", "U-ORG", "-"], strict=True)
                                ]
                            }
                        ]
                    }
                ]
            }
        ],
        f"Text;Start;End;Label\n{TEXT};0;8;PER\n{TEXT};17.0;21.0;ORG\n",
        f"text,entity,type\n{TEXT},Ada King,PER\n{TEXT},Acme,ORG\n",
        f"tokens,ner_tags\n\"{WORDS}\",['B-PER' 'I-PER' 'O' 'B-ORG' 'O']\n",
        f"tokens\ttags\n{TEXT}\tB-PER I-PER O B-ORG O\n",
        f"text,label\n{TEXT},\"[(0, 8, 'PER'), (17, 21, 'ORG')]\"\n",
        "Sentence #,Word,POS,Tag\nSentence: 1,Ada,N,B-PER\n,King,N,I-PER\n,founded,V,O\n,Acme,N,B-ORG\n,.,.,O\n",
    ],
    ids=range(15),
)
def test_entity_formats(read, write, content):
    result = read(write(content), "ner")
    assert (result.texts, result.spans) == ([TEXT], [("Ada King", "PER"), ("Acme", "ORG")])


def test_a_table_of_one_pair_a_row(read, write):
    result = read(write(f"sentence,head_start,head_end,tail,relation\n{TEXT},0,8,Acme,founded\n"), "relation")
    assert (result.relations, result.report.lists_all_relations) == (FOUNDED, False)
    with pytest.raises(InputError, match="line 2: the head 'Ada' occurs 2 times"):
        read(write("text,head,tail,label\nAda met Ada Bo,Ada,Bo,met\n"), "relation")


def test_span_rows_of_one_text_are_gathered_wherever_they_stand(read, write):
    result = read(write("text,start,end,label\nAda left Oslo,0,3,PER\nRain,,,\nAda left Oslo,9,13,LOC\n"), "ner")
    assert (result.texts, result.spans) == (["Ada left Oslo", "Rain"], [("Ada", "PER"), ("Oslo", "LOC")])


def test_open_entity_keeps_rows_without_a_label_and_restores_brackets(read, write):
    sent = "It -LRB- Acme -RRB- grew"
    rows = [
        {"sent": sent, "start": 9, "end": 13, "labels": ["org", "group"]},
        {"sent": sent, "start": 3, "end": 19, "labels": []},
    ]
    result = read(write(json.dumps(rows)), "typing")
    assert result.texts == ["It ( Acme ) grew"] * 2
    assert result.spans == [("Acme", ["org", "group"]), ("( Acme )", [])]


def test_ultrafine_lines_named_json(read, write):
    row = {"left_context_token": [], "mention_span": "Ada King", "right_context_token": WORDS[2:], "y_str": ["a", "b"]}
    result = read(write([row, row], "train.json"), "typing")
    assert (result.texts, result.spans) == ([TEXT] * 2, [("Ada King", ["a", "b"])] * 2)
    with pytest.raises(InputError, match="use --task typing"):
        read([row], "ner")


def test_docred_joins_the_closest_mentions_and_gathers_their_labels(read):
    row = {
        "sents": [["Ada", "was", "born", "."], ["She", "founded", "Acme"]],
        "vertexSet": [
            [{"sent_id": 0, "pos": [0, 1], "type": "PER"}, {"sent_id": 1, "pos": [0, 1], "type": "PER"}],
            [{"sent_id": 1, "pos": [2, 3], "type": "ORG"}],
        ],
        "labels": [{"h": 0, "t": 1, "r": "P1"}, {"h": 0, "t": 1, "r": "P2"}],
    }
    result = read([row], "relation")
    assert result.relations == [("She", ["P1", "P2"], "Acme")]
    assert [span["entity"] for span in result.records[0]["spans"]] == ["0", "0", "1"]


def test_a_dygie_relation_across_sentences_keeps_its_document_whole(read):
    row = {"doc_key": "d", "sentences": [WORDS[:2], WORDS[2:]], "relations": [[[0, 1, 3, 3, "founded"]], []]}
    result = read([row], "relation")
    assert (result.texts, result.relations) == ([TEXT], FOUNDED)


def test_semeval_keeps_the_direction_in_the_label(read, write):
    sentence = '7\t"The <e1>fire</e1> came from a "hot" <e2>spark</e2>."\r\n'
    result = read(write(sentence + "Cause-Effect(e2,e1)\r\nComment: none\r\n\r\n"), "relation")
    assert result.texts == ['The fire came from a "hot" spark.']
    assert result.relations == [("fire", "Cause-Effect(e2,e1)", "spark")]
    assert read(write(sentence * 2), "relation", labelled=False).relations == [("fire", None, "spark")] * 2


def test_label_studio_directions_and_cancelled_tasks(read):
    cancelled = {"data": {"text": "No"}, "annotations": [{"was_cancelled": True, "result": []}]}
    result = read([studio_task("left"), cancelled, studio_task("bi")], "relation")
    backwards = [("Acme", "founded", "Ada King")]
    assert result.relations == backwards + FOUNDED + backwards
    assert (len(result.records), result.counted("tasks skipped")) == (2, 1)


def test_label_studio_offsets_are_checked_against_the_quoted_mention(read):
    def task(start):
        value = {"start": start, "end": start + 4, "text": "Oslo", "labels": ["LOC"]}
        return {"data": {"text": "😀😀 to Oslo now"}, "annotations": [{"result": [{"value": value}]}]}

    assert read([task(6), task(8)], "ner").spans == [("Oslo", "LOC")] * 2
    with pytest.raises(InputError, match="row 1: the span 3-7 holds 'to O', but the file says 'Oslo'"):
        read([task(3)], "ner")


def test_a_tool_is_recognised_after_many_rows_without_annotations(read):
    result = read([{"text": "Rain", "label": []}] * 150 + [{"text": "Oslo", "label": [[0, 4, "LOC"]]}], "ner")
    assert (len(result.records), result.spans) == (151, [("Oslo", "LOC")])


def test_joined_exports_of_two_tools_are_refused(read):
    with pytest.raises(InputError, match="row 2: the row is in the format records, but others are in doccano"):
        read([{"text": "Oslo", "label": [[0, 4, "LOC"]]}, {"text": TEXT, "spans": [ADA]}], "ner")


def test_brat(read, write):
    write("Hi\r\nAda and Bo King founded Acme", "brat/a.txt")
    write("Not yet annotated", "brat/b.txt")
    lines = ["T1\tPER 4 7;15 19\tAda King", "R1\tfounded Arg1:T1 Arg2:T2\t", "T2\tORG 28 32\tAcme", "E1\tFound:T1"]
    lines += ["A1\tSure T1", "N1\tRef T1 Wiki:1\tAda", "*\tAlias T1 T2", "#1\tAnnotatorNotes T1\tnote"]
    path = write("\n".join(lines), "brat/a.ann")
    for source in (path, path.with_suffix(".txt"), path.parent):
        result = read(source, "relation")
        assert result.relations == [("Ada and Bo King", "founded", "Acme")]
        assert (len(result.spans), result.counted("discontinuous"), result.counted("lines skipped")) == (2, 1, 5)
    assert result.counted("no .ann") == 1
    for line, message in (
        ("T3\tORG 20 24\tAcme", "holds 'foun'"),
        ("R2\tx Arg1:T1 Arg2:T9", "T9"),
        ("T3 oops", "not a"),
    ):
        write("\n".join([*lines, line]), "brat/a.ann")
        with pytest.raises(InputError, match=f"a.ann, line 9: .*{message}"):
            read(path.parent, "ner")
