"""`meadow memory`."""

import sys

import pytest

from tests.databases import SHOP, contents, create

QUESTION, SQL = "How many orders?", "SELECT count(*) AS n FROM orders"


@pytest.fixture
def memory(meadow, shop_file):
    def run(command, *arguments):
        return meadow("memory", command, shop_file, *arguments)

    assert "Nothing is remembered" in run("list").err
    run("rule", "revenue excludes refunds")
    run("add", QUESTION, SQL)
    return run


def test_an_added_answer_is_given_with_no_model(memory, meadow, shop_file):
    asked = [shop_file, "--auto-advance", "--instruction", QUESTION, "--format=csv"]
    done = meadow(*asked)
    assert done.out == "n\n4\n"
    assert "Answered from memory · 0 calls" in done.err
    assert [meadow(*asked, flag).status for flag in ("--no-memory", "--refresh")] == [2, 2]


def test_list_and_forget(memory):
    rule, answer = memory("list").out.splitlines()
    assert (rule[12:], answer[12:]) == ("Rule: revenue excludes refunds", QUESTION)
    memory("forget", rule[:10])
    assert "rules have changed" in memory("list").out
    memory("forget", "how many orders")
    assert memory("list").out == ""
    assert memory("forget", "anything").status == 2


def test_a_query_that_does_not_run_is_not_kept(memory):
    assert memory("add", "Oops?", "DROP TABLE orders").status == 2
    assert "Oops" not in memory("list").out


def test_export_and_import(memory, meadow, tmp_path):
    file = tmp_path / "team.toml"
    memory("export", file)
    assert file.read_text() == memory("export").out
    assert f"question = \"{QUESTION}\"\nsql = '''\n{SQL}\n'''" in file.read_text()
    other = create(tmp_path / "other.db", "duckdb", SHOP.replace("orders", "sales"))
    done = meadow("memory", "import", other, file)
    assert "Imported 1 rule and 1 answer. Set aside, as not fitting the schema: 1." in done.err
    assert "[Set aside: " in meadow("memory", "list", other).out
    assert meadow("memory", "list", "sample:sales", "--memory", file).out.count("\n") == 2


def test_no_other_file_is_ever_overwritten(memory, shop_file, tmp_path):
    (tmp_path / "team.toml").write_text("rules = ['theirs']")
    before = contents(tmp_path)
    assert memory("export", tmp_path / "team.toml").status == 2
    assert memory("export", shop_file, "--force").status == 2
    assert memory("rule", "x", "--memory", shop_file).status == 2
    assert contents(tmp_path) == before
    assert memory("export", tmp_path / "team.toml", "--force").status == 0


@pytest.mark.parametrize(("new", "status"), [("gifts", 0), ('"', 2)])
def test_edit(memory, monkeypatch, tmp_path, new, status):
    editor = tmp_path / "editor.py"
    editor.write_text(
        "import sys, pathlib\nfile = pathlib.Path(sys.argv[1])\n"
        f"file.write_text(file.read_text().replace('refunds', {new!r}))"
    )
    monkeypatch.setenv("VISUAL", f"{sys.executable} {editor}")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    done = memory("edit")
    assert done.status == status
    assert ("refunds" if status else "gifts") in memory("list").out
    assert bool(status) == (f"Your edit is in {tmp_path}" in done.err)
