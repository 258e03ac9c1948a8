"""What is just within a limit works, and what is past it is refused. Replies are scripted."""

import zipfile

import pytest

from meadow_agents.prompting.parsing.sql import read_query
from meadow_agents.prompting.parsing.text import ReplyError
from meadow_data import MeadowError, QueryError, SourceError, Workspace, limits
from tests.databases import SHOP
from tests.scripted import fenced, plan

COUNT = fenced("SELECT count(*) FROM orders")


def sparse(path, size, start=""):
    with path.open("w") as file:
        file.write(start)
        file.truncate(size)
    return path


def test_a_question(talk, server):
    server.always_says(COUNT)
    longest = ("How many orders? " * 6_000)[: limits.QUESTION_CHARS]
    assert talk.ask(longest).rows == [(4,)]
    with pytest.raises(MeadowError, match="100,001 characters, and the limit is 100,000"):
        talk.ask(f"{longest}?")
    assert (len(server.requests), len(talk.state.exchanges)) == (1, 1)


@pytest.mark.parametrize("length", [200_000, 3_000_000])
def test_a_question_on_stdin_is_refused_before_the_source_is_opened(meadow, length):
    done = meadow("missing.db", "--auto-advance", "--format=json", stdin="x" * length)
    assert (done.status, "limit" in done.json["error"]) == (2, True)


def test_a_reply_is_not_asked_for_again(talk, server):
    server.always_says(COUNT + " on and on" * 21_000)
    assert "limit of 200,000 characters" in talk.ask("How many?").error
    assert len(server.requests) == 1


def test_a_reply_that_only_repeats_itself():
    with pytest.raises(ReplyError, match="not in a fence"):
        read_query("`SELECT 1` " * 18_000)


def test_a_plan(talk, server):
    server.always_says(plan(*["[sql] Count."] * 21))
    assert "21 steps, and 20 is the most" in talk.ask("How many?").error


def test_a_query(shop):
    padded = "SELECT count(*) FROM orders --".ljust(limits.QUERY_CHARS, "-")
    assert shop.run(padded).rows == [(4,)]
    with pytest.raises(QueryError, match="the limit is 500,000"):
        shop.run(f"{padded}-")


@pytest.mark.parametrize("opening", ["(", "abs(", "(SELECT ", "coalesce(NULL, "])
def test_nesting(open_database, opening):
    def nested(depth):
        return f"SELECT {opening * depth}total{')' * depth} FROM orders WHERE id = 1"

    workspace = open_database("duckdb", SHOP)
    if "SELECT" not in opening:  # The engine itself takes long over that one.
        assert workspace.run(nested(100)).rows == [(10,)]
        assert workspace.check(nested(100)) == []
    with pytest.raises(QueryError, match="deeper than the limit of 100"):
        workspace.run(nested(101))
    assert workspace.run(f"SELECT '{'(' * 200}'").rows == [("(" * 200,)]


def test_a_cell(open_database, engine):
    workspace = open_database(engine, SHOP)
    cell = {"sqlite": "zeroblob({})", "duckdb": "repeat('x', {})"}[engine]
    assert len(workspace.run(f"SELECT {cell.format(10**7)}").rows[0][0]) == 10**7
    with pytest.raises(QueryError, match="cell is over the limit of 100 MB"):
        workspace.run(f"SELECT {cell.format(10**8 + 1)}")


def test_rows_too_large_to_hold_can_still_be_streamed(shop, monkeypatch):
    monkeypatch.setattr(limits, "HELD_RESULT_LENGTH", 1_000)
    sql = "SELECT zeroblob(400) FROM orders"
    with pytest.raises(QueryError, match="first 4 rows are over the limit"):
        shop.run(sql)
    with shop.stream(sql) as rows:
        assert len(list(rows)) == 4


def test_a_data_file(tmp_path):
    path = sparse(tmp_path / "big.csv", limits.PARSED_FILE_BYTES + 1, "a,b\n" + "1,2\n" * 50_000)
    with pytest.raises(SourceError, match=r"limit of 50 GB.*Parquet"):
        Workspace.open(path)
    path.unlink()


def test_a_workbook_that_unpacks_to_too_much(tmp_path):
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w") as archive:
        archive.writestr("[Content_Types].xml", "")
        archive.writestr("xl/workbook.xml", "")
        archive.getinfo("xl/workbook.xml").file_size = limits.UNPACKED_WORKBOOK_BYTES + 1
    with pytest.raises(SourceError, match="limit of 5 GB"):
        Workspace.open(tmp_path / "big.xlsx")


@pytest.mark.parametrize("variable", ["MEADOW_CONFIG", "MEADOW_MEMORY", "MEADOW_EXAMPLES"])
def test_a_file_of_settings(meadow, tmp_path, monkeypatch, variable):
    monkeypatch.setenv(variable, str(sparse(tmp_path / "big", limits.SETTINGS_FILE_BYTES + 1)))
    done = meadow("--auto-advance", "--instruction", "SELECT 1")
    assert (done.status, "limit of 100 MB" in done.err) == (2, True)


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT {'date(' * 40}day{')' * 40} FROM orders",
        f"SELECT 1 FROM orders {' '.join(f'JOIN orders o{n}' for n in range(40))}",
    ],
)
def test_a_short_query_on_which_the_parser_would_backtrack_for_ever(shop, sql):
    with pytest.raises(QueryError, match="too complex"):
        shop.run(sql)


def test_a_cell_that_is_too_large_costs_its_table_nothing_else(open_database):
    workspace = open_database("sqlite", "CREATE TABLE t AS SELECT 1 a, zeroblob(100000001) b")
    assert workspace.run("SELECT count(b) FROM t").rows == [(1,)]
    assert len(workspace.profile()[0].columns) == 2
