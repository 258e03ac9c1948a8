import sqlite3
import subprocess
import sys

import duckdb
import pytest

from meadow_data import SourceError, Workspace
from scripts import make_samples
from tests.databases import SHOP, connect, contents, create, run_elsewhere


@pytest.mark.parametrize("name", ["x.sqlite", "x.duckdb", "memory.db", "it's 100% #1?.db", "plain"])
def test_the_content_decides_the_engine_whatever_the_name(tmp_path, engine, name):
    path = create(tmp_path / "made", engine, SHOP).rename(tmp_path / name)
    with Workspace.open(path) as workspace:
        assert workspace.dialect == engine
        assert workspace.run("SELECT sum(total) FROM orders").rows == [(80,)]


def test_a_mistyped_path_suggests_the_real_one_and_creates_nothing(shop_file):
    before = contents(shop_file.parent)
    with pytest.raises(SourceError, match=r"shopp.db does not exist. Did you mean .*shop.db"):
        Workspace.open(shop_file.with_name("shopp.db"))
    assert contents(shop_file.parent) == before


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"just some words", "not of a kind that Meadow reads"),
        (b"SQLite format 3\0" + b"x" * 5000, "corrupt"),
        (b"12345678DUCK" + b"x" * 5000, "corrupt"),
    ],
)
def test_an_unusable_file_is_named_in_one_line(tmp_path, content, cause):
    (tmp_path / "bad.db").write_bytes(content)
    with pytest.raises(SourceError, match=cause) as raised:
        Workspace.open(tmp_path / "bad.db")
    assert "\n" not in str(raised.value)
    assert contents(tmp_path) == {"bad.db": content}


def test_an_empty_folder_is_not_a_source(tmp_path):
    with pytest.raises(SourceError, match="holds nothing to read"):
        Workspace.open(tmp_path)


def test_a_file_locked_by_a_writer(tmp_path, engine):
    path = create(tmp_path / "shop.db", engine, SHOP)
    begin = "BEGIN EXCLUSIVE" if engine == "sqlite" else "BEGIN"
    script = (
        f"import {engine.replace('sqlite', 'sqlite3')} as db; c = db.connect({str(path)!r}); "
        f"c.execute({begin!r}); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(SourceError, match="locked by a program"):
            Workspace.open(path)
        writer.communicate(b"\n")


def test_another_program_can_write_between_queries_and_its_changes_are_seen(tmp_path):
    path = create(tmp_path / "shop.db", "duckdb", SHOP)
    with Workspace.open(path) as workspace:
        assert workspace.run("SELECT * FROM orders", max_rows=1).truncated
        change = "DELETE FROM orders WHERE id = 4; CREATE TABLE extra (x INT)"
        script = f"import duckdb; duckdb.connect({str(path)!r}).execute({change!r})"
        subprocess.run([sys.executable, "-c", script], check=True)
        assert workspace.run("SELECT count(*) FROM orders").rows == [(3,)]
        assert workspace.schema.table("extra")


def test_the_host_programs_own_duckdb_connection_is_not_locked_down(tmp_path):
    path = create(tmp_path / "shop.db", "duckdb", SHOP)
    with duckdb.connect(path, read_only=True) as own, Workspace.open(path) as workspace:
        assert workspace.run("SELECT count(*) FROM orders").rows == [(4,)]
        assert own.execute("SELECT current_setting('lock_configuration')").fetchall() == [(False,)]


def test_rows_still_in_the_write_ahead_log_are_seen(shop_file):
    with connect(shop_file, "sqlite") as writer:
        writer.executescript("PRAGMA journal_mode = WAL; INSERT INTO orders (id) VALUES (9)")
        assert Workspace.open(shop_file).run("SELECT count(*) FROM orders").rows == [(5,)]


def test_opening_scans_no_table(tmp_path):
    script = "CREATE TABLE t (x); INSERT INTO t VALUES (1)"
    path = create(tmp_path / "x.db", "sqlite", script)
    data = path.read_bytes()
    path.write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))  # Only the catalogue survives.
    workspace = Workspace.open(path)
    assert [table.name for table in workspace.schema.tables] == ["t"]
    with pytest.raises(SourceError, match="corrupt"):
        workspace.run("SELECT * FROM t")


@pytest.mark.parametrize(("name", "file"), [("sales", "sales"), ("untidy", "untidy_sales")])
def test_the_bundled_samples_are_what_their_script_writes(tmp_path, name, file):
    make_samples.main(tmp_path)
    workspace = Workspace.open(f"sample:{name}")
    rows = 0
    for table in workspace.schema.tables:
        query = f"SELECT * FROM {table.name}"
        bundled = workspace.run(query).rows
        assert bundled == run_elsewhere(tmp_path / f"{file}.sqlite", "sqlite", query)
        rows += len(bundled)
    assert 3000 < rows < 10_000
    assert any(table.foreign_keys for table in workspace.schema.tables) == (name == "sales")
    assert (
        sqlite3.connect(tmp_path / "sales.sqlite").execute("PRAGMA foreign_key_check").fetchall()
        == []
    )
