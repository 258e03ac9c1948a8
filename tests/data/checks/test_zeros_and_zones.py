"""A division by zero is NULL and is counted. The zone in which days begin is named."""

import os
import subprocess
import sys

import pytest

from meadow_agents import Conversation
from meadow_agents.analyses.saving import analysis_of
from meadow_data import Workspace
from meadow_data.common.time_zone import in_time_zone
from tests.databases import create
from tests.sources import NEEDS_MYSQL, NEEDS_TRINO, make, marked

SOLD = """CREATE TABLE sold (shop VARCHAR(9), revenue DOUBLE PRECISION, units INTEGER);
    INSERT INTO sold VALUES ('a', 10, 0), ('a', 0, 0), ('b', 30, 1), ('b', 20, 2), ('b', 5, 0)"""
VISITS = """CREATE TABLE visits (seen TIMESTAMPTZ);
    INSERT INTO visits VALUES ('2024-02-01 02:00:00+00')"""
BY_MONTH = "SELECT month(seen) AS m FROM visits"


def notes_of(workspace, sql, rule):
    return " ".join(f.message for f in workspace.check(sql) if f.rule == rule)


@pytest.mark.parametrize(
    "kind", ["sqlite", "duckdb", "csv", pytest.param("mysql", marks=NEEDS_MYSQL)]
)
def test_a_division_by_zero_is_null_and_counted(kind, tmp_path):
    with Workspace.open(*make(kind, SOLD, tmp_path), check_timeout=30) as workspace:
        assert workspace.run("SELECT avg(revenue / units) FROM sold").rows == [(20,)]
        for sql, said in {
            "SELECT avg(revenue / units) FROM sold": "in 3 rows",
            "SELECT revenue / units AS r FROM sold WHERE shop = 'b' ORDER BY r LIMIT 1": "in 1 row",
            "SELECT shop FROM sold WHERE revenue / units > 1 AND shop = 'a'": "in 2 rows",
            "SELECT shop, sum(revenue) / sum(units) FROM sold GROUP BY 1": "in 1 group",
            "SELECT shop, max(revenue / units) FROM sold GROUP BY 1": "in 3 rows",
            "WITH a AS (SELECT * FROM sold) SELECT revenue % units FROM a": "in 3 rows",
            "SELECT sum(revenue) / sum(units) FROM sold": "",
            "SELECT revenue / units FROM sold WHERE units > 0": "",
            "SELECT CASE WHEN units > 0 THEN revenue / units END FROM sold": "",
        }.items():
            found = notes_of(workspace, sql, "zero_divisor")
            assert said in found and bool(found) == bool(said), sql
            assert workspace.review(sql).fully_checked, sql


@marked(NEEDS_TRINO)
def test_trinos_infinity_gets_a_warning_and_a_fix(tmp_path):
    with Workspace.open(*make("trino", SOLD, tmp_path), check_timeout=30) as workspace:
        found = workspace.check("SELECT max(revenue / units) FROM sold")
        [finding] = [f for f in found if f.rule == "zero_divisor"]
        assert finding.severity == "warning" and workspace.run(finding.fix).rows == [(30,)]


def test_the_zone_is_named_unless_the_query_gives_one(open_database):
    workspace = open_database("duckdb", VISITS)
    with in_time_zone("Asia/Tokyo"):
        assert "Asia/Tokyo" in notes_of(workspace, BY_MONTH, "time_zone")
    for sql in (
        "SELECT month(seen AT TIME ZONE 'UTC') FROM visits",
        "SELECT count(seen) FROM visits",
    ):
        assert not notes_of(workspace, sql, "time_zone")


def test_a_saved_analysis_keeps_its_zone_on_another_machine(tmp_path):
    source = create(tmp_path / "visits.db", "duckdb", VISITS)
    with Workspace.open(source) as workspace, in_time_zone("America/New_York"):
        talk = Conversation(workspace)
        assert talk.ask(f"{BY_MONTH};").rows == [(1,)]
        talk.memory.save(analysis_of(talk.state, workspace, "months")[0], False)

    def elsewhere(*arguments):
        command = [sys.executable, "-m", "meadow_tui", *arguments, "--format", "csv"]
        return subprocess.run(
            command, env=os.environ | {"TZ": "UTC"}, capture_output=True, text=True
        )

    assert elsewhere("sql", source, BY_MONTH).stdout.split() == ["m", "2"]
    saved = elsewhere("run", source, "months")
    assert saved.stdout.split() == ["m", "1"] and "America/New_York" in saved.stderr
