"""The sheet view shows what each line was taken for, and a key changes that for good."""

from meadow_data import Workspace
from tests.tui.app.driver import NARROW, app_for, do, drive, screen_text, until

TAKINGS = "Takings\nshop,sold\nNorth,{}\nSouth,347\nCarried over,90\nTotal,{}\n"


def test_a_line_is_marked_by_key_and_that_holds_for_the_next_file(tmp_path, meadow):
    (tmp_path / "may.csv").write_text(TAKINGS.format(121, 558))
    memory = tmp_path / "team.toml"
    app = app_for(sources=[str(tmp_path / "may.csv")], memory=memory)

    async def script(pilot):
        await do(pilot, "f3", "f7")
        await until(pilot, lambda: "The sheet of may" in screen_text(app))
        shown = " ".join(screen_text(app).split())
        for line in ("1 title Takings", "2 header shop sold", "3 data North 121", "6 total Total"):
            assert line in shown
        await pilot.press(*["down"] * 4)
        await do(pilot, "n")
        await until(pilot, memory.exists)

    drive(app, script, NARROW)
    assert 'line_kind = ["carried over:note"]' in memory.read_text()
    (tmp_path / "june.csv").write_text(TAKINGS.format(200, 637))
    sql = "SELECT sum(sold) FROM june"
    ran = meadow("sql", tmp_path / "june.csv", sql, "--memory", memory, "--format=json")
    assert ran.json["rows"] == [[547]]
    assert Workspace.open(tmp_path / "june.csv").run(sql).rows == [(637,)]


def test_a_key_begins_another_table_which_is_found_again_after_it_has_moved(tmp_path, meadow):
    text = "shop,sold\nNorth,121\nSouth,347\n{}van,2024\nBlue,410\nRed,95\n"
    (tmp_path / "may.csv").write_text(text.format(""))
    memory = tmp_path / "team.toml"
    app = app_for(sources=[str(tmp_path / "may.csv")], memory=memory)

    async def script(pilot):
        await do(pilot, "f3", "f7")
        await until(pilot, lambda: "The sheet of may" in screen_text(app))
        await pilot.press(*["down"] * 3)
        await do(pilot, "b")
        await until(pilot, memory.exists)

    drive(app, script, NARROW)
    (tmp_path / "june.csv").write_text(text.format("East,5\n"))
    sql = 'SELECT (SELECT sum(sold) FROM june), sum("2024") FROM june_2'
    ran = meadow("sql", tmp_path / "june.csv", sql, "--memory", memory, "--format=json")
    assert ran.json["rows"] == [[473, 505]]


def test_a_doubt_is_told_once_and_then_in_one_line(tmp_path):
    (tmp_path / "t.csv").write_text("day,sold\n01/02/2024,1\n03/04/2024,2\n")
    app = app_for(sources=[str(tmp_path / "t.csv")])

    async def script(pilot):
        await do(pilot, "SELECT min(day) FROM t")
        assert "not sure that it read" not in screen_text(app)
        await do(pilot, "SELECT max(day) FROM t")
        await until(pilot, lambda: "not sure that it read day in t right" in screen_text(app))

    drive(app, script)
