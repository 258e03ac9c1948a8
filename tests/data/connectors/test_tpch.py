"""One conversation on TPC-H gives the same rows everywhere. Its model replies are scripted."""

import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from meadow_agents import Conversation
from meadow_data import Workspace
from tests.scripted import fenced
from tests.sources import SERVERS, Postgres

TABLES = ["nation", "customer", "orders", "lineitem"]
BY_NATION = """SELECT n_name AS nation, count(*) AS orders, sum(o_totalprice) AS revenue
FROM orders JOIN customer ON c_custkey = o_custkey JOIN nation ON n_nationkey = c_nationkey {}
GROUP BY n_name ORDER BY revenue DESC"""
FANNED_OUT = BY_NATION.format("JOIN lineitem ON l_orderkey = o_orderkey WHERE l_shipmode = 'AIR'")
RIGHT = BY_NATION.format(
    "WHERE o_orderkey IN (SELECT l_orderkey FROM lineitem WHERE l_shipmode = 'AIR')"
)
FOLLOW_UP = "SELECT nation, revenue FROM by_air WHERE orders > 280 ORDER BY revenue DESC LIMIT 3"


@pytest.fixture(scope="module")
def parquet(tmp_path_factory):
    folder, program = tmp_path_factory.mktemp("tpch"), Path(sys.executable).with_name("tpchgen-cli")
    arguments = ["parquet", "-s", "0.01", "--tables", ",".join(TABLES), "--output-dir", folder]
    subprocess.run([program, *arguments], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def reference(parquet):
    """A plain client, with nothing of Meadow's."""
    with duckdb.connect() as client:
        for name in TABLES:
            client.execute(f"CREATE TABLE {name} AS FROM '{parquet / name}.parquet'")
        yield client


def in_postgres(reference):
    import psycopg

    database = Postgres("SELECT 1")
    with psycopg.connect(database.admin_url) as admin:
        for name in TABLES:
            columns = [
                " ".join(row[:2]) for row in reference.execute(f"DESCRIBE {name}").fetchall()
            ]
            admin.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
            with admin.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row in reference.execute(f"FROM {name}").fetchall():
                    copy.write_row(row)
    return database.url


@pytest.mark.parametrize("kind", ["parquet", *SERVERS])
def test_a_fan_out_is_caught_and_a_follow_up_reads_the_view(kind, parquet, reference, server):
    source = parquet
    if kind != "parquet":
        source = (
            in_postgres(reference)
            if kind == "postgres"
            else f"{os.environ['TEST_TRINO']}/tpch/tiny"
        )
    server.will_say(fenced(FANNED_OUT), fenced(RIGHT) + "\nView: by_air", fenced(FOLLOW_UP))
    with Workspace.open(source, check_timeout=60) as workspace:
        talk = Conversation(workspace, server.model())
        first = talk.ask("What are the orders that had something sent by air worth, by nation?")
        second = talk.ask("Now the top three of those with over 280 such orders.")
        joins = {(join.table, *join.columns, join.to_table) for join in workspace.joins()}

    assert "the join to lineitem repeats rows of orders" in server.requests[1].text
    assert (
        first.rows
        == reference.execute(RIGHT).fetchall()
        != reference.execute(FANNED_OUT).fetchall()
    )
    assert second.rows == reference.execute(f"WITH by_air AS ({RIGHT}) {FOLLOW_UP}").fetchall()
    assert len(second.rows) == 3 and isinstance(second.rows[0][1], Decimal)
    assert first.confirmed and second.confirmed
    assert joins >= {("lineitem", "l_orderkey", "orders"), ("orders", "o_custkey", "customer")}
