"""Numbers look like what they are, and code's sentence never contradicts its rows."""

import re

import pytest
from hypothesis import given, strategies as st

from meadow_data import Result, Workspace
from meadow_data.summaries import NumberFormat, ResultColumn, summarise

ROWS = "day,profit,sales,kept,rate_pct\n2024-01-01,12,100,true,0.4\n2024-02-01,15.7,100,false,0.5\n"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("units") / "t.csv"
    path.write_text(ROWS)
    return Workspace.open(path)


@pytest.mark.parametrize(
    ("expression", "shown"),
    [
        ("sum(profit) / sum(sales) AS margin", "13.8%"),
        ("round(100.0 * sum(profit) / sum(sales), 2) AS margin", "13.8%"),
        ("sum(profit) / 100000 * 100 / 1 AS margin", "0.0277"),
        ("avg(kept::int) AS retention", "50.0%"),
        ("avg(CASE WHEN kept THEN 100 ELSE 0 END) AS retention_pct", "50.0%"),
        ("max(profit / sales) - min(profit / sales) AS margin_change", "3.7 points"),
        ("max(profit) / min(profit) - 1 AS growth", "30.8%"),
        ("sum(sales) / sum(profit) AS price", "7.22"),
        ("avg(rate_pct) AS rate_pct", "0.45"),
        ("sum(rate_pct * sales) / sum(sales) AS weighted_rate", "0.45"),
        ("-7415.58400000001::double AS profit", "-7,415.58"),
    ],
)
def test_a_rate_is_a_percentage_only_where_the_query_shows_its_scale(shop, expression, shown):
    [column] = ResultColumn.all_of(shop.run(f"FROM (SELECT {expression} FROM t)"))
    assert NumberFormat.of(column)(column.values[0]) == shown


def test_a_change_in_a_rate_is_in_points(shop):
    sql = "SELECT day, profit / sales AS margin FROM t"
    assert summarise(shop.run(sql), sql, "duckdb").text.endswith("by 3.7 points.")


def test_each_key_figure_has_its_own_format_and_text_stays_as_stored(shop):
    result = shop.run("SELECT 'Orders' AS metric, 261 AS value UNION ALL SELECT 'Sales', 9.5 + 100")
    column = ResultColumn.all_of(result)[1]
    assert [*map(NumberFormat.of(column), column.values)] == ["261", "109.50"]
    assert summarise(Result(["v"], [("3.10",)]), "", "duckdb").text == "V: 3.10."


NUMBERS = st.one_of(st.integers(-999, 99_999), st.floats(-1e6, 1e6).map(lambda n: round(n, 2)))


@given(st.lists(NUMBERS, min_size=2, max_size=8), st.booleans())
def test_a_ranking_names_the_true_extreme(values, descending):
    rows = sorted(zip("abcdefgh", values, strict=False), key=lambda row: row[1], reverse=descending)
    sql = f"SELECT k, sum(n) AS sales FROM t GROUP BY 1 ORDER BY 2 {'DESC' * descending}"
    said = summarise(Result(["k", "sales"], rows), sql, "duckdb")
    if named := re.match(r"(\w) has the (highest|lowest)", said.text):
        assert dict(rows)[named[1]] == (max if named[2] == "highest" else min)(values)
        assert values.count(dict(rows)[named[1]]) == 1
    for cited in said.citations:
        text = said.text[cited.start : cited.end]
        if "%" not in text:
            assert float(text.replace(",", "")) == rows[cited.row][cited.column]


@given(
    st.lists(NUMBERS, min_size=2, max_size=8).flatmap(lambda v: st.permutations([*enumerate(v)]))
)
def test_a_series_rose_or_fell_only_if_every_step_did(pairs):
    rows = [(2000 + index, value) for index, value in pairs]
    said = summarise(Result(["year", "sales"], rows), "", "duckdb").text
    values = [value for _, value in sorted(rows)]
    assert (" rose " in said) == (values == sorted({*values}))
    assert (" fell " in said) == (values == sorted({*values}, reverse=True))
