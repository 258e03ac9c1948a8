"""The command as a process of its own. Every model reply here is scripted."""

import json
import signal
import subprocess
import sys
import time

import pytest

from tests.databases import ENDLESS, SHOP, create
from tests.scripted import Partial, fenced

MEADOW = [sys.executable, "-m", "meadow_tui"]
PIPES = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *MEADOW[1:], *arguments]
    lines = subprocess.run(command, text=True, check=True, **PIPES).stderr.splitlines()
    return {line.split("|")[-1].strip().split(".")[0] for line in lines if "import time" in line}


def start(*arguments):
    return subprocess.Popen([*MEADOW, *arguments], text=True, **PIPES)


def test_nothing_heavy_is_loaded_without_need(shop_file, server):
    server.will_say(fenced("SELECT count(*) FROM orders"))
    question = [shop_file, *server.flags(), "--auto-advance", "--instruction", "How many?"]
    heavy = {"textual", "litellm", "duckdb", "sqlglot", "pydantic_monty", "tomlkit"}
    assert imported_by("--help") & heavy == set()
    assert imported_by("sql", shop_file, "SELECT 1") & heavy == {"sqlglot"}
    assert imported_by(*question) & heavy == {"sqlglot", "litellm"}
    assert imported_by(*question) & heavy == {"sqlglot"}


@pytest.mark.parametrize("model", ["openai/scripted", "anthropic/scripted"])
def test_libraries_print_nothing_of_their_own(shop_file, server, model):
    server.will_say(Partial("SELECT", "cut"), fenced("SELECT count(*) AS n FROM orders"))
    asked = ["--auto-advance", "--instruction", "How many?", "--format", "json"]
    out, err = start(shop_file, *server.flags(model), *asked).communicate()
    assert json.loads(out)["rows"] == [[4]]
    assert err.splitlines() == [
        f"! The reply from {model} was cut off on its way. Trying again in 0.5 s.",
        "Answered by the first model · 1 call · 1.1k tokens · cost n/a",
    ]


def test_ctrl_c_stops_an_endless_query(tmp_path, engine, server):
    server.will_say("Plan:\n1. [sql] Count for ever.", fenced(ENDLESS))
    path = create(tmp_path / "x.db", engine, SHOP)
    asked = ["--auto-advance", "--instruction", "Count", "--format=json", "--query-timeout=900"]
    with start(path, *server.flags(), *asked) as process:
        assert "Step 1" in process.stderr.readline()
        time.sleep(1.5)  # Long enough for the query to start; sooner must work as well.
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=60)
    assert (process.returncode, err.strip()) == (130, "meadow: Interrupted.")
    assert json.loads(out)["status"] == "failed"


def test_duckdb_draws_no_progress_bar_in_an_interactive_program(tmp_path):
    path = create(tmp_path / "x.db", "duckdb", SHOP)
    sql = "SELECT current_setting('enable_progress_bar')"
    script = (
        f"from meadow_data import Workspace as W; print(W.open({str(path)!r}).run({sql!r}).rows)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[(False,)]\n"


def test_a_closed_pipe_ends_quietly(shop_file):
    numbers = ENDLESS.replace("max(n)", "n")
    with start("sql", shop_file, numbers, "--format", "csv") as process:
        assert process.stdout.readline() == "n\n"
        process.stdout.close()
        assert process.stderr.read() == ""


def test_work_that_is_left_in_duckdb_does_not_abort_the_exit(tmp_path):
    script = """
import duckdb
from meadow_data.common.background import in_background
from meadow_tui.__main__ import start

def keep_asking(connection=duckdb.connect()):
    while True:
        connection.execute("SELECT sum(range) FROM range(100000)").fetchall()

in_background(keep_asking)
start()
"""
    command = [sys.executable, "-c", script, "sql", "sample:sales", "SELECT 7", "--format=csv"]
    done = subprocess.run([*command, "--strict"], capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stdout.split()) == (1, ["7", "7"])
