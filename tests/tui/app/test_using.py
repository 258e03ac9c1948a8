"""Keys, focus and threads in the app. Every model reply here is scripted."""

import pytest
from textual.events import Key, Paste

from meadow_data import SourceError
from meadow_tui.app.panes.chat import ChatPane
from meadow_tui.app.widgets.prompt import Prompt
from tests.databases import ENDLESS
from tests.scripted import KEY, Partial, fenced, plan
from tests.tui.app.driver import (
    BY_COUNTRY,
    EVERY_ORDER,
    NARROW,
    NET_REVENUE,
    ORDERS_THAT_STOOD,
    PLAN,
    QUESTION,
    REPLIES,
    TO_THE_ANSWER,
    app_for,
    do,
    drive,
    screen_text,
    type_in,
    until,
)

COUNT = fenced("SELECT count(*) AS n FROM orders", "View: tally")


def questions(app):
    return [exchange.question for exchange in app.main_view.engine.scene.state.exchanges]


def test_after_an_answer_enter_asks_anew_and_the_feedback_key_corrects(server):
    server.always_says(COUNT)

    async def script(pilot):
        await do(pilot, "January?", "February?")
        assert questions(pilot.app) == ["January?", "February?"]
        assert [shared.view.draft for shared in pilot.app.main_view.engine.scene.state.views] == [
            False,
            True,
        ]
        await do(pilot, "ctrl+f")
        assert "Feedback on the answer" in screen_text(pilot.app)
        await do(pilot, "only shipped ones")
        assert questions(pilot.app) == ["January?", "February?"]
        assert "The analyst says: only shipped ones" in server.requests[-1].text

    drive(app_for(server), script)


def test_the_feedback_key_leaves_typed_text_alone_and_editing_keys_still_edit(server):
    server.will_say(PLAN)

    async def script(pilot):
        await do(pilot, QUESTION)
        await pilot.press(*"bc", "ctrl+a", "a", "ctrl+f", "ctrl+e", "d", "ctrl+j", "e")
        assert pilot.app.query_one(Prompt).text == "abcd\ne"
        assert pilot.app.main_view.engine.scene.state.need == "plan"

    drive(app_for(server), script)


def test_pasted_sql_keeps_all_its_lines():
    async def script(pilot):
        pilot.app.post_message(Paste("SELECT count(*) FROM orders\nWHERE order_id < 8"))
        await pilot.pause()
        await do(pilot, "enter")
        assert pilot.app.main_view.engine.conversation.answer.rows == [(7,)]

    drive(app_for(), script)


def test_enter_never_overtakes_a_burst_of_keys():
    async def script(pilot):
        for character in "SELECT count(*) FROM orders WHERE order_id < 8":
            pilot.app.post_message(Key(character, character))
        pilot.app.post_message(Key("enter", "\r"))
        await until(pilot, lambda: pilot.app.main_view.engine.scene.state.need)
        assert pilot.app.main_view.engine.conversation.answer.rows == [(7,)]

    drive(app_for(), script)


def test_next_does_not_pass_over_unsent_feedback(server):
    server.will_say(PLAN)

    async def script(pilot):
        await do(pilot, QUESTION)
        await pilot.press(*"no", "ctrl+n")
        assert (
            pilot.app.main_view.engine.scene.state.need,
            pilot.app.main_view.engine.scene.busy,
        ) == ("plan", False)

    drive(app_for(server), script)


def test_commands_can_be_typed(server):
    server.will_say(*REPLIES)

    async def script(pilot):
        await do(pilot, QUESTION, "<next>")
        assert pilot.app.main_view.engine.scene.state.need == "step"
        await do(pilot, "<end>")
        assert "Ended" in screen_text(pilot.app)

    drive(app_for(server), script)


def test_the_auto_advance_toggle_runs_what_is_waiting(server):
    server.will_say(PLAN, NET_REVENUE, BY_COUNTRY)

    async def script(pilot):
        await do(pilot, QUESTION, "ctrl+t")
        assert pilot.app.main_view.engine.scene.state.current.answer.status == "ok"
        assert "Ready · auto" in screen_text(pilot.app)

    drive(app_for(server), script)


@pytest.mark.parametrize("key", ["escape", "ctrl+c"])
def test_the_screen_stays_live_while_a_reply_streams_and_a_key_cancels(server, key):
    server.will_say(Partial("SELECT half_a_thought", "stall"), COUNT)

    async def script(pilot):
        await type_in(pilot, "How many?")
        await until(pilot, lambda: "half_a_thought" in screen_text(pilot.app))
        await pilot.press(*"more", "enter")
        await until(pilot, lambda: "Queued: more" in screen_text(pilot.app))
        await do(pilot, key)
        assert pilot.app.query_one(Prompt).text == "more"
        assert "✗ Cancelled." in screen_text(pilot.app)
        await do(pilot, "ctrl+r")
        assert pilot.app.main_view.engine.conversation.answer.rows == [(1400,)]

    drive(app_for(server), script)


def test_escape_stops_an_endless_query_and_quitting_does_not_wait_for_one():
    async def script(pilot):
        await type_in(pilot, f"{ENDLESS};")
        await until(pilot, lambda: "Running and checking" in screen_text(pilot.app))
        await do(pilot, "escape")
        assert "✗ Cancelled." in screen_text(pilot.app)
        await pilot.press("ctrl+r")
        await until(pilot, lambda: "Running and checking" in screen_text(pilot.app))
        await pilot.press("ctrl+q")

    app = app_for(query_timeout=900)
    drive(app, script)
    assert app.main_view.engine.conversation.answer.error == "Cancelled."


def test_with_no_model_words_are_told_how_to_connect():
    async def script(pilot):
        await do(pilot, "How many [b]orders[/x] <end>?")
        assert "How many [b]orders[/x] <end>?" in screen_text(pilot.app)
        assert "✗ No model is connected" in screen_text(pilot.app)

    drive(app_for(), script)


def test_a_huge_cell_is_shortened():
    async def script(pilot):
        await do(pilot, "SELECT printf('%.10000000c', 'x') AS text FROM orders LIMIT 1")
        assert "xxxx…" in screen_text(pilot.app)

    drive(app_for(), script)


def test_views_that_no_query_has_read_are_previewed_and_can_be_paged(server):
    renames = '{"staff": {"badge": "rep"}, "sales": {"handled_by": "rep"}}'
    server.will_say(plan("[schema_cleaner] Match the keys."), renames)

    async def script(pilot):
        await do(pilot, "Tidy up")
        assert "1,000+ rows" in screen_text(pilot.app)
        await do(pilot, "shift+tab", "[")
        assert "Central Desk" in screen_text(pilot.app)

    drive(app_for(server, sources=["sample:untidy"]), script)


def test_a_resize_keeps_focus_and_scroll_and_any_pane_zooms(server):
    server.will_say(*REPLIES)

    async def script(pilot):
        app, chat = pilot.app, pilot.app.query_one(ChatPane)
        await do(pilot, *TO_THE_ANSWER, "shift+tab")
        assert chat.scroll_y == chat.max_scroll_y > 3
        chat.scroll_to(y=3, animate=False)
        focused = app.focused
        await pilot.resize_terminal(*NARROW)
        await pilot.pause()
        assert (app.focused, chat.scroll_y) == (focused, 3)
        assert "draft revenue_by_country" in screen_text(app)
        await do(pilot, "f2")
        assert "Chat" not in screen_text(app)
        await do(pilot, "escape")
        assert "Chat" in screen_text(app)

    drive(app_for(server), script)


def test_the_palette_runs_an_action(server):
    server.will_say(*REPLIES)

    async def script(pilot):
        await do(pilot, QUESTION)
        await pilot.press("ctrl+p", *"End")
        await until(pilot, lambda: "End the question" in screen_text(pilot.app))
        await until(pilot, lambda: "Change the colours" not in screen_text(pilot.app))
        await pilot.app.workers.wait_for_complete()
        await pilot.press("enter")
        await until(pilot, lambda: pilot.app.main_view.engine.scene.state.active is None)

    drive(app_for(server), script)


def test_a_bad_source_closes_the_app_with_its_cause(tmp_path):
    app = app_for(sources=[str(tmp_path / "missing.db")])
    app.run(headless=True)
    assert isinstance(app.failure, SourceError)


def test_a_crash_prints_no_traceback_with_the_key_in_it(server, monkeypatch, capfd):
    def crash(*_, secret=KEY):
        raise RuntimeError("broken")

    monkeypatch.setattr(ChatPane, "welcome", crash)
    app = app_for(server)
    app.run(headless=True)
    assert str(app.failure) == "broken"
    assert capfd.readouterr() == ("", "")


def test_a_number_chooses_a_reading_and_ctrl_n_remembers_it(server):
    server.will_say(EVERY_ORDER, EVERY_ORDER, ORDERS_THAT_STOOD)

    async def script(pilot):
        await do(pilot, "/effort careful", "How many orders?", "7")
        assert pilot.app.query_one(Prompt).text == "7"
        pilot.app.query_one(Prompt).clear()
        await do(pilot, "2", "ctrl+n")
        assert "Remembered: How many orders?" in screen_text(pilot.app)
        await do(pilot, "How many orders?")
        answer = pilot.app.main_view.engine.conversation.answer
        assert (answer.tier, answer.text) == ("memory", "Counts the orders that stood.")

    drive(app_for(server, candidates=3), script)


def test_the_memory_page_forgets_undoes_and_edits():
    async def script(pilot):
        memory = pilot.app.main_view.engine.conversation.memory
        await do(pilot, "/rule refunds [b]never count", "/memory")
        assert "refunds [b]never count" in screen_text(pilot.app)
        await pilot.press("d")
        assert memory.rules == ()
        await pilot.press("u", "e")
        editor = pilot.app.screen.query_one("TextArea")
        good = editor.text.replace("refunds", "gifts")
        editor.text = "rules = ["
        await pilot.press("ctrl+s", "escape")
        assert (pilot.app.screen.focused, memory.rules) == (editor, ("refunds [b]never count",))
        editor.text = good
        await do(pilot, "ctrl+s")
        assert "gifts [b]never count" in screen_text(pilot.app)

    drive(app_for(), script)


@pytest.mark.parametrize("text", ["<back>", "/skip", "/back 7"])
def test_a_faulty_command_stays_in_the_prompt(text):
    async def script(pilot):
        await do(pilot, text)
        assert (pilot.app.query_one(Prompt).text, questions(pilot.app)) == (text, [])

    drive(app_for(), script)
