"""Steering, the prompt, the preview and saved conversations. Model replies are scripted."""

import pytest
from textual.events import Key

from meadow_agents.history.folder import summaries
from meadow_data import MeadowError
from meadow_tui.app.actions.dispatch import FUNCTIONS
from meadow_tui.setup.config import Config, config_path, read_config
from meadow_tui.setup.keys import ACTIONS
from tests.databases import run_elsewhere
from tests.scripted import Partial
from tests.tui.app.driver import (
    ALL_REVENUE,
    BY_COUNTRY,
    EVERY_ORDER,
    PLAN,
    QUESTION,
    app_for,
    do,
    drive,
    notes,
    screen_text,
    type_in,
    until,
)

MANY = (
    "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 120000) "
    "SELECT n, 'row ' || n AS label FROM r;"
)


def rows(pilot):
    return pilot.app.main_view.engine.conversation.answer.rows


def test_editing_an_earlier_step_makes_the_later_one_stale(server):
    server.will_say(PLAN, ALL_REVENUE, BY_COUNTRY, BY_COUNTRY)
    edited = "SELECT customer_id, 7 AS revenue FROM orders GROUP BY 1"

    async def script(pilot):
        await do(pilot, QUESTION, "ctrl+n", "ctrl+n", "tab", "up", "f4")
        editor = pilot.app.screen.focused
        assert ("sum(i.quantity" in editor.text, editor.is_syntax_aware) == (True, True)
        await do(pilot, edited)
        assert "out of date: 2. Average" in screen_text(pilot.app)
        await do(pilot, "/attempts")
        assert f"+ {edited}" in screen_text(pilot.app)
        await do(pilot, "escape", "ctrl+n")
        assert {row[1] for row in rows(pilot)} == {7}

    drive(app_for(server), script)


def test_the_query_of_an_earlier_question_is_edited_as_a_new_one():
    async def script(pilot):
        await do(pilot, "SELECT 1 FROM orders", "SELECT 2 FROM orders", "tab", "home", "f4")
        await do(pilot, "select count(*) from products -- all")
        assert (len(pilot.app.main_view.engine.scene.state.exchanges), rows(pilot)) == (3, [(60,)])

    drive(app_for(), script)


def test_sage_can_be_asked_while_swift_is_still_writing(server):
    server.will_say(Partial("SELECT half", "stall"), EVERY_ORDER)

    async def script(pilot):
        await type_in(pilot, "How many?")
        await until(pilot, lambda: "SELECT half" in screen_text(pilot.app))
        await pilot.press("ctrl+l")
        await until(pilot, lambda: "by the larger model" in screen_text(pilot.app))

    drive(app_for(server), script)


def test_the_exact_prompt_can_be_read_and_copied(server):
    server.will_say(EVERY_ORDER)

    async def script(pilot):
        await do(pilot, "How many [b]orders?", "tab", "p", "c")
        for message in server.requests[0].body["messages"]:
            assert message["content"] in pilot.app.clipboard

    drive(app_for(server), script)


def test_the_prompt_completes_names_and_recalls_what_was_typed():
    async def first(pilot):
        await pilot.press(*"SELECT @orders.ship", "tab", *" FROM @ord", "down", "enter")
        assert pilot.app.prompt.text == "SELECT orders.shipping_fee FROM orders"
        await do(pilot, "enter")
        await pilot.press(*"a@b", "ctrl+j", "c", "up", "up")
        assert pilot.app.prompt.text.endswith("FROM orders")
        await pilot.press("down")
        assert pilot.app.prompt.text == "a@b\nc"

    async def later(pilot):
        await pilot.press("up")
        assert pilot.app.prompt.text == "SELECT orders.shipping_fee FROM orders"

    drive(app_for(), first)
    drive(app_for(), later)


def test_every_action_is_in_the_palette_and_the_help_and_none_crashes():
    assert ACTIONS.keys() <= FUNCTIONS.keys()

    async def script(pilot):
        titles = {command.title for command in pilot.app.get_system_commands(pilot.app.screen)}
        assert titles == {action.title for name, action in ACTIONS.items() if name != "palette"}
        await do(pilot, "f1", "c", "escape")
        assert all(f"/{name} " in pilot.app.clipboard for name in ACTIONS)
        for before in ((), ("SELECT * FROM products",)):
            await do(pilot, *before)
            for name in [name for name in ACTIONS if name not in ("quit", "new", "tour")]:
                pilot.app.action_do(name)
                await do(pilot)
                while len(pilot.app.screen_stack) > 1:
                    await pilot.press("escape")
                pilot.app.prompt.clear()

    app = app_for()
    drive(app, script)
    assert app.failure is None


def test_keys_can_be_remapped_and_the_hints_follow(server):
    server.will_say(PLAN, ALL_REVENUE)

    async def script(pilot):
        await do(pilot, QUESTION, "ctrl+n")
        assert "F5 runs the plan" in screen_text(pilot.app)
        await do(pilot, "f5")
        assert pilot.app.main_view.engine.scene.state.need == "step"

    drive(app_for(server, Config(keys={"next": "F5"})), script)


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"nxt": "f5"}, "no action"),
        ({"next": "n"}, "cannot be"),
        ({"next": "ctrl+m"}, "cannot be"),
        ({"next": "ctrl+r"}, "both next and retry"),
    ],
)
def test_a_key_that_cannot_work_is_named(keys, problem):
    with pytest.raises(MeadowError, match=problem):
        app_for(config=Config(keys=keys))


def test_the_theme_is_kept():
    async def script(pilot):
        assert not config_path().exists()
        pilot.app.theme = "nord"
        await pilot.pause()

    drive(app_for(), script)
    assert app_for(config=read_config()).theme == "nord"


def test_the_schema_browser_searches_and_shows_profile_and_joins():
    async def script(pilot):
        await do(pilot, "f3")
        await pilot.press(*"client_")
        await until(pilot, lambda: "sales.client_id = clients.acct_no" in screen_text(pilot.app))
        assert "distinct" in screen_text(pilot.app)
        await do(pilot, "enter")
        assert pilot.app.prompt.text == "sales.client_id"

    drive(app_for(sources=["sample:untidy"]), script)


def test_the_preview_pages_sorts_filters_and_copies():
    async def script(pilot):
        grid = pilot.app.main_view.views.grid
        await do(pilot, MANY, "shift+tab")
        assert "1,000+ rows" in screen_text(pilot.app)
        await do(pilot, "end")
        await until(pilot, lambda: "120,000 of 120,000 rows" in screen_text(pilot.app))
        await do(pilot, "up", "y")
        assert pilot.app.clipboard == "119999\trow 119999"
        await do(pilot, "s", "s")
        assert grid.current_row == (120000, "row 120000")
        await do(pilot, "/", "<= 30")
        assert (grid.count, grid.current_row[0]) == (30, 30)
        await do(pilot, "/", "where nope")
        assert (grid.count, "no such column" in screen_text(pilot.app)) == (30, True)
        await do(pilot, "/", "ROW 1199", "right", "c")
        assert (grid.count, pilot.app.clipboard) == (111, "row 119999")

    drive(app_for(), script)


def test_a_huge_cell_is_inspected_and_copied_whole():
    async def script(pilot):
        await do(pilot, "SELECT '[/x]' || printf('%.*c', 3000000, 'a') AS big;", "shift+tab")
        await do(pilot, "enter", "c")
        assert "big, row 1: text, 3,000,004 characters" in screen_text(pilot.app)
        assert len(pilot.app.clipboard) == 3_000_004

    drive(app_for(), script)


def test_views_are_renamed_traced_and_dropped():
    async def script(pilot):
        await do(
            pilot, "SELECT * FROM orders", "/rename base", "SELECT count(*) FROM base", "ctrl+n"
        )
        await do(pilot, "shift+tab", "b")
        assert "└ base  view" in screen_text(pilot.app)
        assert "  └ orders  table" in screen_text(pilot.app)
        await do(pilot, "escape", "[", "r", "customers")
        assert "called customers already" in screen_text(pilot.app)
        await do(pilot, "escape", "d")
        assert "dropped too: base_query" in screen_text(pilot.app)
        await do(pilot, "down", "enter")
        assert not list(pilot.app.main_view.engine.conversation.workspace.views)

    drive(app_for(), script)


def test_an_export_has_every_row_and_replaces_nothing_unasked(tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("mine")

    async def script(pilot):
        await do(pilot, MANY, "ctrl+s", str(file))
        assert ("exists already" in screen_text(pilot.app), file.read_text()) == (True, "mine")
        await do(pilot, "down", "down", "space", "enter")
        await until(pilot, lambda: "Wrote 120,000 rows" in notes(pilot.app))
        await do(pilot, "/report", str(tmp_path / "report.md"))

    drive(app_for(), script)
    assert len(file.read_text().splitlines()) == 120_001
    assert "first 20 of more than 1,000 rows" in (tmp_path / "report.md").read_text().lower()


def test_the_picker_reopens_a_conversation_and_points_out_a_changed_schema(shop_file):
    async def first(pilot):
        await do(
            pilot, "SELECT name, country FROM customers", "ctrl+n", "/new", "SELECT 1 FROM orders"
        )

    async def later(pilot):
        await do(pilot, "ctrl+o", "d", "down", "enter", "enter")
        assert "customers.city is new" in screen_text(pilot.app)
        assert "3 rows, as saved" in screen_text(pilot.app)
        assert pilot.app.main_view.views.grid.count == 4
        await do(pilot, "SELECT count(*) FROM customers_query")
        assert rows(pilot) == [(4,)]

    drive(app_for(sources=[str(shop_file)]), first)
    run_elsewhere(shop_file, "sqlite", "ALTER TABLE customers ADD city")
    run_elsewhere(shop_file, "sqlite", "INSERT INTO customers (id) VALUES (9)")
    drive(app_for(), later)
    assert [len(summary.questions) for summary in summaries()] == [2]


def test_a_conversation_that_cannot_be_opened_leaves_the_present_one(shop_file):
    async def first(pilot):
        await do(pilot, "SELECT 1 FROM orders")

    async def later(pilot):
        await do(pilot, "SELECT count(*) FROM orders", "ctrl+o", "enter")
        assert ("no longer there" in notes(pilot.app), rows(pilot)) == (True, [(1400,)])

    drive(app_for(sources=[str(shop_file)]), first)
    shop_file.unlink()
    drive(app_for(), later)


def test_earlier_questions_come_back_on_scrolling_up():
    async def script(pilot):
        await do(pilot, *(f"SELECT {n} AS mark_{n} FROM orders LIMIT 1" for n in range(10)))
        for _ in range(20):
            await do(pilot, "pageup")
        assert "› SELECT 0 AS mark_0" in screen_text(pilot.app)
        await do(pilot, "tab", "home")
        assert pilot.app.main_view.engine.scene.chosen == (0, 0)

    drive(app_for(), script)


def test_keys_right_behind_a_dialogs_key_go_to_the_dialog():
    async def script(pilot):
        await do(pilot, "SELECT * FROM products", "ctrl+n", "shift+tab")
        for key, character in [("slash", "/"), *zip("drip", "drip", strict=True)]:
            pilot.app.post_message(Key(key, character))
        await do(pilot)
        assert (len(pilot.app.screen_stack), pilot.app.screen.focused.value) == (2, "drip")

    drive(app_for(), script)


def test_neither_history_nor_quitting_drops_what_is_being_written():
    async def script(pilot):
        await do(pilot, "SELECT 1 FROM orders")
        await pilot.press(*"draft", "up", "backspace", "down")
        assert pilot.app.prompt.text == "draft"
        await do(pilot, "f4", "x", "ctrl+q")
        assert pilot.app.screen.focused.text == "SELECT 1 FROM ordersx"

    drive(app_for(), script)
