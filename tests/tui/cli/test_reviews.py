"""A review that is saved for one month and run for the next. No model is involved."""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

import duckdb
import openpyxl
import pytest

from meadow_agents import Conversation
from meadow_agents.analyses.saving import analysis_of
from meadow_agents.memory.store import Memory
from meadow_data import Workspace
from meadow_data.knowledge import Metric
from tests.scripted import plan
from tests.tui.app.driver import NARROW, app_for, do, drive, notes, screen_text

REGIONS = ("North", "South", "East")
NOVEMBER = "day >= '2017-11-01' AND day < '2017-12-01'"
DECEMBER = "day >= '2017-12-01' AND day < '2018-01-01'"


def export(folder, month, first=date(2016, 1, 1), change=lambda row: row):
    """Write the orders up to the end of a month of 2017. The South falls in December."""
    draw = random.Random(5)
    end = date(2017 + month // 12, month % 12 + 1, 1)
    rows = []
    for day in (date(2016, 1, 1) + timedelta(days=n) for n in range(731)):
        for region in REGIONS * 2:
            amount = draw.randint(40, 80) * (
                0.4 if (region, f"{day:%y%m}") == ("South", "1712") else 1
            )
            rows += [change([day, region, round(amount, 2)])] if first <= day < end else []
    path = folder / f"orders_2017-{month}.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["day", "region", "amount"], *filter(None, rows)])
    return path


@pytest.fixture
def budget(tmp_path):
    lines = [f"{region},{3000 + n},{3500 + n},{4100 + n}" for n, region in enumerate(REGIONS)]
    path = tmp_path / "budget.csv"
    path.write_text("\n".join(["region,Oct-17,Nov-17,Dec-17", *lines]))
    return path


@pytest.fixture
def review(meadow, tmp_path, budget):
    """Save queries on November's export, and return what runs them on December's."""

    def save(*queries, first=date(2016, 1, 1)):
        with Workspace.open(export(tmp_path, 11, first), budget) as workspace:
            talk = Conversation(workspace, None)
            for sql in queries:
                assert talk.ask(sql.replace("orders", "orders_2017_11")).status == "ok"
            analysis, left_out = analysis_of(talk.state, workspace, "review", True)
            talk.memory.save(analysis, True)
        assert not left_out

        def run(*flags, **how):
            return meadow(
                "run", export(tmp_path, 12, **how), budget, "review", "--format=json", *flags
            )

        return run

    return save


def own(tmp_path, sql):
    with duckdb.connect() as database:
        database.execute(f"CREATE TABLE orders AS FROM '{tmp_path / 'orders_2017-12.csv'}'")
        database.execute(f"CREATE TABLE budget AS FROM '{tmp_path / 'budget.csv'}'")
        return [pytest.approx([*row]) for row in database.execute(sql).fetchall()]


VARIANCE = (
    'SELECT region, sum(amount) AS sales, max("{}") AS budget, sum(amount) - max("{}") AS variance '
    "FROM orders JOIN budget USING (region) WHERE {} GROUP BY 1 ORDER BY 1"
)
SUM = "SELECT sum(amount) FROM orders WHERE "
FOLLOWED = {
    "budget column": (
        VARIANCE.format("Nov-17", "Nov-17", NOVEMBER),
        VARIANCE.format("Dec-17", "Dec-17", DECEMBER),
    ),
    "a year earlier": (
        f"SELECT ({SUM}{NOVEMBER}) - ({SUM}day BETWEEN '2016-11-01' AND '2016-11-30')",
        f"SELECT ({SUM}{DECEMBER}) - ({SUM}day BETWEEN '2016-12-01' AND '2016-12-31')",
    ),
    "days": (
        f"SELECT sum(amount) / 30.0 FROM orders WHERE {NOVEMBER}",
        f"SELECT sum(amount) / 31.0 FROM orders WHERE {DECEMBER}",
    ),
    "midnight": (
        f"{SUM}day >= '2017-11-01 00:00:00' AND day <= TIMESTAMP '2017-11-30 23:59:59'",
        SUM + DECEMBER,
    ),
    "parts": (f"{SUM}year(day) = 2017 AND month(day) = 11", SUM + DECEMBER),
    "two months": (
        f"{SUM}strftime(day, '%Y-%m') IN ('2017-10', '2017-11') GROUP BY month(day) ORDER BY 1",
        f"{SUM}day >= '2017-11-01' GROUP BY month(day) ORDER BY 1",
    ),
    "truncated": (f"{SUM}date_trunc('month', day) = DATE '2017-11-01'", SUM + DECEMBER),
    "interval": (
        f"{SUM}day >= DATE '2017-11-01' AND day < DATE '2017-11-01' + INTERVAL 1 MONTH",
        SUM + DECEMBER,
    ),
    "spelt": (f"{SUM}strftime(day, '%b %Y') = 'Nov 2017'", SUM + DECEMBER),
    "year so far": (
        f"SELECT ({SUM}{NOVEMBER}), ({SUM}day >= '2017-01-01' AND day < '2017-12-01')",
        f"SELECT ({SUM}{DECEMBER}), ({SUM}year(day) = 2017)",
    ),
    "label": (
        f"SELECT 'November 2017', sum(amount) AS nov FROM orders WHERE {NOVEMBER} ORDER BY nov",
        f"SELECT 'December 2017', sum(amount) FROM orders WHERE {DECEMBER}",
    ),
}


@pytest.mark.parametrize("case", FOLLOWED)
def test_all_that_belongs_to_the_month_moves_with_it(review, tmp_path, case):
    saved, wanted = FOLLOWED[case]
    ran = review(saved)()
    assert ran.json["rows"] == own(tmp_path, wanted), ran.err


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        (f"SELECT ({SUM}{NOVEMBER}) / ({SUM}day >= '2016-03-17')", "2016-03-17"),
        (f"SELECT sum(amount) / 31.0 FROM orders WHERE {NOVEMBER}", "31"),
        (f"{SUM}{NOVEMBER} AND day <> make_date(2017, 11, 2)", "2017"),
        (f"SELECT sum(amount * 30 / 100) FROM orders WHERE {NOVEMBER}", "30"),
        (f"SELECT sum(amount) / 11 FROM orders WHERE {NOVEMBER}", "11"),
        (f"SELECT sum(amount) AS fy17 FROM orders WHERE {NOVEMBER}", "fy17"),
        (f"SELECT ({SUM}{NOVEMBER}), ({SUM}{NOVEMBER.replace('-11', '-10')}) AS qtd", "2017-10-01"),
        (f"{SUM}month(day) = 11", "11"),
        (f"{SUM}day > '2017-10-31'", "2017-10-31"),
    ],
)
def test_a_month_that_cannot_be_proved_is_refused(review, sql, cause):
    run = review(sql)
    assert f"cannot move: {cause} " in run().err


def test_a_value_moves_everywhere_or_nowhere(review, tmp_path):
    sql = "SELECT '{0}' AS place, sum(CASE WHEN amount > {1} THEN 1 END) FROM orders "
    sql += "WHERE region = '{0}' AND amount > {1}"
    ran = review(sql.format("North", 50))("--set=region=East", "--set=min_amount=70")
    assert ran.json["rows"] == own(tmp_path, sql.format("East", 70))
    run = review("SELECT count(*) AS over_50 FROM orders WHERE amount > 50")
    assert "50 also stands in over_50" in run("--set=min_amount=70").err
    rate = "CASE region WHEN 'North' THEN 0.2 WHEN 'East' THEN 0.1 END"
    run = review(f"SELECT sum(amount * {rate}) FROM orders WHERE region = 'North'")
    assert "North also stands in a CASE" in run("--set=region=East").err


def test_an_analysis_of_an_earlier_release_is_refused_where_it_would_go_wrong(
    meadow, tmp_path, budget
):
    memory = tmp_path / "team.toml"
    bounds = "day >= :period_start AND day < :period_end"
    stale = VARIANCE.format("Nov-17", "Nov-17", bounds).replace("orders", "orders_2017_12")
    pair = f"SELECT count(*) FROM orders_2017_12 WHERE {bounds} OR "
    pair += bounds.replace("period", "period_2")
    memory.write_text(
        "version = 2\n[analyses.stale]\nparameters = {period = '2017-11'}\n"
        f"[[analyses.stale.steps]]\nsql = '''{stale}'''\n"
        "[analyses.pair]\nparameters = {period = '2017-11', period_2 = '2016-11'}\n"
        f"[[analyses.pair.steps]]\nsql = '''{pair}'''\n"
    )
    flags = ["run", export(tmp_path, 12), budget, "--memory", memory]
    assert meadow(*flags, "stale").status == 0
    assert "Nov-17 would stay" in meadow(*flags, "stale", "--set=period=2017-12").err
    assert "period_2 goes with period" in meadow(*flags, "pair", "--set=period=2017-12").err
    assert Memory(memory).analysis("stale").format == 2


@pytest.mark.parametrize("first", [date(2016, 1, 1), date(2017, 12, 1)], ids=["history", "alone"])
@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda row: row, None),
        (lambda row: row if row[0].day < 12 else None, "% of the days"),
        (lambda row: row if row[1] == "North" else None, "62 rows, against 180"),
        (lambda row: [row[0], row[1].replace("East", "Orient"), row[2]], "a new region: Orient"),
        (lambda row: [*row[:2], row[2] * 100], "unit may have changed"),
    ],
)
def test_new_data_that_looks_broken_stops_a_strict_run(review, first, change, said):
    run = review(SUM + NOVEMBER)
    ran = run(
        "--strict",
        first=first,
        change=lambda row: change(row) if row[0] >= date(2017, 12, 1) else row,
    )
    warnings = [one["message"] for one in ran.json["findings"] if one["rule"] == "new_data"]
    assert (ran.status, bool(warnings)) == ((1, True) if said else (0, False))
    assert not said or any(said in warning for warning in warnings), warnings


def test_a_file_that_no_longer_fits_is_named(review, meadow, tmp_path, budget):
    review(SUM + NOVEMBER)
    (tmp_path / "next.csv").write_text("day,region,net\n2017-12-01,North,5\n")
    said = meadow("run", tmp_path / "next.csv", budget, "review").err
    assert "next is like it, but lacks amount, and has net instead" in said


def test_a_review_from_the_app_gives_next_months_workbook(meadow, tmp_path, budget, server):
    measured = "Table: orders_2017_11\nMeasure: sum(amount)\nName: sales\nTime: day\n"
    server.will_say(
        plan("[why] Explain the change."),
        f"{measured}Before: month = '2017-10'\nAfter: month = '2017-11'",
        plan("[forecast] Forecast sales."),
        f"{measured}By: month\nAhead: 3",
    )
    app = app_for(server, sources=(str(export(tmp_path, 11)), str(budget)), effort="fast")

    async def script(pilot):
        await do(pilot, FOLLOWED["budget column"][0].replace("orders", "orders_2017_11"))
        await do(pilot, "ctrl+t", "Why did sales drop in November 2017?", "Forecast sales")
        await do(pilot, "/save review")
        assert "period=2017-11" in screen_text(app)
        await do(pilot, "r", "Against budget, {period:name}", "down", "u", "t", "=Notes", "p")
        await do(pilot, "escape", "enter", "enter")
        assert "Saved review." in notes(app)

    drive(app, script, NARROW)
    book = tmp_path / "review.xlsx"
    ran = meadow("run", export(tmp_path, 12), budget, "review", "-o", book)
    assert "South accounts for" in ran.out.partition("2. ")[0], ran.out + ran.err
    sheets = openpyxl.load_workbook(book)
    assert sheets.sheetnames == [
        "Summary",
        "Why did sales change in",
        "Against budget, December 2017",
        "Forecast sales",
    ]
    variance = sheets["Against budget, December 2017"]
    rows = [[*row[:4]] for row in variance.iter_rows(min_row=5, max_row=7, values_only=True)]
    assert rows == own(tmp_path, FOLLOWED["budget column"][1])
    assert (variance.freeze_panes, variance["B5"].number_format) == ("A5", "#,##0.00")
    assert len(sheets["Forecast sales"]._charts) == 1
    assert (sheets["Summary"]["A5"].value, sheets["Summary"]["A5"].data_type) == ("=Notes", "s")


def test_a_model_words_the_new_rows_only_on_request_and_only_truly(review, server):
    run = review(FOLLOWED["budget column"][0])
    true = "South had sales of 1,493.60, below its budget of 4,101."
    server.will_word(f"Answer: {true} North had sales of 9,999.")
    assert true not in run(*server.flags()).json["summary"] and not server.wording_requests
    ran = run("--word", *server.flags())
    assert ran.json["summary"] == true


def test_the_user_says_what_varies_and_code_proves_it(meadow, tmp_path, budget):
    app = app_for(sources=(str(export(tmp_path, 11)), str(budget)))
    share = f"SELECT ({SUM}{NOVEMBER}) / ({SUM}day >= '2016-03-17') AS share"
    head = "[analyses.draft]\nparameters = {period = '2017-11'}\n[[analyses.draft.steps]]\n"

    def declared(sql):
        return f'{head}sql = "{sql.replace("orders", "orders_2017_11")}"'

    async def script(pilot):
        await do(pilot, share.replace("orders", "orders_2017_11"), f"/save {tmp_path / 'r.toml'}")
        assert "period cannot be changed in a later run: 2016-03-17" in screen_text(app)
        start = share.replace("'2017-11-01'", ":period_start")
        await do(pilot, "e", declared(start))
        assert "2017-12-01 would stay" in screen_text(app)
        await do(pilot, declared(start.replace("< '2017-12-01'", "< :period_last")))
        assert "does not give the saved rows" in screen_text(app)
        await do(pilot, declared(start.replace("'2017-12-01'", ":period_end")), "enter", "enter")

    drive(app, script)
    ran = meadow("run", export(tmp_path, 12), budget, tmp_path / "r.toml", "--format=json")
    assert ran.json["rows"] == own(tmp_path, share.replace(NOVEMBER, DECEMBER))


def test_a_model_says_what_varies_and_code_proves_it(meadow, tmp_path, server):
    app = app_for(server, sources=(str(export(tmp_path, 11)),))
    share = f"SELECT ({SUM}{NOVEMBER}) / ({SUM}day >= '2016-03-17') AS share"
    written = share.replace("orders", "orders_2017_11")

    def declared(end):
        sql = written.replace("'2017-11-01'", ":period_start").replace("'2017-12-01'", end)
        head = "[analyses.draft]\nparameters = {period = '2017-11'}\nfixed = ['2016-03-17']"
        return f'```toml\n{head}\n[[analyses.draft.steps]]\nsql = "{sql}"\n```'

    server.will_say(declared(":period_last"), declared(":period_end"))

    async def script(pilot):
        await do(pilot, written, "/save review", "m", "ctrl+s", "enter", "enter")

    drive(app, script)
    assert "does not give the saved rows" in server.all_sent
    ran = meadow("run", december := export(tmp_path, 12), "review", "--format=json")
    with duckdb.connect() as database:
        sql = share.replace(NOVEMBER, DECEMBER).replace("orders", f"'{december}'")
        assert ran.json["rows"] == [pytest.approx([*database.execute(sql).fetchone()])], ran.out


@pytest.mark.parametrize("with_budget", [False, True])
def test_a_metric_belongs_to_later_files_with_the_same_header(
    meadow, tmp_path, budget, with_budget
):
    others = [budget] * with_budget
    with Workspace.open(export(tmp_path, 11), *others) as workspace:
        talk = Conversation(workspace, None)
        talk.memory.define(Metric("net", "sum(orders_2017_11.amount)", "orders_2017_11"))
        talk.memory.define(Metric("sales", "net * 1"))
        assert talk.ask("SELECT sales FROM metrics").status == "ok"
        talk.memory.save(analysis_of(talk.state, workspace, "all", True)[0], True)
    december = export(tmp_path, 12)
    right = own(tmp_path, "SELECT sum(amount) FROM orders")
    assert meadow("metric", december, "sales", "--format=json").json["rows"] == right
    ran = meadow("run", december, *others, "all", "--format=json")
    assert ran.json["rows"] == right, ran.out
    assert meadow("metric", budget, "sales").status != 0
    with Workspace.open(december) as workspace:
        own_metric = Metric("sales", "count(*)", "orders_2017_12")
        Conversation(workspace, None).memory.define(own_metric)
    counted = meadow("metric", december, "sales", "--format=json")
    assert counted.json["rows"] == [[731 * 6]]


def test_a_chart_by_series_is_native_too(review, tmp_path):
    run = review(
        "SELECT date_trunc('quarter', day)::DATE AS quarter, region, sum(amount) AS sales "
        "FROM orders GROUP BY 1, 2 ORDER BY 1, 2"
    )
    run("-o", tmp_path / "review.xlsx")
    book = openpyxl.load_workbook(tmp_path / "review.xlsx")
    [chart] = book.worksheets[1]._charts
    heading, *lines = book["Chart data"].iter_rows(values_only=True)
    assert (len(chart.series), book["Chart data"].sheet_state) == (3, "hidden")
    south = "SELECT sum(amount) FROM orders WHERE region = 'South' AND day >= '2017-10-01'"
    assert [[lines[-1][heading.index("South")]]] == own(tmp_path, south)


def test_a_review_stored_in_format_3_runs(meadow, tmp_path, budget):
    stored = Path(__file__).parents[2] / "fixtures" / "memory-v3-review.toml"
    ran = meadow("run", export(tmp_path, 12), stored, "--format=json")
    assert ran.json["rows"] == own(tmp_path, SUM + "day >= '2016-03-17'")
