"""Teaching Meadow in the app. Every model reply here is scripted."""

from meadow_agents.memory.store import Memory
from meadow_data.knowledge.definitions.model import Note, StatedJoin
from tests.scripted import fenced
from tests.tui.app.driver import NARROW, app_for, do, drive, notes, screen_text

LASTING = "revenue always means orders over 5"


def test_lasting_feedback_becomes_a_rule_a_metric_and_an_analysis(shop_file, server, meadow):
    sold = "SELECT sum(total) AS revenue FROM orders"
    server.will_say(fenced(sold), fenced(f"{sold} WHERE total > 5"))

    async def script(pilot):
        await do(pilot, "What is revenue?", "ctrl+f", LASTING)
        assert "F8 keeps it as a rule" in screen_text(pilot.app)
        await do(pilot, "f8")
        assert pilot.app.main_view.engine.conversation.memory.rules == (LASTING,)
        assert "F8 keeps" not in screen_text(pilot.app)
        await do(pilot, "f9", "enter", "/save big", "enter", "enter")
        assert "Saved big. Its parameters: min_total=5." in notes(pilot.app)

    drive(app_for(server, sources=(str(shop_file),), effort="fast"), script, NARROW)
    by_country = meadow("metric", shop_file, "revenue", "--by", "country", "--format", "json")
    assert by_country.json["rows"] == [["France", 45], ["USA", 30]]
    assert meadow("run", shop_file, "big", "--set", "min_total=20", "--format=csv").out.split() == [
        "revenue",
        "45",
    ]


def test_notes_and_joins_are_edited_in_the_schema_browser(shop_file, tmp_path):
    team = Memory(tmp_path / "team.toml")
    team.define(Note("orders", "gone", "Old"))

    async def script(pilot):
        assert "orders has no column gone" in screen_text(pilot.app)
        await do(pilot, "f3", "f4")
        await pilot.press(*"Buyers")
        await do(pilot, "enter")
        assert "Buyers" in screen_text(pilot.app)
        await do(pilot, "f5", "enter", "down", "down")
        await pilot.press("space")
        await do(pilot, "enter")
        assert "0 joins" in screen_text(pilot.app)
        await do(pilot, "escape", "/memory", "d")
        assert "never joins customers.id" in screen_text(pilot.app)

    drive(app_for(sources=(str(shop_file),), memory=str(team.path)), script)
    assert team.contents.defined == (
        Note("customers", "", "Buyers"),
        StatedJoin("orders", ("customer_id",), "customers", ("id",), wrong=True),
    )
