"""`meadow why`, on changes whose cause is known."""

import pytest

from bench.causes.claims import false_claims, generate
from tests.changes import AUGUST, HALVED, IN_AUGUST, IN_THE_NORTH_ONLINE, JULY, sales
from tests.databases import create, run_elsewhere
from tests.sources import SERVERS, make

REVENUE = "sum(quantity * price)"
NORTH_ONLINE = {"channel": "web", "region": "north"}


@pytest.fixture
def why(meadow, tmp_path):
    def run(change, measure=REVENUE, *more, kind="sqlite", sides=(JULY, AUGUST)):
        source = make(kind, sales(change), tmp_path)
        flags = ["--table=sales", "--measure", measure, "--before", sides[0], "--after", sides[1]]
        return meadow("why", *source, *flags, "--format=json", *more)

    return run


def segments(found):
    return [cause["segment"] for cause in found["causes"]]


@pytest.mark.parametrize("kind", ["sqlite", "duckdb", "csv", *SERVERS])
def test_a_segment_of_two_tables_is_found_and_the_parts_add_up(why, tmp_path, kind):
    found = why(HALVED, kind=kind).json
    own = create(tmp_path / "own.db", "duckdb", sales(HALVED))
    sql = f"SELECT {REVENUE} FROM sales WHERE {IN_THE_NORTH_ONLINE}"
    [(after,)] = run_elsewhere(own, "duckdb", sql)
    assert segments(found) == [NORTH_ONLINE]
    assert found["causes"][0]["after"] == pytest.approx(float(after), abs=1)
    *parts, total = found["rows"]
    assert sum(row[3] for row in parts) == pytest.approx(total[2] - total[1])
    assert all(row[4] + row[5] == pytest.approx(row[3]) for row in parts)
    assert "accounts for" in found["summary"]


@pytest.mark.parametrize("measure", ["avg(price)", "sum(quantity * price) / sum(quantity)"])
def test_a_ratio_splits_into_rate_and_mix(why, measure):
    found = why(HALVED, measure).json
    (*_, effect, rate, mix), rest, total = found["rows"]
    assert segments(found) == [NORTH_ONLINE]
    assert (rate + mix, effect + rest[3]) == pytest.approx((effect, total[2] - total[1]))
    assert abs(mix) < abs(rate) / 5


def test_a_member_that_vanished_is_named(why):
    found = why(f"DELETE FROM sales WHERE {IN_AUGUST} AND channel = 'call'", "count(*)").json
    assert segments(found) == [{"channel": "call"}]
    assert any(
        "call" in e["text"] and "vanished" in e["text"] for e in found["conclusion"]["evidence"]
    )


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("", "could be chance"),
        (f"UPDATE sales SET price = price * 0.7 WHERE {IN_AUGUST}", "The change is broad"),
        ("DELETE FROM sales WHERE sold > '2024-08-20'", "the data ends on 20 August 2024"),
        ("DELETE FROM sales WHERE sold BETWEEN '2024-08-05' AND '2024-08-11'", "has missing days"),
        (
            "INSERT INTO sales SELECT id + 9000, sold, shop_id, channel, quantity, price "
            "FROM sales WHERE sold > '2024-08-20'",
            "Rows seem to be duplicated: 550 in August 2024",
        ),
        ("UPDATE sales SET price = 90000 WHERE id = 40", "One row in August 2024"),
    ],
)
def test_a_dull_cause_or_none_names_no_segment(why, change, said):
    found = why(change).json
    assert (found["causes"], said in found["summary"]) == ([], True), found["summary"]


DAILY = """
CREATE TABLE visits AS SELECT day::DATE AS day, n, 'desk ' || n % 4 AS desk
FROM range(DATE '2023-01-01', DATE '2023-07-01', INTERVAL 1 DAY) AS days(day), range(40) AS v(n)
WHERE {}
"""


@pytest.mark.parametrize(
    ("kept", "months", "said"),
    [
        (
            "true",
            (1, 2),
            "February 2023 has fewer days: 28 against 31. For each day, it went from 40",
        ),
        ("true", (2, 3), "February 2023 has fewer days: 28 against 31."),
        ("isodow(day) < 6", (3, 4), "April 2023 has fewer working days: 20 against 23."),
        ("month(day) = 1 OR n < 20", (1, 2), "The change is broad"),
    ],
)
def test_the_calendar_is_named_where_it_is_most_of_the_change(meadow, tmp_path, kept, months, said):
    source = create(tmp_path / "visits.duckdb", "duckdb", DAILY.format(kept))
    before, after = (f"month = '2023-0{month}'" for month in months)
    flags = ["--table=visits", "--measure=count(*)", "--before", before, "--after", after]
    assert said in meadow("why", source, *flags, "--format=json").json["summary"]


@pytest.mark.parametrize("where", ["day <= '2024-07-20' OR day >= '2024-08-01'", "day(sold) <= 20"])
def test_days_that_the_filter_leaves_out_are_not_missing(why, where):
    cut = "DELETE FROM sales WHERE sold > '2024-08-20'"
    said = why(cut, "count(*)", "--where", where, kind="duckdb").json["summary"]
    assert "1,000" in said
    assert not {"unfinished:", "missing", "covered,"} & set(said.split()), said


IN_PARTS = "CREATE TABLE stays (year INTEGER, month INTEGER, town VARCHAR(9), nights INTEGER);" + (
    "INSERT INTO stays VALUES "
    + ", ".join(
        f"({2023 + n // 12}, {n % 12 + 1}, '{town}', 50)" for n in range(19) for town in "AB"
    )
)


@pytest.mark.parametrize("kind", ["sqlite", "duckdb", "csv", *SERVERS])
def test_columns_of_year_and_month_are_the_dates(meadow, tmp_path, kind):
    source = make(kind, IN_PARTS, tmp_path)
    flags = ["--table=stays", "--measure=sum(nights)", "--before=year=2023", "--after=year=2024"]
    shown = meadow("why", *source, *flags).out
    assert "12 months against 7" in shown and "vanished" not in shown
    by_year = "SELECT year, sum(nights) FROM stays GROUP BY year"
    assert "end in '2024-07', so the last year" in meadow("sql", *source, by_year).out


def test_periods_with_no_dates_are_said_to_be_unchecked_until_time_names_them(meadow, tmp_path):
    script = (
        "CREATE TABLE t AS SELECT strftime(day, '%j')::INT AS n, 2023 AS yr, month(day) AS month "
        "FROM range(DATE '2023-05-01', DATE '2023-06-11', INTERVAL 1 DAY) AS d(day), range(20)"
    )
    flags = [create(tmp_path / "t.duckdb", "duckdb", script), "--table=t", "--measure=count(*)"]
    shown = meadow("why", *flags, "--before=month=5", "--after=month=6").out
    assert "Whether both periods are whole was not checked." in shown
    sides = ["--before=month='2023-05'", "--after=month='2023-06'"]
    shown = meadow("why", *flags, *sides, "--time=make_date(yr, 1, 1) + (n - 1)").out
    assert "the data ends on 10 June 2023" in shown


def test_a_request_beside_a_file_is_in_the_dialect_of_any_other_query(meadow, tmp_path):
    (tmp_path / "notes.csv").write_text("a,b\n1,2\n")
    sources = [*make("sqlite", sales(HALVED), tmp_path), tmp_path / "notes.csv"]
    flags = ["--table=sales", "--measure", REVENUE, "--format=json"]
    sides = ["--before=strftime('%m', sold)='07'", "--after=strftime('%m', sold)='08'"]
    found = meadow("why", *sources, *flags, *sides)
    assert segments(found.json) == [NORTH_ONLINE]
    sides = ["--before", JULY, "--after", AUGUST, "--time=date(sold, 'start of month')"]
    assert segments(meadow("why", *sources, *flags, *sides).json) == [NORTH_ONLINE]


ROUTES = """
CREATE TABLE trips AS SELECT year, 'route ' || route AS route, 100 * route + n % 7 AS miles
FROM range(2023, 2025) AS y(year), range(1, 41) AS r(route), range(900) AS t(n)
WHERE n < 30 + (route * CASE year WHEN 2023 THEN 37 ELSE 53 END) % 11 * 40
  + CASE year WHEN 2023 THEN 41 - route ELSE route END * 10
"""


def test_a_mix_that_shifts_everywhere_is_measured_and_not_called_chance(meadow, tmp_path):
    source = create(tmp_path / "trips.duckdb", "duckdb", ROUTES)
    sides = ["--before", "year = 2023", "--after", "year = 2024"]
    found = meadow("why", source, "--table=trips", "--measure=avg(miles)", *sides, "--format=json")
    said, rows = found.json["summary"], found.json["conclusion"]["views"]["average_miles_by_route"]
    assert "higher for year 2024 than for year 2023" in said
    assert said.endswith("But the mix by route accounts for 100% of it.")
    assert sum(row[4] + row[5] for row in rows["rows"]) == pytest.approx(found.json["rows"][0][3])


def test_two_groups_and_only_the_keys_that_are_named(why):
    cheap = "UPDATE sales SET price = price * 0.5 WHERE channel = 'web' AND shop_id IN (1, 2)"
    found = why(
        cheap, "avg(price)", "--by=region", sides=("channel = 'till'", "channel = 'web'")
    ).json
    assert segments(found) == [{"region": "north"}]
    assert "lower for web than for till" in found["summary"]


@pytest.mark.parametrize(
    ("measure", "sides", "said"),
    [
        ("max(price)", (JULY, AUGUST), "cannot be split into parts that add up"),
        (REVENUE, (JULY, "year = 2024"), "Some rows meet both conditions"),
        (REVENUE, (JULY, "month = '2031-01'"), "nothing to compare"),
        (REVENUE, (JULY, "1) FROM sales; DROP TABLE sales; SELECT (1"), "not one SQL expression"),
    ],
)
def test_what_cannot_be_explained_is_refused_by_name(why, measure, sides, said):
    done = why("", measure, sides=sides)
    assert (done.status, said in done.json["error"]) == (1, True)


def test_a_metric_and_a_measure_exclude_each_other(why):
    assert why("", REVENUE, "--metric=revenue").status == 2


MONTHLY = """
CREATE TABLE accounts AS SELECT range AS id, 'Firm ' || range AS name FROM range(40);
CREATE TABLE fees AS SELECT DATE '2024-01-01' + INTERVAL (m) MONTH AS month, id AS account_id,
  100 AS fee FROM accounts, range(18) AS months(m) WHERE m < 13 OR id > 1;
"""


@pytest.mark.parametrize(
    ("sides", "said"),
    [
        (
            ("year(month) = 2024", "year(month) = 2025"),
            "each month that is covered, it went from 4,000 to 3,833",
        ),
        (("month = '2025-01-01'", "month = '2025-02-01'"), "4,000 in January 2025 to 3,800 in Feb"),
        (
            ("month = '2025-01-01'", "month = '2025-02-01'"),
            "Firm 0 (-100) and Firm 1 (-100) vanished",
        ),
    ],
)
def test_monthly_figures_are_judged_by_the_month(meadow, tmp_path, sides, said):
    source = create(tmp_path / "fees.duckdb", "duckdb", MONTHLY)
    flags = ["--table=fees", "--measure=sum(fee)", "--before", sides[0], "--after", sides[1]]
    shown = meadow("why", source, *flags).out
    assert said in shown and " day" not in shown


def test_no_day_is_missing_where_rows_come_only_now_and_then(why):
    kept = "'2024-07-01', '2024-07-02', '2024-07-03', '2024-08-25', '2024-08-31'"
    assert "day" not in why(f"DELETE FROM sales WHERE sold NOT IN ({kept})").json["summary"]


def test_a_member_that_is_spelt_in_two_ways_is_warned_of(why):
    found = why(f"{HALVED}; UPDATE sales SET channel = upper(channel) WHERE id % 10 = 0").json
    assert [finding["rule"] for finding in found["findings"]] == ["spelling_variants"]


def test_a_member_has_one_effect_wherever_it_is_shown(why):
    found = why(
        f"UPDATE sales SET price = price * 2 WHERE {IN_AUGUST} AND channel = 'web'", "avg(price)"
    ).json
    by_channel = found["conclusion"]["views"]["average_price_by_channel"]["rows"]
    assert by_channel[0][3] == pytest.approx(found["causes"][0]["effect"])


PLANNED = """
CREATE TABLE "Till-Roll" AS SELECT 'shop ' || n % 8 AS "Shop Name", 100 AS "Plan (EUR)",
  CASE WHEN n % 8 = 3 THEN 40 ELSE 98 + n % 5 END AS "Net (EUR)" FROM range(400) AS t(n);
CREATE TABLE budget AS SELECT "Shop Name", sum("Plan (EUR)") AS amount FROM "Till-Roll" GROUP BY 1
"""


@pytest.mark.parametrize(
    "against",
    [['--against=sum("Plan (EUR)")'], ["--against=sum(amount)", "--against-table=budget"]],
)
def test_actual_against_budget(meadow, tmp_path, against):
    source = create(tmp_path / "plan.duckdb", "duckdb", PLANNED)
    flags = ["--table=Till-Roll", '--measure=sum("Net (EUR)")', *against, "--format=json"]
    found = meadow("why", source, *flags).json
    assert segments(found) == [{"Shop Name": "shop 3"}], found
    assert found["rows"][-1][1:4] == [40_000, 37_000, -3_000]


@pytest.mark.parametrize("seed", range(12))
def test_what_was_planted_is_never_ruled_out(tmp_path, seed):
    assert false_claims(generate(seed), tmp_path / "story.duckdb") == []


def test_two_groups_that_are_chosen_by_a_test_are_named_by_it(why):
    said = why("", "avg(price)", sides=("quantity <= 2", "quantity > 2")).json["summary"]
    assert "for quantity > 2 than for quantity <= 2" in said


def test_an_average_of_true_and_false_is_mended(meadow, tmp_path):
    (tmp_path / "t.csv").write_text("stayed\ntrue\nfalse\n")
    said = meadow("sql", tmp_path / "t.csv", "SELECT avg(stayed) FROM t").err
    assert "AVG(CAST(STAYED AS INT))" in said.upper()
