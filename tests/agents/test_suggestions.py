"""Questions that code suggests. No model is connected."""

from datetime import date, timedelta

import pytest

from meadow_agents import Conversation
from meadow_agents.analyses.suggesting import command_for, follow_up_suggestions, rows_behind
from meadow_agents.engine.commands import Edit, TryEdit
from meadow_data import MeadowError, Workspace
from meadow_data.analysis import Suggestion
from tests.changes import HALVED, sales
from tests.conftest import UNHURRIED

STOOD = "FROM orders WHERE status <> 'cancelled'"


@pytest.fixture
def sample():
    with Workspace.open("sample:sales", **UNHURRIED) as workspace:
        yield Conversation(workspace)


def take(talk, suggestion):
    list(talk.send(command_for(suggestion)))
    return talk.answer


def moves_after(talk, sql):
    list(talk.send(sql))
    return {
        m.label: m for m in follow_up_suggestions(talk.state.active.reply, talk.workspace, False)
    }


@pytest.mark.parametrize("source", ["sample:sales", "sample:untidy"])
def test_every_starter_is_answered_with_no_model(source):
    with Workspace.open(source, **UNHURRIED) as workspace:
        talk = Conversation(workspace)
        answers = [take(talk, starter) for starter in workspace.semantic_layer.suggester.starters()]
    assert [(a.status, a.usage.calls, bool(a.rows)) for a in answers] == [("ok", 0, True)] * 4


def test_a_breakdown_keeps_the_filter_and_adds_up_to_the_answer(sample):
    moves = moves_after(sample, f"SELECT count(*) AS n {STOOD}")
    total = sample.answer.rows[0][0]
    regrouped = [move for label, move in moves.items() if not label.startswith("the rows")]
    assert len(regrouped) == 3
    for move in regrouped:
        answer = take(sample, move)
        assert sum(count for _, count in answer.rows) == total
        assert "filter still applies: status <> 'cancelled'" in answer.assumptions[0]


def test_the_rows_behind_a_figure_are_those_that_were_counted(sample):
    list(sample.send(f"SELECT rep_id, count(*) AS n {STOOD} GROUP BY 1"))
    reply = sample.state.active.reply
    assert None in dict(reply.result.rows)
    for row in reply.result.rows:
        behind = rows_behind(reply, row, sample.workspace)
        assert len(sample.workspace.run(behind.sql).rows) == row[1]


def test_rows_are_not_guessed_for_a_group_whose_key_is_not_shown(sample):
    list(sample.send("SELECT status, count(*) FROM orders GROUP BY status, rep_id"))
    reply = sample.state.active.reply
    with pytest.raises(MeadowError, match="does not show all"):
        rows_behind(reply, reply.result.rows[0], sample.workspace)


def test_a_series_offers_why_it_moved(open_database, engine):
    with open_database(engine, sales(HALVED)) as workspace:
        talk = Conversation(workspace)
        moves = moves_after(
            talk,
            "SELECT substr(CAST(sold AS TEXT), 1, 7) AS month, sum(quantity * price) AS revenue "
            "FROM sales GROUP BY 1",
        )
        (july, august), why = sorted(talk.answer.rows), moves["why it fell in August 2024"]
        total = take(talk, why).rows[-1]
    assert total[1:3] == pytest.approx((july[1], august[1]))


@pytest.mark.parametrize(
    ("days", "months"), [(182, ["March 2024", "June 2024"]), (170, ["March 2024"])]
)
def test_a_series_offers_its_latest_change_once_that_period_is_over(open_database, days, months):
    dates = (date(2024, 1, 1) + timedelta(n) for n in range(days))
    rows = ", ".join(f"('{day}', {day.month + 50 * (day.month > 2)})" for day in dates)
    script = f"CREATE TABLE t (sold DATE, amount INT); INSERT INTO t VALUES {rows}"
    moves = moves_after(
        Conversation(open_database("duckdb", script)),
        "SELECT date_trunc('month', sold) AS month, sum(amount) AS sales FROM t GROUP BY 1",
    )
    assert [label.split(" in ")[1] for label in moves if label.startswith("why")] == months


def test_a_change_larger_than_any_other_month_had_is_not_put_down_to_chance():
    with Workspace.open("sample:tea", **UNHURRIED) as workspace:
        talk = Conversation(workspace)
        moves = moves_after(
            talk,
            "SELECT date_trunc('month', order_date) AS month, sum(amount) AS sales FROM orders "
            "WHERE order_date < '2025-11-01' GROUP BY 1",
        )
        summary = take(talk, moves["why it rose in October 2023"]).summary
    assert "The change is broad" in summary
    assert "chance" not in summary


def test_a_period_that_has_only_begun_is_pointed_out(open_database, engine):
    days = (date(2024, 1, 1) + timedelta(n) for n in range(158))
    rows = ", ".join(f"('{day}', 5)" for day in days)
    script = f"CREATE TABLE t (sold DATE, amount INT); INSERT INTO t VALUES {rows}"
    with open_database(engine, script) as workspace:
        answer = take(Conversation(workspace), workspace.semantic_layer.suggester.starters()[0])
    assert answer.summary.endswith("to 30 in June 2024. The last month is incomplete.")


@pytest.mark.parametrize(("days", "is_whole"), [(28, True), (30, False)])
def test_so_is_a_week(open_database, engine, days, is_whole):
    rows = ", ".join(f"('{date(2024, 1, 1) + timedelta(n)}')" for n in range(days))
    script = f"CREATE TABLE t (sold DATE); INSERT INTO t VALUES {rows}"
    week = (
        "date(sold, 'weekday 0', '-6 days')" if engine == "sqlite" else "date_trunc('week', sold)"
    )
    with open_database(engine, script) as workspace:
        said = Conversation(workspace).ask(
            f"SELECT {week} AS week, count(*) AS n FROM t GROUP BY 1"
        )
    ending = "to 2 in the week of 29 January 2024. The last week is incomplete."
    assert said.summary.endswith("Count stayed at 7." if is_whole else ending)


def test_an_edit_that_fails_leaves_the_answer_and_its_view(sample):
    list(sample.send("SELECT count(*) FROM orders"))
    before = (sample.state, [*sample.events], [*sample.workspace.views])
    with pytest.raises(MeadowError, match="no such table"):
        list(sample.send(TryEdit(Edit("SELECT 1 FROM odrers"))))
    assert (sample.state, sample.events, [*sample.workspace.views]) == before


WITH_CUSTOMERS = "FROM orders o JOIN customers c USING (customer_id)"


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT c.country, c.name, count(*) n {WITH_CUSTOMERS} GROUP BY c.country",
        "SELECT status, shipping_fee, count(*) FROM orders",
        "SELECT p.name, count(*) FROM order_items JOIN products p USING (product_id) "
        "GROUP BY p.product_id",
    ],
)
def test_a_column_that_is_not_grouped_by_does_not_narrow_the_rows(sample, sql):
    *_, behind = moves_after(sample, sql).values()
    assert len(sample.workspace.run(behind.sql).rows) == sample.answer.rows[0][-1]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(cast(quantity AS numeric) * 2) AS n FROM order_items",
        "SELECT count(*) AS n FROM orders WHERE cast(ordered_at AS date) = 2024",
        "WITH customers AS (SELECT * FROM main.customers WHERE country = 'Japan') SELECT count(*) "
        "AS n FROM orders WHERE customer_id NOT IN (SELECT customer_id FROM customers)",
        "SELECT min(date(ordered_at)) AS week, count(*) FROM orders "
        "GROUP BY strftime('%Y-%W', ordered_at)",
    ],
)
def test_no_move_is_offered_that_would_mean_something_else(sample, sql):
    labels = " ".join(moves_after(sample, sql))
    assert "customer" not in labels and "why" not in labels
    assert "cast" not in sql or not labels


@pytest.mark.parametrize("cells", ["min(COLUMNS(*)) FROM t", "count(*) FROM t, unnest([1, 2])"])
def test_odd_sql_gives_no_crash(open_database, cells):
    with open_database("duckdb", "CREATE TABLE t AS SELECT 1 AS a, 2 AS b") as workspace:
        assert not [m for m in moves_after(Conversation(workspace), f"SELECT {cells}") if "by" in m]


def test_why_is_about_the_measure_that_it_names(sample):
    sql = "SELECT substr(ordered_at, 1, 7), count(*), sum(shipping_fee) FROM orders GROUP BY 1"
    why, *_ = moves_after(sample, f"{sql} ORDER BY 3 DESC").values()
    fees = {row[2] for row in sample.answer.rows}
    assert "shipping fee" in why.question and {*take(sample, why).rows[-1][1:3]} <= fees


def test_starters_leave_out_a_files_total_row_and_name_a_key_by_its_column(tmp_path):
    rows = [f"{n},{['EMEA', 'NA', 'APAC'][n % 3]},10" for n in range(1, 13)]
    (tmp_path / "sales.csv").write_text("\n".join(["id,region,amount", *rows, "Total,,120"]))
    (tmp_path / "targets.csv").write_text("region,goal\nEMEA,5\nNA,6\nAPAC,7")
    with Workspace.open(tmp_path, **UNHURRIED) as workspace:
        first = workspace.semantic_layer.suggester.starters()[0]
        answer = take(Conversation(workspace), first)
    assert (first.label, [row[1] for row in answer.rows]) == ("by region", [40, 40, 40])


BY_MONTH = "SELECT substr(CAST(sold AS TEXT), 1, 7) AS month, sum(amount) AS amount FROM t"


def daily_sales(last_day, falls_on=date.max):
    first = date(2023, 1, 1)
    days = (first + timedelta(n) for n in range((last_day - first).days + 1))
    rows = ", ".join(f"('{day}', {5 if day < falls_on else 2})" for day in days)
    return f"CREATE TABLE t (sold DATE, amount INT); INSERT INTO t VALUES {rows}"


@pytest.mark.parametrize(
    ("last_day", "where", "is_offered"),
    [(30, "", True), (28, "", True), (12, "", False), (30, "WHERE sold < '2024-06-12'", False)],
)
def test_why_is_offered_of_the_last_month_only_if_it_is_whole(
    open_database, engine, last_day, where, is_offered
):
    script = daily_sales(date(2024, 6, last_day), falls_on=date(2024, 6, 1))
    with open_database(engine, script) as workspace:
        moves = moves_after(Conversation(workspace), f"{BY_MONTH} {where} GROUP BY 1")
    [why] = [move.change for move in moves.values() if move.change]
    assert ("2024-06" in why.after) == is_offered


def test_a_long_series_offers_its_forecast(open_database, engine):
    with open_database(engine, daily_sales(date(2024, 6, 30))) as workspace:
        talk = Conversation(workspace)
        cut_short = moves_after(talk, f"{BY_MONTH} WHERE sold < '2024-06-01' GROUP BY 1")
        answer = take(talk, moves_after(talk, f"{BY_MONTH} GROUP BY 1")["forecast"])
    assert "forecast" not in cut_short
    assert [str(row[0])[:7] for row in answer.rows[-3:]] == ["2024-07", "2024-08", "2024-09"]
    assert answer.rows[-1][2] == pytest.approx(152, rel=0.1)


@pytest.mark.parametrize(
    ("name", "is_offered"), [("target", True), ("takings_goal", True), ("cost_budget", False)]
)
def test_a_metric_is_set_against_its_own_target_in_the_last_whole_month(
    open_database, engine, tmp_path, name, is_offered
):
    memory = tmp_path / "team.toml"
    memory.write_text(
        f'version = 3\n[metrics.{name}]\ntable = "aims"\nmeasure = "sum(aim)"\ntime = "due"\n'
        '[metrics.takings]\ntable = "t"\nmeasure = "sum(amount)"\ntime = "sold"\n'
    )
    script = daily_sales(date(2024, 6, 12)) + (
        "; CREATE TABLE aims (due DATE, aim INT);"
        "INSERT INTO aims VALUES ('2024-05-01', 200), ('2024-06-01', 300)"
    )
    with open_database(engine, script) as workspace:
        talk = Conversation(workspace, memory=memory)
        starters = workspace.semantic_layer.suggester.starters()
        totals = [take(talk, one).rows[-1][1:3] for one in starters if one.change]
    assert totals == [(200, 155)] * is_offered


def test_the_rows_behind_a_problem_get_no_warning_and_a_heading_of_their_own():
    with Workspace.open("sample:tea", **UNHURRIED) as workspace:
        talk = Conversation(workspace)
        audit = take(talk, Suggestion("What is wrong with this data?", is_audit=True))
        rows = take(talk, rows_behind(talk.state.active.reply, audit.rows[0], workspace))
    assert (len(rows.rows), rows.confirmed) == (31, True)
    assert rows.title == "The rows of orders with the problem"
