"""SQLite files as apps make them."""

import sqlite3
from contextlib import closing

import pytest

from meadow_data import QueryError, Workspace


def made_by_an_app(path, script):
    with closing(sqlite3.connect(path)) as connection:
        # Backwards, so that a search of its index by any usual order misses.
        connection.create_collation("LOCALIZED", lambda a, b: (a < b) - (a > b))
        connection.executescript(script)
    return Workspace.open(path)


NAMES = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r LIMIT 300)"


def test_an_apps_collation_has_a_stand_in_that_misses_no_row(tmp_path):
    workspace = made_by_an_app(
        tmp_path / "app.db",
        "CREATE TABLE t (name TEXT COLLATE LOCALIZED UNIQUE, kind TEXT COLLATE LOCALIZED);"
        "CREATE INDEX kinds ON t (kind);"
        f"INSERT INTO t {NAMES} SELECT 'n' || n, 'k' || (n % 3) FROM r;"
        "CREATE VIEW one AS SELECT * FROM t WHERE name = 'n7'",
    )
    for sql, rows in {
        "SELECT kind FROM t WHERE name = 'n7'": [("k1",)],
        "SELECT count(*) FROM t AS a JOIN t b USING (name) WHERE a.kind = 'k0'": [(100,)],
        "SELECT kind, count(*) FROM t GROUP BY 1 ORDER BY 1": [(f"k{n}", 100) for n in range(3)],
        "SELECT min(name) FROM t": [("n1",)],
    }.items():
        assert workspace.run(sql).rows == rows, sql
    with pytest.raises(QueryError, match="only the program that made the file"):
        workspace.run("SELECT * FROM one")
    assert "LOCALIZED" in workspace.notes[0]


def test_an_rtree_is_read_and_stays_unwritten(tmp_path):
    script = "CREATE VIRTUAL TABLE box USING rtree(id, x0, x1); INSERT INTO box VALUES (1, 0, 2)"
    workspace = made_by_an_app(tmp_path / "map.db", script)
    before = (tmp_path / "map.db").read_bytes()
    assert workspace.run("SELECT id FROM box WHERE x0 < 1").rows == [(1,)]
    assert [profile.rows for profile in workspace.profile()] == [1]
    assert (tmp_path / "map.db").read_bytes() == before


@pytest.mark.parametrize(
    "number", [1592179200, 1592179200000, 613872000.5, 613872000 * 10**9, 13236652800 * 10**6]
)
def test_a_count_of_time_is_named_with_its_conversion(tmp_path, number):
    script = f"CREATE TABLE t (visit_time, size); INSERT INTO t VALUES ({number}, {number}), (0, 0)"
    workspace = made_by_an_app(tmp_path / "history.db", script)
    time, size = workspace.profile()[0].columns
    conversion = time.epoch.partition(": ")[2]
    assert workspace.run(f"SELECT max({conversion}) FROM t").rows == [("2020-06-15 00:00:00",)]
    assert conversion in workspace.context("visits").text and not size.epoch
