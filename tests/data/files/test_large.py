"""A large file takes quicker ways, which must give what the careful way gives."""

import csv
import io
import json
import random
from datetime import date

import pytest

from meadow_data import SourceError
from tests.data.files.conftest import notes, table, warnings

ROWS = 12_000
MIDDLE = 9_000


def with_row(row, usual="{n},{n}.5,2024-01-02,ab"):
    lines = [usual.format(n=n) for n in range(1, ROWS + 1)]
    lines[MIDDLE - 1] = row
    return "\n".join(["id,amount,day,word", *lines, ""])


@pytest.mark.parametrize(
    ("row", "expected", "said"),
    [
        ("9000,n/a,2024-01-02,ab", (9000, None, date(2024, 1, 2), "ab"), "1 cell of 'n/a'"),
        ('9000,"1,234.5",2024-01-02,"a, ""b"""', (9000, 1234.5, date(2024, 1, 2), 'a, "b"'), ""),
        ("9000,1,2024-02-30,ab", (9000, 1, None, "ab", "2024-02-30"), "line 9,001"),
        ("9000, 1 ,2024-01-02,ab\xa0", (9000, 1, date(2024, 1, 2), "ab"), "Spaces"),
        ('9000,１２,2024-01-02,="007"', (9000, 12, date(2024, 1, 2), "007"), ""),
        ('9000,1,2024-01-02,"a\r\nb"', (9000, 1, date(2024, 1, 2), "a\r\nb"), ""),
        ('9000,1,2024-01-02,"5 inch', (9000, 1, date(2024, 1, 2), '"5 inch'), "line 9,001"),
        ("9000,1", (9000, 1, None, None), "lacking on line 9,001"),
        ("9000,1,2024-01-02,a,b", (9000, 1, date(2024, 1, 2), "a", "b"), "more cells"),
        ("09000,1,2024-01-02,ab", ("09000", 1, date(2024, 1, 2), "ab"), ""),
        ("9000.5,1,2024-01-02,ab", (9000.5, 1, date(2024, 1, 2), "ab"), ""),
    ],
)
def test_one_unusual_row_far_down_counts(opened, row, expected, said):
    workspace = opened(with_row(row))
    assert workspace.run(f"FROM t LIMIT 1 OFFSET {MIDDLE - 1}").rows == [expected]
    assert workspace.run("SELECT count(*) FROM t").rows == [(ROWS,)]
    assert said in notes(workspace)


@pytest.mark.parametrize("row", ["", ",,,", "id,amount,day,word", '"","","",""'])
def test_a_row_that_is_no_data_is_left_out_far_down(opened, row):
    workspace = opened(with_row(row) + "Source: us,,,\n")
    assert workspace.run("SELECT count(*), max(id) FROM t").rows == [(ROWS - 1, ROWS)]
    assert "footnotes: line 12,002" in notes(workspace)


def test_a_late_date_settles_the_order_of_all(opened):
    workspace = opened(with_row("9000,1,25/02/2024,ab", "{n},1,01/02/2024,ab"))
    assert workspace.run("SELECT min(day) FROM t").rows == [(date(2024, 2, 1),)]
    assert not warnings(workspace, "SELECT min(day) FROM t")


@pytest.mark.parametrize(
    ("word", "encoding"), [("café", "cp1252"), ("£ each", "cp1252"), ("Москва", "cp1251")]
)
def test_one_word_among_many_numbers_settles_the_encoding(opened, word, encoding):
    content = with_row(f"9000,1,2024-01-02,{word}").encode(encoding)
    assert opened(content).run("SELECT word FROM t WHERE id = 9000").rows == [(word,)]


@pytest.mark.parametrize("seed", range(6))
def test_whatever_a_csv_writer_wrote_comes_back(opened, seed):
    chance, written = random.Random(seed), io.StringIO()
    marks = ['a,;"é ', 'ab,;"é \n\r\t\\'][seed % 2]

    def word():
        return f"w{''.join(chance.choices(marks, k=4))}w" if chance.random() < 0.001 else "w w"

    rows = [(n, word(), chance.randrange(-999, 999) / 4, word()) for n in range(15_000)]
    quoting = csv.QUOTE_ALL if seed > 3 else csv.QUOTE_MINIMAL
    writer = csv.writer(written, delimiter=",;\t"[seed % 3], quoting=quoting)
    writer.writerows([("id", "a", "n", "b"), *rows])
    assert opened(written.getvalue()).run("FROM t", max_rows=20_000).rows == rows


def records_with(record):
    usual = {"n": 1, "day": "2024-01-02", "in": {"a": 1}, "word": "w" * 200}
    return "".join(
        f"{record}\n" if n == MIDDLE else f"{json.dumps(usual)}\n" for n in range(1, ROWS + 1)
    )


@pytest.mark.parametrize(
    ("record", "cell", "expected"),
    [
        ('{"n": 1.5}', "sum(n)", ROWS + 0.5),
        ('{"n": "n/a"}', "count(n)", ROWS - 1),
        ('{"late": 7}', "max(late)", 7),
        ('{"in": {"a": 2.5, "b": 3}}', 'max("in".a + "in".b)', 5.5),
        ('{"word": " x "}', "max(word)", "x"),
        ('{"word": "\\u3000x\\t"}', "max(word)", "x"),
        ('{"word": "x\\u00a0"}', "max(word)", "x"),
        ('{"word": ""}', "count(word)", ROWS - 1),
        ('{"n": 12345678901234567.89}', "max(n)::VARCHAR", "12345678901234567.89"),
        ('[{"n": 5}, {"n": 6}]', "sum(n)", ROWS + 10),
    ],
)
def test_one_unusual_record_far_down_counts(opened, record, cell, expected):
    assert opened(records_with(record), "t.jsonl").run(f"SELECT {cell} FROM t").rows == [
        (expected,)
    ]


def test_a_broken_record_far_down_is_named(opened):
    with pytest.raises(SourceError, match="not valid JSON on line 9,000"):
        opened(records_with('{"n": }'), "t.jsonl")


def test_a_second_table_far_down(opened):
    workspace = opened(with_row("9000,1,2024-01-02,ab") + "\nBy town\ntown,n\nOslo,1\nLima,2\n")
    assert workspace.run("SELECT count(*) FROM t").rows == [(ROWS,)]
    assert table(workspace, "t_2") == [("town", "n"), ("Oslo", 1), ("Lima", 2)]


def test_codes_that_are_written_as_formulas_are_one_value_throughout(opened):
    workspace = opened("zip,n\n" + '"=""001""",5\n' * 30_000)
    assert workspace.run("SELECT DISTINCT zip FROM t").rows == [("001",)]


@pytest.mark.parametrize(
    ("first", "row", "second"),
    [
        ("city,n", "Oslo,1", "Budget,\nregion,target\n" + "North,9\n" * 50),
        ("A,Header,x,n", "A,Data,y,1", "Fee,Header,kind,n\n" + "Fee,Data,z,9\n" * 50),
    ],
)
def test_a_second_table_with_no_gap_before_it(opened, first, row, second):
    workspace = opened(f"{first}\n" + f"{row}\n" * 30_000 + second)
    assert workspace.run("SELECT sum(n) FROM t").rows == [(30_000,)]


def test_a_late_dotted_code(opened):
    workspace = opened("section,n\n" + "1.1,1\n3.11,1\n" * 15_000 + "1.10,1\n")
    assert workspace.run("SELECT count(DISTINCT section) FROM t").rows == [(3,)]
