import bz2
import gzip

import pytest

from modeling_unter.errors import InputError

SENTENCES = [
    [("Ada", "B-PER"), ("King", "I-PER"), ("#", "O"), ('"', "O"), ("O", "O")],
    [("#", "O"), ("#Oslo", "B-LOC"), ("text", "O")],
]
TEXTS = ['Ada King # " O', "# #Oslo text"]
SPANS = [("Ada King", "PER"), ("#Oslo", "LOC")]


def column_file(line="{word}\t{tag}", before="", between="\n\n"):
    return between.join(
        before + "\n".join(line.format(n=n, word=word, tag=tag) for n, (word, tag) in enumerate(sentence, 1))
        for sentence in SENTENCES
    )


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(
    "content",
    [
        column_file(),
        column_file("{word}   {tag} "),
        column_file("{n}\t{word}\t{tag}\t-\t-", before="# sent_id = 1\n# text = a b\n"),
        column_file("{tag}\t{word}"),
        column_file("{word} NNP B-NP {tag}", before="-DOCSTART- -X- -X- O\n\n# id = O\n"),
        column_file("{word} {tag}", before="# newdoc\n# a longer comment\n"),
        column_file().replace('"', '""""'),
        column_file('"{word}"\t"{tag}"').replace('"""', '""""'),
        column_file("{word};{tag}", between="\n;\n").replace('"', '""""'),
        column_file(between="\n \t\n\n"),
        "Word\tTag\n" + column_file(),
        column_file().replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(column_file().encode("utf-8-sig")),
        bz2.compress(column_file().encode()),
    ],
    ids=range(14),
)
def test_layouts(read, write, content, labelled):
    result = read(write(content), "ner", labelled=labelled)
    assert (result.texts, result.spans, result.report.counts) == (TEXTS, SPANS, {})


def test_the_first_of_several_tag_columns_is_read_and_the_user_told(read, write, caplog):
    path = write("Bank B-ORG O\nof I-ORG O\nNorway I-ORG B-LOC\n")
    assert read(path, "ner").spans == [("Bank of Norway", "ORG")]
    assert "tag columns 2, 3 (see --tag_column)" in caplog.text
    assert read(path, "ner", tag_column="3").spans == [("Norway", "LOC")]
    with pytest.raises(InputError, match="from 1 to 3"):
        read(path, "ner", tag_column=4)


def test_io_labels_stay_whole(read, write):
    path = write("Ada\tperson-artist/author\nBo\tperson-other\nat\tO\n#\tevent-other\n1\tevent-other\n")
    assert read(path, "ner").spans == [("Ada", "person-artist/author"), ("Bo", "person-other"), ("# 1", "event-other")]


@pytest.mark.parametrize("line", ["\u200b\tO", "\xa0 O", " \tO", "  O", "\tO"])
def test_a_blank_word_shifts_nothing(read, write, line):
    result = read(write(f"Ada\tB-PER\n{line}\nOslo\tB-LOC\n"), "ner")
    assert (len(result.records), result.spans) == (1, [("Ada", "PER"), ("Oslo", "LOC")])


@pytest.mark.parametrize(
    ("line", "message"),
    [("left", "line 2: the line has 1 columns"), ("left 0", "line 2: '0' is not a tag"), ("a b O", "line 2: .* 3 col")],
)
def test_a_broken_line_is_named(read, write, line, message):
    with pytest.raises(InputError, match=message):
        read(write(f"Ada B-PER\n{line}\nOslo B-LOC\n. O\n"), "ner")


@pytest.mark.parametrize(
    "text",
    [
        "Ada left Oslo.\n\n  \nShe came back.",
        "Blood type O\nTake plan B\nVitamin pill B-12",
        "Oslo\ntext\nParis",
        "[1] Ada left.\n{sic} Oslo",
        "1\tAda left Oslo\n2\tBo left Rome",
        "Ada O\n",
        "Oslo,Norway\nRome,Italy",
        "\n\n",
    ],
)
def test_prose_for_prediction_is_one_document_a_line(read, write, text):
    assert read(write(text), "ner", labelled=False).records == [{"text": line} for line in text.splitlines()]
