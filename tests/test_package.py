"""Installs into clean environments outside the checkout. Every model reply here is scripted."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.scripted import fenced, plan, program
from tests.terminal import Terminal

pytestmark = pytest.mark.package

ROOT = Path(__file__).parents[1]
PACKAGES = {"meadow_tui", "meadow_agents", "meadow_data", "meadow_bench"}
USERS_PROGRAM = """
from meadow_agents import Answer, Conversation
from meadow_data import Workspace

answer: Answer = Conversation(Workspace.open("sample:sales")).ask("SELECT 1")
wrong: int = answer.text
"""


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    [built] = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, wheel, tmp_path_factory):
    """The git URL gives the last commit."""
    folder = tmp_path_factory.mktemp(request.param)
    run(sys.executable, "-m", "venv", folder)
    wanted = wheel if request.param == "wheel" else f"git+{ROOT.as_uri()}"
    run(folder / "bin/pip", "install", "-c", ROOT / "constraints.txt", wanted, cwd=folder)
    yield folder / "bin"
    shutil.rmtree(folder)


def test_the_wheel_holds_the_four_packages_whole_and_nothing_else(wheel):
    names = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    tracked = run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines()
    ours = {
        path[path.index(f"{package}/") :]
        for path in tracked
        for package in PACKAGES
        if package in path.split("/")[:2]
    }
    assert names == ours
    assert {f"{package}/py.typed" for package in PACKAGES} <= names


def test_it_answers_a_question_with_sql_and_python(installed, server, tmp_path):
    server.will_say(
        plan("[sql] Count the orders.", "[python] Halve {step1}."),
        fenced("SELECT count(*) AS n FROM orders", "View: counted"),
        program(
            "from fractions import Fraction\n"
            "print(Fraction(query('SELECT n FROM counted')[0]['n'], 2))"
        ),
    )
    asked = ["--auto-advance", "--instruction", "Half the orders?", "--format=json"]
    out = run(installed / "meadow", *server.flags(), *asked, cwd=tmp_path)
    assert json.loads(out)["answer"] == "700"


def test_the_tour_and_the_question_set_come_with_it(installed, server, tmp_path):
    assert "SELECT" in run(installed / "meadow", "demo", cwd=tmp_path)
    server.always_says(fenced("SELECT count(*) FROM sqlite_master"))
    run(installed / "meadow", "bench", "--num-run", 1, *server.flags(), cwd=tmp_path)
    assert server.requests


def test_the_sample_of_files_comes_with_it(installed, tmp_path):
    asked = ["metric", "sample:tea", "revenue", "budget", "--format=json"]
    [(revenue, budget)] = json.loads(run(installed / "meadow", *asked, cwd=tmp_path))["rows"]
    assert revenue > budget > 0


def test_the_app_opens_with_its_styles(installed, home, tmp_path):
    (home / "config.toml").write_text("offer_setup = false")
    with Terminal(installed / "meadow", cwd=tmp_path) as terminal:
        terminal.see("order_items")
        terminal.send("SELECT count(*) + 12 AS n FROM orders\r")
        terminal.see("1,412")
        assert "── Branches " in terminal.text
        terminal.send("\x11")
        assert (terminal.finish(), terminal.is_restored) == (0, True)


def test_a_users_type_checker_sees_the_types(installed, tmp_path):
    (tmp_path / "mine.py").write_text(USERS_PROGRAM)
    command = [sys.executable, "-m", "mypy", "--python-executable", installed / "python", "mine.py"]
    found = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path).stdout
    assert "mine.py:6: error: Incompatible types" in found and "Found 1 error" in found
