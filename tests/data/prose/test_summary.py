"""The sentence that states a result's finding claims only what the rows bear out."""

import pytest
from hypothesis import given, strategies as st

from meadow_data import Result
from meadow_data.summaries import ChartSpec, summarise_funnel
from meadow_data.summaries.numbers import NumberFormat
from meadow_data.summaries.summary import summarise

SPEND = "SELECT name, {} FROM orders JOIN customers c ON c.id = customer_id GROUP BY name "
SUMS = SPEND.format("sum(total) AS spend")
BY_MONTH = "SELECT substr(day, 1, 7) AS month, sum(total) AS sold FROM orders {} GROUP BY 1"


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELECT count(*) FROM orders", "Count: 4."),
        ("SELECT max(total) AS n FROM orders", "N: 45."),
        ("SELECT * FROM orders WHERE id < 0", "No rows match."),
        (
            "SELECT sum(total) FROM orders WHERE id < 0",
            "The result is empty (NULL), as it is when no rows match.",
        ),
        (
            "SELECT name, o.id % 2 AS odd, sum(total) AS spend FROM orders o JOIN customers c "
            "ON c.id = customer_id GROUP BY 1, 2 ORDER BY 3 DESC LIMIT 3",
            "Bolt · odd 1 has the highest spend, 45. Next is Acme · odd 0, with 20.",
        ),
        (SUMS, "Bolt has the highest spend, 45, 56% of the total. Next is Acme, with 30."),
        (SUMS + "ORDER BY spend DESC LIMIT 2", "Bolt has the highest spend, 45."),
        (SUMS + "ORDER BY spend LIMIT 2", "Cog has the lowest spend, 5."),
        (
            SUMS + "ORDER BY name DESC LIMIT 2",
            "Among these 2 rows, Bolt has the highest spend, 45.",
        ),
        (
            SUMS + "HAVING spend < 40",
            "Among these 2 rows, Acme has the highest spend, 30. Next is Cog, with 5.",
        ),
        (
            SPEND.format("avg(total) AS mean"),
            "Bolt has the highest mean, 45. Next is Acme, with 15.",
        ),
        (
            SPEND.format("count(*) AS n") + "ORDER BY n",
            "Bolt and Cog tie for the lowest count, with 1 each.",
        ),
        (
            BY_MONTH.format("WHERE day > '2024'"),
            "Sold fell from 45 in January 2024 to 5 in March 2024.",
        ),
        (
            BY_MONTH.format(""),
            "Sold went from 10 in January 2023 to 5 in March 2024. "
            "Its high was 45 in January 2024.",
        ),
        ("SELECT name FROM customers", "3 rows: Acme, Bolt and Cog."),
    ],
)
def test_a_finding(shop, sql, said):
    assert summarise(shop.run(sql), sql, "sqlite").text.replace("Bolt and Cog", "Cog and Bolt") == (
        said.replace("Bolt and Cog", "Cog and Bolt")
    )


def test_a_result_that_is_cut_off_has_no_share_and_no_overall_rank(shop):
    said = summarise(shop.run(SUMS, max_rows=2), SUMS, "sqlite").text
    assert said == "Among the first 2 rows, Bolt has the highest spend, 45."


def test_of_other_shapes_code_says_only_what_the_table_holds():
    rows = [(2023, "A", 10), (2023, "B", 50), (2024, "A", 40), (2024, "B", 45)]
    sql = "SELECT year, town, sum(n) AS sold FROM t GROUP BY 1, 2"
    said = summarise(Result(["year", "town", "sold"], rows), sql, "sqlite").text
    assert said == "Sold by year and town: 4 rows."
    budget = Result(["region", "actual", "variance"], [("C", 14, -5), ("W", 52, 22), ("E", 31, 25)])
    said = summarise(budget, "SELECT region, actual, variance FROM t ORDER BY 3", "sqlite").text
    assert said == "Actual and variance by region: 3 rows."


def test_each_figure_cites_its_cell(shop):
    result = shop.run(SUMS)
    said = summarise(result, SUMS, "sqlite", view="v")
    cited = [(said.text[c.start : c.end], result.rows[c.row][c.column]) for c in said.citations]
    assert cited == [("45", 45), ("56%", 45), ("30", 30)]


CELLS = [st.floats(), st.integers(), st.text(max_size=4), st.dates(), st.decimals(allow_nan=False)]


@given(
    st.lists(st.sampled_from(CELLS), min_size=1, max_size=3).flatmap(
        lambda kinds: st.lists(st.tuples(*(kind | st.none() for kind in kinds)), max_size=5)
    )
)
def test_any_rows_have_a_finding(rows):
    columns = ["a", "b", "c"][: len(rows[0]) if rows else 1]
    assert summarise(Result(columns, rows), "", "").text.endswith(".")


@pytest.mark.parametrize(
    ("name", "values", "shown"),
    [
        ("revenue", [1234567.5, 20.0], ["1,234,567.50", "20.00"]),
        ("total", [686439321.999999, 0.25], ["686,439,322.00", "0.25"]),
        ("n", [12345, 7], ["12,345", "7"]),
        ("year", [1997], ["1997"]),
        ("customer_id", [10248], ["10248"]),
        ("rate", [0.000012345, 0.5], ["1.2e-05", "0.500"]),
        ("change", [1e-12, -15248.975], ["0.00", "-15,248.98"]),
    ],
)
def test_numbers_as_people_read_them(name, values, shown):
    assert [*map(NumberFormat(name, values), values)] == shown


def test_a_figure_that_is_named_after_its_period_is_not_taken_for_a_date():
    assert NumberFormat("last_month", [34075])(34075) == "34,075"
    assert NumberFormat("order_month", [202510])(202510) == "202510"


def test_a_tiny_number_is_zero_only_beside_large_ones():
    assert NumberFormat("p_value", [3e-12, 2e-10])(3e-12) == "3e-12"
    assert NumberFormat("change", [3e-12, 120.5])(3e-12) == "0.00"


@pytest.mark.parametrize(
    ("question", "columns", "rows", "said"),
    [
        ("Share of Peru?", ["Peru share (%)"], [(17.5,)], "Peru share (%): 17.5%."),
        ("", ["land", "Number of orders"], [("Peru", 3)], "Peru: number of orders 3."),
        ("Sales in Peru", ["year", "Peru sales"], [(2024, 3)], "2024: Peru sales 3."),
        (
            "Revenue against a year before",
            ["year", "Revenue", "Revenue a year before"],
            [(2023, 5, 4), (2024, 10, 5)],
            "Revenue and revenue a year before by year: 2 rows.",
        ),
        (
            "",
            ["day", "sold"],
            [("2024-03-02", 4), ("2024-03-03", 3)],
            "Sold fell from 4 on 2 March 2024 to 3 on 3 March 2024, by 25%.",
        ),
    ],
)
def test_headings_and_dates_as_a_sentence_has_them(question, columns, rows, said):
    assert summarise(Result(columns, rows), "", "sqlite", question).text == said


@pytest.mark.parametrize(
    ("sizes", "said"),
    [
        (
            (800, 200, 150),
            'The funnel goes from 800 at "Seen" to 150 at "Paid", which is 19%. '
            'The narrowest step is to "Joined", which keeps 25%.',
        ),
        ((800, 900, 150), None),
        ((800, None, 150), None),
    ],
)
def test_a_declared_funnel_is_worded_only_if_it_narrows(sizes, said):
    result = Result(["stage", "users"], [*zip(("Seen", "Joined", "Paid"), sizes, strict=True)])
    prose = summarise_funnel(result, ChartSpec.parse("funnel; x: stage; y: users"), "")
    assert (prose and prose.text) == said
