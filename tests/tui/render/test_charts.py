"""Which chart a result gets, and that it is drawn truthfully."""

from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, strategies as st
from rich.cells import cell_len

from meadow_data import MeadowError, Result
from meadow_tui.render.charts.choose import chart_of, fitting_charts
from meadow_tui.render.charts.draw import draw
from meadow_tui.render.charts.model import unbroken
from tests.scripted import fenced


@pytest.mark.parametrize(
    ("columns", "rows", "kind", "title"),
    [
        ("month n", [("2024-02", 1), ("2024-01", 2)], "line", "n by month"),
        ("year n", [(2023, 1), (2024, 2)], "line", "n by year"),
        (
            "day shop n",
            [(date(2024, 1, d), s, d) for d in (1, 2) for s in "ab"],
            "line",
            "n by day and shop",
        ),
        ("day n", [("2024-01-01", 1), ("2024-01-01", 2)], "scatter", "n against day"),
        ("customer_id name total", [(1, "a", Decimal(2)), (2, "b", 3)], "bar", "total by name"),
        ("band n since", [("a", 1, "2024-01-01"), ("b", 2, "2023-05-02")], "bar", "n by band"),
        ("price weight", [(1.5, 2), (1.5, 5)], "scatter", "weight against price"),
        ("month sold", [("01", "1.50"), ("02", "20.00")], "line", "sold by month"),
        ("price", [(1.5,), (2,)], "histogram", "rows by price"),
        ("shop n", [("a", 1), ("a", 2)], "histogram", "rows by n"),
        ("name n", [(str(n % 9), 10 - n) for n in range(10)], "bar", "n by name"),
        ("a_id b_id", [(1, 5), (2, 5)], "bar", "rows by a id"),
        ("shop may june", [("a", 1, 2), ("b", 3, 1)], "grouped", "may and june by shop"),
        ("shop may june change", [("a", 1, 2, 1), ("b", 3, 1, -2)], "bar", "change by shop"),
        ("shop kind n", [(s, k, 1) for s in "ab" for k in "xy"], "grouped", "n by shop and kind"),
        (
            "cohort age users",
            [(f"2024-0{m}", age, 9 - age) for m in (1, 2, 3) for age in range(4 - m)],
            "heatmap",
            "users by cohort and age",
        ),
        ("status", [("a",), ("a",), (None,)], "bar", "rows by status"),
    ],
)
def test_a_fitting_chart_is_chosen(columns, rows, kind, title):
    chart = chart_of(Result(columns.split(), rows))
    assert (chart.kind, chart.title) == (kind, title)


def test_bars_start_at_zero_and_say_what_is_left_out():
    result = Result(["k", "n"], [("a", 20), ("b", 10), ("c", -10), ("d", None)], truncated=True)
    assert draw(chart_of(result), 37, 9).plain.splitlines() == [
        "N by k",
        f"a  20 {' ' * 10}{'▇' * 20}",
        f"b  10 {' ' * 10}{'▇' * 10}",
        f"c -10 {'▇' * 10}",
        "Only the first 4 rows are drawn.",
        "Left out for having no value: 1 row.",
    ]


def test_a_line_is_not_drawn_across_missing_months_or_nulls():
    rows = [(f"2024-{month:02}", 5) for month in (1, 2, 3, 7, 8, 10, 11)] + [("2024-09", None)]
    chart = chart_of(Result(["month", "n"], rows))
    assert [len(stretch) for stretch in unbroken(chart.series[""])] == [3, 2, 2]
    line = next(line for line in draw(chart, 80, 12).plain.splitlines() if "┤" in line)
    assert len(line.partition("┤")[2].strip("│").split()) == 3


def test_series_of_bars_differ_without_colour():
    rows = [("a", "x", 10), ("a", "y", 20), ("b", "x", 30), ("b", "y", 10)]
    grouped, stacked = (
        draw(chart_of(Result(["shop", "kind", "n"], rows), kind), 46, 12).plain.splitlines()[1:]
        for kind in ("grouped", "stacked")
    )
    assert [line[:7] for line in grouped] == ["a  x 10", "   y 20", "b  x 30", "   y 10"]
    assert stacked[0].split() == ["▇", "x", "▒", "y"]
    assert stacked[1:] == [f"a 30 {'▇' * 10}{'▒' * 20}", f"b 40 {'▇' * 30}{'▒' * 10}"]


def test_a_histogram_counts_each_value_once_in_its_bin():
    points = chart_of(Result(["x"], [(0.1,), (0.2,), (0.3,), (0.3,)])).series[""]
    assert [(point.label, point.y) for point in points] == [
        ("0.1 to <0.2", 1),
        ("0.2 to <0.3", 1),
        ("0.3 to <0.4", 2),
    ]


CELLS = [
    st.floats(),
    st.integers(),
    st.text(max_size=5),
    st.dates(),
    st.binary(max_size=2),
    st.decimals(allow_nan=False),
]


@given(
    st.lists(st.sampled_from(CELLS), min_size=1, max_size=3).flatmap(
        lambda kinds: st.lists(
            st.tuples(*(kind | st.none() for kind in kinds)), min_size=1, max_size=6
        )
    )
)
def test_any_rows_are_drawn_or_refused_by_name(rows):
    try:
        charts = fitting_charts(Result(["a", "b", "c"][: len(rows[0])], rows))
    except MeadowError:
        return
    for chart in charts:
        assert max(map(cell_len, draw(chart, 78, 20).plain.splitlines())) <= 78


def test_asking_for_a_plot_draws_one_headless_too(meadow, server, shop_file):
    server.will_say(
        fenced("SELECT substr(day, 1, 7) AS month, sum(total) AS sold FROM orders GROUP BY 1")
    )
    done = meadow(
        shop_file, *server.flags(), "--auto-advance", "--instruction", "plot this by month"
    )
    assert done.out.startswith("Sold by month\n")
    assert "40┤" in done.out


BUDGET = Result(["region", "actual", "budget"], [("West", 500, 400), ("East", 150, 200)])


def drawn(result, declared, width=60, height=12):
    return draw(chart_of(result, declared), width, height).plain


def test_a_long_ranking_keeps_both_ends_and_its_losses():
    rows = [(f"p{n}", 1_000 - 70 * n) for n in range(18)]
    text = drawn(Result(["product", "profit"], rows), "bar")
    assert all(f"p{n} " in text for n in (0, 15, 16, 17))
    assert "more" in text


@given(st.lists(st.integers(-500, 500), min_size=5, max_size=40))
def test_no_extreme_is_ever_left_out(values):
    rows = [(f"p{index}", value) for index, value in enumerate(values)]
    figures = drawn(
        Result(["product", "profit"], rows), "bar; x: product; y: profit", 40, 8
    ).split()
    assert {str(min(values)), str(max(values))} <= {*figures}


def test_actual_against_target():
    text = drawn(BUDGET, "target; x: region; y: actual; compare: budget")
    assert "West 500 +25%" in text
    assert "East 150 -25%" in text
    assert text.count("┃") == 2


def test_a_waterfall_leads_from_one_total_to_the_other():
    chart = chart_of(BUDGET, "waterfall; x: region; y: actual; compare: budget")
    assert [(point.label, point.base, point.y) for point in chart.points] == [
        ("budget", 0, 600),
        ("West", 600, 100),
        ("East", 700, -50),
        ("actual", 0, 650),
    ]


def test_a_funnel_has_its_rates_also_from_one_row():
    text = drawn(Result(["visited", "joined", "paid"], [(900, 450, 90)]), "funnel")
    assert "joined  450 50%" in text
    assert "paid     90 20%" in text


def test_a_forecast_continues_its_line_in_a_band():
    rows = [(date(2024, n, 1), 10 * n, None, None, None) for n in range(1, 7)]
    rows += [(date(2024, n, 1), None, 10 * n, 5 * n, 20 * n) for n in range(7, 10)]
    chart = chart_of(Result(["period", "actual", "forecast", "low", "high"], rows))
    assert ([*map(len, chart.series.values())], len(chart.band)) == ([6, 3], 3)
    assert "no value" not in draw(chart, 60, 16).plain


def test_a_cohort_table_has_its_numbers():
    rows = [(date(2024, n, 1), age, 1 / (age + 1)) for n in range(1, 13) for age in range(13 - n)]
    result = Result(["cohort", "age", "retention"], rows, units=("", "", "fraction"))
    assert "100%  50%  33%" in drawn(result, "auto", 78, 30)


@pytest.mark.parametrize(
    ("declared", "reason"),
    [
        ("grouped; x: region; y: sales, margin", "sales and margin are in different units"),
        ("bar; x: region; y: profit", "there is no column profit"),
        ("funnel; x: region; y: sales", "a stage is larger than the one before"),
    ],
)
def test_a_declaration_that_does_not_fit_is_replaced_with_the_reason(declared, reason):
    rows = [("West", 400, 0.2), ("East", 500, 0.3)]
    chart = chart_of(
        Result(["region", "sales", "margin"], rows, units=("", "", "fraction")), declared
    )
    assert (len(chart.series), reason in chart.remarks[-1]) == (1, True)


def test_the_column_that_is_spoken_of_is_drawn():
    result = Result(["team", "tickets", "days to close"], [("A", 9, 1.5), ("B", 5, 4.5)])
    assert chart_of(result, "auto", spoken_of=[2]).y_title == "days to close"
