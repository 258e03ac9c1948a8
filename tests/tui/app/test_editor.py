"""The SQL editor."""

import pytest

from meadow_data import Workspace
from meadow_tui.app.widgets.sql_completing import SqlCompleter
from tests.databases import ENDLESS
from tests.tui.app.driver import app_for, do, drive, screen_text, type_in, until
from tests.tui.app.test_checking import INFLATED


def answer(pilot):
    return pilot.app.main_view.engine.conversation.answer


def test_a_typo_leaves_the_result_and_shows_in_the_editor():
    async def script(pilot):
        await do(pilot, "SELECT count(*) AS n FROM orders", "f4", "SELECT totl FROM orders")
        assert "no such column: totl" in screen_text(pilot.app)
        assert pilot.app.screen.focused.selected_text == "totl"
        assert (answer(pilot).rows, pilot.app.main_view.views.grid.count) == ([(1400,)], 1)
        await do(pilot, "SELECT count(*) FROM products")
        assert (len(pilot.app.screen_stack), answer(pilot).rows) == (1, [(60,)])

    drive(app_for(), script)


def test_a_warning_shows_in_the_editor_and_its_correction_runs_there():
    async def script(pilot):
        await do(pilot, "SELECT 1 FROM orders", "f4", INFLATED)
        assert "! Warning" in str(pilot.app.screen.query_one(".news").content)
        await do(pilot, "f7")
        assert (len(pilot.app.screen_stack), answer(pilot).rows) == (1, [(1400,)])

    drive(app_for(), script)


def test_escape_stops_an_endless_edit_and_loses_neither_it_nor_the_answer():
    async def script(pilot):
        await do(pilot, "SELECT count(*) FROM orders", "f4")
        await type_in(pilot, ENDLESS)
        await until(pilot, lambda: "Running it" in screen_text(pilot.app))
        await do(pilot, "escape")
        assert (pilot.app.screen.focused.text, answer(pilot).rows) == (ENDLESS, [(1400,)])

    drive(app_for(query_timeout=900), script)


def test_a_join_is_completed_and_the_query_laid_out():
    async def script(pilot):
        await do(pilot, "SELECT count(*) FROM orders o", "f4")
        await pilot.press(*" JOIN cust")
        await until(pilot, lambda: "customers ON" in screen_text(pilot.app))
        await pilot.press("tab", *" WHERE o.ship", "tab", "ctrl+l")
        assert pilot.app.screen.focused.text.splitlines()[1:] == [
            "FROM orders o",
            "JOIN customers ON customers.customer_id = o.customer_id",
            "WHERE o.shipping_fee",
        ]

    drive(app_for(), script)


@pytest.mark.parametrize(
    ("sql", "first"),
    [
        ("SELECT * FROM prod|", "products"),
        ("SELECT list_| FROM products", "list_price"),
        ("SELECT p.| FROM products AS p", "product_id"),
        ("SELECT stat| FROM orders o, products p", "o.status"),
        ("SELECT 1 FROM orders a JOIN customers b ON |", "b.customer_id = a.customer_id"),
        ("SELECT 1 FROM orders WHERE x = 'stat|", None),
        ("SELECT 1 FROM orders -- stat|", None),
        ("SELECT 1 FROM orders WHERE |", None),
    ],
)
def test_what_is_offered(sql, first):
    with Workspace.open("sample:sales") as workspace:
        completer = SqlCompleter(workspace.schema, [], workspace.dialect)
        completer.joins = workspace.joins()
    _, offered = completer.at(sql.replace("|", ""), sql.index("|"))
    assert (offered[0].text if offered else None) == first


def test_one_key_takes_the_query_that_an_error_suggests():
    async def script(pilot):
        await do(pilot, "SELECT count(stauts) FROM orders", "f7")
        assert answer(pilot).rows == [(1400,)]
        await do(pilot, "f4", "SELECT count(list_pirce) FROM products", "f7")
        assert answer(pilot).rows == [(60,)]

    drive(app_for(), script)
