"""A capable model reads a sheet that code is unsure of. All replies here are scripted."""

import pytest

from meadow_agents import Conversation
from meadow_data import Workspace
from tests.scripted import fenced

UNPROVED = """Prices by town
Town,2022,2023,2024
All towns,104.2,107.9,111.0
Alden,101.5,104.2,106.8
Brill,108.1,112.6,117.3
Corby,103.0,106.1,109.9
"""
SUM = fenced("SELECT count(*) AS n FROM t")


def ask(path, server, private=False, **options):
    workspace = Workspace.open(path, private=private)
    return Conversation(workspace, server.model(), memory=False, **options).ask("How many rows?")


@pytest.fixture
def sheet(tmp_path):
    def write(text, name="t.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_a_total_that_the_figures_bear_out_is_set_aside_and_the_doubt_ends(sheet, server):
    server.will_say("Table: A2:D2\nTotal: 3 = average 4-6", SUM)
    answer = ask(sheet(UNPROVED), server)
    assert (answer.rows, answer.confirmed, answer.usage.calls) == ([(3,)], True, 2)
    assert "4|Alden|101.5|104.2|106.8" in server.requests[0].text


def test_a_total_that_the_figures_contradict_stays_with_a_doubt(sheet, server):
    server.will_say("Table: A2:D2\nTotal: 4 = sum 5-6", *[SUM] * 5)
    answer = ask(sheet(UNPROVED), server)
    assert (answer.rows, answer.confirmed) == ([(4,)], False)
    assert "Alden" in " ".join(finding.message for finding in answer.findings)


@pytest.mark.parametrize(
    "reply", ["Table: A2:D2\nNote: 6", "Table: A5:D5", "Table: B2:D2\nTable: A90:B90", "No idea."]
)
def test_a_layout_that_loses_figures_is_not_used(sheet, server, reply):
    server.will_say(reply, *[SUM] * 5)
    answer = ask(sheet(UNPROVED), server)
    assert (answer.rows, answer.confirmed) == ([(4,)], False)


@pytest.mark.parametrize("options", [{"private": True}, {"small": True}])
def test_neither_a_private_sheet_nor_a_small_model_is_used(sheet, server, options):
    server.always_says(SUM)
    workspace = Workspace.open(sheet(UNPROVED), private=options.get("private", False))
    model = server.model(prompt_style="compact" if options.get("small") else "full")
    Conversation(workspace, model, memory=False).ask("How many rows?")
    assert server.requests
    assert "line|A" not in server.all_sent


def test_the_cells_are_masked_by_content_and_by_their_labels(sheet, server):
    text = (
        "Account number:,77451203,,,\nTown,Home phone,2022,2023,2024\n"
        "All towns,,104.2,107.9,111.0\nAlden,5550198234,101.5,104.2,106.8\n"
        "ann@example.org,5550177120,108.1,112.6,117.3\nCorby,,103.0,106.1,109.9\n"
    )
    server.will_say("Table: A2:E2\nTotal: 3 = average 4-6", SUM)
    ask(sheet(text), server)
    assert "line|A" in server.all_sent
    for secret in ("77451203", "5550198234", "5550177120", "ann@example.org"):
        assert secret not in server.all_sent


def test_the_layout_is_remembered_and_holds_for_next_months_file(sheet, server, meadow):
    server.will_say("Table: A2:D2\nTotal: 3 = average 4-6", SUM)
    first = meadow(sheet(UNPROVED), "--auto-advance", "--instruction", "How many?", *server.flags())
    assert "is now read as openai/scripted proposed" in first.err
    later = UNPROVED.replace("104.2,107.9", "105.0,108.0")
    later += "Deal,100.1,100.2,100.3\n"
    second = meadow("sql", sheet(later, "next.csv"), "SELECT count(*) FROM next", "--format=json")
    printed = second.json
    assert (printed["rows"], printed["confirmed"]) == ([[4]], True)
    assert "proposed by openai/scripted" in " ".join(printed["source_notes"])
