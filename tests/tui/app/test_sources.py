"""Opening and closing sources in the app, and settling guesses. Model replies are scripted."""

from datetime import date
from pathlib import Path

import openpyxl
from textual.events import Paste

from meadow_agents.memory.store import Memory
from meadow_tui.app.paths import dropped_sources
from tests.databases import SHOP
from tests.scripted import fenced
from tests.sources import NEEDS_MYSQL, READER_PASSWORD, Mysql, Postgres, marked
from tests.tui.app.driver import app_for, do, drive, notes, screen_text

DAYS = "day,n\n01/02/2024,1\n"


def answer(pilot):
    return pilot.app.main_view.engine.conversation.answer


def test_a_path_is_completed_opened_and_closed(shop_file, tmp_path):
    (tmp_path / "sent in").mkdir()
    (tmp_path / "sent in" / "Goals 2025.csv").write_text("customer_id,goal\n1,100\n")

    async def script(pilot):
        await do(pilot, "SELECT customer_id, total / 3 AS third FROM orders;")
        pilot.app.prompt.insert(f"/open {tmp_path}/se")
        await pilot.pause()
        await do(pilot, "tab", "tab", "enter")
        assert "Opened Goals 2025.csv: Goals_2025." in notes(pilot.app)
        await do(
            pilot, "SELECT sum(third * goal) FROM orders_query JOIN Goals_2025 USING (customer_id);"
        )
        assert answer(pilot).rows == [(900,)]
        await do(pilot, "ctrl+n", "/close goals 2025")
        [remark] = pilot.app.main_view.engine.remarks
        assert remark.startswith("These views no longer run: ")
        await do(pilot, "/open nothing.csv")
        assert "nothing.csv does not exist" in notes(pilot.app)
        await do(pilot, "SELECT sum(third) FROM orders_query;")
        assert answer(pilot).rows == [(25,)]

    drive(app_for(sources=(str(shop_file),)), script)


def test_a_dropped_file_is_opened(shop_file, tmp_path):
    (tmp_path / "it's new.csv").write_text("n\n1\n")

    async def script(pilot):
        escaped = str(tmp_path / "it's new.csv").replace(" ", "\\ ").replace("'", "\\'")
        pilot.app.post_message(Paste(f"{escaped} "))
        await pilot.pause(0.1)
        await do(pilot)
        assert "Opened it's new.csv" in notes(pilot.app) and not pilot.app.prompt.text

    drive(app_for(sources=(str(shop_file),)), script)


def test_only_what_is_plainly_a_path_counts_as_dropped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a b.csv", "c.csv", "sales"):
        Path(name).touch()
    for text, sources in {
        f"'{tmp_path}/a b.csv' {tmp_path}/c.csv": [f"{tmp_path}/a b.csv", f"{tmp_path}/c.csv"],
        f"file://{tmp_path}/a%20b.csv\n": [f"file://{tmp_path}/a%20b.csv"],
        "a b.csv": ["a b.csv"],
        "sales": [],
        "?": [],
        "what is in c.csv": [],
        "https://example.org/c.csv": ["https://example.org/c.csv"],
    }.items():
        assert dropped_sources(text) == sources


def test_a_settled_guess_holds_for_the_file_and_its_successors(tmp_path, meadow):
    for name in ("jan", "feb"):
        (tmp_path / f"{name}.csv").write_text(DAYS)
    (tmp_path / "other.csv").write_text(DAYS.replace(",n", ",m"))

    async def script(pilot):
        await do(pilot, "SELECT day FROM jan;", "ctrl+n", "/notes", "enter")
        assert "That is right: month first" in screen_text(pilot.app)
        await do(pilot, "down", "enter")
        assert pilot.app.main_view.views.whole_result.rows == [(date(2024, 2, 1),)]
        await do(pilot, "SELECT day FROM jan;")
        assert (answer(pilot).rows, answer(pilot).findings) == ([(date(2024, 2, 1),)], ())
        assert pilot.app.main_view.engine.remarks == []

    async def take_back(pilot):
        await do(pilot, "/notes")
        assert "jan.csv: date order dmy for day" in screen_text(pilot.app)
        await do(pilot, "enter")

    def month(name, *flags):
        ran = meadow(
            "sql",
            tmp_path / f"{name}.csv",
            f"SELECT month(day) FROM {name}",
            *flags,
            "--format",
            "json",
        )
        return ran.json["rows"][0][0], len(ran.json["source_notes"])

    drive(app_for(sources=(str(tmp_path / "jan.csv"),)), script)
    assert [month("jan"), month("feb"), month("other")] == [(2, 0), (2, 0), (1, 1)]
    assert month("feb", "--date-order", "mdy")[0] == month("feb", "--no-memory")[0] == 1
    drive(app_for(sources=(str(tmp_path / "feb.csv"),)), take_back)
    assert month("jan") == (1, 1)


def test_a_header_and_a_type_are_settled_into_a_teams_memory_file(tmp_path, meadow):
    rows = "Report\nx,y\ncode,amount\n1,$5\n2,$6\n"
    (tmp_path / "a.csv").write_text(rows)
    (tmp_path / "b.csv").write_text(rows.replace("Report", "Another"))
    memory = tmp_path / "team.toml"
    memory.write_text("# Ours\nversion = 1\n[[answers]]\nquestion = 'q'\nsql = 'SELECT 1'\n")

    async def script(pilot):
        await do(pilot, "/notes", "enter", "down", "enter", "33")
        # Where the message wraps depends on the length of the file's path.
        shown = " ".join(screen_text(pilot.app).replace("│", " ").split())
        assert "has no row that begins on line 33" in shown and "--header-row" not in shown
        await do(pilot, "3 ")
        await do(pilot, "/notes", "enter")
        assert "Read amount as text" in screen_text(pilot.app)
        await do(pilot, "down", "down", "enter")

    drive(app_for(sources=(str(tmp_path / "a.csv"),), memory=str(memory)), script)
    ran = meadow("sql", tmp_path / "b.csv", "FROM b", "--memory", memory, "--format", "json")
    assert (ran.json["columns"], ran.json["rows"][0]) == (["code", "amount"], [1, "$5"])
    assert ran.json["source_notes"] == []
    Memory(memory).forget("q")
    assert memory.read_text().startswith("# Ours\nversion = 3") and Memory(memory).contents.files


@marked(NEEDS_MYSQL)
def test_one_answer_joins_postgresql_a_workbook_and_mariadb(server, tmp_path, monkeypatch):
    shop = Postgres(SHOP)
    crm = Mysql("""CREATE TABLE calls (customer_id int, minutes int);
        INSERT INTO calls VALUES (1, 5), (1, 7), (2, 11), (3, 2)""")
    book = openpyxl.Workbook()
    for row in (["customer", "budget"], ["Acme", 25], ["Bolt", 50], ["Cogg", 9]):
        book.active.append(row)
    book.save(tmp_path / "budget.xlsx")
    sold = (
        "SELECT c.id, name, sum(total) AS sold FROM orders JOIN customers c ON c.id = customer_id"
    )
    joined = """SELECT name, sold - budget AS over_budget, minutes FROM sold
        JOIN budget ON customer = name
        JOIN (SELECT customer_id, sum(minutes) AS minutes FROM calls GROUP BY 1) m
          ON customer_id = id
        ORDER BY 1"""
    server.will_say(fenced(f"{sold} GROUP BY 1, 2", "View: sold"))
    server.always_says(fenced(joined, "View: against_budget"))
    rows = [("Acme", 5, 12), ("Bolt", -5, 11)]

    async def script(pilot):
        await do(pilot, "What was sold?", f"/open {tmp_path}/budget.xlsx", f"/open {crm.url}")
        await do(pilot, "And against budget, with the calls?")
        assert answer(pilot).rows == rows
        assert "'Cogg' and 'Cog'" in answer(pilot).findings[0].message
        assert "Write MariaDB" in server.requests[-1].text and "cret-" not in server.all_sent

    async def resumed(pilot):
        await do(pilot, "SELECT * FROM against_budget;")
        assert answer(pilot).rows == rows

    drive(app_for(server, sources=(shop.url,), effort="fast"), script)
    for variable in ("PGPASSWORD", "MYSQL_PWD"):
        monkeypatch.setenv(variable, READER_PASSWORD)
    drive(app_for(sources=(), resume="last"), resumed)
