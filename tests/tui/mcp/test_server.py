"""`meadow mcp` as a process of its own, through the SDK's client."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from meadow_data import Cancelled
from meadow_tui.mcp.server import server_for
from meadow_tui.mcp.tools import Tools
from meadow_tui.setup.settings import Settings
from tests.changes import AUGUST, HALVED, JULY, sales
from tests.databases import ENDLESS, contents
from tests.sources import NEEDS_POSTGRES, Postgres, make, marked
from tests.tui.app.driver import app_for, do, drive

TEAM = Path(__file__).parents[2] / "fixtures" / "memory-v2.toml"
INFLATED = "SELECT sum(shipping_fee) FROM orders JOIN order_items USING (order_id)"


def serve(arguments, script):
    async def talk():
        command = ["-m", "meadow_tui", "mcp", *map(str, arguments)]
        server = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
        async with Client(server) as client:

            async def call(tool, **given):
                result = await client.call_tool(tool, given)
                text = result.content[0].text
                return text if result.is_error or tool == "context" else json.loads(text)

            return await script(client, call)

    return asyncio.run(talk())


def test_results_come_checked_and_bounded(home):
    async def script(client, call):
        tools = (await client.list_tools()).tools
        # JSON takes over three characters to a token.
        assert sum(len(tool.model_dump_json(exclude_none=True)) for tool in tools) < 3 * 1_500
        assert "net_revenue = sum(" in await call("context", question="Net revenue?")
        inflated = await call("query", sql=INFLATED)
        assert not inflated["confirmed"] and inflated["findings"][0]["rule"] == "fan_out"
        assert (await call("query", sql=inflated["findings"][0]["fix"]))["confirmed"]
        many = await call("query", sql="SELECT * FROM orders")
        assert (len(many["rows"]), many["truncated"]) == (100, True)
        assert "Refused" in await call("query", sql="DELETE FROM orders")
        assert "would repeat" in await call("metric", names=["orders_placed"], by=["category"])
        assert "No analysis is saved" in await call("run_analysis", name="x")

    serve(["sample:sales"], script)
    assert not (home / "memory").exists()


def test_why_audit_and_forecast_are_tools(tmp_path):
    measured = {"table": "sales", "measure": "sum(quantity * price)"}

    async def script(_, call):
        return [
            await call("why", **measured, before=JULY, after=AUGUST),
            await call("audit"),
            await call("forecast", **measured, by="day", ahead=3),
            await call("why", before=JULY, after=AUGUST),
        ]

    source = make("duckdb", sales(f"{HALVED}; UPDATE sales SET shop_id = 9 WHERE id = 7"), tmp_path)
    why, audit, forecast, refusal = serve(source, script)
    assert "north" in why["summary"] and "not in shops" in audit["summary"]
    assert forecast["rows"][-1][0] == "2024-09-03" and "is missing" in refusal
    assert "north" not in str(serve([*source, "--private"], script))


def test_private_mode_shows_no_value():
    async def script(_, call):
        return [
            await call("context", question="Customers in germny?"),
            await call("query", sql="SELECT country FROM customers"),
            await call("query", sql="SELECT city FROM customers WHERE country = 'germany'"),
            await call("metric", names=["revenue"], by=["customers.country"]),
        ]

    told = serve(["sample:sales", "--private"], script)
    assert "Germany" not in str(told) and told[1]["rows_read"] and told[2]["findings"]


def test_a_cancelled_call_stops_its_query(shop, monkeypatch):
    started, stopped, query = threading.Event(), threading.Event(), Tools.query

    def watched(*arguments):
        started.set()
        with pytest.raises(Cancelled):
            query(*arguments)
        stopped.set()

    async def talk():
        async with Client(server_for(shop, None, Settings())) as client:
            call = asyncio.create_task(client.call_tool("query", {"sql": ENDLESS}))
            await asyncio.to_thread(started.wait, 30)
            call.cancel()
            assert await asyncio.to_thread(stopped.wait, 30)

    monkeypatch.setattr(Tools, "query", watched)
    asyncio.run(talk())


def test_one_memory_file_gives_the_same_revenue_everywhere(shop_file, meadow, tmp_path):
    (tmp_path / "git").mkdir()
    team = shutil.copy(TEAM, tmp_path / "git")
    before, flags, rows = contents(tmp_path / "git"), ["--memory", team], []

    async def in_the_app(pilot):
        await do(pilot, "SELECT revenue FROM metrics WHERE year = 2024;")
        rows.append([*map(list, pilot.app.main_view.engine.conversation.answer.rows)])

    async def script(_, call):
        rows.append((await call("metric", names=["revenue"], where="year = 2024"))["rows"])
        saved = await call("run_analysis", name="yearly", parameters={"period": 2024})
        rows.append(saved["answers"][0]["rows"])

    drive(app_for(sources=(str(shop_file),), memory=team), in_the_app)
    serve([shop_file, *flags], script)
    for words in (["metric", "revenue", "--where=year = 2024"], ["run", "yearly"]):
        rows.append(meadow(words[0], shop_file, *words[1:], *flags, "--format=json").json["rows"])
    assert rows == [[[65]]] * 5 and contents(tmp_path / "git") == before


@marked(NEEDS_POSTGRES)
def test_a_client_that_closes_stdin_stops_the_servers_query():
    database = Postgres("CREATE TABLE t (n int)")
    running = f"""SELECT 1 FROM pg_stat_activity
        WHERE usename = '{database.name}' AND state = 'active' AND query LIKE 'FETCH%'
        AND now() - query_start > interval '0.5 s'"""
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {
            "id": 2,
            "method": "tools/call",
            "params": {"name": "query", "arguments": {"sql": ENDLESS}},
        },
    ]
    command = [sys.executable, "-m", "meadow_tui", "mcp", database.url, "--query-timeout", "600"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as mcp:
        mcp.stdin.writelines(json.dumps({"jsonrpc": "2.0", **one}) + "\n" for one in messages)
        mcp.stdin.flush()
        while mcp.poll() is None and not database.run(running):
            time.sleep(0.1)
        mcp.communicate(timeout=60)
    assert mcp.returncode == 0 and not database.run(running)
