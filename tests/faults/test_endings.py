"""However the command ends, the terminal is given back and the work is kept."""

import signal
import subprocess
import sys
import time

import pytest

from meadow_agents.history.folder import summaries
from tests.databases import ENDLESS
from tests.terminal import MEADOW, Terminal

CRASHING = """
from meadow_tui.app.main_view import MainView
from meadow_tui.__main__ import start
MainView.submit = lambda *_: 1 / 0
start()
"""


@pytest.fixture(autouse=True)
def no_setup(home):
    (home / "config.toml").write_text("offer_setup = false")


@pytest.mark.parametrize(
    ("number", "status"),
    [(signal.SIGTERM, 130), (signal.SIGHUP, 130), (signal.SIGKILL, -signal.SIGKILL)],
    ids=["TERM", "HUP", "KILL"],
)
def test_a_signal_while_a_query_runs(shop_file, number, status):
    with Terminal(MEADOW, shop_file, "--query-timeout=900") as terminal:
        terminal.see("customers")
        terminal.send(f"{ENDLESS}\r")
        terminal.until(lambda: summaries() and summaries()[0].questions)
        terminal.process.send_signal(number)
        assert terminal.finish() == status
        if number != signal.SIGKILL:
            terminal.until(lambda: terminal.is_restored)
    assert b"Traceback" not in terminal.output
    assert summaries()[0].questions == (ENDLESS,)


def test_a_fault_in_the_app_is_one_line(shop_file):
    with Terminal(sys.executable, "-c", CRASHING, shop_file) as terminal:
        terminal.see("customers")
        terminal.send("Anything\r")
        assert (terminal.finish(), terminal.is_restored) == (1, True)
    assert b"fault in Meadow: ZeroDivisionError" in terminal.output
    assert b"Traceback" not in terminal.output


def test_a_terminated_export_leaves_no_part_of_a_file(shop_file, tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    command = [MEADOW, "sql", shop_file, ENDLESS.replace("max(n)", "n"), "-o", folder / "n.csv"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not any(f.stat().st_size for f in folder.iterdir()):
            time.sleep(0.01)
        process.terminate()
        assert (process.stderr.read().strip(), process.wait()) == ("meadow: Interrupted.", 130)
    assert list(folder.iterdir()) == []


STUCK = """
import threading
from meadow_tui.__main__ import start
from meadow_tui.app.main import MeadowApp
MeadowApp.exit = lambda *_: threading.Event().wait()
start()
"""


def test_an_app_that_is_stuck_on_its_way_out_still_ends(shop_file):
    with Terminal(sys.executable, "-c", STUCK, shop_file) as terminal:
        terminal.see("customers")
        terminal.process.send_signal(signal.SIGHUP)
        assert terminal.finish() == 130


INTERRUPTED_IN_DUCKDB = """
import os, signal, threading
from meadow_data.files.cache import loading
from meadow_tui.__main__ import start
def convert(reading, target):
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGTERM]).start()
    reading.ask("SELECT max(hash(range)) FROM range(1000000000000)")
loading.convert = convert
start()
"""


def test_a_signal_while_a_file_is_parsed(tmp_path):
    (tmp_path / "a.csv").write_text("a\n1\n")
    command = [sys.executable, "-c", INTERRUPTED_IN_DUCKDB, "sql", tmp_path / "a.csv", "SELECT 1"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    said = [line for line in done.stderr.splitlines() if line and not line.startswith("● Reading")]
    assert (done.returncode, said) == (130, ["meadow: Interrupted."])


ENDLESS_FILE = """
from meadow_data.files.cache import loading
from meadow_tui.__main__ import start
loading.convert = lambda reading, _: reading.ask("SELECT max(hash(range)) FROM range(1e12::BIGINT)")
start()
"""


def test_a_slow_file_shows_its_progress_in_the_app_and_esc_stops_it(tmp_path):
    (tmp_path / "a.csv").write_text("a\n1\n")
    with Terminal(sys.executable, "-c", ENDLESS_FILE, tmp_path / "a.csv") as terminal:
        terminal.see("Esc cancels")
        terminal.send("\x1b")
        assert (terminal.finish(), terminal.is_restored) == (130, True)
