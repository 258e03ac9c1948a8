"""Whole flows as they look. Every model reply here is scripted."""

import os
from datetime import datetime

import pytest

from meadow_agents.history.folder import summaries
from meadow_tui.app.main import MeadowApp
from meadow_tui.setup.config import Config
from meadow_tui.setup.settings import Settings
from meadow_tui.tour import tour_settings
from tests.scripted import fenced, scored
from tests.tui.app import driver
from tests.tui.app.driver import NARROW, QUESTION, REPLIES, TO_THE_ANSWER, WIDE, app_for, do

INFLATED = "SELECT sum(shipping_fee) AS fees FROM orders JOIN order_items USING (order_id)"
MONTHLY = "SELECT substr(ordered_at, 1, 7) AS month, count(*) AS orders FROM orders"
BY_YEAR = (
    "SELECT substr(ordered_at, 1, 4) AS year, status, count(*) AS orders FROM orders GROUP BY 1, 2"
)
COHORTS = (
    "WITH y AS (SELECT customer_id, CAST(substr(ordered_at, 1, 4) AS INT) AS year FROM orders), "
    "f AS (SELECT customer_id, min(year) AS first_year FROM y GROUP BY 1) "
    "SELECT first_year, year - first_year AS years_later, count(DISTINCT customer_id) AS customers "
    "FROM y JOIN f USING (customer_id) GROUP BY 1, 2"
)

FLOWS = {
    "plan": (REPLIES, [QUESTION]),
    "feedback": (REPLIES, [QUESTION, "ctrl+n", driver.FEEDBACK]),
    "repair": (REPLIES, TO_THE_ANSWER),
    "chosen_step": (REPLIES, [*TO_THE_ANSWER, "ctrl+n", "PLAN", "up"]),
    "failure": ([fenced("SELEC 1")] * 6, [QUESTION, "BRANCHES"]),
    "end": (REPLIES, [*TO_THE_ANSWER, "ctrl+g", "VIEWS"]),
    "warning": (
        [fenced(INFLATED, "View: shipping"), "Stand by: the fee is wanted for each line."],
        ["What did we charge for shipping?"],
    ),
    "answer": ([driver.BY_MONTH], ["How many orders are there each month?"]),
    "unfolded": (REPLIES, [*TO_THE_ANSWER, "f5"]),
    "why": ([], ["1", "1"]),
    "figure": ([], ["1", "1", "CHAT", "right", "right"]),
    "workings": (REPLIES, [*TO_THE_ANSWER, "BRANCHES"]),
    "wide_table": (
        [],
        ["SELECT * FROM orders JOIN customers USING (customer_id)", "VIEWS", *["right"] * 7],
    ),
    "grouped": ([], [BY_YEAR, "f6", "right"]),
    "stacked": ([], [BY_YEAR, "f6", "right", "right"]),
    "cohorts": ([], [COHORTS, "f6"]),
    "gap": ([], [f"{MONTHLY} WHERE ordered_at NOT LIKE '2024-0%' GROUP BY 1", "f6"]),
    "words": (
        ["Schema: Two tables hold **sales**:\n\n- `orders`\n- `order_items`"],
        ["What is there?"],
    ),
    "editor_error": ([], ["SELECT count(*) FROM orders", "f4", "SELECT totl\nFROM orders"]),
    "editor_warning": ([], ["SELECT count(*) FROM orders", "f4", INFLATED]),
    "report": (REPLIES, [*TO_THE_ANSWER, "/report"]),
    "help": ([], ["f1"]),
    "editor": (REPLIES, [QUESTION, "ctrl+n", "f4"]),
    "attempts": (REPLIES, [*TO_THE_ANSWER, "/attempts"]),
    "stale": (REPLIES, [*TO_THE_ANSWER, "/back 1"]),
    "skipped": ([*REPLIES[:2], driver.EVERY_ORDER], [QUESTION, "ctrl+n", "/skip"]),
    "reword": (REPLIES, [QUESTION, "ctrl+n", "/reword"]),
    "sage": ([driver.EVERY_ORDER, driver.ORDERS_THAT_STOOD], ["How many orders?", "ctrl+l"]),
    "prompt_sent": ([driver.EVERY_ORDER], ["How many orders?", "/sent"]),
    "schema": ([], ["f3", "down", "down"]),
    "browsing": ([], ["SELECT * FROM orders", "VIEWS", "f2", "right", "s", "/", "> 100", "down"]),
    "cell": ([], ["""SELECT '{"sizes": [250, 1000], "roast": "dark"}' AS details;""", "/inspect"]),
    "lineage": (REPLIES, [*TO_THE_ANSWER, "/lineage"]),
    "plot": ([driver.BY_MONTH], ["plot the orders by month"]),
    "scatter": ([], ["SELECT list_price, unit_cost FROM products", "f6"]),
    "histogram": ([], ["SELECT list_price FROM products", "f6"]),
    "export": (REPLIES, [*TO_THE_ANSWER, "ctrl+s"]),
    "solve": (
        [*[driver.BY_VERSION] * 3, driver.BY_VALUE],
        ["/solve 9.9 or 9.11, which is bigger?"],
    ),
    "python": ([driver.FIT], ["How does a product's price follow its id?"]),
    "readings": (
        [driver.EVERY_ORDER] * 2 + [driver.ORDERS_THAT_STOOD],
        ["/effort careful", "How many orders?"],
    ),
    "estimate": (driver.JUDGING, ["Which customers sound like manufacturers?"]),
    "memory": (
        [driver.EVERY_ORDER],
        ["/rule revenue excludes refunds", "How many orders?", "ctrl+n", "/memory", "down"],
    ),
}
GRADES = {"solve": [scored(2, "These are decimals, not versions: compare them as numbers.")] * 3}
TABS = {
    WIDE: {"PLAN": 1, "CHAT": 2, "BRANCHES": 3, "VIEWS": 4},
    NARROW: {"CHAT": 1, "PLAN": 2, "BRANCHES": 3, "VIEWS": 4},
}


@pytest.fixture(params=[WIDE, NARROW], ids=["140x40", "80x24"])
def size(request):
    return request.param


@pytest.mark.parametrize("flow", FLOWS)
def test_flow(snap_compare, server, size, flow, monkeypatch):
    assert looks_the_same(snap_compare, server, size, flow, monkeypatch)


@pytest.mark.parametrize("flow", ["answer", "warning", "editor_error", "grouped"])
def test_light_theme(snap_compare, server, size, flow, monkeypatch):
    light = Config(offer_setup=False, theme="meadow-light")
    assert looks_the_same(snap_compare, server, size, flow, monkeypatch, light)


@pytest.mark.parametrize("flow", ["grouped", "stacked", "cohorts"])
def test_no_colour(snap_compare, server, flow, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert looks_the_same(snap_compare, server, NARROW, flow, monkeypatch)


def looks_the_same(snap_compare, server, size, flow, monkeypatch, config=driver.SQL_ONLY):
    # The prompt names the version, which differs between machines.
    monkeypatch.setattr(
        "meadow_data.connectors.sqlite.connector.SqliteConnector.engine", "SQLite 3.40.1"
    )
    replies, moves = FLOWS[flow]
    server.will_say(*replies)
    server.critic_will_say(*GRADES.get(flow, ()))
    moves = [key for move in moves for key in (["tab"] * TABS[size].get(move, 0) or [move])]
    app = app_for(server, config, candidates=3)
    return snap_compare(
        app, terminal_size=size, run_before=lambda pilot: driver.do_for_a_picture(pilot, *moves)
    )


@pytest.mark.parametrize("page", ["offer", "ways", "hosted", "embedded"])
def test_first_run(snap_compare, monkeypatch, size, page):
    monkeypatch.setattr("meadow_tui.app.actions.setup.is_installed", lambda: True)
    if page == "offer":
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-never-sent")
    moves = {"hosted": ["enter", "enter"], "embedded": ["down", "down", "enter"]}.get(page, [])
    run = lambda pilot: driver.do_for_a_picture(pilot, *moves)  # noqa: E731
    assert snap_compare(app_for(config=Config()), terminal_size=size, run_before=run)


def test_tour(snap_compare, size):
    app = MeadowApp(tour_settings(Settings()))
    assert snap_compare(app, terminal_size=size, run_before=lambda p: do(p, "enter", "ctrl+n"))


def test_completion(snap_compare, size):
    async def run(pilot):
        await do(pilot)
        await pilot.press(*"Revenue by @co")

    assert snap_compare(app_for(), terminal_size=size, run_before=run)


def test_completion_in_the_editor(snap_compare, size):
    async def run(pilot):
        await do(pilot, "SELECT count(*) FROM orders", "f4", "space")
        await pilot.press(*"JOIN ")
        await driver.until(pilot, lambda: "customers ON" in driver.screen_text(pilot.app))

    assert snap_compare(app_for(), terminal_size=size, run_before=run)


def test_saved_conversations(snap_compare, size):
    async def run(pilot):
        await do(pilot, "SELECT 1 FROM orders", "SELECT 2 FROM orders", "/new")
        noon = datetime(2026, 1, 2, 12).timestamp()
        os.utime(summaries()[0].path, (noon, noon))
        await do(pilot, "ctrl+o")

    assert snap_compare(app_for(), terminal_size=size, run_before=run)


def test_no_model(snap_compare, size):
    assert snap_compare(app_for(), terminal_size=size, run_before=do)


def test_awkward_cells_in_a_light_theme(snap_compare, size):
    async def run(pilot):
        pilot.app.theme = "textual-light"
        await do(
            pilot,
            "SELECT '[/x]' || char(27) || '[31m' AS \"[b]\", NULL AS absent, '' AS blank, "
            "x'00ff' AS blob, -list_price AS minus FROM products WHERE product_id < 4",
        )

    assert snap_compare(app_for(), terminal_size=size, run_before=run)
