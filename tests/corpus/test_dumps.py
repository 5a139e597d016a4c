import bz2
import gzip
import html
import json
import re

import pytest

from modeling_unter.corpus.wiki.prose import MAX_PAGE_CHARACTERS
from modeling_unter.errors import InputError

PAGES = {"Paris": "'''Paris''' is the capital of [[France]].", "France": "'''France''' is a country in Europe."}


def claim(tail, rank="normal", snaktype="value"):
    value = {"datavalue": {"value": {"entity-type": "item", "numeric-id": tail}}} if snaktype == "value" else {}
    return {"rank": rank, "mainsnak": {"snaktype": snaktype, **value}}


def item(number, title, site="enwiki", **claims):
    labels, sitelinks = {"en": {"value": title}}, {site: {"title": title}}
    return {"type": "item", "id": f"Q{number}", "labels": labels, "sitelinks": sitelinks, "claims": claims or []}


WIKIDATA = [
    {"type": "property", "id": "P17", "labels": {"en": {"value": "country"}}},
    item(1, "Paris", P17=[claim(2), claim(3, rank="deprecated"), claim(0, snaktype="somevalue")]),
    item(2, "France", P17=[claim(0, snaktype="novalue")]),
    item(3, "Gaul"),
    item(4, "Paris", site="dewiki"),
]
WIKIDATA_DUMP = "[\n" + ",\n".join(map(json.dumps, WIKIDATA)) + "\n]\n"


def test_redirects_are_followed_through_chains_and_loops_end(build, dump):
    chain = {f"Hop {step}": f"-> Hop {step + 1}" for step in range(9)} | {"Hop 9": "#REDIRECT [[paris#History]]"}
    loops = {"Ping": "-> Pong", "Pong": "-> Ping", "Self": "-> Self"}
    built = build(dump({"Tour": "See [[hop 0]], [[Ping]], [[Self]] and [[Lost]].", **chain, **loops, **PAGES}))
    assert built.links(by_name=False) == [("hop 0", "Paris"), ("France", "France")]
    assert built.pages["Paris"] == "Paris is the capital of France."
    counted = ("documents", "links", "dropped_links_unresolved", "dropped_redirects_in_a_loop")
    assert [built.stats[name] for name in counted] == [3, 5, 3, 3]


def test_namespaces_come_from_the_header(build, dump):
    header = (
        '<siteinfo><namespaces><namespace key="0" /><namespace key="14">Kategorie</namespace></namespaces></siteinfo>'
    )
    pages = {
        "A": "Es gibt [[Portal: Spiel|ein Spiel]].[[Kategorie:B]]",
        "Portal: Spiel": "Ein Spiel.",
        "Kategorie:B": "B.",
    }
    built = build(dump(pages, header))
    assert [row["text"] for row in built.rows] == ["Es gibt ein Spiel.", "Ein Spiel."]
    assert built.links(by_name=False) == [("ein Spiel", "Portal: Spiel")]


def test_oversized_and_disambiguation_pages_are_counted_but_not_kept(build, dump):
    extra = {"Big": "a" * (MAX_PAGE_CHARACTERS + 1), "Mercury": "Mercury is a name.{{disambiguation}}"}
    stats = build(dump(PAGES | extra)).stats
    assert (stats["documents"], stats["documents_kept"]) == (4, 2)
    assert stats["dropped_documents_oversized"] == stats["dropped_documents_disambiguation"] == 1


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda xml: xml.replace("Europe", "Eu & rope"), "line 6: malformed XML.*'France'"),
        (lambda xml: xml[: xml.index("Europe")], "line 6: the dump is cut off.*--allow_truncated"),
        (lambda xml: '<!DOCTYPE a [<!ENTITY b "c">]>\n' + xml, "line 1: .*entities are never expanded"),
        (lambda xml: "<?xml version='1.0'?>\n<html></html>", "not a MediaWiki dump"),
        (lambda xml: xml.replace("Europe", "Européen").encode("cp1252"), "line 6: byte 0xe9 is not valid UTF-8"),
        (lambda xml: bz2.compress(xml.encode())[:-20], "cut off"),
    ],
)
@pytest.mark.parametrize("num_workers", [1, 2])
def test_a_bad_dump_is_an_error_naming_the_place(build, dump, write, edit, message, num_workers):
    with pytest.raises(InputError, match="bad.xml.*" + message):
        build(write("bad.xml", edit(dump(PAGES).read_text())), num_workers=num_workers)


def test_a_multistream_dump_cut_in_its_last_stream_can_be_used(build, dump, write):
    first, last = dump(PAGES | {"Lyon": "Lyon is a city."}).read_bytes().split(b"<page><title>Lyon")
    streams = bz2.compress(first) + bz2.compress(b"<page><title>Lyon" + last)
    assert build(write("whole.bz2", streams)).stats["documents"] == 3
    stats = build(write("cut.bz2", streams[:-60]), allow_truncated=True).stats
    assert (stats["documents"], stats["truncated_files"]) == (2, 1)


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("escaped", [False, True])
def test_wikiextractor_output_old_and_new(build, write, as_json, escaped):
    text = (
        'A & B: <a href="AT%26amp%3BT">AT&T</a> () runs <a href="bus%23Types">bus</a>es, <a href="wikt%3Arun">fast</a>.'
    )
    text = html.escape(text, quote=False) if escaped else text
    if as_json:
        content = [{"id": "1", "url": "?curid=1", "title": "Firm", "text": f"Firm\n\n{text}\n"}]
    else:
        content = f'<doc id="1" url="?curid=1" title="Firm">\nFirm\n\n{text}\n</doc>\n'
    entities = write("entities.jsonl", [{"id": "Q1", "name": "AT&T", "titles": ["AT&T"]}, {"id": "Q2", "name": "Bus"}])
    built = build(write("wiki_00", content), entities=entities)
    assert [row["text"] for row in built.rows] == ["A & B: AT&T runs buses, fast."]
    assert built.links() == [("AT&T", "Q1"), ("buses", "Q2")]
    assert (built.stats["links"], built.stats["dropped_links_not_to_an_article"]) == (3, 1)


def test_an_unclosed_doc_is_an_error(build, write):
    with pytest.raises(InputError, match="line 4: the file is cut off.*'B'"):
        build(write("wiki_00", '<doc id="1" title="A">\nText.\n</doc>\n<doc id="2" title="B">\nMore'))


@pytest.mark.parametrize("content", [WIKIDATA_DUMP, WIKIDATA, json.dumps(WIKIDATA, indent=1)])
def test_wikidata_gives_entities_facts_and_labels(build, dump, write, content):
    built = build(dump(PAGES), wikidata=write("wikidata.json", content))
    assert built.ids == ["Q1", "Q2", "Q3"]
    assert built.facts() == [("Q1", "country", "Q2")]
    assert built.pages["Q2"] == "France is a country in Europe."
    counted = ("facts", "dropped_claims_deprecated", "dropped_claims_without_value", "dropped_items_without_page")
    assert [built.stats[name] for name in counted] == [1, 1, 2, 1]


def test_wikidata_follows_the_dumps_wiki(build, dump, write):
    german, wikidata = dump(PAGES, "<siteinfo><dbname>dewiki</dbname></siteinfo>"), write("all.json", WIKIDATA_DUMP)
    assert build(german, wikidata=wikidata).ids == ["Q4", "France"]
    with pytest.raises(InputError, match="no item has a page on frwiki"):
        build(german, wikidata=wikidata, language="fr")


def test_wikidata_cut_or_malformed(build, dump, write):
    cut = write("cut.json.gz", gzip.compress(WIKIDATA_DUMP[:-30].encode()))
    with pytest.raises(InputError, match="line 6: the dump is cut off.*--allow_truncated"):
        build(dump(PAGES), wikidata=cut)
    assert build(dump(PAGES), wikidata=cut, allow_truncated=True).facts() == [("Q1", "country", "Q2")]
    with pytest.raises(InputError, match="line 4: not valid JSON"):
        build(dump(PAGES), wikidata=write("bad.json", WIKIDATA_DUMP.replace('"Q2"', "Q2")), allow_truncated=True)


def test_wikidata5m_files_resolve_titles_through_aliases(build, dump, write):
    aliases = write("wikidata5m_entity.txt", "Q1\tcity of light\tparis\nQ2\tFRANCE\nQ3\tC#\tTwin\nQ4\tTwin\n")
    texts = write("wikidata5m_text.txt", 'Q2\t"France" is a state.\nQ3\tC# is a language.\n')
    built = build(
        dump(PAGES | {"Notes": "On [[C]] and a [[twin]]."}),
        entities=[aliases, texts],
        facts=write("triplets.txt", "Q1\tP17\tQ2\n"),
        relations=write("relations.txt", "P17\tcountry\tsovereign state\n"),
    )
    assert built.links(by_name=False) == [("France", "Q2")]
    assert built.facts() == [("Q1", "country", "Q2")]
    assert (built.pages["Q1"], built.pages["Q2"]) == ("Paris is the capital of France.", '"France" is a state.')


def test_wikidata5m_names_come_from_pages_links_texts_or_the_typical_alias(build, dump, write):
    aliases = (
        "Q1\tcity of light\tparis\nQ2\thexagone\tfrance\nQ3\tthe tiger city\toslo\n"
        "Q4\tlady a\tada king\tAda King\tking, ada\tada king (writer)\n"
    )
    files = [write("wikidata5m_entity.txt", aliases), write("wikidata5m_text.txt", "Q3\tOslo is a city.\n")]
    built = build(dump({"Paris": PAGES["Paris"]}), entities=files)
    assert built.corpus.entities["name"].to_pylist() == ["Paris", "France", "Oslo", "Ada King"]


def test_wikidata_names_for_all_languages_are_read(build, dump, write):
    item = {
        "id": "Q1",
        "type": "item",
        "labels": {"en": {"value": "Paris"}, "mul": {"value": "Lutetia"}},
        "aliases": {"mul": [{"value": "Paname"}]},
        "sitelinks": {"enwiki": {"title": "Paris"}},
    }
    built = build(dump({"Paris": "[[Paris]] was Lutetia and is Paname."}), wikidata=write("all.json", [item]))
    assert built.links(by_name=True) == [("Lutetia", "Q1"), ("Paname", "Q1")]


def test_the_real_english_dump_is_clean_prose(build, shared_data):
    dumps = shared_data / "dumps"
    built = build(
        [*dumps.glob("enwiki*")],
        wikidata=dumps / "wikidata-cut-off.json.gz",
        relations=shared_data / "wikipedia/relations.tsv",
        allow_truncated=True,
    )
    assert (built.stats["documents"], built.stats["truncated_files"]) == (111, 1)
    assert built.stats["links"] > 19_000
    assert not [row["text"] for row in built.rows if re.search(r"\[\[|\{\{|<ref|thumb\||&\w+;| \( ?\)", row["text"])]
    assert built.pages["Aardwolf"].startswith("The aardwolf (Proteles cristata) is a small, insectivorous mammal")
    assert ("Lincoln", "Abraham Lincoln") in built.links(by_name=True)


def test_the_other_real_dumps_build(build, shared_data):
    greek = build(shared_data / "dumps/elwikivoyage-multistream.xml.bz2")
    assert greek.stats["documents"] == 16
    assert not any("Κατηγορία" in row["text"] for row in greek.rows)
    extracted = build(shared_data / "dumps/wikiextractor-3.1-json.gz", name_linking=False)
    assert extracted.stats["documents"] == 106
    assert not any("href" in row["text"] or "&amp;" in row["text"] for row in extracted.rows)
