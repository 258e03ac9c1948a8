"""A full disk, a home that cannot be written, a damaged cache, and two Meadows at once.

Every model reply here is scripted.
"""

import os
import random
import resource
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import pytest

from meadow_agents.history.folder import summaries
from meadow_agents.history.saved import read
from meadow_agents.llm.progress import Notice
from meadow_agents.memory.store import Memory
from meadow_data import MeadowError, Workspace
from meadow_tui.setup.config import read_config
from tests.databases import contents
from tests.faults.analyst import QUESTIONS, finish, open_session
from tests.scripted import fenced

TOTAL = fenced("SELECT sum(total) AS n FROM orders WHERE total > 10")


@contextmanager
def disk_full_at(size):
    """No file of this process can grow past the size, which holds for root too."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def ask(meadow, server):
    server.always_says(TOTAL)

    def run(source):
        asked = ["--auto-advance", "--instruction", "Total?", "--format=json"]
        return meadow(source, *server.flags(), *asked)

    return run


@pytest.fixture
def orders_csv(tmp_path):
    path = tmp_path / "orders.csv"
    path.write_text("id,total\n1,10\n2,20\n3,45\n")
    return path


@pytest.mark.parametrize("size", [0, 100, 3_000])
def test_a_full_disk_is_said_and_all_is_saved_once_there_is_room(shop_file, size):
    heard = []
    with open_session(shop_file) as session:
        talk = session.conversation
        with disk_full_at(size):
            for said in (QUESTIONS[0], "<next>", "<next>"):
                list(talk.send(said, heard.append))
        list(talk.send("<next>", heard.append))
    told = " ".join(item.text for item in heard if isinstance(item, Notice))
    assert told.count("cannot be saved for now: File too large") == 1
    assert told.count("being saved again") == told.count("cannot be used") == 1
    saved = read(session.log.path)
    assert (len(saved.events), saved.lost_lines) == (len(talk.events), 0)
    assert saved.state.current.answer.rows == [(65,)]


def test_room_that_is_made_just_before_quitting_is_used(shop_file):
    with open_session(shop_file) as session, disk_full_at(100):
        finish(session.conversation)
    assert summaries()[0].questions == tuple(QUESTIONS)


def test_a_full_disk_leaves_memory_as_it_was(tmp_path):
    memory = Memory(tmp_path / "team.toml")
    memory.add_rule("revenue excludes refunds")
    before = contents(tmp_path)
    with disk_full_at(20), pytest.raises(MeadowError, match=r"too large.*unchanged"):
        memory.add_rule("a year starts in April")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("ending", ["csv", "json", "jsonl", "parquet", "xlsx"])
def test_a_full_disk_leaves_an_earlier_export_as_it_was(meadow, tmp_path, ending):
    target = tmp_path / f"orders.{ending}"
    target.write_text("earlier")
    with disk_full_at(2_000):
        done = meadow("sql", "sample:sales", "SELECT * FROM orders", "-o", target, "--force")
    assert done.status and "too large" in done.err and "fault in Meadow" not in done.err
    assert contents(tmp_path) == {target.name: b"earlier"}


def test_a_file_that_a_full_disk_keeps_from_being_read_is_read_later(meadow, orders_csv):
    with disk_full_at(10):
        done = meadow("sql", orders_csv, "SELECT sum(total) FROM orders")
    assert (done.status, "free some disk space" in done.err) == (2, True)
    assert "75" in meadow("sql", orders_csv, "SELECT sum(total) FROM orders").out


@pytest.fixture
def unwritable_home(tmp_path, monkeypatch):
    """Under a file, since permissions do not stop root."""
    (tmp_path / "file").touch()
    monkeypatch.setenv("MEADOW_HOME", str(tmp_path / "file" / "home"))


@pytest.mark.parametrize("source", ["shop_file", "orders_csv"])
def test_with_no_home_to_write_in_it_answers_and_says_so(unwritable_home, ask, source, request):
    done = ask(request.getfixturevalue(source))
    assert (done.status, done.json["rows"]) == (0, [[65]])
    assert done.err.count("cannot be saved") == done.err.count("cannot be used") == 1
    assert "ended before it could be saved" in done.err


def test_with_no_home_a_memory_file_elsewhere_still_works(unwritable_home, tmp_path):
    Memory(tmp_path / "team.toml").add_rule("revenue excludes refunds")
    assert Memory(tmp_path / "team.toml").rules == ("revenue excludes refunds",)


DAMAGE = {
    "noise": lambda content: random.Random(1).randbytes(len(content)),
    "cut short": lambda content: content[: len(content) // 2],
    "a changed digit": lambda content: content.replace(b"> 10", b"> 30").replace(b"-\0", b".\0"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("source", ["shop_file", "orders_csv"])
def test_a_damaged_cache_is_said_once_and_made_again(ask, server, home, source, damage, request):
    path = request.getfixturevalue(source)
    ask(path)
    for file in filter(lambda found: found.is_file(), (home / "cache").rglob("*")):
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
    first, second = ask(path), ask(path)
    assert first.json["rows"] == second.json["rows"] == [[65]]
    assert "damaged" in first.err and "!" not in second.err
    assert len(server.requests) == 2


AT_ONCE = """
import sys
from meadow_tui.setup.config import update_config
from tests.faults.analyst import finish, open_session
source, name = sys.argv[1:]
print(flush=True), sys.stdin.readline()
with open_session(source) as session:
    finish(session.conversation)
    for number in range(10):
        session.conversation.memory.add_rule(f"rule {name}{number}")
        update_config(lambda d: d.setdefault("sources", {}).update({f"{name}{number}": "x.db"}))
"""


def test_several_at_once_lose_nothing_of_each_others(shop_file, pytestconfig):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    others = [
        subprocess.Popen(
            [sys.executable, "-c", AT_ONCE, shop_file, name], cwd=pytestconfig.rootpath, **pipes
        )
        for name in "abc"
    ]
    for other in others:
        other.stdout.readline()
    for other in others:
        other.stdin.write(b"\n")
        other.stdin.flush()
    assert [other.communicate()[1] for other in others] == [b""] * 3
    assert [summary.questions for summary in summaries()] == [tuple(QUESTIONS)] * 3
    with open_session(shop_file) as session:
        assert len(session.conversation.memory.rules) == len(read_config().sources) == 30


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_cache_that_is_damaged_while_it_is_open(orders_csv, home, damage):
    with Workspace.open(orders_csv) as workspace:
        assert workspace.run("SELECT sum(total) FROM orders").rows == [(75,)]
        [copy] = home.glob("cache/tables-v*/*/0.parquet")
        copy.write_bytes(DAMAGE[damage](copy.read_bytes()))
        assert workspace.run("SELECT sum(total) FROM orders").rows == [(75,)]


def test_a_full_disk_leaves_no_empty_template_and_the_doctor_sees_it(meadow, tmp_path):
    with disk_full_at(10):
        assert meadow("prompts", tmp_path).status == 1
        assert "✗ Cache folder" in meadow("doctor", "--offline").out
    assert contents(tmp_path) == {}


def test_what_a_killed_export_left_is_removed_later_and_nothing_else(meadow, tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    dead, live = (f"meadow-scratch-pid{pid}-{'0a' * 8}" for pid in (ended.pid, os.getpid()))
    files = [f".{live}-n.csv", f"{dead}-n.csv", "meadow-20261201-20261224-sales.csv"]
    folders = [dead, f".{dead}-reports", "meadow-2025-20251231-reports"]
    for name in [*files, *folders, f".{dead}-n.csv"]:
        (tmp_path / name).mkdir() if name in folders else (tmp_path / name).touch()
        os.utime(tmp_path / name, (0, 0))
    (recent := tmp_path / f".{dead}-m.csv").touch()
    meadow("sql", "sample:sales", "SELECT 1", "-o", tmp_path / "n.csv")
    assert {path.name for path in tmp_path.iterdir()} == {*files, *folders, recent.name, "n.csv"}


def test_a_file_that_is_cached_needs_no_room(meadow, orders_csv, monkeypatch):
    meadow("sql", orders_csv, "SELECT 1")
    monkeypatch.setattr(tempfile, "tempdir", None)
    with disk_full_at(0):
        assert "75" in meadow("sql", orders_csv, "SELECT sum(total) FROM orders").out
