import codecs
import csv
import io
import random

import pytest

from structgen._internal import exact_json
from structgen.errors import InputError
from tests.cli.running import in_scratch_folder, write  # noqa: F401
from tests.documents.test_inputs import read

CLEAN = 'id,Message body,city\n1,"Hello, café",Zürich\n2,"She said ""no"";\nand left",Oslo\n'


ROWS = [["1", "Hello, café", "Zürich"], ["2", 'She said "no";\nand left', "Oslo"]]


SEMICOLONS = 'id;Message body;city\n1;Hello, café;Zürich\n2;"She said ""no"";\nand left";Oslo\n'


SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t").replace('""\t', '"";'),
    "pipes": SEMICOLONS.replace(";", "|").replace('""|', '"";'),
    "sep line": "sep=;\n" + SEMICOLONS,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "crcrlf": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "markdown fence": f"```csv\n{CLEAN}```\n",
    "ctrl-z": CLEAN + "\x1a",
    "title": "Tickets, March\n" + CLEAN,
    "padded title": "Tickets;;\n;;\n" + SEMICOLONS,
    "title that is the column's name": "Message body\n" + CLEAN,
    "title with a stray quote": '"Best" tickets\n' + CLEAN,
    "empty rows": "\n\n" + CLEAN.replace("Zürich\n", "Zürich\n\n,,\n , ,\n") + ",,\n\n",
    "letter case": CLEAN.replace("Message body", " MESSAGE_Body "),
    "trailing delimiters": CLEAN.replace("city", "city,").replace("Zürich", "Zürich,").replace("Oslo", "Oslo,"),
    "spaces after delimiters": CLEAN.replace(',"', ', "'),
    "joined files in another case": CLEAN.replace("Zürich\n", "Zürich\nID,Message_Body,City\n"),
    "wide title set apart": "Tickets,March,2024\n\n" + CLEAN,
    "wide comment": "# Tickets, March, all\n" + CLEAN,
    "double spacing": "Tickets\n\n" + CLEAN.replace("city\n", "city\n\n").replace("Zürich\n", "Zürich\n\n"),
    "joined files": CLEAN.replace("Zürich\n", "Zürich\n\ufeffid,Message body,city\n"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_every_way_of_saving_a_table_reads_the_same(content):
    records = read(content, column="Message body")
    assert [list(record.cells.values()) for record in records] == ROWS
    assert [(record.text, record.error) for record in records] == [(row[1], None) for row in ROWS]


def test_random_tables_come_back_as_they_were_written():
    rng = random.Random(0)
    for _ in range(150):
        header = rng.sample(["a", "b c", "d,e", "f;g"], rng.randint(0, 4))
        header.insert(rng.randint(0, len(header)), "text")
        rows = [["x" + "".join(rng.choices('é ,;|\t"\n', k=rng.randint(0, 5))) for _ in header] for _ in range(4)]
        csv.writer(file := io.StringIO(), delimiter=rng.choice(",;\t|")).writerows([header, *rows])
        records = read(
            file.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])), encoding="cp1252"
        )
        assert [record.cells for record in records] == [dict(zip(header, row, strict=True)) for row in rows]


def test_a_records_source_is_the_line_that_it_starts_on():
    records = read('Title\n\nid,text\n1,"a\nb"\n\n2,c\n')
    assert [record.source for record in records] == ["t.csv:4", "t.csv:7"]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (CLEAN.encode("cp1252"), "read as Windows-1252, which gives 'café\",Zürich' on line 2"),
        ("Tickets\n" + CLEAN, "the header is on line 2"),
        (CLEAN + "3,broken\nline,Rome\n", "2 of the rows, the first on line 5, end before the last column"),
    ],
)
def test_a_guess_is_announced_once(content, note):
    read(content, notes=(notes := []), column="Message body")
    assert [note in each for each in notes] == [True]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "id;body\n1;a\n", "t.csv has no column 'text'. Line 1 has 'id', 'body'"),
        ("t.csv", "Title\nid,body\n1,a\n", "Line 2 has 'id', 'body'"),
        ("t.csv", "id,kind\n1,image\n2,text\n3,image\n", "line 3 has 'text', but may be data"),
        ("t.csv", "just words\nmore words\n", "pass input_format='lines'"),
        ("t.csv", "text,text\na,b\n", "2 columns are named 'text'"),
        ("t.csv", 'id,text\n1,a\n2,"b\n3,c\n', "line 3: a quoted cell is never closed"),
        ("t.csv", 'id,text\n1,"a "b" c"\n', "line 2: a quoted cell goes on after its closing quote"),
        ("t.csv", "text\nab".encode("utf-16")[:-1], "not valid UTF-16"),
        ("t.csv", b"\x1f\x8b\x08\0\0\0\0\0\2\xff", r"is binary \(application/gzip\), not text"),
        ("t.csv", "", "no record in t.csv"),
        ("t.csv", "id,text\n", "no record in t.csv"),
        ("t.jsonl", '{"body": "a"}\n', "no key 'text'. Its first object has 'body'"),
        ("t.jsonl", '[\n{"text": "a"}\n]\n', "jq -c '.[]'".replace("[", r"\[")),
        ("t.json", '[{\n "text": "a",\n "tags": [\n  "x"\n ]\n}]\n', "spread over several lines"),
        ("t.json", '{"text": "a", "tags": [\n"x"\n]}\n', "spread over several lines"),
        ("t.json", '[{"text": "a"},\n{"text": "b"}\n]', "spread over several lines"),
        ("t.tsv", 'id\ttext\n1\t"Refund\n2\tfine\n3\tit is 15"\n4\tok\n', "lines 2 to 4 may be one row"),
        ("t.json", '[{"text": "a"}]', "this is an array"),
        ("t.jsonl", "id,text\n", "not JSON Lines: line 1"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize(
    ("name", "line", "error"),
    [
        ("t.csv", b"2,", "the text is empty"),
        ("t.csv", b"2", "the row ends after 1 of 2 cells"),
        ("t.csv", b"2,a,b", "may lack its quotes. Left over: 'b'"),
        ("t.csv", b"2,caf\xe9", "the byte 0xE9 is not valid UTF-8"),
        ("t.jsonl", b'{"text": "a', "not JSON: Unterminated string"),
        ("t.jsonl", b'{"text": null}', "the text is empty"),
        ("t.jsonl", b'{"text": ["a"]}', "holds an array"),
        ("t.jsonl", b'{"body": "a"}', "no key 'text'"),
        ("t.jsonl", b"[1]", "not a JSON object"),
        ("t.jsonl", b"[" * 100_000, "nests over 100 deep"),
        ("t.jsonl", b'{"text": "a", "b": ' + b"[" * 200 + b"]" * 200 + b"}", "nests over 100 deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_fails_alone(name, line, error):
    header, good = (b"id,text\n", "1,é\n") if name == "t.csv" else (b"", '{"Text": "é"}\n')
    first, bad, last = read(header + good.encode() + line + b"\n" + good.encode(), name)
    assert error in bad.error
    assert [(record.text, record.error) for record in (first, last)] == [("é", None)] * 2


@pytest.mark.parametrize(
    "rows",
    [
        "id,type,body\nA,image,\nB,text,Ada\nC,file,Bo\n",
        'id,type,body\nA,image,"a\nb"\nB,text,Ada\nC,file,Bo\n',
        "id,type,body\n\nA,text,Ada\n\nB,file,Bo\n",
        "id,type,body\nA,image,x\n\nB,text,Ada\nC,text,Bo\n",
        "id,type,body\n1,image,x\n\n2,text,Ada\n3,file,Bo\n",
        ",type,body\nA,text,Ada\nB,file,Bo\n",
        "#,type,body\nA,text,Ada\nB,file,Bo\n",
        "#id,type,body\n1,text,Ada\n2,file,Bo\n",
    ],
)
@pytest.mark.parametrize("column", [None, "text"])
def test_a_data_row_is_not_taken_for_the_header(rows, column):
    with pytest.raises(InputError, match=r"may be data under line 1, which has .*'type', 'body'"):
        read(rows, column=column)
    assert [record.text for record in read(rows, column="body")][-2:] == ["Ada", "Bo"]


def test_a_markdown_table_loses_its_rule_and_padding():
    records = read("| id | text |\n|:---| ---: |\n| 1  | hi   |\n| -  | -    |\n")
    assert [record.cells for record in records] == [{"id": "1", "text": "hi"}, {"id": "-", "text": "-"}]


@pytest.mark.parametrize("cut", ['{"text": "a', '{"text": "a",', '{"text":'])
def test_a_first_line_that_is_cut_short_fails_alone(cut):
    assert [record.text for record in read(cut + '\n{"text": "b"}\n{"text": "c"}\n', "t.jsonl")] == ["", "b", "c"]


def test_a_single_column_keeps_its_commas():
    assert [record.text for record in read('Title\ntext\na, b\n"c; d"\ntext\n', column="text")] == [
        "a, b",
        "c; d",
        "text",
    ]


def test_tsv_without_quoting_keeps_its_quotes():
    assert [record.text for record in read('id\ttext\n1\t"Hi" she said\n2\t"open\n')] == ['"Hi" she said', '"open']


def test_no_column_is_lost_for_want_of_a_name():
    (record,) = read(",a,text,a,,\n0,1,x,2,,3\n")
    assert record.cells == {"column_1": "0", "a": "1", "text": "x", "a_4": "2", "column_6": "3"}


def test_a_cell_may_be_long():
    assert len(read("id,text\n1," + "a" * 500_000)[0].text) == 500_000


def test_the_header_may_have_30_rows_above_it():
    assert [record.text for record in read("Title\n" * 30 + "id,text\n1,a\n")] == ["a"]
    with pytest.raises(InputError, match="has no column 'text'"):
        read("Title\n" * 31 + "id,text\n1,a\n")


def test_json_numbers_keep_their_spelling():
    line = '{"text": "a", "n": [1.10, 1e400, 0.1234567890123456789012, 1' + "0" * 5000 + "]}"
    assert exact_json.dumps(read(codecs.BOM_UTF8 + line.encode(), "t.jsonl")[0].cells) == line


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("text\nHello, Ada\nThanks, Bo\n", ["Hello, Ada", "Thanks, Bo"]),
        ("Tickets, March\n\nid;text\n1;Hello, Ada\n2;Thanks, Bo\n", ["Hello, Ada", "Thanks, Bo"]),
        ("id,text,note\n1,a;b\n2,c;d,e\n3,f;g\n", ["a;b", "c;d", "f;g"]),
        ("id,text\n1,'a'\n2,'b'\n", ["'a'", "'b'"]),
    ],
)
def test_the_columns_name_tells_the_delimiter_where_statistics_mislead(content, texts):
    assert [record.text for record in read(content)] == texts
